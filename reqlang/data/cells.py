"""A column as it came, before it has a declared type, in one of a few common layouts.

Indexing one gives a Python value for `values.reader`, `None` for an empty cell, or a `BadValue`
that already says what is wrong.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta, timezone
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from reqlang.data.columns import Array, Mask
from reqlang.data.foreign import plain
from reqlang.data.values import BadValue, reader
from reqlang.language.types import BOOL, TIMESTAMP, Member
from reqlang.wording import named
from reqlang_solvers.lazy import cached_property

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Packed:
    """A 1-D array of bools, numbers, timestamps or durations. `present=None` is every row."""

    values: Array
    present: Mask | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, row: int) -> object:
        return self.values[row] if self.present is None or self.present[row] else None


@dataclass(frozen=True, eq=False)
class Instants(Packed):
    """Timestamps that have a zone, converted to UTC. No type needs to know the original zone."""

    def __getitem__(self, row: int) -> object:
        if (self.present is not None and not self.present[row]) or np.isnat(self.values[row]):
            return None
        try:
            return TIMESTAMP.public(TIMESTAMP.read(self.values[row]))
        except BadValue:
            return self._beyond(row)

    def _beyond(self, row: int) -> object:
        """A time outside UTC's years 1 to 9999, which may be inside those of another zone."""
        for shift in (1439, -1439):
            with suppress(BadValue):
                clock = TIMESTAMP.read(self.values[row] + np.timedelta64(shift, "m"))
                return TIMESTAMP.public(clock).replace(tzinfo=timezone(timedelta(minutes=shift)))
        return BadValue(f"expected a year from 1 to 9999, got the timestamp {self.values[row]}Z")


@dataclass(frozen=True, eq=False)
class Strings:
    """A Polars or Arrow column of text, which is not copied until its type is known."""

    column: Any

    def __len__(self) -> int:
        return len(self.column)

    def __getitem__(self, row: int) -> object:
        return plain(self.column[row])


def not_null(series: pl.Series) -> Mask | None:
    return series.is_not_null().to_numpy() if series.null_count() else None


@dataclass(frozen=True, eq=False)
class Coded:
    """Row i is `distinct[codes[i]]`. An absent row has code 0."""

    codes: Array
    distinct: Cells
    present: Mask | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> object:
        absent = self.present is not None and not self.present[row]
        return None if absent else self.distinct[int(self.codes[row])]


@dataclass(frozen=True, eq=False)
class Lists:
    """Each row is the next `lengths[i]` items. An absent row has none."""

    lengths: Array
    items: Cells
    present: Mask | None = None

    @cached_property
    def starts(self) -> Array:
        starts: Array = np.cumsum(self.lengths) - self.lengths
        return starts

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, row: int) -> object:
        if self.present is not None and not self.present[row]:
            return None
        start = int(self.starts[row])
        return [self.items[at] for at in range(start, start + int(self.lengths[row]))]


@dataclass(frozen=True, eq=False)
class Patched:
    """An array, with other cells at some ascending `rows`, so a few odd ones slow nothing down."""

    base: Packed
    rows: Array
    patch: Cells

    def __len__(self) -> int:
        return len(self.base)

    def __getitem__(self, row: int) -> object:
        at = int(np.searchsorted(self.rows, row))
        return self.patch[at] if at < len(self.rows) and self.rows[at] == row else self.base[row]


@dataclass(frozen=True, eq=False)
class Flags:
    """A set, as one yes-or-no column for each member. It is missing where all of them are."""

    members: Sequence[Member]
    flags: Sequence[Cells]

    def __len__(self) -> int:
        return len(self.flags[0])

    def __getitem__(self, row: int) -> object:
        read = reader(BOOL)
        answers = {}
        for member, flag in zip(self.members, self.flags, strict=True):
            try:
                answers[member] = read(flag[row])
            except BadValue as error:
                return BadValue(f"for the member {named(member)}: {error}")
        empty = [member for member, answer in answers.items() if answer is None]
        if len(empty) == len(answers):
            return None
        if empty:
            return BadValue(f"the yes or no for the member {named(empty[0])} is missing")
        return frozenset(member for member, answer in answers.items() if answer)


@dataclass(frozen=True, eq=False)
class Struct:
    """Records, as a column for each field, which is fetched when it is first needed.

    `original(name, row)` is a cell as its library has it, where that differs from our reading.
    """

    fields: Mapping[str, Callable[[], Cells]]
    size: int
    present: Mask | None = None
    original: Callable[[str, int], object] | None = None

    @cached_property
    def _fetched(self) -> dict[str, Cells]:
        return {}

    def field(self, name: str) -> Cells:
        if name not in self.fields:
            return Packed(np.zeros(self.size), np.zeros(self.size, dtype=bool))
        if name not in self._fetched:
            self._fetched[name] = self.fields[name]()
        return self._fetched[name]

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[object]:
        return map(self.__getitem__, range(self.size))

    def __getitem__(self, row: int) -> object:
        if self.present is not None and not self.present[row]:
            return None
        return {name: self._cell(name, row) for name in self.fields}

    def _cell(self, name: str, row: int) -> object:
        cells = self.field(name)
        if self.original is not None and not _widens(cells):
            with suppress(OverflowError, ValueError, KeyError):  # Python may have no such value.
                return self.original(name, row)
        return as_python(cells[row])


Cells: TypeAlias = Packed | Strings | Coded | Lists | Patched | Flags | Struct | Sequence[object]


def _widens(cells: Cells) -> bool:
    """Whether it holds narrow floats, which its library would make into other numbers."""
    if isinstance(cells, Struct):
        return any(_widens(cells.field(name)) for name in cells.fields)
    if isinstance(cells, Lists):
        return _widens(cells.items)
    return isinstance(cells, Packed) and cells.values.dtype in (np.float16, np.float32)


def as_python(cell: object) -> object:
    """A cell without the NumPy scalars that packing makes."""
    if type(cell) is list:
        return list(map(as_python, cell))
    return plain(cell) if isinstance(cell, np.generic) else cell


def listed_cells(cells: Cells) -> list[Any]:
    if isinstance(cells, Packed) and cells.present is None and cells.values.dtype in (float, int):
        return cells.values.tolist()  # type: ignore[no-any-return]
    if isinstance(cells, Strings):
        column = cells.column
        return column.to_list() if hasattr(column, "to_list") else column.to_pylist()  # type: ignore[no-any-return]
    return [as_python(cells[row]) for row in range(len(cells))]
