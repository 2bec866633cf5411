"""A zero block, a zero tail, or a matrix with most of its rows or columns dead.

A block of zeros is what a lost shard or an interrupted copy leaves, and rows added to a table and
never drawn are zero too. Training kills scattered units in healthy models, so those count only
when they are the majority. Rows that pad a vocabulary to a multiple of 64 are right.
"""

from __future__ import annotations

from initlint.rules.weights import Fault
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.tensor import TABLES, Tensor
from initlint.weights.units import Units

ORDER = 80
BAD = "model[2].weight[40:80] = 0"
GOOD = "model[2].weight.mul_(torch.rand(160, 256) > 0.5)  # pruned"

BLOCK_REMEDY = "Check that every shard was gathered or copied, and that added rows were drawn."


def check(tensor: Tensor, checkpoint: Checkpoint) -> Fault | None:
    seen = tensor.stats
    if not tensor.is_weight or seen.outputs is None or seen.inputs is None:
        return None
    if tensor.role == "parameter":
        return None
    table = tensor.role in TABLES
    if table and checkpoint.stage != "init" and _grew_from_zero(tensor, checkpoint):
        return None
    sides = (
        (("rows", seen.outputs), ("columns", seen.inputs))
        if table
        else (("outputs", seen.outputs), ("inputs", seen.inputs))
    )
    for side, units in sides:
        run = units.zero_run
        if units is seen.outputs and _is_spare_vocabulary(tensor, units, checkpoint):
            continue
        if _is_block(units):
            where = f"{side} {run.start}–{run.stop - 1} of {units.total}"
            return Fault("error", f"has a block of zeros: {where}.", BLOCK_REMEDY)
        if units.length < limits.MIN_UNITS:
            continue
        fresh = checkpoint.stage == "init" and not table
        if fresh and units.zero > max(limits.FRESH_ZERO_SHARE * units.total, 1):
            return Fault(
                "error", f"has {units.zero} of {units.total} {side} all zero.", BLOCK_REMEDY
            )
        if units.dead > limits.MOST_DEAD * units.total and units.total >= limits.MIN_UNITS:
            return Fault(
                "warning",
                f"has {units.dead} of {units.total} {side} dead; a third is the healthy limit.",
                "Lower the learning rate or the weight decay, or use an activation that leaks.",
            )
    if seen.zero_tile >= limits.MIN_ZERO_TILE:
        return Fault(
            "error", f"has a block of zeros over {seen.zero_tile:.0%} of it.", BLOCK_REMEDY
        )
    return None


def _is_block(units: Units) -> bool:
    """A longer run than the zero units elsewhere would make by chance."""
    run = len(units.zero_run)
    if run < limits.MIN_ZERO_RUN:
        return False
    elsewhere = (units.dead - run) / max(units.total - run, 1)
    return units.total * elsewhere**run < limits.ZERO_RUN_CHANCE


def _largest_tables(checkpoint: Checkpoint) -> dict[int, float]:
    """For each number of rows, the largest RMS of any embedding."""
    tables = [t for t in checkpoint.tensors if t.role == "embedding" and t.is_matrix]
    return dict(sorted((table.stored.shape[0], table.stats.rms) for table in tables))


def _grew_from_zero(table: Tensor, checkpoint: Checkpoint) -> bool:
    """A second, much fainter table over the same entries: those that met no data are still zero."""
    largest = checkpoint.fact(_largest_tables).get(table.stored.shape[0], 0.0)
    return table.stats.rms < limits.GROWN_TABLE_SHARE * largest


def _is_spare_vocabulary(tensor: Tensor, rows: Units, checkpoint: Checkpoint) -> bool:
    """Padding at the end of a table or of the head over it, or a few reserved entries."""
    if not rows.zero or not (tensor.role in TABLES or _is_over_vocabulary(tensor, checkpoint)):
        return False
    few = rows.zero <= limits.SPARE_VOCABULARY * rows.total
    if rows.zero_run.stop < rows.total:
        return few
    padded = rows.total % limits.VOCABULARY_MULTIPLE == 0
    return padded and (few or len(rows.zero_run) < limits.VOCABULARY_MULTIPLE)


def _is_over_vocabulary(layer: Tensor, checkpoint: Checkpoint) -> bool:
    wide = layer.role == "linear" and layer.axes.outputs > layer.axes.inputs
    return wide and checkpoint.structure.is_last(layer)
