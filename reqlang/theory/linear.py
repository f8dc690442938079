"""Upper limits on R_S(Π₁(H)) for linear and kernel models."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reqlang.errors import DataError
from reqlang.theory.arguments import at_least, floats, refuse


def linear_complexity(X: Any, radius: float) -> float:
    """A·√(Σ‖xᵢ‖²)/m, for scores Wx where no row of W is longer than A, the `radius`.

    `X` is dense, or a SciPy sparse matrix. An intercept is a column of ones in it.
    """
    longest = at_least("radius", radius, 0)
    if not hasattr(X, "tocsr"):
        entries = floats("X", X, "rows × features")
        return longest * float(np.linalg.norm(entries)) / len(entries)
    if X.ndim != 2 or 0 in X.shape:
        raise DataError(f"`X` must be a non-empty array of rows × features, not of shape {X.shape}")
    sparse = X.tocsr(copy=True)
    sparse.sum_duplicates()
    return longest * float(np.linalg.norm(floats("X.data", sparse.data, None))) / int(X.shape[0])


def kernel_complexity(gram: ArrayLike, radius: float) -> float:
    """A·√(trace of the Gram matrix)/m. Its diagonal alone will do as `gram`."""
    longest = at_least("radius", radius, 0)
    matrix = floats("gram", gram, None)
    if not matrix.size or matrix.ndim == 0 or matrix.shape[1:] not in [(), matrix.shape[:1]]:
        raise DataError(
            f"`gram` must be a square matrix or its diagonal, not of shape {matrix.shape}"
        )
    diagonal = matrix if matrix.ndim == 1 else matrix.diagonal()
    refuse("diagonal of gram", diagonal, diagonal < 0, "no kernel gives")
    return longest * math.sqrt(diagonal.sum()) / len(diagonal)
