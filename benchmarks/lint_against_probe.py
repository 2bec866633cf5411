"""Check lint's verdicts against the probe's, which builds and runs the same models.

    python benchmarks/lint_against_probe.py

Every scheme meets every activation in every wiring. The two commands share the table of
mismatches and nothing else: lint reads the source, and the probe fits the weights that come out.
"""

import itertools
import runpy
import tempfile
from pathlib import Path

import torch

from initlint import lint_paths, probe_model

MODEL = """\
import math
import torch
from torch import nn


def start(layer):
    w, fan_in, fan_out = layer.weight, layer.in_features, layer.out_features
    {init}
    nn.init.zeros_(layer.bias)
    return layer


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = start(nn.Linear(96, 384)), nn.Linear(384, 96)
        self.act, self.head = nn.{activation}(), nn.Linear(96, 10)
        self.outer, self.inner = nn.LayerNorm(96), nn.LayerNorm(384)

    def forward(self, x):
        return self.head({wiring})
"""
INITS = (
    "nn.init.xavier_uniform_(w)",
    "nn.init.xavier_normal_(w, gain=math.sqrt(2))",
    "nn.init.kaiming_normal_(w)",
    "nn.init.kaiming_uniform_(w, a=math.sqrt(5))",
    "nn.init.kaiming_normal_(w, nonlinearity='linear')",
    "w.data.normal_(0, math.sqrt(2 / (fan_in + fan_out)))",
    "nn.init.normal_(w, std=0.02)",
    "nn.init.orthogonal_(w)",
)
ACTIVATIONS = ("ReLU", "LeakyReLU", "GELU", "SiLU", "Mish", "Tanh", "Sigmoid", "SELU", "ELU")
WIRINGS = (
    "self.down(self.act(self.up(x)))",
    "self.down(self.act(self.inner(self.up(x))))",
    "x + self.down(self.act(self.up(x)))",
    "x + self.down(self.act(self.up(self.outer(x))))",
)


def verdict(report):
    return {f.severity for f in report.findings if f.rule == "activation-mismatch"}


def main():
    cases = list(itertools.product(INITS, ACTIVATIONS, WIRINGS))
    agreed = flagged = 0
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "model.py")
        for init, activation, wiring in cases:
            file.write_text(MODEL.format(init=init, activation=activation, wiring=wiring))
            torch.manual_seed(0)
            probed = verdict(probe_model(runpy.run_path(str(file))["Net"](), torch.randn(32, 96)))
            linted = verdict(lint_paths(file))
            agreed, flagged = agreed + (linted == probed), flagged + bool(linted)
            if linted != probed:
                print(f"  lint {linted}, probe {probed}: {init}, {activation}, {wiring}")
    print(f"agree on {agreed} of {len(cases)} models, of which lint flags {flagged}")


if __name__ == "__main__":
    main()
