"""The exact best point of a program whose gains are whole, and whose ranked columns are too.

HiGHS works in doubles, so it can neither settle a tie nor prove the last bit. Its relaxation only
supplies dual values, with which the compiled search (`search.py`) proves the answer. Where that
takes too long, HiGHS searches, and is then asked for every other point within its tolerance. Those
are compared exactly.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np

from reqlang_solvers.arrays import dot
from reqlang_solvers.kernels import Array
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.milp import search
from reqlang_solvers.milp.highs import Relaxation, Solution, maximise
from reqlang_solvers.milp.model import SLACK, Milp, SparseRows
from reqlang_solvers.milp.presolve import ChoicePresolve
from reqlang_solvers.milp.rankings import with_totals
from reqlang_solvers.solver import Budget, GaveUp

_WORK = 12_000_000  # Steps of the compiled search, which are some 40 ms.
_WIDENINGS = 12
_SHORT_TIME, _LARGE = 0.25, 5000  # Seconds, and entries whose duals may take too long for that.
_SMALL = 1 << 16  # HiGHS tells apart the sums of whole gains up to this.
_MAX_TIES = 12
_MANY_ROWS = 1000
_MANY_COLUMNS, _MANY_COLUMNS_A_ROW = 20_000, 200
_SAMPLE_STEP = 16  # A sample has one column in so many.
_NONE = Solution(None, -math.inf, True)


def solve(program: Milp, budget: Budget, ties: bool = True) -> Solution:
    """Without `ties`, any best point will do. Raises `GaveUp` if it has none in time."""
    if not len(program.rows) and np.isfinite(point := _best_bounds(program)).all():
        return Solution(point, dot(program.gains, point), True)
    if program.is_closure:
        return _by_cut(program)
    if 2 * np.count_nonzero(free := program.lower < program.upper) + 256 < len(program):
        return _over(program, free, budget, ties)
    left = budget.left()
    fallback = _dive(program) if left is not None and left < _SHORT_TIME else None
    try:
        return _by_duals(program, budget, ties)
    except GaveUp:
        if fallback is None:
            raise
        return Solution(fallback, math.inf, False)


def _by_duals(program: Milp, budget: Budget, ties: bool) -> Solution:
    if (relaxed := _relax(program, budget)) is None:
        return _NONE
    searcher = _ReducedCostSearch(program, *relaxed, budget)
    proved = False
    with suppress(GaveUp):
        optimal = searcher.search()
        proved = optimal and (searcher.best is None or not ties or searcher.break_ties())
        proved = proved or searcher.ask_highs(ties)
    if searcher.best is None and not proved:
        raise GaveUp("the solver ran out of time")
    best = None if searcher.best is None else searcher.best[: len(program)]
    return Solution(best, searcher.bound, proved)


def _dive(program: Milp) -> Array | None:
    """Some point, in case time runs out: columns are taken by their gain, less what they use up."""
    rows, size = program.rows, len(program)
    if (
        len(rows.at) < _LARGE
        or not (program.whole & (program.lower >= 0) & (program.upper <= 1)).all()
    ):
        return None
    shares = rows.weights / np.where(rows.ceiling > 0, rows.ceiling, np.inf)[rows.at]
    uneven = rows.sums(rows.weights != 1) > 0  # Rows that only count treat all columns alike.
    totals = np.bincount(rows.columns, shares * uneven[rows.at], size)
    used, gains = (own / (own.std() or 1) for own in (totals, program.gains))
    for usage_weight, passes in ((0.5, 10), (2, 10), (1e6, 40)):
        columns = np.array([program.lower, program.upper, np.zeros(size), program.upper])
        table, point = np.zeros((6, len(rows))), np.full(size, np.nan)
        table[:2] = rows.floor, rows.ceiling
        arrays = *program.by_column, columns, table, program.gains, program.ranks, point
        search.depth_first(
            *arrays, np.argsort(usage_weight * used - gains), 0.0, 0.0, True, passes * len(rows.at)
        )
        if not np.isnan(point[0]):
            return point
    return None


def _over(program: Milp, free: Array, budget: Budget, ties: bool) -> Solution:
    """Solve for the columns that are not fixed."""
    point, free[0] = program.lower.copy(), True  # HiGHS solves nothing without a column.
    found, bound, proved = solve(program.over(free, point), budget, ties)
    bound += dot(program.gains, np.where(free, 0, point))
    if found is None:
        return Solution(None, bound, proved)
    point[free] = found
    return Solution(point, bound, proved)


def _best_bounds(program: Milp) -> Array:
    rising = np.where(program.gains == 0, program.ranks > 0, program.gains > 0)
    return np.where(rising, program.upper, program.lower)


def _by_cut(program: Milp) -> Solution:
    """A program of implications alone is a minimum cut."""
    rows, forced = program.rows, program.lower + program.upper - 1
    tails, heads = rows.columns[rows.weights > 0], rows.columns[rows.weights < 0]
    gains = np.where(forced == 0, program.gains, forced.astype(np.int64) << 58)
    chosen = np.empty(len(program), dtype=np.int64)
    search.best_closure(tails, heads, gains, chosen)
    if ((chosen < program.lower) | (chosen > program.upper)).any():
        return _NONE
    return Solution(chosen * 1.0, dot(program.gains, chosen), True)


def _ones(program: Milp) -> int:
    """About how many columns can leave their lower bound, as far as rows that count them tell."""
    rows, shares = program.rows, np.ones(len(program))
    if len(program) > 64 and not program.lower.min() < 0:
        counting = rows.sums(rows.weights != 1) == 0
        share = np.where(counting, rows.ceiling / np.bincount(rows.at, minlength=len(rows)), 1)
        np.minimum.at(shares, rows.columns, share[rows.at].clip(0))
    return int(shares.sum())


def _first_priority(program: Milp) -> Array:
    """The gains, or for a choice's columns their ranks, so that every choice gets its share."""
    rows, priority = program.rows, program.gains * 1.0
    choices = (rows.floor == 1) & (rows.ceiling == 1)
    if len(columns := rows.columns[choices[rows.at]]) == len(program):
        at = rows.at[choices[rows.at]]
        priority[columns[np.lexsort((-priority[columns], at))]] = np.searchsorted(
            at, at
        ) - np.arange(len(at))
    return priority


def _relax(program: Milp, budget: Budget) -> tuple[Array, Array] | None:
    """The relaxation's best point and its duals, or `None` if it has no point."""
    if len(program.rows) >= _MANY_ROWS:
        short = ChoicePresolve(program)
        if not len(short.program.rows) and np.isfinite(point := _best_bounds(short.program)).all():
            return short.restored(point, np.zeros(0))
        if len(short.program):
            found = _relax_by_columns(short.program, budget)
            return None if found is None else short.restored(*found)
    return _relax_by_columns(program, budget)


def _relax_by_columns(program: Milp, budget: Budget) -> tuple[Array, Array] | None:
    """Start on the most promising columns, and add others until the duals would move none."""
    if (estimate := _sampled_duals(program, budget)) is not None:
        reduced = program.reduced(estimate)
        at_upper, priority, size = reduced > 0, -np.abs(reduced), len(program) // _SAMPLE_STEP
    elif len(program) > 2 * (size := 32 + 4 * _ones(program)):
        at_upper, priority = np.zeros(len(program), dtype=bool), _first_priority(program)
    else:
        relaxation = Relaxation(program, budget)
        point = relaxation.solve()
        return None if point is None else (point, relaxation.duals())
    free, kept = program.lower < program.upper, np.zeros(len(program), dtype=bool)
    point = np.where(at_upper, program.upper, program.lower)
    while True:
        others = np.flatnonzero(free & ~kept)
        if len(others) > 2 * size:
            others = others[np.argpartition(priority[others], -size)[-size:]]
        kept[others], size = True, 4 * size
        kept[0] = True  # HiGHS solves nothing without a column.
        relaxation = Relaxation(program.over(kept, point), budget)
        if (part := relaxation.solve()) is not None:
            priority = program.reduced(duals := relaxation.duals())
            priority[at_upper] *= -1
            if not (priority[free & ~kept] > 1e-9 / relaxation.scale).any():
                point[kept] = part
                return point, duals
        elif kept[free].all():
            return None


def _sampled_duals(program: Milp, budget: Budget) -> Array | None:
    """For very many columns in few rows: the duals of a sample that has its share of each bound.

    Alone, HiGHS moves all such columns in one step. That step takes time in the square of their
    number, and cannot be interrupted.
    """
    if len(program) < max(_MANY_COLUMNS, _MANY_COLUMNS_A_ROW * len(program.rows)):
        return None
    if _ones(program) < _MANY_COLUMNS // 4 or not np.isfinite([program.lower, program.upper]).all():
        return None
    chosen = np.random.default_rng(0).random(len(program)) < 1 / _SAMPLE_STEP
    sample = program.over(chosen, np.zeros(len(program)))
    rows = sample.rows
    shares = replace(rows, floor=rows.floor / _SAMPLE_STEP, ceiling=rows.ceiling / _SAMPLE_STEP)
    found = _relax_by_columns(replace(sample, rows=shares), budget)
    return None if found is None else found[1]


class _ReducedCostSearch:
    """Searches the points in the order of their loss, which `search.py` defines."""

    def __init__(self, program: Milp, relaxed: Array, duals: Array, budget: Budget) -> None:
        self._own = len(program)  # Any further columns are totals of these.
        if (np.abs(relaxed - np.rint(relaxed)) > 1e-6).any():
            program, relaxed, duals = with_totals(program, relaxed, duals)
        rows, gains = program.rows, program.gains
        self._program, self._budget = program, budget
        left = budget.left()
        most = _WORK * (1 if self._own == len(program) else 10)  # HiGHS is slow on a ranking.
        self._work = most if left is None else min(most, int(left * _WORK / 0.15))
        self._work_at_first = self._work
        self._step = max(int(np.gcd.reduce(gains[: 64 if gains[:64].any() else None])), 1)
        if self._step > 1:
            self._step = int(np.gcd.reduce(gains))
        duals = np.where(np.isfinite(np.where(duals > 0, rows.ceiling, rows.floor)), duals, 0)
        sizes, largest = np.abs(rows.weights), float(np.abs(gains).max())
        exact_rows = not (sizes % 1).any() and sizes.max(initial=0) < 2**44
        exact_rows &= not (rows.ceiling[rows.ceiling < np.inf] % 1).any()
        # With large gains, whole duals are as good as any, and make every loss exact.
        self._exact = exact_rows and sizes.max(initial=0) * 2**20 < largest
        self._duals = np.rint(duals) if self._exact else duals
        self._reduced = program.reduced(self._duals)
        paid = np.abs(self._duals)[rows.at] * sizes
        self._exact &= largest + np.bincount(rows.columns, paid).max(initial=0) < 2**53
        magnitudes = np.maximum(np.abs(relaxed), 1)
        self._error = 2.0**-40 * (
            dot(np.abs(gains), magnitudes) + dot(paid, magnitudes[rows.columns])
        )
        self._slack = (
            0.0 if exact_rows else SLACK * (10 + rows.sums(sizes * magnitudes[rows.columns]))
        )
        self._error += 2 * float(np.sum(np.abs(self._duals) * self._slack))
        self._reduced[np.isinf(program.upper) & (self._reduced > 0)] = 0  # Only by an error.
        self._reduced[np.isinf(program.lower) & (self._reduced < 0)] = 0
        self._ideal = np.where(self._reduced > 0, program.upper, program.lower)
        self._ideal[self._reduced == 0] = np.rint(relaxed[self._reduced == 0])
        self.bound = dot(gains, relaxed) + self._error
        self._cap = math.inf  # The last one that was searched.
        self.best: Array | None = None
        roundings = (np.rint(relaxed + shift) for shift in (0, -0.499999, 0.499999))
        if program.whole.all():  # So that a timeout has an answer.
            self.best = next((point for point in roundings if rows.allow(point).all()), None)

    def _loss(self, point: Array) -> float:
        rows, duals = self._program.rows, self._duals
        totals = rows.at_point(point)
        slack = np.where(duals > 0, rows.ceiling, np.where(duals < 0, rows.floor, totals)) - totals
        return dot(self._reduced, self._ideal - point) + dot(duals, slack)

    def _margin(self, cap: float) -> float:
        return 0.0 if self._exact and cap < 2**52 else self._error

    def search(self) -> bool:
        """Whether the compiled search found a best point, or that there is none.

        It starts under a low cap, and doubles that until it holds a point.
        """
        leading = self._program.lower < self._program.upper
        leading[: self._own] &= self._own == len(leading)
        sizes = np.abs(self._reduced[leading])
        sizes = sizes[sizes > self._error]
        cap = np.partition(sizes, 3)[3] if len(sizes) > 16 else math.inf
        for turn in range(_WIDENINGS + 1):
            self._cap = cap = math.inf if turn == _WIDENINGS else cap
            known = math.inf if self.best is None else self._loss(self.best)
            margin = self._margin(min(cap, known))
            # Where the error hides the least step, ties must be visited, and are settled then.
            self._ties_left = self._step > 4 * margin
            change = margin - self._step * self._ties_left
            limit = min(cap + margin, known + change)
            if limit >= -margin and not self._depth_first(limit, change, in_order=False):
                return False
            if cap == math.inf or (self.best is not None and self._loss(self.best) <= cap):
                return True
            cap *= 2
        raise AssertionError("the last cap is endless")

    def break_ties(self) -> bool:
        assert self.best is not None
        loss = self._loss(self.best)
        self._work = max(self._work, self._work_at_first // 2)
        if not self._ties_left:
            return True
        margin, work = self._margin(loss), self._work
        if self._own < len(self._program):  # Few ties are soonest visited with the totals first.
            if self._depth_first(loss + margin, margin, in_order=False):
                return True
            self._work = work
        return self._depth_first(loss + margin, 0, in_order=True)

    @cached_property
    def _surest_first(self) -> Array:
        own = np.arange(len(self._program)) < self._own
        return np.lexsort((-np.abs(self._reduced), own))

    def _depth_first(self, cap: float, change: float, in_order: bool) -> bool:
        program, rows = self._program, self._program.rows
        self._budget.check()
        upper = program.upper
        if (upper > 1).any() and program.gains.max() <= 0 and (program.lower >= 0).all():
            # Where all gains are costs, they bound a column. The error must only loosen that.
            most = cap - self.bound + 2 * self._error + 1
            with np.errstate(divide="ignore"):
                upper = np.minimum(upper, np.floor(most / np.abs(program.gains)))
        if not (program.whole.all() and np.abs([program.lower, upper]).max() < 2**40):
            return False
        guide = self._ideal
        if in_order:
            guide = np.where(program.ranks == 0, guide, np.where(program.ranks > 0, upper, -np.inf))
        columns = np.array([program.lower, upper, self._reduced, guide])
        table = np.zeros((6, len(rows)))
        table[:3] = rows.floor - self._slack, rows.ceiling + self._slack, self._duals
        best = np.full(len(program), np.nan) if self.best is None else self.best
        arrays = *program.by_column, columns, table, program.gains, program.ranks, best
        order = np.arange(len(program)) if in_order else self._surest_first
        self._work = search.depth_first(
            *arrays, order, float(cap), float(change), in_order, self._work
        )
        self.best = None if np.isnan(best[0]) else best
        return self._work >= 0

    def _within(self, cap: float) -> Milp:
        """With the columns fixed that cannot move without a greater loss."""
        program = self._program
        fixed = program.whole & (np.abs(self._reduced) > cap + self._error)
        lower, upper = (np.where(fixed, self._ideal, end) for end in (program.lower, program.upper))
        return replace(program, lower=lower, upper=upper)

    def _consider(self, found: Solution) -> bool:
        """Keep a point if it is better. Returns whether the solver finished."""
        program, point = self._program, found.point
        if point is not None and self.best is not None:
            steps = np.rint(point - self.best).astype(np.int64)
            order = (steps * program.ranks)[np.flatnonzero(steps * program.ranks)[:1]].sum()
            point = point if (int(program.gains @ steps), order) > (0, 0) else None
        self.best = self.best if point is None else point
        return found.proved

    def ask_highs(self, ties: bool) -> bool:
        """Whether HiGHS found the best point, or that there is none."""
        program, budget = self._program, self._budget
        if self.best is None:  # Any point is soon found by a dive under no cap.
            self._work = self._work_at_first // 20
            self._depth_first(math.inf, 0, in_order=False)
        if self.best is None or self._loss(self.best) > 4 * self._cap:
            narrowed = maximise(self._within(4 * self._cap), budget)
            if not self._consider(narrowed):
                return False
        if self.best is None and self._cap < math.inf:
            finished = self._consider(maximise(program, budget))
            if not finished:
                return False
        if self.best is None:
            return True
        levels, ranked = _levels(program.gains), program.ranks != 0
        if ties and (program.upper - program.lower)[ranked].max() <= 1:
            tolerance, tied = 1e-8 * float(np.abs(program.gains).max()), 0
            excluded = [_other_than(program, self.best)]
            while tied < (1 if levels else _MAX_TIES):
                gain = dot(program.gains, self.best)
                rest = self._within(self._loss(self.best)).with_rows(*excluded)
                found = maximise(rest, budget, at_least=gain - tolerance)
                self.bound = min(self.bound, max(found.bound, gain) + tolerance)
                if not self._consider(found):
                    return False
                if found.point is None or program.gains @ found.point < gain - tolerance:
                    return True
                excluded.append(_other_than(program, found.point))
                tied += bool(program.gains @ found.point <= gain + tolerance)
        return levels is not None and self._in_stages(levels, ties)

    def _in_stages(self, levels: list[Array], ties: bool) -> bool:
        """Maximise each level and keep it so, and then the ranked columns, a few at a time."""
        assert self.best is not None
        program, point = self._within(self._loss(self.best)), self.best

        def settle(gains: Array) -> bool:
            nonlocal program, point
            found = maximise(replace(program, gains=gains), self._budget, point)
            if not self._consider(found) or found.point is None:
                return False
            point = found.point
            program = program.with_rows(SparseRows.one(gains, dot(gains, point), np.inf))
            return True

        if not all(settle(gains) for gains in levels if gains.any()):
            return False
        self.bound, self._ties_left = dot(program.gains, point), self._step > 4 * self._error
        if not ties or (self._ties_left and self.break_ties()):
            return True
        pending = np.flatnonzero((program.ranks != 0) & (program.lower < program.upper))
        while True:
            first = np.where(program.ranks > 0, program.upper, program.lower)
            done = int(np.argmax(np.append(point[pending] != first[pending], True)))
            sizes = (program.upper - program.lower + 1)[pending[done : done + 16]]
            count = max(int((np.cumprod(sizes) <= _SMALL).sum()), 1)
            program.lower[pending[:done]] = program.upper[pending[:done]] = point[pending[:done]]
            if not len(some := pending[done : done + count]):
                return True
            gains = np.zeros(len(program))
            gains[some] = program.ranks[some] * np.cumprod([1, *sizes[count - 1 : 0 : -1]])[::-1]
            if not settle(gains):
                return False
            program.lower[some] = program.upper[some] = point[some]
            pending = pending[done + count :]


def _other_than(program: Milp, point: Array) -> SparseRows:
    """Some ranked column, each of two values, differs from the point."""
    signs = np.where(point > program.lower, -1, 1) * (program.ranks != 0)
    return SparseRows.one(signs, dot(signs, point) + 1, np.inf)


def _levels(gains: Array) -> list[Array] | None:
    """Small gains that order points as these do, where the first that tells them apart decides.

    Scores with few decimals are multiples of one step, give or take what rounding added.
    """
    sizes = np.unique(np.abs(gains)).tolist()
    largest, steps = sizes[-1], 1
    if largest <= _SMALL:
        return [gains]
    for size in sizes:
        steps = math.lcm(steps, Fraction(size, largest).limit_denominator(_SMALL).denominator)
        if steps > _SMALL:
            return None
    coarse = np.rint(gains * (steps / largest)).astype(np.int64)
    fine = gains - coarse * (largest // steps)
    fits = np.abs(fine).max() <= _SMALL and np.abs(fine).sum() < largest // steps
    return [coarse, fine] if fits else None
