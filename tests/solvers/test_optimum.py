"""Both solvers against brute force."""

import random

import numpy as np
import pytest

from reqlang_solvers.formula import FALSE, TRUE, Choice, both, conjoin, either, negate
from reqlang_solvers.maxsat import rc2, search, with_z3
from reqlang_solvers.maxsat.presolve import presolve
from reqlang_solvers.objective import Factor, Optimum
from reqlang_solvers.solver import Budget
from reqlang_solvers.terms import at_most, equal, linear, modulo
from tests.support.finite_problems import (
    WEIGHTS,
    brute_force,
    count_of,
    members,
    random_formula,
    random_problem,
)

both_solvers = pytest.mark.parametrize("solver", [rc2, with_z3], ids=["maxsat", "z3"])


@both_solvers
@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("few", [0, 10**6], ids=["simplified", "plain"])
def test_random_problems_match_brute_force(solver, kind, few, monkeypatch):
    monkeypatch.setattr(search, "_FEW", few)
    for seed in range(20):
        problem = random_problem(random.Random(f"{kind} {few} {seed}"), WEIGHTS[kind])
        expected = brute_force(*problem)
        found = solver.maximise(*problem, Budget())
        assert found == (None if expected is None else Optimum(expected)), seed


@both_solvers
def test_a_zero_weight_binds_nothing_and_a_negative_one_counts(solver):
    choices, (a, b, c), factors = members(3)
    formula = both(either(a, b), either(negate(b), c))
    assert solver.maximise(formula, choices, factors, [-5, -3, 0], Budget()).values == [0, 1, 1]
    assert solver.maximise(formula, choices, factors, [0, 0, 0], Budget()).values == [0, 1, 1]
    assert solver.maximise(formula, choices, factors, [-2, -3, 0], Budget()).values == [1, 0, 0]


@both_solvers
@pytest.mark.parametrize("kind", [int, np.int64, float])
def test_the_last_bit_of_a_large_weight_decides(solver, kind):
    choices, (a, b, c), factors = members(3)
    formula = both(negate(both(a, b)), negate(both(a, c)))
    for extra, expected in ((1, [1, 0, 0]), (0, [0, 1, 1])):
        weights = [kind(2**52 + extra), kind(2**52 - 1), kind(1)]
        assert solver.maximise(formula, choices, factors, weights, Budget()).values == expected


@both_solvers
def test_problems_with_nothing_to_decide(solver):
    choices, _, factors = members(3)
    assert solver.maximise(TRUE, [], [], None, Budget()) == Optimum([])
    assert solver.maximise(FALSE, choices, factors, [1, 2, 3], Budget()) is None
    assert solver.maximise(TRUE, choices, [], None, Budget()) == Optimum([0, 0, 0])
    only = Choice(0, 1)
    assert solver.maximise(TRUE, [only], [Factor((only,), 0)], [-4], Budget()) == Optimum([0])


def test_z3_takes_any_arithmetic_on_the_choices():
    choices, held, factors = members(5)
    odd = equal(modulo(count_of(held), linear(2)), linear(1))
    found = with_z3.maximise(odd, choices, factors, [4, 3, -1, -1, -9], Budget())
    assert found == Optimum([1, 1, 0, 1, 0])


@both_solvers
@pytest.mark.parametrize("compare", [equal, at_most])
def test_sums_with_coefficients_past_32_bits(solver, compare):
    choices, held, factors = members(4)
    sizes = [2**40, 2**40 + 1, 2**70, -(2**70)]
    formula = compare(linear(0, zip(held, sizes, strict=True)), linear(2**40))
    problem = (formula, choices, factors, [3, 4, 9, -5])
    assert solver.maximise(*problem, Budget()).values == brute_force(*problem)


@pytest.mark.parametrize("kind", WEIGHTS)
def test_a_shortlist_keeps_the_answer(kind):
    shortened = 0
    for seed in range(60):
        rng = random.Random(f"{kind} {seed}")
        choices, held, factors = members(8)
        rules = [random_formula(rng, choices, 0) for _ in range(rng.randrange(3))]
        rules += [random_formula(rng, choices[:2], 2) for _ in range(rng.randrange(2))]
        for _ in range(rng.randint(1, 2)):
            sign, flip = rng.choice((1, 1, -1, 2)), rng.choice((negate, both, both))
            parts = [(flip(m), sign * rng.choice((1, 1, 1, 1, -1))) for m in rng.sample(held, 7)]
            rule = rng.choice((equal, at_most))(linear(0, parts), linear(sign * rng.randint(0, 5)))
            rules.append(negate(rule) if rng.random() < 0.2 else rule)
        weights = WEIGHTS[kind] and [WEIGHTS[kind](rng) for _ in choices]
        short = presolve(conjoin(rules), choices, factors, weights)
        found = brute_force(short.formula, short.choices, short.factors, weights)
        restored = None if found is None else short.restore(found, choices)
        assert restored == brute_force(conjoin(rules), choices, factors, weights), seed
        shortened += len(short.choices) < len(choices)
    assert shortened > 20
