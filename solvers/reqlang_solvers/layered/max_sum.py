"""Max-sum over a packed graph, which on a sequence is the Viterbi algorithm.

`sweep` goes from the last layer to the first, and finds each node's total: the highest weight of a
path from it to the end. `follow` then walks down the best edges, and takes the smallest value at a
tie. Where the layers are not in declared order, `break_ties` has the last word.

Several rows go through together, so that the processor works on them side by side. `weights` has
a line for each row, which the values' slots index, and `links` one for the links' slots. They may
be the same array. `totals` and `values` have a column for each row.
"""

from __future__ import annotations

from typing import Annotated, TypeAlias

import numpy as np

from reqlang_solvers.kernels import Array, FlagsOut, FloatTableOut, IntsOut, kernel
from reqlang_solvers.kernels import unsigned as _at
from reqlang_solvers.layered.graph import (
    BELOW,
    CHILDREN,
    CLASSED,
    CLASSES,
    COLUMNS,
    DEAD,
    FLAG,
    GIVEN,
    HERE,
    KIND,
    LINKS,
    NO_LINKS,
    NODES,
    POSITION,
    SIZE,
    SKIPPED,
    START,
    Cells,
    Layers,
)

Weights: TypeAlias = Annotated[Array, "const float64[:, :]"]
Evidence: TypeAlias = Annotated[Array, "const int8[:, :]"]
Values: TypeAlias = Annotated[Array, "int64[:, ::1]"]

TIED = 1
NO_EVIDENCE = np.zeros((1, 0), np.int8)
EDGES_PER_CALL = 1 << 24  # Some 50 ms of a kernel's work, after which Ctrl-C is seen.


@kernel
def child(layers: Layers, cells: Cells, level: int, node: int, value: int) -> int:
    """The node that a value leads to, or DEAD."""
    column = cells[layers[level, CLASSES] + value] - 1 if layers[level, KIND] == CLASSED else value
    found: int = cells[layers[level, CHILDREN] + node * layers[level, COLUMNS] + column] - 1
    return found


@kernel
def total_via(
    layers: Layers,
    cells: Cells,
    weights: Weights,
    links: Weights,
    totals: FloatTableOut,
    level: int,
    node: int,
    value: int,
    row: int,
) -> float:
    """The highest weight of a path from a node that begins with this value."""
    # With a call, a loop or a read in only one branch, Numba would count references to the
    # arrays, which takes many times as long as the rest.
    column = cells[layers[level, CLASSES] + value] - 1 if layers[level, KIND] == CLASSED else value
    edge, skipped = node * layers[level, COLUMNS] + column, layers[level, SKIPPED]
    onward = totals[layers[level, BELOW] + cells[layers[level, CHILDREN] + edge], row]
    gain = weights[row, layers[level, START] + value - skipped] if value >= skipped else 0.0
    slot = cells[layers[level, LINKS] + edge] if layers[level, LINKS] != NO_LINKS else 0
    total: float = onward + gain + (links[row, slot - 1] if slot else 0.0)
    return total


@kernel
def sweep(
    layers: Layers,
    cells: Cells,
    weights: Weights,
    links: Weights,
    given: Evidence,
    totals: FloatTableOut,
) -> None:
    """Fill in `totals`, which must already hold those of the end nodes."""
    rows = len(weights)
    for level in range(len(layers) - 1, -1, -1):
        kind, nodes, columns = layers[level, KIND], layers[level, NODES], layers[level, COLUMNS]
        first, here, below = layers[level, CHILDREN], layers[level, HERE] + 1, layers[level, BELOW]
        start, skipped, slots = layers[level, START], layers[level, SKIPPED], layers[level, LINKS]
        if kind == FLAG:
            for row in range(rows):
                totals[below, row], totals[1, row] = -np.inf, weights[row, start]
            for node in range(nodes):
                off = _at(below + cells[_at(first + 2 * node)])
                on = _at(below + cells[_at(first + 2 * node + 1)])
                for row in range(rows):
                    best, total = totals[off, row], totals[on, row] + totals[1, row]
                    totals[_at(here + node), row] = total if total > best else best
            continue
        for row in range(rows):
            # The first lines of `totals` take each column's weight: that of its best value.
            totals[below, row] = -np.inf
            for column in range(columns):
                totals[_at(column), row] = -np.inf
            for value in range(layers[level, SIZE]):
                if kind != GIVEN or value == given[row, layers[level, POSITION]]:
                    gain = weights[row, _at(start + value - skipped)] if value >= skipped else 0.0
                    column = cells[layers[level, CLASSES] + value] - 1 if kind == CLASSED else value
                    if gain > totals[_at(column), row]:
                        totals[_at(column), row] = gain
            for node in range(nodes):
                best, edge = -np.inf, node * columns
                for column in range(columns):
                    total = totals[_at(below + cells[_at(first + edge + column)]), row]
                    total += totals[_at(column), row]
                    if slots != NO_LINKS:
                        slot = cells[_at(slots + edge + column)]
                        total += links[row, _at(slot - 1)] if slot else 0.0
                    best = total if total > best else best
                totals[_at(here + node), row] = best


@kernel
def follow(
    layers: Layers,
    cells: Cells,
    weights: Weights,
    links: Weights,
    given: Evidence,
    totals: FloatTableOut,
    nodes: IntsOut,
    values: Values,
    tied: FlagsOut,
) -> None:
    """Write the best values from each row's node, which is moved to the end, or to DEAD.

    `tied` is set for a row that had two best edges at some node.
    """
    rows = len(weights)
    for row in range(rows):
        if len(layers) and totals[layers[0, HERE] + 1 + nodes[row], row] == -np.inf:
            nodes[row] = DEAD
    for level in range(len(layers)):
        kind, position = layers[level, KIND], layers[level, POSITION]
        first, below, start = layers[level, CHILDREN], layers[level, BELOW], layers[level, START]
        for row in range(rows):
            node = nodes[row]
            if node == DEAD:
                continue
            if kind == FLAG:
                edge = first + 2 * node
                best = totals[_at(below + cells[_at(edge)]), row]
                total = totals[_at(below + cells[_at(edge + 1)]), row] + weights[row, _at(start)]
                values[_at(position), row] = total > best
                tied[row] |= total == best
                nodes[row] = cells[_at(edge + (total > best))] - 1
            elif kind == GIVEN:
                nodes[row] = child(layers, cells, level, node, given[row, position])
            else:
                best, chosen, rivalled = -np.inf, 0, False
                for value in range(layers[level, SIZE]):
                    total = total_via(
                        layers, cells, weights, links, totals, level, node, value, row
                    )
                    rivalled |= total == best
                    if total > best:
                        best, chosen, rivalled = total, value, False
                values[position, row] = chosen
                tied[row] |= rivalled
                nodes[row] = child(layers, cells, level, node, chosen)


@kernel
def break_ties(
    layers: Layers,
    cells: Cells,
    weights: Weights,
    given: Evidence,
    totals: FloatTableOut,
    values: Values,
    row: int,
) -> None:
    """Of a feasible row's best paths, write the one that is smallest in declared order.

    It lists the edges of all those paths. Each choice in turn then keeps its smallest value, and
    an edge that is left on no whole path is dropped. So the work is linear in the edges.
    """
    most = 1
    for level in range(len(layers)):
        most += layers[level, NODES] * layers[level, COLUMNS]
    # Edges are numbered from 1, and nodes as in `totals`. Side 0 is an edge's top, and 1 its foot.
    # The edges that meet a node with one side form a linked list, from `latest` through `earlier`.
    ends, earlier = np.empty((2, most), np.int32), np.empty((2, most), np.int32)
    latest, degree = np.zeros((2, len(totals)), np.int32), np.zeros((2, len(totals)), np.int32)
    value_of, dropped = np.empty(most, np.int32), np.empty(most, np.int32)
    spans = np.zeros((2, len(values)), np.int32)  # Each choice's edges.
    count = 1
    for level in range(len(layers)):
        position, first = layers[level, POSITION], count
        for node in range(layers[level, NODES]):
            top = layers[level, HERE] + 1 + node
            if level and not degree[1, top]:
                continue
            for value in range(layers[level, SIZE]):
                if layers[level, KIND] == GIVEN and value != given[row, position]:
                    continue
                total = total_via(layers, cells, weights, weights, totals, level, node, value, row)
                if total != totals[top, row]:
                    continue
                foot = layers[level, BELOW] + 1 + child(layers, cells, level, node, value)
                if latest[1, foot] and ends[0, latest[1, foot]] == top:
                    continue  # A smaller value joins the same two nodes.
                ends[0, count], ends[1, count], value_of[count] = top, foot, value
                for side in range(2):
                    end = ends[side, count]
                    earlier[side, count], latest[side, end] = latest[side, end], count
                    degree[side, end] += 1
                count += 1
        if layers[level, KIND] != GIVEN:
            spans[0, position], spans[1, position] = first, count
    for position in range(len(values)):
        least, pending = DEAD, 0
        for edge in range(spans[0, position], spans[1, position]):
            if value_of[edge] != DEAD and (least == DEAD or value_of[edge] < least):
                least = values[position, row] = value_of[edge]
        for edge in range(spans[0, position], spans[1, position]):
            if value_of[edge] > least:
                value_of[edge], dropped[pending], pending = DEAD, edge, pending + 1
        while pending:
            pending -= 1
            gone = dropped[pending]
            for side in range(2):
                end = ends[side, gone]
                degree[side, end] -= 1
                edge = 0 if degree[side, end] else latest[1 - side, end]
                while edge:
                    if value_of[edge] != DEAD:
                        value_of[edge], dropped[pending], pending = DEAD, edge, pending + 1
                    edge = earlier[1 - side, edge]


@kernel
def best_paths(
    layers: Layers,
    cells: Cells,
    weights: Weights,
    given: Evidence,
    totals: FloatTableOut,
    values: Values,
) -> None:
    """`sweep` and `follow` in one call, for a graph with one end.

    `values` has a spare last line, which gets DEAD for an infeasible row, TIED, or else 0.
    """
    rows = len(weights)
    nodes, tied = np.zeros(rows, np.int64), np.zeros(rows, np.bool_)
    for row in range(rows):
        totals[-1, row] = 0
    sweep(layers, cells, weights, weights, given, totals)
    follow(layers, cells, weights, weights, given, totals, nodes, values, tied)
    for row in range(rows):
        values[-1, row] = TIED if tied[row] else nodes[row]
