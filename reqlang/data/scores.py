"""A model's scores or probabilities, as an array of real numbers."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from reqlang.data import forks
from reqlang.data.columns import Array
from reqlang.data.foreign import is_a, plain, untensor
from reqlang.errors import DataError
from reqlang.wording import given


def score_array(scores: Any, what: str) -> Array:
    """Floats or integers as they came. `what` is the argument's name."""
    scores = untensor(scores)
    if is_a(scores, "polars", "DataFrame") and not forks.polars_can_query():
        scores = np.array([column.to_numpy() for column in scores]).T
    if isinstance(scores, list | tuple) and scores and untensor(scores[0]) is not scores[0]:
        scores = [untensor(row) for row in scores]
    if isinstance(scores, np.ma.MaskedArray):
        scores = np.ma.filled(scores.astype(float), np.nan)
    try:
        array = np.asarray(scores)
    except ValueError:
        raise DataError(f"`{what}` has rows of different lengths{_odd_row(scores)}") from None
    if array.dtype.kind in "fiu":
        return array
    if array.dtype.kind == "b":
        return array.astype(np.int8)
    cells = [plain(cell) for cell in np.asarray(scores, dtype=object).ravel()]
    for cell in cells:
        if cell is not None and not isinstance(cell, numbers.Real | Decimal):
            raise DataError(f"`{what}` must hold numbers, got {given(cell)}")
    return np.array([_double(cell) for cell in cells]).reshape(array.shape)


def check_scores(array: Array, what: str, row_of: Callable[[int], int] | None) -> None:
    """Refuse NaN, and for `probs` anything outside [0, 1]. `row_of` tells a line's row."""
    if not array.size:
        return
    low = (array.astype(np.float32) if array.dtype == np.float16 else array).min()  # NaN if any is.
    if low == low and (what != "probs" or (low >= 0 and array.max() <= 1)):
        return
    bad = (array != array) if what != "probs" else ~((array >= 0) & (array <= 1))
    first = np.unravel_index(np.argmax(bad), array.shape)
    place = "" if row_of is None else f" in row {row_of(int(first[0]))}"
    expected = "probabilities from 0 to 1" if what == "probs" else "numbers"
    found = "NaN" if array[first] != array[first] else array[first]
    raise DataError(f"`{what}` has {found}{place}: expected {expected}")


def _double(number: Any) -> float:
    try:
        return np.nan if number is None else float(number)
    except OverflowError:
        return np.inf if number > 0 else -np.inf


def _odd_row(rows: Any) -> str:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    odd = next((row for row, length in enumerate(lengths) if length != lengths[0]), None)
    return "" if odd is None else f": row {odd} has {lengths[odd]}, and row 0 has {lengths[0]}"
