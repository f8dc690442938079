"""Sum-product over a diagram in log space, in any array library.

An assignment's weight is the exponential of its score. Arrays end in an axis over a batch's rows.
Only differentiable operations are used, so a library with autograd can take any derivative.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from reqlang_solvers.diagram.diagram import Diagram
from reqlang_solvers.diagram.limits import TooLarge
from reqlang_solvers.kernels import Array
from reqlang_solvers.layered.graph import DEAD, NO_SLOT, Graph, Layer

BARRED = -1e30  # Finite, since the gradient through a sum of nothing but −∞ is NaN.
_MAX_EDGES = 20_000_000


class Library(Protocol):
    """What the sums need beyond arithmetic, `reshape` and `sum`."""

    def indices(self, array: Array) -> Any: ...
    def numbers(self, array: Array) -> Any: ...
    def take(self, table: Any, lines: Any) -> Any: ...
    def stack(self, tables: Sequence[Any]) -> Any:
        """The lines of all the tables."""

    def split(self, table: Any, sizes: list[int]) -> Sequence[Any]: ...
    def softmax(self, table: Any) -> Any:
        """Over axis 1."""

    def log_sum_exp(self, table: Any) -> Any:
        """Over axis 1."""

    def add_up(self, table: Any, lines: Any, size: int) -> Any:
        """`size` lines, each the sum of the table's lines that `lines` sends there."""


class _Level(NamedTuple):
    nodes: int
    size: int
    children: Any  # For each edge, a node of the next level, or one past them if it is dead.
    gains: int  # How many of the gathered tables are this level's.
    positions: Sequence[int]  # The choice that it decides. Free choices have a node each.


class Sweep(NamedTuple):
    total: Any  # The log of each row's sum over its feasible assignments. Near `BARRED` for none.
    steps: list[list[Any]]  # From each part's end, the log sums below each level's edges.
    lines: int  # Of weights and constants.


class Sums:
    """A diagram's arrays in one library. `slots` is the number of weights in a row."""

    def __init__(self, diagram: Diagram, slots: int, library: Library) -> None:
        self.edges = sum(len(it.children) * it.size for c in diagram.parts for it in c.layers)
        self.edges += sum(layer.size for layer in diagram.free)
        if self.edges > _MAX_EDGES:
            raise TooLarge("the diagram has too many edges to sum over")
        self._library, self._satisfiable = library, diagram.satisfiable
        self._zero = slots  # After the weights come a zero, and three lines for each fact.
        self._tables: list[Array] = []
        self._parts = [list(self._levels(part)) for part in diagram.parts]
        self._parts += [[level] for level in self._free_levels(diagram)]
        self._sizes = [table.size for table in self._tables]
        self._slots = library.indices(np.concatenate([np.zeros(0, np.intp), *self._tables]))
        decided = [p for levels in self._parts for level in levels for p in level.positions]
        owners = np.repeat(decided, [diagram.sizes[position] for position in decided])
        self._declared = library.indices(np.argsort(owners, kind="stable"))
        self._values = sum(diagram.sizes)

    def _own(self, layer: Layer) -> Array:
        values = np.arange(layer.size) - layer.skipped
        return np.where(values < 0, self._zero, values + layer.start)

    def _levels(self, part: Graph) -> Iterator[_Level]:
        widths = [len(layer.children) for layer in part.layers[1:]] + [1]
        for layer, below in zip(part.layers, widths, strict=True):
            values = np.arange(layer.size)
            columns = layer.column(values)
            tables = [self._own(layer)] if layer.skipped < layer.size else []
            tables += [np.where(it == NO_SLOT, self._zero, it)[:, columns] for it in layer.links]
            if layer.given:
                tables = [self._zero + 1 + 3 * layer.position + values]
            self._tables += [table.ravel() for table in tables]
            children = np.where(layer.children == DEAD, below, layer.children)[:, columns]
            yield _Level(
                len(children),
                layer.size,
                self._library.indices(children.ravel()),
                len(tables),
                () if layer.given else (layer.position,),
            )

    def _free_levels(self, diagram: Diagram) -> Iterator[_Level]:
        alike = defaultdict(list)
        for layer in diagram.free:
            alike[layer.size].append(layer)
        for size, layers in alike.items():
            self._tables.append(np.concatenate([self._own(layer) for layer in layers]))
            ends = self._library.indices(np.zeros(len(layers) * size, np.intp))
            yield _Level(len(layers), size, ends, 1, [layer.position for layer in layers])

    def marginals(self, weights: Any, given: Array | None) -> Any:
        """A line for each value of each choice, in order. An infeasible row holds zeros."""
        library, rows = self._library, weights.shape[1]
        if not self._satisfiable or not self._values:
            return library.numbers(np.zeros((self._values, rows)))
        sweep = self.sweep(weights, given)
        start = library.numbers(np.ones(rows)) * (sweep.total > BARRED / 2)
        found = [
            flow.reshape(level.nodes * level.size, rows) if level.positions[1:] else flow.sum(0)
            for level, flow in self._flows(sweep, start)
            if level.positions
        ]
        return library.take(library.stack(found), self._declared)

    def gradient(self, sweep: Sweep, scale: Any) -> Any:
        """That of the totals times `scale` by the weights, more quickly than autograd finds it."""
        rows, sizes, found = len(scale), iter(self._sizes), [scale[None][:0]]
        for level, flow in self._flows(sweep, scale):
            for size in islice(sizes, level.gains):
                found.append(flow.sum(0) if size == level.size else flow.reshape(size, rows))
        lines = self._library.add_up(self._library.stack(found), self._slots, sweep.lines)
        return lines[: self._zero]

    def _flows(self, sweep: Sweep, start: Any) -> Iterator[tuple[_Level, Any]]:
        """How much of `start` passes along each edge: (nodes, size, rows) for each level."""
        for levels, steps in zip(self._parts, sweep.steps, strict=True):
            arriving = start[None]
            for at, (level, edges) in enumerate(zip(levels, reversed(steps), strict=True)):
                flow = self._library.softmax(edges) * arriving[:, None]
                yield level, flow
                if at + 1 < len(levels):
                    lines, below = flow.reshape(-1, len(start)), levels[at + 1].nodes
                    arriving = self._library.add_up(lines, level.children, below + 1)[:-1]

    def sweep(self, weights: Any, given: Array | None) -> Sweep:
        library, rows = self._library, weights.shape[1]
        facts = np.zeros((0, rows)) if given is None else given
        switches = np.where(facts[:, None] == np.arange(3)[:, None], 0, BARRED).reshape(-1, rows)
        constants = library.numbers(np.vstack([np.zeros(rows), switches, np.full(rows, BARRED)]))
        zero, dead = constants[:1], constants[-1:]
        gathered = library.take(library.stack([weights, constants]), self._slots)
        gains = list(library.split(gathered, self._sizes)) if self._sizes else []
        total = gathered[:0].sum(0) + (0 if self._satisfiable else BARRED)
        shares = []
        for levels in reversed(self._parts):
            nodes, steps = zero, []
            for level in reversed(levels):
                edges = library.take(library.stack([nodes, dead]), level.children)
                edges = edges.reshape(level.nodes, level.size, rows)
                for _ in range(level.gains):
                    edges = edges + gains.pop().reshape(-1, level.size, rows)
                nodes = library.log_sum_exp(edges)
                steps.append(edges)
            total = total + nodes.sum(0)
            shares.append(steps)
        return Sweep(total, shares[::-1], len(weights) + len(constants))


class NumPy:
    def indices(self, array: Array) -> Array:
        return array

    numbers = indices

    def take(self, table: Array, lines: Array) -> Array:
        return table.take(lines, axis=0)

    def stack(self, tables: Sequence[Array]) -> Array:
        return np.concatenate(tables)

    def split(self, table: Array, sizes: list[int]) -> list[Array]:
        return np.split(table, np.cumsum(sizes)[:-1])

    def softmax(self, table: Array) -> Any:
        shares = np.exp(table - table.max(axis=1, keepdims=True))
        return shares / shares.sum(axis=1, keepdims=True)

    def log_sum_exp(self, table: Array) -> Any:
        top = table.max(axis=1)
        return top + np.log(np.exp(table - top[:, None]).sum(axis=1))

    def add_up(self, table: Array, lines: Array, size: int) -> Array:
        order = np.argsort(lines, kind="stable")
        targets, starts = np.unique(lines[order], return_index=True)
        sums = np.zeros((size, table.shape[1]))
        sums[targets] = np.add.reduceat(table[order], starts)
        return sums
