"""The scalar types that have a name of their own, one class each."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any

import numpy as np

from reqlang.language.floats import least_double, widen
from reqlang.language.types.base import (
    Array,
    BadValue,
    Checked,
    Number,
    OutOfRange,
    Storage,
    Type,
    Value,
    within,
)
from reqlang.language.types.times import DURATION, TIMESTAMP
from reqlang.wording import counted, given, numeral
from reqlang_grammar import compose
from reqlang_solvers.doubles import as_printed
from reqlang_solvers.terms import Extent, simplest

EPOCH = datetime.date(1970, 1, 1).toordinal()
LAST_DAY = datetime.date.max.toordinal()

MAX_EXPONENT = 100_000  # Writing out the twelve characters 1e9999999999 would take hours.
_LARGEST_DOUBLE = float(np.finfo(np.float64).max)
_BIT = re.compile(r"([01])([.,]0{1,2})?")
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "faux", "falso"), False),
}
_NUMERAL = re.compile(
    r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|nan|inf|infinity)", re.I | re.A
)
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_ISO_MIDNIGHT = re.compile(rf"({_ISO_DATE.pattern})[T ]00:00(:00(\.0+)?)?")


def exact(value: object) -> Number | None:
    """The number that one of Python's own values stands for, if it is a finite number."""
    if type(value) is int:
        return value
    if type(value) is float:
        if value.is_integer() and abs(value) <= 2**53:
            return int(value)
        return as_printed(value) if math.isfinite(value) else None
    if isinstance(value, Decimal) and value.is_finite():
        if value and abs(int(value.as_tuple().exponent)) > MAX_EXPONENT:
            raise BadValue(f"expected an exponent within ±{MAX_EXPONENT:,}, got {given(value)}")
        value = Fraction(value)
    if isinstance(value, Fraction):
        return simplest(value)
    return None


@dataclass(frozen=True)
class BoolType(Type):
    spelling = "bool"
    other_spellings = ("boolean",)
    literal_help = "a bool is `true` or `false`, without quotes"
    ordered = False
    repairable = True
    storage = Storage.TRUTH
    dtypes = "biuf"
    example = False

    def read(self, value: Any) -> bool:
        if isinstance(value, bool) or exact(value) in (0, 1):
            return bool(value)
        raise BadValue(f"expected true or false, got {given(value)}")

    def read_array(self, values: Array) -> Checked:
        if values.dtype == bool:
            return values, []
        ones = values == 1
        return ones, [ones | (values == 0)]

    def read_cell(self, text: str) -> object:
        return bit[1] == "1" if (bit := _BIT.fullmatch(text)) else _TRUTHS.get(text.lower(), text)

    def public_array(self, values: Array) -> Array:
        return values.copy()

    def json_schema(self) -> dict[str, Any]:
        return {"type": "boolean"}


@dataclass(frozen=True)
class NumberType(Type):
    whole: bool
    low: Number | None = None
    high: Number | None = None

    repairable = True
    dtypes = "iuf"
    cell_option = "decimal"

    @property
    def spelling(self) -> str:
        return "int" if self.whole else "real"

    @property
    def other_spellings(self) -> Sequence[str]:
        if self.whole:
            return "integer", "long"
        return "float", "double", "decimal", "number", "numeric"

    @property
    def noun(self) -> str:
        return "an int" if self.whole else super().noun

    @property
    def can_be_key(self) -> bool:
        return self.whole

    @property
    def example(self) -> object:
        return 0 if self.whole else 0.0

    @property
    def extent(self) -> Extent:
        return Extent(self.whole, self.low, self.high)

    def plus(self, sign: str, other: Type) -> Type | None:
        if not isinstance(other, NumberType):
            return None
        return INT if self.whole and other.whole else REAL

    def read(self, value: Any) -> Number:
        number = value if type(value) is int else exact(value)
        noun = "a whole number" if self.whole else "a number"
        if number is None or (self.whole and type(number) is not int):
            endless = isinstance(value, float | Decimal) and number is None
            raise BadValue(f"expected {'a finite number' if endless else noun}, got {given(value)}")
        low, high = self.low, self.high
        if (low is None or low <= number) and (high is None or number <= high):
            return number
        ends = "..".join("" if end is None else numeral(end) for end in (low, high))
        raise OutOfRange(f"expected {noun} in {ends}, got {numeral(number)}", number)

    def read_array(self, values: Array) -> Checked | None:
        low, high = self.low, self.high
        if values.dtype.kind != "f":
            if values.dtype.kind == "u" and values.max() >= 2**63:
                return None
            values = values.astype(np.int64, copy=False)
            first = None if low is None else math.ceil(low)
            return values, within(values, first, None if high is None else math.floor(high))
        values = widen(values)
        least = -_LARGEST_DOUBLE if low is None else max(-_LARGEST_DOUBLE, least_double(low))
        most = _LARGEST_DOUBLE if high is None else min(_LARGEST_DOUBLE, -least_double(-high))
        valid = within(values, least, most)
        if not self.whole:
            return values, valid
        for mask in valid:
            values = np.where(mask, values, 0.0)
        if within(values, -(2.0**53), 2.0**53):
            return None  # Beyond this a double prints as another integer than the one it holds.
        whole = values.astype(np.int64)
        return whole, [*valid, whole == values]

    def read_cell(self, text: str) -> object:
        if _NUMERAL.fullmatch(text):
            with suppress(InvalidOperation):
                return Decimal(text) if self.whole or self.places is not None else float(text)
        return text

    def public(self, value: Value) -> object:
        try:
            return int(value) if self.whole else float(value)
        except OverflowError:  # A number that no double holds stays exact.
            return value

    def public_array(self, values: Array) -> Array:
        with suppress(OverflowError):
            return values.astype(np.int64 if self.whole else np.float64)
        return super().public_array(values)

    def show(self, value: Value) -> str:
        return given(value)

    def json_schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = {"type": "integer" if self.whole or self.places == 0 else "number"}
        for word, end in (("minimum", self.low), ("maximum", self.high)):
            if end is not None:
                short = end.denominator > 1 and -(2**53) < end < 2**53
                schema[word] = float(end) if short else int(end)
        return schema


@dataclass(frozen=True)
class DecimalType(NumberType):
    """A real with at most `digits` decimal places. A number with more is out of its range."""

    digits: int = 0

    @property
    def spelling(self) -> str:
        return f"decimal({self.digits})"

    @property
    def places(self) -> int:
        return self.digits

    def read(self, value: Any) -> Number:
        number = super().read(value)
        if self.scale % number.denominator:
            expected = f"expected at most {counted(self.digits, 'decimal place')}"
            raise OutOfRange(f"{expected}, got {numeral(number)}", number)
        return number

    def read_array(self, values: Array) -> Checked | None:
        checked = super().read_array(values)
        if checked is None or values.dtype.kind != "f":
            return checked
        doubles, valid = checked
        with np.errstate(all="ignore"):
            steps = np.rint(doubles * self.scale)
        if (np.isfinite(doubles) & (np.abs(steps) >= 1e15)).any():
            return None  # A longer decimal need not be what its nearest double prints as.
        fits = steps / self.scale == doubles
        return doubles, valid if fits.all() else [*valid, fits]

    def json_schema(self) -> dict[str, Any]:
        """No `multipleOf`: validators divide doubles, and so find 0.07 no multiple of 0.01."""
        advice = {"description": f"At most {counted(self.digits, 'decimal place')}."}
        return super().json_schema() | (advice if self.digits else {})

    def exactly(self, value: Number) -> Decimal | Number:
        """With all of its places, and any more that it has. A fraction such as 1/3 stays one."""
        bottom = value.denominator
        twos = (bottom & -bottom).bit_length() - 1
        places = max(self.digits, twos, round(math.log(bottom >> twos, 5)))
        if (steps := value * 10**places).denominator > 1:
            return value
        sign, digits, _ = Decimal(steps.numerator).as_tuple()
        return Decimal((sign, digits, -places))


@dataclass(frozen=True)
class CountType(NumberType):
    """A length or a position within a nested value, whose shape a repair keeps."""

    repairable = False


@dataclass(frozen=True)
class TextType(Type):
    spelling = noun = "text"
    other_spellings = ("str", "string", "varchar")
    can_be_key = True
    storage = Storage.TEXT
    dtypes = ""
    textual = True
    example = ""

    def read(self, value: Any) -> str:
        if isinstance(value, str):
            return value if value.isascii() else compose(value)
        raise BadValue(f"expected text, got {given(value)}")


@dataclass(frozen=True)
class DateType(Type):
    spelling = "date"
    literal_help = "a date is written 2024-01-31, without quotes"
    sum_help = "a date minus a date is days, and a date plus or minus an int is a date"
    can_be_key = True
    dtypes = "M"
    cell_option = "dates"
    example = datetime.date.min
    extent = Extent(True, 1, LAST_DAY)
    storage_note = "Dates in {name} are numbers of days, where 1 is 0001-01-01."
    usual_values = (
        tuple(datetime.date(2024, 1, day).toordinal() for day in range(1, 32)),
        tuple(
            datetime.date(year, 1, 1).toordinal()
            for year in (*range(2025, 2051), *range(2023, 1949, -1))
        ),
    )

    def plus(self, sign: str, other: Type) -> Type | None:
        if other == self:
            return INT if sign == "-" else None
        return self if is_int(other) else None

    def read(self, value: Any) -> int:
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

    def read_array(self, values: Array) -> Checked:
        days = values.astype("M8[D]")
        ordinals = days.view(np.int64) + EPOCH
        return ordinals, [days == values, *within(ordinals, 1, LAST_DAY)]

    def read_cell(self, text: str) -> object:
        return midnight[1] if (midnight := _ISO_MIDNIGHT.fullmatch(text)) else text

    def public(self, value: Value) -> object:
        return datetime.date.fromordinal(value)

    def public_array(self, values: Array) -> Array:
        return (values.astype(np.int64) - EPOCH).astype("M8[D]")

    def show(self, value: Value) -> str:
        return super().show(value) if 1 <= value <= LAST_DAY else f"day {numeral(value)}"

    def json_schema(self) -> dict[str, Any]:
        return {"type": "string", "format": "date"}


def _is_midnight(moment: datetime.datetime) -> bool:
    # pandas' timestamps have nanoseconds, and years that no date has.
    on_time = moment.time() == datetime.time.min and not getattr(moment, "nanosecond", 0)
    return on_time and moment.tzinfo is None and 1 <= moment.year <= datetime.MAXYEAR


def is_int(kind: Type) -> bool:
    return isinstance(kind, NumberType) and kind.whole


def is_real(kind: Type) -> bool:
    return isinstance(kind, NumberType) and not kind.whole


BOOL = BoolType()
INT = NumberType(whole=True)
REAL = NumberType(whole=False)
COUNT = CountType(whole=True)
TEXT = TextType()
DATE = DateType()

SCALARS: list[Type] = [BOOL, INT, REAL, TEXT, DATE, TIMESTAMP, DURATION]
