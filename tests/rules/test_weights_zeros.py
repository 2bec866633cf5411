"""Which zero matrices structure explains, and which it does not."""

import re

import pytest
import torch
from torch import nn

from tests.support import audit, faults, mlp, state, transformer


def zeroed(model, pattern):
    tensors = state(model)
    names = {name for name in tensors if re.search(pattern, name)}
    assert names
    return {name: tensor * (name not in names) for name, tensor in tensors.items()}, names


def named(**layers):
    torch.manual_seed(0)
    return nn.ModuleDict(layers)


def residual_stack():
    def block():
        parts = {f"conv{n}": nn.Conv2d(16, 16, 3, bias=False) for n in (1, 2)}
        return nn.ModuleDict(parts | {f"bn{n}": nn.BatchNorm2d(16) for n in (1, 2)})

    return named(
        stem=nn.Conv2d(3, 16, 3), body=nn.Sequential(block(), block()), top=nn.Linear(16, 5)
    )


def with_side_outputs():
    model = transformer()
    model["taps"] = nn.ModuleList(nn.Linear(32, 32) for _ in range(3))
    return model


def with_factors():
    model = transformer()
    for block in model.stack:
        block.look.q.first = nn.Linear(32, 4, bias=False)
        block.look.q.second = nn.Linear(4, 32, bias=False)
    return model


def stack_of(block, **others):
    torch.manual_seed(0)
    return nn.ModuleDict({"stack": nn.ModuleList(block() for _ in range(3)), **others})


def couplings():
    return stack_of(lambda: nn.Sequential(*(nn.Linear(*p) for p in ((8, 64), (64, 64), (64, 8)))))


def bias_free(shapes):
    return nn.ModuleDict({name: nn.Linear(*pair, bias=False) for name, pair in shapes.items()})


def gated():
    shapes = {"w1": (32, 80), "w2": (80, 32), "w3": (32, 80)}
    return stack_of(lambda: bias_free(shapes))


def same_width_throughout():
    return stack_of(
        lambda: nn.ModuleDict({"a": nn.Linear(32, 32)}),
        entry=nn.Linear(10, 32),
        emit=nn.Linear(32, 32),
    )


def unnumbered_blocks():
    torch.manual_seed(0)
    pairs = ({f"conv{n}": nn.Conv2d(16, 16, 3) for n in (1, 2)} for _ in range(2))
    return nn.ModuleDict(zip(("left", "right"), map(nn.ModuleDict, pairs), strict=True))


def bare_matrices():
    torch.manual_seed(0)
    shapes = {"W1": (100, 60), "W2": (60, 40), "W3": (40, 10)}
    return {name: torch.randn(shape) / shape[0] ** 0.5 for name, shape in shapes.items()}


def wide_bias_free_mlps():
    shapes = {"wide": (16, 64), "back": (64, 16)}
    return stack_of(lambda: bias_free(shapes), norm=nn.RMSNorm(16))


def word_vectors():
    return named(centre=nn.Embedding(100, 16), context=nn.Embedding(100, 16))


def nested_sequentials():
    return stack_of(lambda: nn.Sequential(nn.Sequential(nn.Linear(32, 96)), nn.Linear(96, 32)))


def gated_values(gate="value_gate", bias=0.0):
    def block():
        layers = bias_free({"value": (32, 96), "back": (96, 32)})
        layers[gate] = nn.Linear(32, 96)
        nn.init.constant_(layers[gate].bias, bias)
        return layers

    return stack_of(block, norm=nn.LayerNorm(32))


def wrapped_head():
    head = nn.ModuleDict({"layers": nn.Sequential(nn.Sequential(nn.Conv2d(16, 16, 1)))})
    return stack_of(lambda: nn.ModuleDict({"conv": nn.Conv2d(16, 16, 3)}), output_block=head)


def autoencoder():
    return named(a=nn.Linear(20, 64), b=nn.Linear(64, 48), c=nn.Linear(48, 20))


@pytest.mark.parametrize(
    ("build", "pattern"),
    [
        (mlp, r"^6\."),
        (lambda: mlp(32, 32, 32, 32), r"^4\."),
        (lambda: mlp(30, 4), "weight"),
        (lambda: mlp(30, 1), "weight"),
        (autoencoder, r"^c\."),
        (transformer, "verdict"),
        (transformer, r"(back|mix)\.weight"),
        (transformer, "steer|verdict"),
        (transformer, r"\.q\.weight"),
        (residual_stack, "conv2"),
        (residual_stack, r"bn2\.weight"),
        (with_side_outputs, "taps"),
        (with_factors, "second"),
        (word_vectors, "context"),
        (couplings, r"2\.weight"),
        (gated, "w2"),
        (bare_matrices, "W3"),
        (wide_bias_free_mlps, "back"),
        (same_width_throughout, "emit"),
        (unnumbered_blocks, "conv2"),
        (nested_sequentials, r"\d\.1\.weight"),
        (gated_values, r"gate\.weight"),
        (lambda: gated_values("g", bias=1.0), r"\.g\.weight"),
        (wrapped_head, "output_block"),
    ],
)
def test_deliberate_zeros_pass(build, pattern, tmp_path):
    assert faults(audit(zeroed(build(), pattern)[0], tmp_path)) == {}


@pytest.mark.parametrize(
    ("build", "pattern"),
    [
        (mlp, r"^0\.weight"),
        (mlp, r"^4\.weight"),
        (mlp, "weight"),
        (lambda: mlp(32, 32, 32, 32), r"^2\.weight"),
        (autoencoder, r"^b\.weight"),
        (transformer, r"1\.think\.back\.weight"),
        (transformer, r"wide\.weight"),
        (transformer, r"(wide|back)\.weight"),
        (transformer, r"\.[qk]\.weight"),
        (transformer, "words"),
        (transformer, r"^norm\.weight"),
        (transformer, r"norm\.weight"),
        (residual_stack, r"conv1\.weight"),
        (residual_stack, r"stem\.weight"),
        (residual_stack, r"bn1\.weight"),
        (residual_stack, r"0\.bn2\.weight"),
        (word_vectors, "weight"),
        (couplings, r"1\.weight"),
        (gated, "w1"),
        (bare_matrices, "W1"),
        (wide_bias_free_mlps, "wide"),
        (gated, "w[13]"),
        (same_width_throughout, r"entry\.weight"),
        (same_width_throughout, r"a\.weight"),
        (unnumbered_blocks, r"conv1\.weight"),
        (nested_sequentials, r"\d\.0\.0\.weight"),
        (gated_values, r"1\.value_gate\.weight"),
        (gated_values, r"(value|gate)\.weight"),
        (lambda: gated_values("g", bias=0.1), r"\.g\.weight"),
    ],
)
def test_other_zeros_fail(build, pattern, tmp_path):
    tensors, names = zeroed(build(), pattern)
    assert faults(audit(tensors, tmp_path)).keys() == names


def test_factors_under_any_name_are_an_adapter(tmp_path):
    both = faults(audit(zeroed(with_factors(), "first|second")[0], tmp_path))
    assert both == {f"stack.{n}.look.q.first.weight": "dead-adapter" for n in range(3)}
    one_block = faults(audit(zeroed(with_factors(), r"1\.look\.q\.second")[0], tmp_path))
    assert one_block == {"stack.1.look.q.second.weight": "dead-adapter"}


def test_a_stack_of_small_matrices_is_not_held_to_a_kernels_fans(tmp_path):
    torch.manual_seed(0)
    stack = torch.empty(3, 4, 16, 32).uniform_(-1, 1) * (6 / 48) ** 0.5
    assert faults(audit(state(mlp()) | {"hops.root_weight": stack}, tmp_path)) == {}


def test_no_zero_is_deliberate_after_training(tmp_path):
    tensors, names = zeroed(transformer(), r"back\.weight")
    assert faults(audit(tensors, tmp_path, stage="trained")).keys() == names
