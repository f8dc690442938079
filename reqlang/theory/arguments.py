"""The checks that every formula puts its arguments through."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Set
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reqlang.errors import DataError
from reqlang.wording import given

Floats = NDArray[np.float64]


def number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise DataError(f"`{name}` must be a number, not {type(value).__name__}")
    try:
        return float(value)
    except OverflowError:
        raise DataError(f"`{name}` is too large for a double") from None


def at_least(name: str, value: object, least: float) -> float:
    result = number(name, value)
    if not least <= result < math.inf:
        raise DataError(f"`{name}` must be finite and at least {least}, not {value}")
    return result


def positive(name: str, value: object) -> float:
    result = number(name, value)
    if not 0 < result < math.inf:
        raise DataError(f"`{name}` must be finite and above 0, not {value}")
    return result


def probability(name: str, value: object) -> float:
    result = number(name, value)
    if not 0 < result < 1:
        raise DataError(f"`{name}` must be above 0 and below 1, not {value}")
    return result


def count(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"`{name}` must be a whole number, at least {least}, not {value!r}")
    return int(value)


def floats(name: str, values: ArrayLike, axes: str | None, *, infinite: bool = False) -> Floats:
    """`axes` names the dimensions, as in "rows × labels". With None, any shape will do."""
    array = _numeric(name, values).astype(np.float64, copy=False)
    if axes is not None and (array.ndim != axes.count("×") + 1 or not array.size):
        raise DataError(f"`{name}` must be a non-empty array of {axes}, not of shape {array.shape}")
    refuse(name, array, np.isnan(array), "is not a number")
    if not infinite:
        refuse(name, array, np.isinf(array), "is not finite")
    return array


def flags(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> NDArray[np.bool_]:
    """Booleans of this shape, or else one for each of any number of rows."""
    array = _numeric(name, values)
    if shape is not None:
        require_shape(name, array, shape)
    elif array.ndim != 1 or not array.size:
        raise DataError(f"`{name}` must be a non-empty array of rows, not of shape {array.shape}")
    refuse(name, array, (array != 0) & (array != 1), "is neither true nor false")
    return array.astype(bool, copy=False)


def positions(name: str, values: ArrayLike, rows: int, columns: int) -> NDArray[np.intp]:
    array = _numeric(name, values)
    require_shape(name, array, (rows,))
    inside = (array >= 0) & (array < columns) & (array == np.floor(array))
    refuse(name, array, ~inside, f"is not a column's position, from 0 to {columns - 1}")
    return array.astype(np.intp, copy=False)


def rows(name: str, values: Any, *, empty: bool = False) -> list[Any]:
    """A list whose entries may differ in size."""
    listable = isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping | Set)
    if not listable or getattr(values, "ndim", 1) == 0:
        raise DataError(f"`{name}` must be a list, got {given(values)}")
    if not (found := list(values)) and not empty:
        raise DataError(f"`{name}` must be a non-empty list")
    return found


def require_shape(name: str, array: NDArray[Any], shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise DataError(f"`{name}` must have shape {shape}, not {array.shape}")


def refuse(name: str, array: NDArray[Any], wrong: NDArray[np.bool_], cause: str) -> None:
    """Name the first wrong entry, if there is one."""
    if wrong.any():
        place = tuple(np.argwhere(wrong)[0])
        index = f"[{', '.join(map(str, place))}]" if place else ""
        raise DataError(f"`{name}{index}` is {array[place]}, which {cause}")


def _numeric(name: str, values: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise DataError(f"`{name}` must be an array of numbers: {error}") from None
    if array.dtype == object and all(isinstance(item, Real | np.bool_) for item in array.flat):
        return array.astype(np.float64)  # As from a frame of mixed numeric columns.
    if array.dtype.kind not in "biuf":
        raise DataError(f"`{name}` must be an array of numbers, not of {array.dtype}")
    return array
