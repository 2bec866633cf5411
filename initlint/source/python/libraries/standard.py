"""Python's builtins, and the parts of its standard library that model code leans on."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

from initlint.frameworks import words
from initlint.source.description import Site, Weight
from initlint.source.numbers import LOOP_INDEX, Number, calculate, stand_in
from initlint.source.python import containers
from initlint.source.python.libraries.layers import itself
from initlint.source.python.objects import Bound, Class, Function, Instance
from initlint.source.python.products import arithmetic
from initlint.source.python.run import Run
from initlint.source.python.tensors import Signal, Tensor, derive
from initlint.source.python.values import (
    ABSENT,
    Call,
    Either,
    Handler,
    Items,
    Native,
    Unknown,
    as_number,
    is_literal,
    options_of,
    plain,
    present,
    truth,
)
from initlint.thresholds.source import ASSUMED_LENGTH, MOST_ITEMS

PACKAGES = words(
    """abc argparse collections copy dataclasses enum functools itertools json logging math
    operator os pathlib pytest random re sys time tqdm typing unittest warnings"""
)
PLAIN_BASES = frozenset({"object", "ABC", "Generic", "Protocol", "NamedTuple", "Enum", "Dataset"})
# Python's types, each with the types of the interpreter's values that are instances of it.
TYPES: dict[str, tuple[type, ...]] = {
    "int": (int, bool),
    "float": (float,),
    "bool": (bool,),
    "str": (str,),
    "list": (Items, list),
    "tuple": (tuple,),
    "dict": (dict,),
}


class Type(Native):
    def __init__(self, name: str, handler: Handler) -> None:
        super().__init__(handler)
        self.name = name

    def attribute(self, run: Run, name: str, site: Site) -> Any:
        handler = MEMBERS.get(f"{self.name}.{name}")
        return Native(handler) if handler else Unknown(name)


def _unknown_test(verdicts: set[bool | None]) -> Any:
    return next(iter(verdicts)) if verdicts in ({True}, {False}) else Unknown("test")


def _isinstance(run: Run, call: Call) -> Any:
    wanted = call.get(1)
    classes = list(wanted) if isinstance(wanted, (tuple, list)) else [wanted]
    verdicts: set[bool | None] = set()
    for value in options_of(call.get(0)):
        run.class_tests += [(value, cls) for cls in classes]
        each = [_is_instance(plain(value), cls) for cls in classes]
        verdicts.add(True if True in each else None if None in each else False)
    return _unknown_test(verdicts)


def _is_instance(value: Any, cls: Any) -> bool | None:
    if type(cls) is tuple:
        each = [_is_instance(value, inner) for inner in cls]
        return True if True in each else None if None in each else False
    if type(value) is Instance:
        if type(cls) is Class:
            return cls in value.cls.lineage
        # A library's own layer is no instance of a class from elsewhere.
        return False if type(cls) is Type or not value.cls.partly_unknown else None
    if type(value) in (Unknown, Number, Either):
        return None
    if type(cls) is Type:
        return None if type(value) is Signal else type(value) in TYPES.get(cls.name, ())
    if type(cls) is Class:
        return False
    return None


def _hasattr(run: Run, call: Call) -> Any:
    name = call.get(1)

    def has(value: Any) -> bool | None:
        if type(value) is Instance and type(name) is str:
            found = value.lookup(run, name, call.site) is not ABSENT
            return found or (None if value.cls.partly_unknown else False)
        return False if value is None else None

    return _unknown_test({has(value) for value in options_of(call.get(0))})


def _getattr(run: Run, call: Call) -> Any:
    owner, name = call.get(0), call.get(1)
    if type(name) is not str:
        run.hand_over("", call, trusted=False)
        return Unknown("attribute")
    if len(call.args) > 2 and _hasattr(run, call) is False:
        return call.args[2]
    return run.attribute(owner, name, call.site)


def _setattr(run: Run, call: Call) -> None:
    name = call.get(1)
    if type(name) is not str:
        name = f"attribute{run.new_arm()}"
    run.set_attribute(call.get(0), name, call.get(2), call.site)


def _range(run: Run, call: Call) -> Any:
    ends = [containers.as_count(run, end) for end in call.args]
    if None in ends or not 0 < len(ends) < 4 or ends[2:] == [0]:
        return Unknown("range")
    counted = range(*ends)  # type: ignore[arg-type]
    assumed = not all(type(plain(end)) in (int, bool) for end in call.args)
    positions = [*counted[: MOST_ITEMS - 1], *counted[MOST_ITEMS - 1 :][-1:]]
    items = run.items(Number(n, LOOP_INDEX) for n in positions or [0] * assumed)
    items.assumed = assumed
    return items


def _len(run: Run, call: Call) -> Any:
    value = call.get(0)
    if type(value) is Unknown:
        length = stand_in(f"len({value.name})", ASSUMED_LENGTH)
        run.counted |= length.unknowns
        return length
    if type(value) is Tensor and value.shape:
        return value.shape[0]
    if not isinstance(value, (str, list, tuple, dict, Instance)):
        return Unknown("length")
    items = run.elements(value, call.site)
    if items.assumed or any(present(item) is not item for item in items):
        length = stand_in(f"len({items.name})", len(items))
        run.counted |= length.unknowns
        return length
    return len(items)


def _listing(rearrange: Callable[[Run, Call, list[Items]], Any], sources: int = 1) -> Handler:
    """A function of its first `sources` arguments as lists, which keeps what is known of them."""

    def handler(run: Run, call: Call) -> Items:
        lists = [run.elements(value, call.site) for value in call.args[:sources]]
        made = run.items(rearrange(run, call, lists) if lists else ())
        made.assumed = bool(lists) and all(items.assumed for items in lists)
        made.sweeps = any(items.sweeps for items in lists)
        return made

    return handler


def _row(run: Run, *cells: Any) -> Any:
    row = tuple(map(present, cells))
    return row if all(a is b for a, b in zip(row, cells, strict=True)) else Either([row, ABSENT])


def _enumerate(run: Run, call: Call, lists: list[Items]) -> Any:
    start = containers.as_count(run, call.get(1, "start", 0)) or 0
    return (_row(run, Number(n, LOOP_INDEX), item) for n, item in enumerate(lists[0], start))


def _zip(run: Run, call: Call, lists: list[Items]) -> Any:
    # A made-up list must not cut a real one short.
    real = [len(items) for items in lists if not items.assumed]
    return (
        _row(run, *(items[n] if n < len(items) else Unknown("item") for items in lists))
        for n in range(min(real or map(len, lists)))
    )


def _map(run: Run, call: Call) -> Any:
    rows = _listing(_zip, MOST_ITEMS)(run, call.rest)
    return run.items(run.call(call.get(0), Call(call.site, list(present(row)))) for row in rows)


def _filter(run: Run, call: Call) -> Any:
    kept, source = run.items(), run.elements(call.get(1), call.site)
    kept.sweeps = source.sweeps
    for item in map(present, source):
        verdict = truth(run.call(call.get(0), Call(call.site, [item])) if call.get(0) else item)
        if verdict is not False:
            kept.append(item if verdict else Either([item, ABSENT]))
    return kept


def _quantifier(settles: bool) -> Handler:
    def handler(run: Run, call: Call) -> Any:
        items = run.elements(call.get(0), call.site)
        verdicts = {truth(item) for item in items}
        if settles in verdicts and not items.assumed:
            return settles
        return Unknown("test") if None in verdicts or items.assumed else not settles

    return handler


def fold(symbol: str, start: Any = None) -> Handler:
    def handler(run: Run, call: Call) -> Any:
        items = (
            call.args
            if len(call.args) > 1 and start is None
            else run.elements(call.get(0), call.site)
        )
        values = [*([] if start is None else [start]), *map(present, items)]
        if not values or any(isinstance(value, (str, list, tuple)) for value in values):
            return run.unresolved(symbol, call, trusted=True)
        return reduce(lambda a, b: arithmetic(run, symbol, a, b, call.site), values)

    return handler


def _same_number(convert: Callable[[float], float]) -> Handler:
    def handler(run: Run, call: Call) -> Any:
        value = call.get(0)
        if type(value) in (Tensor, Signal, Unknown):
            return value
        number = as_number(value)
        if number is None or len(call.args) > 1:
            return Unknown("number")
        return Number(convert(number.value), number.marks) if number.known else number

    return handler


def _sqrt(run: Run, call: Call) -> Any:
    number = as_number(call.get(0))
    return (number and calculate("**", number, Number(0.5))) or Unknown("root")


def _dict(run: Run, call: Call) -> Any:
    table: dict[Any, Any] = {}
    for part in (*call.args[:1], call.keywords):
        containers.merge(run, table, part)
    return table


def _from_keys(run: Run, call: Call) -> Any:
    return {containers.key_of(key): call.get(1) for key in run.elements(call.get(0), call.site)}


def _repeat(run: Run, call: Call) -> Any:
    times = call.get(1, "times", Unknown("times"))
    return containers.combine(run, "*", run.items(call.args[:1]), times, call.site)


def _reduce(run: Run, call: Call) -> Any:
    values = [*call.args[2:], *map(present, run.elements(call.get(1), call.site))]
    return reduce(lambda *pair: run.call(call.get(0), call.with_args(*pair)), values or [None])


def _type(run: Run, call: Call) -> Any:
    return run.spread(call.get(0), lambda v: v.cls if type(v) is Instance else Unknown("type"))


def _str(run: Run, call: Call) -> Any:
    value = plain(call.get(0))
    return str(value) if is_literal(value) else Unknown("text")


def _next(run: Run, call: Call) -> Any:
    items = run.elements(call.get(0), call.site)
    return present(items[0]) if items else Unknown("item")


def _deepcopy(run: Run, call: Call) -> Any:
    copies: dict[int, Any] = {}

    def duplicate(value: Any) -> Any:
        if id(value) in copies:
            return copies[id(value)]
        made = value
        if type(value) is Instance:
            value.build()
            made = copies[id(value)] = copy.copy(value)
            run.instances.append(made)
            run.steps += 1
            made.names, made.has_run = [], False
            made.attrs, made.parts = duplicate(value.attrs), duplicate(value.parts)
        elif type(value) is Tensor:
            made = Tensor(duplicate(value.weight), value.shape)
        elif type(value) is Weight:
            made = replace(value, inits=[replace(init) for init in value.inits], uses=[])
            made.bias = duplicate(value.bias)
            run.network.weights.append(made)
            run.progress += 1
        elif type(value) is Either:
            made = Either([duplicate(option) for option in value.options])
        elif type(value) is dict:
            made = {key: duplicate(item) for key, item in value.items()}
        elif type(value) is Items:
            made = run.items(map(duplicate, value))
        copies[id(value)] = made
        return made

    original = call.get(0)
    if type(original) is Tensor:
        return derive(run, original, call.site, same_values=True)
    return duplicate(original)


def _field(run: Run, call: Call) -> Any:
    if factory := call.keywords.get("default_factory"):
        return run.call(factory, Call(call.site))
    return call.keywords.get("default", Unknown("field"))


def _callable(run: Run, call: Call) -> Any:
    value = call.get(0)
    if is_literal(value):
        return False
    return True if type(value) in (Function, Bound, Class, Native) else Unknown("test")


_same_items = _listing(lambda run, call, lists: lists[0])
BUILTINS: dict[str, Native] = {
    name: Type(name, handler) if name in TYPES else Native(handler)
    for name, handler in {
        "isinstance": _isinstance,
        "hasattr": _hasattr,
        "getattr": _getattr,
        "setattr": _setattr,
        "range": _range,
        "len": _len,
        "enumerate": _listing(_enumerate),
        "zip": _listing(_zip, MOST_ITEMS),
        "reversed": _listing(lambda run, call, lists: lists[0][::-1]),
        **dict.fromkeys(("list", "sorted", "set", "iter"), _same_items),
        "tuple": lambda run, call: tuple(_same_items(run, call)),
        "dict": _dict,
        "map": _map,
        "filter": _filter,
        "any": _quantifier(settles=True),
        "all": _quantifier(settles=False),
        "sum": fold("+", 0),
        "max": fold("max"),
        "min": fold("min"),
        "int": _same_number(int),
        "round": _same_number(round),
        "float": _same_number(float),
        "abs": _same_number(abs),
        "pow": fold("**"),
        "bool": itself,
        "str": _str,
        "type": _type,
        "next": _next,
        "callable": _callable,
        "staticmethod": itself,
        **dict.fromkeys(("print", "id", "repr"), lambda run, call: Unknown("text")),
    }.items()
}

MEMBERS: dict[str, Handler] = {
    "math.sqrt": _sqrt,
    "math.pow": fold("**"),
    "math.prod": fold("*", 1),
    "math.ceil": _same_number(math.ceil),
    "math.floor": _same_number(math.floor),
    "copy.deepcopy": _deepcopy,
    "copy.copy": itself,
    "tqdm.tqdm": itself,
    "typing.cast": lambda run, call: call.get(1),
    "collections.OrderedDict": _dict,
    "dict.fromkeys": _from_keys,
    "dataclasses.field": _field,
    "functools.reduce": _reduce,
    "itertools.repeat": _repeat,
    "functools.partial": lambda run, call: Bound(call.get(0), call.args[1:], call.keywords),
    "itertools.chain": _listing(lambda run, call, lists: [i for x in lists for i in x], MOST_ITEMS),
    "itertools.pairwise": _listing(lambda run, call, x: zip(x[0], x[0][1:], strict=False)),
    "pytest.approx": itself,
}


def member(path: list[str]) -> Any:
    handler = MEMBERS.get(".".join(path))
    return Native(handler) if handler else ABSENT
