"""Where a layer sits in its network, as far as names and widths can tell."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Literal

from initlint.frameworks import tensor_names as known
from initlint.thresholds import weights as limits
from initlint.weights.names import words_in
from initlint.weights.tensor import LAYERS, Tensor
from initlint.weights.widths import Group, is_faint, is_named_end

Grouping = Literal["network", "top", "block", "parent", "family", "series"]


class Structure:
    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._tensors = tensors
        self._layers = [t for t in tensors if t.role in LAYERS and t.layout is not None]
        self._members: dict[str, dict[object, list[Tensor]]] = {}
        self._groups: dict[tuple[str, object], Group] = {}

    def group(self, grouping: Grouping, layer: Tensor) -> Group:
        """The layers that share this one's network, top module, block, parent, family or series."""
        if grouping not in self._members:
            members = self._members[grouping] = defaultdict(list)
            for member in self._layers:
                for place in _places(grouping, member):
                    members[place].append(member)
        key = grouping, _places(grouping, layer)[-1]
        if key not in self._groups:
            self._groups[key] = Group(self._members[grouping][key[1]])
        return self._groups[key]

    def may_start_at_zero(self, layer: Tensor) -> bool:
        """Whether gradients would reach this layer, and through it the rest, from a zero start."""
        network = self.group("network", layer)
        if layer.role == "recurrent" or (network.all_faint and len(network.layers) > 1):
            return False
        return (
            self.is_last(layer)
            or is_named_zero(layer)
            or ((other := self.other_factor(layer)) is not None and not is_faint(other))
            or self._is_side_output(layer)
            or (self._is_faint_in_every_block(layer) and self.could_end_branch(layer))
        )

    def is_last(self, layer: Tensor) -> bool:
        """Whether it could be an output of the network."""
        if layer.role == "recurrent" or self._is_followed(layer):
            return False
        name, network = layer.parsed, self.group("network", layer)
        if _is_named_head(layer):
            # In a head of several layers, it is the one that no sibling takes from.
            inner = name.parent and self.group("parent", layer).takers(layer)
            return (
                not inner
                or name.has(known.HEADS | known.TOP_LEVEL_HEADS)
                or self._ends_series(layer)
            )
        is_alone = len(self.group("top", layer).layers) == 1
        if is_alone and not words_in(name.parts[0]).isdisjoint(known.OUTPUTS):
            return True
        takers, family = network.takers(layer), self.group("family", layer)
        twins = family.shapes[layer.stored.shape]
        if name.block is not None and twins > 1:
            return False
        if self._ends_series(layer) and takers == self.group("series", layer).takers(layer):
            return True
        if not takers:
            return twins <= limits.MOST_LIKE_HEADS or family.all_faint
        if network.exits == [layer] and network.block_count:
            return True
        # A denoiser gives back the data's width, the narrowest, which only its first layer takes.
        narrowest = layer.axes.outputs == min(network.takes) < layer.axes.inputs
        alone = takers == network.gives[layer.axes.outputs] == 1
        return (
            narrowest and alone and network.leads_back(layer) and not name.mentions(known.ENCODERS)
        )

    def is_head(self, layer: Tensor) -> bool:
        """Surely an output of the network: last by name or number, not just by elimination."""
        name = layer.parsed
        unread = not self.group("network", layer).takers(layer)
        on_top = name.block is None and (unread or self._ends_series(layer) or not name.parent)
        told = _is_named_head(layer) or (on_top and not name.mentions(known.POOLERS))
        return told and self.is_last(layer)

    def could_end_branch(self, layer: Tensor) -> bool:
        """Whether it is placed to end a residual branch or a modulation, or to be a lone query."""
        name, inputs, outputs = layer.parsed, layer.axes.inputs, layer.axes.outputs
        if self._is_followed(layer) or name.has(known.FUSED) or layer.role == "recurrent":
            return False
        if name.mentions(known.MODULATIONS) or _starts_from_bias(layer):
            return True
        block = self.group("parent" if name.block is None else "block", layer)
        if block.all_faint:
            return False
        # A gate learns through the live layer that it multiplies.
        if name.noun in known.GATES and block.live_gives[outputs]:
            return True
        fed = block.feeds(layer) or inputs == outputs
        if (is_named_end(layer) and fed) or self._ends_series(layer):
            return True
        # Two zero siblings on one input, such as query and key, block each other's gradient.
        siblings = self.group("parent", layer)
        if outputs <= inputs and siblings.faint_inner_takes[inputs] > is_faint(layer):
            return False
        if not self.group("network", layer).takers(layer):
            return True  # A router, a gate or a modulation: no layer reads it.
        # A branch opens from the stream's width onto a rarer one, and ends by coming back.
        uses = self._width_uses
        opens = (uses[outputs], -outputs) < (uses[inputs], -inputs)
        if opens and block.takes[outputs] and layer.role != "convolution":
            return False
        fits_stream = any(outputs % width == 0 for width in block.live_gives + block.live_takes)
        return fits_stream and (fed or not block.takes[outputs])

    def _is_followed(self, layer: Tensor) -> bool:
        """A later layer of its numbered series takes its output, or the gated half of it."""
        number, outputs = layer.parsed.number, layer.axes.outputs
        if number is None:
            return False
        gated = outputs % 2 == 0 and outputs > layer.axes.inputs
        highest = self.group("series", layer).highest_taker
        return any(highest.get(width, -1) > number for width in (outputs, outputs // (1 + gated)))

    def _ends_series(self, layer: Tensor) -> bool:
        series = self.group("series", layer)
        highest = layer.parsed.number == max(series.highest_taker.values())
        return highest and len(series.layers) > 1 and series.feeds(layer)

    def _is_faint_in_every_block(self, layer: Tensor) -> bool:
        name, network = layer.parsed, self.group("network", layer)
        told = is_named_end(layer) or name.mentions(known.MODULATIONS)
        # Blocks may have names in place of numbers: down.conv2, up.conv2.
        namesakes = 1 < network.faint_names[name.own] == network.names[name.own]
        if name.block is None:
            return told or namesakes or name.mentions(known.BRANCHES)
        # A layer found in one block of many is no pattern, unless its name says so.
        family = self.group("family", layer)
        return family.all_faint and (
            len(family.layers) > 1 or network.block_count == 1 or told or namesakes
        )

    def _is_side_output(self, layer: Tensor) -> bool:
        """One of a list of square projections, all zero, beside a larger live network."""
        name, family, network = (
            layer.parsed,
            self.group("family", layer),
            self.group("network", layer),
        )
        listed = name.block is None and name.series.endswith(".")
        square = family.takes == family.gives and layer.axes.inputs == layer.axes.outputs
        outnumbered = len(network.layers) - len(network.faint) >= 2 * len(family.layers)
        return listed and square and outnumbered and family.all_faint

    def other_factor(self, layer: Tensor) -> Tensor | None:
        """The sibling with which it makes a low-rank product, both being thin and bias-free."""
        inner, outer = sorted((layer.axes.inputs, layer.axes.outputs))
        siblings = self.group("parent", layer).layers
        # A wide MLP is thin too, but there the narrow width is the stream's, and the commoner.
        inside = layer.parsed.parent and self._width_uses[inner] <= self._width_uses[outer]
        if not inside or not _is_thin(layer) or len(siblings) > limits.MAX_FACTOR_SIBLINGS:
            return None
        first = inner == layer.axes.outputs
        partners = (t for t in siblings if (t.axes.inputs if first else t.axes.outputs) == inner)
        return next(filter(_is_thin, partners), None)

    @cached_property
    def _width_uses(self) -> Counter[int]:
        """How many kinds of tensor have each width. A residual stream's is the commonest."""
        kinds = (tensor for tensor in self._tensors if tensor.role != "bias")
        uses = {(t.parsed.family, width) for t in kinds for width in t.stored.shape[:2]}
        return Counter(width for _, width in uses)


def _places(grouping: Grouping, layer: Tensor) -> Sequence[object]:
    """The groups that hold a layer, with its own last."""
    name = layer.parsed
    if grouping == "block" and name.block:
        # A Sequential inside a block looks like a block itself.
        return list(accumulate(name.block.split("."), "{}.{}".format))
    if grouping == "top":
        return name.parts[:1]
    return [layer.stored.component if grouping == "network" else getattr(name, grouping)]


def _starts_from_bias(layer: Tensor) -> bool:
    """A gate that its bias holds open or shut, as in AlphaFold and highway networks."""
    bias = layer.bias.measured if layer.bias else None
    return bias is not None and bias.constant and bias.peak >= limits.MIN_GATE_BIAS


def _is_thin(layer: Tensor) -> bool:
    inner, outer = sorted((layer.axes.inputs, layer.axes.outputs))
    widest = min(limits.MAX_FACTOR_SHARE * outer, limits.MAX_FACTOR_RANK)
    return layer.bias is None and 1 < inner <= widest


def is_named_zero(layer: Tensor) -> bool:
    """A ControlNet's outputs, which start at zero beside weights copied from a trained net."""
    name = layer.parsed
    return name.has(known.ZERO_BY_DESIGN) or (
        name.has(known.BRANCH_ENDS) and name.mentions(known.ZERO_BY_DESIGN)
    )


def _is_named_head(layer: Tensor) -> bool:
    name = layer.parsed
    if name.mentions(known.ATTENTION | known.POOLERS):
        return False
    return name.mentions(known.HEADS) or (name.block is None and name.has(known.TOP_LEVEL_HEADS))
