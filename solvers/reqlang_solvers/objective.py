"""What the solvers optimise: a sum of factors over choices, or the cost of changing numbers.

The finite problem is to choose values that satisfy a formula and maximise a sum of factors. Ties go
to the assignment that is smallest, choice by choice. Weights are whole numbers, and lie apart from
the factors in numbered slots, so that one problem serves many rows. Every partial sum of an
assignment's weights is at most 2**53 in magnitude, and so is exact in a double.

A cost has levels, of which a later one only settles ties: the weighted cost itself, the absolute
change of the numbers that cost the same however far they move, and the size of missing numbers.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from reqlang_solvers.formula import Choice

LEVELS = 3  # Of a cost.


@dataclass(frozen=True)
class Factor:
    """A weight for each combination of some choices' values, which are numbered row by row.

    Factors may share slots, as a sequence's transitions do.
    """

    choices: tuple[Choice, ...]
    start: int  # The slot of combination `skipped`.
    skipped: int = 0  # So many combinations weigh 0, and have no slot: a member that is left out.

    @property
    def combinations(self) -> int:
        return math.prod(choice.size for choice in self.choices)

    def slot(self, combination: int) -> int | None:
        return None if combination < self.skipped else self.start + combination - self.skipped


class Optimum(NamedTuple):
    values: list[int]
    proved: bool = True  # False if the time ran out first.


def charges(measure: str, weight: Any, change: Any) -> list[tuple[int, Any]]:
    """Each level that an absolute change adds to, and how much. A missing number weighs 0."""
    if not weight:
        return [(2, change)]
    if measure == "changed":
        return [(0, (change != 0) * (change * 0 + weight)), (1, change)]
    return [(0, weight * change * (change if measure == "squared" else 1))]
