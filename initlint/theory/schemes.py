"""Variance-scaling schemes: std = gain / √fan.

Glorot and Bengio (2010) average the two fans; He et al. (2015) and LeCun et al. (1998) use one.
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

Family = Literal["xavier", "kaiming", "lecun", "torch_default"]
FanMode = Literal["fan_in", "fan_out", "fan_avg"]
Distribution = Literal["uniform", "normal"]

RELU_GAIN = math.sqrt(2)
# A uniform on ±b has variance b²/3.
BOUND_PER_STD = math.sqrt(3)
# The std of a unit normal cut at ±2, which Keras and JAX divide out of their `*_normal` schemes.
TRUNCATED_STD = 0.8796256610342398


class Scheme(NamedTuple):
    name: str
    family: Family
    mode: FanMode
    gain: float
    distribution: Distribution

    def std(self, fan_in: float, fan_out: float, gain: float | None = None) -> float:
        gain = self.gain if gain is None else gain
        for name, value in (("fan_in", fan_in), ("fan_out", fan_out), ("gain", gain)):
            if not 0 < value < math.inf:
                raise ValueError(f"{name} must be positive and finite, not {value}")
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[self.mode]
        return gain / math.sqrt(fan)

    def bound(self, fan_in: float, fan_out: float, gain: float | None = None) -> float:
        """The half-width of the uniform distribution with this scheme's std."""
        return BOUND_PER_STD * self.std(fan_in, fan_out, gain)


SCHEMES = {
    scheme.name: scheme
    for scheme in (
        Scheme("xavier_uniform", "xavier", "fan_avg", 1.0, "uniform"),
        Scheme("xavier_normal", "xavier", "fan_avg", 1.0, "normal"),
        Scheme("kaiming_uniform", "kaiming", "fan_in", RELU_GAIN, "uniform"),
        Scheme("kaiming_normal", "kaiming", "fan_in", RELU_GAIN, "normal"),
        # Kaiming uniform with a=√5, whose gain is √(2 / (1 + 5)).
        Scheme("torch_default", "torch_default", "fan_in", math.sqrt(1 / 3), "uniform"),
        Scheme("lecun_uniform", "lecun", "fan_in", 1.0, "uniform"),
        Scheme("lecun_normal", "lecun", "fan_in", 1.0, "normal"),
        Scheme("kaiming_uniform_fan_out", "kaiming", "fan_out", RELU_GAIN, "uniform"),
        Scheme("kaiming_normal_fan_out", "kaiming", "fan_out", RELU_GAIN, "normal"),
    )
}


@lru_cache(maxsize=1024)
def stds_for(fan_in: int, fan_out: int) -> Mapping[str, float]:
    """Each scheme's std, by name."""
    return {name: scheme.std(fan_in, fan_out) for name, scheme in SCHEMES.items()}


def xavier_normal_std(fan_in: int, fan_out: int) -> float:
    """√(2 / (fan_in + fan_out)): the std of both Xavier schemes."""
    return SCHEMES["xavier_normal"].std(fan_in, fan_out)


def xavier_uniform_bound(fan_in: int, fan_out: int) -> float:
    """√(6 / (fan_in + fan_out)): the largest magnitude that Xavier uniform draws."""
    return SCHEMES["xavier_uniform"].bound(fan_in, fan_out)


def kaiming_normal_std(fan_in: int, gain: float = RELU_GAIN) -> float:
    """gain / √fan_in: the std of both Kaiming schemes."""
    return SCHEMES["kaiming_normal"].std(fan_in, fan_in, gain)


def kaiming_uniform_bound(fan_in: int, gain: float = RELU_GAIN) -> float:
    """gain · √(3 / fan_in): the largest magnitude that Kaiming uniform draws."""
    return SCHEMES["kaiming_uniform"].bound(fan_in, fan_in, gain)
