"""Margins behind a verifier, and the ramp loss."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from reqlang.theory.arguments import Floats, flags, floats, positions, positive


def margins(scores: ArrayLike, truth: ArrayLike, mask: ArrayLike | None = None) -> Floats:
    """Each row's true score, less the best score of another feasible label.

    `truth` holds column positions, and `mask` is true where a label is feasible. The margin is −∞
    where the true label is infeasible, and +∞ where it alone is feasible. A row is an error unless
    its margin is above 0.
    """
    table = floats("scores", scores, "rows × labels")
    true = np.arange(len(table)), positions("truth", truth, *table.shape)
    feasible = np.ones(table.shape, bool) if mask is None else flags("mask", mask, table.shape)
    rivals = np.where(feasible, table, -np.inf)
    rivals[true] = -np.inf
    with np.errstate(over="ignore"):
        return np.where(feasible[true], table[true] - rivals.max(axis=1), -np.inf)


def ramp(margins: ArrayLike, margin: float) -> Floats:
    """clip(1 − t/r, 0, 1) for each t of `margins`, where r is `margin`."""
    width = positive("margin", margin)
    return 1 - np.clip(floats("margins", margins, None, infinite=True), 0, width) / width
