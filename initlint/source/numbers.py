"""Numbers that remember how they were worked out.

A size that the source does not give gets a stand-in, derived from its name. Two formulas over
the same names then agree exactly when they are the same formula, so no algebra is needed to
recognise `sqrt(6 / (n_in + n_out))`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from zlib import crc32

from initlint.thresholds.source import ASSUMED_COUNT, FORMULA_TOLERANCE, MOST_TERMS

# What took part in a number, as bits of `Number.marks`.
ROOT, QUOTIENT, SUM, AXIS, GAIN, LOOP_INDEX, CALLED_FAN_IN, CALLED_FAN_OUT, IGNORED_SLOPE = (
    1 << bit for bit in range(9)
)
NO_NAMES: frozenset[str] = frozenset()
OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": math.pow,
    "max": max,
    "min": min,
}


class Number:
    __slots__ = ("count", "marks", "terms", "unknowns", "value")

    def __init__(
        self,
        value: float,
        marks: int = 0,
        unknowns: frozenset[str] = NO_NAMES,
        count: float | None = None,
        terms: tuple[float, ...] = (),
    ) -> None:
        self.value = value
        self.marks = marks
        # The names whose stand-ins took part. With none, `value` is the real one.
        self.unknowns = unknowns
        # The value when each unknown is a small count, for loops and indices.
        self.count = value if count is None else count
        # What was divided or raised to a power. It tells √(2 / 400) from √(1 / 200).
        self.terms = terms

    @property
    def known(self) -> bool:
        return not self.unknowns

    def marked(self, marks: int) -> Number:
        return Number(self.value, self.marks | marks, self.unknowns, self.count, self.terms)

    def equals(self, value: float) -> bool:
        """Whether it is `value` whatever the unknowns are, as `bound - bound` is 0."""
        return math.isclose(self.value, value, abs_tol=1e-12)

    def matches(self, other: Number) -> bool:
        return self.unknowns == other.unknowns and close(self.value, other.value)

    def times(self, factor: float) -> Number:
        value, count = self.value * factor, self.count * factor
        return Number(value, self.marks, self.unknowns, count, self.terms)


ZERO, ONE = Number(0), Number(1)


def close(value: float, other: float) -> bool:
    return math.isclose(value, other, rel_tol=FORMULA_TOLERANCE)


def stand_in(name: str, count: int = ASSUMED_COUNT) -> Number:
    spread = crc32(name.encode(errors="replace")) * 2654435761 % 2**32 / 2**32
    return Number(32 * 256**spread, 0, frozenset([name]), count)


def calculate(symbol: str, left: Number, right: Number) -> Number | None:
    """None where Python would raise, or where stand-ins would say nothing of the real value."""
    unknowns = left.unknowns | right.unknowns
    marks = left.marks | right.marks
    operation = OPERATIONS.get(symbol)
    if operation is None or (unknowns and symbol == "%") or (symbol == "**" and right.unknowns):
        return None
    if symbol == "+":
        marks |= SUM
    elif symbol == "/" or (symbol == "**" and right.value < 0):
        marks |= QUOTIENT
    if symbol == "**" and abs(right.value) == 0.5:
        marks |= ROOT
    try:
        # Real sizes divide evenly, which stand-ins would not.
        exact = operator.truediv if unknowns and symbol == "//" else operation
        value = exact(left.value, right.value)
        if not math.isfinite(value):
            return None
    except (ArithmeticError, ValueError):
        return None
    if symbol == "**" and isinstance(left.value + right.value, int) and right.value >= 0:
        value = int(value)
    try:
        count = operation(left.count, right.count) if unknowns else value
    except (ArithmeticError, ValueError):
        count = ASSUMED_COUNT
    terms = left.terms + right.terms
    # No usual formula has a sum above the line; the author who writes one has their own.
    if symbol == "**" or (symbol == "/" and not left.marks & SUM):
        terms = (left.value, right.value, *terms)
    return Number(value, marks, unknowns, count, terms[:MOST_TERMS])


def product(factors: Iterable[Number]) -> Number:
    return reduce(lambda left, right: calculate("*", left, right) or left, factors, ONE)
