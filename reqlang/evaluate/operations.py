"""How each kind of node, and each function, is computed over a frame."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.data.columns import Array, Column, Mask, both
from reqlang.evaluate import containers, distances, distinct, joins, logic, numbers, texts
from reqlang.evaluate.ratios import magnitude
from reqlang.evaluate.vectors import Values, Vector, choose, stretch, to_column, unless_all
from reqlang.language import functions, program
from reqlang.language.calendar import CalendarFunction, ZoneOffset
from reqlang.language.functions import Function
from reqlang.language.program import Call, Node, Relation
from reqlang.language.types import DATE, Storage

if TYPE_CHECKING:
    from reqlang.evaluate.columns import Frame

_ZERO = np.zeros(1, dtype=np.int64)
_TRUE = np.ones(1, dtype=bool)


def _resolve_doubt(frame: Frame, node: Node, estimated: Vector, doubt: Mask | None) -> Vector:
    """The bools or integers of `estimated`, with the rows in doubt computed again exactly."""
    doubt = None if doubt is None else both(doubt, estimated.known)
    if doubt is None or not doubt.any():
        return estimated
    if len(doubt) < len(estimated):
        doubt = stretch(doubt, len(estimated))
    values = stretch(estimated.values, len(doubt)).copy()
    for rows, redone in frame.redo(node, np.flatnonzero(doubt)):
        values = values.astype(np.result_type(values, redone.values), copy=False)
        values[rows] = redone.values
    return Vector(values, estimated.known)


def _constant(frame: Frame, node: program.Constant) -> Vector:
    return Vector.of(Column.of(node.type, [node.value]))


def _not(frame: Frame, node: program.Not) -> Vector:
    operand = frame.value(node.operand)
    return Vector(~operand.values, operand.known)


def _chain(frame: Frame, node: program.Chain) -> Vector:
    return logic.connect(map(frame.value, node.operands), isinstance(node, program.Or))


def _compare(frame: Frame, node: program.Compare) -> Vector:
    left, right = frame.value(node.left), frame.value(node.right)
    a, b, known = left.values, right.values, both(left.known, right.known)
    if node.left.type.storage is Storage.TEXT:
        return Vector(distinct.compare_texts(node.relation, a, b), known)
    if node.left.type.storage is Storage.TRUTH:
        size = max(len(a), len(b))
        return Vector(node.relation.test(stretch(a, size), stretch(b, size)), known)
    holds, doubt = numbers.compare(node.relation, a, b, frame.exact)
    return _resolve_doubt(frame, node, Vector(holds, known), doubt)


def _sum(frame: Frame, node: program.Sum) -> Vector:
    total = frame.operand(node.added[0]) if node.added else Vector(_ZERO)
    for operation, terms in ((numbers.add, node.added[1:]), (numbers.subtract, node.subtracted)):
        for term in map(frame.operand, terms):
            values = operation(total.values, term.values, frame.exact)
            total = Vector(values, both(total.known, term.known))
    return total


def _lookup(frame: Frame, node: program.Lookup) -> Vector:
    codes = frame.value(node.code)
    if not isinstance(codes.values, np.ndarray):  # A position that was computed.
        codes = _integers(frame, node.code)
    return frame.evaluator.cells(node).read(codes)


def _select(mask: Mask, a: Vector, b: Vector, exact: bool) -> Vector:
    known = None
    if a.known is not None or b.known is not None:
        sides = [_TRUE if side.known is None else side.known for side in (a, b)]
        known = unless_all(choose(mask, sides[0], sides[1], exact))
    return Vector(choose(mask, a.values, b.values, exact), known)


def _if(frame: Frame, node: program.If) -> Vector:
    condition = frame.value(node.condition)
    then, otherwise = frame.value(node.then), frame.value(node.otherwise)
    chosen = _select(condition.values, then, otherwise, frame.exact)
    return Vector(chosen.values, both(chosen.known, condition.known))


def _default(frame: Frame, node: program.Default) -> Vector:
    value = frame.value(node.value)
    if value.known is None:
        return value
    return _select(value.known, Vector(value.values), frame.value(node.fallback), frame.exact)


def _missing(frame: Frame, node: program.Missing) -> Vector:
    known = frame.value(node.operand).known
    return Vector(~(_TRUE if known is None else known))


def _multiply(frame: Frame, node: Call) -> Vector:
    a, b = map(frame.operand, node.arguments)
    return Vector(numbers.multiply(a.values, b.values, frame.exact), both(a.known, b.known))


def _divide(operation: Callable[..., Values], frame: Frame, node: Call) -> Vector:
    a, b = map(frame.operand, node.arguments)
    nonzero, doubt = numbers.compare(Relation.NE, b.values, _ZERO, frame.exact)
    known = both(a.known, b.known)
    doubt = None if doubt is None else both(doubt, b.known)
    if doubt is not None and doubt.any():
        doubt = stretch(doubt, len(b))
        nonzero = stretch(nonzero, len(b))
        for rows, divisor in frame.redo(node.arguments[1], np.flatnonzero(doubt)):
            nonzero[rows] = numbers.compare(Relation.NE, divisor.values, _ZERO, exact=True)[0]
    return Vector(operation(a.values, b.values, frame.exact), both(known, unless_all(nonzero)))


def _power(frame: Frame, node: Call) -> Vector:
    base, exponent = frame.operand(node.arguments[0]), _integers(frame, node.arguments[1])
    values = numbers.power(base.values, int(exponent.values[0]), frame.exact)
    return Vector(values, both(base.known, exponent.known))


def _absolute(frame: Frame, node: Call) -> Vector:
    operand = frame.operand(node.arguments[0])
    return Vector(numbers.absolute(operand.values, frame.exact), operand.known)


def _floor(frame: Frame, node: Call) -> Vector:
    operand = frame.operand(node.arguments[0])
    values, doubt = numbers.floor(operand.values, frame.exact)
    return _resolve_doubt(frame, node, Vector(values, operand.known), doubt)


def _extreme(best: np.ufunc, frame: Frame, node: Call) -> Vector:
    result = frame.value(node.arguments[0])
    for other in map(frame.value, node.arguments[1:]):
        values = numbers.extreme(best, result.values, other.values, frame.exact)
        result = Vector(values, both(result.known, other.known))
    return result


def _integers(frame: Frame, node: Node) -> Vector:
    vector = frame.exactly(node)
    return Vector(numbers.integers(vector.values), vector.known)


def _length(frame: Frame, node: Call) -> Vector:
    operand = frame.value(node.arguments[0])
    return Vector(containers.lengths(operand.values), operand.known)


def _item(frame: Frame, node: Call) -> Vector:
    sequences, positions = frame.value(node.arguments[0]), _integers(frame, node.arguments[1])
    item = containers.item(sequences.values, positions.values, node.type)
    return Vector(item.values, both(item.known, both(sequences.known, positions.known)))


def _inside(frame: Frame, node: Call) -> Vector:
    sequences, positions = frame.value(node.arguments[0]), _integers(frame, node.arguments[1])
    inside = containers.inside(sequences.values, positions.values)
    return Vector(inside, both(sequences.known, positions.known))


def _has(frame: Frame, node: Call) -> Vector:
    sets, rows = frame.source(node.arguments[0])
    kind = node.arguments[1].type
    member = frame.exactly(node.arguments[1])
    if not isinstance(member.values, np.ndarray) and kind.storage is not Storage.TEXT:
        member = Vector.of(to_column(kind, member))
    known = both(Vector(_ZERO, sets.known).take(rows).known, member.known)
    return Vector(containers.has(sets.values, rows, member, kind), known)


def _by_definition(frame: Frame, node: Call) -> Vector:
    """A function that has no form of its own for columns."""
    arguments = [to_column(each.type, frame.exactly(each)) for each in node.arguments]
    if (whole := _on_integers(node.function, arguments)) is not None:
        return Vector(whole, reduce(both, (each.known for each in arguments)))
    return Vector.of(distinct.apply(node.function.apply, arguments, node.type))


def _on_integers(function: Function, arguments: Sequence[Column]) -> Array | None:
    """A function of the calendar on whole arrays, unless that could overflow."""
    if not isinstance(function, CalendarFunction | ZoneOffset):
        return None
    arrays = [np.asarray(each.values) for each in arguments]
    if not all(len(each) and magnitude(each) < function.limit for each in arrays):
        return None
    apply = function.zone.offsets if isinstance(function, ZoneOffset) else function.apply
    if len(arrays) == 1 and arguments[0].type == DATE:  # Many rows share each day.
        first, last = int(arrays[0].min()), int(arrays[0].max())
        if last - first < len(arrays[0]):
            return np.asarray(apply(np.arange(first, last + 1))[arrays[0] - first])
    return np.asarray(apply(*arrays))


def _text(frame: Frame, node: Call) -> Vector:
    arguments = [to_column(each.type, frame.exactly(each)) for each in node.arguments]
    return Vector.of(texts.apply(node.function, arguments, node.type))


def _distance(frame: Frame, node: Call) -> Vector:
    first, second = map(frame.source, node.arguments)
    return distances.distance(node.function, *first, *second)


# Quicker than `_by_definition`, and with the same answers.
FUNCTIONS: dict[Function, Callable[[Frame, Call], Vector]] = {
    functions.MULTIPLY: _multiply,
    functions.DIVIDE: partial(_divide, numbers.divide),
    functions.MODULO: partial(_divide, numbers.modulo),
    functions.POWER: _power,
    functions.ABS: _absolute,
    functions.FLOOR: _floor,
    functions.MIN: partial(_extreme, np.minimum),
    functions.MAX: partial(_extreme, np.maximum),
    functions.LENGTH: _length,
    functions.ITEM: _item,
    functions.INSIDE: _inside,
    functions.HAS: _has,
    **dict.fromkeys(distances.STEPS, _distance),
    **dict.fromkeys(texts.FORMS, _text),
}

OPERATIONS: dict[type[Node], Callable[[Frame, Any], Vector]] = {
    program.Constant: _constant,
    program.Not: _not,
    program.And: _chain,
    program.Or: _chain,
    program.Compare: _compare,
    program.Sum: _sum,
    program.Call: lambda frame, node: FUNCTIONS.get(node.function, _by_definition)(frame, node),
    program.Lookup: _lookup,
    program.If: _if,
    program.Default: _default,
    program.Missing: _missing,
    program.Fold: joins.fold,
}
