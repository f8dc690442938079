"""The point of least cost under any weights and measures.

Which numbers change at all is settled by a search over sets of them, which needs no bounds: where
the rest cannot all stay, the relaxation's ray names some of which one must go. For each set, the
levels of the cost are minimised in turn. A square is bounded from below by lines, which are added
until they meet it at the best point.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from reqlang_solvers import doubles
from reqlang_solvers.kernels import Array
from reqlang_solvers.milp import mixed
from reqlang_solvers.milp.highs import HighsFailed, Relaxation, Solution, maximise
from reqlang_solvers.milp.model import Milp, SparseRows
from reqlang_solvers.milp.squares import least_squares
from reqlang_solvers.solver import Budget, GaveUp

_MAX_SETS, _MAX_ROUNDS = 4000, 200
_TIE = 1e-11  # Costs that differ by less, as a share, are equal.


@dataclass(frozen=True, eq=False)
class Costs:
    """Each array has an entry for each column. A weight is for one step of its column."""

    start: Array  # NaN for a column that is no number of y.
    absolute: Array
    squared: Array
    changed: Array
    # What each level charges for a column's value, and for its absolute change. The first level
    # is the score, the second the cost itself, and the rest settle ties.
    values: Array
    base: Array
    ties: Array
    unit: int  # `absolute` and `values` are small whole numbers of 1 over this, unless it is 0.

    def of(self, point: Array) -> Array:
        """The levels at a point."""
        point = point[: len(self.start)]
        change = np.nan_to_num(np.abs(point - self.start))
        levels: Array = self.values @ point + self.base
        levels[1] += (self.absolute + self.squared * change) @ change + self.changed @ (change > 0)
        levels[2:] += self.ties @ change
        return levels

    def from_point(self, centre: Array) -> Costs:
        """The same costs, for squared numbers that are measured from a centre."""
        away = np.where(centre != 0, centre - self.start, 0)
        values, base = self.values.copy(), self.base.copy()
        values[1] += 2 * self.squared * away
        base[1] += self.squared @ away**2
        return replace(self, start=np.where(centre != 0, 0, self.start), values=values, base=base)

    def gain(self, point: Array) -> float:
        return -float(self.of(point)[1])

    def radius(self, cost: float) -> Array:
        """How far each number can move at no more than this cost."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.minimum(cost / self.absolute, np.sqrt(cost / self.squared)))


def cheapest(
    program: Milp, costs: Costs, budget: Budget, allowed: Callable[[Array], bool]
) -> Solution | None:
    """A point that is `allowed`, or `None` if the program's best point led to none.

    Its bound is on the gain, which is the cost with a minus sign.
    """
    others = costs.squared, costs.changed, costs.ties, costs.values[[0, 2, 3]], costs.start % 1 > 0
    if costs.unit and program.whole[program.ranks != 0].all() and not any(map(np.any, others)):
        weights, gains = np.rint([costs.absolute * costs.unit, costs.values[1] * -costs.unit])
        program = replace(program, gains=gains.astype(np.int64))
        changes = mixed.Changes(program, costs.start, weights.astype(np.int64))
        found = mixed.nearest(changes, 0, budget, allowed)
        return found and found._replace(bound=found.bound / costs.unit - costs.base[1])
    centre = _centre(program, costs, budget)
    search = _SubsetSearch(program.from_point(centre), costs.from_point(centre), budget)
    try:
        proved = search.run()
    except (GaveUp, HighsFailed):
        if search.best is None:
            raise
        proved = False
    if search.best is None:
        return Solution(None, -math.inf, True) if proved else None
    least = costs.of(best := search.best + centre)
    for point in _rounded(program, costs, best, budget, allowed):
        close = costs.of(point) - least <= doubles.SAFE_TOLERANCE * np.maximum(np.abs(least), 1)
        if close.all() or not proved:
            return Solution(point, math.inf, proved)
    return None


def _centre(program: Milp, costs: Costs, budget: Budget) -> Array:
    """Where whole numbers with squared costs are best as reals. Far chords are unstable."""
    chords, nothing = program.whole & (costs.squared > 0), np.zeros(len(program))
    if not chords.any():
        return nothing
    search = _SubsetSearch(
        replace(program, whole=nothing > 0), replace(costs, changed=nothing), budget
    )
    search.run()
    return nothing if search.best is None else np.rint(search.best) * chords


def _rounded(
    program: Milp, costs: Costs, best: Array, budget: Budget, allowed: Callable[[Array], bool]
) -> Iterator[Array]:
    """Allowed points in decimals. Numbers that did not move are the last to be moved."""
    numbers = ~np.isnan(costs.start)
    reals, still = numbers & ~program.whole, best == costs.start
    grid = 10.0 ** (11 - np.floor(np.log10(np.abs(best).clip(1)))).clip(0)
    decimals = np.where(reals & ~still, np.rint(best * grid) / grid, best) + 0.0
    decimals = decimals.clip(program.lower, program.upper)
    if allowed(decimals):
        yield decimals
    for kept in (still, still & (costs.changed > 0)) if reals.any() else ():
        pinned = program.whole | (reals & kept)
        lower, upper = (np.where(pinned, decimals, end) for end in (program.lower, program.upper))
        near = replace(program, lower=lower, upper=upper, gains=np.zeros(len(program)))

        def keeps(point: Array, pinned: Array = pinned) -> bool:
            return bool((point == decimals)[pinned].all()) and allowed(point)

        found = mixed.nearest(
            mixed.Changes(near, np.where(reals, decimals, np.nan)), 0, budget, keeps
        )
        if found is not None and found.point is not None:
            yield found.point


def _lines(columns: Array, helpers: Array, slopes: Array, at: Array, heights: Array) -> SparseRows:
    """Each helper is at least the line through (at, height) in its column."""
    size = len(columns)
    weights = np.column_stack([slopes, np.full(size, -1.0)]).ravel()
    entries = np.repeat(np.arange(size), 2), np.column_stack([columns, helpers]).ravel(), weights
    ends = np.full(size, -np.inf), slopes * at - heights, np.zeros(size, dtype=bool)
    rows, held, weights = (own[weights != 0] for own in entries)
    return SparseRows(rows, held, weights, *ends)


class _SubsetSearch:
    """Each number has a helper column, which is at least its absolute change or its square."""

    def __init__(self, program: Milp, costs: Costs, budget: Budget) -> None:
        self._original, self._costs, self._budget = program, costs, budget
        numbers = self._numbers = np.flatnonzero(~np.isnan(costs.start))
        size, count = len(program), len(numbers)
        self._start, self._helpers = costs.start[numbers], size + np.arange(count)
        self._squares = costs.squared[numbers] > 0
        self._reals = self._squares & ~program.whole[numbers]
        charges = np.vstack([np.zeros(size), costs.absolute + costs.squared, costs.ties])
        levels = np.hstack([costs.values, charges[:, numbers]])
        self._sizes = np.abs(levels).max(axis=1)
        self._levels = levels / np.where(self._sizes > 0, self._sizes, 1)[:, None]
        more = [np.zeros(count), np.full(count, np.inf), np.zeros(count, dtype=bool)]
        more += [np.zeros(count, dtype=np.int64), np.zeros(count)]
        own = program.lower, program.upper, program.whole, program.ranks, np.zeros(size)
        caps = [SparseRows.one(level, -np.inf, np.inf) for level in self._levels]
        self._caps = len(program.rows) + np.arange(len(caps))
        plain, start = ~self._squares, self._start
        lines = [
            _lines(
                numbers[plain], self._helpers[plain], side[plain], start[plain], 0 * start[plain]
            )
            for side in (np.ones(count), -np.ones(count))
        ]
        between = program.whole[numbers] & (start % 1 != 0)
        lines.append(self._under(between, np.floor(start)))
        chords = self._squares & ~self._reals
        lines += [self._under(chords, np.floor(start) + at) for at in (-8, -2, -1, 0, 1, 7)]
        # Those on either side of a number's own least cost keep the relaxation bounded.
        lowest = start - costs.values[1, numbers] / np.where(chords, 2 * costs.squared[numbers], 1)
        lines += [self._under(chords, np.floor(lowest) + at) for at in (-1, 1)]
        rows = SparseRows.joined([program.rows, *caps, *lines])
        self._program = Milp(rows, *map(np.concatenate, zip(own, more, strict=True)))
        self._relaxation = Relaxation(self._program, budget)
        self._columns = np.arange(size + count)
        self.best: Array | None = None
        self._least = np.full(len(levels), np.inf)

    def run(self) -> bool:
        """Whether it saw every set that could be best, the cheapest sets first."""
        costs, program = self._costs, self._original
        can_stay = (program.lower <= costs.start) & (costs.start <= program.upper)
        can_stay &= (costs.changed > 0) & ~(program.whole & (costs.start % 1 != 0))
        # Each entry has its cost so far, the numbers that stay, and those of them that may yet go.
        staying = frozenset(np.flatnonzero(can_stay).tolist())
        pending = [(float(costs.changed[~can_stay].sum()), 0, staying, staying)]
        conflicts: list[frozenset[int]] = []
        scored = self._sizes[0] > 0
        for turn in range(_MAX_SETS):
            self._budget.check()
            if not pending or (not scored and pending[0][0] > self._least[1] * (1 + _TIE)):
                return True
            spent, _, staying, open_ = heapq.heappop(pending)
            blamed = next((known for known in conflicts if known <= staying), None)
            if blamed is None:
                blamed = self._visit(staying, conflicts)
            for column in sorted(blamed & open_):
                open_ -= {column}
                entry = spent + costs.changed[column], -turn, staying - {column}, open_
                heapq.heappush(pending, entry)
        return False

    def _visit(self, staying: frozenset[int], conflicts: list[frozenset[int]]) -> frozenset[int]:
        """Solve with these numbers as they are, and return those of which one had better go."""
        program, pinned = self._program, list(staying)
        lower, upper = program.lower.copy(), program.upper.copy()
        lower[pinned] = upper[pinned] = self._costs.start[pinned]
        self._cap(np.full(len(self._caps), np.inf))
        if staying:
            self._relaxation.bound_columns(self._columns, lower, upper)
            if self._relaxation.solve() is None:
                blamed = self._relaxation.blamed(self._program.rows, len(program))
                conflicts.append(frozenset(column for column in staying if blamed[column]))
                return conflicts[-1]
        self._solve(lower, upper)
        return staying

    def _solve(self, lower: Array, upper: Array) -> None:
        caps, point = np.full(len(self._caps), np.inf), None
        for at in np.flatnonzero(self._sizes).tolist() or [1]:
            level = self._levels[at]
            if at == 1 and self._reals.any():
                found = self._least_squares(lower, upper)
            else:
                found = self._minimise(level, lower, upper)
            if found is None:
                if point is None:
                    return
                raise HighsFailed
            point, caps[at] = found, level @ found
            if at == 1 and self._squares.any():
                caps[at] += _TIE * abs(caps[at])
            self._cap(caps)
            if at == 1 and self._reals.any():
                # Given the whole numbers, no other values do as well.
                own = self._numbers[self._reals]
                noise = 1e-13 * np.abs(point[own])
                lower[own], upper[own] = point[own] - noise, point[own] + noise
                self._cap(caps := caps + 1e-9 * np.maximum(np.abs(caps), 1))
            if at > 0 and self._compare(self._settled(point), at + 1) > 0:
                return
            self._keep(point)  # So that a timeout has an answer.
        assert point is not None
        ranks = self._program.ranks
        if self._program.whole[ranks != 0].all():
            for column in np.flatnonzero((ranks != 0) & (lower < upper)).tolist():
                if point[column] != (lower if ranks[column] < 0 else upper)[column]:
                    # If huge costs hide a tie from HiGHS, the point is still among the best.
                    with suppress(HighsFailed):
                        found = self._minimise(
                            -1.0 * ranks * (self._columns == column), lower, upper
                        )
                        point = point if found is None else found
                lower[column] = upper[column] = point[column]
        self._keep(point)

    def _settled(self, point: Array) -> Array:
        """The original columns. A number within rounding error of its start is put back."""
        start = self._costs.start
        point = point[: len(start)]
        return np.where(np.abs(point - start) <= 1e-13 * np.abs(start) + 1e-11, start, point)

    def _compare(self, point: Array, levels: int | None = None) -> int:
        """1 if the point is worse than the best so far, -1 if better, and 0 if they tie."""
        for own, least in zip(self._costs.of(point)[:levels], self._least, strict=False):
            if abs(own - least) > _TIE * abs(own):
                return 1 if own > least else -1
        return 0

    def _keep(self, point: Array) -> None:
        point = self._settled(point)
        order, ranks = self._compare(point), -self._original.ranks
        if (
            self.best is None
            or order < 0
            or (not order and [*point * ranks] < [*self.best * ranks])
        ):
            self.best, self._least = point, self._costs.of(point)

    def _cap(self, caps: Array) -> None:
        rows = self._program.rows
        if (rows.ceiling[self._caps] != caps).any():
            rows.ceiling[self._caps] = caps
            self._relaxation.bound_rows(rows.floor, rows.ceiling)

    def _under(self, which: Array, at: Array) -> SparseRows:
        """Lines that meet some helpers' curves at these values. A whole number's is a chord."""
        columns, start, at = self._numbers[which], self._start[which], at[which]
        powers, whole = 1 + self._squares[which], self._original.whole[columns]
        heights = np.abs(at - start) ** powers
        slopes = np.where(whole, np.abs(at + 1 - start) ** powers - heights, 2 * (at - start))
        return _lines(columns, self._helpers[which], slopes, at, heights)

    def _add(self, *lines: SparseRows) -> None:
        self._program = self._program.with_rows(*lines)
        self._relaxation.add_rows(SparseRows.joined(lines))

    def _minimise(self, level: Array, lower: Array, upper: Array) -> Array | None:
        """The least point, at which the helpers of whole numbers' squares are right."""
        chords = self._squares & ~self._reals
        relaxed = bool(chords.any())  # The relaxation finds most of the lines far more quickly.
        for _ in range(_MAX_ROUNDS):
            program = replace(self._program, lower=lower, upper=upper, gains=-level)
            self._relaxation.set_gains(program.gains)
            self._relaxation.bound_columns(self._columns, lower, upper)
            if relaxed:
                point = self._relaxation.solve()
            else:
                point, _, proved = mixed.branch(program, self._relaxation)
                if not proved:
                    point, _, proved = maximise(program, self._budget, point)
                if not proved:
                    if point is not None:
                        self._keep(point)
                    raise GaveUp("the solver ran out of time")
            if point is None:
                return None
            if not relaxed:
                point = np.where(program.whole, np.rint(point), point)
            values = point[self._numbers]
            squares = (values - self._start) ** 2
            short = chords & (point[self._helpers] < squares * (1 - 1e-12) - 1e-7)
            if short.any():
                at = np.floor(values + 1e-9)
                self._add(self._under(short, at), self._under(short, at - 1))
            elif relaxed:
                relaxed = False
            else:
                point[self._helpers[chords]] = squares[chords]
                return point
        raise HighsFailed

    def _least_squares(self, lower: Array, upper: Array) -> Array | None:
        """Whole numbers come from the lines so far, and the reals that suit them add more lines."""
        level, own, helpers = (
            self._levels[1],
            self._numbers[self._reals],
            self._helpers[self._reals],
        )
        whole = self._program.whole & (lower < upper)
        linear, squares, start = level.copy(), np.zeros(len(level)), np.zeros(len(level))
        linear[helpers], squares[own], start[own] = 0, level[helpers], self._start[self._reals]
        best, least = None, math.inf
        for _ in range(_MAX_ROUNDS):
            guess = lower
            if whole.any() or (self._squares & ~self._reals).any():
                if (found := self._minimise(level, lower, upper)) is None:
                    return None
                if level @ (guess := found) >= least - 1e-8 * abs(level @ guess) - 1e-12:
                    return best
            low, high = np.where(whole, guess, lower), np.where(whole, guess, upper)
            low[helpers] = high[helpers] = 0  # Real squares replace these and their lines.
            rows = self._program.rows
            rows = rows.only(rows.sums(np.isin(rows.columns, helpers)) == 0)
            program = replace(self._program, rows=rows, lower=low, upper=high, gains=-linear)
            if (point := least_squares(program, squares, start, self._budget)) is None:
                if guess is lower:
                    return None
                raise HighsFailed
            point[helpers] = (point - start)[own] ** 2
            self._add(self._under(self._reals, point[self._numbers]))
            if guess is lower or (best is not None and (point == best)[whole].all()):
                return point
            if level @ point < least:
                best, least = point, level @ point
        raise HighsFailed
