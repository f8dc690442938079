"""`timestamp` and `duration`. Both are stored as microseconds, a timestamp's since 1970 in UTC."""

from __future__ import annotations

import datetime
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from reqlang.language.types.base import Array, BadValue, Checked, Type, Value, within
from reqlang.language.zones import (
    DAY,
    HOUR,
    MICROSECOND,
    MINUTE,
    SECOND,
    UNIX_EPOCH,
    Zone,
    zone_named,
)
from reqlang.wording import given, numeral
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.terms import Extent

UNITS = {"days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": SECOND}

_FIRST = (datetime.datetime.min - UNIX_EPOCH) // MICROSECOND
_LAST = (datetime.datetime.max - UNIX_EPOCH) // MICROSECOND
_LONGEST = 2**63 - 1
_NUMPY_UNITS = {"W": 7 * DAY, "D": DAY, "h": HOUR, "m": MINUTE, "s": SECOND} | {
    unit: Fraction(1000) ** (1 - step)
    for step, unit in enumerate(("ms", "us", "ns", "ps", "fs", "as"))
}
_ISO_TIMESTAMP = re.compile(
    r"\d{4}-\d\d-\d\d"
    r"([T ]([01]\d|2[0-3]):\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d(:?[0-5]\d|(:[0-5]\d){2})?)?)?",
    re.ASCII,
)
_AMOUNT = r"\d{1,20}(?:[.,]\d{1,20})?"
_DURATIONS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        # ISO 8601, without years and months, which have no one length.
        rf"(?P<sign>[+-])?P(?!$)(?:(?P<W>{_AMOUNT})W)?(?:(?P<D>{_AMOUNT})D)?"
        rf"(?:T(?!$)(?:(?P<h>{_AMOUNT})H)?(?:(?P<m>{_AMOUNT})M)?(?:(?P<s>{_AMOUNT})S)?)?",
        # As Python and pandas print one. A sign before days is theirs alone.
        r"(?:(?P<D>-?\d{1,20}) days?,? \+?|(?P<sign>-))?"
        r"(?P<h>\d{1,20}):(?P<m>[0-5]\d):(?P<s>[0-5]\d(?:\.\d{1,20})?)",
        r"(?P<D>-?\d{1,20}) days?",
    )
]
_SUMS = "a timestamp minus a timestamp is a duration, and a duration such as `days(1)` adds to both"


@dataclass(frozen=True)
class TimestampType(Type):
    zone: Zone

    spelling = "timestamp"
    other_spellings = ("datetime", "timestamptz", "instant")
    literal_help = "a timestamp is written 2024-01-31T09:30:00, and `date(t)` is its date"
    sum_help = _SUMS
    can_be_key = True
    dtypes = "M"
    cell_option = "dates"
    example = UNIX_EPOCH.replace(tzinfo=datetime.UTC)
    storage_note = "Timestamps in {name} are microseconds since 1970-01-01T00:00:00Z."
    usual_values = tuple(
        tuple(range(19_723 * DAY, 19_723 * DAY + count * step, step))  # From 2024 on.
        for step, count in ((DAY, 31), (HOUR, 7 * 24), (DAY, 366))
    )

    @cached_property
    def ends(self) -> tuple[int, int]:
        """The years 1 to 9999, in UTC or in the zone, since data has both for "never"."""
        return _FIRST - max(self.zone.offset(_FIRST), 0), _LAST - min(self.zone.offset(_LAST), 0)

    @property
    def extent(self) -> Extent:
        return Extent(True, *self.ends)

    def plus(self, sign: str, other: Type) -> Type | None:
        if other == self:
            return DURATION if sign == "-" else None
        return self if isinstance(other, DurationType) else None

    def read(self, value: Any) -> int:
        count, ahead = _clock_and_offset(value)
        if ahead is not None or self.zone.is_utc:
            instant = count - (ahead or 0)
        else:
            instant = self._only_instant(count, value)
        if not self.ends[0] <= instant <= self.ends[1]:
            raise BadValue(f"expected a timestamp in the years 1 to 9999, got {given(value)}")
        return instant

    def _only_instant(self, local: int, value: object) -> int:
        instants = self.zone.instants(local)
        if not instants:
            raise BadValue(
                f"the local time {given(value)} does not exist in {self.zone.name}, "
                "where the clocks skip it"
            )
        if len(instants) > 1:
            first, second = map(self.show, instants)
            raise BadValue(
                f"the local time {given(value)} occurs twice in {self.zone.name}, "
                f"as {first} and as {second}"
            )
        return instants[0]

    def read_array(self, values: Array) -> Checked | None:
        if self.zone.is_utc:
            return self.read_utc(values)
        if (checked := _microseconds(values, _FIRST - DAY, _LAST + DAY)) is None:
            return None
        local, valid = checked
        for mask in valid:
            local = np.where(mask, local, 0)
        instants, once = self.zone.only_instants(local)
        return instants, [*valid, once, *within(instants, *self.ends)]

    def read_utc(self, values: Array) -> Checked | None:
        """`read_array` for times in UTC, whatever the file's zone."""
        return _microseconds(values, *self.ends)

    def public(self, value: Value) -> datetime.datetime:
        """In UTC, since Python compares and subtracts the times of other zones by the clock.

        A batch holds these too: NumPy's own have no zone, and would be read back as local times.
        """
        ahead = 0 if _FIRST <= value <= _LAST else self.zone.offset(value)
        return _moment(value, ahead)

    def show(self, value: Value) -> str:
        local = self.zone.offset(value)
        # A literal's offset has no seconds, and the zone's own time needs none.
        for ahead in (0, local) if local % MINUTE else (local, 0):
            if _FIRST <= value + ahead <= _LAST:
                moment = _moment(value, ahead)
                written = moment.replace(tzinfo=None) if ahead % MINUTE else moment
                return written.isoformat().replace("+00:00", "Z")
        return f"1970-01-01T00:00:00Z + {DURATION.show(value)}"

    def json_schema(self) -> dict[str, Any]:
        return {"type": "string", "format": "date-time"}


@dataclass(frozen=True)
class DurationType(Type):
    whole: bool = True  # In microseconds. One that a rule computes may be any fraction.

    spelling = "duration"
    other_spellings = ("timedelta", "interval", "timespan")
    literal_help = "a duration is written `hours(24)`, and `d / hours(1)` is a number"
    sum_help = _SUMS
    dtypes = "m"
    example = datetime.timedelta(0)
    storage_note = "Durations in {name} are microseconds."
    usual_values = tuple(
        tuple(range(0, count * step, step)) for step, count in ((DAY, 32), (HOUR, 73), (MINUTE, 61))
    )

    @property
    def extent(self) -> Extent:
        return Extent(self.whole, -_LONGEST, _LONGEST)

    def plus(self, sign: str, other: Type) -> Type | None:
        return DurationType(self.whole and other.whole) if isinstance(other, DurationType) else None

    def read(self, value: Any) -> int:
        count = None
        if isinstance(value, datetime.timedelta):
            count = value.days * DAY + value.seconds * SECOND + value.microseconds
        elif isinstance(value, np.timedelta64):
            count = _count(value)
        elif isinstance(value, str):
            count = _written_duration(value)
        if count is None:
            raise BadValue(f"expected a duration such as PT1H30M or 1:30:00, got {given(value)}")
        if abs(count) > _LONGEST:
            raise BadValue(f"expected a duration of at most 292,000 years, got {given(value)}")
        return count

    def read_array(self, values: Array) -> Checked | None:
        return _microseconds(values, -_LONGEST, _LONGEST)

    def public(self, value: Value) -> object:
        return math.floor(value) * MICROSECOND

    def public_array(self, values: Array) -> Array:
        return values.astype("m8[us]")

    def show(self, value: Value) -> str:
        parts, rest = [], abs(value)
        for unit, size in UNITS.items():
            count = Fraction(rest, size) if unit == "seconds" else rest // size
            rest -= count * size
            parts += [f"{unit}({numeral(count)})"] if count else []
        if value < 0:
            return "-" + " - ".join(parts)
        return " + ".join(parts) or "seconds(0)"

    def json_schema(self) -> dict[str, Any]:
        return {"type": "string", "format": "duration"}


def iso_duration(length: datetime.timedelta) -> str:
    """As JSON Schema's format has it, which skips no unit after the `T`."""
    size = abs(length)
    minutes, seconds = divmod(size.seconds, 60)
    fraction = f".{size.microseconds:06}".rstrip(".0")
    days = f"{size.days}D" if size.days else ""
    sign = "-" if length.days < 0 else ""
    return f"{sign}P{days}T{minutes // 60}H{minutes % 60}M{seconds}{fraction}S"


def _moment(instant: int, ahead: int) -> datetime.datetime:
    clock = UNIX_EPOCH + (instant + ahead) * MICROSECOND
    return clock.replace(tzinfo=datetime.timezone(ahead * MICROSECOND))


def _clock_and_offset(value: object) -> tuple[int, int | None]:
    """The time that a value shows, and its own offset if it has one. A date is its midnight."""
    moment = value
    if isinstance(value, str) and _ISO_TIMESTAMP.fullmatch(value):
        with suppress(ValueError):
            moment = datetime.datetime.fromisoformat(value)
    if isinstance(moment, datetime.datetime):
        if hasattr(moment, "to_datetime64"):  # pandas gives UTC, and has years that Python lacks.
            return _clock_and_offset(moment.to_datetime64())[0], 0 if moment.tzinfo else None
        ahead = moment.utcoffset()
        count = (moment.replace(tzinfo=None) - UNIX_EPOCH) // MICROSECOND
        return count, None if ahead is None else ahead // MICROSECOND
    if isinstance(moment, datetime.date):
        return (moment.toordinal() - UNIX_EPOCH.toordinal()) * DAY, None
    if isinstance(moment, np.datetime64) and (clock := _count(moment)) is not None:
        return clock, None
    raise BadValue(f"expected a timestamp such as 2024-01-31T09:30:00, got {given(value)}")


def _written_duration(text: str) -> int | None:
    for pattern in _DURATIONS:
        if match := pattern.fullmatch(text):
            parts = {unit: part for unit, part in match.groupdict().items() if part}
            sign = -1 if parts.pop("sign", "+") == "-" else 1
            total = sum(Fraction(n.replace(",", ".")) * _NUMPY_UNITS[u] for u, n in parts.items())
            return math.floor(sign * total)
    return None


def _tick(dtype: np.dtype[Any]) -> Fraction | None:
    """The microseconds in a NumPy type's unit. Months and years have no one length."""
    unit, multiple = np.datetime_data(dtype)
    return Fraction(_NUMPY_UNITS[unit] * multiple) if unit in _NUMPY_UNITS else None


def _count(value: np.datetime64[Any] | np.timedelta64[Any]) -> int | None:
    ticks, tick = int(value.astype(np.int64)), _tick(value.dtype)
    if tick is None and value.dtype.kind == "M" and abs(ticks) < 10**6:
        return _count(value.astype("M8[D]"))
    return None if tick is None else math.floor(ticks * tick)


def _microseconds(values: Array, low: int, high: int) -> Checked | None:
    """NumPy's own conversion overflows in silence."""
    tick = _tick(values.dtype)
    if tick is None or 1 not in (tick.numerator, tick.denominator) or not values.dtype.isnative:
        return None
    ticks = values.view(np.int64)
    first, last = math.ceil(low / tick), math.ceil((high + 1) / tick) - 1
    valid = within(ticks, max(first, -_LONGEST), min(last, _LONGEST))  # The least of all is NaT.
    if tick == 1:
        return ticks, valid
    return ticks * tick.numerator if tick > 1 else ticks // tick.denominator, valid


TIMESTAMP = TimestampType(zone_named("UTC"))
DURATION = DurationType()
