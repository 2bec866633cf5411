"""The audit's time and memory by file size, by tensor size and count, and by format.

Usage, from the repository's root: python benchmarks/audit_scaling.py
"""

import sys
import tempfile
from pathlib import Path

import torch
from timing import INITLINT, side_by_side, transformer_shapes, write_safetensors

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.checkpoints.samples import WRITERS

SHAPES = {
    **{f"{size} GB of BF16": transformer_shapes(size, "BF16") for size in (0.5, 1, 2.5, 5)},
    "One 2 GB tensor": {"embed.weight": [250_000, 4000]},
    **{
        f"{count:,} tensors of 32×32": {
            f"layers.{n // 100}.experts.{n % 100}.up.weight": [32, 32] for n in range(count)
        }
        for count in (10_000, 100_000)
    },
}


def report(label, path, *flags, rounds=3):
    ((seconds, peak),) = side_by_side([[INITLINT, "audit", path, *flags]], rounds)
    print(f"| {label} | {seconds:.2f} s | {peak:.0f} MB |", flush=True)


if __name__ == "__main__":
    for label, shapes in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            path = write_safetensors(Path(folder, "m.safetensors"), shapes, "BF16")
            report(label, path, rounds=3 if len(shapes) < 1000 else 1)
    torch.manual_seed(0)
    layers = [torch.nn.Linear(2048, 2048) for _ in range(30)]
    tensors = {
        f"fc{n}.{leaf}": t for n, fc in enumerate(layers) for leaf, t in fc.state_dict().items()
    }
    for name, write in WRITERS.items():
        with tempfile.TemporaryDirectory() as folder:
            write(tensors, path := Path(folder, name))
            report(f"0.5 GB as {name}", path, rounds=1)
            if name == "model.safetensors":
                report("The same, with --against", path, "--against", path)
