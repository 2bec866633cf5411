"""A live model's tensors, described by the audit's own code."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from initlint.checkpoints.dtypes import FLOAT_TYPES, label_of
from initlint.checkpoints.stored import Array, StoredCheckpoint, StoredTensor
from initlint.config import Config
from initlint.frameworks import tensor_names as known
from initlint.runtime.gauges import local
from initlint.runtime.names import named_tensors
from initlint.runtime.ranks import Ranks
from initlint.runtime.shards import ShardedMeasure
from initlint.runtime.trace import Trace
from initlint.thresholds import signal as limits
from initlint.weights import expectations
from initlint.weights.checkpoint import Checkpoint, describe
from initlint.weights.measure import measure
from initlint.weights.names import Name
from initlint.weights.roles import ADAPTER_PART
from initlint.weights.tensor import LAYERS

NORMS = (nn.LayerNorm, nn.RMSNorm, nn.GroupNorm, nn.modules.batchnorm._NormBase)
MATRIX_ROLES = (
    ((nn.Embedding, nn.EmbeddingBag), "embedding"),
    ((nn.Linear, nn.MultiheadAttention), "linear"),
    ((nn.modules.conv._ConvNd,), "convolution"),
    ((nn.RNNBase, nn.RNNCellBase), "recurrent"),
)


def describe_weights(
    model: nn.Module, path: str, config: Config, trace: Trace, histograms: bool = False
) -> Checkpoint:
    """Roles come from the modules and from what `trace` saw. Notes equal shards in `trace`."""
    live, ranks = named_tensors(model), Ranks(model)
    owners = {
        id(tensor): module
        for module in reversed(list(model.modules()))
        for tensor in module.parameters(recurse=False)
    }
    tensors = [_stored(name, t, owners.get(id(t)), trace) for name, t in live.items()]
    model_type = getattr(getattr(model, "config", None), "model_type", None)
    stored = StoredCheckpoint(tensors, {"model_type": model_type})
    if ranks.sharded:
        sharded = ShardedMeasure(live, ranks, histograms)
        checkpoint = describe(path, stored, config.stage, sharded)
        trace.equal_shards = sharded.equal_shards
    else:
        checkpoint = describe(path, stored, config.stage, partial(measure, histograms=histograms))
    for tensor in checkpoint.tensors:
        if tensor.role in (*LAYERS, "embedding") and tensor.is_matrix:
            seen, shape = tensor.stats, tensor.stored.shape
            ones = seen.mean * seen.size / seen.high if seen.low == 0 < seen.high else math.inf
            # An identity is a pattern, not a draw, so it may repeat and leave blocks empty.
            if any(math.isclose(ones, units, rel_tol=1e-3) for units in shape[:2]):
                tensor.role = "buffer"
    if config.expect and tensors:
        expectations.apply(checkpoint, config.expect)
    return checkpoint


def _stored(name: str, tensor: Tensor, owner: nn.Module | None, trace: Trace) -> StoredTensor:
    dtype = label_of(str(tensor.dtype).removeprefix("torch."))
    if nn.parameter.is_lazy(tensor):
        return StoredTensor(name, (), dtype, None, "not built yet")
    stored = StoredTensor(name, tuple(tensor.shape), dtype, None)
    if tensor.is_meta:
        stored.skipped = "on the meta device"
    elif tensor.layout != torch.strided:
        stored.skipped = "sparse"
    elif dtype not in FLOAT_TYPES:
        stored.skipped = "complex" if tensor.is_complex() else "integers"
    else:
        stored.chunks = partial(_chunks, tensor)
        stored.storage = (local(tensor).data_ptr(), tensor.stride()) if tensor.numel() else None
        if owner is None:
            stored.role = _buffer_role(name, tensor)
        else:
            stored.role, stored.inputs_first = _role(name, tensor, owner, trace)
    return stored


def _chunks(tensor: Tensor, step: int) -> Iterator[Array]:
    flat = local(tensor).reshape(-1)
    wide = torch.float64 if tensor.dtype == torch.float64 else torch.float32
    for start in range(0, flat.numel(), step):
        yield flat[start : start + step].cpu().to(wide).numpy()


def _buffer_role(name: str, tensor: Tensor) -> str:
    if name.endswith("running_var"):
        return "variance"
    values = local(tensor).float()
    return "mask" if values.isinf().any() and not values.isnan().any() else "buffer"


def _role(
    name: str, tensor: Tensor, owner: nn.Module, trace: Trace
) -> tuple[str | None, bool | None]:
    """The role, and whether rows are inputs. None leaves either to the audit's reading."""
    parsed, calls = Name(name), trace.calls.get(name, [])
    if ADAPTER_PART.search(name) or parsed.leaf in known.MAGNITUDE_LEAVES:
        return None, None
    if isinstance(owner, NORMS):
        return {"weight": "gain", "bias": "bias"}.get(parsed.leaf), None
    if any(type(part).__name__ == "_Orthogonal" for part in owner.children()):
        # It holds reflections, not the matrix that they make.
        return "parameter", None
    if tensor.dim() < 2 or (not calls and "bias" in parsed.leaf):
        return None, None
    role = next((role for kinds, role in MATRIX_ROLES if isinstance(owner, kinds)), None)
    role = role if "weight" in parsed.leaf else None
    kinds = {call.kind for call in calls}
    if role == "embedding" or (role is None and kinds == {"lookup"}):
        fixed_order = name in trace.used and not any(call.driven for call in calls)
        return "position" if fixed_order or parsed.has(known.POSITIONS) else "embedding", False
    if role == "convolution" or "convolution" in kinds:
        return "buffer" if _is_fixed_filter(tensor) else "convolution", False
    if role is not None:
        return role, False
    if name in trace.used and name not in trace.multiplied and "gain" not in parsed.leaf:
        # Added or multiplied value by value, so it has no fans to answer to.
        return None if parsed.has(known.NORMS) else "parameter", None
    if "linear" not in kinds or tensor.dim() > 2:
        return None, None
    call, (rows, columns) = calls[0], tensor.shape
    inputs_first = None if rows == columns else call.width == rows
    if not tensor.requires_grad and parsed.leaf != "weight":
        return "parameter", inputs_first
    # Prototypes and learned queries also take products, and may have any scale.
    is_layer = call.activation not in (None, "softmax", "sin") or call.carrier or call.cofactor
    return "linear" if is_layer and call.activation != "softmax" else None, inputs_first


def _is_fixed_filter(kernel: Tensor) -> bool:
    """Frozen, narrow, and with a few values that repeat, as a random draw's do not."""
    if kernel.requires_grad or kernel.shape[1] > limits.MAX_FILTER_CHANNELS:
        return False
    values = local(kernel)
    different = torch.unique(values.abs()).numel()
    return bool(values.any()) and different <= min(values.numel() // 2, limits.MAX_FILTER_VALUES)
