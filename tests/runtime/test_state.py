"""The probe leaves no trace."""

import random

import numpy as np
import pytest
import torch
from torch import nn

from initlint import InitlintError, probe_model
from tests.support import mlp, state


class Restless(nn.Module):
    """Changes everything that a forward pass can."""

    def __init__(self, fails):
        super().__init__()
        self.table = nn.Embedding(20, 96, max_norm=1)
        self.norm, self.net = nn.BatchNorm1d(96), mlp()
        self.offset = nn.Parameter(torch.zeros(96))
        nn.init.zeros_(self.net[-1].weight)
        self.fails, self.calls, self.history, self.total = fails, 0, [], torch.zeros(1)

    def forward(self, ids):
        self.calls += 1
        self.history.append(random.random() + np.random.rand())
        self.total += 1
        self.register_buffer("cache", torch.rand(3))
        self.offset.data = self.offset.data + 1
        result = self.net(self.norm(self.table(ids) + self.offset))
        if self.fails and self.net[-1].weight.any():
            raise ValueError("during the trial step")
        return result


def everything(model):
    modules = list(model.modules())
    return {
        "values": {name: tensor.tolist() for name, tensor in state(model).items()},
        "storage": [(id(p), p.data_ptr(), p.requires_grad) for p in model.parameters()],
        "gradients": [p.grad is not None and p.grad.tolist() for p in model.parameters()],
        "modes": [module.training for module in modules],
        "hooks": [(list(m._forward_hooks), list(m._forward_pre_hooks)) for m in modules],
        "attributes": (model.calls, list(model.history), model.total.item()),
        "random": (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[2]),
        "flags": (torch.is_grad_enabled(), torch.get_deterministic_debug_mode()),
    }


@pytest.mark.parametrize("fails", [False, True])
def test_everything_is_as_it_was(fails):
    model, ids = Restless(fails), torch.arange(8)
    model.norm.eval()
    model.net[0].weight.grad = torch.ones(256, 96)
    model.net[2].register_forward_hook(lambda *_: None)
    before = everything(model)
    if fails:
        with pytest.raises(InitlintError, match="during the trial step"):
            probe_model(model, ids)
    else:
        report = probe_model(model, ids)
        assert report.ok
        assert report.trace.after_trial is not None
    assert everything(model) == before


def test_a_factory_leaves_the_random_state_too():
    x = torch.randn(8, 96)
    before = torch.get_rng_state()
    assert probe_model(lambda: nn.Linear(96, 8), x).ok
    assert torch.equal(torch.get_rng_state(), before)
    assert not torch.are_deterministic_algorithms_enabled()


def test_the_callers_graph_and_inputs_survive():
    model, x = nn.Sequential(nn.ReLU(inplace=True), *mlp()), torch.randn(8, 96)
    nn.init.zeros_(model[-1].weight)
    given, loss = x.clone(), model(x.clone()).sum()
    assert probe_model(model, x).ok
    loss.backward()
    assert torch.equal(x, given)
    assert model[-1].weight.grad.any()


def test_an_optimiser_in_backward_does_not_step():
    model, steps = mlp(), []
    model[0].weight.register_post_accumulate_grad_hook(steps.append)
    probe_model(model, torch.randn(8, 96))
    assert steps == []
    model(torch.randn(8, 96)).sum().backward()
    assert len(steps) == 1


def test_lazy_modules_stay_lazy():
    torch.manual_seed(0)
    model = nn.Sequential(nn.LazyLinear(32), nn.LazyBatchNorm1d(), nn.ReLU(), nn.LazyLinear(4))
    report = probe_model(model, torch.randn(8, 96))
    assert report.ok
    assert len(report.trace.layers) == 2
    assert all(layer.has_uninitialized_params() for layer in (model[0], model[1], model[3]))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_gradients_are_measured_whatever_the_callers_mode(mode):
    model = mlp()
    with mode():
        report = probe_model(model, torch.randn(8, 96))
    assert report.trace.layers[0].gradient > 0


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_runs_in_the_models_own_dtype(dtype):
    model = mlp().to(dtype)
    nn.init.zeros_(model[-1].weight)
    assert probe_model(model, torch.randn(8, 96, dtype=dtype)).findings == []
    assert model[0].weight.dtype == dtype
