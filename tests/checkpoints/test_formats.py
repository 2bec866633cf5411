import argparse
import collections
import json
import os

import gguf
import pytest
import torch

from initlint import InitlintError, audit_checkpoint
from initlint.thresholds import inputs
from tests.checkpoints.samples import WRITERS, weights, write_gguf, written
from tests.support import audit, described, faults, mlp, run

PLANTED = {"fc2.weight": "dead-units"}


def renamed(mapping):
    return {name.replace("kernel", "weight"): value for name, value in mapping.items()}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("chunk", [200, 2**20])
def test_every_format_gives_the_same_statistics_and_findings(name, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "CHUNK_VALUES", chunk)
    report, due = audit_checkpoint(written(name, tmp_path)), weights()
    assert renamed(faults(report)) == PLANTED
    assert "outputs 16–31 of 64" in report.findings[0].message
    assert renamed(described(report)).keys() == due.keys()
    for key, tensor in renamed(described(report)).items():
        assert tensor.stats.std == pytest.approx(due[key].double().std(correction=0).item())
        assert (tensor.stats.low, tensor.stats.high) == (due[key].min(), due[key].max())
        if due[key].ndim == 2:
            assert tensor.axes.fans == tuple(due[key].shape[::-1])


@pytest.mark.parametrize("name", ["model.safetensors", "zip.pt", "model.gguf", "plain.npz"])
def test_the_first_bytes_decide_the_format(name, tmp_path):
    misnamed = written(name, tmp_path).rename(tmp_path / "réseau final.ckpt")
    assert faults(audit_checkpoint(misnamed)) == PLANTED


def test_the_model_is_found_among_training_state(tmp_path):
    model = mlp()
    optimiser = torch.optim.Adam(model.parameters())
    (0 * model(torch.ones(96)).sum()).backward()
    optimiser.step()
    content = {
        "model": {f"module.{name}": tensor for name, tensor in weights().items()},
        "ema": {"decay": 0.9, "module": weights(planted=False)},
        "optimizer": optimiser.state_dict(),
        "best_loss": torch.tensor(torch.inf),
        "args": argparse.Namespace(lr=0.1),
        "seen": collections.defaultdict(list, sizes=collections.deque([1, 2])),
    }
    torch.save(content, path := tmp_path / "last.ckpt")
    assert faults(audit_checkpoint(path)) == {"module.fc2.weight": "dead-units"}
    assert audit_checkpoint(path, key="ema").ok
    with pytest.raises(InitlintError, match="did you mean 'ema'"):
        audit_checkpoint(path, key="emma")


def test_a_flat_file_has_parts_too(tmp_path):
    tensors = {f"net.{name}": tensor for name, tensor in weights().items()}
    tensors |= {"optimizer.exp_avg.weight": torch.ones(9, 9), "other.weight": torch.ones(9, 9)}
    assert faults(audit(tensors, tmp_path)).keys() == {"net.fc2.weight", "other.weight"}
    assert faults(audit(tensors, tmp_path, key="net")).keys() == {"net.fc2.weight"}


def test_a_tangled_config_beside_the_weights_is_walked_once(tmp_path):
    tangle = []
    for _ in range(60):
        tangle = [tangle, tangle]
    tangle.append(tangle)
    path = written("zip.pt", tmp_path, {"settings": tangle, "model": weights()})
    assert faults(audit_checkpoint(path)) == PLANTED


def test_several_networks_in_one_file_are_all_audited(tmp_path):
    torch.save({"G": mlp().state_dict(), "D": weights()}, path := tmp_path / "gan.pt")
    report = audit_checkpoint(path)
    assert faults(report) == {"D.fc2.weight": "dead-units"}
    assert "G.0.weight" in described(report)


def test_a_whole_module_has_the_names_of_its_state_dict(tmp_path):
    model = torch.nn.ModuleDict({"body": mlp(), "norm": torch.nn.BatchNorm1d(24)}).bfloat16()
    for content in (model, {"model": model}):
        torch.save(content, path := tmp_path / "whole.pt")
        assert described(audit_checkpoint(path)).keys() == model.state_dict().keys()


def test_layers_that_share_memory_are_tied_and_not_copies(tmp_path):
    model = mlp(20, 32, 32, 32, 5)
    model[4].weight = model[2].weight
    torch.save(model.state_dict(), tmp_path / "tied.pt")
    assert audit_checkpoint(tmp_path / "tied.pt").ok


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("name", ["zip.pt", "legacy.pth", "protocol4.pt"])
def test_no_code_from_a_checkpoint_runs(name, tmp_path):
    content = {"model": weights(), "hook": MakesFolder(tmp_path / "ran")}
    assert faults(audit_checkpoint(written(name, tmp_path, content))) == PLANTED
    assert not (tmp_path / "ran").exists()


def test_torch_files_are_read_without_torch(tmp_path):
    imports = run(
        "audit", written("zip.pt", tmp_path), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert imports.returncode == 1
    assert not [line for line in imports.stderr.splitlines() if line.endswith(" torch")]


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "BF16"])
def test_gguf_is_dequantised(kind, tmp_path):
    write_gguf(weights(), tmp_path / "m.gguf", gguf.GGMLQuantizationType[kind])
    report = audit_checkpoint(tmp_path / "m.gguf")
    assert faults(report) == PLANTED
    due = weights()["fc1.weight"].std().item()
    assert described(report)["fc1.weight"].stats.std == pytest.approx(due, rel=0.05)


@pytest.mark.parametrize(
    ("scale", "block"), [((), None), ((200, 1), (1, 300)), ((2, 3), (128, 128))]
)
def test_fp8_scales_are_applied(scale, block, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "CHUNK_VALUES", 9000)
    torch.manual_seed(0)
    codes, scales = (80 * torch.randn(200, 300)).to(torch.float8_e4m3fn), torch.rand(scale) / 900
    spread = scales if block is None else torch.kron(scales, torch.ones(block))[:200, :300]
    report = audit({"fc.weight": codes, "fc.weight_scale_inv": scales}, tmp_path)
    due = (codes.float() * spread).std(correction=0).item()
    assert described(report)["fc.weight"].stats.std == pytest.approx(due, rel=1e-5)


def test_packed_weights_are_listed_and_not_judged(tmp_path):
    tensors = weights(planted=False) | {
        "fc2.weight": torch.full((1536, 1), torch.nan).bfloat16(),
        "fc2.weight.absmax": torch.rand(96),
        "fc3.qweight": torch.zeros(8, 32, dtype=torch.int32),
    }
    assert audit(tensors, tmp_path).ok
    assert (
        "Not audited (quantised or packed): fc2.weight, fc3.qweight"
        in run("audit", tmp_path).stdout
    )
    listed = json.loads(run("audit", tmp_path, "--format", "json").stdout)
    assert listed["counts"]["tensors skipped as quantised or packed"] == 2


def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setattr("initlint.findings.find_spec", lambda module: None)
    with pytest.raises(InitlintError, match=r"pip install .*\[gguf\]"):
        audit_checkpoint(written("model.gguf", tmp_path))
