"""Count the audit's false alarms on healthy checkpoints, and the planted faults that it finds.

Usage: python benchmarks/audit_trial.py FILE... [--names real|words|none] [--rounds N]

FILE is a safetensors file: a published model, or one from audit_architectures.py. A fault counts
as found when its tensor fails the gate and no other tensor newly does.
"""

import argparse
import random
import re
import tempfile
from collections import Counter
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from initlint import audit_checkpoint

LEAVES = {"weight", "bias", "running_mean", "running_var"}


def rank_eight(weight):
    rows = weight.view(len(weight), -1)
    product = torch.randn(len(rows), 8) @ torch.randn(8, rows.shape[1])
    rows.copy_(product * rows.float().std() / product.std())


FAULTS = {
    "one NaN": lambda w: w.view(-1)[w.numel() // 3].fill_(float("nan")),
    "zeroed": lambda w: w.zero_(),
    "zeroed eighth": lambda w: w.chunk(8)[3].zero_(),
    "×100": lambda w: w.mul_(100),
    "÷100": lambda w: w.div_(100),
    "repeated half": lambda w: w[-(len(w) // 2) :].copy_(w[: len(w) // 2]),
    "random bytes": lambda w: w.view(torch.uint8).random_(),
    "rank 8": rank_eight,
}


def targets(tensors):
    """Weights inside numbered blocks, large enough to hold every fault, and not already zero."""
    return [
        name
        for name, tensor in tensors.items()
        if re.search(r"\.\d+\..*weight$", name)
        and not re.search("emb|lora|hada|lokr|oft|hra", name)
        and tensor.ndim > 1
        and tensor.is_floating_point()
        and min(tensor.shape[:2]) >= 32
        and tensor.any()
    ]


def renaming(tensors, mode, chance):
    """`words` keeps numbers, dots and standard leaves; `none` keeps nothing, not even the order."""
    if mode == "none":
        numbers = chance.sample(range(len(tensors)), len(tensors))
        return {name: f"t{number}" for name, number in zip(tensors, numbers, strict=True)}
    words = {}

    def replace(match):
        if mode == "real" or match[0] in LEAVES:
            return match[0]
        return words.setdefault(match[0], "".join(chance.choices("bcdfghjkmnpqrstvxz", k=7)))

    return {name: re.sub(r"[A-Za-z_]+", replace, name) for name in tensors}


def failing(tensors, names, file):
    save_file({names[name]: tensor for name, tensor in tensors.items()}, file)
    report, real = audit_checkpoint(file), {new: name for name, new in names.items()}
    return {real[f.tensor]: f for f in report.failing}, report.checkpoints[0].stage


def trial(path, dtype, options, file, tally):
    chance, label = random.Random(path.name), f"{path.stem} {str(dtype)[6:]}"
    torch.manual_seed(0)
    tensors = {n: t.to(dtype) if t.is_floating_point() else t for n, t in load_file(path).items()}
    names = renaming(tensors, options.names, chance)
    alarms, stage = failing(tensors, names, file)
    tally["healthy files", "passed"] += not alarms
    tally["healthy files", "all"] += 1
    tally["stages told, not unknown", "passed"] += stage != "unknown"
    tally["stages told, not unknown", "all"] += 1
    if alarms:
        name, finding = next(iter(alarms.items()))
        print(f"alarm {label} ({stage}, {len(alarms)}): {finding.rule} {name}: {finding.message}")
    if stage not in ("unknown", "init" if ".init" in path.name else "trained"):
        print(f"wrong stage {label}: {stage}")
    candidates = targets(tensors)
    for fault in list(FAULTS) * options.rounds if candidates else ():
        name = chance.choice(candidates)
        broken = tensors[name].clone()
        FAULTS[fault](broken)
        found, _ = failing(tensors | {name: broken}, names, file)
        others = found.keys() - alarms.keys() - {name}
        for kind in (fault, "all faults"):
            tally[kind, "passed"] += name in found and not others
            tally[kind, "all"] += 1
        if others or name not in found:
            blamed = f"; blamed {min(others)}: {found[min(others)].rule}" if others else ""
            print(f"missed {label} ({stage}): {fault} in {name} {list(broken.shape)}{blamed}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--names", choices=("real", "words", "none"), default="real")
    parser.add_argument("--rounds", type=int, default=1, help="faults of each kind in each file")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    options, tally = parser.parse_args(), Counter()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        for path in options.files:
            for dtype in options.dtypes:
                trial(path, getattr(torch, dtype), options, Path(folder, "m.safetensors"), tally)
    for kind in dict.fromkeys(kind for kind, _ in tally):
        passed, total = tally[kind, "passed"], tally[kind, "all"]
        print(f"{kind}: {passed}/{total} ({passed / total:.1%})")


if __name__ == "__main__":
    main()
