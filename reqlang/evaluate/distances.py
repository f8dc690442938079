"""Distances between columns of sequences, rounded step by step as for one row."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from reqlang.data.columns import Array, Ragged, both
from reqlang.evaluate.estimates import nearest_double
from reqlang.evaluate.vectors import Vector, pick, stretch, unless_all
from reqlang.language.functions import CHEBYSHEV, EUCLIDEAN, MANHATTAN, Function

# What is done to each gap, how the gaps are gathered, and what is done to the total.
STEPS: dict[Function, tuple[np.ufunc, np.ufunc, np.ufunc]] = {
    EUCLIDEAN: (np.square, np.add, np.sqrt),
    MANHATTAN: (np.absolute, np.add, np.positive),
    CHEBYSHEV: (np.absolute, np.maximum, np.positive),
}

_BLOCK_CELLS = 2**20
_FEW_ROWS = 128
_CACHED_CELLS = 2**15
_transposed: WeakKeyDictionary[Ragged, Array | None] = WeakKeyDictionary()


def distance(
    function: Function, a: Vector, a_rows: Array | None, b: Vector, b_rows: Array | None
) -> Vector:
    """Between `a[a_rows]` and `b[b_rows]`, without copying a sequence for each pair."""
    a_lengths, b_lengths = pick(a.values.lengths, a_rows), pick(b.values.lengths, b_rows)
    size = max(len(a_lengths), len(b_lengths))
    known = unless_all(a_lengths == b_lengths)
    for side, rows in ((a, a_rows), (b, b_rows)):
        if side.known is not None:
            known = both(pick(side.known, rows), known)
    totals = np.zeros(size)
    first, second = _by_position(a), _by_position(b)
    if first is not None and second is not None:
        if len(first) == len(second):
            step = max(_BLOCK_CELLS // len(first), 1)
            for start in range(0, size, step):
                block = slice(start, start + step)
                sides = _points(first, a_rows, block), _points(second, b_rows, block)
                totals[block] = _total(function, *sides)
    else:
        lengths = np.where(a_lengths == b_lengths, a_lengths, 0)
        sources = [
            (stretch(pick(side.starts, rows), size), _doubles(side))
            for side, rows in ((a.values, a_rows), (b.values, b_rows))
        ]
        for length in np.unique(lengths[lengths > 0]).tolist():
            group, positions = np.flatnonzero(lengths == length), np.arange(length)[:, None]
            for rows in np.array_split(group, len(group) * length // _BLOCK_CELLS + 1):
                totals[rows] = _total(function, *(d[at[rows] + positions] for at, d in sources))
    finite = unless_all(np.isfinite(totals))
    if finite is not None:
        totals[~finite] = 0
    return Vector(STEPS[function][2](totals), both(known, finite))


def _doubles(sequences: Ragged) -> Array:
    items = np.asarray(sequences.items.values)
    if items.dtype == object:
        return np.array([nearest_double(n.numerator, n.denominator) for n in items], dtype=float)
    return items.astype(np.float64, copy=False)


def _by_position(vector: Vector) -> Array | None:
    """A (length, rows) copy, if the known sequences are of one length. It lives as they do."""
    sequences: Ragged = vector.values
    if sequences not in _transposed:
        length = int(sequences.lengths.max())
        full = sequences.lengths == length
        points = None
        # Rows that share their items could take far more memory once copied.
        if 0 < len(sequences) * length <= max(2 * len(sequences.items), _BLOCK_CELLS):
            places = sequences.starts + np.arange(length)[:, None]
            even = (full | (sequences.lengths == 0)).all()
            points = _doubles(sequences).take(places, mode="clip") if even else None
        _transposed[sequences] = points
    empty = sequences.lengths == 0
    if vector.known is not None:
        empty = empty & vector.known
    return None if empty.any() else _transposed[sequences]


def _points(by_position: Array, rows: Array | None, block: slice) -> Array:
    if by_position.shape[1] == 1:
        return by_position
    return by_position[:, block] if rows is None else by_position.take(pick(rows, block), axis=1)


def _total(function: Function, first: Array, second: Array) -> Array:
    # `np.add.reduce` may add in pairs, which rounds differently from left to right.
    shape, gather, _ = STEPS[function]
    size = max(first.shape[1], second.shape[1])
    if size < _FEW_ROWS:
        totals: Array = gather.accumulate(shape(first - second))[-1]
        return totals
    totals = np.zeros(size)
    step = max(_CACHED_CELLS // size, 1)
    for start in range(0, len(first), step):
        gaps = first[start : start + step] - second[start : start + step]
        for position in shape(gaps, out=gaps):
            gather(totals, position, out=totals)
    return totals
