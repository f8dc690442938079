"""Minimal sets of rules that no y satisfies together. Later rules are dropped first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from reqlang.data.columns import Mask

T = TypeVar("T")


def from_verdicts(holds: Mask) -> Mask:
    """(rule, row, y) verdicts of rows with no feasible y, to the (rule, row) that are needed."""
    broken = ~holds
    objections = broken.sum(axis=0, dtype=np.int32)
    needed = np.zeros(holds.shape[:2], dtype=bool)
    for rule in reversed(range(len(holds))):
        needed[rule] = (objections == broken[rule]).any(axis=1)
        objections -= broken[rule] & ~needed[rule][:, None]
    return needed


def minimal(rules: Sequence[T], satisfiable: Callable[[Sequence[T]], bool | None]) -> list[T]:
    """A rule stays where the solver cannot tell, so the answer is always a true conflict."""
    needed: list[T] = []
    # Dropping a whole run at once gives the same answer as dropping its rules in turn.
    runs = [(0, len(rules))] if rules else []
    while runs:
        start, stop = runs.pop()
        verdict = satisfiable([*rules[:start], *needed])
        if verdict is None or (verdict and stop - start == 1):
            needed[:0] = rules[start:stop]
        elif verdict:
            middle = (start + stop) // 2
            runs += [(start, middle), (middle, stop)]
    return needed
