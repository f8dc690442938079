"""Both solvers against brute force."""

import random

import pytest

from reqlang_solvers import maxsat, optimising, smt_optimum
from reqlang_solvers.objective import Optimum
from reqlang_solvers.solver import Budget
from tests.support.finite_problems import WEIGHTS, brute_force, random_problem

both_solvers = pytest.mark.parametrize("solver", [maxsat, smt_optimum], ids=["maxsat", "z3"])


@both_solvers
@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("few", [0, 10**6], ids=["simplified", "plain"])
def test_random_problems_match_brute_force(solver, kind, few, monkeypatch):
    monkeypatch.setattr(optimising, "_FEW", few)
    for seed in range(30):
        problem = random_problem(random.Random(f"{kind} {few} {seed}"), WEIGHTS[kind])
        expected = brute_force(*problem)
        found = solver.maximise(*problem, Budget())
        assert found == (None if expected is None else Optimum(expected)), seed
