"""The feasible sequences of one length for one row, read from left to right."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reqlang_solvers.automaton import Automaton
from reqlang_solvers.diagram import Diagram
from reqlang_solvers.diagram.layers import DEAD, Array
from reqlang_solvers.lazy import cached_property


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

    @cached_property
    def bars(self) -> tuple[Array, Array] | None:
        """Tables of 0 and −∞, (positions, values) and (values, values), if two such can say it all.

        A sequence is then feasible unless one of its values or pairs of neighbours meets −∞.
        """
        if not self.moves or max(map(len, self.moves)) > self.moves[0].shape[1]:
            return None
        allowed = np.array([(table != DEAD).any(axis=0) for table in self.moves])
        opened, before = np.concatenate(self.moves)[1:] != DEAD, np.concatenate(self.last)[1:]
        pairs = np.zeros((allowed.shape[1],) * 2, dtype=bool)
        for value in range(len(pairs)):
            pairs[value] = opened[before == value].any(axis=0)
        here = allowed.repeat(list(map(len, self.moves)), axis=0)[1:]
        if (opened != pairs[before] & here).any():
            return None
        return np.where(allowed, 0.0, -np.inf), np.where(pairs, 0.0, -np.inf)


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
    steps: dict[tuple[int, bytes, bytes, bool], tuple[Array, Array]] = {}
    for table in tables:
        onward = alive.pop()
        key = id(table), states.tobytes(), onward.tobytes(), not alive
        if key not in steps:  # An automaton's positions soon repeat, and then share a table.
            targets = table[states]
            live = onward[targets]
            reached, numbers = np.unique(targets[live], return_inverse=True)
            steps[key] = reached, np.full(targets.shape, DEAD)
            steps[key][1][live] = numbers if alive else 0
        states, own = steps[key]
        moves.append(own)
    return Trellis(tuple(moves))
