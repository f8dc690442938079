"""Exact arithmetic: linear combinations of parts, and their comparison.

A part is a `Number`, an operation on terms, or a formula, which stands for 1 where it holds and 0
elsewhere. A term whose parts are all formulas is pseudo-Boolean, and can be turned into clauses.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from reqlang_solvers.formula import (
    FALSE,
    TRUE,
    Choice,
    Formula,
    Node,
    both,
    negate,
    shared,
    truth,
)

Exact: TypeAlias = int | Fraction

# Past this many parts, a product or a branch is kept whole rather than multiplied out.
_MAX_SPREAD = 20_000


class Extent(NamedTuple):
    """What is known of a term's values. `None` is no bound."""

    whole: bool
    low: Exact | None = None
    high: Exact | None = None


@dataclass(frozen=True)
class Number:
    """A variable that takes every value of its extent."""

    index: int
    extent: Extent


Variable: TypeAlias = Choice | Number
Point: TypeAlias = dict[Variable, Exact]


@dataclass(frozen=True, eq=False, repr=False)
class Term(Node):
    offset: Exact
    parts: tuple[tuple[Part, Exact], ...]  # Each with its coefficient, which is not 0.
    extent: Extent

    @property
    def children(self) -> tuple[Node, ...]:
        return tuple(part for part, _ in self.parts if isinstance(part, Node))

    @property
    def pseudo_boolean(self) -> bool:
        return all(isinstance(part, Formula) for part, _ in self.parts)


@dataclass(frozen=True, eq=False, repr=False)
class Operation(Node):
    operands: tuple[Node, ...]
    extent: Extent

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


class Pick(Operation):
    """(formula, a, b): a where the formula holds, otherwise b."""


class Product(Operation):
    """(a, b)."""


class Quotient(Operation):
    """(a, b): exactly a / b, or 0 where b is 0."""


class FloorQuotient(Operation):
    """(a, b), both whole: a / b rounded down, or 0 where b is 0."""


class Floor(Operation):
    """(a,), which is not whole."""


class Remainder(Operation):
    """(a, b), both whole, where b is a positive constant."""


Part: TypeAlias = Number | Formula | Operation


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Formula):
    """`term == 0` if `equal`, otherwise `term <= 0`. Its offset and coefficients are integers."""

    term: Term
    equal: bool

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.term,)


def simplest(number: Exact) -> Exact:
    return number.numerator if number.denominator == 1 else number


def _extent(part: Part) -> Extent:
    return Extent(True, 0, 1) if isinstance(part, Formula) else part.extent


def linear(offset: Exact, parts: Iterable[tuple[Part, Exact]] = ()) -> Term:
    merged: dict[Part, Exact] = {}
    for part, weight in parts:
        if part is TRUE:
            offset += weight
        elif part is not FALSE:
            merged[part] = merged[part] + weight if part in merged else weight
    kept = tuple((part, simplest(weight)) for part, weight in merged.items() if weight)
    whole = offset.denominator == 1
    low: Exact | None = offset
    high: Exact | None = offset
    for part, weight in kept:
        integral, least, most = _extent(part)
        if weight < 0:
            least, most = most, least
        whole = whole and integral and weight.denominator == 1
        low = None if low is None or least is None else low + (least and weight * least)
        high = None if high is None or most is None else high + weight * most
    return shared(Term, simplest(offset), kept, Extent(whole, low, high))


def term_of(part: Part) -> Term:
    return linear(0, [(part, 1)])


def add(terms: Iterable[Term]) -> Term:
    listed = list(terms)
    if len(listed) == 1:
        return listed[0]
    return linear(sum(t.offset for t in listed), (part for t in listed for part in t.parts))


def scale(term: Term, factor: Exact) -> Term:
    if factor == 1:
        return term
    return linear(term.offset * factor, ((part, weight * factor) for part, weight in term.parts))


def subtract(a: Term, b: Term) -> Term:
    if not b.parts and not b.offset:
        return a
    return linear(a.offset - b.offset, [*a.parts, *((part, -weight) for part, weight in b.parts)])


def denominator(term: Term) -> int:
    """The least factor that makes the offset and all coefficients integers."""
    return math.lcm(term.offset.denominator, *(weight.denominator for _, weight in term.parts))


def _operate(kind: type[Operation], extent: Extent, *operands: Node) -> Term:
    return term_of(shared(kind, operands, extent))


def pick(condition: Formula, a: Term, b: Term) -> Term:
    if condition is TRUE or a is b:
        return a
    if condition is FALSE:
        return b
    if a.pseudo_boolean and b.pseudo_boolean and len(a.parts) + len(b.parts) <= _MAX_SPREAD:
        return add([_gated(condition, a), _gated(negate(condition), b)])
    (_, a_low, a_high), (_, b_low, b_high) = a.extent, b.extent
    low = None if a_low is None or b_low is None else min(a_low, b_low)
    high = None if a_high is None or b_high is None else max(a_high, b_high)
    return _operate(Pick, Extent(a.extent.whole and b.extent.whole, low, high), condition, a, b)


def _gated(gate: Formula, term: Term) -> Term:
    parts = [(both(gate, part), weight) for part, weight in term.parts if isinstance(part, Formula)]
    return linear(0, [(gate, term.offset), *parts])


def multiply(a: Term, b: Term) -> Term:
    for first, second in ((a, b), (b, a)):
        if not first.parts:
            return scale(second, first.offset)
    for first, second in ((a, b), (b, a)):
        if first.pseudo_boolean and len(first.parts) * len(second.parts) <= _MAX_SPREAD:
            gated = [
                scale(pick(part, second, linear(0)), weight)
                for part, weight in first.parts
                if isinstance(part, Formula)
            ]
            return add([scale(second, first.offset), *gated])
    corners = [p * q for p in a.extent[1:] for q in b.extent[1:] if p is not None and q is not None]
    bounds = (min(corners), max(corners)) if len(corners) == 4 else (None, None)
    return _operate(Product, Extent(a.extent.whole and b.extent.whole, *bounds), a, b)


def divide(a: Term, b: Term) -> Term:
    """a / b, or 0 where b is 0."""
    if not b.parts:
        return scale(a, Fraction(1, b.offset) if b.offset else 0)
    return _operate(Quotient, Extent(False), a, b)


def floor(term: Term) -> Term:
    if term.extent.whole or not term.parts:
        return term if term.parts else linear(math.floor(term.offset))
    low, high = (None if end is None else math.floor(end) for end in term.extent[1:])
    extent = Extent(True, low, high)
    match term.offset, term.parts:
        case 0, [(Quotient((Term() as a, Term() as b)), weight)]:
            top, bottom = scale(a, weight), b
        case _:
            top, bottom = term, linear(1)
    factor = math.lcm(denominator(top), denominator(bottom))
    top, bottom = scale(top, factor), scale(bottom, factor)
    if top.extent.whole and bottom.extent.whole:  # Z3 is far better at these than at mixed sorts.
        return _operate(FloorQuotient, extent, top, bottom)
    return _operate(Floor, extent, term)


def modulo(a: Term, b: Term) -> Term:
    """Python's a % b, or a where b is 0."""
    factor = math.lcm(denominator(a), denominator(b)) * (-1 if b.offset < 0 else 1)
    top, bottom = scale(a, factor), scale(b, factor)
    if b.parts or not b.offset or not top.extent.whole:
        return subtract(a, multiply(b, floor(divide(a, b))))
    remainder = _operate(Remainder, Extent(True, 0, bottom.offset - 1), top, bottom)
    return scale(remainder, Fraction(1, factor))


def at_most(a: Term, b: Term) -> Formula:
    gap = subtract(a, b)
    _, low, high = gap.extent
    if high is not None and high <= 0:
        return TRUE
    if low is not None and low > 0:
        return FALSE
    return shared(Comparison, scale(gap, denominator(gap)), False)


def equal(a: Term, b: Term) -> Formula:
    gap = subtract(a, b)
    _, low, high = gap.extent
    if not gap.parts or (high is not None and high < 0) or (low is not None and low > 0):
        return truth(not gap.parts and gap.offset == 0)
    return shared(Comparison, scale(gap, denominator(gap)), True)
