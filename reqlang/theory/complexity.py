"""Rademacher complexity of a finite class, given as its values on the sample."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from reqlang.theory.arguments import Floats, count, floats, positive, probability
from reqlang.theory.signs import BLOCK, MOST_ROWS_ENUMERATED, all_signs, sampled_sums, slack


@dataclass(frozen=True)
class Complexity:
    """`value` is exact, or a mean over sampled signs. Then `upper` is its confidence limit."""

    value: float
    upper: float
    exact: bool


def label_functions(scores: ArrayLike) -> Floats:
    """Π₁(H): from hypotheses × rows × labels, one function for each hypothesis and label."""
    table = floats("scores", scores, "hypotheses × rows × labels")
    return table.transpose(0, 2, 1).reshape(-1, table.shape[1])


def rademacher(
    values: ArrayLike, *, draws: int = 2000, delta: float = 0.05, seed: int = 0
) -> Complexity:
    """R_S(G) = E sup over g of (1/m)·Σ σᵢ·g(zᵢ), where `values` is functions × rows.

    Up to 20 rows, every choice of signs is tried. Beyond, `draws` of them are, and `.upper` is at
    least the true value with probability 1 − `delta`.
    """
    table = floats("values", values, "functions × rows")
    draws, seed = count("draws", draws, 1), count("seed", seed, 0)
    delta = probability("delta", delta)
    # A shift of one row's values leaves the expectation as it is, and this one varies least.
    low, high = table.min(axis=0) / 2, table.max(axis=0) / 2
    shares = (table - (low + high)).T / table.shape[1]
    if len(shares) <= MOST_ROWS_ENUMERATED:
        value = max(0.0, _enumerated(shares))
        return Complexity(value, value, exact=True)
    total = sum(float(sums.max(axis=1).sum()) for sums in sampled_sums(shares, draws, seed))
    value = max(0.0, total / draws)
    # One sign moves its supremum by its row's range.
    ranges = float(np.linalg.norm(np.ptp(shares, axis=1)))
    return Complexity(value, value + slack(ranges, draws, delta), exact=False)


def local_rademacher(
    values: ArrayLike, radius: float, *, draws: int = 2000, delta: float = 0.05, seed: int = 0
) -> Complexity:
    """R_S of the functions a·g, a in [0, 1], whose mean square on the rows is at most `radius`."""
    table = floats("values", values, "functions × rows")
    limit = math.sqrt(positive("radius", radius))
    sizes = np.hypot.reduce(np.abs(table), axis=1, keepdims=True) / math.sqrt(table.shape[1])
    # The supremum is linear in a, so it is reached at the largest a allowed or at 0.
    ends = np.vstack([table * (limit / np.maximum(sizes, limit)), np.zeros(table.shape[1])])
    return rademacher(ends, draws=draws, delta=delta, seed=seed)


def _enumerated(shares: Floats) -> float:
    """Each signed sum is one over the first rows plus one over the rest."""
    half = len(shares) // 2
    inner, outer = all_signs(half), all_signs(len(shares) - half)
    best = np.full((len(outer), len(inner)), -np.inf)
    step = BLOCK // len(outer)
    for start in range(0, shares.shape[1], step):
        some = shares[:, start : start + step]
        first = some[:half].T @ inner.T
        for so_far, rest in zip(best, outer @ some[half:], strict=True):
            np.maximum(so_far, (first + rest[:, None]).max(axis=0), out=so_far)
    return float(best.mean())
