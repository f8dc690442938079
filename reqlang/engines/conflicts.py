"""Minimal sets of rules that no y satisfies together. Later rules are dropped first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from reqlang.data.columns import Array, Mask

T = TypeVar("T")


def from_verdicts(holds: Mask) -> Mask:
    """(rule, row, y) verdicts of rows with no feasible y, to the (rule, row) that are needed."""
    if not holds.size:
        return np.zeros(holds.shape[:2], dtype=bool)
    return _needed(len(holds), holds.argmin(axis=0), lambda rules, rows: holds[rules, rows])


def from_labels(labels: Sequence[tuple[Mask, Array]]) -> Mask:
    """As `from_verdicts`, from each y's (rule, row) verdicts and the rows meant, with no copy."""

    def holds(rules: Array, rows: Array) -> Mask:
        return np.stack([verdicts[rules, meant[rows]] for verdicts, meant in labels], axis=1)

    first = np.stack([verdicts.argmin(axis=0)[meant] for verdicts, meant in labels], axis=1)
    return _needed(len(labels[0][0]), first, holds)


def _needed(count: int, first: Array, holds: Callable[[Array, Array], Mask]) -> Mask:
    """`first` is the first rule that each y breaks, as (row, y).

    Dropping later rules first keeps the latest of these, which answers for each y that breaks it.
    """
    needed = np.zeros((count, len(first)), dtype=bool)
    rows = np.arange(len(first))
    while len(rows):
        latest = first.max(axis=1)
        needed[latest, rows] = True
        first[~holds(latest, rows) | (first == latest[:, None])] = -1
        pending = first.max(axis=1) >= 0
        rows, first = rows[pending], first[pending]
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
