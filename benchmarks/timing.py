"""Whole-process time and peak memory, and large files to measure them on."""

import json
import math
import os
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

INITLINT = str(Path(sys.executable).with_name("initlint"))
# A child's peak memory starts from its parent's, so a bare interpreter does the spawning.
SPAWNER = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_WRONLY, 0) for n in (1, 2)]
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""
WIDTHS = {"F32": 4, "F16": 2, "BF16": 2}


def side_by_side(commands, rounds, statuses=(0, 1)):
    """Each command's median seconds and peak MB, taking turns after one run to warm the cache."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    runs = [[] for _ in commands]
    for _ in range(rounds + 1):
        for command, done in zip(commands, runs, strict=True):
            spawner = [sys.executable, "-S", "-c", SPAWNER, *map(str, command)]
            seconds, peak, status = subprocess.check_output(spawner, env=environment).split()
            if int(status) not in statuses:
                sys.exit(f"{command} ended with status {int(status)}")
            done.append((float(seconds), float(peak)))
    return [(statistics.median(s for s, _ in done[1:]), max(p for _, p in done)) for done in runs]


def write_safetensors(path, shapes, dtype):
    """Normal values of std 0.02, written piece by piece, so that any size fits in memory."""
    header, offset = {}, 0
    for name, shape in shapes.items():
        end = offset + math.prod(shape) * WIDTHS[dtype]
        header[name], offset = {"dtype": dtype, "shape": shape, "data_offsets": [offset, end]}, end
    text, generator = json.dumps(header).encode(), np.random.default_rng(0)
    text += b" " * (-len(text) % 8)
    with open(path, "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for start in range(0, count := offset // WIDTHS[dtype], 2**22):
            values = generator.standard_normal(min(2**22, count - start), np.float32) * np.float32(
                0.02
            )
            narrow = {"F32": lambda v: v, "F16": np.float16, "BF16": lambda v: v.view("<u2")[1::2]}
            file.write(narrow[dtype](values).tobytes())
    return path


def transformer_shapes(gigabytes, dtype):
    """Blocks of a Llama 2,048 wide, as many as fill the size."""
    block = {f"self_attn.{name}_proj": [2048, 2048] for name in "qkvo"}
    block |= {
        "mlp.gate_proj": [5632, 2048],
        "mlp.up_proj": [5632, 2048],
        "mlp.down_proj": [2048, 5632],
    }
    depth = round(gigabytes * 1e9 / WIDTHS[dtype] / sum(map(math.prod, block.values())))
    return {
        f"layers.{n}.{name}.weight": shape for n in range(depth) for name, shape in block.items()
    }
