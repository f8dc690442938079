"""The primitive functions, each with its meaning on known values.

All are strict: an unknown argument makes the result unknown, so `apply` never sees one.
It returns `None` where the result itself is unknown.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from reqlang.language.types import Number, Value
from reqlang_solvers.doubles import as_printed


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    apply: Callable[..., Value]
    partial: bool = False  # Known arguments can give an unknown result.


def _divide(a: Number, b: Number) -> Number | None:
    return Fraction(a, b) if b else None


def _modulo(a: Number, b: Number) -> Number | None:
    return a % b if b else None


def _inside(items: Sequence[Value], position: int) -> bool:
    return 0 <= position < len(items)


def _item(items: Sequence[Value], position: int) -> Value:
    return items[position] if 0 <= position < len(items) else None


def quantile(terms: Sequence[Number], level: Number) -> Number | None:
    """By linear interpolation between the two terms that are nearest in rank."""
    if not terms:
        return None
    ordered, (below, share) = sorted(terms), divmod((len(terms) - 1) * level, 1)
    low = ordered[int(below)]
    return low + share * (ordered[int(below) + 1] - low) if share else low


def _add_in_order(terms: Iterable[float]) -> float:
    # `sum` compensates from Python 3.12 on, and columns must round the same way.
    total = 0.0
    for term in terms:
        total += term
    return total


def _distance(name: str, combine: Callable[[list[float]], float]) -> Function:
    def apply(first: Sequence[Number], second: Sequence[Number]) -> Number | None:
        if len(first) != len(second):
            return None
        try:
            gaps = [abs(float(a) - float(b)) for a, b in zip(first, second, strict=True)]
        except OverflowError:
            return None
        distance = combine(gaps)
        return as_printed(distance) if math.isfinite(distance) else None

    return Function(name, apply, partial=True)


MULTIPLY = Function("*", operator.mul)
DIVIDE = Function("/", _divide, partial=True)  # `a // b` is FLOOR of this.
MODULO = Function("%", _modulo, partial=True)
POWER = Function("**", operator.pow)  # The exponent is a constant whole number.
ABS = Function("abs", abs)
FLOOR = Function("floor", math.floor)
MIN = Function("min", min)  # Two or more numbers, dates or codes.
MAX = Function("max", max)

LENGTH = Function("len", len)  # Of a sequence, a set or text.
ITEM = Function("[]", _item, partial=True)
INSIDE = Function("inside", _inside)  # (sequence, position)
HAS = Function("has", operator.contains)  # (set, a value of its item type)
ASCENDING = Function("ascending", lambda members: tuple(sorted(members)))  # Only a fold takes it.

EUCLIDEAN = _distance("euclidean", lambda gaps: math.sqrt(_add_in_order(g * g for g in gaps)))
MANHATTAN = _distance("manhattan", _add_in_order)
CHEBYSHEV = _distance("chebyshev", lambda gaps: max(gaps, default=0.0))
DISTANCES = (EUCLIDEAN, MANHATTAN, CHEBYSHEV)
