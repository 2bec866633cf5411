"""A tensor is allocated, and nothing ever fills it.

`torch.empty`, `torch.Tensor(n, m)`, `skip_init` and `to_empty` hand out whatever was in memory.
That is often zeros on a first run and NaN on a later one. Common causes are a `reset_parameters`
that nobody calls, a transformers `_init_weights` that has no branch for the parameter, and a
non-persistent buffer, which `load_state_dict` does not restore after `to_empty`.

The linter first looks at every user of the class in the project. It stays quiet if any of them
fills the tensor, or hands it to code that cannot be seen. A frozen parameter with a dtype of its
own, such as a quantised weight, is taken to wait for a checkpoint.
"""

from collections.abc import Iterator

from initlint.source.description import Network
from initlint.source.flow import layer_uses
from initlint.source.issues import Issue

BAD = """\
import torch
from torch import nn


class Router(nn.Module):
    def __init__(self, width, experts):
        super().__init__()
        self.weight = nn.Parameter(torch.empty(experts, width))
"""

GOOD = """\
import torch
from torch import nn


class Router(nn.Module):
    def __init__(self, width, experts):
        super().__init__()
        self.weight = nn.Parameter(torch.empty(experts, width))
        nn.init.normal_(self.weight, std=0.02)
"""


def check(network: Network) -> Iterator[Issue]:
    for weight in [] if network.test else network.weights:
        init = weight.start_if("empty")
        if init is None or weight.escaped or weight.assumed or weight.discarded:
            continue
        # A scratch array, or a buffer that nothing reads, does no harm.
        is_scratch = weight.role in ("array", "buffer") and not init.in_place
        is_read = weight.uses if weight.role == "buffer" else weight.learns and layer_uses(weight)
        if is_scratch and not is_read:
            continue
        is_storage = weight.frozen and init.spelling and "dtype" in init.spelling.arguments
        if is_storage or any(size.equals(0) for size in weight.shape or ()):
            continue
        if weight.persistent:
            help = "Initialise it where it is built, or load a checkpoint that holds it."
        else:
            help = "Checkpoints do not hold non-persistent buffers: compute it again."
        yield Issue(
            "error",
            init.site,
            "leftover memory",
            f"{weight.title if weight.name else 'A tensor here'} is never filled, so it holds "
            "whatever was in memory.",
            help,
            ((weight.site, "the tensor"), *((use.site, "used here") for use in weight.uses[:1])),
            weight,
            needs_full_view=True,
            is_final=weight.finished,
        )
