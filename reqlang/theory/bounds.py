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
    """An upper bound, as a sum of named terms.

    Attributes
    ----------
    quantity : str
        What is bounded.
    terms : dict of str to float
    ceiling, lower : float
        What the quantity cannot exceed in any case, and what it cannot go below.
    estimate : bool
        Whether it rests on a premise that was only observed, and so certifies nothing.

    Examples
    --------
    >>> from reqlang import theory
    >>> print(theory.Bound("error", {"loss": 0.25, "confidence": 0.5}))
    error <= 0.75 = 0.25 (loss) + 0.5 (confidence)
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

    Parameters
    ----------
    consistent : array of bool
        Whether each row's true label is feasible.
    wrong : array of bool
        Whether the model errs on it before it is verified.
    weights : array of float, optional

    Returns
    -------
    Bound
        It is certain, for these rows under these weights.

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> bound = theory.inference_bound([True, True, True, False], [False, True, False, False])
    >>> bound.lower, bound.value
    (0.25, 0.5)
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

    Parameters
    ----------
    margins : array of float
        Those of h_c on all m rows, S₀ included.
    classes : int
        K, the number of labels.
    complexity : float
        R_S(Π₁(H)) or an upper limit on it, for the class without its rules.
    margin : float
        r. It and the class H must be fixed before the rows are seen.
    delta : float
        The chance that the bound fails.

    Returns
    -------
    Bound

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> bound = theory.margin_bound([2] * 999, classes=2, complexity=0.01, margin=1, delta=0.05)
    >>> round(bound.value, 2)
    0.21
    """
    losses = ramp(arguments.floats("margins", margins, "rows", infinite=True), margin)
    factor = 4 * arguments.count("classes", classes, 2) / float(margin)
    log_term = math.log(2 / arguments.probability("delta", delta))
    terms = {
        "loss": float(losses.mean()),
        "complexity": factor * arguments.at_least("complexity", complexity, 0),
        "confidence": 3 * math.sqrt(log_term / (2 * len(losses))),
    }
    return Bound("verified error", terms)


def xi(classes: int, p: float) -> float:
    """ξ(K), by which the local complexity of the ℓ₂,ₚ class grows with the number of labels.

    Parameters
    ----------
    classes : int
        K, at least 2.
    p : float
        At least 1.

    Returns
    -------
    float

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> round(theory.xi(classes=16, p=2), 6)
    32.0
    """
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

    Parameters
    ----------
    rows, classes : int
        m and K.
    p : float
        The class is the ℓ₂,ₚ one.
    radius : float
        The largest mean square of a function.
    smoothness : float
        The loss is ζ-smooth.
    constant : float
        C, which is not known: the result is only as good as this choice.
    delta : float
        The chance that the bound fails.

    Returns
    -------
    Bound
        On the local complexity, and not on an error.

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> theory.local_bound(
    ...     rows=10**6, classes=4, p=2, radius=1, smoothness=1, constant=0.1, delta=0.05
    ... ).vacuous
    False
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
    """Theorem 6.4: L(h_c) ≤ mean loss + (4√2/r)·R^G + 3B·√(ln(2/δ)/2m).

    Parameters
    ----------
    losses : array of float
        Each row's `additive_loss` or `multiplicative_loss` at this margin.
    complexity : float
        R^G, or an upper limit on it.
    margin : float
        r.
    delta : float
        The chance that the bound fails.
    ceiling : float, default 1
        B, the largest loss.
    multiplicative : bool, default False
        Whether the losses are multiplicative. Then the middle term is multiplied by B.

    Returns
    -------
    Bound

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> bound = theory.structured_bound([0.1] * 999, complexity=0.01, margin=1, delta=0.05)
    >>> round(bound.value, 2)
    0.29
    """
    most = arguments.positive("ceiling", ceiling)
    each = _losses(losses, most)
    factor = 4 * math.sqrt(2) / arguments.positive("margin", margin)
    factor *= most if _flag("multiplicative", multiplicative) else 1
    log_term = math.log(2 / arguments.probability("delta", delta))
    terms = {
        "loss": float(each.mean()),
        "complexity": factor * arguments.at_least("complexity", complexity, 0),
        "confidence": 3 * most * math.sqrt(log_term / (2 * len(each))),
    }
    return Bound("verified loss", terms, ceiling=most)


def mistake_bound(
    *, rho: float, radius: float, norm: float, margin: float, dominated: bool
) -> Bound | None:
    """The perceptron's mistakes are at most (1 + ρ)²·R²·‖u‖²/δ².

    Parameters
    ----------
    rho : float
    radius : float
        R, the longest Φ.
    norm, margin : float
        ‖u‖ and δ, for weights u that have u·Δ ≥ δ for every wrong y′.
    dominated : bool
        The run's record that s(y′) ≥ ρ·s(y) held at every update.

    Returns
    -------
    Bound or None
        `None` unless the run was dominated.

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> theory.mistake_bound(rho=1, radius=3, norm=1, margin=2, dominated=True).value
    9.0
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
    """mean loss + ‖w‖²/m + √((k²·‖w‖²·ln(2mλ/‖w‖²) + ln(m/δ))/(2(m − 1))).

    k is 1 + ρ, or 1 + 2ρ + τ for a τ-stable decoder. It bounds the mean loss of weights drawn
    from N(αw, I), with α = k·√(2 ln(2mλ/‖w‖²)).

    Parameters
    ----------
    losses : array of float
        Each row's `pac_bayes_loss`.
    norm : float
        ‖w‖, whose square must be below 2mλ.
    active : int
        λ, the most features that one row can activate.
    rho : float
    delta : float
        The chance that the bound fails.
    tau : float, optional
        For a τ-stable decoder.
    observed : bool, default False
        Whether ρ or τ was only measured. Then the bound is an estimate.

    Returns
    -------
    Bound

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> bound = theory.pac_bayes_bound([0.1] * 999, norm=1, active=5, rho=1, delta=0.05)
    >>> round(bound.value, 2)
    0.25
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
    log_term = math.log(m / arguments.probability("delta", delta))
    terms = {
        "loss": float(each.mean()),
        "weights": square / m,
        "complexity": math.sqrt((divergence + log_term) / (2 * (m - 1))),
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
