"""A child that is forked half way through another thread's import waits for it for ever."""

from __future__ import annotations

import os
import threading
from importlib import import_module

# What a repair imports when it first needs it.
_ON_DEMAND = (
    "hashlib",
    "numpy.ma",
    "reqlang.search.numeric.general",
    "reqlang.search.numeric.linear",
    "reqlang_solvers.maxsat",
    "reqlang_solvers.smt_optimum",
)


def preload_before_forks() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_preload)


def _preload() -> None:
    if threading.active_count() > 1:
        for name in _ON_DEMAND:
            import_module(name)
