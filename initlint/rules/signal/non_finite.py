"""An output or a gradient that is NaN or infinite, though the weights are finite.

The usual causes are float16 overflow, and dividing by or taking the root of something that starts
at zero. Minus infinity in an output is right, since it masks logits.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from initlint.rules.signal import Fault
from initlint.runtime.trace import Trace
from initlint.weights.checkpoint import Checkpoint

ORDER = 50
BAD = """\
model = nn.Sequential(nn.Linear(64, 8, bias=False))
model.register_forward_hook(lambda _, __, out: out / out.norm(dim=1, keepdim=True))
nn.init.zeros_(model[0].weight)"""
GOOD = """\
model = nn.Sequential(nn.Linear(64, 8, bias=False))
model.register_forward_hook(lambda _, __, out: out / out.norm(dim=1, keepdim=True))"""

REMEDY = (
    "Look there for overflow, or for a division, root or logarithm of zero or less. "
    "If the model needs inputs in some range, give it such inputs."
)


def check(trace: Trace, checkpoint: Checkpoint) -> Iterator[Fault]:
    suspects = checkpoint.by_name
    broken = [name for name, peak in (trace.gradients or {}).items() if not math.isfinite(peak)]
    if not all(output.finite for output in trace.outputs):
        yield Fault("error", *_source(trace), REMEDY, suspects)
    elif broken:
        # Gradients flow backwards, so the last layer to run is the first to go wrong.
        ran = [name for name in trace.calls if name in broken]
        message = "gets a gradient that is NaN or infinite."
        yield Fault("error", (ran or broken)[-1], message, REMEDY, suspects)


def _source(trace: Trace) -> tuple[str | None, str]:
    first = next((s for s in trace.stages if not math.isfinite(s.outgoing.rms)), None)
    if first is not None and (first.kind == "lookup" or math.isfinite(first.incoming.rms)):
        return first.weight, "is the first layer to give NaN or infinity."
    before = (first or next(output for output in trace.outputs if not output.finite)).carrier
    if before is None:
        return None, "The signal is NaN or infinite before it reaches any layer that was traced."
    return before.weight, "is the last layer before the signal turns NaN or infinite."
