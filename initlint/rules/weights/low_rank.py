"""A matrix of at most half the rank that its shape allows.

It passes on only a few directions of its input. The causes are an outer product used as an init,
and an adapter's product saved in place of the weight that it should be added to. The rank is that
of a fixed sample of up to 128 rows and 256 columns. Position tables are smooth by nature, and pass.
"""

from __future__ import annotations

from initlint.rules.weights import Fault
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.tensor import Tensor

ORDER = 100
BAD = "model[2].weight.copy_(torch.randn(160, 4) @ torch.randn(4, 256) / 32)"
GOOD = "model[2].weight.add_(torch.randn(160, 4) @ torch.randn(4, 256) / 32)"


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    rank = tensor.stats.rank
    if rank is None or not (tensor.is_layer or (tensor.role == "embedding" and tensor.is_matrix)):
        return None
    decayed = rank.noise > max(limits.TRAINED_NOISE_FLOOR, tensor.stats.epsilon)
    if rank.cliff < limits.RANK_CLIFF or (decayed and checkpoint.stage != "init"):
        return None
    return Fault(
        "warning",
        f"has rank {rank.rank} where {rank.of} is possible.",
        "Draw every value separately; when merging an adapter, add its product to the weight.",
    )
