"""A hand-written init has the wrong scale.

This finds a variance passed as a std, a uniform's bound passed as a std and the reverse, `rand`
for `randn`, and a unit normal that nothing scales. With fan-in 784, the last multiplies the signal
by 28.

Embeddings, learned tokens and frozen weights may have any scale. So may weights that are scaled or
normalised where they are used, as with an equalised learning rate.
"""

import math
import re
from collections.abc import Iterator

from initlint.source import flow
from initlint.source.description import Fans, Init, Network, Weight
from initlint.source.formulas import formulas, possible_fans, scale_of
from initlint.source.issues import Issue
from initlint.source.numbers import QUOTIENT, Number
from initlint.thresholds.source import UNSCALED_GROWTH, UNSCALED_STD

BAD = """\
import numpy as np

W1 = np.random.randn(784, 100) * (2 / 784)
hidden = np.maximum(0, np.load("images.npy") @ W1)
"""

GOOD = """\
import numpy as np

W1 = np.random.randn(784, 100) * np.sqrt(2 / 784)
hidden = np.maximum(0, np.load("images.npy") @ W1)
"""

# Matrices that are compared with the signal, or that make synthetic data.
TABLE_NAME = re.compile(
    r"emb|quer|latent|proto|code(?!r)|token|pos|mem|cent(?:er|re|roid)|keys|slot|anchor"
    r"|true|star|teacher|target"
)
# Before a sine, as in Fourier features, the scale is a frequency that the author picks.
SCALE_FREE = ("argmax", "sin", "cos")
# What was seen, and the remedy.
Fault = tuple[str, str]
BOUND_AS_STD = (
    "is drawn from a normal whose std is a uniform's bound, √3 times too wide.",
    "Put 2 in the formula for 6, or draw from the uniform.",
)
STD_AS_BOUND = (
    "is drawn from a uniform whose bound is a normal's std, √3 times too narrow.",
    "Put 6 in the formula for 2, or draw from the normal.",
)
SCALE_IT = "Scale it by √(2 / fan-in) before ReLU, and by √(1 / fan-in) otherwise."


def check(network: Network) -> Iterator[Issue]:
    for weight in network.matrices:
        is_rescaled = weight.shape and any(use.fans is None for use in flow.layer_uses(weight))
        if weight.role == "embedding" or weight.normalised or weight.discarded or is_rescaled:
            continue
        # A stack may be drawn again, one matrix at a time.
        if weight.inits[-1].partial and weight.inits[-1].draw.kind != "constant":
            continue
        faults = [_fault(weight, init) for init in weight.chosen]
        if faults and all(faults) and faults[-1]:
            init, (what, remedy) = weight.chosen[-1], faults[-1]
            scalings = ((site, "scaled here") for site in init.adjustments)
            related = ((weight.site, "the layer"), *scalings)
            message = f"{weight.title} {what}"
            yield Issue("warning", init.site, "drawn here", message, remedy, related, weight)


def _fault(weight: Weight, init: Init) -> Fault | None:
    if init.draw.kind not in ("normal", "uniform"):
        return None
    if fault := _misplaced_formula(weight, init):
        return fault
    fans = flow.true_fans(weight)
    if fans is None or not _transforms_the_signal(weight, fans):
        return None
    return _all_positive(init) or _unscaled(weight, init, fans.fan_in)


def _misplaced_formula(weight: Weight, init: Init) -> Fault | None:
    fans = possible_fans(weight)
    if fans is None or (weight.uses and not flow.layer_uses(weight)):
        return None
    for formula in formulas(init.draw, fans):
        # The numerator of the usual variance: Xavier's over the mean fan, or Kaiming's.
        variance = 1 if formula.mode == "fan_avg" else 2
        # 1 / fan-in is also the right std for a μP readout, which feeds no activation.
        variances = (variance, 1) if flow.activations_fed(weight) else (variance,)
        if init.draw.kind == "normal":
            if not formula.rooted and formula.has(*variances):
                return "is drawn with a variance where the std belongs.", "Take the square root."
            if formula.rooted and formula.has(3 * variance):
                return BOUND_AS_STD
        elif not formula.rooted and formula.has(3, 6):
            return "is drawn with the square of its bound.", "Take the square root."
        elif formula.rooted and formula.has(variance):
            return STD_AS_BOUND
    return None


def _transforms_the_signal(weight: Weight, fans: Fans) -> bool:
    """Whether it is a layer of several units, or one unit that feeds another layer."""
    uses = flow.layer_uses(weight)
    if uses and all(map(flow.takes_one_hot, uses)):
        return False
    is_bare = weight.role in ("parameter", "array")
    if is_bare and (len(uses) < len(weight.uses) or TABLE_NAME.search(weight.name.lower())):
        return False
    return not fans.fan_out.equals(1) or any(map(flow.reaches_a_layer, uses))


def _all_positive(init: Init) -> Fault | None:
    lowest = init.draw.mean.value - scale_of(init.draw).value
    if (
        init.spelling
        and init.spelling.function == "rand"
        and math.isclose(lowest, 0, abs_tol=1e-12)
    ):
        what = "is drawn with `rand`, so every weight is positive and the units move together."
        return what, "Use `randn`, or centre the values on zero."
    return None


def _unscaled(weight: Weight, init: Init, fan_in: Number) -> Fault | None:
    std = init.draw.std
    if not init.draw.mean.equals(0) or std.value < UNSCALED_STD or _scale_is_harmless(weight, init):
        return None
    if std.known and fan_in.known:
        growth = std.value * math.sqrt(max(fan_in.value, 0))
        what = (
            f"starts at std {std.value:.3g}, so with fan-in {fan_in.value:.0f} it multiplies the "
            f"signal by {growth:.0f}."
        )
        return (what, SCALE_IT) if growth >= UNSCALED_GROWTH else None
    is_unit = std.known and std.value >= 1 and not std.marks & QUOTIENT
    # √fan-in or √(fan-in / 2), where it should have been divided by.
    grows_with_fan = (
        std.unknowns == fan_in.unknowns
        and std.value * UNSCALED_GROWTH > math.sqrt(abs(fan_in.value)) > UNSCALED_GROWTH
    )
    return ("is not scaled down for its fan-in.", SCALE_IT) if is_unit or grows_with_fan else None


def _scale_is_harmless(weight: Weight, init: Init) -> bool:
    fed = flow.steps_fed(weight)
    if any(step.kind in ("norm", "scale") for step in fed) or flow.feeds_a_constant_layer(weight):
        return True
    if fed and all(step.name in SCALE_FREE or flow.is_normalised_later(step) for step in fed):
        return True
    # A std that is spelt out is a choice where it only sets how sharp some logits are.
    is_spelt_out = init.spelling is not None and "std" in init.spelling.arguments
    return is_spelt_out and bool(fed) and all(step.kind == "opaque" for step in fed)
