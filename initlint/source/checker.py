"""Checking one file: from its path to its findings and their fixes."""

from __future__ import annotations

import gc
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from initlint.findings import Finding
from initlint.source.fixes import Edit
from initlint.source.ignores import MARK, Ignore, ignores_in
from initlint.source.python import grammar, triggers
from initlint.source.python.outline import Outline
from initlint.source.python.project import Project, is_template
from initlint.source.text import Source, SourceError
from initlint.thresholds.source import SECONDS_PER_MODEL

if TYPE_CHECKING:
    from initlint.source.issues import Issue, Judge
    from initlint.source.outcomes import Outcome
    from initlint.source.python.syntax import Place

RUST_WORDS = ("VarBuilder", "VarMap", "candle")


@dataclass
class Result:
    """What one file's check hands back from a worker process. Paths are absolute."""

    # Each finding with the edits that mend it. It may lie in a helper that the file uses.
    findings: list[tuple[Finding, tuple[Edit, ...]]] = field(default_factory=list)
    # Each ignore comment with the rules for which it hid nothing; none if it names no rule.
    idle_ignores: list[Ignore] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    problem: SourceError | None = None
    # The other files in which this file's models raised a finding.
    helpers: set[str] = field(default_factory=set)


class Checker:
    """Keeps what it has read and run, for the files of one project that follow."""

    def __init__(self, root: str, judge: Judge) -> None:
        self.project, self.judge = Project(root), judge
        self._results: dict[str, Result] = {}

    def check(self, path: str) -> Result:
        # The last file's models are cheapest to collect while they are young.
        gc.collect(2 if self.project.forget_if_full() else 0)
        own = self._own(path)
        shared = [
            pair
            for helper in sorted(own.helpers)
            for pair in self._own(helper).findings
            if any(span.path == path for span in pair[0].related)
        ]
        return Result(own.findings + shared, own.idle_ignores, own.counts, own.problem)

    def _own(self, path: str) -> Result:
        if path not in self._results:
            result = self._results[path] = Result()
            try:
                self._fill(result, Source(path))
            except SourceError as error:
                result.problem = error
            except RecursionError:
                cause = "nested too deep to follow. Simplify it or exclude the file."
                result.problem = SourceError(path, "", cause)
            except TimeoutError:
                cause = f"a model takes over {SECONDS_PER_MODEL} s to follow. Exclude the file."
                result.problem = SourceError(path, "", cause)
            except Exception as error:
                # Any program at all may come in, and one that trips us must not stop the rest.
                if os.environ.get("INITLINT_TRACEBACK"):
                    raise
                cause = (
                    f"initlint failed on this file: {error!r}. Please report it, and exclude it."
                )
                result.problem = SourceError(path, "", cause)
        return self._results[path]

    def _fill(self, result: Result, source: Source) -> None:
        is_rust = source.path.endswith(".rs")
        if is_template(source.path):
            result.counts["templates skipped for the files that they generate"] = 1
            return
        outcomes = self._survey_rust(source) if is_rust else self._survey_python(source)
        ignores = list(ignores_in(source, _comments(source))) if MARK in source.text else []
        hidden: list[tuple[Ignore, str]] = []
        if outcomes:
            from initlint.source.outcomes import count, settle

            result.counts = count(outcomes, source.path)
            for rule, issue in settle(outcomes):
                if issue.site.path != source.path:
                    result.helpers.add(issue.site.path)
                    continue
                finding, edits = _finding(rule, issue)
                hiding = [(ignore, rule) for ignore in ignores if ignore.covers(finding)]
                hidden += hiding
                if not hiding:
                    result.findings.append((finding, edits))
        for ignore in ignores:
            used = {rule for other, rule in hidden if other is ignore}
            idle = tuple(rule for rule in ignore.rules if rule not in used)
            if idle or not used:
                result.idle_ignores.append(ignore._replace(rules=idle))

    def _survey_python(self, source: Source) -> list[Outcome]:
        if error := grammar.syntax_error(source.text):
            # The code may be for a newer Python than this one, which libcst knows.
            from initlint.source.python.syntax import parses

            Outline(source).root.check_depth()
            if not parses(source.text + "\n"):
                cause = error.msg.partition(". Did you mean")[0]
                raise source.error(error.lineno or 1, f"syntax error: {cause}. Mend it first.")
        if not triggers.may_matter(source.text, source.path):
            return []
        outline = self.project.adopt(source)
        seeds = triggers.seeds(outline)
        if not seeds:
            return []
        from initlint.source.python.survey import Survey

        return Survey(self.project, self.judge, seeds).outcomes

    def _survey_rust(self, source: Source) -> list[Outcome]:
        if not any(word in source.text for word in RUST_WORDS):
            return []
        from initlint.source.rust.survey import survey

        return survey(source, self.judge)


def _comments(source: Source) -> Iterator[tuple[int, int]]:
    if source.path.endswith(".rs"):
        from initlint.source.rust.syntax import comments

        return comments(source)
    return Outline(source).comments()


def _finding(rule: str, issue: Issue) -> tuple[Finding, tuple[Edit, ...]]:
    edits: tuple[Edit, ...] = ()
    if issue.repair and issue.site.path.endswith(".py"):
        from initlint.source.python.repairs import edits_for

        edits = edits_for(cast("Place", issue.site), issue.repair)
    labels = {site: label for site, label in reversed(issue.related) if site and site != issue.site}
    finding = Finding(
        rule,
        issue.severity,
        issue.message[0].upper() + issue.message[1:],
        issue.help,
        issue.site.path,
        issue.site.span(issue.label),
        tuple(site.span(label) for site, label in reversed(labels.items())),
        anchor=issue.site.anchor(),
        fixable=bool(edits),
    )
    return finding, edits
