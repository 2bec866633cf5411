"""All the models that one Python file has a part in.

Each definition that sets weights is run alone. If its users could change the verdict, they are run
too, and theirs in turn. A file's findings so depend on the project, never on what else is linted.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from initlint.source.description import Network, Site
from initlint.source.issues import Judge
from initlint.source.outcomes import Outcome, summarise
from initlint.source.python import triggers
from initlint.source.python.entries import run_blind, run_definition
from initlint.source.python.harness import is_fixture, is_harness, serves_tests, tests_in
from initlint.source.python.interpreter import Interpreter
from initlint.source.python.libraries import is_summarised
from initlint.source.python.outline import Block
from initlint.source.python.project import Project, qualified_name
from initlint.source.python.sessions import run_lone_fixture, run_tests
from initlint.source.python.syntax import Place
from initlint.source.python.unapplied import is_filled_on_request, unapplied
from initlint.source.python.users import users_of
from initlint.source.text import SourceError
from initlint.thresholds.source import STEPS_FOR_USERS, STEPS_TO_START, USER_HOPS

# Without one of these, a function that builds a model leaves its weights as they are.
MAY_FILL = re.compile(r"init|reset|apply|load|parameters|modules|weight|Sequential|_\(|\.data")
# With one of these, code that we could not follow may well fill them.
FILLS_A_MODEL = re.compile(r"(?<!__)init|reset|\.apply\(|load_|_\(\w*\.?(?:weight|data)")
EMPTY_PARAMETER = re.compile(r"Parameter\(\s*torch\.(?:empty|Tensor)\(")
FILLS_IN_PLACE = re.compile(r"\binit\.\w+\(|weight[^\n]*(?:fill|zero)_\(")
# A call whose arguments can be judged without knowing the layer.
TAKES_ARGUMENTS = re.compile(r"(?:[nN]ormal|[uU]niform)_?\(")


class Survey:
    def __init__(self, project: Project, judge: Judge, seeds: list[Block]) -> None:
        self.project, self.judge = project, judge
        self.path = seeds[0].outline.source.path
        self.outcomes: list[Outcome] = []
        self._seeds = seeds
        self._focus: set[Block] = set()
        # Functions that hand a whole model on, untouched, each with the definition of that model.
        self._couriers: dict[Block, Block] = {}
        self._steps = 0
        self._run_alone(seeds)
        # An initialiser that is kept in a global does its work where that global is used.
        script = seeds[-1].outline.script if seeds[-1].parent is None else []
        self._follow_users(seeds + list(filter(triggers.names_an_initialiser, script)))
        self._run_untested(seeds)
        self._allow_for_own_framework(seeds)

    def _run_alone(self, seeds: list[Block]) -> None:
        for seed in seeds:
            self._examine(seed)
            if seed.kind and self._has_unmade_parameters(seed):
                self._examine(seed, blind=True)
        reached = {site: name for o in self.outcomes for site, name in o.reached.items()}
        for seed in seeds:
            if seed.kind and not serves_tests(seed):
                self.outcomes += self._look_closer(seed, reached)

    def _run_untested(self, seeds: list[Block]) -> None:
        """A fixture that no test asks for is run as one would; a helper, as ordinary code."""
        tested = {block for o in self.outcomes if o.is_test for block in o.entered}
        for seed in (seed for seed in seeds if seed not in tested and serves_tests(seed)):
            if is_fixture(seed):
                self.outcomes.append(self._outcome(run_lone_fixture(self.project, seed), seed))
            elif not is_harness(seed.outline) and not tests_in(seed):
                self.outcomes.append(self._outcome(run_definition(self.project, seed), seed))

    def _allow_for_own_framework(self, seeds: list[Block]) -> None:
        """A project may build its classes from a registry, and call their init methods later."""
        if any(outcome.fills_for_users for outcome in self.outcomes):
            return
        for seed in (seed for seed in seeds if seed.kind == "class"):
            holders = [outcome for outcome in self.outcomes if seed in outcome.entered]
            issues = (claim.issue for outcome in holders for claim in outcome.claims)
            if (
                any(issue.needs_full_view and issue.weight for issue in issues)
                and all(getattr(outcome.entry, "kind", "") == "class" for outcome in holders)
                and is_filled_on_request(self.project, seed)
            ):
                for outcome in holders:
                    outcome.has_unseen_user = True

    def _has_unmade_parameters(self, seed: Block) -> bool:
        """Whether it has empty parameters that its default arguments leave out."""
        made = {site for o in self._outcomes_of(seed) for site in o.allocated}
        return len(made) < len(EMPTY_PARAMETER.findall(seed.code))

    def _follow_users(self, seeds: list[Block]) -> None:
        """Users in the same file come first, since they often settle the matter."""
        queue = deque((seed, 0, nearby) for nearby in (True, False) for seed in seeds)
        queued: set[Block] = set()
        while queue:
            block, hops, nearby = queue.popleft()
            if not self._is_open(block, nearby):
                continue
            self._focus.add(block)
            for user in users_of(self.project, block, nearby):
                if serves_tests(user) and not serves_tests(block):
                    continue
                if hops >= USER_HOPS or self._steps > STEPS_FOR_USERS:
                    self._doubt(block)
                    break
                self._follow(user, block)
                if user.kind and user not in queued:
                    queued.add(user)
                    queue.appendleft((user, hops + (not nearby), True))
                    queue.append((user, hops + (not nearby), False))
                if not self._is_open(block, nearby):
                    break

    def _follow(self, user: Block, block: Block) -> None:
        def is_reached() -> bool:
            own = self._outcomes_of(user)
            return any(block in outcome.entered or not block.kind for outcome in own)

        if is_reached():
            return
        if self._only_passes_on(user, block):
            self._couriers[user] = self._couriers.get(block, block)
            return
        # A user that cannot be parsed is reported when its own file is checked.
        with suppress(SourceError):
            self._steps += self._examine(user)
            if not is_reached() and user.kind and "if" in user.words:
                self._steps += self._examine(user, blind=True)
        builds = f"{block.name}(" in user.code or (user.kind and block.name in user.signature)
        if not is_reached() and builds and FILLS_A_MODEL.search(user.code):
            self._doubt(block)

    def _doubt(self, block: Block) -> None:
        for outcome in self._outcomes_of(self._couriers.get(block, block)):
            outcome.has_unseen_user = True

    def _only_passes_on(self, user: Block, block: Block) -> bool:
        own = self._outcomes_of(block)
        is_whole = block in self._couriers or any(outcome.is_whole_model for outcome in own)
        return is_whole and user.kind != "class" and not MAY_FILL.search(user.code)

    def _examine(self, block: Block, blind: bool = False) -> int:
        """Run a definition, and tell how much work that was."""
        if not serves_tests(block):
            runs = [run_definition(self.project, block, self._focus, blind)]
        elif self._outcomes_of(block):
            runs = []
        else:
            runs = list(run_tests(self.project, block, self._focus | set(self._seeds)))
        self.outcomes += [self._outcome(run, block) for run in runs]
        return sum(run.steps + STEPS_TO_START for run in runs)

    def _outcomes_of(self, block: Block) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.entry is block]

    def _outcome(self, run: Interpreter, block: Block, blind: bool = False) -> Outcome:
        return summarise(run.network, self.judge, block, run.entered, blind)

    def _is_open(self, block: Block, nearby: bool) -> bool:
        block = self._couriers.get(block, block)
        if block.parent is None:
            return False
        if not nearby and self._stays_at_home(block):
            return False
        if not block.kind:
            return True
        if serves_tests(block):
            return not tests_in(block) or block.kind == "class"
        own = self._outcomes_of(block)
        is_helper = block.kind == "def" and block.outline.source.path == self.path
        if is_helper and any(outcome.fills_arguments for outcome in own):
            return True
        # Every model of the same file gets its say, though another one has cleared the claim.
        refuters = [o for o in self.outcomes if o.fills_for_users or not nearby]
        return any(outcome.is_open(self.path, refuters) for outcome in own)

    def _stays_at_home(self, block: Block) -> bool:
        """Whether other files can show nothing more of a definition."""
        if is_summarised(f"{qualified_name(block.outline.source.path)}.{block.name}"):
            return True
        # A transformers base class is there for the models beside it, if it has any.
        has_models = any(block in o.entered and o.entry is not block for o in self.outcomes)
        return block.name.endswith("PreTrainedModel") and has_models

    def _look_closer(self, seed: Block, reached: dict[Site, str]) -> Iterator[Outcome]:
        """Run the init calls that no model reached, and find those that nothing could reach."""
        owner = seed if seed.kind == "class" else None
        for block in seed.children if owner else [seed]:
            is_hook = block.name == "_init_weights" and _is_pretrained_model(seed)
            if block.kind == "def" and (is_hook or _has_unreached_inits(block, reached)):
                outcome = self._outcome(run_blind(self.project, block, owner), seed, blind=True)
                if is_hook:
                    # The real models tell better than stand-ins which layers it reaches.
                    outcome.claims = [claim for claim in outcome.claims if not claim.issue.weight]
                    outcome.fills_for_users = True
                yield outcome
        if found := list(unapplied(self.project, seed)):
            yield summarise(Network(unapplied=found), self.judge, seed, set())


def _has_unreached_inits(block: Block, reached: dict[Site, str]) -> bool:
    ran = [f for site, f in reached.items() if type(site) is Place and site.chunk.block is block]
    random = sum(function.endswith(("normal", "uniform")) for function in ran)
    if random < len(TAKES_ARGUMENTS.findall(block.code)):
        return True
    return not ran and FILLS_IN_PLACE.search(block.code) is not None


def _is_pretrained_model(block: Block) -> bool:
    """transformers calls `_init_weights` itself, on every layer of every model of the class."""
    return "PreTrainedModel" in block.signature.partition("(")[2]
