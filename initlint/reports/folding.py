"""Folding repeats: thirty-two names become `layers.{0..31}.mlp.up_proj`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from initlint.findings import SEVERITIES, Finding

NUMBER = re.compile(r"([0-9]{1,18})")
MOST_RANGES = 4


class Fold(NamedTuple):
    name: str
    # Positions in the list that was folded.
    members: list[int]


def fold(names: Sequence[str], kinds: Iterable[Hashable]) -> list[Fold]:
    """Join names of one kind that differ only in numbers: by ranges, or by `*` if scattered."""
    groups: dict[Hashable, list[tuple[list[str], list[int]]]] = defaultdict(list)
    for index, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        pieces = NUMBER.split(name)
        groups[kind, tuple(pieces[::2])].append((pieces, [index]))
    folds = []
    for entries in groups.values():
        for at in range(1, len(entries[0][0]) if len(entries) > 1 else 0, 2):
            entries = _join_along(entries, at)
        if len(entries) > MOST_RANGES:
            columns = zip(*(pieces for pieces, _ in entries), strict=True)
            starred = [texts[0] if len(set(texts)) == 1 else "*" for texts in columns]
            entries = [(starred, [member for _, members in entries for member in members])]
        folds += [Fold("".join(pieces), sorted(members)) for pieces, members in entries]
    return sorted(folds, key=lambda found: found.members[0])


def _join_along(
    entries: list[tuple[list[str], list[int]]], at: int
) -> list[tuple[list[str], list[int]]]:
    alike = defaultdict(list)
    for pieces, members in entries:
        alike[tuple(pieces[:at]), tuple(pieces[at + 1 :])].append((pieces[at], members))
    return [
        ([*before, _ranges([n for n, _ in found]), *after], [m for _, some in found for m in some])
        for (before, after), found in alike.items()
    ]


def _ranges(numbers: list[str]) -> str:
    ordered = sorted(set(numbers), key=int)
    if len(ordered) == 1:
        return ordered[0]
    steps = {int(after) - int(before) for before, after in pairwise(ordered)}
    if len(steps) == 1 and steps != {1} and len(ordered) > 3:
        return f"{{{ordered[0]},{ordered[1]}..{ordered[-1]}}}"  # Every other layer of a Sequential.
    runs = [
        [text for _, text in run]
        for _, run in groupby(enumerate(ordered), key=lambda pair: int(pair[1]) - pair[0])
    ]
    parts = [",".join(run) if len(run) < 3 else f"{run[0]}..{run[-1]}" for run in runs]
    if len(parts) > 2 * MOST_RANGES:
        parts[MOST_RANGES:-1] = ["…"]
    return f"{{{','.join(parts)}}}"


class Group(NamedTuple):
    """Findings of one rule on the same layer of several blocks."""

    name: str
    findings: list[Finding]

    @property
    def first(self) -> Finding:
        return self.findings[0]


def grouped(findings: Sequence[Finding], unfolded: bool = False) -> list[Group]:
    """Source findings keep their order; those on tensors come worst first, file by file."""
    names = [finding.tensor or "" for finding in findings]
    kinds = (
        index if unfolded or f.tensor is None else (f.path, f.rule, f.severity)
        for index, f in enumerate(findings)
    )
    groups = [Group(name, [findings[i] for i in members]) for name, members in fold(names, kinds)]
    paths = {path: rank for rank, path in enumerate(dict.fromkeys(f.path for f in findings))}

    def rank(group: Group) -> tuple[int, int]:
        first = group.first
        return paths[first.path], 0 if first.span else -SEVERITIES.index(first.severity)

    return sorted(groups, key=rank)
