"""Quicker decoders, for rules that only bar tags and pairs of neighbours by a score of −∞.

Every tag that is not barred must lie on a feasible sequence. There is at least one word.
"""

from __future__ import annotations

import numpy as np

from reqlang.data.columns import Array

FEW_TAGS = 12  # Up to here, work on all pairs of tags costs less than a call of NumPy does.


def viterbi(scores: Array, transitions: Array) -> list[int]:
    into, highest = np.ascontiguousarray(transitions.T), np.maximum.reduce
    totals = scores.copy()  # The best score from each word and tag to the end.
    columns = totals[:, :, None]
    for row, following in zip(totals[-2::-1], columns[:0:-1], strict=True):
        row += highest(into + following)
    if len(transitions) > FEW_TAGS:
        return greedy(totals, transitions)
    path = [int(totals[0].argmax())]
    for choices in (totals[1:, None] + transitions).argmax(axis=2).tolist():
        path.append(choices[path[-1]])
    return path


def greedy(scores: Array, transitions: Array) -> list[int]:
    tag = int(scores[0].argmax())
    path = [tag]
    for row in scores[1:]:
        tag = int((row + transitions[tag]).argmax())
        path.append(tag)
    return path


def gid(scores: Array, transitions: Array) -> list[int]:
    """A sweep visits only the words that could change: those beside a change, after the first."""
    path, into = greedy(scores, transitions), transitions.T
    tags, last = np.array(path), len(path) - 1
    table = scores.copy()
    table[1:] += transitions[tags[:-1]]
    table[:-1] += into[tags[1:]]
    stale = (table.argmax(axis=1) != tags).tolist()
    seen = set()  # Rounding must not make a cycle.
    while any(stale) and (before := tuple(path)) not in seen:
        seen.add(before)
        for at, due in enumerate(stale):
            if not due:
                continue
            local = scores[at] + transitions[path[at - 1]] if at else scores[at]
            if at < last:
                local = local + into[path[at + 1]]
            if local[tag := int(local.argmax())] > local[path[at]]:
                path[at] = tag
                stale[max(at - 1, 0)] = stale[min(at + 1, last)] = True
            stale[at] = False
    return path


DECODERS = {"viterbi": viterbi, "greedy": greedy, "gid": gid}
