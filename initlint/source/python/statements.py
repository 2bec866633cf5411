"""Executing statements. Each returns how control leaves it, or None to go on."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import libcst as cst

from initlint.frameworks.operations import ARITHMETIC
from initlint.source.description import OTHER, Init, Spelling
from initlint.source.numbers import CALLED_FAN_IN, CALLED_FAN_OUT
from initlint.source.python import access, containers
from initlint.source.python.expressions import binary, evaluate, subscript_key, symbol_of
from initlint.source.python.objects import Function, Instance, Scope
from initlint.source.python.syntax import Place, dotted_name
from initlint.source.python.tensors import Signal, Tensor, adjust
from initlint.source.python.values import (
    Call,
    Items,
    Unknown,
    as_number,
    christen,
    present,
    truth,
)

if TYPE_CHECKING:
    from initlint.source.python.interpreter import Interpreter

Exit = Literal["return", "break", "continue", "raise"] | None
FAN_NAME = re.compile(r"fan_?(in|out)", re.IGNORECASE)


def execute(run: Interpreter, statements: Sequence[Any], scope: Scope) -> Exit:
    for statement in statements:
        run.steps += 1
        handler = HANDLERS.get(type(statement))
        if handler and (leaving := handler(run, statement, scope)):
            return leaving
    return None


def assign(run: Interpreter, target: Any, value: Any, scope: Scope) -> None:
    kind, site = type(target), Place(scope.chunk, target)
    if kind is cst.Name:
        if type(value) is Tensor and not value.weight.name:
            value.christen(target.value)
        run.store(scope.variables, target.value, _named(value, target.value))
    elif kind is cst.Attribute:
        owner = evaluate(run, target.value, scope)
        access.set_attribute(run, owner, target.attr.value, value, site)
    elif kind is cst.Subscript:
        container = evaluate(run, target.value, scope)
        access.set_item(run, container, subscript_key(run, target, scope), value, site)
    elif kind in (cst.Tuple, cst.List):
        targets = target.elements
        values = [present(item) for item in access.elements(run, value, site, len(targets))]
        for position, element in enumerate(targets):
            if type(element) is cst.StarredElement:
                extra = max(len(values) - len(targets) + 1, 0)
                values[position : position + extra] = [run.items(values[position:][:extra])]
            part = values[position] if position < len(values) else Unknown("item")
            assign(run, element.value, part, scope)


def _named(value: Any, name: str) -> Any:
    """A number remembers being called a fan, which tells a slip from a choice."""
    match = FAN_NAME.search(name)
    if match and type(value) is not Unknown and (number := as_number(value)):
        return number.marked(CALLED_FAN_IN if match[1].lower() == "in" else CALLED_FAN_OUT)
    return value


def _assignment(run: Interpreter, node: Any, scope: Scope) -> Exit:
    targets = [t.target for t in node.targets] if type(node) is cst.Assign else [node.target]
    if type(node) is cst.AnnAssign and scope.owner and not scope.block:
        scope.fields.append(dotted_name(node.target))
    if node.value is None:
        return None
    value = evaluate(run, node.value, scope)
    for target in targets:
        if type(target) is cst.Name:
            _note_rebinding(scope.variables.get(target.value), value, run)
            christen(value, target.value)
        elif type(target) is cst.Tuple and type(value) is tuple:
            for element, part in zip(target.elements, value, strict=False):
                christen(part, dotted_name(element.value).removeprefix("self."))
        assign(run, target, value, scope)
    return None


def _note_rebinding(old: Any, new: Any, run: Interpreter) -> None:
    """`for p in model.parameters(): p = zeros_like(p)` fills a copy, and not `p`."""
    if run.sweep and type(old) is Tensor and type(new) is Tensor and old.weight.role != "array":
        start = new.weight.inits[-1]
        if new.origin.role == "array" and start.draw.kind in ("constant", "normal", "uniform"):
            new.weight.copy_of, start.in_place = old.weight, True


def _augmented(run: Interpreter, node: cst.AugAssign, scope: Scope) -> Exit:
    left, right = evaluate(run, node.target, scope), evaluate(run, node.value, scope)
    symbol, site = symbol_of(node.operator), Place(scope.chunk, node)
    if type(left) is Items and symbol == "+":
        containers.list_method(run, left, "extend", Call(site, [right]))
    elif type(left) is Instance and symbol == "+":
        left.special(run, "__iadd__", site, right)
    elif type(left) is Tensor and (type(right) is not Signal or left.is_weight or left.weight.uses):
        if type(right) is Signal:
            left.weight.trained = True
        else:
            adjust(run, left, symbol, right, site)
        if type(node.target) is cst.Subscript:
            # Indexing by a tensor gave a copy, which Python stores back.
            assign(run, node.target, left, scope)
    else:
        assign(run, node.target, binary(run, symbol, left, right, site), scope)
    return None


def _expression(run: Interpreter, node: cst.Expr, scope: Scope) -> Exit:
    if type(node.value) is cst.SimpleString:
        return None
    result = evaluate(run, node.value, scope)
    if type(result) is not Tensor or not result.weight.copy_of:
        return None
    if (name := dotted_name(node.value).rpartition(".")[2]) in ARITHMETIC:
        # `weight.mul(0.1)`, for `mul_`, scales a copy and drops it.
        site = Place(scope.chunk, node.value)
        result.weight.inits = [Init(OTHER, site, in_place=True, spelling=Spelling(name))]
    return None


def _return(run: Interpreter, node: cst.Return, scope: Scope) -> Exit:
    scope.results.append(node.value and evaluate(run, node.value, scope))
    return "return"


def _assert(run: Interpreter, node: cst.Assert, scope: Scope) -> Exit:
    if run.network.test:
        run.asserting = True
        evaluate(run, node.test, scope)
        run.asserting = False
    return None


def _if(run: Interpreter, node: cst.If, scope: Scope) -> Exit:
    run.class_tests = []
    verdict = truth(evaluate(run, node.test, scope))
    tests = run.class_tests
    run.selections.note(Place(scope.chunk, node), verdict, tests)

    def otherwise() -> Exit:
        if type(node.orelse) is cst.If:
            return _if(run, node.orelse, scope)
        return execute(run, node.orelse.body.body, scope) if node.orelse else None

    def then() -> Exit:
        held = run.narrow(
            tests if _affirms(node.test) else [], scope, Place(scope.chunk, node.test)
        )
        leaving = execute(run, node.body.body, scope)
        scope.variables |= held
        return leaving

    if verdict is None:
        return either_way(run, [then, otherwise], scope)
    return execute(run, node.body.body, scope) if verdict else otherwise()


def _affirms(test: cst.BaseExpression) -> bool:
    """Whether the test holds only if its first call, or one beside it, does."""
    return _affirms(test.left) if type(test) is cst.BooleanOperation else type(test) is cst.Call


def either_way(run: Interpreter, arms: list[Callable[[], Exit]], scope: Scope) -> Exit:
    """Run all arms of an unknown branch, and go on if any of them does."""
    base = run.guard
    taken: list[int] = []

    def noted(arm: Callable[[], Exit]) -> Exit:
        taken.append(run.guard[-1])
        return arm()

    def forgets(leaving: Exit, table: dict[Any, Any]) -> bool:
        return leaving == "raise" or (leaving == "return" and table is scope.variables)

    exits = run.branch([partial(noted, arm) for arm in arms], forgets)
    going_on = [arm for arm, leaving in zip(taken, exits, strict=True) if leaving is None]
    real = [leaving for leaving in exits if leaving != "raise"]
    if not going_on:
        return next((e for e in ("continue", "break", "return") if e in real), "raise")
    if len(going_on) < len(real):
        # What follows happens only when the arms that left were not taken.
        run.guard = (*base, going_on[0])
    return None


def _match(run: Interpreter, node: cst.Match, scope: Scope) -> Exit:
    subject = evaluate(run, node.subject, scope)
    arms: list[Callable[[], Exit]] = []
    for case in node.cases:
        verdict = _matches(run, case.pattern, subject, scope)
        if verdict is False:
            continue
        arms.append(partial(execute, run, case.body.body, scope))
        if verdict and not case.guard:
            return arms[0]() if len(arms) == 1 else either_way(run, arms, scope)
    return either_way(run, [*arms, lambda: None], scope)


def _matches(run: Interpreter, pattern: Any, subject: Any, scope: Scope) -> bool | None:
    kind = type(pattern)
    if kind in (cst.MatchValue, cst.MatchSingleton):
        return containers.equal(subject, evaluate(run, pattern.value, scope))
    if kind is cst.MatchClass:
        call = Call(Place(scope.chunk, pattern), [subject, evaluate(run, pattern.cls, scope)])
        return truth(access.call(run, run.lookup("isinstance", scope), call))
    if kind is cst.MatchOr:
        verdicts = [_matches(run, option.pattern, subject, scope) for option in pattern.patterns]
        return True if True in verdicts else None if None in verdicts else False
    return True if kind is cst.MatchAs and pattern.pattern is None else None


def _for(run: Interpreter, node: cst.For, scope: Scope) -> Exit:
    items = access.elements(run, evaluate(run, node.iter, scope), Place(scope.chunk, node.iter))
    return run.loop(items, node.target, scope, lambda: execute(run, node.body.body, scope))


def _while(run: Interpreter, node: cst.While, scope: Scope) -> Exit:
    def round_() -> Exit:
        if truth(evaluate(run, node.test, scope)) is False:
            return "break"
        return execute(run, node.body.body, scope)

    rounds = access.elements(run, Unknown("rounds"), Place(scope.chunk, node.test))
    return run.loop(rounds, None, scope, round_)


def _with(run: Interpreter, node: cst.With, scope: Scope) -> Exit:
    for item in node.items:
        given = evaluate(run, item.item, scope)
        if item.asname:
            # A `contextmanager` gives what it yields.
            target, yields = item.asname.name, type(given) is Items and given
            value = present(given[0]) if yields else Unknown(dotted_name(target))
            assign(run, target, value, scope)
    body = partial(execute, run, node.body.body, scope)
    # A run that is meant to fail gives no result for the weights to spoil.
    expects_error = any("raises" in dotted_name(item.item).lower() for item in node.items)
    return run.unobserved(body) if expects_error else body()


def _try(run: Interpreter, node: cst.Try | cst.TryStar, scope: Scope) -> Exit:
    leaving = execute(run, node.body.body, scope)
    if leaving == "raise" and node.handlers:
        leaving = execute(run, node.handlers[0].body.body, scope)
    elif leaving is None and node.orelse:
        leaving = execute(run, node.orelse.body.body, scope)
    return (execute(run, node.finalbody.body.body, scope) if node.finalbody else None) or leaving


def _decorators(node: cst.FunctionDef | cst.ClassDef) -> str:
    return " ".join(dotted_name(decorator.decorator) for decorator in node.decorators)


def _function(run: Interpreter, node: cst.FunctionDef, scope: Scope) -> Exit:
    name = node.name.value
    run.store(scope.variables, name, Function(name, scope, (scope.chunk, node), _decorators(node)))
    return None


def _class(run: Interpreter, node: cst.ClassDef, scope: Scope) -> Exit:
    cls, body = run.new_class(node.name.value, scope, lambda: (scope.chunk, node))
    cls.decorators, body.chunk = _decorators(node), scope.chunk
    execute(run, node.body.body, body)
    run.store(scope.variables, cls.name, cls)
    return None


def _import(run: Interpreter, node: cst.Import, scope: Scope) -> Exit:
    for alias in node.names:
        dotted = dotted_name(alias.name)
        dotted = dotted if alias.asname else dotted.partition(".")[0]
        name = dotted_name(alias.asname.name) if alias.asname else dotted
        scope.variables[name] = run.importer.resolve(dotted, 0, scope.path)
    return None


def _import_from(run: Interpreter, node: cst.ImportFrom, scope: Scope) -> Exit:
    if isinstance(node.names, cst.ImportStar):
        return None
    module = run.importer.resolve(dotted_name(node.module), len(node.relative), scope.path)
    for alias in node.names:
        name = dotted_name(alias.asname.name if alias.asname else alias.name)
        if run.wanted in (None, name) or not scope.block:
            site = Place(scope.chunk, alias)
            scope.variables[name] = access.attribute(run, module, dotted_name(alias.name), site)
    return None


def _delete(run: Interpreter, node: cst.Del, scope: Scope) -> Exit:
    if type(node.target) is cst.Attribute:
        assign(run, node.target, None, scope)
    return None


HANDLERS: dict[type, Callable[[Interpreter, Any, Scope], Exit]] = {
    cst.SimpleStatementLine: lambda run, node, scope: execute(run, node.body, scope),
    cst.Assign: _assignment,
    cst.AnnAssign: _assignment,
    cst.AugAssign: _augmented,
    cst.Expr: _expression,
    cst.Return: _return,
    cst.Assert: _assert,
    cst.Raise: lambda run, node, scope: "raise",
    cst.Break: lambda run, node, scope: "break",
    cst.Continue: lambda run, node, scope: "continue",
    cst.Del: _delete,
    cst.If: _if,
    cst.Match: _match,
    cst.For: _for,
    cst.While: _while,
    cst.With: _with,
    cst.Try: _try,
    cst.TryStar: _try,
    cst.FunctionDef: _function,
    cst.ClassDef: _class,
    cst.Import: _import,
    cst.ImportFrom: _import_from,
}
