"""`--expect GLOB=SCHEME`: reading a declared scheme, and testing tensors against it."""

from __future__ import annotations

import ast
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from initlint.findings import InitlintError, unknown_name
from initlint.theory.activations import ACTIVATIONS, leaky_relu_gain
from initlint.theory.schemes import BOUND_PER_STD, SCHEMES, TRUNCATED_STD
from initlint.thresholds import weights as limits
from initlint.weights import distributions as shapes
from initlint.weights import fit
from initlint.weights.checkpoint import Checkpoint, default_bounds
from initlint.weights.distributions import Distribution
from initlint.weights.statistics import Statistics
from initlint.weights.tensor import TABLES, Tensor

# Each scheme's parameters, named as in `torch.nn.init`.
PARAMETERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(SCHEMES, ("gain",)),
    **{n: ("gain", "a", "nonlinearity", "mode") for n in SCHEMES if n.startswith("kaiming")},
    "torch_default": (),
    "orthogonal": ("gain",),
    "normal": ("mean", "std"),
    "uniform": ("a", "b", "bound"),
    "trunc_normal": ("mean", "std", "a", "b"),
    "zeros": (),
    "ones": (),
    "constant": ("val",),
}
CHOICES = {"mode": ("fan_in", "fan_out"), "nonlinearity": tuple(ACTIVATIONS)}
CONSTANTS = {"zeros": 0.0, "ones": 1.0, "constant": None}
# `trunc_normal_`'s default bounds, which are absolute.
TORCH_CUT = 2.0
TORCH_SELU_GAIN = 0.75


class Declared(NamedTuple):
    text: str
    scheme: str
    given: Mapping[str, Any]

    @property
    def needs_fans(self) -> bool:
        return self.scheme == "orthogonal" or self.scheme in SCHEMES


def parse(text: str) -> Declared:
    example = "Write it like xavier_uniform, xavier_uniform(gain=1.41) or normal(std=0.02)."
    try:
        tree = ast.parse(text.strip(), mode="eval").body
        call = tree if isinstance(tree, ast.Call) else ast.Call(tree, [], [])
        if not isinstance(call.func, ast.Name) or call.args:
            raise ValueError("parameters need their names")
        given = {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise InitlintError(f"cannot read the scheme {text!r}. {example}") from error
    scheme = call.func.id.removesuffix("_")
    if scheme not in PARAMETERS:
        raise unknown_name("scheme", scheme, PARAMETERS)
    for name, value in given.items():
        if name not in PARAMETERS[scheme]:
            raise unknown_name(f"{scheme} parameter", name, PARAMETERS[scheme])
        if name in CHOICES:
            if value not in CHOICES[name]:
                raise unknown_name(name, str(value), CHOICES[name])
        elif not isinstance(value, (int, float)) or not abs(value) < 1e30:
            raise InitlintError(f"{name} in {text!r} must be a finite number.")
        elif name in ("gain", "std", "bound") and value < 1e-30:
            raise InitlintError(f"{name} in {text!r} must be positive.")
    if given.get("a", -math.inf) >= given.get("b", math.inf):
        raise InitlintError(f"a in {text!r} must be less than b.")
    return Declared(text.strip(), scheme, given)


def apply(checkpoint: Checkpoint, expect: Mapping[str, str]) -> None:
    """Give each matching tensor its declared scheme and verdict. The last pattern wins."""
    bounds = default_bounds(checkpoint.tensors)
    chosen: dict[Tensor, Declared] = {}
    for glob, text in expect.items():
        declared = parse(text)
        chosen |= dict.fromkeys(_matching(checkpoint, glob, declared, bounds), declared)
    level = shapes.strictness(limits.EXPECT_FALSE_REJECTION / max(len(chosen), 1))
    for tensor, declared in chosen.items():
        tensor.declared = declared.text
        try:
            tensor.rejection = _rejection(tensor, declared, level, bounds.get(tensor))
        except (ValueError, ArithmeticError) as error:
            raise InitlintError(f"cannot test {declared.text!r}: {error}.") from error


def _matching(
    checkpoint: Checkpoint, glob: str, declared: Declared, bounds: Mapping[Tensor, float]
) -> list[Tensor]:
    named = checkpoint.matching(glob, "expected")
    measured = [tensor for tensor in named if tensor.measured is not None]
    # `*.weight=xavier_uniform` is meant for the layers, not for the norms that it also matches.
    weights = [
        t for t in measured if t.has_fans or (declared.scheme == "torch_default" and t in bounds)
    ]
    if declared.scheme not in CONSTANTS and (weights or declared.needs_fans):
        measured = weights
    unread = [t for t in named if t.measured is None and t.has_fans]
    if unread or not measured:
        raise InitlintError(
            f"the expected pattern {glob!r} matches `{(unread or named)[0].name}`, which cannot be "
            f"tested against {declared.scheme}: it has no fans or no readable values. Narrow it."
        )
    return measured


def _rejection(tensor: Tensor, declared: Declared, level: float, bound: float | None) -> str | None:
    seen = tensor.stats
    if seen.non_finite:
        return "values that are not finite"
    if declared.scheme in CONSTANTS:
        value = declared.given.get("val", CONSTANTS[declared.scheme])
        tolerance = max(seen.epsilon, 1e-6)
        if seen.constant and (value is None or math.isclose(seen.low, value, rel_tol=tolerance)):
            return None
        due = "one value" if value is None else f"{value:g}"
        return f"range [{seen.low:.3g}, {seen.high:.3g}] where {due} is due"
    if seen.constant and seen.size > 2:
        return f"the one value {seen.low:.3g}"
    if declared.scheme == "orthogonal":
        return _orthogonal_rejection(tensor, declared.given.get("gain", 1.0))
    if tensor.role in TABLES:
        seen = fit.without_padding(seen)
    slack = limits.TYPED_PRECISION if declared.given else 0.0
    # A scale taken from the values themselves is only as sure as they are.
    if not declared.needs_fans and declared.given.keys() <= {"mean"}:
        slack = shapes.variance_tolerance(seen.size, 3.0, level) / 2
    options = _distributions(tensor, seen, declared, bound)
    reasons = [shapes.rejection(seen, due, level, slack) for due in options]
    return reasons[0] if all(reasons) else None


def _orthogonal_rejection(tensor: Tensor, gain: float) -> str | None:
    seen, columns = tensor.stats, tensor.axes.columns
    due = gain / math.sqrt(max(columns, seen.size // columns))
    if not math.isclose(seen.rms, due, rel_tol=limits.TYPED_PRECISION + seen.epsilon):
        return f"std {seen.rms:.3g} where {due:.3g} is due"
    testable = seen.outputs is not None and (
        tensor.axes.taps == 1 or seen.outputs.total <= seen.outputs.length
    )
    if testable and not fit.is_orthogonal(seen):
        return "rows or columns that are not orthonormal"
    return None


def _distributions(
    tensor: Tensor, seen: Statistics, declared: Declared, default_bound: float | None
) -> list[Distribution]:
    """Every reading of the declaration; the values need to fit one."""
    given, mean = declared.given, declared.given.get("mean", 0.0)
    std = given.get("std", math.hypot(seen.std, seen.mean - mean) or 1.0)
    if declared.scheme == "normal":
        return [shapes.normal(std, mean)]
    if declared.scheme == "uniform":
        bound = given.get("bound", BOUND_PER_STD * (seen.rms or 1.0))
        default = (0.0, 1.0) if given.keys() & {"a", "b"} else (-bound, bound)
        low, high = given.get("a", default[0]), given.get("b", default[1])
        if low >= high:
            raise ValueError("a must be less than b")
        return [shapes.uniform((high - low) / 2 / BOUND_PER_STD, (low + high) / 2)]
    if declared.scheme == "trunc_normal":
        options = [
            shapes.truncated(std, given.get("a", -TORCH_CUT), given.get("b", TORCH_CUT), mean)
        ]
        if not given.keys() & {"a", "b"}:
            sigma = given.get("std", std / TRUNCATED_STD)
            cut = fit.KERAS_CUT * sigma
            options.append(shapes.truncated(sigma, mean - cut, mean + cut, mean))
        return options
    if declared.scheme == "torch_default" and default_bound:
        return [shapes.uniform(default_bound / BOUND_PER_STD)]
    if declared.scheme == "torch_default" and tensor.role in TABLES:
        return [shapes.normal(1.0)]
    scheme = SCHEMES[declared.scheme]
    scheme = scheme._replace(mode=given.get("mode", scheme.mode))
    layout = tensor.axes
    return [
        due
        for fans in (layout.fans, *layout.other_fans)
        for due in fit.readings(scheme, scheme.std(*fans, _gain(given)), layout.inputs_first)
    ]


def _gain(given: Mapping[str, Any]) -> float | None:
    if "gain" in given:
        return float(given["gain"])
    nonlinearity = given.get("nonlinearity", "leaky_relu")
    if nonlinearity == "leaky_relu":
        return leaky_relu_gain(given["a"]) if "a" in given else None
    return TORCH_SELU_GAIN if nonlinearity == "selu" else ACTIVATIONS[nonlinearity].gain
