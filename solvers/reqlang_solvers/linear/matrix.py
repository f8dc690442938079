"""Linear constraints as matrices, checked exactly at many points at once.

A batch of points is a (numbers, rows) array of doubles, which stand for what they print as.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from reqlang_solvers.arrays import product
from reqlang_solvers.doubles import DIGITS, as_printed
from reqlang_solvers.kernels import Array
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.linear.branches import LinearConstraint, NotPiecewiseLinear
from reqlang_solvers.terms import Exact, Number

# Shaped as the points. It has the exact value of each number that is no double, and elsewhere None.
ExactValues: TypeAlias = Array | None

EPSILON = 2.0**-52
POWERS = np.array([float(10**places) for places in range(DIGITS + 1)])
_MAX_CELLS = 10_000_000
_MAX_WEIGHT = 2**40


def places_for(size: Array) -> Array:
    """The most decimal places with which every number up to `size` is a double, or 0."""
    return np.maximum(DIGITS - np.searchsorted(POWERS, size, side="right"), 0)


def reader(points: Array, exact_values: ExactValues, row: int) -> Callable[[int], Exact]:
    def read(place: int) -> Exact:
        exact = None if exact_values is None else exact_values[place, row]
        return as_printed(points.item(place, row)) if exact is None else exact

    return read


class Matrix:
    """The first `free` of `numbers` may move. Each row of `weights` is scaled for those."""

    def __init__(
        self, constraints: Sequence[LinearConstraint], numbers: Sequence[Number], free: int
    ) -> None:
        if len(constraints) * len(numbers) > _MAX_CELLS:
            raise NotPiecewiseLinear
        places = {number: place for place, number in enumerate(numbers)}
        self.sums = [{places[n]: weight for n, weight in c.weights} for c in constraints]
        self.offsets = [constraint.offset for constraint in constraints]
        self.equal = np.array([c.sense == "==" for c in constraints], dtype=bool)
        self.strict = np.array([c.sense == ">" for c in constraints], dtype=bool)
        self.weights = np.zeros((len(constraints), len(numbers)))
        self._whole = np.zeros(self.weights.shape, dtype=np.int64)  # Where they are small enough.
        self._offsets = np.zeros((len(constraints), 1))
        for at, weights in enumerate(self.sums):
            unit = max([abs(w) for place, w in weights.items() if place < free], default=1)
            try:
                self.weights[at, list(weights)] = [weight / unit for weight in weights.values()]
                self._offsets[at] = float(Fraction(self.offsets[at], unit))
            except OverflowError:
                raise NotPiecewiseLinear from None
            if sum(map(abs, weights.values())) * len(weights) < _MAX_WEIGHT:
                self._whole[at, list(weights)] = list(weights.values())
        self.small = self._whole.any(axis=1)
        rounding = EPSILON * (4 + np.array([len(weights) for weights in self.sums]))[:, None]
        self._spread = np.abs(self.weights) * rounding
        self._floor = np.abs(self._offsets) * rounding + 1e-290 * (1 + self._spread.max(initial=0))

    def gaps(self, points: Array) -> tuple[Array, Array]:
        """Each scaled sum at each point, and a bound on its error."""
        gap, error = product(self.weights, points), product(self._spread, np.abs(points))
        gap += self._offsets
        error += self._floor
        return gap, error

    def holds(self, points: Array, exact_values: ExactValues) -> Array:
        """(constraints, rows)."""
        gap, error = self.gaps(points)
        holds: Array = (gap > 0) & ~self.equal[:, None]
        doubt = ~(np.abs(gap) > error) | np.isinf(gap)
        if doubt.any():
            rows = np.flatnonzero(doubt.any(axis=0))
            which = np.flatnonzero(doubt.any(axis=1) & self.small)
            if exact_values is None and len(which):
                block = np.ix_(which, rows)
                signs, sure = self._signs(which, points[:, rows])
                sure &= doubt[block]
                holds[block] = np.where(sure, self._allows(which[:, None], signs), holds[block])
                doubt[block] &= ~sure
            for at, row in np.argwhere(doubt).tolist():
                exact = self.exactly(at, reader(points, exact_values, row))
                holds[at, row] = self._allows(at, (exact > 0) - (exact < 0))
        return holds

    def exactly(self, at: int, read: Callable[[int], Exact]) -> Exact:
        return self.offsets[at] + sum(w * read(place) for place, w in self.sums[at].items())

    def _allows(self, which: Array | int, signs: Array | int) -> Array:
        return np.where(signs == 0, ~self.strict[which], (signs > 0) & ~self.equal[which])

    def _signs(self, which: Array, points: Array) -> tuple[Array, Array]:
        """The signs of sums that are almost 0, and where short decimals make those sure."""
        places = places_for(np.abs(points).max(axis=0))
        units = np.rint(points * POWERS[places])
        long = (units / POWERS[places] != points) | ~(np.abs(units) < POWERS[-1])
        units[long] = 0
        floors, inexact = self.in_units(which, units.astype(np.int64), places)
        sure = (self._whole[which] != 0).astype(np.float32) @ long.astype(np.float32) == 0
        return np.where(floors == 0, inexact, np.sign(floors)), sure

    def in_units(self, which: Array, units: Array, places: Array) -> tuple[Array, Array]:
        """Sums of whole numbers of 10 ** -places, rounded down, and where that lost something.

        It wraps round on the way, and is still right for `small` sums that are almost 0.
        """
        floors, inexact = self._offsets_in_units
        return self._whole[which] @ units + floors[which][:, places], inexact[which][:, places]

    @cached_property
    def _offsets_in_units(self) -> tuple[Array, Array]:
        floors = np.zeros((len(self.offsets), DIGITS + 1), dtype=np.int64)
        inexact = np.zeros(floors.shape, dtype=bool)
        for at, offset in enumerate(self.offsets):
            if offset:
                scaled = [offset * 10**count for count in range(DIGITS + 1)]
                floors[at] = [(math.floor(x) + 2**63) % 2**64 - 2**63 for x in scaled]
                inexact[at] = [x.denominator != 1 for x in scaled]
        return floors, inexact
