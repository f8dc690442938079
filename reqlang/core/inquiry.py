"""Everything that one call asks about one x."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np

from reqlang.core import conflicts, enumeration
from reqlang.core.blocks import Block
from reqlang.core.enumeration import FEW, Merit, Tried
from reqlang.core.oracle import Judge, Oracle, Verdicts, Y
from reqlang.core.results import Repair
from reqlang.core.searching import Search
from reqlang.data.labels import LabelSpace
from reqlang.search.goals import Goal, Highest, Nearest


class Inquiry:
    """Remembers each verdict, so that no pair is evaluated twice."""

    __slots__ = ("judge", "known", "queries", "solver_calls", "spent", "x")

    def __init__(self, judge: Judge, x: Any, spent: float = 0) -> None:
        self.judge = judge
        self.x = x
        self.spent = spent  # Seconds of the timeout that went on finding the model's answer.
        self.known: dict[Y, Verdicts] = {}
        self.queries = 0
        self.solver_calls = 0

    def verdicts(self, y: Y) -> Verdicts:
        found = self.known.get(y)
        if found is None:
            self.queries += 1
            found = self.known[y] = self.judge.ask(self.x, y)
        return found

    def holds(self, y: Y) -> bool:
        return all(self.verdicts(y))

    def repair(self, goal: Goal, lengths: tuple[int, ...] = (), answer: Y | None = None) -> Repair:
        """`answer` is the model's, whose text and dates stay as they are."""
        judge, space = self.judge, self.judge.labels
        if space is not None and judge.lists(scored=isinstance(goal, Highest)):
            enumeration.listable(space, 'the engine "enumerate"')
            if space.size <= FEW or not isinstance(judge, Oracle):
                return self._try_in_order(space, _order(space, goal))
            return self._try_all(judge, space, goal)
        with self._search(lengths, answer) as search:
            return search.repair(goal)

    def feasible(self, lengths: tuple[int, ...], limit: int | None, most: int) -> list[Y] | None:
        """The smallest `limit` of them. With no limit, `None` if there are more than `most`."""
        space = self.judge.labels
        if space is None or not self.judge.lists():
            with self._search(lengths) as search:
                if limit is None and search.count() > most:
                    return None
                return search.feasible(most if limit is None else limit)
        positions = self._positions(space, most + 1 if limit is None else limit)
        if limit is None and len(positions) > most:
            return None
        return [(space.value(position),) for position in positions]

    def count(self, lengths: tuple[int, ...]) -> int:
        space = self.judge.labels
        if space is not None and self.judge.lists():
            return len(self._positions(space, space.size))
        with self._search(lengths) as search:
            return search.count()

    @contextmanager
    def _search(self, lengths: tuple[int, ...], answer: Y | None = None) -> Iterator[Search]:
        assert isinstance(self.judge, Oracle)
        search = Search(self.judge, self.x, self.known, lengths, answer, self.spent)
        try:
            yield search
        finally:
            self.queries += search.queries
            self.solver_calls += search.question.solver_calls
            self.judge.queries.add(solver=search.question.solver_calls)

    def _try_in_order(self, space: LabelSpace, order: Iterable[int]) -> Repair:
        for position in order:
            y = (space.value(position),)
            if self.holds(y):
                return Repair(y)
        holds = np.array(list(self.known.values()), dtype=bool)
        holds = holds.reshape(space.size, len(self.judge.names))
        return self._infeasible(conflicts.from_verdicts(holds.T[:, None, :]))

    def _try_all(self, oracle: Oracle, space: LabelSpace, goal: Goal) -> Repair:
        merit = Merit()
        if isinstance(goal, Highest):
            merit = Merit(scores=np.asarray(goal.scores[0])[None])
        elif isinstance(goal, Nearest) and space.is_number:
            merit = Merit(centre=np.array([min(max(goal.y[0] - space.first, 0), space.size - 1)]))
        block, tried = self._block(oracle, space)
        ((_, best, conflict),) = enumeration.best_labels(block, tried, merit)
        self.queries += int(block.queries[0])
        return Repair((space.value(int(best[0])),)) if best[0] >= 0 else self._infeasible(conflict)

    def _positions(self, space: LabelSpace, limit: int) -> list[int]:
        """The first feasible labels."""
        if space.size <= FEW or not isinstance(self.judge, Oracle):
            found = (at for at in range(space.size) if self.holds((space.value(at),)))
            return [position for _, position in zip(range(limit), found, strict=False)]
        block, tried = self._block(self.judge, space)
        ((_, holds),) = enumeration.verdicts(block, tried)
        self.queries += int(block.queries[0])
        positions: list[int] = np.flatnonzero(holds.all(axis=0))[:limit].tolist()
        return positions

    def _block(self, oracle: Oracle, space: LabelSpace) -> tuple[Block, Tried]:
        block = Block.of_one(oracle, self.x)
        tried = Tried.nothing(block, np.arange(1))
        for (value,), verdicts in self.known.items():  # The model's answer, at most.
            tried.label[0] = value - space.first
            tried.holds[:, 0] = np.array(verdicts, dtype=bool)
        return block, tried

    def _infeasible(self, needed: Any) -> Repair:
        return Repair(None, "infeasible", tuple(compress(self.judge.names, needed[:, 0])))


def _order(space: LabelSpace, goal: Goal) -> Sequence[int]:
    positions = range(space.size)
    if isinstance(goal, Highest):
        return sorted(positions, key=goal.scores[0].__getitem__, reverse=True)
    if isinstance(goal, Nearest) and space.is_number:
        return sorted(positions, key=lambda position: abs(space.first + position - goal.y[0]))
    return positions
