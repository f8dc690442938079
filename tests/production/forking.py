"""Scenarios in which a process forks."""

import datetime
import faulthandler
import itertools
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
from decimal import Decimal
from pathlib import Path

import pytest

import reqlang
from reqlang_solvers import forks, kernels
from reqlang_solvers.solver import Budget
from tests.production.workloads import FULL, PATIENCE, WORKLOADS, ask, meanwhile, serial


def in_a_fork(work):
    """What the work returns in a forked child. One that hangs says where."""
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        with open(reader, "rb") as pipe:
            said = pipe.read()
        assert os.waitpid(child, 0)[1] == 0
        return pickle.loads(said)
    status = 1
    try:
        faulthandler.register(signal.SIGALRM, chain=True)
        signal.alarm(PATIENCE)
        with open(writer, "wb") as pipe:
            pickle.dump(work(), pipe)
        status = 0
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(status)


def among_threads():
    """The first fork comes while the threads are importing Z3."""
    for name in sorted(WORKLOADS, reverse=True):
        _fork_while_serving(name, 300 if FULL else 2)


def _fork_while_serving(name, count):
    rules, numbers = WORKLOADS[name].load(), itertools.count(1000)
    asked = [range(0, 1), range(1, 3)]

    def serve():
        ask(rules, name, [next(numbers)])

    def answer():
        before = rules.queries.oracle
        found = [ask(rules, name, each)[0] for each in asked]
        assert rules.queries.oracle - before == sum(queries for _, queries in found)
        return found

    with meanwhile(serve, serve, serve):
        found = [in_a_fork(answer) for _ in range(count)]
    assert found == [serial(name, asked)] * count, name
    print(name, count, "forks")


def during_a_solver_call():
    """Too few forks meet one of Z3's locks to show in a short run."""
    begun, steps = threading.Event(), []
    with meanwhile(os.sched_yield):
        in_a_fork(list)  # The first fork's imports would outlast the call.

    def work():
        begun.set()
        time.sleep(0.05)
        steps.append("done")

    threading.Thread(target=Budget().call, args=(work, lambda: None)).start()
    forks._SETTLED = PATIENCE  # However busy the machine is.
    begun.wait()
    assert in_a_fork(lambda: steps) == ["done"]


def with_everything_imported():
    verifiers = {name: workload.load() for name, workload in WORKLOADS.items()}

    def imported():
        kernels.compile_all()  # Numba is imported under a lock that a fork waits for.
        before = set(sys.modules)
        for name, rules in verifiers.items():
            ask(rules, name, range(6))
        return set(sys.modules) - before

    with meanwhile(os.sched_yield):
        assert in_a_fork(imported) == set()


EVERY_TYPE = """
input word, kind, level: optional {low, high}
input note: optional text
input whole, small: optional int
input share, money: optional real
input flag: optional bool
input day, moment: optional date
input zoned: optional date
input shares, pair: optional seq of real
input words: optional set of {low, high}
output y: {no, yes}
rule words_agree: word == kind and kind == level and len(note) > 1 and word in words
rule numbers: y == no or (whole > small and share == 0.1 and money == 0.3 and flag)
rule days: day == moment
rule lists: shares[0] == 0.1 and pair[1] == 0.2
"""


def _every_type():
    import polars as pl

    day, words = datetime.datetime(2024, 1, 31), ["low", "high", None, "odd"]
    columns = {
        "word": (words, pl.String),
        "kind": (words, pl.Categorical),
        "level": (words, pl.Enum(["low", "high", "odd"])),
        "note": (words, pl.String),
        "whole": ([2**62, 1, 5, 7], pl.Int64),
        "small": ([1, 2, None, 3], pl.UInt8),
        "share": ([0.1, 0.1, None, 0.2], pl.Float32),
        "money": ([Decimal("0.3"), Decimal("0.3"), None, Decimal(1)], pl.Decimal(9, 2)),
        "flag": ([True, False, None, True], pl.Boolean),
        "day": ([day.date(), day.date(), None, day.date()], pl.Date),
        "moment": ([day, day, None, day.replace(hour=1)], pl.Datetime),
        "zoned": ([None, None, None, day], pl.Datetime(time_zone="UTC")),
        "shares": ([[0.1], [0.1, 0.5], None, []], pl.List(pl.Float32)),
        "pair": ([[0.1, 0.2], [0.1, 0.2], None, [0.0, None]], pl.Array(pl.Float32, 2)),
        "words": ([["low"], ["high", "low"], None, []], pl.List(pl.String)),
        "y": (["yes"] * 4, pl.String),
    }
    frame = pl.DataFrame([pl.Series(name, *column) for name, column in columns.items()])
    return pl.concat([frame] * (6000 if FULL else 10))


def after_polars():
    import polars as pl

    rules, loan = reqlang.loads(EVERY_TYPE), reqlang.load("examples/loan.req")
    assert in_a_fork(lambda: loan.validate("examples/loans.csv").failed_rows) == 3  # Only imported.
    frame = _every_type()
    scores = pl.DataFrame({"no": 0.4, "yes": [0.6] * len(frame)})
    table = frame.to_arrow()

    def answers():
        found = [rules.verify_batch(X, X["y"], on_reject="mark") for X in (frame, table)]
        found.append(rules.verify_batch(frame, probs=scores, on_reject="mark"))
        report = rules.validate(frame)
        tallies = [(tally.passed, tally.failed, tally.unknown) for tally in report.rules.values()]
        return (
            [(f.status.tolist(), f.y.tolist(), f.queries) for f in found],
            report.invalid,
            tallies,
        )

    def refusals(path):
        lazy = frame.lazy()
        for attempt in (
            lambda: loan.validate("examples/loans.csv"),
            lambda: rules.validate(lazy),
            lambda: rules.mask(lazy),
            lambda: reqlang.loads("table t {n: int}  output y: row of t", tables={"t": path}),
        ):
            with pytest.raises(reqlang.UnsupportedError, match="forked after Polars"):
                attempt()

    expected = answers()
    assert set(expected[0][0][0]) == {"kept", "repaired", "rejected"}
    assert in_a_fork(answers) == expected
    many = pl.DataFrame({"y": ["no", "odd"] * 10_000}).to_arrow()  # Else read through Polars.
    assert in_a_fork(lambda: reqlang.loads("output y: {no}").validate(many).failed_rows) == 10_000
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "t.csv")).write_text("n\n1\n")
        in_a_fork(lambda: in_a_fork(lambda: refusals(path)))
