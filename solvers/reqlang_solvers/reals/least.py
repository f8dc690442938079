"""The lexicographically least point whose reals are doubles. Importing this loads Z3."""

from __future__ import annotations

from collections.abc import Sequence

from reqlang_solvers import doubles
from reqlang_solvers.descent import Descent, Unbounded, at_least, fixed
from reqlang_solvers.formula import FALSE, Formula, negate
from reqlang_solvers.points import Component, is_real
from reqlang_solvers.reals.rounding import rounded_point
from reqlang_solvers.smt.solver import Z3Solver
from reqlang_solvers.solver import Budget, GaveUp
from reqlang_solvers.terms import Exact, Number, Point, Variable, at_most, linear, term_of

_BACKTRACKS = 40  # How often to raise a real that leaves no double for a later one.


class NoMinimum(Unbounded):
    """The variable comes as near to its bound as one likes, and never reaches it."""


def least(part: Component, budget: Budget) -> tuple[Point, bool] | None:
    """A point, and whether it is proved least. `None` if not even fractions are feasible.

    Raises `Unbounded` if none is least, and `GaveUp` when it has no point to offer.
    """
    search = _LeastSearch(part, Z3Solver(part.variables, budget))
    if not search.solve([]):
        return None
    try:
        search.run()
    except GaveUp:
        if search.incumbent is None:
            raise
        return search.incumbent, False
    return search.point, True


class _LeastSearch:
    def __init__(self, part: Component, solver: Z3Solver) -> None:
        self._part, self._solver = part, solver
        self.point: Point = {}
        self.incumbent: Point | None = None  # In doubles.

    def solve(self, given: Sequence[Formula]) -> bool:
        point = self._solver.point(self._part.variables, self._part.formula, *given)
        if point is not None:
            self.point = point
            self.incumbent = rounded_point(self._part, point) or self.incumbent
        return point is not None

    def run(self) -> None:
        variables = self._part.variables
        pins: list[Formula] = []  # One for each variable that is settled.
        values: list[Exact] = []
        above: Exact | None = None  # A value of the next variable that led nowhere.
        backtracks = 0
        while len(pins) < len(variables):
            variable = variables[len(pins)]
            given = [*pins]
            if above is not None:
                given.append(_beyond(variable, above))
            if not self.solve(given):
                if not pins:
                    break
                pins.pop()
                above = values.pop()
                continue
            if isinstance(variable, Number) and is_real(variable):
                value = self._lower_real(variable, given, strictly=above is None)
            else:
                model = {v: int(x) for v, x in self.point.items() if not is_real(v)}
                descent = Descent(self._solver, [self._part.formula, *given], model)
                descent.lower(variable)
                value = descent.model[variable]
            pin = fixed(variable, value)
            if self.solve([*pins, pin]):
                pins, values, above = [*pins, pin], [*values, value], None
            elif (backtracks := backtracks + 1) < _BACKTRACKS:
                above = value
            else:
                break
        if len(pins) < len(variables):
            raise GaveUp("no doubles that satisfy the rules were found")

    def _lower_real(self, variable: Number, given: Sequence[Formula], strictly: bool) -> Exact:
        """The least double that some feasible value does not exceed."""
        term = term_of(variable)
        floor = variable.extent.low
        low = doubles.rank(-doubles.LARGEST if floor is None else floor)
        calls = 0
        while low < (high := doubles.rank(self.point[variable])):
            probe = low if calls == 0 else high - 1 if calls % 4 == 1 else (low + high) // 2
            calls += 1
            if not self.solve([*given, at_most(term, linear(doubles.ranked(probe)))]):
                low = probe + 1
            elif doubles.rank(self.point[variable]) > probe:  # An irrational one was rounded.
                self.point[variable] = doubles.ranked(probe)
        value = doubles.ranked(high)
        if strictly and self.solve([*given, negate(at_most(linear(value), term))]):
            formulas = [self._part.formula, *given]
            if value == -doubles.LARGEST and not self._solver.bounded_below(term, formulas):
                raise Unbounded(variable)
            if not self._solver.bounded_below(term, formulas, reached=True):
                raise NoMinimum(variable)
        return value


def _beyond(variable: Variable, value: Exact) -> Formula:
    if not (isinstance(variable, Number) and is_real(variable)):
        return at_least(variable, int(value) + 1)
    if value == doubles.LARGEST:
        return FALSE
    return at_most(linear(doubles.ranked(doubles.rank(value) + 1)), term_of(variable))
