"""Running totals of oracle queries and solver calls."""

from __future__ import annotations

from threading import get_ident


class Queries:
    """`oracle` counts the pairs (x, y) that were evaluated, and `solver` the calls of a solver."""

    def __init__(self) -> None:
        # Each thread adds to its own pair, so there is no lock for a fork to catch held.
        self._by_thread: dict[int, list[int]] = {}

    @property
    def oracle(self) -> int:
        return sum(counts[0] for counts in self._by_thread.copy().values())

    @property
    def solver(self) -> int:
        return sum(counts[1] for counts in self._by_thread.copy().values())

    def of_this_thread(self) -> tuple[int, int]:
        """The oracle queries and the solver calls, without those of other threads."""
        oracle, solver = self._by_thread.get(get_ident(), (0, 0))
        return oracle, solver

    def add(self, oracle: int = 0, solver: int = 0) -> None:
        counts = self._by_thread.get(get_ident())
        if counts is None:
            counts = self._by_thread[get_ident()] = [0, 0]
        counts[0] += oracle
        counts[1] += solver

    def reset(self) -> None:
        self._by_thread = {}

    def __repr__(self) -> str:
        return f"Queries(oracle={self.oracle}, solver={self.solver})"
