"""What a node evaluates to over a frame, and the ways to rearrange it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from reqlang.data.columns import Array, CodeRun, Column, Mask, Ragged, Rows, Texts
from reqlang.evaluate import distinct, numbers, ratios
from reqlang.evaluate.ratios import Ratio
from reqlang.language.types import INT, SetType, Storage, Type

# `Column.values`, or any form of `Numbers`. The node's type says which, and mypy cannot see that.
Values: TypeAlias = Any

_MATRIX_CELLS = 2**24


@dataclass(slots=True, eq=False)
class Vector:
    """A node's value in each row, and where that is known. An unknown row holds any value.

    Either array may have length 1, and then stands for all rows. Both are shared, so they are
    never written to.
    """

    values: Values
    known: Mask | None = None
    run: slice | None = None  # Set when the values are these consecutive codes.

    @classmethod
    def of(cls, column: Column) -> Vector:
        run = slice(column.start, column.stop) if isinstance(column, CodeRun) else None
        return cls(column.values, column.known, run)

    @classmethod
    def unknown(cls, kind: Type) -> Vector:
        return cls.of(Column.of(kind, [None]))

    def __len__(self) -> int:
        size = len(self.values)
        return len(self.known) if size == 1 and self.known is not None else size

    def take(self, rows: Rows | None) -> Vector:
        if rows is None:
            return self
        return Vector(
            pick(self.values, rows), None if self.known is None else pick(self.known, rows)
        )


def pick(values: Values, rows: Rows | None) -> Values:
    """The given rows. A single value stands for all of them, so it stays as it is."""
    if rows is None or len(values) == 1:
        return values
    if is_matrix(values) and not isinstance(rows, slice):
        too_large = len(rows) * values.shape[1] > max(_MATRIX_CELLS, values.size)
        return as_ragged(values)[rows] if too_large else values[rows]
    return values[rows]


def stretch(values: Values, size: int) -> Values:
    """A single value once for each row."""
    if len(values) == size:
        return values
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return np.repeat(values, size)
    return values[np.zeros(size, dtype=np.intp)]


def unless_all(mask: Mask) -> Mask | None:
    """The mask as `known` holds it: `None` if it is true everywhere."""
    return None if mask.all() else mask


def is_matrix(values: Values) -> bool:
    return isinstance(values, np.ndarray) and values.ndim == 2


def as_ragged(values: Array | Ragged) -> Ragged:
    if isinstance(values, Ragged):
        return values
    codes = Column(INT, np.nonzero(values)[1])
    return Ragged.packed(values.sum(axis=1), codes)


def concatenate(parts: Sequence[Values], exact: bool) -> Values:
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, Texts):
        return distinct.concatenate(parts)
    if isinstance(first, Ragged) or is_matrix(first):
        return _concatenate_ragged([as_ragged(part) for part in parts])
    return numbers.merge(np.concatenate, parts, exact)


def _concatenate_ragged(parts: Sequence[Ragged]) -> Ragged:
    offsets = accumulate((len(part.items) for part in parts), initial=0)
    starts = [part.starts.astype(np.intp) + at for part, at in zip(parts, offsets, strict=False)]
    filled = [part.items for part in parts if len(part.items)] or [parts[0].items]
    items = concatenate([column.values for column in filled], exact=True)
    items = ratios.to_array(items) if isinstance(items, Ratio) else items
    lengths = np.concatenate([part.lengths for part in parts])
    return Ragged(np.concatenate(starts), lengths, Column(filled[0].type, items))


def join(parts: Sequence[Vector], sizes: Sequence[int], exact: bool) -> Vector:
    """Blocks of rows, one after another."""
    if len(parts) == 1:
        return parts[0]
    sized = list(zip(parts, sizes, strict=True))
    values = concatenate([stretch(part.values, size) for part, size in sized], exact)
    if all(part.known is None for part in parts):
        return Vector(values)
    known = [np.ones(n, dtype=bool) if p.known is None else stretch(p.known, n) for p, n in sized]
    return Vector(values, np.concatenate(known))


def choose(mask: Mask, a: Values, b: Values, exact: bool) -> Values:
    """`a` where the mask holds, and `b` elsewhere."""
    if len(mask) == 1:
        return a if mask[0] else b
    size = len(mask)
    if isinstance(a, Texts | Ragged) or is_matrix(a):
        rows = np.arange(size)
        rows = np.where(mask, rows % len(a), rows % len(b) + len(a))
        return concatenate([a, b], exact)[rows]
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        if a.dtype == bool:
            return (mask & stretch(a, size)) | (~mask & stretch(b, size))
        if len(a) == len(b) == 1 and a[0] == 1 and b[0] == 0:  # One term of a count.
            return mask.astype(np.int8)
    return numbers.merge(lambda arrays: np.where(mask, arrays[0], arrays[1]), [a, b], exact)


def to_column(kind: Type, vector: Vector) -> Column:
    """An exact vector in the form that columns promise."""
    size = len(vector)
    values = vector.values
    integral = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
    if kind.storage is Storage.NUMBER and (integral or kind.extent.whole):
        values = numbers.integers(values)
    elif isinstance(values, Ratio):
        values = ratios.to_array(values)
    values = stretch(values, size)
    known = None if vector.known is None else unless_all(stretch(vector.known, size))
    if known is None:
        return Column(kind, values)
    if isinstance(values, Ragged):
        values = Ragged(values.starts, values.lengths * known, values.items)
    elif isinstance(kind, SetType):
        values = values & known[:, None]
    elif kind.storage in (Storage.CODE, Storage.TRUTH):
        values = values * known
    return Column(kind, values, known)
