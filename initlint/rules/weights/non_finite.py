"""NaN or infinity outside a mask.

One such value spreads to every output. It comes from a run that diverged, or from a cast to
float16, which ends at 65,504. Minus infinity in an attention mask is right, and so is an infinite
running minimum or maximum that has not seen data.
"""

from __future__ import annotations

from initlint.frameworks import tensor_names as known
from initlint.rules.weights import Fault
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.tensor import Tensor

ORDER = 20
BAD = 'model[2].weight[3, 5] = float("nan")'
GOOD = 'model.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(8))'


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    seen = tensor.stats
    extreme = tensor.role == "buffer" and not seen.nan and tensor.parsed.has(known.EXTREMES)
    if not seen.non_finite or tensor.role == "mask" or extreme:
        return None
    counts = {"NaN": seen.nan, "infinite": seen.non_finite - seen.nan}
    found = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    overflow = tensor.stored.dtype == "F16" and not seen.nan
    return Fault(
        "error",
        f"has {found} of {tensor.stored.size:,} values.",
        "Save it as bfloat16 or float32; float16 ends at 65,504."
        if overflow
        else "Go back to an earlier checkpoint, and look for the step that diverged.",
    )
