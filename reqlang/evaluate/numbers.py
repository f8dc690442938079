"""Arithmetic on columns, in the cheapest form that can hold the result.

Numbers arrive as a column's own array, and become a `Ratio` when something is computed from them.
Where int64 is too small for that they become an `Estimate`, or with `exact` a `Ratio` of Python's
integers. Whatever decides something from an estimate also says which rows are in doubt.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import TypeAlias, TypeVar

import numpy as np

from reqlang.data.columns import Array, Mask
from reqlang.evaluate import estimates, ratios
from reqlang.evaluate.estimates import Estimate
from reqlang.evaluate.ratios import Ratio, TooWide
from reqlang.language.program import Relation
from reqlang.language.types import Number
from reqlang_solvers.doubles import as_printed

Numbers: TypeAlias = Array | Ratio | Estimate
OnRatios = TypeVar("OnRatios")
OnEstimates = TypeVar("OnEstimates")

_WHOLE_DOUBLES = 2**53  # Every integer up to here is a double, and prints as itself.
_TESTS = {relation: relation.test for relation in Relation}
_MIRRORED = {relation: relation.mirrored for relation in Relation}


def prepare(numbers: Numbers, exact: bool) -> Ratio | Estimate:
    """The numbers in a form that arithmetic takes."""
    if not isinstance(numbers, np.ndarray):
        return numbers
    if numbers.dtype == object:
        return ratios.of_numbers(numbers.tolist())
    if numbers.dtype.kind != "f":
        return ratios.of_integers(numbers)
    if len(numbers) == 1:
        return ratios.of_numbers([as_printed(numbers.item())])
    short = ratios.of_short_decimals(numbers)
    if short is not None:
        return short
    return ratios.of_doubles(numbers) if exact else estimates.rounded(numbers)


def _estimate(numbers: Ratio | Estimate) -> Estimate:
    return numbers if isinstance(numbers, Estimate) else estimates.of_ratio(numbers)


def _either(
    on_ratios: Callable[[Ratio, Ratio, bool], OnRatios],
    on_estimates: Callable[[Estimate, Estimate], OnEstimates],
    a: Numbers,
    b: Numbers,
    exact: bool,
) -> OnRatios | OnEstimates:
    a, b = prepare(a, exact), prepare(b, exact)
    if isinstance(a, Ratio) and isinstance(b, Ratio):
        with suppress(TooWide):
            return on_ratios(a, b, exact)
    return on_estimates(_estimate(a), _estimate(b))


def add(a: Numbers, b: Numbers, exact: bool) -> Numbers:
    return _either(ratios.add, estimates.add, a, b, exact)


def subtract(a: Numbers, b: Numbers, exact: bool) -> Numbers:
    return _either(
        lambda a, b, widen: ratios.add(a, b, widen, np.subtract),
        lambda a, b: estimates.add(a, b, np.subtract),
        a,
        b,
        exact,
    )


def multiply(a: Numbers, b: Numbers, exact: bool) -> Numbers:
    return _either(ratios.multiply, estimates.multiply, a, b, exact)


def divide(a: Numbers, b: Numbers, exact: bool) -> Numbers:
    """Rows where `b` is 0 hold anything."""
    b = prepare(b, exact)
    return multiply(a, ratios.invert(b) if isinstance(b, Ratio) else estimates.invert(b), exact)


def modulo(a: Numbers, b: Numbers, exact: bool) -> Numbers:
    """Rows where `b` is 0 hold anything."""
    return _either(ratios.modulo, estimates.modulo, a, b, exact)


def power(base: Numbers, exponent: int, exact: bool) -> Numbers:
    result: Numbers = np.ones(1, dtype=np.int64)
    for bit in f"{exponent:b}":
        result = multiply(result, result, exact)
        if bit == "1":
            result = multiply(result, base, exact)
    return result


def absolute(numbers: Numbers, exact: bool) -> Numbers:
    numbers = prepare(numbers, exact)
    if isinstance(numbers, Ratio):
        return numbers.with_top(np.abs(numbers.top))
    return Estimate(np.abs(numbers.middle), numbers.error)


def floor(numbers: Numbers, exact: bool) -> tuple[Array, Mask | None]:
    numbers = prepare(numbers, exact)
    if isinstance(numbers, Estimate):
        return estimates.floor(numbers)
    return numbers.top if numbers.scale == 1 else numbers.top // numbers.bottom, None


def integers(numbers: Numbers) -> Array:
    """Exact numbers that are known to be whole, as int64 or objects."""
    if isinstance(numbers, np.ndarray) and numbers.dtype.kind in "iu":
        return numbers.astype(np.int64, copy=False)
    return ratios.of_integers(floor(numbers, exact=True)[0]).top


def compare(relation: Relation, a: Numbers, b: Numbers, exact: bool) -> tuple[Mask, Mask | None]:
    """Where the relation holds, and the rows in doubt."""
    if len(a) == 1 and len(b) != 1:
        relation, a, b = _MIRRORED[relation], b, a
    test = _TESTS[relation]
    if len(b) == 1 and not isinstance(b, Estimate):
        single = _single(b)
        if isinstance(a, Ratio) and a.scale:
            return _compare_with_one(relation, a.top, single * a.scale), None
        if isinstance(a, np.ndarray):
            return _compare_with_one(relation, a, single), None
    plain = _plain_arrays([a, b])
    if plain is not None:
        return test(*plain), None

    def on_ratios(a: Ratio, b: Ratio, widen: bool) -> tuple[Mask, Mask | None]:
        return test(*ratios.cross(a, b, widen)), None

    def on_estimates(a: Estimate, b: Estimate) -> tuple[Mask, Mask | None]:
        gap = estimates.add(a, b, np.subtract)
        return test(gap.middle, 0), estimates.sign_in_doubt(gap)

    return _either(on_ratios, on_estimates, a, b, exact)


def _single(numbers: Array | Ratio) -> Number:
    if isinstance(numbers, Ratio):
        top, scale = int(numbers.top[0]), numbers.scale
        return top if scale == 1 else Fraction(top, scale)
    value: Number | float = numbers.item()
    return as_printed(value) if isinstance(value, float) else value


def _compare_with_one(relation: Relation, array: Array, number: Number) -> Mask:
    """Compare with a neighbour that the array could hold, since none of its values lie between."""
    neighbour: Number | float
    if array.dtype.kind == "f":
        neighbour = estimates.nearest_double(number.numerator, number.denominator)
        meaning = as_printed(neighbour) if math.isfinite(neighbour) else neighbour
    else:
        neighbour = meaning = number if array.dtype == object else math.floor(number)
    if meaning != number:
        if relation in (Relation.EQ, Relation.NE):
            return np.full(len(array), relation is Relation.NE)
        if relation in (Relation.LT, Relation.LE):
            relation = Relation.LE if meaning < number else Relation.LT
        else:
            relation = Relation.GT if meaning < number else Relation.GE
    holds: Mask = _TESTS[relation](array, neighbour)
    return holds


def _plain_arrays(parts: Sequence[Numbers]) -> list[Array] | None:
    """The parts, if NumPy can mix and order them as they are: printing keeps doubles in order."""
    arrays = [part for part in parts if isinstance(part, np.ndarray) and part.dtype != object]
    if len(arrays) < len(parts):
        return None
    whole = [array for array in arrays if array.dtype.kind != "f"]
    if len(whole) == len(arrays):
        return [array.astype(np.int64) if array.dtype == np.uint64 else array for array in arrays]
    return arrays if all(ratios.magnitude(array) <= _WHOLE_DOUBLES for array in whole) else None


def merge(mix: Callable[[list[Array]], Array], parts: Sequence[Numbers], exact: bool) -> Numbers:
    """`mix` on the parts, brought to one form. It may only move items, as `np.where` does."""
    plain = _plain_arrays(parts)
    if plain is not None:
        return mix(plain)
    prepared = [prepare(part, exact) for part in parts]
    fractions = [part for part in prepared if isinstance(part, Ratio)]
    if len(fractions) < len(parts):
        estimated = [_estimate(part) for part in prepared]
        return Estimate(
            mix([part.middle for part in estimated]), mix([part.error for part in estimated])
        )
    bottom = None
    with suppress(TooWide):
        scale = math.lcm(*{part.scale for part in fractions})
        if 0 < scale < ratios.LIMIT:
            fractions = [ratios.rescale(part, scale, widen=False) for part in fractions]
            bottom = fractions[0].bottom
    return Ratio(
        mix([part.top for part in fractions]),
        mix([ratios.bottoms(part) for part in fractions]) if bottom is None else bottom,
        max(part.top_bound for part in fractions),
        max(part.bottom_bound for part in fractions),
    )


def extreme(best: np.ufunc, a: Numbers, b: Numbers, exact: bool) -> Numbers:
    """`best` is `np.minimum` or `np.maximum`."""
    plain = _plain_arrays([a, b])
    if plain is not None:
        chosen: Array = best(*plain)
        return chosen

    def on_ratios(a: Ratio, b: Ratio, widen: bool) -> Numbers:
        a, b = ratios.align(a, b, widen)
        return Ratio(best(a.top, b.top), a.bottom, max(a.top_bound, b.top_bound), a.bottom_bound)

    def on_estimates(a: Estimate, b: Estimate) -> Numbers:
        return Estimate(best(a.middle, b.middle), np.maximum(a.error, b.error))

    return _either(on_ratios, on_estimates, a, b, exact)


def reduce_segments(operation: np.ufunc, numbers: Numbers, lengths: Array, exact: bool) -> Numbers:
    """`np.add`, `np.minimum` or `np.maximum` over consecutive segments, none of them empty."""
    starts = np.cumsum(lengths) - lengths
    growth = int(lengths.max()) if operation is np.add else 1
    if isinstance(numbers, np.ndarray) and growth == 1:
        return operation.reduceat(numbers, starts)
    numbers = prepare(numbers, exact)
    if isinstance(numbers, Ratio) and numbers.scale:
        with suppress(TooWide):
            bound = min(numbers.top_bound * growth, ratios.LIMIT)
            top = operation.reduceat(ratios.widened(numbers.top, bound, exact), starts)
            return Ratio(top, numbers.bottom, bound, numbers.bottom_bound)
    if isinstance(numbers, Ratio) and exact:
        return operation.reduceat(ratios.to_objects(numbers), starts)
    estimated = _estimate(numbers)
    if operation is np.add:
        return estimates.sum_segments(estimated, starts, growth)
    errors = np.maximum.reduceat(estimated.error, starts)
    return Estimate(operation.reduceat(estimated.middle, starts), errors)


def as_doubles(numbers: Numbers) -> tuple[Array, int]:
    """Doubles near the numbers, and a denominator that they all share, or 0 if none is known."""
    if isinstance(numbers, np.ndarray) and numbers.dtype.kind in "biu":
        return numbers.astype(np.float64), 1
    exact = prepare(numbers, exact=False)
    if isinstance(numbers, np.ndarray) and numbers.dtype.kind == "f":
        doubles = numbers
    else:
        doubles = _estimate(exact).middle
    scale = (exact.scale or 0) if isinstance(exact, Ratio) else 0
    return doubles, scale if scale < 2**32 else 0
