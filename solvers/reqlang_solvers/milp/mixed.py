"""The point nearest to a start, in whole numbers and in doubles that are short decimals."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from reqlang_solvers import doubles
from reqlang_solvers.arrays import dot
from reqlang_solvers.kernels import Array
from reqlang_solvers.milp import integers
from reqlang_solvers.milp.highs import Relaxation, Solution, maximise
from reqlang_solvers.milp.model import Milp, SparseRows
from reqlang_solvers.milp.rounding import equalities_at, in_decimals
from reqlang_solvers.solver import Budget, GaveUp

_NEAR = 1e-9  # How far a loose row may be off, as a share of its size.
_NODES = 60  # HiGHS takes as long to set up as this many relaxations of a small program.
_FEW_WHOLE = 40


class Changes:
    """A program rewritten over the rises and falls of its numbers, which cost their `weights`.

    `start` is NaN for a column that is no number of y.
    """

    def __init__(self, program: Milp, start: Array, weights: Array | int = 1) -> None:
        self._weights = np.ones(len(start), dtype=np.int64) * weights
        self.original, self.numbers = program, ~np.isnan(start)
        self.given = np.nan_to_num(start)
        self.start = np.where(self.numbers, self.given.clip(program.lower, program.upper), 0)
        self.offset = -dot(self._weights, np.abs(self.start - self.given))  # The start's gain.
        counts = 1 + self.numbers
        self._source = np.repeat(np.arange(len(program)), counts)
        falls = (np.cumsum(counts) - counts)[self.numbers]
        self._signs = np.ones(len(self._source))
        self._signs[falls] = -1
        arrays = program.lower, program.upper, program.whole, program.ranks, program.gains
        lower, upper, whole, ranks, gains = (array[self._source] for array in arrays)
        upper[falls] = (self.start - program.lower)[self.numbers]
        upper[falls + 1] = (program.upper - self.start)[self.numbers]
        lower[falls] = lower[falls + 1] = 0
        gains[falls] = gains[falls + 1] = -self._weights[self.numbers]
        ranks[falls] = 1
        self.moves = self.numbers[self._source]

        rows = program.rows
        copies = counts[rows.columns]
        columns = np.repeat((np.cumsum(counts) - 1)[rows.columns], copies)
        columns[(np.cumsum(copies) - 2)[copies == 2]] -= 1
        weights, shift = np.repeat(rows.weights, copies), rows.at_point(self.start)
        ends = rows.floor - shift, rows.ceiling - shift, rows.loose
        rows = SparseRows(
            np.repeat(rows.at, copies), columns, weights * self._signs[columns], *ends
        )
        self.program = Milp(rows, lower, upper, whole, ranks, gains)

    def point(self, changes: Array) -> Array:
        point: Array = self.start + np.bincount(self._source, changes * self._signs)
        return point

    def gain(self, point: Array) -> float:
        changes = np.abs(point - self.given) * self.numbers
        return dot(self.original.gains, point) - dot(self._weights, changes)


def nearest(
    changes: Changes, base: float, budget: Budget, allowed: Callable[[Array], bool]
) -> Solution | None:
    """A point that is `allowed`, or `None` if the program's best point led to none.

    A point's cost is `base` less its gain. Raises `GaveUp` if it has no point in time.
    """
    program = changes.program
    if program.whole[program.ranks != 0].all():
        found, bound, proved = integers.solve(program, budget)
        if found is None:
            return Solution(None, bound, proved)
        point = changes.point(found)
        return Solution(point, bound + changes.offset, proved) if allowed(point) else None
    best = _MixedSearch(changes, budget, allowed)
    try:
        best.search()
    except GaveUp:
        if best.point is None:
            raise
    if best.point is None:
        return Solution(None, best.bound, True) if best.bound == -math.inf else None
    gap = best.bound - changes.gain(best.point)
    return Solution(
        best.point, best.bound, gap <= doubles.SAFE_TOLERANCE * max(1, base - best.bound)
    )


def branch(program: Milp, relaxation: Relaxation) -> Solution:
    """Branch and bound, depth first, for a few nodes."""
    whole = np.flatnonzero(program.whole)
    best, gain = None, -math.inf
    pending = [(program.lower[whole], program.upper[whole], math.inf)]
    for _ in range(_NODES):
        while pending and pending[-1][2] <= gain + 1e-9:
            pending.pop()
        if not pending:
            return Solution(best, gain, True)
        lower, upper, _bound = pending.pop()
        if len(whole):
            relaxation.bound_columns(whole, lower, upper)
        point = relaxation.solve()
        if point is None or (bound := dot(program.gains, point)) <= gain + 1e-9:
            continue
        values = point[whole].clip(lower, upper)
        errors = np.abs(values - np.rint(values))
        if not (errors > 1e-13 * np.maximum(values, 1)).any():
            best, gain = point, bound
            continue
        at = int(np.argmax(errors / (upper - lower + 1).clip(1, 1e9)))  # Switches go first.
        below, above = upper.copy(), lower.copy()
        below[at], above[at] = math.floor(values[at]), math.ceil(values[at])
        sides = [(lower, below, bound), (above, upper, bound)]
        pending += sides if values[at] % 1 > 0.5 else sides[::-1]
    return Solution(best, math.inf, False)


class _MixedSearch:
    """For a program with reals. `point` is the best rounded one that was allowed so far."""

    def __init__(self, changes: Changes, budget: Budget, allowed: Callable[[Array], bool]) -> None:
        self._changes, self._budget, self._allowed = changes, budget, allowed
        self._program = changes.program
        self._whole = np.flatnonzero(self._program.whole)
        self._relaxation = Relaxation(self._program, budget)
        self.point: Array | None = None
        self.bound = math.inf

    def search(self) -> None:
        program, changes = self._program, self._changes
        if len(self._whole) <= _FEW_WHOLE:
            found = branch(program, self._relaxation)
        else:
            found = Solution(self._guess(), math.inf, False)
        if not found.proved:
            if found.point is not None:
                self._round(found.point, solved=False)  # So that a timeout has an answer.
            # HiGHS stops a little early, since its best point must still be rounded.
            left = self._budget.left()
            share = Budget(None if left is None else 0.85 * left)
            with share.running():
                found = maximise(program, share, found.point)
            self._budget.calls += share.calls
        self.bound = found.bound + changes.offset
        if found.point is not None:
            self._round(found.point, solved=not len(self._whole))
        elif not found.proved:
            raise GaveUp("the solver ran out of time")

    def _guess(self) -> Array | None:
        """Set each switch the way that breaks its rows least at the start, and solve the rest."""
        program, rows = self._program, self._program.rows
        switches = program.whole & ~self._changes.moves
        plain = rows.sums(~switches[rows.columns]) == 0
        weights = np.where(switches[rows.columns] & ~plain[rows.at], rows.weights, 0)
        others = rows.sums(np.minimum(weights, 0))[rows.at] - np.minimum(weights, 0)
        off = others - rows.ceiling[rows.at]
        harm = np.bincount(rows.columns, (off + weights).clip(0) - off.clip(0), len(program))
        choice = replace(program, rows=rows.only(plain), gains=program.gains - harm)
        choice = choice.over(switches, np.zeros(len(program)))
        best = np.where(choice.gains > 0, choice.upper, choice.lower)
        values = maximise(choice, self._budget).point if len(choice.rows) else best
        if values is None or not np.isfinite(values).all():
            return None
        self._relaxation.bound_columns(np.flatnonzero(switches), values, values)
        point = self._relaxation.solve()
        return None if point is None else np.where(program.whole, np.rint(point), point)

    def _round(self, found: Array, solved: bool) -> None:
        """Keep the first allowed point in decimals near this one, if it is the best so far."""
        changes, rows = self._changes, self._changes.original.rows
        for point in self._candidates(found, solved):
            if (rows.allow(point) | rows.loose | self._auxiliary).all() and self._allowed(point):
                if self.point is None or changes.gain(point) > changes.gain(self.point):
                    self.point = point
                if rows.loose.any():  # The rules may allow a little more than these rows.
                    sizes = rows.sums(np.abs(rows.weights * point[rows.columns])).clip(1)
                    self.bound += _NEAR * float(
                        np.abs(self._relaxation.duals()) @ (sizes * rows.loose)
                    )
                return

    @property
    def _auxiliary(self) -> Array:
        """The rows with a real that is not rounded, since it is no part of y."""
        program = self._changes.original
        helpers = ~program.whole & ~self._changes.numbers
        return np.asarray(program.rows.sums(helpers[program.rows.columns]) > 0)

    def _candidates(self, found: Array, solved: bool) -> Iterator[Array]:
        """On the rules' edge, and then further and further inside."""
        changes, relaxation, whole = self._changes, self._relaxation, self._whole
        program, rows = self._program, self._program.rows
        if not solved:
            relaxation.bound_columns(whole, np.rint(found[whole]), np.rint(found[whole]))
            if (exact := relaxation.solve()) is None:
                return
            found = exact
        own_reals = changes.numbers & ~changes.original.whole
        rounded = partial(in_decimals, changes.original, changes.given, own_reals)
        yield rounded(changes.point(found), 0.0)
        original = changes.original.rows
        reals = ~changes.original.whole[original.columns]
        sizes = np.abs(changes.point(found)).clip(1)[original.columns]
        reach = original.sums(np.abs(original.weights) * sizes * reals)
        reach *= ~equalities_at(original, changes.point(found), ~changes.original.whole)
        moved = rows.sums((found != 0)[rows.columns] & ~program.whole[rows.columns]) > 0
        sums = original.sums(reals) > 1  # A row of one real has no error to allow for.
        tries = (1e-11, moved & sums), (1e-11, moved), (1e-11, True), (1e-9, True)
        least = (4e-10 + 4 * relaxation.error) * (reach > 0)
        try:
            for margin, where in tries:
                step = np.maximum(margin * reach, least) * where
                relaxation.bound_rows(rows.floor + step, rows.ceiling - step)
                if (inside := relaxation.solve()) is not None:
                    yield rounded(changes.point(inside), margin)
        finally:
            with suppress(GaveUp):
                self._budget.check()
                relaxation.bound_rows(rows.floor, rows.ceiling)
