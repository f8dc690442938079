"""Proofs, for many sentences at once, that Viterbi would return the true tags.

Most visits in training change nothing, and decoding costs several NumPy calls for each word. Here
Viterbi's recurrence is applied to all words together, starting from the true tags. It settles after
as many rounds as the longest worthwhile detour from them has words, which is usually very few.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from reqlang.data.columns import Array, Mask
from reqlang_solvers.trellis import Trellis

_ROUNDS = 3
_ROUNDING = 1e-14  # A sum of n scores errs by less than this times n² times the largest.


def loose_bars(
    trellises: Sequence[Trellis | None], lengths: Array, tags: int
) -> tuple[Array, Array]:
    """Words × tags and tags × tags, 0 or −∞. They may allow more than the rules, but never less."""
    pairs = np.full((tags, tags), -np.inf)
    words = []
    for trellis, length in zip(trellises, lengths.tolist(), strict=True):
        bars = None if trellis is None else trellis.bars
        words.append(np.zeros((length, tags)) if bars is None else bars[0])
        if length > 1:
            np.maximum(pairs, 0 if bars is None else bars[1], out=pairs)
    return np.concatenate(words), pairs


def doubtful(
    scores: Array, transitions: Array, bars: tuple[Array, Array], truth: Array, linked: Mask
) -> Mask:
    """A sentence with no doubtful word has the true tags as its one best sequence.

    The words of several sentences stand in a row. `linked` tells if each has a next in its own.
    """
    size = len(truth)
    slack = _ROUNDING * size * (size + 1) * (np.abs(scores).max() + np.abs(transitions).max())
    links, places = transitions + bars[1], np.arange(size)
    true_links, ends = transitions[truth[:-1], truth[1:]], (~linked[:-1]).nonzero()[0]

    def linking(gains: Array) -> Array:
        gains -= true_links
        gains[:, ends] = 0
        return gains

    # From here on, all is tags × words, and counted from what the true tags score.
    own = np.subtract((scores + bars[0]).T, scores[places, truth], order="C")
    onward = before = own.copy()
    onward[:, :-1] += linking(links.take(truth[1:], axis=1))
    into = links.T[:, :, None]
    for _ in range(_ROUNDS):
        before, onward = onward, own.copy()
        onward[:, :-1] += linking(np.maximum.reduce(into + before[:, None, 1:]))
    unsettled = onward != before
    onward[:, 1:] += linking(links.T.take(truth[:-1], axis=1))
    onward[truth, places] = -np.inf
    found: Mask = np.logical_or.reduce((onward >= -slack) | unsettled)
    return found
