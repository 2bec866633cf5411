"""Tensors whose values we know something of, and the signals that flow between layers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from initlint.source.description import (
    LOADED,
    UNKNOWN,
    WEIGHT_NAME,
    Draw,
    Fans,
    Node,
    NodeKind,
    Role,
    Site,
    Weight,
    weighted,
)
from initlint.source.numbers import Number, calculate
from initlint.source.python.run import Run
from initlint.source.python.values import Either, Unknown, Value, as_number, as_size, reachable

Shape = tuple[Number, ...] | None
PRETRAINED = re.compile(r"pretrained|glove|word2vec|vectors|load|checkpoint|ckpt")
WHOLE_SHAPE = re.compile(r"shape|\bsize$|dims$|sizes$|\)$|item$")


@dataclass(eq=False)
class Tensor(Value):
    """A view of a weight's storage."""

    weight: Weight
    shape: Shape
    partial: bool = False
    # Whether it holds a weight's values at another scale.
    rescaled: bool = False
    transposed: bool = False
    # The input that it became when a layer was called on it.
    node: Node | None = None

    @property
    def truth(self) -> None:  # type: ignore[override]
        return None

    @property
    def origin(self) -> Weight:
        return self.weight.copy_of or self.weight

    @property
    def is_weight(self) -> bool:
        origin = self.origin
        return origin.role not in ("array", "buffer") or origin.learns

    def view(self, shape: Shape, partial: bool = False) -> Tensor:
        return Tensor(self.weight, shape, self.partial or partial, self.rescaled)

    def contents(self) -> Sequence[Any]:
        return [self.weight]

    def christen(self, name: str) -> None:
        weight = self.weight
        if weight.role == "array" and not self.partial:
            if not weight.name or WEIGHT_NAME.search(name):
                weight.name = name
        elif not weight.name or (weight.role == "parameter" and len(weight.name) < 3):
            weight.name = name

    def mark_read(self) -> None:
        if self.weight.inits:
            self.weight.inits[-1].read = True


class Signal(Value):
    """Values that depend on the model's input."""

    truth = None

    def __init__(self, node: Node) -> None:
        self.node = node


def allocate(
    run: Run, site: Site, draw: Draw, shape: Shape, role: Role = "array", **details: Any
) -> Tensor:
    return Tensor(run.add_weight(Weight(site, role, shape), draw, **details), shape)


def shape_from(sizes: list[Any]) -> Shape:
    """The shape given as `f(2, 3)` or `f((2, 3))`. A lone unknown may be a whole shape."""
    if len(sizes) == 1 and isinstance(sizes[0], (list, tuple)):
        sizes = list(sizes[0])
    elif len(sizes) == 1 and type(sizes[0]) not in (int, Number) and not _is_length(sizes[0]):
        return None
    return tuple(as_size(size) for size in sizes)


def _is_length(value: Any) -> bool:
    return type(value) is Unknown and not WHOLE_SHAPE.search(value.name)


def as_tensor(run: Run, value: Any, site: Site) -> Tensor | None:
    """The target of an init. An unknown one gets storage, so that the call can be judged."""
    if type(value) is Unknown:
        if value.tensor is None:
            value.tensor = allocate(run, site, UNKNOWN, None)
            value.tensor.weight.assumed = True
            is_bias = "bias" in value.name
            value.tensor.weight.role = "bias" if is_bias else "parameter"
            value.tensor.weight.name = value.name.removesuffix(".data").removeprefix("self.")
        value = value.tensor
    return value if type(value) is Tensor else None


def fill(run: Run, tensor: Tensor, draw: Draw, site: Site, **details: Any) -> Tensor:
    run.record(tensor.weight, draw, site, in_place=True, partial=tensor.partial, **details)
    return tensor


def derive(run: Run, tensor: Tensor, site: Site, same_values: bool = False) -> Tensor:
    """A new tensor computed from `tensor`."""
    tensor.mark_read()
    source, origin = tensor.weight, tensor.origin
    weight = Weight(site, "array", tensor.shape, source.name, frozen=source.frozen)
    run.network.weights.append(weight)
    if same_values and not source.inits[-1].partial and origin.role == "array":
        weight.inits = [replace(start, in_place=False, read=False) for start in source.starts]
    else:
        run.record(weight, UNKNOWN, site)
    if origin.role != "array":
        weight.copy_of, weight.name = origin, ""
    return Tensor(weight, tensor.shape, rescaled=tensor.rescaled or not same_values)


def copy_values(run: Run, target: Tensor, source: Any, site: Site) -> Tensor:
    """`target.copy_(source)`: the source's init becomes the target's."""
    if type(source) is Either:
        run.spread(source, lambda option: copy_values(run, target, option, site))
        return target
    if type(source) is Signal and target.weight.uses and target.weight.role == "array":
        target.weight.trained = True
        return target
    if type(source) is Tensor:
        source.mark_read()
        if source.weight is target.weight:
            return target
        *others, start = source.weight.starts
        if source.weight.role == "array" and not others and not source.weight.inits[-1].partial:
            details = {"spelling": start.spelling, "adjustments": (*start.adjustments, site)}
            fill(run, target, start.draw, start.site, fans=start.fans, **details)
            # The temporary has passed its values on, and is no weight itself.
            source.weight.frozen = True
            return target
    if type(source) is Unknown and PRETRAINED.search(source.name):
        return fill(run, target, LOADED, site)
    number = None if type(source) is Unknown else as_number(source)
    return fill(run, target, Draw("constant", number) if number and number.known else UNKNOWN, site)


def adjust(run: Run, tensor: Tensor, symbol: str, operand: Any, site: Site) -> Tensor:
    """Scale or shift the values in place."""
    weight, number = tensor.weight, as_number(operand)
    if weight.uses:
        weight.trained |= symbol in "+-"
        return tensor
    starts = [] if tensor.partial or weight.inits[-1].partial else weight.starts
    draw = _adjusted(starts[0].draw, symbol, number) if len(starts) == 1 and number else None
    if draw is None or (symbol in "+-" and number and not number.known and draw.kind == "constant"):
        tensor.mark_read()
        return fill(run, tensor, UNKNOWN, site)
    start = starts[0]
    if start.draw.kind in ("default", "loaded", "unknown") and draw.kind == "constant":
        return fill(run, tensor, draw, site)
    adjusted = replace(start, draw=draw, guard=run.guard, adjustments=(*start.adjustments, site))
    start.read = True
    weight.write(adjusted)
    return tensor


def _adjusted(draw: Draw, symbol: str, number: Number) -> Draw | None:
    scales = symbol in ("*", "/")
    if symbol == "*" and number.equals(0) and draw.kind != "empty":
        return Draw("constant")
    if draw.kind == "empty" or (draw.is_zero and scales):
        return draw
    if draw.scheme and scales and number.known and number.value > 0:
        factor = number.value if symbol == "*" else 1 / number.value
        return draw._replace(scheme=draw.scheme._replace(gain=draw.scheme.gain * factor))
    if draw.kind not in ("constant", "normal", "uniform") or symbol not in ("+", "-", "*", "/"):
        return None
    mean = calculate(symbol, draw.mean, number)
    std = calculate(symbol, draw.std, number) if scales else draw.std
    if mean is None or std is None:
        return None
    return Draw(draw.kind, mean, std.times(-1) if std.value < 0 else std)


def as_node(run: Run, value: Any, site: Site) -> Node:
    """`value` as a step of the forward pass."""
    if type(value) is Signal:
        return value.node
    if type(value) is Tensor and value.origin.role != "array":
        return run.note_use(weighted("read", site, value.origin))
    if type(value) is Tensor and value.is_weight:
        return run.note_use(weighted("read", site, value.weight))
    if type(value) in (Tensor, Unknown):
        value.node = value.node or Node("input", site)
        if type(value) is Tensor and value.shape:
            value.node.width = value.shape[-1]
        return value.node  # type: ignore[no-any-return]
    inner = signals_in(value)
    return Node("pass", site, inner) if inner else Node("input", site)


def signals_in(value: Any) -> list[Node]:
    if type(value) is Signal:
        return [value.node]
    if isinstance(value, dict):
        value = list(value.values())
    inner = value.options if type(value) is Either else value
    if not isinstance(inner, (list, tuple)):
        return []
    shallow = [item for item in inner if item is not value and type(item) is not dict]
    return [node for item in shallow for node in signals_in(item)]


def step(kind: NodeKind, site: Site, inputs: Iterable[Node], name: str = "") -> Signal:
    node = Node(kind, site, inputs, name)
    if kind not in ("opaque", "concat") and name != "reshaped" and node.inputs:
        node.width = node.inputs[0].width
    return Signal(node)


def through_layer(run: Run, site: Site, weight: Weight, source: Any, fans: Fans | None) -> Signal:
    kind: NodeKind = "read" if weight.role == "embedding" and fans is None else "layer"
    return Signal(run.note_use(weighted(kind, site, weight, [as_node(run, source, site)], fans)))


def holds_data(value: Any) -> bool:
    """Whether there is a signal or a plain array among the values."""
    return any(
        type(found) is Signal or (type(found) is Tensor and not found.is_weight)
        for item in value
        for found in (reachable(item) if isinstance(item, (list, tuple)) else [item])
    )
