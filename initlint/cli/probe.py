"""Build a PyTorch model, run it forward and backward, and follow the signal through each layer.
The factory takes no arguments and returns the model, or a pair of the model and its inputs.
This imports and runs your code."""

from __future__ import annotations

import argparse
import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from initlint.cli.shared import add_report_arguments, add_weights_arguments, deliver, settings_from

EXAMPLES = """\
examples:
  initlint probe model.py:build --input 32x64
  initlint probe models.gpt:tiny --input 8x128:int:50257
  initlint probe unet.py:UNet --input 4x3x32x32 --input timestep=4:int:1000
  initlint probe model.py:build --input 32x64 --init init_weights"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="FILE_OR_MODULE:FACTORY", help="the function or class that builds it")
    add(
        "--input",
        metavar="[NAME=]SHAPE[:KIND[:BOUND]]",
        action="append",
        default=[],
        help="a random input; KIND is float, int (token ids), uniform, bool, ones, zeros or a "
        "dtype, and integers stay below BOUND; repeatable",
    )
    add(
        "--init",
        metavar="METHOD|FILE:FUNCTION",
        help="build on the meta device, call to_empty, then this, and name what it leaves unfilled",
    )
    add("--seed", type=int, default=0, help="for the weights and the inputs; default: 0")
    add_weights_arguments(parser)
    add_report_arguments(parser)


def run(options: argparse.Namespace) -> int:
    from initlint.probe import probe_target

    settings = settings_from(options)
    with _stdout_to_stderr():
        report = probe_target(options.target, options.input, options.init, options.seed, settings)
    # Registered last, so it runs before the user's own exit handlers and C's final flush.
    atexit.register(os.dup2, 2, 1)
    return deliver(report, settings.for_run(report.paths), options)


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Keeps stdout for the report, even from C libraries and child processes."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
