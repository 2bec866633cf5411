"""The probe: a live model → its weights and a trace → weights and signal rules → report."""

from __future__ import annotations

import inspect
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from initlint.config import KEYS, Settings
from initlint.findings import Finding, InitlintError, require_extra
from initlint.rules import rule_names
from initlint.rules.signal import judge
from initlint.rules.signal._fixtures import judge_fixture
from initlint.runtime.trace import Trace
from initlint.verdict import Report, conclude

# The imports below need PyTorch.
# ruff: noqa: E402
require_extra("torch", "torch", "the probe")

from torch import nn

from initlint.runtime import building, gauges, memory, target
from initlint.runtime.building import Built, Init, Subject
from initlint.runtime.inputs import Inputs
from initlint.runtime.nested import tensors_in
from initlint.runtime.passes import running
from initlint.runtime.state import random_state_kept, seed_everything
from initlint.runtime.weights import describe_weights
from initlint.weights.checkpoint import Checkpoint

Bounds = tuple[float | None, float | None]
# These explain a forward pass that raises better than its error does.
STOPS_A_RUN = ("uninitialized-parameter", "non-finite")


def probe_model(model: Subject, /, *args: Any, init: Init | None = None, **kwargs: Any) -> Report:
    """Probe a module, or a factory that builds one, on positional and keyword inputs.

    Keywords that are config keys, such as `ignore`, are options unless they hold tensors. With
    `init`, the model is built on the meta device, given memory by `to_empty`, and filled by that
    function or method. Raises InitlintError if it cannot be built or run.
    """
    with random_state_kept():
        return _probe_subject(model, args, kwargs, init)[0]


def assert_initialized(
    model: Subject,
    /,
    *args: Any,
    init: Init | None = None,
    std: Bounds | None = None,
    mean: Bounds | None = None,
    **kwargs: Any,
) -> Report:
    """Like `probe_model`, but raises AssertionError if a finding fails.

    `std` and `mean` are (lowest, highest) bounds on the output for the inputs as they are given.
    """
    __tracebackhide__ = True
    bounds = {"std": _checked("std", std), "mean": _checked("mean", mean)}
    with random_state_kept():
        report, built = _probe_subject(model, args, kwargs, init)
        if not report.ok:
            from initlint.reports import text

            raise AssertionError(
                f"the model is badly initialised\n{text.render(report, quiet=True)}"
            )
        if std is None and mean is None:
            return report
        assert built.inputs is not None
        with running(built.model) as runner:
            outputs = runner.output(built.inputs)
    # A loss may come before the logits.
    values = gauges.local(min(outputs, key=lambda output: output.numel() == 1)).cpu().double()
    for name, value in (("std", values.std(correction=0)), ("mean", values.mean())):
        low, high = bounds[name]
        if not low <= value <= high:
            raise AssertionError(f"the output's {name} is {value:.3g}, outside [{low:g}, {high:g}]")
    return report


def _checked(name: str, bounds: Bounds | None) -> tuple[float, float]:
    if bounds is not None and not (isinstance(bounds, (tuple, list)) and len(bounds) == 2):
        raise InitlintError(f"{name} needs a pair (lowest, highest), not {bounds!r}")
    low, high = bounds or (None, None)
    return -math.inf if low is None else low, math.inf if high is None else high


def probe_target(
    name: str, inputs: Sequence[str], init: str | None, seed: int, settings: Settings
) -> Report:
    """Probe what the command line names."""
    specs = [target.parse_input(text) for text in inputs]
    # One seed on all ranks would itself make their shards identical.
    seed = (seed + int(os.environ.get("RANK", 0))) % 2**32
    seed_everything(seed)
    subject, path = target.load(name)
    built = building.build(subject, target.load(init)[0] if init and ":" in init else init)
    if specs:
        built = built._replace(inputs=target.draw_inputs(specs, built.model))
    return _probe(built, path, settings)[0]


def check_fixture(model: nn.Module, path: str) -> list[Finding]:
    """For the pytest plugin, which has no inputs to run the model on."""
    settings = Settings(rule_names(), {})
    config = settings.for_path(path)._replace(expect={}, baseline=None)
    findings = judge_fixture(describe_weights(model, path, config, Trace()), config)
    return conclude(Report("probe"), findings, settings, config).failing


def _probe_subject(
    subject: Subject, args: tuple[Any, ...], kwargs: dict[str, Any], init: Init | None
) -> tuple[Report, Built]:
    options = {k: v for k, v in kwargs.items() if k in KEYS and next(tensors_in(v), None) is None}
    settings = Settings(rule_names(), options)
    inputs = Inputs(args, {key: value for key, value in kwargs.items() if key not in options})
    built = building.build(subject, init)
    if inputs.args or inputs.kwargs:
        built = built._replace(inputs=inputs)
    return _probe(built, _file_of(subject) or type(built.model).__name__, settings)


def _file_of(factory: Any) -> str | None:
    with suppress(TypeError, OSError):
        if os.path.isfile(file := inspect.getfile(factory)):
            return os.path.relpath(file)
    return None


def _probe(built: Built, path: str, settings: Settings) -> tuple[Report, Built]:
    inputs, config = built.inputs or Inputs((), {}), settings.for_path(path)
    if next(built.model.parameters(), None) is None:
        raise InitlintError(
            f"{type(built.model).__name__} has no parameters. Keep its layers in attributes or an "
            "`nn.ModuleList`, and probe it before it is quantised."
        )
    on_meta = building.left_on_meta(built.model)
    model = building.materialised(built.model, inputs)
    trace, failure = Trace(), None
    try:
        with running(model) as runner:
            trace = runner.trace(inputs)
            trace.overwritten = memory.overwritten(model, built.unfilled)
    except InitlintError as error:
        failure = error
    trace.unfilled, trace.on_meta = built.unfilled, on_meta
    checkpoint = describe_weights(model, path, config, trace, config.format == "html")
    findings = judge(trace, checkpoint, config)
    if failure and not any(finding.rule in STOPS_A_RUN for finding in findings):
        raise failure
    report = Report("probe", paths=[path], checkpoints=[checkpoint], trace=trace)
    report.counts = _counts(trace, checkpoint)
    if conclude(report, findings, settings, config).ok and failure:
        raise failure
    return report, built._replace(model=model, inputs=inputs)


def _counts(trace: Trace, checkpoint: Checkpoint) -> dict[str, int]:
    gradients = trace.settled.gradients
    weights = [tensor.name for tensor in checkpoint.tensors if tensor.is_weight]
    starved = [name for name in weights if gradients and gradients.get(name) == 0]
    skipped = {
        "weights woken from zero": len(trace.woken & trace.calls.keys()),
        "weights not seen in use": sum(name not in trace.used for name in weights),
        "weights without a gradient": sum(name in trace.used for name in starved),
        "runs that failed": not trace.outputs,
    }
    counts = {"layers": len(trace.layers), **checkpoint.counts}
    return counts | {what: int(count) for what, count in skipped.items() if count}
