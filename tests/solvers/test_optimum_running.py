"""Timeouts, Ctrl-C and threads, while optimising."""

import itertools
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from reqlang_solvers.formula import Choice, among, both, conjoin, disjoin, either, negate
from reqlang_solvers.maxsat import rc2, search, with_z3
from reqlang_solvers.objective import Factor, Optimum
from reqlang_solvers.solver import Budget, GaveUp
from tests.support.finite_problems import WEIGHTS, brute_force, holds, members, random_problem

both_solvers = pytest.mark.parametrize("solver", [rc2, with_z3], ids=["maxsat", "z3"])

# Resolution cannot show in our lifetime that the pigeons do not fit, unless the door is open.
DOOR = Choice(99, 2)
PIGEONS = [Choice(index, 16) for index in range(17)]
APART = conjoin(
    negate(both(among(a, 1 << hole), among(b, 1 << hole)))
    for a, b in itertools.combinations(PIGEONS, 2)
    for hole in range(16)
)
ESCAPE = either(among(DOOR, 0b10), APART)


@dataclass
class Checks(Budget):
    """Runs out at a given check rather than a given time."""

    allowed: int = 0

    def check(self):
        if threading.current_thread() is not threading.main_thread():
            self.allowed -= 1
            if self.allowed < 0:
                raise GaveUp("no checks are left")


@both_solvers
def test_a_timeout_with_no_model_is_not_infeasibility(solver):
    budget = Budget(0.5)
    with pytest.raises(GaveUp):
        solver.maximise(APART, PIGEONS, [], None, budget)
    assert budget.calls == 1
    with pytest.raises(GaveUp):
        solver.maximise(ESCAPE, [DOOR, *PIGEONS], [], None, budget)


@both_solvers
def test_running_out_at_any_stage_proves_nothing_false(solver, monkeypatch):
    monkeypatch.setattr(search, "_FEW", 0)
    outcomes = set()
    for seed, kind in enumerate(["real", "tied", "none", "small"]):
        problems = (random_problem(random.Random(f"{seed} {n}"), WEIGHTS[kind]) for n in range(99))
        formula, choices, *_ = problem = next(p for p in problems if brute_force(*p) is not None)
        for allowed in itertools.count(0, 7):
            try:
                found = solver.maximise(*problem, Checks(allowed=allowed))
            except GaveUp:
                outcomes.add("gave up")
                continue
            assert holds(formula, dict(zip(choices, found.values, strict=True)))
            outcomes.add(found.proved)
            if found.proved:
                assert found.values == brute_force(*problem)
                break
    assert outcomes == {"gave up", False, True}


def test_a_timeout_inside_rc2_gives_the_model_in_hand():
    # The door's own weight leads the first search through it, but the joint one prefers it shut.
    factors = [Factor((DOOR,), 0, 1), Factor((DOOR, Choice(100, 1)), 1, 1)]
    choices = [*factors[1].choices, *PIGEONS]
    found = rc2.maximise(ESCAPE, choices, factors, [1, -5], Budget(2.0))
    assert (found.values[0], found.proved) == (1, False)


def test_thousands_of_random_clauses_give_a_model():
    rng = random.Random(0)
    choices, held, factors = members(1860)
    literals = [*held, *map(negate, held)]
    formula = conjoin(disjoin(rng.sample(literals, 3)) for _ in range(5455))
    weights = [rng.randint(-(2**40), 2**40) for _ in choices]
    checks = Checks(allowed=42_000)
    found = rc2.maximise(formula, choices, factors, weights, checks)
    assert not found.proved
    assert holds(formula, dict(zip(choices, found.values, strict=True)))


@both_solvers
def test_ctrl_c_is_raised_each_time(solver):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for delay in (0.02, 0.7):
            with pytest.raises(KeyboardInterrupt):  # noqa: PT012
                threading.Timer(delay, os.kill, [os.getpid(), signal.SIGINT]).start()
                solver.maximise(ESCAPE, [DOOR, *PIGEONS], [Factor((DOOR,), 0, 1)], [-1], Budget())
    finally:
        signal.signal(signal.SIGINT, before)
    assert solver.maximise(among(DOOR, 0b10), [DOOR], [], None, Budget()) == Optimum([1])


@both_solvers
def test_threads(solver, monkeypatch):
    monkeypatch.setattr(search, "_FEW", 0)
    problems = [random_problem(random.Random(seed), WEIGHTS["small"]) for seed in range(32)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda problem: solver.maximise(*problem, Budget()), problems))
    assert [f and f.values for f in found] == [brute_force(*problem) for problem in problems]
