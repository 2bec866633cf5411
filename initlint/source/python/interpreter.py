"""The abstract interpreter: names, calls and loops. Unknown is a value like any other."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import libcst as cst

from initlint.frameworks import operations as names
from initlint.source.description import Network, Site, Sweep
from initlint.source.numbers import LOOP_INDEX, Number
from initlint.source.python import access, libraries, statements
from initlint.source.python.expressions import evaluate
from initlint.source.python.libraries.assumed import assume_layer
from initlint.source.python.modules import Importer, Library
from initlint.source.python.objects import Class, Function, Instance, Scope
from initlint.source.python.operations import activation
from initlint.source.python.outline import Block
from initlint.source.python.project import Project
from initlint.source.python.run import Run, Whereabouts
from initlint.source.python.selections import Selections
from initlint.source.python.statements import Exit
from initlint.source.python.syntax import Chunk, chunk_of
from initlint.source.python.tensors import Signal, step
from initlint.source.python.values import (
    ABSENT,
    Call,
    Items,
    Unknown,
    either,
    is_literal,
    options_of,
    present,
)
from initlint.source.text import SourceError
from initlint.thresholds.source import (
    CALL_DEPTH,
    IDLE_ROUNDS,
    STEPS_PER_IDLE_CALL,
    STEPS_PER_IDLE_ROUND,
    STEPS_PER_LOOP,
    STEPS_PER_MODEL,
)

HOUSEKEEPING = re.compile(r"^_?(?:is|has|check|requires?|validate)_|log(?:ger)?\b|deprecat|version")
MODEL_METHODS = ("__init__", "setup", "build", "forward", "call", "__call__")
MODEL_CODE = re.compile(
    r"nn\.[A-Z]|init\.|\.weight\b|(?:parameters|modules|children|state_dict|apply)\("
    r"|(?:normal|orthogonal|uniform)_\("
)


class Interpreter(Run):
    call = access.call
    method = access.method
    attribute = access.attribute
    set_attribute = access.set_attribute
    elements = access.elements
    unresolved = access.unresolved
    assign = statements.assign

    def __init__(self, project: Project, path: str) -> None:
        super().__init__(Network())
        self.path = path
        self.importer = Importer(project)
        self.selections = Selections()
        self.asserting = False
        # The steps after which other files are no longer followed.
        self.budget = STEPS_PER_MODEL
        # The one name that the import being executed is asked for.
        self.wanted: str | None = None
        # The function to run with unknowns in place of its defaults, so that every branch runs.
        self.blind: Function | None = None
        # During a call into another file: the steps and the progress when it last met a weight.
        self._errand: tuple[int, int] | None = None
        # The calls under way: the code, the first object that it got, and how many there were.
        self._active: list[tuple[Any, Any, int]] = []

    def join(self, values: list[Any]) -> Any:
        first = values[0] if values else None
        if len(values) == 1 or (len(values) == 2 and first is values[1]):
            return first
        if type(first) is tuple and all(type(v) is tuple and len(v) == len(first) for v in values):
            return tuple(self.join(list(column)) for column in zip(*values, strict=True))
        options = [option for value in values for option in options_of(value)]
        nodes = list(dict.fromkeys(option.node for option in options if type(option) is Signal))
        if len(nodes) > 1:
            others = [option for option in options if type(option) is not Signal]
            options = [step("pass", nodes[0].site, nodes), *others]
        return either(options)

    def lookup(self, name: str, scope: Scope) -> Any:
        for outer in scope.enclosing():
            if outer.parent is None and not libraries.is_builtin(name):
                found = self.importer.module(outer.path).find(self, name)
            else:
                found = outer.own(self, name)
            if found is not ABSENT:
                return found
        return libraries.builtin(name)

    def define(self, block: Block, scope: Scope, wanted: str | None = None) -> None:
        if block.kind != "def" and not self._parses(block):
            return
        if block.kind == "def":
            scope.variables[block.name] = Function(block.name, scope, block, block.decorators)
        elif block.kind == "class":
            cls, body = self.new_class(block.name, scope, lambda: _parsed(block))
            cls.decorators, body.block = block.decorators, block
            scope.variables[block.name] = cls
        else:
            saved = scope.chunk, self.wanted
            scope.chunk, self.wanted = chunk_of(block), wanted
            action = partial(statements.execute, self, [scope.chunk.node], scope)
            self.as_if(Whereabouts((), (), (), None), action, is_late=True)
            scope.chunk, self.wanted = saved

    def new_class(
        self, name: str, scope: Scope, code: Callable[[], tuple[Chunk, Any]]
    ) -> tuple[Class, Scope]:
        def bases() -> list[Class]:
            header = Scope(scope.path, scope)
            header.chunk, node = code()
            found = [evaluate(self, base.value, header) for base in node.bases]
            return [_as_base(base) for base in found if base is not cls]

        cls = Class(name, bases)
        body = cls.scope = Scope(scope.path, scope)
        body.owner = cls
        return cls, body

    def invoke(self, function: Function, call: Call) -> Any:
        simple = names.plain_name(function.name)
        # A function called `relu` or `sigmoid` is one, however it is written.
        is_unary = 0 < len(call.values) == len(call.args) <= 1 + bool(function.owner)
        if simple in names.ACTIVATIONS and is_unary and type(call.args[-1]) is Signal:
            return activation(self, simple, call.args[-1], call.site)
        if _is_copy_of_trunc_normal(function):
            return self.call(libraries.lookup("torch.nn.init.trunc_normal_"), call)
        is_errand = function.scope.path != call.site.path
        if is_errand and HOUSEKEEPING.search(function.name) and _sees_no_model(call):
            return self.unresolved(function.name, call)
        if self._errand_is_idle() and not self._is_promising(function):
            return self.unresolved(function.name, call)
        if function.decorated("abstractmethod"):
            return self.unresolved(function.name, call)
        subject = next((value for value in call.values if type(value) is Instance), None)
        if self._recurs(function, subject) or not self._parses(function.source):
            return self.unresolved("", call)
        is_spent = self.steps > self.budget and (is_errand or self.steps > STEPS_PER_MODEL)
        if is_spent or len(self._active) > CALL_DEPTH:
            self.network.calls_cut_short += 1
            return self.unresolved(function.name, call)
        if isinstance(function.source, Block):
            self.entered.add(function.source)
        scope = Scope(function.scope.path, function.scope)
        scope.function, scope.receiver = function, call.get(0)
        scope.chunk, node = function.code
        saved = self.guard, self.callers, self.class_tests
        self.callers = (*self.callers, call.site)
        self._active.append((function.source, subject, len(self.instances)))
        starts_errand = is_errand and self._errand is None
        if starts_errand:
            self._errand = self.steps, self.progress
        self._bind(node.params, call, scope)
        if type(node) is cst.Lambda:
            scope.results.append(evaluate(self, node.body, scope))
        elif (leaving := statements.execute(self, node.body.body, scope)) is None:
            scope.results.append(None)
        elif leaving == "raise" and not scope.results:
            scope.results.append(self.unresolved(function.name, call))
        self._active.pop()
        if starts_errand:
            self._errand = None
        self.guard, self.callers, self.class_tests = saved
        if scope.yields is not None:
            return scope.yields
        return scope.results[0] if len(scope.results) == 1 else self.join(scope.results)

    def _parses(self, source: object) -> bool:
        """Broken code in another file is merely unresolved. That file's own check reports it."""
        try:
            return not isinstance(source, Block) or bool(chunk_of(source))
        except SourceError as error:
            if error.path == self.path:
                raise
            return False

    def _recurs(self, function: Function, subject: Instance | None) -> bool:
        """Recursion gets one more level, unless it descends a model that was there before it."""
        calls = [call for call in self._active if call[0] == function.source]
        if len(calls) < 2:
            return False
        is_old = subject in self.instances[: calls[0][2]]
        return not is_old or any(subject is call[1] for call in calls)

    def _errand_is_idle(self) -> bool:
        if self._errand and self._errand[1] < self.progress:
            self._errand = self.steps, self.progress
        return self._errand is not None and self.steps - self._errand[0] > STEPS_PER_IDLE_CALL

    def _is_promising(self, function: Function) -> bool:
        """Whether it builds, fills or runs layers, and so is worth entering in any case."""
        block, owner = function.source, function.owner
        if not isinstance(block, Block) or function.scope.path == self.path:
            return True
        is_model = owner is not None and owner.descends_from("Module", "KerasLayer", "FlaxModule")
        return (is_model and function.name in MODEL_METHODS) or bool(MODEL_CODE.search(block.code))

    def _bind(self, declared: cst.Parameters, call: Call, scope: Scope) -> None:
        variables, keywords = scope.variables, dict(call.keywords)
        positional = [*declared.posonly_params, *declared.params]
        for index, parameter in enumerate([*positional, *declared.kwonly_params]):
            name = parameter.name.value
            if index < min(len(call.args), len(positional)):
                variables[name] = present(call.args[index])
            elif name in keywords:
                variables[name] = keywords.pop(name)
            elif parameter.default is None or scope.function is self.blind:
                variables[name] = Unknown(name)
            else:
                variables[name] = evaluate(self, parameter.default, scope)
        if type(declared.star_arg) is cst.Param:
            variables[declared.star_arg.name.value] = tuple(call.args[len(positional) :])
        if declared.star_kwarg:
            more = {Unknown("key"): Unknown("value")} if call.open else {}
            variables[declared.star_kwarg.name.value] = keywords | more

    def loop(self, items: Items, target: Any, scope: Scope, body: Callable[[], Exit]) -> Exit:
        """Run `body` for each item. A loop that only counts may skip to its last round."""
        guard, sweep, start = self.guard, self.sweep, self.steps
        if items.sweeps:
            self.sweep = sweep or Sweep(None)
        counts = bool(items) and type(items[0]) is Number and bool(items[0].marks & LOOP_INDEX)
        idle, leaving, last = 0, None, len(items) - 1
        for position, item in enumerate(list(items)):
            tired = idle >= IDLE_ROUNDS or (self.steps - start > STEPS_PER_LOOP and position > 1)
            is_spent = self.steps > 2 * (self.budget if self._errand else STEPS_PER_MODEL)
            if (counts and tired and position < last) or is_spent:
                self.network.exact_depth &= idle >= IDLE_ROUNDS
                continue
            if items.assumed and idle and self.steps - start > STEPS_PER_IDLE_ROUND * position:
                break
            progress, self.guard = self.progress, guard
            self.steps += 1
            leaving = self._round(item, target, scope, body)
            idle = 0 if self.progress > progress else idle + 1
            self.network.exact_depth &= bool(idle) or not items.assumed
            if leaving in ("break", "return", "raise"):
                break
        self.guard, self.sweep = guard, sweep
        return leaving if leaving in ("return", "raise") else None

    def _round(self, item: Any, target: Any, scope: Scope, body: Callable[[], Exit]) -> Exit:
        def with_item() -> Exit:
            self.assign(target, present(item), scope)
            return body()

        if any(option is ABSENT for option in options_of(item)):
            return statements.either_way(self, [with_item, lambda: None], scope)
        return with_item()

    def narrow(self, tests: list[tuple[Any, Any]], scope: Scope, site: Site) -> dict[str, Any]:
        """Under `if isinstance(m, nn.Linear)`, make an unknown `m` such a layer.

        Gives the variables that were changed, with what they held.
        """
        subject, wanted = tests[0] if tests else (None, None)
        if type(subject) is not Unknown or type(wanted) is not Class or not _is_layer(wanted):
            return {}
        held = {name: value for name, value in scope.variables.items() if value is subject}
        for name in held:
            self.store(scope.variables, name, assume_layer(self, wanted, site))
        return held


def _is_copy_of_trunc_normal(function: Function) -> bool:
    """PyTorch gained it late, so many projects carry their own, with its arguments."""
    if function.name != "trunc_normal_" or not isinstance(function.source, Block):
        return False
    return function.source.words.issuperset(("tensor", "mean", "std", "a", "b"))


def _sees_no_model(call: Call) -> bool:
    return all(is_literal(value) or type(value) is Unknown for value in call.values)


def _is_layer(cls: Class) -> bool:
    if cls.scope is None:
        return not cls.opaque and cls.descends_from("Module")
    return cls.scope.block is not None and "Parameter" in cls.scope.block.words


def _parsed(block: Block) -> tuple[Chunk, Any]:
    chunk = chunk_of(block)
    return chunk, chunk.node


def _as_base(value: Any) -> Class:
    if type(value) is Class:
        return value
    name = value.name if type(value) in (Library, Unknown) else ""
    return libraries.unlisted_class(name)
