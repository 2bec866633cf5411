"""Weights far from the scale that their fans, or their peers, call for.

Fresh weights are held against their fans: an unscaled `randn`, a variance passed as a std, or a
factor on the wrong side. Layers that may start at zero may also start small. Training takes
healthy weights far from any scheme, so trained ones are held against the same layer in other
blocks, and against the rest of the file. Embeddings may have any scale.
"""

from __future__ import annotations

from collections import defaultdict

from initlint.frameworks import tensor_names as known
from initlint.rules.weights import Fault
from initlint.theory.schemes import SCHEMES
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.distributions import has_std
from initlint.weights.fit import is_round
from initlint.weights.peers import Peers, apart
from initlint.weights.stage import share, voters
from initlint.weights.tensor import Tensor

ORDER = 70
BAD = "nn.init.normal_(model[2].weight)"
GOOD = "nn.init.kaiming_normal_(model[2].weight)"

FRESH_REMEDY = "Scale it by its fans: `kaiming_normal_` before ReLU, `xavier_normal_` before tanh."
TRAINED_REMEDY = "Look for a quantisation scale that was not applied, or a bad merge or conversion."
VARIANCES = {"kaiming_normal": "Kaiming", "xavier_normal": "Xavier", "lecun_normal": "LeCun"}


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    if not (_scales_signal(tensor) or tensor.role == "gain") or not tensor.stats.rms > 0:
        return None
    if tensor.declared and not tensor.rejection:
        return None
    fresh = checkpoint.stage_of(tensor) == "init"
    if fresh and not SCHEMES.keys().isdisjoint(tensor.schemes):
        return None
    if fresh and tensor.is_layer and (fault := _against_fans(tensor, checkpoint)):
        return fault
    return _against_peers(tensor, checkpoint, fresh)


def _scales_signal(tensor: Tensor) -> bool:
    return tensor.is_layer and tensor.parsed.leaf not in known.NORMALISED_LEAVES


def _against_fans(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    seen, due, fan_in = tensor.stats, tensor.expected, tensor.axes.fans.fan_in
    calls_for = (
        f"fan-in {fan_in} calls for {due['kaiming_std']:.3g} (Kaiming) "
        f"or {due['xavier_std']:.3g} (Xavier)"
    )
    if scheme := checkpoint.fact(_variances_as_stds).get(tensor):
        message = f"has std {seen.rms:.3g}, which is {scheme}'s variance; {calls_for}."
        return Fault("warning", message, "Pass the square root of the variance as the std.")
    ratio = (
        seen.rms * min(fans.fan_in for fans in (tensor.axes.fans, *tensor.axes.other_fans)) ** 0.5
    )
    highest = limits.MAX_UNIT_NORMAL_RATIO if has_std(seen, 1.0) else limits.MAX_FRESH_RATIO
    too_large = ratio > highest and seen.rms > limits.MAX_CONVENTIONAL_STD
    too_small = (
        tensor.ratio < limits.MIN_FRESH_RATIO
        and not (seen.rms > limits.MIN_CHOSEN_STD and is_round(seen, tensor.schemes))
        and not checkpoint.structure.may_start_at_zero(tensor)
    )
    if too_large or too_small:
        return Fault("warning", f"has std {seen.rms:.3g} where {calls_for}.", FRESH_REMEDY)
    return None


def _variances_as_stds(checkpoint: Checkpoint) -> dict[Tensor, str]:
    """A round or depth-scaled std can equal a variance by chance, but not at two different fans."""
    matches = defaultdict(list)
    for tensor in filter(_scales_signal, checkpoint.tensors):
        if tensor.looks_drawn and tensor.ratio < limits.MAX_VARIANCE_AS_STD_RATIO:
            for name, title in VARIANCES.items():
                variance = SCHEMES[name].std(*tensor.axes.fans) ** 2
                if has_std(tensor.stats, variance) and not tensor.parsed.has(known.QUERIES):
                    matches[title].append((tensor, variance))
    found: dict[Tensor, str] = {}
    for title, pairs in matches.items():
        unexplained = {
            tensor
            for tensor, _ in pairs
            if not is_round(tensor.stats, tensor.schemes) and not _may_be_small(tensor, checkpoint)
        }
        variances = [variance for _, variance in pairs]
        repeated = unexplained and apart(min(variances), max(variances)) > limits.DIFFERENT_FANS
        for tensor, _ in pairs:
            if repeated or tensor in unexplained:
                found.setdefault(tensor, title)
    return found


def _may_be_small(layer: Tensor, checkpoint: Checkpoint) -> bool:
    return checkpoint.structure.is_last(layer) or checkpoint.structure.could_end_branch(layer)


def _layer_peers(checkpoint: Checkpoint) -> Peers:
    return Peers(list(filter(_scales_signal, checkpoint.tensors)))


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
    if own < usual and not gain and _is_still_growing(tensor, checkpoint, fresh):
        return None
    size = "larger" if own > usual else "smaller"
    return Fault(
        "warning",
        f"has RMS {own:.3g} where {whose} {usual:.3g}: {apart(own, usual):,.0f}× {size}.",
        FRESH_REMEDY if fresh and not gain else TRAINED_REMEDY,
    )


def _is_still_growing(layer: Tensor, checkpoint: Checkpoint, fresh: bool) -> bool:
    structure = checkpoint.structure
    if fresh or checkpoint.stage == "unknown":
        return structure.is_last(layer) or structure.may_start_at_zero(layer)
    return structure.may_start_at_zero(layer) and not checkpoint.fact(is_well_trained)


def is_well_trained(checkpoint: Checkpoint) -> bool:
    moved = share([not tensor.looks_drawn for tensor in voters(checkpoint.tensors)])
    return moved >= limits.WELL_TRAINED_SHARE
