"""What one call of a torch function does to the signals and weights that it is given."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from initlint.frameworks import torch_runtime as known
from initlint.runtime import gauges
from initlint.runtime.graph import Node
from initlint.runtime.trace import Kind


class Weight(NamedTuple):
    """A tensor that comes from parameters alone."""

    # Their names and sizes.
    sources: Mapping[str, int]
    computed: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """Largest first."""
        return tuple(sorted(self.sources, key=lambda name: -self.sources[name]))


class Call(NamedTuple):
    name: str
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    signals: list[tuple[Tensor, Node]]
    weights: list[tuple[Tensor, Weight]]

    def argument(self, position: int, *keywords: str) -> Any:
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[word] for word in keywords if word in self.kwargs), None)


def activation_node(call: Call, measure: bool) -> Node | None:
    activation = known.ACTIVATIONS.get(call.name)
    if call.name in known.CLAMPS:
        lower = call.argument(1, *known.LOWER_BOUNDS)
        activation = "relu" if isinstance(lower, (int, float)) and lower == 0 else activation
    if activation is None or not call.signals:
        return None
    tensor, parent = call.signals[0]
    node = Node("activation", [parent], activation=activation)
    node.root, node.curves = parent.root or parent, parent.curves | {activation}
    if measure:
        node.inactive = gauges.inactive_share(activation, tensor, parent.axis, parent.units)
    return node


def weight_in(call: Call) -> tuple[Kind, Tensor, Weight] | None:
    """The weight that this call applies to a signal, if it does."""
    name, weights = call.name, call.weights
    matrices = [pair for pair in weights if pair[0].dim() > 1]
    kind: Kind
    if name in known.LAYERS:
        given = call.argument(1, "weight")
        weights = [pair for pair in weights if pair[0] is given]
        kind = "convolution" if name in known.CONVOLUTIONS else "linear"
        kind = "lookup" if name in known.LOOKUPS else kind
    elif not call.signals:
        return None
    elif name in known.PRODUCTS:
        # The first argument of `addmm` is its bias.
        added = call.args[0] if "add" in name and call.args else None
        kind, weights = "linear", [pair for pair in matrices or weights if pair[0] is not added]
    elif name == known.ATTENTION or name in known.RECURRENT:
        out_projection = call.argument(11) if name == known.ATTENTION else None
        kind, weights = "block", [p for p in matrices if p[0] is out_projection] or matrices
    elif name in known.INDEXING and not picks_expert(call):
        kind, weights = "lookup", matrices
    elif name in known.SCALINGS or name in known.NORMS:
        kind = "gain"
    else:
        return None
    return (kind, *weights[0]) if weights else None


def picks_expert(call: Call) -> bool:
    """Indexing a stack of matrices gives a weight, even when the input chose the index."""
    stacks = (tensor is call.args[0] and tensor.dim() > 2 for tensor, _ in call.weights)
    return call.name in known.INDEXING and bool(call.args) and any(stacks)


def derived_weight(call: Call) -> Weight:
    sources = {name: size for _, weight in call.weights for name, size in weight.sources.items()}
    unchanged = call.name in known.REARRANGEMENTS or call.name in known.INDEXING
    return Weight(sources, not unchanged or any(weight.computed for _, weight in call.weights))


def plain_node(call: Call, result: Tensor) -> Node:
    """A call that is neither a stage nor an activation."""
    name, parents = call.name, [node for _, node in call.signals]
    source, first = call.signals[0]
    node = Node("other", parents)
    roots = {parent.root or parent for parent in parents}
    joins = len({parent.root or parent for parent in parents if parent.driven}) > 1
    scales = name in known.SCALINGS or name in known.DIVISIONS
    if name in known.REARRANGEMENTS:
        node.operation = "view" if source is call.argument(0, "input") else "other"
    elif name in known.SUMS:
        node.operation = "sum" if joins else "view" if len(parents) == 1 else "other"
    elif scales and joins:
        node.operation = "product"
    elif scales and len(parents) == 1 and (factor := _constant_factor(call)):
        node.operation, node.factor = "factor", factor
    elif name in known.NORMS or name in known.SPREADS:
        node.operation = "norm" if name in known.NORMS else "spread"
    elif (name in known.AVERAGES or name == "sum") and result.numel() and source.numel():
        node.pooling = (source.numel() / result.numel()) ** (0.5 if name == "sum" else -0.5)
    elementwise = scales or any(name in group for group in (known.SUMS, known.POWERS, known.CASTS))
    if elementwise and len(roots) == 1:
        node.root = first.root or first
        node.curves = frozenset().union(*(parent.curves for parent in parents))
        if name in known.SCALINGS and {bool(parent.curves) for parent in parents} == {True, False}:
            node.activation = known.SELF_GATED.get(node.curves)
        node.inactive = max(parent.inactive for parent in parents) if node.curves else 0.0
    return node


def _constant_factor(call: Call) -> float | None:
    divides = call.name in known.DIVISIONS
    for value in (call.argument(1, "other"), *([] if divides else call.args[:1])):
        scalar = isinstance(value, Tensor) and value.numel() == 1 and not value.is_complex()
        if value is not call.signals[0][0] and (scalar or isinstance(value, (int, float))):
            size = gauges.peak(value) if scalar else abs(value)
            if 0 < size < math.inf:
                return 1 / size if divides else size
    return None
