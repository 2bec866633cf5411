"""Following the signal along a stack of layers, to find where its trouble starts."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

from initlint.runtime.trace import Stage, Trace
from initlint.theory.activations import ACTIVATIONS
from initlint.thresholds import signal as limits

Quantity = Literal["rms", "signal"]
LARGEST_LOG = math.log(sys.float_info.max)


class Change(NamedTuple):
    """How much a quantity changes along a stack, and where."""

    factor: float
    culprit: Stage
    # From the culprit on.
    stages: Sequence[Stage]
    # It comes from the culprit alone, rather than building up over layers.
    abrupt: bool

    @property
    def layers(self) -> int:
        return sum(stage.is_layer for stage in self.stages)

    def suspects(self, trace: Trace) -> list[str]:
        return suspects_for(self.culprit, trace) if self.abrupt else []


def suspects_for(stage: Stage, trace: Trace) -> list[str]:
    """The weights before it, and those whose outputs it is multiplied with."""
    partners = [s for s in trace.stages if not set(s.followers).isdisjoint(stage.followers)]
    return [name for other in stage.stack() + partners for name in other.weights]


def output_stacks(trace: Trace) -> list[list[Stage]]:
    carriers = dict.fromkeys(
        output.carrier for output in trace.outputs if output.carrier and output.finite
    )
    return [carrier.stack() for carrier in carriers]


def change_along(stack: Sequence[Stage], quantity: Quantity) -> Change | None:
    """The growth of the RMS, or the loss of signal, as a factor above 1.

    Both count from the stack's start or from 1, which is the size that norms and activations are
    made for, whichever makes the change smaller.
    """
    points = _points(stack, quantity)
    if len(points) < 2 or not 0 < points[0][0] < math.inf:
        return None
    direction = 1 if quantity == "rms" else -1
    start = max(direction * math.log(points[0][0]), 0)
    heights = [(direction * math.log(v) - start, stage) for v, stage in points if 0 < v < math.inf]
    total = heights[-1][0]
    if quantity == "signal" and points[-1][0] == 0 and total < -math.log(limits.VANISHED):
        culprit = points[max(i for i, (value, _) in enumerate(points) if value > 0) + 1][1]
        return Change(math.inf, culprit, stack[stack.index(culprit) :], True)
    if total <= 0:
        return None
    sound = max(index for index, (height, _) in enumerate(heights) if height <= 0)
    steps = dict.fromkeys((stage for _, stage in heights[sound + 1 :]), 0.0)
    for (earlier, _), (later, stage) in pairwise(heights):
        if stage in steps:
            steps[stage] += later - earlier
    largest = max(steps, key=steps.__getitem__)
    abrupt = steps[largest] > limits.ABRUPT_SHARE * total
    typical = limits.NOTABLE_SHARE * median(map(abs, steps.values()))
    notable = (stage for stage, step in steps.items() if stage.is_layer and step > typical)
    culprit = largest if abrupt else next(notable, largest)
    return Change(math.exp(min(total, LARGEST_LOG)), culprit, stack[stack.index(culprit) :], abrupt)


def _points(stack: Sequence[Stage], quantity: Quantity) -> list[tuple[float, Stage]]:
    """Each value, with the stage that led to it: an activation counts with the layer before it."""
    points, pooling = [], 1.0
    for stage in stack:
        pooling *= max(stage.pooling, 1) if quantity == "rms" else min(stage.pooling, 1)
        for level, cause in ((stage.incoming, stage.carrier or stage), (stage.outgoing, stage)):
            if not math.isnan(value := getattr(level, quantity)):
                points.append((value / pooling, cause))
    # A head may be as small as it likes.
    if quantity == "signal" and len(points) > 1 and points[-1][0] < points[-2][0]:
        points.pop()
    return points


def times(factor: float) -> str:
    return f"{factor:,.0f}×" if factor < limits.EXPLODED else f"{factor:.0e}×"


def mend(stage: Stage) -> str:
    """The init that suits this layer and its activation."""
    if not stage.is_layer:
        return "Start gains at 1."
    if stage.kind == "lookup":
        return "Draw it with `normal_`."
    activation = ACTIVATIONS.get(stage.activation or "", ACTIVATIONS["linear"])
    if activation.family == "xavier":
        scheme, call = "xavier_uniform", f'gain=calculate_gain("{activation.nonlinearity}")'
    else:
        scheme, call = "kaiming_normal", f'nonlinearity="{activation.nonlinearity}"'
    return f"Use `{scheme}_(..., {call})`."
