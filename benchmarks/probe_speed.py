"""Time a probe against one plain forward and backward pass, side by side.

python -m benchmarks.probe_speed [NAME...]
"""

import argparse
import os
import subprocess
import sys
import time

import torch

from benchmarks.probe_research import mlp
from initlint import probe_model

ROUNDS = 3


def gpt2():
    import transformers

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False))
    return model, torch.randint(50257, (8, 128))


def gpt2_with_lora():
    import peft

    model, ids = gpt2()
    return peft.get_peft_model(model, peft.LoraConfig(fan_in_fan_out=True)), ids


def gpt2_with_zero_branch_ends():
    model, ids = gpt2()
    for name, weight in model.named_parameters():
        if name.endswith("c_proj.weight"):
            torch.nn.init.zeros_(weight)
    return model, ids


def resnet50():
    import transformers

    model = transformers.ResNetForImageClassification(transformers.ResNetConfig())
    return model, torch.randn(8, 3, 224, 224)


def small_mlp():
    return mlp(64, 256, 256, 10), torch.randn(32, 64)


MODELS = (gpt2, gpt2_with_lora, gpt2_with_zero_branch_ends, resnet50, small_mlp)


def fastest(*jobs):
    """The least processor time of each job, its child processes included, taken in turns."""
    times = [[] for _ in jobs]
    for _ in range(ROUNDS):
        for job, taken in zip(jobs, times, strict=True):
            start = time.process_time() + sum(os.times()[2:4])
            job()
            taken.append(time.process_time() + sum(os.times()[2:4]) - start)
    return [min(taken) for taken in times]


def time_model(build):
    torch.manual_seed(0)
    model, inputs = build()
    model.eval()

    def plain():
        output = model(inputs)
        getattr(output, "logits", output).sum().backward()
        model.zero_grad()

    def probe():
        assert probe_model(model, inputs).ok

    millions = sum(parameter.numel() for parameter in model.parameters()) / 1e6
    show(f"{build.__name__} ({millions:.3g}M)", "forward and backward", *fastest(probe, plain))


def time_command():
    def python(*arguments):
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    target = "fixtures/models/gated_residual_network.py:xavier"
    command = python("-m", "initlint", "probe", target, "--input", "32x24", "--input", "32x8")
    show("command", "importing torch", *fastest(command, python("-c", "import torch")))


def show(name, baseline, ours, theirs):
    print(f"{name}: {ours:.3g} s, {baseline} {theirs:.3g} s: {ours / theirs:.2f}×", flush=True)


def main():
    jobs = {build.__name__: build for build in MODELS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*jobs, "command"])
    torch.set_num_threads(1)
    for name in parser.parse_args().names:
        time_command() if name == "command" else time_model(jobs[name])


if __name__ == "__main__":
    main()
