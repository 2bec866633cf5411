"""A model's tensors, by the names that its `state_dict` gives them without wrappers."""

from __future__ import annotations

import re
from collections.abc import Iterable

from torch import Tensor, nn

from initlint.frameworks.torch_runtime import WRAPPERS

WEIGHT_OF_LAYER = re.compile(r"\.(parametrizations\.weight\.original\d*|weight(_v|_orig|_ih.*)?)$")


def _unwrapped(named: Iterable[tuple[str, Tensor]]) -> dict[str, Tensor]:
    return {
        ".".join(part for part in name.split(".") if part not in WRAPPERS): tensor
        for name, tensor in named
    }


def named_parameters(model: nn.Module) -> dict[str, Tensor]:
    return _unwrapped(model.named_parameters())


def named_tensors(model: nn.Module) -> dict[str, Tensor]:
    return named_parameters(model) | _unwrapped(model.named_buffers())


def layer_name(weight_name: str) -> str:
    return WEIGHT_OF_LAYER.sub("", weight_name)
