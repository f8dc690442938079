"""The point of least cost under any weights and measures. Importing this loads Z3."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction

from reqlang_solvers import doubles, terms
from reqlang_solvers.descent import Descent, fixed
from reqlang_solvers.formula import Formula, conjoin
from reqlang_solvers.points import Piece, in_range, is_real, value_at
from reqlang_solvers.reals.distance import Aim, cost_levels
from reqlang_solvers.reals.nearest import completed, nearest
from reqlang_solvers.reals.rounding import as_doubles
from reqlang_solvers.smt.solver import Z3Solver
from reqlang_solvers.solver import Budget, GaveUp
from reqlang_solvers.terms import Exact, Number, Point, Term, Variable, at_most, linear, term_of

_FINE = Fraction(1, 10**11)  # Of a cost. A squared one places a number only to the root of this.
_NEAR = Fraction(1, 10**4)


def cheapest(
    parts: Sequence[Piece], aims: Mapping[Variable, Aim], budget: Budget, first: Term | None = None
) -> tuple[Point, bool] | None:
    """As `nearest`. `first` is whole and not negative, precedes any cost, and needs one part."""
    point: Point = {}
    searches = []
    for part in parts:
        start = {v: in_range(v, aims[v].target) for v in part.variables}
        on_grid = all(is_real(v) or value.denominator == 1 for v, value in start.items())
        if first is None and on_grid and as_doubles(part, start) == start:
            point |= start
        else:
            searches.append(_Search(part, aims, first, budget))
            if not searches[-1].start():
                return None
    return completed(point, searches)


class _Search:
    """Minimises level after level in fractions, and then takes the nearest doubles."""

    def __init__(
        self, part: Piece, aims: Mapping[Variable, Aim], first: Term | None, budget: Budget
    ) -> None:
        self._part, self._aims, self._budget = part, aims, budget
        self._levels = [first or linear(0), *cost_levels(part.variables, aims)]
        self._solver = Z3Solver(part.variables, budget)
        self._given = [part.formula]
        self._point: Point = {}
        self.best: Point | None = None
        self.proved = False

    def start(self) -> bool:
        return self._solve()

    def improve(self) -> None:
        variables = self._part.variables
        for level in self._levels:
            if level.parts:
                self._minimise(level)
        if any(map(is_real, variables)):
            self._round()
            return
        descent = Descent(self._solver, self._given, {v: int(self._point[v]) for v in variables})
        try:
            for variable in variables:
                descent.lower(variable)
            self.proved = True
        finally:
            self.best = {variable: descent.model[variable] for variable in variables}

    def _solve(self, *more: Formula) -> bool:
        point = self._solver.point(self._part.variables, *self._given, *more)
        if point is not None:
            self._point = point
            self.best = as_doubles(self._part, point) or self.best
        return point is not None

    def _minimise(self, level: Term) -> None:
        steps = not any(
            isinstance(p, Number | terms.Operation) and not p.extent.whole for p, _ in level.parts
        )
        unit = math.lcm(*(weight.denominator for _, weight in level.parts))
        low: Exact = -Fraction(1, unit) if steps else 0  # No point costs this or less.
        probe: Exact
        calls, reached = 0, value_at(level, self._point)
        while reached - low > (fine := Fraction(1, unit) if steps else _fine(low)):
            third = Fraction(reached - low, 3)
            if calls % 4 == 1:  # The solver often lands on the best corner early.
                probe = reached - fine
            elif reached > 1000 * max(low, 1):
                probe = 2 ** ((int(reached).bit_length() + int(max(low, 0)).bit_length()) // 2)
            else:
                probe = doubles.shortest(low + third, reached - third) if calls else 0
            calls += 1
            if probe <= low and calls > 1:
                probe = low + third
            if not self._solve(at_most(level, linear(probe))):
                low = max(low, probe)
            elif 2 * (found := value_at(level, self._point)) > probe + reached:
                reached = probe  # An irrational value was rounded by more than was gained.
                break
            else:
                reached = found if steps or value_at(self._part.formula, self._point) else probe
        self._given.append(at_most(level, linear(reached)))

    def _round(self) -> None:
        """Numbers that hardly moved go back, and are the last to be moved by rounding."""
        part, aims, exact = self._part, self._aims, self._point
        least = [value_at(level, exact) for level in self._levels]
        reals = [v for v in part.variables if isinstance(v, Number) and is_real(v)]
        whole = [fixed(v, int(exact[v])) for v in part.variables if not is_real(v)]
        pins = {v: terms.equal(term_of(v), linear(aims[v].target)) for v in reals}
        gaps = {v: doubles.size(exact[v] - aims[v].target) for v in reals}
        still = [v for v in reals if not gaps[v]]
        near = [v for v in reals if gaps[v] <= _NEAR * max(doubles.size(exact[v]), 1)]
        dear = [v for v in still if aims[v].measure == "changed" and aims[v].weight]
        goals = {v: Aim(exact[v], aims[v].value) for v in part.variables}
        for v in reals:
            goals[v] = Aim(_tidy(exact[v]), term_of(v))
        tries = [conjoin([*whole, *(pins[v] for v in kept)]) for kept in (near, still, dear)]
        rounded = []
        for pinned in dict.fromkeys([*tries, conjoin([])]):
            found = None
            with suppress(GaveUp):
                piece = Piece(conjoin([part.formula, pinned]), part.variables)
                found = nearest([piece], goals, self._budget)
            if found is not None:
                costs = [value_at(level, found[0]) for level in self._levels]
                rounded.append((costs, found[0]))
                self.best = min(rounded, key=lambda pair: pair[0])[1]
                if costs[0] == least[0] and all(map(_is_close, costs, least)):
                    self.best, self.proved = found[0], True
                    return
            self._budget.check()


def _fine(cost: Exact) -> Fraction:
    return doubles.power_below(_FINE * max(cost, 1))


def _tidy(value: Exact) -> Exact:
    reach = Fraction(1, 10**10) * max(doubles.size(value), 1)
    return value if doubles.is_double(value) else doubles.shortest(value - reach, value + reach)


def _is_close(cost: Exact, least: Exact) -> bool:
    return cost <= least + doubles.TOLERANCE * max(least, 1) / 8
