"""A column of text becomes timestamps, with no Python for each row.

Cells that differ only in their digits are read together, as a matrix of bytes. That is quicker
than Polars' parser, which also takes more than `TimestampType.read` does, such as a 60th second.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from reqlang.data.cells import Cells, Instants, Patched, not_null
from reqlang.data.columns import Array, Mask
from reqlang.language.types import TimestampType
from reqlang.language.zones import SECOND

if TYPE_CHECKING:
    import polars as pl

# These match a cell's layout, in which each digit is 0.
_DATES = {
    "ymd": "(?P<year>0000)-(?P<month>00)-(?P<day>00)",
    "dmy": "(?P<day>00?)(?P<mark>[-/.])(?P<month>00?)(?P=mark)(?P<year>0000)",
    "mdy": "(?P<month>00?)(?P<mark>[-/.])(?P<day>00?)(?P=mark)(?P<year>0000)",
}
_TIME = (
    r"[T ](?P<hour>00):(?P<minute>00)(:(?P<second>00)(\.(?P<fraction>0{1,6})0{0,3})?)?"
    r"(?P<offset>Z|(?P<sign>[+-])(?P<hours_ahead>00)(:?(?P<minutes_ahead>00))?)?"
)
_GREATEST = {"hour": 23, "minute": 59, "second": 59, "hours_ahead": 23, "minutes_ahead": 59}
_TO_LAYOUT = str.maketrans("123456789", "0" * 9)
_SAMPLE = 64  # The cells in which to look for the next layout.


def read_timestamps(
    texts: pl.Series,
    kind: TimestampType,
    read_others: Callable[[pl.Series], Cells],
    order: str = "ymd",
) -> Cells:
    """`read_others` gets the cells that are spelt in another way, or that are not valid."""
    instants, done = np.zeros(len(texts), dtype=np.int64), np.zeros(len(texts), dtype=bool)
    lengths = texts.str.len_bytes().fill_null(0).to_numpy()
    present = not_null(texts)
    left = np.arange(len(texts)) if present is None else np.flatnonzero(present)
    tried: set[str] = set()
    while layout := _next_layout(texts.gather(left[:: len(left) // _SAMPLE + 1]), order, tried):
        if len(left) == len(texts) and (lengths == layout.end()).all():
            instants, done = _parse(texts, layout, kind)
        else:
            rows = left[lengths[left] == layout.end()]
            instants[rows], done[rows] = _parse(texts.gather(rows), layout, kind)
        left = left[:0] if done.all() else left[~done[left]]
    base = Instants(instants.view("M8[us]"), None if done.all() else done)
    return Patched(base, left, read_others(texts.gather(left))) if len(left) else base


def _next_layout(texts: pl.Series, order: str, tried: set[str]) -> re.Match[str] | None:
    for text in texts.to_list():
        if (layout := text.translate(_TO_LAYOUT)) not in tried:
            tried.add(layout)
            for date in (_DATES["ymd"], _DATES[order]):
                if match := re.fullmatch(date + _TIME, layout):
                    return match
    return None


def _parse(texts: pl.Series, layout: re.Match[str], kind: TimestampType) -> tuple[Array, Mask]:
    """The instants, and which are valid. Every text is as long as the layout."""
    import polars as pl

    joined = texts.str.join("").cast(pl.Binary).item()
    digits = np.frombuffer(joined, dtype=np.uint8).reshape(len(texts), -1).T.copy()
    zeros = np.frombuffer(layout.string.encode(), dtype=np.uint8)[:, None]
    digits -= zeros
    valid: Mask = np.all(digits <= np.uint8(9) * (zeros == ord("0")), axis=0)

    def number(name: str) -> Array:
        total = np.zeros(len(texts) if layout[name] else 1, dtype=np.int32)
        for place in range(*layout.span(name)):
            total *= 10
            total += digits[place]
        if name in _GREATEST and layout[name]:
            np.logical_and(valid, total <= _GREATEST[name], out=valid)
        return total

    year, month, day = map(number, ("year", "month", "day"))
    valid &= (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1)
    months = (12 * (year - 1970) + month - 1) * valid
    first = months.min()
    starts = np.arange(first, months.max() + 2).astype("M8[M]").astype("M8[D]").view(np.int64)
    months = (months - first).astype(np.intp)
    valid &= day <= np.diff(starts).take(months)

    sign = -1 if layout["sign"] == "-" else 1
    ahead = sign * (60 * number("hours_ahead") + number("minutes_ahead"))
    clock = 3600 * number("hour") + 60 * (number("minute") - ahead) + number("second")
    counts = (86_400 * starts).take(months)
    counts += 86_400 * (day - 1) + clock
    counts *= SECOND
    if fraction := layout["fraction"]:
        counts += number("fraction") * 10 ** (6 - len(fraction))
    checked = (kind.read_utc if layout["offset"] else kind.read_array)(counts.view("M8[us]"))
    assert checked is not None
    return checked[0], reduce(np.logical_and, checked[1], valid)
