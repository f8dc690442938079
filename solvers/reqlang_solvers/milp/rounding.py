"""Rounds the reals of a program's point to short decimals, so that its equalities hold exactly."""

from __future__ import annotations

import math
from collections import defaultdict
from fractions import Fraction

import numpy as np

from reqlang_solvers import doubles
from reqlang_solvers.kernels import Array
from reqlang_solvers.lattice import MAX_SIZE, Lattice
from reqlang_solvers.milp.model import Milp, SparseRows

_SPARE = 12  # More columns than equalities, so that some small shifts can meet them.


def in_decimals(program: Milp, given: Array, reals: Array, point: Array, margin: float) -> Array:
    """The point with each of the `reals` that moved from `given` at a short decimal.

    With a `margin`, the point was found that far inside the rows, and also leaves its bounds.
    """
    sizes = np.maximum(np.abs(point), np.abs(given)).clip(1)
    moved = reals & (np.abs(point - given) > 1e-14 * sizes)
    grid = 10.0 ** (12 - np.floor(np.log10(sizes))).clip(0)
    rounded = np.rint(point * grid) / grid
    if margin:  # A bound may stand for a strict rule, or be just outside its exact value.
        inward = np.where(point <= program.lower, 1, np.where(point >= program.upper, -1, 0))
        inward *= (program.lower < program.upper) & (moved | (margin > 1e-11))
        rounded, moved = (np.rint(point * grid) + inward) / grid, moved | (reals & (inward != 0))
    elif reals.any():  # A number that moves up to a bound, or to another, takes all of its digits.
        is_long, error = np.abs(rounded - point) > 1e-15 * sizes, 3e-14 * sizes
        for bound in (program.lower, program.upper):
            rounded = np.where(is_long & (np.abs(bound - point) <= error), bound, rounded)
        others = np.sort(given[reals])
        other = others[np.searchsorted(others, point - error).clip(max=len(others) - 1)]
        rounded = np.where(np.abs(other - point) <= error, other, rounded)
    point = np.where(moved, rounded, np.where(reals, given, point))
    point = np.where(program.whole, np.rint(point), point) + 0.0
    if (equal := equalities_at(program.rows, point, reals) & ~program.rows.loose).any():
        _settle(program.rows.only(equal), point, reals, moved, program)
    return point


def equalities_at(rows: SparseRows, point: Array, reals: Array) -> Array:
    """The rows over reals that are equalities, or tight at a point with their mirror images."""
    terms = rows.weights * point[rows.columns]
    tight = np.abs(rows.sums(terms) - rows.ceiling) <= 1e-9 * rows.sums(np.abs(terms)).clip(1)
    marks = rows.sums(rows.weights * (np.sqrt(rows.columns + 2.5) % 1) * reals[rows.columns])
    mirrored = tight & np.isin(-marks, marks[tight])
    equal: Array = (marks != 0) & ((rows.floor == rows.ceiling) | mirrored)
    return equal


def _decimal(double: float) -> Fraction:
    """The short decimal that a double is but for a rounding error, or else the one it prints as."""
    short = f"{double:.15g}"
    return Fraction(short if abs(float(short) - double) <= 2 * math.ulp(double) else repr(double))


def _settle(rows: SparseRows, point: Array, reals: Array, moved: Array, program: Milp) -> None:
    """Put the reals of equalities that moved on one grid, and each remainder on one of them."""
    touched, tied = ~rows.allow(point), moved
    while True:
        touched |= rows.sums(tied[rows.columns]) > 0
        reached = reals & (np.bincount(rows.columns, touched[rows.at], len(point)) > 0)
        if not (reached & ~tied).any():
            break
        tied = tied | reached
    rows = rows.only(touched)
    if not len(rows):
        return
    largest = max(np.abs(point[rows.columns]).max(), 1)
    grid = 10 ** max(13 - math.floor(math.log10(largest)), 0)
    counts = np.rint(point * grid)
    counts += (counts / grid < program.lower) * 1.0 - (counts / grid > program.upper)
    point[reached] = counts[reached] / grid
    firsts = rows.offsets()
    inside = (program.lower < point) & (point < program.upper)
    preference = reals * (1 + 2 * inside + moved)

    def remainder(row: int) -> Fraction:
        own = slice(firsts[row], firsts[row + 1])
        weights, columns = rows.weights[own], rows.columns[own]
        ceiling = _decimal(float(rows.ceiling[row]))
        small = np.abs(weights) @ np.abs(counts[columns]) < 2**62
        if small and not (weights % 1).any() and (counts[columns] / grid == point[columns]).all():
            total = weights.astype(np.int64) @ counts[columns].astype(np.int64)
            return ceiling - Fraction(int(total), grid)
        pairs = zip(weights.tolist(), point[columns].tolist(), strict=True)
        return ceiling - sum(
            _decimal(weight) * doubles.as_printed(value) for weight, value in pairs
        )

    def shift(column: int, change: Fraction) -> None:
        point[column] = doubles.as_printed(float(point[column])) + change
        counts[column] = np.rint(point[column] * grid)

    pivots = dict(_pivots(rows, firsts, preference))
    others = [row for row in range(len(rows)) if row not in pivots]
    if others and len(others) < MAX_SIZE // 2:  # These are solved together, in steps of the grid.
        used = np.unique(rows.columns[np.isin(rows.at, others) & reals[rows.columns]])
        used = used[np.argsort(-preference[used], kind="stable")][: len(others) + _SPARE]
        used = used[inside[used]] if inside[used].sum() >= len(others) else used
        sums, totals = [], []
        for row in others:
            own = np.flatnonzero((rows.at == row) & np.isin(rows.columns, used))
            weights = {int(rows.columns[k]): _decimal(float(rows.weights[k])) for k in own}
            unit = math.lcm(*(weight.denominator for weight in weights.values()))
            sums.append({column: int(weight * unit) for column, weight in weights.items()})
            totals.append(remainder(row) * unit * grid)
        for column, steps in (Lattice(sums, used.tolist()[::-1]).solution(totals) or {}).items():
            shift(column, Fraction(steps, grid))
    for row, entry in pivots.items():
        shift(int(rows.columns[entry]), remainder(row) / _decimal(float(rows.weights[entry])))


def _pivots(rows: SparseRows, firsts: Array, preference: Array) -> list[tuple[int, int]]:
    """Some equalities, in an order in which each has an entry whose column is in no earlier one."""
    uses = np.bincount(rows.columns, minlength=len(preference))
    scores = preference[rows.columns] * (np.abs(rows.weights) == 1)  # That divides any remainder.
    holders = defaultdict(list)
    for entry in np.flatnonzero(uses[rows.columns] > 1).tolist():
        holders[int(rows.columns[entry])].append(int(rows.at[entry]))
    order: dict[int, int] = {}
    pending = list(range(len(rows)))
    while pending:
        row = pending.pop()
        own = slice(firsts[row], firsts[row + 1])
        options = scores[own] * (uses[rows.columns[own]] == 1)
        if row not in order and options.any():
            order[row] = int(firsts[row] + options.argmax())
            uses[rows.columns[own]] -= 1
            freed = rows.columns[own][uses[rows.columns[own]] == 1].tolist()
            pending += [
                other for column in freed for other in holders[column] if other not in order
            ]
    return list(order.items())[::-1]
