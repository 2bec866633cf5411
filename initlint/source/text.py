"""A source file's text, whichever way it was saved."""

from __future__ import annotations

import io
import os
import re
import tokenize
from functools import cached_property

from initlint.findings import InitlintError, Span
from initlint.thresholds.source import LARGEST_NOTEBOOK_BYTES, LARGEST_SOURCE_BYTES

LINE_END = re.compile(r"\r\n?")


class SourceError(InitlintError):
    """One file cannot be checked; the others still are."""

    def __init__(self, path: str, place: str, cause: str) -> None:
        super().__init__(path, place, cause)
        self.path, self.place, self.cause = path, place, cause

    def __str__(self) -> str:
        return f"{self.path}{self.place}: {self.cause}"


class Source:
    """Lines of code, with `\\n` for every line end. A notebook's cells follow one another."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.is_notebook = path.endswith(".ipynb")
        data = saved_bytes(path)
        # For each line of a notebook, its cell and its number there.
        self.cells: list[tuple[int, int]] = []
        self.encoding, self.saved = _decode(path, data)
        if self.is_notebook:
            from initlint.source.notebooks import code_cells

            try:
                cells = code_cells(self.saved)
            except ValueError as error:
                raise SourceError(path, "", f"{error}. Save it again from Jupyter.") from error
            self.cells = [(cell, n + 1) for cell, lines in cells for n in range(len(lines))]
            self.text = "\n".join(line for _, lines in cells for line in lines)
        else:
            self.text = LINE_END.sub("\n", self.saved) if "\r" in self.saved else self.saved

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def span(self, line: int, column: int, end_line: int, end_column: int, label: str = "") -> Span:
        """Lines count from 1 through the whole text, and columns from 0."""
        cell, first = self._locate(line)
        last = first + end_line - line
        text = self.lines[line - 1]
        return Span(self.path, first, column + 1, last, end_column + 1, text, label, cell)

    def holds(self, span: Span) -> bool:
        return self.lines[span.line - 1 : span.line] == [span.text]

    def encodes_exactly(self) -> bool:
        """A few legacy encodings spell one character in two ways."""
        return self.saved.encode(self.encoding, "replace") == saved_bytes(self.path)

    def error(self, line: int, cause: str) -> SourceError:
        cell, line = self._locate(line)
        return SourceError(self.path, f":cell {cell}:{line}" if cell else f":{line}", cause)

    def _locate(self, line: int) -> tuple[int | None, int]:
        return self.cells[min(line, len(self.cells)) - 1] if self.cells else (None, line)


def saved_bytes(path: str) -> bytes:
    limit = LARGEST_NOTEBOOK_BYTES if path.endswith(".ipynb") else LARGEST_SOURCE_BYTES
    try:
        if not os.path.isfile(path) and os.path.exists(path):
            raise SourceError(path, "", "not a regular file. Name a source file or a folder.")
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > limit:
                cause = f"larger than the limit of {limit >> 20} MiB. Split it or exclude it."
                raise SourceError(path, "", cause)
            return file.read()
    except OSError as error:
        raise SourceError(path, "", f"cannot read it: {error.strerror}. Check the path.") from error


def _decode(path: str, data: bytes) -> tuple[str, str]:
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        text = data.decode(encoding)
    except (SyntaxError, LookupError, UnicodeError) as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        cause = f"cannot decode it: {error}. Save it as UTF-8."
        raise SourceError(path, f":{line}", cause) from error
    if "\0" in text:
        raise SourceError(path, ":1", "cannot decode it: it holds null bytes. Save it as UTF-8.")
    return encoding, text
