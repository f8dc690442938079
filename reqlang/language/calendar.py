"""The calendar's functions, on days as a `date` stores them and on local microseconds.

They use only sums, `abs`, and `*`, `//` and `%` by constants. So one definition serves an int, an
array and a solver's term, also outside the years 1 to 9999.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from reqlang.language.functions import Function
from reqlang.language.types import Value
from reqlang.language.types.scalars import EPOCH
from reqlang.language.zones import DAY, HOUR, MINUTE, Zone

_MARCH_FIRST = -305  # Of the year 0. Years that start in March end with their leap day.


@dataclass(frozen=True, eq=False)
class CalendarFunction(Function):
    limit: int = 2**40  # With arguments below this, nothing overflows int64.


@dataclass(frozen=True, eq=False, kw_only=True)
class ZoneOffset(Function):
    zone: Zone
    limit: int = 2**62


@cache
def offset_in(zone: Zone) -> ZoneOffset:
    return ZoneOffset("offset", zone.offset, zone=zone)


def _months(day: Value) -> Value:
    """The whole months since March of the year 0."""
    quarters = 4 * (day - _MARCH_FIRST) + 3  # A century has 146,097 quarters of a day.
    centuries, in_century = quarters // 146_097, quarters % 146_097 // 4 * 4 + 3
    years, in_year = in_century // 1461, in_century % 1461 // 4
    return 1200 * centuries + 12 * years + (5 * in_year + 2) // 153


def _first_day(months: Value) -> Value:
    """Of the month that `_months` counts."""
    years, month = months // 12, months % 12
    leap_days = years // 4 - years // 100 + years // 400
    return 365 * years + leap_days + (153 * month + 2) // 5 + _MARCH_FIRST


def _year(day: Value) -> Value:
    return (_months(day) + 2) // 12


def _add_months(day: Value, count: Value) -> Value:
    months = _months(day)
    same = _first_day(months + count) + day - _first_day(months)
    last = _first_day(months + count + 1) - 1
    return (same + last - abs(same - last)) // 2  # The earlier of the two.


def _years_between(first: Value, second: Value) -> Value:
    years = _year(second) - _year(first)
    # Both days are in one year, so this takes 1 away just if the anniversary is still to come.
    return years + (second - _add_months(first, 12 * years)) // 366


DATE_OF = CalendarFunction("date", lambda local: local // DAY + EPOCH, limit=2**63)
HOUR_OF = CalendarFunction("hour", lambda local: local // HOUR % 24, limit=2**63)
MINUTE_OF = CalendarFunction("minute", lambda local: local // MINUTE % 60, limit=2**63)
YEAR = CalendarFunction("year", _year)
MONTH = CalendarFunction("month", lambda day: (_months(day) + 2) % 12 + 1)
DAY_OF_MONTH = CalendarFunction("day", lambda day: day - _first_day(_months(day)) + 1)
WEEKDAY = CalendarFunction("weekday", lambda day: (day - 1) % 7 + 1)
ADD_MONTHS = CalendarFunction("add_months", _add_months)
YEARS_BETWEEN = CalendarFunction("years_between", _years_between)
