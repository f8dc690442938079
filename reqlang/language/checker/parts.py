"""Reads the parts of a nested value in a rule: a record's field, a sequence's length and items."""

from __future__ import annotations

from collections.abc import Sequence

from reqlang.language import functions
from reqlang.language.build import Builder
from reqlang.language.checker.terms import Nested, Typed
from reqlang.language.program import Node, Reduction, Relation, Variable
from reqlang.language.shapes import Items, Leaf, Maybe, Record, Shape, parts_of
from reqlang.language.types import COUNT, INT, SeqType, Type
from reqlang_grammar import Span


def part(build: Builder, shape: Shape, at: Node | None, span: Span) -> Typed | Nested:
    """The value of this shape at a position, or the only one."""
    if isinstance(shape, Leaf):
        return Typed(span, _held(build, shape.type, shape.variable, at))
    if not isinstance(shape, Maybe):
        return Nested(span, shape, at)
    place = _held(build, COUNT, shape.place, at)
    if not isinstance(shape.value, Leaf):  # For a leaf, -1 is outside its sequence anyway.
        place = _only_if(build, build.compare(Relation.GE, place, build.constant(INT, 0)), place)
    return part(build, shape.value, place, span)


def missing(build: Builder, value: Nested) -> Node:
    if value.at is not None:
        return build.missing(value.at)
    shape: Shape = value.shape  # In a report, a bad value is missing in all its variables.
    while not isinstance(shape, Leaf | Maybe):
        if isinstance(shape, Items) and shape.length is not None:
            return build.missing(shape.length)
        shape = parts_of(shape)[0]
    return build.missing(shape.variable if isinstance(shape, Leaf) else shape.place)


def length(build: Builder, items: Nested) -> Node:
    shape = items.shape
    assert isinstance(shape, Items)
    if shape.length is not None:
        return _held(build, COUNT, shape.length, items.at)
    there = build.not_(missing(build, items))
    return _only_if(build, there, build.constant(INT, shape.type.length))


def positions(build: Builder, items: Nested) -> Node:
    """The range of the positions that `item` takes."""
    assert isinstance(items.shape, Items)
    first, one = _start(build, items), build.constant(INT, 1)
    last = build.sum(INT, [first, length(build, items)], [one])
    return build.range(items.shape.type.rows or INT, first, last)


def item(build: Builder, items: Nested, position: Node, span: Span) -> Typed | Nested:
    """A table's row is its position, as an output that names a row is."""
    assert isinstance(items.shape, Items)
    if rows := items.shape.type.rows:
        return Typed(span, position if position.type == rows else build.sum(rows, [position]))
    return part(build, items.shape.item, position, span)


def indexed(build: Builder, items: Nested, index: Node) -> tuple[Typed | Nested, Node]:
    """`items[index]`, and whether the index is inside."""
    ends = (Relation.GE, build.constant(INT, 0)), (Relation.LT, length(build, items))
    inside = build.and_(build.compare(relation, index, end) for relation, end in ends)
    position = build.sum(INT, [_start(build, items), index])
    return item(build, items, _only_if(build, inside, position), items.span), inside


def index_of(build: Builder, steps: Sequence[Shape], at: Node) -> Node | None:
    """For a position in a leaf, the index in its innermost sequence. `steps` lead to the leaf."""
    zero, other = build.constant(INT, 0), build.variable(INT, "position", "bound")
    for shape in reversed(steps):
        if isinstance(shape, Maybe) and shape.many:
            size = build.call(INT, functions.LENGTH, shape.place)
            every = build.range(INT, zero, build.sum(INT, [size], [build.constant(INT, 1)]))
            same = build.compare(Relation.EQ, _held(build, COUNT, shape.place, other), at)
            at = build.fold(INT, Reduction.MAX, other, every, same, other, 1)
            other = build.variable(INT, "position", "bound")
        elif isinstance(shape, Items) and shape.start is not None:
            before = build.compare(Relation.LE, other, at)
            start = build.fold(INT, Reduction.MAX, other, shape.start, before, other, 1)
            return build.sum(INT, [at], [start])
        elif isinstance(shape, Items) and shape.many:
            return build.call(INT, functions.MODULO, at, build.constant(INT, shape.type.length))
        elif isinstance(shape.type, SeqType) and not isinstance(shape, Maybe):
            return at
    return None


def row_of(table: Shape, row: Node, span: Span) -> Nested:
    assert isinstance(table, Items)
    assert isinstance(table.item, Record)
    return Nested(span, table.item, row)


def _start(build: Builder, items: Nested) -> Node:
    shape = items.shape
    assert isinstance(shape, Items)
    if items.at is None:
        return build.constant(INT, 0)
    if shape.start is not None:
        return _held(build, COUNT, shape.start, items.at)
    return build.call(COUNT, functions.MULTIPLY, items.at, build.constant(INT, shape.type.length))


def _held(build: Builder, kind: Type, variable: Variable, at: Node | None) -> Node:
    return variable if at is None else build.call(kind, functions.ITEM, variable, at)


def _only_if(build: Builder, condition: Node, count: Node) -> Node:
    return build.if_(COUNT, condition, count, build.constant(COUNT, None))
