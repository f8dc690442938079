"""Doubles with a bound on their distance from the exact numbers.

Overflow leaves an error that is infinite or NaN. Every test here asks whether a gap exceeds the
error, so such a row is never sure.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from reqlang.data.columns import Array, Mask, Rows
from reqlang.evaluate.ratios import Ratio

_ROUNDING = 2.0**-51  # Four roundings of a result.
_SLACK = 1 + 2.0**-48  # The error is itself computed in doubles.
_UNDERFLOW = 1e-300


@dataclass(slots=True, eq=False)
class Estimate:
    middle: Array
    error: Array

    def __len__(self) -> int:
        return len(self.middle)

    def __getitem__(self, rows: Rows) -> Estimate:
        return Estimate(self.middle[rows], self.error[rows])


def rounded(middle: Array, inherited: Array | None = None) -> Estimate:
    """A result that was just rounded, with the error that its operands pass on."""
    error = np.abs(middle)
    error *= _ROUNDING
    error += _UNDERFLOW
    if inherited is not None:
        error += inherited
        error *= _SLACK
    return Estimate(middle, error)


def nearest_double(top: int, bottom: int) -> float:
    try:
        return top / bottom
    except OverflowError:
        return math.inf if top > 0 else -math.inf


def of_ratio(ratio: Ratio) -> Estimate:
    if ratio.top.dtype == object or ratio.bottom.dtype == object:
        quotients = np.frompyfunc(nearest_double, 2, 1)(ratio.top, ratio.bottom)
        return rounded(np.asarray(quotients, dtype=np.float64))
    return rounded(ratio.top / ratio.bottom)


def add(a: Estimate, b: Estimate, operation: np.ufunc = np.add) -> Estimate:
    return rounded(operation(a.middle, b.middle), a.error + b.error)


def multiply(a: Estimate, b: Estimate) -> Estimate:
    inherited = np.abs(a.middle) * b.error + (np.abs(b.middle) + b.error) * a.error
    return rounded(a.middle * b.middle, inherited)


def invert(a: Estimate) -> Estimate:
    middle = 1 / a.middle
    relative = a.error / np.abs(a.middle)
    return rounded(middle, np.where(relative < 0.5, 2 * relative * np.abs(middle), np.inf))


def floor(a: Estimate) -> tuple[Array, Mask]:
    """The floors, and the rows in doubt, which hold 0."""
    # Twice the error also covers the rounding of the ends, and rules out any double past 2**51.
    low, high = np.floor(a.middle - 2 * a.error), np.floor(a.middle + 2 * a.error)
    doubt = ~(high - low == 0)
    low[doubt] = 0
    return low.astype(np.int64), doubt


def modulo(a: Estimate, b: Estimate) -> Estimate:
    quotient, doubt = floor(multiply(a, invert(b)))
    remainder = add(a, multiply(b, rounded(quotient.astype(np.float64))), np.subtract)
    remainder.error[doubt] = np.inf
    return remainder


def sign_in_doubt(a: Estimate) -> Mask:
    doubt: Mask = ~(np.abs(a.middle) > a.error)
    return doubt


def sum_segments(a: Estimate, starts: Array, longest: int) -> Estimate:
    each = a.error + np.abs(a.middle) * (longest * _ROUNDING)
    inherited = np.add.reduceat(each, starts) * (1 + longest * _ROUNDING)
    return rounded(np.add.reduceat(a.middle, starts), inherited)
