"""The usual spellings of a date, and of a date with a time. A date's only time is midnight."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_MONTHS = "january february march april may june july august september october november december"
_NUMBERS = {
    name: number for number, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])
} | {"sept": 9}
_MIDNIGHT = r"(?:(?:t|,? +|:)(?:0?0:00(?::00(?:[.,]0+)?)?(?: ?am)?|12:00(?::00)? ?am))?"
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?,? +)?"
_DAY, _WORD = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})\.?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_SPELLINGS = [
    re.compile(_WEEKDAY + pattern + _MIDNIGHT, re.ASCII)
    for pattern in (
        r"(?P<y>\d{4})(?P<s>[-/.])(?P<m>\d\d?|[a-z]{3,9})(?P=s)(?P<d>\d\d?)",
        r"(?P<y>[12]\d{3})(?P<m>\d\d)(?P<d>\d\d)",
        rf"(?P<a>\d\d?)(?P<s>[-/.]|\. )(?P<b>\d\d?)(?P=s){_YEAR}",
        rf"{_DAY}\.?[-/ ]?{_WORD},?[-/ ]?{_YEAR}",
        rf"{_WORD}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
    )
]
_TIME_STARTS = r"(?i)(?:t|,? +(?:at )?|:)[0-9]{1,2}:[0-9]{2}"
_TIME = (
    r"(?i)^[^0-9]+(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)? ?(?P<half>[ap]m)? ?"
    r"(?:(?P<utc>z|utc|gmt)|(?:utc|gmt)?(?P<offset>[+-][0-9]{2}(?::?[0-9]{2}|(?::[0-9]{2}){2})?))?$"
)
_WITHOUT_COLONS = r"^([0-9]{8}T[0-9]{2})([0-9]{2})([0-9]{2})"
# Spreadsheets end their century with 29 and POSIX with 68, so only the rest is agreed.
_DISPUTED = range(30, 69)
_AGREED_FROM = 1950


@dataclass(frozen=True)
class WrittenDate:
    """A date's year, month and day under each order that its spelling allows."""

    parts: dict[str | None, tuple[int, int, int]]  # `None` where the spelling shows the order.
    short: bool  # The year has two digits.

    def day(self, order: str | None, years_from: int | None = None) -> date | None:
        if (parts := self.parts.get(None) or self.parts.get(order)) is None:
            return None
        year, month, day = parts
        if self.short:
            first = years_from or _AGREED_FROM
            year = first + (year - first) % 100
        with suppress(ValueError):
            return date(year, month, day)
        return None

    def disputed(self, order: str | None) -> bool:
        day = self.day(order)
        return self.short and day is not None and day.year % 100 in _DISPUTED


@lru_cache(maxsize=1 << 15)
def _written_date(text: str) -> WrittenDate | None:
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            found = match.groupdict()
            year, short = int(found["y"]), len(found["y"]) == 2
            if "a" not in found:
                month = int(found["m"]) if found["m"].isdigit() else _NUMBERS.get(found["m"], 0)
                return WrittenDate({None: (year, month, int(found["d"]))}, short)
            first, second = int(found["a"]), int(found["b"])
            parts: dict[str | None, tuple[int, int, int]]
            parts = {"dmy": (year, second, first), "mdy": (year, first, second)}
            if short and len(found["a"]) == 2:
                parts["ymd"] = (first, second, year)
            return WrittenDate(parts, short)
    return None


def written_date(text: str) -> WrittenDate | None:
    return _written_date(text.lower()) if len(text) < 60 else None


def orders_shown(text: str) -> list[str]:
    """The orders of day, month and year that one cell allows, as keys to count it under.

    "either" allows both dmy and mdy, and "alike" is the same day in both. The "first" and "last"
    keys show how much the two ends of dates such as 24/03/01 vary.
    """
    if (found := written_date(text)) is None or None in found.parts:
        return []
    first, second = found.day("dmy"), found.day("mdy")
    shown = []
    if first and second:
        shown.append("alike" if first == second else "either")
    elif first or second:
        shown.append("dmy" if first else "mdy")
    if found.day("ymd"):
        year, _, day = found.parts["ymd"]
        shown += ["ymd", f"first {year}", f"last {day}"]
    return shown


def split_times(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """What may be each cell's date, and the time that follows it. A date alone is its midnight."""
    bare = texts.str.strip_chars()
    if bare.str.contains(_WITHOUT_COLONS).any():
        bare = bare.str.replace(_WITHOUT_COLONS, "${1}:${2}:${3}")
    starts = bare.str.find(_TIME_STARTS)
    return bare.str.slice(0, starts), bare.str.slice(starts).fill_null("T00:00")


def iso_times(times: pl.Series) -> pl.Series:
    """Each of those times as ISO 8601 writes it after a date, or null."""
    import polars as pl

    hour, half = pl.col("hour").cast(pl.Int32), pl.col("half").str.to_lowercase()
    by_halves = pl.when(hour.is_between(1, 12)).then(hour % 12 + 12 * (half == "pm"))
    offset = pl.when(pl.col("utc").is_null()).then("offset").otherwise(pl.lit("Z"))
    written = pl.concat_str(
        "T" + pl.when(half.is_null()).then(hour).otherwise(by_halves).cast(pl.String).str.zfill(2),
        ":" + pl.col("minute"),
        ":" + pl.col("second").fill_null("00"),
        ("." + pl.col("fraction")).fill_null(""),
        offset.fill_null(""),
    )
    distinct = times.unique()
    parts = distinct.str.extract_groups(_TIME).struct.unnest()
    return times.replace_strict(distinct, parts.select(written).to_series(), return_dtype=pl.String)
