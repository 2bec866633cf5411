"""Applying edits to a file, leaving every other byte as it was."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from initlint.source.text import Source

SAVED_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")


class Edit(NamedTuple):
    """Lines count from 1 and columns from 0."""

    line: int
    column: int
    end_line: int
    end_column: int
    text: str


def saved_lines(text: str) -> list[str]:
    return [line for line in SAVED_LINE.findall(text) if line]


def edited(source: Source, fixes: Iterable[tuple[Edit, ...]]) -> str:
    """The saved text with the fixes made. Of two that overlap, the second waits for a next run."""
    lines = saved_lines(source.saved)
    starts = list(accumulate(map(len, lines), initial=0))
    accepted: list[tuple[int, int, str]] = []
    for fix in fixes:
        ranges = [
            (starts[e.line - 1] + e.column, starts[e.end_line - 1] + e.end_column, e.text)
            for e in fix
        ]
        if not any(a <= d and c <= b for a, b, _ in ranges for c, d, _ in accepted):
            accepted += ranges
    text = source.saved
    line_end = "\r\n" if "\r\n" in text else "\n"
    for start, end, new in sorted(accepted, reverse=True):
        text = text[:start] + new.replace("\n", line_end) + text[end:]
    return text
