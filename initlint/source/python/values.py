"""The interpreter's values. Python's own constants, tuples and dicts stand for themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from initlint.source.description import Guard, Node, Site, Weight
from initlint.source.numbers import Number, stand_in
from initlint.thresholds.source import LONGEST_STRING, MOST_ALTERNATIVES

if TYPE_CHECKING:
    from initlint.source.python.run import Run

# No value at all: an argument not given, or a list item that a branch may not have added.
ABSENT: Any = object()
LEAVES = frozenset({int, float, bool, str, type(None), Number, object})


@dataclass(slots=True)
class Call:
    site: Site
    args: list[Any] = field(default_factory=list)
    keywords: dict[str, Any] = field(default_factory=dict)
    # Whether `*` or `**` of an unknown value may hold more arguments.
    open: bool = False

    def get(self, index: int | None, keyword: str = "", default: Any = None) -> Any:
        if index is not None and index < len(self.args):
            return self.args[index]
        return self.keywords.get(keyword, default)

    def with_args(self, *args: Any) -> Call:
        return Call(self.site, list(args), self.keywords, self.open)

    def on(self, receiver: Any) -> Call:
        return self.with_args(receiver, *self.args)

    @property
    def rest(self) -> Call:
        return self.with_args(*self.args[1:])

    @property
    def values(self) -> list[Any]:
        return [*self.args, *self.keywords.values()]


Handler = Callable[["Run", Call], Any]


class Value:
    """Anything that a subclass does not define gives an unknown."""

    # None where it cannot be told.
    truth: bool | None = True
    # Where a list came to hold it more than once.
    repeated_at: Site | None = None

    def attribute(self, run: Run, name: str, site: Site) -> Any:
        return Unknown(name)

    def set_attribute(self, run: Run, name: str, value: Any, site: Site) -> None:
        pass

    def method(self, run: Run, name: str, call: Call) -> Any:
        return run.call(self.attribute(run, name, call.site), call)

    def call(self, run: Run, call: Call) -> Any:
        return run.unresolved("", call)

    def item(self, run: Run, key: Any, site: Site) -> Any:
        return Unknown("item")

    def set_item(self, run: Run, key: Any, value: Any, site: Site) -> None:
        pass

    def elements(self, run: Run, site: Site) -> list[Any] | None:
        return None

    def contents(self) -> Sequence[Any]:
        """The values that it holds, for finding its weights."""
        return ()

    def build(self) -> None:
        """Do whatever part of its construction was put off."""

    def christen(self, name: str) -> None:
        """Take the name of the variable or attribute that it is assigned to."""


class Unknown(Value):
    """What the source does not say. Asking it the same thing twice gives the same answer."""

    truth = None

    def __init__(self, name: str) -> None:
        self.name = name[-LONGEST_STRING:]
        self.known: dict[Any, Any] = {}
        # What it turned out to be used as: a model, a tensor to fill, or an input.
        self.model: Value | None = None
        self.tensor: Value | None = None
        self.node: Node | None = None

    def member(self, key: Any) -> Any:
        if key not in self.known:
            self.known[key] = Unknown(f"{self.name}.{key}")
        return self.known[key]

    def contents(self) -> Sequence[Any]:
        return [self.model] if self.model else ()


class Either(Value):
    """One of several values, by the way an unknown branch went."""

    truth = None
    # For a list item that may be absent, the arms in which it was added.
    guard: Guard = ()

    def __init__(self, options: list[Any]) -> None:
        self.options = options

    def contents(self) -> Sequence[Any]:
        return self.options

    def christen(self, name: str) -> None:
        christen(self.options, name, indexed=False)


class Items(list[Any]):
    """A list. What is added to it under a later branch may or may not be there."""

    guard: Guard = ()
    name = ""
    # Whether its length is made up, and whether it lists every layer or parameter of a model.
    assumed = False
    sweeps = False


class Native(Value):
    """A library function that the interpreter has a summary of."""

    def __init__(self, handler: Handler) -> None:
        self.handler = handler

    def call(self, run: Run, call: Call) -> Any:
        return self.handler(run, call)


def options_of(value: Any) -> list[Any]:
    return value.options if type(value) is Either else [value]


def present(value: Any) -> Any:
    """A list item, supposing that it is there."""
    if type(value) is Either and any(option is ABSENT for option in value.options):
        return either(option for option in value.options if option is not ABSENT)
    return value


def either(values: Iterable[Any]) -> Any:
    distinct = {
        (type(option), option) if type(option) in (int, float, str) else id(option): option
        for value in values
        for option in options_of(value)
    }
    options = list(distinct.values())
    if len(options) == 1:
        return options[0]
    if not options or len(options) > MOST_ALTERNATIVES:
        for weight in weights_in(options):
            weight.escaped = True
        return Unknown("choice")
    return Either(options)


def plain(value: Any) -> Any:
    """A known number without its history."""
    return value.value if type(value) is Number and value.known else value


def is_literal(value: Any) -> bool:
    return value is None or type(value) in (int, float, str, bool)


def as_number(value: Any) -> Number | None:
    kind = type(value)
    if kind is Number:
        return value  # type: ignore[no-any-return]
    if kind in (int, float, bool):
        return Number(value)
    if kind is Unknown:
        return stand_in(value.name)
    if kind is Either and all(numbers := [as_number(option) for option in value.options]):
        # Spelling out the options would double the name in each round of a loop.
        return stand_in(f"choice {hash(tuple(number.value for number in numbers if number))}")
    return None


def as_size(value: Any) -> Number:
    """A length of an axis, which forgets how it was worked out."""
    number = as_number(value) or stand_in("size")
    return Number(number.value, 0, number.unknowns, number.count)


def truth(value: Any) -> bool | None:
    if type(value) is Either:
        verdicts = {truth(option) for option in value.options}
        return verdicts.pop() if len(verdicts) == 1 else None
    if isinstance(value, Value):
        return value.truth
    if type(value) is Number:
        return bool(value.value) if value.known else None
    if type(value) is Items and value and all(present(item) is not item for item in value):
        return None
    return bool(value)


def reachable(value: Any, build: bool = False) -> list[Any]:
    """The value and all that it holds, each once, in order."""
    stack, seen = [value], {}
    while stack:
        value = stack.pop()
        if type(value) in LEAVES or id(value) in seen:
            continue
        if isinstance(value, Value):
            if build:
                value.build()
            stack += reversed(value.contents())
        elif isinstance(value, (list, tuple, dict)):
            stack += reversed(value.values() if isinstance(value, dict) else value)
        seen[id(value)] = value
    return list(seen.values())


def weights_in(value: Any, build: bool = False) -> list[Weight]:
    """Without `build`, this leaves out the parts of a model that nothing has looked into yet."""
    return [found for found in reachable(value, build) if type(found) is Weight]


def christen(value: Any, name: str, indexed: bool = True) -> None:
    if isinstance(value, Value):
        value.christen(name)
    elif isinstance(value, list):
        if type(value) is Items:
            value.name = name
        for index, item in enumerate(value):
            if isinstance(item, Value):
                item.christen(f"{name}[{index}]" if indexed else name)
