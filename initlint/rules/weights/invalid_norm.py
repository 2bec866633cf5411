"""A norm with a negative variance, or with gains that erase the signal.

Gains start at 1. A loop that zeroes every vector, or draws everything named `weight` from
N(0, 0.02), silences the layers behind each norm. Zero gains are right when the norm computes
1 + weight, as in Gemma, and at the end of every residual branch of a fresh model.
"""

from __future__ import annotations

from initlint.frameworks import tensor_names as known
from initlint.rules.weights import Fault
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.stage import is_drawn_gain, share, voters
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
    if seen.zero and not _is_deliberate_zero(tensor, checkpoint):
        remedy = "Restore it from the source weights." if checkpoint.stage == "trained" else REMEDY
        return Fault("error", "is a norm's gain but is all zero, so nothing gets through.", remedy)
    if checkpoint.stage == "init" and is_drawn_gain(tensor, checkpoint.fact(_matrices)):
        message = f"is a norm's gain but has mean {seen.mean:.2g} and std {seen.std:.2g}; 1 is due."
        return Fault("error", message, REMEDY)
    return None


def _matrices(checkpoint: Checkpoint) -> list[Tensor]:
    return voters(checkpoint.tensors)


def _gains(checkpoint: Checkpoint) -> list[Tensor]:
    return [t for t in checkpoint.tensors if t.role == "gain" and t.measured is not None]


def _zero_centred(checkpoint: Checkpoint) -> bool:
    """Whether the bias-free norms compute 1 + weight."""
    gains = [gain for gain in checkpoint.fact(_gains) if gain.bias is None]
    mostly_zero = share([gain.stats.zero for gain in gains]) > limits.ZERO_CENTRED_SHARE
    return mostly_zero and str(checkpoint.model_type) not in known.PLAIN_GAIN_MODELS


def _zero_families(checkpoint: Checkpoint) -> set[str]:
    """The families that are zero in every block, while some other gain is not."""
    gains = checkpoint.fact(_gains)
    live = {gain.parsed.family for gain in gains if not gain.stats.zero}
    return {gain.parsed.family for gain in gains} - live if live else set()


def _last_live_numbers(checkpoint: Checkpoint) -> dict[str, int]:
    gains = [gain for gain in checkpoint.fact(_gains) if not gain.stats.zero]
    return {g.parsed.series: g.parsed.number for g in gains if g.parsed.number is not None}


def _is_deliberate_zero(gain: Tensor, checkpoint: Checkpoint) -> bool:
    name = gain.parsed
    if checkpoint.stage == "trained":
        return False
    if gain.bias is None and checkpoint.fact(_zero_centred):
        return True
    in_branch = name.block is not None or name.mentions(known.BRANCHES)
    # A zero bn1 before a live bn2 is in the middle of its branch.
    inner = checkpoint.fact(_last_live_numbers).get(name.series, -1) > (name.number or 0)
    return in_branch and not inner and name.family in checkpoint.fact(_zero_families)
