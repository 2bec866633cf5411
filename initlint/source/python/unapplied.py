"""Init functions that no code in the project names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from initlint.source.description import Unapplied
from initlint.source.python.entries import start, value_of
from initlint.source.python.outline import Block
from initlint.source.python.project import Project
from initlint.source.python.syntax import Place, chunk_of, init_calls
from initlint.source.python.users import local_names, users_of

# Python and pytest call their own kinds of function without naming them.
INIT_NAME = re.compile(r"(?!__|test)\w*(?:init|reset_(?:param|weight)|xavier|glorot|kaiming)", re.I)
PUBLIC_INIT_NAME = re.compile(r"(?!_)\w*(?:init|reset_param)")
# A walk over a model's parts, and soon after it a local name.
WALK = r"(?:modules|children)\(\)(?:.*\n){0,6}.*(?<![\w.])(?!self)\w+"
DRAWS_ANY_PARAMETER = (
    r"(?:for|,) (\w+) in (?!self\.)[\w.]+parameters\(\):(?:.*\n){0,3}.*"
    r"(?:(?:uniform|normal)_\(\1\b|\b\1\.(?:data\.)?(?:uniform|normal)_\()"
)
# Any other decorator may register the function somewhere.
PLAIN_DECORATOR = re.compile(r"@(?:staticmethod|classmethod|torch.no_grad\(\))|\s")
FILLS = re.compile(r"(?:normal|uniform|orthogonal|constant|zeros)_\(")
BUILDS = re.compile(r"\b(?:Linear|Conv\w*\dd|Embedding|Parameter)\(")
# A factory, which the probe or another program may call by name.
RETURNS_ITS_OWN = re.compile(r"(?ms)^\s+(\w+) = [\w.]+\(.*^\s+return \1\b")
LEAVES_EMPTY = re.compile(r"Parameter\(\s*(?:[\w.]*(?:empty|Tensor)\w*\(|\w+[,)])")


def unapplied(project: Project, owner: Block) -> Iterator[Unapplied]:
    """Those among a class's methods, or the function `owner` itself, and those local to either."""
    for function in owner.children if owner.kind == "class" else [owner]:
        if _is_init(function) and _is_idle(project, function, owner):
            yield from _described(function, _is_offered(function))
        for local in function.statements() if "def " in function.code.partition("def ")[2] else ():
            if _is_init(local) and len(re.findall(rf"\b{local.name}\b", function.code)) == 1:
                yield from _described(local, is_offered=False)


def _is_idle(project: Project, block: Block, owner: Block) -> bool:
    if block is owner:
        has_model = "weight" in block.words and BUILDS.search(block.outline.code)
        return bool(has_model) and not _function_is_named(project, block)
    # A parameter that stays empty is the graver finding, and enough.
    return not LEAVES_EMPTY.search(owner.code) and not _method_is_named(project, block, owner)


def _described(block: Block, is_offered: bool) -> Iterator[Unapplied]:
    chunk = chunk_of(block)
    if sites := tuple(Place(chunk, call) for call in init_calls(chunk.node.body)):
        yield Unapplied(block.name, sites, is_offered)


def _is_init(block: Block) -> bool:
    """Whether it fills layers that exist, and builds none."""
    if block.kind != "def" or not INIT_NAME.match(block.name):
        return False
    is_plain = not PLAIN_DECORATOR.sub("", block.decorators)
    builds = BUILDS.search(block.code) or RETURNS_ITS_OWN.search(block.code)
    return is_plain and bool(FILLS.search(block.code)) and not builds


def _is_offered(block: Block) -> bool:
    """Whether it is part of what a package offers to code that we cannot see."""
    folder = os.path.dirname(block.outline.source.path)
    return not block.name.startswith("_") and os.path.exists(os.path.join(folder, "__init__.py"))


def _function_is_named(project: Project, block: Block) -> bool:
    name, home = block.name, block.outline
    in_string = re.search(rf"""["']{name}["']""", home.source.text)
    if in_string or re.search(rf"\b{name}\b", home.code.replace(block.code, "")):
        return True
    others = filter(None, map(project.outline, project.files_naming(name)))
    return any(other is not home and local_names(project, other, block, name) for other in others)


def _method_is_named(project: Project, block: Block, owner: Block) -> bool:
    name = block.name
    mention = re.compile(rf"(?<!def )\b{name}\b")
    # A statement that only names the method lacks the brackets that would call it.
    if mention.search(re.sub(rf"(?m)^\s*self\.{name}\s*$", "", owner.code.replace(block.code, ""))):
        return True
    run, scope = start(project, owner)
    for base in value_of(run, owner, scope).lineage[1:]:
        if base.opaque or name in base.natives or (base.scope and name in _words(base.scope.block)):
            return True
    users = [user for nearby in (True, False) for user in users_of(project, owner, nearby)]
    on_any = re.compile(rf"(?<!\bself)(?<!super\(\))\.{name}\b")
    for user in users:
        # A model that merely holds this one may have a method of the same name.
        has_own = f"def {name}(" in user.code and user.kind and owner.name not in user.signature
        if (on_any if has_own else mention).search(user.code):
            return True
    # Code that takes any model may call a public method, unless it has one of that name itself.
    paths = [] if name.startswith("_") else project.files_naming(name)
    others = [o for o in map(project.outline, paths) if o and f"def {name}(" not in o.code]
    return any(
        on_any.search(outline.code) or re.search(rf"""["']{name}["']""", outline.source.text)
        for outline in (block.outline, *others)
    )


def is_filled_on_request(project: Project, owner: Block) -> bool:
    """Whether the project sweeps over any model, drawing its weights or calling this one's init."""
    run, scope = start(project, owner)
    scopes = [cls.scope for cls in value_of(run, owner, scope).lineage if cls.scope]
    methods = {part.name for scope in scopes if scope.block for part in scope.block.children}
    sweeps = {f".{name}(": rf"{WALK}\.{name}\(" for name in filter(PUBLIC_INIT_NAME.match, methods)}
    # A class that draws some of its parameters does not leave that to others.
    if not FILLS.search(owner.code):
        sweeps |= dict.fromkeys(("uniform_(", "normal_("), DRAWS_ANY_PARAMETER)
    return any(project.has_code(pattern, word) for word, pattern in sweeps.items())


def _words(block: Block | None) -> frozenset[str]:
    return block.words if block else frozenset()
