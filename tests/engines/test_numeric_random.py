"""Seeded random rules over numbers, against SciPy, fractions and brute force."""

import itertools
import math
from random import Random

import numpy as np
import pytest

import reqlang
from reqlang.engines.linear import LinearEngine
from tests.support.engines import SCALE, attempt, searched, with_only
from tests.support.generator.files import seeds
from tests.support.linear import Rules, assert_least
from tests.support.tally import SOAK, compared

SEEDS = seeds(8)
SHAPES = {
    "inequalities": {"size": 4, "clauses": 4},
    "equalities": {"size": 5, "clauses": 2, "equalities": 2},
    "disjunctions": {"size": 3, "clauses": 3, "widest": 2},
    "often infeasible": {"size": 2, "clauses": 4},
}


def assert_nearest(rules, x, y, result):
    least = rules.least_cost(x, y)
    if math.isinf(least):
        assert result.reason == "infeasible"
        return
    assert result.optimal
    answer = [*result.y.values()]
    assert rules.hold(x, answer)
    assert_least(np.abs(answer - y).sum(), least)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shape", SHAPES)
def test_each_route_finds_the_least_cost_exactly(shape, seed):
    rules = Rules(Random(seed), **SHAPES[shape])
    random = np.random.default_rng(seed)
    xs, ys = random.normal(0, 5, 30).round(3), random.normal(5, 12, (30, rules.size))
    ys = ys.round(1) if seed % 2 else ys
    names = [f"y{at}" for at in range(rules.size)]
    auto, z3 = (reqlang.loads(rules.text, engine=engine) for engine in ("auto", "z3"))
    batch = auto.verify_batch({"x": xs}, dict(zip(names, ys.T, strict=True)), on_reject="mark")
    for row in range(len(xs) - 8, len(xs)):
        assert_nearest(rules, xs[row], ys[row], batch[row])
        compared("verify_batch, linear reals", rules.text, [{"x": xs[row]}])
    x, y = {"x": xs[-1]}, dict(zip(names, ys[-1], strict=True))
    for verifier in (auto, z3):
        assert_nearest(rules, xs[-1], ys[-1], verifier.verify(x, y, on_reject="mark"))
        compared("verify, linear reals", rules.text, [x])


@pytest.mark.parametrize("seed", seeds(50 if SOAK else 2))
def test_the_linear_engine_alone(seed):
    random, numbers = Random(seed), np.random.default_rng(seed)
    size, clauses = random.randint(3, 6), random.randint(1, 4)
    rules = Rules(random, size, clauses, equalities=random.choice([0, 0, 1, 2]))
    verifier, names = with_only(LinearEngine, rules.text), [f"y{at}" for at in range(size)]
    xs = numbers.normal(0, 5, 25 * SCALE).round(3)
    ys = numbers.normal(5, 12, (len(xs), size)).round(seed % 9)
    rows = [({"x": x}, dict(zip(names, y, strict=True))) for x, y in zip(xs, ys, strict=True)]
    try:
        results = list(verifier.verify_batch(*zip(*rows, strict=True), on_reject="mark"))
    except reqlang.UnsupportedError:  # It left some row to the next engine.
        results = [attempt(verifier, *row) for row in rows]
    results[0] = attempt(verifier, *rows[0])
    for x, y, result in zip(xs, ys, results, strict=True):
        if result is not None and result.status != "kept":
            assert_nearest(rules, x, y, result)
            searched(LinearEngine, rules.text, (x, y.tolist()))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_row_gets_the_same_point_alone_and_whatever_came_before(seed):
    rules = Rules(Random(seed), size=5, clauses=3)
    ys = np.random.default_rng(seed).normal(0, 12, (5, 200))
    columns = {f"y{at}": values for at, values in enumerate(ys)}
    batch = reqlang.loads(rules.text).verify_batch({"x": np.ones(200)}, columns)
    alone = reqlang.loads(rules.text)
    for row in range(199, 189, -1):
        y = {name: values[row] for name, values in columns.items()}
        assert alone.verify({"x": 1}, y).y == batch[row].y


@pytest.mark.parametrize("seed", SEEDS)
def test_ints_and_labels_equal_brute_force_ties_included(seed):
    random = Random(seed)
    p, q, r, s = (random.randint(-4, 4) for _ in range(4))
    rules = reqlang.loads(
        f"""
        output a: int  output size: {{small, large}}  output b: int  output tags: set of {{u, v}}
        rule box: -4 <= a <= 4 and -4 <= b <= 4
        rule line: size == large or ({p}) * a + ({q}) * b == {r}
        rule gap: size == small or abs(a - b) >= 3 + len(tags)
        rule parity: u in tags iff (a + ({s})) % 3 == 0
        """
    )
    box, tags = range(-4, 5), list(itertools.product((0, 1), repeat=2))
    feasible = [
        (a, large, b, u, v)
        for a, large, b, (u, v) in itertools.product(box, (0, 1), box, tags)
        if (abs(a - b) >= 3 + u + v if large else p * a + q * b == r) and u == ((a + s) % 3 == 0)
    ]

    def public(a, large, b, u, v):
        return {"a": a, "size": ["small", "large"][large], "b": b, "tags": set("u" * u + "v" * v)}

    assert rules.minimum(None) == public(*feasible[0])
    for _ in range(4):
        y = (
            random.randint(-7, 7),
            random.randint(0, 1),
            random.randint(-7, 7),
            *random.choice(tags),
        )
        best = min(feasible, key=lambda other, y=y: np.abs(np.subtract(other, y)).sum())
        assert rules.verify(None, public(*y)).y == public(*best)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_real_beside_an_int_and_a_bool_equals_brute_force(seed):
    random = Random(seed)
    rules = reqlang.loads(
        """
        output boxes: int in 0..6  output weight: real in 0..  output express: bool
        rule fits: 1.5 * boxes <= weight and weight <= 2.25 * boxes
        rule light: express implies weight < 4
        """
    )
    boxes, weight, express = random.randint(-2, 8), random.uniform(-3, 16), random.random() < 0.7
    costs = []
    for count, fast in itertools.product(range(7), (False, True)):
        low, high = 1.5 * count, min(2.25 * count, 4 if fast else math.inf)
        if low <= high:
            costs.append(
                abs(count - boxes) + max(low - weight, weight - high, 0) + (fast ^ express)
            )
    y = rules.verify(None, {"boxes": boxes, "weight": weight, "express": express}).y
    cost = abs(y["boxes"] - boxes) + abs(y["weight"] - weight) + (y["express"] != express)
    assert_least(cost, min(costs))
