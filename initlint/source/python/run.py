"""The state of building and running one model, and how unknown branches act on it."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from time import thread_time
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from initlint.source.description import (
    LOADED,
    UNKNOWN,
    Draw,
    Guard,
    Init,
    Network,
    Node,
    Site,
    Sweep,
    Weight,
    trial_of,
)
from initlint.source.python.values import (
    ABSENT,
    Call,
    Either,
    Items,
    Value,
    christen,
    either,
    options_of,
    weights_in,
)
from initlint.thresholds.source import ARMS_PER_CLOCK_READING, SECONDS_PER_MODEL

if TYPE_CHECKING:
    from initlint.source.python.objects import Function, Instance, Scope
    from initlint.source.python.outline import Block

T = TypeVar("T")
Table = dict[Any, Any]
# The tables written since a branch began, by their identity and key, with what they held.
Journal = dict[tuple[int, Any], tuple[Table, Any]]
# Unresolved code with such a name is taken to write the weights that it is given.
LOADS = re.compile(r"(?:^|_)(?:load|restore|resume)(?!er|.*hook)")
WRITES = re.compile(
    r"init|reset|fill|copy|assign|broadcast|scatter|recv|xavier|glorot|kaiming|(?<!_norm)(?<!_value)_$"
    r"|pretrained|ckpt|set_\w*(?:state|weight|param)",
    re.IGNORECASE,
)


class Whereabouts(NamedTuple):
    guard: Guard
    callers: tuple[Site, ...]
    constructors: tuple[Site, ...]
    sweep: Sweep | None


class Run(ABC):
    """Values call back into the interpreter through the abstract methods."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.guard: Guard = ()
        self.callers: tuple[Site, ...] = ()
        self.constructors: tuple[Site, ...] = ()
        self.sweep: Sweep | None = None
        self.instances: list[Instance] = []
        # The functions and classes that ran.
        self.entered: set[Block] = set()
        # The classes that this run is about, which are built even if nothing looks into them.
        self.focus: Collection[Block] = ()
        self.in_module = False
        self.steps = 0
        # Grows whenever a new weight is met, which tells a loop that it is getting somewhere.
        self.progress = 0
        # The unknowns that set the length of a loop or a list.
        self.counted: set[str] = set()
        # The classes that the test being evaluated asked about, each with the value in question.
        self.class_tests: list[tuple[Any, Any]] = []
        # Set by a handler that knows better than the flow whether a model is being run.
        self.runs_model: bool | None = None
        self._journal: Journal | None = None
        # For each arm, the first arm of its branch.
        self._forks: list[int] = []
        self._observing = False
        self._deadline = thread_time() + SECONDS_PER_MODEL

    @abstractmethod
    def call(self, callee: Any, arguments: Call) -> Any: ...

    @abstractmethod
    def method(self, receiver: Any, name: str, arguments: Call) -> Any: ...

    @abstractmethod
    def attribute(self, value: Any, name: str, site: Site) -> Any: ...

    @abstractmethod
    def set_attribute(self, target: Any, name: str, value: Any, site: Site) -> None: ...

    @abstractmethod
    def elements(self, value: Any, site: Site) -> Items:
        """What iterating gives; a few unknowns if that cannot be told."""

    @abstractmethod
    def unresolved(self, name: str, arguments: Call, trusted: bool = False) -> Any:
        """Call code that we cannot see. `trusted` code writes weights only if its name says so."""

    @abstractmethod
    def invoke(self, function: Function, call: Call) -> Any: ...

    @abstractmethod
    def define(self, block: Block, scope: Scope, wanted: str | None = None) -> None:
        """Execute one statement of a module or a class body. An import binds only `wanted`."""

    def store(self, table: Table, key: Any, value: Any) -> None:
        if self._journal is not None:
            self._journal.setdefault((id(table), key), (table, table.get(key, ABSENT)))
        table[key] = value

    def may_defer(self, block: Block) -> bool:
        return block not in self.focus and not self.network.test

    def as_if(self, where: Whereabouts, action: Callable[[], object], is_late: bool) -> None:
        """Do `action` at `where`. Work that `is_late` belongs to no branch that is now open."""
        saved = self.guard, self.callers, self.constructors, self.sweep, self._journal
        self.guard, self.callers, self.constructors, self.sweep = where
        self._journal = None if is_late else self._journal
        self.unobserved(action)
        self.guard, self.callers, self.constructors, self.sweep, self._journal = saved

    def new_arm(self, beside: int | None = None) -> int:
        arm = len(self._forks)
        if arm % ARMS_PER_CLOCK_READING == 0 and thread_time() > self._deadline:
            raise TimeoutError
        self._forks.append(arm if beside is None else self._forks[beside])
        return arm

    def are_alternatives(self, first: Any, second: Any) -> bool:
        """Whether two list items were added in different arms of one branch."""
        if type(first) is not Either or type(second) is not Either:
            return False
        pairs = product(first.guard, second.guard)
        return any(a != b and self._forks[a] == self._forks[b] for a, b in pairs)

    def branch(
        self,
        arms: Sequence[Callable[[], T]],
        forgets: Callable[[T, Table], bool] | None = None,
    ) -> list[T]:
        """Run each arm from the same state, then merge their writes, bar those it `forgets`."""
        outer_guard, outer_journal = self.guard, self._journal
        before: Journal = {}
        results, writes, taken = [], [], None
        for arm in arms:
            journal: Journal = {}
            taken = self.new_arm(beside=taken)
            self._journal, self.guard = journal, (*outer_guard, taken)
            results.append(arm())
            writes.append(
                {slot: table.get(slot[1], ABSENT) for slot, (table, _) in journal.items()}
            )
            for (_, key), (table, old) in journal.items():
                if old is ABSENT:
                    table.pop(key, None)
                else:
                    table[key] = old
            before |= journal
        self.guard, self._journal = outer_guard, outer_journal
        for slot, (table, old) in before.items():
            values = [
                value
                for result, written in zip(results, writes, strict=True)
                if not (forgets and forgets(result, table))
                and (value := written.get(slot, old)) is not ABSENT
            ]
            if values:
                self.store(table, slot[1], self.join(values))
        return results

    def join(self, values: list[Any]) -> Any:
        return either(values)

    def spread(self, value: Any, action: Callable[[Any], Any]) -> Any:
        """Apply `action` to whatever `value` may be. Code does not act on a None."""
        options = [o for o in options_of(value) if o is not None and o is not ABSENT] or [None]
        if len(options) == 1:
            return action(options[0])
        return self.join(self.branch([partial(action, option) for option in options]))

    def items(self, values: Iterable[Any] = ()) -> Items:
        made = Items(values)
        made.guard = self.guard
        return made

    def append(self, items: Items, value: Any, site: Site) -> None:
        if isinstance(value, Value):
            if items.name:
                christen(value, f"{items.name}[{len(items)}]")
            if any(value is item for item in items):
                value.repeated_at = value.repeated_at or site
        if items.guard[: len(self.guard)] != self.guard:
            guard = (*self.guard, *(value.guard if type(value) is Either else ()))
            if type(value := either([value, ABSENT])) is Either:
                value.guard = guard
        items.append(value)

    def add_weight(self, weight: Weight, draw: Draw, **details: Any) -> Weight:
        self.network.weights.append(weight)
        self.record(weight, draw, details.pop("site", weight.site), **details)
        return weight

    def record(self, weight: Weight, draw: Draw, site: Site, **details: Any) -> None:
        if (
            weight.uses
            and draw is UNKNOWN
            and not self.network.test
            and not weight.start_if("empty")
        ):
            # An update of a weight that has run is training.
            return
        if weight.role != "array" and all(init.site != site for init in weight.inits):
            self.progress += 1
        init = Init(draw, site, self.guard, self.callers, self.constructors, **details)
        init.sweep = self.sweep
        weight.write(init)
        if weight.copy_of:
            weight.copy_of.escaped = True

    def note_use(self, node: Node) -> Node:
        if node.weight and len(node.weight.uses) == 1:
            self.progress += 1
        return node

    def hand_over(self, name: str, call: Call, trusted: bool) -> None:
        """Allow for what unseen code may do to the weights among its arguments."""
        draw = LOADED if LOADS.search(name) else UNKNOWN if WRITES.search(name) else None
        if trusted and draw is None:
            call = Call(call.site, [value for value in call.values if not hasattr(value, "cls")])
        # What is built later would miss the call, so a model that may be filled is built now.
        for weight in weights_in(call.values, build=bool(draw or self.constructors)):
            if weight.inits:
                weight.inits[-1].read = True
            if draw and "save" not in name:
                self.record(weight, draw, call.site, in_place=True)
            weight.escaped |= not trusted

    def observe(self, model: Any, site: Site, action: Callable[[], T]) -> T:
        """Do `action` for a test, noting whether it runs a model of constant weights."""
        test = self.network.test
        if test is None or self._observing:
            return action()
        before = {weight: len(weight.uses) for weight in self.network.weights}
        starts = {weight: weight.start_if("constant") for weight in before}
        self._observing, self.runs_model = True, None
        try:
            result = action()
        finally:
            self._observing = False
        used = [w for w in self.network.weights if len(w.uses) > before.get(w, 0)]
        if used if self.runs_model is None else self.runs_model:
            self.note_trial(weights_in(model) + used, site, starts)
        return result

    def note_trial(
        self, weights: list[Weight], site: Site, starts: Mapping[Weight, Init | None] = {}
    ) -> None:
        test = self.network.test
        if test and (trial := trial_of(weights, site, starts)):
            test.trials.append(trial)
        elif test:
            test.in_sound_models.update(filter(None, map(starts.get, weights)))

    def run_unseen(self, model: Any, site: Site) -> None:
        """Note that a model runs, in code that we do not follow."""
        self.observe(model, site, lambda: setattr(self, "runs_model", True))

    def unobserved(self, action: Callable[[], T]) -> T:
        """Do `action`, which may call layers but does not run a model."""
        observing, self._observing = self._observing, True
        try:
            return action()
        finally:
            self._observing = observing
