"""Amounts under bounds and one total, against brute force."""

import itertools
import operator
from random import Random

import reqlang
from reqlang.engines.total import TotalEngine

RELATIONS = {"==": operator.eq, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def test_a_total_gets_the_cheapest_and_then_the_smallest():
    solved = 0
    for rng in map(Random, range(150)):
        factors = [rng.choice([2, -2]) if rng.random() < 0.9 else 3 for _ in "abc"]
        weights, start = rng.choices([1, 2], k=3), rng.choices(range(-1, 6), k=3)
        relation, bound, most = rng.choice(list(RELATIONS)), rng.randint(-6, 9), rng.randrange(13)
        total = " + ".join(
            f"{factor} * {name}" for factor, name in zip(factors, "abc", strict=True)
        )
        rules = reqlang.loads(
            f"output a, b, c: int in 0..  rule total: {total} {relation} {bound}\n"
            f"rule bounds: a < 5 and 3 * b <= {most} and c in 1..4\n"
            + "".join(f"repair {n} weight {w}\n" for n, w in zip("abc", weights, strict=True))
        )
        costs = {
            point: sum(w * abs(a - b) for w, a, b in zip(weights, point, start, strict=True))
            for point in itertools.product(range(5), range(most // 3 + 1), range(1, 5))
            if RELATIONS[relation](sum(map(operator.mul, factors, point)), bound)
        }
        found = rules.verify(None, dict(zip("abc", start, strict=True)), on_reject="mark").y
        assert (found and tuple(found.values())) == min(costs, key=costs.get, default=None)
        solved += rules.problem.repairing.engine_of(TotalEngine)._tries_left > 4
    assert solved > 60
