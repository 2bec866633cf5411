"""The versioned JSON report."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any

from initlint.findings import Finding, Span
from initlint.verdict import Report

if TYPE_CHECKING:
    from initlint.weights.checkpoint import Checkpoint
    from initlint.weights.tensor import Tensor

VERSION = 1


def render(report: Report) -> str:
    document = {
        "version": VERSION,
        "findings": [_finding(finding) for finding in report.findings],
        "counts": report.counts,
        "problems": report.problems,
    }
    if report.command != "lint":
        document["checkpoints"] = [_checkpoint(checkpoint) for checkpoint in report.checkpoints]
    if report.trace is not None:
        document["layers"] = [
            _present(name=layer.name, activation=layer.activation)
            | _numbers(
                rms=layer.rms, signal=layer.signal, inactive=layer.inactive, gradient=layer.gradient
            )
            for layer in report.trace.layers
        ]
    return dumps(document)


def dumps(document: object) -> str:
    # Spelled so that a CI runner finds no `##[command]` in a name.
    return json.dumps(document, allow_nan=False).replace("##", "#\\u0023") + "\n"


def _present(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def _place(span: Span) -> dict[str, Any]:
    return _present(
        path=span.path,
        cell=span.cell,
        line=span.line,
        column=span.column,
        end_line=span.end_line,
        end_column=span.end_column,
    )


def _finding(finding: Finding) -> dict[str, Any]:
    keys = _present(
        rule=finding.rule,
        severity=finding.severity,
        message=finding.message,
        help=finding.help,
        path=finding.path,
        tensor=finding.tensor,
        related=[_place(span) | {"message": span.label} for span in finding.related] or None,
        fixable=finding.fixable or None,
    )
    return keys | (_place(finding.span) if finding.span else {})


def _numbers(**numbers: float) -> dict[str, float | None]:
    return {key: value if math.isfinite(value) else None for key, value in numbers.items()}


def _checkpoint(checkpoint: Checkpoint) -> dict[str, Any]:
    return _present(
        path=checkpoint.path,
        stage=checkpoint.stage,
        remarks=checkpoint.remarks or None,
        against=checkpoint.before,
        missing=checkpoint.missing if checkpoint.before else None,
        tensors=[_tensor(tensor) for tensor in checkpoint.tensors],
    )


def _tensor(tensor: Tensor) -> dict[str, Any]:
    stored, seen, change = tensor.stored, tensor.measured, tensor.change
    keys = _present(
        name=stored.name,
        shape=stored.shape,
        dtype=stored.dtype,
        role=tensor.role,
        skipped=stored.skipped,
        declared=tensor.declared,
    )
    if seen is not None:
        keys |= _numbers(mean=seen.mean, std=seen.std, min=seen.low, max=seen.high)
        keys |= _present(non_finite=seen.non_finite or None, schemes=tensor.schemes)
        if tensor.has_fans:
            keys |= {**tensor.axes.fans._asdict(), "expected": tensor.expected}
    if change is not None:
        keys["change"] = _present(status=change.status, shape_before=change.shape_before)
        if change.status in ("moved", "unmoved"):
            keys["change"] |= _numbers(relative=change.relative, correlation=change.correlation)
    return keys
