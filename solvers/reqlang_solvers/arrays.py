"""What NumPy lacks, or does badly here."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def dot(a: NDArray[Any], b: NDArray[Any]) -> float:
    """Not by BLAS, whose threads stall on a busy machine."""
    return float(np.einsum("i,i", a, b))


def joined_ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[Any]:
    """`start, start + 1, …` for each start and length, one range after another."""
    offsets = np.cumsum(lengths) - lengths
    places: NDArray[Any] = np.repeat(starts - offsets, lengths) + np.arange(lengths.sum())
    return places
