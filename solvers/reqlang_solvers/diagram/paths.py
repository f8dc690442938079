"""Count the feasible assignments, and list them in the declared order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from reqlang_solvers.graph import DEAD, Graph, Mask
from reqlang_solvers.kernels import Array


def count_paths(graph: Graph, given: Sequence[int]) -> int:
    counts = np.array([1, 0], dtype=object)  # Python's integers do not overflow.
    for layer in reversed(graph.layers):
        if layer.given:
            counts = counts[layer.children[:, layer.column(given[layer.position])]]
        elif layer.classes is None:
            counts = counts[layer.children].sum(axis=1)
        else:
            sizes = np.bincount(layer.classes).astype(object)
            counts = (counts[layer.children] * sizes).sum(axis=1)
        counts = np.append(counts, 0)
    return int(counts[0])


class _Cursor:
    """A graph with some values fixed, which knows the values that each other choice can take.

    It keeps the nodes that the start reaches and those that reach the end, and renews them only
    between the layer that changed and the one asked about.
    """

    def __init__(self, graph: Graph, given: Sequence[int]) -> None:
        self._layers = layers = graph.layers
        self._open = [
            it.children[:, [it.column(given[it.position])]] if it.given else it.children
            for it in layers
        ]
        self._reached = [np.zeros(1, dtype=np.intp)]
        self._alive = [np.array([True, False])]  # From the last layer backwards.

    def fix(self, level: int, value: int | None) -> None:
        layer = self._layers[level]
        columns = slice(None) if value is None else [layer.column(value)]
        self._open[level] = layer.children[:, columns]
        del self._reached[level + 1 :], self._alive[len(self._layers) - level :]

    def alive(self, level: int) -> Mask:
        depth = len(self._layers) - level
        while len(self._alive) <= depth:
            children = self._open[-len(self._alive)]
            flags = np.zeros(len(children) + 1, dtype=bool)
            self._alive[-1][children].any(axis=1, out=flags[:-1])
            self._alive.append(flags)
        return self._alive[depth]

    def options(self, level: int) -> list[int]:
        while len(self._reached) <= level:
            children = self._open[len(self._reached) - 1][self._reached[-1]]
            self._reached.append(np.unique(children[children != DEAD]))
        layer = self._layers[level]
        possible: Array = self.alive(level + 1)[layer.children[self._reached[level]]].sum(axis=0)
        found: list[int] = np.flatnonzero(possible[layer.column(slice(None))]).tolist()
        return found


def ascending_paths(
    graphs: Sequence[Graph], sizes: Sequence[int], given: Sequence[int]
) -> Iterator[list[int]]:
    """A depth-first search that never backtracks from an infeasible prefix."""
    places = {}
    for graph in graphs:
        cursor = _Cursor(graph, given)
        if not cursor.alive(0)[0]:
            return
        for level, layer in enumerate(graph.layers):
            if not layer.given:
                places[layer.position] = cursor, level
    if not sizes:
        yield []
        return

    def options(position: int) -> Iterator[int]:
        if position not in places:
            yield from range(sizes[position])
            return
        cursor, level = places[position]
        found = cursor.options(level)
        if len(found) == 1:  # Fixing a forced value rules out no path.
            yield found[0]
            return
        for value in found:
            cursor.fix(level, value)
            yield value
        cursor.fix(level, None)

    values = [0] * len(sizes)
    pending = [options(0)]
    while pending:
        value = next(pending[-1], None)
        if value is None:
            pending.pop()
            continue
        values[len(pending) - 1] = value
        if len(pending) == len(sizes):
            yield values.copy()
        else:
            pending.append(options(len(pending)))
