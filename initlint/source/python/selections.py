"""Inits that sit behind a test of the layer's class, and whether any layer ever passed it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from initlint.frameworks.layers import TORCH
from initlint.source.description import Selection
from initlint.source.python.objects import Class, Instance
from initlint.source.python.syntax import Place, init_calls
from initlint.source.python.tensors import Tensor
from initlint.source.python.values import reachable

# What a test for a layer's class may be given by mistake. A list stands for `m == nn.Linear`.
NEVER_LAYERS = {
    Tensor: "parameters",
    tuple: "(name, layer) pairs",
    str: "names",
    list: "layers, which never equal a class",
}


class Selections:
    def __init__(self) -> None:
        self._taken: set[Place] = set()
        self._refused: dict[Place, list[tuple[Any, Any]]] = {}

    def note(self, branch: Place, verdict: bool | None, tests: list[tuple[Any, Any]]) -> None:
        if tests and verdict is False:
            self._refused.setdefault(branch, []).extend(tests)
        elif tests:
            self._taken.add(branch)

    def missed(self, instances: list[Instance]) -> Iterator[Selection]:
        """The branches that no layer took, though one was there for the taking."""
        for branch, tests in self._refused.items():
            miss = None if branch in self._taken else _miss(tests, instances)
            if miss and (calls := init_calls(branch.node.body)):
                yield Selection(Place(branch.chunk, calls[0]), *miss)


def _family(name: str) -> str:
    return "conv" if re.fullmatch(r"conv(transpose)?(\dd)?", name.lower()) else name.lower()


def _miss(tests: list[tuple[Any, Any]], instances: list[Instance]) -> tuple[str, str, Any] | None:
    asked = {w.name if type(w) is Class else w for _, w in tests if type(w) in (Class, str)}
    wanted = sorted(name for name in asked if _family(name) in map(_family, TORCH))
    subjects = [subject for subject, _ in tests]
    if not wanted:
        return None
    if any(type(w) is Class for _, w in tests):
        for kind, found in NEVER_LAYERS.items():
            if all(type(subject) is kind for subject in subjects):
                return wanted[0], found, None
    by_name = [s.name if type(s) is Class else s for s in subjects if type(s) in (Class, str)]
    seen = [i for i in instances if i.cls.name in by_name] + subjects
    # If a layer of the very class was tested, another condition turned it down.
    if any(type(s) is Instance and s.cls.descends_from(*wanted) for s in seen):
        return None
    for layer in reachable(seen):
        if type(layer) is Instance and layer.cls.name in TORCH and not layer.assumed:
            weight = getattr(layer.attrs.get("weight"), "weight", None)
            # Code that we did not follow may have brought it to the test.
            if weight and len(weight.inits) == 1 and not weight.escaped:
                for name in wanted:
                    if _family(name) == _family(layer.cls.name):
                        return name, f"{layer.cls.name} layers", layer.site
    return None
