"""A scenario in which no input comes twice, so that a cache without a bound would show."""

import ctypes
import gc
import itertools
import sys

import z3

from reqlang.core import search
from reqlang.engines import diagram
from reqlang_solvers.formula import Choice, among
from reqlang_solvers.linear import problem
from reqlang_solvers.smt import solver as smt
from reqlang_solvers.solver import Budget
from tests.production.workloads import FULL, WORKLOADS, ask


class _Heap(ctypes.Structure):
    _fields_ = [("arena", ctypes.c_size_t * 4), ("mapped", ctypes.c_size_t)]
    _fields_ += [("bins", ctypes.c_size_t * 2), ("lent", ctypes.c_size_t)]
    _fields_ += [("free", ctypes.c_size_t * 2)]


def _in_use():
    """Python's small objects, and the bytes that `malloc` has lent, also to the solvers."""
    smt._idle.clear()  # Whether one is idle just now is chance, and each is large.
    sys._clear_type_cache()  # It keeps thousands of names that were looked up.
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = _Heap
    heap = mallinfo()
    return sys.getallocatedblocks(), heap.mapped + heap.lent


def _growth(work, warm_up, calls):
    """The objects and the bytes that so many calls add."""
    uses = []
    for count in (warm_up, calls):
        for call in range(count):
            work(call)
        uses.append(_in_use())
    return [after - before for before, after in zip(*uses, strict=True)]


def _serve(name):
    rules, numbers = WORKLOADS[name].load(), itertools.count()
    batch = 30 if WORKLOADS[name].quick else 2
    return lambda call: ask(rules, name, itertools.islice(numbers, 1 if call % 50 else batch))


def ever_different_inputs():
    if not FULL:  # So that a short run fills them.
        diagram._MAX_ENTRIES = search._KEPT_CONFLICTS = problem._KEPT_CASES = 2
    for name, workload in WORKLOADS.items():
        calls = (150, 1_000_000)[FULL] if workload.quick else (30, 20_000)[FULL]
        objects, size = _growth(_serve(name), 5000 if FULL else calls, calls)
        print(name, calls, "calls added", objects, "objects and", size, "bytes")
        # A solver's call makes hundreds of objects, and what a full cache holds varies.
        assert objects < (10_000 if FULL else 75 if workload.quick else 400), name
        assert size < (4_000_000 if FULL else 200_000), name  # NumPy keeps small buffers.


def names_in_z3():
    """Each is too small to show in a short run of repairs."""
    choice = Choice(0, 8)
    formulas = [among(choice, mask) for mask in range(1, 255, 2)]
    _, size = _growth(lambda _: smt.Z3Solver([choice], Budget()).solve(*formulas), 5, 20)
    assert size < 40_000

    def number_a_name():
        return str(z3.FreshBool("own", smt.context_for(Budget())))

    names = [number_a_name() for _ in range(3 * smt._MAX_LOANS)]
    assert len(set(names)) <= 2 * smt._MAX_LOANS  # So those that Z3 makes itself recur too.
