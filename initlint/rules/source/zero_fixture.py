"""A test runs a model whose weights are all zero or constant.

Such a model gives every input the same output, or treats every unit alike. A test on it passes
with the wrong axis, a missing mask or a dropped layer, whatever it asserts. The weights may come
from a fixture, `setUp`, a helper or the test itself; in Rust, from `VarBuilder::zeros`.

Three kinds of test are left alone: those whose name says that they are about that very init, those
that load real weights over the zeros, and those that check non-zero constants against a value
worked out by hand. A test may also train one linear unit from zero, or drive one layer of a random
model with a non-zero constant.
"""

import re
from collections.abc import Iterator

from initlint.source.description import Network
from initlint.source.issues import Issue

BAD = """\
import torch
from torch import nn


def test_rows_are_independent():
    layer = nn.Linear(4, 4)
    nn.init.zeros_(layer.weight)
    rows = torch.randn(2, 4)
    assert torch.allclose(layer(rows)[0], layer(rows[0]))
"""

GOOD = """\
import torch
from torch import nn


def test_rows_are_independent():
    torch.manual_seed(0)
    layer = nn.Linear(4, 4)
    rows = torch.randn(2, 4)
    assert torch.allclose(layer(rows)[0], layer(rows[0]))
"""

# In `test_zero_padding` or `test_zero_grad`, it is not the weights that are zero.
ABOUT_THE_INIT = re.compile(
    r"""_(?:re)?init(?:s|iali[sz]\w+)?_|symmetry|collapse|degenerate|_dead_|_zeroed_
    |_(?:zeros?|constant|ones|null)_(?!grad|input|pad|length|len_|shot|dropout|lr_|mask|loss|mean
        |size|batch|state|rate|step|temperature|copy|dim|memory|time|point|noise|stage|\d)""",
    re.VERBOSE,
)
REMEDIES = {
    "python": "Seed the random generator and keep the model's own init.",
    "rust": "Use `VarBuilder::from_varmap(&VarMap::new(), ...)`, which draws real weights.",
}


def check(network: Network) -> Iterator[Issue]:
    test = network.test
    if test is None:
        return
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\.", "_", test.name).lower()
    for trial in [] if ABOUT_THE_INIT.search(f"_{words}_") else test.trials:
        is_zero = any(init.draw.is_zero for init in trial.inits)
        is_contrived = test.checks_by_hand or test.in_sound_models.issuperset(trial.inits)
        if (is_zero or not is_contrived) and not (trial.may_be_one_unit and test.trains):
            runner = f"`{test.name}` runs" if test.name else "This gives tests"
            values = "zero" if is_zero else f"{trial.inits[0].draw.mean.value:g}"
            yield Issue(
                "warning",
                trial.inits[0].site,
                "constant weights",
                f"{runner} a model whose weights are all {values}, so wiring mistakes cannot "
                "change the result.",
                REMEDIES[network.language],
                (
                    *((init.site, "and here") for init in trial.inits),
                    (trial.site, "the model runs"),
                ),
            )
