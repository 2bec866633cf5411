"""A weight matrix whose mean is far from zero.

`rand` for `randn`, or `uniform_` with no bounds, makes every weight positive. Every unit then adds
up its inputs, and the signal grows with the fan-in. Tables may sit anywhere.
"""

from __future__ import annotations

import math

from initlint.rules.weights import Fault
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.tensor import Tensor

ORDER = 60
BAD = "model[2].weight.copy_(torch.rand(160, 256) / 16)"
GOOD = "model[2].weight.copy_(torch.randn(160, 256) / 16)"


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    seen = tensor.stats
    factor = tensor.role == "adapter" and tensor.is_matrix and tensor.looks_drawn
    if not (tensor.is_layer or factor) or not seen.size or tensor.is_as_declared:
        return None
    fresh = checkpoint.stage_of(tensor) == "init"
    # Training turns depthwise filters into blurs, and makes other narrow layers lean too.
    if not fresh and tensor.axes.inputs < limits.MIN_UNITS:
        return None
    chance = limits.OFF_CENTER_ERRORS / math.sqrt(seen.size)
    if abs(seen.mean) <= (limits.OFF_CENTER["init" if fresh else "trained"] + chance) * seen.std:
        return None
    return Fault(
        "warning",
        f"has mean {seen.mean:.3g} with std {seen.std:.3g}, in [{seen.low:.3g}, {seen.high:.3g}]; "
        "weights should centre on zero.",
        "Use `randn` for `rand`, give `uniform_` both bounds, and name `normal_`'s `std=`.",
    )
