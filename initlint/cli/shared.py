"""The options and the output that `lint`, `audit` and `probe` share."""

from __future__ import annotations

import argparse
import sys

from initlint.config import FAIL_LEVELS, FORMATS, KEYS, Config, Settings
from initlint.rules import rule_names
from initlint.verdict import Report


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


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def settings_from(options: argparse.Namespace) -> Settings:
    return Settings(rule_names(), {key: getattr(options, key, None) for key in KEYS})


def deliver(report: Report, run: Config, options: argparse.Namespace) -> int:
    """Write the report as the run's config asks, and return the exit status."""
    from initlint.reports import json

    if run.format == "json":
        sys.stdout.write(json.render(report))
    else:
        for f in report.findings:
            print(f.path, f.span and f.span.line, f.tensor, f.severity, f.rule, f.message, f.help)
        print(report.counts)
    for problem in report.problems:
        print(f"initlint: {problem}", file=sys.stderr)
    return report.exit_code
