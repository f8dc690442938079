"""The best sequence that an automaton accepts, against all the sequences."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from reqlang_solvers.diagram import compile_diagram
from reqlang_solvers.formula import TRUE, Choice
from reqlang_solvers.layered import automaton as automata
from reqlang_solvers.layered.automaton import Automaton
from reqlang_solvers.layered.graph import DEAD
from reqlang_solvers.objective import Factor


def random_automaton(random, size):
    """Two states for each value, and the start."""
    moves = 1 + np.arange(size) + size * random.integers(2, size=(1 + 2 * size, size))
    moves[random.random(moves.shape) < 0.3] = DEAD
    return Automaton(moves, random.random(len(moves)) < 0.5, np.arange(-1, 2 * size) % size)


def by_brute_force(automaton, table, length):
    def total(path):
        state = 0
        for value in path:
            if (state := automaton.moves[state, value]) == DEAD:
                return -np.inf
        links = sum(
            table[length + a, b] for a, b in itertools.pairwise(path) if table[length:].size
        )
        return links + table[range(length), path].sum() if automaton.accepts[state] else -np.inf

    best = max(map(list, itertools.product(range(table.shape[1]), repeat=length)), key=total)
    return best if total(best) > -np.inf else None


@pytest.mark.parametrize("layers", [1, 2, 100], ids="segments of {}".format)
@pytest.mark.parametrize("chained", [False, True])
def test_rows_of_any_lengths_equal_brute_force(chained, layers, monkeypatch):
    monkeypatch.setattr(automata, "_MAX_LAYERS", layers)
    random, infeasible = np.random.default_rng(layers), 0
    for _ in range(25):
        size = int(random.integers(1, 4))
        automaton, lengths = random_automaton(random, size), random.integers(6, size=6)
        tables = [random.integers(-1, 2, (n + chained * size, size)) * 1.0 for n in lengths]
        sizes = np.array([table.size for table in tables])
        weights = np.concatenate(tables[::-1], axis=None)  # The rows may lie in any order.
        values, feasible = automaton.best(weights, sizes.sum() - sizes.cumsum(), lengths, chained)
        paths = np.split(values, lengths.cumsum()[:-1])
        found = [path.tolist() if ok else None for path, ok in zip(paths, feasible, strict=True)]
        assert found == list(map(by_brute_force, [automaton] * 6, tables, lengths))
        infeasible += found.count(None)
    assert 10 < infeasible < 100


def test_no_rows_and_too_few_weights():
    none = np.zeros(0, int)
    assert [len(it) for it in Automaton.free(2).best(np.zeros(0), none, none, True)] == [0, 0]
    with pytest.raises(ValueError, match="too few weights"):
        Automaton.free(2).best(np.zeros(9), np.array([0]), np.array([3]), True)
    choice = Choice(0, 3)
    with pytest.raises(ValueError, match="needs 3 weights"):
        compile_diagram(TRUE, [choice], [Factor((choice,), 0)]).best_one(np.zeros(2), [])


def test_ctrl_c_is_seen_within_one_long_row():
    """The whole row is 2·10¹⁰ edges."""
    automaton, weights = Automaton.free(1000), np.zeros(20_000 * 1000)
    automaton.best(weights, np.array([0]), np.array([1]), False)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # It may have been ignored.
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        automaton.best(weights, np.array([0]), np.array([20_000]), False)
    signal.signal(signal.SIGINT, before)
    assert time.process_time() - start < 3


def test_checking_and_one_label_do_not_load_numba():
    code = """
import sys, reqlang, reqlang.learn, reqlang.theory
import reqlang_solvers.layered.automaton, reqlang_solvers.diagram
rules = reqlang.loads("input x: bool  output y: {a, b, c}  rule r: x implies y != a")
assert rules.verify({"x": True}, scores=[3, 1, 2]).y == "c"
assert rules.verify_batch({"x": [True]}, scores=[[3, 1, 2]]).y.tolist() == ["c"]
sets = reqlang.loads("output y: set of {a, b}  rule r: a in y implies b in y")
assert not sets.check({}, {"a"})
assert sets.validate({"y": [["b"], ["a", "b"]]}).ok
assert "numba" not in sys.modules
assert sets.verify({}, scores=[3, -1]).y == {"a", "b"}
assert "numba" in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300)
