"""`Cells` become a `Column` of a declared type, just as `values.reader` reads them one by one."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from reqlang.data import forks
from reqlang.data.cells import (
    Cells,
    Coded,
    Flags,
    Instants,
    Lists,
    Packed,
    Patched,
    Strings,
    Struct,
)
from reqlang.data.codes import encode, encode_strings, varied_texts
from reqlang.data.columns import Column, Mask, Ragged, Rows, Texts, both, dense
from reqlang.data.timestamps import read_timestamps
from reqlang.data.values import BadValue, reader
from reqlang.language.types import BOOL, TEXT, Labels, SeqType, SetType, TimestampType, Type, Value

_MANY_ROWS = 50_000  # Fewer do not repay a thread.
_MOST_THREADS = 8
_DENSE_MEMBERS = 256  # Sets of more labels than this are lists of members.


@dataclass(frozen=True, eq=False)
class Converted:
    """A column, and which of its unknown rows are invalid rather than missing (`None` if none)."""

    column: Column
    invalid: Mask | None = None

    @property
    def present(self) -> Mask | None:
        known = self.column.known
        return known if known is None or self.invalid is None else known | self.invalid


def read_all(columns: Sequence[tuple[Cells, Type]]) -> list[Converted]:
    """Convert each column. Long ones of text run in threads, as their libraries release the GIL."""
    long = [
        at for at, (c, _) in enumerate(columns) if isinstance(c, Strings) and len(c) > _MANY_ROWS
    ]
    if len(long) < 2:
        return [_read(*column) for column in columns]
    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        begun = {at: pool.submit(_read, *columns[at]) for at in long}
        others = {at: _read(*column) for at, column in enumerate(columns) if at not in begun}
    return [others.get(at) or begun[at].result() for at in range(len(columns))]


def unknown(kind: Type, size: int) -> Column:
    return Column.of(kind, [None]).stretched(size)


def without_rows(column: Column, rows: Mask) -> Column:
    """The column in which these rows, and no others, are unknown."""
    return _with_unknowns(column.type, column.values, ~rows, None).column


def _read(cells: Cells, kind: Type) -> Converted:
    if not len(cells):
        return Converted(Column.of(kind, []))
    match cells:
        case Packed():
            return _packed(cells, kind)
        case Strings(column) if isinstance(kind, TimestampType) and forks.polars_can_query():
            import polars as pl

            texts = pl.Series(column)
            return _read(read_timestamps(texts, kind, lambda t: encode_strings(Strings(t))), kind)
        case Strings():
            if kind == TEXT and (varied := varied_texts(cells)):
                return _with_unknowns(kind, varied[0], None, varied[1])
            members = kind.members if isinstance(kind, Labels) and kind.textual else ()
            return _read(encode_strings(cells, members), kind)
        case Coded(codes, distinct, present):
            if isinstance(kind, Labels) and distinct is kind.members:
                return _with_unknowns(kind, codes, None, present)
            if not len(distinct):
                return Converted(unknown(kind, len(cells)))
            read = _read(distinct, kind)
            column = read.column.take(codes.astype(np.intp, copy=False))  # Gathers faster.
            held = None if read.present is None else read.present[codes]
            return _with_unknowns(kind, column.values, column.known, both(present, held))
        case Lists(present=present):
            if isinstance(kind, SetType | SeqType):
                return _nested(cells, kind)
            return _all_invalid(kind, len(cells), present)
        case Patched(base, rows, patch):
            return _patch(_read(base, kind), rows, _read(patch, kind))
        case Flags():
            return _flags(cells, kind)
    return _one_by_one(cells, kind)


def _with_unknowns(kind: Type, values: Any, valid: Mask | None, present: Mask | None) -> Converted:
    """Mark the rows that are absent or not valid as unknown, and make what they hold harmless."""
    known = both(valid, present)
    if known is None or known.all():
        return Converted(Column(kind, values))
    if isinstance(values, Ragged):
        values = Ragged(values.starts, values.lengths * known, values.items)
    elif not isinstance(values, Texts):
        values = values.copy(order="K")
        values[~known] = 0
    invalid = ~known if present is None else present & ~known
    return Converted(Column(kind, values, known), invalid if invalid.any() else None)


def _all_invalid(kind: Type, size: int, present: Mask | None) -> Converted:
    return _with_unknowns(kind, unknown(kind, size).values, np.zeros(size, dtype=bool), present)


def _one_by_one(cells: Struct | Sequence[object], kind: Type) -> Converted:
    read = reader(kind)
    values: list[Value] = []
    invalid = np.zeros(len(cells), dtype=bool)
    for cell in cells:
        try:
            values.append(read(cell))
        except BadValue:
            invalid[len(values)] = True
            values.append(None)
    return Converted(Column.of(kind, values), invalid if invalid.any() else None)


def _packed(cells: Packed, kind: Type) -> Converted:
    values, present = cells.values, cells.present
    fits = values.dtype.kind in kind.dtypes
    read_array = kind.read_array
    if isinstance(cells, Instants):
        if not isinstance(kind, TimestampType):
            return _one_by_one([cells[row] for row in range(len(cells))], kind)
        read_array = kind.read_utc
    with np.errstate(invalid="ignore"):
        checked = read_array(values) if fits else None
    if fits and checked is None:
        distinct, codes = np.unique(values, return_inverse=True)
        return _read(Coded(codes, list(distinct), present), kind)
    if values.dtype.kind in "fMm" and (checked is None or checked[1]):
        present = both(present, ~np.isnan(values))
    if checked is None:
        return _all_invalid(kind, len(values), present)
    return _with_unknowns(kind, checked[0], reduce(both, checked[1], None), present)


def _patch(base: Converted, rows: Rows, patch: Converted) -> Converted:
    """Scalars, with some rows replaced."""
    old, new = base.column.values, patch.column.values
    assert isinstance(old, np.ndarray)
    assert isinstance(new, np.ndarray)
    values = old.astype(object if new.dtype == object else old.dtype)
    values[rows] = new

    def merge(first: Mask | None, second: Mask | None) -> Mask:
        merged = np.ones(len(values), dtype=bool) if first is None else first.copy()
        merged[rows] = True if second is None else second
        return merged

    known = merge(base.column.known, patch.column.known)
    return _with_unknowns(base.column.type, values, known, merge(base.present, patch.present))


def _flags(cells: Flags, kind: Type) -> Converted:
    values = np.empty((len(cells), len(cells.flags)), dtype=bool, order="F")
    valid, present = None, np.zeros(len(cells), dtype=bool)
    for code, flag in enumerate(cells.flags):
        read = _read(flag, BOOL)
        values[:, code] = read.column.values
        valid = both(valid, read.column.known)
        present |= True if read.present is None else read.present
    return _with_unknowns(kind, values, valid, present)


def _nested(cells: Lists, kind: SetType | SeqType) -> Converted:
    items = _read(cells.items, kind.item).column
    starts, lengths = cells.starts, cells.lengths
    valid = None
    if items.known is not None:
        gaps = np.concatenate([[0], np.cumsum(~items.known)])
        valid = gaps[starts + lengths] == gaps[starts]
    ragged = Ragged(starts, lengths, Column(kind.item, items.values))
    if isinstance(kind, SetType):
        few = isinstance(kind.item, Labels) and 0 < kind.item.size <= _DENSE_MEMBERS
        members = dense(ragged) if few else _without_repeats(ragged)
        return _with_unknowns(kind, members, valid, cells.present)
    if kind.bounds != (0, np.inf):
        valid = both(valid, kind.admits(lengths))
    return _with_unknowns(kind, ragged, valid, cells.present)


def _without_repeats(packed: Ragged) -> Ragged:
    values = packed.items.values
    if isinstance(values, Texts):
        values = encode(values.strings)[0][values.codes]
    assert isinstance(values, np.ndarray)
    distinct, codes = np.unique(values, return_inverse=True)
    rows = np.repeat(np.arange(len(packed)), packed.lengths)
    kept = np.unique(rows * len(distinct) + codes, return_index=True)[1]
    return Ragged.packed(np.bincount(rows[kept], minlength=len(packed)), packed.items.take(kept))
