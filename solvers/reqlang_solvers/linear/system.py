"""The nearest points in doubles that satisfy one linear system exactly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from reqlang_solvers import doubles
from reqlang_solvers.kernels import Array
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.linear.bases import Projections
from reqlang_solvers.linear.branches import Branch
from reqlang_solvers.linear.equalities import Equalities
from reqlang_solvers.linear.highs import Clock
from reqlang_solvers.linear.matrix import EPSILON, POWERS, ExactValues, Matrix, places_for
from reqlang_solvers.linear.squares import LeastSquares
from reqlang_solvers.terms import Number

_GRID_PLACES = 9
_MANY = 16
_LARGEST = 1e13  # Past this, there are too few places for a grid.
# Which inequalities an attempt tightens by a margin, so that rounding cannot break them. _SOME are
# those whose margin moves no further number.
_SOME, _ALL, _NONE = range(3)


@dataclass(frozen=True, eq=False)
class Repairs:
    """For each row: the best point so far, at least its cost, and at most the least cost."""

    points: Array
    cost: Array  # Infinite while there is no point.
    bound: Array

    @classmethod
    def none(cls, start: Array, bound: float) -> Repairs:
        rows = start.shape[1]
        return cls(start.copy(), np.full(rows, np.inf), np.full(rows, bound))


def of_rows(table: Array | None, rows: Array) -> Array | None:
    return None if table is None else table[:, rows]


class System:
    """The first `free` of `numbers` may move, and the rest are given for each row."""

    def __init__(
        self, branch: Branch, numbers: Sequence[Number], free: int, projections: Projections
    ) -> None:
        self._numbers, self._free = numbers, free
        movable = set(numbers[:free])
        self._open = [c for c in branch if any(number in movable for number, _ in c.weights)]
        closed = [c for c in branch if not any(number in movable for number, _ in c.weights)]
        self._matrix = Matrix(self._open, numbers, free)
        self._conditions = Matrix(closed, numbers, free) if closed else None
        weights = np.ascontiguousarray(self._matrix.weights[:, :free])
        self._projection = projections.of(weights, self._matrix.equal)
        self._weights = weights
        self._sizes = np.abs(weights) * ~self._matrix.equal[:, None]

    @cached_property
    def _squares(self) -> LeastSquares:
        return LeastSquares(self._weights, self._matrix.equal)

    @cached_property
    def _equalities(self) -> Equalities | None:
        equalities = [constraint for constraint in self._open if constraint.sense == "=="]
        return Equalities(equalities, self._numbers, self._free) if equalities else None

    @cached_property
    def _margins(self) -> Array:
        """How far rounding may move each inequality, in steps of the grid."""
        margins: Array = self._sizes.sum(axis=1)
        if self._equalities is not None:
            margins += self._equalities.disturbance(self._sizes)
        return margins[:, None]

    @cached_property
    def _needs_margin(self) -> Array:
        """Rounding never crosses a bound that is on the grid."""
        on_grid = [
            len(weights) == 1 and sense == ">=" and (offset * 1000).denominator == 1
            for weights, offset, sense in self._open
        ]
        return ~np.array(on_grid, dtype=bool)[:, None]

    @cached_property
    def _box(self) -> Array | None:
        """The closed bounds that single numbers have, as (low or high, free, 1)."""
        box = np.full((2, self._free, 1), np.inf) * [[[-1]], [[1]]]
        for weights, offset, sense in self._open:
            if len(weights) == 1 and sense == ">=":
                [(number, weight)] = weights
                end, place = (
                    doubles.nearest(Fraction(-offset) / weight),
                    self._numbers.index(number),
                )
                side, tighter = (0, max) if weight > 0 else (1, min)
                box[side, place] = tighter(box[side, place, 0], end)
        return box if np.isfinite(box).any() else None

    def repair(
        self, start: Array, exact_values: ExactValues, clock: Clock, squared: Array | None = None
    ) -> Repairs:
        """`squared` has the weight of each free number's square, if changes are squared."""
        repairs = Repairs.none(start, 0.0)
        holds = self._matrix.holds(start, exact_values)
        kept = holds.all(axis=0)
        todo = ~kept
        if self._conditions is not None:
            applies = self._conditions.holds(start, exact_values).all(axis=0)
            repairs.bound[~applies] = np.inf
            kept, todo = kept & applies, todo & applies
        repairs.cost[kept] = 0
        rows = np.flatnonzero(todo)
        # Squares start with no margins, since a step without its margins would take a second solve.
        for attempt in (_SOME, _ALL, _NONE) if squared is None else (_NONE, _SOME, _ALL):
            if len(rows):
                rows = self._attempt(
                    attempt, rows, start, exact_values, holds, repairs, clock, squared
                )
        return repairs

    def binding(self, start: Array, squared: Array, clock: Clock) -> tuple[Array, list[Array]]:
        """Each row's least squares, and the constraints that bind there, as rows of weights."""
        needs = -self._matrix.gaps(start)[0]
        steps = self._squares.solve(needs, np.zeros(needs.shape), squared, clock)
        cost = (np.nan_to_num(squared, posinf=0) * steps.tight**2).sum(axis=0)
        cost[np.isnan(cost)] = np.inf
        if self._conditions is not None:
            cost[~self._conditions.holds(start, None).all(axis=0)] = np.inf
        binds = self._matrix.equal[:, None] | (steps.multipliers > 0)
        return cost, [self._weights[own] for own in binds.T]

    def _attempt(
        self,
        attempt: int,
        rows: Array,
        start: Array,
        exact_values: ExactValues,
        holds: Array,
        repairs: Repairs,
        clock: Clock,
        squared: Array | None,
    ) -> Array:
        """Solve and round these rows into `repairs`. Returns those worth another attempt."""
        origin = start.take(rows, 1)
        gap, error = self._matrix.gaps(origin)
        needs = -gap
        short = np.where(self._matrix.equal[:, None], np.abs(gap), needs).max(axis=0)
        size = 2 * (np.abs(origin[: self._free]).max(axis=0) + short)
        fits = (size < _LARGEST) & np.isfinite(error.sum(axis=0))
        if not fits.all():
            rows = rows[fits]
            again = (attempt, rows, start, exact_values, holds, repairs, clock, squared)
            return self._attempt(*again) if len(rows) else rows
        places = places_for(size)
        finest = _GRID_PLACES if squared is None else doubles.DIGITS  # Gradients need every digit.
        grid = POWERS[np.minimum(places - (self._equalities is not None), finest)]
        margins = (
            self._margins * (self._needs_margin if attempt == _SOME else attempt == _ALL) / grid
        )
        if attempt == _SOME:
            margins = np.where(holds.take(rows, 1), np.minimum(margins, np.abs(gap)), margins)
        elif attempt == _ALL and self._equalities is not None:
            margins += (self._sizes @ self._equalities.coarseness())[:, None] / POWERS[places]
        if (weights := of_rows(squared, rows)) is None:
            steps = self._projection.solve(needs, margins, clock)
        else:
            steps = self._squares.solve(needs, margins, weights, clock)
        bound = (steps.multipliers * needs - np.abs(steps.multipliers) * error).sum(axis=0)
        if weights is not None:
            bound -= self._squares.bound(steps.multipliers, weights)
        repairs.bound[rows] = np.fmax(repairs.bound[rows], bound)
        left = ~np.isnan(steps.tight[0])
        retry = ~left & ~(bound > 0)  # Unless a ray shows that the margins are not to blame.
        for step in (steps.plain, steps.tight):
            some = np.flatnonzero(left)
            if step is not None and len(some):
                before, own_exact = origin.take(some, 1), of_rows(exact_values, rows[some])
                points, good = self._round(
                    before, own_exact, step.take(some, 1), grid[some], places[some]
                )
                cost = self._cost(before, points, of_rows(weights, some))
                good = np.flatnonzero(good)
                won = rows[some[good]]
                repairs.points[:, won], repairs.cost[won] = points.take(good, 1), cost[good]
                left[some[good]] = False
        return rows.compress(left | retry)

    def _cost(self, before: Array, after: Array, squared: Array | None) -> Array:
        change = np.abs(after - before)
        change += 2 * EPSILON * np.abs(before) * (change > 0)
        if squared is not None:
            change = squared * change[: self._free] ** 2
        cost: Array = change.sum(axis=0)
        return cost

    def _round(
        self, origin: Array, exact_values: ExactValues, step: Array, grid: Array, places: Array
    ) -> tuple[Array, Array]:
        """The points a step away, with what moves put on the grid, and which are feasible."""
        matrix, free = self._matrix, self._free
        points = origin.copy()
        moved = np.abs(step) > 0.01 / grid
        points[:free] = np.where(
            moved, np.rint((origin[:free] + step) * grid) / grid + 0.0, origin[:free]
        )
        # Where many numbers have all moved, their equalities are as good as sure to need settling.
        if self._equalities is not None and free > _MANY and moved.all():
            holds = np.zeros((len(matrix.equal), points.shape[1]), dtype=bool)
        else:
            holds = matrix.holds(points, exact_values)
        if self._equalities is not None:
            rows = np.flatnonzero(~holds[matrix.equal].all(axis=0))
            if len(rows):
                some, own_exact = points.take(rows, 1), of_rows(exact_values, rows)
                near = matrix.gaps(some)[0] < self._margins / (2 * grid[rows])
                preference = 2 * (self._sizes.T @ near == 0) + moved.take(rows, 1)
                some = self._equalities.settle(
                    some, own_exact, grid[rows], places[rows], preference
                )
                points[:, rows], holds[:, rows] = some, matrix.holds(some, own_exact)
        good = np.asarray(holds.all(axis=0))
        if self._box is not None:  # A number that only crossed its own bound stops on that bound.
            clipped = np.clip(origin[:free], *self._box)
            off = (clipped != origin[:free]) & (clipped != points[:free])
            off &= np.abs(clipped - points[:free]) <= 2 / grid
            rows = np.flatnonzero(off.any(axis=0))
            if len(rows):
                some = points.take(rows, 1)
                some[:free] = np.where(off[:, rows], clipped[:, rows], some[:free])
                fine = matrix.holds(some, of_rows(exact_values, rows)).all(axis=0)
                points[:, rows[fine]], good[rows[fine]] = some[:, fine], True
        return points, good
