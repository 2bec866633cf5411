"""GitHub Actions annotations, and a summary for the run's page."""

from __future__ import annotations

import html
import os

from initlint.findings import InitlintError
from initlint.reports import wording
from initlint.reports.folding import Group, grouped
from initlint.verdict import Report
from initlint.verdict.identity import relative_path

LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
# GitHub drops a summary of over 1 MiB.
MOST_SUMMARY_ROWS = 100


def render(report: Report) -> str:
    lines = [_annotation(group) for group in grouped(report.findings)]
    lines += [f"::error title=initlint::{_data(problem)}" for problem in report.problems]
    return "\n".join([*lines, wording.verdict(report), ""])


def _data(*lines: str) -> str:
    return "%0A".join(wording.inert_line(wording.printable(s)).replace("%", "%25") for s in lines)


def _message(group: Group) -> str:
    first, count = group.first, len(group.findings)
    cell = (
        f"Cell {first.span.cell}, line {first.span.line}: "
        if first.span and first.span.cell
        else ""
    )
    others = f" The same rule flags {count:,} tensors: {group.name}." if count > 1 else ""
    return f"{cell}{first.message}{others}"


def _annotation(group: Group) -> str:
    finding, span = group.first, group.first.span
    root = os.environ.get("GITHUB_WORKSPACE", ".")
    keys: dict[str, object] = {"file": relative_path(finding.path, root)}
    if span is not None and span.cell is None:
        keys |= {"line": span.line, "endLine": span.end_line}
        if span.line == span.end_line:
            keys |= {"col": span.column, "endColumn": span.end_column}
    keys["title"] = f"initlint ({finding.rule})"
    properties = ",".join(
        f"{key}={_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in keys.items()
    )
    return f"::{LEVELS[finding.severity]} {properties}::{_data(_message(group), finding.help)}"


def summary(report: Report) -> str:
    """Users' text goes inside an HTML table, where Markdown is not read."""
    groups = grouped(report.findings)
    rows = [("error", "", "", problem) for problem in report.problems]
    for group in groups:
        first = group.first
        text = f"{_message(group)} {first.help}"
        rows.append((first.severity, first.rule, wording.location(first), text))
    lines = [f"### initlint {report.command}", "", wording.verdict(report), ""]
    if rows:
        lines.append("<table><tr><th>Severity<th>Rule<th>Where<th>Finding</tr>")
        for row in rows[:MOST_SUMMARY_ROWS]:
            cells = (f"<td><code>{html.escape(wording.printable(cell))}</code>" for cell in row)
            lines.append(f"<tr>{''.join(cells)}</tr>")
        lines += ["</table>", ""]
    if len(rows) > MOST_SUMMARY_ROWS:
        lines += [f"{len(rows) - MOST_SUMMARY_ROWS:,} more are in the log.", ""]
    return "\n".join(lines) + "\n"


def append_summary(report: Report) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as file:
                file.write(summary(report))
        except OSError as error:
            raise InitlintError(
                f"{path}: cannot write the step summary: {error.strerror}"
            ) from error
