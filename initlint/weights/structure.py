"""Where a layer sits in its network, as far as names and widths can tell.

A checkpoint keeps no graph and not even an order, so a layer "feeds" whichever takes its width.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from initlint.frameworks import tensor_names as known
from initlint.thresholds import weights as limits
from initlint.weights.tensor import LAYERS, Tensor

# One output may be split this many ways: gated units, fused query, key and value.
SPLITS = (1, 2, 3)


def is_faint(tensor: Tensor) -> bool:
    """Zero, or too small to carry a signal."""
    return tensor.is_matrix and tensor.ratio < limits.MIN_FRESH_RATIO


def _is_named_end(layer: Tensor) -> bool:
    return layer.parsed.has(known.BRANCH_ENDS) or layer.parsed.own <= known.PLAIN_PROJECTIONS


class Group:
    """The widths that a set of layers takes and gives."""

    def __init__(self, layers: Iterable[Tensor]) -> None:
        self.layers = list(layers)
        self.takes = Counter(layer.axes.inputs for layer in self.layers)
        self.gives = Counter(layer.axes.outputs for layer in self.layers)
        self.faint = [layer for layer in self.layers if is_faint(layer)]
        self.faint_takes = Counter(layer.axes.inputs for layer in self.faint)
        self.faint_inner = Counter(
            layer.axes.inputs
            for layer in self.faint
            if layer.axes.outputs <= layer.axes.inputs and not _is_named_end(layer)
        )
        self.live_gives = self.gives - Counter(layer.axes.outputs for layer in self.faint)
        self.live_takes = self.takes - self.faint_takes
        self.shapes = Counter(layer.stored.shape for layer in self.layers)

    def takers(self, layer: Tensor) -> int:
        """How many other layers could take this one's output."""
        inputs, outputs = layer.axes.inputs, layer.axes.outputs
        widths = {outputs // split for split in SPLITS if outputs % split == 0}
        return sum(self.takes[width] for width in widths) - (inputs in widths)

    def feeds(self, layer: Tensor) -> bool:
        """Whether a live layer could give this one its input."""
        return any(self.live_gives[layer.axes.inputs * split] for split in SPLITS)


class Structure:
    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._tensors = tensors
        self._layers = [t for t in tensors if t.role in LAYERS and t.layout is not None]
        self._members: dict[tuple[str, str | None], list[Tensor]] = defaultdict(list)
        self._groups: dict[tuple[str, str | None], Group] = {}
        # For each numbered series and input width, the last layer that takes it.
        self._last_taker: dict[tuple[str, int], int] = {}
        for layer in self._layers:
            name = layer.parsed
            for kind in ("family", "block", "parent", "series"):
                self._members[kind, getattr(name, kind)].append(layer)
            self._members["network", layer.stored.component].append(layer)
            if name.number is not None:
                key = name.series, layer.axes.inputs
                self._last_taker[key] = max(name.number, self._last_taker.get(key, -1))

    def _group(self, kind: str, layer: Tensor) -> Group:
        key = kind, layer.stored.component if kind == "network" else getattr(layer.parsed, kind)
        if key not in self._groups:
            self._groups[key] = Group(self._members[key])
        return self._groups[key]

    def may_start_at_zero(self, layer: Tensor) -> bool:
        """Whether gradients would reach this layer, and through it the rest, from a zero start."""
        network = self._group("network", layer)
        if layer.role == "recurrent" or len(network.faint) == len(network.layers) > 1:
            return False
        if self._is_factor(layer):
            return True
        if self._is_followed(layer):
            return self._in_zero_list(layer)
        return self.is_last(layer) or self.is_named_zero(layer) or self._ends_every_branch(layer)

    def is_named_zero(self, layer: Tensor) -> bool:
        """A ControlNet's outputs, which start at zero beside weights copied from a trained net."""
        name = layer.parsed
        return name.has(known.ZERO_BY_DESIGN) or (
            name.has(known.BRANCH_ENDS) and name.mentions(known.ZERO_BY_DESIGN)
        )

    def is_last(self, layer: Tensor) -> bool:
        name, network = layer.parsed, self._group("network", layer)
        if self._is_followed(layer) or layer.role == "recurrent":
            return False
        repeated = (
            name.block is not None and self._group("family", layer).shapes[layer.stored.shape] > 1
        )
        takers = network.takers(layer) + self._flattened_takers(layer)
        if self._is_named_head(layer):
            # In a head of several layers, only the one that no sibling takes from is last.
            parent = self._group("parent", layer)
            inner = name.parent and parent.takes[layer.axes.outputs] > (
                layer.axes.inputs == layer.axes.outputs
            )
            return (
                name.has(known.HEADS | known.TOP_LEVEL_HEADS)
                or not inner
                or self._ends_series(layer)
            )
        if repeated:
            return False
        if not takers:
            return True
        series = self._group("series", layer)
        if self._ends_series(layer) and takers == series.takers(layer):
            return True
        # A denoiser gives back the data's width, the narrowest, which only its first layer takes.
        narrowest = layer.axes.outputs == min(network.takes) < layer.axes.inputs
        alone = takers == network.gives[layer.axes.outputs] == 1
        return narrowest and alone and self._closes_loop(layer)

    def is_head(self, layer: Tensor) -> bool:
        """Surely an output of the network: last by name or number, not just by elimination."""
        ends_network = layer.parsed.block is None and (
            self._ends_series(layer) or not layer.parsed.parent
        )
        surely = self._is_named_head(layer) or ends_network
        return surely and self.is_last(layer) and not layer.parsed.mentions(known.POOLERS)

    def _is_named_head(self, layer: Tensor) -> bool:
        name = layer.parsed
        if name.mentions(known.ATTENTION) or name.mentions(known.POOLERS):
            return False
        return name.mentions(known.HEADS) or (
            name.block is None and name.has(known.TOP_LEVEL_HEADS)
        )

    def _ends_series(self, layer: Tensor) -> bool:
        series = self._group("series", layer)
        return layer.parsed.number is not None and len(series.layers) > 1 and series.feeds(layer)

    def _is_followed(self, layer: Tensor) -> bool:
        """A later layer of its numbered series takes its output: fc1 before fc2."""
        name, outputs = layer.parsed, layer.axes.outputs
        if name.number is None:
            return False
        widths = [outputs, *[outputs // 2] * (outputs % 2 == 0 and outputs > layer.axes.inputs)]
        return any(self._last_taker.get((name.series, w), -1) > name.number for w in widths)

    def _flattened_takers(self, layer: Tensor) -> int:
        if layer.role != "convolution" or layer.axes.outputs < limits.MIN_UNITS:
            return 0
        return sum(width % layer.axes.outputs == 0 for width in self._linear_inputs)

    @cached_property
    def _linear_inputs(self) -> set[int]:
        return {layer.axes.inputs for layer in self._layers if layer.role == "linear"}

    @cached_property
    def _width_graph(self) -> dict[int, set[int]]:
        graph = defaultdict(set)
        for layer in self._layers:
            graph[layer.axes.inputs].add(layer.axes.outputs)
        return graph

    def _closes_loop(self, layer: Tensor) -> bool:
        reached, frontier = set(), {layer.axes.outputs}
        while frontier:
            reached |= frontier
            frontier = set().union(*(self._width_graph.get(w, ()) for w in frontier)) - reached
        return layer.axes.inputs in reached and not layer.parsed.mentions(known.ENCODERS)

    def _is_factor(self, layer: Tensor) -> bool:
        """One of two thin, bias-free siblings whose product is a low-rank update."""
        inner, outer = sorted((layer.axes.inputs, layer.axes.outputs))
        if layer.bias is not None or inner > limits.MAX_FACTOR_SHARE * outer:
            return False
        siblings = self._group("parent", layer).layers
        return 1 < len(siblings) <= limits.MAX_FACTOR_SIBLINGS and any(
            other.bias is None
            and not is_faint(other)
            and inner <= limits.MAX_FACTOR_RANK
            and self._width_uses[inner]
            < self._width_uses[outer] + (len(siblings) == 2 and not self._has_vectors)
            and (other.axes.outputs if inner == layer.axes.inputs else other.axes.inputs) == inner
            for other in siblings
        )

    @cached_property
    def _has_vectors(self) -> bool:
        return any(tensor.role in ("gain", "bias") for tensor in self._tensors)

    @cached_property
    def _width_uses(self) -> Counter[int]:
        """How many kinds of tensor have each width. A residual stream's is the commonest."""
        uses = {
            (tensor.parsed.family, width)
            for tensor in self._tensors
            if tensor.role != "bias"
            for width in tensor.stored.shape[:2]
        }
        return Counter(width for _, width in uses)

    def _in_zero_list(self, layer: Tensor) -> bool:
        """A list of square projections, all zero, beside a larger live network: side outputs."""
        family, network = self._group("family", layer), self._group("network", layer)
        square = family.takes == family.gives and layer.axes.inputs == layer.axes.outputs
        listed = layer.parsed.block is None and layer.parsed.series.endswith(".")
        outnumbered = len(network.layers) - len(network.faint) >= 2 * len(family.layers)
        all_faint = len(family.faint) == len(family.layers)
        return all_faint and listed and ((square and outnumbered) or self.is_named_zero(layer))

    def _ends_every_branch(self, layer: Tensor) -> bool:
        name, family = layer.parsed, self._group("family", layer)
        if name.block is None and name.series.endswith(".") and self._in_zero_list(layer):
            return True
        if name.block is not None and len(family.faint) < len(family.layers):
            return False
        # A layer found in one block only is no pattern, unless its namesakes are zero too.
        lone = len(family.layers) == 1 and name.block is not None and self._block_count > 1
        told = _is_named_end(layer) or name.mentions(known.MODULATIONS)
        if lone and not told and self._faint_names[name.own] == 1:
            return False
        return self.could_end_branch(layer)

    @cached_property
    def _block_count(self) -> int:
        return len({layer.parsed.block for layer in self._layers} - {None})

    @cached_property
    def _faint_names(self) -> Counter[frozenset[str]]:
        return Counter(layer.parsed.own for layer in self._layers if is_faint(layer))

    def could_end_branch(self, layer: Tensor) -> bool:
        """Whether it is placed to end a residual branch or a modulation, or to be a lone query."""
        name, inputs, outputs = layer.parsed, layer.axes.inputs, layer.axes.outputs
        if self._is_followed(layer) or name.has(known.FUSED) or layer.role == "recurrent":
            return False
        if name.mentions(known.MODULATIONS):
            return True
        named_end = _is_named_end(layer)
        if name.block is None and not named_end and not name.mentions(known.BRANCHES):
            return False
        block = self._group("block" if name.block is not None else "parent", layer)
        if len(block.faint) == len(block.layers):
            return False
        if named_end and block.feeds(layer):
            return True
        # Two zero siblings on one input, such as query and key, block each other's gradient.
        if outputs <= inputs and self._group("parent", layer).faint_inner[inputs] > is_faint(layer):
            return False
        if not self._group("network", layer).takers(layer):
            return True  # A router or a gate: no layer reads it.
        uses = self._width_uses
        inward = (uses[outputs], -outputs) < (uses[inputs], -inputs)
        if inward and block.takes[outputs] and layer.role != "convolution":
            # It opens a hidden layer, unless that width is a modulation's by coincidence.
            return False
        modulates = any(outputs % width == 0 for width in block.live_gives + block.live_takes)
        return modulates and (block.feeds(layer) or not block.takes[outputs] or inputs == outputs)
