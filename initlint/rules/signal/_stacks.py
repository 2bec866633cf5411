"""Following the signal along a stack of layers, to find where its trouble starts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import median
from typing import Literal, NamedTuple

from initlint.runtime.trace import Stage, Trace
from initlint.theory.activations import ACTIVATIONS
from initlint.thresholds import signal as limits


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

    @property
    def suspects(self) -> list[str]:
        earlier = self.culprit.stack() if self.abrupt else []
        return [name for stage in earlier for name in stage.weights]


def output_stacks(trace: Trace) -> list[list[Stage]]:
    carriers = dict.fromkeys(
        output.carrier for output in trace.outputs if output.carrier and output.finite
    )
    return [carrier.stack() for carrier in carriers]


def change_along(stack: Sequence[Stage], quantity: Literal["rms", "signal"]) -> Change | None:
    """The growth of the RMS, or the loss of signal, as a factor above 1.

    Both count from the stack's start or from 1, which is the size that norms and activations are
    made for, whichever makes the change smaller. A head may be as small as it likes.
    """
    direction = 1 if quantity == "rms" else -1
    # Each value, with the stage that led to it: an activation counts with the layer before it.
    points: list[tuple[float, Stage]] = []
    pooling = 1.0
    for stage in stack:
        pooling *= stage.pooling if direction * math.log(stage.pooling) > 0 else 1
        before = stage.carrier or stage
        for level, cause in ((stage.incoming, before), (stage.outgoing, stage)):
            if not math.isnan(value := getattr(level, quantity)):
                points.append((value / pooling, cause))
    if quantity == "signal" and len(points) > 1 and points[-1][0] < points[-2][0]:
        points.pop()
    if len(points) < 2 or not 0 < points[0][0] < math.inf:
        return None
    start = max(direction * math.log(points[0][0]), 0)
    heights = [direction * math.log(v) - start for v, _ in points if 0 < v < math.inf]
    lost = quantity == "signal" and points[-1][0] == 0
    kept = [cause for value, cause in points if 0 < value < math.inf]
    total = heights[-1]
    if lost and total < -math.log(limits.VANISHED):
        culprit = points[max(i for i, (value, _) in enumerate(points) if value > 0) + 1][1]
        return Change(math.inf, culprit, stack[stack.index(culprit) :], True)
    if total <= 0:
        return None
    sound = max(index for index, height in enumerate(heights) if height <= 0)
    steps: dict[Stage, float] = {}
    for index in range(sound + 1, len(heights)):
        steps[kept[index]] = steps.get(kept[index], 0) + heights[index] - max(heights[index - 1], 0)
    largest = max(steps, key=steps.__getitem__)
    abrupt = steps[largest] > limits.ABRUPT_SHARE * total
    typical = median(step for step in steps.values() if step > 0)
    notable = (stage for stage, step in steps.items() if step > limits.NOTABLE_SHARE * typical)
    culprit = largest if abrupt else next((s for s in notable if s.is_layer), largest)
    return Change(math.exp(total), culprit, stack[stack.index(culprit) :], abrupt)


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
