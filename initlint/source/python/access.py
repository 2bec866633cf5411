"""Calls, attributes, items and iteration, for every kind of value."""

from __future__ import annotations

import re
from typing import Any

from initlint.frameworks import operations as names
from initlint.frameworks.initializers import TENSOR_METHODS
from initlint.source.description import UNKNOWN, UNRESOLVED, Site
from initlint.source.numbers import Number
from initlint.source.python import containers
from initlint.source.python.libraries.assumed import assumed_method, pretrained, run_assumed
from initlint.source.python.libraries.numpy import GENERATOR_NAME, draw_array
from initlint.source.python.objects import Bound, Class, Function, Instance
from initlint.source.python.operations import index_tensor, operate
from initlint.source.python.run import Run
from initlint.source.python.tensors import (
    Signal,
    Tensor,
    as_node,
    as_tensor,
    copy_values,
    fill,
    holds_data,
    signals_in,
    step,
)
from initlint.source.python.values import (
    ABSENT,
    Call,
    Either,
    Items,
    Unknown,
    Value,
    christen,
    is_literal,
    plain,
    weights_in,
)
from initlint.thresholds.source import ASSUMED_LENGTH

CONTAINERS = (str, list, tuple, dict)
TENSOR_ATTRIBUTES = frozenset({"data", "value", "T", "mT", "shape", "ndim"})
IS_NORM = re.compile(r"norm|(?:^|[._])(?:bn|ln|gn)", re.IGNORECASE)


def call(run: Run, callee: Any, arguments: Call) -> Any:
    kind = type(callee)
    if "out" in arguments.keywords and kind not in (Function, Bound, Class):
        run.hand_over("fill", Call(arguments.site, [arguments.keywords["out"]]), trusted=True)
    if kind is Either:
        return run.spread(callee, lambda option: call(run, option, arguments))
    if kind is Unknown:
        if callee.model:
            return run_assumed(run, callee, arguments)
        return unresolved(run, callee.name, arguments)
    if isinstance(callee, Value):
        return callee.call(run, arguments)
    return unresolved(run, "", arguments)


def unresolved(run: Run, name: str, arguments: Call, trusted: bool = False) -> Any:
    values, site = arguments.values, arguments.site
    leaf = name.rpartition(".")[2]
    if run.network.test and leaf == "step":
        run.network.test.trains = True
    if names.is_comparison(leaf):
        return operate(run, leaf, arguments)
    if run.network.test and holds_data(values):
        # Code that gets a model and a batch runs the one on the other.
        for model in values:
            if type(model) is not Tensor and isinstance(model, (Value, dict)):
                run.run_unseen(model, site)
    signals = signals_in(values)
    # In a forward pass, whatever takes a signal is an operation, such as a fused kernel.
    run.hand_over(leaf, arguments, trusted or (run.in_module and bool(signals)))
    if not trusted and not signals:
        # Unseen code that is given a fresh weight, and no input for it, is there to fill it.
        for value in values:
            if type(value) is Tensor and value.is_weight and not value.origin.uses:
                fill(run, value, UNKNOWN, site)
    if signals:
        kind: Any = "norm" if IS_NORM.search(leaf) else "opaque"
        # An activation or a norm takes one signal; attention, a cache or a mask takes more.
        may_be_anything = not trusted and len(signals) == 1 and "mask" not in leaf
        return step(kind, site, signals, UNRESOLVED if may_be_anything else "")
    # Like calls get like names, and so the same stand-in if they turn out to be sizes.
    given = (value.name if type(value) is Unknown else value for value in values[:2])
    return Unknown(f"{name}({','.join(str(value) for value in given if is_literal(value))[-40:]})")


def method(run: Run, receiver: Any, name: str, arguments: Call) -> Any:
    kind = type(receiver)
    if kind is Either:
        return run.spread(receiver, lambda option: method(run, option, name, arguments))
    if kind in (Tensor, Signal, Number, int, float):
        result = operate(run, name, arguments.on(receiver))
        if result is not ABSENT:
            return result
        return unresolved(run, name.rstrip("_"), arguments.on(receiver), trusted=True)
    if kind is Unknown:
        return _unknown_method(run, receiver, name, arguments)
    if name == "from_pretrained":
        return pretrained(run, arguments, getattr(receiver, "name", ""))
    if isinstance(receiver, Value):
        return receiver.method(run, name, arguments)
    if isinstance(receiver, CONTAINERS):
        return containers.method(run, receiver, name, arguments)
    return Unknown(name)


def _unknown_method(run: Run, receiver: Unknown, name: str, arguments: Call) -> Any:
    stored = receiver.known.get(name)
    if stored is not None and (type(stored) is not Unknown or stored.model):
        return call(run, stored, arguments)
    if (result := assumed_method(run, receiver, name, arguments)) is not ABSENT:
        return result
    simple = names.plain_name(name)
    if name.endswith("_") and (simple in TENSOR_METHODS or receiver.tensor):
        return operate(run, name, arguments.on(as_tensor(run, receiver, arguments.site)))
    is_generator = GENERATOR_NAME.search(receiver.name)
    if is_generator and (drawn := draw_array(run, name, arguments)) is not ABSENT:
        return drawn
    if simple in names.PRODUCTS and weights_in(arguments.args):
        return operate(run, name, arguments.on(receiver))
    if simple in names.CASTS | names.ALIASES:
        return receiver
    if simple == "size" and len(arguments.args) == 1:
        return item(run, receiver.member("shape"), arguments.args[0], arguments.site)
    return unresolved(run, f"{receiver.name}.{name}", arguments)


def attribute(run: Run, value: Any, name: str, site: Site) -> Any:
    kind = type(value)
    if kind is Unknown:
        return value if name == "data" else value.member(name)
    if kind is Either:
        return run.spread(value, lambda option: attribute(run, option, name, site))
    if kind is Tensor:
        if name == "requires_grad":
            return not value.weight.frozen
        if name in TENSOR_ATTRIBUTES:
            return operate(run, name, Call(site, [value]))
        return Unknown(name)
    if kind is Signal:
        is_fact = names.plain_name(name) in names.METADATA
        return Unknown(f"input.{name}") if is_fact else step("pass", site, [value.node])
    if isinstance(value, Value):
        return value.attribute(run, name, site)
    return Unknown(name)


def set_attribute(run: Run, target: Any, name: str, value: Any, site: Site) -> None:
    kind = type(target)
    if kind is Either:
        run.spread(target, lambda option: set_attribute(run, option, name, value, site))
    elif kind is Tensor and name in ("data", "value"):
        copy_values(run, target, value, site)
    elif kind is Tensor and name in ("requires_grad", "trainable"):
        target.weight.frozen = value is not True
    elif kind is Unknown and name == "data":
        set_attribute(run, as_tensor(run, target, site), name, value, site)
    elif kind is Unknown:
        christen(value, name)
        if type(value) is Tensor:
            value.mark_read()
        run.store(target.known, name, value)
        if target.model and type(value) is Instance:
            target.model.set_attribute(run, name, value, site)
    elif isinstance(target, Value):
        target.set_attribute(run, name, value, site)


def item(run: Run, container: Any, key: Any, site: Site) -> Any:
    kind = type(container)
    if kind is Either:
        return run.spread(container, lambda option: item(run, option, key, site))
    if kind is Tensor:
        return index_tensor(run, container, key, site)
    if kind is Signal:
        return step("pass", site, [container.node])
    if kind is Unknown:
        if type(key) is slice:
            return containers.index(run, elements(run, container, site), key)
        key = plain(key)
        if type(key) is Number or (type(key) is int and key < 0):
            key = (containers.as_count(run, key) or 0) % ASSUMED_LENGTH
        return container.member(key if is_literal(key) else "item")
    if isinstance(container, Value):
        return container.item(run, key, site)
    if isinstance(container, CONTAINERS):
        if type(key) is Either:
            return run.spread(key, lambda option: containers.index(run, container, option))
        return containers.index(run, container, key)
    return Unknown("item")


def set_item(run: Run, container: Any, key: Any, value: Any, site: Site) -> None:
    kind = type(container)
    if kind is Either:
        run.spread(container, lambda option: set_item(run, option, key, value, site))
    elif kind is Tensor:
        part = index_tensor(run, container, key, site)
        is_view = type(part) is Tensor and part.weight is container.weight
        copy_values(run, part if is_view else container.view(None, partial=True), value, site)
    elif kind is Unknown:
        run.hand_over("", Call(site, [value]), trusted=False)
    elif isinstance(container, Value):
        container.set_item(run, key, value, site)
    else:
        containers.set_index(run, container, key, value)


def elements(run: Run, value: Any, site: Site, count: int = ASSUMED_LENGTH) -> Items:
    kind = type(value)
    if kind is Items:
        return value  # type: ignore[no-any-return]
    if isinstance(value, CONTAINERS):
        return run.items(value)
    if kind is Either:
        lists = [option for option in value.options if isinstance(option, (list, tuple, Instance))]
        if len(lists) == 1:
            return elements(run, lists[0], site, count)
        columns = [elements(run, option, site, count) for option in lists]
        if columns and not signals_in(value):
            rows = range(max(map(len, columns)))
            return run.items(
                run.join([c[i] if i < len(c) else ABSENT for c in columns]) for i in rows
            )
    found = value.elements(run, site) if isinstance(value, Value) else None
    if found is not None:
        return found if type(found) is Items else run.items(found)
    if signals_in(value):
        source = as_node(run, value, site)
        made = run.items(step("pass", site, [source], "reshaped") for _ in range(count))
    elif kind is Tensor:
        made = run.items(index_tensor(run, value, i, site) for i in range(count))
    else:
        whole = value if kind is Unknown else Unknown("items")
        made = run.items(whole.member(position) for position in range(count))
    made.assumed = True
    return made
