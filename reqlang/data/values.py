"""One Python value, read as a declared type, and the way back.

This is the definition of what each type accepts. The readers of columns only do it faster.
"""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from reqlang.data.foreign import LAST_DAY, plain, series_items
from reqlang.language.floats import as_printed
from reqlang.language.types import (
    BoolType,
    DateType,
    EnumType,
    Labels,
    Member,
    Number,
    NumberType,
    RowType,
    SeqType,
    SetType,
    TextType,
    Type,
    Value,
)
from reqlang.wording import counted, given, listed, named, nearest, numeral, quoted
from reqlang_grammar import compose

Reader: TypeAlias = Callable[[object], Value]

MISSING = "a value is required, but it is missing"
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_MAX_EXPONENT = 100_000  # Writing out the twelve characters 1e9999999999 would take hours.


class BadValue(Exception):
    """A value does not fit its type. `str()` is a clause that says why."""


class OutOfRange(BadValue):
    """`value` is right but for a range: a number, or a set or sequence of numbers."""

    def __init__(self, message: str, value: Value = None) -> None:
        super().__init__(message)
        self.value = value


class _NoMember(BadValue):
    """Worded only when read, since the search for the nearest member is slow."""

    def __str__(self) -> str:
        kind, value = self.args
        if isinstance(kind, RowType):
            expected = f"a key of the table {named(kind.name)}"
        else:
            expected = f"one of {listed(map(_written, kind.members))}"
        meant = nearest(value, kind.members) if isinstance(value, str) else None
        hint = "" if meant is None else f" (did you mean {quoted(meant)}?)"
        return f"expected {expected}, got {given(value)}{hint}"


def reader(kind: Type) -> Reader:
    """A function that gives the value in reqlang's form, `None` if missing, or `BadValue`."""
    read = _reader(kind)

    def read_cell(value: object) -> Value:
        if isinstance(value, BadValue):
            raise BadValue(value)
        return read(value)

    return read_cell


def _reader(kind: Type) -> Reader:
    match kind:
        case BoolType():
            return _read_bool
        case NumberType():
            return _number_reader(kind)
        case TextType():
            return _read_text
        case DateType():
            return _read_date
        case EnumType() | RowType():
            return _label_reader(kind)
        case SetType() | SeqType():
            return _collection_reader(kind)


def _exact(value: object) -> Number | None:
    """The number that a plain value stands for, if it is a finite number."""
    if type(value) is int:
        return value
    if type(value) is float:
        if value.is_integer() and abs(value) <= 2**53:
            return int(value)
        return as_printed(value) if math.isfinite(value) else None
    if isinstance(value, Decimal) and value.is_finite():
        if value and abs(int(value.as_tuple().exponent)) > _MAX_EXPONENT:
            raise BadValue(f"expected an exponent within ±{_MAX_EXPONENT:,}, got {given(value)}")
        value = Fraction(value)
    if isinstance(value, Fraction):
        return value.numerator if value.denominator == 1 else value
    return None


def _read_bool(value: object) -> bool | None:
    value = plain(value)
    if value is None or isinstance(value, bool):
        return value
    if _exact(value) in (0, 1):
        return bool(value)
    raise BadValue(f"expected true or false, got {given(value)}")


def _number_reader(kind: NumberType) -> Reader:
    whole, low, high = kind.whole, kind.low, kind.high
    noun = "a whole number" if whole else "a number"

    def read(value: Any) -> Number | None:
        number: Number | None = value
        if type(value) is not int:
            if (value := plain(value)) is None:
                return None
            number = _exact(value)
            if number is None or (whole and type(number) is not int):
                endless = isinstance(value, float | Decimal) and number is None
                expected = "a finite number" if endless else noun
                raise BadValue(f"expected {expected}, got {given(value)}")
        assert number is not None
        if (low is None or low <= number) and (high is None or number <= high):
            return number
        ends = "..".join("" if end is None else numeral(end) for end in (low, high))
        raise OutOfRange(f"expected {noun} in {ends}, got {numeral(number)}", number)

    return read


def _read_text(value: object) -> str | None:
    if type(value) is not str and (value := plain(value)) is None:
        return None
    if isinstance(value, str):
        return value if value.isascii() else compose(value)
    raise BadValue(f"expected text, got {given(value)}")


def _read_date(value: object) -> int | None:
    value = plain(value)
    if value is None:
        return None
    if isinstance(value, datetime.datetime | np.datetime64):
        if isinstance(value, datetime.datetime) and _is_midnight(value):
            return datetime.date(value.year, value.month, value.day).toordinal()
        raise BadValue(f"expected a date, or midnight with no time zone, got {given(value)}")
    if isinstance(value, datetime.date):
        return value.toordinal()
    if isinstance(value, str) and _ISO_DATE.fullmatch(value):
        with suppress(ValueError):
            return datetime.date.fromisoformat(value).toordinal()
    raise BadValue(f"expected a date as YYYY-MM-DD, got {given(value)}")


def _is_midnight(moment: datetime.datetime) -> bool:
    # pandas' timestamps have nanoseconds, and years that no date has.
    exact = moment.time() == datetime.time.min and not getattr(moment, "nanosecond", 0)
    return exact and moment.tzinfo is None and 1 <= moment.year <= datetime.MAXYEAR


def _label_reader(kind: Labels) -> Reader:
    codes: dict[Any, int] = kind.codes
    dated = bool(kind.members) and isinstance(kind.members[0], datetime.date)

    def read(value: object) -> int | None:
        if (type(value) is str or type(value) is int) and value in codes:
            return codes[value]
        if (value := plain(value)) is None:
            return None
        member: object
        if dated:
            member = public(DateType(), _read_date(value))
        else:
            member = _read_text(value) if isinstance(value, str) else _exact(value)
        if member in codes:
            return codes[member]
        raise _NoMember(kind, value)

    return read


def items_of(value: Any, *, ordered: bool) -> Iterable[object] | None:
    """The items of a plain value, or `None` if it is no collection of that sort."""
    if isinstance(value, str | bytes | bytearray | Mapping) or (ordered and isinstance(value, Set)):
        return None
    if hasattr(value, "__array__") and not isinstance(value, np.ndarray):
        value = series_items(value)
    if isinstance(value, np.ndarray):
        return value if value.ndim == 1 else None
    return value if isinstance(value, Iterable) else None


def _collection_reader(kind: SetType | SeqType) -> Reader:
    read_item = reader(kind.item)
    ordered = isinstance(kind, SeqType)
    length = kind.length if isinstance(kind, SeqType) else None
    gather = tuple if ordered else frozenset

    def read(value: object) -> Value:
        if type(value) is not list and (value := plain(value)) is None:
            return None
        items = value if type(value) is list else items_of(value, ordered=ordered)
        if items is None:
            raise BadValue(f"expected a {'sequence' if ordered else 'set'}, got {given(value)}")
        values: list[Value] = []
        outside = None
        for item in items:
            try:
                values.append(read_item(item))
            except OutOfRange as error:
                outside = outside or f"{_item(len(values), ordered)}: {error}"
                values.append(error.value)
            except BadValue as error:
                raise _BadItem(_item(len(values), ordered), error) from None
            if values[-1] is None:
                raise BadValue(f"{_item(len(values) - 1, ordered)} is missing")
        if length is not None and len(values) != length:
            raise BadValue(f"expected {counted(length, 'item')}, got {len(values):,}")
        if outside:
            raise OutOfRange(outside, gather(values))
        return gather(values)

    return read


class _BadItem(BadValue):
    def __str__(self) -> str:
        return ": ".join(map(str, self.args))


def _item(position: int, ordered: bool) -> str:
    return f"the item at position {position}" if ordered else "a member"


def public(kind: Type, value: Value) -> object:
    """The value as users get it."""
    if value is None:
        return None
    match kind:
        case NumberType(whole=False):
            with suppress(OverflowError):  # A number that no double holds stays exact.
                return float(value)
        case NumberType():
            return int(value)
        case DateType():
            return datetime.date.fromordinal(value)
        case EnumType() | RowType():
            return kind.members[value]
        case SetType(item):
            return frozenset(public(item, member) for member in value)
        case SeqType(item):
            return [public(item, member) for member in value]
    return value


def show(kind: Type, value: Value) -> str:
    """The value as a rule file would write it, cut short if it is long."""
    if value is None:
        return "missing"
    match kind:
        case DateType():
            return str(public(kind, value)) if 1 <= value <= LAST_DAY else f"day {numeral(value)}"
        case EnumType() | RowType():
            return _written(kind.members[value]) if kind.members else f"row {value}"
        case SetType(item):
            return "{" + listed(show(item, member) for member in sorted(value)) + "}"
        case SeqType(item):
            return "[" + listed(show(item, member) for member in value) + "]"
    return given(value)


def _written(member: Member) -> str:
    bare = isinstance(member, str) and member.isidentifier() and member.isprintable()
    ambiguous = member in ("true", "false", "missing")
    return str(member) if bare and not ambiguous and len(str(member)) < 60 else given(member)
