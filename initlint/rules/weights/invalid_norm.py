"""A norm with a negative variance, or with gains that erase the signal.

Gains start at 1. A loop that zeroes every vector, or draws everything named `weight` from
N(0, 0.02), silences the layers behind each norm. Zero gains are right when the norm computes
1 + weight, as in Gemma, and at the end of every residual branch of a fresh model.
"""

from __future__ import annotations

from initlint.rules.weights import Fault
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.gains import Gains
from initlint.weights.stage import is_drawn_gain, voters
from initlint.weights.tensor import Tensor

ORDER = 40
BAD = """\
model.append(nn.LayerNorm(24))
nn.init.normal_(model[-1].weight, std=0.02)"""
GOOD = "model.append(nn.LayerNorm(24))"

REMEDY = "Start norm gains at 1: leave norms out of the loop that sets weights and biases."


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    seen = tensor.stats
    if tensor.role == "variance" and seen.low < 0:
        return Fault(
            "error",
            f"is a variance but goes down to {seen.low:.3g}, so its square root is NaN.",
            "Recompute the running statistics on data; they cannot be extrapolated or subtracted.",
        )
    if tensor.role != "gain" or tensor.is_as_declared:
        return None
    if seen.zero and not (
        checkpoint.stage != "trained" and checkpoint.fact(Gains).may_be_zero(tensor)
    ):
        remedy = "Restore it from the source weights." if checkpoint.stage == "trained" else REMEDY
        return Fault("error", "is a norm's gain but is all zero, so nothing gets through.", remedy)
    if checkpoint.stage == "init" and is_drawn_gain(tensor, checkpoint.fact(_matrices)):
        message = f"is a norm's gain but has mean {seen.mean:.2g} and std {seen.std:.2g}; 1 is due."
        return Fault("error", message, REMEDY)
    return None


def _matrices(checkpoint: Checkpoint) -> list[Tensor]:
    return voters(checkpoint.tensors)
