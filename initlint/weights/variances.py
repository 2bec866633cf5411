"""Layers whose std equals a scheme's variance: the square root was forgotten."""

from __future__ import annotations

from initlint.frameworks import tensor_names as known
from initlint.theory.schemes import stds_for
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.distributions import has_std
from initlint.weights.fit import is_round
from initlint.weights.tensor import Tensor

TITLES = {"kaiming_normal": "Kaiming", "xavier_normal": "Xavier", "lecun_normal": "LeCun"}


def variances_as_stds(checkpoint: Checkpoint) -> dict[Tensor, str]:
    """Each such layer, with the scheme's title."""
    # T5 gives its queries this std by design, in place of scaling the attention scores.
    small = [
        layer
        for layer in checkpoint.tensors
        if layer.scales_signal
        and layer.ratio < limits.MAX_VARIANCE_AS_STD_RATIO
        and not layer.parsed.has(known.QUERIES)
    ]
    found: dict[Tensor, str] = {}
    for name, title in TITLES.items():
        matches = [t for t in small if has_std(t.stats, stds_for(*t.axes.fans)[name] ** 2)]
        # A round std can equal a variance by chance, so it counts only beside others that do.
        odd = [layer for layer in matches if not is_round(layer.stats, layer.schemes)]
        if any(_is_telling(layer, checkpoint) for layer in odd):
            found = dict.fromkeys(matches if len(odd) > 1 else odd, title) | found
    return found


def _is_telling(layer: Tensor, checkpoint: Checkpoint) -> bool:
    """Its std is known closely, and it is not of the kinds that are scaled down on purpose."""
    structure = checkpoint.structure
    scaled_down = structure.is_last(layer) or structure.could_end_branch(layer)
    return layer.stats.size >= limits.MIN_TELLING_VALUES and not scaled_down
