"""Timeouts, Ctrl-C, threads and forks."""

import gc
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from reqlang_solvers.descent import fixed, least
from reqlang_solvers.formula import Choice, among, both, conjoin, negate
from reqlang_solvers.sat import SatSolver
from reqlang_solvers.smt.solver import Z3Solver
from reqlang_solvers.solver import Budget, GaveUp

pytestmark = pytest.mark.parametrize("make", [Z3Solver, SatSolver])

# No solver that reasons by resolution can show in our lifetime that these pigeons do not fit.
PIGEONS = [Choice(index, 20) for index in range(21)]
APART = conjoin(
    negate(both(fixed(a, hole), fixed(b, hole)))
    for a, b in itertools.combinations(PIGEONS, 2)
    for hole in range(20)
)


def lowest(make, value):
    choice = Choice(0, 50)
    return least(make([choice], Budget(60)), [choice], [among(choice, -1 << value)])[choice]


def test_a_timeout_gives_up_and_harms_no_later_call(make):
    budget = Budget(1.0)
    solver = make(PIGEONS, budget)
    with pytest.raises(GaveUp):
        solver.solve(APART)
    with pytest.raises(GaveUp):
        solver.solve()
    budget.seconds = None
    assert solver.solve(fixed(PIGEONS[0], 7))[PIGEONS[0]] == 7


def test_ctrl_c_is_raised_each_time_and_leaves_the_solver_usable(make):
    budget = Budget()
    solver = make(PIGEONS, budget)

    def press_during_call(number):
        while budget.calls < number:
            threading.Event().wait(0.01)
        threading.Event().wait(0.1)
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for number in (1, 2):
            threading.Thread(target=press_during_call, args=[number], daemon=True).start()
            with pytest.raises(KeyboardInterrupt):
                solver.solve(APART)
    finally:
        signal.signal(signal.SIGINT, before)
    assert solver.solve(fixed(PIGEONS[0], 7))[PIGEONS[0]] == 7
    assert budget.calls == 3


def test_threads_while_the_collector_frees_each_others_terms(make):
    def work(value):
        cycle = [make(PIGEONS[:2], Budget())]
        cycle.append(cycle)
        cycle[0].solve(fixed(PIGEONS[0], 3))
        del cycle
        gc.collect(1)
        return lowest(make, value)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(48))) == list(range(48))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_a_fork(make):
    assert lowest(make, 9) == 9
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.starmap_async(lowest, [(make, 4), (make, 31)]).get(60) == [4, 31]
    assert lowest(make, 10) == 10


def test_libraries_load_only_when_needed(make):
    library = "z3" if make is Z3Solver else "pysat"
    code = f"import sys, reqlang.engines.select; sys.exit({library!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
