"""Checks `mean`, `variance`, `median` and `quantile`. The first two are written in sums."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

from reqlang.language import functions
from reqlang.language.checker import arithmetic
from reqlang.language.checker.conversions import Conversions, number_type
from reqlang.language.checker.loops import Visit, loop
from reqlang.language.checker.terms import Term, Typed
from reqlang.language.program import Constant, Node, Reduction
from reqlang.language.types import INT, REAL


def mean(c: Conversions, collection: Term, name: str, visit: Visit) -> Node:
    total = loop(c, Reduction.SUM, collection, name, visit)
    count = _sum_of(lambda _: c.build.constant(INT, 1), c, collection, name, visit)
    return arithmetic.combine(c, "/", Typed(collection.span, total), Typed(collection.span, count))


def variance(c: Conversions, collection: Term, name: str, visit: Visit) -> Node:
    """(n Σx² - (Σx)²) / (n (n - 1)), which loses nothing since numbers are exact."""
    build = c.build

    def square(number: Node) -> Node:
        return times(number, number)

    def times(a: Node, b: Node) -> Node:
        return build.call(number_type([a, b]), functions.MULTIPLY, a, b)

    total = _sum_of(c.number, c, collection, name, visit)
    squares = _sum_of(lambda term: square(c.number(term)), c, collection, name, visit)
    count = _sum_of(lambda _: build.constant(INT, 1), c, collection, name, visit)
    spread = build.sum(number_type([total]), [times(count, squares)], [square(total)])
    return build.call(REAL, functions.DIVIDE, spread, build.sum(INT, [square(count)], [count]))


def median(c: Conversions, collection: Term, name: str, visit: Visit) -> Node:
    return loop(c, Reduction.QUANTILE, collection, name, visit, Fraction(1, 2))


def quantile(c: Conversions, collection: Term, name: str, visit: Visit, level: Term) -> Node:
    written = c.number(level)
    if not isinstance(written, Constant) or written.value is None or not 0 <= written.value <= 1:
        c.errors.refuse(
            "a quantile is taken at a fixed number from 0 to 1",
            level.span,
            "the 95th percentile is at `0.95`",
        )
    return loop(c, Reduction.QUANTILE, collection, name, visit, written.value)


def _sum_of(
    change: Callable[[Term], Node], c: Conversions, collection: Term, name: str, visit: Visit
) -> Node:
    def changed(item: Term) -> tuple[Node | None, Term]:
        where, body = visit(item)
        return where, Typed(body.span, change(body))

    return loop(c, Reduction.SUM, collection, name, changed)
