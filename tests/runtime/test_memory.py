"""Tensors that nothing fills."""

import math

import pytest
import torch
from torch import nn

from initlint import InitlintError, probe_model
from tests.support import faults, mlp

X = torch.linspace(-1, 1, 8 * 96).sin().view(8, 96)
UNFILLED = "uninitialized-parameter"


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.norm = nn.Linear(96, 16), nn.BatchNorm1d(16)
        self.gain = nn.Parameter(torch.ones(16))
        self.register_buffer("order", torch.arange(16), persistent=False)
        self.register_buffer("kept", torch.arange(16) > 2)

    def forward(self, x):
        return self.norm(self.layer(x))[:, self.order] * self.gain * self.kept

    def layers_only(self):
        self.layer.reset_parameters()
        self.norm.reset_parameters()

    def everything(self):
        self.layers_only()
        self.gain.fill_(1)
        self.order.copy_(torch.arange(16))
        self.kept.copy_(self.order > 2)


@pytest.mark.parametrize(
    "allocate",
    [
        torch.empty,
        torch.Tensor,
        torch.FloatTensor,
        lambda size: torch.ones(1).new_empty(size),
        lambda size: torch.empty(size).bfloat16().float() * 0.02,
        lambda size: torch.cat([torch.zeros(size - 1), torch.empty(1)]),
    ],
)
def test_fresh_memory_is_found_whatever_it_held(allocate):
    def factory():
        model = mlp()
        model[2].bias = nn.Parameter(allocate(160))
        return model

    assert faults(probe_model(factory, X)) == {"2.bias": UNFILLED}


def test_a_nan_that_was_computed_is_not_leftover_memory():
    def factory():
        model = mlp()
        model[2].weight.data[0, 0] = math.nan
        model.register_buffer("flags", torch.ones(4, dtype=torch.bool))
        return model

    assert faults(probe_model(factory, X)) == {"2.weight": "non-finite"}


def test_the_meta_route_names_each_tensor_that_the_init_misses():
    torch.manual_seed(0)
    assert probe_model(Scaled, X).ok
    assert probe_model(Scaled, X, init=Scaled.everything).ok
    report = probe_model(Scaled, X, init="layers_only")
    assert faults(report) == dict.fromkeys(("gain", "order", "kept"), UNFILLED)
    assert report.counts["runs that failed"] == 1


def test_running_statistics_count_though_training_does_not_read_them():
    def init(model):
        model.everything()
        model.norm.running_var = torch.empty(16)

    assert faults(probe_model(Scaled, X, init=init)) == {"norm.running_var": UNFILLED}


def test_a_cache_that_the_forward_pass_writes_is_right():
    def factory():
        model = mlp()
        model.register_buffer("cache", torch.empty(64, 24))
        model.register_forward_hook(lambda m, _, y: (m.cache[: len(y)].copy_(y.detach()), y)[1])
        return model

    assert probe_model(factory, X).ok


def test_keys_missing_from_an_assigned_load_stay_on_meta():
    def factory():
        with torch.device("meta"):
            model = mlp()
        weights = mlp().state_dict()
        del weights["4.weight"]
        model.load_state_dict(weights, strict=False, assign=True)
        return model

    assert faults(probe_model(factory, X)) == {"4.weight": UNFILLED}


def test_a_model_on_meta_needs_an_init():
    with torch.device("meta"):
        model = Scaled()
    with pytest.raises(InitlintError, match="--init"):
        probe_model(model, X)
    assert probe_model(model, X, init="everything").ok
    assert model.gain.is_meta


def test_from_pretrained_with_missing_keys(tmp_path):
    import transformers

    class Config(transformers.PretrainedConfig):
        model_type = "small"

    class Body(transformers.PreTrainedModel):
        config_class = Config

        def __init__(self, config, extended=False):
            super().__init__(config)
            self.layer = nn.Linear(96, 16)
            if extended:
                self.head, self.gain = nn.Linear(16, 4), nn.Parameter(torch.ones(4))
            self.post_init()

        def forward(self, x):
            return self.head(self.layer(x)) * self.gain

    torch.manual_seed(0)
    Body(Config()).save_pretrained(tmp_path)
    assert probe_model(lambda: Body(Config(), extended=True), X).ok
    report = probe_model(lambda: Body.from_pretrained(tmp_path, extended=True), X)
    assert faults(report) == {"gain": UNFILLED}
