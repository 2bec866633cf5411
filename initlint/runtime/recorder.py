"""Watches every torch function that a forward pass calls, and builds its graph.

Watching functions, not modules, finds activations and weights however they are written.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from initlint.frameworks import torch_runtime as known
from initlint.runtime import gauges
from initlint.runtime.graph import Node, Operation
from initlint.runtime.names import layer_name, named_parameters
from initlint.runtime.nested import tensors_in
from initlint.runtime.trace import Kind, Level, Stage

# Values from one pass, by stage, call number and side, for the next pass to compare with.
Kept = dict[tuple[str, int, str], Tensor]


class Weight(NamedTuple):
    """A tensor that comes from parameters alone."""

    # Their names and sizes.
    sources: Mapping[str, int]
    computed: bool = False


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


class Recorder(TorchFunctionMode):
    def __init__(self, model: nn.Module, inputs: object, twin: Kept | None, keep: bool) -> None:
        """With `keep`, it only copies values into `kept`, to be another pass's `twin`."""
        super().__init__()
        self._model, self._twin, self._keep = model, twin or {}, keep
        self._origins = WeakIdKeyDictionary()
        self._calls: Counter[str] = Counter()
        self._levels: dict[tuple[int, Node], Any] = {}
        self.kept: Kept = {}
        self.nodes: list[Node] = []
        self.used: set[str] = set()
        self.multiplied: set[str] = set()
        for tensor in tensors_in(inputs):
            self._origins[tensor] = self._add(Node("input", driven=True))

    def node_of(self, tensor: Tensor) -> Node | None:
        origin = self._origins.get(tensor)  # type: ignore[no-untyped-call]
        return origin if isinstance(origin, Node) else None

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        call = self._describe(func, args, kwargs)
        if not call.signals and not call.weights:
            return func(*args, **kwargs)
        # Both read the input, which a call in place overwrites.
        activation = self._activation(call)
        found = self._weight_in(call)
        incoming = self._incoming(call, *found) if found else Level()
        result = func(*args, **kwargs)
        results = [args[0]] if call.name == "setitem" else list(tensors_in(result))
        if not results:
            return result
        origin: Node | Weight
        if found:
            origin = self._stage(call, *found, incoming, results[0])
        elif call.signals and not _picks_expert(call):
            origin = self._add(activation or _plain_node(call, results[0]))
        else:
            origin = _derived(call)
        if isinstance(origin, Node):
            self.used.update(name for _, weight in call.weights for name in weight.sources)
        self._assign(results, origin, args)
        return result

    def _describe(
        self, func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Call:
        name = getattr(func, "__name__", "")
        name = (func.__self__.__name__ if name == "__get__" else name).strip("_")  # type: ignore[attr-defined]
        call = Call(name, args, kwargs, [], [])
        if name in known.BLANKS:
            return call
        first_only = name in known.REARRANGEMENTS and name not in known.INDEXING
        for tensor in tensors_in(args[:1] if first_only and args else (args, kwargs)):
            if isinstance(tensor, nn.Parameter) and tensor not in self._origins:
                self._find_parameters(tensor)
            origin = self._origins.get(tensor)  # type: ignore[no-untyped-call]
            if isinstance(origin, Node):
                call.signals.append((tensor, origin))
            elif origin is not None:
                call.weights.append((tensor, origin))
        return call

    def _find_parameters(self, wanted: Tensor) -> None:
        """FSDP swaps each layer's parameters in just before it runs, so this is done on demand."""
        self._origins[wanted] = None
        for name, parameter in named_parameters(self._model).items():
            self._origins[parameter] = Weight({name: parameter.numel()})

    def _assign(self, results: list[Tensor], origin: Node | Weight, args: Sequence[Any]) -> None:
        for tensor in results:
            if not isinstance(tensor, nn.Parameter):
                self._origins[tensor] = origin
        base = results[0]._base if args and results[0] is args[0] else None
        whole = None if base is None else self.node_of(base)
        if base is None or not isinstance(origin, Node) or origin.operation == "view":
            return
        # Writing into a view changes the tensor that it views.
        if not isinstance(base, nn.Parameter):
            self._origins[base] = self._add(Node("other", [origin, *filter(None, [whole])]))

    def _add(self, node: Node) -> Node:
        node.parents = list(dict.fromkeys(node.parents))
        for parent in node.parents:
            parent.children.append(node)
            node.driven = node.driven or parent.driven
        if node.parents and not node.units:
            node.axis, node.units = node.parents[0].axis, node.parents[0].units
        self.nodes.append(node)
        return node

    def _activation(self, call: Call) -> Node | None:
        activation = known.ACTIVATIONS.get(call.name)
        if call.name in known.CLAMPS:
            lower = call.argument(1, *known.LOWER_BOUNDS)
            activation = "relu" if isinstance(lower, (int, float)) and lower == 0 else activation
        if activation is None or not call.signals:
            return None
        tensor, parent = call.signals[0]
        node = Node("activation", [parent], activation=activation)
        node.root, node.curves = parent.root or parent, parent.curves | {activation}
        if not self._keep:
            node.inactive = gauges.inactive_share(activation, tensor, parent.axis, parent.units)
        return node

    def _weight_in(self, call: Call) -> tuple[Kind, Tensor, Weight] | None:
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
            self.multiplied.update(source for _, weight in matrices for source in weight.sources)
            out_projection = call.argument(11) if name == known.ATTENTION else None
            kind, weights = "block", [p for p in matrices if p[0] is out_projection] or matrices
        elif name in known.INDEXING and not _picks_expert(call):
            kind, weights = "lookup", matrices
        elif name in known.SCALINGS or name in known.NORMS:
            kind = "gain"
        else:
            return None
        return (kind, *weights[0]) if weights else None

    def _incoming(self, call: Call, kind: Kind, _: Tensor, weight: Weight) -> Level:
        name = _names(weight)[0]
        self._calls[name] += 1
        if kind == "lookup" or not call.signals:
            return Level()
        return self._level(*call.signals[0], (name, self._calls[name], "in"))

    def _level(self, tensor: Tensor, node: Node, place: tuple[str, int, str]) -> Level:
        """Query, key and value share an input, which is copied or measured once."""
        key = id(tensor), node
        twin = self._twin.pop(place, None)
        if key not in self._levels:
            copied = gauges.local(tensor).clone() if self._keep else None
            self._levels[key] = gauges.level(tensor, twin) if copied is None else copied
        if self._keep:
            self.kept[place] = self._levels[key]
            return Level()
        measured: Level = self._levels[key]
        return measured

    def _stage(
        self, call: Call, kind: Kind, used: Tensor, weight: Weight, incoming: Level, result: Tensor
    ) -> Node:
        names = _names(weight)
        operation: Operation = "layer" if kind != "gain" else "gain"
        parents = [node for _, node in call.signals]
        node = Node("norm" if call.name in known.NORMS else operation, parents)
        if kind != "gain" and result.dim():
            node.axis = 1 if kind == "convolution" else -1
            node.units = result.size(node.axis)
            self.multiplied.update(names)
        self._add(node)
        source = call.signals[0][0] if call.signals else None
        node.stage = stage = Stage(
            layer_name(names[0]),
            kind,
            names,
            node.driven,
            incoming,
            self._level(result, node, (names[0], self._calls[names[0]], "out")),
            result.numel(),
            node.units,
            width=source.size(-1) if source is not None and source.dim() else 0,
            recorded=torch.is_grad_enabled(),
        )
        if not self._keep:
            stage.computed_rms = gauges.rms(used) if weight.computed else None
            if result.grad_fn is not None:
                # A view loses its hooks when an activation overwrites it.
                base = result._base
                whole = (
                    base
                    if base is not None and base.grad_fn and base.numel() == stage.size
                    else result
                )
                whole.register_hook(lambda gradient: _note_gradient(stage, gradient))  # type: ignore[no-untyped-call]
        return node


def _note_gradient(stage: Stage, gradient: Tensor | None) -> None:
    stage.gradient = 0.0 if gradient is None else gauges.rms(gradient)


def _names(weight: Weight) -> tuple[str, ...]:
    return tuple(sorted(weight.sources, key=lambda name: -weight.sources[name]))


def _picks_expert(call: Call) -> bool:
    """Indexing a stack of matrices gives a weight, even when the input chose the index."""
    stacks = (tensor is call.args[0] and tensor.dim() > 2 for tensor, _ in call.weights)
    return call.name in known.INDEXING and bool(call.args) and any(stacks)


def _derived(call: Call) -> Weight:
    sources = {name: size for _, weight in call.weights for name, size in weight.sources.items()}
    unchanged = call.name in known.REARRANGEMENTS or call.name in known.INDEXING
    return Weight(sources, not unchanged or any(weight.computed for _, weight in call.weights))


def _plain_node(call: Call, result: Tensor) -> Node:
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
