"""What candle's builders, initialisers and layers do.

A value is one of the classes here, a Weight, a Node, a Draw, a Number, a list, or None if unknown.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from initlint.frameworks import candle
from initlint.frameworks import operations as names
from initlint.source.description import (
    DEFAULT,
    LOADED,
    ONES,
    OTHER,
    UNKNOWN,
    ZEROS,
    Draw,
    Fans,
    Init,
    Network,
    Node,
    NodeKind,
    Role,
    Site,
    Weight,
    channels_first_fans,
    weighted,
)
from initlint.source.numbers import Number, stand_in
from initlint.theory.schemes import SCHEMES


@dataclass(eq=False)
class Builder:
    """A `VarBuilder` or a `VarMap`."""

    # Where `VarBuilder::zeros` made it; None for a fresh `VarMap`.
    zeroed_at: Site | None = None
    weights: list[Weight] = field(default_factory=list)


@dataclass(eq=False)
class Struct:
    # Empty for a type that another file defines.
    name: str
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Layer:
    # The weight, or else what the layer does: a norm or an activation.
    weight: Weight | None
    name: str = ""


def held_by(value: Any, seen: set[int] | None = None) -> list[Weight]:
    seen = set() if seen is None else seen
    if id(value) in seen:
        return []
    seen.add(id(value))
    if isinstance(value, Layer):
        value = value.weight
    if isinstance(value, Weight):
        return [value]
    parts = value.fields.values() if isinstance(value, Struct) else value
    is_whole = isinstance(value, (Struct, list))
    return [weight for part in parts for weight in held_by(part, seen)] if is_whole else []


def constant(path: list[str]) -> Any:
    """The value of a path such as `init::ZERO`."""
    name = path[-1]
    if name in candle.SCHEME_CONSTANTS:
        return Draw("scheme", scheme=SCHEMES[candle.SCHEME_CONSTANTS[name]])
    if path[-2:-1] == ["Activation"]:
        return Layer(None, names.plain_name(name))
    return {"ZERO": ZEROS, "ONE": ONES}.get(name)


def hint(name: str, fields: dict[str, Any]) -> Draw:
    """`Init::Randn { .. }` and its kin."""
    mean, std = fields.get("mean"), fields.get("stdev")
    if name == "Randn" and isinstance(mean, Number) and isinstance(std, Number):
        return Draw("constant", mean) if std.known and std.equals(0) else Draw("normal", mean, std)
    return ZEROS if fields.get("non_linearity") is ZEROS else OTHER


def _shape(value: Any) -> tuple[Number, ...] | None:
    if isinstance(value, Number):
        return (value,)
    if not isinstance(value, list):
        return None
    return tuple(s if isinstance(s, Number) else stand_in(f"axis {n}") for n, s in enumerate(value))


class Candle:
    def __init__(self, network: Network) -> None:
        self.network = network

    def _add(self, role: Role, shape: Any, draw: Draw, site: Site, builder: Any = None) -> Weight:
        weight = Weight(site, role, _shape(shape))
        zeroed_at = builder.zeroed_at if isinstance(builder, Builder) else None
        weight.inits.append(
            Init(ZEROS, zeroed_at, implicit=True) if zeroed_at else Init(draw, site)
        )
        self.network.weights.append(weight)
        if isinstance(builder, Builder):
            builder.weights.append(weight)
        return weight

    def function(self, path: list[str], args: list[Any], site: Site) -> Any:
        """The result of a function that the file does not define."""
        owner, name = ["", *path][-2:]
        builder = next((arg for arg in args if isinstance(arg, Builder)), None)
        first, zeroed = args[0] if args else None, builder and builder.zeroed_at
        if owner in candle.BUILDER_TYPES:
            trains = builder or Builder() if name == "from_varmap" else None
            return Builder(site) if name == "zeros" else trains
        if owner == "VarMap":
            return Builder()
        if name in ("Const", "ExplicitGain") and isinstance(first, Number) and first.known:
            return (
                ZEROS if first.equals(0) else Draw("constant", first) if name == "Const" else None
            )
        if (owner, name) == ("Init", "default"):
            return ZEROS
        if owner in ("Tensor", "Var"):
            return self._tensor(name, args, site)
        if owner in candle.LAYER_TYPES and name == "new" and isinstance(first, Weight):
            first.role = candle.LAYER_TYPES[owner]
            return Layer(first)
        if name in candle.LAYER_FUNCTIONS and len(args) > 2:
            return Layer(
                self._add(candle.LAYER_FUNCTIONS[name], args[1::-1], DEFAULT, site, builder)
            )
        if names.plain_name(name) in names.NORMS and not isinstance(first, Node):
            # A zero gain erases the signal as surely as a zero matrix does.
            gain = self._add("dense", None, UNKNOWN, site, builder) if zeroed else None
            return Struct("", {"gain": gain}) if gain else Layer(None, "layernorm")
        if name == "seq":
            return []
        if zeroed:
            unseen = self._add("dense", None, UNKNOWN, site, builder)
            return Struct("", {"weights": unseen})
        return self.on_signal(first, name, args[1:], site) if isinstance(first, Node) else None

    def _tensor(self, name: str, args: list[Any], site: Site) -> Any:
        if name in ("from_tensor", "zeros_like"):
            return args[0] if args and name == "from_tensor" else None
        if name in ("zeros", "ones") and args:
            return self._add("array", args[0], ZEROS if name == "zeros" else ONES, site)
        if name == "full" and len(args) > 1 and isinstance(args[0], Number) and args[0].known:
            return self._add("array", args[1], Draw("constant", args[0]), site)
        parts = (
            [part for part in args[0] if isinstance(part, Node)]
            if args and isinstance(args[0], list)
            else []
        )
        return Node("concat" if parts else "input", site, parts)

    def builder_method(self, builder: Builder, name: str, args: list[Any], site: Site) -> Any:
        if name.startswith("get") and args:
            hints = [arg for arg in args if isinstance(arg, Draw)]
            draw = hints[0] if hints else ZEROS if len(args) == 2 else UNKNOWN
            weight = self._add("parameter", args[0], draw, site, builder)
            weight.inits[-1].implicit |= name == "get" and not hints
            return weight
        if name.startswith(("load", "set", "data", "all_vars")):
            # Only variables that exist by now are filled. An optimiser merely reads `all_vars`.
            for weight in builder.weights if name != "all_vars" else ():
                weight.inits.append(Init(LOADED if name == "load" else UNKNOWN, site))
        return None

    def apply(self, layer: Layer, source: Any, site: Site) -> Node:
        weight = layer.weight
        if weight is None:
            return self.on_signal(source, layer.name, [], site)
        fans = channels_first_fans(weight.shape or ())
        kind: NodeKind = "read" if weight.role == "embedding" else "layer"
        node = weighted(kind, weight.site, weight, [as_node(source, site)], fans)
        return Node("activation", site, [node], "gates") if weight.role == "recurrent" else node

    def on_signal(self, source: Any, spelling: str, args: list[Any], site: Site) -> Node:
        name, node = names.plain_name(spelling), as_node(source, site)
        other = args[0] if args else None
        if name in names.PRODUCTS and isinstance(other, Weight):
            other.role = "parameter" if other.role == "array" else other.role
            shape = other.shape or ()
            return weighted("layer", site, other, [node], Fans(*shape) if len(shape) == 2 else None)
        if name in names.ACTIVATIONS:
            return Node("activation", site, [node], names.ACTIVATIONS[name])
        if name in names.NORMS:
            return Node("norm", site, [node])
        if name in names.ARITHMETIC:
            return combine(names.ARITHMETIC[name], node, other, site)
        is_pass = name in names.PASSES or name.startswith(("flatten", "tovec", "toscalar"))
        return Node("pass" if is_pass else "opaque", site, [node])


def as_node(value: Any, site: Site) -> Node:
    if isinstance(value, Weight) and value.role != "array":
        return weighted("read", site, value)
    return value if isinstance(value, Node) else Node("input", site)


def combine(symbol: str, signal: Node, other: Any, site: Site) -> Node:
    if isinstance(other, Number):
        return Node("shift" if symbol in "+-" else "scale", site, [signal])
    if symbol in "+-" and isinstance(other, Weight) and not other.is_matrix:
        return Node("pass", site, [signal])
    return Node("add" if symbol in "+-" else "multiply", site, [signal, as_node(other, site)])
