"""Where the running model knows better than a guess from names and widths."""

from __future__ import annotations

import math

from initlint.findings import Finding
from initlint.runtime.trace import Stage, Trace
from initlint.thresholds import signal as limits
from initlint.thresholds import weights as weight_limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.names import Name
from initlint.weights.tensor import Tensor


def tensors_by_name(checkpoint: Checkpoint) -> dict[str, Tensor]:
    return {tensor.name: tensor for tensor in checkpoint.tensors}


def is_excused(finding: Finding, trace: Trace, checkpoint: Checkpoint) -> bool:
    tensor = checkpoint.fact(tensors_by_name)[str(finding.tensor)]
    stages = trace.calls.get(tensor.name)
    if not stages or tensor.rejection:
        return False
    if finding.rule in ("collapsed-layer", "invalid-norm"):
        fresh = checkpoint.stage != "trained" or not checkpoint.stage_declared
        return (
            fresh and tensor.name in trace.woken and _is_deliberate_zero(tensor, trace, checkpoint)
        )
    if finding.rule == "scale-mismatch" and tensor.is_layer:
        small_head = tensor.ratio < 1 and all(stage.last for stage in stages)
        return (small_head and checkpoint.stage != "trained") or _is_rescaled(tensor, stages[0])
    return False


def starved_by(stage: Stage, trace: Trace) -> Stage | None:
    """A later layer that gets no signal, though this one does."""
    if not (stage.incoming.signal > 0 or (stage.kind == "lookup" and stage.driven)):
        return None
    factor = stage.cofactor if stage.kind != "lookup" else None
    is_product = factor is not None and _has_gradient(stage, trace)
    followers = factor.followers if factor is not None and is_product else stage.followers
    return next((later for later in followers if later.incoming.signal == 0), None)


def _has_gradient(stage: Stage, trace: Trace) -> bool:
    return any((trace.gradients or {}).get(name) for name in stage.weights)


def _is_deliberate_zero(tensor: Tensor, trace: Trace, checkpoint: Checkpoint) -> bool:
    """It is the last layer, or it joins another signal in the same way in every block."""
    stages = trace.settled.calls.get(tensor.name, [])
    if any(starved_by(stage, trace) for stage in trace.calls[tensor.name]):
        return False
    if any(math.isnan(stage.outgoing.signal) for stage in trace.calls[tensor.name]):
        return False
    name = Name(tensor.name)
    peers = checkpoint.families[tensor.role, name.family] if name.block is not None else []
    return all(stage.last for stage in stages) or all(
        p.stats.zero for p in peers if p.name in trace.calls
    )


def _is_rescaled(tensor: Tensor, stage: Stage) -> bool:
    """It is scaled where it is used, as with an equalised learning rate, to a sound size."""
    used = stage.factor * (tensor.stats.rms if stage.computed_rms is None else stage.computed_rms)
    change = used / tensor.stats.rms
    sound = weight_limits.MIN_FRESH_RATIO < change * tensor.ratio < weight_limits.MAX_FRESH_RATIO
    return sound and not 1 / limits.RESCALING < change < limits.RESCALING
