"""`torch.nn.Module` and its containers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from initlint.frameworks import words
from initlint.source.description import (
    EMPTY,
    LOADED,
    UNKNOWN,
    UNWALKED,
    Init,
    NodeKind,
    Site,
    Sweep,
)
from initlint.source.flow import constant_matrices, is_suspect, recent_weights
from initlint.source.python import containers
from initlint.source.python.libraries.layers import (
    add_parts,
    in_sequence,
    itself,
    library_class,
    note_repeat,
    nothing,
    output_of,
    with_signals,
)
from initlint.source.python.objects import Instance
from initlint.source.python.run import Run
from initlint.source.python.tensors import (
    Signal,
    Tensor,
    allocate,
    copy_values,
    fill,
    signals_in,
    step,
)
from initlint.source.python.values import (
    ABSENT,
    Call,
    Handler,
    Items,
    Unknown,
    options_of,
    present,
    weights_in,
)

Named = Iterator[tuple[str, Any]]


def _members(module: Instance) -> Named:
    """Everything that may be registered, whichever way the branches went."""
    seen = set()
    numbered = ((str(position), part) for position, part in enumerate(module.parts or ()))
    for name, value in (*module.attrs.items(), *numbered):
        for option in options_of(value):
            option = option.model or option if type(option) is Unknown else option
            if id(option) not in seen:
                seen.add(id(option))
                yield name, option


def children(module: Instance) -> Named:
    for name, value in _members(module):
        is_module = type(value) is Instance and MODULE in value.cls.lineage
        if is_module or (module.assumed and name == "unseen"):
            yield name, value


def modules(module: Instance, prefix: str = "", seen: set[int] | None = None) -> Named:
    seen = set() if seen is None else seen
    if id(module) not in seen:
        seen.add(id(module))
        yield prefix, module
        for name, child in children(module) if type(module) is Instance else ():
            yield from modules(child, f"{prefix}.{name}".lstrip("."), seen)


def _tensors(module: Instance, keep: Callable[[Tensor], bool], recurse: bool = True) -> Named:
    for prefix, owner in modules(module) if recurse else [("", module)]:
        for name, value in _members(owner) if type(owner) is Instance else ():
            if type(value) is Tensor and value.weight.role != "array" and keep(value):
                yield f"{prefix}.{name}".lstrip("."), value


def _parameters(call: Call) -> Named:
    recurse = call.keywords.get("recurse") is not False
    return _tensors(call.args[0], lambda tensor: tensor.weight.role != "buffer", recurse)


def _buffers(call: Call) -> Named:
    return _tensors(call.args[0], lambda tensor: tensor.weight.role == "buffer")


def _state(module: Instance) -> dict[str, Tensor]:
    return dict(_tensors(module, lambda tensor: tensor.weight.persistent))


def _listings(noun: str, walk: Callable[[Call], Named]) -> dict[str, Handler]:
    def listing(pick: Callable[[tuple[str, Any]], Any]) -> Handler:
        def handler(run: Run, call: Call) -> Items:
            items = run.items(map(pick, walk(call)))
            items.sweeps = True
            return items

        return handler

    return {noun: listing(lambda pair: pair[1]), f"named_{noun}": listing(lambda pair: pair)}


def _is_weightless(module: Any) -> bool:
    """Whether it is a library's activation, dropout or the like, to which no init applies."""
    return type(module) is Instance and not module.cls.scope and "slope" in module.attrs


def sweep(
    run: Run,
    root: Instance,
    site: Site,
    visit: Callable[[str, Any], object],
    skips: Callable[[Any], bool] = lambda part: False,
) -> None:
    """Visit children before their parents, as `apply` does."""
    outer, run.sweep = run.sweep, run.sweep or Sweep(site)
    seen: set[int] = set()

    def descend(prefix: str, module: Any) -> None:
        if id(module) not in seen and (module is root or not skips(module)):
            seen.add(id(module))
            for name, child in list(children(module)) if type(module) is Instance else ():
                descend(f"{prefix}.{name}".lstrip("."), child)
            if module is root or not _is_weightless(module):
                visit(prefix, module)

    descend("", root)
    run.sweep = outer


def _apply(run: Run, call: Call) -> Any:
    module, function, site = call.args[0], call.get(1, "fn"), call.site
    if type(function) is Unknown or type(function).__name__ == "Library":
        run.hand_over("init", call, trusted=False)
    else:
        sweep(run, module, site, lambda _, layer: run.call(function, Call(site, [layer])))
    return module


def _is_beside_the_point(call: Call) -> bool:
    """Whether no verdict waits on a part of a model: on its weights, or on those just before it."""
    weights = weights_in(call.values)
    if not call.args[0].cls.name.endswith("Norm"):
        weights += recent_weights(signals_in(call.values))
    return not any(is_suspect(weight) or weight.start_if("empty") for weight in weights)


def _call(run: Run, call: Call) -> Any:
    module = call.args[0]
    if run.callers and module.cls.scope and not run.network.test and _is_beside_the_point(call):
        kind: NodeKind = "norm" if "Norm" in module.cls.name else "opaque"
        return step(kind, module.site, signals_in(call.values), UNWALKED)
    if run.network.test and module.cls.scope and not run.in_module:
        weights = weights_in(call.values)
        if any(weight.is_matrix for weight in weights) and not constant_matrices(weights):
            return output_of(run, weights, call.rest)
    forward = module.lookup(run, "forward", call.site)
    if forward is ABSENT:
        return run.unresolved("", call.rest)
    is_outermost, run.in_module = not run.in_module, True
    result = run.call(forward, with_signals(run, call).rest)
    run.in_module = not is_outermost
    # A generator's last layer is its head, though a discriminator takes what it gives.
    if is_outermost and type(result) is Signal and sum(w.is_matrix for w in weights_in(module)) > 1:
        return step("output", call.site, [result.node])
    return result


def _load_state(run: Run, call: Call) -> Any:
    state = call.get(1, "state_dict")
    for name, tensor in _state(call.args[0]).items():
        source = state.get(name) if isinstance(state, dict) else None
        if type(source) is Tensor and source.weight is tensor.weight:
            continue
        if type(source) is Tensor and source.weight.start_if("constant"):
            copy_values(run, tensor, source, call.site)
        else:
            # Another model's fresh values are not something that a later init could wipe.
            fill(run, tensor, UNKNOWN if type(source) is Tensor else LOADED, call.site)
    return Unknown("keys")


def _to_empty(run: Run, call: Call) -> Any:
    recurse = call.keywords.get("recurse") is not False
    for _, tensor in _tensors(call.args[0], lambda tensor: True, recurse):
        fill(run, tensor, EMPTY, call.site)
    return call.args[0]


def _requires_grad(run: Run, call: Call) -> Any:
    for _, tensor in _parameters(call):
        tensor.weight.frozen = call.get(1, "requires_grad", True) is not True
    return call.args[0]


def _register(run: Run, call: Call) -> None:
    module, name = call.args[0], call.get(1, "name")
    value = call.get(2, "param", call.keywords.get("module", call.keywords.get("tensor")))
    if type(name) is not str:
        name = f"part{len(module.attrs)}"
    module.set_attribute(run, name, value, call.site)
    if module.cls.descends_from("Sequential", "ModuleList") and type(value) is not Tensor:
        add_parts(run, module, [value], call.site)


def as_buffer(run: Run, value: Any, persistent: Any, site: Site) -> Any:
    if value is None:
        return None
    if type(value) is not Tensor or value.weight.role != "array":
        value = allocate(run, site, UNKNOWN, None)
    value.weight.role, value.weight.name, value.weight.copy_of = "buffer", "", None
    value.weight.persistent = persistent is not False
    return value


def _register_buffer(run: Run, call: Call) -> None:
    buffer = as_buffer(run, call.get(2, "tensor"), call.get(3, "persistent"), call.site)
    _register(run, Call(call.site, [call.args[0], call.get(1, "name"), buffer]))


def _get_member(run: Run, call: Call) -> Any:
    value, path = call.args[0], call.get(1)
    if type(path) is not str:
        return run.unresolved("", call)
    for name in filter(None, path.split(".")):
        value = dict(_members(value)).get(name, Unknown(name)) if type(value) is Instance else value
    return value


def _missing(run: Run, call: Call) -> Any:
    module, name = call.args
    if name == "_modules":
        return dict(children(module))
    if name == "_parameters":
        return dict(_parameters(Call(call.site, [module], {"recurse": False})))
    return ABSENT


def _assigning(run: Run, call: Call) -> None:
    old, new = call.args[1:]
    if old is None:
        return
    kept = weights_in([new, *(v for v in call.args[0].attrs.values() if v is not old)])
    for weight in weights_in(old):
        if weight not in kept:
            weight.discarded = Init(UNKNOWN, call.site, run.guard, run.callers, run.constructors)


MODULE = library_class(
    "Module",
    __init__=nothing,
    __call__=_call,
    __missing__=_missing,
    __assigning__=_assigning,
    apply=_apply,
    state_dict=lambda run, call: _state(call.args[0]),
    load_state_dict=_load_state,
    to_empty=_to_empty,
    requires_grad_=_requires_grad,
    register_buffer=_register_buffer,
    **dict.fromkeys(("register_parameter", "add_module", "register_module"), _register),
    **dict.fromkeys(("get_submodule", "get_parameter", "get_buffer"), _get_member),
    **dict.fromkeys(words("to cuda cpu eval train float double half bfloat16 type"), itself),
    **_listings("modules", lambda call: modules(call.args[0])),
    **_listings("children", lambda call: children(call.args[0])),
    **_listings("parameters", _parameters),
    **_listings("buffers", _buffers),
)


def _extend(run: Run, call: Call) -> Any:
    source = call.get(1, "modules")
    parts = [] if source is None else list(run.elements(source, call.site))
    add_parts(run, call.args[0], parts, call.site)
    return call.args[0]


def _append(run: Run, call: Call) -> Any:
    add_parts(run, call.args[0], call.args[1:], call.site)
    return call.args[0]


def _insert(run: Run, call: Call) -> None:
    if (parts := call.args[0].parts) is not None:
        containers.list_method(run, parts, "insert", call.rest)


def _new_sequential(run: Run, call: Call) -> None:
    module, first = call.args[0], call.get(1)
    add_parts(run, module, [] if isinstance(first, dict) else call.args[1:], call.site)
    for name, layer in first.items() if isinstance(first, dict) else ():
        _register(run, Call(call.site, [module, name, layer]))


def _part(run: Run, call: Call) -> Any:
    module = call.args[0]
    found = containers.index(run, module.parts or run.items(), call.get(1))
    if type(found) is Items and module.cls.descends_from("Sequential"):
        return run.call(SEQUENTIAL, Call(call.site, list(found)))
    return found


def _each_part(run: Run, call: Call) -> Items:
    parts = run.items(call.args[0].parts or ())
    parts.name, parts.sweeps = call.args[0].parts.name if parts else "", True
    return parts


def _set_part(run: Run, call: Call) -> None:
    containers.set_index(run, call.args[0].parts, call.get(1), call.get(2))


def _update(run: Run, call: Call) -> None:
    table: dict[Any, Any] = {}
    containers.merge(run, table, call.get(1, "modules") or {})
    for name, layer in table.items():
        note_repeat(run, layer, call.args[0].attrs.values(), call.site)
        _register(run, Call(call.site, [call.args[0], name, present(layer)]))


def _as_dict(name: str) -> Handler:
    return lambda run, call: containers.method(run, call.args[0].attrs, name, call.rest)


LISTS: dict[str, Handler] = {
    "append": _append,
    "extend": _extend,
    "__iadd__": _extend,
    "insert": _insert,
    "__getitem__": _part,
    "__setitem__": _set_part,
    "__iter__": _each_part,
}
DICTS: dict[str, Handler] = {
    "__init__": _update,
    "update": _update,
    "__setitem__": _register,
    "__getitem__": lambda run, call: containers.index(run, call.args[0].attrs, call.get(1)),
    "__iter__": _as_dict("keys"),
    **{name: _as_dict(name) for name in ("items", "keys", "values")},
}
SEQUENTIAL = library_class(
    "Sequential",
    [MODULE],
    __init__=_new_sequential,
    forward=lambda run, call: in_sequence(run, call.args[0].parts, call.get(1), call.site),
    **LISTS,
)
CONTAINERS = {
    "Module": MODULE,
    "Sequential": SEQUENTIAL,
    **{
        n: library_class(n, [MODULE], __init__=_extend, **LISTS)
        for n in ("ModuleList", "ParameterList")
    },
    **{n: library_class(n, [MODULE], **DICTS) for n in ("ModuleDict", "ParameterDict")},
}
