"""Measure each tensor, compare it with Xavier and Kaiming for its fans, name its scheme, and flag
broken layers. Reads safetensors, torch.save, npz, GGUF, ONNX and Keras files, model folders, and
hf://org/model[@revision]. No code from a checkpoint is ever run."""

from __future__ import annotations

import argparse

from initlint.cli.shared import add_report_arguments, deliver, settings_from
from initlint.config import STAGES
from initlint.findings import InitlintError

GATE = "unexpected-scheme"
EXAMPLES = """\
examples:
  initlint audit model.safetensors
  initlint audit init.pt --expect '*.weight=xavier_uniform' --expect '*.bias=zeros'
  initlint audit tuned/ --against hf://openai-community/gpt2
  initlint audit model.safetensors --format html --output report.html"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="CHECKPOINT", help="a file, folder, index or hf:// address")
    add("--stage", choices=STAGES, help="judge the weights as fresh or trained; default: inferred")
    add(
        "--expect",
        metavar="GLOB=SCHEME",
        type=_expectation,
        action="append",
        help="require a scheme, such as kaiming_normal or normal(std=0.02); repeatable",
    )
    add(
        "--against", metavar="BEFORE", help="compare with the checkpoint that training started from"
    )
    add("--key", help="audit only this key of a nested file, or this prefix of the names")
    add_report_arguments(parser)


def _expectation(text: str) -> tuple[str, str]:
    glob, equals, scheme = text.partition("=")
    if not equals or "(" in glob:
        raise argparse.ArgumentTypeError(f"{text!r} is not GLOB=SCHEME, as in '*.weight={text}'")
    return glob.strip(), scheme


def run(options: argparse.Namespace) -> int:
    from initlint.audit import audit_all
    from initlint.reports.progress import progress_bar

    options.expect = dict(options.expect) if options.expect else None
    settings = settings_from(options)
    run = settings.for_run(options.paths)
    if options.expect and (not run.selects(GATE) or GATE in run.ignore):
        raise InitlintError(f"--expect would check nothing: select or ignore leaves out {GATE}.")
    with progress_bar(hidden=options.quiet) as progress:
        report = audit_all(options.paths, settings, options.against, progress)
    return deliver(report, run, options)
