"""Sets and sequences in columns: length, position and membership."""

from __future__ import annotations

import numpy as np

from reqlang.data.columns import Array, Column, Mask, Ragged, Texts, as_matrix, both
from reqlang.evaluate import distinct
from reqlang.evaluate.vectors import Values, Vector, is_matrix, pick, unless_all
from reqlang.language.types import REAL, Labels, Type, Value
from reqlang_solvers.arrays import joined_ranges


def lengths(values: Values) -> Array:
    if isinstance(values, Texts):
        return distinct.lengths(values)
    counts: Array = values.sum(axis=1) if is_matrix(values) else values.lengths
    return counts


def inside(sequences: Ragged, positions: Array) -> Mask:
    within: Mask = (positions >= 0) & (positions < sequences.lengths)
    return within


def item(sequences: Ragged, positions: Array, kind: Type) -> Vector:
    within = inside(sequences, positions)
    if not within.any():
        return Vector.unknown(kind)
    known, places = unless_all(within), sequences.starts + positions
    if known is not None:
        places *= known
    found = sequences.items.take(places.astype(np.intp, copy=False))
    return Vector(found.values, both(known, found.known))  # A column of `rows` has unknown items.


def has(sets: Values, rows: Array | None, member: Vector, kind: Type) -> Mask:
    """Whether set `rows[j]` holds member `j`. With no `rows`, that is set `j`."""
    if isinstance(kind, Labels) and kind.size == 0:
        return np.zeros(1, dtype=bool)
    if rows is not None and (len(rows) <= len(sets) or len(sets) == 1):
        sets, rows = pick(sets, rows), None
    if isinstance(sets, Ragged) and isinstance(kind, Labels) and len(sets) == 1:
        sets = as_matrix(sets, kind.size)
    found: Mask
    if isinstance(sets, Ragged):
        found = _search(sets, rows, member.values)
    elif len(member.values) == 1:
        found = pick(np.ascontiguousarray(sets[:, member.values[0]]), rows)
    elif len(sets) == 1:
        found = sets[0].take(member.values) if member.run is None else sets[0, member.run]
    else:
        found = sets[np.arange(len(sets)) if rows is None else rows, member.values]
    return found


def _members(sets: Ragged) -> tuple[Array, Values]:
    """The items of all sets, and the row that each belongs to."""
    owners = np.repeat(np.arange(len(sets)), sets.lengths)
    return owners, sets.items.values[joined_ranges(sets.starts, sets.lengths)]


def _search(sets: Ragged, rows: Array | None, members: Values) -> Mask:
    owners, items = _members(sets)
    if not len(owners):
        return np.zeros(1, dtype=bool)
    items, members = _shared_codes(items, members)
    if len(sets) == 1:
        return np.isin(members, items)
    if rows is None or len(members) == 1:
        found = np.zeros(len(sets), dtype=bool)
        found[owners[items == pick(members, owners)]] = True
        return found if rows is None else found[rows]
    distinct, items = np.unique(items, return_inverse=True)
    ranks = np.searchsorted(distinct, members).clip(max=len(distinct) - 1)
    paired = np.isin(rows * len(distinct) + ranks, owners * len(distinct) + items)
    present: Mask = paired & (distinct[ranks] == members)
    return present


def _shared_codes(a: Values, b: Values) -> tuple[Array, Array]:
    """Plain arrays that are equal exactly where the values are."""
    if isinstance(a, Texts):
        return distinct.shared_codes(a, b)
    kinds = {a.dtype.kind, b.dtype.kind}
    if kinds <= {"i", "u", "b"} or kinds == {"f"}:
        return a, b
    codes: dict[Value, int] = {}

    def recode(array: Array) -> Array:
        distinct, rows = np.unique(array, return_inverse=True)
        renamed = [codes.setdefault(number, len(codes)) for number in Column(REAL, distinct)]
        return np.array(renamed, dtype=np.int64)[rows]

    return recode(a), recode(b)
