"""Named columns of any origin, read against their declarations."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache, partial

import numpy as np

from reqlang.data.cells import (
    Cells,
    Coded,
    Flags,
    Nested,
    Packed,
    Patched,
    Strings,
    Struct,
    as_python,
)
from reqlang.data.codes import encode_strings
from reqlang.data.columns import Array, Column, Mask, Rows, both
from reqlang.data.convert import read_all, unknown
from reqlang.data.flat_columns import KeyColumn, NestedColumn
from reqlang.data.flatten import is_absent
from reqlang.data.foreign import plain
from reqlang.data.series import cells_of, from_list
from reqlang.data.tabular import FrameView
from reqlang.data.values import MISSING, BadValue, reader
from reqlang.data.values import composed as composed
from reqlang.data.values import folded as folded
from reqlang.errors import DataError, warn
from reqlang.language.floats import widen
from reqlang.language.shapes import NestedField
from reqlang.language.types import BOOL, REAL, Field, Labels, RecordType, SetType, Type
from reqlang.wording import counted, escaped, given, listed, named, nearest
from reqlang_solvers.lazy import cached_property

_MOST_GUESSES = 8  # The search for a near match is slow.
_CLOSE = 0.8  # The likeness of two names that is worth a warning.


class MissingColumnError(DataError):
    """The data has no column for these declared names."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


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
    keys: Mapping[str, KeyColumn] | None = None  # Those of input tables, until rows are taken.

    @classmethod
    def of(cls, columns: dict[str, Column]) -> Batch:
        """Columns that reqlang made, and so have no bad cell."""
        size = len(next(iter(columns.values())))
        return cls(size, columns, {}, {}, range(size))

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
        """The same by path, for all the faults of a nested value."""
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


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns by name. `cells(position, type)` fetches one; the type only guides a file's text."""

    names: Sequence[str]
    cells: Callable[[int, Type], Cells]
    size: int | None  # `None` where only the columns themselves can tell.
    title: str = "the data"
    doubts: Sequence[str] = ()  # On what may have been misread.

    @classmethod
    def of(cls, frame: FrameView) -> Sheet:
        frame = frame.with_index() if frame.levels else frame
        return cls(
            list(map(str, frame.headings)),
            lambda at, kind: named_cells(frame.headings[at], frame.column(at)),
            frame.size if frame.headings or frame.size else None,
        )

    def with_missing(self, marks: Sequence[str]) -> Sheet:
        """The sheet in which each cell that one of the marks spells is missing."""
        return replace(self, cells=lambda *column: mark_missing(self.cells(*column), marks))

    @cached_property
    def _positions(self) -> dict[object, list[int]]:
        positions: dict[object, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(composed(name), []).append(position)
        return positions

    def has(self, name: str) -> bool:
        return composed(name) in self._positions

    def get(self, name: str, kind: Type) -> Cells:
        first, *others = self._positions[composed(name)]
        if others:
            raise DataError(
                f"{self.title} has the column {named(name)} more than once "
                f"(columns {first + 1} and {others[0] + 1}); rename or remove one"
            )
        return self.cells(first, kind)


def mark_missing(cells: Cells, marks: Sequence[str]) -> Cells:
    """The mark "-999" is also the number -999, of any type."""
    numbers = [number for mark in marks if isinstance(number := REAL.read_cell(mark), float)]
    match cells:
        case Strings() if len(cells):
            return mark_missing(encode_strings(cells), marks)
        case Coded():
            return replace(cells, distinct=mark_missing(cells.distinct, marks))
        case Patched():
            base = mark_missing(cells.base, marks)
            assert isinstance(base, Packed)
            return replace(cells, base=base)
        case Packed(values, present) if values.dtype.kind in "iuf":
            wide = widen(values) if values.dtype.kind == "f" else values
            return Packed(values, both(present, ~np.isin(wide, numbers)))
        case list():

            def marked(cell: object) -> bool:
                if isinstance(cell, str):
                    return cell.strip() in marks
                if isinstance(cell, Decimal):
                    return float(cell) in numbers
                return type(cell) in (int, float) and cell in numbers

            return from_list([None if marked(plain(cell)) else cell for cell in cells])
    return cells


def named_cells(name: object, column: object) -> Cells:
    cells = cells_of(column)
    if cells is None:
        raise DataError(f"expected {named(name)} to be a column of values, got {given(column)}")
    return cells


def rows_of(columns: Mapping[str, Cells], rows: Array | range) -> list[dict[str, object]]:
    return [{name: as_python(own[int(row)]) for name, own in columns.items()} for row in rows]


def find_all(
    sheet: Sheet, fields: Sequence[Field], size: int | None = None
) -> tuple[dict[str, Cells], int]:
    """The cells of the fields that the sheet has, and the number of rows."""
    declared = {field.name for field in fields}
    found = {f.name: cells for f in fields if (cells := find_cells(sheet, f, declared)) is not None}
    if lacking := [f.name for f in fields if f.name not in found and not f.optional]:
        raise _lacks(sheet, lacking, declared)
    refuse_lookalikes(sheet, [f.name for f in fields if f.name not in found], declared)
    return found, common_size(found, size if sheet.size is None else sheet.size)


def read_sheet(
    sheet: Sheet,
    fields: Sequence[Field],
    size: int | None = None,
    tables: Mapping[str, KeyColumn] | None = None,
) -> Batch:
    """`tables` are the keys of input tables that were read apart from these fields."""
    found, size = find_all(sheet, fields, size)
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


def refuse_lookalikes(sheet: Sheet, absent: Sequence[str], declared: Container[str]) -> None:
    """A column that may be absent must not be passed over for its case or its spaces."""
    spare = {folded(name): name for name in sheet.names if name not in declared} if absent else {}
    for name in absent:
        if folded(name) in spare:
            raise DataError(
                f"{sheet.title} has no column {named(name)}; "
                f"is {named(spare[folded(name)])} meant to be {named(name)}?"
            )


def absent_from(sheet: Sheet, fields: Sequence[Field]) -> list[str]:
    return [
        f.name for f in fields if not sheet.has(f.name) and not any(map(sheet.has, flag_names(f)))
    ]


def require_columns(sheet: Sheet, fields: Sequence[Field]) -> None:
    """Refuse a sheet that lacks any of them, optional ones too."""
    if absent := absent_from(sheet, fields):
        raise _lacks(sheet, absent, column_names(fields))


@lru_cache(maxsize=32)  # Each of many rows may ask the same.
def near_match(name: str, spare: tuple[str, ...], likeness: float = 0.6) -> str:
    """The end of a sentence on a name with no column, if a spare header is nearly that name."""
    header = nearest(name, spare, likeness)
    return "" if header is None else f"; is {named(header)} meant to be {named(name)}?"


def near_matches(sheet: Sheet, fields: Sequence[Field], likeness: float = 0.6) -> list[str]:
    """A note on each field that has no column, where another may be meant, or none has one."""
    if not (absent := absent_from(sheet, fields)):
        return []
    taken = column_names(fields)
    spare = tuple(name for name in sheet.names if name not in taken)
    notes = [
        f"there is no column for {named(name)}{hint}"
        for name in absent[:_MOST_GUESSES]
        if (hint := near_match(name, spare, likeness))
    ]
    if spare and not notes and len(absent) == len(fields):
        return [f"no declared name is a column; the data has {listed(map(named, spare))}"]
    return notes


def warn_of_near_matches(sheet: Sheet, fields: Sequence[Field]) -> None:
    """For calls that have no report to carry a note. A warning needs a closer match than one."""
    for note in (*sheet.doubts, *near_matches(sheet, fields, _CLOSE)):
        warn(note)


def misspelt_keys(
    names: Iterable[str], spare: Iterable[str], records: Iterable[Container[str]]
) -> list[str]:
    """A note on each name that some record lacks, while it has a spare key that is nearly it."""
    pairs = _close_pairs(tuple(names), tuple(spare))
    found = {
        name: key
        for record in (records if pairs else ())
        for name, key in pairs
        if key in record and name not in record
    }
    return [
        f"a record has {named(key)} and no {named(name)}, which was read as missing; "
        f"is {named(key)} meant to be {named(name)}?"
        for name, key in found.items()
    ]


@lru_cache(maxsize=256)
def _close_pairs(names: tuple[str, ...], spare: tuple[str, ...]) -> list[tuple[str, str]]:
    """Names with different digits, such as `line_1` and `line_2`, are never meant as one."""
    by_digits: dict[str, list[str]] = {}
    for key in spare:
        by_digits.setdefault(re.sub(r"\D", "", key), []).append(key)
    return [
        (name, key)
        for name in names
        for key in by_digits.get(re.sub(r"\D", "", name), ())
        if nearest(folded(name), [folded(key.replace("-", "_"))], _CLOSE)
    ]


def column_names(fields: Sequence[Field]) -> set[str]:
    """The name of each column that may be read for them."""
    return {name for field in fields for name in [field.name, *flag_names(field)]}


def flag_names(field: Field) -> list[str]:
    """The columns of a flat file that hold a set or a record, if it has none of its own."""
    return [part.name for part in spread_out(field)]


def spread_out(field: Field) -> list[Field]:
    """A set has a column for each member, and a record one for each field, as `order.id`."""
    if isinstance(field.type, RecordType):
        return [
            each for part in _record_parts(field).values() for each in (part, *spread_out(part))
        ]
    labels = set_labels(field.type)
    return [Field(f"{field.name}_{member}", BOOL) for member in labels.members] if labels else []


def _record_parts(field: Field) -> dict[str, Field]:
    parts = field.type.fields if isinstance(field.type, RecordType) else ()
    return {f.name: Field(f"{field.name}.{f.name}", f.type, f.optional) for f in parts}


def set_labels(kind: Type) -> Labels | None:
    return kind.item if isinstance(kind, SetType) and isinstance(kind.item, Labels) else None


def find_cells(sheet: Sheet, field: Field, declared: set[str]) -> Cells | None:
    """The field's column, or perhaps one for each member of a set, or each field of a record."""
    labels = set_labels(field.type)
    if sheet.has(field.name):
        cells = sheet.get(field.name, field.type)
        return _as_flags(cells, labels) if labels else cells
    names = flag_names(field)
    if isinstance(field.type, RecordType):
        return _gathered(sheet, field) if any(map(sheet.has, names)) else None
    if labels is None or not any(sheet.has(name) and name not in declared for name in names):
        return None
    if lacking := [name for name in names if not sheet.has(name)]:
        raise _lacks(sheet, lacking, declared | set(names))
    return Flags(labels.members, [sheet.get(name, BOOL) for name in names])


def _gathered(sheet: Sheet, field: Field) -> Struct:
    """An optional record is missing where all its cells are."""
    parts = _record_parts(field)
    found, size = find_all(sheet, list(parts.values()))
    fields = {
        name: partial(found.__getitem__, f.name) for name, f in parts.items() if f.name in found
    }
    if not field.optional:
        return Struct(fields, size)
    present = [not all(is_absent(own[row]) for own in found.values()) for row in range(size)]
    return Struct(fields, size, np.array(present, dtype=bool))


def _as_flags(cells: Cells, labels: Labels) -> Cells:
    """Rows of K bools are a yes or no for each member, since a bool is no member itself."""
    match cells:
        case Nested(lengths, Packed(values, None), None) if (
            values.dtype == bool and len(values) and (lengths == labels.size).all()
        ):
            table = np.asfortranarray(values.reshape(len(lengths), labels.size))
            return Flags(labels.members, [Packed(flag) for flag in table.T])
    return cells


def _lacks(sheet: Sheet, lacking: list[str], taken: set[str]) -> DataError:
    noun = "column" if len(lacking) == 1 else "columns"
    message = f"{sheet.title} has no {noun} {listed(map(named, lacking))}"
    spare = [name for name in sheet.names if name not in taken]
    for name in lacking[:_MOST_GUESSES]:
        if (meant := nearest(name, spare)) is not None:
            return MissingColumnError(
                f"{message}; is {named(meant)} meant to be {named(name)}?", lacking
            )
    if sheet.names:
        message += f"; it has {listed(map(named, sheet.names))}"
    return MissingColumnError(message, lacking)


def common_size(found: dict[str, Cells], otherwise: int | None = None) -> int:
    names = {len(cells): name for name, cells in found.items()}
    if len(names) > 1:
        sizes = (f"{named(name)} has {counted(size, 'row')}" for size, name in names.items())
        raise DataError(f"the columns differ in length: {listed(sizes)}")
    return next(iter(names), otherwise or 0)
