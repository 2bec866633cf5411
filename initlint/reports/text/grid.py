"""Aligned columns that fit the terminal, and the bars that go in them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from initlint.reports.layers import LogScale
from initlint.reports.text.lines import STYLES, Line, cells
from initlint.reports.wording import printable

EIGHTHS = " ▏▎▍▌▋▊▉"
SPARKS = "▁▂▃▄▅▆▇█"
MARKS = {"error": "✗", "warning": "!", "note": "·", None: " "}
MIN_NAME_WIDTH = 14


class Column(NamedTuple):
    title: str
    left: bool = False
    style: str = ""


class Row(NamedTuple):
    name: str
    # With no values, the row is a heading.
    values: Sequence[str] = ()
    severity: str | None = None


def bar(value: float, scale: LogScale, width: int) -> str:
    if not value > 0:
        return ""
    full, part = divmod(max(round(scale.share(value) * width * 8), 1), 8)
    return ("█" * full + EIGHTHS[part]).rstrip()


def sparkline(values: Sequence[float], scale: LogScale, width: int) -> str:
    """Where several values share a character, it shows the one furthest from the median."""
    shares = [scale.share(value) for value in values]
    middle, step = sorted(shares)[len(shares) // 2], -(-len(shares) // width)
    picks = (
        max(shares[at : at + step], key=lambda share: abs(share - middle))
        for at in range(0, len(shares), step)
    )
    return "".join(SPARKS[min(int(share * len(SPARKS)), len(SPARKS) - 1)] for share in picks)


def grid(title: str, columns: Sequence[Column], rows: Sequence[Row], width: int) -> Iterator[Line]:
    """Columns with nothing in them are left out, and a name that is too long gets its own line."""
    filled = [row for row in rows if row.values]
    used = [at for at in range(len(columns)) if any(row.values[at] for row in filled)]
    widths = {at: max(len(columns[at].title), *(len(r.values[at]) for r in filled)) for at in used}
    longest = max((cells(printable(row.name)) for row in filled), default=0)
    spare = width - 2 - sum(widths.values()) - len(used)
    gap = 2 if spare - len(used) >= longest else 1
    room = max(min(longest, spare), MIN_NAME_WIDTH)

    def values(texts: Sequence[str], style: str | None) -> Line:
        pad = {True: str.ljust, False: str.rjust}
        return [
            (" " * gap + pad[columns[at].left](texts[at], widths[at]), style or columns[at].style)
            for at in used
        ]

    yield [("  " + title.ljust(room), "bold"), *values([c.title for c in columns], "bold")]
    for row in rows:
        style, name = STYLES.get(row.severity or ""), printable(row.name)
        start = (f"{MARKS[row.severity]} ", style or "")
        if not row.values or cells(name) > room:
            yield [start, (name, style or ("" if row.values else "bold"))]
            start, name = ("  ", ""), ""
        if row.values:
            padded = name + " " * (room - cells(name))
            yield [start, (padded, style or ""), *values(row.values, style)]
