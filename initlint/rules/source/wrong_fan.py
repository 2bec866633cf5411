"""An init reads its fan from the wrong axis.

PyTorch's initialisers take every tensor to be (out, in, *kernel). On a matrix used as `x @ W` they
swap the fans, and on a stack of expert matrices they take the stack for a convolution.
Hand-written formulas slip the same way: `weight.size(0)` of a `Linear` is its fan-out.

`mode="fan_out"`, a number that is called `fan_out`, and square matrices are right.
"""

from collections.abc import Iterator

from initlint.source import flow
from initlint.source.description import Fans, Init, Network, Weight
from initlint.source.formulas import formulas, numerator_over, scale_of
from initlint.source.issues import Issue
from initlint.source.numbers import AXIS, CALLED_FAN_IN, CALLED_FAN_OUT, Number, close, product
from initlint.thresholds.source import WRONG_FAN_RATIO

BAD = """\
import torch
from torch import nn

weight = nn.Parameter(torch.empty(512, 32))
nn.init.kaiming_normal_(weight)
hidden = torch.relu(torch.randn(8, 512) @ weight)
"""

GOOD = """\
import torch
from torch import nn

weight = nn.Parameter(torch.empty(512, 32))
nn.init.kaiming_normal_(weight.T)
hidden = torch.relu(torch.randn(8, 512) @ weight)
"""

# The constants of the usual formulas, for a std and for a bound.
NUMERATORS = (1, 2, 3, 6)


def check(network: Network) -> Iterator[Issue]:
    for weight in network.matrices:
        fans = flow.true_fans(weight)
        # A stack is often filled one matrix at a time.
        is_stack = len(weight.shape or ()) > 2 and weight.inits[-1].partial
        inits = weight.inits[-1:] if is_stack else weight.chosen
        if fans is None or weight.role in ("embedding", "recurrent") or len(inits) != 1:
            continue
        init = inits[0]
        used = _read_by_scheme(weight, init, fans) or _read_by_formula(weight, init, fans)
        if used is None or not _differ(used, fans.fan_in):
            continue
        sizes = ""
        if used.known and fans.fan_in.known:
            sizes = f": it takes {used.value:.0f} where the fan-in is {fans.fan_in.value:.0f}"
        yield Issue(
            "warning",
            init.site,
            "wrong axis",
            f"The init of {weight.title} reads its fan from the wrong axis{sizes}.",
            "Initialise the transpose, or each matrix of a stack by itself."
            if init.draw.scheme
            else "Scale by the number of inputs to each unit, with any kernel axes.",
            (
                (weight.site, "the layer"),
                *((site, "scaled here") for site in init.adjustments),
                *((use.site, "used here") for use in weight.uses[:1]),
            ),
            weight,
        )


def _differ(used: Number, fan: Number) -> bool:
    if used.unknowns != fan.unknowns:
        return True
    small, large = sorted((used.value, fan.value))
    return large >= WRONG_FAN_RATIO * small > 0


def _read_by_scheme(weight: Weight, init: Init, fans: Fans) -> Number | None:
    scheme, read = init.draw.scheme, init.fans
    if scheme is None or read is None or weight.role not in ("parameter", "array"):
        return None
    # A fan from a reshaped view may be one of the same sizes under another name.
    if not fans.fan_in.unknowns <= product(weight.shape or ()).unknowns:
        return None
    if flow.feeds_a_constant_layer(weight):
        return None
    is_swap = not _differ(read.fan_in, fans.fan_out) and not _differ(read.fan_out, fans.fan_in)
    if is_swap and scheme.mode != "fan_in":
        return None
    if scheme.mode == "fan_out":
        return read.fan_out if _differ(read.fan_out, fans.fan_out) else None
    return read.fan_in


def _read_by_formula(weight: Weight, init: Init, fans: Fans) -> Number | None:
    readings = [f for f in formulas(init.draw, fans) if f.rooted and f.has(*NUMERATORS)]
    scale = scale_of(init.draw)
    if init.draw.kind not in ("normal", "uniform") or scale.marks & CALLED_FAN_OUT or init.partial:
        return None
    he = 2 if init.draw.kind == "normal" else 6
    if any(formula.mode != "fan_out" for formula in formulas(init.draw, fans)):
        return None
    is_slip = bool(scale.marks & CALLED_FAN_IN)
    for formula in readings:
        is_dense = weight.shape is not None and len(weight.shape) == 2
        if is_slip or (is_dense and (formula.has(he) or scale.marks & AXIS)):
            return fans.fan_out
    if weight.role == "conv" and weight.shape and scale.marks & (CALLED_FAN_IN | AXIS):
        for channels in weight.shape[:2]:
            numerator = numerator_over(scale, channels)
            if numerator and any(close(numerator, usual) for usual in NUMERATORS):
                return channels
    return None
