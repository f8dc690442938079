"""Builds a linear program, many rows at a time.

Its doubles only approximate the rules' numbers, so every row errs on the loose side. The program
therefore allows all that the rules do, and its best point is the best if the rules allow that too.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from reqlang_solvers.arrays import joined_ranges
from reqlang_solvers.kernels import Array
from reqlang_solvers.lazy import cached_property

EXACT = 2.0**44  # Up to here, the errors of a few sums cannot hide which integer a double means.
SLACK = 1e-11  # Of a row's size.
_NOTHING = np.zeros(0, dtype=np.int64)


class NotLinear(Exception):
    """The rules have no linear program. `str()` is a clause that says why."""

    culprit: object = None  # What was being lowered, for whoever lowers it to say.


class NumberTooLarge(NotLinear):
    """The rules are linear, but doubles cannot hold their numbers."""


class NeedsBounds(NotLinear):
    """A row that may be switched off reads a number whose range is too wide for that."""


@dataclass(slots=True, eq=False)
class Affine:
    """Many sums. Sum `at[k]` holds `weights[k]` times the column `columns[k]`.

    Every weight is a whole number of `1 / unit`, and every offset of `1 / offset_unit`. A unit of
    0 says that nothing of the kind is known.
    """

    at: Array
    columns: Array
    weights: Array
    offsets: Array
    unit: int = 1
    offset_unit: int = 1
    summed: Array | None = None  # The sizes of each offset's terms added up, if it has several.

    @classmethod
    def constant(cls, values: Array, unit: int = 1) -> Affine:
        return cls(_NOTHING, _NOTHING, np.zeros(0), values, 1, unit)

    @classmethod
    def of(cls, columns: Array) -> Affine:
        size = len(columns)
        return cls(np.arange(size), columns, np.ones(size), np.zeros(size))

    def __len__(self) -> int:
        return len(self.offsets)

    @property
    def sizes(self) -> Array:
        """What each offset's error is in proportion to. Terms that cancel keep theirs."""
        return np.abs(self.offsets) if self.summed is None else self.summed

    def _like(
        self, at: Array, columns: Array, weights: Array, offsets: Array, summed: Array | None
    ) -> Affine:
        return Affine(at, columns, weights, offsets, self.unit, self.offset_unit, summed)

    def __add__(self, other: Affine | None) -> Affine:
        if other is None:
            return self
        entries = self if not len(other.at) else other if not len(self.at) else None
        return Affine(
            np.concatenate([self.at, other.at]) if entries is None else entries.at,
            np.concatenate([self.columns, other.columns]) if entries is None else entries.columns,
            np.concatenate([self.weights, other.weights]) if entries is None else entries.weights,
            self.offsets + other.offsets,
            math.lcm(self.unit, other.unit),
            math.lcm(self.offset_unit, other.offset_unit),
            self.sizes + other.sizes,
        )

    def __neg__(self) -> Affine:
        return self._like(self.at, self.columns, -self.weights, -self.offsets, self.summed)

    def __sub__(self, other: Affine) -> Affine:
        return self + -other

    def plus(self, number: int) -> Affine:
        sizes = self.sizes + abs(number)
        return self._like(self.at, self.columns, self.weights, self.offsets + number, sizes)

    @property
    def complement(self) -> Affine:
        """1 less each sum."""
        return (-self).plus(1)

    def times(self, factors: Affine) -> Affine:
        """`factors` are constant. If they are sums of several terms, this must be 0 or 1."""
        by, unit = factors.offsets, factors.offset_unit
        offset_unit = self.offset_unit * unit if self.offsets.any() else 1
        sizes = self.sizes * np.abs(by) + (0 if factors.summed is None else factors.summed)
        entries = self.at, self.columns, self.weights * by[self.at]
        return Affine(*entries, self.offsets * by, self.unit * unit, offset_unit, sizes)

    def take(self, rows: Array) -> Affine:
        counts = np.bincount(self.at, minlength=len(self))
        places = joined_ranges((np.cumsum(counts) - counts)[rows], counts[rows])
        places = np.argsort(self.at, kind="stable")[places]
        at = np.repeat(np.arange(len(rows)), counts[rows])
        entries = at, self.columns[places], self.weights[places]
        return self._like(*entries, self.offsets[rows], self.sizes[rows])

    def gathered(self, into: Array, size: int) -> Affine:
        """`size` totals, of which `into[i]` takes sum i."""
        offsets, sizes = _sums(into, self.offsets, size), _sums(into, self.sizes, size)
        return self._like(into[self.at], self.columns, self.weights, offsets, sizes)

    def merged(self) -> Affine:
        """The same with each column once in a sum, in order, and no weight of 0."""
        at, columns, weights = self.at, self.columns, self.weights
        keys = (at << 32) + columns
        if (keys[1:] <= keys[:-1]).any():
            keys, places = np.unique(keys, return_inverse=True)
            at, columns, sizes = keys >> 32, keys & 0xFFFFFFFF, np.bincount(places, np.abs(weights))
            weights = np.bincount(places, weights)
            if 0 < self.unit < EXACT and sizes.max() * self.unit < EXACT:
                weights = np.rint(weights * self.unit) / self.unit
            elif ((np.abs(weights) < 1e-4 * sizes) & (weights != 0)).any():
                raise NumberTooLarge("its weights cancel")
        if not weights.all():
            kept = np.flatnonzero(weights)
            at, columns, weights = at[kept], columns[kept], weights[kept]
        return self._like(at, columns, weights, self.offsets, self.summed)

    def with_sure_offsets(self) -> Affine:
        """Without the errors of terms that cancelled, or else with none above `SLACK`."""
        unit, sizes = self.offset_unit, self.sizes
        if 0 < unit < EXACT and sizes.max(initial=0) * unit < EXACT:
            offsets = np.rint(self.offsets * unit) / unit
            return self._like(self.at, self.columns, self.weights, offsets, sizes)
        if (1e-15 * sizes > SLACK * (10 + np.abs(self.offsets))).any():
            raise NumberTooLarge("its numbers cancel")
        return replace(self, offset_unit=0)


def _sums(at: Array, values: Array, size: int) -> Array:
    if size == 1:
        return np.array([values.sum()], dtype=np.float64)
    return np.bincount(at, values, size).astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class SparseRows:
    """`floor <= A @ point <= ceiling`, with the entries of A in the order of their rows."""

    at: Array
    columns: Array
    weights: Array
    floor: Array
    ceiling: Array
    loose: Array  # The equalities that stand for `near`, and so need not hold exactly.

    @classmethod
    def joined(cls, parts: Sequence[SparseRows]) -> SparseRows:
        if len(parts) == 1:
            return parts[0]
        firsts = np.cumsum([0, *(len(part.floor) for part in parts)])
        none = np.zeros(0)
        return cls(
            np.concatenate([_NOTHING, *(p.at + f for p, f in zip(parts, firsts, strict=False))]),
            np.concatenate([_NOTHING, *(part.columns for part in parts)]),
            np.concatenate([none, *(part.weights for part in parts)]),
            np.concatenate([none, *(part.floor for part in parts)]),
            np.concatenate([none, *(part.ceiling for part in parts)]),
            np.concatenate([none.astype(bool), *(part.loose for part in parts)]),
        )

    @classmethod
    def one(cls, weights: Array, floor: float, ceiling: float) -> SparseRows:
        """From a weight for every column."""
        columns = np.flatnonzero(weights)
        ends = np.array([floor], dtype=np.float64), np.array([ceiling], dtype=np.float64)
        return cls(columns * 0, columns, weights[columns] * 1.0, *ends, np.zeros(1, dtype=bool))

    def __len__(self) -> int:
        return len(self.floor)

    def offsets(self) -> Array:
        """Where each row's entries start, and then where the last row's end."""
        return np.searchsorted(self.at, np.arange(len(self) + 1))

    def sums(self, entries: Array) -> Array:
        return _sums(self.at, entries, len(self))

    def at_point(self, point: Array) -> Array:
        return self.sums(self.weights * point[self.columns])

    def allow(self, point: Array) -> Array:
        """Which rows hold at a point, as far as doubles can tell."""
        terms = self.weights * point[self.columns]
        totals, slack = self.sums(terms), 1e-14 * self.sums(np.abs(terms))
        holds: Array = (self.floor - slack <= totals) & (totals <= self.ceiling + slack)
        return holds

    def only(self, kept: Array) -> SparseRows:
        """`kept` is a mask."""
        if kept.all():
            return self
        entries = kept[self.at]
        at = (np.cumsum(kept) - 1)[self.at[entries]]
        ends = self.floor[kept], self.ceiling[kept], self.loose[kept]
        return SparseRows(at, self.columns[entries], self.weights[entries], *ends)


@dataclass(frozen=True, eq=False)
class Milp:
    """Maximise `gains @ point`. Of equal points the first wins, column by column.

    A column's `rank` is -1 if its low values come first, 1 if its high ones do, and 0 if it is
    auxiliary and so decides no tie.
    """

    rows: SparseRows
    lower: Array
    upper: Array
    whole: Array
    ranks: Array
    gains: Array

    def __len__(self) -> int:
        return len(self.lower)

    @cached_property
    def by_column(self) -> tuple[Array, Array, Array]:
        """Where each column's entries start, and their rows and weights."""
        rows = self.rows
        order = np.argsort(rows.columns, kind="stable")
        starts = np.zeros(len(self) + 1, dtype=np.int64)
        np.cumsum(np.bincount(rows.columns, minlength=len(self)), out=starts[1:])
        return starts, rows.at[order], rows.weights[order]

    @property
    def is_closure(self) -> bool:
        """Whether every row says that one yes-or-no column implies another."""
        rows = self.rows
        return bool(
            len(rows.at) == 2 * len(rows)
            and not rows.ceiling.any()
            and (rows.floor < -1).all()
            and (rows.weights[::2] * rows.weights[1::2] == -1).all()
            and (np.abs(rows.weights) == 1).all()
            and (self.whole & (self.ranks < 0) & (self.lower >= 0) & (self.upper <= 1)).all()
        )

    def reduced(self, duals: Array) -> Array:
        """Each column's gain, less what it pays for its rows."""
        rows = self.rows
        reduced: Array = self.gains - np.bincount(
            rows.columns, duals[rows.at] * rows.weights, len(self)
        )
        return reduced

    def with_rows(self, *more: SparseRows) -> Milp:
        return replace(self, rows=SparseRows.joined([self.rows, *more]))

    def from_point(self, point: Array) -> Milp:
        """With each column measured from its value at a point."""
        rows, shift = self.rows, self.rows.at_point(point)
        rows = replace(rows, floor=rows.floor - shift, ceiling=rows.ceiling - shift)
        return replace(self, rows=rows, lower=self.lower - point, upper=self.upper - point)

    def over(self, kept: Array, point: Array) -> Milp:
        """Over the columns in a mask, with the others as they are at a point."""
        rows, own = self.rows, kept[self.rows.columns]
        shift = rows.at_point(np.where(kept, 0, point))
        columns = (np.cumsum(kept) - 1)[rows.columns[own]]
        ends = rows.floor - shift, rows.ceiling - shift, rows.loose
        arrays = self.lower, self.upper, self.whole, self.ranks, self.gains
        rest = SparseRows(rows.at[own], columns, rows.weights[own], *ends)
        return Milp(rest, *(array[kept] for array in arrays))


class Model:
    """Columns and rows as they are made. A row of one column becomes that column's bound.

    A row may come with an `escape`: a sum that is whole and never negative. The row must hold only
    where that is 0. `widest` bounds how far an escape may have to move a row's numbers.
    """

    def __init__(self, widest: float = math.inf) -> None:
        self.widest = widest
        self.lower, self.upper = np.zeros(0), np.zeros(0)
        self.whole, self.ranks = np.zeros(0, dtype=bool), _NOTHING
        self.parts: list[SparseRows] = []
        self.impossible = False  # Some row holds at no point.

    def copy(self) -> Model:
        twin = Model(self.widest)
        twin.lower, twin.upper, twin.parts = self.lower.copy(), self.upper.copy(), [*self.parts]
        twin.whole, twin.ranks, twin.impossible = self.whole, self.ranks, self.impossible
        return twin

    def program(self, gains: Array) -> Milp:
        """`gains` are those of the first columns."""
        self.parts = [SparseRows.joined(self.parts)]
        if len(gains) < len(self.lower):
            gains = np.concatenate([gains, np.zeros(len(self.lower) - len(gains), gains.dtype)])
        return Milp(self.parts[0], self.lower, self.upper, self.whole, self.ranks, gains)

    def reorder(self, order: Array) -> Array:
        """Put the columns in this order, which then decides ties. Returns where each one went."""
        moved = np.empty_like(order)
        moved[order] = np.arange(len(order))
        self.lower, self.upper = self.lower[order], self.upper[order]
        self.whole, self.ranks = self.whole[order], self.ranks[order]
        self.parts = [replace(part, columns=moved[part.columns]) for part in self.parts]
        return moved

    def columns(self, lower: Array, upper: Array, whole: bool, rank: int = 0) -> Array:
        first = len(self.lower)
        self.lower, self.upper = np.append(self.lower, lower), np.append(self.upper, upper)
        self.whole = np.append(self.whole, np.full(len(lower), whole))
        self.ranks = np.append(self.ranks, np.full(len(lower), rank))
        return np.arange(first, len(self.lower))

    def switches(self, count: int) -> Affine:
        """New columns that are 0 or 1."""
        return Affine.of(self.columns(np.zeros(count), np.ones(count), True))

    def between(self, low: Array, high: Array, unit: int) -> Affine:
        """New numbers. They are whole numbers of `1 / unit`, unless that is 0."""
        if unit and self.widest < math.inf and not np.isfinite(high - low).all():
            raise NeedsBounds("a whole number has no bounds")
        if not unit:
            return replace(Affine.of(self.columns(low, high, False)), unit=0)
        counts = Affine.of(self.columns(np.rint(low * unit), np.rint(high * unit), True))
        return replace(counts, weights=counts.weights / unit, unit=unit)

    def unit_of(self, *sums: Affine) -> int:
        """All values of these sums are whole numbers of 1 over this, unless it is 0."""
        unit = math.lcm(*(part for own in sums for part in (own.unit, own.offset_unit)))
        return unit if unit < 2**24 and all(self.whole[own.columns].all() for own in sums) else 0

    def extent(self, sums: Affine) -> tuple[Array, Array]:
        """Bounds on each sum. No weight may be 0."""
        ends = sums.weights * self.lower[sums.columns], sums.weights * self.upper[sums.columns]
        low, high = (_sums(sums.at, pick(*ends), len(sums)) for pick in (np.minimum, np.maximum))
        return low + sums.offsets, high + sums.offsets

    def fix(self, columns: Array, on: bool) -> None:
        """For columns that are 0 or 1."""
        moved, other = (self.lower, self.upper) if on else (self.upper, self.lower)
        moved[columns] = on
        self.impossible |= bool((other[columns] != on).any())

    def at_least_one(self, sums: Affine) -> None:
        self.at_most_zero(sums.complement, None)

    def zero(self, sums: Affine, escape: Affine | None, loose: bool = False) -> None:
        if escape is None:
            self._add(sums.merged(), None, strict=False, equal=True, loose=loose)
        else:
            self.at_most_zero(sums, escape)
            self.at_most_zero(-sums, escape)

    def at_most_zero(self, sums: Affine, escape: Affine | None, strict: bool = False) -> None:
        """A strict row over reals is loosened to one that is not."""
        self._add(sums.merged(), escape, strict, equal=False, loose=False)

    def _add(
        self, sums: Affine, escape: Affine | None, strict: bool, equal: bool, loose: bool
    ) -> None:
        if not (np.isfinite(sums.weights).all() and (np.abs(sums.offsets) < 2.0**50).all()):
            raise NumberTooLarge("a number is too large for a double")
        sums, floor, exact = self._tightened(sums.with_sure_offsets(), strict, equal)
        ceiling, size = -sums.offsets, len(sums)
        low, high = self.extent(sums)
        slack = (
            0.0 if exact else SLACK * (10 + np.abs(ceiling) + np.abs(np.nan_to_num(low, neginf=0)))
        )
        needed = (high > 0) | (low + ceiling < floor)
        if escape is not None:
            needed &= self.extent(escape := escape.merged())[0] < 1
            reach = np.where(needed, np.ceil(high), 0)
            smallest = np.abs(sums.weights).max(initial=1)
            if not reach.max(initial=0) < self.widest * smallest:
                raise NeedsBounds("a condition reads a number that has no bounds")
            sums = (sums - escape.times(Affine.constant(reach))).merged()
            ceiling = -sums.offsets
        elif (low > slack).any() or (high + ceiling < floor - slack).any():
            self.impossible = True
        rows = SparseRows(sums.at, sums.columns, sums.weights, floor, ceiling, np.full(size, loose))
        counts = np.bincount(sums.at, minlength=size)
        if escape is not None and (needed & (counts == 0) & (ceiling < -slack)).any():
            self.impossible = True
        if (single := needed & (counts == 1) & (not loose)).any():
            self._bound(rows.only(single), exact and escape is None)
        if (several := needed & (counts > (not loose))).any():
            self.parts.append(rows.only(several))
            if escape is None and not loose and (high - low > 1e3 * (1 - low)).any():
                self._imply_bounds(self.parts[-1], low[several])

    def _imply_bounds(self, rows: SparseRows, low: Array) -> None:
        """Narrow the columns that a row bounds far more tightly, as a total does its parts.

        `low` is each row's least sum, less its ceiling.
        """
        rise = -low[rows.at] * (1 + 1e-9) / np.abs(rows.weights) + 1
        wide = 2 * rise < (self.upper - self.lower)[rows.columns]
        columns, rise, rising = rows.columns[wide], np.ceil(rise[wide]), rows.weights[wide] > 0
        np.minimum.at(self.upper, columns[rising], (self.lower[columns] + rise)[rising])
        np.maximum.at(self.lower, columns[~rising], (self.upper[columns] - rise)[~rising])

    def _tightened(self, sums: Affine, strict: bool, equal: bool) -> tuple[Affine, Array, bool]:
        """Rows over whole columns in lowest whole terms, their floors, and whether they are so."""
        unit = math.lcm(sums.unit, sums.offset_unit) or sums.unit
        ceiling = -sums.offsets
        if 0 < unit < EXACT and self.whole[sums.columns].all():
            weights, ceiling = np.rint(sums.weights * unit), ceiling * unit
            if max(np.abs(weights).max(initial=0), np.abs(ceiling).max(initial=0)) < EXACT:
                if sums.offset_unit:
                    floor, ceiling = np.rint(ceiling), np.rint(ceiling) - strict
                else:
                    slack = SLACK * (10 * unit + np.abs(ceiling))
                    floor, ceiling = np.ceil(ceiling - slack), np.floor(ceiling + slack)
                if len(weights) and np.abs(weights).max() > 1:
                    divisors = np.zeros(len(sums), dtype=np.int64)
                    firsts = np.flatnonzero(np.diff(sums.at, prepend=-1))
                    divisors[sums.at[firsts]] = np.gcd.reduceat(weights.astype(np.int64), firsts)
                    divisors = np.maximum(np.abs(divisors), 1)
                    weights = weights / divisors[sums.at]
                    floor, ceiling = -(-floor // divisors), ceiling // divisors
                self.impossible |= bool(equal and (floor > ceiling).any())
                whole = Affine(sums.at, sums.columns, weights, -ceiling).merged()
                return whole, floor if equal else np.full(len(sums), -np.inf), True
        return sums, -sums.offsets if equal else np.full(len(sums), -np.inf), False

    def _bound(self, rows: SparseRows, exact: bool) -> None:
        ends = rows.floor / rows.weights, rows.ceiling / rows.weights
        rising, whole = rows.weights > 0, self.whole[rows.columns]
        low, high = np.where(rising, *ends), np.where(rising, *ends[::-1])
        slack = SLACK * (10 + np.abs(rows.ceiling)) / np.abs(rows.weights) * (not exact)
        low = np.where(whole, np.ceil(low - slack), low)
        high = np.where(whole, np.floor(high + slack), high)
        np.maximum.at(self.lower, rows.columns, low)
        np.minimum.at(self.upper, rows.columns, high)
        low, high = self.lower[rows.columns], self.upper[rows.columns]
        if (crossed := low > high).any():
            noise = ~whole & (low - high <= 2 * slack)  # Within the doubles' error.
            self.lower[rows.columns[crossed & noise]] = high[crossed & noise]
            self.impossible |= bool((crossed & ~noise).any())
