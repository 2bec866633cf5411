"""A layer that is still at its init among trained ones.

It was left out of the optimiser, replaced after the optimiser was built, or missing from the
loaded weights. Freezing is common, so this is a note, except for an output head. Looking random is
no proof, since short training leaves layers looking so: it takes a bias that is still exactly
zero, or a uniform bound that is still sharp, while other layers have lost theirs.

With `--against BEFORE`, it is any layer that has not moved. That is a warning when nothing moved,
or when the config's `trainable` patterns name the layer.
"""

from __future__ import annotations

from typing import NamedTuple

from initlint.config import matches_tensor
from initlint.rules.weights import Fault
from initlint.theory.schemes import SCHEMES
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.fit import is_round
from initlint.weights.stage import has_intact_bound, has_moved, overshoot, share, voters
from initlint.weights.tensor import Tensor

ORDER = 140
DECLARED_BY_USER = True
BAD = "train(model, model[:-1].parameters())"
GOOD = "train(model, model.parameters())"

REMEDY = "Unless it is frozen on purpose, check that the optimiser has it and its weights loaded."


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    if tensor.change is not None and tensor.change.status in ("moved", "unmoved"):
        return _against_start(tensor, checkpoint)
    if checkpoint.stage == "init" or not tensor.is_layer or not tensor.looks_drawn:
        return None
    proof = _proof(tensor, checkpoint.fact(_progress))
    if proof is None:
        return None
    head = checkpoint.stage == "trained" and checkpoint.structure.is_head(tensor)
    return Fault(
        "warning" if head else "note",
        f"{'is an output head but ' if head else ''}still fits {tensor.schemes[0]} {proof}, "
        "while other layers have been trained.",
        REMEDY,
    )


def _anything_moved(checkpoint: Checkpoint) -> bool:
    learned = (t for t in checkpoint.tensors if t.role not in ("buffer", "variance", "mask"))
    return any(t.change is not None and t.change.status != "unmoved" for t in learned)


def _against_start(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    assert tensor.change is not None
    if tensor.change.status == "moved":
        return None
    declared = matches_tensor(tensor.name, checkpoint.trainable)
    layer = tensor.has_fans or tensor.is_weight
    if not layer and not (declared and tensor.name in checkpoint.trainable):
        return None
    message = f"has not moved from {checkpoint.before}"
    if not checkpoint.fact(_anything_moved):
        remedy = "Check that the optimiser steps, and that the trained model is the one saved."
        return Fault("warning", f"{message}, and nor has any other layer.", remedy)
    if declared:
        return Fault("warning", f"{message}, though it is declared trainable.", REMEDY)
    return Fault("note", f"{message}.", REMEDY)


class Progress(NamedTuple):
    """The shares of matrices and of biases that have moved, and the median overshoot."""

    matrices: float
    biases: float
    overshoot: float


def _progress(checkpoint: Checkpoint) -> Progress:
    matrices = voters(checkpoint.tensors)
    biases = [t for t in checkpoint.tensors if t.role == "bias" and t.measured is not None]
    drifts = sorted(overshoot(matrix) if has_moved(matrix) else 0.0 for matrix in matrices)
    return Progress(
        share([has_moved(matrix) for matrix in matrices]),
        share([not bias.stats.constant for bias in biases]),
        drifts[len(drifts) // 2] if drifts else 0.0,
    )


def _proof(layer: Tensor, others: Progress) -> str | None:
    bias, size = layer.bias, layer.stats.size
    measured_bias = bias is not None and bias.measured is not None
    if bias is not None and measured_bias and bias.stats.zero:
        trained = others.biases >= limits.TRAINED_SHARE and others.matrices > 0
        return "with a zero bias" if trained or others.matrices >= limits.TRAINED_SHARE else None
    if has_intact_bound(layer):
        # About a quarter of the values that lie within one step of the bound cross it.
        escapes = size * others.overshoot / 4
        return "with its bound intact" if escapes >= limits.MIN_EXPECTED_ESCAPES else None
    if (
        measured_bias
        or size < limits.MIN_TELLING_VALUES
        or others.matrices < limits.WELL_TRAINED_SHARE
    ):
        return None
    chosen = not SCHEMES.keys().isdisjoint(layer.schemes) or is_round(layer.stats, layer.schemes)
    return f"at std {layer.stats.std:.3g}" if chosen else None
