"""The nearest point whose reals are doubles. Importing this loads Z3."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction

from reqlang_solvers import doubles
from reqlang_solvers.descent import Descent, Objective
from reqlang_solvers.formula import TRUE, Formula, conjoin, either, negate
from reqlang_solvers.points import Component, in_range, is_real
from reqlang_solvers.reals.distance import Distance, Target
from reqlang_solvers.reals.rounding import CLOSE, Rounding, never_decimal, rounded_point
from reqlang_solvers.smt.solver import Z3Solver
from reqlang_solvers.solver import Budget, GaveUp
from reqlang_solvers.terms import Exact, Number, Point, Variable, at_most, linear, term_of

_ROUNDS = 4  # How often to look elsewhere, when there is no double near the best point.


def nearest(
    parts: Sequence[Component], targets: Mapping[Variable, Target], budget: Budget
) -> tuple[Point, bool] | None:
    """A point, and whether it is proved nearest. `None` if not even fractions satisfy the parts.

    Without reals, ties go to the least point. Raises `GaveUp` when it has no point to offer.
    """
    point: Point = {}
    broken = []
    for part in parts:
        start = {v: in_range(v, targets[v].value) for v in part.variables}
        if rounded_point(part, start) == start:
            point |= start
        elif not part.variables:
            return None
        else:
            broken.append((part, Distance(part.variables, targets)))
    if not broken:
        return point, True
    solver = Z3Solver([v for p, d in broken for v in (*p.variables, *d.helpers)], budget)
    searches = [_DistanceSearch(*pair, solver, Fraction(1, len(broken)), budget) for pair in broken]
    if not all(search.solve() for search in searches):
        return None
    return completed(point, searches)


class ComponentSearch(ABC):
    """The search of one component. It works in fractions, and keeps its best point in doubles."""

    def __init__(self, part: Component, solver: Z3Solver, budget: Budget) -> None:
        self._part, self._solver, self._budget = part, solver, budget
        self._given = [part.formula]
        self._point: Point = {}  # The latest, in fractions.
        self.best: Point | None = None
        self.proved = False

    @abstractmethod
    def improve(self) -> None:
        """Find the best point, once `solve` has found any."""

    def solve(self, *more: Formula) -> bool:
        point = self._solver.point(self._part.variables, *self._given, *more)
        if point is not None:
            self._point = point
            if (rounded := rounded_point(self._part, point)) is not None:
                self._keep(rounded)
        return point is not None

    def _keep(self, point: Point) -> None:
        self.best = point

    @contextmanager
    def _descent(self) -> Iterator[Descent]:
        """For a component without reals. Its model is kept even if the time runs out."""
        variables = self._part.variables
        descent = Descent(self._solver, self._given, {v: int(self._point[v]) for v in variables})
        try:
            yield descent
            self.proved = True
        finally:
            self.best = {variable: descent.model[variable] for variable in variables}


def next_probe(low: Exact, high: Exact, precision: Exact, calls: int) -> Exact:
    """The cost to try next between two bounds. Short decimals keep Z3's numbers small."""
    if calls % 4 == 1:  # The solver often lands on the best corner early.
        return high - precision
    if high > 1000 * max(low, 1):
        return 1 << (int(high).bit_length() + int(max(low, 0)).bit_length()) // 2
    third = Fraction(high - low, 3)
    return doubles.shortest(low + third, high - third)


def completed(point: Point, searches: Sequence[ComponentSearch]) -> tuple[Point, bool]:
    """Add the best that each started search finds to `point`, and say whether all are proved."""
    for search in searches:
        with suppress(GaveUp):
            search.improve()
        if search.best is None:
            raise GaveUp("no doubles that satisfy the rules were found")
        point |= search.best
    return point, all(search.proved for search in searches)


class _DistanceSearch(ComponentSearch):
    """Its cost may be off by its `share` of the absolute tolerance."""

    def __init__(
        self, part: Component, distance: Distance, solver: Z3Solver, share: Fraction, budget: Budget
    ) -> None:
        super().__init__(part, solver, budget)
        self._distance, self._share = distance, share
        self._given.append(distance.links)
        self._low: Exact = 0  # No point of doubles costs less.

    def improve(self) -> None:
        if not any(map(is_real, self._part.variables)):
            self._descend()
            return
        for attempt in range(_ROUNDS):
            self._bisect()
            while (equalities := never_decimal(self._part, self._point)) is not None:
                self._given.append(negate(equalities))
                if not self.solve():
                    return
                self._bisect()
            rounding = Rounding(self._part, self._distance, self._point, self._allowed())
            found = rounding.find(self._solver, self._given, self._budget, attempt == _ROUNDS - 1)
            if found is not None:
                # Of points that are equally good, the rounded one has the fewest needless digits.
                self.proved = self._distance.of(found) <= self._low + self._allowed()
                self._keep(found)
                self.best = found if self.proved else self.best
                return
            self._given.append(conjoin(_gap(v, self._point[v]) for v in self._part.variables))
            if not self.solve():
                return

    def _allowed(self) -> Fraction:
        return doubles.TOLERANCE * max(self._share, self._low) / 4

    def _keep(self, point: Point) -> None:
        self.best = point if self.best is None else min(self.best, point, key=self._distance.of)

    def _precision(self) -> Fraction:
        """Finer than the tolerance, so that a wild target does not blur a small answer."""
        largest = max(doubles.size(value) for value in self._point.values())
        return doubles.power_below(min(self._allowed() / 100, CLOSE * max(largest, 1)))

    def _bisect(self) -> None:
        calls = 0
        while (high := self._distance.of(self._point)) - self._low > (fine := self._precision()):
            probe = next_probe(self._low, high, fine, calls)
            calls += 1
            if not self.solve(self._distance.within(probe)):
                self._low = probe
            elif 2 * self._distance.of(self._point) > probe + high:
                return  # An irrational value was rounded by more than is left to gain.

    def _descend(self) -> None:
        variables, distance = self._part.variables, self._distance
        with self._descent() as descent:
            descent.minimise(Objective(lambda model: int(distance.of(model)), distance.within, 0))
            cost = distance.of(descent.model)
            for variable in variables:
                low = int(in_range(variable, distance.start[variable] - cost))
                # A label reaches any other for a cost of 1, so the cost does not bound it.
                descent.lower(variable, low if isinstance(variable, Number) else None)


def _gap(variable: Variable, value: Exact) -> Formula:
    """Rules out a value that is no double, with all that lies between the same two doubles."""
    if not (isinstance(variable, Number) and is_real(variable)) or doubles.is_double(value):
        return TRUE
    term = term_of(variable)
    return either(
        *(
            at_most(term, linear(side)) if side < value else at_most(linear(side), term)
            for side in doubles.around(value)
        )
    )
