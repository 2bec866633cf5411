"""Evaluating expressions."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import libcst as cst

from initlint.source.description import Site
from initlint.source.numbers import LOOP_INDEX, Number
from initlint.source.python import access, containers
from initlint.source.python.objects import Class, Function, Instance, Scope, Super
from initlint.source.python.operations import note_comparison
from initlint.source.python.products import arithmetic
from initlint.source.python.syntax import Place
from initlint.source.python.tensors import Signal, Tensor, signals_in, step
from initlint.source.python.values import (
    Call,
    Either,
    Items,
    Unknown,
    Value,
    as_number,
    is_literal,
    options_of,
    plain,
    truth,
)
from initlint.thresholds.source import LARGEST_INTEGER

if TYPE_CHECKING:
    from initlint.source.python.interpreter import Interpreter

SYMBOLS = {
    "Add": "+",
    "Subtract": "-",
    "Multiply": "*",
    "Divide": "/",
    "FloorDivide": "//",
    "Modulo": "%",
    "Power": "**",
    "MatrixMultiply": "@",
    "BitOr": "|",
}
ORDERINGS = {
    cst.LessThan: operator.lt,
    cst.LessThanEqual: operator.le,
    cst.GreaterThan: operator.gt,
    cst.GreaterThanEqual: operator.ge,
    cst.Equal: operator.eq,
    cst.NotEqual: operator.ne,
}
CONSTANTS = {"True": True, "False": False, "None": None}
QUOTED = re.compile(r"""[rRuU]?("{3}|'{3}|"|')(.*)\1""", re.DOTALL)


def evaluate(run: Interpreter, node: Any, scope: Scope) -> Any:
    handler = HANDLERS.get(type(node))
    return handler(run, node, scope) if handler else Unknown("value")


def _name(run: Interpreter, node: cst.Name, scope: Scope) -> Any:
    name = node.value
    if name in scope.variables:
        return scope.variables[name]
    return CONSTANTS[name] if name in CONSTANTS else run.lookup(name, scope)


def _attribute(run: Interpreter, node: cst.Attribute, scope: Scope) -> Any:
    value = evaluate(run, node.value, scope)
    return access.attribute(run, value, node.attr.value, Place(scope.chunk, node))


def _call(run: Interpreter, node: cst.Call, scope: Scope) -> Any:
    target = node.func
    if type(target) is cst.Attribute:
        receiver = evaluate(run, target.value, scope)
        result = access.method(run, receiver, target.attr.value, _arguments(run, node, scope))
        if type(receiver) is Signal and target.attr.value.endswith("_") and type(result) is Signal:
            receiver.node = result.node
        return result
    if type(target) is cst.Name and target.value == "super":
        frame = next((s for s in scope.enclosing() if s.function and s.function.owner), scope)
        named = evaluate(run, node.args[0].value, scope) if node.args else None
        owner = frame.function.owner if frame.function else None
        return Super(named if type(named) is Class else owner, frame.receiver)
    return access.call(run, evaluate(run, target, scope), _arguments(run, node, scope))


def _arguments(run: Interpreter, node: cst.Call, scope: Scope) -> Call:
    call = Call(Place(scope.chunk, node))
    for argument in node.args:
        value = evaluate(run, argument.value, scope)
        if argument.keyword:
            call.keywords[argument.keyword.value] = value
        elif not argument.star:
            call.args.append(value)
        elif argument.star == "*":
            items = access.elements(run, value, call.site)
            call.args += items[:1] if items.assumed else items
            call.open |= items.assumed
        elif isinstance(value, dict):
            call.keywords |= {key: item for key, item in value.items() if type(key) is str}
            call.open |= not all(type(key) is str for key in value)
        else:
            call.open = True
    return call


def subscript_key(run: Interpreter, node: cst.Subscript, scope: Scope) -> Any:
    keys = []
    for element in node.slice:
        part: Any = element.slice
        if type(part) is cst.Index:
            keys.append(evaluate(run, part.value, scope))
        else:
            ends = (part.lower, part.upper, part.step)
            keys.append(slice(*(end and evaluate(run, end, scope) for end in ends)))
    return keys[0] if len(keys) == 1 else tuple(keys)


def _subscript(run: Interpreter, node: cst.Subscript, scope: Scope) -> Any:
    container = evaluate(run, node.value, scope)
    return access.item(run, container, subscript_key(run, node, scope), Place(scope.chunk, node))


def _number(run: Interpreter, node: cst.Integer | cst.Float, scope: Scope) -> Any:
    if len(node.value) > len(str(LARGEST_INTEGER)) and type(node) is cst.Integer:
        return Unknown("number")
    value = int(node.value, 0) if type(node) is cst.Integer else float(node.value)
    return value if value < LARGEST_INTEGER else Unknown("number")


def _string(run: Interpreter, node: cst.SimpleString, scope: Scope) -> Any:
    match = QUOTED.fullmatch(node.value)
    return match[2] if match else Unknown("bytes")


def _formatted(run: Interpreter, node: cst.FormattedString, scope: Scope) -> Any:
    pieces = [
        part.value
        if type(part) is cst.FormattedStringText
        else evaluate(run, part.expression, scope)  # type: ignore[attr-defined]
        for part in node.parts
    ]
    if not all(is_literal(plain(piece)) for piece in pieces):
        return Unknown("text")
    return containers.bounded("".join(str(plain(piece)) for piece in pieces))


def _sequence(run: Interpreter, node: cst.List | cst.Tuple | cst.Set, scope: Scope) -> Any:
    items = run.items()
    for element in node.elements:
        value = evaluate(run, element.value, scope)
        if type(element) is cst.StarredElement:
            items += access.elements(run, value, Place(scope.chunk, element))
        else:
            items.append(value)
    return tuple(items) if type(node) is cst.Tuple else items


def _dict(run: Interpreter, node: cst.Dict, scope: Scope) -> Any:
    table: dict[Any, Any] = {}
    for element in node.elements:
        value = evaluate(run, element.value, scope)
        if type(element) is cst.DictElement:
            containers.set_index(run, table, evaluate(run, element.key, scope), value)
        else:
            containers.merge(run, table, value)
    return table


def _comprehension(run: Interpreter, node: Any, scope: Scope) -> Any:
    inner = Scope(scope.path, scope)
    inner.chunk = scope.chunk
    site, items = Place(scope.chunk, node), run.items()

    def emit() -> None:
        if type(node) is cst.DictComp:
            run.append(items, tuple(evaluate(run, n, inner) for n in (node.key, node.value)), site)
        else:
            run.append(items, evaluate(run, node.elt, inner), site)

    def clause(loop: cst.CompFor | None) -> None:
        if loop is None:
            return emit()

        def filtered(tests: tuple[cst.CompIf, ...] = tuple(loop.ifs)) -> None:
            if not tests:
                return clause(loop.inner_for_in)
            verdict = truth(evaluate(run, tests[0].test, inner))
            if verdict is None:
                run.branch([lambda: filtered(tests[1:]), lambda: None])
            elif verdict:
                filtered(tests[1:])
            return None

        source = access.elements(run, evaluate(run, loop.iter, inner), site)
        items.sweeps |= source.sweeps
        run.loop(source, loop.target, inner, filtered)
        return None

    clause(node.for_in)
    if type(node) is not cst.DictComp:
        return items
    table: dict[Any, Any] = {}
    containers.merge(run, table, items)
    return table


def binary(run: Interpreter, symbol: str, left: Any, right: Any, site: Site) -> Any:
    if type(left) is int and type(right) is int and symbol == "*":
        return left * right if abs(left * right) < LARGEST_INTEGER else Unknown("number")
    if symbol == "|" and isinstance(left, dict) and isinstance(right, dict):
        return left | right
    if symbol == "|" and type(right) is Class:
        return (left, right)
    kinds = {type(left), type(right)}
    if kinds & {str, Items, tuple} and not kinds & {Tensor, Signal}:
        return containers.combine(run, symbol, left, right, site)
    if run.asserting and symbol == "-":
        note_comparison(run, left, right)
    result = arithmetic(run, symbol, left, right, site)
    number = as_number(result) if type(result) in (int, Number) else None
    return Unknown("number") if number and abs(number.value) > LARGEST_INTEGER else result


def symbol_of(node: cst.CSTNode) -> str:
    return SYMBOLS.get(type(node).__name__.removesuffix("Assign"), "?")


def _binary(run: Interpreter, node: cst.BinaryOperation, scope: Scope) -> Any:
    left, right = evaluate(run, node.left, scope), evaluate(run, node.right, scope)
    return binary(run, symbol_of(node.operator), left, right, Place(scope.chunk, node))


def _unary(run: Interpreter, node: cst.UnaryOperation, scope: Scope) -> Any:
    value = evaluate(run, node.expression, scope)
    if type(node.operator) is cst.Not:
        return _verdict(None if (verdict := truth(value)) is None else not verdict)
    if type(node.operator) is not cst.Minus:
        return value if type(node.operator) is cst.Plus else Unknown("value")
    if type(value) is Signal:
        return step("pass", Place(scope.chunk, node), [value.node])
    if type(value) is Tensor and value.weight.name:
        return value
    return arithmetic(run, "*", value, -1, Place(scope.chunk, node))


def _verdict(verdict: bool | None) -> Any:
    return Unknown("test") if verdict is None else verdict


def _boolean(run: Interpreter, node: cst.BooleanOperation, scope: Scope) -> Any:
    left = evaluate(run, node.left, scope)
    verdict, settles = truth(left), type(node.operator) is cst.Or
    if verdict is settles:
        return left
    right = evaluate(run, node.right, scope)
    if verdict is not None or (type(right) is bool and right is settles):
        return right
    return run.join([left, right])


def _comparison(run: Interpreter, node: cst.Comparison, scope: Scope) -> Any:
    left = evaluate(run, node.left, scope)
    verdicts = []
    for comparison in node.comparisons:
        right, kind = evaluate(run, comparison.comparator, scope), type(comparison.operator)
        if kind is cst.Equal:
            note_comparison(run, left, right)
        if type(left) is Signal and kind is cst.GreaterThan and plain(right) == 0:
            return step("opaque", Place(scope.chunk, node), signals_in(left), "positive")
        found = {_compare(run, kind, a, b) for a in options_of(left) for b in options_of(right)}
        verdicts.append(found.pop() if len(found) == 1 else None)
        left = right
    return _verdict(False if False in verdicts else None if None in verdicts else True)


def _compare(run: Interpreter, kind: type, left: Any, right: Any) -> bool | None:
    if type(left) is Instance and type(right) is Class:
        run.class_tests.append(([left], right))
    elif type(right) in (Class, str):
        run.class_tests.append((right, left) if kind is cst.In else (left, right))
    if kind in (cst.In, cst.NotIn):
        verdict = containers.contains(right, left)
    elif kind in ORDERINGS and (pair := _comparable(run, left, right)):
        return bool(ORDERINGS[kind](*pair))
    elif kind in (cst.Is, cst.IsNot) and right is None and left is not None:
        verdict = None if _may_be_none(left) else False
    elif kind in (cst.Is, cst.IsNot, cst.Equal, cst.NotEqual):
        verdict = (
            True if left is right and isinstance(left, Value) else containers.equal(left, right)
        )
    else:
        return None
    negated = kind in (cst.NotIn, cst.IsNot, cst.NotEqual)
    return verdict if verdict is None or not negated else not verdict


def _may_be_none(value: Any) -> bool:
    if type(value) is Signal:
        return value.node.kind in ("input", "pass", "opaque")
    return type(value) in (Unknown, Either) or type(value).__name__ == "Library"


def _comparable(run: Interpreter, left: Any, right: Any) -> tuple[float, float] | None:
    """Two numbers to compare: real ones, or a loop's index and the count assumed for the loop."""
    first, second = as_number(left), as_number(right)
    if first is None or second is None:
        return None
    unknowns = first.unknowns | second.unknowns
    if unknowns and not ((first.marks | second.marks) & LOOP_INDEX and unknowns <= run.counted):
        return None
    return first.count, second.count


def _conditional(run: Interpreter, node: cst.IfExp, scope: Scope) -> Any:
    verdict = truth(evaluate(run, node.test, scope))
    if verdict is not None:
        return evaluate(run, node.body if verdict else node.orelse, scope)
    arms = [lambda: evaluate(run, node.body, scope), lambda: evaluate(run, node.orelse, scope)]
    return run.join(run.branch(arms))


def _named(run: Interpreter, node: cst.NamedExpr, scope: Scope) -> Any:
    value = evaluate(run, node.value, scope)
    run.assign(node.target, value, scope)
    return value


def _yield(run: Interpreter, node: cst.Yield, scope: Scope) -> Any:
    site = Place(scope.chunk, node)
    if scope.yields is None:
        scope.yields = run.items()
    if type(node.value) is cst.From:
        scope.yields += access.elements(run, evaluate(run, node.value.item, scope), site)
    else:
        run.append(scope.yields, evaluate(run, node.value, scope), site)
    return Unknown("sent")


HANDLERS: dict[type, Callable[[Interpreter, Any, Scope], Any]] = {
    cst.Name: _name,
    cst.Attribute: _attribute,
    cst.Call: _call,
    cst.Subscript: _subscript,
    cst.Integer: _number,
    cst.Float: _number,
    cst.SimpleString: _string,
    cst.FormattedString: _formatted,
    cst.Ellipsis: lambda run, node, scope: Ellipsis,
    cst.Dict: _dict,
    cst.BinaryOperation: _binary,
    cst.UnaryOperation: _unary,
    cst.BooleanOperation: _boolean,
    cst.Comparison: _comparison,
    cst.IfExp: _conditional,
    cst.NamedExpr: _named,
    cst.Yield: _yield,
    cst.Await: lambda run, node, scope: evaluate(run, node.expression, scope),
    cst.Lambda: lambda run, node, scope: Function("lambda", scope, (scope.chunk, node)),
    **dict.fromkeys((cst.List, cst.Tuple, cst.Set), _sequence),
    **dict.fromkeys((cst.ListComp, cst.SetComp, cst.GeneratorExp, cst.DictComp), _comprehension),
}
