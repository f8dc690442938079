"""Rademacher complexities: of finite classes, of linear and kernel models, and of factor graphs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reqlang.errors import DataError
from reqlang.theory import arguments
from reqlang.theory.arguments import Floats

_MOST_ROWS_ENUMERATED = 20
_BLOCK = 1 << 18  # Numbers in a temporary array.


@dataclass(frozen=True)
class Complexity:
    """A Rademacher complexity.

    Attributes
    ----------
    value : float
        Exact, or a mean over sampled signs.
    upper : float
        The confidence limit of a sampled value, and otherwise the value itself.
    exact : bool

    Examples
    --------
    >>> from reqlang import theory
    >>> theory.rademacher([[0.0], [1.0]])
    Complexity(value=0.5, upper=0.5, exact=True)
    """

    value: float
    upper: float
    exact: bool


def label_functions(scores: ArrayLike) -> Floats:
    """Π₁(H): one function for each hypothesis and label.

    Parameters
    ----------
    scores : array of hypotheses × rows × labels

    Returns
    -------
    array of functions × rows
        As `rademacher` takes it.

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> theory.label_functions([[[1, 2], [3, 4]]]).tolist()
    [[1.0, 3.0], [2.0, 4.0]]
    """
    table = arguments.floats("scores", scores, "hypotheses × rows × labels")
    return table.transpose(0, 2, 1).reshape(-1, table.shape[1])


def rademacher(
    values: ArrayLike, *, draws: int = 2000, delta: float = 0.05, seed: int = 0
) -> Complexity:
    """R_S(G) = E sup over g of (1/m)·Σ σᵢ·g(zᵢ), for a finite class G.

    Parameters
    ----------
    values : array of functions × rows
    draws : int, default 2000
        How many choices of signs are sampled.
    delta : float, default 0.05
        The chance that `upper` is below the true value.
    seed : int, default 0

    Returns
    -------
    Complexity
        It is exact up to 20 rows, where every choice of signs is tried.

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> theory.rademacher([[0, 0], [1, 1]]).value
    0.25
    """
    table = arguments.floats("values", values, "functions × rows")
    draws, seed = arguments.count("draws", draws, 1), arguments.count("seed", seed, 0)
    delta = arguments.probability("delta", delta)
    # A shift of one row's values leaves the expectation as it is, and this one varies least.
    low, high = table.min(axis=0) / 2, table.max(axis=0) / 2
    shares = (table - (low + high)).T / table.shape[1]
    if len(shares) <= _MOST_ROWS_ENUMERATED:
        value = max(0.0, _mean_supremum(shares))
        return Complexity(value, value, exact=True)
    total = sum(float(sums.max(axis=1).sum()) for sums in _sampled_sums(shares, draws, seed))
    value = max(0.0, total / draws)
    # One sign moves its supremum by its row's range.
    ranges = float(np.linalg.norm(np.ptp(shares, axis=1)))
    return Complexity(value, value + _confidence_width(ranges, draws, delta), exact=False)


def local_rademacher(
    values: ArrayLike, radius: float, *, draws: int = 2000, delta: float = 0.05, seed: int = 0
) -> Complexity:
    """R_S of the functions a·g, a in [0, 1], whose mean square on the rows is at most `radius`.

    Parameters
    ----------
    values : array of functions × rows
    radius : float
    draws : int, default 2000
        How many choices of signs are sampled.
    delta : float, default 0.05
        The chance that `upper` is below the true value.
    seed : int, default 0

    Returns
    -------
    Complexity

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> theory.local_rademacher([[2, 2]], radius=1).value
    0.25
    """
    table = arguments.floats("values", values, "functions × rows")
    limit = math.sqrt(arguments.positive("radius", radius))
    sizes = np.hypot.reduce(np.abs(table), axis=1, keepdims=True) / math.sqrt(table.shape[1])
    # The supremum is linear in a, so it is reached at the largest a allowed or at 0.
    ends = np.vstack([table * (limit / np.maximum(sizes, limit)), np.zeros(table.shape[1])])
    return rademacher(ends, draws=draws, delta=delta, seed=seed)


def _mean_supremum(shares: Floats) -> float:
    """Each signed sum is one over the first rows plus one over the rest."""
    half = len(shares) // 2
    inner, outer = _all_signs(half), _all_signs(len(shares) - half)
    best = np.full((len(outer), len(inner)), -np.inf)
    step = _BLOCK // len(outer)
    for start in range(0, shares.shape[1], step):
        some = shares[:, start : start + step]
        first = some[:half].T @ inner.T
        for so_far, rest in zip(best, outer @ some[half:], strict=True):
            np.maximum(so_far, (first + rest[:, None]).max(axis=0), out=so_far)
    return float(best.mean())


def linear_complexity(X: Any, radius: float) -> float:
    """A·√(Σ‖xᵢ‖²)/m, an upper limit on R_S(Π₁(H)) for the scores Wx.

    Parameters
    ----------
    X : array or SciPy sparse matrix of rows × features
        An intercept is a column of ones.
    radius : float
        A, the largest norm of a row of W.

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
    >>> theory.linear_complexity([[3, 0], [0, 4]], radius=2)
    5.0
    """
    longest = arguments.at_least("radius", radius, 0)
    if not hasattr(X, "tocsr"):
        entries = arguments.floats("X", X, "rows × features")
        return longest * float(np.linalg.norm(entries)) / len(entries)
    if X.ndim != 2 or 0 in X.shape:
        raise DataError(f"`X` must be a non-empty array of rows × features, not of shape {X.shape}")
    sparse = X.tocsr(copy=True)
    sparse.sum_duplicates()
    norm = float(np.linalg.norm(arguments.floats("X.data", sparse.data, None)))
    return longest * norm / int(X.shape[0])


def kernel_complexity(gram: ArrayLike, radius: float) -> float:
    """A·√(trace of the Gram matrix)/m, an upper limit on R_S(Π₁(H)) for a kernel model.

    Parameters
    ----------
    gram : array of rows × rows
        Its diagonal alone will do.
    radius : float
        A, the largest norm of the weights.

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
    >>> theory.kernel_complexity([9, 16], radius=2)
    5.0
    """
    longest = arguments.at_least("radius", radius, 0)
    matrix = arguments.floats("gram", gram, None)
    if not matrix.size or matrix.ndim == 0 or matrix.shape[1:] not in [(), matrix.shape[:1]]:
        raise DataError(
            f"`gram` must be a square matrix or its diagonal, not of shape {matrix.shape}"
        )
    diagonal = matrix if matrix.ndim == 1 else matrix.diagonal()
    arguments.refuse("diagonal of gram", diagonal, diagonal < 0, "no kernel gives")
    return longest * math.sqrt(diagonal.sum()) / len(diagonal)


def chain_complexity(norms: Iterable[ArrayLike], *, classes: int, radius: float) -> float:
    """(A/m)·√Σᵢ (2lᵢ − 1)·(K·Σₜ‖xᵢₜ‖² + (lᵢ − 1)·K²), which limits R^G for linear chains.

    Parameters
    ----------
    norms : list of arrays
        For each sentence, each word's ‖xᵢₜ‖.
    classes : int
        K, the number of tags.
    radius : float
        A, the largest norm of the weights.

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
    >>> theory.chain_complexity([[3.0]], classes=4, radius=1)
    6.0
    """
    tags, total = arguments.count("classes", classes, 1), 0.0
    sentences = arguments.rows("norms", norms)
    for at, sentence in enumerate(sentences):
        own = arguments.floats(f"norms[{at}]", sentence, None)
        if own.ndim != 1:
            raise DataError(f"`norms[{at}]` must have one number for a word, not shape {own.shape}")
        arguments.refuse(f"norms[{at}]", own, own < 0, "is negative")
        if length := len(own):
            total += (2 * length - 1) * (tags * float(own @ own) + (length - 1) * tags**2)
    return arguments.at_least("radius", radius, 0) * math.sqrt(total) / len(sentences)


def factor_complexity(factors: Iterable[Iterable[ArrayLike]], radius: float) -> float:
    """(A/m)·√(Σᵢ |Fᵢ|·Σ ‖Ψ_f(xᵢ, y)‖²), an upper limit on `factor_rademacher`.

    Parameters
    ----------
    factors : list of lists of arrays
        `factors[i][f]` is Ψ_f(xᵢ, ·), an array of assignments × features.
    radius : float
        A, the largest norm of the weights.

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
    >>> theory.factor_complexity([[[[3, 0], [0, 4]]]], radius=1)
    5.0
    """
    return float(np.linalg.norm(_vectors(factors, radius)))


def factor_rademacher(
    factors: Iterable[Iterable[ArrayLike]],
    radius: float,
    *,
    draws: int = 2000,
    delta: float = 0.05,
    seed: int = 0,
) -> Complexity:
    """R^G = (A/m)·E‖Σᵢ Σ_f Σ_y √|Fᵢ|·σ·Ψ_f(xᵢ, y)‖, the complexity of factor graphs.

    Parameters
    ----------
    factors : list of lists of arrays
        `factors[i][f]` is Ψ_f(xᵢ, ·), an array of assignments × features.
    radius : float
        A, the largest norm of the weights.
    draws : int, default 2000
        How many choices of signs are sampled.
    delta : float, default 0.05
        The chance that `upper` is below the true value.
    seed : int, default 0

    Returns
    -------
    Complexity
        It is exact up to 20 non-zero vectors, where every choice of signs is tried.

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> theory.factor_rademacher([[[[3, 0], [4, 0]]]], radius=1).value
    4.0
    """
    vectors = _vectors(factors, radius)
    draws, seed = arguments.count("draws", draws, 1), arguments.count("seed", seed, 0)
    delta = arguments.probability("delta", delta)
    vectors = vectors[vectors.any(axis=1)]
    if len(vectors) <= _MOST_ROWS_ENUMERATED:
        value = _mean_norm(vectors) if len(vectors) else 0.0
        return Complexity(value, value, exact=True)
    blocks = _sampled_sums(vectors, draws, seed)
    total = sum(float(np.linalg.norm(sums, axis=1).sum()) for sums in blocks)
    limit = float(np.linalg.norm(vectors))
    value = min(total / draws, limit)
    # One sign moves a norm by at most twice its vector's length.
    return Complexity(
        value, min(value + _confidence_width(2 * limit, draws, delta), limit), exact=False
    )


def _mean_norm(vectors: Floats) -> float:
    vectors = vectors @ np.linalg.qr(vectors.T).Q  # The same lengths and angles, in few columns.
    half = len(vectors) // 2
    first, rest = (_all_signs(len(part)) @ part for part in (vectors[:half], vectors[half:]))
    return float(np.mean([np.linalg.norm(rest + one, axis=1).mean() for one in first]))


def _vectors(factors: object, radius: float) -> Floats:
    """Each (A/m)·√|Fᵢ|·Ψ_f(xᵢ, y), as a row."""
    graphs, found = arguments.rows("factors", factors), list[Floats]()
    scale = arguments.at_least("radius", radius, 0) / len(graphs)
    for row, graph in enumerate(graphs):
        # A sentence with no words has no factors.
        tables = arguments.rows(f"factors[{row}]", graph, empty=True)
        for at, table in enumerate(tables):
            own = arguments.floats(name := f"factors[{row}][{at}]", table, "assignments × features")
            if found:
                arguments.require_shape(name, own, (len(own), found[0].shape[1]))
            found.append(own * (scale * math.sqrt(len(tables))))
    return np.vstack(found) if found else np.zeros((0, 1))


def _all_signs(rows: int) -> Floats:
    return np.where(np.arange(1 << rows)[:, None] >> np.arange(rows) & 1, 1.0, -1.0)


def _sampled_sums(vectors: Floats, draws: int, seed: int) -> Iterator[Floats]:
    """The rows of `vectors` added up under random signs, a block of draws at a time."""
    random = np.random.default_rng(seed)
    step = max(16, _BLOCK // max(vectors.shape))
    for start in range(0, draws, step):
        yield random.choice([-1.0, 1.0], (min(step, draws - start), len(vectors))) @ vectors


def _confidence_width(sensitivity: float, draws: int, delta: float) -> float:
    """McDiarmid's inequality. `sensitivity` is the norm of each sign's effect on one draw."""
    return sensitivity * math.sqrt(-math.log(delta) / (2 * draws))
