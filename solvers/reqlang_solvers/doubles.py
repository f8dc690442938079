"""Doubles as the decimals that they print as, which is what a rule sees of them."""

from __future__ import annotations

import math
import struct
import sys
from decimal import Decimal
from fractions import Fraction

from reqlang_solvers.terms import Exact, simplest

DIGITS = 15  # Any decimal this short is what its nearest double prints as.
TOLERANCE = Fraction(1, 10**6)  # Of a cost: relative, or absolute below 1.
SAFE_TOLERANCE = 0.9 * float(TOLERANCE)  # For a cost that was itself computed in doubles.


def as_printed(double: float) -> Exact:
    """The decimal that a finite double prints as."""
    # Up to 15 digits, only one decimal has a given nearest double.
    if -1e13 < double < 1e13 and (cents := round(double * 100)) / 100 == double:
        return Fraction(cents, 100) if cents % 100 else cents // 100
    numerator, denominator = Decimal(repr(double)).as_integer_ratio()
    return numerator if denominator == 1 else Fraction(numerator, denominator)


LARGEST = as_printed(sys.float_info.max)


def nearest(value: Exact) -> float:
    return float(max(-LARGEST, min(value, LARGEST)))


def is_double(value: Exact) -> bool:
    return as_printed(nearest(value)) == value


def around(value: Exact) -> list[Exact]:
    """The value if it is a double, or else the doubles on either side, the nearer one first."""
    double = nearest(value)
    first = as_printed(double)
    second = math.nextafter(double, math.inf if first < value else -math.inf)
    return [first] if first == value or math.isinf(second) else [first, as_printed(second)]


def rank(value: Exact) -> int:
    """The place in order of the least double that is at least the value, or of the largest."""
    double = nearest(max(around(value)))
    [bits] = struct.unpack("q", struct.pack("d", abs(double)))
    return int(-bits if double < 0 else bits)


def ranked(place: int) -> Exact:
    """The double whose `rank` this is."""
    [double] = struct.unpack("d", struct.pack("q", abs(place)))
    return as_printed(-double if place < 0 else double)


def size(value: Exact) -> Exact:
    """`abs`, whose result mypy cannot type for a union."""
    return -value if value < 0 else value


def power_below(number: Exact) -> Fraction:
    """The largest power of ten that is at most this positive number."""
    exponent = math.floor(math.log10(number.numerator) - math.log10(number.denominator))
    power = Fraction(10) ** exponent
    return power / 10 if power > number else power * 10 if power * 10 <= number else power


def shortest(low: Exact, high: Exact) -> Exact:
    """A decimal with the fewest digits from `low` to `high`, which is larger."""
    step = power_below(high - low)
    coarse = math.ceil(low / (10 * step)) * 10 * step
    return simplest(coarse if coarse <= high else round((low + high) / (2 * step)) * step)
