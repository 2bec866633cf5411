"""A weight matrix that is all zero, constant, or has next to no spread.

Its units compute the same thing and get the same gradient, so they never come apart. In a fresh
file, zero is right where structure explains it: the network's last layer, the end of a residual
branch or a modulation in every block, one factor of a product, or a position table.
"""

from __future__ import annotations

from initlint.frameworks import tensor_names as known
from initlint.rules.weights import Fault
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.structure import is_named_zero
from initlint.weights.tensor import TABLES, Tensor

ORDER = 50
BAD = "nn.init.zeros_(model[2].weight)"
GOOD = "nn.init.zeros_(model[-1].weight)  # the last layer"


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    seen = tensor.stats
    if not tensor.is_weight or not seen.size or tensor.is_as_declared:
        return None
    faint = tensor.has_fans and tensor.ratio < limits.COLLAPSED_RATIO
    if not (faint or seen.zero or seen.std <= limits.COLLAPSED_SPREAD * abs(seen.mean)):
        return None
    if _is_deliberate(tensor, checkpoint, at_zero=faint or seen.zero):
        return None
    if seen.constant:
        state = "is all zero" if seen.zero else f"is {seen.low:.3g} throughout"
    else:
        state = f"has next to no spread (std {seen.std:.2g})"
    if checkpoint.stage == "trained":
        remedy = "Restore it from an earlier checkpoint; check the conversion, and weight decay."
        return Fault("error", f"{state} in a trained checkpoint.", remedy)
    if tensor.role in TABLES:
        return Fault("error", f"{state}, so all its entries look alike.", "Draw it with `normal_`.")
    due = tensor.expected
    return Fault(
        "error",
        f"{state}, so its units can never differ. Its fans call for std "
        f"{due['xavier_std']:.3g} (Xavier) or {due['kaiming_std']:.3g} (Kaiming).",
        "Draw it at random: `kaiming_uniform_` before ReLU, `xavier_uniform_` before tanh.",
    )


def _is_deliberate(tensor: Tensor, checkpoint: Checkpoint, at_zero: bool) -> bool:
    trained = checkpoint.stage == "trained"
    if tensor.role in ("position", "parameter"):
        # Unused segment and level tables stay at zero through training.
        return not (trained and tensor.parsed.has(known.LEARNED_POSITIONS))
    if not at_zero:
        return False
    if tensor.role == "embedding":
        # Added to a live table, or multiplied with one, as word2vec's V − 1 node vectors are.
        return not trained and checkpoint.fact(_tallest_live_table) >= tensor.stored.shape[0] - 1
    if trained:
        return not checkpoint.stage_declared and is_named_zero(tensor)
    return checkpoint.structure.may_start_at_zero(tensor)


def _tallest_live_table(checkpoint: Checkpoint) -> int:
    tables = [t for t in checkpoint.tensors if t.role == "embedding" and t.is_matrix]
    return max((t.stored.shape[0] for t in tables if not t.stats.constant), default=0)
