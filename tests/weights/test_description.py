from functools import partial

import pytest
import torch
from torch import nn

from tests.support import audit, described, mlp, state, train, transformer
from tests.theory.test_schemes import DRAWS

OTHER_DRAWS = {
    "orthogonal": nn.init.orthogonal_,
    "normal": partial(nn.init.normal_, std=0.02),
    "uniform": partial(nn.init.uniform_, a=-0.01, b=0.01),
    "trunc_normal": partial(nn.init.trunc_normal_, std=0.02, a=-0.04, b=0.04),
    "zeros": nn.init.zeros_,
    "ones": nn.init.ones_,
    "constant": partial(nn.init.constant_, val=0.3),
}


@pytest.mark.parametrize(("scheme", "draw"), (DRAWS | OTHER_DRAWS).items())
def test_the_true_scheme_comes_first(scheme, draw, tmp_path):
    torch.manual_seed(0)
    report = audit({"fc.weight": draw(torch.empty(100, 330))}, tmp_path)
    assert described(report)["fc.weight"].schemes[0] == scheme


@pytest.mark.parametrize(
    ("shapes", "role", "fans"),
    [
        ({"fc.weight": (8, 20)}, "linear", (20, 8)),
        ({"h.0.attn.c_attn.weight": (16, 48)}, "linear", (16, 48)),
        ({"h.0.attn.c_attn.weight": (48, 16)}, "linear", (16, 48)),
        ({"odd.weight": (20, 8), "odd.bias": (8,)}, "linear", (20, 8)),
        ({"params/Dense_0/kernel": (20, 8)}, "linear", (20, 8)),
        ({"conv.weight": (8, 4, 3, 3)}, "convolution", (36, 72)),
        ({"Conv_0.kernel": (3, 3, 4, 8)}, "convolution", (36, 72)),
        (
            {"attention.query.kernel": (20, 4, 8), "attention.query.bias": (4, 8)},
            "linear",
            (20, 32),
        ),
        ({"attention.out.kernel": (4, 8, 20), "attention.out.bias": (20,)}, "linear", (32, 20)),
        ({"separable.pointwise_kernel": (1, 1, 4, 8)}, "convolution", (4, 8)),
        ({"attn.in_proj_weight": (48, 16)}, "linear", (16, 48)),
        ({"rnn.weight_ih_l0": (40, 6)}, "recurrent", (6, 40)),
        (
            {"experts.gate_up_proj": (4, 24, 16), "experts.down_proj": (4, 16, 12)},
            "experts",
            (16, 24),
        ),
        (
            {"experts.gate_up_proj": (4, 16, 24), "experts.down_proj": (4, 12, 16)},
            "experts",
            (16, 24),
        ),
        ({"embed_tokens.weight": (50, 8)}, "embedding", (8, 50)),
        ({"q.lora_A.weight": (4, 20)}, "adapter", (20, 4)),
        ({"pos_embed": (1, 17, 8)}, "position", None),
        ({"ln.weight": (8,)}, "gain", None),
        ({"bn.running_var": (8,)}, "variance", None),
    ],
)
def test_role_and_fans(shapes, role, fans, tmp_path):
    torch.manual_seed(0)
    report = audit({name: 0.1 * torch.randn(shape) for name, shape in shapes.items()}, tmp_path)
    tensor = described(report)[next(iter(shapes))]
    assert (tensor.role, tensor.axes.fans if tensor.has_fans else None) == (role, fans)


def test_stage(tmp_path):
    def stage(model, **options):
        return audit(model, tmp_path, **options).checkpoints[0].stage

    assert stage(mlp()) == stage(transformer()) == "init"
    assert stage(train(mlp())) == "trained"
    assert stage(mlp(), stage="trained") == "trained"
    # In bfloat16 a gain stays at 1 through many steps, and there is no bias to tell.
    coarse = {n: t.bfloat16() for n, t in state(transformer()).items() if "bias" not in n}
    assert stage(coarse) == "unknown"
