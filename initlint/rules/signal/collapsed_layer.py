"""A hidden layer that is zero, or nearly so, and leaves the next layer without a signal.

A zero start is right for a head, the end of a residual branch, a modulation, or one factor of a
product. The probe tells these apart from a hidden layer by what the next layer really receives,
whatever the layers are called.
"""

from __future__ import annotations

from collections.abc import Iterator

from initlint.rules.signal import Fault
from initlint.rules.signal._excuses import starved_by, tensors_by_name
from initlint.rules.signal._stacks import mend
from initlint.runtime.trace import Trace
from initlint.thresholds import signal as limits
from initlint.weights.checkpoint import Checkpoint

ORDER = 10
BAD = """\
model = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 8))
nn.init.zeros_(model[0].weight)"""
GOOD = """\
model = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 8))
nn.init.zeros_(model[2].weight)"""


def check(trace: Trace, checkpoint: Checkpoint) -> Iterator[Fault]:
    for name, stages in trace.calls.items():
        tensor = checkpoint.fact(tensors_by_name)[name]
        if not tensor.is_weight or (tensor.declared and not tensor.rejection):
            continue
        seen = tensor.stats
        faint = seen.zero or (tensor.is_layer and tensor.ratio < limits.FAINT)
        if faint and (starved := starved_by(stages[0], trace)):
            state = "is all zero" if seen.zero else f"has std {seen.std:.2g}"
            message = (
                f"{state}, so `{starved.name}` gets {'' if seen.zero else 'next to '}no signal."
            )
            yield Fault("error", name, message, mend(stages[0]))
