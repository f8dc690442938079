"""A model's answers: read against the outputs, and handed back as users get them."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from reqlang.data.batches import Batch
from reqlang.data.columns import Array, Column, Mask
from reqlang.data.foreign import is_a, plain, untensor
from reqlang.data.json_text import BadJson, parsed_answer
from reqlang.data.outputs import read_outputs
from reqlang.data.records import getter
from reqlang.data.values import MISSING, BadValue, OutOfRange, items_of, public, reader
from reqlang.language.floats import Doubles
from reqlang.language.types import (
    BOOL,
    TEXT,
    DecimalType,
    Field,
    Labels,
    NumberType,
    SeqType,
    SetType,
    Type,
    Value,
    is_int,
    item_of,
)
from reqlang_grammar import compose
from reqlang_solvers.doubles import as_printed


class Answer(NamedTuple):
    """`y` is `None` if the answer is malformed. One outside its range has a `y` and `problems`."""

    y: tuple[Value, ...] | None
    problems: dict[str, str]


def unreadable(fields: Sequence[Field], error: BadValue) -> Answer:
    """The result for an answer that cannot be split into outputs. Bad JSON is one problem."""
    if not isinstance(error, BadJson):
        return Answer(None, {field.name: str(error) for field in fields})
    path = fields[0].name + error.below if len(fields) == 1 else error.below.removeprefix(".")
    return Answer(None, {path or "y": str(error)})


@dataclass(frozen=True, eq=False)
class Answers:
    """A batch Y, with a column for each output. A malformed cell is unknown there.

    A number outside its range is known, since a repair starts from it.
    """

    size: int
    columns: list[Column]
    fits: Mask | None = None  # The rows that fit their declarations, unless all do.
    cells: Callable[[int], Sequence[object]] | None = None  # A row as it was given.
    problems: Callable[[int], dict[str, str]] = lambda row: {}

    @classmethod
    def read(cls, Y: object, fields: Sequence[Field]) -> Answers:
        batch = read_outputs(list(Y) if isinstance(Y, Iterator) else Y, fields)
        wide = _beyond_ranges(batch, fields)
        return cls(
            batch.size,
            [wide.columns[field.name] for field in fields],
            batch.good,
            lambda row: [batch.cell(field.name, row) for field in fields],
            lambda row: {n: batch.problem(n, row) for n, bad in batch.bad.items() if bad[row]},
        )

    def take(self, rows: slice | Array) -> Answers:
        """Some rows' values, without their cells."""
        columns = [column.take(rows) for column in self.columns]
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        return Answers(size, columns, None if self.fits is None else self.fits[rows])

    @property
    def well_formed(self) -> Mask:
        known = [column.known for column in self.columns if column.known is not None]
        return np.all(known, axis=0) if known else np.ones(self.size, dtype=bool)

    def y(self, row: int) -> tuple[Value, ...] | None:
        y = tuple(column[row] for column in self.columns)
        return None if any(part is None for part in y) else y


def _without_range(kind: Type) -> Type:
    if isinstance(kind, SeqType):
        return replace(kind, item=_without_range(kind.item))
    return NumberType(kind.whole) if isinstance(kind, NumberType) else kind


def _beyond_ranges(batch: Batch, fields: Sequence[Field]) -> Batch:
    """The batch in which a number outside its range is a value like any other."""
    wide = [Field(f.name, _without_range(f.type)) for f in fields]
    again = [
        w for w, f in zip(wide, fields, strict=True) if w.type != f.type and f.name in batch.bad
    ]
    return batch.reread(again) if again else batch


class AnswerReader:
    """Reads one answer whose outputs are all flat. `nested.py` reads the others."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self.fields = tuple(fields)
        self._readers = [(field.name, reader(field.type)) for field in fields]
        only = fields[0].type if len(fields) == 1 else None
        self._codes: Mapping[Any, int] = only.codes if isinstance(only, Labels) else {}

    def read(self, raw: object) -> Answer:
        if (type(raw) is str or type(raw) is int) and raw in self._codes:
            return tuple.__new__(Answer, ((self._codes[raw],), {}))  # A third of `Answer`'s cost.
        try:
            parts = self.parts(raw)
        except BadValue as error:
            return unreadable(self.fields, error)
        values = []
        problems = {}
        malformed = False
        for (name, read), part in zip(self._readers, parts, strict=True):
            try:
                value = read(part)
                if value is None:
                    raise BadValue(MISSING)
                values.append(value)
            except OutOfRange as error:
                values.append(error.value)
                problems[name] = str(error)
            except BadValue as error:
                malformed = True
                problems[name] = str(error)
        return Answer(None if malformed else tuple(values), problems)

    def without_faults(self, raw: object) -> list[Value]:
        """Each output, or `None` for one that does not fit its declaration."""
        values: list[Value] = [None] * len(self.fields)
        with suppress(BadValue):
            for at, part in enumerate(self.parts(raw)):
                with suppress(BadValue):
                    values[at] = self._readers[at][1](part)
        return values

    def with_gaps(self, raw: object, names: Container[str]) -> tuple[Value, ...] | None:
        """The answer, with `None` for each missing number of the outputs in `names`.

        It is `None` itself if anything else is wrong, or if it gives no value at all.
        """
        values, given = [], 0
        try:
            for field, part in zip(self.fields, self.parts(raw), strict=True):
                kind = _without_range(field.type)
                may_lack = field.name in names and isinstance(item_of(kind), NumberType)
                if may_lack and isinstance(kind, SeqType):
                    items = items_of(plain(part), ordered=True)
                    value = None if items is None else tuple(map(reader(kind.item), items))
                    if value is None or kind.length not in (None, len(value)):
                        return None
                    given += sum(item is not None for item in value)
                elif (value := reader(kind)(part)) is not None:
                    given += 1
                elif not may_lack:
                    return None
                values.append(value)
        except BadValue:
            return None
        return tuple(values) if given else None

    def completed(self, raw: object, others: Mapping[str, object]) -> object:
        """The answer, with these values for the outputs that it lacks."""
        with suppress(BadValue):
            pairs = zip((field.name for field in self.fields), self.parts(raw), strict=True)
            return {name: others.get(name) if plain(v) is None else v for name, v in pairs}
        return raw

    def public(self, y: Sequence[Value], raw: object = None) -> Any:
        """y as users get it. `raw` is the answer that it came from, whose text stays as it came."""
        if raw is None and len(y) == 1:
            return unchanged(self.fields[0].type, y[0], None)
        parts = [None] * len(y) if raw is None else self.parts(raw)
        values = [unchanged(f.type, *pair) for f, *pair in zip(self.fields, y, parts, strict=True)]
        if len(values) == 1:
            return values[0]
        return {field.name: value for field, value in zip(self.fields, values, strict=True)}

    def length(self, raw: object, at: int) -> int | None:
        """How many items a malformed answer has for one of its outputs, if it has a list there."""
        with suppress(BadValue):
            part = untensor(self.parts(raw)[at])
            if isinstance(part, list | tuple) or (isinstance(part, np.ndarray) and part.ndim):
                return len(part)
        return None

    def parts(self, raw: Any) -> list[object]:
        """The value that the answer gives for each output, not yet read. Raises `BadValue`."""
        if len(self.fields) == 1:
            if type(raw) is str or type(raw) is int:
                return [raw]
            row = is_a(raw, "pandas", "Series") and self.fields[0].name in raw.index
            if not isinstance(raw, Mapping) and not row:
                return [raw]
        if isinstance(raw, str) and self.fields:
            raw = parsed_answer(raw)
        get = getter(raw, self.fields) if self.fields else lambda name: None
        return [get(field.name) for field in self.fields]


def unchanged(kind: Type, value: Value, raw: object) -> object:
    """The value as users get it, where that is exactly what was verified."""
    if value is None:
        return None
    if isinstance(kind, SetType | SeqType) and isinstance(kind.item, Labels):
        members = map(kind.item.members.__getitem__, value)
        return frozenset(members) if isinstance(kind, SetType) else list(members)
    if isinstance(value, Doubles):
        return value.array.tolist()
    if isinstance(kind, SeqType) and (kind.item == BOOL or is_int(kind.item)) and None not in value:
        return list(map(bool if kind.item == BOOL else int, value))
    if isinstance(kind, SeqType):
        listed = isinstance(raw, list | tuple | np.ndarray) and len(raw) == len(value)
        items: Any = raw if listed else [None] * len(value)
        return [unchanged(kind.item, *pair) for pair in zip(value, items, strict=True)]
    if isinstance(raw, str) and kind == TEXT and (raw == value or compose(raw) == value):
        return str.__str__(raw)
    shown = public(kind, value)
    if isinstance(kind, DecimalType):
        if isinstance(raw, Decimal) and raw.is_finite():
            return raw if raw == value else kind.exactly(value)
        return (
            shown
            if isinstance(shown, float) and as_printed(shown) == value
            else kind.exactly(value)
        )
    if isinstance(kind, NumberType) and isinstance(shown, float) and as_printed(shown) != value:
        return value  # No double prints as this number, and a near one might break a rule.
    return shown
