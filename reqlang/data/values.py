"""One Python value, read as a declared type, and the way back.

Each type defines what it accepts. This adds what all share: missing values, other libraries'
scalars, and collections.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Set
from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from reqlang.data.foreign import plain, series_items
from reqlang.language.floats import Doubles
from reqlang.language.types import (
    BoolType,
    Labels,
    NumberType,
    SeqType,
    SetType,
    Type,
    Value,
    is_real,
)
from reqlang.language.types.base import BadValue as BadValue
from reqlang.language.types.base import OutOfRange as OutOfRange
from reqlang.wording import given
from reqlang_grammar import compose

Reader: TypeAlias = Callable[[object], Value]

MISSING = "a value is required, but it is missing"
_PLAIN = frozenset([str, int, bool, list])  # Never missing, and no other library's.
_LONG = 48  # So many numbers are quicker to read as an array.


def reader(kind: Type) -> Reader:
    """A function that reads a value as this type, or `None` if missing. It raises `BadValue`."""
    read_plain = _plain_reader(kind)

    def read(value: object) -> Value:
        if type(value) not in _PLAIN:
            if isinstance(value, BadValue):  # A cell that already says what is wrong with it.
                raise BadValue(value)
            if isinstance(value, Enum) and isinstance(kind, Labels):
                value = _member(value, kind)
            if (value := plain(value)) is None:
                return None
        return read_plain(value)

    return read


def public(kind: Type, value: Value) -> object:
    """The value as users get it."""
    return None if value is None else kind.public(value)


def show(kind: Type, value: Value) -> str:
    """The value as a rule file would write it, cut short if it is long."""
    return "missing" if value is None else kind.show(value)


def items_of(value: Any, *, ordered: bool) -> Iterable[object] | None:
    """The items of a plain value, or `None` if it is no collection of that sort."""
    if isinstance(value, str | bytes | bytearray | Mapping) or (ordered and isinstance(value, Set)):
        return None
    if hasattr(value, "__array__") and not isinstance(value, np.ndarray):
        value = series_items(value)
    if isinstance(value, np.ndarray):
        return value if value.ndim == 1 else None
    return value if isinstance(value, Iterable) else None


def composed(name: object) -> object:
    """A column's name in NFC, so that names which look the same are the same."""
    return compose(name) if isinstance(name, str) and not name.isascii() else name


def folded(name: str) -> str:
    """A name without its case, and with spaces, dots and underscores all alike."""
    return re.sub(r"[\s._]+", "_", str(composed(name)).strip().casefold())


def _member(value: Enum, kind: Labels) -> object:
    """A Python `Enum` stands for its value, or for its name where only that is a member."""
    held = value.value
    by_name = value.name in kind.codes and not (isinstance(held, str) and held in kind.codes)
    return value.name if by_name else held


def _plain_reader(kind: Type) -> Reader:
    if not isinstance(kind, SetType | SeqType):
        return kind.read
    read_item, read_plain = reader(kind.item), _plain_reader(kind.item)
    ordered = isinstance(kind, SeqType)
    least, most = kind.bounds if isinstance(kind, SeqType) else (0, np.inf)
    gather = tuple if ordered else frozenset

    def read(value: object) -> Value:
        items = value if type(value) is list else items_of(value, ordered=ordered)
        if items is None:
            raise BadValue(f"expected a {'sequence' if ordered else 'set'}, got {given(value)}")
        if ordered and (numbers := long_numbers(kind.item, items, least, most)) is not None:
            return numbers
        values: list[Value] = []
        outside = None
        for item in items:
            try:
                values.append(read_plain(item) if type(item) in _PLAIN else read_item(item))
            except OutOfRange as error:
                outside = outside or f"{_item(len(values), ordered)}: {error}"
                values.append(error.value)
            except BadValue as error:
                raise _BadItem(_item(len(values), ordered), error) from None
            if values[-1] is None:
                raise BadValue(f"{_item(len(values) - 1, ordered)} is missing")
        if not least <= len(values) <= most and isinstance(kind, SeqType):
            raise BadValue(f"expected {kind.expected}, got {len(values):,}")
        if outside:
            raise OutOfRange(outside, gather(values))
        return gather(values)

    return read


def long_numbers(kind: Type, items: Any, least: int, most: float) -> Value:
    """A long list of numbers, read as one array. `None` if it must be read item by item."""
    if type(items) not in (list, tuple, np.ndarray) or len(items) < _LONG:
        return None
    if not least <= len(items) <= most or not isinstance(kind, NumberType | BoolType):
        return None
    if type(items) is not np.ndarray and not (is_real(kind) and {*map(type, items)} == {float}):
        return None
    array = np.array(items)
    checked = kind.read_array(array) if array.dtype.kind in kind.dtypes else None
    if checked is None:
        return None
    if not all(mask.all() for mask in checked[1]):
        if is_real(kind) and array.dtype == np.float64 and np.isfinite(array).all():
            first = int(np.all(checked[1], axis=0).argmin())
            try:
                kind.read(array.item(first))
            except OutOfRange as error:
                raise OutOfRange(f"{_item(first, True)}: {error}", Doubles(array)) from None
        return None
    return Doubles(checked[0]) if checked[0].dtype.kind == "f" else tuple(checked[0].tolist())


class _BadItem(BadValue):
    def __str__(self) -> str:
        return ": ".join(map(str, self.args))


def _item(position: int, ordered: bool) -> str:
    return f"the item at position {position}" if ordered else "a member"
