"""The options and the output that `lint`, `audit` and `probe` share."""

from __future__ import annotations

import argparse
import shutil
import sys
from importlib import import_module

from initlint.config import FAIL_LEVELS, FORMATS, KEYS, STAGES, Config, Settings
from initlint.files import write_atomically
from initlint.findings import InitlintError
from initlint.reports import text
from initlint.reports.text.lines import write
from initlint.reports.wording import inert_line, printable, verdict
from initlint.rules import rule_names
from initlint.verdict import Report

GATE = "unexpected-scheme"


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("report").add_argument
    add("--format", choices=FORMATS, help="default: text")
    add("-o", "--output", metavar="FILE", help="write the report there, not to stdout")
    for flag, job in (("--select", "report only these rules"), ("--ignore", "leave these out")):
        add(flag, metavar="RULE,...", type=_names, action="extend", help=job)
    add("--fail-on", choices=FAIL_LEVELS, help="the lowest severity that fails; default: warning")
    add("--baseline", metavar="FILE", help="fail only on findings that FILE does not hold")
    add("--write-baseline", metavar="FILE", help="accept today's findings by writing them to FILE")
    add("-q", "--quiet", action="store_true", help="print only the findings that fail")
    add("-v", "--verbose", action="store_true", help="print every row and finding, unfolded")


def add_weights_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--stage", choices=STAGES, help="judge the weights as fresh or trained; default: inferred")
    add(
        "--expect",
        metavar="GLOB=SCHEME",
        type=_expectation,
        action="append",
        help="require a scheme, such as kaiming_normal or normal(std=0.02); repeatable",
    )


def _expectation(text: str) -> tuple[str, str]:
    glob, equals, scheme = text.partition("=")
    if not equals or "(" in glob:
        raise argparse.ArgumentTypeError(f"{text!r} is not GLOB=SCHEME, as in '*.weight={text}'")
    return glob.strip(), scheme


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def settings_from(options: argparse.Namespace) -> Settings:
    flags = {key: getattr(options, key, None) for key in KEYS}
    settings = Settings(rule_names(), flags | {"expect": flags["expect"] and dict(flags["expect"])})
    config = settings.for_path()
    if flags["expect"] and (not config.selects(GATE) or GATE in config.ignore):
        raise InitlintError(f"--expect would check nothing: select or ignore leaves out {GATE}.")
    return settings


def deliver(report: Report, run: Config, options: argparse.Namespace) -> int:
    """Write the report as the run's config asks, and return the exit status."""
    for problem in report.problems:
        complain(problem)
    module = import_module(f"initlint.reports.{run.format}")
    if run.output is not None:
        unfolding = (options.quiet, options.verbose) if run.format == "text" else ()
        rendered: str = module.render(report, *unfolding)
        write_atomically(run.output, rendered.encode(errors="backslashreplace"))
        if not options.quiet:
            print(f"{verdict(report)}. Wrote {printable(run.output)}.", file=sys.stderr)
    elif run.format == "text":
        width = shutil.get_terminal_size((text.DEFAULT_WIDTH, 0)).columns
        write(list(text.lines(report, width, options.quiet, options.verbose)), sys.stdout)
    else:
        sys.stdout.write(module.render(report))
    if run.format == "github":
        module.append_summary(report)
    return report.exit_code


def complain(message: str) -> None:
    first, *rest = message.split("\n")
    for line in (f"initlint: {first}", *(f"  {line}" for line in rest)):
        print(inert_line(printable(line)), file=sys.stderr)
