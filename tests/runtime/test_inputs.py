"""Inputs that must not look like collapse, and the forms that inputs and outputs take."""

from dataclasses import dataclass

import pytest
import torch
from torch import nn

from benchmarks.probe_research import Net
from initlint import InitlintError, probe_model
from tests.support import faults, mlp


def normalised():
    return nn.Sequential(nn.LayerNorm(96), *mlp())


def batch_normalised():
    torch.manual_seed(0)
    blocks = [(nn.Linear(96, 96), nn.BatchNorm1d(96), nn.ReLU()) for _ in range(15)]
    return nn.Sequential(*(part for block in blocks for part in block), nn.Linear(96, 4)).eval()


@pytest.mark.parametrize("build", [mlp, normalised, batch_normalised])
@pytest.mark.parametrize("rows", [1, 2, 8])
@pytest.mark.parametrize("row", [torch.ones(96), torch.zeros(96), torch.linspace(-1, 1, 96)])
def test_one_row_or_identical_rows_pass(build, rows, row):
    report = probe_model(build(), row.expand(rows, 96))
    assert report.findings == []
    assert all(layer.signal > 0 for layer in report.trace.layers)


@pytest.mark.parametrize("x", [torch.ones(1, 96), torch.zeros(8, 96), torch.ones(96)])
def test_collapse_still_shows_on_such_inputs(x):
    model = mlp()
    nn.init.constant_(model[2].bias, -10)
    assert faults(probe_model(model, x)) == {"2.weight": "constant-output"}


@pytest.mark.parametrize(
    "ids", [[[1, 1, 1]] * 4, [[0, 0, 0]], [[4, 2, 3]], [[4, 2, 3]] * 2, [[4]], [0], [[2], [2]]]
)
def test_identical_token_ids_are_varied_within_the_table(ids):
    report = probe_model(nn.Sequential(nn.Embedding(5, 96), *mlp()), torch.tensor(ids))
    assert report.findings == []
    assert report.trace.layers[-1].signal > 0


def test_masks_and_lengths_are_left_as_they_are():
    seen = []

    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = mlp()

        def forward(self, x, mask, counts):
            seen.append((mask.tolist(), counts.tolist()))
            return self.net(x) * mask

    assert probe_model(Masked(), torch.ones(3, 96), torch.ones(3, 1), torch.tensor([5, 3, 2])).ok
    assert seen == [([[1], [1], [1]], [5, 3, 2])] * 2


def test_a_model_that_ignores_the_order_of_rows_depends_on_its_input():
    assert probe_model(Net(lambda m, x: m.net(x).mean(0), net=mlp()), torch.randn(8, 96)).ok


def test_noise_is_not_signal():
    model = Net(lambda m, x: m.net(torch.randn_like(x)), net=mlp())
    assert faults(probe_model(model, torch.randn(8, 96))) == {None: "constant-output"}


@dataclass(frozen=True)
class Record:
    values: torch.Tensor


@pytest.mark.parametrize(
    "wrap",
    [
        lambda y: (None, [y.argmax(1), y]),
        lambda y: {"loss": y.square().mean(), "extra": {"logits": y}},
        lambda y: y.softmax(1),
        lambda y: torch.distributions.Categorical(logits=y),
        Record,
    ],
)
def test_outputs_in_containers_are_followed(wrap):
    model = Net(lambda m, batch: wrap(m.net(batch["record"].values)), net=mlp())
    report = probe_model(model, {"record": Record(torch.randn(8, 96))})
    assert report.findings == []
    assert all(layer.gradient > 0 and layer.signal > 0 for layer in report.trace.layers)


def test_a_model_that_returns_only_labels_cannot_be_probed():
    with pytest.raises(InitlintError, match="no floating-point tensor"):
        probe_model(Net(lambda m, x: m.net(x).argmax(1), net=mlp()), torch.randn(8, 96))


def test_a_tensor_is_an_input_even_under_an_options_name():
    torch.manual_seed(0)
    x = torch.randn(6, 4, 32)
    assert probe_model(nn.MultiheadAttention(32, 4), query=x, key=x, value=x, ignore=[]).ok
