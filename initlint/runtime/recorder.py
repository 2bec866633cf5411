"""Watches every torch function that a forward pass calls, and builds its graph.

Watching functions, not modules, finds activations and weights however they are written.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from initlint.frameworks import torch_runtime as known
from initlint.runtime import calls, gauges
from initlint.runtime.calls import Call, Weight
from initlint.runtime.graph import Node, Operation
from initlint.runtime.names import layer_name, named_parameters
from initlint.runtime.nested import tensors_in
from initlint.runtime.trace import Kind, Level, Stage

# Values from one pass, by stage, call number and side, for the next pass to compare with.
Kept = dict[tuple[str, int, str], Tensor]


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
        activation = calls.activation_node(call, measure=not self._keep)
        found = calls.weight_in(call)
        incoming = self._incoming(call, *found) if found else Level()
        result = func(*args, **kwargs)
        results = [args[0]] if call.name == "setitem" else list(tensors_in(result))
        if not results:
            return result
        origin: Node | Weight
        if found:
            origin = self._stage(call, *found, incoming, results[0])
        elif call.signals and not calls.picks_expert(call):
            origin = self._add(activation or calls.plain_node(call, results[0]))
        else:
            origin = calls.derived_weight(call)
        if isinstance(origin, Node):
            self.used.update(name for _, weight in call.weights for name in weight.sources)
        self._assign(results, origin, args)
        return result

    def _describe(
        self, func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Call:
        # An exported program calls overloads, such as `linear.default`.
        name = getattr(func, "__name__", "").partition(".")[0]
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

    def _incoming(self, call: Call, kind: Kind, _: Tensor, weight: Weight) -> Level:
        name = weight.names[0]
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
        names = weight.names
        operation: Operation = "layer" if kind != "gain" else "gain"
        parents = [node for _, node in call.signals]
        node = Node("norm" if call.name in known.NORMS else operation, parents)
        if kind != "gain" and result.dim():
            node.axis = 1 if kind == "convolution" else -1
            node.units = result.size(node.axis)
            applied = [other for _, other in call.weights] if kind == "block" else [weight]
            self.multiplied.update(name for other in applied for name in other.sources)
        self._add(node)
        outgoing = self._level(result, node, (names[0], self._calls[names[0]], "out"))
        # The input may have come by a route that is not watched, such as NumPy.
        node.driven = node.driven or outgoing.signal > 0
        source = call.signals[0][0] if call.signals else None
        node.stage = stage = Stage(
            layer_name(names[0]),
            kind,
            names,
            node.driven,
            incoming,
            outgoing,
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
