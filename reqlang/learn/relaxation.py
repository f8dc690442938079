"""The linear relaxation of decoding, over the local polytope of a chain."""

from __future__ import annotations

import numpy as np

from reqlang.data.columns import Array
from reqlang_solvers.diagram.layers import DEAD
from reqlang_solvers.trellis import Trellis


def relaxed_score(scores: Array, transitions: Array, trellis: Trellis) -> float:
    """The best score of pairwise marginals that agree on each word. It is never below s(y*).

    A pair of neighbouring tags may have mass where some feasible sequence has it. On a chain this
    polytope's vertices are whole sequences, so one sweep solves the linear program exactly.
    """
    if not len(scores):
        return 0.0
    best = np.where(trellis.moves[0][0] == DEAD, -np.inf, scores[0])
    for own, moves, last in zip(scores[1:], trellis.moves[1:], trellis.last[1:], strict=True):
        best = own + np.where(moves == DEAD, -np.inf, (best[:, None] + transitions)[last]).max(0)
    return float(best.max())
