import math

import pytest
import torch
from torch.nn import init

import initlint
from initlint.theory.activations import ACTIVATIONS, mismatches
from initlint.theory.fans import fans_of
from initlint.theory.schemes import RELU_GAIN, SCHEMES

DRAWS = {
    "xavier_uniform": init.xavier_uniform_,
    "xavier_normal": init.xavier_normal_,
    "kaiming_uniform": init.kaiming_uniform_,
    "kaiming_normal": init.kaiming_normal_,
    "kaiming_uniform_fan_out": lambda w: init.kaiming_uniform_(w, mode="fan_out"),
    "kaiming_normal_fan_out": lambda w: init.kaiming_normal_(w, mode="fan_out"),
    "lecun_uniform": lambda w: init.kaiming_uniform_(w, nonlinearity="linear"),
    "lecun_normal": lambda w: init.kaiming_normal_(w, nonlinearity="linear"),
    "torch_default": lambda w: init.kaiming_uniform_(w, a=math.sqrt(5)),
}


def test_the_bound_is_not_the_std():
    assert initlint.xavier_uniform_bound(64, 64) == pytest.approx(0.216506, abs=1e-6)
    assert initlint.xavier_normal_std(64, 64) == 0.125
    assert initlint.kaiming_uniform_bound(64) == pytest.approx(0.306186, abs=1e-6)
    assert initlint.kaiming_normal_std(64) == pytest.approx(0.176777, abs=1e-6)
    assert initlint.kaiming_normal_std(64, gain=1) == 0.125


@pytest.mark.parametrize("fan", [0, -3, math.nan])
def test_a_fan_must_be_positive(fan):
    for call in (
        lambda: initlint.xavier_uniform_bound(fan, 8),
        lambda: initlint.xavier_normal_std(8, fan),
        lambda: initlint.kaiming_uniform_bound(fan),
        lambda: initlint.kaiming_normal_std(fan),
    ):
        with pytest.raises(ValueError, match="must be positive"):
            call()


@pytest.mark.parametrize("name", SCHEMES)
@pytest.mark.parametrize("shape", [(300, 700), (96, 200, 3, 3)])
def test_each_scheme_agrees_with_torch(name, shape):
    torch.manual_seed(0)
    weight, scheme = DRAWS[name](torch.empty(shape)), SCHEMES[name]
    assert weight.std().item() == pytest.approx(scheme.std(*fans_of(shape)), rel=0.01)
    if scheme.distribution == "uniform":
        assert weight.abs().max().item() == pytest.approx(scheme.bound(*fans_of(shape)), rel=1e-3)


def test_each_gain_agrees_with_torch():
    for activation in ACTIVATIONS.values():
        assert activation.gain == pytest.approx(init.calculate_gain(activation.nonlinearity))


@pytest.mark.parametrize(
    ("family", "gain", "activation", "wrong"),
    [
        ("xavier", 1, "relu", True),
        ("xavier", 1, "gelu", True),
        ("xavier", 1.41, "relu", False),
        ("kaiming", RELU_GAIN, "tanh", True),
        ("kaiming", 5 / 3, "tanh", False),
        ("kaiming", RELU_GAIN, "selu", True),
        ("lecun", 1, "selu", False),
        ("xavier", 1, "elu", False),
    ],
)
def test_which_schemes_mismatch(family, gain, activation, wrong):
    assert mismatches(family, gain, ACTIVATIONS[activation]) == wrong
