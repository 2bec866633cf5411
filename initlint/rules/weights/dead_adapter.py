"""An adapter that cannot learn, or never did.

An adapter's update is a product. One factor starts at zero, so that training starts from the base
model. With two at zero, neither gets a gradient. A factor that is still zero while the same factor
of other layers has moved was left out of the optimiser. A file in which none has moved equals a
new adapter, so that shows only with `--stage trained`.
"""

from __future__ import annotations

from collections import defaultdict

from initlint.frameworks import tensor_names as known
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

REMEDY = "Draw one factor at random, and leave only the other at zero."


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    seen = tensor.stats
    if tensor.role != "adapter" or not seen.constant or seen.size == 1:
        return None
    zero_factors, moved = checkpoint.fact(_factors)
    zeros, scaling = zero_factors[_adapter(tensor)], tensor.parsed.mentions(known.SCALING_ADAPTERS)
    if scaling and seen.zero:
        return Fault("error", "is zero, so it erases its layer's output.", "Start it at 1.")
    if tensor.is_matrix and not seen.zero:
        return Fault("error", f"is {seen.low:.3g} throughout, so it has rank 1 for ever.", REMEDY)
    # One finding for each product, on its first zero factor.
    if not scaling and tensor not in zeros[:1]:
        return None
    if len(zeros) > 1:
        return Fault("error", f"and `{zeros[1].name}` are both zero, so neither learns.", REMEDY)
    trained = checkpoint.stage_declared and checkpoint.stage == "trained"
    if not trained and adapter_place(tensor.name)[1] not in moved:
        return None
    beside = "in a trained checkpoint" if trained else "while other layers' adapters have moved"
    return Fault(
        "error",
        f"is still {seen.low:g} {beside}, so its adapter changes nothing.",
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
            elif not tensor.stats.constant:
                moved.add(adapter_place(tensor.name)[1])
    return zero, moved
