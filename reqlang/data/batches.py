"""Named columns of any origin, read against their declarations."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

import numpy as np

from reqlang.data.cells import Cells, Coded, Flags, Nested, Packed, Patched, Strings
from reqlang.data.codes import encode_strings
from reqlang.data.columns import Array, Column, Mask, Rows, both
from reqlang.data.convert import read_all, unknown
from reqlang.data.foreign import plain
from reqlang.data.series import cells_of, from_list
from reqlang.data.tabular import FrameView
from reqlang.data.values import MISSING, BadValue, reader
from reqlang.errors import DataError, warn
from reqlang.language.floats import widen
from reqlang.language.types import BOOL, REAL, Field, Labels, SetType, Type
from reqlang.wording import counted, given, listed, named, nearest
from reqlang_grammar import compose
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
    """`columns` has every field, and a bad cell is unknown there. `bad` has no empty mask."""

    size: int
    columns: dict[str, Column]
    bad: dict[str, Mask]
    _cells: dict[str, Cells]
    _origins: Array | range  # Each row's place in `_cells`.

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
        try:
            reader(self.columns[name].type)(self._cell(name, row))
        except BadValue as error:
            return str(error)
        return MISSING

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
        return Batch(len(origins), columns, bad, self._cells, origins)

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


def read_sheet(sheet: Sheet, fields: Sequence[Field], size: int | None = None) -> Batch:
    declared = {field.name for field in fields}
    found = {f.name: cells for f in fields if (cells := find_cells(sheet, f, declared)) is not None}
    if lacking := [f.name for f in fields if f.name not in found and not f.optional]:
        raise _lacks(sheet, lacking, declared)
    refuse_lookalikes(sheet, [f.name for f in fields if f.name not in found], declared)
    size = common_size(found, size if sheet.size is None else sheet.size)
    present = [field for field in fields if field.name in found]
    reads = dict(zip(found, read_all([(found[f.name], f.type) for f in present]), strict=True))
    columns, bad = {}, {}
    for field in fields:
        read = reads.get(field.name)
        column = columns[field.name] = unknown(field.type, size) if read is None else read.column
        if read is not None and column.known is not None:
            wrong = read.invalid if field.optional else ~column.known
            if wrong is not None:
                bad[field.name] = wrong
    return Batch(size, columns, bad, found, range(size))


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


def composed(name: object) -> object:
    """A column's name in NFC, so that names which look the same are the same."""
    return compose(name) if isinstance(name, str) and not name.isascii() else name


def folded(name: str) -> str:
    """A name without its case, and with spaces, dots and underscores all alike."""
    return re.sub(r"[\s._]+", "_", str(composed(name)).strip().casefold())


def flag_names(field: Field) -> list[str]:
    """The columns of a flat file that hold a set, one for each member."""
    labels = set_labels(field.type)
    return [f"{field.name}_{member}" for member in labels.members] if labels else []


def set_labels(kind: Type) -> Labels | None:
    return kind.item if isinstance(kind, SetType) and isinstance(kind.item, Labels) else None


def find_cells(sheet: Sheet, field: Field, declared: set[str]) -> Cells | None:
    """The field's column, or for a set perhaps a column for each member."""
    labels = set_labels(field.type)
    if sheet.has(field.name):
        cells = sheet.get(field.name, field.type)
        return _as_flags(cells, labels) if labels else cells
    names = flag_names(field)
    if labels is None or not any(sheet.has(name) and name not in declared for name in names):
        return None
    if lacking := [name for name in names if not sheet.has(name)]:
        raise _lacks(sheet, lacking, declared | set(names))
    return Flags(labels.members, [sheet.get(name, BOOL) for name in names])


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
