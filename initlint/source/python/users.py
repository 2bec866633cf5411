"""Finding the code that uses a definition, by searching the project's text."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

from initlint.source.python.entries import start
from initlint.source.python.harness import fixture_name, is_among_tests, is_fixture, serves_tests
from initlint.source.python.modules import Library, Module
from initlint.source.python.objects import Class, Function
from initlint.source.python.outline import Block, Outline
from initlint.source.python.project import Project, is_template

# Naming a class as a type, importing it or testing for it builds nothing.
MERE_MENTION = re.compile(
    r"(?:->|(?<=\w):(?= *[A-Z])) *[\w.| ]+(?:\[[^\n=]*\])?(?= *[,=):\n])"
    r"|import +(?:\([^)]*\)|.*)|isinstance\([^()]*(?:\([^()]*\)[^()]*)?\)"
)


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
        outline = None if path == home or is_template(path) else project.outline(path)
        if outline and (names := local_names(project, outline, block, name)):
            yield from _naming(outline, names, block)


def local_names(project: Project, outline: Outline, block: Block, name: str) -> set[str]:
    """What a file calls `block`; nothing if the name there means something else."""
    run, scope = start(project, outline.root)
    module, code = run.importer.module(scope.path), outline.code

    def may_be_it(value: Any) -> bool:
        """A name that cannot be followed to its definition may be this one."""
        if type(value) is Class:
            return value.scope is not None and value.scope.block is block
        return value.source is block if type(value) is Function else True

    meanings = []
    if re.search(rf"(?<![\w.]){name}\b", code):
        # An import within a function is not among the module's names.
        imports = re.findall(rf"from +(\.*)([\w.]*) +import +(?:\([^)]*|.*)\b{name}\b", code)
        homes = [run.importer.resolve(dotted, len(dots), scope.path) for dots, dotted in imports]
        meanings = [home.find(run, name) for home in homes if type(home) is Module]
        meanings = meanings or [module.find(run, name)]
    for prefix in sorted(set(re.findall(rf"(\w+)\.{name}\b", code))):
        owner = module.find(run, prefix)
        if type(owner) is not Library:
            meanings.append(owner.find(run, name) if type(owner) is Module else owner)
    aliases = re.findall(rf"\b{name}\s+as\s+(\w+)", code)
    found = {alias for alias in aliases if may_be_it(module.find(run, alias))}
    return found | {name} if any(map(may_be_it, meanings)) else found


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
