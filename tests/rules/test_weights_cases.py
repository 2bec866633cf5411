"""Oddities that are healthy, and faults that look like them.

Each case returns its tensors, and a faulty one also a pattern for exactly the tensors to blame.
"""

import copy
import math
import re

import pytest
import torch
from torch import nn
from torch.nn import init
from torch.nn.utils import prune

from tests.rules.test_weights_zeros import named, residual_stack, zeroed
from tests.support import audit, faults, mlp, state, train, transformer

HEALTHY, FAULTY = [], []


def healthy(build):
    HEALTHY.append(pytest.param(build, id=build.__name__))


def faulty(*rules):
    return lambda build: FAULTY.append(pytest.param(build, set(rules), id=build.__name__))


def drawn(model, draw, pattern=r"weight$"):
    for name, weight in model.named_parameters():
        if weight.ndim > 1 and re.search(pattern, name):
            draw(weight)
    return model


def flax(model):
    tensors = state(model).items()
    return {f"params/Dense_{n[0]}/{'kernel' if t.ndim > 1 else 'bias'}": t.t() for n, t in tensors}


def nameless(model):
    return {f"arr_{number}": tensor for number, tensor in enumerate(state(model).values())}


def gan():
    ups = [
        (nn.ConvTranspose2d(a, b, 4, bias=False), nn.BatchNorm2d(b))
        for a, b in ((40, 32), (32, 16))
    ]
    model = drawn(
        nn.Sequential(*ups[0], *ups[1], nn.ConvTranspose2d(16, 3, 4)), lambda w: w.normal_(0, 0.02)
    )
    for _, norm in ups:
        norm.weight.normal_(1, 0.02)
    return model


def adapter(zero, first="lora_down.weight", second="lora_up.weight"):
    tensors = {}
    for layer in ("lora_unet_mid_to_q", "lora_te_layers_0_fc1"):
        tensors[f"{layer}.{first}"] = torch.randn(4, 64) / 8 * ("first" not in zero)
        tensors[f"{layer}.{second}"] = torch.randn(64, 4) / 900 * ("second" not in zero)
        tensors[f"{layer}.alpha"] = torch.tensor(4.0)
    return tensors


def sinusoids():
    angles = torch.arange(200)[:, None] / 10_000 ** torch.linspace(0, 1, 16)
    return torch.cat([angles.sin(), angles.cos()], dim=1)


healthy(gan)


@healthy
def siren():
    model = drawn(mlp(2, 256, 256, 256, 3), lambda w: w.uniform_(-1, 1).mul_((6 / 256) ** 0.5 / 30))
    model[0].weight.uniform_(-0.5, 0.5)
    return model


@healthy
def detector_with_small_round_stds():
    return drawn(residual_stack(), lambda w: w.normal_(std=0.001))


@healthy
def policy_with_tiny_heads():
    heads = {"mu": nn.Linear(64, 6), "log_spread": nn.Linear(64, 6), "worth": nn.Linear(64, 1)}
    model = named(trunk=mlp(17, 64, 64), **heads)
    return drawn(model, lambda w: w.uniform_(-3e-4, 3e-4), "mu|spread|worth")


@healthy
def head_drawn_by_fan_out():
    return drawn(mlp(64, 1280, 10), lambda w: w.uniform_(-(10**-0.5), 10**-0.5), "2")


@healthy
def identities():
    model = named(rnn=nn.RNN(20, 64, 2), mix=nn.Conv2d(16, 32, 3), wide=nn.Linear(32, 64))
    return drawn(drawn(model, init.eye_, "hh|wide"), init.dirac_, "mix")


@healthy
def masked_and_sparse_weights():
    model = named(pixel=nn.Conv2d(16, 16, 5), made=nn.Linear(64, 64), thin=nn.Linear(200, 64))
    model.pixel.weight[:, :, 3:] = 0
    model.made.weight.tril_()
    init.sparse_(model.thin.weight, 0.9)
    return model


@healthy
def bilinear_upsampler():
    model, ramp = (
        named(body=nn.Conv2d(3, 21, 3), up=nn.ConvTranspose2d(21, 21, 4, bias=False)),
        torch.tensor([1, 3, 3, 1]) / 4,
    )
    model.up.weight.copy_(torch.eye(21)[:, :, None, None] * torch.outer(ramp, ramp))
    return model


@healthy
def fixed_tables_under_any_name():
    angles = torch.outer(torch.arange(33), torch.arange(64)) * math.tau / 64
    return state(transformer()) | {
        "waves.weight": sinusoids(),
        "clock": sinusoids()[None],
        "rope.cos_cached": sinusoids()[:, 16:].repeat(1, 2),
        "stft.forward_basis": torch.cat([angles.cos(), angles.sin()])[:, None],
        "slopes": -torch.arange(64.0).expand(4, 64, 64),
        "fence": torch.full((32, 32), torch.finfo(torch.float32).min).triu(1),
        "blur.kernel": torch.tensor([[1.0, 2, 1], [2, 4, 2], [1, 2, 1]]).expand(16, 1, 3, 3) / 16,
        "cache": torch.zeros(4, 64, 32),
        "observer.min_val": torch.tensor(torch.inf),
    }


@healthy
def tokens_and_layer_scales():
    extras = {"cls_token": torch.zeros(1, 1, 32), "pos_embed": torch.zeros(1, 50, 32)}
    extras |= {f"stack.{n}.ls1.gamma": torch.full((32,), 1e-6) for n in range(3)}
    extras |= {f"stack.{n}.rezero.weight": torch.zeros(32) for n in range(3)}
    return (
        state(transformer())
        | extras
        | {"quantizer.codebook.weight": (torch.rand(512, 32) - 0.5) / 256}
    )


@healthy
def second_table_that_has_begun_to_fill():
    values = torch.randn(100, 32) / 100 * (torch.arange(100) < 70)[:, None]
    return state(train(mlp())) | {
        "embed.weight": torch.randn(100, 96),
        "value_embed.weight": values,
    }


@healthy
def target_networks():
    actor, critic = mlp(17, 64, 64, 6), mlp(23, 64, 64, 1)
    return named(pi=actor, pi_slow=copy.deepcopy(actor), q=critic, q_old=copy.deepcopy(critic))


@healthy
def a_copy_of_a_network_of_blocks():
    model = transformer()
    return named(student=model, mentor=copy.deepcopy(model))


@healthy
def flax_with_a_zero_head():
    return zeroed(flax(mlp()), "Dense_6")[0]


@healthy
def nameless_and_trained():
    return nameless(train(mlp()))


@healthy
def nameless_and_fresh():
    return nameless(transformer())


@healthy
def pruned_with_masks():
    model = train(mlp())
    prune.l1_unstructured(model[2], "weight", 0.9)
    prune.l1_unstructured(model[4], "weight", 0.9)
    prune.remove(model[4], "weight")
    return model


@healthy
def ternary():
    return drawn(
        train(mlp()), lambda w: w.copy_((w / w.abs().mean()).round().clamp(-1, 1) * w.abs().mean())
    )


@healthy
def trained_from_a_zero_head():
    return train(drawn(mlp(), init.zeros_, "6"), steps=3)


@healthy
def trained_one_step():
    return train(mlp(), steps=1)


@healthy
def trained_head_on_a_random_body():
    return train(model := mlp(), model[-1].parameters())


@healthy
def trained_with_heavy_decay():
    model, prototypes = mlp(), torch.randn(3, 96)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.2, weight_decay=0.05)
    with torch.enable_grad():
        for _ in range(900):
            labels = torch.randint(3, (16,))
            optimiser.zero_grad()
            nn.functional.cross_entropy(
                model(prototypes[labels] + torch.randn(16, 96)), labels
            ).backward()
            optimiser.step()
    return model


@healthy
def fresh_kohya_adapter():
    return adapter({"second"})


@healthy
def trained_kohya_adapter():
    return adapter(set())


@healthy
def bottleneck_adapters():
    model = transformer()
    for block in model.stack:
        block["extra"] = nn.ModuleDict({"squeeze": nn.Linear(32, 8), "expand": nn.Linear(8, 32)})
    return zeroed(model, "expand")[0]


@healthy
def last_gain_zero_in_blocks_of_two_kinds():
    def pair():
        return nn.ModuleDict({"conv": nn.Conv2d(16, 16, 3), "bn": nn.BatchNorm2d(16)})

    def block(depth):
        made = nn.ModuleDict({f"unit{n}": pair() for n in range(depth)})
        made[f"unit{depth - 1}"].bn.weight.zero_()
        return made

    return nn.ModuleList(map(block, (2, 2, 3, 3)))


@healthy
def zero_router():
    model = transformer()
    for block in model.stack:
        block["choose"] = nn.Linear(32, 4, bias=False)
    return zeroed(model, "choose")[0]


@healthy
def zero_attention_gates():
    def block():
        excite = nn.Sequential(nn.Conv2d(32, 8, 1), nn.ReLU(), nn.Conv2d(8, 32, 1))
        return named(conv=nn.Conv2d(32, 32, 3), se=excite)

    return zeroed(
        nn.ModuleList(drawn(block(), lambda w, n=n: w.mul_(1 + n / 9)) for n in range(3)), r"se\.2"
    )[0]


@faulty("dead-adapter")
def kohya_adapter_with_both_factors_zero():
    return adapter({"first", "second"}), "down"


@faulty("dead-adapter")
def scaling_adapter_left_behind():
    return {"k.ia3_l": 1 + torch.randn(64, 1) / 9, "v.ia3_l": torch.ones(64, 1)}, "v.ia3"


@faulty("dead-adapter")
def scaling_adapter_at_zero():
    return {"k.ia3_l": torch.zeros(64, 1), "v.ia3_l": torch.zeros(64, 1)}, "ia3"


@faulty("off-center")
def factor_from_rand():
    return {"q.lora_A.weight": torch.rand(4, 64), "q.lora_B.weight": torch.zeros(64, 4)}, "_A"


@faulty("dead-adapter")
def constant_factor():
    return {"q.lora_A.weight": torch.ones(4, 64), "q.lora_B.weight": torch.zeros(64, 4)}, "_A"


@faulty("scale-mismatch")
def table_and_bias_blown_up():
    tensors = state(transformer())
    tensors["embed.weight"] = 1000 * tensors.pop("words.weight")
    tensors["verdict.bias"][0] = 1e30
    return tensors, "embed|verdict.bias"


@faulty("duplicate-layers")
def named_blocks_copied():
    return named(block_a=mlp(16, 40, 16), block_b=mlp(16, 40, 16)), r"_b.*weight"


@faulty("collapsed-layer")
def flax_hidden_layer_zero():
    return zeroed(flax(mlp()), "Dense_2/kernel")[0], "Dense_2/kernel"


@faulty("collapsed-layer")
def nameless_hidden_layer_zero():
    return zeroed(nameless(mlp()), "arr_2")[0], "arr_2"


@faulty("collapsed-layer")
def recurrent_weights_zero():
    return drawn(
        named(cell=nn.LSTM(20, 32), out=nn.Linear(32, 5)), init.zeros_, "cell"
    ), "cell.weight"


@faulty("collapsed-layer")
def transposed_convolution_zero():
    return drawn(gan(), init.zeros_, "^2"), "^2.weight"


@faulty("collapsed-layer")
def convolution_before_a_flatten_zero():
    model = named(
        features=nn.Sequential(nn.Conv2d(1, 8, 3), nn.Conv2d(8, 16, 3)), top=nn.Linear(400, 10)
    )
    return drawn(model, init.zeros_, r"features\.1"), r"features\.1\.weight"


@faulty("collapsed-layer")
def inner_layer_of_a_head_zero():
    model = transformer()
    model["verdict"] = nn.Identity()
    model["classifier"] = nn.ModuleDict({"dense": nn.Linear(32, 32), "out_proj": nn.Linear(32, 3)})
    return zeroed(model, r"dense\.weight")[0], r"dense\.weight"


@faulty("collapsed-layer")
def constant_with_a_little_noise():
    return drawn(mlp(), lambda w: w.normal_(0.01, 1e-8), "2"), r"2\.weight"


@faulty("collapsed-layer")
def constant_head():
    return drawn(mlp(), init.ones_, "6"), r"6\.weight"


@faulty("collapsed-layer")
def trained_head_lost():
    return zeroed(train(mlp()), r"6\.weight")[0], r"6\.weight"


@faulty("scale-mismatch")
def unit_normal_without_biases():
    return drawn(
        nn.Sequential(*(nn.Linear(*p, bias=False) for p in ((64, 128), (128, 96), (96, 10)))),
        init.normal_,
    ), "weight"


@faulty("scale-mismatch")
def unit_normal_in_same_width_blocks():
    model = nn.ModuleList(
        named(a=nn.Linear(64, 64, bias=False), n=nn.RMSNorm(64)) for _ in range(3)
    )
    return drawn(model, init.normal_), r"a\.weight"


@faulty("scale-mismatch")
def xavier_variance_as_std():
    return drawn(mlp(), lambda w: w.normal_(std=2 / sum(w.shape))), "weight"


@faulty("scale-mismatch")
def divided_by_fan_in_on_convolutions():
    return drawn(
        residual_stack(), lambda w: w.normal_().div_(w[0].numel()), "conv"
    ), r"conv.\.weight"


@faulty("scale-mismatch")
def divided_by_the_element_count():
    return drawn(mlp(), lambda w: w.normal_().div_(w.numel()), "[024]"), r"[024]\.weight"


@faulty("scale-mismatch")
def one_block_ten_times_too_large():
    return drawn(transformer(6), lambda w: w.mul_(12), r"2\.think\.wide"), r"2\.think\.wide\.weight"


@faulty("scale-mismatch")
def trained_layer_a_thousand_times_too_small():
    return drawn(train(mlp()), lambda w: w.div_(1000), "2"), r"2\.weight"


@faulty("scale-mismatch")
def one_flipped_exponent_bit():
    return drawn(train(mlp()), lambda w: w[3, 3].fill_(1e30), "2"), r"2\.weight"


@faulty("scale-mismatch")
def one_gain_blown_up():
    tensors = state(transformer())
    tensors["stack.1.norm.weight"] *= 1000
    return tensors, r"1\.norm\.weight"


@faulty("off-center")
def absolute_values():
    return drawn(train(mlp()), lambda w: w.normal_(std=0.05).abs_(), "4"), r"4\.weight"


@faulty("dead-units")
def one_tile_lost():
    return drawn(train(mlp()), lambda w: w[80:, 128:].zero_(), "2"), r"2\.weight"


@faulty("dead-units")
def two_shards_lost():
    return drawn(train(mlp()), lambda w: w.view(8, 20, -1)[1::4].zero_(), "2"), r"2\.weight"


@faulty("dead-units")
def every_other_row_lost():
    return drawn(mlp(), lambda w: w[::2].zero_(), "2"), r"2\.weight"


@faulty("dead-units")
def small_layer_with_a_zero_tail():
    return drawn(mlp(40, 30, 12, 6), lambda w: w[3:].zero_(), "4"), r"4\.weight"


@faulty("dead-units")
def half_a_vocabulary_zero():
    model = named(embed=nn.Embedding(256, 32), fc=nn.Linear(32, 32))
    return drawn(model, lambda w: w[128:].zero_(), "embed"), "embed"


@faulty("duplicate-units")
def one_seed_for_column_shards():
    return drawn(mlp(), lambda w: w[:, 128:].copy_(w[:, :128]), "2"), r"2\.weight"


@faulty("duplicate-units")
def one_filter_everywhere():
    return drawn(residual_stack(), lambda w: w.copy_(w[0].clone()), r"1\.conv1"), r"1\.conv1"


@faulty("duplicate-units")
def query_key_and_value_from_one_seed():
    model = named(attention=nn.MultiheadAttention(32, 4))
    return drawn(model, lambda w: w.copy_(w[:32].repeat(3, 1)), "in_proj"), "in_proj_weight"


@faulty("duplicate-layers")
def experts_copied():
    return named(
        experts=nn.ModuleList(copy.deepcopy(mlp(16, 40, 16)) for _ in range(3))
    ), r"[12]\.\d\.weight"


@faulty("duplicate-layers")
def bias_free_layers_from_one_seed():
    model = named(**{name: nn.Linear(32, 32, bias=False) for name in ("alpha", "beta_layer")})
    return drawn(model, lambda w: w.copy_(model.alpha.weight)), "beta"


@faulty("low-rank")
def rank_four_in_bfloat16():
    model = drawn(
        train(mlp()), lambda w: w.copy_(torch.randn(160, 4) @ torch.randn(4, 256) / 40), "2"
    )
    return model.bfloat16(), r"2\.weight"


@faulty("uninitialized-memory")
def leftover_bytes_in_float16():
    return drawn(mlp().half(), lambda w: w.view(torch.int64).random_(30_000), "2"), r"2\.weight"


@faulty("uninitialized-memory")
def leftover_bytes_in_part_of_a_table():
    return drawn(
        transformer().bfloat16(), lambda w: w[90:].view(torch.uint8).random_(), "words"
    ), "words"


@faulty("non-finite")
def minus_infinity_in_a_weight():
    return drawn(mlp(), lambda w: w[0, 0].fill_(-torch.inf), "2"), r"2\.weight"


@faulty("non-finite")
def nan_in_a_mask():
    return state(mlp()) | {"causal_mask": torch.full((8, 8), -torch.inf).triu(1) * 0}, "mask"


@faulty("invalid-norm")
def gan_gains_drawn_about_zero():
    model = gan()
    for norm in (model[1], model[3]):
        norm.weight.normal_(0, 0.02)
    return model, r"[13]\.weight"


@faulty("untrained-layer")
def head_replaced_after_training():
    model = train(mlp())
    model[-1].reset_parameters()
    return model, r"6\.weight"


@faulty("empty-tensor")
def recurrent_weights_not_gathered():
    return state(named(cell=nn.GRU(8, 8))) | {"cell.weight_hh_l0": torch.empty(0)}, "weight_hh"


@pytest.mark.parametrize("build", HEALTHY)
@torch.no_grad()
def test_healthy(build, tmp_path):
    torch.manual_seed(1)
    assert faults(audit(build(), tmp_path)) == {}


@pytest.mark.parametrize(("build", "rules"), FAULTY)
@torch.no_grad()
def test_faulty(build, rules, tmp_path):
    torch.manual_seed(1)
    model, pattern = build()
    found = faults(audit(model, tmp_path))
    assert found.keys() == {name for name in state(model) if re.search(pattern, name)}
    assert set(found.values()) == rules
