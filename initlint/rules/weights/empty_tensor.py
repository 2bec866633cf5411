"""A weight with no elements.

DeepSpeed ZeRO-3 and FSDP leave empty placeholders on each rank, so a plain `state_dict()` saves a
file that looks complete and holds nothing. Empty buffers, such as device markers, are right.
"""

from __future__ import annotations

from initlint.rules.weights import Fault
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.tensor import LAYERS, Tensor

ORDER = 0
BAD = "model[2].weight.data = torch.empty(0)"
GOOD = 'model.register_buffer("device_marker", torch.empty(0))'


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    weight = tensor.role in LAYERS or tensor.role in ("adapter", "embedding", "gain")
    if tensor.stored.size or not (weight or tensor.parsed.leaf == "bias"):
        return None
    return Fault(
        "error",
        f"has no elements (shape {list(tensor.stored.shape)}).",
        "Gather sharded parameters before saving; for ZeRO-3, set "
        "`stage3_gather_16bit_weights_on_model_save` or run `zero_to_fp32.py`.",
    )
