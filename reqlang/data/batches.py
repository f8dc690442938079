"""A batch: named columns of any origin, read as their declared types."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reqlang.data.cells import (
    Cells,
    as_python,
)
from reqlang.data.column_sources import (
    ColumnSource,
    find_all,
)
from reqlang.data.columns import Array, Column, Mask, Rows
from reqlang.data.convert import read_all, unknown
from reqlang.data.flat_columns import KeyColumn, NestedColumn
from reqlang.data.foreign import plain
from reqlang.data.values import MISSING, BadValue, reader
from reqlang.language.shapes import NestedField
from reqlang.language.types import Field
from reqlang.wording import escaped


@dataclass(frozen=True, eq=False)
class Batch:
    """`columns` has every variable, and a bad cell is unknown there. `bad` has no empty mask.

    A nested field has its own name in `bad`, and those of its variables in `columns`.
    """

    size: int
    columns: dict[str, Column]
    bad: dict[str, Mask]
    _cells: dict[str, Cells]
    _origins: Array | range  # Each row's place in `_cells`.
    _nested: Mapping[str, NestedColumn] | None = None
    keys: Mapping[str, KeyColumn] | None = None  # Of input tables. `take` drops them.

    @classmethod
    def of(cls, columns: dict[str, Column]) -> Batch:
        """Columns that reqlang made, and so have no bad cell."""
        size = len(next(iter(columns.values())))
        return cls(size, columns, {}, {}, range(size))

    @property
    def good(self) -> Mask | None:
        """The rows with no bad cell, or `None` if that is all of them."""
        return ~np.any(list(self.bad.values()), axis=0) if self.bad else None

    def reread(self, fields: Sequence[Field]) -> Batch:
        """The batch with some columns read again, as the types of these fields."""
        cells = [self._cells[field.name] for field in fields]
        source = ColumnSource([field.name for field in fields], lambda at, kind: cells[at], None)
        read = read_columns(source, fields).take(np.asarray(self._origins))
        bad = {name: mask for name, mask in self.bad.items() if name not in read.columns}
        return replace(self, columns=self.columns | read.columns, bad=bad | read.bad)

    def cell(self, name: str, row: int) -> object:
        """What the caller gave there, good or bad, as a plain Python value."""
        cell = self._cell(name, row)
        if isinstance(cell, list):
            return list(map(plain, cell))
        return None if isinstance(cell, BadValue) else plain(cell)

    def problem(self, name: str, row: int) -> str:
        """What is wrong with a bad cell."""
        if self._nested and name in self._nested:
            path, problem = next(iter(self.problems(name, row).items()))
            return problem if path == name else f"{escaped(path)}: {problem}"
        try:
            reader(self.columns[name].type)(self._cell(name, row))
        except BadValue as error:
            return str(error)
        return MISSING

    def problems(self, name: str, row: int) -> dict[str, str]:
        """What is wrong with a bad cell, by path, since a nested value may have several faults."""
        if self._nested and name in self._nested:
            return self._nested[name].problems(int(self._origins[row]))
        return {name: self.problem(name, row)}

    def rows_as_given(self) -> list[dict[str, object]]:
        return rows_of(self._cells, self._origins)

    def take(self, rows: Rows) -> Batch:
        origins = self._origins
        if isinstance(rows, slice):
            origins = origins[rows]
        elif isinstance(origins, range):
            origins = np.arange(origins.start, origins.stop, origins.step)[rows]
        else:
            origins = origins[rows]
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        bad = {name: taken for name, mask in self.bad.items() if (taken := mask[rows]).any()}
        return Batch(len(origins), columns, bad, self._cells, origins, self._nested)

    def _cell(self, name: str, row: int) -> object:
        return self._cells[name][int(self._origins[row])] if name in self._cells else None


def rows_of(columns: Mapping[str, Cells], rows: Array | range) -> list[dict[str, object]]:
    """A `dict` of Python values for each of these rows."""
    return [{name: as_python(own[int(row)]) for name, own in columns.items()} for row in rows]


def read_columns(
    source: ColumnSource,
    fields: Sequence[Field],
    size: int | None = None,
    tables: Mapping[str, KeyColumn] | None = None,
) -> Batch:
    """Find each field's column, and read it as the field's type.

    `tables` are the keys of input tables that were read apart from these fields.
    """
    found, size = find_all(source, fields, size)
    flat = [field for field in fields if not isinstance(field, NestedField)]
    present = {f.name: (found[f.name], f.type) for f in flat if f.name in found}
    reads = dict(zip(present, read_all(list(present.values())), strict=True))
    columns, bad = {}, {}
    for field in flat:
        read = reads.get(field.name)
        column = columns[field.name] = unknown(field.type, size) if read is None else read.column
        if read is not None and column.known is not None:
            wrong = read.invalid if field.optional else ~column.known
            if wrong is not None:
                bad[field.name] = wrong
    nested = {
        f.name: NestedColumn(f, found[f.name] if f.name in found else [None] * size)
        for f in fields
        if isinstance(f, NestedField)
    }
    keys = {**(tables or {}), **{n: k for own in nested.values() for n, k in own.table().items()}}
    for name, own in nested.items():
        own.link(keys)
        columns |= own.columns()
        bad |= {name: own.bad} if own.bad.any() else {}
    return Batch(size, columns, bad, found, range(size), nested, keys)
