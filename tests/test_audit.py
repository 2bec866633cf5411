"""Whatever a valid file holds, the audit reaches a verdict and every format can show it."""

import json
import random
from importlib import import_module

import pytest
import torch

from initlint import InitlintError
from initlint.config import FORMATS
from tests.support import audit, save

PARTS = [
    "0",
    "1",
    "2",
    "fc1",
    "fc2",
    "w3",
    "experts",
    "norm",
    "bn",
    "embed",
    "pos",
    "head",
    "c_attn",
    "lora_A",
    "lora_B",
    "mask",
    "attention",
    "up",
    "é²",
]
LEAVES = [
    "weight",
    "weight",
    "weight",
    "bias",
    "kernel",
    "running_var",
    "weight_hh_l0",
    "gate_up_proj",
    "weight_scale",
    "W1",
    "x",
]
VALUES = (
    torch.randn,
    torch.randn,
    torch.rand,
    torch.zeros,
    torch.ones,
    lambda shape: torch.randn(shape).round(),
    lambda shape: torch.randn(shape).log(),
    lambda shape: torch.randn(shape) / 0,
    lambda shape: torch.randn(shape) * (torch.rand(shape[:1] + [1] * (len(shape) - 1)) > 0.6),
    lambda shape: torch.randn(shape).double().mul(200).exp(),
)
DTYPES = (torch.float32, torch.float64, torch.float64, torch.float16, torch.bfloat16, torch.int8)


def odd_tensors(chance):
    tensors, leaf = {}, chance.choice([None, "weight"])
    for _ in range(chance.randint(1, 12)):
        name = ".".join(
            [*chance.choices(PARTS, k=chance.randint(0, 3)), leaf or chance.choice(LEAVES)]
        )
        shape = chance.choices([0, 1, 2, 8, 8, 8, 32, 32], k=chance.choice([0, 1, 2, 2, 2, 3, 4]))
        scale = chance.choice([1, 1, 0.02, 0.02, 1e-9, 1e20, 1e-170, 1e-320, 1e300])
        tensors[name] = (chance.choice(VALUES)(shape).double() * scale).to(chance.choice(DTYPES))
    return tensors


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_odd_tensors_never_crash_it(seed, tmp_path):
    chance, verdicts = random.Random(seed), 0
    torch.manual_seed(seed)
    for _ in range(40):
        tensors = odd_tensors(chance)
        before = save(
            {n: t.flip(-1) if t.ndim else t for n, t in tensors.items()}, tmp_path / "b.sft"
        )
        options = {
            "stage": chance.choice([None, "init", "trained"]),
            "expect": chance.choice(
                [None, None, {"*": "normal"}, {"*": "orthogonal"}, {"*": "uniform"}]
            ),
            "against": chance.choice([None, before]),
        }
        try:
            report = audit(tensors, tmp_path, format="html", **options)
        except InitlintError as error:
            assert any(words in str(error) for words in ("nothing to", "cannot be tested"))
            continue
        shown = {form: import_module(f"initlint.reports.{form}").render(report) for form in FORMATS}
        assert len(json.loads(shown["json"])["findings"]) == len(report.findings)
        verdicts += 1
    assert verdicts > 20
