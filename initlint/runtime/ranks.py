"""Agreement between the processes that share a sharded model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, TypeVar

import torch
from torch import nn

from initlint.runtime.gauges import is_sharded

Value = TypeVar("Value")


class Ranks:
    """Every rank must make the same calls. A model that is not sharded has one rank."""

    def __init__(self, model: nn.Module) -> None:
        self.sharded = any(map(is_sharded, model.parameters()))

    def gather(self, value: Value) -> list[Value]:
        if not self.sharded:
            return [value]
        values: list[Any] = [None] * torch.distributed.get_world_size()
        torch.distributed.all_gather_object(values, value)
        return values

    def any(self, flag: bool) -> bool:
        return any(self.gather(flag))

    def union(self, names: set[str]) -> set[str]:
        return set().union(*self.gather(names))

    def largest(self, numbers: Mapping[str, float]) -> dict[str, float]:
        """For each name, the largest number on any rank; NaN outranks the rest."""
        gathered = self.gather(numbers)
        return {
            name: max((own.get(name, 0) for own in gathered), key=lambda n: (math.isnan(n), n))
            for name in numbers
        }
