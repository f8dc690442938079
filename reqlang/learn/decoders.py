"""Five ways to pick a feasible sequence for one sentence. Ties go to the smallest tag."""

from __future__ import annotations

import numpy as np

from reqlang.core.arguments import choice
from reqlang.data.columns import Array
from reqlang.learn import neighbours
from reqlang_solvers.diagram.layers import DEAD
from reqlang_solvers.trellis import Trellis

DECODERS = ("viterbi", "second_best", "greedy", "gid", "mix")


def decode(
    name: str,
    scores: Array,
    transitions: Array,
    trellis: Trellis,
    *,
    u: float = 0.8,
    random: np.random.Generator | None = None,
) -> Array:
    """The tags' positions, from scores of words × tags. `mix` draws one number from `random`."""
    choice("decoder", name, DECODERS)
    if name == "mix":
        name = "viterbi" if np.random.default_rng(random).random() < u else "gid"
    if not len(scores):
        path = []
    elif name in neighbours.DECODERS and trellis.bars is not None:
        words, pairs = trellis.bars
        path = neighbours.DECODERS[name](scores + words, transitions + pairs)
    else:
        # The start's last value is −1, so it takes a last row of zeros.
        links = np.vstack([transitions, np.zeros(len(transitions))])
        path = _ON_TRELLIS[name](scores, links, trellis)
    return np.array(path, dtype=np.intp)


def _totals(scores: Array, links: Array, trellis: Trellis) -> list[Array]:
    """For each position, states × tags: the best score from there to the end."""
    found, onward = [], np.array([0.0, -np.inf])
    for own, moves, last in zip(scores[::-1], trellis.moves[::-1], trellis.last[::-1], strict=True):
        totals = onward.take(moves)
        totals += own
        totals += links.take(last, axis=0)
        found.append(totals)
        onward = np.empty(len(moves) + 1)
        onward[DEAD] = -np.inf
        np.maximum.reduce(totals, axis=1, out=onward[:-1])
    return found[::-1]


def _follow(
    totals: list[Array], trellis: Trellis, head: list[int]
) -> tuple[list[int], list[Array]]:
    """The best path that begins with `head`, and the totals that it chose among."""
    path, rows, state = list(head), [], 0
    for at, (table, moves) in enumerate(zip(totals, trellis.moves, strict=True)):
        rows.append(table[state])
        if at == len(path):
            path.append(int(rows[-1].argmax()))
        state = moves[state, path[at]]
    return path, rows


def _viterbi(scores: Array, links: Array, trellis: Trellis) -> list[int]:
    return _follow(_totals(scores, links, trellis), trellis, [])[0]


def _second_best(scores: Array, links: Array, trellis: Trellis) -> list[int]:
    """It leaves the best path where that costs least, and does its best from there."""
    totals = _totals(scores, links, trellis)
    best, rows = _follow(totals, trellis, [])
    costs = np.max(rows, axis=1, keepdims=True) - rows
    costs[range(len(best)), best] = np.inf
    if (least := costs.min()) == np.inf:
        return best
    turns = np.argwhere(costs == least).tolist()
    # The smallest sequence turns down as early as it can, or else up as late as it can.
    at, tag = min(turns, key=lambda t: (0, t[0], t[1]) if t[1] < best[t[0]] else (1, -t[0], t[1]))
    return _follow(totals, trellis, [*best[:at], tag])[0]


def _greedy(scores: Array, links: Array, trellis: Trellis) -> list[int]:
    path, state, tag = [], 0, -1
    for own, moves in zip(scores, trellis.moves, strict=True):
        tag = int(np.where(moves[state] == DEAD, -np.inf, own + links[tag]).argmax())
        path.append(tag)
        state = moves[state, tag]
    return path


def _gid(scores: Array, links: Array, trellis: Trellis) -> list[int]:
    path = _greedy(scores, links, trellis)
    seen = set()  # A sweep that changes nothing ends it. So would a cycle made by rounding.
    while (before := tuple(path)) not in seen:
        seen.add(before)
        ends = [np.array([True, False])]  # The states from which the rest of the path is feasible.
        for moves, tag in zip(trellis.moves[:0:-1], path[:0:-1], strict=True):
            ends.append(np.append(ends[-1][moves[:, tag]], False))
        state = 0
        for at, moves in enumerate(trellis.moves):
            local = scores[at] + links[path[at - 1] if at else -1]
            if at + 1 < len(path):
                local += links[:-1, path[at + 1]]
            local[~ends.pop()[moves[state]]] = -np.inf
            if local[tag := int(local.argmax())] > local[path[at]]:
                path[at] = tag
            state = moves[state, path[at]]
    return path


_ON_TRELLIS = {"viterbi": _viterbi, "second_best": _second_best, "greedy": _greedy, "gid": _gid}
