"""Polars' threads do not survive a fork, and a query in the child waits for them for ever.

Polars cannot say whether it had started them, so a forked process tries one query on the side.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from functools import cache

from reqlang.errors import UnsupportedError

_FIRST_PROCESS = os.getpid()
_PROBE_SECONDS = 5.0  # The query takes about 10 ms if it can run at all.


def forked() -> bool:
    return os.getpid() != _FIRST_PROCESS


def polars_can_query(*, wait: bool = False) -> bool:
    """Whether a Polars query is known to end. With `wait`, the trial query gets its full time."""
    if not forked() or "polars" not in sys.modules:
        return True
    answered, deadline = _probe(os.getpid())
    return answered.wait(max(deadline - time.monotonic(), 0) if wait else 0)


def require_polars(what: str) -> None:
    if not polars_can_query(wait=True):
        raise UnsupportedError(
            f"{what} cannot be read here: this process was forked after Polars had started its "
            'threads, which a fork loses; start it with "spawn" or "forkserver"'
        )


@cache
def _probe(process: int) -> tuple[threading.Event, float]:
    """Start the trial query, once in each process. Returns an event for its end, and a deadline."""
    import polars as pl

    answered = threading.Event()

    def query() -> None:
        pl.Series([2, 1]).sort()
        answered.set()

    threading.Thread(target=query, name="reqlang Polars probe", daemon=True).start()
    return answered, time.monotonic() + _PROBE_SECONDS
