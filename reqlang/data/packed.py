"""NumPy arrays of numbers, bools and timestamps, read as a declared scalar type.

Each reader gives the values, and the rows that are valid (`None` for all of them).
"""

from __future__ import annotations

import datetime
import math
from typing import TypeAlias

import numpy as np

from reqlang.data.columns import Array, Mask, both
from reqlang.data.foreign import EPOCH, LAST_DAY
from reqlang.language.floats import least_double, widen
from reqlang.language.types import INT, BoolType, DateType, Labels, NumberType, Type

Checked: TypeAlias = tuple[Array, Mask | None]


class Oversized(Exception):
    """Some whole number needs more than a machine word."""


def read_packed(values: Array, kind: Type) -> Checked | None:
    """`None` if no value of this dtype is of that type."""
    numeric, timed = values.dtype.kind in "iuf", values.dtype.kind == "M"
    if isinstance(kind, BoolType) and not timed:
        if not numeric:
            return values, None
        ones = values == 1
        return ones, ones | (values == 0)
    if isinstance(kind, NumberType) and numeric:
        return _numbers(values, kind)
    if isinstance(kind, DateType) and timed:
        return _dates(values)
    if isinstance(kind, Labels) and kind.members:
        members = kind.members
        if kind.numeric and numeric:
            return _codes(_numbers(values, INT), list(map(int, members)))  # type: ignore[arg-type]
        if isinstance(members[0], datetime.date) and timed:
            return _codes(_dates(values), list(map(datetime.date.toordinal, members)))  # type: ignore[arg-type]
    return None


def _within(values: Array, low: float | None, high: float | None) -> Mask | None:
    """Most columns are clean, and a minimum costs less than a mask. NaN is never within."""
    valid = None
    if low is not None and not values.min().item() >= low:
        valid = values >= low
    if high is not None and not values.max().item() <= high:
        valid = both(valid, values <= high)
    return valid


def _numbers(values: Array, kind: NumberType) -> Checked:
    low, high = kind.low, kind.high
    if values.dtype.kind != "f":
        if values.dtype.kind == "u" and values.max() >= 2**63:
            raise Oversized
        values = values.astype(np.int64, copy=False)
        low, high = low and math.ceil(low), high and math.floor(high)
        return values, _within(values, low, high)  # type: ignore[arg-type]
    values = widen(values)
    largest = float(np.finfo(np.float64).max)
    least = -largest if low is None else max(-largest, least_double(low))
    most = largest if high is None else min(largest, -least_double(-high))
    valid = _within(values, least, most)
    if not kind.whole:
        return values, valid
    if valid is not None:
        values = np.where(valid, values, 0.0)
    if _within(values, -(2.0**53), 2.0**53) is not None:
        raise Oversized  # Beyond this a double prints as another integer than the one it holds.
    whole = values.astype(np.int64)
    return whole, both(valid, whole == values)


def _dates(values: Array) -> Checked:
    days = values.astype("M8[D]")
    ordinals = days.view(np.int64) + EPOCH
    return ordinals, both(days == values, _within(ordinals, 1, LAST_DAY))


def _codes(checked: Checked, members: list[int]) -> Checked:
    values, valid = checked
    if not -(2**63) <= min(members) <= max(members) < 2**63:
        raise Oversized
    first = members[0]
    if members == list(range(first, first + len(members))):
        return values - first, both(valid, _within(values, first, members[-1]))
    keys = np.array(members, dtype=np.int64)
    order = np.argsort(keys)
    codes = order[np.searchsorted(keys[order], values).clip(max=len(keys) - 1)]
    return codes, both(valid, keys[codes] == values)
