"""Findings on the terminal: a heading, what was seen, the marked source, and what to do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from initlint.findings import Finding
from initlint.reports.excerpts import excerpts
from initlint.reports.folding import Group, grouped
from initlint.reports.text.lines import STYLES, Line, cells, left_out, wrapped
from initlint.reports.wording import location, place

# For each rule and checkpoint. Source findings are each a place to edit, so all are shown.
MOST_GROUPS = 8


def finding_lines(
    findings: Sequence[Finding], width: int, verbose: bool, name_files: bool
) -> Iterator[Line]:
    seen: Counter[tuple[str, str]] = Counter()
    hidden: Counter[str] = Counter()
    advised: set[str] = set()
    for group in grouped(findings, unfolded=verbose):
        first = group.first
        seen[first.path, first.rule] += 1
        if first.tensor and not verbose and seen[first.path, first.rule] > MOST_GROUPS:
            hidden[first.rule] += len(group.findings)
            continue
        yield _heading(group, name_files)
        yield from wrapped(first.message, width, "  ")
        yield from _source(first)
        if first.span or first.help not in advised:
            yield from wrapped(first.help, width, "  help: ")
            advised.add(first.help)
        yield []
    for rule, count in hidden.items():
        yield from left_out(count, f"findings of {rule}")
    if hidden:
        yield []


def _heading(group: Group, name_files: bool) -> Line:
    first, count = group.first, len(group.findings)
    line = [(f"{location(first)}: ", "bold")] if name_files or not first.tensor else []
    line.append((f"{first.severity}[{first.rule}]", STYLES[first.severity]))
    if first.tensor:
        line.append((f" {group.name}", "bold"))
    if count > 1:
        line.append((f" ({count:,} tensors)", "dim"))
    return line + [(" [fixable]", "dim")] * first.fixable


def _source(finding: Finding) -> Iterator[Line]:
    found = excerpts(finding)
    digits = max((len(str(excerpt.span.line)) for excerpt in found), default=0)
    rail = ("  " + " " * digits + " | ", "dim")
    previous = finding.span and finding.span._replace(line=0)
    for span, primary, before, marked, after in found:
        assert previous is not None
        elsewhere = (span.path, span.cell) != (previous.path, previous.cell)
        if elsewhere:
            yield [("  " + " " * digits + " > ", "dim"), (place(span), "")]
        if elsewhere or span.line != previous.line:
            yield [(f"  {span.line:>{digits}} | ", "dim"), (before + marked + after, "")]
        underline = ("^" if primary else "-") * max(cells(marked), 1)
        style = STYLES[finding.severity] if primary else "cyan"
        yield [rail, (" " * cells(before), ""), (f"{underline} {span.label}", style)]
        previous = span
