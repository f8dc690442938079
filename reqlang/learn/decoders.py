"""Five ways to pick a feasible sequence of tags. Ties go to the smallest tag."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from reqlang_solvers.kernels import (
    Array,
    FloatTable,
    FloatTableOut,
    Ints,
    IntsOut,
    kernel,
    split_work,
)
from reqlang_solvers.layered.graph import BELOW, DEAD, HERE, NODES, SIZE, Cells, Graph, Layers, pack
from reqlang_solvers.layered.max_sum import EDGES_PER_CALL, Weights, child, follow, sweep, total_via

DECODERS = ("viterbi", "second_best", "greedy", "gid", "mix")
VITERBI, SECOND_BEST, GREEDY, GID = range(4)
_NO_TRELLIS = -1


def choose_decoders(name: str, sentences: int, u: float, random: np.random.Generator) -> Array:
    """Each sentence's decoder, as its place in `DECODERS`. `mix` draws one number for each."""
    if name == "mix":
        return np.where(random.random(sentences) < u, VITERBI, GID)
    return np.full(sentences, DECODERS.index(name))


class Trellises:
    """The feasible sequences of each sentence of a batch, packed for the kernels."""

    def __init__(self, graphs: Sequence[Graph | None], lengths: Array) -> None:
        """A graph is `None` if nothing is feasible."""
        self.graphs, self.lengths = graphs, lengths
        firsts: dict[Graph, int] = {}
        count = 0
        for graph in graphs:
            if graph is not None and graph not in firsts:
                firsts[graph], count = count, count + len(graph.layers)
        self.packed = pack(firsts)
        self.first_layers = np.array([firsts[it] if it else _NO_TRELLIS for it in graphs], np.int64)
        self.edges = np.array([it.edges if it else 0 for it in graphs], np.int64)

    def decode(
        self,
        decoders: Array,
        scores: Array,
        transitions: Array,
        advance: Callable[[int], None] = lambda _: None,
    ) -> Array:
        """All the words' tags, from scores of words × tags. Where none is feasible they are 0."""
        tags, first = np.zeros(len(scores), np.int64), 0
        transitions = np.ascontiguousarray(transitions, np.float64)
        for rows in split_work(self.edges, EDGES_PER_CALL):
            sentences = self.first_layers[rows], self.lengths[rows], decoders[rows]
            decode_sentences(*self.packed, *sentences, scores[first:], transitions, tags[first:])
            first += self.lengths[rows].sum()
            advance(len(decoders[rows]))
        return tags


@kernel
def decode_sentences(
    layers: Layers,
    cells: Cells,
    first_layers: Ints,
    lengths: Ints,
    decoders: Ints,
    scores: FloatTable,
    transitions: FloatTable,
    tags: IntsOut,
) -> None:
    """Write the tags of sentences whose words stand one after another."""
    weights, links = scores.reshape((1, -1)), transitions.reshape((1, -1))
    values, none = tags.reshape((-1, 1)), np.empty((1, 0), np.int8)
    node, tied = np.empty(1, np.int64), np.empty(1, np.bool_)
    end = 0
    for row in range(len(lengths)):
        first, end = end, end + lengths[row]
        if first == end or first_layers[row] == _NO_TRELLIS:
            continue
        trellis = layers[first_layers[row] : first_layers[row] + lengths[row]]
        if decoders[row] >= GREEDY:
            _greedy(trellis, cells, scores[first:], transitions, tags[first:])
            if decoders[row] == GID:
                _improve_iteratively(trellis, cells, scores[first:], transitions, tags[first:])
            continue
        own, totals = weights[:, first * len(transitions) :], np.empty((trellis[-1, BELOW] + 2, 1))
        totals[-1, 0] = node[0] = 0
        sweep(trellis, cells, own, links, none, totals)
        follow(trellis, cells, own, links, none, totals, node, values[first:], tied)
        if decoders[row] == SECOND_BEST:
            level, node[0] = _leave_best_path(trellis, cells, own, links, totals, tags[first:])
            follow(trellis[level:], cells, own, links, none, totals, node, values[first:], tied)


@kernel
def _leave_best_path(
    layers: Layers,
    cells: Cells,
    weights: Weights,
    links: Weights,
    totals: FloatTableOut,
    tags: IntsOut,
) -> tuple[int, int]:
    """Change the one tag of the best path that costs least, if there is another path.

    It returns the layer and the node from which the second best path goes on.
    """
    least, node = np.inf, 0
    turn, new, onward, down = len(layers), 0, DEAD, False
    for level in range(len(layers)):
        best = totals[layers[level, HERE] + 1 + node, 0]
        for tag in range(layers[level, SIZE]):
            cost = best - total_via(layers, cells, weights, links, totals, level, node, tag, 0)
            # Among ties, the smallest sequence lowers a tag as early as it can, or else raises one
            # as late as it can.
            smaller = cost == least < np.inf and not down and level > turn
            if tag != tags[level] and (cost < least or smaller):
                least, turn, new, down = cost, level, tag, tag < tags[level]
                onward = child(layers, cells, level, node, tag)
        node = max(child(layers, cells, level, node, tags[level]), 0)
    if onward != DEAD:
        tags[turn] = new
    return turn + 1, onward


@kernel
def _greedy(
    layers: Layers, cells: Cells, scores: FloatTable, transitions: FloatTable, tags: IntsOut
) -> None:
    node = 0
    for level in range(len(layers)):
        best, onward = -np.inf, DEAD
        for tag in range(len(transitions)):
            gain = scores[level, tag] + (transitions[tags[level - 1], tag] if level else 0.0)
            if gain > best or onward == DEAD:
                target = child(layers, cells, level, node, tag)
                if target != DEAD:
                    best, onward, tags[level] = gain, target, tag
        node = onward


@kernel
def _improve_iteratively(
    layers: Layers, cells: Cells, scores: FloatTable, transitions: FloatTable, tags: IntsOut
) -> None:
    """The "gid" decoder: pick each tag again given the others, until a pass changes nothing."""
    length = len(layers)
    # Whether the rest of the path is feasible from a node. It is laid out as the totals are.
    finishes = np.zeros(layers[-1, BELOW] + 2, np.bool_)
    finishes[-1] = True
    # Rounding could make a cycle, so the path is compared with one kept at each power of two.
    kept, passes = np.zeros(length, np.int64), 0
    while True:
        passes += 1
        for level in range(length - 1, -1, -1):
            if not passes & (passes - 1):
                kept[level] = tags[level]
            for node in range(layers[level, NODES]):
                target = child(layers, cells, level, node, tags[level])
                finishes[layers[level, HERE] + 1 + node] = finishes[
                    layers[level, BELOW] + 1 + target
                ]
        node, changed, new = 0, False, False
        for level in range(length):
            best, chosen, present = -np.inf, 0, 0.0
            for tag in range(len(transitions)):
                gain = scores[level, tag] + (transitions[tags[level - 1], tag] if level else 0.0)
                if level + 1 < length:
                    gain += transitions[tag, tags[level + 1]]
                if tag == tags[level]:
                    present = gain
                if (
                    gain > best
                    and finishes[layers[level, BELOW] + 1 + child(layers, cells, level, node, tag)]
                ):
                    best, chosen = gain, tag
            if best > present:
                tags[level], changed = chosen, True
            new |= tags[level] != kept[level]
            node = child(layers, cells, level, node, tags[level])
        if not (changed and new):
            return
