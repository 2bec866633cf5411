"""Plant faults in real model files, one at a time, and count those that lint finds.

    python benchmarks/lint_recall.py [--each 50] [--seed 0] [PACKAGE_OR_FOLDER ...]

The places are found with regular expressions, which share nothing with the linter. Each fault is
planted in a copy of the project, and its file is linted alone, as the hook would. A fault counts as
found when the file gains a finding of the right rule that marks the planted line.
"""

import argparse
import random
import re
import shutil
import tempfile
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from initlint import lint_paths

CLASS = re.compile(r"^class .*?(?=^\S|\Z)", re.MULTILINE | re.DOTALL)
LAYER = re.compile(r"^( {8})self\.(\w+) = nn\.(?:Linear|Conv[123]d)\(.*\)$", re.MULTILINE)
RECTIFIER = r"nn\.(?:ReLU|LeakyReLU|GELU|SiLU)\("


class Fault(NamedTuple):
    rules: tuple[str, ...]
    start: int
    end: int
    text: str
    # Where in the faulty text the finding is due; None for anywhere in the file.
    due: int | None


def rectified_layers(text):
    """Each layer whose output plainly goes to a rectifier, with the text that follows that."""
    # A sweep would overwrite the planted init, and leave no fault.
    if re.search(r"post_init\(|\.apply\(|named_apply|\.modules\(\)", text):
        return
    for body in CLASS.finditer(text):
        modules = re.findall(rf"^ {{8}}(self\.\w+) = {RECTIFIER}", body[0], re.MULTILINE)
        act = "|".join(
            [r"(?:F|torch|nn\.functional)\.(?:relu|gelu|silu)", *map(re.escape, modules)]
        )
        for layer in LAYER.finditer(body[0]):
            name = rf"self\.{layer[2]}"
            nested, in_turn = (
                rf"(?:{act})\({name}\(\w+\)\)",
                rf"{name}\(\w+\)\n\s+\1 = (?:{act})\(\1\)",
            )
            use = re.search(rf"(\w+) = (?:{nested}|{in_turn})\n(.*)", body[0])
            if use and len(re.findall(rf"{name}\b", body[0])) == 2:
                yield body.start() + layer.end(), layer, use, body[0]


def _added(rule, at, layer, call):
    return Fault((rule,), at, at, f"\n{layer[1]}nn.init.{call}(self.{layer[2]}.weight)", at + 1)


def xavier_before_a_rectifier(text):
    for at, layer, _, _ in rectified_layers(text):
        yield _added("activation-mismatch", at, layer, "xavier_uniform_")


def zero_a_hidden_layer(text):
    for at, layer, use, body in rectified_layers(text):
        following = re.search(rf"self\.(\w+)\({use[1]}\)", use[2])
        if following and following[1] in (other[2] for other in LAYER.finditer(body)):
            yield _added("constant-weights", at, layer, "zeros_")


def delete_the_init_of_an_empty_parameter(text):
    for made in re.finditer(r"self\.(\w+) = nn\.Parameter\(\s*(torch\.(?:empty|Tensor)\()", text):
        target = rf"\w+\.{made[1]}\b"
        fill = rf"^ +((?:[\w.]*init\.\w+\({target}|{target}\.data\.\w+_\().*\))$"
        fills = list(re.finditer(fill, text, re.MULTILINE))
        is_only = len(re.findall(rf"self\.{made[1]} = ", text)) == 1 and made[1] not in (
            "weight",
            "bias",
        )
        is_filled_at_once = ".uniform_(" in text[made.end() :].partition("\n")[0]
        if len(fills) == 1 and is_only and not is_filled_at_once:
            start, end = fills[0].span(1)
            yield Fault(
                ("uninitialized-parameter",), start, end, "pass".ljust(end - start), made.start(2)
            )


def drop_an_apply(text):
    for call in re.finditer(r"^ +(self\.apply\((?:self\.)?(\w+)\))$", text, re.MULTILINE):
        # `apply` also removes weight norms and sets flags.
        is_init = re.search("init|reset", call[2]) and f"def {call[2]}(" in text
        if is_init and len(re.findall(rf"\b{call[2]}\b", text)) == 2:
            yield Fault(
                ("ineffective-init", "uninitialized-parameter"), *call.span(1), "pass", None
            )


def put_the_std_in_the_mean(text):
    call = r"normal_\([\w.]+, ((?:mean=0\.?0?, )?std=)(?:0?\.0\d+|[\w.]*(?:std|range))\)"
    for match in re.finditer(call, text):
        yield Fault(("bad-init-argument",), *match.span(1), "", match.start())


def repeat_one_layer(text):
    listed = r"\[\s*([A-Z]\w*(?:Layer|Block)\([^\n]*\))\s+for _ in range\(([\w.]+)\)\s*\]"
    stack = rf"nn\.ModuleList\(\s*({listed})"
    for match in re.finditer(stack, text):
        yield Fault(
            ("shared-layers",), *match.span(1), f"[{match[2]}] * {match[3]}", match.start(1)
        )


PLANTERS = (
    xavier_before_a_rectifier,
    zero_a_hidden_layer,
    delete_the_init_of_an_empty_parameter,
    drop_an_apply,
    put_the_std_in_the_mean,
    repeat_one_layer,
)


def copy_of(name, scratch):
    source = Path(name) if Path(name).is_dir() else Path(find_spec(name).origin).parent
    target = scratch / source.name / source.name
    (target.parent / ".git").mkdir(parents=True)

    def others(folder, names):
        return [
            n for n in names if not (n.endswith(".py") or Path(folder, n).is_dir()) or n == ".git"
        ]

    return Path(shutil.copytree(source, target, ignore=others))


def is_found(file, text, fault):
    """None where the file does not lint clean to begin with."""
    if not lint_paths(file).ok:
        return None
    faulty = text[: fault.start] + fault.text + text[fault.end :]
    file.write_text(faulty, encoding="utf-8")
    findings = lint_paths(file).findings
    file.write_text(text, encoding="utf-8")
    line = fault.due and faulty.count("\n", 0, fault.due) + 1
    return any(
        finding.rule in fault.rules and line in (None, span.line)
        for finding in findings
        for span in (finding.span, *finding.related)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "projects", nargs="*", default=["transformers", "diffusers", "peft", "timm"]
    )
    parser.add_argument("--each", type=int, default=50, help="the most faults of each kind")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    total = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        roots = [copy_of(name, Path(scratch)) for name in options.projects]
        # Lint skips a `modular_` template, and holds test code to `zero-fixture` alone.
        files = [
            file
            for root in roots
            for file in sorted(root.rglob("*.py"))
            if not re.search(r"modular_|(^|/)test", file.relative_to(root).as_posix())
        ]
        texts = {file: file.read_text(encoding="utf-8", errors="replace") for file in files}
        for planter in PLANTERS:
            faults = [(file, fault) for file, text in texts.items() for fault in planter(text)]
            random.Random(options.seed).shuffle(faults)
            tally = Counter()
            for file, fault in faults[: options.each]:
                found = is_found(file, texts[file], fault)
                tally[found] += 1
                if found is False:
                    line = texts[file].count("\n", 0, fault.start) + 1
                    print(f"  missed {file.relative_to(scratch)}:{line}")
            print(f"{planter.__name__}: {tally[True]} of {tally[True] + tally[False]}", flush=True)
            total += tally
    planted = total[True] + total[False]
    print(f"found {total[True]} of {planted}: {total[True] / planted:.1%}")


if __name__ == "__main__":
    main()
