"""The feasible sequences of one length for one row, as a graph with a layer for each position.

In such a trellis every node lies on a feasible sequence, and is entered by one value alone, except
the single end node. With K values, position i has the K slots from i·K, and the links are slots of
a K × K table of transitions.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reqlang_solvers.diagram import Diagram
from reqlang_solvers.kernels import Array
from reqlang_solvers.layered.automaton import Automaton, transition_slots
from reqlang_solvers.layered.graph import DEAD, Graph, Layer


def of_automaton(automaton: Automaton, lengths: Iterable[int]) -> list[Graph | None]:
    """A trellis for each length, or `None` if no sequence is feasible. Equal lengths share one."""
    lengths, known = list(lengths), dict[Any, Any]()
    made = {n: _pruned([automaton.moves] * n, 0, automaton.accepts, known) for n in set(lengths)}
    return [made[length] for length in lengths]


def of_diagram(diagram: Diagram, given: Sequence[int]) -> Graph | None:
    """The diagram must be in declared order, with a factor on each pair of neighbours."""
    if not diagram.satisfiable:
        return None
    tables = [layer.children for layer in diagram.free]
    first = 0
    for part in diagram.parts:
        assert not part.reordered
        start = 0
        own: list[Array] = []
        for layer in part.layers:
            if not layer.given:
                own.append(layer.children[:, layer.column(np.arange(layer.size))])
                continue
            onward = np.append(layer.children[:, given[layer.position]], DEAD)
            if own:
                own[-1] = onward[own[-1]]
            else:
                start = int(onward[start])
        if start == DEAD:
            return None
        if own:
            tables, first = own, start
    assert len(tables) == len(diagram.sizes)
    return _pruned(tables, first, np.ones(1, dtype=bool), {})


def relaxed(trellis: Graph) -> Graph:
    """The sequences in which each pair of neighbours stands where some feasible one has it."""
    layers: list[Layer] = []
    last = np.zeros(1, np.intp)
    for layer in trellis.layers:
        size, before = layer.size, np.arange(layer.size) if layers else np.full(1, -1)
        allowed = np.zeros((len(before), size), dtype=bool)
        np.logical_or.at(allowed, last, layer.children != DEAD)
        onward = np.arange(size) if layer is not trellis.layers[-1] else 0
        links = (transition_slots(before, size),)
        layers.append(replace(layer, children=np.where(allowed, onward, DEAD), links=links))
        last = _last_values(layer.children)
    return Graph(tuple(layers))


def _last_values(children: Array) -> Array:
    """The value by which each node of the next layer is entered."""
    values = np.empty(children.max() + 2, dtype=np.intp)
    values[children] = np.arange(children.shape[1])
    return values[:-1]


def _pruned(
    tables: Sequence[Array], start: int, accepts: Array, known: dict[Any, Any]
) -> Graph | None:
    """An automaton's positions soon repeat, and then share their arrays through `known`."""
    alive = [np.append(accepts, False).tobytes()]  # From the end: which states can reach it.
    for table in reversed(tables):
        if (key := (id(table), alive[-1])) not in known:
            known[key] = np.frombuffer(alive[-1], bool)[table].any(axis=1).tobytes() + b"\0"
        alive.append(known[key])
    if not alive.pop()[start]:
        return None
    layers, states = [], np.array([start])
    links = transition_slots(np.full(1, -1), tables[0].shape[1]) if tables else states
    for position, table in enumerate(tables):
        onward, size = alive.pop(), table.shape[1]
        if (step := (id(table), states.tobytes(), onward, not alive)) not in known:
            targets = table[states]
            live = np.frombuffer(onward, bool)[targets]
            reached, numbers = np.unique(targets[live], return_inverse=True)
            children = np.full(targets.shape, DEAD)
            children[live] = numbers if alive else 0
            known[step] = reached, children, transition_slots(_last_values(children), size)
        states, children, next_links = known[step]
        layers.append(Layer(position, size, children, position * size, 0, (links,)))
        links = next_links
    return Graph(tuple(layers))
