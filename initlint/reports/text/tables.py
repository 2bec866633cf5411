"""The layer table of an audit, and the signal table of a probe."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from initlint.findings import Finding
from initlint.reports.folding import Fold, fold
from initlint.reports.layers import STAGES, LogScale, by_depth, by_layer, left_aside
from initlint.reports.text.grid import Column, Row, bar, grid, sparkline
from initlint.reports.text.lines import Line, left_out, wrapped
from initlint.reports.wording import number
from initlint.theory.schemes import SCHEMES

if TYPE_CHECKING:
    from initlint.runtime.trace import Trace
    from initlint.weights.checkpoint import Checkpoint
    from initlint.weights.tensor import Tensor

# From this width on there is room for shapes, bounds and a sparkline.
WIDE = 130
MOST_ROWS = 48
MOST_NAMES = 6
AGREEING_SHARE = 0.95
# Longer names go under a heading, to leave room for the numbers.
LONG_NAME = 22
DUE_KEYS = ("xavier_std", "xavier_bound", "kaiming_std", "kaiming_bound")
SPARKLINE_WIDTH = 16

WEIGHT_COLUMNS = (
    Column("shape", style="dim"),
    Column("std"),
    Column("", left=True, style="cyan"),
    Column("by block", left=True, style="cyan"),
    Column("min"),
    Column("max"),
    Column("Xavier", style="dim"),
    Column("±bound", style="dim"),
    Column("Kaiming", style="dim"),
    Column("±bound", style="dim"),
    Column("fits", left=True, style="green"),
)
CHANGE_COLUMNS = (
    Column("std"),
    Column("change"),
    Column("", left=True, style="cyan"),
    Column("by block", left=True, style="cyan"),
    Column("correlation"),
)
SIGNAL_COLUMNS = (
    Column("feeds", left=True),
    Column("RMS"),
    Column("signal"),
    Column("", left=True, style="cyan"),
    Column("inactive"),
    Column("gradient"),
    Column("", left=True, style="magenta"),
)


def checkpoint_table(
    checkpoint: Checkpoint, blamed: Mapping[str, Finding], width: int, verbose: bool
) -> Iterator[Line]:
    yield [(checkpoint.path, "bold"), (f": {STAGES[checkpoint.stage]}", "")]
    tensors = [
        tensor
        for tensor in by_depth(checkpoint)
        if tensor.measured is not None and (verbose or tensor.has_fans or tensor.name in blamed)
    ]
    severities = [blamed[t.name].severity if t.name in blamed else None for t in tensors]
    kinds = (
        index if verbose else (tensor.stored.shape, tensor.role, severities[index])
        for index, tensor in enumerate(tensors)
    )
    folds = fold([tensor.name.removesuffix(".weight") for tensor in tensors], kinds)
    flagged = [severities[found.members[0]] is not None for found in folds]
    shown = folds if verbose else [folds[at] for at in _at_most(flagged)]
    compared = checkpoint.before is not None
    values = _change_values if compared else _weight_values
    scale = LogScale.over(_relative(t) if compared else t.stats.std for t in tensors)
    rows = [
        Row(name, values([tensors[i] for i in members], scale, width), severities[members[0]])
        for name, members in _in_blocks(shown)
    ]
    if rows:
        columns = CHANGE_COLUMNS if compared else WEIGHT_COLUMNS
        yield from grid("layer", columns, list(_under_headings(rows)), width)
    yield from left_out(len(folds) - len(shown), "rows")
    for reason, names in left_aside(checkpoint).items():
        yield from wrapped(f"{reason.capitalize()}: {_listed(names, verbose)}", width, "  ")
    for remark in checkpoint.remarks:
        yield from wrapped(remark, width, "  ", "dim")


def _at_most(flagged: Sequence[bool]) -> list[int]:
    """Positions of the rows to show: flagged ones first, then an even spread of the others."""
    if len(flagged) <= MOST_ROWS:
        return list(range(len(flagged)))
    marked = [at for at, flag in enumerate(flagged) if flag][: MOST_ROWS * 3 // 4]
    others = [at for at, flag in enumerate(flagged) if not flag]
    count = min(MOST_ROWS - len(marked), len(others))
    spread = [others[step * (len(others) - 1) // max(count - 1, 1)] for step in range(count)]
    return sorted(marked + spread)


def _in_blocks(folds: list[Fold]) -> list[Fold]:
    """Rows that cover the same blocks go together, where the first of them stood."""
    order: dict[str, int] = {}
    for found in folds:
        order.setdefault(_block(found.name) or found.name, len(order))
    return sorted(folds, key=lambda found: order[_block(found.name) or found.name])


def _block(name: str) -> str:
    """The name up to its first block number, or else up to its layer's parent."""
    parts = re.split(r"(?<!\.)\.(?!\.)", name)  # Not at the dots of a range.
    ends = (
        at for at, part in enumerate(parts[:-1]) if part.isdigit() or part.startswith(("{", "*"))
    )
    return ".".join(parts[: next(ends, len(parts) - 2) + 1])


def _under_headings(rows: list[Row]) -> Iterator[Row]:
    for block, members in groupby(rows, key=lambda row: _block(row.name)):
        run = list(members)
        if block and (len(run) > 1 or len(run[0].name) > LONG_NAME):
            yield Row(block)
            run = [row._replace(name=" " + row.name.removeprefix(block)) for row in run]
        yield from run


def _listed(names: list[str], verbose: bool) -> str:
    folded = [found.name for found in fold(names, [None] * len(names))]
    shown = folded if verbose else folded[:MOST_NAMES]
    rest = f" and {len(folded) - len(shown):,} more" if len(shown) < len(folded) else ""
    return ", ".join(shown) + rest


def _median(values: Iterable[float]) -> float:
    ordered = sorted(value for value in values if not math.isnan(value))
    return ordered[len(ordered) // 2] if ordered else math.nan


def _bars(values: list[float], scale: LogScale, width: int) -> tuple[str, str]:
    by_block = width >= WIDE and len(values) > 1
    return (
        bar(_median(values), scale, 8 if width >= WIDE else 4),
        sparkline(values, scale, SPARKLINE_WIDTH) if by_block else "",
    )


def _weight_values(tensors: list[Tensor], scale: LogScale, width: int) -> list[str]:
    first, wide = tensors[0], width >= WIDE
    stds = [tensor.stats.std for tensor in tensors]
    due = first.expected if first.has_fans else {}
    # Among many layers, a few fail the true scheme by chance.
    votes = Counter(name for tensor in tensors for name in tensor.schemes)
    fits = [name for name, count in votes.most_common() if count >= AGREEING_SHARE * len(tensors)]
    fits = [name for name in fits if name in SCHEMES] or fits
    mixed = ["mixed"] * all(tensor.schemes for tensor in tensors)
    return [
        "×".join(map(str, first.stored.shape)) if wide else "",
        number(_median(stds)),
        *_bars(stds, scale, width),
        number(min(tensor.stats.low for tensor in tensors)),
        number(max(tensor.stats.high for tensor in tensors)),
        *(number(due[key]) if due and (wide or "std" in key) else "" for key in DUE_KEYS),
        ", ".join((fits or mixed)[: 1 + wide]),
    ]


def _relative(tensor: Tensor) -> float:
    return tensor.change.relative if tensor.change else math.nan


def _change_values(tensors: list[Tensor], scale: LogScale, width: int) -> list[str]:
    changes = [tensor.change for tensor in tensors if tensor.change]
    relatives = [change.relative for change in changes if not math.isnan(change.relative)]
    correlation = _median(change.correlation for change in changes)
    return [
        number(_median(tensor.stats.std for tensor in tensors)),
        number(_median(relatives)) if relatives or not changes else changes[0].status,
        *_bars(relatives, scale, max(width, WIDE)),
        "" if math.isnan(correlation) else f"{correlation:.4f}",
    ]


def signal_table(
    trace: Trace, blamed: Mapping[str, Finding], width: int, verbose: bool
) -> Iterator[Line]:
    layers, blamed = trace.layers, by_layer(blamed)
    signals = LogScale.over(layer.signal for layer in layers)
    gradients = LogScale.over(layer.gradient for layer in layers)
    kept = range(len(layers)) if verbose else _at_most([layer.name in blamed for layer in layers])
    length = 12 if width >= WIDE else 5
    rows = [
        Row(
            layer.name,
            [
                layer.activation or "",
                number(layer.rms),
                number(layer.signal),
                bar(layer.signal, signals, length),
                "" if math.isnan(layer.inactive) else f"{layer.inactive:.0%}",
                number(layer.gradient),
                bar(layer.gradient, gradients, length),
            ],
            blamed[layer.name].severity if layer.name in blamed else None,
        )
        for layer in (layers[at] for at in kept)
    ]
    long_names = any(len(row.name) > LONG_NAME for row in rows)
    yield from grid(
        "layer", SIGNAL_COLUMNS, list(_under_headings(rows)) if long_names else rows, width
    )
    yield from left_out(len(layers) - len(rows), "rows")
