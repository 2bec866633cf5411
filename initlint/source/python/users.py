"""Finding the code that uses a definition, by searching the project's text."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

from initlint.source.description import Unapplied
from initlint.source.python.entries import start, value_of
from initlint.source.python.harness import fixture_name, is_among_tests, is_fixture, serves_tests
from initlint.source.python.modules import Library, Module
from initlint.source.python.objects import Class, Function
from initlint.source.python.outline import Block, Outline
from initlint.source.python.project import Project, is_template
from initlint.source.python.syntax import Place, chunk_of, init_calls

INIT_NAME = re.compile(r"init|reset_(?:param|weight)|xavier|glorot|kaiming", re.IGNORECASE)
# Naming a class as a type, importing it or testing for it builds nothing.
MERE_MENTION = re.compile(
    r"(?:->|(?<=\w):(?= *[A-Z])) *[\w.| ]+(?:\[[^\n=]*\])?(?= *[,=):\n])"
    r"|import +(?:\([^)]*\)|.*)|isinstance\([^()]*(?:\([^()]*\)[^()]*)?\)"
)
# Python and pytest call these without naming them.
CONVENTIONS = re.compile(r"__\w+__|test\w*")


def users_of(project: Project, block: Block, nearby: bool) -> Iterator[Block]:
    """The definitions and scripts that name `block`: in its own file, or else in the others."""
    name = fixture_name(block) or block.bound_names()[0]
    home = block.outline.source.path
    if nearby:
        yield from _naming(block.outline, {name}, block)
        return
    if is_fixture(block):
        paths = [p for p in project.files_naming(name) if p.startswith(os.path.dirname(home))]
    else:
        paths = project.files_importing(name, home)
    if serves_tests(block):
        paths = list(filter(is_among_tests, paths))
    for path in paths:
        outline = project.outline(path)
        if path == home or is_template(path):
            continue
        if outline and (names := _local_names(project, outline, block, name)):
            yield from _naming(outline, names, block)


def _local_names(project: Project, outline: Outline, block: Block, name: str) -> set[str]:
    """What a file calls `block`; nothing if the name there means something else."""
    run, scope = start(project, outline.root)
    module = run.importer.module(scope.path)

    def may_be_it(value: Any) -> bool:
        """A name that cannot be followed to its definition may be this one."""
        if type(value) is Class:
            return value.scope is not None and value.scope.block is block
        return value.source is block if type(value) is Function else True

    found = set(re.findall(rf"\b{name}\s+as\s+(\w+)", outline.code))
    found = {alias for alias in found if may_be_it(module.find(run, alias))}
    is_bare = re.search(rf"(?<![\w.]){name}\b", outline.code)
    owners = (
        module.find(run, owner) for owner in set(re.findall(rf"(\w+)\.{name}\b", outline.code))
    )
    members = (
        o.find(run, name) if type(o) is Module else o for o in owners if type(o) is not Library
    )
    if (is_bare and may_be_it(module.find(run, name))) or any(map(may_be_it, members)):
        found.add(name)
    return found


def _naming(outline: Outline, names: set[str], block: Block) -> Iterator[Block]:
    def uses(other: Block, words: set[str]) -> bool:
        present = [word for word in words if word in other.code]
        if is_fixture(block):
            return any(word in other.words for word in present)
        code = MERE_MENTION.sub("", other.code) if present else ""
        return any(re.search(rf"\b{word}\b(?!\.(?:from_|__name))", code) for word in present)

    script = [
        statement
        for statement in outline.script
        if statement is not block and uses(statement, names)
    ]
    # A table of classes, or another name for one, passes the use on.
    names = names | {name for statement in script for name in statement.bound_names()}
    yield from (other for other in outline.definitions if other is not block and uses(other, names))
    if any("(" in statement.code for statement in script):
        yield outline.root


def unapplied(project: Project, owner: Block) -> Iterator[Unapplied]:
    """The init functions of a definition that no code names."""
    for block in owner.children if owner.kind == "class" else [owner]:
        name = block.name
        is_init = block.kind == "def" and INIT_NAME.search(name) and not CONVENTIONS.fullmatch(name)
        decorators = re.sub(
            r"@(?:staticmethod|classmethod|torch.no_grad\(\))", "", block.decorators
        )
        if not is_init or decorators.strip() or not _fills_a_model(block, owner):
            continue
        if not _is_named(project, block, owner):
            chunk = chunk_of(block)
            if sites := tuple(Place(chunk, call) for call in init_calls(chunk.node.body)):
                yield Unapplied(name, sites, _is_offered(block))


def _is_offered(block: Block) -> bool:
    """Whether it is part of what a package offers to code that we cannot see."""
    folder = os.path.dirname(block.outline.source.path)
    return not block.name.startswith("_") and os.path.exists(os.path.join(folder, "__init__.py"))


def _fills_a_model(block: Block, owner: Block) -> bool:
    """Whether it fills what it is given, in a file that has a model for it."""
    builds = re.compile(r"\b(?:Linear|Conv\w*\dd|Embedding|Parameter)\(")
    fills = re.search(r"(?:normal|uniform|orthogonal|constant|zeros)_\(", block.code)
    if not fills or builds.search(block.code):
        return False
    if owner is block:
        return "weight" in block.words and bool(builds.search(block.outline.code))
    # A tensor that stays empty is the graver finding, and enough.
    return not re.search(r"\b(?:empty|\w*Tensor)\(", owner.code)


def _is_named(project: Project, block: Block, owner: Block) -> bool:
    name, home = block.name, block.outline.source.path
    mention = re.compile(rf"(?<!def )\b{name}\b")
    if owner is block:
        return any(mention.search(text) for text in _texts(project, block, name))
    # A statement that only names the method lacks the brackets that would call it.
    code = re.sub(rf"(?m)^\s*self\.{name}\s*$", "", owner.code.replace(block.code, ""))
    if mention.search(code):
        return True
    run, scope = start(project, owner)
    for cls in value_of(run, owner, scope).lineage[1:]:
        if cls.opaque or name in cls.natives:
            return True
        if cls.scope and cls.scope.block and name in cls.scope.block.words:
            return True
    # Another class's `self.init_weights()` counts only if that class has to do with this one.
    on_another = re.compile(rf"""(?<!\bself)(?<!super\(\))\.{name}\b|["']{name}["']""")
    is_private = name.startswith("_")
    paths = project.files_importing(owner.name, home) if is_private else project.files_naming(name)
    outlines = filter(None, map(project.outline, dict.fromkeys([home, *paths])))
    for outline in outlines:
        if on_another.search(outline.code) or re.search(
            rf"""["']{name}["']""", outline.source.text
        ):
            return True
    heirs = [user for nearby in (True, False) for user in users_of(project, owner, nearby)]
    return any(mention.search(heir.code) for heir in heirs)


def _texts(project: Project, block: Block, name: str) -> Iterator[str]:
    """The code that could name a function, with the strings in which a table might."""
    yield block.outline.code.replace(block.code, "")
    yield " ".join(re.findall(r"""["']\w+["']""", block.outline.source.text))
    for path in project.files_naming(name):
        outline = project.outline(path)
        if outline and outline is not block.outline and _local_names(project, outline, block, name):
            yield outline.code
