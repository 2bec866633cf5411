"""Tensors inside the containers that models take and return."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from dataclasses import is_dataclass
from types import SimpleNamespace
from typing import Any

from torch import Tensor
from torch.distributions import Distribution


def tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)
    elif isinstance(value, Mapping):
        yield from tensors_in(list(value.values()))
    elif isinstance(value, (Distribution, SimpleNamespace)) or _is_record(value):
        yield from tensors_in(_fields(value))


def replace_tensors(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """A copy of `value` with each tensor changed. Whatever holds no tensor is shared."""
    if isinstance(value, Tensor):
        return change(value)
    if next(tensors_in(value), None) is None:
        return value
    if isinstance(value, (list, tuple)):
        items = [replace_tensors(item, change) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, Mapping):
        changed = copy.copy(value) if isinstance(value, MutableMapping) else dict(value)
        for key, item in value.items():
            changed[key] = replace_tensors(item, change)
        return changed
    record = copy.copy(value)
    for name, item in _fields(value).items():
        object.__setattr__(record, name, replace_tensors(item, change))
    return record


def _is_record(value: object) -> bool:
    return is_dataclass(value) and not isinstance(value, type)


def _fields(value: Any) -> dict[str, Any]:
    names = value.__dataclass_fields__ if _is_record(value) else vars(value)
    return {name: getattr(value, name, None) for name in names}
