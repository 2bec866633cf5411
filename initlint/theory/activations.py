"""Each activation's gain, and which schemes fit it."""

import math
from typing import NamedTuple

from initlint.theory.schemes import RELU_GAIN, Family

DEFAULT_SLOPE = 0.01
# Wide enough for a gain typed as 1.41, too narrow to confuse 1, √2 and 5/3.
GAIN_TOLERANCE = 0.03


class Activation(NamedTuple):
    name: str
    title: str
    gain: float
    # The family to use before it; None where any will do.
    family: Family | None
    # Its name in `torch.nn.init.calculate_gain`, or that of the nearest one there.
    nonlinearity: str


def leaky_relu_gain(slope: float) -> float:
    return math.sqrt(2 / (1 + slope**2))


ACTIVATIONS = {
    activation.name: activation
    for activation in (
        Activation("relu", "ReLU", RELU_GAIN, "kaiming", "relu"),
        Activation(
            "leaky_relu", "LeakyReLU", leaky_relu_gain(DEFAULT_SLOPE), "kaiming", "leaky_relu"
        ),
        Activation("gelu", "GELU", RELU_GAIN, "kaiming", "relu"),
        Activation("silu", "SiLU", RELU_GAIN, "kaiming", "relu"),
        Activation("mish", "Mish", RELU_GAIN, "kaiming", "relu"),
        Activation("tanh", "tanh", 5 / 3, "xavier", "tanh"),
        Activation("sigmoid", "sigmoid", 1.0, "xavier", "sigmoid"),
        # Self-normalising networks need variance 1/fan_in, not PyTorch's "selu" gain of 0.75.
        Activation("selu", "SELU", 1.0, "lecun", "linear"),
        Activation("elu", "ELU", 1.0, None, "linear"),
        Activation("linear", "no activation", 1.0, None, "linear"),
    )
}


def same_gain(gain: float, other: float) -> bool:
    return math.isclose(gain, other, rel_tol=GAIN_TOLERANCE)


def mismatches(family: Family, gain: float, activation: Activation) -> bool:
    """Whether a scheme that the author chose is the wrong one to put before `activation`."""
    if activation.family == "kaiming":
        return family == "xavier" and same_gain(gain, 1.0)
    if activation.family is None:
        return False
    return family == "kaiming" and same_gain(gain, RELU_GAIN)
