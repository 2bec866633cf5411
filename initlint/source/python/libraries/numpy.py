"""NumPy. Most of it is in the operations that all frameworks share."""

from __future__ import annotations

import re
from typing import Any

from initlint.frameworks.initializers import NUMPY_RANDOM
from initlint.source.description import OTHER
from initlint.source.python.draws import read_call
from initlint.source.python.libraries.standard import fold
from initlint.source.python.operations import operate
from initlint.source.python.run import Run
from initlint.source.python.tensors import Tensor, allocate, shape_from, signals_in
from initlint.source.python.values import ABSENT, Call, Native, Unknown

# What a random generator is called, or made by.
GENERATOR_NAME = re.compile(r"(?:^|[._])(?:rng|rgen|rs|random|random_?state|gen|generator)\b", re.I)
# These make an array of something other than weights, such as indices.
PLAIN_ARRAYS = ("arange", "linspace", "eye", "identity", "randint", "randperm", "permutation")


def draw_array(run: Run, name: str, call: Call) -> Any:
    """A method of `np.random` or of a generator; ABSENT for one that draws no weights."""
    if name in NUMPY_RANDOM:
        draw, spelling = read_call(NUMPY_RANDOM[name], call)
        if (size := call.get(2, "size")) is None:
            return Unknown(name)
        return allocate(run, call.site, draw, shape_from([size]), spelling=spelling)
    is_array = name in ("randn", "rand", "random", "standard_normal", "random_sample")
    return operate(run, name, call) if is_array and call.values else ABSENT


def plain_array(run: Run, call: Call) -> Any:
    return allocate(run, call.site, OTHER, None)


def from_data(name: str) -> Native:
    """`np.array` and `torch.tensor`."""

    def handler(run: Run, call: Call) -> Any:
        data = call.get(0)
        if isinstance(data, (list, tuple)) and not signals_in(data):
            run.hand_over("", call, trusted=True)
            return plain_array(run, call)
        result = operate(run, name, call)
        return data if result is ABSENT else result

    return Native(handler)


def _product(run: Run, call: Call) -> Any:
    return Unknown("product") if type(call.get(0)) is Tensor else fold("*", 1)(run, call)


def member(path: list[str]) -> Any:
    name = path[-1]
    if name in ("default_rng", "RandomState", "Generator"):
        return Native(lambda run, call: Unknown("rng"))
    if "random" in path[:-1] and name in NUMPY_RANDOM:
        return Native(lambda run, call: draw_array(run, name, call))
    if name in ("array", "asarray", "float32", "float64"):
        return from_data("array")
    if name == "prod":
        return Native(_product)
    return Native(plain_array) if name in PLAIN_ARRAYS else ABSENT
