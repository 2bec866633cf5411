"""Where the running model knows better than a guess from names and widths."""

from __future__ import annotations

import math

from initlint.findings import Finding
from initlint.runtime.trace import Stage, Trace
from initlint.thresholds import signal as limits
from initlint.thresholds import weights as weight_limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.tensor import Tensor


def is_excused(finding: Finding, trace: Trace, checkpoint: Checkpoint) -> bool:
    tensor = checkpoint.by_name[str(finding.tensor)]
    if tensor.name in trace.overwritten:
        return True
    if finding.rule == "untrained-layer":
        # A new head on a pretrained body is how fine-tuning starts.
        return not checkpoint.stage_declared
    stages = trace.calls.get(tensor.name)
    # A recurrent layer feeds itself, inside one call that the trace cannot see into.
    if not stages or tensor.rejection or tensor.role == "recurrent":
        return False
    fresh = checkpoint.stage != "trained"
    if finding.rule in ("collapsed-layer", "invalid-norm"):
        # A new head on a pretrained body starts at zero too.
        may_be_new = fresh or not checkpoint.stage_declared
        return may_be_new and _is_deliberate_zero(tensor, trace, checkpoint)
    if finding.rule == "scale-mismatch" and tensor.is_layer:
        small = fresh and tensor.ratio < weight_limits.MIN_FRESH_RATIO
        learns = bool((trace.settled.gradients or {}).get(tensor.name))
        small_head = fresh and tensor.ratio < 1 and all(stage.last for stage in stages)
        if small_head or (small and learns and _may_be_faint(tensor, trace, checkpoint)):
            return True
        # SIREN's first layer sets its frequencies, and is unlike the others by design.
        periodic = stages[0].activation == "sin" and stages[0].carrier is None
        return periodic or _is_rescaled(tensor, stages[0])
    return False


def starved_by(stage: Stage, trace: Trace) -> Stage | None:
    """The later layer that gets next to no signal because this one is zero or faint."""
    given = 1.0 if stage.kind == "lookup" and stage.driven else stage.incoming.signal
    if not given > 0 or stage.outgoing.signal > limits.FAINT * given:
        return None
    followers = stage.followers
    learns = any((trace.gradients or {}).get(name) for name in stage.weights)
    if stage.cofactor is not None and stage.kind != "lookup" and learns:
        followers = [f for f in followers + stage.cofactor.followers if f is not stage.cofactor]
    # A norm on the way makes up for some of the loss, but not for the gradient's.
    starved = (
        f for f in followers if f.incoming.signal < limits.FAINT * given or f in stage.dependants
    )
    return next(starved, None)


def _is_deliberate_zero(tensor: Tensor, trace: Trace, checkpoint: Checkpoint) -> bool:
    if tensor.name in trace.woken:
        return _may_be_faint(tensor, trace, checkpoint)
    # A NaN from elsewhere leaves no gradient to go by.
    last = all(stage.last for stage in trace.calls[tensor.name])
    return last and tensor.stats.zero and not all(output.finite for output in trace.outputs)


def _may_be_faint(tensor: Tensor, trace: Trace, checkpoint: Checkpoint) -> bool:
    """It is the last layer, or it joins another signal, as small as in every other such block."""
    stages, name = trace.calls[tensor.name], tensor.parsed
    if any(math.isnan(stage.outgoing.signal) or starved_by(stage, trace) for stage in stages):
        return False
    if name.block is None or all(stage.last for stage in stages):
        return True
    return all(
        peer.stats.rms <= weight_limits.PEER_FACTOR["init"] * tensor.stats.rms
        for peer in checkpoint.families[tensor.role, name.family]
        if peer.name in trace.calls
        if bool(trace.calls[peer.name][0].followers) == bool(stages[0].followers)
    )


def _is_rescaled(tensor: Tensor, stage: Stage) -> bool:
    """It is scaled where it is used, as with an equalised learning rate, to a sound size."""
    used = stage.factor * (tensor.stats.rms if stage.computed_rms is None else stage.computed_rms)
    change = used / tensor.stats.rms
    sound = weight_limits.MIN_FRESH_RATIO < change * tensor.ratio < weight_limits.MAX_FRESH_RATIO
    return sound and not 1 / limits.RESCALING < change < limits.RESCALING
