"""Probe many healthy models, then plant faults in each and see which layer is blamed.

python -m benchmarks.probe_trial [--seeds N] [--dtype bfloat16] [--healthy] [NAME...]
"""

import argparse
import logging
import math
import random
import warnings
from collections import Counter

import torch
from torch import nn

from benchmarks import probe_libraries, probe_research
from initlint import InitlintError, probe_model
from initlint.rules.signal._stacks import change_along, output_stacks

MODELS = probe_research.MODELS | probe_libraries.MODELS
# Each rewrites a weight and its layer's bias.
FAULTS = {
    "zero": lambda weight, bias: weight.zero_(),
    "constant": lambda weight, bias: weight.fill_(0.02),
    "rand": lambda weight, bias: weight.uniform_(),
    "too large": lambda weight, bias: weight.mul_(300),
    "too small": lambda weight, bias: weight.mul_(1e-4),
    "NaN": lambda weight, bias: weight[0].fill_(math.nan),
    "never filled": lambda weight, bias: weight.copy_(torch.empty_like(weight)),
    "dead units": lambda weight, bias: bias.fill_(-1e3),
}
FLAT_BELOW_ZERO = ("ReLU", "GELU", "SiLU")


def probe(name, seed=0, dtype=None, fault=None, layer=None):
    def factory():
        torch.manual_seed(seed)
        model, inputs = MODELS[name]()
        if fault:
            target = model.get_submodule(layer)
            with torch.no_grad():
                FAULTS[fault](target.weight, target.bias)
        if dtype is None:
            return model, inputs
        return model.to(dtype), torch.utils._pytree.tree_map_only(
            torch.Tensor, lambda t: t.to(dtype) if t.is_floating_point() else t, inputs
        )

    return probe_model(factory)


def plantings(name, healthy, seed=0):
    """A hidden layer for each fault, picked at random among those that ran."""
    modules = dict(MODELS[name]()[0].named_modules())
    plain = [
        row
        for row in healthy.trace.layers[:-1]
        if isinstance(getattr(modules.get(row.name), "weight", None), nn.Parameter)
        and hasattr(modules[row.name], "bias")
        and sum(size > 4 for size in modules[row.name].weight.shape[:2]) == 2
        and modules[row.name].weight.std() > 0
        and row.signal > 0
    ]
    # Zero or small is no fault where a layer ends a branch, so those go before an activation.
    hidden = [row for row in plain if row.activation in (*FLAT_BELOW_ZERO, "tanh", "SELU")]
    stages = healthy.trace.calls
    hidden = [row for row in hidden if stages[f"{row.name}.weight"][0].followers]
    killable = [
        row
        for row in hidden
        if row.activation in FLAT_BELOW_ZERO
        and modules[row.name].bias is not None
        and stages[f"{row.name}.weight"][0].feeds_directly
    ]
    choices = {"zero": hidden, "too small": hidden, "dead units": killable}
    chooser = random.Random(f"{name} {seed}")
    return [
        (fault, chooser.choice(rows).name)
        for fault in FAULTS
        if (rows := choices.get(fault, plain))
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--dtype", type=lambda name: getattr(torch, name))
    parser.add_argument("--healthy", action="store_true", help="plant no faults")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    tally, losses, growths = Counter(), [], []
    for name in options.names:
        for seed in range(options.seeds):
            try:
                healthy = probe(name, seed, options.dtype)
            except InitlintError as error:
                tally["could not run"] += 1
                print(f"{name}: {error}")
                continue
            tally["healthy: " + ("pass" if healthy.ok else "FAIL")] += 1
            for finding in {finding.rule: finding for finding in healthy.findings}.values():
                print(f"{name}: {finding.severity}[{finding.rule}] {finding.message}")
            for quantity, factors in (("signal", losses), ("rms", growths)):
                changes = (change_along(s, quantity) for s in output_stacks(healthy.trace.awake))
                factors += [(change.factor, name) for change in changes if change]
            known = {finding.tensor for finding in healthy.failing}
            for fault, layer in () if options.healthy else plantings(name, healthy, seed):
                failing = probe(name, seed, options.dtype, fault, layer).failing
                blamed = {finding.tensor: finding.rule for finding in failing}
                others = {k: v for k, v in blamed.items() if k not in {*known, f"{layer}.weight"}}
                found = f"{layer}.weight" in blamed
                outcome = (
                    "missed" if not found else "with others" if others else "right layer alone"
                )
                tally[f"planted: {outcome}"] += 1
                if outcome != "right layer alone":
                    print(f"{name}: {fault} in {layer}: {outcome} {list(others.items())[:3]}")
    print(dict(tally))
    for title, factors in (("losses of signal", losses), ("growths", growths)):
        print(f"largest {title}:", [f"{n} {f:.3g}" for f, n in sorted(set(factors))[::-1][:5]])


if __name__ == "__main__":
    main()
