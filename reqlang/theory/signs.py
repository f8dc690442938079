"""Rademacher signs: every choice of them, or a sample with its confidence limit."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from reqlang.theory.arguments import Floats

MOST_ROWS_ENUMERATED = 20
BLOCK = 1 << 18  # Numbers in a temporary array.


def all_signs(rows: int) -> Floats:
    return np.where(np.arange(1 << rows)[:, None] >> np.arange(rows) & 1, 1.0, -1.0)


def sampled_sums(vectors: Floats, draws: int, seed: int) -> Iterator[Floats]:
    """The rows of `vectors` added up under random signs, a block of draws at a time."""
    random = np.random.default_rng(seed)
    step = max(16, BLOCK // max(vectors.shape))
    for start in range(0, draws, step):
        yield random.choice([-1.0, 1.0], (min(step, draws - start), len(vectors))) @ vectors


def slack(reach: float, draws: int, delta: float) -> float:
    """McDiarmid's inequality. `reach` is the norm of how far each sign can move one draw."""
    return reach * math.sqrt(-math.log(delta) / (2 * draws))
