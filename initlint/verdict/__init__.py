"""Findings become a verdict: ignores, the baseline and the failing level apply here."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from initlint.config import FAIL_LEVELS, Config, Settings
from initlint.findings import Finding

if TYPE_CHECKING:
    from initlint.runtime.trace import Trace
    from initlint.weights.checkpoint import Checkpoint


@dataclass
class Report:
    command: str
    findings: list[Finding] = field(default_factory=list)
    # Inputs that could not be checked, each as "path: cause and remedy".
    problems: list[str] = field(default_factory=list)
    # The inputs that were checked.
    paths: list[str] = field(default_factory=list)
    # What was covered, skipped or left unresolved, by plural noun phrase: {"files": 3}.
    counts: dict[str, int] = field(default_factory=dict)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    trace: Trace | None = None
    fail_on: str = "warning"

    @property
    def failing(self) -> list[Finding]:
        level = FAIL_LEVELS.index(self.fail_on)
        return [f for f in self.findings if FAIL_LEVELS.index(f.severity) >= level]

    @property
    def ok(self) -> bool:
        return not self.problems and not self.failing

    @property
    def exit_code(self) -> int:
        return 2 if self.problems else int(not self.ok)


def conclude(
    report: Report, findings: Iterable[Finding], settings: Settings, run: Config
) -> Report:
    """Give `report` the findings that the settings want to hear of."""
    report.fail_on = run.fail_on
    for finding in findings:
        config = settings.for_path(finding.path)
        ignored = config.ignores(finding.rule, finding.path, finding.tensor)
        if config.selects(finding.rule) and not ignored:
            report.findings.append(finding)
    if run.baseline or run.write_baseline:
        from initlint.verdict.baseline import Baseline

        baseline = Baseline(run, report.command, report.paths, settings)
        report.findings, report.counts["findings in the baseline"] = baseline.sift(report.findings)
    return report
