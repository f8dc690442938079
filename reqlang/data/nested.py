"""Answers that hold nested values: how they are read, and how a verified y is handed back."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from reqlang.data.answers import Answer, Answers, unchanged, unreadable
from reqlang.data.batches import Batch, read_columns, rows_of
from reqlang.data.column_sources import ColumnSource, absent_from, find_all, part_names
from reqlang.data.flatten import (
    Flat,
    Flattener,
    Reading,
    Tables,
    fields_of,
    is_absent,
    lookalike,
    misnamed,
    with_gaps,
)
from reqlang.data.foreign import is_a
from reqlang.data.frames import has_columns, open_columns
from reqlang.data.json_text import BadJson, parsed_answer
from reqlang.data.rebuild import Rebuilder, changed, like
from reqlang.data.records import getter, is_positional
from reqlang.data.series import cells_of
from reqlang.data.tabular import is_keyed, open_eager
from reqlang.data.values import MISSING, BadValue, OutOfRange, reader
from reqlang.errors import DataError, UnsupportedError
from reqlang.language.program import Variable
from reqlang.language.shapes import (
    Leaf,
    NestedField,
    Shape,
    declared_fields,
    given_row,
    leaves_of,
    shapes_in,
)
from reqlang.language.types import COUNT, Field, NumberType, RecordType, Value, item_of
from reqlang.wording import given
from reqlang_grammar import quote_name
from reqlang_solvers.lazy import cached_property


class NestedOutputs:
    """Reads answers of which some output is nested, optional, or a row of an input table."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self.declared = tuple(declared_fields(variables))
        self._nested = {f.name: Flattener(f) for f in self.declared if isinstance(f, NestedField)}
        self._plain = [(v, reader(v.type)) for v in variables if v.owner is None]
        self.fields = tuple(variable.field for variable in variables)
        self.only_record = only_record(self.declared)

    def given(self, tables: Tables) -> NestedAnswerReader:
        return NestedAnswerReader(self, tables)

    def read(
        self, raw: Any, tables: Tables, gaps: Container[str] = ()
    ) -> tuple[Answer, list[Any], bool]:
        """The answer, each output as it came, and whether any JSON text is left in those."""
        try:
            parts = self.parts(raw)
        except BadValue as error:
            return unreadable(self.declared, error), [], False
        reading = Reading(gaps=gaps)
        self._read(parts, tables, reading)
        lacking = [variable for variable, _ in self._plain if reading.flat[variable] is None]
        fillable = all(
            v.name in gaps
            and isinstance(v.type, NumberType)
            and reading.problems[v.name] == MISSING
            for v in lacking
        )
        if reading.malformed or not fillable:
            return Answer(None, reading.problems), parts, False
        y = tuple(map(reading.flat.__getitem__, self.variables))
        return Answer(y, reading.problems), parts, reading.had_json

    def _read(self, parts: Sequence[object], tables: Tables, reading: Reading) -> None:
        by_name = {field.name: part for field, part in zip(self.declared, parts, strict=True)}
        flat, problems = reading.flat, reading.problems
        for variable, read in self._plain:
            own = with_gaps(variable.type, read) if variable.name in reading.gaps else read
            try:
                flat[variable] = value = own(by_name[variable.name])
                if value is None:
                    problems[variable.name] = MISSING
            except BadValue as error:
                flat[variable] = error.value if isinstance(error, OutOfRange) else None
                problems[variable.name] = str(error)
        for name, flattener in self._nested.items():
            flattener.read(by_name[name], reading)
        for flattener in self._nested.values():
            flattener.link(tables, reading)

    def unchanged_parts(self, old: Sequence[Value], new: Sequence[Value]) -> set[Shape]:
        """The inner parts of nested outputs in which two y of one shape agree."""
        changed = {v for v, a, b in zip(self.variables, old, new, strict=True) if a != b}
        return {shape for shape, leaves in self._leaves.items() if changed.isdisjoint(leaves)}

    @cached_property
    def _leaves(self) -> dict[Shape, list[Variable]]:
        roots = (flattener.field.shape for flattener in self._nested.values())
        parts = (shape for root in roots for shape in shapes_in(root) if shape is not root)
        return {shape: [leaf.variable for leaf in leaves_of(shape)] for shape in parts}

    def without_faults(self, raw: Any, tables: Tables) -> list[Value]:
        """The values of the variables, with `None` for each part that is bad."""
        reading = Reading(lenient=True)
        with suppress(BadValue):
            self._read(self.parts(raw), tables, reading)
        lost = [
            v for v in self.variables if (rows := given_row(v.type)) and not tables.get(rows.name)
        ]
        lost += [variable for variable, _ in self._plain if variable.name in reading.problems]
        return [None if v in lost else reading.flat.get(v) for v in self.variables]

    def columns(self, Y: object, inputs: Callable[[int], Batch]) -> Answers:
        """A batch Y, for checking. `inputs` reads X, given the number of answers."""
        source = self._source(Y)
        size = find_all(source, self.declared)[1]
        read = inputs(size)
        batch = read_columns(source, self.declared, size, read.keys if read.size == size else None)
        return Answers(
            size,
            [batch.columns[variable.name] for variable in self.variables],
            batch.good,
        )

    def rows(self, Y: object) -> list[object]:
        """Each y of a batch, as it was given."""
        if isinstance(Y, list | tuple):
            return list(Y)
        if isinstance(Y, Batch):
            rows = Y.rows_as_given()
        else:
            found, size = find_all(self._source(Y), self.declared)
            rows = rows_of(found, range(size))
        return [answer_in(row, self.variables) for row in rows]

    def _source(self, Y: Any) -> ColumnSource:
        fields = self.declared
        if isinstance(Y, Iterator) and not has_columns(Y):
            Y = list(Y)
        if isinstance(Y, list | tuple):
            rows = list(map(self._parts_or_fault, Y))
            names = [field.name for field in fields]
            return ColumnSource(names, lambda at, kind: [row[at] for row in rows], len(rows), "Y")
        if len(fields) == 1 and not has_columns(Y):
            if (cells := cells_of(Y)) is None:
                raise DataError(f"expected an answer for each row, got {given(Y)}")
            return ColumnSource([fields[0].name], lambda at, kind: cells, len(cells), "Y")
        source = replace(open_columns(Y, ()), title="Y")
        if self.only_record and not any(map(source.has, [fields[0].name, *part_names(fields[0])])):
            return replace(source, names=[f"{fields[0].name}.{name}" for name in source.names])
        return source

    def _parts_or_fault(self, raw: object) -> list[Any]:
        try:
            return self.parts(raw)
        except BadValue as error:
            return [error] * len(self.declared)

    def parts(self, raw: Any) -> list[Any]:
        """The value that the answer gives for each output, not yet read. Raises `BadValue`."""
        fields = self.declared
        if isinstance(raw, str) and (self.only_record or len(fields) > 1):
            raw = parsed_answer(raw)
        if self.only_record is not None:
            return [_unwrapped(raw, fields[0].name, [f.name for f in self.only_record.fields])]
        if raw is None and len(fields) > 1:  # No answer is not one whose outputs are all missing.
            raise BadValue(MISSING)
        row = is_a(raw, "pandas", "Series") and fields[0].name in raw.index
        if len(fields) == 1 and not isinstance(raw, Mapping) and not row:
            return [raw]
        if len(fields) == 1 and not row and fields[0].name not in raw and raw:
            return [raw]  # It must not pass for a missing output.
        get = getter(raw, fields)
        parts = [get(field.name) for field in fields]
        absent = [f.name for f, p in zip(fields, parts, strict=True) if f.optional and p is None]
        if absent and (held := self.named_parts(raw)):
            for name in absent:
                _refuse_lookalike(name, held, [field.name for field in fields])
        elif absent and (frame := open_eager(raw)) is not None:
            source = ColumnSource.of(frame)
            for name in absent_from(source, fields):
                _refuse_lookalike(name, dict.fromkeys(source.names), [f.name for f in fields])
        return parts

    def named_parts(self, raw: Any) -> dict[Any, Any] | None:
        """All the answer's keys and values, or `None` if it is a frame or goes by position."""
        return _named_parts(raw, [field.name for field in self.declared])


def _named_parts(raw: Any, names: Sequence[str]) -> dict[Any, Any] | None:
    if type(raw) is dict and all(map(str.isascii, names)):
        return raw
    if is_keyed(raw) or not (is_positional(raw) or open_eager(raw) is not None):
        with suppress(BadValue):
            return fields_of(raw, names)
    return None


def _refuse_lookalike(name: str, held: Mapping[Any, Any], declared: Container[str]) -> None:
    if name not in held and (key := lookalike(name, held, declared)) is not None:
        raise BadJson(misnamed(key, name), f".{quote_name(key)}")


def _unwrapped(raw: Any, name: str, fields: Sequence[str]) -> Any:
    """The only output's record, which may stand under its name among other keys."""
    if name in fields or (held := _named_parts(raw, [name, *fields])) is None:
        return raw
    if name in held:
        return held[name]
    bare = held.keys().isdisjoint(fields)  # Beside a field, a key `O` is only an undeclared one.
    others = {k: None for k in held if bare or (isinstance(k, str) and k.startswith(f"{name}."))}
    _refuse_lookalike(name, others, fields)
    return raw


class NestedAnswerReader:
    """The methods of `AnswerReader` for the answers to one x, whose tables they may refer to."""

    def __init__(self, outputs: NestedOutputs, tables: Tables) -> None:
        self.fields, self.tables, self._outputs = outputs.fields, tables, outputs
        self._latest: tuple[object, Sequence[Value] | None, list[Any]] | None = None

    def read(self, raw: object) -> Answer:
        answer, parts, had_json = self._outputs.read(raw, self.tables)
        self._latest = raw, None if had_json else answer.y, parts
        return answer

    def public(self, y: Sequence[Value], raw: object = None) -> Any:
        fields, read = self._outputs.declared, None
        if raw is None:
            parts = [None] * len(fields)
        elif self._latest is not None and self._latest[0] is raw:
            _, read, parts = self._latest
        else:
            parts = self._outputs.parts(raw)
        if read is y and self._outputs.only_record and parts[0] is not None:
            return parts[0]
        flat = dict(zip(self._outputs.variables, y, strict=True))
        plain = {variable.name: value for variable, value in flat.items()}
        same = () if read is None else self._outputs.unchanged_parts(read, y)
        values, rebuilder = {}, Rebuilder(flat, self.tables, same)
        for field, part in zip(fields, parts, strict=True):
            if not isinstance(field, NestedField):
                values[field.name] = unchanged(field.type, plain[field.name], part)
            else:  # Rows of a table come back as a static table's do.
                own = None if isinstance(field.shape, Leaf) else part
                values[field.name] = rebuilder.value(field.shape, 0, own)
        return (
            values[fields[0].name] if len(fields) == 1 else self._beside_the_rest(values, flat, raw)
        )

    def _beside_the_rest(self, values: dict[str, Any], flat: Flat, raw: Any) -> Any:
        """Several outputs, with the answer's undeclared keys. An object keeps its class."""
        raw = parsed_answer(raw) if isinstance(raw, str) else raw
        if raw is None or (held := self._outputs.named_parts(raw)) is None:
            return values
        if is_keyed(raw) or isinstance(raw, np.void):
            return held | values
        for variable, value in flat.items():
            if variable.owner is None and value is not None:
                values[variable.name] = like(variable.type, value, held.get(variable.name))
        changes = {n: v for n, v in values.items() if v is not None and v is not held.get(n)}
        return changed(raw, held, changes, values) if changes else raw

    def without_faults(self, raw: object) -> list[Value]:
        return self._outputs.without_faults(raw, self.tables)

    def with_gaps(self, raw: object, names: Container[str]) -> tuple[Value, ...] | None:
        y = self._outputs.read(raw, self.tables, names)[0].y
        leaves = (v for f, v in zip(self.fields, y or (), strict=False) if item_of(f.type) != COUNT)
        items = (item for value in leaves for item in (value if type(value) is tuple else [value]))
        return y if any(item is not None for item in items) else None

    def completed(self, raw: object, others: Mapping[str, Any]) -> object:
        """The answer, with `others` for the outputs that it lacks. Their rows are positions."""
        fields, rebuilder = self._outputs.declared, Rebuilder({}, self.tables)
        if not others.keys() <= {field.name for field in fields}:
            raise UnsupportedError("scores for some of a record's fields are not supported")
        with suppress(BadValue):
            parts = dict(zip((f.name for f in fields), self._outputs.parts(raw), strict=True))
            for field in fields:
                if field.name in others and is_absent(parts[field.name]):
                    kind, value = rebuilder.by_key(field.type, others[field.name])
                    parts[field.name] = value if kind == field.type else kind.public(value)
            whole = parsed_answer(raw) if isinstance(raw, str) else raw
            return (self._outputs.named_parts(whole) or {}) | parts
        return raw

    def length(self, raw: object, at: int) -> None:
        """A malformed nested value has no shape to go by."""


def only_record(outputs: Sequence[Field]) -> RecordType | None:
    """The type of the only output, if that is a record. y is then the record itself."""
    kind = outputs[0].type if len(outputs) == 1 else None
    return kind if isinstance(kind, RecordType) else None


def answer_in(values: Mapping[str, object], outputs: Sequence[Variable]) -> object:
    """y, from a mapping that has inputs and outputs by name."""
    fields = declared_fields(outputs)
    if len(fields) == 1 and isinstance(fields[0], NestedField):
        return values.get(fields[0].name)
    return values
