"""Building and running one definition, with unknowns for whatever it asks for."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

import libcst as cst

from initlint.source.description import Node, Site, Weight
from initlint.source.flow import is_suspect
from initlint.source.python.interpreter import Interpreter
from initlint.source.python.libraries.assumed import assume_parts
from initlint.source.python.objects import Bound, Class, Function, Instance, Scope
from initlint.source.python.outline import Block
from initlint.source.python.project import Project
from initlint.source.python.syntax import Place, chunk_of
from initlint.source.python.tensors import Signal, Tensor, signals_in
from initlint.source.python.triggers import multiplies
from initlint.source.python.values import ABSENT, Call, Unknown, options_of, reachable, weights_in
from initlint.thresholds.source import STEPS_PER_MODEL

FORWARD_METHODS = ("forward", "call", "__call__")
# A method that is there to be called for its init. Running it would hide that nobody does.
INIT_METHOD = re.compile(r"init|reset", re.IGNORECASE)
WRITTEN = re.compile(r"self\.(\w+)(?:\.data = |(?:\.data)?\.(?:copy|fill|zero|normal|uniform)_\()")
HOLDS_WEIGHTS = re.compile(r"param|layer|weight|model|net|theta|state", re.IGNORECASE)


def start(project: Project, block: Block) -> tuple[Interpreter, Scope]:
    run = Interpreter(project, block.outline.source.path)
    return run, run.importer.module(block.outline.source.path).scope


def value_of(run: Interpreter, block: Block, scope: Scope) -> Any:
    """What this very block defines, though a later one may take its name."""
    run.define(block, scope)
    return scope.variables[block.name]


def site_of(block: Block) -> Place:
    chunk = chunk_of(block)
    return Place(chunk, getattr(chunk.node, "name", chunk.node))


def run_definition(
    project: Project, block: Block, focus: Collection[Block] = (), blind: bool = False
) -> Interpreter:
    """A class, a function or, for a file's root block, its script.

    With `blind`, its parameters are unknowns even where they have defaults.
    """
    run, scope = start(project, block)
    run.focus = focus
    if block.parent is None:
        statements = [child for child in block.children if not child.is_import]
        for statement in statements:
            run.define(statement, scope)
        run.entered.add(block)
        result = {name: value for name, value in scope.variables.items() if weights_in(value)}
        site = site_of(statements[-1])
    else:
        site = site_of(block)
        value = value_of(run, block, scope)
        if blind:
            run.blind = value.find(run, "__init__") if type(value) is Class else value
        result = run.call(value, Call(site))
    finish(run, result, site)
    if block.kind != "class":
        _use_arrays(run, result, scope, site)
    return run


def run_blind(project: Project, block: Block, owner: Block | None) -> Interpreter:
    """One function or method with all its branches, whoever may call it."""
    run, scope = start(project, block)
    args = []
    if owner:
        cls = value_of(run, owner, scope)
        scope = cls.scope
        # Its other methods work, and its attributes are unknown.
        args = [Instance(cls, site_of(owner))]
        assume_parts(run, args[0])
    run.blind = function = value_of(run, block, scope)
    is_static = function.decorated("staticmethod", "classmethod")
    run.call(function, Call(site_of(block), [] if is_static else args))
    return run


def finish(run: Interpreter, result: Any, site: Site) -> None:
    """Run the models that were built but not run, as far as a verdict needs it."""
    returned = reachable(result)
    for tensor in returned:
        if type(tensor) is Tensor:
            tensor.mark_read()
    # A function that gives bare tensors only allocates them. Filling them is its caller's job.
    for part in result if type(result) is tuple else [result]:
        if type(part) is Tensor:
            part.weight.escaped |= part.weight.start_if("empty") is not None
    _end(signals_in(result), site)
    built = [instance for instance in run.instances if not instance.unbuilt]
    # A framework that we do not know may fill its models in its own time.
    for weight in weights_in([instance for instance in built if instance.cls.partly_unknown]):
        weight.escaped = True
    bare = _bare_parameters(built)
    waiting = {w for w in run.network.weights if _awaits_use(w) and w not in bare}
    # Whole models go first. Their parts run alone only if the whole did not get to them.
    inner = {id(part) for whole in built for part in _parts(whole)}
    wholes = [instance for instance in built if id(instance) not in inner]
    for instance in dict.fromkeys([*(v for v in returned if type(v) is Instance), *wholes, *built]):
        if run.steps < STEPS_PER_MODEL and not instance.assumed and not instance.unbuilt:
            _exercise(run, instance, waiting, site)
    run.network.unbuilt_parts = sum(bool(instance.unbuilt) for instance in run.instances)
    run.network.selections += run.selections.missed(run.instances)


def _awaits_use(weight: Weight) -> bool:
    return not weight.uses and not weight.assumed and is_suspect(weight)


def _parts(instance: Instance) -> Iterator[Any]:
    for value in instance.contents():
        yield from value if isinstance(value, (list, tuple)) else options_of(value)


def _own_weights(instance: Instance) -> list[Weight]:
    return [part.weight for part in _parts(instance) if type(part) is Tensor]


def _bare_parameters(instances: list[Instance]) -> set[Weight]:
    """The parameters of classes with no product in their code: tokens, tables and offsets."""
    classes = {instance.cls for instance in instances if instance.cls.scope}
    plain = {
        cls
        for cls in classes
        if all(c.scope.block and not multiplies(c.scope.block.code) for c in cls.lineage if c.scope)
    }
    owned = (w for instance in instances if instance.cls in plain for w in _own_weights(instance))
    return {weight for weight in owned if weight.role == "parameter"}


def _exercise(run: Interpreter, instance: Instance, waiting: set[Weight], site: Site) -> None:
    cls, own = instance.cls, _own_weights(instance)
    if instance.has_run and cls.scope is None:
        return
    waiting -= {weight for weight in waiting if weight.uses}
    pending = [weight for weight in weights_in(instance) if weight in waiting] if waiting else []
    empty = [weight for weight in own if weight.start_if("empty") and weight.role != "array"]
    # Only training shows that an array with an ordinary name is a weight.
    arrays = [
        w for w in own if w.role == "array" and not w.learns and not cls.descends_from("Module")
    ]
    if not (pending or empty or arrays or cls.descends_from("KerasLayer", "FlaxModule")):
        return
    methods = dict(_methods(run, cls))
    forward = next((methods[name] for name in FORWARD_METHODS if name in methods), None)
    inherits = any(name in c.natives for c in cls.lineage for name in ("forward", "call"))
    if not instance.has_run and (forward or inherits or cls.descends_from("FlaxLayer")):
        is_callable = cls.find(run, "__call__") is not ABSENT or not forward
        inputs = _inputs(forward, site) if forward else Call(site, [_input(site)])
        _end(
            signals_in(run.call(instance if is_callable else Bound(forward, [instance]), inputs)),
            site,
        )
    for name, method in methods.items():
        block = method.source
        wanted = [w for w in pending if not w.uses] + [w for w in empty if w.start_if("empty")]
        if not isinstance(block, Block) or not _is_ordinary(method):
            continue
        if block in run.entered:
            # It may fill them under a flag that we did not pass, as a data-dependent init does.
            written = WRITTEN.findall(block.code) if empty else []
            for weight in weights_in([instance.attrs.get(attribute) for attribute in written]):
                weight.escaped |= weight in empty
            continue
        wanted += arrays if "-=" in block.code or "+=" in block.code else []
        mentioned = [instance.attrs[word] for word in block.words & instance.attrs.keys()]
        if wanted and not set(wanted).isdisjoint(weights_in(mentioned)):
            _maybe(run, instance, name, _inputs(method, site))


def _is_ordinary(method: Function) -> bool:
    is_special = method.name.startswith("__") or method.decorated("property", "classmethod")
    return not is_special and not INIT_METHOD.search(method.name)


def _maybe(run: Interpreter, instance: Instance, name: str, call: Call) -> None:
    """Call a method that a user of the class may or may not call."""
    outer, run.guard = run.guard, (*run.guard, run.new_arm())
    _end(signals_in(instance.method(run, name, call)), call.site)
    run.guard = outer


def _methods(run: Interpreter, cls: Class) -> Iterator[tuple[str, Function]]:
    for scope in (ancestor.scope for ancestor in cls.lineage if ancestor.scope):
        blocks = scope.block.children if scope.block else []
        for name in [block.name for block in blocks if block.kind == "def"] or list(
            scope.variables
        ):
            if type(method := cls.find(run, name)) is Function:
                yield name, method


def _input(site: Site) -> Signal:
    return Signal(Node("input", site))


def _inputs(function: Function, site: Site) -> Call:
    """A signal for each parameter that has no default, or None as its default."""
    parameters = function.parameters[0 if function.decorated("staticmethod") else 1 :]
    optional = [p for p in parameters if type(p.default) is cst.Name and p.default.value == "None"]
    required = [_input(site) for parameter in parameters if parameter.default is None]
    if not parameters and type(function.code[1].params.star_arg) is cst.Param:
        required = [_input(site)]
    return Call(site, required, {parameter.name.value: _input(site) for parameter in optional})


def _end(outputs: list[Node], site: Site) -> None:
    if outputs:
        Node("output", site, outputs)


def _use_arrays(run: Interpreter, result: Any, scope: Scope, site: Site) -> None:
    """Hand the arrays that one function makes to the file's functions that multiply by them."""
    tensors = [v for v in reachable(result) if type(v) is Tensor and v.weight.role == "array"]
    named = {tensor.weight.name: tensor for tensor in tensors}
    for block in scope.block.statements() if scope.block else ():
        if not any(tensor.weight.is_matrix and not tensor.weight.uses for tensor in tensors):
            return
        if block.kind != "def" or block in run.entered or not _multiplies(block, scope):
            continue
        function = value_of(run, block, scope)
        keywords: dict[str, Any] = {}
        for name in (parameter.name.value for parameter in function.parameters):
            is_holder = HOLDS_WEIGHTS.search(name) and not any(
                v is result for v in keywords.values()
            )
            keywords[name] = named.get(name, result if is_holder else Unknown(name))
        if weights_in(keywords) or (isinstance(result, dict) and block.words & named.keys()):
            _end(signals_in(run.call(function, Call(site, [], keywords))), site)


def _multiplies(block: Block, scope: Scope) -> bool:
    bindings = scope.block.bindings if scope.block else {}
    helpers = [other for name in block.words & bindings.keys() for other in bindings[name]]
    return any(multiplies(other.code) for other in helpers if other.kind == "def")
