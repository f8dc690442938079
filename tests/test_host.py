"""The library leaves the process that imports it as it found it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
USE = """
import decimal, gc, json, locale, logging, os, random, signal, sys, threading, warnings

import numpy

def state():
    return {
        "handlers": {each.name: repr(signal.getsignal(each)) for each in signal.Signals},
        "recursion limit": sys.getrecursionlimit(),
        "argv": list(sys.argv),
        "path": list(sys.path),
        "environment": dict(os.environ, _RJEM_MALLOC_CONF=""),  # Importing Polars sets that one.
        "folder": os.getcwd(),
        "locale": locale.setlocale(locale.LC_ALL),
        "collector": [gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()],
        "exception hooks": repr([sys.excepthook, sys.unraisablehook, threading.excepthook]),
        "streams": repr([sys.stdin, sys.stdout, sys.stderr]),
        "threads": [threading.stack_size(), sys.getswitchinterval()],
        "numbers": [sys.get_int_max_str_digits(), decimal.getcontext().prec, numpy.geterr()],
        "random": [hash(random.getstate()), hash(numpy.random.get_state()[1].tobytes())],
        "logging": repr([logging.root.level, logging.root.handlers]),
        "warnings": repr([each for each in warnings.filters if each[2].__module__ == "builtins"]),
        "hooks": sum(caller.startswith("reqlang") for caller in callers),  # Others add their own.
    }

def watch(frame, event, function):
    if event == "c_call" and function is os.register_at_fork:
        callers.append(frame.f_globals["__name__"])

callers = []
sys.argv = ["reqlang", "--port", "1"]  # A program may have any name.
states = {"before": state()}
sys.setprofile(watch)
import reqlang
from reqlang import *
states["imported"] = state()

loan = reqlang.load("examples/loan.req")
ladder = "".join(f"if x == {n} then y > {n} else " for n in range(30))
numbers = reqlang.loads(f"input x: int  output y: int  rule r: {ladder} y * y == 49")
assert numbers.verify({"x": 40}, 5).y == 7
assert loan.validate("examples/loans.csv").failed_rows == 3
assert loan.prove("age >= 18")
assert reqlang.loads("output y: set of {a, b}  rule r: len(y) > 1").verify({}, []).y == {"a", "b"}
states["used"] = state()
print(json.dumps(states))
"""


def run(code):
    return subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_importing_changes_nothing_and_use_adds_only_one_fork_hook():
    states = json.loads(run(USE))
    assert states["imported"] == states["before"]
    assert states["used"] == states["before"] | {"hooks": 1}


def test_the_deepest_rules_work_from_the_default_recursion_limit():
    code = """if True:
        import reqlang
        level = "x != 1 iff x < 5 implies x == 2 or x < 7 and not 5 < x + 2 * -abs(if "
        text = "input x: int in 0..3  output y: set of {a, b}  rule r: "
        rules = reqlang.loads(text + level * 100 + "a in y" + " then 1 else 9)" * 100)
        xs = [{"x": x} for x in range(4)]
        print([bool(rules.check(x, [])) for x in xs], rules.check_batch(xs, [[]] * 4).tolist())
        print(rules.verify(xs[1], [], on_reject="mark").reason, rules.prove("x != 1").holds)
    """
    verdicts = [True, False, True, True]  # The right of the outermost `iff` always holds.
    assert run(code).splitlines() == [f"{verdicts} {verdicts}", "infeasible True"]
