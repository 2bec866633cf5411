"""One streaming pass over a tensor's values."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from initlint.checkpoints.buffers import borrowed
from initlint.checkpoints.dtypes import FLOAT_TYPES
from initlint.checkpoints.stored import Array
from initlint.thresholds import inputs
from initlint.thresholds import weights as limits
from initlint.weights import moments, units
from initlint.weights.layout import Layout
from initlint.weights.moments import Moments
from initlint.weights.units import Rank, Units

# Of the block formats that are unpacked, GGUF's 4-bit ones are the usual and among the coarsest.
QUANTISED_EPSILON = 2.0**-3
SIGNATURE_VALUES = 256
GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(slots=True)
class Statistics:
    # Of the finite values.
    size: int
    low: float
    high: float
    mean: float
    std: float
    kurtosis: float
    # The relative rounding that the values have been through.
    epsilon: float
    nan: int = 0
    positive_infinite: int = 0
    negative_infinite: int = 0
    # Magnitudes that no weight has, counted in chunks that reach extremes.
    huge: int = 0
    tiny: int = 0
    outputs: Units | None = None
    inputs: Units | None = None
    rank: Rank | None = None
    zero_tile: float = 0.0
    # Equal for equal tensors.
    signature: int = 0
    # Counts of a sample within `HISTOGRAM_STDS` of the mean, if asked for.
    histogram: list[int] | None = None

    @property
    def non_finite(self) -> int:
        return self.nan + self.positive_infinite + self.negative_infinite

    @property
    def constant(self) -> bool:
        return self.low == self.high

    @property
    def zero(self) -> bool:
        return self.low == self.high == 0

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)

    @property
    def rms(self) -> float:
        return math.hypot(self.mean, self.std)


def step_for(layout: Layout | None) -> int:
    """How many values to read at a time: whole rows, about a chunk's worth."""
    row = layout.columns if layout and layout.columns <= inputs.MAX_ROW_VALUES else 1
    return max(1, inputs.CHUNK_VALUES // row) * row


class Tally:
    """Takes a tensor's values in order, in whole rows. Tallies of consecutive rows merge."""

    def __init__(self, size: int, dtype: str, layout: Layout | None, start: int = 0) -> None:
        """`size` is the whole tensor's; `start` is the flat index of this tally's first value."""
        self._size, self._dtype, self._position = size, dtype, start
        matrix = layout is not None and 1 < layout.columns <= min(size // 2, inputs.MAX_ROW_VALUES)
        self._layout = layout if matrix else None
        self._parts: list[Moments] = []
        # NaN, +inf, -inf, huge, tiny.
        self._counts = [0] * 5
        self._samples: list[Array] = []
        # For each chunk: its rows' energies, fingerprints and sums.
        self._rows: list[tuple[Array, Array, Array]] = []
        # The columns' energies and fingerprints.
        self._columns = np.zeros((2, layout.columns if layout and matrix else 0))

    def add(self, values: Array) -> None:
        low, high = float(values.min()), float(values.max())
        smallest, largest = limits.F32_SAFE_MAGNITUDES
        if smallest < max(-low, high) < largest and low < high:
            self._add_ordinary(values, low, high)
        else:
            with np.errstate(all="ignore"):
                self._add_extreme(values, low, high)
        self._position += values.size

    def _add_ordinary(self, values: Array, low: float, high: float) -> None:
        with borrowed(values.size, values.dtype) as squares:
            np.square(values, out=squares)
            first, second = self._add_units(values, squares) or (values.sum(), squares.sum())
            # The third power only corrects the kurtosis for the mean, which is seldom needed.
            centred = first * first < limits.NEGLIGIBLE_MEAN**2 * second * values.size
            sums = first, second, 0.0 if centred else squares.dot(values), squares.dot(squares)
        part = moments.from_sums(values.size, low, high, sums)
        if abs(part.mean) > limits.F32_SAFE_OFFSET * part.std:
            part = moments.exactly(values, low, high)
        self._parts.append(part)

    def _add_extreme(self, values: Array, low: float, high: float) -> None:
        finite = values
        if not math.isfinite(low) or not math.isfinite(high):
            finite = values[np.isfinite(values)]
            for kind, found in enumerate((np.isnan(values), values == np.inf, values == -np.inf)):
                self._counts[kind] += int(np.count_nonzero(found))
            values = np.nan_to_num(values, posinf=0, neginf=0)
            low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        if finite.size:
            self._parts.append(moments.exactly(finite, low, high))
        if low < high:
            stray = limits.STRAY_MAGNITUDE_F16 if self._dtype == "F16" else limits.STRAY_MAGNITUDE
            magnitudes = np.abs(finite)
            self._counts[3] += int(np.count_nonzero(magnitudes > stray))
            self._counts[4] += int(np.count_nonzero((magnitudes > 0) & (magnitudes < 1 / stray)))
            values = values.astype(np.float64)
        self._add_units(values, values * values)

    def _add_units(self, values: Array, squares: Array) -> tuple[float, float] | None:
        """Returns the sums of the values and squares, when the row sums give them for free."""
        if self._layout is None:
            stride = 1 + self._size // math.prod(limits.SAMPLE_SHAPE)
            self._samples.append(values[-self._position % stride :: stride].copy())
            return None
        width = self._layout.columns
        block, squares = values.reshape(-1, width), squares.reshape(-1, width)
        first, height = self._position // width, len(block)
        ones, probe = _vectors(width, values.dtype)
        energy, sums = squares.dot(ones), block.dot(ones)
        self._rows.append((energy, block.dot(probe), sums))
        ones, probe = _vectors(height, values.dtype)
        self._columns[0] += ones.dot(squares)
        # A factor for each chunk keeps equal chunks from weighing rows alike.
        self._columns[1] += probe.dot(block) * (1 + first * GOLDEN % 1)
        rows = _spread(self._size // width, limits.SAMPLE_SHAPE[0])
        if height * width < self._size:
            rows = rows[rows.searchsorted(first) : rows.searchsorted(first + height)] - first
        if rows.size:
            self._samples.append(block[rows].take(_spread(width, limits.SAMPLE_SHAPE[1]), axis=1))
        if width > limits.F32_SAFE_ROW:
            return None
        return float(sums.sum(dtype=np.float64)), float(energy.sum(dtype=np.float64))

    def merge(self, following: Tally) -> None:
        self._parts += following._parts
        self._counts = [a + b for a, b in zip(self._counts, following._counts, strict=True)]
        self._samples += following._samples
        self._rows += following._rows
        self._columns += following._columns

    def finish(self, histogram: bool = False) -> Statistics:
        size, low, high, mean, std, _, kurtosis = moments.merged(self._parts)
        result = Statistics(size, low, high, mean, std, kurtosis, self._epsilon(low, high))
        result.nan, result.positive_infinite, result.negative_infinite = self._counts[:3]
        result.huge, result.tiny = self._counts[3:]
        if not low < high:
            return result
        sample = np.concatenate(self._samples)
        thinned = sample.reshape(-1)[:: 1 + sample.size // SIGNATURE_VALUES].astype(np.float64)
        result.signature = hash((self._size, low, high, thinned.tobytes()))
        with np.errstate(all="ignore"):
            if self._layout is not None:
                self._finish_units(result, self._layout)
                result.rank, result.zero_tile = (
                    units.deficient_rank(sample),
                    units.zero_tile(sample),
                )
            if histogram and std > 0:
                scores = (sample.astype(np.float64) - mean) / std
                reach = (-limits.HISTOGRAM_STDS, limits.HISTOGRAM_STDS)
                result.histogram = np.histogram(scores, limits.HISTOGRAM_BINS, reach)[0].tolist()
        return result

    def _finish_units(self, result: Statistics, layout: Layout) -> None:
        rows = [np.concatenate(feature) for feature in zip(*self._rows, strict=True)]
        columns = list(self._columns)
        outputs, taken = (columns, rows) if layout.inputs_first else (rows, columns)
        if layout.taps > 1:
            # Masked and identity kernels leave taps empty on purpose, so judge whole channels.
            shape, axis = ((layout.taps, -1), 0) if layout.inputs_first else ((-1, layout.taps), 1)
            taken = [taken[0].reshape(shape).sum(axis)]
        result.outputs, result.inputs = (
            units.summarise(energy, prints, self._size // energy.size)
            for energy, *prints in (outputs, taken)
        )

    def _epsilon(self, low: float, high: float) -> float:
        if self._dtype not in FLOAT_TYPES:
            return QUANTISED_EPSILON
        own = FLOAT_TYPES[self._dtype].epsilon
        if low < high and max(-low, high) < limits.STRAY_MAGNITUDE and self._size > 1:
            # Values that were widened on saving keep the rounding of their first type.
            bits = struct.unpack("<II", struct.pack("<ff", low, high))
            for narrow, unused in (("BF16", 0xFFFF), ("F16", 0x1FFF)):
                if not (bits[0] | bits[1]) & unused:
                    return max(own, FLOAT_TYPES[narrow].epsilon)
        return own


@lru_cache(maxsize=64)
def _vectors(length: int, dtype: np.dtype[np.floating]) -> tuple[Array, Array]:
    """Ones, and fixed pseudo-random weights. Importing `numpy.random` would cost 15 ms."""
    index = np.arange(1.0, length + 1)
    return np.ones(length, dtype), ((index * GOLDEN % 1 * index) % 1 * 2 - 1).astype(dtype)


@lru_cache(maxsize=256)
def _spread(length: int, count: int) -> Array:
    """One index from each of `count` equal stretches, uneven so as not to fall in with a period."""
    if length <= count:
        return np.arange(length)
    edges = np.arange(count + 1) * length // count
    indexes: Array = edges[:-1] + (np.arange(count) * GOLDEN % 1 * np.diff(edges)).astype(int)
    return indexes
