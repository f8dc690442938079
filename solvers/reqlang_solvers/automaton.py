"""Sequences of any length that a finite automaton accepts, and the best of them for many rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reqlang_solvers.diagram.layers import DEAD, Array, Mask


@dataclass(frozen=True, eq=False)
class Automaton:
    """It starts in state 0, to which nothing leads. Every other state knows its last value."""

    moves: Array  # (states, values): the next state, or DEAD.
    accepts: Mask
    last: Array

    @classmethod
    def free(cls, values: int) -> Automaton:
        """It accepts every sequence."""
        moves = np.tile(np.arange(1, values + 1), (values + 1, 1))
        return cls(moves, np.ones(values + 1, dtype=bool), np.arange(-1, values))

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
        """Each row's best values, one row after another, and which rows have any."""
        size, firsts = self.moves.shape[1], np.cumsum(lengths) - lengths
        values, feasible = np.zeros(lengths.sum(), np.int64), np.zeros(len(lengths), dtype=bool)
        parts = {n: np.flatnonzero(lengths == n) for n in np.unique(lengths).tolist()}
        groups = []
        for n, rows in parts.items():
            own = weights[np.arange((n + size * chained) * size)[:, None] + starts[rows]]
            own = own.reshape(-1, size, len(rows))
            groups.append((own[:n], own[n:] if chained else None))
        for (n, rows), found in zip(parts.items(), self._best(groups), strict=True):
            values[np.arange(n)[:, None] + firsts[rows]], feasible[rows] = found
        return values, feasible

    def _best(self, groups: Sequence[tuple[Array, Array | None]]) -> list[tuple[Array, Mask]]:
        """For each group its best values (length, rows), and which rows have any.

        A group is weights (length, values, rows), with transitions (values, values, rows) in all
        groups or in none. Ties go to the smallest sequence. One sweep serves all the lengths.
        """
        if not groups:
            return []
        order = sorted(range(len(groups)), key=lambda at: -len(groups[at][0]))
        widths = [groups[at][0].shape[2] for at in order]
        lengths = np.repeat([len(groups[at][0]) for at in order], widths)
        # The rows are aligned at their ends, longest first, so each step takes the first few.
        counts = np.searchsorted(-lengths, -np.arange(lengths.max(initial=0)))
        starts = np.cumsum(counts) - counts
        gains = np.empty((self.moves.shape[1], counts.sum()))
        places, first = [], 0
        for at, width in zip(order, widths, strict=True):
            weights = groups[at][0]
            places.append(starts[: len(weights)][::-1, None] + np.arange(first, first + width))
            gains[:, places[-1]] = weights.swapaxes(0, 1)
            first += width
        links = None
        if tables := [table for at in order if (table := groups[at][1]) is not None]:
            links = np.concatenate(tables, axis=2)[self.last]
            links[0] = 0
        steps = list(zip(starts.tolist(), counts.tolist(), strict=True))
        values, feasible = self._sweep(gains, links, steps, len(lengths))
        parts = np.split(feasible, np.cumsum(widths)[:-1])
        found = {at: (values[p], ok) for at, p, ok in zip(order, places, parts, strict=True)}
        return [found[at] for at in range(len(groups))]

    def _sweep(
        self, gains: Array, links: Array | None, steps: list[tuple[int, int]], rows: int
    ) -> tuple[Array, Mask]:
        onward = np.full((len(self.moves) + 1, rows), -np.inf)
        onward[:-1][self.accepts] = 0
        choices = np.empty((len(self.moves), gains.shape[1]), np.min_scalar_type(len(gains)))
        for start, count in steps:
            totals = onward[:, :count].take(self.moves, axis=0)
            totals += gains[:, start : start + count]
            if links is not None:
                totals += links[:, :, :count]
            choices[:, start : start + count] = totals.argmax(axis=1)
            np.maximum.reduce(totals, axis=1, out=onward[:-1, :count])
        values = np.empty(gains.shape[1], dtype=np.int32)
        states, cells = np.zeros(rows, dtype=np.intp), np.arange(gains.shape[1])
        for start, count in reversed(steps):  # An infeasible row wanders harmlessly.
            here = states[:count]
            values[start : start + count] = chosen = choices[here, cells[start : start + count]]
            here[:] = self.moves[here, chosen]
        return values, onward[0] > -np.inf
