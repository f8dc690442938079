"""The values of a nested value's variables become that value again, as users get it."""

from __future__ import annotations

import copy
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any

import numpy as np

from reqlang.data.answers import unchanged
from reqlang.data.flatten import Keys, Reading, Tables, fields_of, list_of
from reqlang.data.foreign import attribute
from reqlang.data.tabular import is_keyed, open_frame
from reqlang.data.values import BadValue, composed, reader, show
from reqlang.language.program import Variable
from reqlang.language.shapes import (
    Items,
    Leaf,
    Maybe,
    Shape,
    given_row,
    leaves_of,
    route,
    table_keys,
    with_keys,
)
from reqlang.language.types import SeqType, SetType, Type, Value
from reqlang.wording import listed


class Rebuilder:
    """Builds nested values from the values of their variables."""

    def __init__(
        self, flat: Mapping[Variable, Value], tables: Tables, same: Container[Shape] = ()
    ) -> None:
        """`same` are the parts that are known to be as they came."""
        self._flat, self._tables, self._same = flat, tables, same

    @classmethod
    def of(cls, values: Mapping[Variable, Value]) -> Rebuilder:
        """A rebuilder for messages, which finds the keys of input tables among the values."""
        leaves = table_keys(variable for variable in values if variable.owner).items()
        held = ((name, leaf, values.get(leaf.variable)) for name, leaf in leaves)
        return cls(
            values, {name: Keys(leaf, keys) for name, leaf, keys in held if keys is not None}
        )

    def by_key(self, kind: Type, value: Value) -> tuple[Type, Value]:
        """A type and a value in which each row of an input table is its key, if that is known."""
        rows = given_row(kind)
        if rows is None or value is None or (keys := self._tables.get(rows.name)) is None:
            return kind, value
        if isinstance(kind, SetType | SeqType):
            return with_keys(kind), type(value)(map(keys.values.__getitem__, value))
        return rows.key, keys.values[value]

    def value(self, shape: Shape, at: int = 0, raw: Any = None) -> Any:
        """The shape's value at a position. Each unchanged part of `raw`, its source, is reused."""
        if shape in self._same:
            return raw
        match shape:
            case Leaf():
                return like(*self._leaf(shape, at), raw)
            case Maybe():
                place = self._held(shape.place, shape.many, at)
                return None if place < 0 else self.value(shape.value, place, raw)
        raw = None if raw is None else Reading().opened(raw)
        if isinstance(shape, Items):
            places = self._places(shape, at)
            old = [None] * len(places) if raw is None else _items_of(raw, shape)
            new = [self.value(shape.item, *pair) for pair in zip(places, old, strict=True)]
            if raw is not None and all(a is b for a, b in zip(old, new, strict=True)):
                return raw
            return tuple(new) if isinstance(raw, tuple) else new
        fields = {} if raw is None else fields_of(raw, shape.fields)
        values = {name: self.value(own, at, fields.get(name)) for name, own in shape.fields.items()}
        if raw is None:
            return values
        changes = {
            name: value
            for name, value in values.items()
            if value is not None and value is not fields.get(name)
        }
        return changed(raw, fields, changes, shape.fields) if changes else raw

    def shown(self, root: Shape, part: Leaf | Items) -> str:
        """A leaf's values or a sequence's lengths, in the lists that hold them."""

        def text(steps: list[Shape], at: int) -> str:
            shape, rest = steps[0], steps[1:]
            match shape:
                case Leaf():
                    return show(*self._leaf(shape, at))
                case Maybe():
                    place = self._held(shape.place, shape.many, at)
                    return "missing" if place < 0 else text(rest, place)
                case Items():
                    places = self._places(shape, at)
                    if not rest:
                        return str(len(places))
                    return f"[{listed(text(rest, place) for place in places) if places else ''}]"
            return text(rest, at)

        known = self._flat.get(next(leaves_of(part)).variable) is not None
        return text(route(root, part), 0) if known else "missing"

    def _leaf(self, leaf: Leaf, at: int) -> tuple[Type, Value]:
        return self.by_key(leaf.type, self._held(leaf.variable, leaf.many, at))

    def _held(self, variable: Variable, many: bool, at: int) -> Value:
        return self._flat[variable][at] if many else self._flat[variable]

    def _places(self, items: Items, at: int) -> range:
        if items.length is None:
            length = items.type.length or 0
            return range(at * length, (at + 1) * length)
        start = 0 if items.start is None else self._flat[items.start][at]
        return range(start, start + self._held(items.length, items.many, at))


def like(kind: Type, value: Value, raw: Any) -> object:
    """`raw` if it stands for the value, or else the value in the class of `raw`."""
    with suppress(BadValue):
        if raw is not None and reader(kind)(raw) == value:
            return raw
    if isinstance(kind, SeqType) and isinstance(raw, list | tuple) and len(raw) == len(value):
        items = [like(kind.item, *pair) for pair in zip(value, raw, strict=True)]
        return tuple(items) if isinstance(raw, tuple) else items
    if isinstance(kind, SetType) and type(raw) in (list, tuple, set):
        sample = next(iter(raw), None)
        return type(raw)(like(kind.item, member, sample) for member in sorted(value))
    if isinstance(raw, Enum):
        for member in type(raw):
            with suppress(BadValue):
                if reader(kind)(member) == value:
                    return member
    shown = unchanged(kind, value, raw)
    return value if type(raw) is int and type(shown) is float and type(value) is int else shown


def _items_of(raw: Any, items: Items) -> list[Any]:
    frame = open_frame(raw)
    return list_of(raw, items) if frame is None or frame.rows is None else frame.rows()


def changed(raw: Any, fields: dict[Any, Any], changes: dict[str, Any], names: Iterable[str]) -> Any:
    """A copy of the record in which these fields differ, and no other of `names` does.

    It is a `dict` if its own class cannot hold that, as where a field is a computed property.
    """
    if isinstance(raw, dict):
        clone = copy.copy(raw)
        clone.update({key: changes[own] for key in raw if (own := composed(key)) in changes})
        clone.update({name: value for name, value in changes.items() if name not in fields})
        return clone
    wanted = fields | changes
    if not is_keyed(raw) and not isinstance(raw, np.void):
        with suppress(AttributeError, TypeError, ValueError):
            clone = _copy_with(raw, changes)
            if all(attribute(clone, name) is wanted.get(name) for name in names):
                return clone
    return wanted


def _copy_with(raw: Any, changes: dict[str, Any]) -> Any:
    if hasattr(raw, "model_copy"):  # Pydantic's validators may be the very ones that are asking.
        return raw.model_copy(update=changes)
    if hasattr(raw, "_replace"):
        return raw._replace(**changes)
    clone = copy.copy(raw)
    for name, value in changes.items():
        object.__setattr__(clone, name, value)  # A dataclass may be frozen.
    return clone
