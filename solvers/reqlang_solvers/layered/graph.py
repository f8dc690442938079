"""The layered graph, which is the form of a diagram, an automaton and a trellis alike.

A graph has one layer for each of its variables. An assignment starts at node 0 of the first layer
and follows one edge in each. It is feasible unless it meets `DEAD`.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reqlang_solvers.kernels import Array
from reqlang_solvers.lazy import cached_property

Mask: TypeAlias = NDArray[np.bool_]

DEAD = -1  # So a spare last row in an array over nodes stands for it.
NO_SLOT = -1


@dataclass(frozen=True, eq=False, slots=True)
class Layer:
    """An edge weighs what its value does, plus one slot from each table of `links`."""

    position: int  # Among the evidence if `given`, otherwise among the choices.
    size: int  # How many values the variable has.
    children: Array  # (nodes, columns): a node of the next layer, or DEAD.
    start: int  # The slot of the value `skipped`. Those of the higher values follow it.
    skipped: int = 0  # So many values weigh 0, and have no slot.
    links: tuple[Array, ...] = ()  # Like `children`: a slot or NO_SLOT, as for transitions.
    given: bool = False  # Each row comes with the variable's value.
    classes: Array | None = None  # Each value's column, if values that lead alike share one.

    def column(self, value: Any) -> Any:
        """The column of a value, or of each in an array."""
        return value if self.classes is None else self.classes[value]


@dataclass(frozen=True, eq=False)
class Graph:
    """The edges of the last layer lead to the end nodes, of which there is usually one."""

    layers: tuple[Layer, ...]

    @cached_property
    def reordered(self) -> bool:
        """Whether the choices are out of their declared order."""
        positions = [layer.position for layer in self.layers if not layer.given]
        return positions != sorted(positions)

    @cached_property
    def nodes(self) -> int:
        return sum(len(layer.children) for layer in self.layers)

    @cached_property
    def edges(self) -> int:
        """Dead ones included."""
        return sum(layer.children.size for layer in self.layers)

    @cached_property
    def packed(self) -> Packed:
        return pack([self])


# A kernel takes a graph as two arrays. `layers` has a line for each layer, with these fields.
# CHILDREN, LINKS and CLASSES say where those tables begin in `cells`, which holds every child and
# slot plus 1. HERE and BELOW say where the totals of this layer's and the next layer's nodes begin,
# each after one for DEAD.
KIND, POSITION, SIZE, START, SKIPPED, NODES, COLUMNS = range(7)
CHILDREN, LINKS, CLASSES, HERE, BELOW = range(7, 12)
NO_LINKS = -1
PLAIN, FLAG, GIVEN, CLASSED = range(4)  # The kinds. A flag has two values, and only 1 has a weight.
Layers: TypeAlias = Annotated[Array, "const int64[:, ::1]"]
Cells: TypeAlias = Annotated[Array, "const uint32[::1]"]


class Packed(NamedTuple):
    layers: Layers
    cells: Cells


def pack(graphs: Iterable[Graph]) -> Packed:
    """The graphs' layers one after another. Each may have one table of links at most."""
    lines, tables, count = [], [np.zeros(0, np.uint32)], 0
    places: dict[int, int] = {}  # A table that layers share is stored once.

    def place(table: Array) -> int:
        nonlocal count
        if id(table) not in places:
            places[id(table)], count = count, count + table.size
            tables.append((table.ravel() + 1).astype(np.uint32))
        return places[id(table)]

    for graph in graphs:
        # The totals come after the space for the weights of one layer's columns.
        here = max((layer.children.shape[1] for layer in graph.layers), default=0)
        for it in graph.layers:
            nodes, columns = it.children.shape
            classes = 0 if it.classes is None else place(it.classes)
            shape = _kind(it), it.position, it.size, it.start, it.skipped, nodes, columns
            found = place(it.children), place(*it.links) if it.links else NO_LINKS, classes
            lines.append((*shape, *found, here, here := here + nodes + 1))
    return Packed(np.array(lines, np.int64).reshape(-1, BELOW + 1), np.concatenate(tables))


def unrolled(layer: Layer, length: int) -> Packed:
    """A layer that leads to its own nodes, repeated for each position of a sequence."""
    layers, cells = pack([Graph((layer,))])
    step = np.zeros(BELOW + 1, np.int64)
    step[[POSITION, START, HERE, BELOW]] = 1, layer.size, *[len(layer.children) + 1] * 2
    return Packed(layers + np.arange(length)[:, None] * step, cells)


def _kind(layer: Layer) -> int:
    if layer.given:
        return GIVEN
    if layer.classes is not None:
        return CLASSED
    return FLAG if (layer.size, layer.skipped) == (2, 1) and not layer.links else PLAIN
