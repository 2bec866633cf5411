from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import init

from initlint import InitlintError
from initlint.thresholds import weights as limits
from tests.support import audit, described, faults, mlp, transformer
from tests.theory.test_schemes import DRAWS

DECLARED = {
    **DRAWS,
    "xavier_uniform(gain=1.41)": partial(init.xavier_uniform_, gain=2**0.5),
    "kaiming_normal(a=0.2, mode='fan_out')": partial(init.kaiming_normal_, a=0.2, mode="fan_out"),
    "kaiming_uniform(nonlinearity='tanh')": partial(init.kaiming_uniform_, nonlinearity="tanh"),
    "normal(std=0.02)": partial(init.normal_, std=0.02),
    "normal": partial(init.normal_, std=0.05),
    "uniform": partial(init.uniform_, a=-0.1, b=0.1),
    "uniform(a=0, b=1)": init.uniform_,
    "trunc_normal(std=0.02)": partial(init.trunc_normal_, std=0.02),
    "trunc_normal(std=0.05)": partial(init.trunc_normal_, std=0.05, a=-0.1, b=0.1),
    "trunc_normal(std=0.1, a=-0.1, b=0.3)": partial(init.trunc_normal_, std=0.1, a=-0.1, b=0.3),
    "orthogonal(gain=1.41)": partial(init.orthogonal_, gain=2**0.5),
}
SHAPES = [(1, 2), (2, 3), (5, 4), (1, 64), (16, 3, 3, 3), (64, 64), (30, 200), (200, 30)]


def drawn(draw, shapes, dtype=torch.float32):
    return {f"fc{n}.weight": draw(torch.empty(s)).to(dtype) for n, s in enumerate(shapes)}


def rejected(tensors, folder, scheme):
    report = audit(tensors, folder, expect={"*": scheme}, select=["unexpected-scheme"])
    return [finding.message for finding in report.findings]


@pytest.mark.parametrize("scheme", DECLARED)
def test_the_true_scheme_is_accepted(scheme, tmp_path):
    torch.manual_seed(0)
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        assert not rejected(drawn(DECLARED[scheme], SHAPES * 10, dtype), tmp_path, scheme)


@pytest.mark.parametrize("scheme", ["xavier_uniform", "kaiming_normal", "torch_default"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_large_draws_made_in_a_coarse_type_are_accepted(scheme, dtype, tmp_path):
    torch.manual_seed(0)
    tensors = {"fc.weight": DRAWS[scheme](torch.empty(1500, 2000, dtype=dtype))}
    assert not rejected(tensors, tmp_path, scheme)


@pytest.mark.parametrize("other", ["xavier_normal", "kaiming_uniform", "torch_default"])
def test_on_64_by_64_xavier_uniform_is_told_from_its_neighbours(other, tmp_path):
    torch.manual_seed(0)
    shapes = [(64, 64)] * 200
    assert len(rejected(drawn(DRAWS[other], shapes), tmp_path, "xavier_uniform")) == 200
    assert len(rejected(drawn(init.xavier_uniform_, shapes), tmp_path, other)) == 200


@pytest.mark.parametrize(
    ("scheme", "draw", "reason"),
    [
        ("normal(std=0.02)", partial(init.normal_, std=0.024), "std"),
        ("normal(std=0.02)", partial(init.normal_, mean=0.004, std=0.02), "mean"),
        ("normal(std=0.02)", lambda w: w.normal_().sign() * 0.02, "range"),
        ("normal", partial(init.uniform_, a=-1, b=1), "range"),
        ("uniform", init.xavier_normal_, "range"),
        ("orthogonal", lambda w: w.normal_().div_(w.norm() / 8), "orthonormal"),
        ("orthogonal", partial(init.orthogonal_, gain=2), "std"),
        ("zeros", init.ones_, "where 0 is due"),
        ("constant(val=0.1)", partial(init.constant_, val=0.2), "where 0.1 is due"),
    ],
)
def test_a_rejection_gives_its_reason(scheme, draw, reason, tmp_path):
    torch.manual_seed(0)
    (message,) = rejected(drawn(draw, [(64, 64)]), tmp_path, scheme)
    assert reason in message


def test_a_broad_pattern_leaves_out_norms_and_the_last_pattern_wins(tmp_path):
    expect = {"*": "torch_default", "*norm.weight": "ones", "words.weight": "normal(std=1)"}
    report = audit(transformer(), tmp_path, expect=expect)
    assert report.ok
    assert described(report)["verdict.bias"].declared == "torch_default"
    assert described(report)["norm.bias"].declared is None


def test_a_declared_zero_is_no_collapse(tmp_path):
    model = mlp()
    nn.init.zeros_(model[2].weight)
    assert audit(model, tmp_path, expect={"2.weight": "zeros"}).ok


def test_ignoring_the_cause_does_not_lift_the_gate(tmp_path):
    model = mlp()
    nn.init.zeros_(model[2].weight)
    report = audit(model, tmp_path, expect={"*": "torch_default"}, ignore=["collapsed-layer"])
    assert faults(report) == {"2.weight": "unexpected-scheme"}


@pytest.mark.parametrize(
    ("expect", "words"),
    [
        ({"encoder.*": "zeros"}, "matches no tensor"),
        ({"*.bias": "xavier_uniform"}, "no fans"),
        ({"*": "xavier_unifrom"}, "did you mean 'xavier_uniform'"),
        ({"*": "normal(sd=1)"}, "did you mean 'std'"),
        ({"*": "normal(0.02)"}, "cannot read"),
        ({"*": "normal(std=__import__('os'))"}, "cannot read"),
        ({"*": "normal(std=-1)"}, "must be positive"),
    ],
)
def test_a_gate_that_cannot_be_applied_is_refused(expect, words, tmp_path):
    with pytest.raises(InitlintError, match=words):
        audit(mlp(), tmp_path, expect=expect)


@pytest.mark.parametrize("scheme", ["xavier_uniform", "kaiming_normal", "trunc_normal(std=0.05)"])
def test_thousands_of_one_tensor_files_would_all_pass(scheme, tmp_path, monkeypatch):
    torch.manual_seed(0)
    shapes = SHAPES[:6] * 400
    # Undo the sharing of the chance among a file's tensors, to test each as strictly as if alone.
    monkeypatch.setattr(
        limits, "EXPECT_FALSE_REJECTION", limits.EXPECT_FALSE_REJECTION * len(shapes)
    )
    assert not rejected(drawn(DECLARED[scheme], shapes), tmp_path, scheme)
