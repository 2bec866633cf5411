"""Measure each tensor, compare it with Xavier and Kaiming for its fans, name its scheme, and flag
broken layers. Reads safetensors, torch.save, npz, GGUF, ONNX and Keras files, model folders, and
hf://org/model[@revision]. No code from a checkpoint is ever run."""

from __future__ import annotations

import argparse

from initlint.cli.shared import add_report_arguments, add_weights_arguments, deliver, settings_from

EXAMPLES = """\
examples:
  initlint audit model.safetensors
  initlint audit init.pt --expect '*.weight=xavier_uniform' --expect '*.bias=zeros'
  initlint audit tuned/ --against hf://openai-community/gpt2
  initlint audit model.safetensors --format html --output report.html"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="CHECKPOINT", help="a file, folder, index or hf:// address")
    add_weights_arguments(parser)
    add(
        "--against", metavar="BEFORE", help="compare with the checkpoint that training started from"
    )
    add("--key", help="audit only this key of a nested file, or this prefix of the names")
    add_report_arguments(parser)


def run(options: argparse.Namespace) -> int:
    from initlint.audit import audit_all
    from initlint.reports.progress import progress_bar

    settings = settings_from(options)
    with progress_bar(hidden=options.quiet) as progress:
        report = audit_all(options.paths, settings, options.against, progress)
    return deliver(report, settings.for_run(options.paths), options)
