"""Geometry for the report's SVG: values by depth on a log axis, and small histograms."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from initlint.findings import Finding
from initlint.reports.layers import LogScale
from initlint.reports.wording import number
from initlint.theory.schemes import BOUND_PER_STD
from initlint.thresholds.weights import HISTOGRAM_STDS

if TYPE_CHECKING:
    from initlint.weights.tensor import Tensor

WIDTH, HEIGHT = 1000, 300
LEFT, RIGHT, TOP, BOTTOM = 60, 985, 22, 236
# Zero has no place on a log axis, so it gets a line of its own below it.
ZERO = 262
MOST_LABELS = 6
LABEL_WIDTH = 7.2
HISTOGRAM_WIDTH, HISTOGRAM_HEIGHT = 128, 32


class Point(NamedTuple):
    x: float
    y: float
    name: str
    value: str
    severity: str | None
    label_y: float | None


class Chart(NamedTuple):
    title: str
    what: str
    ticks: list[tuple[float, str]]
    points: list[Point]
    radius: float
    # SVG paths of reference values, by name.
    guides: dict[str, str]
    joined: str


def chart(
    title: str,
    what: str,
    series: Sequence[tuple[str, float]],
    blamed: Mapping[str, Finding],
    guides: Mapping[str, Sequence[float]] = {},
    joined: bool = False,
) -> Chart:
    scale = LogScale.over([v for _, v in series] + [v for guide in guides.values() for v in guide])
    step = (RIGHT - LEFT) / max(len(series), 1)

    def height(value: float) -> float:
        return ZERO if value == 0 else round(BOTTOM - scale.share(value) * (BOTTOM - TOP), 1)

    points: list[Point] = []
    labelled: list[Point] = []
    for index, (name, value) in enumerate(series):
        severity = blamed[name].severity if name in blamed else None
        x = round(LEFT + (index + 0.5) * step, 1)
        point = Point(x, height(value), name, number(value), severity, None)
        wanted = severity in ("error", "warning") and len(labelled) < MOST_LABELS
        if wanted and not any(_labels_collide(point, other) for other in labelled):
            point = point._replace(label_y=point.y + (20 if point.y < TOP + 14 else -11))
            labelled.append(point)
        points.append(point)
    dash = min(max(step * 0.8, 1.5), 44)
    paths = {
        name: "".join(
            f"M{point.x - dash / 2:.1f} {height(value)}h{dash:.1f}"
            for point, value in zip(points, values, strict=True)
        )
        for name, values in guides.items()
    }
    stride = 1 + (scale.high - scale.low) // 8
    powers = range(scale.high, scale.low - 1, -stride)
    ticks = [(height(10.0**p), f"{10.0**p:g}" if abs(p) < 4 else f"1e{p}") for p in powers]
    line = " ".join(f"{point.x},{point.y}" for point in points) if joined else ""
    radius = round(min(max(step / 2, 1.4), 4.5), 1)
    # Drawn last, so that no healthy point hides a flagged one.
    points.sort(key=lambda point: point.severity is not None)
    return Chart(title, what, [*ticks, (ZERO, "0")], points, radius, paths, line)


def _labels_collide(one: Point, other: Point) -> bool:
    reach = LABEL_WIDTH * (len(one.name) + len(other.name))
    return abs(one.x - other.x) < reach and abs(one.y - other.y) < 18


class Histogram(NamedTuple):
    bars: str
    # The densities that Xavier and Kaiming would give, by name.
    curves: dict[str, str]


def histogram(tensor: Tensor) -> Histogram | None:
    seen = tensor.measured
    if seen is None or not seen.size:
        return None
    due = {n: tensor.expected[f"{n}_std"] for n in ("xavier", "kaiming")} if tensor.has_fans else {}
    uniform = bool(tensor.schemes) and (
        "uniform" in tensor.schemes[0] or "torch" in tensor.schemes[0]
    )
    middle = HISTOGRAM_WIDTH / 2
    if seen.histogram is None:
        # A constant: one spike, on the scale that its fans call for.
        unit = middle / HISTOGRAM_STDS / due.get("kaiming", 1.0)
        curves = {
            n: _density(middle - seen.mean * unit, s * unit, 250, False) for n, s in due.items()
        }
        return Histogram(f"M{middle - 1.5} {HISTOGRAM_HEIGHT}V1h3V{HISTOGRAM_HEIGHT}", curves)
    width, tallest = HISTOGRAM_WIDTH / len(seen.histogram), max(*seen.histogram, 1)
    rise = 0.8 * HISTOGRAM_HEIGHT / tallest
    steps = "".join(f"V{HISTOGRAM_HEIGHT - count * rise:.3g}h{width:g}" for count in seen.histogram)
    unit, area = middle / HISTOGRAM_STDS / seen.std, sum(seen.histogram) * rise * width
    curves = {
        n: _density(middle - seen.mean * unit, s * unit, area, uniform) for n, s in due.items()
    }
    return Histogram(f"M0 {HISTOGRAM_HEIGHT}{steps}V{HISTOGRAM_HEIGHT}", curves)


def _density(centre: float, std: float, area: float, uniform: bool) -> str:
    """In pixels, enclosing the same area as the bars."""
    if uniform:
        bound = BOUND_PER_STD * std
        top = area / (2 * bound)
        outline = [(-bound, 0.0), (-bound, top), (bound, top), (bound, 0.0)]
    else:
        peak = area / std / math.sqrt(math.tau)
        outline = [(z * std, peak * math.exp(-z * z / 2)) for z in (i / 3 for i in range(-10, 11))]
    clamp = 10 * HISTOGRAM_WIDTH
    return "M" + " ".join(
        f"{min(max(centre + x, -clamp), clamp):.3g} {max(HISTOGRAM_HEIGHT - 0.5 - y, -clamp):.3g}"
        for x, y in outline
    )
