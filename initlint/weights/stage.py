"""Whether a checkpoint is fresh or trained."""

from __future__ import annotations

from collections.abc import Sequence

from initlint.theory.schemes import BOUND_PER_STD, SCHEMES, stds_for
from initlint.thresholds import weights as limits
from initlint.weights.distributions import has_std
from initlint.weights.tensor import Tensor

UNIFORM_SCHEMES = frozenset(s.name for s in SCHEMES.values() if s.distribution == "uniform")


def infer_stage(tensors: Sequence[Tensor]) -> str:
    sound = [t for t in tensors if t.measured and not t.stats.non_finite and not t.stats.huge]
    matrices = voters(sound)
    moved = share([has_moved(matrix) for matrix in matrices])
    gains = [t for t in sound if t.role == "gain" and not is_drawn_gain(t, matrices)]
    biases = [t.bias for t in (*matrices, *gains) if t.bias is not None and t.bias.measured]
    if not matrices and not gains:
        return "unknown"
    norms_moved = share([_norm_has_moved(gain) for gain in gains])
    if norms_moved >= limits.TRAINED_SHARE:
        return "trained"
    fine = (
        share([t.stats.epsilon < limits.FINE_EPSILON for t in matrices or gains])
        > limits.FRESH_SHARE
    )
    odd_norms = norms_moved > limits.ODD_NORMS_SHARE
    # Any optimiser step moves biases, and gains unless rounding hides it.
    telling_gains = bool(gains) and (fine or all(gain.bias is not None for gain in gains))
    unmoved_biases = share([bias.stats.constant for bias in biases]) > limits.TRAINED_SHARE
    unmoved_vectors = unmoved_biases or (telling_gains and not odd_norms)
    if moved >= limits.TRAINED_SHARE and not unmoved_vectors:
        return "trained"
    # A new adapter has a constant factor; one without was trained, on a base that was not.
    adapters = [tensor.stats.constant for tensor in sound if tensor.role == "adapter"]
    if moved > limits.FRESH_SHARE or odd_norms or (adapters and not any(adapters)):
        return "unknown"
    # A norm or two in a part that never ran cannot vouch for many matrices that look moved.
    vouched = unmoved_vectors and len(gains) + len(biases) >= moved * len(matrices)
    bounded = fine and share([has_intact_bound(t) for t in matrices]) >= limits.TRAINED_SHARE
    all_gains_drawn = not gains and any(tensor.role == "gain" for tensor in sound)
    return "init" if vouched or bounded or all_gains_drawn else "unknown"


def share(flags: Sequence[bool]) -> float:
    return sum(flags) / len(flags) if flags else 0.0


def voters(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The matrices whose values can show whether they were trained."""
    return [
        tensor
        for tensor in tensors
        if (tensor.is_layer or (tensor.is_matrix and tensor.role in ("embedding", "adapter")))
        and tensor.stats.size >= limits.MIN_STAGE_VALUES
        and tensor.stats.std > 0
    ]


def has_intact_bound(tensor: Tensor) -> bool:
    return not UNIFORM_SCHEMES.isdisjoint(tensor.schemes)


def overshoot(tensor: Tensor) -> float:
    """How far a once uniform tensor has spread past its bound, as a share of the bound."""
    return tensor.stats.peak / (BOUND_PER_STD * tensor.stats.rms) - 1


def has_moved(tensor: Tensor) -> bool:
    if not tensor.looks_drawn:
        return True
    # One step blurs a uniform's bound, long before its shape changes.
    seen, schemes = tensor.stats, tensor.schemes
    if schemes[0] in ("uniform", "trunc_normal") and seen.kurtosis < limits.UNIFORM_LIKE_KURTOSIS:
        return any(has_std(seen, std) for std in stds_for(*tensor.axes.fans).values())
    return False


def _norm_has_moved(gain: Tensor) -> bool:
    """A GAN's gains are drawn around 1, so where there is a bias, that decides."""
    if gain.bias is not None and gain.bias.measured is not None:
        return not gain.bias.stats.constant
    return not gain.stats.constant


def is_drawn_gain(gain: Tensor, matrices: Sequence[Tensor]) -> bool:
    """Drawn by the loop that drew the matrices: centred on zero, and with their std."""
    seen = gain.stats
    if not abs(seen.mean) < limits.CENTRED_GAIN * seen.std:
        return False
    if gain.bias is not None and gain.bias.measured and gain.bias.stats.constant:
        return True
    middle = matrices[len(matrices) // 2] if matrices else None
    return middle is not None and middle.looks_drawn and has_std(seen, middle.stats.std)
