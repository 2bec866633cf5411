"""SARIF 2.1.0, for code-scanning services."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from initlint import __version__
from initlint.findings import Finding, Span
from initlint.reports.json import dumps
from initlint.reports.reference import markdown
from initlint.reports.wording import printable
from initlint.rules import all_rules
from initlint.verdict import Report
from initlint.verdict.identity import identity, relative_path

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
# GitHub's limit.
MOST_DESCRIPTION = 1000


def render(report: Report) -> str:
    names = sorted({finding.rule for finding in report.findings})
    repeats: Counter[object] = Counter()
    results = []
    for finding in report.findings:
        key = identity(finding, ".")
        repeats[key] += 1
        digest = hashlib.sha256(ascii(tuple(key)).encode()).hexdigest()[:32]
        results.append(_result(finding, names.index(finding.rule), f"{digest}:{repeats[key]}"))
    notices = [{"level": "error", "message": _message(problem)} for problem in report.problems]
    driver = {"name": "initlint", "version": __version__, "rules": [_rule(n) for n in names]}
    run = {
        "tool": {"driver": driver},
        # Keeps a lint upload from closing the audit's alerts.
        "automationDetails": {"id": f"initlint/{report.command}/"},
        "invocations": [
            {"executionSuccessful": not notices, "toolExecutionNotifications": notices}
        ],
        "columnKind": "unicodeCodePoints",
        "results": results,
        "properties": {"counts": report.counts},
    }
    return dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(name: str) -> dict[str, Any]:
    rule = next(rule for rule in all_rules() if rule.name == name)
    opening = " ".join(rule.explanation.partition("\n\n")[0].split())
    return {
        "id": name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": opening[:MOST_DESCRIPTION]},
        "help": {"text": rule.explanation, "markdown": markdown(name)},
    }


def _message(text: str) -> dict[str, str]:
    """SARIF reads `[text](target)` as a link, and `{0}` as a placeholder."""
    return {"text": printable(text).replace("](", "] (").replace("{", "{{").replace("}", "}}")}


def _location(path: str, span: Span | None) -> dict[str, Any]:
    inside = relative_path(path, ".")
    uri = quote(os.fsencode(inside), safe="/:" if "://" in inside else "/")
    # Services drop a result with no region, so a tensor or a notebook cell gets the first line.
    region = {"startLine": 1}
    if span is not None and span.cell is None:
        region = {
            "startLine": span.line,
            "startColumn": span.column,
            "endLine": span.end_line,
            "endColumn": span.end_column,
        }
    artifact = {"uri": Path(path).resolve().as_uri() if inside.startswith("../") else uri}
    found: dict[str, Any] = {"physicalLocation": {"artifactLocation": artifact, "region": region}}
    if span is not None and (span.cell or span.label):
        cell = f"cell {span.cell}, line {span.line}: " if span.cell else ""
        found["message"] = _message(cell + span.label)
    return found


def _result(finding: Finding, rule_index: int, fingerprint: str) -> dict[str, Any]:
    location = _location(finding.path, finding.span)
    if finding.tensor is not None:
        location["logicalLocations"] = [{"fullyQualifiedName": finding.tensor, "kind": "variable"}]
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _message(f"{finding.message} {finding.help}"),
        "locations": [location],
        "relatedLocations": [
            {"id": number, **_location(span.path, span)}
            for number, span in enumerate(finding.related, start=1)
        ],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
    }
