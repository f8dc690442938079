"""Checks `repair` statements, which say what may change and what that costs."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from reqlang.language.expressions import Expressions
from reqlang.language.problems import Refused, quoted
from reqlang.language.program import Constant, Cost, Node, Relation, Variable
from reqlang.language.terms import Typed
from reqlang.language.types import INT, SeqType, describe, item_of
from reqlang_grammar import allow_depth, tree


def check_repairs(statements: Sequence[tree.Repair], expressions: Expressions) -> tuple[Cost, ...]:
    """The cost of each output that may change, in the order written."""
    problems, build = expressions.problems, expressions.build
    costs: list[Cost] = []
    named: dict[Variable, tree.Expr] = {}
    for statement in statements:
        outputs = []
        for path in statement.paths:
            with contextlib.suppress(Refused):
                output = _output(path, statement, expressions)
                if (first := named.setdefault(output, path)) is not path:
                    line, _ = problems.source.position(first.span.start)
                    message = f"{quoted(output.name)} is named twice by `repair`"
                    problems.refuse(message, path.span, f"the first is on line {line}")
                outputs.append(output)
        with contextlib.suppress(Refused):
            weight, position = _weight(statement, expressions)
            measure = statement.measure or "absolute"
            positive = build.compare(Relation.GT, weight, build.constant(INT, 0))
            costs += [Cost(output, measure, weight, positive, position) for output in outputs]
    return tuple(costs)


def _output(path: tree.Expr, statement: tree.Repair, expressions: Expressions) -> Variable:
    problems, declared = expressions.problems, expressions.declared
    outputs = {name: v for name, v in declared.variables.items() if v.role == "output"}
    name = path.text if isinstance(path, tree.Name) else ""
    if name not in outputs:
        if name in declared.variables:
            problems.refuse(f"{quoted(name)} is an input, and a repair changes outputs", path.span)
        if name in declared.names and name not in {
            *declared.lets,
            *declared.types,
            *declared.tables,
        }:
            raise Refused  # Its declaration is in error.
        message = f"there is no output {problems.quote(path.span)}"
        problems.refuse(message, path.span, problems.did_you_mean(name, outputs))
    kind = outputs[name].type
    if not item_of(kind).repairable:
        message = f"{quoted(name)} is {describe(kind)}, which a repair never alters"
        problems.refuse(message, path.span)
    if statement.position is not None and not isinstance(kind, SeqType):
        problems.refuse(
            f"{quoted(name)} is no sequence, so it has no position for `for` to name",
            path.span,
            "give it a `repair` of its own",
        )
    return outputs[name]


def _weight(statement: tree.Repair, expressions: Expressions) -> tuple[Node, Variable | None]:
    written, build, problems = statement.weight, expressions.build, expressions.problems
    if written is None:
        return build.constant(INT, 1), None
    scope, position = {}, None
    if (name := statement.position) is not None:
        position = build.variable(INT, name.text, "bound")
        scope[name.text] = Typed(name.span, position)
    weight = expressions.c.number(expressions.term(written, scope))
    allow_depth(weight.depth)
    if outputs := sorted(v.name for v in weight.free if v.role == "output"):
        problems.refuse(f"a weight may read inputs, but not {quoted(outputs[0])}", written.span)
    if isinstance(weight, Constant) and (weight.value is None or weight.value <= 0):
        problems.refuse(
            "a weight must be above 0",
            written.span,
            "to keep an output as it is, leave it out of every `repair`",
        )
    return weight, position if position in weight.free else None
