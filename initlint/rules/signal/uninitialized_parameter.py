"""A parameter or buffer that nothing filled.

`torch.empty`, `skip_init`, `to_empty` and `from_pretrained` hand out whatever the memory last held,
which often looks like sound weights. The probe calls the factory with fresh memory poisoned, so
every value that is left shows. A tensor that is still on the meta device beside real ones was
missing from the loaded weights. One that the forward pass writes, such as a cache, is right.
"""

from __future__ import annotations

from collections.abc import Iterator

from initlint.rules.signal import Fault
from initlint.runtime.trace import Trace
from initlint.weights.checkpoint import Checkpoint

ORDER = -20
BAD = """\
model = nn.Linear(64, 8, device="meta").to_empty(device="cpu")
nn.init.xavier_uniform_(model.weight)"""
GOOD = """\
model = nn.Linear(64, 8, device="meta").to_empty(device="cpu")
model.reset_parameters()"""

REMEDY = (
    "Fill it in `reset_parameters` or `_init_weights`, which must cover buffers and bare "
    "parameters too, and call that after `to_empty`."
)


def check(trace: Trace, checkpoint: Checkpoint) -> Iterator[Fault]:
    for name, count in trace.unfilled.items():
        if name in trace.overwritten:
            continue
        size = checkpoint.by_name[name].stored.size
        part = "it holds" if count >= size else f"{count:,} of its {size:,} values hold"
        yield Fault("error", name, f"is never filled: {part} leftover memory.", REMEDY)
    for name in trace.on_meta:
        yield Fault(
            "error",
            name,
            "is still on the meta device, so it has no values.",
            "Load it, or give it memory with `to_empty` and initialise it.",
        )
