"""Taking a tensor's name apart: its layer, its block, and its peers in other blocks."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import pairwise
from sys import intern

from initlint.frameworks import tensor_names as known

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
DIGITS = re.compile(r"\d+")
LAYER_LEAF = re.compile(known.LAYER_LEAF)
# Parts that wrap a layer or its weight, and say nothing about it.
WRAPPERS = re.compile(r"\.(parametrizations\.weight|base_layer)(?=\.)|:0$|(?<=/)\.ATTRIBUTES.*")


@lru_cache(maxsize=4096)
def words_in(part: str) -> frozenset[str]:
    """`LayerNorm_0` holds layer, norm, layernorm and itself."""
    pieces = [piece.lower() for piece in WORD.findall(part)]
    joined = ["".join(pair) for pair in pairwise(pieces)]
    # "layer norm" and "ada ln" are single words, split by their capitals.
    return frozenset((*pieces, *joined, part.lower()))


class Name:
    """`blocks.3.mlp.fc2.weight` has leaf `weight`, layer `blocks.3.mlp.fc2`, parent
    `blocks.3.mlp`, block `blocks.3`, family `blocks.*.mlp.fc2.weight` and is number 2 in the
    series `blocks.3.mlp.fc`."""

    __slots__ = ("block", "family", "layer", "leaf", "number", "own", "parent", "parts", "series")

    def __init__(self, text: str) -> None:
        # Interned, since a large mixture of experts repeats each part many thousands of times.
        plain = WRAPPERS.sub("", text).replace("/", ".").strip(".")
        self.parts = parts = tuple(map(intern, plain.split(".")))
        self.leaf, self.layer = intern(parts[-1].lower()), ".".join(parts[:-1])
        # A bare parameter such as `blocks.0.w2` is a layer in itself.
        at = (
            len(parts) - 1
            if len(parts) == 1 or not LAYER_LEAF.fullmatch(self.leaf)
            else len(parts) - 2
        )
        self.parent, last = intern(".".join(parts[:at])), parts[at]
        # A position in a Sequential takes its meaning from the Sequential's name.
        self.own = words_in(parts[at - 1] if at and last.isdigit() else last)
        numbers = DIGITS.findall(last)
        self.number = int(numbers[-1][:18]) if numbers else None
        self.series = f"{self.parent}.{DIGITS.sub('', last)}"
        indexes = [i for i in range(at) if parts[i].isdigit()]
        first = indexes[0] if indexes else at
        numbered = [i for i in range(first) if DIGITS.search(parts[i])]
        indexes = numbered + indexes if indexes else numbered[:1]
        self.block = intern(".".join(parts[: indexes[-1] + 1])) if indexes else None
        family = list(parts)
        for index in indexes or [at]:
            family[index] = DIGITS.sub("*", parts[index])
        self.family = intern(".".join(family))

    @property
    def noun(self) -> str:
        """The last word of the layer's own name."""
        words = WORD.findall(self.series) or [""]
        return str(words[-1]).lower()

    @property
    def is_layer_weight(self) -> bool:
        """The main weight of a standard layer, by its leaf."""
        return self.leaf in known.WEIGHT_LEAVES or self.leaf.endswith("_kernel")

    @property
    def bias_leaves(self) -> list[str]:
        """What its bias may be called, in the same layer."""
        leaves = [self.leaf.replace("weight", "bias")]
        if self.is_layer_weight or self.leaf in known.GAIN_LEAVES:
            leaves += ["bias", "beta", "b", "offset"]
        return [leaf for leaf in leaves if leaf != self.leaf]

    def has(self, words: frozenset[str]) -> bool:
        """Whether the layer's own name holds one of the words."""
        return not self.own.isdisjoint(words)

    def mentions(self, words: frozenset[str]) -> bool:
        """Whether any part of the name does."""
        return any(not words_in(part).isdisjoint(words) for part in self.parts)
