"""What the layers of every framework have in common."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial
from typing import Any

from initlint.frameworks import operations as names
from initlint.source.description import UNRESOLVED, Repeat, Site, Weight
from initlint.source.python.objects import Class, Instance
from initlint.source.python.operations import on_signal
from initlint.source.python.run import Run
from initlint.source.python.tensors import Signal, Tensor, as_node, signals_in, step
from initlint.source.python.values import (
    ABSENT,
    Call,
    Either,
    Handler,
    Items,
    Unknown,
    present,
    weights_in,
)

# The name of what a class such as `BertLayer` gave, which has weights whether we see them or not.
BUILT_BLOCK = re.compile(r"(?:\w+\.)*(?:[A-Z]\w*(?:Layer|Block)|Block)\(")


def itself(run: Run, call: Call) -> Any:
    return call.get(0)


def nothing(run: Run, call: Call) -> None:
    return None


def on_instance(handlers: dict[str, Handler]) -> dict[str, Handler]:
    """Handlers that may trust `args[0]` to be an instance, as it is unless called unbound."""

    def guarded(name: str, handler: Handler) -> Handler:
        return lambda run, call: (
            handler(run, call) if type(call.get(0)) is Instance else run.unresolved(name, call)
        )

    return {name: guarded(name, handler) for name, handler in handlers.items()}


def library_class(name: str, bases: Iterable[Class] = (), /, **handlers: Handler) -> Class:
    return Class(name, list(bases), on_instance(handlers))


def with_signals(run: Run, call: Call) -> Call:
    """A layer's call, with the data among its arguments turned into signals."""

    def converted(position: int, value: Any) -> Any:
        is_data = type(value) is Tensor and not value.is_weight
        if is_data or (type(value) is Unknown and position == 1):
            return Signal(as_node(run, value, call.site))
        return value

    return call.with_args(*(converted(*pair) for pair in enumerate(call.args)))


def output_of(run: Run, weights: list[Weight], call: Call) -> Signal:
    """What a model gives, without its forward pass. A weight marks it as a model's output."""
    inputs = [as_node(run, value, call.site) for value in call.args]
    result = step("opaque", call.site, inputs, UNRESOLVED)
    result.node.weight = next(iter(weights), None)
    return result


def weightless(name: str) -> Handler:
    """The forward pass of a layer that is known only by what its name says."""
    simple = names.plain_name(name)

    def forward(run: Run, call: Call) -> Any:
        layer, source = call.args[0], call.get(1)
        result = on_signal(run, simple, Call(layer.site, [source, layer.attrs.get("slope")]))
        if result is ABSENT:
            return step("opaque", layer.site, signals_in(call.values))
        return result

    return forward


def add_parts(run: Run, container: Instance, parts: Iterable[Any], site: Site) -> None:
    """Put layers in a container, noting any that it then holds twice."""
    if container.parts is None:
        container.parts = run.items()
        container.parts.name = container.names[-1] if container.names else ""
    for part in parts:
        note_repeat(run, part, container.parts, site)
        run.append(container.parts, part, site)


def note_repeat(run: Run, part: Any, others: Iterable[Any], site: Site) -> None:
    layer = present(part)
    if type(layer) not in (Instance, Tensor, Unknown) or not any(
        layer is present(other) and not run.are_alternatives(part, other) for other in others
    ):
        return
    site, weights = layer.repeated_at or site, weights_in(layer, build=True)
    if type(layer) is Unknown:
        if BUILT_BLOCK.match(layer.name):
            run.network.repeats.append(Repeat(site, site, ()))
    elif type(layer) is Tensor:
        if layer.weight.is_matrix:
            run.network.repeats.append(Repeat(site, layer.weight.site, (layer.weight.name,)))
    # A block's matrices may all be in parts that we cannot see.
    elif any(w.is_matrix or BUILT_BLOCK.match(f"{layer.cls.name}(") for w in weights):
        run.network.repeats.append(Repeat(site, layer.site, tuple(layer.names)))


def note_listed(run: Run, call: Call) -> None:
    """Keras and Flax take a plain list for a container."""
    listed = call.get(2)
    for position, layer in enumerate(listed if type(listed) is Items else ()):
        note_repeat(run, layer, listed[:position], call.site)


def in_sequence(run: Run, layers: Items | None, source: Any, site: Site) -> Any:
    def through(layer: Any) -> Any:
        return source if layer is ABSENT or layer is None else run.call(layer, Call(site, [source]))

    for layer in list(layers or ()):
        if type(layer) is Either:
            source = run.join(run.branch([partial(through, option) for option in layer.options]))
        else:
            source = through(layer)
    return source
