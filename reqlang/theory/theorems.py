"""The bounds for one label. The numbers are those of Nishino, Nakamura and Yasuda's paper."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from reqlang.errors import DataError
from reqlang.theory import arguments
from reqlang.theory.bound import Bound
from reqlang.theory.losses import ramp


def inference_bound(
    consistent: ArrayLike, wrong: ArrayLike, *, weights: ArrayLike | None = None
) -> Bound:
    """Theorem 5.1: v ≤ L(h_c) ≤ v + L(h), as `.lower` and `.value`.

    For each row, `consistent` says that its true label is feasible, and `wrong` that the model
    errs before it is verified. The bound is certain, for these rows under these `weights`.
    """
    feasible = arguments.flags("consistent", consistent)
    errors = arguments.flags("wrong", wrong, feasible.shape)
    mass = np.ones(len(errors)) if weights is None else arguments.floats("weights", weights, "rows")
    arguments.require_shape("weights", mass, errors.shape)
    arguments.refuse("weights", mass, mass < 0, "is negative")
    if not mass.any():
        raise DataError("`weights` must not all be 0")
    floor, error = (float(np.average(rows, weights=mass)) for rows in (~feasible, errors))
    return Bound("verified error", {"floor": floor, "error": error}, lower=floor)


def margin_bound(
    margins: ArrayLike, *, classes: int, complexity: float, margin: float, delta: float
) -> Bound:
    """Theorem 6.1: L(h_c) ≤ mean ramp + (4K/r)·R_S(Π₁(H)) + 3·√(ln(2/δ)/2m).

    It holds with probability 1 − `delta`, if `margin` (r) and the class H were fixed before the
    rows were seen. `margins` are those of h_c on all m rows, S₀ included. `complexity` is
    R_S(Π₁(H)) or an upper limit on it, for the class without its rules.
    """
    losses = ramp(arguments.floats("margins", margins, "rows", infinite=True), margin)
    factor = 4 * arguments.count("classes", classes, 2) / float(margin)
    surprise = math.log(2 / arguments.probability("delta", delta))
    terms = {
        "loss": float(losses.mean()),
        "complexity": factor * arguments.at_least("complexity", complexity, 0),
        "confidence": 3 * math.sqrt(surprise / (2 * len(losses))),
    }
    return Bound("verified error", terms)


def xi(classes: int, p: float) -> float:
    """ξ(K), by which the local complexity of the ℓ₂,ₚ class grows with the number of labels."""
    log = math.log(arguments.count("classes", classes, 2))
    p = arguments.at_least("p", p, 1)
    # The formula's two cases are one: at q = 2 ln K, K^(1/q) is √e.
    q = min(p / (p - 1) if p > 1 else math.inf, 2 * log)
    return math.pow(2 * q, 1 + 1 / q) * math.exp(log / q)


def local_bound(
    *,
    rows: int,
    classes: int,
    p: float,
    radius: float,
    smoothness: float,
    constant: float,
    delta: float,
) -> Bound:
    """Theorem 6.3: C·ξ(K)·√(ζ·radius)·ln^1.5(m)/√m + 4·ln(1/δ)/m.

    It bounds the local complexity of a ζ-smooth loss over the ℓ₂,ₚ class, and not an error.
    `constant` is C, which is not known: the result is only as good as the caller's choice.
    """
    m = arguments.count("rows", rows, 2)
    radius = arguments.positive("radius", radius)
    scale = math.sqrt(arguments.positive("smoothness", smoothness) * radius / m)
    growth = xi(classes, p) * math.pow(math.log(m), 1.5)
    terms = {
        "complexity": arguments.positive("constant", constant) * growth * scale,
        "confidence": -4 * math.log(arguments.probability("delta", delta)) / m,
    }
    # By Cauchy and Schwarz, no function of mean square `radius` correlates more with the signs.
    return Bound("local complexity", terms, ceiling=math.sqrt(radius))
