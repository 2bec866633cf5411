"""What a matrix's rows or columns show: dead ones, equal ones, uneven ones, and its rank."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from initlint.checkpoints.stored import Array
from initlint.thresholds import weights as limits


class Units(NamedTuple):
    """A summary of all rows, or of all columns."""

    total: int
    # The values in each.
    length: int
    # The squared coefficient of variation of the live ones' energy.
    dispersion: float
    dead: int = 0
    zero: int = 0
    # The longest run of all-zero ones.
    zero_run: range = range(0)
    # How many equal another, and how many different ones those are.
    twins: int = 0
    twin_groups: int = 0


def summarise(energy: Array, prints: list[Array], length: int) -> Units:
    """`prints` are linear fingerprints, equal for equal units; with none, twins are not sought."""
    total, mean = energy.size, float(energy.sum()) / energy.size
    units = Units(total, length, 0.0)
    if not energy.min() > limits.DEAD_ENERGY * mean:
        live = energy > limits.DEAD_ENERGY * mean
        zero = energy == 0
        energy, prints = energy[live], [fingerprint[live] for fingerprint in prints]
        units = Units(total, length, 0.0, total - energy.size, int(zero.sum()), _longest_run(zero))
        if not energy.size:
            return units
        mean = float(energy.mean())
    relative = energy / mean - 1
    dispersion = float(relative @ relative) / energy.size
    twins, groups = _twins(energy, prints, mean) if prints else (0, 0)
    return units._replace(dispersion=dispersion, twins=twins, twin_groups=groups)


def _longest_run(flags: Array) -> range:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    if not edges.size:
        return range(0)
    longest = 2 * int(np.argmax(edges[1::2] - edges[::2]))
    return range(int(edges[longest]), int(edges[longest + 1]))


def _twins(energy: Array, prints: list[Array], mean_energy: float) -> tuple[int, int]:
    ordered = np.sort(prints[0])
    close = ordered[1:] - ordered[:-1] <= limits.TWIN_TOLERANCE * mean_energy**0.5
    # Too few to matter, as in nearly every matrix; skip the costly ordering.
    if 2 * np.count_nonzero(close) < limits.MIN_TWIN_SHARE * energy.size:
        return 0, 0
    order = np.argsort(prints[0])
    norms = np.sqrt(energy[order])
    same = np.ones(energy.size - 1, bool)
    for feature in (norms, *(fingerprint[order] for fingerprint in prints)):
        same &= np.abs(np.diff(feature)) <= limits.TWIN_TOLERANCE * norms[1:]
    groups = int(np.count_nonzero(np.diff(same, prepend=False, append=False))) // 2
    return int(same.sum()) + groups, groups


class Rank(NamedTuple):
    rank: int
    of: int
    # The steepest drop between singular values, which marks the rank.
    cliff: float
    # The first of the smaller half, as a share of their RMS.
    noise: float


def deficient_rank(sample: Array) -> Rank | None:
    """The sample's numerical rank, if that is at most half of what its shape allows."""
    half = min(sample.shape) // 2
    if min(sample.shape) < limits.MIN_UNITS or _independent(sample, half + 1):
        return None
    live = sample[np.ix_(sample.any(axis=1), sample.any(axis=0))].astype(np.float64)
    if min(live.shape) < limits.MIN_UNITS:
        return None
    # Evening out rows and columns keeps the rank, and stops a few loud ones from hiding the rest.
    for axis in (0, 1):
        live /= np.abs(live).max(axis=axis, keepdims=True)
    values = np.linalg.svd(live, compute_uv=False)
    values /= np.sqrt(np.mean(values**2))
    half = values.size // 2
    if values[half] > limits.NOISE_FLOOR:
        return None
    drops = values[:half] / np.maximum(values[1 : half + 1], 1e-15)
    return Rank(int(drops.argmax()) + 1, values.size, float(drops.max()), float(values[half]))


def _independent(sample: Array, count: int) -> bool:
    """Whether `count` rows or columns stand clear of the noise; a 30th of the cost of an SVD."""
    rows = (sample if sample.shape[0] <= sample.shape[1] else sample.T)[:count].astype(np.float64)
    gram = rows @ rows.T
    gram.flat[:: count + 1] *= 1 - (2 * limits.NOISE_FLOOR) ** 2
    try:
        np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        return False
    return True


def zero_tile(sample: Array) -> float:
    """The share of the sample taken by one all-zero rectangle, if that holds nearly all zeros."""
    zero = sample == 0
    count = int(np.count_nonzero(zero))
    if count < limits.MIN_ZERO_TILE * sample.size or min(sample.shape) < limits.MIN_UNITS:
        return 0.0
    rows, columns = (_longest_run(2 * sums > sums.max()) for sums in (zero.sum(1), zero.sum(0)))
    tile = zero[rows.start : rows.stop, columns.start : columns.stop]
    inside = len(rows) < zero.shape[0] and len(columns) < zero.shape[1]
    whole = (
        tile.all()
        and tile.size >= limits.ZERO_TILE_PURITY * count
        and min(tile.shape) >= limits.MIN_ZERO_RUN
    )
    return tile.size / sample.size if inside and whole else 0.0
