"""Runs a model forward and backward, and takes trial steps to see whether its zeros wake up."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import torch
from torch import Tensor, nn

from initlint.findings import InitlintError
from initlint.frameworks.tensor_names import NORMS
from initlint.runtime import gauges, wiring
from initlint.runtime.failures import forward_pass, users_code
from initlint.runtime.inputs import Inputs, Variation
from initlint.runtime.names import named_parameters
from initlint.runtime.nested import tensors_in
from initlint.runtime.ranks import Ranks
from initlint.runtime.recorder import Kept, Recorder
from initlint.runtime.state import Snapshot
from initlint.runtime.trace import Output, Trace
from initlint.thresholds import signal as limits
from initlint.weights.names import Name


class Twin(NamedTuple):
    kept: Kept
    outputs: list[Tensor]


@contextmanager
def running(model: nn.Module) -> Iterator[Runner]:
    """Leaves the model and the random state as they were, whatever happens."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        # Nothing is compiled unless the compiler is loaded, and loading it takes seconds.
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        snapshot = Snapshot(model)
        stack.callback(snapshot.restore)
        for parameter in model.parameters():
            # Such a hook may step an optimiser.
            if hooks := parameter._post_accumulate_grad_hooks:
                stack.callback(hooks.update, dict(hooks))
                hooks.clear()
        yield Runner(model, snapshot)


class Runner:
    def __init__(self, model: nn.Module, snapshot: Snapshot) -> None:
        self._model, self._snapshot, self._ranks = model, snapshot, Ranks(model)
        self._trainable = {n: p for n, p in named_parameters(model).items() if p.requires_grad}
        self._generator = torch.Generator()
        # Every pass starts from the snapshot, less these.
        self._steps: dict[str, Tensor] = {}
        self._training = False

    def output(self, inputs: Inputs) -> list[Tensor]:
        """The floating-point results for the inputs just as they are given."""
        return [t.clone() for t in self._forward(inputs, None, keep=False)[1]]

    def trace(self, given: Inputs) -> Trace:
        inputs = Variation(self._model, given)
        peaks = self._ranks.largest({n: gauges.peak(p) for n, p in self._trainable.items()})
        trace = latest = self._first_measure(inputs)
        if trace.gradients is None:
            return trace
        asleep = self._ranks.union({n for n, peak in peaks.items() if _is_asleep(n, peak, trace)})
        # Zero biases are everywhere, and matter only while another zero is stuck.
        multiplying = {name for name in asleep if not name.endswith("bias")}
        faded = self._ranks.any(_is_faded(trace))
        for _ in range(limits.MAX_TRIAL_STEPS):
            moving = {name for name in asleep - trace.woken if _has_gradient(latest, name)}
            worthwhile = moving and multiplying - trace.woken
            trace.woken |= moving
            if not worthwhile or not self._ranks.any(_is_starved(latest) or _is_faded(latest)):
                break
            for name in moving:
                self._step(name, gauges.local(_dense(self._trainable[name].grad)).sign())
            trace.after_trial = latest = self._measure(inputs, with_signal=faded)
        trace.deadlocked = self._deadlocked(asleep - trace.woken, trace, inputs)
        return trace

    def _first_measure(self, inputs: Variation) -> Trace:
        try:
            return self._measure(inputs)
        except InitlintError:
            # In evaluation, some models write caches in place or return only labels.
            self._training = True
            with suppress(InitlintError):
                return self._measure(inputs)
            raise

    def _step(self, name: str, direction: Tensor) -> None:
        """Adam's first step, which is the gradient's sign times the learning rate."""
        parameter = self._trainable[name]
        rate = limits.TRIAL_STEP / math.sqrt(max(math.prod(parameter.shape[1:]), 1))
        self._steps[name] = direction * rate

    def _deadlocked(self, stuck: set[str], trace: Trace, inputs: Variation) -> set[str]:
        """Zeros may also lack a gradient for these inputs only, as an unused mask token does."""
        stuck = self._ranks.union(stuck & trace.calls.keys())
        if not stuck:
            return set()
        for name in sorted(stuck):
            values = gauges.local(self._trainable[name])
            self._step(name, self._noise(values))
        drawn = self._measure(inputs, with_signal=False)
        return {name for name in stuck if _has_gradient(drawn, name)}

    def _measure(self, inputs: Variation, with_signal: bool = True) -> Trace:
        twin = self._twin(inputs) if with_signal else None
        recorder, outputs = self._forward(inputs.first, twin and twin.kept, keep=False)
        return self._backward(recorder, outputs, twin)

    def _twin(self, inputs: Variation) -> Twin | None:
        for other in inputs.twins:
            # If the given inputs fail too, the next pass says why.
            with suppress(InitlintError):
                recorder, outputs = self._forward(other, None, keep=True)
                return Twin(recorder.kept, [_unmasked(output).clone() for output in outputs])
        return None

    def _forward(
        self, inputs: Inputs, twin: Kept | None, keep: bool
    ) -> tuple[Recorder, list[Tensor]]:
        self._snapshot.restore()
        for name, step in self._steps.items():
            gauges.local(self._trainable[name].data).sub_(step)
        for module in self._model.modules():
            # Set directly, since some adapters merge their weights in `eval()`.
            module.training = self._training or _needs_training_mode(module)
        for parameter in self._trainable.values():
            parameter.grad = None
        args, kwargs = inputs = inputs.copy()
        recorder = Recorder(self._model, inputs, twin, keep)
        with forward_pass(), recorder:
            result = self._model(*args, **kwargs)
        found = list(tensors_in(result)) or list(tensors_in(getattr(result, "__dict__", None)))
        outputs = [t for t in found if gauges.is_real_valued(t) and t.numel()]
        if not outputs:
            raise InitlintError(
                f"the forward pass returned no floating-point tensor (got {type(result).__name__})"
                ". Probe a module that returns the logits or features."
            )
        return recorder, outputs

    def _backward(self, recorder: Recorder, outputs: list[Tensor], twin: Twin | None) -> Trace:
        trace = Trace(used=recorder.used, multiplied=recorder.multiplied)
        trace.stages = [node.stage for node in recorder.nodes if node.stage]
        carriers, ends = wiring.wire(recorder.nodes), list(map(recorder.node_of, outputs))
        others = iter(twin.outputs if twin else ())
        for output, node in zip(outputs, ends, strict=True):
            level = gauges.level(_unmasked(output), next(others, None))
            carrier = None if node is None else carriers.get(node)
            trace.outputs.append(Output(level, output.numel(), carrier))
        if differentiable := [output for output in outputs if output.requires_grad]:
            self._generator.manual_seed(0)
            with users_code("the backward pass", "Check that the model can be trained."):
                torch.autograd.backward([self._loss(output) for output in differentiable])
            self._snapshot.reshard()
            trace.gradients = self._ranks.largest(
                {
                    n: 0.0 if p.grad is None else gauges.peak(p.grad)
                    for n, p in self._trainable.items()
                }
            )
            trace.cut = wiring.find_cut(recorder.nodes, list(filter(None, ends)), trace.gradients)
        trace.layers = wiring.summarise(trace.stages)
        return trace

    def _loss(self, output: Tensor) -> Tensor:
        """A random projection, since the plain sum of a softmax or a norm has no gradient."""
        values = gauges.plain(output)
        direction = self._noise(values) if values.numel() > 1 else torch.ones_like(values)
        return (values * (direction / math.sqrt(values.numel()))).sum()

    def _noise(self, like: Tensor) -> Tensor:
        return torch.randn(like.shape, generator=self._generator, device="cpu").to(like)


def _needs_training_mode(module: nn.Module) -> bool:
    """Running statistics mean nothing yet, and cuDNN's recurrent layers need it for backward.

    The rest runs as in evaluation, where no layer is dropped and no targets are asked for.
    """
    keeps_state = next(module.buffers(recurse=False), None) is not None
    is_leaf = keeps_state and not any(list(child.parameters()) for child in module.children())
    return is_leaf or isinstance(module, nn.RNNBase)


def _unmasked(output: Tensor) -> Tensor:
    """Logits may be masked with minus infinity or the lowest float."""
    values = gauges.local(output)
    lowest = torch.finfo(values.dtype).min / 2
    if not values.numel() or not values.min() <= lowest < values.max():
        return values
    return values.masked_fill(values <= lowest, 0)


def _dense(gradient: Tensor | None) -> Tensor:
    assert gradient is not None
    return gradient.to_dense() if gradient.is_sparse else gradient


def _has_gradient(trace: Trace, name: str) -> bool:
    return 0 < (trace.gradients or {}).get(name, 0) < math.inf


def _is_asleep(name: str, peak: float, trace: Trace) -> bool:
    """Zero, or a layer scale that starts as good as zero."""
    is_gain = any(stage.kind == "gain" for stage in trace.calls.get(name, ()))
    is_layer_scale = is_gain and not Name(name).has(NORMS)
    return peak < (limits.LAYER_SCALE_PEAK if is_layer_scale else limits.ZERO_PEAK)


def _is_starved(trace: Trace) -> bool:
    gradients = trace.gradients or {}
    return any(gradients.get(name) == 0 for name in trace.used or gradients)


def _is_faded(trace: Trace) -> bool:
    """An output, or the last stage before it, all but ignores the input."""
    levels = [output.level for output in trace.outputs]
    levels += [output.carrier.outgoing for output in trace.outputs if output.carrier]
    return any(signal <= limits.FADED * max(rms, 1) for rms, signal in levels)
