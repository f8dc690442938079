"""Exact numbers as arrays of numerators and denominators.

Bounds on both prove that int64 is enough. Where they do not, an operation moves to Python's
integers if it is given `widen`, and raises `TooWide` if not.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np

from reqlang.data.columns import Array, Mask, Rows
from reqlang.language.types import Number
from reqlang_solvers.doubles import as_printed

LIMIT = 2**63  # A bound this large stands for any size.
# A decimal of at most 15 digits is what its nearest double prints as.
_SHORT = 10**15
_SCALES = np.array([float(10**places) for places in range(16)])
_SAMPLE = 32
# More than `_MANY` doubles between 1 / `_SPAN` and `_SPAN` are put over one power of ten.
_MANY, _SPAN = 256, 1e30
_EXACT = Context(prec=20, Emin=-999, Emax=999, clamp=0)
_ONE = np.ones(1, dtype=np.int64)


class TooWide(Exception):
    """The result may not fit int64."""


@dataclass(slots=True, eq=False)
class Ratio:
    """`top / bottom`, not in lowest terms. `bottom` is positive, and may be one for all rows."""

    top: Array
    bottom: Array
    top_bound: int  # At least 1, and at least every magnitude.
    bottom_bound: int

    def __len__(self) -> int:
        return len(self.top)

    def __getitem__(self, rows: Rows) -> Ratio:
        bottom = self.bottom if self.scale else self.bottom[rows]
        return Ratio(self.top[rows], bottom, self.top_bound, self.bottom_bound)

    @property
    def scale(self) -> int:
        """The denominator that all rows share, or 0."""
        return int(self.bottom[0]) if len(self.bottom) == 1 else 0

    def with_top(self, top: Array) -> Ratio:
        """The same denominators under numerators that are no larger."""
        return Ratio(top, self.bottom, self.top_bound, self.bottom_bound)


def magnitude(integers: Array) -> int:
    """At least 1, and at least the size of every integer."""
    if integers.itemsize == 1:
        return 255
    if len(integers) <= 1:
        return max(abs(int(integers[0])), 1) if len(integers) else 1
    if integers.dtype != object and integers[0] >= 0:
        bits = int(np.bitwise_or.reduce(integers))  # One pass, where no number is negative.
        if bits >= 0:
            return max(bits, 1)
    return max(int(integers.max()), -int(integers.min()), 1)


def of_integers(top: Array, bottom: Array = _ONE) -> Ratio:
    top, top_bound = _fitted(top)
    bottom, bottom_bound = (_ONE, 1) if bottom is _ONE else _fitted(bottom)
    return Ratio(top, bottom, top_bound, bottom_bound)


def _fitted(integers: Array) -> tuple[Array, int]:
    bound = min(magnitude(integers), LIMIT)
    return integers.astype(np.int64 if bound < LIMIT else object, copy=False), bound


def of_numbers(numbers: Sequence[Number]) -> Ratio:
    tops = np.array([number.numerator for number in numbers], dtype=object)
    bottoms = [number.denominator for number in numbers]
    scale = 1
    for bottom in set(bottoms):
        scale = math.lcm(scale, bottom)
        if scale >= LIMIT:
            return of_integers(tops, np.array(bottoms, dtype=object))
    tops *= scale // np.array(bottoms, dtype=object)
    return of_integers(tops, np.array([scale]))


def is_short(doubles: Array, scale: Array | float) -> Mask:
    """Where a double prints as a whole number of `1 / scale`, in at most 15 digits."""
    top = np.rint(doubles * scale)
    short: Mask = (top / scale == doubles) & (np.abs(top) < _SHORT)
    return short


def of_short_decimals(doubles: Array) -> Ratio | None:
    """The doubles over one power of ten, if there is one that suits them all."""
    suspects, suitable = doubles, np.ones(len(_SCALES), dtype=bool)
    while True:
        sample = suspects[:: len(suspects) // _SAMPLE + 1]
        suitable &= is_short(sample, _SCALES[:, None]).all(axis=1)
        if not suitable.any():
            return None
        scale = _SCALES[suitable.argmax()]
        top = doubles * scale
        np.rint(top, out=top)
        wrong = top / scale != doubles
        if not wrong.any():
            break
        suspects = doubles[wrong]
    bound = max(top.max(initial=1), -top.min(initial=0))
    if bound >= _SHORT:
        return None
    return Ratio(top.astype(np.int64), np.array([int(scale)]), int(bound), int(scale))


def of_doubles(doubles: Array) -> Ratio:
    distinct, rows = np.unique(doubles, return_inverse=True)
    sizes = np.abs(distinct[distinct != 0])
    if len(sizes) > _MANY and sizes.min() > 1 / _SPAN and sizes.max() < _SPAN:
        # A double prints in at most 17 digits. Integers add far faster than fractions do.
        places = max(17 - math.floor(math.log10(sizes.min())), 0)
        tops = [int(_EXACT.scaleb(Decimal(repr(each)), places)) for each in distinct.tolist()]
        scale = np.array([10**places], dtype=object)
        return of_integers(np.array(tops, dtype=object), scale)[rows]
    return of_numbers([as_printed(double) for double in distinct.tolist()])[rows]


def to_objects(ratio: Ratio) -> Array:
    pairs = zip(ratio.top.tolist(), bottoms(ratio).tolist(), strict=True)
    numbers = [Fraction(top, bottom) if top % bottom else top // bottom for top, bottom in pairs]
    return np.array(numbers, dtype=object)


def to_array(ratio: Ratio) -> Array:
    """The cheapest array that a column may hold for these numbers."""
    scale = ratio.scale
    if scale == 1:
        return of_integers(ratio.top).top
    if scale:
        unit = next((int(unit) for unit in _SCALES if int(unit) % scale == 0), None)
        if unit and ratio.top_bound * (unit // scale) < _SHORT:
            return ratio.top.astype(np.float64) / scale
    return to_objects(ratio)


def bottoms(ratio: Ratio) -> Array:
    return np.broadcast_to(ratio.bottom, len(ratio))


def widened(integers: Array, bound: int, widen: bool) -> Array:
    """The integers in a dtype that holds results up to `bound`."""
    if bound < LIMIT:
        return integers
    if not widen:
        raise TooWide
    return integers.astype(object, copy=False)


def _times(a: Array, a_bound: int, b: Array, b_bound: int, widen: bool) -> tuple[Array, int]:
    if len(b) == 1 and b[0] == 1:
        return a, a_bound
    if len(a) == 1 and a[0] == 1:
        return b, b_bound
    bound = min(a_bound * b_bound, LIMIT)
    return widened(a, bound, widen) * b, bound


def _ratio(top: Array, top_bound: int, bottom: Array, bottom_bound: int) -> Ratio:
    if len(top) == 1 and len(bottom) != 1:
        top = np.broadcast_to(top, len(bottom))
    return Ratio(top, bottom, top_bound, bottom_bound)


def rescale(ratio: Ratio, scale: int, widen: bool) -> Ratio:
    """Over a multiple of the denominator that its rows share."""
    if scale == ratio.scale:
        return ratio
    factor, bound = _fitted(np.array([scale // ratio.scale], dtype=object))
    return multiply(ratio, Ratio(factor, factor, bound, bound), widen)


def align(a: Ratio, b: Ratio, widen: bool) -> tuple[Ratio, Ratio]:
    """Both over the same denominators."""
    if a.scale and b.scale:
        scale = math.lcm(a.scale, b.scale)
        return rescale(a, scale, widen), rescale(b, scale, widen)
    for_a, for_b = b.bottom, a.bottom
    if widen:  # Without cancelling, the denominators of a long sum would grow with every term.
        shared = np.gcd(for_a, for_b)
        for_a, for_b = for_a // shared, for_b // shared
    bottom = _times(a.bottom, a.bottom_bound, for_a, b.bottom_bound, widen)
    return (
        _ratio(*_times(a.top, a.top_bound, for_a, b.bottom_bound, widen), *bottom),
        _ratio(*_times(b.top, b.top_bound, for_b, a.bottom_bound, widen), *bottom),
    )


def cross(a: Ratio, b: Ratio, widen: bool) -> tuple[Array, Array]:
    """Integers that compare as `a` and `b` do."""
    if a.scale and b.scale:
        a, b = align(a, b, widen)
        return a.top, b.top
    return (
        _times(a.top, a.top_bound, b.bottom, b.bottom_bound, widen)[0],
        _times(b.top, b.top_bound, a.bottom, a.bottom_bound, widen)[0],
    )


def add(a: Ratio, b: Ratio, widen: bool, operation: np.ufunc = np.add) -> Ratio:
    a, b = align(a, b, widen)
    bound = min(a.top_bound + b.top_bound, LIMIT)
    top = operation(widened(a.top, bound, widen), b.top)
    return Ratio(top, a.bottom, bound, a.bottom_bound)


def multiply(a: Ratio, b: Ratio, widen: bool) -> Ratio:
    return _ratio(
        *_times(a.top, a.top_bound, b.top, b.top_bound, widen),
        *_times(a.bottom, a.bottom_bound, b.bottom, b.bottom_bound, widen),
    )


def invert(a: Ratio) -> Ratio:
    """`1 / a`, with some finite number where `a` is 0."""
    if a.top.min(initial=1) > 0:
        return _ratio(a.bottom, a.bottom_bound, a.top, a.top_bound)
    top = np.where(a.top < 0, -a.bottom, a.bottom)
    return Ratio(top, np.maximum(np.abs(a.top), 1), a.bottom_bound, a.top_bound)


def modulo(a: Ratio, b: Ratio, widen: bool) -> Ratio:
    """`a % b`, with 0 where `b` is 0."""
    a, b = align(a, b, widen)
    return b.with_top(a.top % np.where(b.top == 0, 1, b.top))
