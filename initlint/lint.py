"""The lint pipeline: paths → files → networks → rules → report."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from initlint.config import Settings
from initlint.findings import Finding
from initlint.rules import rule_names, rules_of
from initlint.source.checker import Result
from initlint.source.discovery import SUFFIXES, source_files
from initlint.source.fixes import Edit, edited
from initlint.source.ignores import Ignore
from initlint.source.python.project import root_of
from initlint.source.text import Source
from initlint.source.workers import Job, check_all
from initlint.verdict import Report, conclude

if TYPE_CHECKING:
    from initlint.source.description import Network
    from initlint.source.issues import Issue

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def lint_paths(paths: Paths = ".", **options: Any) -> Report:
    """Lint files and folders. `options` are config keys, such as `select=["zero-fixture"]`."""
    given = [paths] if isinstance(paths, (str, os.PathLike)) else paths
    return Lint([os.fspath(path) for path in given], Settings(rule_names(), options)).report


class Lint:
    def __init__(self, paths: list[str], settings: Settings, may_spawn: bool = False) -> None:
        self.settings, self.run = settings, settings.for_run(paths)
        self.report = Report("lint")
        self._edits: dict[Finding, tuple[Edit, ...]] = {}
        # For each absolute path, the path as the user gave it.
        self._shown: dict[str, str] = {}
        self._is_relative = not any(map(os.path.isabs, paths))
        jobs = list(self._jobs(paths))
        counts = Counter({"files": 0})
        for (path, _), result in zip(jobs, check_all(jobs, judge, may_spawn), strict=True):
            self._take(path, result)
            counts.update(result.counts)
        self.report.counts = {**counts, "files": len(self.report.paths)}
        conclude(self.report, sorted(self._edits, key=_order), settings, self.run)

    def _jobs(self, paths: list[str]) -> Iterator[Job]:
        def unreadable(error: OSError) -> None:
            self.report.problems.append(f"{error.filename}: cannot read it: {error.strerror}.")

        roots: dict[str, str] = {}
        for given in paths:
            is_folder = os.path.isdir(given)
            if os.path.isfile(given) and os.path.splitext(given)[1] not in ("", *SUFFIXES):
                kinds = ", ".join(SUFFIXES)
                self.report.problems.append(f"{given}: not a source file. lint reads {kinds}.")
                continue
            for file in source_files(given, unreadable) if is_folder else [given]:
                absolute = os.path.abspath(file)
                if absolute in self._shown or self.settings.for_path(absolute).excludes(absolute):
                    continue
                self._shown[absolute] = os.path.normpath(file) if is_folder else file
                folder = os.path.dirname(absolute)
                if folder not in roots:
                    roots[folder] = root_of(absolute, os.path.abspath(given) if is_folder else None)
                yield Job(absolute, roots[folder])

    def _show(self, path: str) -> str:
        return self._shown.get(path) or (os.path.relpath(path) if self._is_relative else path)

    def _take(self, path: str, result: Result) -> None:
        if problem := result.problem:
            self.report.problems.append(
                f"{self._show(problem.path)}{problem.place}: {problem.cause}"
            )
            return
        self.report.paths.append(self._show(path))
        notes = [(_idle_note(ignore), ()) for ignore in result.idle_ignores]
        for finding, edits in result.findings + notes:
            if not self.settings.for_path(finding.path).excludes(finding.path):
                # A fix stays within the files that were asked for.
                allowed = edits if finding.path in self._shown else ()
                self._edits[self._as_shown(finding)._replace(fixable=bool(allowed))] = allowed

    def _as_shown(self, finding: Finding) -> Finding:
        spans = filter(None, (finding.span, *finding.related))
        span, *related = (span._replace(path=self._show(span.path)) for span in spans)
        return finding._replace(path=span.path, span=span, related=tuple(related))

    def fixes(self) -> Iterator[tuple[Source, str]]:
        """Each file that the reported findings' fixes change, with its new text."""
        from initlint.source.python.syntax import parses

        by_path: dict[str, list[Finding]] = {}
        for finding in self.report.findings:
            if finding.fixable:
                by_path.setdefault(finding.path, []).append(finding)
        for path, findings in by_path.items():
            source = Source(path)
            # The file may have changed since, as when a link to it was fixed first.
            edits = [self._edits[f] for f in findings if f.span and source.holds(f.span)]
            if edits and source.encodes_exactly() and parses(text := edited(source, edits)):
                yield source, text


def _order(finding: Finding) -> tuple[Any, ...]:
    span = finding.span
    return finding.path, span and (span.cell or 0, span.line, span.column), finding.rule


def _idle_note(ignore: Ignore) -> Finding:
    unknown = [name for name in ignore.rules if name not in rule_names()]
    subject = f"for {', '.join(ignore.rules)} " if ignore.rules else ""
    message = f"The ignore comment {subject}hides no finding."
    help = f"No rule is called {unknown[0]!r}; see `initlint rule`." if unknown else "Delete it."
    anchor = "".join(ignore.span.text.split())
    return Finding(
        "unused-ignore", "note", message, help, ignore.span.path, ignore.span, anchor=anchor
    )


def judge(network: Network) -> Iterator[tuple[str, Issue]]:
    for rule in rules_of("source"):
        yield from ((rule.name, issue) for issue in rule.module.check(network))
