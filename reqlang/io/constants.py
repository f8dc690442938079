"""Inputs that are the same for every row. Each is read once, and stands in for a column."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from reqlang.data.cells import Cells, Coded, Struct, listed_cells
from reqlang.data.column_sources import ColumnSource, part_names
from reqlang.data.flatten import Flattener, Reading, fields_of
from reqlang.data.json_output import dump_json
from reqlang.data.values import MISSING, BadValue, folded, reader, show
from reqlang.errors import DataError
from reqlang.io.cell_text import ColumnReader, without_marks
from reqlang.io.notation import Notation, NotationCounts, decide
from reqlang.io.options import CellText, ReadOptions
from reqlang.io.sources import FileInfo
from reqlang.io.streams import Stream
from reqlang.language.build import Builder
from reqlang.language.program import Program
from reqlang.language.shapes import declared_fields, nested_field, table_keys
from reqlang.language.types import BOOL, Field, RecordType, Storage, Type, is_nested
from reqlang.wording import escaped, named, quoted, suggestion

_FLAG = "--set"
_MOST_SHOWN = 500  # Characters of a value in a note.


def check_constants(options: ReadOptions, *programs: Program) -> list[str]:
    """Check each constant against the programs' inputs, and return a note on its value."""
    inputs = [
        part
        for program in (programs if options.constants else ())
        for field in declared_fields(program.inputs)
        for part in _parts(field)
    ]
    notes = []
    for name in options.constants:
        if not (meant := [field for field in inputs if field.name == name]):
            raise _unknown(name, inputs, programs)
        for other in options.constants:
            if other != name and other in (part.name for part in _parts(meant[0])):
                raise DataError(f"{named(other)} is set twice: alone, and in {named(name)}")
        for field in meant:
            shown = _checked(field, options)
            shown = shown if len(shown) <= _MOST_SHOWN else shown[:_MOST_SHOWN] + "…"
            notes.append(f"{named(name)} was set to {escaped(shown)} for every row")
    return list(dict.fromkeys(notes))


def constant_advice(name: str) -> str:
    """For a declared name that has no column."""
    return (
        f"if it is an input that is the same for every row, pass --set {escaped(name)}=VALUE, "
        f"or in Python constants={{{quoted(name)}: VALUE}}"
    )


def in_the_data(fields: Sequence[Field], options: ReadOptions) -> list[Field]:
    """The fields that need a column, since no constant gives their whole value."""
    return [field for field in fields if field.name not in options.constants]


def refuse_columns(
    title: str, has: Callable[[str], bool], fields: Sequence[Field], options: ReadOptions
) -> None:
    """Refuse data that has a column for a constant, which would hide that column's values."""
    declared = {field.name for field in fields}
    for part in (part for field in fields if options.constants for part in _parts(field)):
        if part.name in options.constants:
            flags = (name for name in part_names(part) if name not in declared)
            if any(map(has, [part.name, *flags])):
                raise _also_in_data(title, part.name)


def with_constants(
    source: ColumnSource, fields: Sequence[Field], options: ReadOptions
) -> ColumnSource:
    """The data's columns, and one more for each constant."""
    if not options.constants:
        return source
    declared = {field.name for field in fields}
    spare = {folded(name) for name in source.names if name not in declared}
    refuse_columns(source.title, lambda n: source.has(n) or folded(n) in spare, fields, options)
    if source.size is None and source.names:  # Its columns can be read only once.
        first, cells = source.cells(0, BOOL), source.cells
        source = replace(source, size=len(first), cells=lambda at, k: cells(at, k) if at else first)
    return _WithConstants(
        source.names,
        source.cells,
        source.size or 0,
        source.title,
        source.doubts,
        own=source,
        options=options,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class _WithConstants(ColumnSource):
    own: ColumnSource
    options: ReadOptions

    def has(self, name: str) -> bool:
        return name in self.options.constants or self.own.has(name)

    def get(self, name: str, kind: Type) -> Cells:
        if name in self.options.constants:
            return Coded(np.zeros(self.size or 0, dtype=np.intp), _cell(name, kind, self.options))
        return self._completed(self.own.get(name, kind), name, kind)

    def _completed(self, cells: Cells, path: str, kind: Type) -> Cells:
        """Records of the data, with their fields that are set."""
        if not (isinstance(kind, RecordType) and self._sets_part_of(path)):
            return cells
        if not isinstance(cells, Struct):
            return [self._completed_record(cell, path, kind) for cell in listed_cells(cells)]
        fields = dict(cells.fields)
        for field in kind.fields:
            inner = f"{path}.{field.name}"
            if field.name in fields and inner in self.options.constants:
                raise _also_in_data(self.title, inner)
            if field.name in fields and self._sets_part_of(inner):
                part = self._completed(cells.field(field.name), inner, field.type)
            elif inner in self.options.constants:
                part = self.get(inner, field.type)
            elif self._sets_part_of(inner):
                part = self._completed(Struct({}, len(cells)), inner, field.type)
            else:
                continue
            fields[field.name] = lambda part=part: part  # type: ignore[misc]
        return Struct(fields, len(cells), cells.present)

    def _completed_record(self, cell: object, path: str, kind: RecordType) -> object:
        with suppress(BadValue):  # What is no record is refused later, with its own message.
            record = fields_of(Reading().opened(cell), [field.name for field in kind.fields])
            for field in kind.fields:
                inner = f"{path}.{field.name}"
                if inner in self.options.constants:
                    if field.name in record:
                        raise _also_in_data(self.title, inner)
                    record[field.name] = _cell(inner, field.type, self.options)[0]
                elif isinstance(field.type, RecordType) and self._sets_part_of(inner):
                    own = record.get(field.name, {})
                    record[field.name] = self._completed_record(own, inner, field.type)
            return record
        return cell

    def _sets_part_of(self, path: str) -> bool:
        return any(name.startswith(f"{path}.") for name in self.options.constants)


def _parts(field: Field) -> Iterator[Field]:
    """The field, and each field within it that every row has, as `order.currency`."""
    yield field
    if isinstance(field.type, RecordType) and not field.optional:
        for each in field.type.fields:
            yield from _parts(Field(f"{field.name}.{each.name}", each.type, each.optional))


def _also_in_data(title: str, name: str) -> DataError:
    return DataError(
        f"{title} has its own {named(name)}, which is also set for every row; leave out one of them"
    )


def _unknown(name: str, inputs: Sequence[Field], programs: Sequence[Program]) -> DataError:
    names = list(dict.fromkeys(field.name for field in inputs))
    outputs = {field.name for program in programs for field in declared_fields(program.outputs)}
    whole = [f for f in inputs if name.startswith(f"{f.name}.") and is_nested(f.type)]
    if name in outputs:
        cause = "it is an output"
    elif whole and len(list(_parts(whole[-1]))) == 1:
        cause = f"{named(whole[-1].name)} can be set only as a whole"
    else:
        cause = f"there is no such input; {suggestion(name, names, 'the rules have')}"
    return DataError(f"{named(name)} cannot be set: {cause}")


def _checked(field: Field, options: ReadOptions) -> str:
    """The value, as a note shows it."""
    cell = _cell(field.name, field.type, options)[0]
    try:
        if is_nested(field.type):
            _check_nested(field, cell)
            return cell if isinstance(cell, str) else dump_json(cell)
        value = reader(field.type)(cell)
        if value is None and not field.optional:
            raise BadValue(MISSING)
    except BadValue as error:
        raise DataError(f"{named(field.name)} cannot be set: {error}") from None
    long = field.type.storage is Storage.TEXT and value is not None  # `show` would cut it short.
    return dump_json(value) if long else show(field.type, value)


def _check_nested(field: Field, cell: object) -> None:
    nested = nested_field(field, "input", Builder())
    flattener, reading = Flattener(nested), Reading(ranges=True)
    flattener.read(cell, reading)
    for leaf in table_keys(nested.variables).values():
        flattener.keys(leaf, reading)
    for path, problem in reading.problems.items():
        raise BadValue(problem if path == field.name else f"{escaped(path)}: {problem}")


def _cell(name: str, kind: Type, options: ReadOptions) -> Cells:
    value = options.constants[name]
    if isinstance(value, CellText):
        return _parsed_cell(name, str(value), kind, options)
    return [value]


@lru_cache(maxsize=256)
def _parsed_cell(name: str, text: str, kind: Type, options: ReadOptions) -> Cells:
    """Parse a constant's text as if it were the only cell of a column in a CSV file."""
    info = FileInfo(Stream(Path(), _FLAG, (0, 0), False), options, _FLAG, [name], "line", 1)
    raw = without_marks([text], options.missing)

    def choose() -> Notation:
        evidence = NotationCounts()
        evidence.add(kind, raw, np.ones(1, dtype=np.int64))
        return decide(info, 0, kind, evidence, commas=False)

    return ColumnReader(info, name, kind, choose, None, lambda note: None).read(raw)
