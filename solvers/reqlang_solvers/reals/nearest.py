"""The nearest point whose reals are doubles. Importing this loads Z3."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Protocol

from reqlang_solvers import doubles
from reqlang_solvers.descent import Cost, Descent
from reqlang_solvers.formula import Formula, conjoin, either, negate
from reqlang_solvers.points import Piece, in_range, is_real
from reqlang_solvers.reals.distance import Aim, Distance
from reqlang_solvers.reals.rounding import CLOSE, Rounding, as_doubles, never_decimal
from reqlang_solvers.smt.solver import Z3Solver
from reqlang_solvers.solver import Budget, GaveUp
from reqlang_solvers.terms import Exact, Number, Point, Variable, at_most, linear, term_of

_ROUNDS = 4  # How often to look elsewhere, when there is no double near the best point.


def nearest(
    parts: Sequence[Piece], aims: Mapping[Variable, Aim], budget: Budget
) -> tuple[Point, bool] | None:
    """A point, and whether it is proved nearest. `None` if not even fractions satisfy the parts.

    Without reals, ties go to the least point. Raises `GaveUp` when it has no point to offer.
    """
    point: Point = {}
    broken = []
    for part in parts:
        start = {v: in_range(v, aims[v].target) for v in part.variables}
        if as_doubles(part, start) == start:
            point |= start
        elif not part.variables:
            return None
        else:
            broken.append((part, Distance(part.variables, aims)))
    if not broken:
        return point, True
    solver = Z3Solver([v for p, d in broken for v in (*p.variables, *d.helpers)], budget)
    searches = [_Search(*pair, solver, Fraction(1, len(broken)), budget) for pair in broken]
    if not all(search.start() for search in searches):
        return None
    return completed(point, searches)


class Search(Protocol):
    best: Point | None
    proved: bool

    def improve(self) -> None: ...


def completed(point: Point, searches: Sequence[Search]) -> tuple[Point, bool]:
    """Add the best that each started search finds to `point`, and say whether all are proved."""
    for search in searches:
        with suppress(GaveUp):
            search.improve()
        if search.best is None:
            raise GaveUp("no doubles that satisfy the rules were found")
        point |= search.best
    return point, all(search.proved for search in searches)


class _Search:
    """One part, whose cost may be off by its `share` of the absolute tolerance."""

    def __init__(
        self, part: Piece, distance: Distance, solver: Z3Solver, share: Fraction, budget: Budget
    ) -> None:
        self._part, self._distance, self._solver = part, distance, solver
        self._share, self._budget = share, budget
        self._given = [part.formula, distance.links]
        self._low: Exact = 0  # No point of doubles costs less.
        self._point: Point = {}  # The latest, in fractions.
        self.best: Point | None = None  # In doubles.
        self.proved = False

    def start(self) -> bool:
        return self._solve()

    def improve(self) -> None:
        if not any(map(is_real, self._part.variables)):
            self._descend()
            return
        for attempt in range(_ROUNDS):
            self._bisect()
            while (hopeless := never_decimal(self._part, self._point)) is not None:
                self._given.append(negate(hopeless))
                if not self._solve():
                    return
                self._bisect()
            rounding = Rounding(self._part, self._distance, self._point, self._allowed())
            found = rounding.find(self._solver, self._given, self._budget, attempt == _ROUNDS - 1)
            if found is not None:
                # Of points that are equally good, the rounded one has the fewest needless digits.
                self.proved = self._distance.of(found) <= self._low + self._allowed()
                self.best = found if self.proved else self._nearer(found)
                return
            self._given.append(conjoin(_gap(v, self._point[v]) for v in self._part.variables))
            if not self._solve():
                return

    def _allowed(self) -> Fraction:
        return doubles.TOLERANCE * max(self._share, self._low) / 4

    def _solve(self, *more: Formula) -> bool:
        point = self._solver.point(self._part.variables, *self._given, *more)
        if point is not None:
            self._point = point
            if (rounded := as_doubles(self._part, point)) is not None:
                self.best = self._nearer(rounded)
        return point is not None

    def _nearer(self, point: Point) -> Point:
        return point if self.best is None else min(self.best, point, key=self._distance.of)

    def _precision(self) -> Fraction:
        """Finer than the tolerance, so that a wild target does not blur a small answer."""
        largest = max(doubles.size(value) for value in self._point.values())
        return doubles.power_below(min(self._allowed() / 100, CLOSE * max(largest, 1)))

    def _bisect(self) -> None:
        calls = 0
        probe: Exact
        while (high := self._distance.of(self._point)) - self._low > (fine := self._precision()):
            low, third = self._low, Fraction(high - self._low, 3)
            if calls % 4 == 1:  # The solver often lands on the best corner early.
                probe = high - fine
            elif high > 1000 * max(low, 1):
                probe = 2 ** ((int(high).bit_length() + int(low).bit_length()) // 2)
            else:
                probe = doubles.shortest(low + third, high - third)
            calls += 1
            if not self._solve(self._distance.within(probe)):
                self._low = probe
            elif 2 * self._distance.of(self._point) > probe + high:
                return  # An irrational value was rounded by more than is left to gain.

    def _descend(self) -> None:
        variables, distance = self._part.variables, self._distance
        descent = Descent(self._solver, self._given, {v: int(self._point[v]) for v in variables})
        try:
            descent.minimise(Cost(lambda model: int(distance.of(model)), distance.within, 0))
            cost = distance.of(descent.model)
            for variable in variables:
                low = int(in_range(variable, distance.targets[variable] - cost))
                # A label reaches any other for a cost of 1, so the cost does not bound it.
                descent.lower(variable, low if isinstance(variable, Number) else None)
            self.proved = True
        finally:
            self.best = {variable: descent.model[variable] for variable in variables}


def _gap(variable: Variable, value: Exact) -> Formula:
    """Rules out a value that is no double, with all that lies between the same two doubles."""
    if not (isinstance(variable, Number) and is_real(variable)) or doubles.is_double(value):
        return conjoin([])
    term = term_of(variable)
    return either(
        *(
            at_most(term, linear(side)) if side < value else at_most(linear(side), term)
            for side in doubles.around(value)
        )
    )
