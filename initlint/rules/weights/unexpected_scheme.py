"""A tensor whose std, range or shape rules out the scheme that you declared.

`--expect 'GLOB=SCHEME'` is the strict gate: the other rules pass any sensible scheme, and this one
passes only yours. Its tolerances follow from each tensor's size and dtype, so that it wrongly
rejects at most one correct file in 10,000. The examples are audited with
`--expect '*.weight=xavier_uniform'`.
"""

from __future__ import annotations

from initlint.rules.weights import Fault
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.tensor import Tensor

ORDER = 120
DECLARED_BY_USER = True
OPTIONS = {"expect": {"*.weight": "xavier_uniform"}}
BAD = """\
for layer in model[::2]:
    nn.init.xavier_normal_(layer.weight)"""
GOOD = """\
for layer in model[::2]:
    nn.init.xavier_uniform_(layer.weight)"""


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    if tensor.rejection is None:
        return None
    fits = f" It fits {' or '.join(tensor.schemes[:2])}." if tensor.schemes else ""
    return Fault(
        "error",
        f"is not {tensor.declared}: it has {tensor.rejection}.{fits}",
        "Schemes hold only before training: gate a checkpoint saved before the first step."
        if checkpoint.stage == "trained"
        else "Check that the init reaches this layer, and that nothing overwrites it later.",
    )
