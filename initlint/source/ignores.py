"""Comments that silence a finding: `# initlint: ignore[rule]`, for a line or for the file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from initlint.findings import Finding, Span
from initlint.source.text import Source

MARK = "initlint:"
DIRECTIVE = re.compile(r"initlint:\s*ignore(-file)?(?![\w-])(?:\s*\[([^\]]*)\])?")


class Ignore(NamedTuple):
    span: Span
    # Empty for all rules.
    rules: tuple[str, ...]
    # The line that it covers; None for the whole file.
    line: int | None

    def covers(self, finding: Finding) -> bool:
        span = finding.span
        if span is None or (self.rules and finding.rule not in self.rules):
            return False
        if self.line is None:
            return True
        return span.cell == self.span.cell and span.line <= self.line <= span.end_line


def ignores_in(source: Source, comments: Iterable[tuple[int, int]]) -> Iterator[Ignore]:
    """`comments` gives each comment's line, from 1, and the column at which it starts."""
    for number, column in comments:
        text = source.lines[number - 1]
        if match := DIRECTIVE.search(text, column):
            span = source.span(number, match.start(), number, match.end(), "hides nothing")
            rules = tuple((match[2] or "").replace(",", " ").split())
            # A comment on a line of its own speaks for the next line.
            line = span.line + (not text[:column].strip())
            yield Ignore(span, rules, None if match[1] else line)
