"""A Rust file's tree, its functions and its imports."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

from initlint.findings import Span
from initlint.source.text import Source

RUST = Language(tree_sitter_rust.language())
TEST_ATTRIBUTE = re.compile(r"#\[\s*(?:\w+::)*(?:test|rstest|test_case|bench)\b")
TEST_CONFIG = re.compile(r"#!?\[\s*cfg\s*\((?:\s*(?:all|any)\s*\((?:[^()]*,)?)?\s*test\b")


def text_of(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def descendants(root: Node) -> Iterator[Node]:
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(node.named_children)


def _attributes(item: Node) -> str:
    found, node = [], item.prev_named_sibling
    while node and node.type in ("attribute_item", "line_comment", "block_comment"):
        found += [text_of(node)] if node.type == "attribute_item" else []
        node = node.prev_named_sibling
    return " ".join(found)


class Function(NamedTuple):
    name: str
    # The type whose `impl` holds it; empty for a free function.
    owner: str
    node: Node
    is_test: bool
    # Whether it is compiled only for tests.
    serves_tests: bool


class RustFile:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.data = source.text.encode()
        self.root = Parser(RUST).parse(self.data).root_node

    def check_syntax(self) -> None:
        """The grammar lags behind Rust's types, so errors within a type's definition pass."""
        broken = [self.root] if self.root.has_error else []
        for node in broken:
            if node.is_error or node.is_missing:
                raise self.source.error(node.start_point[0] + 1, "syntax error. Mend it first.")
            if not node.type.endswith(("_type", "type_item", "field_declaration", "trait_bounds")):
                broken += [child for child in node.children if child.has_error]

    def macro_arguments(self, tokens: Node) -> list[Node]:
        """A macro's arguments are bare tokens, unless they are parsed again as an expression."""
        root = Parser(RUST, included_ranges=[tokens.range]).parse(self.data).root_node
        return root.named_children

    @cached_property
    def functions(self) -> list[Function]:
        parts = self.source.path.replace("\\", "/").split("/")
        is_test_file = "tests" in parts[-3:-1] or parts[-1] in ("tests.rs", "test.rs")
        inner = " ".join(
            text_of(n) for n in self.root.named_children if n.type == "inner_attribute_item"
        )
        return list(self._functions(self.root, "", is_test_file or bool(TEST_CONFIG.search(inner))))

    def _functions(self, parent: Node, owner: str, for_tests: bool) -> Iterator[Function]:
        for item in parent.named_children:
            if item.type not in ("function_item", "mod_item", "impl_item"):
                continue
            attributes, body = _attributes(item), item.child_by_field_name("body")
            is_test = bool(TEST_ATTRIBUTE.search(attributes))
            serves = for_tests or is_test or bool(TEST_CONFIG.search(attributes))
            if item.type == "function_item":
                yield Function(
                    text_of(item.child_by_field_name("name")), owner, item, is_test, serves
                )
            if body:
                implemented = text_of(item.child_by_field_name("type")).partition("<")[0]
                yield from self._functions(body, implemented, serves)

    @cached_property
    def declarations(self) -> dict[str, Node]:
        """What each name from `use ... as`, `type` and `const` stands for."""
        fields = {
            "use_as_clause": ("alias", "path"),
            "type_item": ("name", "type"),
            "const_item": ("name", "value"),
        }
        found = {}
        for node in descendants(self.root):
            if node.type in fields:
                name, meaning = map(node.child_by_field_name, fields[node.type])
                if name and meaning:
                    found[text_of(name)] = meaning
        return found


class Place(NamedTuple):
    """The Rust kind of `Site`. It holds offsets, since a macro's nodes are made anew each time."""

    file: RustFile
    start: int
    end: int

    @property
    def path(self) -> str:
        return self.file.source.path

    def position(self, offset: int) -> tuple[int, int]:
        before = self.file.data[:offset]
        return before.count(b"\n") + 1, len(before.rpartition(b"\n")[2].decode())

    def span(self, label: str = "") -> Span:
        return self.file.source.span(*self.position(self.start), *self.position(self.end), label)

    def context(self) -> list[str]:
        around = [
            f for f in self.file.functions if f.node.start_byte <= self.start < f.node.end_byte
        ]
        return [
            *(f"{f.owner}::{f.name}" for f in around),
            self.file.data[self.start : self.end].decode(),
        ]

    def anchor(self) -> str:
        return re.sub(r"\s+|,(?=\s*[)\]}])", "", ":".join(self.context()))


def comments(source: Source) -> Iterator[tuple[int, int]]:
    """The line, from 1, and the column at which each comment starts."""
    file = RustFile(source)
    for node in descendants(file.root):
        if node.type in ("line_comment", "block_comment"):
            yield Place(file, node.start_byte, node.end_byte).position(node.start_byte)
