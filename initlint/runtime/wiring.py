"""Reads each stage's place in the network from the graph."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from initlint.runtime.graph import Node, reach
from initlint.runtime.trace import LayerSignal, Stage
from initlint.theory.activations import ACTIVATIONS
from initlint.thresholds import signal as limits

# A learned gain holds a branch in check as a norm does.
NORMALISING = ("norm", "spread", "gain")


def wire(nodes: Sequence[Node]) -> dict[Node, Stage]:
    """Fills in every stage. Returns, for each node, the stage that its signal mostly comes from."""
    before_layers: set[Node] = set()
    for node in reversed(nodes):
        if node.operation == "layer" or node in before_layers:
            before_layers.update(node.parents)
    for node in nodes:
        if (stage := node.stage) is None:
            continue
        stage.last = node not in before_layers
        stage.followers = _layers_ahead(node, lambda _: True)
        stage.dependants = _layers_ahead(node, _has_one_source)
        if stage.is_layer:
            _find_activation(node, stage)
            stage.factor = _factor(node)
            direct = (n for n in reach(node, _is("view", "factor")) if n.operation == "layer")
            stage.cofactor = next((layer.stage for layer in direct), None)
    return _carry(nodes)


def _is(*operations: str) -> Callable[[Node], bool]:
    return lambda node: node.operation in operations


def _across_one_sum(
    node: Node, passes: Callable[[Node], bool], backward: bool = False
) -> list[Node]:
    """A sum may add a shift or a second input. Beyond two lies the whole residual stream."""
    near = list(reach(node, passes, backward))
    return near + [far for n in near if n.operation == "sum" for far in reach(n, passes, backward)]


def _has_one_source(node: Node) -> bool:
    return len(node.parents) == 1 or node.root is not None


def _layers_ahead(node: Node, counts: Callable[[Node], bool]) -> list[Stage]:
    ahead = filter(counts, reach(node, lambda n: _within_branch(n) and counts(n)))
    return [n.stage for n in ahead if n.operation == "layer" and n.stage and n.stage.driven]


def _find_activation(node: Node, stage: Stage) -> None:
    between = _is("view", "factor", "norm", "gain")
    # GELU's approximation takes a polynomial before its tanh.
    near = _across_one_sum(node, lambda n: between(n) or (n.root is not None and not n.curves))
    found = [_whole_activation(n) for n in near if n.operation == "activation"]
    if not found:
        return
    first = found[0]
    stage.activation, stage.inactive = first.activation, first.inactive
    entry = first if first.operation == "activation" else first.root
    unchanged = entry in (node, *reach(node, _is("view")))
    stage.feeds_directly = unchanged and all(n.activation == first.activation for n in found)
    stage.gates = any(n.operation == "product" for n in reach(first, _is("view", "factor")))
    stage.in_normalised_block = _in_normalised_block(node)


def _whole_activation(curve: Node) -> Node:
    """The SiLU that a sigmoid is part of, or else the sigmoid."""
    same_input = [n for n in reach(curve, lambda n: n.root is curve.root) if n.root is curve.root]
    return next((n for n in same_input if n.activation and n.operation != "activation"), curve)


def _in_normalised_block(node: Node) -> bool:
    """Its branch joins another signal soon, with a norm before the branch, in it, or after it."""
    normalised = any(
        n.operation in NORMALISING for n in _across_one_sum(node, _within_branch, True)
    )
    layers = [node]
    for _ in range(limits.MAX_BRANCH_LAYERS):
        ahead = [n for layer in layers for n in reach(layer, _within_branch)]
        normalised = normalised or any(n.operation in NORMALISING for n in ahead)
        if joins := [n for n in ahead if n.operation == "sum"]:
            after = reach(joins[0], _within_branch)
            return normalised or any(n.operation in NORMALISING for n in after)
        layers = list(dict.fromkeys(n for n in ahead if n.operation == "layer"))
    return False


def _within_branch(node: Node) -> bool:
    return node.operation not in ("layer", "sum")


def _factor(node: Node) -> float:
    scaling = _is("view", "factor")
    before, after = list(reach(node, scaling, backward=True)), list(reach(node, scaling))
    # Attention scales its queries for the product's sake, not the weight's.
    if any(n.operation in ("product", "other") and len(n.parents) > 1 for n in after):
        after = []
    return math.prod(n.factor for n in before + after)


def _strength(stage: Stage) -> float:
    rms, signal = stage.outgoing
    if not math.isfinite(rms):
        return math.inf
    return rms if math.isnan(signal) else signal


def _carry(nodes: Sequence[Node]) -> dict[Node, Stage]:
    carried: dict[Node, tuple[Stage, float]] = {}
    for node in nodes:
        offers = [carried[parent] for parent in node.parents if parent in carried]
        best = max(offers, key=lambda offer: _strength(offer[0]), default=None)
        if node.stage is not None and node.driven:
            if best is not None and node.stage.kind != "lookup":
                node.stage.carrier, node.stage.pooling = best
            carried[node] = node.stage, 1.0
        elif best is not None:
            carried[node] = best[0], best[1] * node.pooling
    return {node: stage for node, (stage, _) in carried.items()}


def find_cut(
    nodes: Sequence[Node], outputs: Sequence[Node], gradients: Mapping[str, float]
) -> Stage | None:
    """The last layer that cannot learn, if no path from input to output avoids all such layers."""
    open_paths: set[Node] = set()
    cuts: dict[Node, Stage] = {}
    for node in nodes:
        stage = node.stage
        peaks = [gradients[name] for name in (stage.weights if stage else ()) if name in gradients]
        if stage and stage.is_layer and stage.driven and stage.recorded and set(peaks) == {0}:
            cuts[node] = stage
        elif node.operation == "input" or not open_paths.isdisjoint(node.parents):
            open_paths.add(node)
        elif earlier := [cuts[parent] for parent in node.parents if parent in cuts]:
            cuts[node] = earlier[0]
    if not open_paths.isdisjoint(outputs):
        return None
    return next((cuts[node] for node in outputs if node in cuts), None)


def summarise(stages: Sequence[Stage]) -> list[LayerSignal]:
    """One row for each layer, from the first call in which it took a signal."""
    chosen: dict[str, Stage] = {}
    for stage in stages:
        earlier = chosen.get(stage.name)
        if stage.is_layer and (earlier is None or (stage.driven and not earlier.driven)):
            chosen[stage.name] = stage
    return [
        LayerSignal(name, title_of(s.activation), *s.outgoing, s.inactive, s.gradient)
        for name, s in chosen.items()
    ]


def title_of(activation: str | None) -> str | None:
    return ACTIVATIONS[activation].title if activation in ACTIVATIONS else activation
