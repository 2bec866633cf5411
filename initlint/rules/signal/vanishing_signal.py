"""A signal that shrinks from layer to layer until the input no longer matters.

Signal means variation across the batch, since biases hold the plain RMS up while it dies. It is
followed along the strongest path to each output, so a faint side branch, a small head and
averaging over positions do not count. Losing 20,000× is a warning. Losing 500× over five layers
or more is a note: Adam copes, but plain SGD stalls.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from initlint.rules.signal import Fault
from initlint.rules.signal._stacks import Change, change_along, mend, output_stacks, times
from initlint.runtime.trace import Trace
from initlint.thresholds import signal as limits
from initlint.weights.checkpoint import Checkpoint

ORDER = 40
BAD = """\
model = nn.Sequential(*(m for _ in range(30) for m in (nn.Linear(64, 64), nn.ReLU())))"""
GOOD = """\
model = nn.Sequential(*(m for _ in range(30) for m in (nn.Linear(64, 64), nn.ReLU())))
for layer in model[::2]:
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")"""


def check(trace: Trace, checkpoint: Checkpoint) -> Iterator[Fault]:
    for stack in output_stacks(trace.awake):
        change = change_along(stack, "signal")
        if change is None or math.isinf(change.factor):
            continue
        # A zero that has just woken up is still small, and will grow.
        if change.abrupt and change.culprit.weight in trace.woken:
            continue
        vanished = change.factor > 1 / limits.VANISHED
        builds_up = not change.abrupt and change.layers >= limits.MIN_FADING_LAYERS
        if vanished or (builds_up and change.factor > 1 / limits.FADED):
            yield Fault(
                "warning" if vanished else "note",
                change.culprit.weight,
                _message(change),
                _remedy(change),
                change.suspects(trace.awake),
                not change.abrupt,
            )


def _message(change: Change) -> str:
    if change.abrupt:
        return f"is where the signal is lost: it ends {times(change.factor)} smaller."
    return (
        f"is where the signal starts to shrink: {times(change.factor)} over {change.layers} layers."
    )


def _remedy(change: Change) -> str:
    if change.abrupt:
        return f"{mend(change.culprit)} Start its bias at zero."
    if change.culprit.activation == "sigmoid":
        return "No scheme carries a signal through this many sigmoids. Use tanh or ReLU."
    return f"{mend(change.culprit)} Do so for the later layers too, or add norms or skips."
