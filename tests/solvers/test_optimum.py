"""Both solvers against brute force."""

import random

import pytest

from reqlang_solvers import maxsat, smt_optimum
from reqlang_solvers.objective import Optimum
from reqlang_solvers.solver import Budget
from tests.support.finite_problems import WEIGHTS, brute_force, random_problem

both_solvers = pytest.mark.parametrize("solver", [maxsat, smt_optimum], ids=["maxsat", "z3"])


@both_solvers
@pytest.mark.parametrize("kind", WEIGHTS)
def test_random_problems_match_brute_force(solver, kind):
    for seed in range(60):
        problem = random_problem(random.Random(f"{kind} {seed}"), WEIGHTS[kind])
        expected = brute_force(*problem)
        found = solver.maximise(*problem, Budget())
        assert found == (None if expected is None else Optimum(expected)), seed
