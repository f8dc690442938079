"""Keeps a fork out of the solvers' native code.

Z3 has locks for the whole process, and a child waits for ever for one that another thread held.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Seconds. A call may never end, and one this old is past its set-up, where Z3 holds those locks.
_SETTLED = 1.0
_door = threading.Lock()
_entered: dict[int, float] = {}  # When each thread that is inside came through the door.


@contextmanager
def delaying_forks() -> Iterator[None]:
    """A fork waits for the block to end, or to reach the start or the end of one within it."""
    thread = threading.get_ident()
    nested = thread in _entered
    try:
        _enter(thread)
        yield
    finally:
        if nested:
            _enter(thread)
        else:
            _entered.pop(thread, None)


def _enter(thread: int) -> None:
    _entered.pop(thread, None)
    with _door:
        _entered[thread] = time.monotonic()


def _close() -> None:
    _door.acquire()
    while any(time.monotonic() - since < _SETTLED for since in _entered.copy().values()):
        time.sleep(0.001)


def _open_in_child() -> None:
    _entered.clear()
    _door.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close, after_in_parent=_door.release, after_in_child=_open_in_child)
