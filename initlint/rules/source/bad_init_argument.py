"""An initialiser's argument is ignored, or lands in the wrong slot.

- `normal_(w, 0.02)` sets the mean, and leaves the std at 1. So does Keras's `RandomNormal(0.02)`.
- `kaiming_uniform_(w, "relu")` sets the slope `a`, as does a gain in that place.
- `a` is ignored unless the nonlinearity is `leaky_relu`.
- `uniform_(w)` draws from [0, 1), and `uniform_(w, bound)` from [bound, 1).
- The bounds of `trunc_normal_` are values, not counts of stds, and must straddle the mean.
"""

import re
from collections.abc import Iterator

from initlint.source.description import Argument, Network, Spelling, Weight
from initlint.source.issues import Issue, NameArgument
from initlint.source.numbers import GAIN, IGNORED_SLOPE, QUOTIENT, ROOT, Number
from initlint.thresholds.source import LARGEST_LIKELY_STD

BAD = """\
from torch import nn

layer = nn.Linear(64, 64)
nn.init.normal_(layer.weight, 0.02)
"""

GOOD = """\
from torch import nn

layer = nn.Linear(64, 64)
nn.init.normal_(layer.weight, std=0.02)
"""

STD_NAME = re.compile(r"std|sigma|scale|range|factor|bound|limit", re.IGNORECASE)
# The message, the remedy, and the keyword that the last positional argument was meant for.
Fault = tuple[str, str, str | None]


def check(network: Network) -> Iterator[Issue]:
    for weight in [] if network.test else network.weights:
        for init in weight.inits:
            if init.spelling is None or (weight.role == "array" and not weight.learns):
                continue
            is_final = init is weight.inits[-1] and (weight.uses or not init.read)
            fault = (
                _normal(init.spelling)
                or _scheme(init.spelling)
                or _truncation(init.spelling)
                or (_uniform(init.spelling, weight) if is_final and not init.adjustments else None)
            )
            if fault:
                message, help, keyword = fault
                repair = NameArgument(keyword) if keyword else None
                related = ((weight.site, "the layer"),)
                yield Issue("warning", init.site, "here", message, help, related, repair=repair)


def _number(argument: Argument | None) -> Number | None:
    return argument.value if argument and isinstance(argument.value, Number) else None


def _normal(call: Spelling) -> Fault | None:
    given = call.arguments
    if call.function not in ("normal", "trunc_normal"):
        return None
    if (dtype := _number(given.get("dtype"))) and dtype.known:
        return "The first argument is the std and the second the dtype.", "Pass only the std.", None
    mean, std = _number(given.get("mean")), _number(given.get("std"))
    if mean and std and std.equals(0) and not mean.equals(0) and given["std"].positional:
        return "The mean and the std are swapped.", "Pass the mean first.", None
    if mean is None or not given["mean"].positional or "std" in given:
        return None
    if mean.known:
        is_std = 0 < mean.value <= LARGEST_LIKELY_STD
    else:
        is_std = bool(mean.marks & (ROOT | QUOTIENT) or any(map(STD_NAME.search, mean.unknowns)))
    keyword = call.keywords["std"]
    shown = f"{mean.value:.3g}" if mean.known else "This value"
    message = f"{shown} lands in the mean, and the std stays at its default."
    return (message, f"Write `{keyword}=` before it.", keyword) if is_std else None


def _scheme(call: Spelling) -> Fault | None:
    given = call.arguments
    slope, nonlinearity = given.get("slope"), given.get("nonlinearity")
    if slope and isinstance(slope.value, str):
        keyword = "mode" if slope.value.startswith("fan_") else "nonlinearity"
        message = f"{slope.value!r} lands in `a`, the slope of a leaky ReLU."
        return message, f"Write `{keyword}=` before it.", None if keyword in given else keyword
    if (gain := given.get("gain")) and isinstance(gain.value, str):
        return f"{gain.value!r} lands in `gain`.", f"Pass `calculate_gain({gain.value!r})`.", None
    if (factor := _number(gain)) and factor.marks & IGNORED_SLOPE:
        return "`calculate_gain` ignores this slope.", 'Ask it for `"leaky_relu"`.', None
    if (seed := _number(given.get("seed"))) and seed.known and seed.value % 1:
        return f"{seed.value:g} lands in `seed`.", "Use `VarianceScaling` to set a scale.", None
    number = _number(slope)
    if number and number.marks & GAIN:
        return (
            "A gain lands in `a`, the slope of a leaky ReLU.",
            "Pass `nonlinearity=` instead.",
            None,
        )
    ignores = (
        nonlinearity and isinstance(nonlinearity.value, str) and nonlinearity.value != "leaky_relu"
    )
    if number and number.known and number.value and ignores and nonlinearity:
        message = f"`a` is ignored, since the nonlinearity is {nonlinearity.value!r}."
        return message, 'Use `nonlinearity="leaky_relu"`, or drop `a`.', None
    return None


def _truncation(call: Spelling) -> Fault | None:
    if call.function != "trunc_normal":
        return None
    defaults = {"low": -2, "mean": 0, "high": 2}
    low, mean, high = (
        _number(call.arguments[name]) if name in call.arguments else Number(default)
        for name, default in defaults.items()
    )
    for below, above in ((low, mean), (mean, high)):
        if below and above and _are_ordered(above, below):
            message = "The truncation bounds do not straddle the mean, so the values are lopsided."
            return message, "Set `a` below the mean and `b` above it.", None
    return None


def _are_ordered(first: Number, second: Number) -> bool:
    """Whether `first` is surely at most `second`. An unknown std is at least positive."""
    unknowns = first.unknowns | second.unknowns
    comparable = first.unknowns == second.unknowns or first.equals(0) or second.equals(0)
    is_sure = not unknowns or (comparable and all(map(STD_NAME.search, unknowns)))
    return is_sure and first.value <= second.value


def _uniform(call: Spelling, weight: Weight) -> Fault | None:
    is_layer = weight.role in ("dense", "conv", "recurrent") or any(u.fans for u in weight.uses)
    if (
        call.function != "uniform"
        or not is_layer
        or not weight.learns
        or weight.role == "embedding"
    ):
        return None
    low, high = (_number(call.arguments.get(name)) for name in ("low", "high"))
    remedy = "Give both bounds, as in `(-bound, bound)`."
    if "low" not in call.keywords:
        return "This uniform starts at zero, so every weight is positive.", "Use `normal`.", None
    if low and not high and call.arguments["low"].positional and not low.equals(-1):
        return "The one bound is the lower one, and the upper stays at its default.", remedy, None
    if low and high and not low.equals(0) and _are_ordered(high, low):
        return "The lower bound is not below the upper one.", remedy, None
    is_unit_range = (low is None or low.equals(0)) and (high is None or high.equals(1))
    if is_unit_range and (high or call.keywords["low"] != "minval"):
        return f"{weight.title} is drawn from [0, 1): all positive, and too large.", remedy, None
    return None
