"""One self-contained page, which makes no network request."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from initlint import __version__
from initlint.reports import layers, wording
from initlint.reports.excerpts import excerpts
from initlint.reports.folding import fold, grouped
from initlint.reports.html import charts
from initlint.verdict import Report

if TYPE_CHECKING:
    from initlint.runtime.trace import Trace
    from initlint.weights.checkpoint import Checkpoint

# The rest are in the page but hidden, so that it opens at once however large the model.
FIRST_ROWS = 200
FIRST_FINDINGS = 6


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    environment.filters |= {"number": wording.number, "prose": _prose, "folded": _folded}
    return environment.get_template("page.html").render(
        report=report,
        version=__version__,
        groups=grouped(report.findings),
        tensors={(c.path, t.name): t for c in report.checkpoints for t in c.tensors},
        signal_charts=list(_signal_charts(report, report.trace)) if report.trace else [],
        weight_charts=_weight_charts,
        wording=wording,
        layers=layers,
        charts=charts,
        excerpts=excerpts,
        first_rows=FIRST_ROWS,
        first_findings=FIRST_FINDINGS,
    )


def _shown(value: Any) -> Any:
    return wording.printable(value) if type(value) is str else value


def _prose(text: str) -> Markup:
    """Backticks mark code; everything is escaped either way."""
    pieces = enumerate(wording.printable(text).split("`"))
    return Markup().join(Markup("<code>{}</code>").format(p) if at % 2 else p for at, p in pieces)


def _folded(names: list[str]) -> list[str]:
    return [found.name for found in fold(names, [None] * len(names))]


def _weight_charts(report: Report, checkpoint: Checkpoint) -> Iterator[charts.Chart]:
    blamed = layers.blame(report, checkpoint.path)
    weights = [t for t in layers.by_depth(checkpoint) if t.has_fans and t.measured is not None]
    changes = [(t.name, t.change.relative) for t in weights if t.change]
    if changes := [(name, value) for name, value in changes if not math.isnan(value)]:
        yield charts.chart("Change by layer", "‖after − before‖ / ‖before‖", changes, blamed)
    if weights:
        guides = {n: [t.expected[f"{n}_std"] for t in weights] for n in ("xavier", "kaiming")}
        stds = [(tensor.name, tensor.stats.std) for tensor in weights]
        yield charts.chart("Std by depth", "measured", stds, blamed, guides)


def _signal_charts(report: Report, trace: Trace) -> Iterator[charts.Chart]:
    blamed = layers.by_layer(layers.blame(report))
    for title, what, field in (
        ("Signal by depth", "variation across the batch", "signal"),
        ("Gradient by depth", "RMS at the layer's output", "gradient"),
    ):
        series = [(layer.name, getattr(layer, field)) for layer in trace.layers]
        if series := [(name, value) for name, value in series if not math.isnan(value)]:
            yield charts.chart(title, what, series, blamed, joined=True)
