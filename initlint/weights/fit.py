"""Naming the schemes that a tensor's values cannot rule out."""

from __future__ import annotations

import math
from dataclasses import replace

from initlint.theory.fans import Fans
from initlint.theory.schemes import BOUND_PER_STD, SCHEMES, TRUNCATED_STD, Scheme, stds_for
from initlint.thresholds import weights as limits
from initlint.weights import distributions as shapes
from initlint.weights.distributions import FIT, Distribution, rejection
from initlint.weights.layout import Layout
from initlint.weights.statistics import Statistics
from initlint.weights.units import Units

CONSTANTS = {0.0: "zeros", 1.0: "ones"}
KERAS_CUT = 2.0


def schemes_for(seen: Statistics, layout: Layout | None, default_bound: float | None) -> list[str]:
    """Best first. `default_bound` is that of PyTorch's default where the fans do not give it."""
    if seen.non_finite or not seen.size:
        return []
    if seen.constant:
        return [CONSTANTS.get(seen.low, "constant")]
    if seen.size < limits.MIN_FIT_VALUES or not seen.std > 0:
        return []
    if is_orthogonal(seen):
        return ["orthogonal"]
    holed = any(u and u.zero > limits.MAX_PADDING_ROWS for u in (seen.outputs, seen.inputs))
    if holed or not is_even(seen):
        return []
    seen = without_padding(seen)
    named: list[str] = []
    if layout is not None:
        for fans in (layout.fans, *layout.other_fans):
            named = named or _named(seen, fans, layout.inputs_first)
    if default_bound and "torch_default" not in named:
        due = shapes.uniform(default_bound / BOUND_PER_STD)
        named += ["torch_default"] * (rejection(seen, due, FIT) is None)
    general = _general(seen)
    return (named[: limits.MOST_SCHEMES - bool(general)] + general)[: limits.MOST_SCHEMES]


def readings(scheme: Scheme, std: float, inputs_first: bool) -> list[Distribution]:
    """What a scheme's name can mean: Keras and JAX truncate their normals."""
    if scheme.distribution == "uniform":
        return [shapes.uniform(std)]
    return [shapes.normal(std), *[shapes.truncated_with_std(std, KERAS_CUT)] * inputs_first]


def _named(seen: Statistics, fans: Fans, inputs_first: bool) -> list[str]:
    fitting = []
    rms, loose = seen.rms, shapes.variance_tolerance(seen.size, 3.0, FIT) + 2 * seen.epsilon
    for name, std in stds_for(*fans).items():
        # Most are ruled out by their std alone, which is far cheaper to test.
        if abs((rms / std) * (rms / std) - 1) > loose:
            continue
        for due in readings(SCHEMES[name], std, inputs_first):
            if rejection(seen, due, FIT) is None:
                distance = 2 * abs(rms / std - 1) + abs(seen.kurtosis - due.kurtosis) / 4
                fitting.append((round(distance, 9), name))
                break
    return [name for _, name in sorted(fitting, key=lambda pair: pair[0])]


def _general(seen: Statistics) -> list[str]:
    """The shapes that fit, at whatever scale and centre suit them best."""
    middle, half = seen.high / 2 + seen.low / 2, seen.high / 2 - seen.low / 2
    candidates = {
        "normal": shapes.normal(seen.std, seen.mean),
        "uniform": shapes.uniform(half * (1 + 2 / seen.size) / BOUND_PER_STD, middle),
    }
    ordered = sorted(candidates, key=lambda name: abs(candidates[name].kurtosis - seen.kurtosis))
    fitting = [name for name in ordered if rejection(seen, candidates[name], FIT) is None]
    if not fitting and half < limits.GENERATOR_REACH * seen.std:
        for cut in limits.USUAL_CUTS:
            # The range pins sigma down in a large tensor, and the std does in a small one.
            for sigma in (seen.peak / cut, shapes.truncated_with_std(seen.rms, cut).sigma):
                if rejection(seen, shapes.truncated(sigma, -cut * sigma, cut * sigma), FIT) is None:
                    return ["trunc_normal"]
    return fitting


def _relative_dispersion(units: Units, kurtosis: float) -> float:
    """1 for independent draws."""
    return units.dispersion * units.length / max(kurtosis - 1, 1e-9)


def is_even(seen: Statistics, errors: float = limits.DISPERSION_ERRORS) -> bool:
    """Whether rows and columns differ no more than chance makes them. Training spreads them."""
    for units in (seen.outputs, seen.inputs):
        if units is not None:
            error = math.sqrt((2 + 12 / units.length) / units.total)
            if not _relative_dispersion(units, seen.kurtosis) <= (1 + errors * error / 3) ** 3:
                return False
    return True


def is_orthogonal(seen: Statistics) -> bool:
    """The fewer of its rows and columns all have one length."""
    if seen.outputs is None or seen.inputs is None:
        return False
    units = seen.outputs if seen.outputs.total <= seen.outputs.length else seen.inputs
    # Few units can be equally long by chance, unless they are so to within rounding.
    limit = limits.ORTHOGONAL_DISPERSION if units.total >= limits.MIN_UNITS else 0.0
    even = _relative_dispersion(units, seen.kurtosis) < limit
    exact = units.dispersion < max((2 * seen.epsilon) ** 2 / units.length, 1e-12)
    return (even or exact) and units.total > 1 and not (units.dead or units.twins or seen.rank)


def without_padding(seen: Statistics) -> Statistics:
    """The statistics of a table, were its padding row drawn like the others."""
    rows = seen.outputs
    if rows is None or not 0 < rows.zero <= min(limits.MAX_PADDING_ROWS, rows.total - 1):
        return seen
    live = 1 - rows.zero / rows.total
    size = round(seen.size * live)
    return replace(seen, size=size, std=seen.std / math.sqrt(live), kurtosis=seen.kurtosis * live)


def is_round(seen: Statistics, schemes: list[str]) -> bool:
    """Whether the std, or the bound or sigma behind it, is one that people type, such as 0.02."""
    if not limits.COLLAPSED_RATIO < seen.rms < limits.STRAY_MAGNITUDE:
        return False
    per_std = {"uniform": BOUND_PER_STD, "trunc_normal": 1 / TRUNCATED_STD}
    factors = [1.0, *(per_std[name] for name in schemes if name in per_std)]
    return any(shapes.has_std(seen, _nearest_round(seen.rms * f) / f) for f in factors)


def _nearest_round(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return min((digit * unit for digit in limits.ROUND_DIGITS), key=lambda x: abs(x - value))
