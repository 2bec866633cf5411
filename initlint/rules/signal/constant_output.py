"""An output that is the same whatever the input.

The probe runs two different batches under one random state, so dropout and sampling do not pass
for a signal. A zero head gives a constant output too, but a trial step wakes it, and it passes.
The layer that is named is the one at which the signal ends, usually through dead or saturated
units.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from initlint.rules.signal import Fault
from initlint.rules.signal._stacks import change_along, mend, suspects_for
from initlint.runtime.trace import Trace
from initlint.runtime.wiring import title_of
from initlint.weights.checkpoint import Checkpoint

ORDER = 60
BAD = """\
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 8))
nn.init.constant_(model[0].bias, -10)"""
GOOD = """\
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 8))
nn.init.zeros_(model[2].weight)"""


def check(trace: Trace, checkpoint: Checkpoint) -> Iterator[Fault]:
    if any(output.finite and math.isnan(output.level.signal) for output in trace.outputs):
        remedy = "Pass the model its examples as tensors, so that the probe can vary them."
        yield Fault("note", None, "The signal was not measured.", remedy)
    output = trace.awake.constant_output
    if output is None or trace.deadlocked:
        return
    if output.carrier is None:
        message = "The output does not depend on the input."
        suspects = list(checkpoint.by_name)
        yield Fault("error", None, message, "Check that `forward` uses its input.", suspects)
        return
    stack = output.carrier.stack()
    change = change_along(stack, "signal")
    culprit = change.culprit if change and math.isinf(change.factor) else stack[-1]
    suspects = suspects_for(culprit, trace.awake) + suspects_for(output.carrier, trace.awake)
    cause, remedy = "", "Check what `forward` does with its result."
    if culprit.inactive == 1:
        cause = f"leaves every {title_of(culprit.activation)} after it flat, and "
        remedy = f"{mend(culprit)} Start its bias at zero."
    elif culprit.outgoing.signal == 0:
        remedy = mend(culprit)
    message = f"{cause}is where the signal ends: the output does not depend on the input."
    yield Fault("error", culprit.weight, message, remedy, suspects)
