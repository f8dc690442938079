"""The feasible sequences of one length for one row, read from left to right."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reqlang_solvers.automaton import Automaton
from reqlang_solvers.diagram import Diagram
from reqlang_solvers.diagram.layers import DEAD, Array


@dataclass(frozen=True, eq=False)
class Trellis:
    """A sequence starts at state 0, and is feasible unless it meets `DEAD`.

    Each position numbers its own states. Every state lies on a feasible sequence, and is entered
    by one value alone, except the single state after the last position.
    """

    moves: tuple[Array, ...]  # For each position, (states, values): the next state, or DEAD.

    @cached_property
    def last(self) -> tuple[Array, ...]:
        """For each position, the value that leads to each of its states. −1 at the start."""
        found = [np.full(1, -1)]
        for table, following in zip(self.moves, self.moves[1:], strict=False):
            values = np.empty(len(following) + 1, dtype=np.intp)
            values[table] = np.arange(table.shape[1])
            found.append(values[:-1])
        return tuple(found[: len(self.moves)])


def of_automaton(automaton: Automaton, length: int) -> Trellis | None:
    """`None` if no sequence is feasible."""
    return _pruned([automaton.moves] * length, 0, automaton.accepts)


def of_diagram(diagram: Diagram, given: Sequence[int]) -> Trellis | None:
    """The diagram must be in declared order, with a factor on each pair of neighbours."""
    if not diagram.satisfiable:
        return None
    tables = [np.zeros((1, diagram.sizes[position]), dtype=np.intp) for position in diagram.free]
    first = 0
    for chain in diagram.chains:
        assert not chain.reordered
        start = 0
        own: list[Array] = []
        for layer in chain.layers:
            if not layer.given:
                own.append(layer.children[:, layer.column(np.arange(layer.size))])
                continue
            onward = np.append(layer.children[:, layer.column(given[layer.position])], DEAD)
            if own:
                own[-1] = onward[own[-1]]
            else:
                start = int(onward[start])
        if start == DEAD:
            return None
        if own:
            tables, first = own, start
    assert len(tables) == len(diagram.sizes)
    return _pruned(tables, first, np.ones(1, dtype=bool))


def _pruned(tables: Sequence[Array], start: int, accepts: Array) -> Trellis | None:
    alive = [np.append(accepts, False)]
    for table in reversed(tables):
        alive.append(np.append(alive[-1][table].any(axis=1), False))
    if not alive.pop()[start]:
        return None
    states, moves = np.array([start]), []
    for table in tables:
        targets = table[states]
        live = alive.pop()[targets]
        states, numbers = np.unique(targets[live], return_inverse=True)
        moves.append(np.full(targets.shape, DEAD))
        moves[-1][live] = numbers if alive else 0
    return Trellis(tuple(moves))
