"""The rows of a file, or of one piece of it, ready to be read against declarations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from reqlang.data.batches import Batch, read_columns
from reqlang.data.cells import Cells
from reqlang.data.column_sources import (
    ColumnSource,
    MissingColumnError,
    absent_from,
    mark_missing,
    part_fields,
    require_columns,
)
from reqlang.data.columns import Array
from reqlang.io.cell_text import ColumnReader, as_text, without_marks
from reqlang.io.constants import constant_advice, with_constants
from reqlang.io.headers import FileColumns, Headers
from reqlang.io.notation import Notation
from reqlang.io.options import OptionError, advice
from reqlang.io.serializing import json_values
from reqlang.io.sources import FileInfo, RawColumn, RawRows
from reqlang.io.titles import GridRow, header_advice
from reqlang.language.types import Field, Type
from reqlang.wording import escaped, named, quoted
from reqlang_solvers.lazy import cached_property

if TYPE_CHECKING:
    import polars as pl

# A frame's names must differ, so a repeated one gets this and a number. Writing takes them off.
REPEAT_MARK = "\x1f"
TypedColumn: TypeAlias = tuple[int, Type]  # A column's position, and the type to read it as.


def wanted_columns(headers: Headers, fields: Iterable[Field]) -> dict[int, Type]:
    """The type to read at each position that holds one of these fields."""
    wanted = {}
    for field in fields:
        for each in [field] if headers.candidates(field.name) else part_fields(field):
            wanted.update(dict.fromkeys(headers.candidates(each.name)[:1], each.type))
    return wanted


class DataFile:
    """Some rows of a file. `read` gives them as a batch, and `notes` says what was assumed."""

    def __init__(
        self,
        info: FileInfo,
        rows: RawRows,
        choose: Callable[[TypedColumn, RawColumn], Notation],
        settled: Mapping[TypedColumn, Notation],
        declared: frozenset[str] = frozenset(),
    ) -> None:
        self.name, self.names, self.lines = info.name, info.names, rows.lines
        self.options = info.options
        self.notes: list[str] = []
        self._info, self._rows, self._declared = info, rows, declared
        self._choose, self._settled = choose, dict(settled)
        self._fetched: dict[tuple[int, Type], RawColumn] = {}
        for note in (*info.stream.notes, *info.notes, *rows.notes):
            self._add_note(note)

    @property
    def place(self) -> Callable[[int], str]:
        """A function that says where a row stood. It keeps no cell in memory."""
        return partial(_place, self._info, self.lines)

    @cached_property
    def cells(self) -> pl.DataFrame:
        """Every column as it came. Those of JSON and of a workbook are text."""
        import polars as pl

        columns = (
            pl.Series(list(map(as_text, raw)), dtype=pl.String) if isinstance(raw, list) else raw
            for raw in self._rows.fetch(dict.fromkeys(range(len(self.names))))
        )
        return pl.DataFrame(dict(zip(_distinct(self.names), columns, strict=True)))

    def records(self) -> list[dict[str, Any]]:
        """Every row as it came, in JSON's values."""
        if self._rows.records is not None:
            return self._rows.records
        names = [name.replace(REPEAT_MARK, " #") for name in self.cells.columns]
        rows = zip(*map(json_values, self.cells), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def as_it_came(self, name: str) -> RawColumn | None:
        """The column that a name means, if there is one."""
        if not self.columns.has(name):
            return None
        (raw,) = self._rows.fetch({self.position(name): None})
        return raw

    def doubt(self, note: str) -> None:
        self._add_note(self._info.doubt(note))

    @cached_property
    def columns(self) -> ColumnSource:
        return self.columns_for([])

    def columns_for(self, fields: Sequence[Field]) -> FileColumns:
        """The columns. A header that is exactly one of these names is not taken for another."""
        headers = Headers(self._info, self._declared | {field.name for field in fields})
        size, title = len(self.lines), self._info.title
        return FileColumns(
            self.names, self._column, size, title, headers=headers, add_note=self._add_note
        )

    def position(self, name: str) -> int:
        """The position of the column that a name means. `columns.has(name)` must hold."""
        return Headers(self._info, self._declared).position(name)

    def read(self, fields: Sequence[Field]) -> Batch:
        if not (self.names or len(self.lines)):  # JSON without objects shows no columns.
            return read_columns(ColumnSource([f.name for f in fields], lambda *_: [], 0), fields)
        source = self.columns_for(fields)
        wanted = wanted_columns(source.headers, fields)
        self._fetched = dict(zip(wanted.items(), self._rows.fetch(wanted), strict=True))
        whole = with_constants(source, fields, self._info.options)
        absent = absent_from(whole, fields)
        try:
            if self._info.options.strict:
                require_columns(whole, fields)
            batch = read_columns(whole, fields)
        except MissingColumnError as error:
            name = error.names[0]
            hint = _missing_column_advice(source.headers, name, name in self._declared)
            raise OptionError(f"{error} ({hint})") from None
        finally:
            self._fetched = {}
        for name in absent:
            hint = source.headers.near_match(name, wanted)
            self._add_note(f"there is no column for {named(name)}, so it is always missing{hint}")
        return batch

    def _column(self, position: int, kind: Type) -> Cells:
        raw = self._fetched.get((position, kind))
        if raw is None:
            (raw,) = self._rows.fetch({position: kind})
        typed, options = (position, kind), self._info.options

        def choose() -> Notation:
            if typed not in self._settled:
                self._settled[typed] = self._choose(typed, raw)
            if note := self._settled[typed].note:
                self._add_note(note)
            return self._settled[typed]

        chosen: str | None = getattr(options, kind.cell_option) if kind.cell_option else None
        if typed in self._settled:
            chosen = choose().value
        reader = ColumnReader(
            self._info, self.names[position], kind, choose, chosen, self._add_note
        )
        cells = reader.read(without_marks(raw, options.missing))
        numbers = options.missing and kind.cell_option == "decimal"  # However they are spelt.
        return mark_missing(cells, options.missing) if numbers else cells

    def _add_note(self, note: str) -> None:
        if (note := f"{self.name}: {note}") not in self.notes:
            self.notes.append(note)


def _place(info: FileInfo, lines: Array, row: int) -> str:
    return info.place(int(lines[row]))


def _missing_column_advice(headers: Headers, name: str, can_be_set: bool) -> str:
    if (line := headers.line_with(name)) is not None:
        return header_advice(line)
    info = headers.info
    windows = info.stream.guessed and info.stream.codec == "cp1252"
    if windows and not all(map(str.isascii, [name, *info.names])):
        return f"if the text is not Windows-1252, {advice('encoding', 'NAME')}"
    if info.line is not None and GridRow(info.line, info.names).has_values:
        return f"if the file has no header, {advice('no_header')}"
    renamed = (
        f"if it has another name, pass --column {escaped(name)}=HEADER, "
        f'or in Python columns={{{quoted(name)}: "HEADER"}}'
    )
    return f"{renamed}; {constant_advice(name)}" if can_be_set else renamed


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        first = seen[name] == 1 and REPEAT_MARK not in name
        distinct.append(name if first else f"{name}{REPEAT_MARK}{seen[name]}")
    return distinct
