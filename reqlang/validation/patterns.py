"""Groups rows by which of some flags they have."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from reqlang.data.columns import Array, Mask


def group_rows(flags: Iterable[Mask], size: int) -> tuple[Array, Array]:
    """One row of each group, and each row's group."""
    keys = np.zeros(size, dtype=np.int64)
    for step, flag in enumerate(flags, 1):
        keys = 2 * keys + flag
        if step % 32 == 0:  # Numbered afresh, before they overflow.
            keys = np.unique(keys, return_inverse=True)[1]
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    return first, groups
