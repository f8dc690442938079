"""Minimises C·Σ weight·loss + ½‖coef‖² for a masked loss, by L-BFGS in whitened coordinates."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse
from threadpoolctl import ThreadpoolController

from reqlang.data.columns import Array, Mask
from reqlang.errors import DataError

# Each loss's margin and temperatures. The hinge has corners, so ever sharper smooth forms of it
# are solved, each from the answer to the last.
LOSSES = {"log": (0.0, (1.0,)), "margin": (1.0, (0.3, 0.03, 0.003))}
_MOST_WHITENED = 512  # More features than this are only centred and scaled.
_CURVATURE = 0.01  # A guess at the loss's own, near the optimum. It affects only the speed.
_BLOCK_CELLS = 2**16  # A block is still in the cache when the gradient reads it again.
_LEAST_EXPONENT = -100.0  # Too small to count, and `exp` is slow where it underflows.


class Fit(NamedTuple):
    coef: Array
    intercept: Array
    iterations: int
    converged: bool


# Blocks are too small to share out, and NumPy's and SciPy's idle BLAS threads slow each other.
@ThreadpoolController().wrap(limits=1, user_api="blas")  # type: ignore[untyped-decorator]
def fit_masked(
    X: Any,
    truth: Array,
    mask: Mask,
    weights: Array,
    *,
    loss: str,
    C: float,
    tol: float,
    max_iter: int,
) -> Fit:
    """`truth` holds columns of `mask`, which is all false in S₀."""
    # Rows of S₀, and rows with one feasible label, have the same loss whatever the model.
    useful = (mask.astype(np.float32) @ np.ones(mask.shape[1], np.float32) > 1) & (weights > 0)
    if not useful.all():
        rows = np.flatnonzero(useful)
        X = X[rows] if sparse.issparse(X) else X.take(rows, axis=0)
        truth, mask, weights = truth[rows], mask.take(rows, axis=0), weights[rows]
    margin, temperatures = LOSSES[loss]
    total = float(weights.sum())
    masked = _MaskedLoss(X, truth, mask, weights / total, margin)
    point = np.zeros(masked.vectors * (masked.width + 1))
    if not total:
        return Fit(np.zeros((masked.vectors, masked.width)), np.zeros(masked.vectors), 0, True)
    objective = _Objective(masked, ridge=1 / (C * total))
    iterations = 0
    for temperature in temperatures:
        found = optimize.minimize(
            objective,
            point,
            args=(temperature,),
            method="L-BFGS-B",
            jac=True,
            options={
                "maxiter": max_iter,
                "maxfun": 50 * max_iter,
                "maxls": 50,
                "gtol": tol,
                "ftol": 64 * np.finfo(float).eps,
            },
        )
        point, iterations = found.x, iterations + found.nit
    return Fit(*objective.model(point), iterations, found.status != 1)


class _Objective:
    """The penalised loss, in coordinates where it is about as curved in every direction.

    The optimum is the same, but columns in any units take few steps, and `tol` means one thing.
    """

    def __init__(self, loss: _MaskedLoss, ridge: float) -> None:
        self.loss, self.ridge = loss, ridge
        self.mean = sum(block.shares @ block.X for block in loss.blocks)
        with np.errstate(over="ignore", invalid="ignore"):
            spread = self._covariance() if loss.width <= _MOST_WHITENED else self._variances()
        if not np.isfinite(spread).all():
            raise DataError("the features are too large to square: scale them")
        floor = ridge / _CURVATURE
        self.scale = 1 / np.sqrt((spread.diagonal() if spread.ndim == 2 else spread) + floor)
        self.rotation: Array | None = None
        if spread.ndim == 2:
            spread = (spread + floor * np.eye(loss.width)) * self.scale * self.scale[:, None]
            values, vectors = np.linalg.eigh(spread)
            self.rotation = vectors / np.sqrt(np.maximum(values, 1e-10))

    def __call__(self, point: Array, temperature: float) -> tuple[float, Array]:
        coef, intercept = self.model(point)
        value, by_coef, by_intercept = self.loss(coef, intercept, temperature)
        by_coef = (by_coef + self.ridge * coef - np.outer(by_intercept, self.mean)) * self.scale
        if self.rotation is not None:
            by_coef = by_coef @ self.rotation
        penalty = self.ridge * float(np.vdot(coef, coef)) / 2
        return value + penalty, np.column_stack([by_coef, by_intercept]).ravel()

    def model(self, point: Array) -> tuple[Array, Array]:
        table = point.reshape(self.loss.vectors, -1)
        coef = table[:, :-1] if self.rotation is None else table[:, :-1] @ self.rotation.T
        coef = coef * self.scale
        return coef, table[:, -1] - coef @ self.mean

    def _covariance(self) -> Array:
        total = np.zeros((self.loss.width, self.loss.width))
        for block in self.loss.blocks:
            roots = np.sqrt(block.shares)[:, None]
            if sparse.issparse(block.X):
                weighted = block.X.multiply(roots).tocsr()
                total += (weighted.T @ weighted).toarray()
            else:
                weighted = block.X - self.mean
                weighted *= roots
                total += weighted.T @ weighted
        if sparse.issparse(block.X):
            total -= np.outer(self.mean, self.mean)
            np.fill_diagonal(total, np.maximum(total.diagonal(), 0))
        return total

    def _variances(self) -> Array:
        squares = sum(
            block.shares @ (block.X.power(2) if sparse.issparse(block.X) else block.X**2)
            for block in self.loss.blocks
        )
        variances: Array = np.maximum(squares - self.mean**2, 0)
        return variances


class _RowBlock(NamedTuple):
    """Some rows. Tables have a row for each label, since NumPy is slow along a short last axis."""

    X: Any
    shares: Array  # Of the total weight.
    truth: Array  # Two labels: ±1. More: the true label's place in the flattened table.
    offsets: Array | None  # The margin that a rival must be beaten by, or −∞ if it is infeasible.


class _MaskedLoss:
    """The weighted mean of T·log Σₖ exp((sₖ − s_y + margin·[k ≠ y]) / T) over the feasible k.

    With no margin and T = 1 it is the log loss. With a margin of 1 it is within T·ln K of the
    hinge loss. Every row must have a feasible true label and a feasible rival.
    """

    def __init__(self, X: Any, truth: Array, mask: Mask, shares: Array, margin: float) -> None:
        self.margin = margin
        self.vectors: int = 1 if mask.shape[1] == 2 else mask.shape[1]
        self.width: int = X.shape[1]
        self.blocks = list(self._split(X, truth, mask, shares))

    def __call__(
        self, coef: Array, intercept: Array, temperature: float
    ) -> tuple[float, Array, Array]:
        """The loss at a temperature, and its gradients by `coef` and by `intercept`."""
        total, by_coef, by_intercept = 0.0, np.zeros_like(coef), np.zeros_like(intercept)
        for block in self.blocks:
            scores = np.ascontiguousarray(coef @ block.X.T)
            scores += intercept[:, None]
            if block.offsets is None:
                losses, slopes = _two_labels(scores[0], block, self.margin, temperature)
            else:
                scores += block.offsets
                losses, slopes = _many_labels(scores, block, temperature)
            total += float(losses @ block.shares)
            by_coef += slopes @ block.X
            by_intercept += slopes.sum(axis=1)
        return temperature * total, by_coef, by_intercept

    def _split(self, X: Any, truth: Array, mask: Mask, shares: Array) -> Iterator[_RowBlock]:
        size = max(_BLOCK_CELLS // max(self.width, self.vectors), 512)
        if sparse.issparse(X):  # Each block pays for a pass over the weights.
            size = max(_BLOCK_CELLS // self.vectors, 4 * self.width)
        for start in range(0, len(truth), size):
            rows = slice(start, start + size)
            labels = truth[rows]
            if self.vectors == 1:
                yield _RowBlock(X[rows], shares[rows], 2.0 * labels - 1, None)
                continue
            places = labels * len(labels) + np.arange(len(labels))
            offsets = np.where(np.ascontiguousarray(mask[rows].T), self.margin, -np.inf)
            offsets.put(places, 0.0)
            yield _RowBlock(X[rows], shares[rows], places, offsets)


def _two_labels(
    scores: Array, block: _RowBlock, margin: float, temperature: float
) -> tuple[Array, Array]:
    excess = (margin - block.truth * scores) / temperature
    small = np.exp(np.maximum(-np.abs(excess), _LEAST_EXPONENT))
    rival = np.maximum(small, excess > 0) / (1 + small)
    return np.maximum(excess, 0) + np.log1p(small), (-rival * block.truth * block.shares)[None]


def _many_labels(scores: Array, block: _RowBlock, temperature: float) -> tuple[Array, Array]:
    """Overwrites `scores`."""
    scores -= scores.max(axis=0)
    if temperature != 1:
        scores /= temperature
    true_scores = scores.take(block.truth)
    odds = np.exp(np.maximum(scores, _LEAST_EXPONENT, out=scores), out=scores)
    totals = odds.sum(axis=0)
    odds *= block.shares / totals
    odds.reshape(-1)[block.truth] -= block.shares
    return np.log(totals) - true_scores, odds
