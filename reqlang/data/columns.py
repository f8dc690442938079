"""Typed columns: the form that a batch of values takes inside reqlang.

| `Type.storage`    | `Column.values`                                                           |
| ----------------- | ------------------------------------------------------------------------- |
| truth             | a bool array                                                              |
| code              | an array of any integer dtype                                             |
| number, if whole  | int64, or objects (`int`) where some value is too large                   |
| any other number  | those, finite float64 (the decimals that they print as), or `Fraction`s   |
| text              | `Texts`                                                                   |
| items             | `Ragged`, without repeats for a set. A set of labels may be (n, K) bools. |

An unknown row still holds something harmless: a finite number, code 0, no items.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reqlang.data import forks
from reqlang.language.floats import Doubles
from reqlang.language.types import (
    Labels,
    SeqType,
    SetType,
    Storage,
    Table,
    Type,
    Value,
)
from reqlang.language.types.base import Array as Array
from reqlang.language.types.base import Mask as Mask
from reqlang_solvers.arrays import joined_ranges
from reqlang_solvers.doubles import as_printed

if TYPE_CHECKING:
    import polars as pl

Rows: TypeAlias = slice | NDArray[np.integer[Any]]

# A column's values and its known rows, with a `Ragged` as its starts, lengths and items, and
# `Texts` as a list of its codes and its strings.
_Stored: TypeAlias = "tuple[Array | Texts | list[Any] | tuple[Array, Array, _Stored], Mask | None]"

_FILLERS = {Storage.TEXT: "", Storage.ITEMS: ()}
FEW_TEXTS = 256  # Python is done with so many before Polars has planned a query.


@dataclass(frozen=True, eq=False)
class SeriesStrings(Sequence[str]):
    """Strings that stay in Polars, where Python's own would cost more than the rules do."""

    series: pl.Series  # In one chunk, and with no null.

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, at: int) -> str:  # type: ignore[override]
        string: str = self.series[int(at)]
        return string

    def __iter__(self) -> Iterator[str]:
        return iter(self.series.to_list())

    def __reduce__(self) -> tuple[type, tuple[list[str]]]:
        return list, (list(self),)


@dataclass(frozen=True, eq=False)
class Texts:
    """Row i is `strings[codes[i]]`. A string may stand there twice, and there is at least one."""

    codes: Array
    strings: Sequence[str]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Rows) -> Texts:
        return Texts(self.codes[rows], self.strings)

    @classmethod
    def of_series(cls, series: pl.Series) -> Texts:
        """`series` is not empty, has no null, and is in NFC."""
        return cls(np.arange(len(series)), SeriesStrings(series.rechunk()))

    def series(self) -> pl.Series | None:
        """Each row's string, if Polars holds them already and is the quicker."""
        if not isinstance(self.strings, SeriesStrings) or len(self) <= FEW_TEXTS:
            return None
        if not forks.polars_can_query():
            return None
        first, series = int(self.codes[0]), self.strings.series
        consecutive = np.array_equal(self.codes, np.arange(first, first + len(self)))
        return series.slice(first, len(self)) if consecutive else series.gather(self.codes)


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row i is `lengths[i]` items from `starts[i]` on. Rows may share items, or skip some."""

    starts: Array
    lengths: Array
    items: Column

    @classmethod
    def packed(cls, lengths: Array, items: Column) -> Ragged:
        return cls(np.cumsum(lengths) - lengths, lengths, items)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Rows) -> Ragged:
        return Ragged(self.starts[rows], self.lengths[rows], self.items)


@dataclass(frozen=True, eq=False)
class Column(Sequence[Value]):
    """A value of one type for each row. Indexing gives it as the row evaluator takes it."""

    type: Type
    values: Array | Texts | Ragged
    known: Mask | None = None  # `None` when every row is known.

    @classmethod
    def of(cls, kind: Type, values: Sequence[Value]) -> Column:
        """The column of values that are already in reqlang's own form."""
        if isinstance(values, Column):
            return values
        if type(None) not in set(map(type, values)):
            return cls(kind, _pack(kind, values))
        known = np.array([value is not None for value in values], dtype=bool)
        filler = _FILLERS.get(kind.storage, 0)
        return cls(kind, _pack(kind, [filler if v is None else v for v in values]), known)

    def take(self, rows: Rows) -> Column:
        known = None if self.known is None else self.known[rows]
        values = self.values
        if isinstance(values, np.ndarray) and values.ndim == 2 and not isinstance(rows, slice):
            by_member = values.T.take(rows, axis=1) if values.flags.f_contiguous else None
            return Column(self.type, values[rows] if by_member is None else by_member.T, known)
        return Column(self.type, values[rows], known)

    def stretched(self, size: int) -> Column:
        """The column with `size` rows. One that has a single row is repeated."""
        return self if len(self) == size else self.take(np.zeros(size, dtype=np.intp))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, row: int) -> Value:  # type: ignore[override]
        if self.known is not None and not self.known[row]:
            return None
        values = self.values
        if isinstance(values, Texts):
            return values.strings[values.codes[row]]
        if isinstance(values, Ragged):
            start = int(values.starts[row])
            items = values.items.take(slice(start, start + int(values.lengths[row])))
            return frozenset(items) if isinstance(self.type, SetType) else tuple(items)
        if values.ndim == 2:
            return frozenset(np.flatnonzero(values[row]).tolist())
        value = values.item(row)
        return as_printed(value) if isinstance(value, float) else value

    def __iter__(self) -> Iterator[Value]:
        values = self.values
        if self.known is None and isinstance(values, np.ndarray) and values.ndim == 1:
            listed = values.tolist()
            return map(as_printed, listed) if values.dtype.kind == "f" else iter(listed)
        series = values.series() if self.known is None and isinstance(values, Texts) else None
        if series is not None:
            return iter(series.to_list())
        return map(self.__getitem__, range(len(self)))


@dataclass(frozen=True, eq=False)
class CodeRun(Column):
    """Consecutive codes, for which a table's cells are a slice."""

    start: int = 0
    stop: int = 0


def both(a: Mask | None, b: Mask | None) -> Mask | None:
    """The rows that are in both masks. `None` stands for every row."""
    if a is None or b is None:
        return b if a is None else a
    if len(a) == 1:  # NumPy is slow to broadcast a bool.
        return b if a[0] else a
    if len(b) == 1:
        return a if b[0] else b
    return a & b


def as_matrix(sets: Ragged, width: int) -> Mask:
    """Sets of labels as (n, K) bools, each label's together in memory."""
    matrix = np.zeros((width, len(sets)), dtype=bool)
    codes = np.asarray(sets.items.values)[joined_ranges(sets.starts, sets.lengths)]
    matrix[codes, np.repeat(np.arange(len(sets)), sets.lengths)] = True
    return matrix.T


def dense(sets: Ragged) -> Mask:
    """`as_matrix`, where the items' type tells the width."""
    assert isinstance(sets.items.type, Labels)
    return as_matrix(sets, sets.items.type.size)


def code_run(kind: Type, start: int, stop: int) -> Column:
    """The column of the codes from `start` up to, but without, `stop`."""
    return CodeRun(kind, _consecutive(start, stop), None, start, stop)


@lru_cache(maxsize=8)
def _consecutive(start: int, stop: int) -> Array:
    codes = np.arange(start, stop)
    codes.flags.writeable = False
    return codes


def _pack(kind: Type, values: Sequence[Value]) -> Array | Texts | Ragged:
    if kind.storage is Storage.TEXT:
        return Texts(np.arange(len(values)), list(values) or [""])
    if isinstance(kind, SetType | SeqType):
        lengths = np.array(list(map(len, values)), dtype=np.int64)
        if len(values) and all(type(value) is Doubles for value in values):
            doubles = np.concatenate([value.array for value in values])
            return Ragged.packed(lengths, Column(kind.item, doubles))
        items = [item for value in values for item in value]
        return Ragged.packed(lengths, Column.of(kind.item, items))
    if kind.storage is Storage.TRUTH:
        return np.array(values, dtype=bool)
    if kind.storage is Storage.CODE or set(map(type, values)) <= {int}:
        with suppress(OverflowError):
            return np.array(values, dtype=np.int64)
    return np.array(values, dtype=object)


def replace_rows(column: Column, changes: Sequence[tuple[Array, Column]]) -> Column:
    """A copy in which each change's rows hold its values. `known` is left to the caller."""
    old = Column(column.type, column.values)
    scalars = old.values.items.values if isinstance(old.values, Ragged) else old.values
    if not changes or isinstance(scalars, Texts):  # Text is never altered.
        return old
    whole = joined([old, *(new for _, new in changes)])
    sources = np.arange(len(old))
    sources[np.concatenate([rows for rows, _ in changes])] = np.arange(len(old), len(whole))
    return whole.take(sources)


def joined(columns: Sequence[Column]) -> Column:
    """Concatenate columns of one type, which hold no text and no unknown row."""
    kind, parts = columns[0].type, [column.values for column in columns]
    if len(columns) == 1:
        return columns[0]
    if isinstance(kind, SeqType):
        rows = [part for part in parts if isinstance(part, Ragged)]
        offsets = accumulate((len(part.items) for part in rows), initial=0)
        starts = np.concatenate([p.starts + at for p, at in zip(rows, offsets, strict=False)])
        lengths = np.concatenate([part.lengths for part in rows])
        return Column(kind, Ragged(starts, lengths, joined([part.items for part in rows])))
    arrays = [dense(part) if isinstance(part, Ragged) else np.asarray(part) for part in parts]
    if isinstance(kind, SetType):
        return Column(kind, np.concatenate([array.T for array in arrays], axis=1).T)
    return Column(kind, np.concatenate(_of_one_dtype(arrays)))


def _of_one_dtype(arrays: list[Array]) -> list[Array]:
    """The same numbers in one dtype. NumPy's own promotion would change some of them."""
    kinds = {array.dtype.kind for array in arrays}
    if len(kinds) == 1 or kinds <= set("iu"):
        dtype = np.result_type(*{array.dtype for array in arrays})
        return [array.astype(dtype, copy=False) for array in arrays]
    if "f" in kinds and all(map(prints_exactly, arrays)):
        return [array.astype(np.float64, copy=False) for array in arrays]
    return [
        np.array([as_printed(v) for v in a.tolist()] if a.dtype.kind == "f" else a, dtype=object)
        for a in arrays
    ]


def prints_exactly(numbers: Array) -> bool:
    """Whether each number is the decimal that its nearest double prints as."""
    if numbers.dtype.kind == "f" or not numbers.size:
        return True
    if numbers.dtype != object and max(-int(numbers.min()), int(numbers.max())) <= 2**53:
        return True
    try:
        return all(as_printed(float(number)) == number for number in numbers.tolist())
    except OverflowError:
        return False


@dataclass(frozen=True, eq=False)
class TableRows:
    """A filled table as plain arrays, which is how pickles and saved taggers hold it."""

    columns: dict[str, _Stored]


def stored_rows(table: Table) -> TableRows:
    return TableRows({f.name: store(Column.of(f.type, table.cells[f.name])) for f in table.fields})


def store(column: Column) -> _Stored:
    values = column.values
    if isinstance(values, Ragged):
        return (values.starts, values.lengths, store(values.items)), column.known
    if isinstance(values, Texts):
        return [values.codes, list(values.strings)], column.known
    return values, column.known


def restore(stored: _Stored, kind: Type) -> Column:
    """A column that shares no array, so that the caller may go on to change theirs."""
    values, known = stored
    known = None if known is None else known.copy()
    if isinstance(values, tuple):
        assert isinstance(kind, SetType | SeqType)
        starts, lengths, items = values
        return Column(kind, Ragged(starts.copy(), lengths.copy(), restore(items, kind.item)), known)
    if isinstance(values, list):
        values = Texts(*values)
    if isinstance(values, Texts):  # As the first release stored text.
        return Column(kind, Texts(values.codes.copy(), list(values.strings)), known)
    return Column(kind, values.copy(order="K"), known)


def copied(column: Column) -> Column:
    """A column that the caller's later changes do not reach. Polars copies before it changes."""
    if isinstance(column.values, Texts) and isinstance(column.values.strings, SeriesStrings):
        return column
    return restore(store(column), column.type)
