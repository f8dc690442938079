"""A formula over reals as a short list of linear systems, of which at least one must hold."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias

from reqlang_solvers import terms
from reqlang_solvers.formula import And, Formula, Node, Not
from reqlang_solvers.points import value_at, variables_in
from reqlang_solvers.terms import Comparison, Exact, Number, Point, Term, at_most, linear, scale

MAX_BRANCHES = 128
Sense: TypeAlias = Literal[">=", ">", "=="]


class NotPiecewiseLinear(Exception):
    """The formula is no small disjunction of linear systems."""


class LinearConstraint(NamedTuple):
    """The weighted sum plus `offset`, compared with 0. The weights have no common factor."""

    weights: tuple[tuple[Number, int], ...]
    offset: Exact
    sense: Sense


Branch: TypeAlias = tuple[LinearConstraint, ...]


@dataclass(frozen=True)
class _Piecewise:
    """A term as plain sums, each with where it applies."""

    cases: Sequence[tuple[Branch, Term]]
    convex: bool = True  # It is the largest of the sums.
    concave: bool = True  # It is the smallest.

    def times(self, factor: Exact) -> _Piecewise:
        cases = [(where, scale(term, factor)) for where, term in self.cases]
        shape = (self.convex, self.concave) if factor > 0 else (self.concave, self.convex)
        return _Piecewise(cases, *shape)


def constrain(term: Term, sense: Sense) -> list[Branch]:
    """A plain sum, compared with 0."""
    if not term.parts:
        holds = {">=": term.offset >= 0, ">": term.offset > 0, "==": term.offset == 0}[sense]
        return [()] if holds else []
    parts = sorted(((p, w) for p, w in term.parts if isinstance(p, Number)), key=_position)
    unit = math.lcm(*(weight.denominator for _, weight in parts))
    factor = Fraction(unit, math.gcd(*(int(weight * unit) for _, weight in parts)))
    weights = tuple((number, int(weight * factor)) for number, weight in parts)
    return [(LinearConstraint(weights, terms.simplest(term.offset * factor), sense),)]


def _position(part: tuple[Number, Exact]) -> int:
    return part[0].index


def branches(formula: Formula, given: Point, always: Branch = ()) -> list[Branch]:
    """Each choice must be `given`, and so must any number that multiplies another."""
    try:
        found = _all([_Expansion(given).holds(formula, True), [always]])
    except RecursionError:
        raise NotPiecewiseLinear from None
    return list(dict.fromkeys(b for b in map(_merged, found) if b is not None))


def _limit(count: int) -> None:
    if count > MAX_BRANCHES:
        raise NotPiecewiseLinear


def _all(options: Sequence[Sequence[Branch]]) -> list[Branch]:
    _limit(math.prod(map(len, options)))
    return [tuple(dict.fromkeys(itertools.chain(*row))) for row in itertools.product(*options)]


def _any(options: Iterable[Sequence[Branch]]) -> list[Branch]:
    found = list(dict.fromkeys(itertools.chain(*options)))
    if () in found:
        return [()]
    _limit(len(found))
    return found


class _Expansion:
    def __init__(self, given: Point) -> None:
        self._given = given
        self._formulas: dict[tuple[Formula, bool], list[Branch]] = {}
        self._terms: dict[Term, _Piecewise] = {}

    def holds(self, formula: Formula, truth: bool) -> list[Branch]:
        if (formula, truth) not in self._formulas:
            self._formulas[formula, truth] = self._expand(formula, truth)
        return self._formulas[formula, truth]

    def _expand(self, formula: Formula, truth: bool) -> list[Branch]:
        match formula:
            case Not(operand):
                return self.holds(operand, not truth)
            case And(operands):
                options = [self.holds(operand, truth) for operand in operands]
                return _all(options) if truth else _any(options)
            case Comparison(term, equal):
                value = self._term(term)
                if truth:
                    return _compare(value.times(-1), "==" if equal else ">=")
                sides = [value, value.times(-1)] if equal else [value]
                return _any(_compare(side, ">") for side in sides)
        return [()] if self._constant(formula) == truth else []

    def _constant(self, node: Node) -> Exact:
        if not variables_in(node) <= self._given.keys():
            raise NotPiecewiseLinear
        return value_at(node, self._given)

    def _term(self, term: Term) -> _Piecewise:
        if term not in self._terms:
            plain = [(p, w) for p, w in term.parts if isinstance(p, Number)]
            offset = term.offset + sum(self._given[p] * w for p, w in plain if p in self._given)
            base = linear(offset, ((p, w) for p, w in plain if p not in self._given))
            rest = [self._part(p).times(w) for p, w in term.parts if isinstance(p, Node)]
            _limit(math.prod(len(part.cases) for part in rest))
            cases = [
                (sum((where for where, _ in row), ()), terms.add([base, *(t for _, t in row)]))
                for row in itertools.product(*(part.cases for part in rest))
            ]
            shape = all(part.convex for part in rest), all(part.concave for part in rest)
            self._terms[term] = _Piecewise(cases, *shape)
        return self._terms[term]

    def _part(self, part: Node) -> _Piecewise:
        match part:
            case Formula():
                return self._pick(part, linear(1), linear(0))
            case terms.Pick((Formula() as condition, Term() as a, Term() as b)):
                return self._pick(condition, a, b)
            case terms.Product((Term() as a, Term() as b)):
                a, b = (b, a) if variables_in(a) <= self._given.keys() else (a, b)
                return self._term(a).times(self._constant(b))
            case terms.Quotient((Term() as a, Term() as b)):
                divisor = self._constant(b)
                return self._term(a).times(Fraction(1, divisor) if divisor else 0)
        return _Piecewise([((), linear(self._constant(part)))])

    def _pick(self, condition: Formula, a: Term, b: Term) -> _Piecewise:
        sides = [(self.holds(condition, truth), term) for truth, term in ((True, a), (False, b))]
        for where, term in sides:
            if where == [()]:
                return self._term(term)
        cases = [
            (guard + inner, value)
            for where, term in sides
            for guard in where
            for inner, value in self._term(term).cases
        ]
        _limit(len(cases))
        absolute = b is scale(a, -1) and condition is at_most(linear(0), a)
        largest, smallest = absolute or condition is at_most(b, a), condition is at_most(a, b)
        whole = all(where for where, _ in sides)
        first, second = self._term(a), self._term(b)
        return _Piecewise(
            cases,
            convex=whole and largest and first.convex and second.convex,
            concave=whole and smallest and first.concave and second.concave,
        )


def _compare(value: _Piecewise, sense: Sense) -> list[Branch]:
    if value.concave and sense != "==":  # So `abs(a - b) <= 1` needs no branching.
        return _all([constrain(term, sense) for _, term in value.cases])
    return _any(_all([[where], constrain(term, sense)]) for where, term in value.cases)


def _merged(branch: Branch) -> Branch | None:
    """Keeps the tightest of parallel constraints, and makes an equality of two that meet.

    `None` where two contradict each other.
    """
    tightest: dict[tuple[tuple[Number, int], ...], tuple[Exact, bool]] = {}
    for weights, offset, sense in branch:
        sides = [(weights, offset)] + [(_opposite(weights), -offset)] * (sense == "==")
        for side, slack in sides:
            bound = slack, sense != ">"
            tightest[side] = min(tightest.get(side, bound), bound)
    kept = []
    for weights, (offset, closed) in tightest.items():
        other, other_closed = tightest.get(_opposite(weights), (None, True))
        if other is None or offset + other > 0:
            kept.append(LinearConstraint(weights, offset, ">=" if closed else ">"))
        elif offset + other < 0 or not (closed and other_closed):
            return None
        elif weights[0][1] > 0:
            kept.append(LinearConstraint(weights, offset, "=="))
    return tuple(kept)


def _opposite(weights: tuple[tuple[Number, int], ...]) -> tuple[tuple[Number, int], ...]:
    return tuple((number, -weight) for number, weight in weights)
