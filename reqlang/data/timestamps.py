"""A column of ISO 8601 text becomes timestamps, with no Python for each row."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from reqlang.data.cells import Cells, Instants, Patched, not_null
from reqlang.data.columns import Array, Mask, both
from reqlang.language.types import TimestampType

if TYPE_CHECKING:
    import polars as pl

# Polars takes more than `TimestampType.read` does, such as a 60th second, so it gets only these.
_DATE = "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}"
_HOUR, _MINUTE = "(?:[01][0-9]|2[0-3])", "[0-5][0-9]"
_CLOCKS = {
    f"{_HOUR}:{_MINUTE}:{_MINUTE}": "%H:%M:%S",
    rf"{_HOUR}:{_MINUTE}:{_MINUTE}\.[0-9]{{3}}": "%H:%M:%S.%3f",
    rf"{_HOUR}:{_MINUTE}:{_MINUTE}\.[0-9]{{6}}": "%H:%M:%S.%6f",
    rf"{_HOUR}:{_MINUTE}:{_MINUTE}\.[0-9]{{1,9}}": "%H:%M:%S%.f",
    f"{_HOUR}:{_MINUTE}": "%H:%M",
}
_OFFSETS = {"": "", "Z": "Z", f"[+-]{_HOUR}(?::?{_MINUTE})?": "%#z"}
_FORMATS = {
    f"^{_DATE}{gap}{clock}{offset}$": f"%Y-%m-%d{gap}{clock_format}{offset_format}"
    for gap in "T "
    for clock, clock_format in _CLOCKS.items()
    for offset, offset_format in _OFFSETS.items()
}
_GLANCE = 64


def read_timestamps(
    texts: pl.Series, kind: TimestampType, read_others: Callable[[pl.Series], Cells]
) -> Cells:
    """`read_others` gets the cells that are spelt in another way, or that are not valid."""
    instants, done = np.zeros(len(texts), dtype=np.int64), np.zeros(len(texts), dtype=bool)
    rows, left = np.arange(len(texts)), texts
    tried: set[str] = set()
    while pattern := _next_pattern(left, tried):
        tried.add(pattern)
        fits = left.str.contains(pattern).fill_null(False)
        if fits.all() and left is texts:
            instants, done = _parse(texts, _FORMATS[pattern], kind)
            break
        mask = fits.to_numpy()
        instants[rows[mask]], done[rows[mask]] = _parse(left.filter(fits), _FORMATS[pattern], kind)
        rows, left = rows[~mask], left.filter(~fits)
    base = Instants(instants.view("M8[us]"), None if done.all() else done)
    others = np.flatnonzero(both(~done, not_null(texts)))
    return Patched(base, others, read_others(texts.gather(others))) if len(others) else base


def _next_pattern(texts: pl.Series, tried: set[str]) -> str | None:
    filled = texts.drop_nulls()
    for text in filled.gather_every(len(filled) // _GLANCE + 1):
        for pattern in _FORMATS if re.match(_DATE, text) else ():
            if pattern not in tried and re.fullmatch(pattern, text):
                return pattern
    return None


def _parse(texts: pl.Series, spelling: str, kind: TimestampType) -> tuple[Array, Mask]:
    parsed = texts.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    read = kind.read_utc if spelling.endswith(("Z", "z")) else kind.read_array
    checked = read(parsed.to_physical().fill_null(0).to_numpy().view("M8[us]"))
    assert checked is not None
    return checked[0], reduce(np.logical_and, checked[1], parsed.is_not_null().to_numpy())
