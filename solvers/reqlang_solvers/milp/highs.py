"""HiGHS on a program or on its relaxation, within a budget. Importing this loads it."""

from __future__ import annotations

import math
import threading
from contextlib import suppress
from typing import Any, NamedTuple

import highspy
import numpy as np

from reqlang_solvers.arrays import dot
from reqlang_solvers.kernels import Array
from reqlang_solvers.milp.model import Milp, SparseRows
from reqlang_solvers.solver import Budget, GaveUp

_Status = highspy.HighsModelStatus
_NO_POINT = (_Status.kInfeasible, _Status.kUnboundedOrInfeasible)  # No gain is unbounded.
_QUICK = 10_000  # Entries. A relaxation with no more is not worth a thread.


class HighsFailed(Exception):
    """HiGHS met numbers that it cannot work with."""


class Solution(NamedTuple):
    """The best point found, and a bound on the gain of every point."""

    point: Array | None
    bound: float
    proved: bool  # That none is better, or with no point, that there is none.


class _Solver:
    def __init__(self, program: Milp, budget: Budget, whole: bool, top: int) -> None:
        """The largest gain is scaled to about 2 ** `top`, for the sake of HiGHS' tolerances."""
        self._budget = budget
        self._threaded = whole or len(program.rows.at) > _QUICK
        self.highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        self.set(output_flag=False, parallel="off", small_matrix_value=1e-12)
        self.scale = math.ldexp(1, top - math.frexp(np.abs(program.gains).max(initial=0))[1])
        rows = program.rows
        # A tolerance below the doubles' own error would make HiGHS miss feasible points.
        ends = np.abs(np.concatenate([rows.floor, rows.ceiling, rows.weights]))
        self.error = 1e-14 * float(ends[ends < np.inf].max(initial=0))
        starts = rows.offsets()[:-1].astype(np.int32)
        status = self.highs.passModel(
            *(len(program), len(rows), len(rows.at), 2, 1, 0.0),  # By rows, and minimise.
            *(program.gains * -self.scale, program.lower, program.upper, rows.floor, rows.ceiling),
            *(starts, rows.columns.astype(np.int32), rows.weights),
            (program.whole & whole).astype(np.int32),
        )
        if status != highspy.HighsStatus.kOk:
            raise HighsFailed

    def set(self, **options: object) -> None:
        for name, value in options.items():
            self.highs.setOptionValue(name, value)

    def run(self) -> Any:
        """Raises `GaveUp` on time, and after that the solver must not be used."""
        highs, budget = self.highs, self._budget
        budget.check()
        budget.calls += 1
        if (left := budget.left()) is not None:
            self.set(time_limit=highs.getRunTime() + max(left, 0))  # It adds up all runs.
        if self._threaded:
            self._run_in_thread()
        else:
            highs.run()
        return highs.getModelStatus()

    def _run_in_thread(self) -> None:
        """Some of HiGHS' steps never look at the clock, so it may be left to end by itself."""
        stop, finished = threading.Event(), threading.Event()
        for event in (self.highs.cbMipInterrupt, self.highs.cbSimplexInterrupt):
            event.clear()
            event.subscribe(lambda asked: asked.interrupt(stop.is_set()))
        self.set(threads=1)

        def run() -> None:
            try:
                self.highs.run()
            finally:
                finished.set()

        try:
            threading.Thread(target=run, name="reqlang solver").start()
            # Ctrl-C in `join` marks the thread as ended, and Python would exit while it runs.
            while not finished.wait(0.005):
                self._budget.check()
        finally:
            stop.set()


class Relaxation(_Solver):
    """The program without wholeness. Each solve starts from the one before."""

    def __init__(self, program: Milp, budget: Budget) -> None:
        super().__init__(program, budget, whole=False, top=4)
        self.set(
            presolve="off", solver="simplex", primal_feasibility_tolerance=max(1e-10, self.error)
        )
        self._gains = program.gains

    def bound_columns(self, columns: Array, lower: Array, upper: Array) -> None:
        self.highs.changeColsBounds(len(columns), columns.astype(np.int32), lower, upper)

    def set_gains(self, gains: Array) -> None:
        """Other gains, none of which is much larger than 1."""
        columns = np.arange(len(gains), dtype=np.int32)
        self.highs.changeColsCost(len(gains), columns, gains * -self.scale)

    def add_rows(self, rows: SparseRows) -> None:
        starts = rows.offsets()[:-1].astype(np.int32)
        entries = len(rows.at), starts, rows.columns.astype(np.int32), rows.weights
        self.highs.addRows(len(rows), rows.floor, rows.ceiling, *entries)

    def blamed(self, rows: SparseRows, columns: int) -> Array:
        """After a solve with no point: the columns whose bounds are enough to rule all out."""
        _, found, ray = self.highs.getDualRay()
        if not found:
            return np.ones(columns, dtype=bool)
        parts = np.asarray(ray)[rows.at] * rows.weights
        sums, sizes = (np.bincount(rows.columns, own, columns) for own in (parts, np.abs(parts)))
        return np.asarray(np.abs(sums) > 1e-12 * sizes)

    def bound_rows(self, floor: Array, ceiling: Array) -> None:
        rows = np.arange(len(floor), dtype=np.int32)
        self.highs.changeRowsBounds(len(rows), rows, floor, ceiling)

    def solve(self) -> Array | None:
        """The best point, or `None` if there is none."""
        status = self.run()
        if status in _NO_POINT:
            return None
        if status == _Status.kTimeLimit:
            raise GaveUp("the solver ran out of time")
        if status != _Status.kOptimal:
            raise HighsFailed
        self._solution = self.highs.getSolution()
        return np.array(self._solution.col_value)

    def duals(self) -> Array:
        """What the last point would gain if each row's bounds rose by 1."""
        duals: Array = np.array(self._solution.row_dual) / -self.scale
        return duals


def maximise(
    program: Milp, budget: Budget, start: Array | None = None, at_least: float | None = None
) -> Solution:
    """To about a billionth of the largest gain. Points that gain under `at_least` may be missed."""
    solver = _Solver(program, budget, whole=True, top=12)
    solver.set(mip_rel_gap=0.0, mip_abs_gap=1e-7, mip_feasibility_tolerance=1e-8)
    solver.set(primal_feasibility_tolerance=max(1e-7, solver.error))
    highs, found = solver.highs, [Solution(start, math.inf, False)]
    if at_least is not None:
        solver.set(objective_bound=-at_least * solver.scale)
    if start is not None:
        highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), start)
    scale = solver.scale

    def improved(event: Any) -> None:
        data = event.data_out
        found.append(Solution(np.array(data.mip_solution), data.mip_dual_bound / -scale, False))

    highs.cbMipImprovingSolution.subscribe(improved)
    with suppress(GaveUp):
        status = solver.run()
        if status in (*_NO_POINT, _Status.kObjectiveBound):
            return Solution(None, -math.inf, True)
        if status == _Status.kOptimal:
            best = np.array(highs.getSolution().col_value)
            found.append(Solution(best, dot(program.gains, best), True))
        elif status != _Status.kTimeLimit:
            raise HighsFailed
    point, bound, proved = found[-1]
    return Solution(
        None if point is None else np.where(program.whole, np.rint(point), point), bound, proved
    )
