"""Finds the column that a declared name means, and says what is wrong where there is none."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache, partial

import numpy as np

from reqlang.data.cells import (
    Cells,
    Coded,
    Flags,
    Lists,
    Packed,
    Patched,
    Strings,
    Struct,
)
from reqlang.data.codes import encode_strings
from reqlang.data.columns import both
from reqlang.data.flatten import is_absent
from reqlang.data.foreign import plain
from reqlang.data.series import cells_of, from_list
from reqlang.data.tabular import FrameView
from reqlang.data.values import composed, folded
from reqlang.errors import DataError, warn
from reqlang.language.floats import widen
from reqlang.language.types import BOOL, REAL, Field, Labels, RecordType, SetType, Type
from reqlang.wording import counted, given, listed, named
from reqlang_grammar import nearest
from reqlang_solvers.lazy import cached_property

_MOST_SUGGESTIONS = 8  # The search for a near match is slow.
_CLOSE = 0.8  # The likeness of two names that is worth a warning.


class MissingColumnError(DataError):
    """The data has no column for these declared names."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


@dataclass(frozen=True, eq=False)
class ColumnSource:
    """Named columns of a frame, a mapping, some records or a file, which are not yet read.

    `cells(position, type)` fetches one. Only a file uses the type, to parse its text.
    """

    names: Sequence[str]
    cells: Callable[[int, Type], Cells]
    size: int | None  # `None` where only the columns themselves can tell.
    title: str = "the data"
    doubts: Sequence[str] = ()  # Notes on what may have been misread.

    @classmethod
    def of(cls, frame: FrameView) -> ColumnSource:
        frame = frame.with_index() if frame.levels else frame
        return cls(
            list(map(str, frame.headings)),
            lambda at, kind: named_cells(frame.headings[at], frame.column(at)),
            frame.size if frame.headings or frame.size else None,
        )

    def with_missing(self, marks: Sequence[str]) -> ColumnSource:
        """The same columns, in which each cell that one of the marks spells is missing."""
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


def marked_numbers(marks: Sequence[str]) -> list[float]:
    """The mark "-999" is also the number -999, of any type."""
    return [number for mark in marks if isinstance(number := REAL.read_cell(mark), float)]


def mark_missing(cells: Cells, marks: Sequence[str]) -> Cells:
    """The cells, with each that one of the marks spells as missing."""
    numbers = marked_numbers(marks)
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


def find_all(
    source: ColumnSource, fields: Sequence[Field], size: int | None = None
) -> tuple[dict[str, Cells], int]:
    """The cells of the fields that the source has, and the number of rows."""
    declared = {field.name for field in fields}
    found = {
        f.name: cells for f in fields if (cells := find_cells(source, f, declared)) is not None
    }
    if lacking := [f.name for f in fields if f.name not in found and not f.optional]:
        raise _missing_columns(source, lacking, declared)
    refuse_lookalikes(source, [f.name for f in fields if f.name not in found], declared)
    return found, common_size(found, size if source.size is None else source.size)


def refuse_lookalikes(
    source: ColumnSource, absent: Sequence[str], declared: Container[str]
) -> None:
    """A column that may be absent must not be passed over for its case or its spaces."""
    spare = {folded(name): name for name in source.names if name not in declared} if absent else {}
    for name in absent:
        if folded(name) in spare:
            raise DataError(
                f"{source.title} has no column {named(name)}; "
                f"is {named(spare[folded(name)])} meant to be {named(name)}?"
            )


def absent_from(source: ColumnSource, fields: Sequence[Field]) -> list[str]:
    return [
        f.name for f in fields if not source.has(f.name) and not any(map(source.has, part_names(f)))
    ]


def require_columns(source: ColumnSource, fields: Sequence[Field]) -> None:
    """Refuse data that lacks the column of any field, even an optional one."""
    if absent := absent_from(source, fields):
        raise _missing_columns(source, absent, column_names(fields))


@lru_cache(maxsize=32)  # Each of many rows may ask the same.
def near_match(name: str, spare: tuple[str, ...], likeness: float = 0.6) -> str:
    """A hint to end a message with, if a column that nothing reads has nearly this name."""
    header = nearest(name, spare, likeness)
    return "" if header is None else f"; is {named(header)} meant to be {named(name)}?"


def near_matches(source: ColumnSource, fields: Sequence[Field], likeness: float = 0.6) -> list[str]:
    """Notes on the fields that have no column, where another column may be meant."""
    if not (absent := absent_from(source, fields)):
        return []
    taken = column_names(fields)
    spare = tuple(name for name in source.names if name not in taken)
    notes = [
        f"there is no column for {named(name)}{hint}"
        for name in absent[:_MOST_SUGGESTIONS]
        if (hint := near_match(name, spare, likeness))
    ]
    if spare and not notes and len(absent) == len(fields):
        return [f"no declared name is a column; the data has {listed(map(named, spare))}"]
    return notes


def warn_of_near_matches(source: ColumnSource, fields: Sequence[Field]) -> None:
    """Give those notes as warnings, for a call that has no report. Only close matches count."""
    for note in (*source.doubts, *near_matches(source, fields, _CLOSE)):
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
    """The name of each column that may be read for these fields."""
    return {name for field in fields for name in [field.name, *part_names(field)]}


def part_names(field: Field) -> list[str]:
    """The names of the columns that may hold a set or a record in parts."""
    return [part.name for part in part_fields(field)]


def part_fields(field: Field) -> list[Field]:
    """A set may have a column for each member, and a record one for each field, as `order.id`."""
    if isinstance(field.type, RecordType):
        return [
            each for part in _record_parts(field).values() for each in (part, *part_fields(part))
        ]
    labels = set_labels(field.type)
    return [Field(f"{field.name}_{member}", BOOL) for member in labels.members] if labels else []


def _record_parts(field: Field) -> dict[str, Field]:
    parts = field.type.fields if isinstance(field.type, RecordType) else ()
    return {f.name: Field(f"{field.name}.{f.name}", f.type, f.optional) for f in parts}


def set_labels(kind: Type) -> Labels | None:
    """The type of the members, if this is a set of labels."""
    return kind.item if isinstance(kind, SetType) and isinstance(kind.item, Labels) else None


def find_cells(source: ColumnSource, field: Field, declared: set[str]) -> Cells | None:
    """The field's column, or perhaps one for each member of a set, or each field of a record."""
    labels = set_labels(field.type)
    if source.has(field.name):
        cells = source.get(field.name, field.type)
        return _as_flags(cells, labels) if labels else cells
    names = part_names(field)
    if isinstance(field.type, RecordType):
        return _record_cells(source, field) if any(map(source.has, names)) else None
    if labels is None or not any(source.has(name) and name not in declared for name in names):
        return None
    if lacking := [name for name in names if not source.has(name)]:
        raise _missing_columns(source, lacking, declared | set(names))
    return Flags(labels.members, [source.get(name, BOOL) for name in names])


def _record_cells(source: ColumnSource, field: Field) -> Struct:
    """A record from the columns of its fields. An optional one is missing where all of them are."""
    parts = _record_parts(field)
    found, size = find_all(source, list(parts.values()))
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
        case Lists(lengths, Packed(values, None), None) if (
            values.dtype == bool and len(values) and (lengths == labels.size).all()
        ):
            table = np.asfortranarray(values.reshape(len(lengths), labels.size))
            return Flags(labels.members, [Packed(flag) for flag in table.T])
    return cells


def _missing_columns(source: ColumnSource, lacking: list[str], taken: set[str]) -> DataError:
    noun = "column" if len(lacking) == 1 else "columns"
    message = f"{source.title} has no {noun} {listed(map(named, lacking))}"
    spare = [name for name in source.names if name not in taken]
    for name in lacking[:_MOST_SUGGESTIONS]:
        if (meant := nearest(name, spare)) is not None:
            return MissingColumnError(
                f"{message}; is {named(meant)} meant to be {named(name)}?", lacking
            )
    if source.names:
        message += f"; it has {listed(map(named, source.names))}"
    return MissingColumnError(message, lacking)


def common_size(found: dict[str, Cells], otherwise: int | None = None) -> int:
    """The length that all the columns share, or `otherwise` if there is no column."""
    names = {len(cells): name for name, cells in found.items()}
    if len(names) > 1:
        sizes = (f"{named(name)} has {counted(size, 'row')}" for size, name in names.items())
        raise DataError(f"the columns differ in length: {listed(sizes)}")
    return next(iter(names), otherwise or 0)
