"""An adapter that cannot learn, or never did.

An adapter's update is a product. One factor starts at zero, so that training starts from the base
model. With two at zero, neither gets a gradient. A factor that is still zero while the same factor
of other layers has moved was left out of the optimiser. A file in which none has moved equals a
new adapter, so that shows only with `--stage trained`.
"""

from __future__ import annotations

from collections import defaultdict

from initlint.rules.weights import Fault
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.roles import adapter_place
from initlint.weights.tensor import Tensor

ORDER = 30
BAD = """\
model[0].lora_A = nn.Parameter(torch.zeros(8, 96))
model[0].lora_B = nn.Parameter(torch.zeros(256, 8))"""
GOOD = """\
model[0].lora_A = nn.Parameter(nn.init.kaiming_uniform_(torch.empty(8, 96)))
model[0].lora_B = nn.Parameter(torch.zeros(256, 8))"""


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    if tensor.role != "adapter" or not tensor.stats.zero:
        return None
    zero_factors, moved = checkpoint.fact(_factors)
    zeros = zero_factors[_adapter(tensor)]
    if len(zeros) > 1:
        # One finding for the product, on the factor that should have been random.
        if tensor is not zeros[0]:
            return None
        return Fault(
            "error",
            f"and `{zeros[1].name}` are both zero, so neither gets a gradient.",
            "Draw one factor at random, and leave only the other at zero.",
        )
    trained = checkpoint.stage_declared and checkpoint.stage == "trained"
    if not trained and adapter_place(tensor.name)[1] not in moved:
        return None
    beside = "in a trained checkpoint" if trained else "while other layers' adapters have moved"
    return Fault(
        "error",
        f"is still zero {beside}, so its adapter changes nothing.",
        "Check that the optimiser was given it, and that the trained adapter is the one saved.",
    )


def _adapter(tensor: Tensor) -> tuple[str, str]:
    """The layer, and the adapter's own name where a file holds several: `lora_B.default.weight`."""
    layer, factor = adapter_place(tensor.name)
    return layer, factor.removesuffix(".weight").partition(".")[2] if "lora." not in factor else ""


def _factors(checkpoint: Checkpoint) -> tuple[dict[tuple[str, str], list[Tensor]], set[str]]:
    zero, moved = defaultdict(list), set()
    for tensor in checkpoint.tensors:
        if tensor.role == "adapter" and tensor.measured is not None:
            if tensor.stats.zero:
                zero[_adapter(tensor)].append(tensor)
            else:
                moved.add(adapter_place(tensor.name)[1])
    return zero, moved
