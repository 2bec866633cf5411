import json
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch

from initlint import InitlintError, audit_checkpoint
from tests.checkpoints.samples import weights
from tests.support import described, faults, save

INDEX = "model.safetensors.index.json"
PLANTED = {"fc2.weight": "dead-units"}


def sharded(folder, encoding="utf-8"):
    files = {name: f"model-0000{name[2]}-of-00004.safetensors" for name in weights()}
    for file in set(files.values()):
        save({n: tensor for n, tensor in weights().items() if files[n] == file}, folder / file)
    text = json.dumps({"weight_map": files}, indent=1)
    (folder / INDEX).write_text(text, encoding=encoding, newline="\r\n")
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_shards_are_read_as_one_by_folder_or_index(encoding, tmp_path):
    folder = sharded(tmp_path / "mon modèle", encoding)
    for path in (folder, folder / INDEX):
        assert faults(audit_checkpoint(path)) == PLANTED
        assert described(audit_checkpoint(path)).keys() == weights().keys()


@pytest.mark.parametrize("indexed", [True, False])
def test_a_missing_shard_is_named(indexed, tmp_path):
    (sharded(tmp_path) / "model-00003-of-00004.safetensors").unlink()
    if not indexed:
        (tmp_path / INDEX).unlink()
    with pytest.raises(InitlintError, match=r"00003-of-00004\.safetensors, which is missing"):
        audit_checkpoint(tmp_path)


def test_hub_cache_links_are_followed(tmp_path):
    snapshot = sharded(tmp_path / "snapshot")
    for number, file in enumerate(list(snapshot.iterdir())):
        file.symlink_to(file.rename(tmp_path / f"blob{number}"))
    assert faults(audit_checkpoint(snapshot)) == PLANTED


@pytest.mark.parametrize("shard", ["../model.safetensors", "/model.safetensors", "..\\m", "C:m"])
def test_an_index_cannot_leave_its_folder(shard, tmp_path):
    (tmp_path / INDEX).write_text(json.dumps({"weight_map": {"a": shard}}))
    with pytest.raises(InitlintError, match="outside its folder"):
        audit_checkpoint(tmp_path)


def pipeline(folder):
    for component in ("unet", "vae"):
        for variant in ("", ".fp16"):
            file = folder / component / f"diffusion_pytorch_model{variant}.safetensors"
            save(weights(planted=component == "vae"), file)
        torch.save(weights(), folder / component / "diffusion_pytorch_model.bin")
    (folder / "model_index.json").write_text("{}")
    return folder


def test_a_pipeline_is_read_once_for_each_component(tmp_path):
    report = audit_checkpoint(pipeline(tmp_path))
    assert faults(report) == {"vae.fc2.weight": "dead-units"}
    assert report.counts["tensors"] == 16


def test_a_folder_of_different_checkpoints_is_not_passed_on_one_of_them(tmp_path):
    save(weights(planted=False), tmp_path / "epoch1.safetensors")
    save(weights(), tmp_path / "epoch2.safetensors")
    with pytest.raises(InitlintError, match="several checkpoints"):
        audit_checkpoint(tmp_path)


@pytest.mark.parametrize(("build", "fetched"), [(pipeline, 2), (sharded, 5)])
def test_the_hub_supplies_one_copy(build, fetched, tmp_path, monkeypatch):
    files = [p.relative_to(tmp_path).as_posix() for p in build(tmp_path).rglob("*.*")]
    asked = []

    def model_info(repo, revision):
        assert (repo, revision) == ("org/model", "v2")
        return SimpleNamespace(sha="abc", siblings=[SimpleNamespace(rfilename=f) for f in files])

    def download(repo, file, revision):
        asked.append(file)
        return tmp_path / file

    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert list(faults(audit_checkpoint("hf://org/model@v2")).values()) == ["dead-units"]
    assert len(asked) == fetched
    assert not [file for file in asked if "fp16" in file or file.endswith(".bin")]
