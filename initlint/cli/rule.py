"""List the rules, or explain one with a bad and a good example."""

from __future__ import annotations

import argparse
import shutil
import sys

from initlint.findings import unknown_name
from initlint.reports import reference
from initlint.reports.text.lines import Line, wrapped, write
from initlint.rules import rule_names

EXAMPLES = """\
examples:
  initlint rule
  initlint rule activation-mismatch"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME")


def run(options: argparse.Namespace) -> int:
    if options.name is None:
        write(_listing(), sys.stdout)
    elif options.name not in rule_names():
        raise unknown_name("rule", options.name, rule_names())
    elif sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(reference.markdown(options.name), code_theme="ansi_dark"))
    else:
        sys.stdout.write(reference.markdown(options.name))
    return 0


def _listing() -> list[Line]:
    lines, width = [], shutil.get_terminal_size().columns
    for name in rule_names():
        start = f"{name:<25}{reference.commands_of(name):<14}"
        first, *rest = wrapped(reference.summary_of(name), max(width, 60), start)
        lines += [[(start[:25], "bold"), (start[25:], "dim"), first[1]], *rest]
    return lines
