"""Styled lines, and writing them: through rich on a terminal, and plain anywhere else."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Iterable, Sequence
from typing import TextIO

from initlint.reports.wording import counted, inert_line, printable

# Pieces of text, each with a rich style.
Line = list[tuple[str, str]]

STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold"}


def cells(text: str) -> int:
    """The columns that printable text takes."""
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(c) else 1 + (east_asian_width(c) in "WF") for c in text)


def wrapped(text: str, width: int, indent: str = "", style: str = "") -> list[Line]:
    rows = textwrap.wrap(
        printable(text),
        width,
        initial_indent=indent,
        subsequent_indent=" " * len(indent),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [[(row[: len(indent)], "dim"), (row[len(indent) :], style)] for row in rows]


def left_out(count: int, plural: str) -> list[Line]:
    return (
        [[(f"  {counted(count, plural)} left out; --verbose shows all.", "dim")]] if count else []
    )


def _safe(line: Line) -> Line:
    pieces = [(printable(text), style) for text, style in line]
    whole = "".join(text for text, _ in pieces)
    return pieces if inert_line(whole) == whole else [(inert_line(whole), "")]


def plain(lines: Iterable[Line]) -> str:
    return "".join("".join(text for text, _ in _safe(line)).rstrip() + "\n" for line in lines)


def write(lines: Sequence[Line], stream: TextIO) -> None:
    if os.environ.get("NO_COLOR") or not (stream.isatty() or os.environ.get("FORCE_COLOR")):
        stream.write(plain(lines))
        return
    from rich.console import Console
    from rich.segment import Segment, Segments
    from rich.style import Style

    # Segments are printed as they are: no markup, no wrapping, and no time spent on layout.
    pieces = (piece for line in lines for piece in (*_safe(line), ("\n", "")))
    segments = [Segment(text, Style.parse(style)) for text, style in pieces]
    Console(file=stream, force_terminal=True).print(Segments(segments), crop=False)
