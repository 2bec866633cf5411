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
    # The bias of a layer of width zero is rightly empty.
    lone_bias = tensor.parsed.leaf == "bias" and tensor not in checkpoint.fact(_of_zero_width)
    if tensor.stored.size or not (weight or lone_bias):
        return None
    message = f"has no elements (shape {list(tensor.stored.shape)})."
    # A placeholder loses its shape; a lone layer of width zero was probably configured so.
    configured = len(tensor.stored.shape) > 1 and len(checkpoint.fact(_of_zero_width)) == 1
    if configured and (tensor.role, tensor.parsed.family) not in checkpoint.families:
        return Fault("note", message, "Remove the layer, unless a width of zero is intended.")
    return Fault(
        "error",
        message,
        "Gather sharded parameters before saving; for ZeRO-3, set "
        "`stage3_gather_16bit_weights_on_model_save` or run `zero_to_fp32.py`.",
    )


def _of_zero_width(checkpoint: Checkpoint) -> dict[Tensor, Tensor]:
    """Each empty matrix that kept its axes, by its bias if it has one."""
    empty = (t for t in checkpoint.tensors if not t.stored.size and len(t.stored.shape) > 1)
    return {tensor.bias or tensor: tensor for tensor in empty}
