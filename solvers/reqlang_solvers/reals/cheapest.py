"""The point of least cost under any weights and measures. Importing this loads Z3."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction

from reqlang_solvers import doubles, terms
from reqlang_solvers.descent import fixed
from reqlang_solvers.formula import TRUE, conjoin
from reqlang_solvers.points import Component, in_range, is_real, value_at
from reqlang_solvers.reals.distance import Target, cost_levels
from reqlang_solvers.reals.nearest import ComponentSearch, completed, nearest, next_probe
from reqlang_solvers.reals.rounding import rounded_point
from reqlang_solvers.smt.solver import Z3Solver
from reqlang_solvers.solver import Budget, GaveUp
from reqlang_solvers.terms import Exact, Number, Point, Term, Variable, at_most, linear, term_of

_FINE = Fraction(1, 10**11)  # Of a cost. A squared one places a number only to the root of this.
_NEAR = Fraction(1, 10**4)


def cheapest(
    parts: Sequence[Component],
    targets: Mapping[Variable, Target],
    budget: Budget,
    first: Term | None = None,
) -> tuple[Point, bool] | None:
    """As `nearest`. `first` is whole and not negative, precedes any cost, and needs one part."""
    point: Point = {}
    searches = []
    for part in parts:
        start = {v: in_range(v, targets[v].value) for v in part.variables}
        on_grid = all(is_real(v) or value.denominator == 1 for v, value in start.items())
        if first is None and on_grid and rounded_point(part, start) == start:
            point |= start
        else:
            searches.append(_LevelSearch(part, targets, first, budget))
            if not searches[-1].solve():
                return None
    return completed(point, searches)


class _LevelSearch(ComponentSearch):
    """Minimises level after level in fractions, and then takes the nearest doubles."""

    def __init__(
        self,
        part: Component,
        targets: Mapping[Variable, Target],
        first: Term | None,
        budget: Budget,
    ) -> None:
        super().__init__(part, Z3Solver(part.variables, budget), budget)
        self._targets = targets
        self._levels = [first or linear(0), *cost_levels(part.variables, targets)]

    def improve(self) -> None:
        for level in self._levels:
            if level.parts:
                self._minimise(level)
        if any(map(is_real, self._part.variables)):
            self._round()
            return
        with self._descent() as descent:
            for variable in self._part.variables:
                descent.lower(variable)

    def _minimise(self, level: Term) -> None:
        steps = not any(
            isinstance(p, Number | terms.Operation) and not p.extent.whole for p, _ in level.parts
        )
        unit = math.lcm(*(weight.denominator for _, weight in level.parts))
        low: Exact = -Fraction(1, unit) if steps else 0  # No point costs this or less.
        calls, reached = 0, value_at(level, self._point)
        while reached - low > (fine := Fraction(1, unit) if steps else _fine(low)):
            # The first probe asks whether the level can be 0, unless the solver began far off.
            is_first = not calls and reached <= 1000
            probe = 0 if is_first else next_probe(low, reached, fine, calls)
            if probe <= low and calls:
                probe = low + Fraction(reached - low, 3)
            calls += 1
            if not self.solve(at_most(level, linear(probe))):
                low = max(low, probe)
            elif 2 * (found := value_at(level, self._point)) > probe + reached:
                reached = probe  # An irrational value was rounded by more than was gained.
                break
            else:
                reached = found if steps or value_at(self._part.formula, self._point) else probe
        self._given.append(at_most(level, linear(reached)))

    def _round(self) -> None:
        """Numbers that hardly moved go back, and are the last to be moved by rounding."""
        part, targets, exact = self._part, self._targets, self._point
        least = [value_at(level, exact) for level in self._levels]
        reals = [v for v in part.variables if isinstance(v, Number) and is_real(v)]
        whole = [fixed(v, int(exact[v])) for v in part.variables if not is_real(v)]
        pins = {v: fixed(v, targets[v].value) for v in reals}
        gaps = {v: doubles.size(exact[v] - targets[v].value) for v in reals}
        still = [v for v in reals if not gaps[v]]
        near = [v for v in reals if gaps[v] <= _NEAR * max(doubles.size(exact[v]), 1)]
        costly = [v for v in still if targets[v].measure == "changed" and targets[v].weight]
        goals = {v: Target(exact[v], targets[v].term) for v in part.variables}
        for v in reals:
            goals[v] = Target(_short_decimal(exact[v]), term_of(v))
        tries = [conjoin([*whole, *(pins[v] for v in kept)]) for kept in (near, still, costly)]
        rounded = []
        for pinned in dict.fromkeys([*tries, TRUE]):
            found = None
            with suppress(GaveUp):
                component = Component(conjoin([part.formula, pinned]), part.variables)
                found = nearest([component], goals, self._budget)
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


def _short_decimal(value: Exact) -> Exact:
    reach = Fraction(1, 10**10) * max(doubles.size(value), 1)
    return value if doubles.is_double(value) else doubles.shortest(value - reach, value + reach)


def _is_close(cost: Exact, least: Exact) -> bool:
    return cost <= least + doubles.TOLERANCE * max(least, 1) / 8
