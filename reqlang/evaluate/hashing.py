"""Hash tables over columns, which are built once and then searched by many rows or by one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from reqlang.data.columns import Array, Column, Texts
from reqlang.evaluate import distinct
from reqlang.language.types import INT, Value
from reqlang_solvers.lazy import cached_property

if TYPE_CHECKING:
    import polars as pl

ABSENT = -1
_SLOTS_PER_KEY = 4
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # The multiplier of Fibonacci hashing.


class _Integers:
    """Open addressing with linear probing, in which all keys take each step together.

    Keys that lie close together have a slot for each number between them, and need no probing.
    """

    def __init__(self, keys: Array) -> None:
        self._keys, self._low = keys, keys.min()
        span = int(keys.max()) - int(self._low) + 1
        self._is_dense = span <= _SLOTS_PER_KEY * len(keys)
        self._bits = (_SLOTS_PER_KEY * len(keys) - 1).bit_length()
        self._slots = np.full(span + 1 if self._is_dense else 1 << self._bits, ABSENT, np.int32)
        at = self._first_slots(keys)
        self._slots[at] = np.arange(len(keys), dtype=np.int32)
        self.holders = self._slots.take(at)  # For each key, the one row that stands for it.
        rows = np.flatnonzero(keys.take(self.holders) != keys)
        at = at[rows]
        while len(rows):
            at = (at + 1) & (len(self._slots) - 1)
            free = self._slots[at] == ABSENT
            self._slots[at[free]] = rows[free]
            self.holders[rows] = self._slots[at]
            left = keys[self.holders[rows]] != keys[rows]
            rows, at = rows[left], at[left]

    def _first_slots(self, keys: Array) -> Array:
        if self._is_dense:  # A key below the lowest wraps round, and so gets the spare slot too.
            places = np.minimum((keys - self._low).view(np.uint64), len(self._slots) - 1)
        else:
            places = keys.view(np.uint64) * GOLDEN_RATIO
            places ^= places >> 32
            places *= GOLDEN_RATIO
            places >>= 64 - self._bits
        slots: Array = places.view(np.int64)
        return slots

    def find(self, keys: Array) -> Array:
        """The row that stands for each key, or `ABSENT`."""
        at = self._first_slots(keys)
        found = self._slots.take(at)
        if self._is_dense:
            return found
        rows = np.flatnonzero((self._keys.take(found) != keys) & (found != ABSENT))
        at = at[rows]
        while len(rows):
            at = (at + 1) & (len(self._slots) - 1)
            found[rows] = held = self._slots[at]
            left = (self._keys[held] != keys[rows]) & (held != ABSENT)
            rows, at = rows[left], at[left]
        return found


class _Values:
    """The values of one column, which has some and no unknown. Each has a row to stand for it.

    Integers, and text that lies in Polars, are searched as arrays. All else goes through a `dict`.
    """

    def __init__(self, column: Column) -> None:
        self._column, self._texts = column, _in_polars(column)
        keys = _as_integers(column) if self._texts is None else _hashes(self._texts)
        self._table = None if keys is None else _Integers(keys)
        if self._table is not None and self._texts is not None:
            holders = self._table.holders
            rows = np.flatnonzero(holders != np.arange(len(holders)))
            if not self._texts.gather(rows).equals(self._texts.gather(holders[rows])):
                self._table = None  # Two texts have one hash.
        self.holders = self.find(column) if self._table is None else self._table.holders

    @cached_property
    def _rows(self) -> dict[Value, int]:
        if self._table is not None:
            rows = np.flatnonzero(self.holders == np.arange(len(self.holders)))
            return dict(zip(self._column.take(rows), rows.tolist(), strict=True))
        codes, values = distinct.coded(self._column)
        rows = np.empty(len(values), dtype=np.intp)
        rows[codes] = np.arange(len(codes))
        return dict(zip(values, rows.tolist(), strict=True))

    def find(self, column: Column) -> Array:
        if self._table is not None:
            if (integers := _as_integers(column)) is not None:
                return self._table.find(integers)
            if self._texts is not None and (texts := _in_polars(column)) is not None:
                found = self._table.find(_hashes(texts))
                same = self._texts.gather(np.maximum(found, 0).view(np.uint32)) == texts
                return np.where(same.to_numpy(), found, ABSENT)
        codes, values = distinct.coded(column)
        rows = np.fromiter(map(self._rows.get, values, repeat(ABSENT)), np.intp, len(values))
        return rows.take(codes)

    def find_one(self, value: Value) -> int:
        return self._rows.get(value, ABSENT)


def _as_integers(column: Column) -> Array | None:
    values = column.values
    if isinstance(values, np.ndarray) and np.can_cast(values.dtype, np.int64):
        return np.ascontiguousarray(values, dtype=np.int64)
    return None


def _in_polars(column: Column) -> pl.Series | None:
    return column.values.series() if isinstance(column.values, Texts) else None


def _hashes(texts: pl.Series) -> Array:
    return texts.hash().to_numpy().view(np.int64)


class Groups:
    """Some rows, grouped by their values in one or more columns, which are all known there.

    Group g is the `lengths[g]` rows of `rows` from `starts[g]` on, in their order. The last group
    is empty, so `ABSENT` stands for it.
    """

    def __init__(self, columns: Sequence[Column], rows: Array) -> None:
        self._size = len(rows)
        whole = len(rows) == len(columns[0])
        self._values = [_Values(column if whole else column.take(rows)) for column in columns]
        self._pairs: list[_Values] = []  # Of the columns so far, and one more.
        holders = self._values[0].holders
        for values in self._values[1:]:
            self._pairs.append(_Values(self._paired(holders, values.holders)))
            holders = self._pairs[-1].holders
        is_holder = holders == np.arange(len(rows))
        self._groups: Array | None = None  # Of each holder, unless each row is a group.
        self.rows, self.lengths = rows, np.ones(len(rows) + 1, dtype=np.int64)
        if not is_holder.all():
            self._groups = np.append(np.cumsum(is_holder) - 1, ABSENT)
            groups = self._groups.take(holders)
            self.rows = rows[np.sort(groups * len(rows) + np.arange(len(rows))) % len(rows)]
            self.lengths = np.append(np.bincount(groups), 0)
        self.lengths[ABSENT] = 0
        self.starts = np.cumsum(self.lengths) - self.lengths

    def _paired(self, a: Array, b: Array) -> Column:
        """No pair with an `ABSENT` part is the same as one without."""
        return Column(INT, a.astype(np.int64) * (self._size + 1) + b)

    def find(self, columns: Sequence[Column]) -> Array:
        """The group of each row. What an unknown row gets has no meaning."""
        found = self._values[0].find(columns[0])
        for values, pairs, column in zip(self._values[1:], self._pairs, columns[1:], strict=True):
            found = pairs.find(self._paired(found, values.find(column)))
        return found if self._groups is None else self._groups.take(found)

    def find_one(self, key: Sequence[Value]) -> int:
        found = self._values[0].find_one(key[0])
        for values, pairs, value in zip(self._values[1:], self._pairs, key[1:], strict=True):
            found = pairs.find_one(found * (self._size + 1) + values.find_one(value))
        return found if self._groups is None else int(self._groups[found])

    def members(self, group: int) -> Array:
        return self.rows[self.starts[group] : self.starts[group] + self.lengths[group]]
