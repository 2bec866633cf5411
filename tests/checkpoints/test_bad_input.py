import os
import pickle
import random
import struct
import zipfile

import h5py
import onnx
import pytest
import torch

from initlint import InitlintError, audit_checkpoint
from initlint.checkpoints import open_checkpoint
from initlint.cli import main
from initlint.thresholds import inputs
from initlint.weights.checkpoint import describe
from tests.checkpoints.samples import WRITERS, written
from tests.support import mlp, save


def refused(path, words):
    with pytest.raises(InitlintError, match=words) as raised:
        audit_checkpoint(path)
    assert str(path) in str(raised.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"hello", "not a checkpoint"),
        (struct.pack("<Q", 2) + b"{}", "no tensors"),
        (struct.pack("<Q", 2**36) + b"{}", "past the limit"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0), "past the limit"),
    ],
)
def test_what_is_not_a_checkpoint_is_named(content, words, tmp_path):
    (path := tmp_path / "model.safetensors").write_bytes(content)
    refused(path, words)


def test_a_missing_file_or_a_pipe_is_refused(tmp_path):
    refused(tmp_path / "absent.pt", "no such file")
    refused(tmp_path, "no weights")
    os.mkfifo(tmp_path / "pipe")
    refused(tmp_path / "pipe", "not a regular file")


@pytest.mark.parametrize("name", WRITERS)
def test_truncation_is_called_that(name, tmp_path):
    path = written(name, tmp_path)
    os.truncate(path, path.stat().st_size * 2 // 3)
    refused(path, "truncated")


@pytest.mark.parametrize("name", ["model.safetensors", "zip.pt", "model.gguf", "model.weights.h5"])
def test_a_file_that_shrinks_while_it_is_read_ends_cleanly(name, tmp_path):
    stored = open_checkpoint(str(path := written(name, tmp_path)))
    os.truncate(path, 5000)
    with pytest.raises(InitlintError, match="truncated"):
        describe(str(path), stored)


def damaged(data, chance):
    data, kind = bytearray(data), chance.randrange(4)
    if kind == 0:
        return data[: chance.randrange(len(data))]
    # Headers lie at the start, and a zip's at the end.
    for _ in range(chance.randint(1, 4)):
        near = chance.randrange(min(1500, len(data)))
        at = chance.choice([near, near, len(data) - 1 - near, chance.randrange(len(data))])
        if kind == 1:
            data[at] ^= 1 << chance.randrange(8)
        else:
            data[at : at + 2] = chance.choice([b"\xff\xff", b"\0\0", b"99", chance.randbytes(2)])
    return data


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_gets_a_verdict_or_a_refusal(name, tmp_path, capsys):
    path, chance = written(name, tmp_path), random.Random(name)
    sound, statuses = path.read_bytes(), set()
    # Each HDF5 file costs a child process.
    for _ in range(12 if name.endswith((".h5", ".keras")) else 60):
        path.write_bytes(damaged(sound, chance))
        form = chance.choice(["text", "json", "sarif", "github"])
        statuses.add(status := main(["audit", str(path), "--format", form]))
        assert (str(path) in capsys.readouterr().err) == (status == 2)
    assert 2 in statuses


def test_a_byte_that_stalls_hdf5_is_a_refusal(tmp_path):
    path = written("model.weights.h5", tmp_path)
    data = bytearray(path.read_bytes())
    data[data.index(b"GCOL") + 24] = 255  # The size of the first string in the heap.
    path.write_bytes(data)
    refused(path, "damaged")


def torch_archive(path, data):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("m/data.pkl", data)
    return path


@pytest.mark.parametrize(
    "data",
    [
        pickle.EMPTY_TUPLE + pickle.TUPLE1 * 100_000,
        pickle.EMPTY_TUPLE + (pickle.DUP + pickle.TUPLE2) * 60,
        pickle.EMPTY_LIST * 5000 + pickle.APPEND * 4999,
        pickle.NONE + pickle.LONG_BINPUT + struct.pack("<I", 2**31),
    ],
    ids=["deep tuple", "doubling tuple", "deep list", "huge memo"],
)
def test_a_pickle_past_the_limits_is_refused(data, tmp_path):
    refused(torch_archive(tmp_path / "m.pt", data + pickle.STOP), "past the limit")


def test_expansion_is_limited(tmp_path, monkeypatch):
    torch.save({"fc.weight": torch.zeros(1).expand(10**6, 10**6)}, tmp_path / "view.pt")
    refused(tmp_path / "view.pt", "decompressed size")
    monkeypatch.setattr(inputs, "ALWAYS_EXPANDABLE_BYTES", 10**6)
    path = written("packed.npz", tmp_path, {"fc.weight": torch.zeros(2000, 2000)})
    refused(path, "decompressed size")


def test_the_number_of_tensors_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_TENSORS", 7)
    refused(written("model.safetensors", tmp_path), "number of tensors is 8")


def test_data_outside_the_file_or_its_folder_is_refused(tmp_path):
    model = onnx.load(written("external.onnx", tmp_path), load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../w.data"
    (path := tmp_path / "moved.onnx").write_bytes(model.SerializeToString())
    refused(path, "outside its folder")
    with h5py.File(path := tmp_path / "m.h5", "w") as file:
        file.create_dataset("kernel", (4, 4), "f4", external=[(str(tmp_path / "w.data"), 0, 64)])
    refused(path, "outside the file")


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_what_needs_converting_says_how(tmp_path):
    torch.jit.trace(mlp(), torch.zeros(96)).save(tmp_path / "script.pt")
    refused(tmp_path / "script.pt", r"TorchScript.*state_dict")
    (tmp_path / "__0_0.distcp").touch()
    refused(tmp_path, "dcp_to_torch")


def test_an_audit_that_measured_nothing_is_no_pass(tmp_path):
    torch.save(mlp().to("meta").state_dict(), tmp_path / "meta.pt")
    refused(tmp_path / "meta.pt", "meta device")
    refused(save({"ids": torch.arange(9)}, tmp_path / "ids.safetensors"), "nothing to audit")
