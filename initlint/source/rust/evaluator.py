"""Evaluating the functions of one Rust file. Every branch runs, and a loop runs twice."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from tree_sitter import Node as Syntax

from initlint.frameworks import candle as facts
from initlint.source.description import UNRESOLVED, Network, Node, Site, Weight, trial_of
from initlint.source.flow import upstream
from initlint.source.numbers import Number, calculate, stand_in
from initlint.source.rust.candle import (
    Builder,
    Candle,
    Layer,
    Struct,
    as_node,
    combine,
    constant,
    held_by,
    hint,
)
from initlint.source.rust.syntax import Function, Place, RustFile, text_of
from initlint.thresholds.source import ASSUMED_COUNT, CALL_DEPTH, STEPS_PER_MODEL

Variables = dict[str, Any]
NUMBER = re.compile(r"\d[\d.]*(?:e[-+]?\d+)?")
# Functions that take a model without running it.
BOOKKEEPING = re.compile(r"save|load|count|param|drop|new|from")
GENERICS = re.compile(r"(?:::)?<.*>|\s+", re.DOTALL)


class Closure(NamedTuple):
    node: Syntax
    variables: Variables


class Evaluator:
    def __init__(self, file: RustFile, network: Network) -> None:
        self.file, self.network, self.candle = file, network, Candle(network)
        self.entered: set[Function] = set()
        self.structs: list[Struct] = []
        self._active: list[Function] = []
        self._steps = 0
        self._in_model = False

    def place(self, node: Syntax) -> Place:
        return Place(self.file, node.start_byte, node.end_byte)

    def find(self, owner: str, name: str) -> Function | None:
        return next((f for f in self.file.functions if (f.owner, f.name) == (owner, name)), None)

    def invoke(self, function: Function, args: list[Any]) -> Any:
        if function in self._active or len(self._active) > CALL_DEPTH:
            return None
        variables: Variables = {"Self": function.owner}
        declared = function.node.child_by_field_name("parameters")
        parameters = (
            [p for p in declared.named_children if "parameter" in p.type] if declared else []
        )
        for position, parameter in enumerate(parameters):
            pattern = parameter.child_by_field_name("pattern") or parameter.named_children[-1]
            is_size = text_of(parameter.child_by_field_name("type")) == "usize"
            unknown = stand_in(text_of(pattern)) if is_size else None
            self._bind(pattern, args[position] if position < len(args) else unknown, variables)
        self.entered.add(function)
        self._active.append(function)
        result = self._field(function.node, "body", variables)
        self._active.pop()
        return variables.get("return") if result is None else result

    def _bind(self, pattern: Syntax, value: Any, variables: Variables) -> None:
        if pattern.type in ("identifier", "self"):
            variables[text_of(pattern)] = value
            if isinstance(value, (Weight, Layer)):
                _name(value, text_of(pattern))
        elif pattern.type == "tuple_pattern":
            values = value if isinstance(value, list) else []
            for position, part in enumerate(pattern.named_children):
                self._bind(part, values[position] if position < len(values) else None, variables)
        elif pattern.named_children:
            self._bind(pattern.named_children[-1], value, variables)

    def _field(self, node: Syntax, name: str, variables: Variables) -> Any:
        child = node.child_by_field_name(name)
        return child and self.evaluate(child, variables)

    def evaluate(self, node: Syntax, variables: Variables) -> Any:
        self._steps += 1
        if self._steps > 10 * STEPS_PER_MODEL:
            self.network.calls_cut_short = 1
            return None
        if handler := getattr(self, f"_on_{node.type}", None):
            return handler(node, variables)
        if node.type.endswith(("_item", "comment", "string_literal")):
            return None
        # Blocks, branches, `?`, `&` and the like give the last value that is known.
        values = [self.evaluate(child, variables) for child in node.named_children]
        if node.type in ("tuple_expression", "array_expression"):
            return values
        if node.type == "expression_statement" and text_of(node).endswith(";"):
            return None
        return next((value for value in reversed(values) if value is not None), None)

    def _path(self, node: Syntax, variables: Variables) -> list[str]:
        path = GENERICS.sub("", text_of(node)).split("::")
        for _ in range(CALL_DEPTH):
            meaning = self.file.declarations.get(path[0])
            if meaning is None or not meaning.type.endswith(("identifier", "type")):
                break
            path = GENERICS.sub("", text_of(meaning)).split("::") + path[1:]
        return [variables.get("Self", "") if part == "Self" else part for part in path]

    def _on_identifier(self, node: Syntax, variables: Variables) -> Any:
        name = text_of(node)
        if name in variables:
            return variables[name]
        declared = self.file.declarations.get(name)
        if declared and declared.parent and declared.parent.type == "const_item":
            return self.evaluate(declared, {name: None})
        return constant(self._path(node, variables))

    _on_self = _on_scoped_identifier = _on_identifier

    def _on_integer_literal(self, node: Syntax, variables: Variables) -> Any:
        match = NUMBER.match(text_of(node).replace("_", ""))
        return match and Number(float(match[0]))

    _on_float_literal = _on_integer_literal

    def _on_unary_expression(self, node: Syntax, variables: Variables) -> Any:
        value = self.evaluate(node.named_children[-1], variables)
        return (
            value.times(-1) if isinstance(value, Number) and node.children[0].type == "-" else value
        )

    def _on_type_cast_expression(self, node: Syntax, variables: Variables) -> Any:
        return self._field(node, "value", variables)

    def _on_binary_expression(self, node: Syntax, variables: Variables) -> Any:
        left, right = (self._field(node, side, variables) for side in ("left", "right"))
        symbol = text_of(node.child_by_field_name("operator"))
        if isinstance(left, Number) and isinstance(right, Number):
            return calculate(symbol, left, right)
        signal, other = (left, right) if isinstance(left, Node) else (right, left)
        if isinstance(signal, Node) and symbol in ("+", "-", "*", "/"):
            return combine(symbol, signal, other, self.place(node))
        return None

    def _on_let_declaration(self, node: Syntax, variables: Variables) -> None:
        if pattern := node.child_by_field_name("pattern"):
            self._bind(pattern, self._field(node, "value", variables), variables)

    _on_let_condition = _on_let_declaration

    def _on_assignment_expression(self, node: Syntax, variables: Variables) -> None:
        variables[text_of(node.child_by_field_name("left"))] = self._field(node, "right", variables)

    def _on_return_expression(self, node: Syntax, variables: Variables) -> None:
        for child in node.named_children:
            variables["return"] = self.evaluate(child, variables)

    def _on_for_expression(self, node: Syntax, variables: Variables) -> None:
        items, pattern = self._field(node, "value", variables), node.child_by_field_name("pattern")
        for item in list(items) if isinstance(items, list) else [None]:
            if pattern:
                self._bind(pattern, item, variables)
            self._field(node, "body", variables)

    def _on_range_expression(self, node: Syntax, variables: Variables) -> Any:
        return [None] * ASSUMED_COUNT

    def _on_closure_expression(self, node: Syntax, variables: Variables) -> Any:
        return Closure(node, dict(variables))

    def _call_closure(self, closure: Closure, args: list[Any]) -> Any:
        inner, declared = dict(closure.variables), closure.node.child_by_field_name("parameters")
        for pattern, value in zip(declared.named_children if declared else [], args, strict=False):
            self._bind(pattern.child_by_field_name("pattern") or pattern, value, inner)
        return self._field(closure.node, "body", inner)

    def _on_field_expression(self, node: Syntax, variables: Variables) -> Any:
        owner, name = (
            self._field(node, "value", variables),
            text_of(node.child_by_field_name("field")),
        )
        if isinstance(owner, list) and name.isdigit():
            return owner[int(name)] if int(name) < len(owner) else None
        return owner.fields.get(name) if isinstance(owner, Struct) else None

    def _on_struct_expression(self, node: Syntax, variables: Variables) -> Any:
        named, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        fields = {}
        for entry in body.named_children if body else ():
            if entry.type.endswith("field_initializer") and entry.named_children:
                name = text_of(entry.named_children[0])
                fields[name] = self.evaluate(entry.named_children[-1], variables)
                _name(fields[name], name)
        path = self._path(named, variables) if named else [""]
        if "Init" in path[:-1]:
            return hint(path[-1], fields)
        self.structs.append(Struct(path[-1], fields))
        return self.structs[-1]

    def _on_macro_invocation(self, node: Syntax, variables: Variables) -> Any:
        parts = self.file.macro_arguments(node.named_children[-1])
        values = [self.evaluate(part, variables) for part in parts]
        result = values[0] if values else None
        name, test = text_of(node.child_by_field_name("macro")), self.network.test
        if test and name == "assert_eq" and isinstance(result, list) and len(result) > 1:
            test.checks_by_hand |= _from_model(result[0]) != _from_model(result[1])
        return (result if isinstance(result, list) else []) if name == "vec" else None

    def _on_call_expression(self, node: Syntax, variables: Variables) -> Any:
        target, listed = node.child_by_field_name("function"), node.child_by_field_name("arguments")
        if target and target.type == "generic_function":
            target = target.child_by_field_name("function")
        if target is None or listed is None:
            return None
        is_method = target.type == "field_expression"
        receiver = self._field(target, "value", variables) if is_method else None
        args = [
            self.evaluate(a, variables) for a in listed.named_children if "comment" not in a.type
        ]
        site = self.place(node)
        if is_method:
            return self.method(receiver, text_of(target.child_by_field_name("field")), args, site)
        path = self._path(target, variables)
        if isinstance(closure := variables.get(path[0]), Closure):
            return self._call_closure(closure, args)
        if path[-1] in ("Ok", "Some") or path[-2:] in (["Box", "new"], ["Arc", "new"]):
            return args[0] if args else None
        if path[0] == "Vec":
            return []
        owner = path[-2] if len(path) > 1 and path[-2] not in ("super", "crate", "self") else ""
        if function := self.find(owner, path[-1]):
            return self.invoke(function, args)
        if any(isinstance(arg, Struct) for arg in args) and not BOOKKEEPING.search(path[-1]):
            self.note_run(held_by(args), site)
        return self.candle.function(path, args, site)

    def method(self, receiver: Any, name: str, args: list[Any], site: Site) -> Any:
        first = args[0] if args else None
        if self.network.test and name in ("backward_step", "step"):
            self.network.test.trains = True
        if name in facts.SAME_VALUE:
            return receiver
        if name in ("apply", "apply_t") and first is not None:
            return self.method(first, "forward", [receiver], site)
        if isinstance(receiver, Builder):
            return self.candle.builder_method(receiver, name, args, site)
        if isinstance(receiver, Number):
            return calculate("**", receiver, Number(0.5)) if name == "sqrt" else None
        if isinstance(receiver, list) and not name.startswith("forward"):
            return self._list_method(receiver, name, first)
        if isinstance(receiver, Weight) and name == "t":
            # From here on it is known by the layout in which it is used.
            receiver.shape = receiver.shape and receiver.shape[::-1]
            return receiver
        if isinstance(receiver, (Layer, Struct, list)):
            return self._run_model(receiver, name, args, site)
        if isinstance(first, Closure):
            return self._call_closure(first, [receiver])
        if name in ("dims", "shape", "dims1", "dims2", "dims3", "dims4", "dim", "dtype", "device"):
            return None
        if isinstance(receiver, (Node, Weight)) or isinstance(first, Weight) or not args:
            return self.candle.on_signal(receiver, name, args, site)
        return Node("opaque", site, [arg for arg in args if isinstance(arg, Node)], UNRESOLVED)

    def _list_method(self, items: list[Any], name: str, first: Any) -> Any:
        if name in ("push", "add", "add_fn"):
            items.append(first)
        elif name == "enumerate":
            return [[None, item] for item in items]
        elif isinstance(first, Closure):
            return [self._call_closure(first, [item]) for item in items]
        return items

    def _run_model(self, model: Any, name: str, args: list[Any], site: Site) -> Any:
        outermost = not self._in_model
        function = self.find(model.name, name) if isinstance(model, Struct) else None
        if not args and not function:
            return None
        if args and not name.startswith(("load", "set", "save")):
            self.note_run(held_by(model), site)
        self._in_model = True
        result = args[0] if args else None
        if function:
            result = self.invoke(function, [model, *args])
        elif isinstance(model, Layer):
            result = self.candle.apply(model, result, site)
        elif isinstance(model, list):
            for layer in model:
                is_closure = isinstance(layer, Closure)
                step = self._call_closure(layer, [result]) if is_closure else None
                result = step if is_closure else self.method(layer, name, [result], site)
        else:
            result = Node("opaque", site, [as_node(result, site)], UNRESOLVED)
        self._in_model = not outermost
        return result

    def note_run(self, weights: list[Weight], site: Site) -> None:
        if self.network.test and not self._in_model and (trial := trial_of(weights, site)):
            self.network.test.trials.append(trial)


def _name(value: Any, name: str) -> None:
    weight = value.weight if isinstance(value, Layer) else value
    if isinstance(weight, Weight):
        weight.name = name


def _from_model(value: Any) -> bool:
    return isinstance(value, Node) and any(node.weight for node in (value, *upstream(value)))
