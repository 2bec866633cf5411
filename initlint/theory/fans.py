"""How many values feed each unit of a layer, and how many units each value feeds."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Fans(NamedTuple):
    fan_in: int
    fan_out: int


def fans_of(shape: Sequence[int], in_axis: int = 1, out_axis: int = 0, stack_axes: int = 0) -> Fans:
    """Fans of a weight whose other axes are its receptive field; the defaults are PyTorch's.

    The first `stack_axes` axes hold separate weights, such as experts, and do not count.
    """
    inputs, outputs = shape[in_axis], shape[out_axis]
    own = {in_axis % len(shape), out_axis % len(shape), *range(stack_axes)}
    field = math.prod(size for axis, size in enumerate(shape) if axis not in own)
    return Fans(inputs * field, outputs * field)
