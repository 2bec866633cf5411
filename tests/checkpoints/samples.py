"""The same small network, written in each format."""

import io
import zipfile

import gguf
import h5py
import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from tests.support import mlp, save, state

WIDTHS = (32, 96, 64, 32, 10)


def weights(planted=True):
    found = state(mlp(*WIDTHS))
    tensors = {f"fc{int(name[0]) // 2 + 1}{name[1:]}": tensor for name, tensor in found.items()}
    if planted:
        tensors["fc2.weight"][16:32] = 0
    return tensors


def arrays(tensors):
    return {name: tensor.numpy() for name, tensor in tensors.items()}


def layers(tensors):
    names = [name.removesuffix(".weight") for name in tensors if name.endswith(".weight")]
    return [(n, tensors[f"{n}.weight"].numpy(), tensors[f"{n}.bias"].numpy()) for n in names]


def write_gguf(tensors, path, kind=gguf.GGMLQuantizationType.F32):
    writer = gguf.GGUFWriter(path, "mlp")
    writer.add_array("tokens", ["a", "bé"])
    writer.add_array("scores", [0.5, 1.5])
    for name, values in arrays(tensors).items():
        stored = kind if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(name, gguf.quantize(values, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_onnx(tensors, path, **options):
    nodes, initialisers, flow = [], [], "x"
    for number, (name, weight, bias) in enumerate(layers(tensors)):
        for operator, values, key in (
            ("MatMul", weight.T, f"onnx::MatMul_{number}"),
            ("Add", bias, f"{name}.bias"),
        ):
            initialisers.append(numpy_helper.from_array(values, key))
            nodes.append(
                helper.make_node(operator, [flow, key], [key + "_out"], f"/{name}/{operator}")
            )
            flow = key + "_out"
    onnx.save(
        helper.make_model(helper.make_graph(nodes, "mlp", [], [], initialisers)), path, **options
    )


def write_h5(tensors, target, **options):
    with h5py.File(target, "w") as file:
        file["optimizer/vars/0"] = np.zeros((8, 8), np.float32)
        for number, (name, weight, bias) in enumerate(layers(tensors)):
            group = file.create_group(f"layers/dense_{number}/vars")
            group.attrs["name"] = name
            group.create_dataset("0", data=weight.T, **options)
            group["1"] = bias


def write_keras(tensors, path):
    write_h5(tensors, buffer := io.BytesIO())
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("config.json", "{}")
        archive.writestr("model.weights.h5", buffer.getvalue())


def write_deflated_torch(tensors, path):
    torch.save(tensors, buffer := io.BytesIO())
    with zipfile.ZipFile(buffer) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
        for name in source.namelist():
            out.writestr(name, source.read(name))


def write_views(tensors, path):
    flat = torch.cat([tensor.t().flatten() for tensor in tensors.values()])
    pieces = zip(tensors.items(), flat.split([t.numel() for t in tensors.values()]), strict=True)
    torch.save({name: piece.view(t.t().shape).t() for (name, t), piece in pieces}, path)


WRITERS = {
    "model.safetensors": save,
    "zip.pt": torch.save,
    "protocol4.pt": lambda t, path: torch.save(t, path, pickle_protocol=4),
    "legacy.pth": lambda t, path: torch.save(t, path, _use_new_zipfile_serialization=False),
    "deflated.bin": write_deflated_torch,
    "views.pt": write_views,
    "plain.npz": lambda t, path: np.savez(path, **arrays(t)),
    "packed.npz": lambda t, path: np.savez_compressed(path, **arrays(t)),
    "fortran.npz": lambda t, path: np.savez(
        path, **{n: np.asfortranarray(a, ">f4") for n, a in arrays(t).items()}
    ),
    "model.gguf": write_gguf,
    "inline.onnx": write_onnx,
    "external.onnx": lambda t, p: write_onnx(t, p, save_as_external_data=True, location="w.data"),
    "model.weights.h5": write_h5,
    "gzip.weights.h5": lambda t, path: write_h5(t, path, compression="gzip"),
    "model.keras": write_keras,
}


def written(name, folder, tensors=None):
    WRITERS[name](tensors or weights(), folder / name)
    return folder / name
