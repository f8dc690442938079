"""A compiled problem: its best assignments, how many there are, and a list of them in order."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from reqlang_solvers.kernels import Array
from reqlang_solvers.layered.graph import BELOW, DEAD, Graph, Layer, Mask
from reqlang_solvers.layered.max_sum import (
    EDGES_PER_CALL,
    NO_EVIDENCE,
    TIED,
    best_paths,
    break_ties,
)
from reqlang_solvers.lazy import cached_property

_MAX_ROWS = 256  # In one sweep.
_CACHED_TOTALS = 1 << 16
_FEWEST_ROWS = 16
_SPARE = -1  # The position of a layer that decides nothing, and so a last line of the values.


class Diagram:
    """Independent `parts`, and a one-node layer for each `free` choice. Threads may share it."""

    def __init__(
        self, sizes: Sequence[int], parts: Sequence[Graph] | None, free: Sequence[Layer] = ()
    ) -> None:
        self.sizes = sizes
        self.satisfiable = parts is not None  # For some evidence.
        self.parts = [part for part in parts or () if part.layers]
        self.free = free
        self.nodes = sum(part.nodes for part in self.parts)
        self._reordered = any(part.reordered for part in self.parts)
        self._dtype = np.min_scalar_type(-max([1, *sizes]))

    @cached_property
    def _whole(self) -> Graph:
        """Each part ends where the next begins. A free choice that weighs nothing stays at 0."""
        weighted = [layer for layer in self.free if layer.skipped < layer.size]
        bound = [it for part in self.parts for layer in part.layers for it in _spread_links(layer)]
        return Graph((*bound, *weighted))

    @cached_property
    def _widths(self) -> tuple[int, int, int]:
        """How many weights and pieces of evidence a row needs, and how many totals it has."""
        layers, packed = self._whole.layers, self._whole.packed.layers
        tables = {id(table): table for layer in layers for table in layer.links}
        slots = [layer.start + layer.size - layer.skipped for layer in layers]
        slots += [int(table.max()) + 1 for table in tables.values()]
        evidence = max((layer.position + 1 for layer in layers if layer.given), default=0)
        return max(slots, default=0), evidence, int(packed[-1, BELOW]) + 2 if layers else 1

    @cached_property
    def _rows_per_sweep(self) -> int:
        work = sum(layer.children.size + layer.size for layer in self._whole.layers)
        cached = min(max(_CACHED_TOTALS // self._widths[2], _FEWEST_ROWS), _MAX_ROWS)
        cached -= cached % _FEWEST_ROWS  # The processor's vectors then leave no row over.
        return max(min(cached, EDGES_PER_CALL // 4 // max(work, 1)), 1)

    def best(self, weights: Array | None, given: Array | None, rows: int) -> tuple[Array, Mask]:
        """The best values (choices, rows), and which rows are feasible. The others hold zeros.

        `weights` is float64 (rows, slots), or `None` for the minimum. `given` is int8
        (rows, evidence).
        """
        values = np.zeros((len(self.sizes), rows), dtype=self._dtype)
        feasible = np.zeros(rows, dtype=bool)
        if given is None or not given.size:
            given = np.zeros((rows, 0), np.int8)
            if weights is None and rows > 1:
                values[:], feasible[:] = self.best(None, None, 1)
                return values, feasible
        if weights is None:
            weights = np.broadcast_to(0.0, (rows, self._widths[0]))
        for first in range(0, rows * self.satisfiable, self._rows_per_sweep):
            some = slice(first, first + self._rows_per_sweep)
            found = self._solve(weights[some], given[some])
            values[:, some], feasible[some] = found[:_SPARE], found[_SPARE] != DEAD
        return values, feasible

    def best_one(self, weights: Array | None, given: Sequence[int]) -> Array | None:
        """As `best`, for one row. `None` if it is infeasible."""
        if not self.satisfiable:
            return None
        row = np.zeros((1, self._widths[0])) if weights is None else weights[None]
        found = self._solve(row, np.array([given], np.int8) if len(given) else NO_EVIDENCE)
        return None if found[_SPARE, 0] == DEAD else found[:_SPARE, 0]

    def _solve(self, weights: Array, given: Array) -> Array:
        """The rows' values, with DEAD in the spare line for those that are infeasible."""
        (layers, cells), (slots, evidence, lines) = self._whole.packed, self._widths
        rows, width = weights.shape
        if width < slots or given.shape[1] < evidence or len(given) != rows:
            raise ValueError(f"each row needs {slots} weights and {evidence} pieces of evidence")
        totals, values = np.empty((lines, rows)), np.zeros((len(self.sizes) + 1, rows), np.int64)
        best_paths(layers, cells, weights, given, totals, values)
        if self._reordered:
            for row in np.flatnonzero(values[_SPARE] == TIED).tolist():
                break_ties(layers, cells, weights, given, totals, values, row)
        return values

    def count(self, given: Sequence[int]) -> int:
        """How many assignments are feasible."""
        bound = math.prod(_count_paths(part, given) for part in self.parts)
        return self.satisfiable * bound * math.prod(layer.size for layer in self.free)

    def ascending(self, given: Sequence[int]) -> Iterator[list[int]]:
        """The feasible assignments, smallest first."""
        return _ascending_paths(self.parts, self.sizes, given) if self.satisfiable else iter(())


def _spread_links(layer: Layer) -> list[Layer]:
    """Each table of links after the first gets a layer of its own, with a node for each edge."""
    if len(layer.links) < 2:
        return [layer]
    first, *others = layer.links
    edges = np.arange(first.size).reshape(first.shape)
    children = [*[edges] * (len(others) - 1), layer.children]
    return [replace(layer, children=edges, links=(first,))] + [
        Layer(_SPARE, 1, onward.reshape(-1, 1), 0, 1, (table.reshape(-1, 1),))
        for onward, table in zip(children, others, strict=True)
    ]


def _count_paths(graph: Graph, given: Sequence[int]) -> int:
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


def _ascending_paths(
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
