"""Which layer the signal rules blame, and what they leave alone."""

from functools import partial

import pytest
import torch
from torch import nn

from benchmarks.probe_research import Net, mlp, repeat, residual, zeroed
from initlint import probe_model
from tests.support import faults

XAVIER, KAIMING = nn.init.xavier_uniform_, nn.init.kaiming_normal_
LECUN = partial(nn.init.kaiming_normal_, nonlinearity="linear")
MISMATCH = "activation-mismatch"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def probe(model, width=64, **options):
    return probe_model(model, torch.randn(32, width), **options)


def said(report):
    return {finding.tensor: (finding.severity, finding.rule) for finding in report.findings}


@pytest.mark.parametrize("widths", [(64, 64, 64, 8), (64, 128, 32, 8), (64, 256, 256, 1)])
@pytest.mark.parametrize(
    ("activation", "init", "wrong"),
    [
        (nn.ReLU, XAVIER, True),
        (nn.GELU, nn.init.xavier_normal_, True),
        (nn.SiLU, XAVIER, True),
        (nn.Sigmoid, nn.init.kaiming_uniform_, True),
        (nn.Tanh, KAIMING, True),
        (nn.SELU, KAIMING, True),
        (nn.ReLU, KAIMING, False),
        (nn.ReLU, partial(KAIMING, mode="fan_out"), False),
        (nn.ReLU, partial(XAVIER, gain=2**0.5), False),
        (nn.ReLU, nn.init.orthogonal_, False),
        (nn.ReLU, partial(nn.init.normal_, std=0.125), False),
        (nn.ReLU, LECUN, False),
        (nn.ReLU, None, False),
        (nn.Tanh, partial(nn.init.xavier_normal_, gain=5 / 3), False),
        (nn.Tanh, partial(KAIMING, nonlinearity="tanh"), False),
        (nn.ELU, XAVIER, False),
    ],
)
def test_scheme_against_activation(widths, activation, init, wrong):
    report = probe(mlp(*widths, activation=activation, init=init), select=[MISMATCH])
    assert faults(report) == (dict.fromkeys(("0.weight", "2.weight"), MISMATCH) if wrong else {})


def test_mismatch_is_silent_before_a_norm_and_on_a_squashing_head():
    model = nn.Sequential(nn.Linear(64, 96), nn.LayerNorm(96), nn.ReLU(), nn.Linear(96, 8))
    XAVIER(model[0].weight)
    KAIMING(model[3].weight)
    assert probe(model.append(nn.Sigmoid())).findings == []


@pytest.mark.parametrize(("norm", "severity"), [(nn.LayerNorm, "note"), (nn.Identity, "warning")])
def test_mismatch_is_a_note_in_a_normalised_block(norm, severity):
    model = residual(norm(64), mlp(64, 96, 64, init=XAVIER))
    assert said(probe(model)) == {"branch.1.0.weight": (severity, MISMATCH)}


@pytest.mark.parametrize(
    ("depth", "activation", "init", "expected"),
    [
        (4, nn.ReLU, None, None),
        (9, nn.ReLU, None, "note"),
        (30, nn.ReLU, None, "warning"),
        (60, nn.Tanh, None, "warning"),
        (10, nn.Sigmoid, XAVIER, "warning"),
        (30, nn.Tanh, XAVIER, None),
    ],
)
def test_fading_stacks(depth, activation, init, expected):
    report = probe(mlp(*[64] * depth, 64, 8, activation=activation, init=init))
    assert said(report) == ({"0.weight": (expected, "vanishing-signal")} if expected else {})


def test_the_first_bad_layer_is_named_not_the_first_layer():
    model = nn.Sequential(*mlp(*[64] * 5, init=KAIMING), nn.ReLU(), *mlp(*[64] * 25))
    assert faults(probe(model)) == {"8.weight": "vanishing-signal"}


def test_a_zero_head_does_not_hide_a_vanishing_body():
    model = mlp(*[64] * 20, 8)
    zeroed(model[-1])
    assert faults(probe(model)) == {"0.weight": "vanishing-signal"}


def test_a_skip_from_the_input_does_not_hide_it_either():
    assert faults(probe(residual(*mlp(*[64] * 25)))) == {"branch.0.weight": "vanishing-signal"}


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_inputs_scale_is_no_fault(scale):
    model = mlp(64, 96, 96, 8, init=KAIMING)
    assert probe_model(model, scale * torch.randn(32, 64)).findings == []


def test_residual_blocks_without_norms_explode():
    model = repeat(12, lambda: residual(mlp(64, 64, 64, init=KAIMING)))
    assert said(probe(model)) == {"0.branch.0.2.weight": ("warning", "exploding-signal")}


def test_gradients_explode_through_a_deep_stack_of_batch_norms():
    model = repeat(70, lambda: nn.Sequential(nn.Linear(64, 64), nn.BatchNorm1d(64), nn.ReLU()))
    assert faults(probe(model)) == {"0.0.weight": "exploding-signal"}


@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_one_bad_layer_is_reported_once_under_its_cause(factor):
    model = mlp(64, 96, 80, 72, 8, init=KAIMING)
    model[2].weight.data *= factor
    assert faults(probe(model)) == {
        "2.weight": "collapsed-layer" if factor < 1 else "scale-mismatch"
    }


def test_a_constant_in_forward_is_blamed_on_the_layer_before_it():
    model = Net(lambda m, x: m.b(m.a(x) * 1e7), a=nn.Linear(64, 64), b=nn.Linear(64, 8))
    assert faults(probe(model)) == {"a.weight": "exploding-signal"}


def test_overflow_in_half_precision():
    model = mlp(*[64] * 45, activation=nn.Identity, init=KAIMING).half()
    assert faults(probe_model(model, torch.randn(8, 64).half()))["0.weight"] == "exploding-signal"


def adapter(zero):
    parts = {
        "base": nn.Linear(64, 64),
        "first": nn.Linear(64, 4, False),
        "second": nn.Linear(4, 64, False),
    }
    for name in zero:
        zeroed(parts[name])
    return Net(lambda m, x: m.base(x) + m.second(m.first(x)), **parts)


@pytest.mark.parametrize("zero", [["first"], ["second"]])
def test_one_zero_factor_wakes_up(zero):
    report = probe(adapter(zero))
    assert report.findings == []
    assert report.counts["weights woken from zero"] == 1


def test_two_zero_factors_never_do():
    assert faults(probe(adapter(["first", "second"]))).keys() == {"first.weight", "second.weight"}


def test_a_zero_gain_on_a_zero_branch_never_wakes():
    net = mlp(64, 96, 64)
    zeroed(net[-1])
    model = Net(lambda m, x: x + m.alpha * m.net(x), net=net, alpha=nn.Parameter(torch.zeros(1)))
    assert faults(probe(model)).keys() == {"alpha", "net.2.weight"}


def test_a_zero_head_before_relu_never_wakes():
    model = mlp(64, 96, 8).append(nn.ReLU())
    zeroed(model[2])
    assert faults(probe(model)) == {"2.weight": "no-gradient"}


def test_a_zero_that_only_these_inputs_leave_unused_is_right():
    def wiring(m, x):
        return m.net(x + (x[:, :1] > 99) * m.token)

    assert probe(Net(wiring, net=mlp(64, 96, 8), token=nn.Parameter(torch.zeros(64)))).ok


def test_a_layer_scale_may_be_the_only_way_in():
    def wiring(m, x):
        return m.head(m.token + m.gamma * m.read(x))

    vectors = {"token": torch.randn(64), "gamma": torch.full((64,), 1e-6)}
    parts = {name: nn.Parameter(vector) for name, vector in vectors.items()}
    assert probe(Net(wiring, read=nn.Linear(64, 64), head=nn.Linear(64, 8), **parts)).findings == []


@pytest.mark.parametrize("activation", [nn.ReLU, nn.GELU])
def test_a_dead_branch_is_found_beside_a_live_skip(activation):
    model = residual(*mlp(64, 96, 64, activation=activation))
    nn.init.constant_(model.branch[0].bias, -10)
    assert faults(probe(model)) == {"branch.0.weight": "no-gradient"}


def test_a_second_output_does_not_hide_a_constant_first_one():
    model = Net(lambda m, x: (m.net(x).softmax(1).sum(1), x), net=mlp(64, 96, 8))
    assert faults(probe(model)) == {"net.2.weight": "constant-output"}


def test_a_step_function_cuts_the_gradient():
    model = mlp(64, 96, 8, activation=lambda: Net(lambda _, x: x.sign()))
    assert faults(probe(model)) == {"0.weight": "no-gradient"}


def test_identities_may_repeat():
    assert probe(mlp(64, 64, 64, 64, init=nn.init.eye_)).findings == []


def test_an_ignored_cause_takes_its_symptoms_with_it():
    model = mlp(64, 96, 80, 8)
    zeroed(model[2])
    assert faults(probe(model))["2.weight"] == "collapsed-layer"
    assert probe(model, per_tensor_ignores={"2.weight": ["collapsed-layer", "no-gradient"]}).ok


def test_constant_weights_on_a_single_input_keep_units_alike():
    model = mlp(1, 32, 1, activation=nn.Tanh, init=partial(nn.init.constant_, val=0.5))
    assert faults(probe(model, width=1)) == {"0.weight": "collapsed-layer"}


def test_a_faint_hidden_layer_fails_and_a_faint_gate_does_not():
    def wiring(m, x):
        return m.out(m.value(x).relu() * (1 + m.steer(x)))

    for name, expected in (("value", {"value.weight"}), ("steer", set())):
        parts = {key: nn.Linear(64, 64, bias=False) for key in ("value", "steer", "out")}
        nn.init.normal_(parts[name].weight, std=1e-6)
        assert faults(probe(Net(wiring, **parts))).keys() == expected


def test_an_orthogonal_parametrisation_is_not_a_block_of_zeros():
    model = mlp(64, 96, 8)
    nn.utils.parametrizations.orthogonal(model[2])
    assert probe(model).findings == []


def test_what_was_not_checked_is_said():
    model = Net(lambda m: m.net(torch.randn(4, 64)).detach(), net=mlp(64, 96, 8))
    assert [(f.severity, f.rule) for f in probe_model(model).findings] == [
        ("note", "constant-output"),
        ("note", "no-gradient"),
    ]
