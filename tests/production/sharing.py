"""Scenarios in which threads, or spawned processes, share one verifier."""

import gc
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

from tests.production.workloads import FULL, WORKLOADS, ask, meanwhile, serial


def _requests(name):
    """Single rows among batches. Only a batch of some dozens is evaluated as columns."""
    count, size = (20, 40) if WORKLOADS[name].quick else (8, 2)
    starts = range(0, size * count * (25 if FULL else 1), size)
    return [range(start, start + (1 if at % 4 else size)) for at, start in enumerate(starts)]


def _collect():
    gc.collect(1)
    time.sleep(0.001)


def eight_threads():
    gc.set_threshold(50, 3, 30)
    sys.setswitchinterval(1e-5)
    for name, workload in WORKLOADS.items():
        rules, asked = workload.load(), _requests(name)
        with meanwhile(_collect), ThreadPoolExecutor(8) as pool:
            found = list(pool.map(partial(ask, rules, name), asked))
        expected = serial(name, asked)
        assert [answers for answers, _ in found] == expected, name
        assert rules.queries.oracle == sum(queries for _, queries in expected), name
        assert rules.queries.solver == sum(calls for _, calls in found), name
        print(name, len(asked), "calls", rules.queries)


def spawned_processes():
    with ProcessPoolExecutor(2 if FULL else 1, multiprocessing.get_context("spawn")) as pool:
        for name, workload in WORKLOADS.items():
            rules, asked = workload.load(), _requests(name)[: 40 if FULL else 2]
            expected = [ask(rules, name, numbers)[0] for numbers in asked]
            found = pool.map(partial(ask, rules, name), asked)
            assert [answers for answers, _ in found] == expected, name
