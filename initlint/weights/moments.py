"""Moments of one chunk, and their merging."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from initlint.checkpoints.stored import Array


class Moments(NamedTuple):
    """Of finite values. Kept standardised, so that no magnitude of F64 can overflow them."""

    size: int
    low: float
    high: float
    mean: float
    std: float = 0.0
    skew: float = 0.0
    kurtosis: float = 0.0


NO_VALUES = Moments(0, math.nan, math.nan, math.nan, math.nan)


def from_sums(size: int, low: float, high: float, sums: Sequence[float]) -> Moments:
    """From the sums of the first four powers; accurate only while the mean is small."""
    mean, second, third, fourth = (float(total) / size for total in sums)
    variance = second - mean**2
    if variance <= 0:
        return Moments(size, low, high, mean)
    skew = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
    return Moments(size, low, high, mean, math.sqrt(variance), skew, kurtosis)


def exactly(values: Array, low: float, high: float) -> Moments:
    """In F64, rescaled and centred first: for huge, tiny or offset values."""
    if low == high:
        return Moments(values.size, low, high, low)
    scale = _power_of_two(max(-low, high))
    centred = np.divide(values, scale, dtype=np.float64)
    centre = float(centred.sum()) / values.size
    centred -= centre
    squares = centred * centred
    sums = centred.sum(), squares.sum(), squares @ centred, squares @ squares
    unit = from_sums(values.size, low, high, sums)
    return unit._replace(mean=(centre + unit.mean) * scale, std=unit.std * scale)


def merged(parts: Sequence[Moments]) -> Moments:
    if len(parts) <= 1:
        return parts[0] if parts else NO_VALUES
    sizes, lows, highs, means, stds, skews, kurtoses = np.array(parts).T
    size, low, high = sum(part.size for part in parts), float(lows.min()), float(highs.max())
    if low == high:
        return Moments(size, low, high, low)
    scale = _power_of_two(max(-low, high))
    centre = float(sizes @ (means / scale)) / size
    # Each part's power sums about the common mean, by the binomial theorem.
    shift, spread = means / scale - centre, stds / scale
    third = skews * spread**3
    powers = (
        shift,
        shift**2 + spread**2,
        shift**3 + 3 * shift * spread**2 + third,
        shift**4 + 6 * (shift * spread) ** 2 + 4 * shift * third + kurtoses * spread**4,
    )
    unit = from_sums(size, low, high, [sizes @ power for power in powers])
    return unit._replace(mean=(centre + unit.mean) * scale, std=unit.std * scale)


def _power_of_two(magnitude: float) -> float:
    """Dividing by it is exact, and leaves the magnitude between 1 and 2."""
    return math.ldexp(1.0, math.frexp(magnitude)[1] - 1)
