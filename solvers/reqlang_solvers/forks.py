"""The library's one fork hook.

A child has only the thread that forked. It would wait for ever for a lock that another thread
held: one of Z3's, Numba's, or Python's own on a module that was half imported.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module

# Seconds. A call may never end, and one this old is past its set-up, where Z3 holds its locks.
_SETTLED = 1.0
_forking = threading.RLock()
_compiling = threading.RLock()
_in_solver: dict[int, float] = {}  # Since when, for each thread.
_on_demand: list[str] = []


def import_before_forks(*modules: str) -> None:
    """Name modules that are imported on first use, so that no fork finds one half imported."""
    _register()
    _on_demand.extend(name for name in modules if name not in _on_demand)


@contextmanager
def compiling() -> Iterator[None]:
    """Other threads' compilations wait for the block to end, and so does a fork."""
    _register()
    with _compiling:
        yield


@contextmanager
def delaying_forks() -> Iterator[None]:
    """A fork waits for the block to end, or to reach the start or the end of one within it."""
    _register()
    thread = threading.get_ident()
    nested = thread in _in_solver
    try:
        _enter(thread)
        yield
    finally:
        if nested:
            _enter(thread)
        else:
            _in_solver.pop(thread, None)


def _enter(thread: int) -> None:
    _in_solver.pop(thread, None)
    with _forking:
        _in_solver[thread] = time.monotonic()


@cache  # Threads that race may both register. That is harmless, since the locks are re-entrant.
def _register() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after_in_child)


def _before() -> None:
    try:
        for name in _on_demand if threading.active_count() > 1 else ():
            import_module(name)
    finally:  # Python forks even if this hook raises.
        _compiling.acquire()
        _forking.acquire()
    while any(time.monotonic() - since < _SETTLED for since in _in_solver.copy().values()):
        time.sleep(0.001)


def _after() -> None:
    _forking.release()
    _compiling.release()


def _after_in_child() -> None:
    _in_solver.clear()
    _after()
