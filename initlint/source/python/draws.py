"""From an initialiser's call to the values that it draws."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from initlint.frameworks.initializers import Initializer
from initlint.source.description import ONES, OTHER, UNKNOWN, ZEROS, Argument, Draw, Spelling
from initlint.source.numbers import GAIN, ONE, ZERO, Number, calculate
from initlint.source.python.values import ABSENT, Call, as_number
from initlint.theory.activations import ACTIVATIONS, DEFAULT_SLOPE, leaky_relu_gain, same_gain
from initlint.theory.schemes import BOUND_PER_STD, SCHEMES, Scheme

# PyTorch's own gain for SELU, which differs from the one that self-normalisation needs.
TORCH_SELU_GAIN = 0.75
Values = Mapping[str, Number | str | None]


def read_call(initializer: Initializer, call: Call) -> tuple[Draw, Spelling]:
    """`call` holds the initialiser's own arguments, without the tensor or the shape."""
    given = {
        parameter.meaning: Argument(_simple(value), index < len(call.args))
        for index, parameter in enumerate(initializer.parameters)
        if parameter.keyword and (value := call.get(index, parameter.keyword, ABSENT)) is not ABSENT
    }
    values = {p.meaning: _simple(p.default) for p in initializer.parameters}
    values |= {meaning: argument.value for meaning, argument in given.items()}
    if call.open:
        return UNKNOWN, Spelling("unknown")
    keywords = {parameter.meaning: parameter.keyword for parameter in initializer.parameters}
    return _draw(initializer.function, values), Spelling(initializer.function, given, keywords)


def _simple(value: Any) -> Number | str | None:
    return value if type(value) is str else as_number(value)


def _number(values: Values, meaning: str, default: Number | None = None) -> Number | None:
    value = values.get(meaning, default)
    return value if isinstance(value, Number) else None


def _draw(function: str, values: Values) -> Draw:
    if function in ("zeros", "ones"):
        return ZEROS if function == "zeros" else ONES
    if function == "constant":
        value = _number(values, "value")
        # An unknown may as well be a whole array.
        return Draw("constant", value) if value and value.known else UNKNOWN
    if function in ("normal", "trunc_normal"):
        return spread_draw("normal", _number(values, "mean", ZERO), _number(values, "std"))
    if function == "uniform":
        return uniform_draw(_number(values, "low", ZERO), _number(values, "high"))
    if (gain := _number(values, "gain")) and gain.equals(0):
        return ZEROS
    scheme = _variance_scaling(values) if function == "variance_scaling" else None
    if function in SCHEMES:
        scheme = _named_scheme(SCHEMES[function], values)
    return Draw("scheme", scheme=scheme) if scheme else OTHER


def spread_draw(kind: Any, mean: Number | None, std: Number | None) -> Draw:
    if mean is None or std is None:
        return OTHER
    return Draw("constant", mean) if std.known and std.equals(0) else Draw(kind, mean, std)


def uniform_draw(low: Number | None, high: Number | None) -> Draw:
    if low is None or high is None:
        return OTHER
    middle = calculate("+", low, high)
    width = calculate("-", high, low)
    return spread_draw(
        "uniform", middle and middle.times(0.5), width and width.times(0.5 / BOUND_PER_STD)
    )


def torch_gain(nonlinearity: Any, slope: Number | None) -> Number | None:
    """What `calculate_gain` returns."""
    if not isinstance(nonlinearity, str):
        return None
    if nonlinearity == "leaky_relu":
        slope = slope or Number(DEFAULT_SLOPE)
        return Number(leaky_relu_gain(slope.value), GAIN) if slope.known else None
    gain = ACTIVATIONS.get(nonlinearity, ACTIVATIONS["linear"]).gain
    return Number(TORCH_SELU_GAIN if nonlinearity == "selu" else gain, GAIN)


def _named_scheme(scheme: Scheme, values: Values) -> Scheme | None:
    if "nonlinearity" not in values:
        gain = _number(values, "gain", Number(scheme.gain))
        sound = gain and gain.known and gain.value > 0 and not values.get("batch")
        return scheme._replace(gain=gain.value) if gain and sound else None
    gain, mode = torch_gain(values["nonlinearity"], _number(values, "slope")), values["mode"]
    if gain is None or mode not in ("fan_in", "fan_out") or isinstance(values["slope"], str):
        return None
    if same_gain(gain.value, SCHEMES["torch_default"].gain):
        scheme = SCHEMES["torch_default"]
    return scheme._replace(gain=gain.value, mode="fan_in" if mode == "fan_in" else "fan_out")


def _variance_scaling(values: Values) -> Scheme | None:
    scale, mode = _number(values, "scale", ONE), values["mode"]
    if not scale or not scale.known or scale.value <= 0:
        return None
    gain = math.sqrt(scale.value)
    shape = "uniform" if values["distribution"] == "uniform" else "normal"
    if mode == "fan_avg":
        return SCHEMES[f"xavier_{shape}"]._replace(gain=gain)
    if mode not in ("fan_in", "fan_out"):
        return None
    scheme = SCHEMES[f"{'lecun' if same_gain(gain, 1) else 'kaiming'}_{shape}"]
    return scheme._replace(gain=gain, mode="fan_in" if mode == "fan_in" else "fan_out")
