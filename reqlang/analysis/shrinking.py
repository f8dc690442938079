"""Shrinks a solver's model to one that a person would type: present, short, small and round."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction

from reqlang.analysis.point_solver import ForAll, PointSolver, one_of
from reqlang.analysis.slots import Slots
from reqlang_solvers import doubles, strings, terms
from reqlang_solvers.formula import FALSE, Choice, Formula, among
from reqlang_solvers.points import in_order, variables_in
from reqlang_solvers.solver import Budget, GaveUp
from reqlang_solvers.terms import Exact, Number, Point, Variable, simplest

_SECONDS_PER_STEP = 0.5  # For one solver call that only makes the example simpler.
_SECONDS_IN_ALL = 5.0  # And at most half of the time that is left.
_MAX_TIMEOUTS = 3
_MAX_TEXT = 10_000  # Characters. With a much longer constant, Z3 misses its timeout.
# Characters. Asked to rewrite a longer text, Z3 can fill the memory and ignore an interrupt.
_MAX_REWRITTEN = 12
_ORDERS = 4  # How many orders of the variables are tried, to make every real a double.

_ROUND = [digit * 10**power for power in range(7) for digit in range(1, 10)]
_FRACTIONS = [
    Fraction(digit, 10**power) for power in (1, 2) for digit in (5, 1, 2, 3, 4, 6, 7, 8, 9)
]
_NUMBERS: list[Sequence[Exact]] = [[0], _ROUND, _FRACTIONS, [-number for number in _ROUND]]
_TEXTS = [strings.numbered(text) for text in (*"abcdefgh", "")]
_ALPHABETS = [  # The plainest first.
    [(0x61, 0x7A)],
    [(0x30, 0x39), (0x41, 0x5A), (0x61, 0x7A)],
    [(0x20, 0x7E)],
    [(0x20, 0x7E), (0xC0, 0x2AF)],
]


def simplest_point(
    slots: Slots,
    formulas: Sequence[Formula],
    shown: Container[Variable],
    budget: Budget,
    always: ForAll | None = None,
) -> Point | None:
    """A model in which each real that is `shown` is a double, or `None` if there is no model."""
    with budget.running():
        search = _Shrinker(slots, formulas, budget, always)
        try:
            if not search.start():
                return None
            order = sorted(
                (v for v in search.point if v in shown), key=lambda v: v not in slots.shapes
            )
            for _ in range(_ORDERS):
                stuck = search.simplify(order)
                if stuck is None:
                    free = (v for v in slots.names if v not in search.point)
                    return {v: _simplest_value(slots, v) for v in free} | search.point
                order.sort(key=lambda variable: variable != stuck)
        finally:
            budget.calls += search.step_budget.calls
        budget.check()
    raise GaveUp("the case that was found needs a number that no double prints as")


class _Shrinker:
    def __init__(
        self, slots: Slots, formulas: Sequence[Formula], budget: Budget, always: ForAll | None
    ) -> None:
        self.point: Point = {}
        self.step_budget = Budget(budget.left())
        self._slots = slots
        self._formulas = formulas
        self._budget = budget
        read = in_order(variables_in(*formulas, always[1] if always else FALSE))
        self._solver = PointSolver(read, self.step_budget, always)
        self._settled: list[Formula] = []
        self._timeouts = 0
        self._deadline = math.inf

    def start(self) -> bool:
        point = self._solver.solve(*self._formulas)
        self.point = point or {}
        left = self._budget.left()
        self._deadline = time.monotonic() + (
            _SECONDS_IN_ALL if left is None else min(_SECONDS_IN_ALL, left / 2)
        )
        return point is not None

    def simplify(self, order: Sequence[Variable]) -> Variable | None:
        """Settle each variable in turn. Returns a real for which no double was left, if any."""
        self._settled = []
        for variable in order:
            if isinstance(variable, Choice) and self._slots.meanings[variable][-1] is None:
                present = among(variable, variable.everything >> 1)
                if self.point[variable] < variable.size - 1 or self._allows(present):
                    self._settled.append(present)
        for variable in order:
            out_of_time = self._timeouts >= _MAX_TIMEOUTS or time.monotonic() > self._deadline
            if not (out_of_time and _can_be_written(variable, self.point[variable])):
                self._settle(variable)
            if not _can_be_written(variable, self.point[variable]):
                return variable
            self._settled.append(one_of(variable, [self.point[variable]]))
        return None

    def _settle(self, variable: Variable) -> None:
        if isinstance(variable, strings.String):
            if not self._take_first(variable, _TEXTS):
                self._shorten(variable)
            return
        roundings = _roundings(variable, self.point[variable])
        for tier in itertools.chain(_preferred_values(self._slots, variable), roundings):
            if self._take_first(variable, tier):
                return

    def _shorten(self, variable: strings.String) -> None:
        """Printable if it can be, then short, and then of the plainest characters."""
        string = strings.read(variable)

        def restrict_to(ranges: Sequence[tuple[int, int]]) -> bool:
            formula = strings.matches(string, strings.repeat(strings.characters(ranges)))
            codes = [*map(ord, strings.spelt(self.point[variable]))]
            if len(codes) > _MAX_REWRITTEN:
                return False
            already = all(any(low <= code <= high for low, high in ranges) for code in codes)
            if allowed := already or self._allows(formula):
                self._settled.append(formula)
            return allowed

        def at_most(size: int) -> Formula:
            return terms.at_most(strings.length(string), terms.linear(size))

        found = strings.spelt(self.point[variable])  # Z3 is slow to rewrite a long text itself.
        if len(found) > _MAX_TEXT:
            if not self._allows(at_most(_MAX_TEXT)):
                raise GaveUp(f"the case that was found has a text of over {_MAX_TEXT:,} characters")
            found = strings.spelt(self.point[variable])
        self._take_first(variable, [_printable(found)])
        any(map(restrict_to, _ALPHABETS[2:]))
        low = 0
        while low < (high := len(strings.spelt(self.point[variable]))):
            middle = (low + high) // 2 if low else high - 1
            if not self._allows(at_most(middle)):
                low = middle + 1
            low = low or 1
        self._settled.append(at_most(high))
        if high > _MAX_REWRITTEN:
            self._take_first(variable, [_printable(strings.spelt(self.point[variable]))])
        any(map(restrict_to, _ALPHABETS))
        if (word := strings.spelt(self.point[variable])).isascii() and word != word.lower():
            self._take_first(variable, [strings.numbered(word.upper())])  # Not `nO`.

    def _take_first(self, variable: Variable, values: Sequence[Exact]) -> bool:
        """Move to the earliest of the values that is possible."""
        if self.point[variable] not in values and not self._allows(one_of(variable, values)):
            return False
        low, high = 0, values.index(self.point[variable])
        while low < high:
            middle = (low + high + 1) // 2 if low else 1
            if self._allows(one_of(variable, values[low:middle])):
                high = values.index(self.point[variable])
            else:
                low = middle
        return True

    def _allows(self, formula: Formula) -> bool:
        left = self._budget.left()
        self.step_budget.seconds = (
            _SECONDS_PER_STEP if left is None else min(_SECONDS_PER_STEP, left)
        )
        if formula is FALSE or self._timeouts >= _MAX_TIMEOUTS:
            return False
        with suppress(GaveUp):
            point = self._solver.solve(*self._formulas, *self._settled, formula)
            self.point = point or self.point
            return point is not None
        self._timeouts += 1
        return False


def _preferred_values(slots: Slots, variable: Variable) -> Iterator[Sequence[Exact]]:
    """Lists of values, the simplest first."""
    if isinstance(variable, Choice):
        values = slots.meanings[variable]
        places = range(variable.size)
        counts = type(values[0]) is int and variable not in slots.shapes
        yield sorted(places, key=lambda place: _complexity(values[place])) if counts else places
        return
    if isinstance(variable, strings.String):
        yield _TEXTS
        return
    for tier in slots.types[variable].usual_values or _NUMBERS:
        if fitting := [value for value in tier if _fits(variable, value)]:
            yield fitting


def _complexity(number: int | None) -> tuple[float, ...]:
    if number is None:
        return (math.inf,)
    return number < 0, len(str(abs(number)).rstrip("0")), abs(number)


def _fits(number: Number, value: Exact) -> bool:
    whole, low, high = number.extent
    within = (low is None or low <= value) and (high is None or value <= high)
    return within and (value.denominator == 1 or not whole)


def _can_be_written(variable: Variable, value: Exact) -> bool:
    return isinstance(variable, Choice) or variable.extent.whole or doubles.is_double(value)


def _roundings(variable: Variable, value: Exact) -> Iterator[list[Exact]]:
    """The value's neighbours with one digit, with two, and so on."""
    if isinstance(variable, Choice) or not value:
        return
    step = doubles.power_below(doubles.size(value))
    for _ in range(doubles.DIGITS):
        sides = {simplest(side(value / step) * step) for side in (math.floor, math.ceil)}
        yield sorted((side for side in sides if _fits(variable, side)), key=doubles.size)
        step /= 10
    yield [side for side in doubles.around(value) if _fits(variable, side)]


def _simplest_value(slots: Slots, variable: Variable) -> Exact:
    for tier in _preferred_values(slots, variable):
        return tier[0]
    assert isinstance(variable, Number)
    ends = [end for end in variable.extent[1:] if end is not None]
    inside = (side for end in ends for tier in _roundings(variable, end) for side in tier)
    return next(inside, ends[0])


def _printable(text: str) -> Exact:
    return strings.numbered("".join(letter if " " <= letter <= "~" else "a" for letter in text))
