"""Values that are leftover bytes.

`torch.empty`, `to_empty` and `skip_init` hand out whatever the memory last held. Read as floats,
old token ids are subnormal, and pixels or pointers spread over every exponent. Memory that last
held other weights looks healthy here; `initlint probe` finds that too.
"""

from __future__ import annotations

from initlint.rules.weights import Fault
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.tensor import Tensor

ORDER = 10
BAD = "model[2].weight.view(torch.uint8).random_()  # as torch.empty may leave it"
GOOD = "model[2].reset_parameters()"

SMALLEST_NORMAL = {"F16": 2.0**-14, "F64": 2.0**-1022}


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    seen, dtype = tensor.stats, tensor.stored.dtype
    if tensor.role == "mask" or (tensor.role == "variance" and seen.low >= 0 and dtype == "F16"):
        return None
    enough = limits.STRAY_SHARE_F16 * seen.size if dtype == "F16" else 0
    # Small integers, read as floats.
    subnormal = seen.low == 0 < seen.high < SMALLEST_NORMAL.get(dtype, 2.0**-126)
    if min(seen.huge, seen.tiny) > enough:
        sign = f"{seen.huge:,} huge values (to {seen.peak:.2g}) beside {seen.tiny:,} tiny ones"
    elif subnormal and (dtype != "F16" or tensor.is_weight):
        sign = f"only zeros and subnormal values (to {seen.high:.2g})"
    else:
        return None
    return Fault(
        "error",
        f"holds leftover memory: {sign}.",
        "Initialise or load it after `torch.empty`, `to_empty` or `skip_init`.",
    )
