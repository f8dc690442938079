"""A column of nested values becomes a column for each of its variables.

Arrow and Polars store structs and lists by column, so those are read with no loop over the rows.
Anything else is read row by row in `flatten.py`, which also writes the message for every fault.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from reqlang.data.cells import Cells, Coded, Lists, Struct
from reqlang.data.codes import encode
from reqlang.data.columns import Array, Column, Mask, Ragged, Texts
from reqlang.data.convert import read_all, unknown, without_rows
from reqlang.data.flatten import MAX_ITEMS, Flattener, Keys, Reading, is_absent, lookalike
from reqlang.language.program import Variable
from reqlang.language.shapes import (
    Items,
    Leaf,
    Maybe,
    NestedField,
    Record,
    Shape,
    given_row,
    leaves_of,
    table_keys,
    with_keys,
)
from reqlang.language.types import COUNT, SetType, Type, item_of
from reqlang_solvers.arrays import joined_ranges
from reqlang_solvers.lazy import cached_property


@dataclass(frozen=True, eq=False)
class KeyColumn:
    """An input table's keys in each row. They are unknown where the table is invalid."""

    leaf: Leaf
    column: Column

    @cached_property
    def codes(self) -> tuple[Array, dict[object, int], Array, Array]:
        """An index of all the rows' keys, in four parts.

        They are the sorted (row, key) pairs, each packed into one number; the code of each key;
        each pair's position in its own table; and each pair's row.
        """
        keys = self.column.values
        assert isinstance(keys, Ragged)
        places = joined_ranges(keys.starts, keys.lengths)
        codes, distinct = _coded(keys.items.take(places))
        rows = np.repeat(np.arange(len(keys)), keys.lengths)
        pairs = rows * (len(distinct) + 1) + codes
        order = np.argsort(pairs, kind="stable")
        index = {key: code for code, key in enumerate(distinct)}
        return pairs[order], index, (places - keys.starts[rows])[order], rows

    def repeats(self) -> Array:
        """The rows in which a key stands twice."""
        pairs, _, _, rows = self.codes
        return rows[np.flatnonzero(pairs[1:] == pairs[:-1])]

    def positions(self, rows: Array, keys: Column) -> tuple[Array, Mask]:
        """Where each key stands in its row's table, and whether it does."""
        pairs, index, positions, _ = self.codes
        if not len(pairs):
            return np.zeros(len(rows), np.int64), np.zeros(len(rows), bool)
        codes, distinct = _coded(keys)
        own = np.array([index.get(key, len(index)) for key in distinct], dtype=np.int64)
        wanted = rows * (len(index) + 1) + own[codes]
        at = pairs.searchsorted(wanted).clip(max=len(pairs) - 1)
        return positions[at], pairs[at] == wanted


def _coded(keys: Column) -> tuple[Array, list[object]]:
    if isinstance(keys.values, Texts):
        codes, distinct = encode(keys.values.strings)
        return codes[keys.values.codes], list(distinct)
    numbers, codes = np.unique(np.asarray(keys.values), return_inverse=True)
    return codes, numbers.tolist()


class NestedColumn:
    """One input or output of a batch. A row with any fault is unknown in all its variables."""

    def __init__(self, field: NestedField, cells: Cells) -> None:
        self.field, self._cells = field, cells
        self._flattener = Flattener(field)
        self._tables: Mapping[str, KeyColumn] = {}
        self._columns: dict[Variable, Column] = {}
        self.bad: Mask
        if isinstance(cells, Coded) and cells.present is None and len(cells.distinct) == 1:
            one = NestedColumn(field, cells.distinct)  # Every row has it, so it is read once.
            self._columns = {v: column.take(cells.codes) for v, column in one._columns.items()}
            self.bad = one.bad[cells.codes]
        else:
            try:
                invalid, present = self._read(field.shape, cells, None)
                self.bad = invalid | ~present
            except _NotFlat:
                self._by_row()
        self._unknown = self.bad

    def table(self) -> dict[str, KeyColumn]:
        """The keys by the table's name, if this is an input table. A repeated key is a fault."""
        found = {}
        for name, leaf in table_keys(self.field.variables).items():
            keys = KeyColumn(leaf, without_rows(self._columns[leaf.variable], self.bad))
            if len(repeats := keys.repeats()):
                self.bad[repeats] = True
                keys = KeyColumn(leaf, without_rows(keys.column, self.bad))
            found[name] = keys
        return found

    def link(self, tables: Mapping[str, KeyColumn]) -> None:
        """Replace each key of an input table's row with that row's position."""
        self._tables = tables
        for leaf in leaves_of(self.field.shape):
            if (rows := given_row(leaf.type)) is None:
                continue
            if (keys := tables.get(rows.name)) is None:
                self._columns[leaf.variable] = unknown(leaf.variable.type, len(self.bad))
                self.bad[:] = True
                continue
            stray = np.zeros(len(self.bad), dtype=bool)
            own = self._columns[leaf.variable]
            self._columns[leaf.variable] = _linked(
                leaf.variable.type, own, np.arange(len(own)), keys, stray
            )
            self.bad |= stray if keys.column.known is None else stray & keys.column.known
            self._unknown = self._unknown | stray

    def columns(self) -> dict[str, Column]:
        gaps = self._unknown | self.bad
        return {v.name: without_rows(self._columns[v], gaps) for v in self.field.variables}

    def problems(self, row: int) -> dict[str, str]:
        """What is wrong with a bad row, by path."""
        reading = Reading(ranges=True)
        self._flattener.read(self._cells[row], reading)
        for leaf in table_keys(self.field.variables).values():
            self._flattener.keys(leaf, reading)
        tables = {
            name: None if (own := keys.column[row]) is None else Keys(keys.leaf, own)
            for name, keys in self._tables.items()
        }
        self._flattener.link(tables, reading)
        return reading.problems or {self.field.name: "the table that it names rows of is absent"}

    def _by_row(self) -> None:
        rows, self.bad = [], np.zeros(len(self._cells), dtype=bool)
        for row in range(len(self._cells)):
            reading = Reading(ranges=True)
            self._flattener.read(self._cells[row], reading)
            self.bad[row] = bool(reading.malformed)
            rows.append(self._flattener.values(reading))
        for at, variable in enumerate(self.field.variables):
            values = [row[at] for row in rows]
            self._columns[variable] = Column.of(with_keys(variable.type), values)

    def _read(self, shape: Shape, cells: Cells, counts: Array | None) -> tuple[Mask, Mask]:
        """Where these values of a shape are invalid, and where they are present.

        `counts` is how many of them each row has, unless that is one.
        """
        size = len(cells)
        if isinstance(shape, Leaf):
            if counts is not None and isinstance(cells, Lists):
                _refuse_long(_sums(cells.lengths, counts))
            (read,) = read_all([(cells, with_keys(shape.type))])
            self._keep(shape.variable, read.column, counts)
            return _filled(read.invalid, size, False), _filled(read.present, size, True)
        if isinstance(shape, Maybe):
            own = np.ones(size, dtype=np.int64) if counts is None else counts
            invalid, present = self._read(shape.value, cells, own)
            places = np.arange(size) - np.repeat(np.cumsum(own) - own, own)
            self._keep(shape.place, Column(COUNT, np.where(present, places, -1)), counts)
            return invalid & present, np.ones(size, dtype=bool)
        if isinstance(shape, Record):
            return self._record(shape, cells, counts)
        return self._items(shape, cells, counts)

    def _record(self, record: Record, cells: Cells, counts: Array | None) -> tuple[Mask, Mask]:
        if not isinstance(cells, Struct):
            cells = Struct({}, len(cells), _all_absent(cells))
        if any(
            lookalike(f.name, cells.fields, record.fields) for f in record.type.fields if f.optional
        ):
            raise _NotFlat
        invalid = np.zeros(len(cells), dtype=bool)
        for name, field in record.fields.items():
            wrong, there = self._read(field, cells.field(name), counts)
            invalid |= wrong | ~there
        present = _filled(cells.present, len(cells), True)
        return invalid & present, present

    def _items(self, items: Items, cells: Cells, counts: Array | None) -> tuple[Mask, Mask]:
        if not isinstance(cells, Lists):
            cells = Lists(np.zeros(len(cells), dtype=np.int64), [], _all_absent(cells))
        starts, lengths, totals = cells.starts, cells.lengths, cells.lengths
        if counts is not None:
            totals = _sums(lengths, counts)
            starts = starts - np.repeat(np.cumsum(totals) - totals, counts)
        _refuse_long(totals)
        wrong, there = self._read(items.item, cells.items, totals)
        invalid = ~items.type.admits(lengths)
        if (faults := wrong | ~there).any():
            invalid |= _sums(faults, lengths) > 0
        for variable, values in ((items.start, starts), (items.length, lengths)):
            if variable is not None:
                self._keep(variable, Column(COUNT, values), counts)
        present = _filled(cells.present, len(cells), True)
        return invalid & present, present

    def _keep(self, variable: Variable, column: Column, counts: Array | None) -> None:
        """Store a variable's column. Unknown items stay in it, but nothing refers to them."""
        whole = column if counts is None else Column(variable.type, Ragged.packed(counts, column))
        self._columns[variable] = whole


class _NotFlat(Exception):
    """The cells must be read row by row."""


def _refuse_long(totals: Array) -> None:
    if totals.max(initial=0) > MAX_ITEMS:
        raise _NotFlat


def _all_absent(cells: Cells) -> Mask:
    """Mark every row as absent. If some cell holds a value, the column is read row by row."""
    if not all(is_absent(cells[row]) for row in range(len(cells))):
        raise _NotFlat
    return np.zeros(len(cells), dtype=bool)


def _filled(mask: Mask | None, size: int, usual: bool) -> Mask:
    return np.full(size, usual) if mask is None else mask


def _sums(values: Array, lengths: Array) -> Array:
    """The sum of each run of consecutive values, for runs of these lengths."""
    totals: Array = np.concatenate([[0], np.cumsum(values)])
    sums: Array = np.diff(totals[np.cumsum(lengths)], prepend=0)
    return sums


def _linked(kind: Type, column: Column, rows: Array, keys: KeyColumn, stray: Mask) -> Column:
    """The column with positions in place of keys.

    `rows` has the row of each value. `stray` is set for each row with a key that its table lacks.
    """
    values = column.values
    if isinstance(kind, SetType) and isinstance(values, np.ndarray):  # The keys are few labels.
        codes = Column(item_of(column.type), values.nonzero()[1])
        values = Ragged.packed(values.sum(axis=1), codes)
    if isinstance(values, Ragged):
        items = values.items.take(joined_ranges(values.starts, values.lengths))
        inner = _linked(item_of(kind), items, np.repeat(rows, values.lengths), keys, stray)
        return Column(kind, Ragged.packed(values.lengths, inner))
    positions, found = keys.positions(rows, column)
    stray[rows[~found if column.known is None else ~found & column.known]] = True
    return Column(kind, positions)
