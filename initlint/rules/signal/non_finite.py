"""An output or a gradient that is NaN or infinite, though the weights are finite.

The usual causes are float16 overflow, and dividing by or taking the root of something that starts
at zero. Minus infinity in an output is right, since it masks logits.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from initlint.rules.signal import Fault
from initlint.rules.signal._excuses import tensors_by_name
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
    if not all(output.finite for output in trace.outputs):
        yield _in_output(trace)
        return
    broken = [name for name, peak in (trace.gradients or {}).items() if not math.isfinite(peak)]
    if broken:
        # Gradients flow backwards, so the last layer to run is the first to go wrong.
        ran = [name for name in trace.calls if name in broken]
        message = "gets a gradient that is NaN or infinite."
        yield Fault("error", (ran or broken)[-1], message, REMEDY, checkpoint.fact(tensors_by_name))


def _in_output(trace: Trace) -> Fault:
    broken = next((s for s in trace.stages if not math.isfinite(s.outgoing.rms)), None)
    if broken is not None and (broken.kind == "lookup" or math.isfinite(broken.incoming.rms)):
        blamed, message = broken, "is the first layer to give NaN or infinity."
    else:
        ends = (output.carrier for output in trace.outputs if not output.finite)
        blamed = (broken and broken.carrier) or next(ends) or broken  # type: ignore[assignment]
        message = "is the last layer before the signal turns NaN or infinite."
    if blamed is None:
        return Fault("error", None, "The output is NaN or infinite.", REMEDY, trace.gradients or ())
    return Fault("error", blamed.weight, message, REMEDY, [*trace.used, *trace.calls])
