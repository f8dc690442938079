"""A timeout and Ctrl-C end a hopeless search in every engine, and the verifier goes on working."""

import queue
import signal
import subprocess
import sys
import threading
import time
import weakref
from contextlib import contextmanager

import numpy as np
import pytest

from reqlang_solvers.formula import Choice, among, either
from tests.support.generator.files import ENGINES

PATIENCE = 60  # Seconds. It only turns a hang into a failure.
PIGEONS = """
input hard: bool
output y: seq[26] of {0..24}
rule first: y[0] != 0
rule apart: forall i in indices(y): forall j in indices(y) where hard and i < j: y[i] != y[j]
"""
# Few enough outputs to list, and each slow to refuse.
SLOW_TO_LIST = """
input hard: bool
output y: seq[5] of {0..9}
rule first: y[0] != 0
rule never: exists k in 0..(if hard then 400 else 0):
    not hard or (y[0] + 11 * y[1] + y[2] * y[3] + y[4] + k + 1000) ** 12 % 4 == 2
"""
# A linear program sees at once that the pigeons do not fit, but not whether these sums split.
SUMS = "input hard: bool  output y: seq[70] of {0, 1}  rule first: y[0] != 0"
for n, sizes in enumerate(np.random.default_rng(0).integers(1, 100, (8, 70))):
    total = " + ".join(f"{size} * y[{at}]" for at, size in enumerate(sizes))
    SUMS += f" rule half{n}: hard implies {total} == {sizes.sum() // 2}"
PROBLEMS = {"enumerate": (SLOW_TO_LIST, "5"), "milp": (SUMS, "70"), "auto": (SUMS, "70")}
CHILD = """
import signal, sys
import reqlang

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
text, engine, mode, length = sys.argv[1:]
zeros = [0] * int(length)
rules = reqlang.loads(text, engine=engine, timeout=0.3 if mode == "timeout" else None)
easy, hard = {"hard": False}, {"hard": True}


def say(*words):
    print(*words, flush=True)


def refused(ask):
    try:
        ask()
    except reqlang.Rejected as rejection:
        return rejection.result.reason


if mode == "timeout":
    say(refused(lambda: rules.verify(hard, zeros)))
    say(refused(lambda: rules.count(hard)))
    say(refused(lambda: rules.minimum(hard)))
    results = rules.verify_batch([hard, easy], [zeros, [1] * len(zeros)], on_reject="mark")
    say(results[0].reason, results.y[0], results.status[1])
else:
    for ask in (lambda: rules.verify(hard, zeros), lambda: rules.verify_batch([hard], [zeros])):
        try:
            say("searching")
            say("ended", ask())
        except KeyboardInterrupt:
            say("interrupted")
    say(rules.verify(easy, zeros).y == [1, *zeros[1:]])
"""


@contextmanager
def child(engine, mode):
    """A process that searches, and a function that waits for its next line."""
    text, length = PROBLEMS.get(engine, (PIGEONS, "26"))
    command = [sys.executable, "-c", CHILD, text, engine, mode, length]
    lines = queue.Queue()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:

        def listen():
            for line in process.stdout:
                lines.put(line.strip())
            lines.put("(the process ended)")

        listener = threading.Thread(target=listen)
        listener.start()
        try:
            yield process, lambda: lines.get(timeout=PATIENCE)
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
            listener.join()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_timeout_is_undecided(engine):
    with child(engine, "timeout") as (_, line):
        assert [line() for _ in range(4)] == ["undecided"] * 3 + ["undecided None kept"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("engine", ENGINES)
def test_ctrl_c_interrupts_a_search_twice(engine):
    with child(engine, "interrupt") as (process, line):
        # The later signal finds a solver at work, but a forced diagram would have given up by then.
        for delay in (0.2, 0.3 if engine in ("diagram", "enumerate") else 2.0):
            assert line() == "searching"
            time.sleep(delay)
            process.send_signal(signal.SIGINT)
            assert line() == "interrupted"
        assert line() == "True"


def test_dropping_a_formula_runs_no_python_code():
    """Python discards a `KeyboardInterrupt` that is raised in a finaliser."""
    formula = either(*(among(Choice(index, 3), 0b10) for index in range(900, 905)))
    watched, events = weakref.ref(formula), []
    sys.setprofile(lambda frame, event, _: events.append(event))
    del formula
    sys.setprofile(None)
    assert watched() is None
    assert "call" not in events
