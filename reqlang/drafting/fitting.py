"""Find each column's type by reading the data as `validate` would, until no cell is refused."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from reqlang.data.batches import Batch
from reqlang.data.columns import Column, Mask, Ragged
from reqlang.errors import DataError
from reqlang.io import DataFile, DataSet
from reqlang.language.build import Builder
from reqlang.language.shapes import Maybe, NestedField, needs_shape, nested_field
from reqlang.language.types import (
    INT,
    REAL,
    TEXT,
    Field,
    SeqType,
    Storage,
    Type,
    Value,
)

_EXACT = 2**53  # Every larger double is whole, which then says nothing about what is meant.


@dataclass
class ColumnStats:
    """What a column's values showed when it was read as one type."""

    missing: int = 0
    first_missing: str | None = None
    ends: tuple[Value, Value] | None = None  # Of numbers, dates, or the lengths of sequences.
    whole: bool = True
    fault: str | None = None

    def add(self, file: DataFile, batch: Batch, read: Field) -> None:
        name = read.name
        if name in batch.bad:
            row = int(np.argmax(batch.bad[name]))
            self.fault = f"{file.place(row)}: {batch.problem(name, row)}"
            return
        if isinstance(read, NestedField):
            assert isinstance(read.shape, Maybe)
            self._count_missing(file, np.asarray(batch.columns[read.shape.place.name].values) >= 0)
            return
        column = batch.columns[name]
        if column.known is not None and not column.known.all():
            self._count_missing(file, column.known)
            column = column.take(np.flatnonzero(column.known))
        if isinstance(column.type, SeqType) and isinstance(column.values, Ragged):
            column = Column(INT, column.values.lengths)
        values = column.values
        if isinstance(values, np.ndarray) and len(values) and column.type.storage is Storage.NUMBER:
            ends = [column[int(values.argmin())], column[int(values.argmax())], *(self.ends or ())]
            self.ends = min(ends), max(ends)
            self.whole &= max(map(abs, ends)) <= _EXACT and not (values % 1).any()

    def _count_missing(self, file: DataFile, known: Mask) -> None:
        if not known.all():
            self.missing += int(np.count_nonzero(~known))
            self.first_missing = self.first_missing or file.place(int(np.argmin(known)))


@dataclass
class TypeSearch:
    """The search for one column's type. It ends with that type first in `types`, or with none."""

    name: str
    types: list[Type]
    may_be_whole: bool = True  # Whether a real whose values are all whole is tried as an int.
    seen: ColumnStats = field(default_factory=ColumnStats)
    refusal: str | None = None  # Why the reader would not choose between two readings.
    settled: bool = False

    def conclude(self, seen: ColumnStats) -> None:
        self.seen = seen
        if seen.fault:
            del self.types[0]
        elif self.types[0] == REAL and seen.whole and self.may_be_whole:
            # Not tried first: as an integer, 1,234 would be read where it should be questioned.
            self.types.insert(0, INT)
            self.may_be_whole = False
        else:
            self.settled = True

    def refuse(self, error: DataError) -> None:
        self.refusal = str(error)
        self.seen = ColumnStats(fault=self.refusal)
        self.types = [] if self.types[0] == TEXT else [TEXT]


def find_types(data: DataSet, searches: Sequence[TypeSearch]) -> None:
    """Read the data again and again, until each search has found a type or has none left."""
    while pending := [search for search in searches if search.types and not search.settled]:
        _try(data, pending)


def _try(data: DataSet, searches: Sequence[TypeSearch]) -> None:
    """Try each search's first type. If the reader refuses, bisect to find the column at fault."""
    try:
        found = _read(data, searches)
    except DataError as error:
        if len(searches) == 1:
            searches[0].refuse(error)
        else:
            _try(data, searches[: len(searches) // 2])
            _try(data, searches[len(searches) // 2 :])
        return
    for search, seen in found:
        search.conclude(seen)


def _read(data: DataSet, searches: Sequence[TypeSearch]) -> list[tuple[TypeSearch, ColumnStats]]:
    """What the data says of each first type. A fault in the first piece ends the pass at once."""
    fields = [Field(search.name, search.types[0], optional=True) for search in searches]
    fields = [nested_field(f, "input", Builder()) if needs_shape(f, "input") else f for f in fields]
    found = [(search, ColumnStats()) for search in searches]
    for number, (file, batch) in enumerate(data.map(lambda f: (f, f.read(fields)), fields)):
        for (_, seen), read in zip(found, fields, strict=True):
            if not seen.fault:
                seen.add(file, batch, read)
        faulty = [(search, seen) for search, seen in found if seen.fault]
        if len(faulty) == len(found) or (faulty and number == 0):
            return faulty
    return found
