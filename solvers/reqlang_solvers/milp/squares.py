"""A relaxed program with squared costs: by DAQP if it is small, and otherwise by HiGHS."""

from __future__ import annotations

import daqp
import numpy as np

from reqlang_solvers.kernels import Array
from reqlang_solvers.milp.highs import Relaxation
from reqlang_solvers.milp.model import Milp
from reqlang_solvers.solver import Budget

_DENSE = 1 << 18  # Entries.
_EQUAL = 5  # In DAQP's numbering.


def least_squares(program: Milp, weights: Array, start: Array, budget: Budget) -> Array | None:
    """The point with the most gain less its weighted squares of changes from `start`, if any."""
    moved, free = program.from_point(start), program.lower < program.upper
    change = np.where(free, 0, moved.lower)
    found = None
    if free.any() and free.sum() * (free.sum() + len(moved.rows)) <= _DENSE:
        budget.check()
        budget.calls += 1
        found = _dense(moved.over(free, change), weights[free])
    if found is not None:
        change[free] = found
    elif (found := _sparse(moved, weights, budget)) is None:
        return None
    else:
        change = found
    return np.asarray((start + change).clip(program.lower, program.upper))


def _dense(program: Milp, weights: Array) -> Array | None:
    """`None` if DAQP finds no point, which HiGHS must then confirm."""
    rows = program.rows
    rows = rows.only(np.isfinite(rows.floor) | np.isfinite(rows.ceiling))
    matrix = np.zeros((len(rows), len(program)))
    matrix[rows.at, rows.columns] = rows.weights
    used = matrix.any(axis=1)
    if ((rows.floor > 1e-9) | (rows.ceiling < -1e-9))[~used].any():
        return None
    low = np.concatenate([program.lower, rows.floor[used]]).clip(-1e30)
    high = np.concatenate([program.upper, rows.ceiling[used]]).clip(max=1e30)
    unit = weights.max() or 1.0
    # Columns without a square need its proximal steps.
    steps = {} if weights.all() else {"eps_prox": 1e-3, "eta_prox": 1e-12}
    point, _, flag, _ = daqp.solve(
        np.diag(2 * weights / unit),
        program.gains / -unit,
        matrix[used],
        high,
        low,
        ((low == high) * _EQUAL).astype(np.intc),
        primal_tol=1e-10,
        **steps,
    )
    return np.asarray(point) if flag > 0 else None


def _sparse(program: Milp, weights: Array, budget: Budget) -> Array | None:
    relaxation = Relaxation(program, budget)
    relaxation.set(solver="choose", qp_regularization_value=0.0, primal_feasibility_tolerance=1e-9)
    relaxation.set(qp_iteration_limit=1000 + 20 * len(program))  # It can go round in circles.
    squared = np.flatnonzero(weights).astype(np.int32)
    starts = np.searchsorted(squared, np.arange(len(program) + 1)).astype(np.int32)
    entries = 2 * relaxation.scale * weights[squared]
    relaxation.highs.passHessian(len(program), len(squared), 1, starts, squared, entries)
    return relaxation.solve()
