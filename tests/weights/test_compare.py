import numpy as np
import pytest
import torch

from initlint import InitlintError, audit_checkpoint
from tests.support import audit, described, mlp, run, save, state, train


@pytest.fixture
def pretrained():
    return train(mlp())


def verdicts(report):
    return {finding.tensor: (finding.rule, finding.severity) for finding in report.findings}


def test_a_fine_tune_with_one_frozen_and_one_wiped_layer(pretrained, tmp_path):
    before, start = save(pretrained, tmp_path / "before.safetensors"), state(pretrained)
    pretrained[0].requires_grad_(False)
    pretrained[4].reset_parameters()
    report = audit(train(pretrained, steps=20), tmp_path, against=before)
    assert verdicts(report) == {
        "0.weight": ("untrained-layer", "note"),
        "4.weight": ("reinitialized-layer", "warning"),
    }
    was, now = start["2.weight"].flatten(), state(pretrained)["2.weight"].flatten()
    change = described(report)["2.weight"].change
    assert change.relative == pytest.approx(((now - was).norm() / was.norm()).item(), rel=1e-4)
    assert change.correlation == pytest.approx(np.corrcoef(was, now)[0, 1], abs=1e-5)
    declared = audit(pretrained, tmp_path, against=before, trainable=["0.*"])
    assert verdicts(declared)["0.weight"] == ("untrained-layer", "warning")


def test_a_cast_under_a_wrapper_in_another_format_has_not_moved(pretrained, tmp_path):
    wrapped = {f"module.net.{name}": t.bfloat16() for name, t in state(pretrained).items()}
    torch.save({"state_dict": wrapped}, tmp_path / "after.pt")
    before = save(pretrained, tmp_path / "before.safetensors")
    report = audit_checkpoint(tmp_path / "after.pt", against=before)
    assert list(verdicts(report).values()) == [("untrained-layer", "warning")] * 4


def test_kernels_are_compared_in_one_layout(tmp_path):
    torch.manual_seed(0)
    linear, conv = torch.randn(30, 30) / 6, torch.randn(8, 4, 3, 5) / 8
    np.savez(
        tmp_path / "flax.npz", **{"fc/kernel": linear.T, "conv/kernel": conv.permute(2, 3, 1, 0)}
    )
    report = audit(
        {"fc.weight": linear, "conv.weight": conv}, tmp_path, against=tmp_path / "flax.npz"
    )
    assert [tensor.change.status for tensor in described(report).values()] == ["unmoved"] * 2


def test_missing_new_and_reshaped_tensors_are_listed(pretrained, tmp_path):
    before, after = save(pretrained, tmp_path / "before.safetensors"), state(train(pretrained))
    after |= {"6.weight": after["6.weight"][:5], "extra.bias": after.pop("6.bias")}
    output = run("audit", save(after, tmp_path / "after.safetensors"), "--against", before).stdout
    for line in ("Missing: 6.bias", "New: extra.bias", "Reshaped: 6.weight", "correlation"):
        assert line in output


def test_unrelated_checkpoints_are_refused(tmp_path):
    before = save({"other.weight": torch.ones(3, 3)}, tmp_path / "before.safetensors")
    with pytest.raises(InitlintError, match="nothing to compare"):
        audit(mlp(), tmp_path, against=before)
