"""All the models that one Python file has a part in.

Each definition that sets weights is run alone. If its users could change the verdict, they are run
too, and theirs in turn. A file's findings so depend on the project, never on what else is linted.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator

from initlint.source.description import Network
from initlint.source.issues import Judge
from initlint.source.outcomes import Outcome, summarise
from initlint.source.python import triggers
from initlint.source.python.entries import is_suspect, run_blind, run_definition
from initlint.source.python.interpreter import Interpreter
from initlint.source.python.outline import Block
from initlint.source.python.project import Project
from initlint.source.python.syntax import Place
from initlint.source.python.testcases import run_lone_fixture, run_test
from initlint.source.python.triggers import is_fixture, tests_in
from initlint.source.python.users import unapplied, users_of
from initlint.source.text import SourceError
from initlint.thresholds.source import MOST_USERS, USER_HOPS


class Surveyor:
    def __init__(self, project: Project, judge: Judge) -> None:
        self.project, self.judge = project, judge
        self._outcomes: dict[Block, list[Outcome]] = {}

    def survey(self, seeds: list[Block]) -> tuple[list[Outcome], bool]:
        """The outcomes that bear on a file, and whether every user that mattered was reached."""
        path = seeds[0].outline.source.path
        outcomes = [outcome for seed in seeds for outcome in self._examine(seed)]
        outcomes += list(self._look_closer(seeds, outcomes))
        visited, complete = set(seeds), True
        queue = deque((seed, 0, nearby) for nearby in (True, False) for seed in seeds)
        while queue:
            block, hops, nearby = queue.popleft()
            if block.parent is None or not self._is_open(block, path, outcomes):
                continue
            for user in users_of(self.project, block, nearby):
                if user in visited:
                    continue
                if hops >= USER_HOPS or len(visited) - len(seeds) >= MOST_USERS:
                    complete = False
                    break
                visited.add(user)
                outcomes += self._examine_user(user, path)
                queue.appendleft((user, hops + (not nearby), True))
                queue.append((user, hops + (not nearby), False))
        for seed in filter(is_fixture, seeds):
            if not any(seed in outcome.entered for outcome in outcomes if outcome.is_test):
                outcomes.append(self._outcome(run_lone_fixture(self.project, seed), seed))
        return outcomes, complete

    def _examine(self, block: Block) -> list[Outcome]:
        if block not in self._outcomes:
            if tests := tests_in(block):
                runs = [
                    run_test(self.project, test, block) for test in self._relevant(tests, block)
                ]
            elif is_fixture(block) or triggers.is_test_file(block.outline.source.path):
                runs = []
            else:
                runs = [run_definition(self.project, block)]
            self._outcomes[block] = [self._outcome(run, block) for run in runs]
        return self._outcomes[block]

    def _relevant(self, tests: list[Block], owner: Block) -> list[Block]:
        """The tests of a class that may meet its constant weights."""
        shared = [child for child in owner.children if child not in tests]
        filling = [test for test in tests if triggers.fills_weights(test.text)]
        return (
            tests if not filling or any(triggers.fills_weights(b.text) for b in shared) else filling
        )

    def _examine_user(self, block: Block, path: str) -> list[Outcome]:
        is_test_code = triggers.is_test_file(block.outline.source.path)
        if is_test_code and not triggers.is_test_file(path):
            return []
        try:
            return self._examine(block)
        except SourceError:
            # That file's own check reports it.
            return []

    def _outcome(self, run: Interpreter, block: Block, blind: bool = False) -> Outcome:
        return summarise(run.network, self.judge, block, run.entered, is_suspect, blind)

    def _is_open(self, block: Block, path: str, outcomes: list[Outcome]) -> bool:
        own = [outcome for outcome in outcomes if outcome.entry is block]
        if not any(outcome.is_test for outcome in own) and (
            is_fixture(block) or triggers.is_test_file(block.outline.source.path)
        ):
            return True
        return any(outcome.is_open(path, outcomes) for outcome in own)

    def _look_closer(self, seeds: list[Block], outcomes: list[Outcome]) -> Iterator[Outcome]:
        """Run the init calls that no model reached, and find those that nothing could reach."""
        reached = {site for outcome in outcomes for site in outcome.reached}
        for seed in seeds:
            if not seed.kind or not self._outcomes[seed] or tests_in(seed):
                continue
            owner = seed if seed.kind == "class" else None
            for block in (
                child for child in (seed.children if owner else [seed]) if child.kind == "def"
            ):
                ran = [s for s in reached if type(s) is Place and s.chunk.block is block]
                wanted = len(triggers.TAKES_ARGUMENTS.findall(block.code))
                is_hook = block.name == "_init_weights" and not ran
                if (
                    is_hook
                    or len(ran) < wanted
                    or (not ran and triggers.FILLS_IN_PLACE.search(block.code))
                ):
                    outcome = self._outcome(run_blind(self.project, block, owner), seed, blind=True)
                    outcome.fills_for_users = is_hook and _is_pretrained_model(seed)
                    yield outcome
            if found := list(unapplied(self.project, seed)):
                yield summarise(Network(unapplied=found), self.judge, seed, set(), is_suspect)


def _is_pretrained_model(block: Block) -> bool:
    """transformers calls `_init_weights` itself, on every layer of every model of the class."""
    header = " ".join(block.outline.lines[slice(*block.header_lines)])
    return re.search(r"\(.*PreTrainedModel", header) is not None
