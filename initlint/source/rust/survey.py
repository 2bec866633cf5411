"""All the models that one Rust file builds."""

from __future__ import annotations

from typing import Any

from initlint.source.description import Network, Node, Test
from initlint.source.issues import Judge
from initlint.source.outcomes import Outcome, summarise
from initlint.source.rust.candle import Builder, Struct, held_by
from initlint.source.rust.evaluator import Evaluator
from initlint.source.rust.syntax import Function, RustFile
from initlint.source.text import Source


def survey(source: Source, judge: Judge) -> list[Outcome]:
    file = RustFile(source)
    file.check_syntax()
    outcomes: list[Outcome] = []
    # Tests come first, so that a helper which none of them calls is known for one.
    for function in sorted(file.functions, key=lambda function: not function.is_test):
        if not function.serves_tests or not any(function in o.entered for o in outcomes):
            run = _run(file, function)
            outcomes.append(summarise(run.network, judge, function, run.entered))
    return outcomes


def _run(file: RustFile, function: Function) -> Evaluator:
    test = Test(function.name if function.is_test else "") if function.serves_tests else None
    run = Evaluator(file, Network("rust", test=test))
    site = run.place(function.node.child_by_field_name("name") or function.node)
    result: Any = run.invoke(function, [])
    if test and not function.is_test:
        # Tests in other files run what it gives them.
        parts = result if isinstance(result, list) else [result]
        built = [run.candle.function(["model"], [p], site) for p in parts if isinstance(p, Builder)]
        run.note_run(held_by([result, *built]), site)
    elif test and not test.trials and b"forward" in (function.node.text or b""):
        # It runs something, by a route that we could not follow.
        run.note_run([w for w in run.network.weights if w.inits[0].implicit], site)
    elif not test:
        for model in [result, *reversed(run.structs)]:
            if isinstance(model, Struct) and not any(weight.uses for weight in held_by(model)):
                run.method(model, "forward", [Node("input", site)], site)
    return run
