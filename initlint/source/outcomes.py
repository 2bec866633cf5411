"""What is kept of each model once it is judged, and how the verdicts of several are settled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from initlint.findings import SEVERITIES
from initlint.source import flow
from initlint.source.description import UNRESOLVED, Network, Site, Weight
from initlint.source.issues import Issue, Judge, UseScheme
from initlint.thresholds.source import MATRICES_IN_A_LAYER


class Claim(NamedTuple):
    rule: str
    issue: Issue
    # Where the weight at fault is made, which names it in every model that holds it.
    subject: Site

    @property
    def may_change(self) -> bool:
        """Whether the code's users have a say in it."""
        issue = self.issue
        return not issue.is_final and (issue.weight is not None or issue.needs_full_view)


class Coverage(NamedTuple):
    init_known: bool
    # None where the verdict does not depend on it, so that the forward pass was not walked.
    activation_known: bool | None


@dataclass(eq=False)
class Outcome:
    # The definition that was run, and those that it ran in turn.
    entry: Hashable
    entered: Collection[Hashable]
    is_test: bool = False
    # Whether it shows what a framework does to every model of the class.
    fills_for_users: bool = False
    # Whether it has a user that could not be followed, and that may do what it leaves undone.
    has_unseen_user: bool = False
    # Whether it fills weights that its callers give it.
    fills_arguments: bool = False
    is_whole_model: bool = False
    claims: list[Claim] = field(default_factory=list)
    # The initialisers that were called, and the inits that ran on weights which we can see.
    reached: dict[Site, str] = field(default_factory=dict)
    applied: set[Site] = field(default_factory=set)
    # Each weight's site, with whether it was loaded or never used, so that it tells us nothing.
    weights: dict[Site, bool] = field(default_factory=dict)
    # The weights that began as empty memory, and the weights that do not end as such.
    allocated: set[Site] = field(default_factory=set)
    filled: set[Site] = field(default_factory=set)
    # The files with an init whose verdict the code's users may yet decide.
    undecided: set[str] = field(default_factory=set)
    # For each init, the schemes that the layers which it serves call for; None if unknown.
    demands: dict[Site, set[UseScheme | None]] = field(default_factory=dict)
    coverage: dict[Site, Coverage] = field(default_factory=dict)
    calls_cut_short: int = 0

    def is_open(self, path: str, outcomes: list[Outcome]) -> bool:
        claims = (claim for claim in self.claims if claim.issue.site.path == path)
        pending = (c for c in claims if c.may_change)
        return path in self.undecided or any(not _refuted(c, self, outcomes) for c in pending)


def summarise(
    network: Network,
    judge: Judge,
    entry: Hashable,
    entered: Collection[Hashable],
    blind: bool = False,
) -> Outcome:
    """A `blind` run took every branch of one function, without its callers."""
    outcome = Outcome(entry, entered, network.test is not None)
    outcome.calls_cut_short = network.calls_cut_short
    for rule, issue in judge(network):
        subject = issue.weight.site if issue.weight else issue.site
        if not (blind and issue.needs_full_view):
            outcome.claims.append(Claim(rule, issue, subject))
    for weight in [] if network.test else network.weights:
        _note_inits(outcome, weight)
        if not weight.assumed and not blind:
            _note_sighting(outcome, weight)
        if flow.is_suspect(weight):
            _note_suspect(outcome, weight)
    outcome.is_whole_model = len(outcome.coverage) + network.unbuilt_parts > MATRICES_IN_A_LAYER
    if outcome.is_whole_model:
        outcome.undecided.clear()
    return outcome


def _note_inits(outcome: Outcome, weight: Weight) -> None:
    called = {init.site: init.spelling.function for init in weight.inits if init.spelling}
    outcome.reached |= called
    outcome.fills_arguments |= weight.assumed and bool(called)
    if weight.inits[0].draw.kind == "empty":
        outcome.allocated.add(weight.site)
    if not weight.start_if("empty") and weight.role != "array":
        outcome.filled.add(weight.site)


def _note_sighting(outcome: Outcome, weight: Weight) -> None:
    outcome.applied.update(init.site for init in weight.inits)
    kinds, is_suspect = {init.draw.kind for init in weight.starts}, flow.is_suspect(weight)
    may_be_loaded = "loaded" in kinds or {"unknown"} < kinds
    is_hidden = may_be_loaded or (is_suspect and not weight.uses)
    # A bias is made at the same site as its weight, and says nothing about it.
    is_hidden |= weight.role == "bias"
    outcome.weights[weight.site] = outcome.weights.get(weight.site, True) and is_hidden
    if weight.is_matrix and weight.learns:
        fed = [node for use in weight.uses for node in flow.fed_by(use)]
        feeds_known = bool(weight.uses) and all(node.name != UNRESOLVED for node in fed)
        init_known = all(init.draw.kind != "unknown" for init in weight.starts)
        outcome.coverage[weight.site] = Coverage(init_known, feeds_known if is_suspect else None)


def _note_suspect(outcome: Outcome, weight: Weight) -> None:
    fed = flow.steps_fed(weight)
    wanted = {flow.scheme_for(node) for node in fed if node.kind == "activation"} - {None}
    if any(node.name == UNRESOLVED for node in fed):
        wanted.add(None)
    # An unknown tensor that is not called a weight, or a parameter in no product, is no layer.
    is_unseen = weight.assumed and weight.shape is None and not weight.name.endswith("weight")
    is_bare = weight.role == "parameter" and not weight.assumed and not fed
    for init in weight.chosen:
        if init.draw.kind == "scheme" and not weight.assumed:
            outcome.demands.setdefault(init.site, set()).update(wanted)
        depends_on_use = init.draw.kind in ("scheme", "constant") or not weight.uses
        if depends_on_use and not is_unseen and not is_bare and flow.is_undecided(weight):
            outcome.undecided.add(init.site.path)


def _refuted(claim: Claim, source: Outcome, outcomes: list[Outcome]) -> bool:
    """Whether a model with a fuller view of the same weight does not make the same claim."""
    for other in outcomes if claim.may_change else ():
        is_doubted = other.has_unseen_user and claim.issue.needs_full_view
        if is_doubted and any(_agree(claim, theirs) for theirs in other.claims):
            return True
        if other is source or other.is_test or source.is_test:
            continue
        if claim.issue.needs_full_view:
            if other.fills_for_users and claim.subject in other.filled:
                return True
            is_part = other.entry in source.entered and other.entry is not source.entry
            sees = claim.issue.site in other.applied and not is_part
            sees &= claim.issue.weight is None or claim.subject in other.weights
        else:
            contains = source.entry in other.entered and other.entry not in source.entered
            sees = contains and other.weights.get(claim.subject) is False
        if sees and not any(_agree(claim, theirs) for theirs in other.claims):
            return True
    return False


def _agree(claim: Claim, other: Claim) -> bool:
    same_place = claim.issue.needs_full_view or claim.issue.site == other.issue.site
    same_fault = (claim.rule, claim.subject) == (other.rule, other.subject)
    return same_place and same_fault and _rank(other) >= _rank(claim)


def _rank(claim: Claim) -> int:
    return SEVERITIES.index(claim.issue.severity)


def settle(outcomes: list[Outcome]) -> Iterator[tuple[str, Issue]]:
    """One issue for each mistake, however many layers and models it reaches."""
    standing: dict[tuple[str, Site], list[Claim]] = {}
    for outcome in outcomes:
        for claim in outcome.claims:
            if not _refuted(claim, outcome, outcomes):
                standing.setdefault((claim.rule, claim.issue.site), []).append(claim)
    for (rule, site), claims in standing.items():
        issue = max(claims, key=_rank).issue
        serving = [outcome for outcome in outcomes if site in outcome.reached]
        wanted = {scheme for outcome in serving for scheme in outcome.demands.get(site, ())}
        is_ambiguous = type(issue.repair) is UseScheme and (
            len(wanted) > 1 or any(outcome.has_unseen_user for outcome in serving)
        )
        if is_ambiguous or any(claim.issue.repair != issue.repair for claim in claims):
            issue = issue._replace(repair=None)
        yield rule, issue


def count(outcomes: list[Outcome], path: str) -> Counter[str]:
    """The layers that a file makes, and how many of them could not be resolved."""
    views: dict[Site, list[Coverage]] = {}
    for outcome in outcomes:
        for site, coverage in outcome.coverage.items():
            if site.path == path:
                views.setdefault(site, []).append(coverage)
    fed = [{view.activation_known for view in seen} - {None} for seen in views.values()]
    unknown_inits = sum(not any(view.init_known for view in seen) for seen in views.values())
    counts = {
        "layers": len(views),
        "layers with unknown init": unknown_inits,
        "layers with unknown activation": fed.count({False}),
        "calls past a limit": sum(outcome.calls_cut_short for outcome in outcomes),
    }
    return Counter(counts)
