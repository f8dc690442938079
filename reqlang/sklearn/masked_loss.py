"""The masked losses of a linear model, with their gradients."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from reqlang.data.columns import Array, Mask

_BLOCK_CELLS = 2**16  # A block is still in the cache when the gradient reads it again.
_LEAST_EXPONENT = -100.0  # Too small to count, and `exp` is slow where it underflows.


class Block(NamedTuple):
    """Some rows. Tables have a row for each label, since NumPy is slow along a short last axis."""

    X: Any
    shares: Array  # Of the total weight.
    truth: Array  # Two labels: ±1. More: the true label's place in the flattened table.
    offsets: Array | None  # The margin that a rival must be beaten by, or −∞ if it is infeasible.


class MaskedLoss:
    """The weighted mean of T·log Σₖ exp((sₖ − s_y + margin·[k ≠ y]) / T) over the feasible k.

    With no margin and T = 1 it is the log loss. With a margin of 1 it is within T·ln K of the
    hinge loss. Every row must have a feasible true label and a feasible rival.
    """

    def __init__(self, X: Any, truth: Array, mask: Mask, shares: Array, margin: float) -> None:
        self.margin = margin
        self.vectors: int = 1 if mask.shape[1] == 2 else mask.shape[1]
        self.width: int = X.shape[1]
        self.blocks = list(self._split(X, truth, mask, shares))

    def __call__(self, coef: Array, intercept: Array, heat: float) -> tuple[float, Array, Array]:
        """The loss at temperature `heat`, and its gradients by `coef` and by `intercept`."""
        total, by_coef, by_intercept = 0.0, np.zeros_like(coef), np.zeros_like(intercept)
        for block in self.blocks:
            scores = np.ascontiguousarray(coef @ block.X.T)
            scores += intercept[:, None]
            if block.offsets is None:
                losses, slopes = _two_labels(scores[0], block, self.margin, heat)
            else:
                scores += block.offsets
                losses, slopes = _many_labels(scores, block, heat)
            total += float(losses @ block.shares)
            by_coef += slopes @ block.X
            by_intercept += slopes.sum(axis=1)
        return heat * total, by_coef, by_intercept

    def _split(self, X: Any, truth: Array, mask: Mask, shares: Array) -> Iterator[Block]:
        size = max(_BLOCK_CELLS // max(self.width, self.vectors), 512)
        if sparse.issparse(X):  # Each block pays for a pass over the weights.
            size = max(_BLOCK_CELLS // self.vectors, 4 * self.width)
        for start in range(0, len(truth), size):
            rows = slice(start, start + size)
            labels = truth[rows]
            if self.vectors == 1:
                yield Block(X[rows], shares[rows], 2.0 * labels - 1, None)
                continue
            places = labels * len(labels) + np.arange(len(labels))
            offsets = np.where(np.ascontiguousarray(mask[rows].T), self.margin, -np.inf)
            offsets.put(places, 0.0)
            yield Block(X[rows], shares[rows], places, offsets)


def _two_labels(scores: Array, block: Block, margin: float, heat: float) -> tuple[Array, Array]:
    excess = (margin - block.truth * scores) / heat
    small = np.exp(np.maximum(-np.abs(excess), _LEAST_EXPONENT))
    rival = np.maximum(small, excess > 0) / (1 + small)
    return np.maximum(excess, 0) + np.log1p(small), (-rival * block.truth * block.shares)[None]


def _many_labels(scores: Array, block: Block, heat: float) -> tuple[Array, Array]:
    """Overwrites `scores`."""
    scores -= scores.max(axis=0)
    if heat != 1:
        scores /= heat
    true_scores = scores.take(block.truth)
    odds = np.exp(np.maximum(scores, _LEAST_EXPONENT, out=scores), out=scores)
    totals = odds.sum(axis=0)
    odds *= block.shares / totals
    odds.reshape(-1)[block.truth] -= block.shares
    return np.log(totals) - true_scores, odds
