"""Factor-graph Rademacher complexity R^G, for weights no longer than a radius."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from reqlang.errors import DataError
from reqlang.theory import arguments
from reqlang.theory.arguments import Floats
from reqlang.theory.chains import rows
from reqlang.theory.complexity import Complexity
from reqlang.theory.signs import MOST_ROWS_ENUMERATED, all_signs, sampled_sums, slack


def chain_complexity(norms: Iterable[ArrayLike], *, classes: int, radius: float) -> float:
    """(A/m)·√Σᵢ (2lᵢ − 1)·(K·Σₜ‖xᵢₜ‖² + (lᵢ − 1)·K²), from each sentence's list of ‖xᵢₜ‖."""
    tags, total = arguments.count("classes", classes, 1), 0.0
    sentences = rows("norms", norms)
    for at, sentence in enumerate(sentences):
        own = arguments.floats(f"norms[{at}]", sentence, None)
        if own.ndim != 1:
            raise DataError(f"`norms[{at}]` must have one number for a word, not shape {own.shape}")
        arguments.refuse(f"norms[{at}]", own, own < 0, "is negative")
        if length := len(own):
            total += (2 * length - 1) * (tags * float(own @ own) + (length - 1) * tags**2)
    return arguments.at_least("radius", radius, 0) * math.sqrt(total) / len(sentences)


def factor_complexity(factors: Iterable[Iterable[ArrayLike]], radius: float) -> float:
    """(A/m)·√(Σᵢ |Fᵢ|·Σ ‖Ψ_f(xᵢ, y)‖²), an upper limit on `factor_rademacher`."""
    return float(np.linalg.norm(_vectors(factors, radius)))


def factor_rademacher(
    factors: Iterable[Iterable[ArrayLike]],
    radius: float,
    *,
    draws: int = 2000,
    delta: float = 0.05,
    seed: int = 0,
) -> Complexity:
    """R^G = (A/m)·E‖Σᵢ Σ_f Σ_y √|Fᵢ|·σ·Ψ_f(xᵢ, y)‖.

    `factors[i][f]` is Ψ_f(xᵢ, ·), an array of assignments × features. Up to 20 non-zero vectors,
    every choice of signs is tried. Beyond, `draws` of them are, as in `rademacher`.
    """
    vectors = _vectors(factors, radius)
    draws, seed = arguments.count("draws", draws, 1), arguments.count("seed", seed, 0)
    delta = arguments.probability("delta", delta)
    vectors = vectors[vectors.any(axis=1)]
    if len(vectors) <= MOST_ROWS_ENUMERATED:
        value = _enumerated(vectors) if len(vectors) else 0.0
        return Complexity(value, value, exact=True)
    blocks = sampled_sums(vectors, draws, seed)
    total = sum(float(np.linalg.norm(sums, axis=1).sum()) for sums in blocks)
    limit = float(np.linalg.norm(vectors))
    value = min(total / draws, limit)
    # One sign moves a norm by at most twice its vector's length.
    return Complexity(value, min(value + slack(2 * limit, draws, delta), limit), exact=False)


def _enumerated(vectors: Floats) -> float:
    vectors = vectors @ np.linalg.qr(vectors.T).Q  # The same lengths and angles, in few columns.
    half = len(vectors) // 2
    first, rest = (all_signs(len(part)) @ part for part in (vectors[:half], vectors[half:]))
    return float(np.mean([np.linalg.norm(rest + one, axis=1).mean() for one in first]))


def _vectors(factors: object, radius: float) -> Floats:
    """Each (A/m)·√|Fᵢ|·Ψ_f(xᵢ, y), as a row."""
    graphs, found = rows("factors", factors), list[Floats]()
    scale = arguments.at_least("radius", radius, 0) / len(graphs)
    for row, graph in enumerate(graphs):
        tables = rows(f"factors[{row}]", graph, empty=True)  # As for a sentence of no words.
        for at, table in enumerate(tables):
            own = arguments.floats(name := f"factors[{row}][{at}]", table, "assignments × features")
            if found:
                arguments.require_shape(name, own, (len(own), found[0].shape[1]))
            found.append(own * (scale * math.sqrt(len(tables))))
    return np.vstack(found) if found else np.zeros((0, 1))
