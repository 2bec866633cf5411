"""Running a test as pytest or unittest would: fixtures and set-up first."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from typing import Any

from initlint.source.description import Init, Site, Test, Weight
from initlint.source.flow import constant_matrices, layer_uses
from initlint.source.python.entries import site_of, start, value_of
from initlint.source.python.harness import fixture_name, is_among_tests, is_fixture, tests_in
from initlint.source.python.interpreter import Interpreter
from initlint.source.python.objects import Function, Instance, Scope
from initlint.source.python.outline import Block
from initlint.source.python.project import Project
from initlint.source.python.triggers import HANDLES_WEIGHTS, fills_weights
from initlint.source.python.values import ABSENT, Call, Items, Unknown, present, reachable
from initlint.thresholds.source import STEPS_PER_TEST

SET_UP = ("setUpClass", "setup_class", "setUp", "setup_method", "setup")


class Session:
    def __init__(self, project: Project, block: Block, name: str) -> None:
        self.run, self.scope = start(project, block)
        self.test = self.run.network.test = Test(name)
        self.run.budget = STEPS_PER_TEST
        self.site: Site = site_of(block)
        self.case: Any = None
        self._values: dict[str, Any] = {}
        self._scopes = [self.scope, *self._conftests(project)]

    def _conftests(self, project: Project) -> Iterator[Scope]:
        folder = os.path.dirname(self.scope.path)
        while len(folder) >= len(project.root):
            if os.path.isfile(path := os.path.join(folder, "conftest.py")):
                yield self.run.importer.module(path).scope
            folder, before = os.path.dirname(folder), folder
            if folder == before:
                break

    def _fixtures(self) -> Iterator[tuple[Block, Scope]]:
        classes = [cls.scope for cls in self.case.cls.lineage if cls.scope] if self.case else []
        for scope in classes + self._scopes:
            for block in scope.block.statements() if scope.block else ():
                if is_fixture(block):
                    yield block, scope

    def fixture(self, name: str) -> Any:
        if name not in self._values:
            self._values[name] = Unknown(name)
            found = (
                value_of(self.run, *at) for at in self._fixtures() if fixture_name(at[0]) == name
            )
            function = next(found, None) or self.run.importer.module(self.scope.path).find(
                self.run, name
            )
            if type(function) is Function and function.decorated("fixture"):
                value = self.call(function)
                is_generator = type(value) is Items and "yield" in getattr(
                    function.source, "words", ()
                )
                self._values[name] = present(value[0]) if is_generator and value else value
        return self._values[name]

    def call(self, function: Function) -> Any:
        bound = (
            self.case.bind(self.run, function, self.site)
            if function.owner and self.case
            else function
        )
        skipped = int(bound is not function)
        names = [p.name.value for p in function.parameters[skipped:] if p.default is None]
        return self.run.call(
            bound, Call(self.site, [], {name: self.fixture(name) for name in names})
        )

    def set_up(self) -> None:
        for block, _ in list(self._fixtures()):
            if "autouse" in block.decorators:
                self.fixture(fixture_name(block))
        for name in SET_UP if self.case else ():
            method = self.case.cls.find(self.run, name)
            if method is not ABSENT:
                # What `setUpClass` puts on the class, the test reads from its instance.
                self.run.call(method, Call(self.site, [self.case]))

    def close(self) -> Interpreter:
        weights = self.run.network.weights
        if not self.test.trials and all(weight.role == "array" for weight in weights):
            # With no module in sight, the model is the arrays that the test multiplies by.
            arrays = [weight for weight in weights if layer_uses(weight)]
            if len(arrays) != 1 or not _is_box_filter(arrays[0]):
                self.run.note_trial(arrays, self.site)
        self.test.trials = [
            trial
            for trial in self.test.trials
            if len(trial.inits) > 1 or not self._is_by_design(trial.inits[0])
        ]
        for init in {init for trial in self.test.trials for init in trial.inits}:
            init.site = self._site_in_test_code(init)
        return self.run

    def _is_test_code(self, site: Site) -> bool:
        return site.path == self.scope.path or is_among_tests(site.path)

    def _is_by_design(self, init: Init) -> bool:
        """A layer whose own constructor zeroes it is tested as it is meant to be."""
        return bool(init.constructors) and not self._is_test_code(init.site)

    def _site_in_test_code(self, init: Init) -> Site:
        """The library's helper does what it says; the test's call of it is the mistake."""
        sites = filter(self._is_test_code, (init.site, *reversed(init.callers)))
        return next(sites, init.site)


def _is_box_filter(array: Weight) -> bool:
    start = array.start_if("constant")
    return "kernel" in array.name.lower() and start is not None and not start.draw.is_zero


def run_tests(project: Project, owner: Block, helpers: Collection[Block]) -> Iterator[Interpreter]:
    """The tests of a definition that may meet constant weights, its own or those of `helpers`."""
    tests = tests_in(owner)
    names = {fixture_name(helper) for helper in helpers}
    # Twice, since a method may call a helper that is defined after it.
    for part in owner.children * 2 if owner.kind == "class" else ():
        if fills_weights(part.text) or not names.isdisjoint(part.words):
            names.add(fixture_name(part))
    is_shared = not names.isdisjoint(SET_UP)
    set_up_is_sound = False
    for test in tests:
        has_reason = not names.isdisjoint(test.words) or test is owner
        if has_reason or not set_up_is_sound or (is_shared and HANDLES_WEIGHTS.search(test.code)):
            run = _run_test(project, test, owner)
            # One test that meets no constant matrix clears the set-up for the others.
            set_up_is_sound |= not constant_matrices(run.network.weights)
            yield run


def _run_test(project: Project, test: Block, owner: Block) -> Interpreter:
    session = Session(project, test, test.name if owner is test else f"{owner.name}.{test.name}")
    scope = session.scope
    if owner is not test:
        cls = value_of(session.run, owner, scope)
        session.case, scope = Instance(cls, session.site), cls.scope
        session.case.is_test_case = True
    session.set_up()
    session.call(value_of(session.run, test, scope))
    return session.close()


def run_lone_fixture(project: Project, block: Block) -> Interpreter:
    """A fixture that no test in view asks for is there for tests that run what it gives."""
    session = Session(project, block, "")
    value = session.fixture(fixture_name(block))
    models = (v for v in reachable(value) if type(v) is Instance or getattr(v, "model", None))
    if model := next(models, None):
        session.run.run_unseen(model, session.site)
    return session.close()
