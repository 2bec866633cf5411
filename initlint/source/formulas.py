"""Recognising a hand-written scale as a formula over the weight's fans."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from initlint.source.description import Draw, Fans, Init, Weight, channels_first_fans
from initlint.source.flow import true_fans
from initlint.source.numbers import QUOTIENT, ROOT, SUM, Number, calculate, close
from initlint.theory.schemes import BOUND_PER_STD, SCHEMES, FanMode, Scheme


class Formula(NamedTuple):
    """The std is √(numerator / fan), or numerator / fan where the root was left out."""

    numerator: float
    mode: FanMode
    rooted: bool

    def has(self, *numerators: float) -> bool:
        return any(close(self.numerator, numerator) for numerator in numerators)


def scale_of(draw: Draw) -> Number:
    """The number that the author wrote: a normal's std or a uniform's bound."""
    return draw.std.times(BOUND_PER_STD) if draw.kind == "uniform" else draw.std


def numerator_over(scale: Number, fan: Number) -> float | None:
    """The constant that `scale` sets over `fan`, if that is what it divides by."""
    if not scale.marks & QUOTIENT or scale.unknowns != fan.unknowns:
        return None
    if not any(math.isclose(term, fan.value) for term in scale.terms):
        return None
    return (scale.value * scale.value if scale.marks & ROOT else scale.value) * fan.value


def formulas(draw: Draw, fans: Fans) -> Iterator[Formula]:
    """Each way to read the written scale: over the mean fan, the fan-in and the fan-out."""
    if draw.kind not in ("normal", "uniform") or not draw.mean.equals(0):
        return
    scale = scale_of(draw)
    both = calculate("+", *fans) if scale.marks & SUM else None
    if both and (reading := _read(scale, both)):
        yield Formula(reading[0] / 2, "fan_avg", reading[1])
        return
    if reading := _read(scale, fans.fan_in):
        yield Formula(reading[0], "fan_in", reading[1])
    if reading := _read(scale, fans.fan_out):
        yield Formula(reading[0], "fan_out", reading[1])


def _read(scale: Number, fan: Number) -> tuple[float, bool] | None:
    """The numerator, and whether the fan is under the root, as it is not in `sqrt(2) / fan`."""
    numerator = numerator_over(scale, fan)
    if numerator and scale.marks & ROOT:
        squared = numerator * fan.value
        if fan.value > 6 and any(close(squared, usual) for usual in (2, 6)):
            return squared, False
    return (numerator, bool(scale.marks & ROOT)) if numerator else None


def possible_fans(weight: Weight) -> Fans | None:
    """The true fans, or those of its shape where no use shows which axis is which."""
    return true_fans(weight) or channels_first_fans(weight.shape or ())


def scheme_of(init: Init, weight: Weight) -> Scheme | None:
    """The variance-scaling scheme that an init names, or that its formula amounts to."""
    fans = true_fans(weight)
    if init.draw.scheme or fans is None:
        return init.draw.scheme
    per_std = BOUND_PER_STD if init.draw.kind == "uniform" else 1
    for formula in formulas(init.draw, fans):
        gain = math.sqrt(abs(formula.numerator)) / per_std
        for scheme in SCHEMES.values():
            same = (scheme.mode, scheme.distribution) == (formula.mode, init.draw.kind)
            # The ReLU gain on the mean fan is still Xavier, though it is Kaiming on a square.
            gains = (scheme.gain, math.sqrt(2)) if scheme.family == "xavier" else (scheme.gain,)
            if formula.rooted and same and any(close(gain, known) for known in gains):
                return scheme._replace(gain=gain)
    return None
