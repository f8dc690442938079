"""Checks comparisons and `in`, and spells them out in the program's few primitives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from reqlang.language import functions
from reqlang.language.checker import parts
from reqlang.language.checker.conversions import Conversions
from reqlang.language.checker.loops import loop
from reqlang.language.checker.terms import (
    BraceList,
    Branch,
    Interval,
    Nested,
    Placeholder,
    Term,
    Typed,
    TypeName,
    Word,
    leaves,
    path_of,
)
from reqlang.language.error_log import Refused, check_each
from reqlang.language.program import Compare, Constant, Node, Reduction, Relation
from reqlang.language.shapes import Items, Record
from reqlang.language.types import (
    BOOL,
    INT,
    TEXT,
    EnumType,
    Labels,
    NumberType,
    RowType,
    SeqType,
    SetType,
    item_of,
)
from reqlang_grammar import Span, as_code

_MAX_LOOKUP = 1024  # Members of an enum for which `in {…}` is a table of truth values.


def compare(c: Conversions, relation: Relation, left: Term, right: Term) -> Node:
    if type(left) is Typed and left.inside is None:  # Most comparisons have nothing to convert.
        kind = left.node.type
        if (
            type(right) is Word
            and type(kind) is EnumType
            and relation in (Relation.EQ, Relation.NE)
        ):
            return c.build.compare(relation, left.node, c.to_node(right, kind))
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
        case BraceList(_, options):
            return _any_of(c, check_each(lambda option: _equal(c, item, option), options))
        case Interval(_, low, high):
            pairs = [(low, item), (item, high)]
            return c.build.and_(check_each(lambda pair: compare(c, Relation.LE, *pair), pairs))
        case TypeName():
            return _found_in(c, item, collection)
        case Nested(_, Items()):
            return _found_if_known(c, item, collection)
    node = c.to_node(collection)
    if not isinstance(node.type, SetType | SeqType):
        help = "to search text, use `contains(text, part)`" if node.type == TEXT else None
        c.mismatch(collection, node, "a set, a sequence, `{a, b}` or `a..b`", help)
    held = c.as_item(item, node.type.item)
    if held is not None and isinstance(node.type, SetType):
        return c.build.call(BOOL, functions.HAS, node, held)
    return _found_if_known(c, item, collection)


def is_missing(c: Conversions, term: Term) -> Node:
    if isinstance(term, Branch) and holds_nested(term):
        sides = is_missing(c, term.then), is_missing(c, term.otherwise)
        return c.build.default(
            BOOL, c.build.if_(BOOL, term.condition, *sides), c.build.constant(BOOL, True)
        )
    if isinstance(term, Nested):
        return parts.missing(c.build, term)
    return c.build.missing(c.to_node(c.members_as_text(term)))


def holds_nested(term: Term) -> bool:
    return any(isinstance(leaf, Nested) for leaf in leaves(term))


def branch(c: Conversions, span: Span, condition: Node, then: Term, otherwise: Term) -> Term:
    """`if condition then … else …`, with its type if it has one yet."""
    whole = Branch(span, condition, then, otherwise)
    typed = Typed in (type(then), type(otherwise)) and not holds_nested(whole)
    return Typed(span, c.to_node(whole)) if typed else whole


def in_each_branch(c: Conversions, term: Term, read: Callable[[Term], Term]) -> Term:
    """Apply `read` within each branch of an `if`, since no node can hold a nested value."""
    done: dict[Branch, Term] = {}

    def walk(part: Term) -> Term:
        if not isinstance(part, Branch):
            return read(part)
        if part not in done:
            done[part] = branch(c, part.span, part.condition, walk(part.then), walk(part.otherwise))
        return done[part]

    return walk(term) if holds_nested(term) else read(term)


def field_of(c: Conversions, record: Nested, name: str, span: Span) -> Typed | Nested:
    assert isinstance(record.shape, Record)
    if name not in record.shape.fields:
        c.errors.refuse(
            f"{as_code(record.shape.path)} has no field {as_code(name)}",
            span,
            c.errors.did_you_mean(name, list(record.shape.fields)),
        )
    return parts.part(c.build, record.shape.fields[name], record.at, record.span)


def _found_if_known(c: Conversions, item: Term, collection: Term) -> Node:
    found = _found_in(c, item, collection)
    if isinstance(collection, Nested) or holds_nested(item):
        unknown = is_missing(c, item)
    else:
        unknown = c.build.missing(c.to_node(item, item_of(c.to_node(collection).type)))
    if isinstance(unknown, Constant) and not unknown.value:
        return found
    return c.build.if_(BOOL, unknown, c.build.constant(BOOL, None), found)


def _found_in(c: Conversions, item: Term, collection: Term) -> Node:
    def visit(held: Term) -> tuple[None, Term]:
        return None, Typed(item.span, _equal(c, held, item))

    return loop(c, Reduction.ANY, collection, "item", visit)


def _equal(c: Conversions, left: Term, right: Term) -> Node:
    inside = [s.inside for s in (left, right) if isinstance(s, Typed | Nested) and s.inside]
    return c.build.and_([*inside, _same_value(c, left, right)])


def _same_value(c: Conversions, left: Term, right: Term) -> Node:
    ends = [*leaves(left), *leaves(right)]
    if any(isinstance(part, Placeholder) for part in ends):
        raise Refused
    if any(isinstance(part, Nested) for part in ends):
        return c.to_node(
            in_each_branch(
                c, left, lambda a: in_each_branch(c, right, lambda b: _same_nested(c, a, b))
            )
        )
    kinds = [part.node.type for part in ends if isinstance(part, Typed)]
    if all(isinstance(part, Word) for part in ends):
        left, right = c.members_as_text(left), c.members_as_text(right)
    elif all(isinstance(kind, SetType) for kind in kinds):
        if all(isinstance(part, Typed | BraceList) for part in ends):
            return c.build.and_([_subset(c, left, right), _subset(c, right, left)])
    elif all(isinstance(kind, SeqType) for kind in kinds) and len(kinds) == len(ends):
        return _same_items(c, left, right)
    if any(isinstance(part, BraceList) for part in ends):
        help = "`in {a, b}` asks whether a value is one of several"
        c.errors.refuse("only a set can equal a list in braces", right.span, help)
    _, nodes = c.unify([left, right])
    return c.build.compare(Relation.EQ, *nodes)


def _same_nested(c: Conversions, *sides: Term) -> Typed:
    left, right = map(c.as_record, sides)
    match left, right:
        case Nested(_, Record(fields=names)), Nested(_, Record(fields=others)):
            if odd := sorted(names.keys() ^ others.keys()):
                message = f"only one of these records has the field {as_code(odd[0])}"
                c.errors.refuse(message, right.span)
            pairs = ([field_of(c, side, n, side.span) for side in (left, right)] for n in names)
            return Typed(left.span, c.build.and_(_same_value(c, *pair) for pair in pairs))
        case (Nested(_, Record()), other) | (other, Nested(_, Record())):
            c.errors.refuse("only a record can equal a record", other.span)
    return Typed(left.span, _same_items(c, left, right))


def _subset(c: Conversions, part: Term, whole: Term) -> Node:
    def visit(item: Term) -> tuple[None, Term]:
        return None, Typed(part.span, member(c, item, whole))

    return loop(c, Reduction.ALL, part, "item", visit)


def _same_items(c: Conversions, left: Term, right: Term) -> Node:
    def visit(position: Term) -> tuple[None, Term]:
        items = [item_at(c, side, position) for side in (left, right)]
        return None, Typed(left.span, _same_value(c, *items))

    same_length = c.build.compare(Relation.EQ, length_of(c, left), length_of(c, right))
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


def item_at(c: Conversions, sequence: Term, position: Term) -> Term:
    return in_each_branch(c, sequence, lambda one: _item_at(c, one, position))


def _item_at(c: Conversions, sequence: Term, position: Term) -> Term:
    if isinstance(sequence, TypeName) and isinstance(sequence.labels, RowType):
        _refuse_key(c, sequence, position)
    if isinstance(sequence, Nested) and isinstance(sequence.shape, Items):
        is_key = isinstance(position, Typed) and position.node.type == TEXT
        if is_key and sequence.shape.type.rows:
            _refuse_key(c, sequence, position)
        at = c.whole_number(position)
        held, inside = parts.indexed(c.build, sequence, at)
    else:
        node, kind = _sequence(c, sequence)
        at = c.whole_number(position)
        held = Typed(sequence.span, c.build.call(kind.item, functions.ITEM, node, at))
        inside = c.build.call(BOOL, functions.INSIDE, node, at)
    path = (*path_of(sequence), "[", at, "]")
    return replace(held, inside=_within(c, sequence, inside), path=path)


def _refuse_key(c: Conversions, table: Term, key: Term) -> NoReturn:
    name, value = (c.errors.sources.text(term.span) for term in (table, key))
    search = as_code(f"exists r in {name}: r.key == {value} and …")
    help = f"write {search}, with your own column for `key`"
    c.errors.refuse("square brackets cannot look up a row of a table", key.span, help)


def _within(c: Conversions, sequence: Term, inside: Node) -> Node:
    """An item of a sequence that is itself outside another, as in `o[i].tags[j]`, is outside."""
    outer = sequence.inside if isinstance(sequence, Typed | Nested) else None
    return inside if outer is None else c.build.and_([outer, inside])


def length_of(c: Conversions, sequence: Term) -> Node:
    def length(one: Term) -> Term:
        if isinstance(one, Nested) and isinstance(one.shape, Items):
            return Typed(one.span, parts.length(c.build, one))
        return Typed(one.span, c.build.call(INT, functions.LENGTH, _sequence(c, one)[0]))

    return c.to_node(in_each_branch(c, sequence, length))


def indices(c: Conversions, sequence: Term) -> Interval:
    last = c.build.sum(INT, [length_of(c, sequence)], [c.build.constant(INT, 1)])
    span, size = sequence.span, None if holds_nested(sequence) else _sequence(c, sequence)[1].length
    first = Typed(span, c.build.constant(INT, 0), path=path_of(sequence))
    return Interval(span, first, Typed(span, last), size)


def _sequence(c: Conversions, term: Term) -> tuple[Node, SeqType]:
    node = c.to_node(term)
    if not isinstance(node.type, SeqType):
        c.mismatch(term, node, "a sequence")
    return node, node.type
