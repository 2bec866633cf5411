"""Time `initlint lint` beside a bare libcst parse, `import libcst` and TorchFix.

    python benchmarks/lint_speed.py [--rounds 3] [--transformers] [--torchfix PATH]

Needs diffusers and transformers, whose installed source is the input. TorchFix pins its own libcst,
so install it in another environment. Each ratio comes from commands that take turns in one run.
"""

import argparse
import os
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from timing import INITLINT, side_by_side

from initlint import lint_paths

BARE_PARSE = """
import pathlib, sys, libcst
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    libcst.parse_module(path.read_bytes())
"""


def package(name):
    return Path(find_spec(name).origin).parent


def lines_in(paths):
    return sum(path.read_bytes().count(b"\n") for path in paths)


def timed(command):
    """Wall and CPU seconds of one run, with those of its worker processes."""
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    start = time.perf_counter()
    child = os.posix_spawn(command[0], list(map(str, command)), os.environ, file_actions=quiet)
    _, status, usage = os.wait4(child, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare_folder(folder, rounds, torchfix=None):
    print(f"\n{folder.name}: {lines_in(folder.rglob('*.py')):,} lines")
    commands = {
        "initlint lint": [INITLINT, "lint", folder],
        "bare libcst parse": [sys.executable, "-c", BARE_PARSE, folder],
    }
    runs = [{name: timed(command) for name, command in commands.items()} for _ in range(rounds)]
    medians = {name: sorted(run[name] for run in runs)[rounds // 2] for name in commands}
    if torchfix:
        medians["TorchFix"] = timed([torchfix, "--select", "ALL", folder])
    own_wall, own_cpu, _ = medians["initlint lint"]
    for name, (wall, cpu, peak) in medians.items():
        ratios = f"{wall / own_wall:5.1f}× wall {cpu / own_cpu:5.1f}× CPU"
        print(f"  {name:18} {wall:6.1f} s wall {cpu:6.1f} s CPU {peak:5.0f} MB   {ratios}")


def compare_small(rounds):
    diffusers, transformers = package("diffusers"), package("transformers")
    plain = sorted((diffusers / "schedulers").glob("scheduling_*.py"))[:20]
    commands = {
        "import libcst": [sys.executable, "-c", "import libcst"],
        "--help": [INITLINT, "lint", "--help"],
        f"20 files with no model ({lines_in(plain):,} lines)": [INITLINT, "lint", *plain],
    }
    models = [
        diffusers / "models/transformers/dit_transformer_2d.py",
        diffusers / "models/controlnets/controlnet.py",
        diffusers / "models/transformers/transformer_nucleusmoe_image.py",
        transformers / "models/bert/modeling_bert.py",
        transformers / "models/mixtral/modeling_mixtral.py",
        transformers / "models/resnet/modeling_resnet.py",
    ]
    commands |= {f"{m.name} ({lines_in([m]):,} lines)": [INITLINT, "lint", m] for m in models}
    results = side_by_side(list(commands.values()), rounds)
    print("\nsmall inputs")
    for name, (seconds, _) in zip(commands, results, strict=True):
        print(f"  {name:52} {seconds:5.2f} s {seconds / results[0][0]:5.2f}×")
    lint_paths(models[0])
    for model in models:
        start = time.perf_counter()
        lint_paths(model)
        print(f"  lint_paths({model.name}): {time.perf_counter() - start:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--transformers", action="store_true", help="also all of it: some minutes")
    parser.add_argument("--torchfix", help="the path of its command: some minutes")
    options = parser.parse_args()
    compare_small(2 * options.rounds + 1)
    compare_folder(package("diffusers") / "models", options.rounds, options.torchfix)
    if options.transformers:
        compare_folder(package("transformers"), 1)


if __name__ == "__main__":
    main()
