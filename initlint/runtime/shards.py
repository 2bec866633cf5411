"""Statistics of sharded tensors. Ranks exchange tallies, and never gather the weights."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from initlint.checkpoints.stored import StoredTensor
from initlint.runtime.gauges import is_sharded, local
from initlint.runtime.ranks import Ranks
from initlint.thresholds import weights as limits
from initlint.weights.layout import Layout
from initlint.weights.statistics import Statistics, Tally, step_for

# A shard's coordinates along the axes of the mesh that split its tensor.
Place = tuple[int, ...]


class Shard(NamedTuple):
    place: Place
    tally: Tally
    # None for a constant or tiny shard, which may equal another by design.
    digest: bytes | None


class ShardedMeasure:
    """A `Measure` for `describe`. Afterwards, `equal_shards` holds the tensors with copies."""

    def __init__(self, live: Mapping[str, Tensor], ranks: Ranks, histograms: bool) -> None:
        self._live, self._ranks, self._histograms = live, ranks, histograms
        self.equal_shards: dict[str, tuple[int, int]] = {}

    def __call__(
        self, tensors: Sequence[StoredTensor], layouts: Sequence[Layout | None]
    ) -> list[Statistics | None]:
        readable = [(t, layout) for t, layout in zip(tensors, layouts) if t.chunks and t.size]  # noqa: B905
        own = {t.name: self._live[t.name] for t, _ in readable}
        extents = self._ranks.gather({n: (_place(t), local(t).numel()) for n, t in own.items()})
        shards = self._ranks.gather(
            {
                tensor.name: self._tally(
                    tensor, layout, dict(e[tensor.name] for e in extents if tensor.name in e)
                )
                for tensor, layout in readable
            }
        )
        return [
            self._merge(t.name, [s[t.name] for s in shards if t.name in s])
            if t.name in own
            else None
            for t in tensors
        ]

    def _tally(self, stored: StoredTensor, layout: Layout | None, sizes: dict[Place, int]) -> Shard:
        live = self._live[stored.name]
        place = _place(live)
        layout = layout if _holds_whole_rows(live) else None
        start = sum(size for other, size in sizes.items() if other < place)
        tally, digest = Tally(stored.size, stored.dtype, layout, start), hashlib.sha256()
        varied = False
        assert stored.chunks is not None
        for values in stored.chunks(step_for(layout)):
            tally.add(values)
            digest.update(values.tobytes())
            varied = varied or bool((values != values[0]).any() and values[0] == values[0])
        telling = varied and live.dim() > 1 and sizes[place] >= limits.MIN_COPY_VALUES
        return Shard(place, tally, digest.digest() if telling else None)

    def _merge(self, name: str, shards: list[Shard]) -> Statistics:
        # Replicas share a place, and count once.
        by_place = {shard.place: shard for shard in shards}
        first, *rest = ordered = [by_place[place] for place in sorted(by_place)]
        different = len({shard.digest or shard.place for shard in ordered})
        if different < len(ordered):
            self.equal_shards[name] = different, len(ordered)
        for shard in rest:
            first.tally.merge(shard.tally)
        return first.tally.finish(self._histograms)


def _splits(tensor: Any) -> list[tuple[int, Any]]:
    if not is_sharded(tensor):
        return []
    pairs = zip(tensor.device_mesh.get_coordinate(), tensor.placements, strict=True)
    return [(index, placement) for index, placement in pairs if not placement.is_replicate()]


def _place(tensor: Tensor) -> Place:
    return tuple(index for index, _ in _splits(tensor))


def _holds_whole_rows(tensor: Tensor) -> bool:
    return all(getattr(placement, "dim", None) == 0 for _, placement in _splits(tensor))
