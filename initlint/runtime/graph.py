"""The data flow of one forward pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from initlint.runtime.trace import Stage

# "view" leaves values as they are or shifts them; "factor" multiplies them by a constant;
# "sum" and "product" join two signals; "spread" is what a norm written by hand divides by.
Operation = Literal[
    "input", "layer", "gain", "norm", "spread", "activation", "view", "factor", "sum", "product",
    "other",
]  # fmt: skip


@dataclass(eq=False, slots=True)
class Node:
    """One call's result."""

    operation: Operation
    parents: list[Node] = field(default_factory=list, repr=False)
    children: list[Node] = field(default_factory=list, repr=False)
    # It depends on the model's input.
    driven: bool = False
    stage: Stage | None = None
    factor: float = 1.0
    pooling: float = 1.0
    activation: str | None = None
    inactive: float = 0.0
    # The axis and number of the units of the layer before it.
    axis: int = -1
    units: int = 0
    # If it is an elementwise function of one earlier node: that node, and the curves used so far.
    root: Node | None = field(default=None, repr=False)
    curves: frozenset[str] = frozenset()


def reach(start: Node, passes: Callable[[Node], bool], backward: bool = False) -> Iterator[Node]:
    """The nodes next to `start` and, through those that `passes` allows, beyond; nearest first."""
    queue, seen = [start], {start}
    for node in queue:
        for neighbour in node.parents if backward else node.children:
            if neighbour not in seen:
                seen.add(neighbour)
                yield neighbour
                if passes(neighbour):
                    queue.append(neighbour)
