"""Whether a tensor's statistics rule out independent draws from a given distribution.

Each test is a concentration bound, so its chance of a wrong rejection holds at any sample size.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

from initlint.theory.schemes import BOUND_PER_STD
from initlint.thresholds import weights as limits
from initlint.weights.statistics import Statistics

# Two tails each of the mean, variance and kurtosis, and too far and too near at each end.
TAILS = 10
UNIFORM_KURTOSIS = 1.8
# n times the variance of the sample kurtosis; a truncated normal's lies between the two.
KURTOSIS_NOISE = {"uniform": 1.32, "normal": 24.0}


class Distribution(NamedTuple):
    """A uniform, or a normal of `centre` and `sigma` cut to [low, high]."""

    kind: str
    mean: float
    std: float
    kurtosis: float
    low: float = -math.inf
    high: float = math.inf
    centre: float = 0.0
    sigma: float = 1.0

    def share_above(self, value: float) -> float:
        if self.kind == "uniform":
            return (self.high - value) / (self.high - self.low)
        low, at, high = ((x - self.centre) / self.sigma for x in (self.low, value, self.high))
        return (_above(at) - _above(high)) / (_above(low) - _above(high))

    def share_below(self, value: float) -> float:
        mirrored = self._replace(low=-self.high, high=-self.low, centre=-self.centre)
        return mirrored.share_above(-value)


def _above(score: float) -> float:
    return math.erfc(score / math.sqrt(2)) / 2


def uniform(std: float, mean: float = 0.0) -> Distribution:
    bound = BOUND_PER_STD * std
    return Distribution("uniform", mean, std, UNIFORM_KURTOSIS, mean - bound, mean + bound)


def normal(std: float, mean: float = 0.0) -> Distribution:
    return Distribution("normal", mean, std, 3.0, centre=mean, sigma=std)


def truncated(sigma: float, low: float, high: float, centre: float = 0.0) -> Distribution:
    mean, std, kurtosis = _truncated_unit((low - centre) / sigma, (high - centre) / sigma)
    return Distribution(
        "normal", centre + sigma * mean, sigma * std, kurtosis, low, high, centre, sigma
    )


def truncated_with_std(std: float, cut: float) -> Distribution:
    """Cut at ±`cut` sigmas, with sigma widened to keep the std, as in Keras and JAX."""
    sigma = std / _truncated_unit(-cut, cut)[1]
    return truncated(sigma, -cut * sigma, cut * sigma)


@lru_cache(maxsize=64)
def _truncated_unit(low: float, high: float) -> tuple[float, float, float]:
    """Mean, std and kurtosis of a cut unit normal, by the recurrence for its moments."""
    low, high = max(low, -30.0), min(high, 30.0)
    mass = _above(low) - _above(high)
    if mass <= 0:
        raise ValueError("a and b leave nothing to draw from")
    at_low, at_high = (math.exp(-x * x / 2) / math.sqrt(math.tau) / mass for x in (low, high))
    raw = [1.0, at_low - at_high]
    for k in (2, 3, 4):
        raw.append((k - 1) * raw[k - 2] + low ** (k - 1) * at_low - high ** (k - 1) * at_high)
    mean, variance = raw[1], raw[2] - raw[1] ** 2
    fourth = raw[4] - 4 * mean * raw[3] + 6 * mean**2 * raw[2] - 3 * mean**4
    return mean, math.sqrt(variance), fourth / variance**2


def strictness(false_rejection: float) -> float:
    """The exponent L that gives each tail a chance of e^-L."""
    return math.log(TAILS / false_rejection)


FIT = strictness(limits.FIT_FALSE_REJECTION)


def variance_tolerance(size: int, kurtosis: float, level: float) -> float:
    """Laurent and Massart's bound for a normal; it covers Bernstein's for lighter tails."""
    return math.sqrt(2 * (kurtosis - 1) * level / size) + 2 * level / size


def has_std(seen: Statistics, std: float, level: float = FIT) -> bool:
    """Whether the spread about zero is this std, whatever the shape."""
    error = (seen.rms / std - 1) * (seen.rms / std + 1)
    kurtosis = min(max(seen.kurtosis, UNIFORM_KURTOSIS), 3.0)
    return abs(error) <= variance_tolerance(seen.size, kurtosis, level) + seen.epsilon


def rejection(seen: Statistics, due: Distribution, level: float, slack: float = 0.0) -> str | None:
    """What rules `due` out, or None. `slack` is relative doubt about `due`'s own scale."""
    size, rounding = seen.size, seen.epsilon + slack + 1e-6
    # Rounding acts on the values, so its effect grows with their distance from zero.
    blur = rounding * (1 + abs(due.mean) / due.std)
    offset = (seen.mean - due.mean) / due.std
    spread = math.hypot(seen.std / due.std, offset)
    if abs(spread * spread - 1) > variance_tolerance(size, due.kurtosis, level) + blur + slack:
        if abs(offset) < seen.std / due.std:
            return f"std {seen.std:.3g} where {due.std:.3g} is due"
        return f"mean {seen.mean:.3g} where {due.mean:.3g} is due"
    if abs(offset) > math.sqrt(2 * level / size) + blur:
        return f"mean {seen.mean:.3g} where {due.mean:.3g} is due"
    if flaw := _range_rejection(seen, due, level, rounding):
        return flaw
    # A single far value moves the kurtosis more than the central limit theorem allows for.
    reach = min(2 * (level + math.log(size)), ((due.high - due.low) / 2 / due.std) ** 2)
    noise = math.sqrt(2 * level * KURTOSIS_NOISE[due.kind] / size)
    if abs(seen.kurtosis - due.kurtosis) > noise + max(reach**2, 8 * level) / size + 2 * blur:
        return f"kurtosis {seen.kurtosis:.2f} where {due.kurtosis:.2f} is due"
    return None


def _range_rejection(
    seen: Statistics, due: Distribution, level: float, rounding: float
) -> str | None:
    margin = rounding * seen.peak
    for end, outward, share_beyond in (
        (seen.high, margin, due.share_above),
        (seen.low, -margin, due.share_below),
    ):
        too_far = seen.size * share_beyond(end - outward) < math.exp(-level)
        # PyTorch's uniform generator in a coarse type stops two steps short of the bound.
        too_near = seen.size * share_beyond(end + 2 * outward) > level
        if too_far or (too_near and abs(end - due.mean) < limits.GENERATOR_REACH * due.std):
            reach = due.std * math.sqrt(2 * math.log(seen.size))
            low, high = max(due.low, due.mean - reach), min(due.high, due.mean + reach)
            about = "" if (low, high) == (due.low, due.high) else "about "
            expected = f"{about}[{low:.3g}, {high:.3g}]"
            return f"range [{seen.low:.3g}, {seen.high:.3g}] where {expected} is due"
    return None
