"""What the trace says of each layer."""

import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.probe_research import Net
from initlint import probe_model
from tests.support import described, faults, mlp


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def two_layers(between):
    return Net(lambda m, x: m.b(between(m.a(x))), a=nn.Linear(64, 96), b=nn.Linear(96, 8))


def rows(model, *inputs):
    return {layer.name: layer for layer in probe_model(model, *inputs).trace.layers}


def tanh_gelu(x):
    return 0.5 * x * (1 + torch.tanh(0.79788 * (x + 0.044715 * x.pow(3))))


@pytest.mark.parametrize(
    ("between", "title"),
    [
        (nn.ReLU(inplace=True), "ReLU"),
        (nn.ReLU6(), "ReLU"),
        (F.gelu, "GELU"),
        (torch.tanh, "tanh"),
        (lambda x: x.sigmoid_(), "sigmoid"),
        (lambda x: x.clamp(min=0), "ReLU"),
        (lambda x: F.leaky_relu(input=x), "LeakyReLU"),
        (lambda x: F.dropout(x.view(-1, 8, 12), 0.1).relu().flatten(1), "ReLU"),
        (lambda x: x * torch.sigmoid(x), "SiLU"),
        (lambda x: x * torch.tanh(F.softplus(x)), "Mish"),
        (lambda x: x * 0.5 * (1 + torch.erf(x / 2**0.5)), "GELU"),
        (tanh_gelu, "GELU"),
        (lambda x: x, None),
    ],
)
def test_finds_the_activation_however_it_is_written(between, title):
    layers = rows(two_layers(between), torch.randn(32, 64))
    assert (layers["a"].activation, layers["b"].activation) == (title, None)


def test_figures_are_those_before_an_activation_in_place():
    model, x = two_layers(nn.ReLU(inplace=True)), torch.randn(512, 64)
    nn.init.constant_(model.a.bias, 3)
    model.a.bias.data[:24] = -30
    layer, values = rows(model, x)["a"], model.a(x).detach()
    assert layer.rms == pytest.approx(values.square().mean().sqrt().item(), rel=1e-4)
    assert layer.signal == pytest.approx(values.var(0).mean().sqrt().item(), rel=0.03)
    assert layer.inactive == 0.25


def test_gradient_is_that_of_a_unit_projection_of_the_output():
    model = Net(lambda m, x: 3 * m.a(x), a=nn.Linear(64, 50))
    assert rows(model, torch.randn(200, 64))["a"].gradient == pytest.approx(3 / 100, rel=0.03)


def test_gradient_survives_an_activation_in_place_on_a_sequence():
    model, x = two_layers(nn.ReLU(inplace=True)), torch.randn(4, 6, 64)
    twin = Net(lambda m, x: m.b(m.a(x).relu()), a=model.a, b=model.b)
    assert rows(model, x)["a"].gradient == pytest.approx(rows(twin, x)["a"].gradient)


def test_saturated_units_of_a_convolution_are_counted_by_channel():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Tanh(), nn.Conv2d(8, 4, 1))
    model[0].bias.data[:2] = 20
    assert rows(model, torch.randn(4, 3, 10, 10))["0"].inactive == 0.25


def test_bare_weights_get_their_real_fans():
    weights = {"up": torch.randn(64, 200) / 8, "down": torch.randn(8, 200) / 14}
    model = Net(
        lambda m, x: (x @ m.up).relu() @ m.down.T,
        **{name: nn.Parameter(weight) for name, weight in weights.items()},
    )
    report = probe_model(model, torch.randn(32, 64))
    assert [(row.name, row.activation) for row in report.trace.layers] == [
        ("up", "ReLU"),
        ("down", None),
    ]
    assert {name: t.axes.fans for name, t in described(report).items()} == {
        "up": (64, 200),
        "down": (200, 8),
    }


def test_a_frozen_layer_has_no_gradient_to_show():
    model = mlp()
    model[0].requires_grad_(False)
    report = probe_model(model, torch.randn(8, 96))
    assert report.ok
    assert [math.isnan(row.gradient) for row in report.trace.layers] == [True, False, False, False]


def test_compiled_and_parallel_wrappers_are_seen_through():
    model = mlp()
    nn.init.zeros_(model[2].weight)
    model[2] = torch.compile(model[2], backend="eager")
    wrapped = nn.DataParallel(torch.compile(model, backend="eager"))
    assert faults(probe_model(wrapped, torch.randn(8, 96))) == {"2.weight": "collapsed-layer"}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_scripted_model_is_judged_by_its_weights_and_output():
    model, x = mlp(), torch.randn(8, 96)
    report = probe_model(torch.jit.script(model), x)
    assert report.ok
    assert report.counts["weights not seen in use"] == 4
    nn.init.constant_(model[2].bias, -10)
    assert faults(probe_model(torch.jit.script(model), x)) == {None: "constant-output"}
