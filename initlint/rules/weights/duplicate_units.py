"""A matrix in which many rows or columns are equal.

Equal units get equal gradients and stay equal, so the layer is narrower than it looks. The causes
are a constant start, one seed on every tensor-parallel rank, and widening by copying without
noise. New tokens that all start at the table's mean are right.
"""

from __future__ import annotations

from initlint.rules.weights import Fault
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.tensor import TABLES, Tensor

ORDER = 90
BAD = "model[2].weight[80:] = model[2].weight[:80]"
GOOD = "model[2].weight[80:] = model[2].weight[:80] + 0.01 * torch.randn(80, 256)"


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    if not tensor.is_weight or tensor.role == "parameter":
        return None
    for side, units in (("outputs", tensor.stats.outputs), ("inputs", tensor.stats.inputs)):
        if units is None or min(units.total, units.length) < limits.MIN_UNITS // 2:
            continue
        one_start = tensor.role in TABLES and units.twin_groups == 1 and units.twins < units.total
        if units.twins >= limits.MIN_TWIN_SHARE * units.total and not one_start:
            distinct = units.total - units.twins + units.twin_groups
            return Fault(
                "error" if checkpoint.stage == "init" else "warning",
                f"has only {distinct} different {side} among {units.total}; the rest are copies.",
                "Draw every unit separately: give each rank its own seed, and add noise to copies.",
            )
    return None
