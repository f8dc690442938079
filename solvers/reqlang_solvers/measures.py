"""What it costs to change a number.

A cost has levels, of which a later one only settles ties: the weighted cost itself, the absolute
change of the numbers that cost the same however far they move, and the size of missing numbers.
"""

from __future__ import annotations

from typing import Any

LEVELS = 3


def charges(measure: str, weight: Any, change: Any) -> list[tuple[int, Any]]:
    """Each level that an absolute change adds to, and how much. A missing number weighs 0."""
    if not weight:
        return [(2, change)]
    if measure == "changed":
        return [(0, (change != 0) * (change * 0 + weight)), (1, change)]
    return [(0, weight * change * (change if measure == "squared" else 1))]
