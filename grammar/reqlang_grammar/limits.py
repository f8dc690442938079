"""How large and how deep a rule file may be."""

from __future__ import annotations

import sys

from reqlang_grammar.diagnostics import Mistake
from reqlang_grammar.tree import Span

MAX_BYTES = 10 * 2**20
MAX_RULES = 100_000
MAX_TOKENS = 5_000_000
MAX_NESTING = 200
MAX_DIGITS = 400
MAX_FILES = 1_000
MAX_INCLUDE_DEPTH = 50

_FRAMES_PER_LEVEL = 12
_CALLERS_FRAMES = 500
_limits_needed: set[int] = set()


def allow_depth(levels: int) -> None:
    """Ensure that a tree this deep can be walked. Up to about 40 levels, that changes nothing.

    A deeper one raises Python's recursion limit, for good. The checker, the evaluators and the
    lowering all recurse, so a file at `MAX_NESTING` takes thousands of frames whenever it is used,
    and Python has no limit for one call or one thread alone.
    """
    needed = _CALLERS_FRAMES + _FRAMES_PER_LEVEL * levels
    if needed > sys.getrecursionlimit():
        _limits_needed.add(needed)
        while sys.getrecursionlimit() < max(_limits_needed):  # Another thread may set it too.
            sys.setrecursionlimit(max(_limits_needed))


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
