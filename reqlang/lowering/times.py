"""The calendar's functions and a zone's offset, as a solver's terms."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from reqlang.language.calendar import CalendarFunction, ZoneOffset
from reqlang.language.zones import CYCLE, EARLIEST, REGULAR, Zone
from reqlang_solvers import terms
from reqlang_solvers.formula import FALSE, TRUE, both, disjoin, negate
from reqlang_solvers.terms import Term


def time_term(function: CalendarFunction | ZoneOffset, operands: Sequence[Term]) -> Term:
    if isinstance(function, ZoneOffset):
        return _offset(function.zone, *operands)
    result: _Whole = function.apply(*map(_Whole, operands))
    return result.term


def absolute(term: Term) -> Term:
    return terms.pick(terms.at_most(terms.linear(0), term), term, terms.scale(term, -1))


@dataclass(frozen=True)
class _Whole:
    """A term with the operators of an int."""

    term: Term

    def __add__(self, other: _Whole | int) -> _Whole:
        added = other.term if isinstance(other, _Whole) else terms.linear(other)
        return _Whole(terms.add([self.term, added]))

    def __sub__(self, other: _Whole | int) -> _Whole:
        return self + -1 * other

    def __mul__(self, factor: int) -> _Whole:
        return _Whole(terms.scale(self.term, factor))

    __rmul__ = __mul__

    def __floordiv__(self, divisor: int) -> _Whole:
        return _Whole(terms.floor(terms.divide(self.term, terms.linear(divisor))))

    def __mod__(self, divisor: int) -> _Whole:
        return _Whole(terms.modulo(self.term, terms.linear(divisor)))

    def __abs__(self) -> _Whole:
        return _Whole(absolute(self.term))


def _offset(zone: Zone, instant: Term) -> Term:
    """By the periods between the clock changes that the instant's bounds leave."""
    _, least, most = instant.extent
    low = EARLIEST if least is None else math.floor(least)
    if most is None or most >= REGULAR + CYCLE:
        folded = (_Whole(instant) - REGULAR) % CYCLE + REGULAR
        instant = terms.pick(terms.at_most(instant, terms.linear(REGULAR)), instant, folded.term)
        low, most = min(low, REGULAR), REGULAR + CYCLE

    changes = zone.changes(low, math.ceil(most))
    offsets = [zone.offset(low), *(offset for _, offset in changes)]
    passed = [TRUE, *(terms.at_most(terms.linear(at), instant) for at, _ in changes), FALSE]
    periods = defaultdict(list)
    for offset, (started, ended) in zip(offsets, pairwise(passed), strict=True):
        periods[offset].append(both(started, negate(ended)))
    usual = max(periods, key=lambda offset: len(periods[offset]))
    return terms.linear(usual, ((disjoin(each), n - usual) for n, each in periods.items()))
