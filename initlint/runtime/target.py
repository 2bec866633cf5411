"""What the command line names: a function in a file or module, and inputs by their shapes."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from initlint.findings import InitlintError, unknown_name
from initlint.runtime.failures import users_code
from initlint.runtime.inputs import Inputs, argument_names
from initlint.thresholds import signal as limits
from initlint.weights.names import words_in

INPUT = re.compile(
    r"(?:(?P<name>\w+)=)?(?P<shape>[1-9]\d*(?:[x×,][1-9]\d*)*|scalar)"
    r"(?::(?P<kind>[a-z]\w*)(?::(?P<bound>[1-9]\d*))?)?"
)
INTEGERS = ("int", "long", "int64", "int32", "uint8")
FLOATS = ("float", "uniform", "float16", "bfloat16", "float32", "float64")
TABLES = (nn.Embedding, nn.EmbeddingBag)
KINDS = (*FLOATS, *INTEGERS, "bool", "ones", "zeros")


def load(target: str) -> tuple[Any, str]:
    """The object that `FILE_OR_MODULE:NAME` names, and the path of its file."""
    where, _, name = target.rpartition(":")
    if not where or not name:
        raise InitlintError(f"{target!r} names no function. Write FILE_OR_MODULE:FUNCTION.")
    is_file = where.endswith(".py") or os.sep in where
    if is_file and not os.path.isfile(where):
        raise InitlintError(f"{where}: there is no such file. Check the path.")
    # As under `python -m`, the project's own packages can be imported.
    sys.path.insert(0, os.getcwd())
    # Research scripts often parse the command line as they load.
    sys.argv = [where]
    with users_code(f"importing {where}", "Run initlint in the environment that the model needs."):
        module = _import_file(Path(where).resolve()) if is_file else importlib.import_module(where)
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            raise unknown_name("name", part, (n for n in dir(found) if not n.startswith("__")))
        found = getattr(found, part)
    return found, where if is_file else os.path.relpath(module.__file__ or where)


def _import_file(file: Path) -> ModuleType:
    """Imports it as part of its package, if it is in one, so that relative imports work."""
    root = next(folder for folder in file.parents if not (folder / "__init__.py").is_file())
    name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    sys.path.insert(0, str(root))
    if root != file.parent:
        sys.path.append(str(file.parent))
        return importlib.import_module(name)
    if getattr(sys.modules.get(name), "__file__", None) == str(file):
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a .py file")
    module = importlib.util.module_from_spec(spec)
    # A file called `random.py` must not replace the module that others have imported.
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


class InputSpec(NamedTuple):
    name: str | None
    shape: tuple[int, ...]
    kind: str | None
    bound: int | None


def parse_input(text: str) -> InputSpec:
    match = INPUT.fullmatch(text)
    if match is None:
        raise InitlintError(
            f"cannot read the input {text!r}. Write [NAME=]SHAPE[:KIND[:BOUND]], "
            "such as 32x64 or input_ids=8x128:int:1000."
        )
    if match["kind"] not in (None, *KINDS):
        raise unknown_name("kind of input", match["kind"], KINDS)
    shape = tuple(map(int, re.findall(r"\d+", match["shape"])))
    bound = int(match["bound"]) if match["bound"] else None
    return InputSpec(match["name"], shape, match["kind"], bound)


def draw_inputs(specs: list[InputSpec], model: nn.Module) -> Inputs:
    names = iter(argument_names(model, len(specs)))
    kinds = [_kind(spec, spec.name or next(names), spec is specs[0], model) for spec in specs]
    with users_code("drawing the inputs", "Check their shapes."):
        drawn = [(s.name, _draw(s, kind, model)) for s, kind in zip(specs, kinds, strict=True)]
    positional = tuple(tensor for name, tensor in drawn if name is None)
    return Inputs(positional, {name: tensor for name, tensor in drawn if name is not None})


def _kind(spec: InputSpec, argument: str, first: bool, model: nn.Module) -> str:
    if spec.kind is not None:
        return spec.kind
    words = words_in(argument)
    if "mask" in words:
        return "ones"
    owners = (m for m in model.modules() if list(m.parameters(recurse=False)))
    looks_up = first and len(spec.shape) <= 2 and isinstance(next(owners, None), TABLES)
    return "int" if looks_up or "ids" in words else "float"


def _draw(spec: InputSpec, kind: str, model: nn.Module) -> Tensor:
    """On the model's device, and in its floating-point type unless another is named."""
    floats = (p for p in model.parameters() if p.is_floating_point() and not p.is_meta)
    like = next(floats, torch.empty(0))
    if kind in INTEGERS:
        dtype = getattr(torch, "long" if kind == "int" else kind)
        bound = spec.bound or _table_size(model)
        return torch.randint(bound, spec.shape, dtype=dtype, device=like.device)
    if kind == "bool":
        return torch.rand(spec.shape, device=like.device) < 0.5
    draws = {"uniform": torch.rand, "ones": torch.ones, "zeros": torch.zeros}
    values: Tensor = draws.get(kind, torch.randn)(spec.shape) * (spec.bound or 1)
    return values.to(like.device, getattr(torch, kind) if kind[-1].isdigit() else like.dtype)


def _table_size(model: nn.Module) -> int:
    """Ids usually index the first table."""
    tables = (m for m in model.modules() if isinstance(m, TABLES))
    return min(next((t.num_embeddings for t in tables), limits.MAX_TOKEN_ID), limits.MAX_TOKEN_ID)
