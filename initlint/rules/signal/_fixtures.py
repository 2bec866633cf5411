"""What is wrong with a model that a test is given, from its weights alone."""

from __future__ import annotations

from collections.abc import Iterator

from initlint.config import Config
from initlint.findings import Finding
from initlint.rules import weights
from initlint.weights.checkpoint import Checkpoint

BROKEN = ("collapsed-layer", "invalid-norm", "dead-adapter", "non-finite", "uninitialized-memory")
POISON = (
    "Under --initlint, memory from `torch.empty`, `to_empty` or `skip_init` is NaN until it is "
    "filled, so check that the fixture initialises this tensor."
)


def judge_fixture(checkpoint: Checkpoint, config: Config) -> Iterator[Finding]:
    found = [finding for finding in weights.judge(checkpoint, config) if finding.rule in BROKEN]
    for finding in found:
        yield finding._replace(help=POISON) if finding.rule == "non-finite" else finding
    # A last layer may start at zero, but a model that is nothing else tests nothing.
    matrices = [tensor for tensor in checkpoint.tensors if tensor.is_weight]
    if matrices and not found and all(tensor.stats.zero for tensor in matrices):
        for tensor in matrices:
            message = f"`{tensor.name}` is all zero, as is every other weight of the model."
            remedy = "Zero weights hide wiring bugs. Draw them at random, with a seed."
            yield Finding(
                "zero-fixture", "error", message, remedy, checkpoint.path, tensor=tensor.name
            )
