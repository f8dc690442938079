"""Amounts under bounds and one total, against brute force."""

import itertools
import operator
from random import Random

import pytest

import reqlang
from reqlang.engines.total import TotalEngine
from tests.support.engines import SCALE, attempt, searched, with_only
from tests.support.generator.files import seeds
from tests.support.tally import SOAK

RELATIONS = {"==": operator.eq, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def draw(rng, count):
    """A rule file, and for so many cases the x, the answer and the right y or `None`."""
    factors = [rng.choice([2, -2]) if rng.random() < 0.9 else 3 for _ in "abc"]
    weights, relation = rng.choices([1, 2], k=3), rng.choice(list(RELATIONS))
    total = " + ".join(f"{factor} * {name}" for factor, name in zip(factors, "abc", strict=True))
    text = (
        "input bound, most: int  output a, b, c: int in 0..\n"
        f"rule total: {total} {relation} bound\n"
        "rule bounds: a < 5 and 3 * b <= most and c in 1..4\n"
    ) + "".join(f"repair {n} weight {w}\n" for n, w in zip("abc", weights, strict=True))
    cases = []
    for _ in range(count):
        x = {"bound": rng.randint(-6, 9), "most": rng.randrange(13)}
        start = rng.choices(range(-1, 6), k=3)
        costs = {
            point: sum(w * abs(a - b) for w, a, b in zip(weights, point, start, strict=True))
            for point in itertools.product(range(5), range(x["most"] // 3 + 1), range(1, 5))
            if RELATIONS[relation](sum(map(operator.mul, factors, point)), x["bound"])
        }
        best = min(costs, key=costs.get, default=None)
        cases.append((x, named(start), best and named(best)))
    return text, cases


def named(point):
    return dict(zip("abc", point, strict=True))


def test_a_total_gets_the_cheapest_and_then_the_smallest():
    solved = 0
    for rng in map(Random, range(150)):
        text, [(x, y, best)] = draw(rng, 1)
        assert reqlang.loads(text).verify(x, y, on_reject="mark").y == best
        solved += y != best and attempt(with_only(TotalEngine, text), x, y) is not None
    assert solved > 60


@pytest.mark.parametrize("seed", seeds(100 if SOAK else 2))
def test_the_engine_alone(seed):
    text, cases = draw(Random(seed), 20 * SCALE)
    rules = with_only(TotalEngine, text)
    for x, y, best in cases:
        if best not in (None, y) and (result := attempt(rules, x, y)) is not None:
            assert result.y == best, (text, x, y)
            searched(TotalEngine, text, (x, y))
