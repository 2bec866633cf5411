"""Layers of one network that are copies of each other.

Copied blocks start out computing the same features. The causes are `deepcopy` without a new init,
which is how `nn.TransformerEncoder` builds its layers, a seed that is reset for each layer, and a
converter that reads one key twice. Tied weights and copies of a whole network, such as an EMA or a
target network, are right.
"""

from __future__ import annotations

from initlint.rules.weights import Fault
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.copies import accidental_copies
from initlint.weights.tensor import Tensor

ORDER = 110
BAD = "model = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 128, batch_first=True), 3)"
GOOD = """\
model = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 128, batch_first=True), 3)
for weight in model.parameters():
    if weight.dim() > 1:
        nn.init.xavier_uniform_(weight)"""


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    original = checkpoint.fact(_copies).get(tensor)
    if original is None:
        return None
    return Fault(
        "warning",
        f"is a copy of `{original.name}`.",
        "Check that the converter maps each key once."
        if checkpoint.stage == "trained"
        else "Initialise each layer again after copying it, and seed once, not for each layer.",
    )


def _copies(checkpoint: Checkpoint) -> dict[Tensor, Tensor]:
    return accidental_copies(checkpoint.tensors, checkpoint.structure)
