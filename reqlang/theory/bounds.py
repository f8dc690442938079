"""The bounds. Theorems are numbered as in Nishino, Nakamura and Yasuda's paper."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from reqlang.errors import DataError
from reqlang.theory import arguments
from reqlang.theory.arguments import Floats
from reqlang.theory.losses import ramp


@dataclass(frozen=True)
class Bound:
    """An upper bound on `quantity`, as a sum of named `terms`.

    `ceiling` is what the quantity cannot exceed in any case, and `lower` what it cannot go below.
    An `estimate` rests on a premise that was only observed, and certifies nothing.
    """

    quantity: str
    terms: dict[str, float]
    ceiling: float = 1.0
    lower: float = 0.0
    estimate: bool = False

    @property
    def value(self) -> float:
        """The sum of the terms. It is not clipped to the ceiling."""
        return math.fsum(self.terms.values())

    @property
    def vacuous(self) -> bool:
        """Whether the upper bound says no more than the ceiling does."""
        return not self.value < self.ceiling

    def __str__(self) -> str:
        parts = " + ".join(f"{term:.4g} ({name})" for name, term in self.terms.items())
        below = f"{self.lower:.4g} <= " if self.lower else ""
        warning = f"; vacuous, as it is at most {self.ceiling:.4g} anyway" if self.vacuous else ""
        warning += "; an estimate" if self.estimate else ""
        return f"{below}{self.quantity} <= {self.value:.4g} = {parts}{warning}"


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


def structured_bound(
    losses: ArrayLike,
    *,
    complexity: float,
    margin: float,
    delta: float,
    ceiling: float = 1.0,
    multiplicative: bool = False,
) -> Bound:
    """Theorem 6.4: L(h_c) ≤ mean loss + (4√2/r)·R^G + 3B·√(ln(2/δ)/2m), where B is `ceiling`.

    `losses` are the additive ones at this `margin`. If they are the `multiplicative` ones, the
    middle term is multiplied by B.
    """
    most = arguments.positive("ceiling", ceiling)
    each = _losses(losses, most)
    factor = 4 * math.sqrt(2) / arguments.positive("margin", margin)
    factor *= most if _flag("multiplicative", multiplicative) else 1
    surprise = math.log(2 / arguments.probability("delta", delta))
    terms = {
        "loss": float(each.mean()),
        "complexity": factor * arguments.at_least("complexity", complexity, 0),
        "confidence": 3 * most * math.sqrt(surprise / (2 * len(each))),
    }
    return Bound("verified loss", terms, ceiling=most)


def mistake_bound(
    *, rho: float, radius: float, norm: float, margin: float, dominated: bool
) -> Bound | None:
    """The perceptron's mistakes are at most (1 + ρ)²·R²·‖u‖²/δ². `None` unless `dominated`.

    R is `radius`, the longest Φ. Weights u of length `norm` have u·Δ ≥ δ, the `margin`, for every
    wrong y′. `dominated` is the run's record that s(y′) ≥ ρ·s(y) held at every update.
    """
    root = (1 + arguments.positive("rho", rho)) * arguments.at_least("radius", radius, 0)
    root *= arguments.positive("norm", norm) / arguments.positive("margin", margin)
    if not _flag("dominated", dominated):
        return None
    return Bound("mistakes", {"separation": root * root}, ceiling=math.inf)


def pac_bayes_bound(
    losses: ArrayLike,
    *,
    norm: float,
    active: int,
    rho: float,
    delta: float,
    tau: float | None = None,
    observed: bool = False,
) -> Bound:
    """mean loss + ‖w‖²/m + √((k²·‖w‖²·ln(2mλ/‖w‖²) + ln(m/δ))/(2(m − 1))), where λ is `active`.

    k is 1 + ρ, or 1 + 2ρ + τ for a τ-stable decoder. It bounds the mean loss of weights drawn
    from N(αw, I), with α = k·√(2 ln(2mλ/‖w‖²)). If ρ or τ was `observed`, it is an estimate.
    """
    each = _losses(losses, 1.0)
    if (m := len(each)) < 2:
        raise DataError("`losses` must have at least 2 rows")
    rho, norm = arguments.positive("rho", rho), arguments.positive("norm", norm)
    k = 1 + rho if tau is None else 1 + 2 * rho + arguments.at_least("tau", tau, 0)
    square, limit = norm * norm, 2 * m * arguments.count("active", active, 1)
    if not square < limit:
        raise DataError(
            f"`norm` squared is {square:.4g}, and must be below 2·rows·`active`, {limit:,}; "
            "scale the weights and the scores down"
        )
    divergence = k * k * square * (math.log(limit) - 2 * math.log(norm))
    surprise = math.log(m / arguments.probability("delta", delta))
    terms = {
        "loss": float(each.mean()),
        "weights": square / m,
        "complexity": math.sqrt((divergence + surprise) / (2 * (m - 1))),
    }
    return Bound("loss of drawn weights", terms, estimate=_flag("observed", observed))


def _losses(losses: ArrayLike, most: float) -> Floats:
    each = arguments.floats("losses", losses, "rows")
    arguments.refuse("losses", each, (each < 0) | (each > most), f"is not from 0 to {most:g}")
    return each


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise DataError(f"`{name}` must be True or False, not {type(value).__name__}")
    return bool(value)
