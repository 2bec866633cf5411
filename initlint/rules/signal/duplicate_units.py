"""Shards of one weight that are identical across ranks.

When every rank draws its own shard from one seed, the whole weight is one block repeated, and the
layer is no wider than on a single rank. Replicas are right. Each rank hashes its own shard.
"""

from __future__ import annotations

from collections.abc import Iterator

from initlint.rules.signal import Fault
from initlint.runtime.trace import Trace
from initlint.weights.checkpoint import Checkpoint

ORDER = -10
# These need a process group, so the tests run them on two ranks.
SHARDED = True
BAD = """\
model = fully_shard(nn.Linear(64, 32))
torch.manual_seed(0)
nn.init.kaiming_uniform_(model.weight.data.to_local())"""
GOOD = """\
model = fully_shard(nn.Linear(64, 32))
torch.manual_seed(torch.distributed.get_rank())
nn.init.kaiming_uniform_(model.weight.data.to_local())"""


def check(trace: Trace, checkpoint: Checkpoint) -> Iterator[Fault]:
    for name, (different, total) in trace.equal_shards.items():
        yield Fault(
            "error",
            name,
            f"has identical shards: {different} different among {total} ranks.",
            "Give each rank its own seed before it draws its shard.",
        )
