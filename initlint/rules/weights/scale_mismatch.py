"""Weights far from the scale that their fans, or their peers, call for.

Fresh weights are held against their fans: an unscaled `randn`, a variance passed as a std, or a
factor on the wrong side. Layers that may start at zero may also start small. Training takes
healthy weights far from any scheme, so trained ones are held against the same layer in other
blocks, and against the rest of the file. Embeddings may have nearly any scale.
"""

from __future__ import annotations

from initlint.rules.weights import Fault
from initlint.theory.schemes import SCHEMES, stds_for
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.distributions import has_std
from initlint.weights.fit import is_even, is_round
from initlint.weights.peers import Peers, apart
from initlint.weights.stage import share, voters
from initlint.weights.tensor import Tensor
from initlint.weights.variances import variances_as_stds

ORDER = 70
BAD = "nn.init.normal_(model[2].weight)"
GOOD = "nn.init.kaiming_normal_(model[2].weight)"

FRESH_REMEDY = "Scale it by its fans: `kaiming_normal_` before ReLU, `xavier_normal_` before tanh."
TRAINED_REMEDY = "Look for a quantisation scale that was not applied, or a bad merge or conversion."


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    if not tensor.stats.rms > 0 or tensor.is_as_declared:
        return None
    if tensor.role in limits.MAX_RMS:
        return _against_reason(tensor, checkpoint)
    if not tensor.scales_signal and tensor.role != "gain":
        return None
    fresh = checkpoint.stage_of(tensor) == "init"
    if fresh and tensor.is_layer:
        low, high = limits.SENSIBLE_RATIOS
        if low < tensor.ratio < high or not SCHEMES.keys().isdisjoint(tensor.schemes):
            return None
        if fault := _against_fans(tensor, checkpoint):
            return fault
    return _against_peers(tensor, checkpoint, fresh)


def _against_reason(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    """For tables, adapters and biases, whose scale is their author's choice, within wide limits."""
    own, most = tensor.stats.rms, limits.MAX_RMS[tensor.role]
    if own > most and not tensor.stats.constant:
        return Fault(
            "warning", f"has RMS {own:.3g}; healthy ones stay below {most:g}.", TRAINED_REMEDY
        )
    if tensor.role != "embedding" or tensor.looks_drawn or not checkpoint.fact(_is_well_trained):
        return None
    usual = checkpoint.fact(_layer_peers).middle(tensor)
    if usual < limits.SMALL_HEAD_FACTOR * own:
        return None
    return Fault(
        "warning", f"has RMS {own:.3g} where the file's layers have {usual:.3g}.", TRAINED_REMEDY
    )


def _against_fans(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    seen, due, fan_in = tensor.stats, tensor.expected, tensor.axes.fans.fan_in
    calls_for = (
        f"fan-in {fan_in} calls for {due['kaiming_std']:.3g} (Kaiming) "
        f"or {due['xavier_std']:.3g} (Xavier)"
    )
    if scheme := checkpoint.fact(variances_as_stds).get(tensor):
        message = f"has std {seen.rms:.3g}, which is {scheme}'s variance; {calls_for}."
        return Fault("warning", message, "Pass the square root of the variance as the std.")
    too_large = _is_too_large(tensor) and not _is_drawn_as_table(tensor, checkpoint)
    too_small = (
        tensor.ratio < limits.MIN_FRESH_RATIO
        and not (seen.rms > limits.MIN_CHOSEN_STD and is_round(seen, tensor.schemes))
        and not checkpoint.structure.may_start_at_zero(tensor)
    )
    if too_large or too_small:
        return Fault("warning", f"has std {seen.rms:.3g} where {calls_for}.", FRESH_REMEDY)
    return None


def _is_too_large(layer: Tensor) -> bool:
    seen, fan_in = layer.stats, min(f.fan_in for f in (layer.axes.fans, *layer.axes.other_fans))
    before_norm = layer.role == "convolution" and layer.bias is None
    conventional = limits.MAX_STD_BEFORE_NORM if before_norm else limits.MAX_CONVENTIONAL_STD
    highest = limits.MAX_UNIT_NORMAL_RATIO if has_std(seen, 1.0) else limits.MAX_FRESH_RATIO
    # Image classifiers often draw their narrow head by fan-out.
    by_fan_out = limits.FAN_OUT_MARGIN * stds_for(*layer.axes.fans)["kaiming_normal_fan_out"]
    return seen.rms > max(conventional, by_fan_out, highest / fan_in**0.5)


def _table_stds(checkpoint: Checkpoint) -> dict[tuple[int, ...], float]:
    tables = [t for t in checkpoint.tensors if t.role == "embedding" and t.is_matrix]
    return {table.stored.shape: table.stats.rms for table in tables if table.stats.rms > 0}


def _is_drawn_as_table(layer: Tensor, checkpoint: Checkpoint) -> bool:
    """A head that is tied to the embedding, or drawn like it, as in T5."""
    std = checkpoint.fact(_table_stds).get(layer.stored.shape)
    return std is not None and has_std(layer.stats, std) and checkpoint.structure.is_last(layer)


def _layer_peers(checkpoint: Checkpoint) -> Peers:
    return Peers([tensor for tensor in checkpoint.tensors if tensor.scales_signal])


def _gain_peers(checkpoint: Checkpoint) -> Peers:
    return Peers([t for t in checkpoint.tensors if t.role == "gain" and t.measured is not None])


def _against_peers(tensor: Tensor, checkpoint: Checkpoint, fresh: bool) -> Fault | None:
    own, gain = tensor.stats.rms, tensor.role == "gain"
    peers = checkpoint.fact(_gain_peers if gain else _layer_peers)
    factor = limits.PEER_FACTOR["gain" if gain else "init" if fresh else "matrix"]
    whose = "its peers in other blocks have"
    usual = peers.in_family(tensor, factor)
    if usual is None and not gain and not fresh:
        whose = "the file's other layers have"
        usual = peers.in_file(tensor, limits.LONER_FACTOR, limits.LONER_MARGIN)
        huge = tensor.ratio > limits.MAX_TRAINED_RATIO and own > limits.MAX_TRAINED_STD
        if usual is None and huge:
            whose, usual = "its fan-in calls for", tensor.expected["kaiming_std"]
    if usual is None:
        return None
    # What may start at zero is small at init, and stays small through a short run.
    if own < usual and not gain and _is_still_growing(tensor, checkpoint, usual / own):
        return None
    size = "larger" if own > usual else "smaller"
    return Fault(
        "warning",
        f"has RMS {own:.3g} where {whose} {usual:.3g}: {apart(own, usual):,.0f}× {size}.",
        FRESH_REMEDY if fresh and not gain else TRAINED_REMEDY,
    )


def _is_still_growing(layer: Tensor, checkpoint: Checkpoint, shortfall: float) -> bool:
    last = checkpoint.structure.is_last(layer)
    if checkpoint.fact(_is_well_trained):
        return last and shortfall < limits.SMALL_HEAD_FACTOR
    return last or checkpoint.structure.may_start_at_zero(layer)


def _is_well_trained(checkpoint: Checkpoint) -> bool:
    uneven = share([not is_even(tensor.stats) for tensor in voters(checkpoint.tensors)])
    return checkpoint.stage == "trained" and uneven >= limits.WELL_TRAINED_SHARE
