"""The linter and the probe reach one verdict on one model, by separate routes."""

from itertools import product

import pytest
import torch

from initlint import lint_paths, probe_model

SOURCE = """\
import torch
from torch import nn
from torch.nn import functional as F

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(96, 64)
        self.norm = nn.LayerNorm(64)
        self.second = nn.Linear(64, 64)
        self.third = nn.Linear(64, 64)
        self.head = nn.Linear(64, 10)
        nn.init.{init}
        nn.init.zeros_(self.second.bias)

    def forward(self, x):
        x = self.first(x)
        return self.head({body})
"""
INITS = [
    "xavier_uniform_(self.second.weight)",
    "xavier_normal_(self.second.weight, gain=nn.init.calculate_gain('tanh'))",
    "kaiming_uniform_(self.second.weight)",
    "kaiming_normal_(self.second.weight, nonlinearity='tanh')",
    "kaiming_uniform_(self.second.weight, a=5**0.5)",
    "orthogonal_(self.second.weight)",
    "normal_(self.second.weight, std=0.02)",
    "normal_(self.second.weight)",
    "uniform_(self.second.weight)",
    "zeros_(self.second.weight)",
]
BODIES = [
    "self.third(F.relu(self.second(x)))",
    "self.third(F.gelu(self.second(x)))",
    "self.third(self.second(x).tanh())",
    "self.third(F.selu(self.second(x)))",
    "self.third(F.elu(self.second(x)))",
    "self.third(F.relu(self.norm(self.second(x))))",
    "x + self.third(F.gelu(self.second(self.norm(x))))",
    "x + self.third(F.relu(self.second(x)))",
    "x + self.second(F.relu(self.third(x)))",
]


# The weights rules judge a layer's scale before a norm too, where the linter has no verdict.
NO_VERDICT = ("normal_(self.second.weight)", "self.third(F.relu(self.norm(self.second(x))))")


@pytest.mark.parametrize(("init", "body"), [p for p in product(INITS, BODIES) if p != NO_VERDICT])
def test_both_pass_or_both_fail(init, body, tmp_path):
    source, names = SOURCE.format(init=init, body=body), {}
    (tmp_path / "model.py").write_text(source)
    exec(source, names)
    torch.manual_seed(0)
    assert probe_model(names["Model"], torch.randn(32, 96)).ok == lint_paths(tmp_path).ok
