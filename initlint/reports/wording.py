"""Phrases, numbers and escaping that every format shares."""

from __future__ import annotations

import math
from collections import Counter

from initlint.findings import SEVERITIES, Finding, Span
from initlint.verdict import Report


def printable(text: str) -> str:
    """Control characters, line breaks and direction overrides become visible escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def inert_line(line: str) -> str:
    """A CI runner obeys `::command` at the start of a log line, and `##[command]` anywhere."""
    line = line.replace("##[", "##\\[").replace("##vso[", "##vso\\[")
    return line.replace("::", "\\::", 1) if line.lstrip().startswith("::") else line


def number(value: float) -> str:
    """At most seven characters, with the sign."""
    if not math.isfinite(value):
        return "–" if math.isnan(value) else str(value)
    if value == 0:
        return "0"
    if 0.1 <= abs(value) < 999.5:
        return f"{value:#.3g}".removesuffix(".")
    if 0.001 <= abs(value) < 0.1:
        return f"{value:.4f}"
    digits, _, exponent = f"{value:.1e}".partition("e")
    return f"{digits}e{int(exponent)}"


def counted(count: int, plural: str) -> str:
    """`plural` starts with its noun: "layers with unknown init"."""
    noun, space, rest = plural.partition(" ")
    if count == 1:
        noun = noun[:-3] + "y" if noun.endswith("ies") else noun.removesuffix("s")
    return f"{count:,} {noun}{space}{rest}"


def place(span: Span) -> str:
    cell = "" if span.cell is None else f":cell {span.cell}"
    return f"{span.path}{cell}:{span.line}:{span.column}"


def location(finding: Finding) -> str:
    return place(finding.span) if finding.span else finding.path


def outcome(report: Report) -> str:
    return "Incomplete" if report.problems else "Passed" if report.ok else "Failed"


def tally(report: Report) -> str:
    found = Counter(finding.severity for finding in report.findings)
    parts = [counted(found[level], f"{level}s") for level in SEVERITIES[::-1] if found[level]]
    if report.problems:
        parts.insert(0, f"{counted(len(report.problems), 'inputs')} not checked")
    return ", ".join(parts) or "no findings"


def coverage(report: Report) -> str:
    """The first count always, and the others where there are any."""
    counts = enumerate(report.counts.items())
    return ", ".join(counted(count, what) for at, (what, count) in counts if count or not at)


def verdict(report: Report) -> str:
    covered = coverage(report)
    return f"{outcome(report)}: {tally(report)}" + (f" ({covered})" if covered else "")
