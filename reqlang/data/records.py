"""One x, or one y of several outputs, read against its declarations."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping, Sequence, Set
from functools import lru_cache
from typing import Any

import numpy as np

from reqlang.data.column_sources import (
    ColumnSource,
    find_cells,
    misspelt_keys,
    warn_of_near_matches,
)
from reqlang.data.flatten import (
    Flattener,
    Keys,
    Reading,
    Tables,
    fields_of,
    is_absent,
    list_of,
    lookalike,
    misnamed,
)
from reqlang.data.foreign import attribute, untensor
from reqlang.data.tabular import FrameView, is_keyed, open_eager
from reqlang.data.values import MISSING, BadValue, OutOfRange, composed, reader
from reqlang.errors import DataError, warn
from reqlang.language.floats import least_double
from reqlang.language.program import Variable
from reqlang.language.shapes import Items, NestedField, Record, declared_fields, table_keys
from reqlang.language.types import BOOL, Field, Labels, NumberType, SeqType, Type, Value
from reqlang.wording import counted, given, named
from reqlang_solvers.doubles import as_printed


class RecordReader:
    """Reads the values of some variables from one x, or from a record that holds y too."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self.fields = tuple(declared_fields(variables))
        self._names = tuple(field.name for field in self.fields)
        self._ascii = all(map(str.isascii, self._names))
        self._plain = [variable for variable in variables if variable.owner is None]
        self._plan = [(v.name, *_usual(v.type), reader(v.type), v.optional) for v in self._plain]
        self._outputs = {variable.name for variable in self._plain if variable.role == "output"}
        self._nested = {f.name: Flattener(f) for f in self.fields if isinstance(f, NestedField)}
        self._keys = table_keys(variables)
        self._places = {name: variables.index(leaf.variable) for name, leaf in self._keys.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return RecordReader, (self.variables,)

    def read(self, record: object) -> tuple[list[Value], dict[str, str]]:
        """The values in order (`None` where missing or bad), and what is wrong with each name."""
        get: Callable[[str], object]
        if type(record) is dict and self._ascii:
            get = record.get
        else:
            try:
                get = getter(record, self.fields)
            except BadValue as error:
                return [None] * len(self.variables), dict.fromkeys(self._names, str(error))
        values = []
        problems = {}
        for name, codes, low, high, least, most, read, optional in self._plan:
            value: Any = get(name)
            kind = type(value)
            if kind is int and low <= value <= high:
                pass
            elif kind is str and value in codes:
                value = codes[value]
            elif kind is float and least <= value <= most:
                value = as_printed(value)
            elif value is not None or not optional:
                try:
                    value = read(value)
                    if value is None and not optional:
                        problems[name] = MISSING
                except BadValue as error:
                    repairable = name in self._outputs
                    value = error.value if repairable and isinstance(error, OutOfRange) else None
                    problems[name] = str(error)
            elif type(record) is dict and name not in record:
                for note in _misspelt(name, self._names, tuple(record)):
                    warn(note)
            values.append(value)
        if not self._nested:
            return values, problems
        reading = Reading(ranges=True)
        reading.flat, reading.problems = dict(zip(self._plain, values, strict=True)), problems
        self._read_nested(record, get, reading)
        return list(map(reading.flat.__getitem__, self.variables)), problems

    def _read_nested(self, record: object, get: Callable[[str], object], reading: Reading) -> None:
        """A nested value with any fault is unknown in all its variables."""
        for name, flattener in self._nested.items():
            flattener.read(get(name), reading)
            if flattener.field.optional and isinstance(record, Mapping) and name not in record:
                paths = (k for k in record if isinstance(k, str) and k.startswith(f"{name}."))
                if key := lookalike(name, paths, self._names):
                    reading.problems[key] = misnamed(key, name)
        if self._keys:
            tables = {n: self._nested[n].keys(leaf, reading) for n, leaf in self._keys.items()}
            for flattener in self._nested.values():
                flattener.link(tables, reading)
        for flattener in self._nested.values() if reading.malformed else ():
            own = flattener.field.variables
            reading.flat.update(zip(own, flattener.values(reading), strict=True))

    def tables(self, x: Sequence[Value]) -> Tables:
        """The keys of each input table in an x that has been read."""
        return {
            name: None if x[at] is None else Keys(self._keys[name], x[at])
            for name, at in self._places.items()
        }

    def column(self, record: object, table: str, name: str) -> list[object]:
        """A column of an input table's data, which need not be declared. x is valid."""
        shape = self._nested[table].field.shape
        assert isinstance(shape, Items)
        assert isinstance(shape.item, Record)
        rows = list_of(Reading().opened(getter(record, self.fields)(table)), shape, name)
        held = [fields_of(Reading().opened(row), [*shape.item.fields, name]) for row in rows]
        if held and not any(name in row for row in held):
            raise DataError(f"{named(table)} has no column {named(name)} to give the scores")
        return [np.nan if is_absent(cell := row.get(name)) else cell for row in held]


@lru_cache(maxsize=1024)
def _misspelt(name: str, declared: tuple[str, ...], keys: tuple[object, ...]) -> list[str]:
    texts = [str(composed(key)) for key in keys]
    return misspelt_keys([name], (key for key in texts if key not in declared), [texts])


def _usual(kind: Type) -> tuple[Mapping[Any, int], int, int, float, float]:
    """The words, the range of ints and the range of floats that are valid at a glance."""
    if not isinstance(kind, NumberType):
        return kind.codes if isinstance(kind, Labels) else {}, 1, 0, 1.0, 0.0
    low = -(2**64) if kind.low is None else kind.low
    high = 2**64 if kind.high is None else kind.high
    floats = (
        (1.0, 0.0)
        if kind.whole or kind.places is not None
        else (least_double(low), -least_double(-high))
    )
    return {}, math.ceil(low), math.floor(high), max(floats[0], -1e300), min(floats[1], 1e300)


def is_one_sequence(fields: Sequence[Field]) -> bool:
    """Whether a row of a 2-D array is one value, rather than a value for each field."""
    return len(fields) == 1 and isinstance(fields[0].type, SeqType)


def getter(record: Any, fields: Sequence[Field]) -> Callable[[str], object]:
    """How to take a field from the record by name, with `None` for one that it lacks."""
    if record is None:
        return lambda name: None
    if isinstance(record, np.void) and record.dtype.names:
        record = np.array([record])
    if type(record) is not dict and (frame := open_eager(record)) is not None:
        return _from_only_row(frame, fields)
    if is_keyed(record):
        keys = {composed(key): key for key in record.keys()}  # noqa: SIM118 - it may iterate values
        return lambda name: record[keys[key]] if (key := composed(name)) in keys else None
    if is_positional(record):
        return _by_position(untensor(record), fields).get
    # Optional inputs would all pass for missing on an object that is not a record at all.
    absent = [field.name for field in fields if attribute(record, field.name, ...) is ...]
    scalar = isinstance(record, str | bytes | numbers.Number | np.generic | Set)
    if scalar or (fields and len(absent) == len(fields)):
        raise BadValue(f"expected a mapping or an object with attributes, got {given(record)}")
    if hasattr(record, "_fields") and not all(map(str.isidentifier, absent)):
        raise BadValue("a named tuple cannot hold every declared name; pass a mapping")
    return lambda name: attribute(record, name)


def _from_only_row(frame: FrameView, fields: Sequence[Field]) -> Callable[[str], object]:
    """Each cell goes the way that its column would in a batch."""
    if frame.size != 1:
        raise BadValue(f"expected one row, got a frame of {frame.size:,}; use a batch call")
    source, declared = ColumnSource.of(frame), {field.name: field for field in fields}

    def get(name: str) -> object:
        try:
            cells = find_cells(source, declared.get(name) or Field(name, BOOL), set(declared))
        except DataError as error:
            return BadValue(str(error))
        if cells is None and name in declared and declared[name].optional:
            warn_of_near_matches(source, fields)
        return None if cells is None else cells[0]

    return get


def is_positional(record: object) -> bool:
    if isinstance(record, list | tuple):
        return not hasattr(record, "_fields")
    return type(record) is not dict and isinstance(untensor(record), np.ndarray)


def _by_position(row: Any, fields: Sequence[Field]) -> dict[str, object]:
    """A row of a 2-D array."""
    if isinstance(row, np.ndarray) and row.ndim == 0:
        row = row[None]
    if is_one_sequence(fields) and not (len(row) == 1 and is_positional(row[0])):
        return {fields[0].name: row}
    if len(row) != len(fields):
        expected = counted(len(fields), "value")
        raise BadValue(f"expected a mapping, or a row of {expected}, got a row of {len(row):,}")
    return {field.name: value for field, value in zip(fields, row, strict=True)}
