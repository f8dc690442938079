"""What NumPy lacks, or does badly here."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_UNTHREADED = 2**18  # Multiplications, up to which BLAS uses one thread.


def dot(a: NDArray[Any], b: NDArray[Any]) -> float:
    """Not by BLAS, whose threads stall on a busy machine."""
    return float(np.einsum("i,i", a, b))


def product(matrix: NDArray[Any], points: NDArray[Any]) -> NDArray[Any]:
    """`matrix @ points`, in slices too small for BLAS to use threads."""
    width = _UNTHREADED // max(matrix.size, 1)
    result = np.empty((len(matrix), points.shape[1]))
    width = width if width >= 16 else max(points.shape[1], 1)
    for at in range(0, points.shape[1], width):
        np.matmul(matrix, points[:, at : at + width], out=result[:, at : at + width])
    return result


def joined_ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[Any]:
    """`start, start + 1, …` for each start and length, one range after another."""
    offsets = np.cumsum(lengths) - lengths
    places: NDArray[Any] = np.repeat(starts - offsets, lengths) + np.arange(lengths.sum())
    return places
