"""Shortens a relaxation with many choices, each of which would cost the simplex method a step.

Of a choice's values that no other row reads, only the best matters, and it takes up what the
others leave. The choice's row is then needed only if two or more others remain.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from reqlang_solvers.kernels import Array
from reqlang_solvers.milp.model import Milp


class ChoicePresolve:
    """`program` has the same best points as the original, once they are `restored`."""

    def __init__(self, original: Milp) -> None:
        rows, size = original.rows, len(original)
        flags = (original.lower >= 0) & (original.upper <= 1) & original.whole
        odd = rows.sums((rows.weights != 1) | ~flags[rows.columns]) > 0
        choices = (rows.floor == 1) & (rows.ceiling == 1) & ~odd
        shared = np.bincount(rows.columns, choices[rows.at], size) > 1
        choices &= rows.sums(shared[rows.columns]) == 0
        possible = choices[rows.at] & (original.upper[rows.columns] > 0)
        at, columns = rows.at[possible], rows.columns[possible]

        lone = (np.bincount(rows.columns, minlength=size) == 1)[columns]
        order = np.lexsort((-original.gains[columns], ~lone, at))
        firsts = order[np.flatnonzero(np.diff(at[order], prepend=-1))]
        forced = rows.at_point(np.where(flags, original.lower, 0))
        settled, spare = choices & (forced == 1), np.full(len(rows), -1)
        firsts = firsts[lone[firsts] & (forced[at[firsts]] == 0)]
        spare[at[firsts]] = columns[firsts]
        self._touched = settled | (spare >= 0)

        members = self._touched[at]
        self._original, self._spare = original, spare
        self._at, self._columns = at[members], columns[members]
        dropped = settled[at] | (lone & members)
        self._kept = np.ones(size, dtype=bool)
        self._kept[columns[dropped]] = False
        others = members & ~dropped
        gains = original.gains.copy()
        gains[columns[others]] -= original.gains[spare[at[others]]]
        self._needed = ~self._touched | (np.bincount(at[others], minlength=len(rows)) > 1)
        rows = replace(rows, floor=np.where(self._touched, -np.inf, rows.floor)).only(self._needed)
        self.program = replace(original, rows=rows, gains=gains).over(self._kept, original.lower)

    def restored(self, point: Array, duals: Array) -> tuple[Array, Array]:
        """A best point of `program` and its duals, as those of the original."""
        original, has_spare = self._original, self._spare >= 0
        whole, all_duals = original.lower.copy(), np.zeros(len(original.rows))
        whole[self._kept] = point
        whole[self._spare[has_spare]] = 1 - original.rows.at_point(whole)[has_spare]
        all_duals[self._needed] = duals
        all_duals[self._touched] = 0
        # A choice's dual is what its best value gains at the duals of the other rows.
        reduced = original.reduced(all_duals)
        all_duals[self._touched] = -np.inf
        np.maximum.at(all_duals, self._at, reduced[self._columns])
        return whole, all_duals
