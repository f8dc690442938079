"""The steps of least weighted squares, for many right-hand sides."""

from __future__ import annotations

import daqp
import numpy as np

from reqlang_solvers.arrays import product
from reqlang_solvers.kernels import Array
from reqlang_solvers.linear.bases import Steps
from reqlang_solvers.linear.highs import Clock

_EQUAL = 5  # In DAQP's numbering.
_CELLS = 1 << 22


class LeastSquares:
    """Each step meets `matrix @ step >= needs`, with equality where `equal` says so."""

    def __init__(self, matrix: Array, equal: Array) -> None:
        self._matrix, self._equal = matrix, equal
        self._sums = matrix[equal]
        # DAQP is quicker with a number's own bounds. It takes one on either side.
        own = ~equal & (np.count_nonzero(matrix, axis=1) == 1)
        bounds, bounded = np.nonzero(matrix * own[:, None])
        signs = np.sign(matrix[bounds, bounded])
        first = np.unique(2 * bounded + (signs < 0), return_index=True)[1]
        self._bounds, self._bounded, self._signs = bounds[first], bounded[first], signs[first]
        self._others = np.setdiff1d(np.arange(len(matrix)), self._bounds)
        self._independent = bool(self._sums.size) and np.linalg.matrix_rank(self._sums) == len(
            self._sums
        )

    def solve(self, needs: Array, margins: Array, weights: Array, clock: Clock) -> Steps:
        """`weights` are (numbers, rows)."""
        multipliers = np.zeros(needs.shape)
        multipliers[self._equal] = self._on_equalities(needs[self._equal], weights)
        plain = self._step(multipliers, weights)
        reached = product(self._matrix, plain)
        met = np.where(
            self._equal[:, None],
            np.abs(reached - needs) <= 1e-12 * np.abs(needs).max(axis=0, initial=0),
            reached >= needs + margins,
        )
        tight = plain.copy()
        for row in np.flatnonzero(~met.all(axis=0)).tolist():
            clock.budget.check()
            clock.budget.calls += 1
            wanted = needs[:, row] + np.broadcast_to(margins, needs.shape)[:, row]
            tight[:, row], multipliers[:, row] = self.one(wanted, weights[:, row])
        return Steps(tight, None, multipliers)

    def bound(self, multipliers: Array, weights: Array) -> Array:
        """Less this, multipliers times any needs are at most the cost of a step that meets them."""
        bound: Array = (weights * self._step(multipliers, weights) ** 2).sum(axis=0)
        return bound

    def one(self, needs: Array, weights: Array) -> tuple[Array, Array]:
        """One row's step, which is NaN if there is none, and its multipliers."""
        # In these units the cost is a plain length, and DAQP's tolerances suit any data.
        stretch = np.sqrt(weights.min() / weights)
        size = float(np.where(self._equal, np.abs(needs), needs).max(initial=0)) or 1.0
        count, bounds, others = len(weights), self._bounds, self._others
        matrix = self._matrix[others] * stretch
        lengths = np.empty(len(needs))
        lengths[bounds], lengths[others] = stretch[self._bounded], np.sqrt((matrix**2).sum(axis=1))
        needs, lengths = needs * (lengths > 0), np.where(lengths > 0, lengths, 1)
        needs = (needs / (size * lengths)).clip(-1e30)
        ends = np.full((2, count + len(others)), -1e30)  # The lower ones, and minus the upper.
        ends[(self._signs < 0) * 1, self._bounded] = needs[bounds]
        ends[:, count:] = needs[others], np.where(self._equal[others], -needs[others], -1e30)
        step, _, flag, found = daqp.solve(
            np.eye(count),
            np.zeros(count),
            matrix / lengths[others, None],
            -ends[1],
            ends[0],
            np.append(np.zeros(count), self._equal[others] * _EQUAL).astype(np.intc),
            primal_tol=1e-13,
        )
        if flag < 0:
            return np.full(len(weights), np.nan), np.zeros(len(needs))
        duals, multipliers = found["lam"], -2 * size * weights.min() / lengths
        multipliers[bounds] *= duals[self._bounded] * self._signs
        multipliers[others] *= duals[count:]
        return step * stretch * size, np.where(self._equal, multipliers, multipliers.clip(0))

    def _step(self, multipliers: Array, weights: Array) -> Array:
        step: Array = product(self._matrix.T, multipliers) / (2 * weights)
        return step

    def _on_equalities(self, needs: Array, weights: Array) -> Array:
        """The multipliers if only the equalities bind. Equal weights share one matrix."""
        sums = self._sums
        if not len(sums):
            return needs
        invert = (
            np.linalg.inv if self._independent and np.isfinite(weights).all() else np.linalg.pinv
        )
        if (weights == weights[:, :1]).all():
            return product(2 * invert((sums / weights[:, 0]) @ sums.T), needs)
        found, step = np.empty(needs.shape), max(_CELLS // sums.size, 1)
        for start in range(0, needs.shape[1], step):
            rows = slice(start, start + step)
            inverses = invert((sums / weights[:, rows].T[:, None, :]) @ sums.T)
            found[:, rows] = 2 * (inverses @ needs[:, rows].T[:, :, None])[:, :, 0].T
        return found
