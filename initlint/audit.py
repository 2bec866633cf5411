"""The audit: checkpoints → descriptions → weights rules → report."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from initlint.checkpoints import open_checkpoint
from initlint.checkpoints.stored import StoredCheckpoint
from initlint.config import Config, Settings
from initlint.findings import Finding, InitlintError
from initlint.rules import rule_names
from initlint.rules.weights import judge
from initlint.verdict import Report, conclude
from initlint.weights.checkpoint import Checkpoint, describe
from initlint.weights.measure import Progress, measure


def audit_checkpoint(
    path: str | os.PathLike[str], *, against: str | os.PathLike[str] | None = None, **options: Any
) -> Report:
    """Audit a file, folder or `hf://` address. `options` are config keys, such as `expect`.

    Raises InitlintError if it cannot be audited.
    """
    before = None if against is None else os.fspath(against)
    report = audit_all([os.fspath(path)], Settings(rule_names(), options), before)
    if report.problems:
        raise InitlintError("\n".join(report.problems))
    return report


def audit_all(
    paths: Sequence[str],
    settings: Settings,
    against: str | None = None,
    progress: Progress | None = None,
) -> Report:
    run, report = settings.for_run(paths), Report("audit")
    findings: list[Finding] = []
    counts: Counter[str] = Counter()
    before = None if against is None else (against, _open_start(against, run.key))
    for path in dict.fromkeys(paths):
        config = settings.for_path(path)
        try:
            checkpoint = _describe(path, config, before, run.format == "html", progress)
        except InitlintError as error:
            report.problems.append(f"{path}: {error}")
            continue
        found = list(judge(checkpoint, config))
        if not found and (reason := _nothing_measured(checkpoint)):
            report.problems.append(f"{path}: {reason}")
            continue
        findings += found
        counts.update(checkpoint.counts)
        report.paths.append(path)
        report.checkpoints.append(checkpoint)
    report.counts = dict(counts)
    return conclude(report, findings, settings, run)


def _open_start(path: str, key: str | None) -> StoredCheckpoint:
    try:
        return open_checkpoint(path, key)
    except InitlintError as error:
        if key is not None:
            # The start is often a bare state dict, with no parts to pick from.
            return _open_start(path, None)
        raise InitlintError(f"{path}: {error}") from error


def _describe(
    path: str,
    config: Config,
    before: tuple[str, StoredCheckpoint] | None,
    histograms: bool,
    progress: Progress | None,
) -> Checkpoint:
    measuring = partial(measure, histograms=histograms, progress=progress)
    checkpoint = describe(path, open_checkpoint(path, config.key), config.stage, measuring)
    if config.expect:
        from initlint.weights import expectations

        expectations.apply(checkpoint, config.expect)
    if before is not None:
        from initlint.weights.compare import compare

        compare(checkpoint, before[1], before[0], progress)
        checkpoint.trainable = config.trainable
        for glob in config.trainable:
            checkpoint.matching(glob, "trainable")
    for tensor in checkpoint.tensors:
        # A reader may hold a file open, or all of an ONNX model, and more checkpoints may follow.
        tensor.stored.chunks = None
    return checkpoint


def _nothing_measured(checkpoint: Checkpoint) -> str | None:
    if checkpoint.counts["tensors"]:
        return None
    reasons = sorted({tensor.stored.skipped or "empty" for tensor in checkpoint.tensors})
    return (
        f"there is nothing to audit: its tensors are {' or '.join(reasons)}. "
        "Audit the floating-point weights that it was made from."
    )
