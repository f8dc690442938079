"""The smallest step d with A d >= r, for many right-hand sides r, which are called `needs`.

Rows that share an optimal basis share one solve.
"""

from __future__ import annotations

from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from reqlang_solvers.arrays import product
from reqlang_solvers.kernels import Array
from reqlang_solvers.linear.highs import Clock, Simplex
from reqlang_solvers.linear.matrix import EPSILON

_MAX_BASIS = 32  # Larger ones hardly ever recur.
_MAX_KEPT = 512
_MAX_SAMPLE = 128
_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class _Basis:
    multipliers: Array
    stepper: Array | None  # The step is this times r. `None` for a ray.
    signs: Array  # The way that each number moves, or 0.


@dataclass(frozen=True, eq=False)
class Steps:
    """Each has a column for each row. A step is NaN where there is none."""

    tight: Array  # For the right-hand sides with their margins.
    plain: Array | None  # The same basis without the margins, which may not be feasible.
    multipliers: Array  # Times any r, they are at most the cost of every step that meets r.


class Projections:
    """Small systems with the same weights share their bases, whichever numbers they are about."""

    def __init__(self) -> None:
        self._made: WeakValueDictionary[tuple[bytes, bytes], Projection] = WeakValueDictionary()

    def of(self, weights: Array, equal: Array) -> Projection:
        made = Projection(weights, equal)
        if not made.shares or not len(equal):
            return made
        return self._made.setdefault((weights.tobytes(), equal.tobytes()), made)


class Projection:
    """Threads may share it: the bases that it keeps are replaced in one step."""

    def __init__(self, weights: Array, equal: Array) -> None:
        self._weights, self._equal = weights, equal
        self._sizes = np.abs(weights)
        self.shares = min(weights.shape) <= _MAX_BASIS and weights.size <= _MAX_BASIS**3
        self._kept: dict[bytes, _Basis] = {}

    def solve(self, needs: Array, margins: Array, clock: Clock) -> Steps:
        size, rows = self._weights.shape[1], needs.shape[1]
        tight = np.full((size, rows), np.nan)
        steps = Steps(tight, tight.copy() if self.shares else None, np.zeros(needs.shape))
        wanted = needs + margins
        pending = self._share(list(self._kept.values()), np.arange(rows), needs, wanted, steps)
        if not len(pending):
            return steps
        simplex = Simplex(self._weights, self._equal, clock)
        if not self.shares:
            self._solve_each(simplex, wanted, steps)
            return steps
        sample, sharing = 2, True
        while len(pending):
            found: dict[bytes, _Basis] = {}
            for row in pending[:sample].tolist():
                if (pair := self._find(simplex, wanted[:, row])) is not None:
                    key, basis = pair
                    found[key] = basis
                    self._record(basis, [row], needs, wanted, steps)
            self._kept = dict([*self._kept.items(), *found.items()][:_MAX_KEPT])
            pending = pending[sample:]
            if sharing:
                before = len(pending)
                pending = self._share(list(found.values()), pending, needs, wanted, steps)
                sharing = sample < _MAX_SAMPLE or before - len(pending) > before / 100
            sample = min(2 * sample, _MAX_SAMPLE)
        return steps

    def _solve_each(self, simplex: Simplex, wanted: Array, steps: Steps) -> None:
        for row, needs in enumerate(np.ascontiguousarray(wanted.T)):
            if (answer := simplex.solve(needs)) is not None:
                steps.multipliers[:, row] = answer.multipliers
                steps.tight[:, row] = np.nan if answer.step is None else answer.step
        steps.multipliers[:] = self._dual_feasible(steps.multipliers)

    def _dual_feasible(self, multipliers: Array) -> Array:
        """Scaled to satisfy the dual for equal costs, whatever HiGHS' errors. A ray grows huge."""
        multipliers = np.where(self._equal[:, None], multipliers, np.maximum(multipliers, 0))
        error = (len(multipliers) + 4) * EPSILON * (self._sizes.T @ np.abs(multipliers))
        load = (np.abs(self._weights.T @ multipliers) + error).max(axis=0)
        scaled: Array = multipliers / np.where(load > 0, load, 1)
        return scaled

    def _find(self, simplex: Simplex, needs: Array) -> tuple[bytes, _Basis] | None:
        answer = simplex.solve(needs)
        if answer is None:
            return None
        multipliers = self._dual_feasible(answer.multipliers[:, None])[:, 0]
        signs = np.zeros(self._weights.shape[1])
        if answer.step is None:
            return b"ray" + np.sign(multipliers).tobytes(), _Basis(multipliers, None, signs)
        met, moved = simplex.basis(len(signs))
        stepper = np.zeros(self._weights.T.shape)
        try:
            stepper[moved[:, None], met] = np.linalg.inv(self._weights[met[:, None], moved])
        except np.linalg.LinAlgError:
            return None
        signs[moved] = np.sign(multipliers @ self._weights[:, moved])
        return met.tobytes() + signs.tobytes(), _Basis(multipliers, stepper, signs)

    def _share(
        self, bases: list[_Basis], rows: Array, needs: Array, wanted: Array, steps: Steps
    ) -> Array:
        """Answers the rows that one of these bases suits, and returns the rest."""
        if not bases or not len(rows):
            return rows
        # Only the basis that gives a row the highest bound can be optimal for it.
        multipliers = np.array([basis.multipliers for basis in bases])
        chunks = (wanted.take(rows[at : at + _CHUNK], 1) for at in range(0, len(rows), _CHUNK))
        best = np.concatenate([product(multipliers, chunk).argmax(axis=0) for chunk in chunks])
        order = np.argsort(best.astype(np.int16), kind="stable")
        counts = np.bincount(best)
        ends = np.cumsum(counts)
        left = []
        for at in np.flatnonzero(counts).tolist():
            chosen = rows[order[ends[at] - counts[at] : ends[at]]]
            optimal = self._is_optimal(bases[at], wanted.take(chosen, 1))
            if optimal.any():
                self._record(bases[at], chosen[optimal], needs, wanted, steps)
            left.append(chosen[~optimal])
        return np.sort(np.concatenate(left))

    def _is_optimal(self, basis: _Basis, needs: Array) -> Array:
        if basis.stepper is None:
            noise = 1e-13 * np.abs(basis.multipliers) @ np.abs(needs)
            proved: Array = basis.multipliers @ needs > noise
            return proved
        step = product(basis.stepper, needs)
        noise = 1e-14 * np.abs(step).sum(axis=0)
        slack = product(self._weights, step) - needs
        slack[self._equal] = -np.abs(slack[self._equal])
        optimal: Array = np.minimum(slack.min(0), (step * basis.signs[:, None]).min(0)) >= -noise
        return optimal

    def _record(
        self, basis: _Basis, rows: Array | list[int], needs: Array, wanted: Array, steps: Steps
    ) -> None:
        steps.multipliers[:, rows] = basis.multipliers[:, None]
        if basis.stepper is not None and steps.plain is not None:
            steps.tight[:, rows] = product(basis.stepper, wanted.take(rows, 1))
            steps.plain[:, rows] = product(basis.stepper, needs.take(rows, 1))
