"""libcst trees for single blocks, and the positions of their nodes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import libcst as cst

from initlint.findings import Span
from initlint.source.python.outline import DEFINITION, Block
from initlint.thresholds.source import DEEPEST_CHAIN

# An indented block parses under this line with its columns unchanged.
OPENER = "if 1:\n"
INIT_FUNCTION = re.compile(
    r"(?:normal|uniform|orthogonal|constant|zeros?|ones|fill)_$|init\.[a-z_]+(?<!gain)$"
)
# Enough for the methods that model files copy from one another.
parse_module = lru_cache(maxsize=1024)(cst.parse_module)


class Chunk:
    """A parsed block, or only the header of a class."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.source = block.outline.source
        start, end = block.header_lines if block.kind == "class" else (block.start, block.end)
        text = "\n".join(self.source.lines[start:end]) + "\n"
        first = self.source.lines[start]
        indent = first[: len(first) - len(first.lstrip())].rpartition("\f")[2]
        if block.kind == "class" and len(block.starts) > block.header + 1:
            text += indent + " pass\n"
        if len(text) > DEEPEST_CHAIN:
            block.check_depth()
        self._line_offset = start - bool(indent)
        try:
            self.module = parse_module(OPENER + text if indent else text)
        except (cst.ParserSyntaxError, cst.CSTValidationError, SyntaxError) as error:
            cause = "libcst cannot parse this statement. Rewrite it or exclude the file."
            raise self.source.error(start + 1, cause) from error
        outer: Any = self.module.body[0]
        self.node: Any = outer.body.body[0] if indent else outer

    @cached_property
    def _positions(self) -> Mapping[cst.CSTNode, Any]:
        from libcst.metadata import MetadataWrapper, PositionProvider

        return MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)

    def extent(self, node: cst.CSTNode) -> tuple[int, int, int, int]:
        """First line and column, then last; lines count from 1 and columns from 0."""
        start, end = self._positions[node].start, self._positions[node].end
        offset = self._line_offset
        return start.line + offset, start.column, end.line + offset, end.column

    def code_of(self, node: cst.CSTNode) -> str:
        return self.module.code_for_node(node)


def chunk_of(block: Block) -> Chunk:
    """Parsed once, so that a site is the same object for every model that reaches it."""
    block.chunk = block.chunk or Chunk(block)
    return block.chunk


class Place(NamedTuple):
    """The Python kind of `Site`."""

    chunk: Chunk
    node: Any

    @property
    def path(self) -> str:
        return self.chunk.source.path

    def span(self, label: str = "") -> Span:
        return self.chunk.source.span(*self.chunk.extent(self.node), label)

    def context(self) -> list[str]:
        return self.chunk.block.outline.context(self.chunk.extent(self.node)[0])

    def anchor(self) -> str:
        names = [match[2] for header in self.context() if (match := DEFINITION.match(header))]
        # Formatters also change quotes and trailing commas.
        code = re.sub(r"#.*|\s+", "", self.chunk.code_of(self.node)).replace("'", '"')
        return ".".join(names) + ":" + re.sub(r",(?=[)\]}])", "", code)


def parses(text: str) -> bool:
    try:
        cst.parse_module(text)
    except (cst.ParserSyntaxError, cst.CSTValidationError, SyntaxError):
        return False
    return True


def dotted_name(node: Any) -> str:
    """`a.b.c` for a chain of attributes, with calls left out; empty for anything else."""
    if type(node) is cst.Call:
        return dotted_name(node.func)
    if type(node) is cst.Attribute:
        return f"{dotted_name(node.value)}.{node.attr.value}"
    return node.value if type(node) is cst.Name else ""


def init_calls(node: cst.CSTNode) -> list[cst.Call]:
    """The calls under `node` that fill a tensor, in order."""
    found = [call for child in node.children for call in init_calls(child)]
    is_init = type(node) is cst.Call and INIT_FUNCTION.search(dotted_name(node.func))
    return [node, *found] if is_init and type(node) is cst.Call else found


def argument_site(call: Any, keyword: str) -> Any:
    """The site of a call's keyword argument, or else that of the whole call."""
    for argument in call.node.args if type(call.node) is cst.Call else ():
        if argument.keyword and argument.keyword.value == keyword:
            return Place(call.chunk, argument.value)
    return call
