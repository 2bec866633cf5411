"""The terminal report: tables, then findings, then a one-line verdict."""

from __future__ import annotations

from collections.abc import Iterator

from initlint.reports import wording
from initlint.reports.text.lines import Line, plain, wrapped
from initlint.verdict import Report

# For files and pipes, which have no width of their own.
DEFAULT_WIDTH = 80
# Prose is hard to read in longer lines.
PROSE_WIDTH = 100


def render(report: Report, quiet: bool = False, verbose: bool = False) -> str:
    return plain(lines(report, DEFAULT_WIDTH, quiet, verbose))


def lines(report: Report, width: int, quiet: bool, verbose: bool) -> Iterator[Line]:
    if not quiet and report.checkpoints:
        yield from _tables(report, width, verbose)
    if findings := report.failing if quiet else report.findings:
        from initlint.reports.text.findings import finding_lines

        name_files = quiet or len(report.paths) > 1
        yield from finding_lines(findings, min(width, PROSE_WIDTH), verbose, name_files)
    if not quiet and (report.paths or not report.problems):
        outcome = wording.outcome(report)
        verdict = wording.verdict(report)
        if len(verdict) > width:
            yield from wrapped(f"Checked {wording.coverage(report)}.", width, style="dim")
            verdict = f"{outcome}: {wording.tally(report)}"
        rest = verdict.removeprefix(outcome)
        yield [(outcome, "bold green" if report.ok else "bold red"), (rest, "")]
        if fixable := sum(finding.fixable for finding in report.findings):
            yield [(f"{fixable:,} fixable: --diff shows the changes, and --fix makes them.", "dim")]


def _tables(report: Report, width: int, verbose: bool) -> Iterator[Line]:
    from initlint.reports.layers import blame
    from initlint.reports.text.tables import checkpoint_table, signal_table

    if report.trace is None or verbose:
        for checkpoint in report.checkpoints:
            yield from checkpoint_table(checkpoint, blame(report, checkpoint.path), width, verbose)
            yield []
    if report.trace is not None and report.trace.layers:
        yield from signal_table(report.trace, blame(report), width, verbose)
        yield []
