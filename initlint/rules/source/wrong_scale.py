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
from initlint.source.description import Init, Network, Node, Weight
from initlint.source.formulas import formulas, possible_fans
from initlint.source.issues import Issue
from initlint.source.numbers import QUOTIENT, ROOT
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

# Matrices that are compared with the signal, and do not transform it.
TABLE_NAME = re.compile(
    r"emb|quer|latent|proto|code|token|pos|mem|cent(er|re|roid)|key|slot|anchor"
)
# Matrices that make synthetic data.
TRUTH_NAME = re.compile(r"true|star|teacher|target|real|gt")


def check(network: Network) -> Iterator[Issue]:
    for weight in network.matrices:
        if weight.role == "embedding" or weight.normalised or weight.discarded:
            continue
        faults = [_misread(weight, init) or _unscaled(weight, init) for init in weight.chosen]
        if faults and all(faults) and faults[-1] and not _is_rescaled(weight):
            init = weight.chosen[-1]
            yield Issue(
                "warning",
                init.site,
                "drawn here",
                f"{weight.title} {faults[-1][0]}",
                faults[-1][1],
                ((weight.site, "the layer"), *((site, "scaled here") for site in init.adjustments)),
                weight,
            )


def _is_rescaled(weight: Weight) -> bool:
    return any(use.fans is None and weight.shape for use in flow.layer_uses(weight))


def _misread(weight: Weight, init: Init) -> tuple[str, str] | None:
    """A standard formula, put where another one belongs."""
    fans = possible_fans(weight)
    if fans is None or (weight.uses and not flow.layer_uses(weight)):
        return None
    is_normal = init.draw.kind == "normal"
    for formula in formulas(init.draw, fans):
        variances = (1,) if formula.mode == "fan_avg" or flow.activations_fed(weight) else ()
        if not formula.rooted and is_normal and formula.has(2, *variances):
            return "is drawn with a variance where the std belongs.", "Take the square root."
        if not formula.rooted and not is_normal and formula.has(3, 6):
            return "is drawn with the square of its bound.", "Take the square root."
        if formula.rooted and is_normal and formula.has(3 if formula.mode == "fan_avg" else 6):
            return (
                "is drawn from a normal whose std is a uniform's bound, √3 times too wide.",
                "Put 2 in the formula for 6, or draw from the uniform.",
            )
        if formula.rooted and not is_normal and formula.has(1 if formula.mode == "fan_avg" else 2):
            return (
                "is drawn from a uniform whose bound is a normal's std, √3 times too narrow.",
                "Put 6 in the formula for 2, or draw from the normal.",
            )
    return None


def _unscaled(weight: Weight, init: Init) -> tuple[str, str] | None:
    uses, draw = flow.layer_uses(weight), init.draw
    is_layer = weight.role in ("dense", "conv", "recurrent") or (
        uses and len(uses) == len(weight.uses)
    )
    is_table = weight.role in ("parameter", "array") and any(
        pattern.search(weight.name.lower()) for pattern in (TABLE_NAME, TRUTH_NAME)
    )
    fans = flow.true_fans(weight)
    fed = [step for use in uses for step in flow.fed_by(use)]
    if (
        not is_layer
        or is_table
        or fans is None
        or fans.fan_out.equals(1)
        and not _is_hidden(weight)
    ):
        return None
    if init.spelling and init.spelling.function == "rand" and draw.kind == "uniform":
        if math.isclose(draw.mean.value, draw.std.value * math.sqrt(3)):
            return (
                "is drawn with `rand`, so every weight is positive and the units move together.",
                "Use `randn`, or centre the values on zero.",
            )
    if draw.kind not in ("normal", "uniform") or not draw.mean.equals(0):
        return None
    if any(step.kind in ("norm", "scale") or _is_zero_layer(step) for step in fed):
        return None
    # A std that is spelt out is a choice where it only sets how sharp some logits are.
    is_spelt_out = init.spelling is not None and "std" in init.spelling.arguments
    if is_spelt_out and weight.uses and all(step.kind == "opaque" for step in fed):
        return None
    grows_with_fan = (
        draw.std.unknowns and draw.std.unknowns == fans.fan_in.unknowns and draw.std.marks & ROOT
    )
    if not (draw.std.known or grows_with_fan) or draw.std.value < UNSCALED_STD:
        return None
    remedy = "Scale it by √(2 / fan-in) before ReLU, and by √(1 / fan-in) otherwise."
    if not fans.fan_in.known:
        is_scaled = draw.std.value < 1 or (draw.std.marks & QUOTIENT and not grows_with_fan)
        return None if is_scaled else ("is not scaled down for its fan-in.", remedy)
    growth = draw.std.value * math.sqrt(max(fans.fan_in.value, 0))
    if growth < UNSCALED_GROWTH:
        return None
    return (
        f"starts at std {draw.std.value:.3g}, so with fan-in {fans.fan_in.value:.0f} it "
        f"multiplies the signal by {growth:.0f}.",
        remedy,
    )


def _is_hidden(weight: Weight) -> bool:
    return any(flow.reaches_a_layer(use) for use in weight.uses)


def _is_zero_layer(step: Node) -> bool:
    return step.kind == "layer" and flow.is_constant(step)
