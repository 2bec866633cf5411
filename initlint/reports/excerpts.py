"""The source lines of a finding, in order, each with its marked stretch."""

from __future__ import annotations

from typing import NamedTuple

from initlint.findings import Finding, Span
from initlint.reports.wording import printable

# Context kept before a mark, and the most kept of the mark and of what follows.
MOST_BEFORE, MOST_AFTER = 100, 160


class Excerpt(NamedTuple):
    span: Span
    primary: bool
    before: str
    marked: str
    after: str


def excerpts(finding: Finding) -> list[Excerpt]:
    own = finding.span
    if own is None:
        return []
    spans = sorted(
        dict.fromkeys((own, *finding.related)),
        key=lambda s: (s.path != own.path, s.path, s.cell or 0, s.line, s.column),
    )
    margin = min(len(span.text) - len(span.text.lstrip()) for span in spans)
    return [_excerpt(span, span == own, margin) for span in spans]


def _excerpt(span: Span, primary: bool, margin: int) -> Excerpt:
    text, start = span.text.rstrip(), span.column - 1
    end = span.end_column - 1 if span.end_line == span.line else len(text)
    pieces = text[min(margin, start) : start], text[start:end], text[end:]
    before, marked, after = (printable(piece.replace("\t", "    ")) for piece in pieces)
    if len(before) > MOST_BEFORE:
        before = "…" + before[-MOST_BEFORE:]
    marked, after = (p if len(p) <= MOST_AFTER else p[:MOST_AFTER] + "…" for p in (marked, after))
    return Excerpt(span, primary, before, marked, after)
