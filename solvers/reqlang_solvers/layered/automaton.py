"""Sequences of any length that a finite automaton accepts, and the best of them for many rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from reqlang_solvers.kernels import Array, FlagsOut, Floats, Ints, kernel, split_work
from reqlang_solvers.layered.graph import (
    BELOW,
    DEAD,
    HERE,
    NO_SLOT,
    SIZE,
    Cells,
    Layer,
    Layers,
    Mask,
    Packed,
    unrolled,
)
from reqlang_solvers.layered.max_sum import (
    EDGES_PER_CALL,
    NO_EVIDENCE,
    Values,
    Weights,
    follow,
    sweep,
)
from reqlang_solvers.lazy import cached_property

_FEW_VALUES = 64
_MAX_LAYERS = 1 << 14  # In one sweep.


@dataclass(frozen=True, eq=False)
class Automaton:
    """It starts in state 0, to which nothing leads. Every other state knows its last value."""

    moves: Array  # (states, values): the next state, or DEAD.
    accepts: Mask
    last: Array

    @classmethod
    def free(cls, values: int) -> Automaton:
        """It accepts every sequence."""
        return (_free if values <= _FEW_VALUES else _free.__wrapped__)(values)

    def trimmed(self) -> Automaton:
        """Without the states that cannot be reached."""
        reached = np.zeros(len(self.moves) + 1, dtype=bool)
        fresh = np.array([0])
        while len(fresh):
            reached[fresh] = reached[DEAD] = True
            fresh = np.unique(self.moves[fresh])
            fresh = fresh[~reached[fresh]]
        kept = reached[:-1]
        numbers = np.append(np.cumsum(kept) - 1, DEAD)
        return Automaton(numbers[self.moves[kept]], self.accepts[kept], self.last[kept])

    def best(
        self, weights: Array, starts: Array, lengths: Array, chained: bool
    ) -> tuple[Array, Mask]:
        """Each row's best values, one row after another, and which rows have any.

        Row r begins at `weights[starts[r]]`, with K weights for each position, and then, if
        `chained`, K × K transitions. Ties go to the smallest sequence. An infeasible row has zeros.
        """
        size = self.moves.shape[1]
        starts, lengths = (np.ascontiguousarray(it, np.int64) for it in (starts, lengths))
        values = np.zeros((lengths.sum(), 1), np.int64)
        feasible = np.zeros(len(lengths), dtype=bool)
        if not len(lengths):
            return values[:, 0], feasible
        if (starts + (lengths + chained * size) * size).max() > len(weights):
            raise ValueError("a row has too few weights")
        span = max(min(EDGES_PER_CALL // self.moves.size, _MAX_LAYERS), 1)
        graph = self._unrolled(min(int(lengths.max()), span), chained)
        rest = values
        for rows in split_work(lengths, span):
            count = lengths[rows].sum()
            own, rest = rest[:count], rest[count:]
            if count > span:
                feasible[rows] = self._best_long(graph, weights[None, starts[rows.start] :], own)
            else:
                places = starts[rows], lengths[rows]
                _best_rows(*graph, self._ends, weights[None], *places, own, feasible[rows])
        return values[:, 0], feasible

    def _best_long(self, graph: Packed, weights: Array, values: Array) -> bool:
        """One row, in segments. Only the totals between them are kept, so each is swept twice."""
        size, states = self.moves.shape[1], len(self.moves)
        links, totals = (
            weights[:, len(values) * size :],
            np.empty((graph.layers[-1, BELOW] + 1 + states, 1)),
        )

        def swept(first: int, ends: Array) -> tuple[Array, Array, Array, Array, Array, Array]:
            layers = graph.layers[: len(values) - first]
            totals[layers[-1, BELOW] + 1 :][:states, 0] = ends
            arguments = layers, graph.cells, weights[:, first * size :], links, NO_EVIDENCE, totals
            sweep(*arguments)
            return arguments

        firsts, ends = range(0, len(values), len(graph.layers)), [self._ends]
        for first in reversed(firsts[1:]):
            swept(first, ends[-1])
            ends.append(totals[graph.layers[0, HERE] + 1 :][:states, 0].copy())
        node = np.zeros(1, np.int64)
        for first in firsts:
            follow(*swept(first, ends.pop()), node, values[first:], np.zeros(1, bool))
        return bool(node[0] != DEAD)

    @cached_property
    def _ends(self) -> Array:
        return np.where(self.accepts, 0.0, -np.inf)

    @cached_property
    def _graphs(self) -> dict[bool, Packed]:
        return {}

    def _unrolled(self, length: int, chained: bool) -> Packed:
        """A graph of at least so many layers, each of which has all the states."""
        graph = self._graphs.get(chained)
        if graph is None or len(graph.layers) < length:
            size = self.moves.shape[1]
            last = np.append(-1, self.last[1:])
            layer = Layer(0, size, self.moves, 0, links=(transition_slots(last, size),) * chained)
            graph = self._graphs[chained] = unrolled(layer, max(length, 1))
        return graph


@lru_cache(maxsize=16)
def _free(values: int) -> Automaton:
    moves = np.broadcast_to(np.arange(1, values + 1), (values + 1, values))
    return Automaton(moves, np.ones(values + 1, dtype=bool), np.arange(-1, values))


def transition_slots(last: Array, size: int) -> Array:
    """A layer's links to a size × size table, from each node's last value, or −1 for none."""
    return np.where(last[:, None] < 0, NO_SLOT, last[:, None] * size + np.arange(size))


@kernel
def _best_rows(
    layers: Layers,
    cells: Cells,
    ends: Floats,
    weights: Weights,
    starts: Ints,
    lengths: Ints,
    values: Values,
    feasible: FlagsOut,
) -> None:
    longest = 1
    for length in lengths:
        longest = max(longest, length)
    totals = np.empty((layers[longest - 1, BELOW] + 1 + len(ends), 1))
    node, tied, none = np.empty(1, np.int64), np.empty(1, np.bool_), np.empty((1, 0), np.int8)
    done = 0
    for row in range(len(lengths)):
        length = lengths[row]
        if not length:
            feasible[row] = ends[0] == 0
            continue
        for state in range(len(ends)):
            totals[layers[length - 1, BELOW] + 1 + state, 0] = ends[state]
        own, links = weights[:, starts[row] :], weights[:, starts[row] + length * layers[0, SIZE] :]
        node[0] = 0
        sweep(layers[:length], cells, own, links, none, totals)
        follow(layers[:length], cells, own, links, none, totals, node, values[done:], tied)
        feasible[row] = node[0] != DEAD
        done += length
