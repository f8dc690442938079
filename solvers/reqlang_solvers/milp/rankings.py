"""Gives a search a column for each member of a ranking: whether it stands at any position.

A budget or a quota weighs a member alike at every position. A search that first decides which
members are there finds a bad set once, and not once for each of its orders.
"""

from __future__ import annotations

import numpy as np

from reqlang_solvers.kernels import Array
from reqlang_solvers.milp.model import Milp, SparseRows


def with_totals(program: Milp, point: Array, duals: Array) -> tuple[Milp, Array, Array]:
    """The same program, relaxed point and duals, with a last column for the total of each group.

    A row that weighs all of a group alike reads the total instead. If none does, nothing changes.
    """
    rows, size = program.rows, len(program)
    free = (program.lower < program.upper)[rows.columns]
    flags = (program.whole & (program.lower == 0) & (program.upper <= 1))[rows.columns]
    counting = (rows.sums((rows.weights != 1) | ~flags) == 0) & (rows.ceiling == 1)
    heads, group_of = _groups(program, counting & (rows.floor <= 0), free)
    if not len(heads):
        return program, point, duals

    # The sum of the choices' rows says how many members there are.
    grouped = np.flatnonzero(group_of >= 0)
    choices = counting & (rows.floor == 1) & (rows.sums(group_of[rows.columns] >= 0) > 0)
    held = np.bincount(rows.columns, choices[rows.at] & free, size)
    rows = SparseRows.joined([rows, SparseRows.one(held, choices.sum(), choices.sum())])
    duals = np.append(duals, 0)

    entries = np.flatnonzero(group_of[rows.columns] >= 0)
    keys = rows.at[entries] * len(heads) + group_of[rows.columns[entries]]
    keys, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    at, groups, weights = keys // len(heads), keys % len(heads), rows.weights[entries[firsts]]
    alike = np.bincount(places, rows.weights[entries] == weights[places])
    read = (alike == np.bincount(group_of[grouped])[groups]) & (at != heads[groups])
    if not (read & (at < len(program.rows))).any():
        return program, point, duals[:-1]

    kept, totals = np.ones(len(rows.at), dtype=bool), np.arange(len(heads))
    kept[entries[read[places]]] = False
    order = np.argsort(at := np.concatenate([rows.at[kept], at[read], heads]), kind="stable")
    columns = np.concatenate([rows.columns[kept], size + groups[read], size + totals])
    weights = np.concatenate([rows.weights[kept], weights[read], -np.ones(len(heads))])
    rows.floor[heads] = rows.ceiling[heads] = duals[heads] = 0
    rows = SparseRows(
        at[order], columns[order], weights[order], rows.floor, rows.ceiling, rows.loose
    )
    ends = program.lower, program.upper, program.whole, program.ranks, program.gains
    pairs = zip(ends, (0, 1, True, 0, 0), strict=True)
    extended = Milp(rows, *(np.append(own, np.full(len(heads), new)) for own, new in pairs))

    # A group's best column then loses nothing, and its total bears the loss of choosing it at all.
    best = np.full(len(heads), -np.inf)
    np.maximum.at(best, group_of[grouped], extended.reduced(duals)[grouped])
    duals[heads] = best
    return extended, np.append(point, np.bincount(group_of[grouped], point[grouped])), duals


def _groups(program: Milp, at_most_one: Array, free: Array) -> tuple[Array, Array]:
    """Those of the rows that share no free column with an earlier one, and each column's, or -1."""
    rows, group_of = program.rows, np.full(len(program), -1)
    first, entries = np.full(len(program), len(rows)), at_most_one[rows.at] & free
    np.minimum.at(first, rows.columns[entries], rows.at[entries])
    is_head = at_most_one & (rows.sums(entries) > 0)
    is_head &= rows.sums(entries & (first[rows.columns] != rows.at)) == 0
    entries &= is_head[rows.at]
    group_of[rows.columns[entries]] = (np.cumsum(is_head) - 1)[rows.at[entries]]
    return np.flatnonzero(is_head), group_of
