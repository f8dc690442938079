"""Checks quantifiers and aggregates. A list in braces is unrolled, and all else is a `Fold`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from reqlang.language import functions
from reqlang.language.build import checked_size
from reqlang.language.checker import parts
from reqlang.language.checker.conversions import Conversions, number_type, quantity_type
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
from reqlang.language.error_log import Refused
from reqlang.language.program import Node, Range, Reduction, Relation, ValuePath
from reqlang.language.shapes import Items
from reqlang.language.types import (
    BOOL,
    INT,
    REAL,
    DurationType,
    EnumType,
    Number,
    NumberType,
    SeqType,
    SetType,
    Storage,
    Type,
)

# Given an item, checks the filter (if there is one) and the body.
Visit: TypeAlias = Callable[[Term], tuple[Node | None, Term]]


def loop(
    c: Conversions,
    reduction: Reduction,
    collection: Term,
    name: str,
    visit: Visit,
    level: Number = 0,
) -> Node:
    """Reduce what `visit` makes of each item. `name` is the variable, and `level` a quantile's."""
    if isinstance(collection, Branch):
        branches = [
            Typed(part.span, loop(c, reduction, part, name, visit, level))
            for part in (collection.then, collection.otherwise)
        ]
        kind, nodes = c.unify(branches)
        return c.build.if_(kind, collection.condition, *nodes)
    if isinstance(collection, BraceList):
        return _unrolled(c, reduction, collection, visit, level)

    try:
        items, repeats = _items(c, collection)
    except Refused:
        visit(Placeholder(collection.span))  # The body may have errors of its own.
        raise
    assert isinstance(items.type, SetType | SeqType)
    variable = c.build.variable(items.type.item, name, "bound")
    if reduction is Reduction.DISTINCT and isinstance(items.type, SetType):
        items = c.build.call(SeqType(variable.type), functions.ASCENDING, items)
    c.loop_sizes.enter(variable, items, repeats)
    if path := _path(collection, items):
        c.origins.collections[variable] = path
    if isinstance(items, Range):
        c.step_limit.ranges[variable] = items
    item: Typed | Nested = Typed(collection.span, variable)
    if isinstance(collection, Nested):
        item = parts.item(c.build, collection, variable, collection.span)
    where, term = visit(replace(item, path=(variable,)))
    kind, (body,) = _bodies(c, reduction, [term])
    if reduction in (Reduction.ALL, Reduction.ANY):
        where, body = None, _filtered(c, reduction, where, body)
    else:
        c.other_rows.refuse_bare_term(body, variable, term.span)
    items = c.step_limit.limited(variable, items, [body] if where is None else [where, body])
    return c.build.fold(kind, reduction, variable, items, where, body, repeats, level)


def extreme(c: Conversions, reduction: Reduction, terms: Sequence[Term]) -> Node:
    """`min(a, b, …)` or `max(a, b, …)`."""
    kind, nodes = _bodies(c, reduction, terms)
    return _extreme(c, reduction, kind, nodes)


def one_if(c: Conversions, term: Term) -> Typed:
    """1 where the condition is true, and 0 where it is false."""
    one, zero = c.build.constant(INT, 1), c.build.constant(INT, 0)
    return Typed(term.span, c.build.if_(INT, c.condition(term), one, zero))


def _items(c: Conversions, collection: Term) -> tuple[Node, int]:
    """What a fold runs over, and how many items that is as far as the file alone tells."""
    build = c.build
    match collection:
        case TypeName(_, labels):
            items = build.range(
                labels, build.constant(INT, 0), build.constant(INT, labels.size - 1)
            )
            return items, labels.size if isinstance(labels, EnumType) else 1
        case Interval(_, low, high, size):
            first, last = c.whole_number(low), c.whole_number(high)
            return build.range(INT, first, last), size or c.loop_sizes.length(first, last)
        case Nested(_, Items(type=kind)):
            return parts.positions(build, collection), kind.length or 1
    node = c.to_node(collection)
    match node.type:
        case SetType(item):
            return node, item.size if isinstance(item, EnumType) else 1
        case SeqType(_, length):
            return node, length or 1
    c.mismatch(collection, node, "a set, a sequence, a table, a type's name, `{a, b}` or `a..b`")


def _path(collection: Term, items: Node) -> ValuePath:
    """Empty for a range, and for what is computed from another loop's item."""
    if isinstance(collection, Interval):
        is_indices = collection.low.span == collection.span
        return path_of(collection.low) if is_indices else ()
    path = path_of(collection)
    varies = any(variable.role == "bound" for variable in items.free)
    return () if varies and not any(isinstance(step, Node) for step in path) else path


def _bodies(c: Conversions, reduction: Reduction, terms: Sequence[Term]) -> tuple[Type, list[Node]]:
    if reduction in (Reduction.ALL, Reduction.ANY):
        return BOOL, [c.condition(term) for term in terms]
    if reduction.finds_repeats:
        kind, nodes = _single_values(c, terms)
        return BOOL if reduction is Reduction.DIFFERENT else SeqType(kind), nodes
    if reduction is Reduction.QUANTILE:
        kind, nodes = _bodies(c, Reduction.SUM, terms)
        return REAL if isinstance(kind, NumberType) else DurationType(whole=False), nodes
    if reduction is Reduction.SUM or not terms:
        nodes = [c.quantity(term) for term in terms]
        if isinstance(quantity_type(nodes), DurationType):
            return c.unify(terms)
        return number_type(nodes), nodes
    kind, nodes = c.unify_ordered(terms)
    if kind.storage is Storage.TEXT:
        c.mismatch(terms[0], nodes[0], "a number, a date or an enum's member")
    return kind, nodes


def _single_values(c: Conversions, terms: Sequence[Term]) -> tuple[Type, list[Node]]:
    if not terms:
        return INT, []
    words = [leaf for term in terms for leaf in leaves(term)]
    bare = [word for word in words if isinstance(word, Word) and word.bare]
    kind, nodes = c.unify(terms, c.only_enum(bare) if len(bare) == len(words) else None)
    if kind.storage is Storage.ITEMS:
        c.mismatch(terms[0], nodes[0], "a single value")
    return kind, nodes


def _filtered(c: Conversions, reduction: Reduction, where: Node | None, body: Node) -> Node:
    if where is None:
        return body
    if reduction is Reduction.SUM:
        return c.build.if_(quantity_type([body]), where, body, c.build.constant(INT, 0))
    return (
        c.build.implies(where, body) if reduction is Reduction.ALL else c.build.and_([where, body])
    )


def _unrolled(
    c: Conversions, reduction: Reduction, braces: BraceList, visit: Visit, level: Number
) -> Node:
    if not braces.items:
        with contextlib.suppress(Refused):
            visit(Placeholder(braces.span))
    wheres, terms = [], []
    for item in braces.items:
        with c.loop_sizes.one_item_of(len(braces.items)):
            # A variable is not a direct use of `s[i]`, so outside the sequence it is unknown.
            where, term = visit(replace(item, inside=None) if isinstance(item, Typed) else item)
        if isinstance(term, Typed):  # One item shows that all would be too many.
            checked_size(term.node.size * len(braces.items))
        wheres.append(where)
        terms.append(term)
    kind, bodies = _bodies(c, reduction, terms)

    filters = [where for where in wheres if where is not None]
    if reduction.finds_repeats or reduction is Reduction.QUANTILE:
        return _by_position(c, reduction, kind, filters, bodies, level)
    if reduction in (Reduction.MIN, Reduction.MAX):
        if filters:
            # An item that is left out stands in as one that is not, which changes nothing.
            stand_in = _first_chosen(c, kind, list(zip(filters, bodies, strict=True)))
            bodies = [
                c.build.if_(kind, where, body, stand_in)
                for where, body in zip(filters, bodies, strict=True)
            ]
        return _extreme(c, reduction, kind, bodies)
    kept = [_filtered(c, reduction, *pair) for pair in zip(wheres, bodies, strict=True)]
    if reduction is Reduction.SUM:
        return c.build.sum(kind, kept)
    return c.build.and_(kept) if reduction is Reduction.ALL else c.build.or_(kept)


def _by_position(
    c: Conversions,
    reduction: Reduction,
    kind: Type,
    filters: list[Node],
    bodies: list[Node],
    level: Number,
) -> Node:
    """A fold over the positions of a list's items. `filters` has one for each, or is empty."""
    build = c.build
    if not bodies:
        return build.constant(
            kind, {Reduction.DIFFERENT: True, Reduction.DISTINCT: ()}.get(reduction)
        )
    at = build.variable(INT, "position", "bound")

    def item(nodes: list[Node], first: int = 0) -> Node:
        if len(nodes) == 1:
            return nodes[0]
        half = len(nodes) // 2
        early = build.compare(Relation.LT, at, build.constant(INT, first + half))
        sides = item(nodes[:half], first), item(nodes[half:], first + half)
        return build.if_(shared if nodes[0].type != BOOL else BOOL, early, *sides)

    is_quantity = isinstance(bodies[0].type, NumberType | DurationType)
    shared = quantity_type(bodies) if is_quantity else bodies[0].type
    every = build.range(INT, build.constant(INT, 0), build.constant(INT, len(bodies) - 1))
    return build.fold(
        kind, reduction, at, every, item(filters) if filters else None, item(bodies), 1, level
    )


def _first_chosen(c: Conversions, kind: Type, pairs: Sequence[tuple[Node, Node]]) -> Node:
    """The first body whose filter is true, or unknown. Halving keeps the nesting low."""
    if len(pairs) == 1:
        return c.build.if_(kind, *pairs[0], c.build.constant(kind, None))
    early, late = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
    in_early = c.build.or_(where for where, _ in early)
    return c.build.if_(kind, in_early, _first_chosen(c, kind, early), _first_chosen(c, kind, late))


def _extreme(c: Conversions, reduction: Reduction, kind: Type, nodes: Sequence[Node]) -> Node:
    if len(nodes) < 2:
        return nodes[0] if nodes else c.build.constant(kind, None)
    function = functions.MIN if reduction is Reduction.MIN else functions.MAX
    return c.build.call(kind, function, *nodes)
