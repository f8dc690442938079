"""The functions that a rule file can call, one entry each."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from reqlang.language import calendar, functions, text
from reqlang.language.checker import statistics, times
from reqlang.language.checker.conversions import Conversions, number_type, quantity_type
from reqlang.language.checker.loops import Visit, extreme, loop, one_if
from reqlang.language.checker.relations import branch, holds_nested, indices, is_missing, length_of
from reqlang.language.checker.terms import (
    BraceList,
    Interval,
    Nested,
    Term,
    Typed,
    TypeName,
    leaves,
    path_of,
)
from reqlang.language.error_log import check_each
from reqlang.language.functions import Function
from reqlang.language.program import Call, Compare, Constant, Node, Reduction, Relation
from reqlang.language.types import BOOL, INT, REAL, TEXT, NumberType, SeqType, SetType, Type
from reqlang.language.types.times import UNITS
from reqlang_grammar import shorten
from reqlang_solvers.terms import simplest

_NEAR = Fraction(1, 10**9)


@dataclass(frozen=True)
class Builtin:
    """How a function is called, and how its arguments become a node."""

    usage: Sequence[str]  # The forms of a call, for messages and editors.
    fewest: int  # Arguments.
    most: int | None
    check: Callable[..., Node | Term]  # Takes the `Conversions`, then the arguments.
    # Set where it also takes `E for v in C`. Takes the `Conversions`, C, v, a `Visit` and the rest.
    over: Callable[..., Node] | None = None


def floor(c: Conversions, number: Node) -> Node:
    return number if number_type([number]) == INT else c.build.call(INT, functions.FLOOR, number)


def negate(c: Conversions, number: Node) -> Node:
    return c.build.sum(quantity_type([number]), [], [number])


def _over(reduction: Reduction, c: Conversions, collection: Term, name: str, visit: Visit) -> Node:
    return loop(c, reduction, collection, name, visit)


def _count_over(c: Conversions, collection: Term, name: str, visit: Visit) -> Node:
    def counted(item: Term) -> tuple[Node | None, Term]:
        where, body = visit(item)
        is_item = isinstance(item, Typed | Nested) and path_of(body) == item.path
        if is_item and _type_of(body) != BOOL and not isinstance(collection, Interval):
            c.misplaced(body, "a condition", _count_help(c, collection))
        return where, one_if(c, body)

    return loop(c, Reduction.SUM, collection, name, counted)


def _absolute(c: Conversions, number: Node) -> Node:
    return c.build.call(quantity_type([number]), functions.ABS, number)


def _round(c: Conversions, term: Term, places: Term | None = None) -> Node:
    """Halves go away from zero."""
    build, number, digits = c.build, c.number(term), 0
    if places is not None:
        written = c.whole_number(places)
        if not isinstance(written, Constant) or written.value is None or abs(written.value) > 100:
            c.errors.refuse("the places must be a fixed number from -100 to 100", places.span)
        digits = written.value
    kind, step = INT if digits <= 0 else REAL, simplest(Fraction(10) ** -digits)
    if number_type([number]) == INT and digits >= 0:
        return number

    def halves_up(size: Node) -> Node:
        steps = build.call(REAL, functions.DIVIDE, size, build.constant(kind, step))
        whole = floor(c, build.sum(REAL, [steps, build.constant(REAL, Fraction(1, 2))]))
        return build.call(kind, functions.MULTIPLY, whole, build.constant(kind, step))

    is_negative = build.compare(Relation.LT, number, build.constant(INT, 0))
    return build.if_(kind, is_negative, negate(c, halves_up(negate(c, number))), halves_up(number))


def _near(c: Conversions, *terms: Term) -> Node:
    a, b, *given = check_each(c.number, terms)
    if given:
        tolerance = given[0]
    else:
        sizes = c.build.constant(INT, 1), _absolute(c, a), _absolute(c, b)
        scale = c.build.call(REAL, functions.MAX, *sizes)
        tolerance = c.build.call(REAL, functions.MULTIPLY, c.build.constant(REAL, _NEAR), scale)
    gap = _absolute(c, c.build.sum(number_type([a, b]), [a], [b]))
    return c.build.compare(Relation.LE, gap, tolerance)


def near_gap(node: Compare) -> Node | None:
    """`a - b`, if the node is `near(a, b)`."""
    match node.left, node.right:
        case Call(function=functions.ABS, arguments=(gap,)), Call(
            function=functions.MULTIPLY,
            arguments=(Constant(value=factor), Call(function=functions.MAX, arguments=(one, *_))),
        ) if factor == _NEAR and isinstance(one, Constant) and one.value == 1:
            return gap
    return None


def _itself(item: Term) -> tuple[None, Term]:
    """The `Visit` of a call without `for`: no filter, and the item as the body."""
    return None, item


def _type_of(term: Term) -> Type | None:
    if isinstance(term, Nested):
        return term.shape.type
    return term.node.type if isinstance(term, Typed) else None


def _is_collection(term: Term) -> bool:
    return isinstance(term, TypeName | BraceList) or isinstance(_type_of(term), SetType | SeqType)


def _count_help(c: Conversions, collection: Term) -> str:
    items = shorten(c.origins.text(collection.span))
    return f"write `len({items})` for all items, or `count(condition for v in {items})` for some"


def _count(c: Conversions, *terms: Term) -> Node:
    if len(terms) == 1 and (collections := [t for t in leaves(terms[0]) if _is_collection(t)]):
        for collection in collections:
            kind = _type_of(collection)
            if not isinstance(kind, SeqType) or kind.item != BOOL:
                c.misplaced(collection, "a condition", _count_help(c, collection))
        return _count_over(c, terms[0], "item", _itself)
    return c.build.sum(INT, check_each(lambda term: one_if(c, term).node, terms))


def _reduce(reduction: Reduction, c: Conversions, *terms: Term) -> Node:
    if len(terms) == 1:
        return loop(c, reduction, terms[0], "item", _itself)
    return extreme(c, reduction, terms)


def _length(c: Conversions, term: Term) -> Node:
    if isinstance(term, TypeName):
        return c.build.constant(INT, term.labels.size)
    if isinstance(term, BraceList):
        return c.build.constant(INT, len(term.items))
    if holds_nested(term):
        return length_of(c, term)
    node = c.to_node(c.members_as_text(term))
    if isinstance(node.type, NumberType) or node.type == BOOL:
        c.mismatch(term, node, "a sequence, a set or text")
    measured = node if isinstance(node.type, SetType | SeqType) else c.text(term)
    return c.build.call(INT, functions.LENGTH, measured)


def _default(c: Conversions, value: Term, fallback: Term) -> Node | Term:
    if holds_nested(value) or holds_nested(fallback):
        return branch(c, value.span, is_missing(c, value), fallback, value)
    kind, nodes = c.unify([value, fallback])
    return c.build.default(kind, *nodes)


def _of_one_row(c: Conversions, term: Term) -> Node:
    node = c.key_of(c.to_node(c.members_as_text(term)))
    c.other_rows.refuse_given_rows(node.type, term.span)
    c.other_rows.refuse_loop_items(node, term.span)
    return node


def _previous(c: Conversions, term: Term) -> Node:
    return c.other_rows.previous(_of_one_row(c, term))


def _unique(c: Conversions, *terms: Term) -> Node:
    keys = check_each(partial(_of_one_row, c), terms)
    for term, key in zip(terms, keys, strict=True):
        if isinstance(key.type, SetType | SeqType):
            c.mismatch(
                term, key, "a single value", "`all_different(s)` compares a sequence's items"
            )
    return c.other_rows.unique(keys)


def plain(usage: str, function: Function, takes: Sequence[Type], gives: Type) -> Builtin:
    """A function of scalars of fixed types. Its `apply` is all that evaluating and solving need."""

    def check(c: Conversions, *terms: Term) -> Node:
        pairs = list(zip(terms, takes, strict=True))
        return c.build.call(gives, function, *check_each(lambda pair: _argument(c, *pair), pairs))

    return Builtin([usage], len(takes), len(takes), check)


def _argument(c: Conversions, term: Term, kind: Type) -> Node:
    if convert := {TEXT: c.text, INT: c.whole_number, REAL: c.number}.get(kind):
        return convert(term)
    node = c.to_node(term, kind)
    if node.type != kind:
        c.mismatch(term, node, kind.noun)
    return node


def _search(function: Function) -> Builtin:
    return plain(f"{function.name}(text, part)", function, [TEXT, TEXT], BOOL)


def _split(c: Conversions, *terms: Term) -> Node:
    whole, separator = check_each(c.text, terms)
    if isinstance(separator, Constant) and separator.value == "":
        c.errors.refuse("the separator is empty", terms[1].span, "`substring` gives a character")
    return c.build.call(SeqType(TEXT), text.SPLIT, whole, separator)


def _matches(c: Conversions, *terms: Term) -> Node:
    subject, pattern = check_each(c.text, terms)
    if not isinstance(pattern, Constant) or pattern.value is None:
        help = "write it in quotes, here or in a `let`; the text comes first"
        c.errors.refuse("the pattern must be a fixed text", terms[1].span, help)
    try:
        text.compile_pattern(pattern.value)
    except text.BadPattern as error:
        c.errors.refuse(str(error), terms[1].span, error.help)
    return c.build.call(BOOL, text.MATCHES, subject, pattern)


def _distance(function: Function) -> Builtin:
    def check(c: Conversions, *terms: Term) -> Node:
        lengths = set()
        nodes = check_each(c.to_node, terms)
        for term, node in zip(terms, nodes, strict=True):
            if not isinstance(node.type, SeqType) or not isinstance(node.type.item, NumberType):
                c.mismatch(term, node, "a sequence of numbers")
            lengths.add(node.type.length)
        if len(lengths - {None}) > 1:
            c.mismatch(terms[1], nodes[1], "a sequence of the other one's length")
        return c.build.call(REAL, function, *nodes)

    return Builtin([f"{function.name}(s, t)"], 2, 2, check)


def _extreme(reduction: Reduction) -> Builtin:
    usage = f"{reduction.value}(a, b)"
    return Builtin([usage], 1, None, partial(_reduce, reduction), partial(_over, reduction))


def _aggregate(name: str, over: Callable[..., Node], *more: str) -> Builtin:
    """`more` are examples of the arguments that follow the items."""

    def check(c: Conversions, items: Term, *rest: Term) -> Node:
        return over(c, items, "item", _itself, *rest)

    forms = [f"{name}({', '.join([items, *more])})" for items in ("s", "E for v in C")]
    return Builtin(forms, 1 + len(more), 1 + len(more), check, over)


BUILTINS: dict[str, Builtin] = {
    "abs": Builtin(["abs(a)"], 1, 1, lambda c, a: _absolute(c, c.quantity(a))),
    "floor": Builtin(["floor(a)"], 1, 1, lambda c, a: floor(c, c.number(a))),
    "ceil": Builtin(["ceil(a)"], 1, 1, lambda c, a: negate(c, floor(c, negate(c, c.number(a))))),
    "round": Builtin(["round(a)", "round(a, places)"], 1, 2, _round),
    "near": Builtin(["near(a, b)", "near(a, b, distance)"], 2, 3, _near),
    "min": _extreme(Reduction.MIN),
    "max": _extreme(Reduction.MAX),
    "sum": dataclasses.replace(_extreme(Reduction.SUM), usage=["sum(s)", "a + b"], most=1),
    "count": Builtin(["count(A, B)"], 1, None, _count, _count_over),
    "distinct": _aggregate("distinct", partial(_over, Reduction.DISTINCT)),
    "all_different": _aggregate("all_different", partial(_over, Reduction.DIFFERENT)),
    "mean": _aggregate("mean", statistics.mean),
    "variance": _aggregate("variance", statistics.variance),
    "median": _aggregate("median", statistics.median),
    "quantile": _aggregate("quantile", statistics.quantile, "0.95"),
    "unique": Builtin(["unique(a)", "unique(a, b)"], 1, None, _unique),
    "previous": Builtin(["previous(a)"], 1, 1, _previous),
    "len": Builtin(["len(s)"], 1, 1, _length),
    "indices": Builtin(["indices(s)"], 1, 1, indices),
    "default": Builtin(["default(value, fallback)"], 2, 2, _default),
    "lower": plain("lower(text)", text.LOWER, [TEXT], TEXT),
    "upper": plain("upper(text)", text.UPPER, [TEXT], TEXT),
    "trim": plain("trim(text)", text.TRIM, [TEXT], TEXT),
    "substring": plain("substring(text, start, length)", text.SUBSTRING, [TEXT, INT, INT], TEXT),
    "split": Builtin(["split(text, separator)"], 2, 2, _split),
    "matches": Builtin(["matches(text, pattern)"], 2, 2, _matches),
    "contains": _search(text.CONTAINS),
    "contains_word": _search(text.CONTAINS_WORD),
    "starts_with": _search(text.STARTS_WITH),
    "ends_with": _search(text.ENDS_WITH),
    **{
        unit: Builtin([f"{unit}(n)"], 1, 1, partial(times.duration, size))
        for unit, size in UNITS.items()
    },
    "date": Builtin(["date(t)"], 1, 1, times.date_of),
    "year": Builtin(["year(d)"], 1, 1, partial(times.of_date, calendar.YEAR)),
    "month": Builtin(["month(d)"], 1, 1, partial(times.of_date, calendar.MONTH)),
    "day": Builtin(["day(d)"], 1, 1, partial(times.of_date, calendar.DAY_OF_MONTH)),
    "weekday": Builtin(["weekday(d)"], 1, 1, partial(times.of_date, calendar.WEEKDAY)),
    "hour": Builtin(["hour(t)"], 1, 1, partial(times.of_clock, calendar.HOUR_OF)),
    "minute": Builtin(["minute(t)"], 1, 1, partial(times.of_clock, calendar.MINUTE_OF)),
    "add_months": Builtin(["add_months(d, n)"], 2, 2, times.add_months),
    "years_between": Builtin(["years_between(a, b)"], 2, 2, times.years_between),
    "euclidean": _distance(functions.EUCLIDEAN),
    "manhattan": _distance(functions.MANHATTAN),
    "chebyshev": _distance(functions.CHEBYSHEV),
}
