"""The bounds for structured outputs, and for learning with an approximate decoder."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from reqlang.errors import DataError
from reqlang.theory import arguments
from reqlang.theory.arguments import Floats
from reqlang.theory.bound import Bound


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
    square, room = norm * norm, 2 * m * arguments.count("active", active, 1)
    if not square < room:
        raise DataError(
            f"`norm` squared is {square:.4g}, and must be below 2·rows·`active`, {room:,}; "
            "scale the weights and the scores down"
        )
    divergence = k * k * square * (math.log(room) - 2 * math.log(norm))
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
