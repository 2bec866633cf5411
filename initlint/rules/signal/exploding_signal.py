"""A signal or a gradient that grows from layer to layer.

Growth compounds: thirty layers that each double the signal multiply it by a billion. It is
reported at 10,000×, or at 100× where a fresh stack builds up to that, as residual blocks without
norms do. Gradients can grow on their way back while the signal holds, as in a deep stack of batch
norms with no skip connections.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

from initlint.rules.signal import Fault
from initlint.rules.signal._stacks import Change, change_along, mend, output_stacks, times
from initlint.runtime.trace import Stage, Trace
from initlint.thresholds import signal as limits
from initlint.weights.checkpoint import Checkpoint

ORDER = 30
BAD = """\
model = nn.Sequential(*(nn.Linear(64, 64) for _ in range(30)))
for layer in model:
    nn.init.kaiming_normal_(layer.weight)"""
GOOD = """\
model = nn.Sequential(*(nn.Linear(64, 64) for _ in range(30)))
for layer in model:
    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")"""


def check(trace: Trace, checkpoint: Checkpoint) -> Iterator[Fault]:
    if change := _growth(trace, checkpoint):
        culprit = change.culprit
        remedy = mend(culprit)
        if change.abrupt:
            message = f"makes the signal {times(change.factor)} larger."
        else:
            message = (
                f"is where the signal starts to grow: {times(change.factor)} over "
                f"{change.layers} layers."
            )
            remedy += " In residual blocks, add norms or start each branch's last layer at zero."
        yield Fault(
            "warning" if change.factor < limits.EXPLODED else "error",
            culprit.weight,
            message,
            remedy,
            change.suspects(trace),
            of_stack=not change.abrupt,
        )
    else:
        for stack in output_stacks(trace.settled):
            yield from _gradient_growth([stage for stage in stack if stage.is_layer])


def _growth(trace: Trace, checkpoint: Checkpoint) -> Change | None:
    finite = [s for s in trace.stages if s.driven and math.isfinite(s.outgoing.rms)]
    if not finite:
        return None
    loudest = change_along(max(finite, key=lambda stage: stage.outgoing.rms).stack(), "rms")
    # Trained models keep a few huge activations, which their norms absorb.
    if checkpoint.stage != "trained" and loudest and loudest.factor > limits.EXPLODED:
        return loudest
    for stack in output_stacks(trace):
        change = change_along(stack, "rms")
        builds_up = change and not change.abrupt and checkpoint.stage != "trained"
        limit = limits.FRESH_GROWTH if builds_up else limits.EXPLODED
        if change and limit < change.factor < math.inf:
            return change
    return None


def _gradient_growth(layers: list[Stage]) -> Iterator[Fault]:
    # How much the result moves when a layer's output changes by a given share of itself.
    sizes = {s: s.gradient * s.outgoing.rms * math.sqrt(s.size) for s in layers}
    heights = {stage: math.log(size) for stage, size in sizes.items() if 0 < size < math.inf}
    if len(heights) < limits.MIN_FADING_LAYERS:
        return
    ordered = list(heights.values())
    growth = ordered[0] - ordered[-1]
    steepest = max(earlier - later for earlier, later in pairwise(ordered))
    if growth > math.log(limits.EXPLODED) and steepest < limits.ABRUPT_SHARE * growth:
        yield Fault(
            "warning",
            next(iter(heights)).weight,
            f"gets a gradient that has grown {times(math.exp(growth))} on its way back through "
            f"{len(heights)} layers.",
            "Add skip connections, or use fewer layers or smaller weights.",
            [name for stage in layers for name in stage.weights],
        )
