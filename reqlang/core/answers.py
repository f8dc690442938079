"""One y: read from what a model answered, and handed back as users get it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from reqlang.data.foreign import is_a, untensor
from reqlang.data.records import getter
from reqlang.data.values import MISSING, BadValue, OutOfRange, public, reader
from reqlang.language.floats import as_printed
from reqlang.language.types import TEXT, Field, Labels, NumberType, SeqType, SetType, Type, Value
from reqlang_grammar import compose


class Answer(NamedTuple):
    """`y` is `None` if the answer is malformed. One outside its range has a `y` and `problems`."""

    y: tuple[Value, ...] | None
    problems: dict[str, str]


class Answers:
    def __init__(self, fields: Sequence[Field]) -> None:
        self.fields = tuple(fields)
        self._readers = [(field.name, reader(field.type)) for field in fields]

    def read(self, raw: object) -> Answer:
        try:
            parts = self._parts(raw)
        except BadValue as error:
            return Answer(None, {field.name: str(error) for field in self.fields})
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

    def public(self, y: Sequence[Value], raw: object = None) -> Any:
        """`raw` is the answer that `y` came from, whose text goes back exactly as it came."""
        if raw is None and len(y) == 1:
            return unchanged(self.fields[0].type, y[0], None)
        parts = [None] * len(y) if raw is None else self._parts(raw)
        values = [unchanged(f.type, *pair) for f, *pair in zip(self.fields, y, parts, strict=True)]
        if len(values) == 1:
            return values[0]
        return {field.name: value for field, value in zip(self.fields, values, strict=True)}

    def length(self, raw: object, at: int) -> int | None:
        """How many items a malformed answer has for one of its outputs, if it has a list there."""
        with suppress(BadValue):
            part = untensor(self._parts(raw)[at])
            if isinstance(part, list | tuple) or (isinstance(part, np.ndarray) and part.ndim):
                return len(part)
        return None

    def _parts(self, raw: Any) -> list[object]:
        if len(self.fields) == 1:
            if type(raw) is str or type(raw) is int:
                return [raw]
            row = is_a(raw, "pandas", "Series") and self.fields[0].name in raw.index
            if not isinstance(raw, Mapping) and not row:
                return [raw]
        get = getter(raw, self.fields) if self.fields else lambda name: None
        return [get(field.name) for field in self.fields]


def unchanged(kind: Type, value: Value, raw: object) -> object:
    """The value as users get it, where that is exactly what was verified."""
    if isinstance(kind, SetType | SeqType) and isinstance(kind.item, Labels):
        members = map(kind.item.members.__getitem__, value)
        return frozenset(members) if isinstance(kind, SetType) else list(members)
    if isinstance(kind, SeqType):
        listed = isinstance(raw, list | tuple | np.ndarray) and len(raw) == len(value)
        items: Any = raw if listed else [None] * len(value)
        return [unchanged(kind.item, *pair) for pair in zip(value, items, strict=True)]
    if isinstance(raw, str) and kind == TEXT and (raw == value or compose(raw) == value):
        return str.__str__(raw)
    shown = public(kind, value)
    if isinstance(kind, NumberType) and isinstance(shown, float) and as_printed(shown) != value:
        return value  # No double prints as this number, and a near one might break a rule.
    return shown
