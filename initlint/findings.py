"""What every command produces: findings, or the reason why it could not look."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.util import find_spec
from typing import Literal, NamedTuple

Severity = Literal["note", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("note", "warning", "error")


class InitlintError(Exception):
    """The job could not be done. The message gives the cause and the remedy."""


class Span(NamedTuple):
    """A stretch of source. Lines and columns count characters from 1; the end is exclusive."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    # The whole of the span's first line, for excerpts.
    text: str
    label: str = ""
    # In a notebook, the cell (from 1) within which the lines count.
    cell: int | None = None


class Finding(NamedTuple):
    rule: str
    severity: Severity
    # What was seen and what was expected.
    message: str
    # What to do.
    help: str
    path: str
    span: Span | None = None
    related: tuple[Span, ...] = ()
    tensor: str | None = None
    # Identifies a source finding wherever its lines move to, for baselines and SARIF.
    anchor: str = ""
    fixable: bool = False


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InitlintError:
    from difflib import get_close_matches

    known = list(known)
    nearest = get_close_matches(name, known, n=1, cutoff=0)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    return InitlintError(f"unknown {kind} {name!r}{hint}")


def require_extra(module: str, extra: str, job: str) -> None:
    if find_spec(module) is None:
        raise InitlintError(
            f"{job} needs the `{extra}` extra, which is not installed. "
            f'Run `pip install ".[{extra}]"` in a clone of initlint, or `pip install {module}`.'
        )
