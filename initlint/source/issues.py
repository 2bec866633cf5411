"""What a rule answers: the fault, and perhaps how to mend it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from initlint.findings import Severity
from initlint.source.description import Network, Site, Weight


class UseScheme(NamedTuple):
    """Switch to the scheme that an activation calls for."""

    family: str
    nonlinearity: str
    slope: float | None = None


class NameArgument(NamedTuple):
    """Give the last positional argument the keyword that it was meant for."""

    keyword: str


@dataclass(frozen=True)
class Unshare:
    """Build a new layer for each place in a list."""


Repair = UseScheme | NameArgument | Unshare


class Issue(NamedTuple):
    severity: Severity
    site: Site
    label: str
    message: str
    help: str
    related: tuple[tuple[Site | None, str], ...] = ()
    # The weight at fault. A larger model that holds it has the last word on it.
    weight: Weight | None = None
    # True for a claim that something never happens, which any one user of the code refutes.
    needs_full_view: bool = False
    # True where no user of the code could change the verdict.
    is_final: bool = False
    repair: Repair | None = None


# Runs every rule on a network, and gives each issue with its rule's name.
Judge = Callable[[Network], Iterable[tuple[str, Issue]]]
