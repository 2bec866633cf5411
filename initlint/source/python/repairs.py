"""Turning a rule's repair into edits of the smallest pieces of text that will do."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from initlint.source.fixes import Edit
from initlint.source.issues import NameArgument, Repair, Unshare, UseScheme
from initlint.source.python.syntax import Place, dotted_name

TORCH_SCHEME = re.compile(r"(xavier|kaiming)_(uniform|normal)(_?)")
# Keras and Flax, in snake case or as a class.
DECLARED_SCHEME = re.compile(r"(glorot|xavier|he|kaiming)(_?(?:uniform|normal))", re.IGNORECASE)
DECLARED_FAMILIES = {"kaiming": "he", "xavier": "glorot", "lecun": "lecun"}


def edits_for(site: Place, repair: Repair) -> tuple[Edit, ...]:
    """No edits where the code is not in a form that has one right answer."""
    if not isinstance(site.node, cst.BaseExpression):
        return ()
    if isinstance(repair, UseScheme):
        edits = tuple(_use_scheme(site, repair))
    elif isinstance(repair, NameArgument):
        edits = tuple(_name_argument(site, repair))
    else:
        edits = tuple(_unshare(site, repair))
    # libcst's positions can be off after the few forms that it does not reproduce.
    is_in_place = _text(site, site.node).split() == site.chunk.code_of(_bare(site.node)).split()
    return edits if is_in_place else ()


def _text(site: Place, node: cst.CSTNode) -> str:
    """As it stands in the file. libcst's own code for a node loses the indentation."""
    line, column, end_line, end_column = site.chunk.extent(node)
    lines = site.chunk.source.lines[line - 1 : end_line]
    return "\n".join([*lines[:-1], lines[-1][:end_column]])[column:]


def _bare(node: cst.BaseExpression) -> cst.BaseExpression:
    return node.with_changes(lpar=(), rpar=())


def _replace(site: Place, node: cst.CSTNode, text: str) -> Edit:
    return Edit(*site.chunk.extent(node), text)


def _use_scheme(site: Place, repair: UseScheme) -> Iterator[Edit]:
    node = site.node
    if type(node) is cst.SimpleString:
        if match := DECLARED_SCHEME.fullmatch(node.raw_value):
            yield _replace(site, node, node.quote + _renamed(match, repair) + node.quote)
        return
    target = node.func if type(node) is cst.Call else node
    name = dotted_name(target).rpartition(".")[2]
    has_tensor = type(node) is cst.Call and node.args and not node.args[0].keyword
    if has_tensor and (match := TORCH_SCHEME.fullmatch(name)):
        yield from _use_torch_scheme(site, match, repair)
    elif type(target) is cst.Attribute and (match := DECLARED_SCHEME.fullmatch(name)):
        yield _replace(site, target.attr, _renamed(match, repair))


def _renamed(match: re.Match[str], repair: UseScheme) -> str:
    family = DECLARED_FAMILIES[repair.family]
    return (family.title() if match[1][0].isupper() else family) + match[2]


def _use_torch_scheme(site: Place, match: re.Match[str], repair: UseScheme) -> Iterator[Edit]:
    call: cst.Call = site.node
    tensor, *others = call.args
    kept = [a for a in others if a.keyword and a.keyword.value == "generator"]
    # An argument that is worked out elsewhere may hold another value for other callers.
    if any(a.star or not _is_fixed(a.value) for a in others if a not in kept) or tensor.star:
        return
    quote = "'" if site.chunk.source.text.count("'") > site.chunk.source.text.count('"') else '"'
    nonlinearity = quote + repair.nonlinearity + quote
    slope = "" if repair.slope is None else f"a={repair.slope}, "
    family, arguments = "kaiming", f"{slope}nonlinearity={nonlinearity}"
    line, column = site.chunk.extent(tensor)[2:]
    end = site.chunk.extent(call.args[-1])[2:]
    if any("#" in text for text in site.chunk.source.lines[line - 1 : end[0] - 1]):
        return
    if type(call.func) is cst.Attribute:
        if repair.family == "xavier":
            module = site.chunk.code_of(call.func.value)
            family, arguments = "xavier", f"gain={module}.calculate_gain({nonlinearity})"
        yield _replace(site, call.func.attr, f"{family}_{match[2]}{match[3]}")
    elif match[1] == "xavier":
        # The other scheme may not be imported, and the gain does as well.
        arguments = "gain=2**0.5"
    rest = "".join(f", generator={site.chunk.code_of(a.value)}" for a in kept)
    yield Edit(line, column, *end, f", {arguments}{rest}")


def _is_fixed(node: cst.CSTNode) -> bool:
    if type(node) is cst.Call and dotted_name(node.func).endswith("calculate_gain"):
        return all(_is_fixed(argument.value) for argument in node.args)
    return type(node) in (cst.Integer, cst.Float, cst.SimpleString)


def _name_argument(site: Place, repair: NameArgument) -> Iterator[Edit]:
    args = site.node.args if type(site.node) is cst.Call else ()
    positional = [argument for argument in args if not argument.keyword]
    if positional and not any(argument.star for argument in args):
        line, column, *_ = site.chunk.extent(positional[-1])
        yield Edit(line, column, line, column, f"{repair.keyword}=")


def _unshare(site: Place, repair: Unshare) -> Iterator[Edit]:
    node = site.node
    if type(node) is not cst.BinaryOperation:
        return
    listed, count = (
        (node.left, node.right) if type(node.left) is cst.List else (node.right, node.left)
    )
    if type(listed) is cst.List and all(type(e.value) is cst.Call for e in listed.elements):
        code = site.chunk.code_of
        loop = f"for _ in range({code(_bare(count))})"
        if "#" not in code(node):
            first = _text(site, listed.elements[0].value)
            several = f"[layer {loop} for layer in {_text(site, listed)}]"
            yield _replace(
                site, node, f"[{first} {loop}]" if len(listed.elements) == 1 else several
            )
