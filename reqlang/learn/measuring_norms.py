"""How large Φ(x, y) can be. The figures are exact with no rules and no negative feature."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from reqlang.data.columns import Array
from reqlang.learn.features import Words


@dataclass(frozen=True, eq=False)
class Norms:
    words: list[Array]  # For each sentence, each word's ‖x‖.
    sizes: Array  # Mᵢ, each sentence's largest ‖Φ‖₁.
    radii: Array  # Each sentence's largest ‖Φ‖.
    active: int  # λ, the most weights that one sentence can touch.


def norms(words: Words, tags: int) -> Norms:
    each, sizes, radii, active = [], [], [], 1
    for row, length in enumerate(words.lengths.tolist()):
        first, links = words.firsts[row], max(0, length - 1)
        starts = words.starts[first : first + length + 1]
        own = slice(starts[0], starts[-1])
        used, columns = np.unique(words.columns[own], return_inverse=True)
        table = np.zeros((length, len(used)))
        cells = np.arange(length).repeat(np.diff(starts)), columns
        np.add.at(table, cells, words.values[own])
        totals = np.abs(table).sum(axis=0)  # Φ is longest when all words have one tag.
        each.append(np.linalg.norm(table, axis=1))
        sizes.append(totals.sum() + links)
        radii.append(np.hypot(np.linalg.norm(totals), links))
        active = max(active, tags * int(np.count_nonzero(totals)) + (tags**2 if links else 0))
    return Norms(each, np.array(sizes), np.array(radii), active)
