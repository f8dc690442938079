"""Polars' threads do not survive a fork, and a query in the child waits for them for ever."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

from reqlang.errors import UnsupportedError

forked = False
polars_is_stranded = False  # This process was forked after Polars had started its threads.
_started = False


def require_polars(what: str) -> None:
    if polars_is_stranded:
        raise UnsupportedError(
            f"{what} cannot be read here: this process was forked after Polars had started its "
            'threads, which a fork loses; start it with "spawn" or "forkserver"'
        )


def _before() -> None:
    global _started
    # Importing Polars starts no pool, and only Linux can say whether something since has.
    if "polars" in sys.modules and not _started:
        for thread in Path("/proc/self/task").glob("*"):
            with suppress(OSError):  # It may have ended.
                _started |= (thread / "comm").read_bytes() == b"polars-0\n"


def _in_child() -> None:
    global forked, polars_is_stranded
    forked, polars_is_stranded = True, _started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_child=_in_child)
