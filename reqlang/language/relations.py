"""Checks comparisons and `in`, and spells them out in the program's few primitives."""

from __future__ import annotations

from reqlang.language import functions
from reqlang.language.conversions import Conversions
from reqlang.language.loops import loop
from reqlang.language.problems import Refused, each
from reqlang.language.program import Compare, Constant, Node, Reduction, Relation
from reqlang.language.terms import (
    Anything,
    Branch,
    Interval,
    Listing,
    Term,
    Typed,
    Whole,
    Word,
    leaves,
)
from reqlang.language.types import BOOL, INT, TEXT, EnumType, Labels, NumberType, SeqType, SetType

_MAX_LOOKUP = 1024  # Members of an enum for which `in {…}` is a table of truth values.


def compare(c: Conversions, relation: Relation, left: Term, right: Term) -> Node:
    if type(left) is Typed and left.inside is None:  # Most comparisons have nothing to convert.
        kind = left.node.type
        if (
            type(right) is Word
            and type(kind) is EnumType
            and relation in (Relation.EQ, Relation.NE)
        ):
            return c.build.compare(relation, left.node, c.settle(right, kind))
        other = right.node if type(right) is Typed and right.inside is None else None
        if other is not None and type(kind) is type(other.type) is NumberType:
            return c.build.compare(relation, left.node, other)
    if relation is Relation.EQ:
        return _equal(c, left, right)
    if relation is Relation.NE:
        return c.build.not_(_equal(c, left, right))
    _, nodes = c.unify_ordered([left, right])
    return c.build.compare(relation, *nodes)


def member(c: Conversions, item: Term, collection: Term) -> Node:
    if isinstance(item, Typed) and item.inside is not None:
        return c.build.and_([item.inside, member(c, Typed(item.span, item.node), collection)])
    match collection:
        case Branch(_, condition, then, otherwise):
            return c.build.if_(BOOL, condition, member(c, item, then), member(c, item, otherwise))
        case Listing(_, options):
            return _any_of(c, each(lambda option: _equal(c, item, option), options))
        case Interval(_, low, high):
            pairs = [(low, item), (item, high)]
            return c.build.and_(each(lambda pair: compare(c, Relation.LE, *pair), pairs))
        case Whole():
            return _found_in(c, item, collection)
    node = c.settle(collection)
    if not isinstance(node.type, SetType | SeqType):
        help = "to search text, use `contains(text, part)`" if node.type == TEXT else None
        c.mismatch(collection, node, "a set, a sequence, `{a, b}` or `a..b`", help)
    held = c.as_item(item, node.type.item)
    if held is not None and isinstance(node.type, SetType):
        return c.build.call(BOOL, functions.HAS, node, held)
    unknown = c.build.missing(c.settle(item, node.type.item))
    found = _found_in(c, item, collection)
    if isinstance(unknown, Constant) and not unknown.value:
        return found
    return c.build.if_(BOOL, unknown, c.build.constant(BOOL, None), found)


def _found_in(c: Conversions, item: Term, collection: Term) -> Node:
    def visit(held: Term) -> tuple[None, Term]:
        return None, Typed(item.span, _equal(c, held, item))

    return loop(c, Reduction.ANY, collection, "item", visit)


def _equal(c: Conversions, left: Term, right: Term) -> Node:
    inside = [side.inside for side in (left, right) if isinstance(side, Typed) and side.inside]
    return c.build.and_([*inside, _same_value(c, left, right)])


def _same_value(c: Conversions, left: Term, right: Term) -> Node:
    parts = [*leaves(left), *leaves(right)]
    if any(isinstance(part, Anything) for part in parts):
        raise Refused
    kinds = [part.node.type for part in parts if isinstance(part, Typed)]
    if all(isinstance(part, Word) for part in parts):
        left, right = c.spelt(left), c.spelt(right)
    elif all(isinstance(kind, SetType) for kind in kinds):
        if all(isinstance(part, Typed | Listing) for part in parts):
            return c.build.and_([_subset(c, left, right), _subset(c, right, left)])
    elif all(isinstance(kind, SeqType) for kind in kinds) and len(kinds) == len(parts):
        return _same_items(c, left, right)
    if any(isinstance(part, Listing) for part in parts):
        help = "`in {a, b}` asks whether a value is one of several"
        c.problems.refuse("only a set can equal a list in braces", right.span, help)
    _, nodes = c.unify([left, right])
    return c.build.compare(Relation.EQ, *nodes)


def _subset(c: Conversions, part: Term, whole: Term) -> Node:
    def visit(item: Term) -> tuple[None, Term]:
        return None, Typed(part.span, member(c, item, whole))

    return loop(c, Reduction.ALL, part, "item", visit)


def _same_items(c: Conversions, left: Term, right: Term) -> Node:
    def visit(position: Term) -> tuple[None, Term]:
        items = [item_at(c, side, position) for side in (left, right)]
        return None, Typed(left.span, _same_value(c, *items))

    lengths = [c.build.call(INT, functions.LENGTH, c.settle(side)) for side in (left, right)]
    same_length = c.build.compare(Relation.EQ, *lengths)
    return c.build.and_([same_length, loop(c, Reduction.ALL, indices(c, left), "i", visit)])


def _any_of(c: Conversions, tests: list[Node]) -> Node:
    """`or` of equalities, as one test where they set one value against many constants."""
    subjects = {test.left if isinstance(test, Compare) else None for test in tests}
    values = [
        test.right.value
        for test in tests
        if isinstance(test, Compare) and isinstance(test.right, Constant)
    ]
    subject = subjects.pop() if len(subjects) == 1 else None
    if subject is None or len(values) < max(len(tests), 4):
        return c.build.or_(tests)
    kind, chosen = subject.type, frozenset(values)
    if isinstance(kind, EnumType) and kind.size <= _MAX_LOOKUP:
        return c.build.lookup(BOOL, subject, [code in chosen for code in range(kind.size)])
    if isinstance(kind, Labels) or kind == TEXT:
        return c.build.call(BOOL, functions.HAS, c.build.constant(SetType(kind), chosen), subject)
    return c.build.or_(tests)


def item_at(c: Conversions, sequence: Term, position: Term) -> Typed:
    node, kind = _sequence(c, sequence)
    at = c.whole_number(position)
    item = c.build.call(kind.item, functions.ITEM, node, at)
    return Typed(sequence.span, item, inside=c.build.call(BOOL, functions.INSIDE, node, at))


def indices(c: Conversions, sequence: Term) -> Interval:
    node, kind = _sequence(c, sequence)
    length = c.build.call(INT, functions.LENGTH, node)
    last = c.build.sum(INT, [length], [c.build.constant(INT, 1)])
    span = sequence.span
    return Interval(span, Typed(span, c.build.constant(INT, 0)), Typed(span, last), kind.length)


def _sequence(c: Conversions, term: Term) -> tuple[Node, SeqType]:
    node = c.settle(term)
    if not isinstance(node.type, SeqType):
        c.mismatch(term, node, "a sequence")
    return node, node.type
