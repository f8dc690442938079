"""Floats as the decimals that they print as."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reqlang_solvers.doubles import as_printed
from reqlang_solvers.lazy import cached_property

_POWERS = np.array([float(10**exponent) for exponent in range(23)])  # All that are exact.
_SHORT = 128  # Rules mostly read every item of a sequence that is no longer.
_BLOCK = 1 << 15


class Doubles(Sequence[int | Fraction]):
    """A long sequence of reals, equal to the tuple of their decimals, which is slow to make."""

    def __init__(self, array: NDArray[np.float64]) -> None:
        self.array = array

    @cached_property
    def decimals(self) -> tuple[int | Fraction, ...]:
        unit = 10 ** max(15 - len(str(int(np.abs(self.array).max(initial=0)))), 0)
        counts = np.rint(self.array * unit)
        if unit == 1 or (counts / unit != self.array).any():
            return tuple(map(as_printed, self.array.tolist()))
        # Each has at most 15 digits, and so prints as this decimal.
        whole = counts.astype(np.int64).tolist()
        return tuple([Fraction(count, unit) if count % unit else count // unit for count in whole])

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, at: Any) -> Any:
        if len(self.array) <= _SHORT or isinstance(at, slice):
            return self.decimals[at]
        return as_printed(self.array.item(at))

    def __iter__(self) -> Iterator[int | Fraction]:
        return iter(self.decimals)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Doubles):
            return bool(np.array_equal(self.array, other.array))
        return self.decimals == other

    def __hash__(self) -> int:
        return hash(len(self))  # So a cache may miss the equal tuple, which only costs time.


def least_double(bound: int | Fraction) -> float:
    """The smallest double that prints as `bound` or more."""
    try:
        double = float(bound)
    except OverflowError:
        return math.inf if bound > 0 else -math.inf
    return double if as_printed(double) >= bound else math.nextafter(double, math.inf)


def widen(values: NDArray[Any]) -> NDArray[Any]:
    """Doubles that print as these floats do. A cast would make 0.10000000149 of 0.1."""
    with np.errstate(all="ignore"):
        if values.dtype.itemsize == 8:
            return values.astype(np.float64, copy=False)
        wide = values.astype(np.float64)
        pending = np.isfinite(wide) & (wide != 0)
        if values.dtype.itemsize == 4:
            for start in range(0, len(wide), _BLOCK):
                block = slice(start, start + _BLOCK)
                _round_to_shortest(wide[block], pending[block])
    distinct, which = np.unique(values[pending], return_inverse=True)
    printed = [float(np.format_float_scientific(value, unique=True)) for value in distinct]
    wide[pending] = np.array(printed, dtype=np.float64)[which]
    return wide


def _round_to_shortest(wide: NDArray[Any], pending: NDArray[Any]) -> None:
    """Round each float32 to the fewest digits that give it back, and clear it from `pending`.

    Left pending are extremes, ties, and powers of two, whose neighbours are unevenly spaced.
    """
    size = np.abs(wide)
    pending &= (size > 2**24) | (np.rint(wide) != wide)
    rows = np.flatnonzero(pending & (size > 1e-13) & (size < 1e6) & (np.frexp(size)[0] != 0.5))
    exact = wide[rows]
    exponent = np.floor(np.log10(size[rows])).astype(np.intp)
    for digits in range(6, 10):  # Any shorter decimal is also found with six.
        scale = _POWERS[digits - 1 - exponent]
        scaled = exact * scale
        whole = np.rint(scaled)
        decimal = whole / scale
        fits = decimal.astype(np.float32) == exact
        sure = np.flatnonzero(fits & (np.abs(scaled - whole) < 0.4999))
        wide[rows[sure]] = decimal[sure]
        pending[rows[sure]] = False
        rest = np.flatnonzero(~fits)
        rows, exact, exponent = rows[rest], exact[rest], exponent[rest]
