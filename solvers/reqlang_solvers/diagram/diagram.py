"""A compiled problem, and the choice of the quickest sweep for each question."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat

import numpy as np

from reqlang_solvers.diagram.layers import Array, Chain, Mask
from reqlang_solvers.diagram.paths import ascending_paths, count_paths
from reqlang_solvers.diagram.steps import Steps
from reqlang_solvers.diagram.sweep import by_layers, chunks, own_gain
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.objective import Factor

_MOST_STEPS = 400_000
_LAYER_COST = 150  # NumPy's overhead for one layer, in steps of plain Python.
_MANY_ROWS = 400  # From here, a NumPy call for each step beats a few for each layer.
_CHUNK = 4096
_CHUNK_CELLS = 1 << 24


class Diagram:
    """Independent `chains`, and the `free` choices with their factors. Threads may share it."""

    def __init__(
        self,
        sizes: Sequence[int],
        chains: Sequence[Chain] | None,
        free: Mapping[int, Sequence[Factor]],
    ) -> None:
        self.sizes = sizes
        self.satisfiable = chains is not None  # For some evidence.
        self.chains = [chain for chain in chains or () if chain.layers]
        self.free = free
        self.nodes = sum(chain.nodes for chain in self.chains)
        self._dtype = np.min_scalar_type(-max([1, *sizes]))
        free_values = sum(sizes[position] for position in free if free[position])
        self._work = sum(chain.edges for chain in self.chains) + 4 * free_values
        self._layers = sum(len(chain.layers) for chain in self.chains)
        self._steps: dict[Chain, Steps | None] = {}

    def _steps_of(self, chain: Chain) -> Steps | None:
        if chain not in self._steps:
            plain = all(layer.classes is None for layer in chain.chosen)
            self._steps[chain] = Steps(chain) if plain and chain.edges <= _MOST_STEPS else None
        return self._steps[chain]

    def best(self, weights: Array | None, given: Array | None, rows: int) -> tuple[Array, Mask]:
        """The best values (choices, rows), and which rows are feasible. The others hold zeros.

        `weights` is (rows, slots), or `None` for the minimum. `given` is (rows, evidence).
        """
        weights, given = (None if it is None else it.T.copy() for it in (weights, given))
        return self._best(weights, given, rows)

    def _best(self, weights: Array | None, given: Array | None, rows: int) -> tuple[Array, Mask]:
        values = np.zeros((len(self.sizes), rows), dtype=self._dtype)
        feasible = np.full(rows, self.satisfiable)
        if given is None or not len(given):
            given = np.zeros((0, rows), dtype=np.uint8)
            if weights is None and rows > 1:
                one, possible = self.best(None, None, 1)
                return one.repeat(rows, axis=1), possible.repeat(rows)
        elif given.dtype == bool:
            given = given.view(np.uint8)
        if not rows:
            return values, feasible
        if rows * self._work <= 2 * _LAYER_COST * self._layers and self._by_hand:
            columns = repeat(None) if weights is None else weights.T.tolist()
            for row, (own, facts) in enumerate(zip(columns, given.T.tolist(), strict=False)):
                found = self._best_one(own, facts)
                values[:, row], feasible[row] = found or 0, found is not None
            return values, feasible
        for chain in self.chains:
            feasible &= self._sweep(chain, weights, given, values)
        if weights is not None:
            self._choose_freely(weights, values)
        if not feasible.all():
            values *= feasible
        return values, feasible

    def _sweep(self, chain: Chain, weights: Array | None, given: Array, values: Array) -> Mask:
        rows = values.shape[1]
        most = min(_CHUNK, _CHUNK_CELLS // chain.edges)
        steps = self._steps_of(chain) if min(rows, most) >= _MANY_ROWS else None
        if steps is None:
            return by_layers(chain, weights, given, values)
        feasible, tied = np.empty((2, rows), dtype=bool)
        for part in chunks(rows, most):
            some = None if weights is None else weights[:, part]
            feasible[part], tied[part] = steps.many(some, given[:, part], values[:, part])
        again = np.flatnonzero(tied)
        for part in chunks(len(again), most):
            picked = again[part]
            some = None if weights is None else weights.take(picked, axis=1)
            settled = values.take(picked, axis=1)
            by_layers(chain, some, given.take(picked, axis=1), settled)
            values[:, picked] = settled
        return feasible

    @cached_property
    def _alike(self) -> list[tuple[int, Array, list[tuple[int, Array]]]]:
        """Free choices of one shape: the size, the positions, and each factor's skip and starts."""
        shapes = defaultdict(list)
        for position, factors in self.free.items():
            if factors:
                shapes[self.sizes[position], *(f.skipped for f in factors)].append(position)
        return [
            (
                size,
                np.array(positions),
                [
                    (skipped, np.array([self.free[p][index].start for p in positions]))
                    for index, skipped in enumerate(skips)
                ],
            )
            for (size, *skips), positions in shapes.items()
        ]

    def _choose_freely(self, weights: Array, values: Array) -> None:
        rows = values.shape[1]
        for size, positions, factors in self._alike:
            for part in chunks(rows, _CHUNK_CELLS // 16 // (size * len(positions))):
                some = weights[:, part]
                if len(positions) == 1:
                    gain = own_gain(self.free[int(positions[0])], size, some)
                    assert gain is not None
                    gains = gain[:, None]
                else:
                    gains = np.zeros((size, len(positions), some.shape[1]))
                    for skipped, starts in factors:
                        gains[skipped:] += some[np.arange(size - skipped)[:, None] + starts]
                values[positions, part] = gains[1] > gains[0] if size == 2 else gains.argmax(axis=0)

    def best_one(self, weights: Array | None, given: Sequence[int]) -> Array | None:
        """As `best`, for one row. `None` if it is infeasible."""
        values = self._best_one(None if weights is None else weights.tolist(), given)
        return None if values is None else np.array(values, dtype=self._dtype)

    def _best_one(self, weights: list[float] | None, given: Sequence[int]) -> list[int] | None:
        if not self._by_hand:
            column = None if weights is None else np.array(weights, dtype=np.float64)[:, None]
            found, feasible = self._best(column, np.array(given, dtype=np.intp)[:, None], 1)
            return found[:, 0].tolist() if feasible[0] else None
        values = [0] * len(self.sizes)
        for steps in self._by_hand[0]:
            if not steps.one(weights, given, values):
                return None
        if weights:
            for position, slots in self._by_hand[1]:
                gains = [sum([weights[slot] for slot in each]) for each in slots]
                values[position] = gains.index(max(gains))
        return values

    @cached_property
    def _by_hand(self) -> tuple[list[Steps], list[tuple[int, list[list[int]]]]] | None:
        """Each chain's steps and each free value's slots, if plain Python is quicker for a row."""
        if not self.satisfiable or self._work > min(_LAYER_COST * (self._layers + 2), _MOST_STEPS):
            return None
        steps = [found for chain in self.chains if (found := self._steps_of(chain))]
        if len(steps) < len(self.chains):
            return None
        return steps, [
            (
                position,
                [
                    [slot for factor in factors if (slot := factor.slot(value)) is not None]
                    for value in range(self.sizes[position])
                ],
            )
            for position, factors in self.free.items()
            if factors
        ]

    def count(self, given: Sequence[int]) -> int:
        """How many assignments are feasible."""
        bound = math.prod(count_paths(chain, given) for chain in self.chains)
        return self.satisfiable * bound * math.prod(self.sizes[position] for position in self.free)

    def ascending(self, given: Sequence[int]) -> Iterator[list[int]]:
        """The feasible assignments, smallest first."""
        return ascending_paths(self.chains, self.sizes, given) if self.satisfiable else iter(())
