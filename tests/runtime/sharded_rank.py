"""One of two ranks: `python sharded_rank.py RANK FOLDER` writes what its probes found."""

import json
import sys
from pathlib import Path

import torch
from torch import nn
from torch.distributed import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

from initlint import probe_model
from initlint.rules.signal import duplicate_units


def plain(zero_head=False):
    torch.manual_seed(0)
    layers = nn.Linear(64, 96), nn.ReLU(), nn.Linear(96, 45), nn.ReLU(), nn.Linear(45, 1)
    if zero_head:
        nn.init.zeros_(layers[-1].weight)
    return nn.Sequential(*layers)


def sharded(model):
    fully_shard(model[0])
    fully_shard(model[2])
    return fully_shard(model)


def parallel():
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    return parallelize_module(plain(), init_device_mesh("cpu", (2,)), plan)


def lost_shard():
    model = sharded(plain())
    if torch.distributed.get_rank():
        model[2].weight.data.to_local().zero_()
    return model


def example(source):
    names = {"torch": torch, "nn": nn, "fully_shard": fully_shard}
    exec(source, names)
    return names["model"]


def all_but_one_bias(model):
    torch.manual_seed(torch.distributed.get_rank())
    for name, parameter in model.named_parameters():
        if name != "2.bias":
            parameter.to_local().normal_(std=0.1)


def summary(model, **options):
    report = probe_model(model, torch.randn(16, 64), **options)
    tensors = report.checkpoints[0].tensors
    return {
        "faults": {finding.tensor: finding.rule for finding in report.failing},
        "layers": [layer.name for layer in report.trace.layers if layer.gradient >= 0],
        "statistics": [
            number
            for seen in (tensor.stats for tensor in tensors)
            for number in (seen.size, seen.mean, seen.std, seen.low, seen.high)
        ],
    }


def refuse_to_gather(*_):
    raise AssertionError("a weight was gathered")


def main(rank, folder):
    store = torch.distributed.FileStore(str(folder / "store"), 2)
    torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
    DTensor.full_tensor = refuse_to_gather
    waking = sharded(plain(zero_head=True))
    before = [parameter.to_local().clone() for parameter in waking.parameters()]
    results = {
        "whole": summary(plain()),
        "sharded": summary(sharded(plain())),
        "parallel": summary(parallel()),
        "zero head": summary(waking),
        "lost shard": summary(lost_shard()),
        "one seed": summary(example(duplicate_units.BAD)),
        "own seeds": summary(example(duplicate_units.GOOD)),
        "meta": summary(lambda: sharded(plain()), init=all_but_one_bias),
    }
    after = [(p.to_local(), p.grad) for p in waking.parameters()]
    results["restored"] = all(
        torch.equal(old, new) and grad is None
        for old, (new, grad) in zip(before, after, strict=True)
    )
    waking(torch.randn(4, 64)).sum().backward()
    results["still trains"] = waking[-1].weight.grad is not None
    (folder / f"{rank}.json").write_text(json.dumps(results))
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
