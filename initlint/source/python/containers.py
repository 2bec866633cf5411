"""Strings, lists, tuples and dicts."""

from __future__ import annotations

from typing import Any

from initlint.frameworks import words
from initlint.source.description import Site
from initlint.source.numbers import Number
from initlint.source.python.run import Run
from initlint.source.python.tensors import Tensor
from initlint.source.python.values import (
    ABSENT,
    Call,
    Items,
    Unknown,
    Value,
    as_number,
    christen,
    is_literal,
    plain,
    present,
    weights_in,
)
from initlint.thresholds.source import LONGEST_STRING, MOST_ITEMS

STRING_METHODS = words(
    """lower upper strip lstrip rstrip startswith endswith find rfind count split rsplit partition
    rpartition removeprefix removesuffix isdigit capitalize title"""
)


def as_count(run: Run, value: Any) -> int | None:
    """An index or a length. From here on, the unknowns in it stand for small counts."""
    number = as_number(value)
    if number is None:
        return None
    run.counted |= number.unknowns
    return int(number.count)


def key_of(value: Any) -> Any:
    """What a dict files `value` under."""
    value = plain(value)
    return Unknown("key") if isinstance(value, (list, dict, tuple, slice)) else value


def index(run: Run, container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        key = key_of(key)
        if key in container:
            return container[key]
        return run.join(list(container.values())) if not is_literal(key) else Unknown("item")
    if type(key) is slice:
        ends = [
            None if end is None else as_count(run, end) for end in (key.start, key.stop, key.step)
        ]
        part = container[slice(*ends)] if ends[2] != 0 else container
        return run.items(part) if isinstance(part, list) else part
    if type(key) is Unknown:
        return Unknown("item") if type(container) is str else run.join([*map(present, container)])
    position = as_count(run, key)
    if position is None or not -len(container) <= position < len(container):
        return Unknown("item")
    return present(container[position])


def set_index(run: Run, container: Any, key: Any, value: Any) -> None:
    if type(value) is Tensor:
        value.mark_read()
    if isinstance(container, dict):
        if type(key) is str:
            christen(value, key)
        run.store(container, key_of(key), value)
    elif isinstance(container, list):
        position = plain(key)
        if type(position) is int and -len(container) <= position < len(container):
            container[position] = value
            christen(value, f"{getattr(container, 'name', '')}[{position}]")


def combine(run: Run, symbol: str, left: Any, right: Any, site: Site) -> Any:
    """An operator with a string, a list or a tuple on one side."""
    if type(left) is str or type(right) is str:
        if symbol == "+" and type(left) is type(right):
            return bounded(left + right)
        parts = right if type(right) is tuple else (right,)
        if symbol == "%" and type(left) is str:
            return _substituted(left.replace("%d", "{}").replace("%s", "{}"), parts)
        return Unknown("text")
    sequence, other = (left, right) if isinstance(left, (list, tuple)) else (right, left)
    if symbol == "+":
        items = run.items([*run.elements(left, site), *run.elements(right, site)][:MOST_ITEMS])
    elif symbol == "*" and (count := as_count(run, other)) is not None:
        if type(plain(other)) is not int:
            count, run.network.exact_depth = max(count, 2), False
        items = run.items((list(sequence) * min(count, MOST_ITEMS))[:MOST_ITEMS])
        for item in sequence:
            if isinstance(item, Value) and count > 1:
                item.repeated_at = site
    else:
        return Unknown("result")
    return tuple(items) if type(sequence) is tuple else items


def bounded(text: str) -> str | Unknown:
    return text if len(text) <= LONGEST_STRING else Unknown("text")


def _substituted(template: str, values: Any) -> str | Unknown:
    pieces = template.split("{}")
    values = [plain(value) for value in values]
    if len(pieces) != len(values) + 1 or not all(map(is_literal, values)):
        return Unknown("text")
    return bounded("".join(f"{a}{b}" for a, b in zip(pieces, [*values, ""], strict=True)))


def method(run: Run, container: Any, name: str, call: Call) -> Any:
    if type(container) is str:
        return _string_method(run, container, name, call)
    if isinstance(container, dict):
        return _dict_method(run, container, name, call)
    if type(container) is Items:
        return list_method(run, container, name, call)
    return Unknown(name)


def _string_method(run: Run, text: str, name: str, call: Call) -> Any:
    if name == "format":
        return _substituted(text, call.args)
    args = [plain(arg) for arg in call.args]
    if args:
        run.class_tests.append((text, args[0]))
    if name in STRING_METHODS or (name == "replace" and len(text) * len(str(args)) < 1e5):
        try:
            result = getattr(text, name)(*args)
        except (TypeError, ValueError):
            return Unknown(name)
        if type(result) is str:
            return bounded(result)
        return run.items(result) if type(result) is list else result
    return Unknown(name)


def list_method(run: Run, items: Items, name: str, call: Call) -> Any:
    first = call.get(0)
    if name in ("append", "add", "extend"):
        added = run.elements(first, call.site) if name == "extend" else [first]
        for value in list(added)[: max(MOST_ITEMS - len(items), 1)]:
            run.append(items, value, call.site)
            if type(value) is Tensor:
                value.mark_read()
    elif name == "insert" and (position := as_count(run, first)) is not None:
        run.append(items, call.get(1), call.site)
        items.insert(position, items.pop())
    elif name == "pop":
        position = as_count(run, call.get(0, default=-1))
        fits = position is not None and -len(items) <= position < len(items)
        return present(items.pop(position or 0)) if fits else Unknown("item")
    elif name == "reverse":
        items.reverse()
    elif name == "copy":
        return run.items(items)
    else:
        return Unknown(name)
    return None


def _dict_method(run: Run, table: dict[Any, Any], name: str, call: Call) -> Any:
    key = key_of(call.get(0))
    if name in ("items", "keys", "values"):
        listed = run.items(getattr(table, name)())
        listed.sweeps = bool(weights_in(table))
        return listed
    if name in ("get", "pop", "setdefault"):
        if key in table:
            return table.pop(key) if name == "pop" else table[key]
        if name == "setdefault":
            run.store(table, key, call.get(1))
        has_unknown_keys = not all(map(is_literal, table))
        if not is_literal(key) or has_unknown_keys:
            return run.join([*table.values(), call.get(1)])
        return call.get(1)
    if name == "update":
        for other in (call.get(0, default={}), call.keywords):
            merge(run, table, other)
        return None
    return dict(table) if name == "copy" else Unknown(name)


def merge(run: Run, table: dict[Any, Any], other: Any) -> None:
    """An unknown mapping leaves an unknown key, so that nothing is taken to be missing."""
    pairs = other.items() if isinstance(other, dict) else other
    if not isinstance(other, (dict, list, tuple)):
        pairs = [(Unknown("key"), Unknown("value"))]
    for pair in list(pairs):
        pair = present(pair)
        if isinstance(pair, (list, tuple)) and len(pair) == 2:
            set_index(run, table, *pair)


def contains(container: Any, value: Any) -> bool | None:
    value = plain(value)
    if type(container) is str:
        return value in container if type(value) is str else None
    if not isinstance(container, (list, tuple, dict)) or len(container) > MOST_ITEMS:
        return None
    if type(value) is Unknown:
        return None if container else False
    verdicts = [equal(value, item) for item in container]
    return True if True in verdicts else None if None in verdicts else False


def equal(left: Any, right: Any) -> bool | None:
    left, right = plain(left), plain(right)
    if is_literal(left) and is_literal(right):
        return bool(left == right)
    if left is ABSENT or right is ABSENT:
        return False
    for value in (left, right):
        unsure = value.truth is None if isinstance(value, Value) else type(value) is Number
        if unsure:
            return None
    if isinstance(left, (list, tuple, dict)) and isinstance(right, (list, tuple, dict)):
        return None
    return left is right
