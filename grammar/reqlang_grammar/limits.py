"""How large and how deep a rule file may be."""

from __future__ import annotations

import os
import sys
import threading

from reqlang_grammar.faults import Mistake
from reqlang_grammar.tree import Span

MAX_BYTES = 10 * 2**20
MAX_RULES = 100_000
MAX_NESTING = 200
MAX_DIGITS = 400

_FRAMES_PER_LEVEL = 12
_CALLERS_FRAMES = 500
_recursion_limit_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # The thread that holds it would be missing from the child.
    os.register_at_fork(
        before=_recursion_limit_lock.acquire,
        after_in_parent=_recursion_limit_lock.release,
        after_in_child=_recursion_limit_lock.release,
    )


def make_room(levels: int) -> None:
    """Raise Python's recursion limit, if need be, so that a tree this deep can be walked."""
    needed = _CALLERS_FRAMES + _FRAMES_PER_LEVEL * levels
    with _recursion_limit_lock:
        if sys.getrecursionlimit() < needed:
            sys.setrecursionlimit(needed)


def too_large() -> Mistake:
    return Mistake(
        f"the file is larger than the limit of {MAX_BYTES // 2**20} MB",
        Span(0, 0),
        "move long lists of values into a `table`",
    )


def too_deep(span: Span) -> Mistake:
    return Mistake(
        f"this is nested deeper than the limit of {MAX_NESTING} levels",
        span,
        "split it into several rules, or write it as a flat chain of `and`, `or` or `+`",
    )
