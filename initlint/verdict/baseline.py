"""Baselines: the findings that a project has accepted, so that only new ones fail."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from initlint.config import Config, Settings
from initlint.files import write_atomically
from initlint.findings import SEVERITIES, Finding, InitlintError
from initlint.rules import rules_of
from initlint.verdict.identity import identity, relative_path

VERSION = 1
STALE = "stale-baseline"


class Entry(NamedTuple):
    command: str
    path: str
    rule: str
    at: str
    severity: str


class Baseline:
    """One file can serve all commands and partial runs: a run touches only what it checked."""

    def __init__(self, run: Config, command: str, paths: Sequence[str], settings: Settings) -> None:
        self._file = Path(run.write_baseline or run.baseline or "")
        self._run, self._command, self._settings = run, command, settings
        self._checked = {relative_path(path, self._file.parent): path for path in paths}

    def sift(self, findings: list[Finding]) -> tuple[list[Finding], int]:
        """The findings to report, and how many the baseline hid."""
        if self._run.write_baseline:
            self._update(findings)
        accepted, kept = Counter(self._read()), []
        for finding in findings:
            entry = self._entry(finding)
            # A finding that has become milder is still accepted; one that got worse is new.
            levels = SEVERITIES[SEVERITIES.index(finding.severity) :]
            matches = (entry._replace(severity=level) for level in levels)
            if match := next((found for found in matches if accepted[found]), None):
                accepted[match] -= 1
            else:
                kept.append(finding)
        hidden = len(findings) - len(kept)
        if self._run.selects(STALE) and not self._run.ignores(STALE, str(self._file)):
            kept += [self._stale(entry) for entry in accepted.elements() if self._covers(entry)]
        return kept, hidden

    def _entry(self, finding: Finding) -> Entry:
        return Entry(self._command, *identity(finding, self._file.parent), finding.severity)

    def _covers(self, entry: Entry) -> bool:
        """Whether this run would have found it. A checkpoint may be absent from one CI job."""
        if entry.command != self._command:
            return False
        if entry.path not in self._checked:
            return entry.command == "lint" and not (self._file.parent / entry.path).exists()
        path = self._checked[entry.path]
        config = self._settings.for_path(path)
        return config.selects(entry.rule) and entry.rule not in config.ignore

    def _stale(self, entry: Entry) -> Finding:
        message = f"The entry for {entry.rule} in {entry.path} ({entry.at}) matches nothing."
        remedy = f"Drop it with `--write-baseline {self._file.name}`."
        return Finding(STALE, "note", message, remedy, str(self._file), anchor=":".join(entry))

    def _update(self, findings: list[Finding]) -> None:
        upkeep = {rule.name for rule in rules_of("upkeep")}
        others = [e for e in self._read() if not self._covers(e)] if self._file.exists() else []
        entries = sorted(others + [self._entry(f) for f in findings if f.rule not in upkeep])
        # One entry to a line, so that the file diffs and merges well.
        lines = ",\n".join(f"    {json.dumps(entry._asdict())}" for entry in entries)
        body = f"[\n{lines}\n  ]" if entries else "[]"
        write_atomically(
            self._file, f'{{\n  "version": {VERSION},\n  "entries": {body}\n}}\n'.encode()
        )

    def _read(self) -> list[Entry]:
        try:
            document = json.loads(self._file.read_bytes())
            if document["version"] != VERSION:
                raise InitlintError(
                    f"{self._file}: the baseline has version {document['version']!r}, and this "
                    f"initlint reads version {VERSION}. Upgrade initlint."
                )
            return [Entry(*(str(keys[f]) for f in Entry._fields)) for keys in document["entries"]]
        except OSError as error:
            raise InitlintError(
                f"{self._file}: cannot read the baseline: {error.strerror}. "
                "Create it with --write-baseline."
            ) from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InitlintError(
                f"{self._file}: it is not an initlint baseline ({type(error).__name__}: {error}). "
                "Mend any merge conflict in it, or delete it and use --write-baseline."
            ) from error
