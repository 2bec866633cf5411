"""A checkpoint, described: what the weights rules read."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from initlint.checkpoints.stored import StoredCheckpoint, StoredTensor
from initlint.config import matches_tensor
from initlint.findings import InitlintError
from initlint.weights.fit import schemes_for
from initlint.weights.layout import Layout, layout_of, neighbours_of
from initlint.weights.measure import measure
from initlint.weights.names import DIGITS, Name
from initlint.weights.roles import assign_roles
from initlint.weights.stage import infer_stage
from initlint.weights.statistics import Statistics
from initlint.weights.structure import Structure
from initlint.weights.tensor import Tensor

Fact = TypeVar("Fact")
Measure = Callable[[Sequence[StoredTensor], Sequence[Layout | None]], Sequence[Statistics | None]]


@dataclass(eq=False)
class Checkpoint:
    path: str
    # In natural order of their names, since few formats keep the model's own.
    tensors: list[Tensor]
    stage: str
    # The user said so; it was not inferred.
    stage_declared: bool = False
    model_type: object = None
    remarks: list[str] = field(default_factory=list)
    # With `--against`: that checkpoint's path, and the names that only it has.
    before: str | None = None
    missing: list[str] = field(default_factory=list)
    # Globs for the tensors that training should have moved.
    trainable: Sequence[str] = ()
    _facts: dict[object, Any] = field(default_factory=dict)

    def fact(self, find: Callable[[Checkpoint], Fact]) -> Fact:
        """Something about the whole file, worked out once however many tensors ask."""
        if find not in self._facts:
            self._facts[find] = find(self)
        found: Fact = self._facts[find]
        return found

    @cached_property
    def by_name(self) -> dict[str, Tensor]:
        return {tensor.name: tensor for tensor in self.tensors}

    @cached_property
    def structure(self) -> Structure:
        return Structure(self.tensors)

    @cached_property
    def families(self) -> dict[tuple[str, str], list[Tensor]]:
        """Measured tensors by role and family: each with the same layer in other blocks."""
        families = defaultdict(list)
        for tensor in self.tensors:
            if tensor.measured is not None:
                families[tensor.role, tensor.parsed.family].append(tensor)
        return families

    def matching(self, glob: str, kind: str) -> list[Tensor]:
        """A pattern that matches nothing would check nothing, so it is refused."""
        if found := [tensor for tensor in self.tensors if matches_tensor(tensor.name, [glob])]:
            return found
        example = next((t for t in self.tensors if t.has_fans), self.tensors[0]).name
        raise InitlintError(
            f"the {kind} pattern {glob!r} matches no tensor. Patterns match whole names, "
            f"such as {example!r}."
        )

    def stage_of(self, tensor: Tensor) -> str:
        """In a file of unknown stage, a tensor that still looks drawn has its initial scale."""
        return "init" if self.stage == "unknown" and tensor.looks_drawn else self.stage

    @property
    def counts(self) -> Counter[str]:
        counts = Counter({"tensors": sum(tensor.measured is not None for tensor in self.tensors)})
        counts.update(
            f"tensors skipped as {t.stored.skipped}" for t in self.tensors if t.stored.skipped
        )
        return counts


def natural_key(name: str) -> str:
    """Sorts layer 2 before layer 10."""
    return DIGITS.sub(lambda number: number[0].rjust(12, "0"), name)


def lay_out(stored: StoredCheckpoint) -> tuple[list[StoredTensor], list[Name], list[Layout | None]]:
    """What can be told before any value is read."""
    ordered = sorted(stored.tensors, key=lambda tensor: natural_key(tensor.name))
    names = [Name(tensor.name) for tensor in ordered]
    neighbours = neighbours_of(ordered, names, stored.config.get("hidden_size"))
    layouts = [layout_of(*pair, neighbours) for pair in zip(ordered, names, strict=True)]
    return ordered, names, layouts


def describe(
    path: str, stored: StoredCheckpoint, stage: str | None = None, measure: Measure = measure
) -> Checkpoint:
    ordered, names, layouts = lay_out(stored)
    parts = zip(ordered, names, layouts, measure(ordered, layouts), strict=True)
    tensors = [Tensor(*part) for part in parts]
    assign_roles(tensors, stored.is_adapter)
    bounds = default_bounds(tensors)
    for tensor in tensors:
        if tensor.measured is not None:
            layout = tensor.layout if tensor.has_fans else None
            tensor.schemes = schemes_for(tensor.stats, layout, bounds.get(tensor))
    return Checkpoint(
        path,
        tensors,
        stage or infer_stage(tensors),
        stage_declared=stage is not None,
        model_type=stored.config.get("model_type"),
        remarks=stored.remarks,
    )


def default_bounds(tensors: Sequence[Tensor]) -> dict[Tensor, float]:
    """PyTorch's default bound for biases and recurrent weights, which their fans do not give."""
    hidden = {
        tensor.parsed.layer: tensor.axes.inputs
        for tensor in tensors
        if tensor.layout is not None and tensor.parsed.leaf.startswith("weight_hh")
    }
    bounds = {}
    for tensor in tensors:
        if tensor.has_fans:
            width = hidden.get(tensor.parsed.layer) if tensor.role == "recurrent" else None
            if width:
                bounds[tensor] = width**-0.5
            if tensor.bias is not None:
                bounds[tensor.bias] = (width or tensor.axes.fans.fan_in) ** -0.5
    return bounds
