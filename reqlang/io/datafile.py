"""The rows of a file, or of one piece of it, ready to be read against declarations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from reqlang.data.batches import (
    Batch,
    MissingColumnError,
    Sheet,
    absent_from,
    mark_missing,
    read_sheet,
    require_columns,
    spread_out,
)
from reqlang.data.cells import Cells
from reqlang.data.columns import Array
from reqlang.io.choices import Choice
from reqlang.io.constants import with_constants
from reqlang.io.flattening import json_values
from reqlang.io.headers import FileSheet, Headers
from reqlang.io.options import OptionError, advice
from reqlang.io.sources import Heading, Raw, Rows
from reqlang.io.text import ColumnReader, as_text, without_marks
from reqlang.io.titles import Record, header_advice
from reqlang.language.types import Field, Type
from reqlang.wording import escaped, named, quoted
from reqlang_solvers.lazy import cached_property

if TYPE_CHECKING:
    import polars as pl

# A frame's names must differ, so a repeated one gets this and a number. Writing takes them off.
REPEAT_MARK = "\x1f"
Question: TypeAlias = tuple[int, Type]  # A column's position, and a type that needs a choice.


def wanted_columns(headers: Headers, fields: Iterable[Field]) -> dict[int, Type]:
    wanted = {}
    for field in fields:
        for each in [field] if headers.candidates(field.name) else spread_out(field):
            wanted.update(dict.fromkeys(headers.candidates(each.name)[:1], each.type))
    return wanted


class DataFile:
    def __init__(
        self,
        heading: Heading,
        rows: Rows,
        choose: Callable[[Question, Raw], Choice],
        settled: Mapping[Question, Choice],
        declared: frozenset[str] = frozenset(),
    ) -> None:
        self.name, self.names, self.lines = heading.name, heading.names, rows.lines
        self.options = heading.options
        self.notes: list[str] = []
        self._heading, self._rows, self._declared = heading, rows, declared
        self._choose, self._settled = choose, dict(settled)
        self._fetched: dict[tuple[int, Type], Raw] = {}
        for note in (*heading.stream.notes, *heading.notes, *rows.notes):
            self._remark(note)

    @property
    def place(self) -> Callable[[int], str]:
        """Says where a row stood. It holds on to no cell."""
        return partial(_place, self._heading, self.lines)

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

    def as_it_came(self, name: str) -> Raw | None:
        """The column that a name means, if there is one."""
        if not self.sheet.has(name):
            return None
        (raw,) = self._rows.fetch({self.position(name): None})
        return raw

    def doubt(self, note: str) -> None:
        self._remark(self._heading.doubt(note))

    @cached_property
    def sheet(self) -> Sheet:
        return self.sheet_for([])

    def sheet_for(self, fields: Sequence[Field]) -> FileSheet:
        """A header that is exactly one of these names is not taken for another."""
        headers = Headers(self._heading, self._declared | {field.name for field in fields})
        size, title = len(self.lines), self._heading.title
        return FileSheet(
            self.names, self._column, size, title, headers=headers, remark=self._remark
        )

    def position(self, name: str) -> int:
        """Of the column that a name means, where `sheet.has(name)`."""
        return Headers(self._heading, self._declared).position(name)

    def read(self, fields: Sequence[Field]) -> Batch:
        if not (self.names or len(self.lines)):  # JSON without objects shows no columns.
            return read_sheet(Sheet([f.name for f in fields], lambda *_: [], 0), fields)
        sheet = self.sheet_for(fields)
        wanted = wanted_columns(sheet.headers, fields)
        self._fetched = dict(zip(wanted.items(), self._rows.fetch(wanted), strict=True))
        whole = with_constants(sheet, fields, self._heading.options)
        absent = absent_from(whole, fields)
        try:
            if self._heading.options.strict:
                require_columns(whole, fields)
            batch = read_sheet(whole, fields)
        except MissingColumnError as error:
            raise OptionError(f"{error} ({_way_out(sheet.headers, error.names[0])})") from None
        finally:
            self._fetched = {}
        for name in absent:
            hint = sheet.headers.near_match(name, wanted)
            self._remark(f"there is no column for {named(name)}, so it is always missing{hint}")
        return batch

    def _column(self, position: int, kind: Type) -> Cells:
        raw = self._fetched.get((position, kind))
        if raw is None:
            (raw,) = self._rows.fetch({position: kind})
        question, options = (position, kind), self._heading.options

        def choose() -> Choice:
            if question not in self._settled:
                self._settled[question] = self._choose(question, raw)
            if note := self._settled[question].note:
                self._remark(note)
            return self._settled[question]

        chosen: str | None = getattr(options, kind.cell_option) if kind.cell_option else None
        if question in self._settled:
            chosen = choose().value
        reader = ColumnReader(
            self._heading, self.names[position], kind, choose, chosen, self._remark
        )
        cells = reader.read(without_marks(raw, options.missing))
        numbers = options.missing and kind.cell_option == "decimal"  # However they are spelt.
        return mark_missing(cells, options.missing) if numbers else cells

    def _remark(self, note: str) -> None:
        if (note := f"{self.name}: {note}") not in self.notes:
            self.notes.append(note)


def _place(heading: Heading, lines: Array, row: int) -> str:
    return heading.place(int(lines[row]))


def _way_out(headers: Headers, name: str) -> str:
    if (line := headers.line_with(name)) is not None:
        return header_advice(line)
    heading = headers.heading
    windows = heading.stream.guessed and heading.stream.codec == "cp1252"
    if windows and not all(map(str.isascii, [name, *heading.names])):
        return f"if the text is not Windows-1252, {advice('encoding', 'NAME')}"
    if heading.line is not None and Record(heading.line, heading.names).has_values:
        return f"if the file has no header, {advice('no_header')}"
    return (
        f"if it has another name, pass --column {escaped(name)}=HEADER, "
        f'or in Python columns={{{quoted(name)}: "HEADER"}}'
    )


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        first = seen[name] == 1 and REPEAT_MARK not in name
        distinct.append(name if first else f"{name}{REPEAT_MARK}{seen[name]}")
    return distinct
