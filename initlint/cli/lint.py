"""Find init mistakes in Python, notebook and Rust source, without running it."""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import re
import sys
from typing import TYPE_CHECKING

from initlint.cli.shared import add_report_arguments, complain, deliver, settings_from
from initlint.reports.wording import printable

if TYPE_CHECKING:
    from initlint.lint import Lint

EXAMPLES = """\
examples:
  initlint lint                    the current folder, less what .gitignore hides
  initlint lint model.py tests/
  initlint lint --diff             preview the fixes; --fix makes them

Silence one line with `# initlint: ignore[rule]`, or a file with `# initlint: ignore-file[rule]`."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="*", default=["."], help="default: .")
    fixing = parser.add_mutually_exclusive_group().add_argument
    fixing("--fix", action="store_true", help="make the repairs that have one right answer")
    fixing("--diff", action="store_true", help="print those repairs as a patch, and change nothing")
    parser.add_argument(
        "--exclude", metavar="PATTERN", action="append", help="skip paths, as .gitignore would"
    )
    add_report_arguments(parser)


def run(options: argparse.Namespace) -> int:
    # The collector would walk libcst's classes and trees again and again, and once more at exit.
    gc.disable()
    atexit.register(gc.freeze)
    from initlint.lint import Lint

    settings = settings_from(options)
    lint = Lint(options.paths, settings, may_spawn=True)
    if options.diff:
        return _print_diff(lint)
    if options.fix and _fix(lint):
        lint = Lint(options.paths, settings, may_spawn=True)
    return deliver(lint.report, lint.run, options)


def _fix(lint: Lint) -> bool:
    from initlint.files import write_atomically

    changed = False
    for source, text in lint.fixes():
        write_atomically(source.path, text.encode(source.encoding))
        complain(f"fixed {source.path}")
        changed = True
    return changed


def _print_diff(lint: Lint) -> int:
    from difflib import unified_diff

    from initlint.source.fixes import saved_lines

    changed = False
    for source, text in lint.fixes():
        changed = True
        # A patch must match the file byte for byte, with its byte-order mark.
        before, after = (t.encode(source.encoding).decode("latin-1") for t in (source.saved, text))
        name = os.fsencode(source.path).decode("latin-1")
        lines = unified_diff(saved_lines(before), saved_lines(after), name, name)
        ended = (s if s.endswith("\n") else s + "\n\\ No newline at end of file\n" for s in lines)
        patch = "".join(ended).encode("latin-1")
        if sys.stdout.isatty():
            sys.stdout.write(_as_text(patch.decode(source.encoding, "replace")))
        else:
            sys.stdout.buffer.write(patch)
    for problem in lint.report.problems:
        complain(problem)
    return 2 if lint.report.problems else int(changed or not lint.report.ok)


def _as_text(patch: str) -> str:
    """Keeps control characters in a user's file from acting on the terminal."""
    return re.sub(r"[^\t\n]+", lambda match: printable(match[0]), patch.replace("\r\n", "\n"))
