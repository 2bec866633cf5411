"""A hidden layer that leaves the next without a signal, or whose units can never differ.

A zero start is right for a head, the end of a residual branch, a modulation, or one factor of a
product. The probe tells these apart from a hidden layer by what the next layer really receives,
whatever the layers are called.
"""

from __future__ import annotations

from collections.abc import Iterator

from initlint.rules.signal import Fault
from initlint.rules.signal._excuses import starved_by
from initlint.rules.signal._stacks import mend
from initlint.runtime.trace import Trace
from initlint.thresholds import signal as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.tensor import LAYERS

ORDER = 10
BAD = """\
model = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 8))
nn.init.zeros_(model[0].weight)"""
GOOD = """\
model = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 8))
nn.init.zeros_(model[2].weight)"""


def check(trace: Trace, checkpoint: Checkpoint) -> Iterator[Fault]:
    tensors = checkpoint.by_name
    for name, (stage, *_) in trace.calls.items():
        tensor = tensors[name]
        if tensor.measured is None or tensor.is_as_declared:
            continue
        seen = tensor.stats
        faint = tensor.is_weight and (
            seen.zero or (tensor.is_layer and tensor.ratio < limits.FAINT)
        )
        if faint and (starved := starved_by(stage, trace)):
            state = "is all zero" if seen.zero else f"has std {seen.std:.2g}"
            message = f"{state}, so the signal does not reach `{starved.name}`."
            yield Fault("error", name, message, mend(stage))
        elif stage.units > 1 and stage.activation and stage.followers and not seen.zero:
            # With one input and one output these are vectors, which the weights rules pass.
            around = [tensor, tensor.bias, *(tensors[later.weight] for later in stage.followers)]
            if tensor.role in LAYERS and all(t.measured and t.stats.constant for t in around if t):
                message = f"is {seen.low:.3g} throughout, so its units can never differ."
                yield Fault("error", name, message, mend(stage))
