"""Sets of layers, and the widths that they take and give.

A checkpoint keeps no graph and not even an order, so a layer "feeds" whichever takes its width.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from initlint.frameworks import tensor_names as known
from initlint.thresholds import weights as limits
from initlint.weights.tensor import Tensor

# One output may be split this many ways: gated units, fused query, key and value.
SPLITS = (1, 2, 3)


def is_faint(layer: Tensor) -> bool:
    """Zero, or too small to carry a signal."""
    return layer.is_matrix and layer.ratio < limits.MIN_FRESH_RATIO


def is_named_end(layer: Tensor) -> bool:
    return layer.parsed.has(known.BRANCH_ENDS) or layer.parsed.own <= known.PLAIN_PROJECTIONS


class Group:
    """A network, a block, the layers of one parent, a family, or a numbered series."""

    def __init__(self, layers: Sequence[Tensor]) -> None:
        self.layers = layers
        self.faint = [layer for layer in layers if is_faint(layer)]
        self.takes = Counter(layer.axes.inputs for layer in layers)
        self.gives = Counter(layer.axes.outputs for layer in layers)
        self.live_gives = self.gives - Counter(layer.axes.outputs for layer in self.faint)
        self.live_takes = self.takes - Counter(layer.axes.inputs for layer in self.faint)
        self.shapes = Counter(layer.stored.shape for layer in layers)

    @property
    def all_faint(self) -> bool:
        return len(self.faint) == len(self.layers)

    def takers(self, layer: Tensor) -> int:
        """How many other layers could take this one's output: whole, split or flattened."""
        inputs, outputs = layer.axes.inputs, layer.axes.outputs
        widths = {outputs // split for split in SPLITS if outputs % split == 0}
        if layer.role == "convolution" and outputs >= limits.MIN_UNITS:
            widths |= {width for width in self._linear_inputs if width % outputs == 0}
        return sum(self.takes[width] for width in widths) - (inputs in widths)

    def feeds(self, layer: Tensor) -> bool:
        """Whether a live layer could give this one its input."""
        return any(self.live_gives[layer.axes.inputs * split] for split in SPLITS)

    def leads_back(self, layer: Tensor) -> bool:
        """Whether some chain of layers leads from this one's output to its input."""
        reached, frontier = set(), {layer.axes.outputs}
        while frontier:
            reached |= frontier
            frontier = {after for width in frontier for after in self._steps[width]} - reached
        return layer.axes.inputs in reached

    @cached_property
    def highest_taker(self) -> dict[int, int]:
        """For each width, the highest number of a layer that takes it."""
        numbered = sorted((t.parsed.number or 0, t.axes.inputs) for t in self.layers)
        return {width: number for number, width in numbered[: 2 if self._is_gated else None]}

    @property
    def _is_gated(self) -> bool:
        """Llama's w1, w2, w3: the third runs beside the first, not after the second."""
        if len(self.layers) != 3 or self.layers[0].parsed.block is None:
            return False
        first, _, third = (layer.axes for layer in self.layers)
        return first == third and first.outputs > first.inputs

    @cached_property
    def exits(self) -> list[Tensor]:
        """The layers outside blocks that are not the first: one of them is the network's last."""
        return [layer for layer in self.layers if layer.parsed.block is None and self.feeds(layer)]

    @cached_property
    def faint_inner_takes(self) -> Counter[int]:
        """The input widths of faint layers that neither widen nor are named as ends."""
        inner = (t for t in self.faint if t.axes.outputs <= t.axes.inputs and not is_named_end(t))
        return Counter(layer.axes.inputs for layer in inner)

    @cached_property
    def faint_names(self) -> Counter[frozenset[str]]:
        return Counter(layer.parsed.own for layer in self.faint)

    @cached_property
    def names(self) -> Counter[frozenset[str]]:
        return Counter(layer.parsed.own for layer in self.layers)

    @cached_property
    def block_count(self) -> int:
        return len({layer.parsed.block for layer in self.layers} - {None})

    @cached_property
    def _linear_inputs(self) -> set[int]:
        return {layer.axes.inputs for layer in self.layers if layer.role == "linear"}

    @cached_property
    def _steps(self) -> dict[int, set[int]]:
        steps = defaultdict(set)
        for layer in self.layers:
            steps[layer.axes.inputs].add(layer.axes.outputs)
        return steps
