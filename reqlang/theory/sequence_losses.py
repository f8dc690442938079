"""Exact losses of a linear chain behind a verifier, under Hamming loss.

`scores` has an array of words × tags for each sentence, and `truth` its tags' positions.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from reqlang.theory import arguments
from reqlang.theory.arguments import Floats
from reqlang.theory.chains import Chain, Rules, read_chains


def additive_loss(
    scores: Iterable[ArrayLike],
    transitions: ArrayLike,
    truth: Iterable[ArrayLike],
    *,
    margin: float,
    rules: Rules = None,
    X: object = None,
) -> Floats:
    """For each sentence, clip(max of L(y′, y) − d/r, 0, 1), with d = s(y) − s(y′).

    y′ is any other feasible sequence. The loss is 1 where y itself is infeasible.
    """
    chains = read_chains(scores, transitions, truth, rules, X)
    return _margin_losses(chains, margin, multiplicative=False)


def multiplicative_loss(
    scores: Iterable[ArrayLike],
    transitions: ArrayLike,
    truth: Iterable[ArrayLike],
    *,
    margin: float,
    rules: Rules = None,
    X: object = None,
) -> Floats:
    """As `additive_loss`, but clip(max of L(y′, y)·(1 − d/r), 0, 1)."""
    chains = read_chains(scores, transitions, truth, rules, X)
    return _margin_losses(chains, margin, multiplicative=True)


def sequence_margins(
    scores: Iterable[ArrayLike],
    transitions: ArrayLike,
    truth: Iterable[ArrayLike],
    *,
    rho: float = 1.0,
    rules: Rules = None,
    X: object = None,
) -> Floats:
    """ρ·s(y) less the best other feasible score: −∞ if y is infeasible, +∞ if it alone is not."""
    rho = arguments.positive("rho", rho)
    found = []
    for chain in read_chains(scores, transitions, truth, rules, X):
        own, *rivals = chain.best_by_distance().tolist()
        found.append(own if own == -np.inf else rho * own - max(rivals, default=-np.inf))
    return np.array(found)


def pac_bayes_loss(
    scores: Iterable[ArrayLike],
    transitions: ArrayLike,
    truth: Iterable[ArrayLike],
    *,
    sizes: ArrayLike,
    rho: float = 1.0,
    rules: Rules = None,
    X: object = None,
) -> Floats:
    """For each sentence, the largest Hamming loss of a feasible y with ρ·s(y*) − s(y) ≤ Mᵢ.

    `sizes` holds the Mᵢ. For an overestimate, ρ > 1, the condition is ≥ −Mᵢ. The loss is 1 where
    no y meets it.
    """
    rho = arguments.positive("rho", rho)
    chains = read_chains(scores, transitions, truth, rules, X)
    limits = arguments.floats("sizes", sizes, "rows")
    arguments.require_shape("sizes", limits, (len(chains),))
    arguments.refuse("sizes", limits, limits < 0, "is negative")
    losses = np.ones(len(chains))
    for row, (chain, limit) in enumerate(zip(chains, limits, strict=True)):
        if chain.trellis is None:
            continue
        best = chain.best_by_distance()
        target = rho * best.max()
        near = target - best <= limit if rho <= 1 else target + chain.best_by_distance(-1) >= -limit
        if near.any():
            losses[row] = np.flatnonzero(near)[-1] / max(1, len(chain.scores))
    return losses


def _margin_losses(chains: list[Chain], margin: float, *, multiplicative: bool) -> Floats:
    width = arguments.positive("margin", margin)
    losses = np.ones(len(chains))
    for row, chain in enumerate(chains):
        best = chain.best_by_distance()
        if best[0] == -np.inf:
            continue
        # At one distance, both losses are largest for the rival that scores highest.
        shares = np.arange(1, len(best)) / max(1, len(chain.scores))
        with np.errstate(over="ignore"):
            leads = (best[0] - best[1:]) / width
        each = shares * (1 - leads) if multiplicative else shares - leads
        losses[row] = min(1.0, each.max(initial=0.0))
    return losses
