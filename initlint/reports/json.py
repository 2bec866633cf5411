"""The versioned JSON report."""

from __future__ import annotations

import json
from typing import Any

from initlint.findings import Finding, Span
from initlint.verdict import Report

VERSION = 1


def render(report: Report) -> str:
    document = {
        "version": VERSION,
        "findings": [_finding(finding) for finding in report.findings],
        "counts": report.counts,
        "problems": report.problems,
    }
    return json.dumps(document, allow_nan=False) + "\n"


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
