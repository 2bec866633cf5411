"""What one forward and backward pass showed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from initlint.thresholds import signal as limits

# How a parameter meets the signal. "block" is several layers in one call, such as an LSTM.
Kind = Literal["linear", "convolution", "block", "lookup", "gain"]


@dataclass
class LayerSignal:
    """One weighted layer's output. Numbers that could not be measured are NaN."""

    name: str
    # The title of the activation that it feeds, such as "ReLU"; None if there is none.
    activation: str | None
    rms: float
    # The RMS of its variation across the batch.
    signal: float
    # The share of its units that are dead or saturated after the activation.
    inactive: float
    # The RMS of the gradient at its output.
    gradient: float


class Level(NamedTuple):
    rms: float = math.nan
    signal: float = math.nan


@dataclass(eq=False)
class Stage:
    """One call in which a weight multiplies the signal or is looked up by it."""

    name: str
    kind: Kind
    # The parameters that its weight was computed from, largest first.
    weights: tuple[str, ...]
    # Its input depends on the model's.
    driven: bool
    incoming: Level
    outgoing: Level
    # The values in its output, and the features or channels among them.
    size: int
    units: int
    # The features that it takes.
    width: int = 0
    # It ran with gradients enabled.
    recorded: bool = True
    # The RMS of the weight that was used, if that was computed and is not the parameter itself.
    computed_rms: float | None = None
    gradient: float = math.nan

    # A key of `theory.activations.ACTIVATIONS`, or else a title.
    activation: str | None = None
    inactive: float = 0.0
    # No norm, sum or factor lies between it and its activation.
    feeds_directly: bool = False
    # Its activation's result multiplies another signal.
    gates: bool = False
    in_normalised_block: bool = False
    # The product of the constants that its input and its output are multiplied by.
    factor: float = 1.0
    # No later layer takes its output.
    last: bool = False
    # The later layers that it reaches before it is added to another signal.
    followers: list[Stage] = field(default_factory=list, repr=False)
    # Those of them that take nothing else.
    dependants: list[Stage] = field(default_factory=list, repr=False)
    # The one that takes its output as it is, so that the two are factors of a product.
    cofactor: Stage | None = field(default=None, repr=False)
    # The earlier stage that gives it the strongest signal...
    carrier: Stage | None = field(default=None, repr=False)
    # ...and what averaging or summing over positions does to a signal on the way.
    pooling: float = 1.0

    @property
    def weight(self) -> str:
        return self.weights[0]

    @property
    def is_layer(self) -> bool:
        return self.kind != "gain"

    def stack(self) -> list[Stage]:
        """The stages that carry the signal from the model's input to this one, in order."""
        stages = [self]
        while (earlier := stages[-1].carrier) is not None:
            stages.append(earlier)
        return stages[::-1]


class Output(NamedTuple):
    level: Level
    size: int
    carrier: Stage | None

    @property
    def finite(self) -> bool:
        """Masked logits are left out of the level, so minus infinity does not count."""
        return math.isfinite(self.level.rms)

    @property
    def is_constant(self) -> bool:
        return self.level.signal <= limits.ROUNDING * self.level.rms


@dataclass
class Trace:
    # In the order in which they ran.
    layers: list[LayerSignal] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    # The parameters that the forward pass was seen to use, and those that it took products with.
    used: set[str] = field(default_factory=set)
    multiplied: set[str] = field(default_factory=set)
    # The largest gradient of each trainable parameter; None if no backward pass was possible.
    gradients: Mapping[str, float] | None = None
    # The last layer without a gradient, if every path from input to output has such a layer.
    cut: Stage | None = None

    # The zero parameters that trial steps moved, and the trace after those steps.
    woken: set[str] = field(default_factory=set)
    after_trial: Trace | None = None
    # Zero parameters that get no gradient, but would if they were drawn at random.
    deadlocked: set[str] = field(default_factory=set)

    # Tensors that nothing filled, each with the number of such values.
    unfilled: Mapping[str, int] = field(default_factory=dict)
    # Those of them that the forward pass writes to.
    overwritten: set[str] = field(default_factory=set)
    # Tensors that were still on the meta device.
    on_meta: list[str] = field(default_factory=list)
    # For each sharded tensor with copies: how many shards differ, and how many there are.
    equal_shards: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def settled(self) -> Trace:
        """The model as it is once deliberate zeros have woken up."""
        return self.after_trial or self

    @property
    def awake(self) -> Trace:
        """The latest trace with a signal in it. A trial skips that when it had one before."""
        measured = any(not math.isnan(output.level.signal) for output in self.settled.outputs)
        return self.settled if measured else self

    @property
    def constant_output(self) -> Output | None:
        """The main output, if it is constant though layers feed it, or if all the others are."""
        main = min(self.outputs, key=lambda output: output.size == 1, default=None)
        if main is None or not main.is_constant:
            return None
        # A loss may round to one value for two batches, so there its carrier has a say.
        if main.size == 1 and _responds(main.carrier):
            return None
        return main if main.carrier or all(output.is_constant for output in self.outputs) else None

    @cached_property
    def calls(self) -> dict[str, list[Stage]]:
        """The stages of each parameter."""
        calls: dict[str, list[Stage]] = {}
        for stage in self.stages:
            for name in stage.weights:
                calls.setdefault(name, []).append(stage)
        return calls


def _responds(stage: Stage | None) -> bool:
    return stage is not None and stage.outgoing.signal > 0 and stage.gradient != 0
