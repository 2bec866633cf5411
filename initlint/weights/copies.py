"""Matrices that equal each other, and whether that is by design."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from initlint.frameworks import tensor_names as known
from initlint.thresholds import weights as limits
from initlint.weights.names import words_in
from initlint.weights.structure import Structure
from initlint.weights.tensor import TABLES, Tensor

Prefix = tuple[str, ...]


def accidental_copies(tensors: Sequence[Tensor], structure: Structure) -> dict[Tensor, Tensor]:
    """Each later copy, with the first tensor that it repeats."""
    weights = [t for t in tensors if t.is_weight and t.stats.size >= limits.MIN_COPY_VALUES]
    groups: dict[tuple[object, ...], list[Tensor]] = defaultdict(list)
    for tensor in weights:
        if not tensor.stats.constant:
            groups[tensor.stored.shape, tensor.stats.signature].append(tensor)
    pairs = [
        (copy, original)
        for group in groups.values()
        if len(group) > 1 and not _is_vocabulary(group, structure)
        for original, copy in pairwise(group)
        if math.isclose(copy.stats.std, original.stats.std, rel_tol=1e-6)
    ]
    if not pairs:
        return {}
    under = Counter(t.parsed.parts[:depth] for t in weights for depth in range(len(t.parsed.parts)))
    copied = Counter(_differing_prefixes(*pair) for pair in pairs)
    first: dict[Tensor, Tensor] = {}
    for copy, original in pairs:
        prefixes = _differing_prefixes(copy, original)
        whole = 2 * copied[prefixes] > min(under[prefix] for prefix in prefixes)
        another_network = whole and copied[prefixes] > 1 and not _are_blocks(*prefixes)
        if not (another_network or _is_declared(copy, original)):
            first[copy] = first.get(original, original)
    return first


def _is_vocabulary(group: list[Tensor], structure: Structure) -> bool:
    """A table and the head tied to it: named so, or the only ones of a shape that feeds nothing."""
    if any(tensor.role in TABLES for tensor in group):
        return True
    first, network = group[0], structure.group("network", group[0])
    alone = (
        network.shapes[first.stored.shape] == len(group) and not network.takes[first.axes.outputs]
    )
    return (
        alone
        and first.axes.outputs > first.axes.inputs
        and all(t.parsed.block is None for t in group)
    )


def _differing_prefixes(one: Tensor, other: Tensor) -> tuple[Prefix, Prefix]:
    ours, theirs = list(one.parsed.parts), list(other.parsed.parts)
    while ours and theirs and ours[-1] == theirs[-1]:
        del ours[-1], theirs[-1]
    return tuple(ours), tuple(theirs)


def _are_blocks(one: Prefix, other: Prefix) -> bool:
    """Whether they are parts of one network: numbered blocks, or modules inside a block."""
    if not one or not other:
        return False
    if any(part.isdigit() for part in one) and any(part.isdigit() for part in other):
        return True
    return all(not words_in(prefix[-1]).isdisjoint(known.BLOCKS) for prefix in (one, other))


def _is_declared(one: Tensor, other: Tensor) -> bool:
    """Tied in memory, in different networks, or named as a copy or as an output head."""
    tied = one.stored.storage is not None and one.stored.storage == other.stored.storage
    named = one.parsed.mentions(known.COPIES) != other.parsed.mentions(known.COPIES)
    one_layer_twice = any(not prefix for prefix in _differing_prefixes(one, other))
    # Input and output sides are often tied, and then lack a bias.
    sides = any(
        t.parsed.has(known.HEADS) or t.parsed.mentions(known.EMBEDDINGS) for t in (one, other)
    )
    tied_sides = sides and None in (one.bias, other.bias)
    apart = one.stored.component != other.stored.component
    return tied or named or one_layer_twice or tied_sides or apart
