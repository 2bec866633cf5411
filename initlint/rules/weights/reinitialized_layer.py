"""A layer that is no longer related to the weights that it started from.

With `--against BEFORE`. Fine-tuning leaves each layer strongly correlated with its pretrained
weights. One with no correlation, among layers that kept theirs, was wiped by an init that ran
after loading. An output head is often replaced on purpose, so there it is a note. In the examples,
`BEFORE` is `model` as it was.
"""

from __future__ import annotations

import math

from initlint.rules.weights import Fault
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.stage import share
from initlint.weights.tensor import Tensor

ORDER = 130
OPTIONS = {"against": True}
BAD = """\
train(model)
model[2].reset_parameters()"""
GOOD = "train(model)"


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    if tensor.change is None or not _is_comparable(tensor) or not _is_unrelated(tensor):
        return None
    # A long run from scratch forgets its start in every layer; a wiped one looks newly drawn.
    if not tensor.looks_drawn and not checkpoint.fact(_others_kept_theirs):
        return None
    head = tensor.is_layer and checkpoint.structure.is_last(tensor)
    return Fault(
        "note" if head and checkpoint.fact(_others_kept_theirs) else "warning",
        f"is unrelated to its weights in {checkpoint.before} "
        f"(correlation {tensor.change.correlation:.2f}).",
        "Load pretrained weights after `apply(init)` or `reset_parameters`, and check that their "
        "keys match.",
    )


def _is_comparable(tensor: Tensor) -> bool:
    measured = tensor.change is not None and not math.isnan(tensor.change.correlation)
    return measured and tensor.is_weight and tensor.stats.size >= limits.MIN_COMPARED_VALUES


def _is_unrelated(tensor: Tensor) -> bool:
    assert tensor.change is not None
    chance = limits.UNRELATED_ERRORS / math.sqrt(tensor.stats.size)
    return abs(tensor.change.correlation) < max(limits.UNRELATED_CORRELATION, chance)


def _others_kept_theirs(checkpoint: Checkpoint) -> bool:
    changes = [t.change for t in checkpoint.tensors if t.change and _is_comparable(t)]
    return share([c.correlation > limits.RELATED_CORRELATION for c in changes]) >= limits.KEPT_SHARE
