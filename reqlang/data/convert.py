"""`Cells` become a `Column` of a declared type, just as `values.reader` reads them one by one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reqlang.data.arrow_words import match_members
from reqlang.data.cells import (
    ArrowStrings,
    Cells,
    Coded,
    Flags,
    Nested,
    Packed,
    Patched,
    Strings,
    not_null,
)
from reqlang.data.columns import Array, Column, Mask, Ragged, Rows, Texts, both, dense
from reqlang.data.packed import Oversized, read_packed
from reqlang.data.series import from_arrow_strings
from reqlang.data.values import BadValue, reader
from reqlang.data.words import encode_words, has_words
from reqlang.language.types import BOOL, Labels, SeqType, SetType, Type, Value

_DENSE_MEMBERS = 256  # Sets of more labels than this are lists of members.


@dataclass(frozen=True, eq=False)
class Read:
    """`invalid` is the unknown rows that are not just missing, or `None` if there are none."""

    column: Column
    invalid: Mask | None = None

    @property
    def present(self) -> Mask | None:
        known = self.column.known
        return known if known is None or self.invalid is None else known | self.invalid


def read_all(columns: Sequence[tuple[Cells, Type]]) -> list[Read]:
    """Columns of one length, read together because that is faster."""
    forms = _without_arrow(columns)
    worded = {
        at: (cells.series, kind)
        for at, (cells, kind) in enumerate(forms)
        if isinstance(cells, Strings) and len(cells) and has_words(kind)
    }
    encoded = dict(zip(worded, encode_words(list(worded.values())), strict=True)) if worded else {}
    return [
        _words(*worded[at], *encoded[at]) if at in worded else _read(cells, kind)
        for at, (cells, kind) in enumerate(forms)
    ]


def _without_arrow(columns: Sequence[tuple[Cells, Type]]) -> list[tuple[Cells | Read, Type]]:
    """Arrow text is read at once where it holds only members, and otherwise takes another form."""
    worded: dict[int, tuple[Any, Any]] = {
        at: (cells.array, kind.members)
        for at, (cells, kind) in enumerate(columns)
        if isinstance(cells, ArrowStrings) and isinstance(kind, Labels) and has_words(kind)
    }
    matched = dict(zip(worded, match_members(list(worded.values())), strict=True))

    def form(at: int, cells: Cells, kind: Type) -> Cells | Read:
        if (codes := matched.get(at)) is not None:
            return Read(Column(kind, codes))
        return from_arrow_strings(cells) if isinstance(cells, ArrowStrings) else cells

    return [(form(at, cells, kind), kind) for at, (cells, kind) in enumerate(columns)]


def read_cells(cells: Cells, kind: Type) -> Read:
    return read_all([(cells, kind)])[0]


def unknown(kind: Type, size: int) -> Column:
    return Column.of(kind, [None]).take(np.zeros(size, dtype=np.intp))


def _read(cells: Cells | Read, kind: Type) -> Read:
    if isinstance(cells, Read):
        return cells
    if not len(cells):
        return Read(Column.of(kind, []))
    match cells:
        case Packed():
            return _packed(cells, kind)
        case ArrowStrings():
            return read_cells(cells, kind)
        case Strings():
            return _read(cells.coded(), kind)
        case Coded(codes, distinct, present):
            if not len(distinct):
                return Read(unknown(kind, len(cells)))
            read = read_cells(distinct, kind)
            column = read.column.take(codes.astype(np.intp, copy=False))  # Gathers faster.
            held = None if read.present is None else read.present[codes]
            return _settle(kind, column.values, column.known, both(present, held))
        case Nested(present=present):
            if isinstance(kind, SetType | SeqType):
                return _nested(cells, kind)
            return _all_invalid(kind, len(cells), present)
        case Patched(base, rows, patch):
            return _patch(_read(base, kind), rows, _read(patch, kind))
        case Flags():
            return _flags(cells, kind)
    return _one_by_one(cells, kind)


def _settle(kind: Type, values: Any, valid: Mask | None, present: Mask | None) -> Read:
    """Mark the rows that are absent or not valid as unknown, and make what they hold harmless."""
    known = both(valid, present)
    if known is None or known.all():
        return Read(Column(kind, values))
    if isinstance(values, Ragged):
        values = Ragged(values.starts, values.lengths * known, values.items)
    elif not isinstance(values, Texts):
        values = values.copy(order="K")
        values[~known] = 0
    invalid = ~known if present is None else present & ~known
    return Read(Column(kind, values, known), invalid if invalid.any() else None)


def _all_invalid(kind: Type, size: int, present: Mask | None) -> Read:
    return _settle(kind, unknown(kind, size).values, np.zeros(size, dtype=bool), present)


def _one_by_one(cells: Sequence[object], kind: Type) -> Read:
    read = reader(kind)
    values: list[Value] = []
    invalid = np.zeros(len(cells), dtype=bool)
    for cell in cells:
        try:
            values.append(read(cell))
        except BadValue:
            invalid[len(values)] = True
            values.append(None)
    return Read(Column.of(kind, values), invalid if invalid.any() else None)


def _packed(cells: Packed, kind: Type) -> Read:
    values, present = cells.values, cells.present
    try:
        with np.errstate(invalid="ignore"):
            checked = read_packed(values, kind)
    except Oversized:
        distinct, codes = np.unique(values, return_inverse=True)
        return _read(Coded(codes, list(distinct), present), kind)
    if values.dtype.kind in "fM" and (checked is None or checked[1] is not None):
        present = both(present, ~np.isnan(values))
    if checked is None:
        return _all_invalid(kind, len(values), present)
    return _settle(kind, *checked, present)


def _words(series: Any, kind: Type, codes: Array, found: Mask | None) -> Read:
    present = not_null(series)
    read = _settle(kind, codes, found, present)
    if read.invalid is None:
        return read
    # Some may yet be members, once they are in NFC.
    strangers = Strings(series.filter(read.invalid)).coded()
    return _patch(read, np.flatnonzero(read.invalid), _read(strangers, kind))


def _patch(base: Read, rows: Rows, patch: Read) -> Read:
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
    return _settle(base.column.type, values, known, merge(base.present, patch.present))


def _flags(cells: Flags, kind: Type) -> Read:
    values = np.empty((len(cells), len(cells.flags)), dtype=bool, order="F")
    valid, present = None, np.zeros(len(cells), dtype=bool)
    for code, flag in enumerate(cells.flags):
        read = _read(flag, BOOL)
        values[:, code] = read.column.values
        valid = both(valid, read.column.known)
        present |= True if read.present is None else read.present
    return _settle(kind, values, valid, present)


def _nested(cells: Nested, kind: SetType | SeqType) -> Read:
    items = read_cells(cells.items, kind.item).column
    starts, lengths = cells.starts, cells.lengths
    valid = None
    if items.known is not None:
        gaps = np.concatenate([[0], np.cumsum(~items.known)])
        valid = gaps[starts + lengths] == gaps[starts]
    ragged = Ragged(starts, lengths, Column(kind.item, items.values))
    if isinstance(kind, SetType):
        few = isinstance(kind.item, Labels) and 0 < kind.item.size <= _DENSE_MEMBERS
        members = dense(ragged) if few else _without_repeats(ragged)
        return _settle(kind, members, valid, cells.present)
    if kind.length is not None:
        valid = both(valid, lengths == kind.length)
    return _settle(kind, ragged, valid, cells.present)


def _without_repeats(packed: Ragged) -> Ragged:
    values = packed.items.values
    if isinstance(values, Texts):
        first: dict[str, int] = {}
        same = [first.setdefault(text, code) for code, text in enumerate(values.strings)]
        values = np.array(same)[values.codes]
    assert isinstance(values, np.ndarray)
    distinct, codes = np.unique(values, return_inverse=True)
    rows = np.repeat(np.arange(len(packed)), packed.lengths)
    kept = np.unique(rows * len(distinct) + codes, return_index=True)[1]
    return Ragged.packed(np.bincount(rows[kept], minlength=len(packed)), packed.items.take(kept))
