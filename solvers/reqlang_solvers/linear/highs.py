"""The smallest step d with A d >= r, by HiGHS, for one r after another. Importing this loads it.

HiGHS is given the dual: maximise r . m where -down <= A' m <= up. Then only its costs change with
r, and m = 0 is a feasible start, which is as quick as the last row's basis and forgets that row.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np

from reqlang_solvers.kernels import Array
from reqlang_solvers.solver import Budget, GaveUp

# Steps cost slightly unequal amounts, so that one point is best whichever bases are kept.
_UNEVEN = 2e-7
_GOLDEN = (5**0.5 - 1) / 2
_SLICE = 0.1  # Seconds between looks at the clock and at Ctrl-C.
_OPTIONS: dict[str, Any] = {
    "output_flag": False,
    "solver": "simplex",
    "simplex_strategy": 4,  # Primal.
    "simplex_primal_edge_weight_strategy": 0,
    "primal_simplex_bound_perturbation_multiplier": 0.0,  # They are uneven already.
    "simplex_scale_strategy": 0,
    "presolve": "off",
    "parallel": "off",  # Setting `threads` fails once any solver in this thread has run.
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
}


@dataclass(frozen=True)
class Clock:
    """`budget` counts the calls and may end them all. `timeout` is for each one."""

    budget: Budget
    timeout: float | None


@dataclass(frozen=True, eq=False)
class SimplexResult:
    multipliers: Array  # They bound the cost of every r. Without a step, they are a ray.
    step: Array | None


class Simplex:
    """For one thread at a time."""

    def __init__(self, weights: Array, equal: Array, clock: Clock) -> None:
        self._clock = clock
        count, size = weights.shape
        self._columns = np.arange(count, dtype=np.int32)
        self._highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        for name, value in _OPTIONS.items():
            self._highs.setOptionValue(name, value)
        self._highs.setOptionValue("simplex_iteration_limit", 1000 + 50 * (count + size))
        up, down = 1 + _UNEVEN * (np.arange(1, 2 * size + 1).reshape(2, size) ** 2 * _GOLDEN % 1)
        self._highs.addVars(count, np.where(equal, -np.inf, 0.0), np.full(count, np.inf))
        numbers, constraints = np.nonzero(weights.T)
        starts = np.searchsorted(numbers, np.arange(size)).astype(np.int32)
        entries = weights[constraints, numbers]
        self._highs.addRows(
            size, -down, up, len(entries), starts, constraints.astype(np.int32), entries
        )

    def solve(self, needs: Array) -> SimplexResult | None:
        """`None` if HiGHS fails."""
        highs = self._highs
        unit = max(1.0, needs.max() / 1e3)
        costs = np.minimum(-needs / unit, 1e12)
        highs.clearSolver()
        highs.changeColsCost(len(costs), self._columns, costs)
        status = self._run()
        if status == highspy.HighsModelStatus.kOptimal:
            solution = highs.getSolution()
            return SimplexResult(np.array(solution.col_value), np.array(solution.row_dual) * -unit)
        if status == highspy.HighsModelStatus.kUnbounded:
            _, found, ray = highs.getPrimalRay()
            return SimplexResult(np.array(ray), None) if found else None
        return None

    def basis(self, size: int) -> tuple[Array, Array]:
        """The constraints that the last step meets exactly, and as many numbers that it moves."""
        basic = self._highs.getBasicVariables()[1]
        moved = np.ones(size, dtype=bool)
        moved[-1 - basic[basic < 0]] = False
        return np.sort(basic[basic >= 0]), np.flatnonzero(moved)

    def _run(self) -> Any:
        highs, clock = self._highs, self._clock
        clock.budget.calls += 1
        start = time.monotonic()
        while True:
            clock.budget.check()
            if clock.timeout is not None and time.monotonic() - start > clock.timeout:
                raise GaveUp("the solver ran out of time")
            highs.setOptionValue("time_limit", highs.getRunTime() + _SLICE)  # It adds up all runs.
            highs.run()
            status = highs.getModelStatus()
            if status != highspy.HighsModelStatus.kTimeLimit:
                return status
