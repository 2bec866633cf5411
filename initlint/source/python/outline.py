"""A file's statements as ranges of lines, found without parsing it.

libcst parses 20,000 lines a second, so a definition is parsed only when the interpreter gets there.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from initlint.source.text import Source
from initlint.thresholds.source import DEEPEST_CHAIN

if TYPE_CHECKING:
    from initlint.source.python.syntax import Chunk

STRING_OR_COMMENT = re.compile(
    r'''#[^\n]*|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'''
    r"""|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''|'[^'\\\n]*(?:\\.[^'\\\n]*)*'""",
    re.DOTALL,
)
BRACKETS = bytes.maketrans(b"[{]}", b"(())")
NOT_BRACKETS = bytes(set(range(256)) - set(b"()[]{}\n"))
DEFINITION = re.compile(r"\s*(?:async\s+)?(def|class)\s+(\w+)")
CLAUSE = re.compile(r"\s*(?:else|elif|except|finally)\b")
IMPORT = re.compile(r"\s*(?:from\s+[\w.\s]+?\s*|)import\b(.*)", re.DOTALL)
TARGETS = re.compile(r"\s*((?:[\w\s,]+=(?!=))+|\w+\s*:)")
WORD = re.compile(r"[^\W\d]\w*")
CHAIN_LINK = re.compile(r"""[-+*/%@&|^~<>.,()\[\]{}]|""|\b(?:and|or|not|if|lambda|await)\b""")


def _blank(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == "#":
        return ""
    # Brackets keep the lines of a long string within one statement.
    return "(" + "\n" * breaks + ")" if (breaks := text.count("\n")) else '""'


class Outline:
    def __init__(self, source: Source) -> None:
        self.source = source
        # The text without its comments and the contents of its strings, line for line.
        self.code = STRING_OR_COMMENT.sub(_blank, source.text)
        self.lines = self.code.split("\n")

    @cached_property
    def root(self) -> Block:
        return Block(self, None, self._starts(), len(self.lines))

    def _starts(self) -> list[tuple[int, int]]:
        """The line and indentation at which each logical line begins."""
        brackets = self.code.encode(errors="replace").translate(BRACKETS, NOT_BRACKETS)
        changes = [2 * line.count(b"(") - len(line) for line in brackets.split(b"\n")]
        depths = accumulate(changes, initial=0)
        lines = self.lines
        return [
            (number, len(line) - len(body) - line.rfind("\f", 0, len(line) - len(body)) - 1)
            for number, (line, depth) in enumerate(zip(lines, depths, strict=False))
            if depth <= 0 and (body := line.lstrip()) and not lines[number - 1].endswith("\\")
        ]

    def comments(self) -> Iterator[tuple[int, int]]:
        """The line, from 1, and the column at which each comment starts."""
        text, line, counted = self.source.text, 1, 0
        for match in STRING_OR_COMMENT.finditer(text):
            if match[0][0] == "#":
                line, counted = line + text.count("\n", counted, match.start()), match.start()
                yield line, counted - text.rfind("\n", 0, counted) - 1

    @cached_property
    def definitions(self) -> list[Block]:
        return [block for block in self.root.statements() if block.kind]

    @cached_property
    def script(self) -> list[Block]:
        """The statements that run when the file does, other than imports and definitions."""
        return [b for b in self.root.statements() if not b.kind and not b.is_import]

    def context(self, line: int) -> list[str]:
        """The headers of the blocks around a line, counted from 1, and then its statement."""
        found, end, limit = [], len(self.lines), None
        for start, indent in reversed(self.root.starts):
            if start < line and (limit is None or indent < limit):
                found.append(" ".join(self.lines[start:end]).strip())
                limit = indent
            end = start
        return found[::-1]


class Block:
    """One statement, with its decorators, its body and its later clauses."""

    def __init__(
        self, outline: Outline, parent: Block | None, starts: list[tuple[int, int]], end: int
    ) -> None:
        self.outline, self.parent, self.starts, self.end = outline, parent, starts, end
        self.start = starts[0][0] if parent else 0
        self.kind = self.name = ""
        self.chunk: Chunk | None = None
        # Where the statement's own line stands in `starts`, after any decorators.
        self.header = 0
        if parent:
            lines = outline.lines
            while self.header + 1 < len(starts) and _decorates(lines[starts[self.header][0]]):
                self.header += 1
            if match := DEFINITION.match(lines[starts[self.header][0]]):
                self.kind, self.name = match.groups()

    @cached_property
    def code(self) -> str:
        return "\n".join(self.outline.lines[self.start : self.end])

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(WORD.findall(self.code))

    @property
    def text(self) -> str:
        return "\n".join(self.outline.source.lines[self.start : self.end])

    @property
    def header_lines(self) -> tuple[int, int]:
        following = self.starts[self.header + 1 : self.header + 2]
        return self.starts[self.header][0], following[0][0] if following else self.end

    @property
    def signature(self) -> str:
        return " ".join(self.outline.lines[slice(*self.header_lines)])

    @property
    def decorators(self) -> str:
        return "\n".join(self.outline.lines[self.start : self.header_lines[0]])

    @cached_property
    def children(self) -> list[Block]:
        starts = self.starts
        if self.parent:
            starts = [start for start in starts if start[1] > starts[0][1]]
        lines = self.outline.lines
        cuts, level, decorated = [], starts[0][1] if starts else 0, False
        for index, (line, indent) in enumerate(starts):
            if indent <= level:
                if not decorated and not CLAUSE.match(lines[line]):
                    cuts.append(index)
                level, decorated = indent, _decorates(lines[line])
        # A child ends at the next logical line of this block, which may be one of its clauses.
        after = dict(zip(self.starts, [*(s[0] for s in self.starts[1:]), self.end], strict=False))
        return [
            Block(self.outline, self, starts[first:last], after[starts[last - 1]])
            for first, last in zip(cuts, [*cuts[1:], len(starts)], strict=False)
        ]

    def statements(self) -> Iterator[Block]:
        """The definitions and simple statements of this scope, also those under `if` or `try`."""
        for child in self.children:
            if child.kind or len(child.starts) == 1:
                yield child
            else:
                yield from child.statements()

    @cached_property
    def bindings(self) -> dict[str, list[Block]]:
        """The statements that may bind each name. Star imports stand under `*`."""
        found: dict[str, list[Block]] = {}
        for block in self.statements():
            for name in block.bound_names():
                found.setdefault(name, []).append(block)
        return found

    def bound_names(self) -> list[str]:
        if self.kind:
            return [self.name]
        if match := IMPORT.match(self.code):
            parts = filter(None, map(WORD.findall, re.split("[,;]", match[1])))
            return [words[-1 if "as" in words else 0] for words in parts] or ["*"]
        match = TARGETS.match(self.code)
        return WORD.findall(match[1]) if match else []

    @property
    def is_import(self) -> bool:
        return not self.kind and IMPORT.match(self.code) is not None

    def check_depth(self) -> None:
        """Refuse a chain that would overflow libcst's native stack and kill the process."""
        lines = self.outline.lines
        clauses: dict[int, int] = {}
        ends = [*(start for start, _ in self.starts[1:]), self.end]
        for (start, indent), end in zip(self.starts, ends, strict=False):
            code = " ".join(lines[start:end])
            clauses[indent] = clauses.get(indent, 0) + 1 if CLAUSE.match(code) else 0
            depth = clauses[indent] + (_chain_depth(code) if len(code) > DEEPEST_CHAIN else 0)
            if depth > DEEPEST_CHAIN:
                raise self.outline.source.error(
                    start + 1,
                    f"nested too deep: more than {DEEPEST_CHAIN:,} operators, calls or clauses "
                    "in one chain. Split the statement or exclude the file.",
                )


def _decorates(line: str) -> bool:
    return line.lstrip().startswith("@")


def _chain_depth(code: str) -> int:
    """An upper estimate of the depth of a statement's tree."""
    outer: list[int] = []
    depth = deepest = 0
    for link in CHAIN_LINK.findall(code):
        if link == ",":
            depth = outer[-1] if outer else 0
        elif link in ")]}":
            depth = outer.pop() if outer else 0
        else:
            depth += 1
            if link in "([{":
                outer.append(depth)
        deepest = max(deepest, depth)
    return deepest
