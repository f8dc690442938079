"""Column arithmetic against Fractions."""

import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest

from reqlang.evaluate import estimates, numbers, ratios
from reqlang.evaluate.estimates import Estimate
from reqlang.evaluate.ratios import Ratio
from reqlang.language.program import Relation

POOLS = {
    "small": (np.int8, [0, 1, -1, 2, 3, 127, -128]),
    "large": (np.int64, [0, 1, -7, 2**31, 2**53, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]),
    "money": (np.float64, [0.0, -0.0, 0.1, 0.2, 0.3, -19.99, 3.0, 1234567.89]),
    "long": (np.float64, [0.1 + 0.2, 0.3, 1 / 3, 2.0**53, 1e23, 123456789012345.6, -1.0, 0.0]),
    "extreme": (np.float64, [1e308, -1.7976931348623157e308, 5e-324, -2.5e-310, 1e-160, 0.0, 1.0]),
    "objects": (object, [0, 3, Fraction(1, 3), Fraction(3, 10), 10**400, Fraction(-1, 10**330)]),
}
OPERATIONS = {
    numbers.add: operator.add,
    numbers.subtract: operator.sub,
    numbers.multiply: operator.mul,
    numbers.divide: lambda a, b: a / b if b else None,
    numbers.modulo: lambda a, b: a % b if b else None,
    lambda a, b, exact: numbers.extreme(np.minimum, a, b, exact): min,
    lambda a, b, exact: numbers.absolute(a, exact): lambda a, b: abs(a),
    lambda a, b, exact: numbers.power(a, 3, exact): lambda a, b: a**3,
}
SIZE = 24


@pytest.fixture(autouse=True)
def _overflow_is_expected():
    with np.errstate(all="ignore"):
        yield


def meanings(values, size=SIZE):
    array = ratios.to_objects(values) if isinstance(values, Ratio) else values
    listed = [Fraction(repr(v) if isinstance(v, float) else v) for v in array.tolist()]
    return listed if len(listed) == size else listed * size


def random_numbers(rng, depth, exact):
    """Some computed numbers and what they should be, with None after a division by zero."""
    if depth == 0:
        dtype, pool = rng.choice(list(POOLS.values()))
        array = np.array(rng.choices(pool, k=rng.choice([1, SIZE, SIZE])), dtype=dtype)
        return array, meanings(array)
    operation, meaning = rng.choice(list(OPERATIONS.items()))
    (a, lefts), (b, rights) = (random_numbers(rng, rng.randrange(depth), exact) for _ in "ab")
    pairs = zip(lefts, rights, strict=True)
    return operation(a, b, exact), [None if None in pair else meaning(*pair) for pair in pairs]


def assert_stands_for(values, expected):
    if not isinstance(values, Estimate):
        found = meanings(values, len(expected))
        assert [None if e is None else f for f, e in zip(found, expected, strict=True)] == expected
        return
    middles, errors = (np.broadcast_to(a, len(expected)) for a in (values.middle, values.error))
    for middle, error, number in zip(middles, errors, expected, strict=True):
        if number is not None and math.isfinite(error):
            assert abs(Fraction(middle) - number) <= Fraction(error)


@pytest.mark.parametrize("exact", [False, True])
def test_results_are_exact_or_within_their_error(exact):
    rng = random.Random(1)
    for _ in range(600):
        values, expected = random_numbers(rng, 3, exact)
        assert not (exact and isinstance(values, Estimate))
        assert_stands_for(values, expected)


@pytest.mark.parametrize("exact", [False, True])
def test_a_comparison_is_right_wherever_it_is_not_in_doubt(exact):
    rng = random.Random(2)
    for _ in range(500):
        (a, lefts), (b, rights) = (random_numbers(rng, rng.randrange(3), exact) for _ in "ab")
        for relation in Relation:
            holds, doubt = numbers.compare(relation, a, b, exact)
            assert doubt is None or not exact
            sure = np.broadcast_to(True if doubt is None else ~doubt, SIZE)
            for row, found in enumerate(np.broadcast_to(holds, SIZE)):
                if sure[row] and None not in (lefts[row], rights[row]):
                    assert found == relation.test(lefts[row], rights[row])


def test_a_floor_is_right_wherever_it_is_not_in_doubt():
    rng = random.Random(3)
    for _ in range(400):
        values, expected = random_numbers(rng, 2, exact=False)
        floors, doubt = numbers.floor(values, exact=False)
        sure = np.broadcast_to(True if doubt is None else ~doubt, SIZE)
        for row, found in enumerate(np.broadcast_to(floors, SIZE).tolist()):
            if sure[row] and expected[row] is not None:
                assert found == math.floor(expected[row])


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("operation", "meaning"), [(np.add, sum), (np.maximum, max)])
def test_segments(operation, meaning, exact):
    rng = random.Random(4)
    for _ in range(200):
        values, terms = random_numbers(rng, rng.randrange(3), exact)
        if len(values) == SIZE:
            segments = [terms[:1], terms[1:4], terms[4:]]
            reduced = numbers.reduce_segments(operation, values, np.array([1, 3, SIZE - 4]), exact)
            assert_stands_for(reduced, [None if None in s else meaning(s) for s in segments])


def test_a_place_that_the_sample_misses_is_found():
    prices = np.arange(10_000.0)
    prices[4_321] = 0.125
    prices[4_323] = 0.07
    ratio = ratios.of_short_decimals(prices)
    assert ratio.scale == 1000
    assert meanings(ratio, len(prices)) == meanings(prices, len(prices))


@pytest.mark.parametrize("odd", [0.1 + 0.2, 2.0**60, 1e308, 5e-324])
def test_one_long_decimal_rules_out_a_common_scale(odd):
    prices = np.arange(10_000) / 100
    prices[4_321] = odd
    assert ratios.of_short_decimals(prices) is None


def test_ordinary_doubles_are_not_in_doubt():
    a, b = np.random.default_rng(5).normal(size=(2, 1000))
    ratio = numbers.divide(numbers.add(a, b, exact=False), b, exact=False)
    assert not estimates.sign_in_doubt(ratio).any()
    assert not estimates.floor(ratio)[1].any()
