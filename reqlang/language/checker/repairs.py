"""Checks `repair` statements, which say what may change and what that costs."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from reqlang.language.checker.expressions import ExpressionChecker
from reqlang.language.checker.parts import index_of
from reqlang.language.checker.rows import ONLY_IN_DATASET_RULES
from reqlang.language.checker.terms import Typed
from reqlang.language.error_log import Refused
from reqlang.language.program import Constant, Cost, Node, Relation, Variable
from reqlang.language.shapes import (
    Items,
    Maybe,
    NestedField,
    Record,
    Shape,
    leaves_of,
    parts_of,
    route,
)
from reqlang.language.types import COUNT, INT, SeqType, item_of
from reqlang_grammar import allow_depth, as_code, tree


def check_repairs(
    statements: Sequence[tree.Repair], expressions: ExpressionChecker
) -> tuple[Cost, ...]:
    """The cost of each output that may change, in the order written."""
    errors, build = expressions.errors, expressions.build
    costs: list[Cost] = []
    named: dict[Variable, tree.Expr] = {}
    for statement in statements:
        outputs = []
        for path in statement.paths:
            with contextlib.suppress(Refused):
                for output in _outputs(path, expressions):
                    if (first := named.setdefault(output, path)) is not path:
                        where = errors.where(first.span, path.span)
                        message = f"{as_code(output.name)} is named twice by `repair`"
                        errors.refuse(message, path.span, f"the first is on {where}")
                    outputs.append(output)
        for output in outputs:
            with contextlib.suppress(Refused):
                weight, position = _weight(statement, output, named[output], expressions)
                measure = statement.measure or "absolute"
                positive = build.compare(Relation.GT, weight, build.constant(INT, 0))
                costs.append(Cost(output, measure, weight, positive, position))
    return tuple(costs)


def _outputs(path: tree.Expr, expressions: ExpressionChecker) -> list[Variable]:
    """What a path names. A record stands for all in it that a repair can alter."""
    found = _named(path, expressions)
    parts = [found] if isinstance(found, Variable) else [f.variable for f in leaves_of(found)]
    if not (repairable := [part for part in parts if item_of(part.type).repairable]):
        name = found.name if isinstance(found, Variable) else found.path
        message = f"{as_code(name)} is {found.type.spelling}, which a repair never alters"
        expressions.errors.refuse(message, path.span)
    return repairable


def _named(path: tree.Expr, expressions: ExpressionChecker) -> Variable | Shape:
    errors, declared = expressions.errors, expressions.declarations
    if isinstance(path, tree.Attribute):
        whole, field = _named(path.row, expressions), path.column
        while isinstance(whole, Items | Maybe):
            (whole,) = parts_of(whole)
        fields = whole.fields if isinstance(whole, Record) else {}
        if field.text not in fields:
            message = f"{errors.quote(path.row.span)} has no field {as_code(field.text)}"
            errors.refuse(message, field.span, errors.did_you_mean(field.text, fields))
        return fields[field.text]
    outputs = {
        (v.owner or v).name: v.owner.shape if isinstance(v.owner, NestedField) else v
        for v in declared.variables.values()
        if v.role == "output"
    }
    name = path.text if isinstance(path, tree.Name) else ""
    if name not in outputs:
        if name in declared.variables or name in declared.nested:
            errors.refuse(f"{as_code(name)} is an input, and a repair changes outputs", path.span)
        if name in declared.names and name not in {
            *declared.lets,
            *declared.types,
            *declared.tables,
        }:
            raise Refused  # Its declaration is in error.
        message = f"there is no output {errors.quote(path.span)}"
        errors.refuse(message, path.span, errors.did_you_mean(name, outputs))
    return outputs[name]


def _weight(
    statement: tree.Repair, output: Variable, path: tree.Expr, expressions: ExpressionChecker
) -> tuple[Node, Variable | None]:
    written, build, errors = statement.weight, expressions.build, expressions.errors
    scope, position = {}, None
    if (name := statement.position) is not None:
        position = build.variable(INT, name.text, "bound")
        index: Node | None = position if isinstance(output.type, SeqType) else None
        if isinstance(owner := output.owner, NestedField):
            leaf = next(leaf for leaf in leaves_of(owner.shape) if leaf.variable is output)
            index = index_of(build, route(owner.shape, leaf), position)
        if index is None:
            errors.refuse(
                f"{as_code(output.name)} is no sequence, so it has no position for `for` to name",
                path.span,
                "give it a `repair` of its own",
            )
        scope[name.text] = Typed(name.span, index)
    if written is None:
        return build.constant(INT, 1), None
    weight = expressions.c.number(expressions.term(written, scope))
    allow_depth(weight.depth)
    if expressions.c.other_rows.are_read_by(weight.free):
        errors.refuse(ONLY_IN_DATASET_RULES, written.span)
    read = (v for v in weight.free if item_of(v.type) != COUNT)  # A repair keeps the shape.
    if outputs := sorted(v.name for v in read if v.role == "output"):
        errors.refuse(f"a weight may read inputs, but not {as_code(outputs[0])}", written.span)
    if isinstance(weight, Constant) and (weight.value is None or weight.value <= 0):
        errors.refuse(
            "a weight must be above 0",
            written.span,
            "to keep an output as it is, leave it out of every `repair`",
        )
    return weight, position if position in weight.free else None
