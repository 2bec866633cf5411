"""Small models, and ways to save and audit them."""

import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

from initlint import audit_checkpoint

ROOT = Path(__file__).parent.parent
HEALTHY = ROOT / "fixtures/checkpoints/healthy.safetensors"
BROKEN = ROOT / "fixtures/checkpoints/broken.safetensors"


def mlp(*widths):
    torch.manual_seed(0)
    pairs = pairwise(widths or (96, 256, 160, 128, 24))
    return nn.Sequential(*[part for pair in pairs for part in (nn.Linear(*pair), nn.ReLU())][:-1])


def block(width=32):
    attention = nn.ModuleDict({name: nn.Linear(width, width) for name in ("q", "k", "v", "mix")})
    feed = nn.ModuleDict({"wide": nn.Linear(width, 80), "back": nn.Linear(80, width)})
    parts = {"norm": nn.LayerNorm(width), "look": attention, "think": feed}
    return nn.ModuleDict({**parts, "steer": nn.Linear(width, 6 * width)})


def transformer(depth=3):
    """Its names are unusual on purpose, so that only structure can explain a zero."""
    torch.manual_seed(0)
    stack = nn.ModuleList(block() for _ in range(depth))
    parts = {"words": nn.Embedding(100, 32), "stack": stack, "norm": nn.LayerNorm(32)}
    return nn.ModuleDict({**parts, "verdict": nn.Linear(32, 10)})


@torch.enable_grad()
def train(model, parameters=None, steps=60):
    inputs, classes = model[0].in_features, model[-1].out_features
    optimiser = torch.optim.Adam(model.parameters() if parameters is None else parameters, lr=1e-3)
    prototypes = torch.randn(classes, inputs)
    for _ in range(steps):
        labels = torch.randint(classes, (32,))
        optimiser.zero_grad()
        logits = model(prototypes[labels] + 2 * torch.randn(32, inputs))
        nn.functional.cross_entropy(logits, labels).backward()
        optimiser.step()
    return model


def state(model):
    tensors = model if isinstance(model, dict) else model.state_dict()
    return {name: tensor.detach().clone().contiguous() for name, tensor in tensors.items()}


def save(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(state(model), path)
    return path


def audit(model, folder, **options):
    return audit_checkpoint(save(model, folder / "model.safetensors"), **options)


def faults(report):
    return {finding.tensor: finding.rule for finding in report.failing}


def described(report):
    return {tensor.name: tensor for tensor in report.checkpoints[0].tensors}


def run(*arguments, **options):
    command = [sys.executable, "-m", "initlint", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)
