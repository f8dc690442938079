"""What an engine is asked, and what it answers. Ties always go to the smallest y."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from reqlang.data.columns import Array, Column, Mask, Ragged
from reqlang.engines.nearest import Nearest
from reqlang.engines.problem import Goal, Instance, Problem, Task
from reqlang.evaluate.constraint import Block, Y
from reqlang.evaluate.prices import Pricing
from reqlang.language.types import SeqType
from reqlang.scores.layout import Layout
from reqlang.scores.weights import Weights, same_lengths
from reqlang_solvers.solver import Budget


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a block, all with the same task. Each array follows `index`."""

    block: Block
    index: Array  # Ascending.
    task: Task
    budget: Budget  # Never spent itself: each x gets a copy.
    answers: list[Column]  # The model's. They give the lengths, and `nearest` its start.
    scores: Weights | Array | None = None  # An (n, K) array for one label.
    asked: Mask | None = None  # Where the answer has been evaluated.
    holds: Sequence[Mask] | Mask = ()  # Each rule's verdicts on those answers, for the whole block.
    pricing: Pricing | None = None  # For `cheapest`.

    def __len__(self) -> int:
        return len(self.index)

    def take(self, places: Array) -> Rows:
        if len(places) == len(self):
            return self
        return replace(
            self,
            index=self.index[places],
            answers=[column.take(places) for column in self.answers],
            scores=None if self.scores is None else self.scores[places],
            asked=None if self.asked is None else self.asked[places],
        )

    @property
    def lengths(self) -> list[Array]:
        if isinstance(self.scores, Weights):
            return self.scores.lengths
        sequences = (own.values for own in self.answers if isinstance(own.type, SeqType))
        return [values.lengths for values in sequences if isinstance(values, Ragged)]

    def by_layout(self, problem: Problem, cells: int) -> Iterator[tuple[Layout, Array]]:
        """The places of rows that share a layout, in parts whose weights fit `cells`."""
        for lengths, places in same_lengths(self.lengths, len(self)):
            if self.task == "highest" and isinstance(self.scores, Weights):
                layout = self.scores.layout_of(lengths)
            else:
                layout = problem.layout(lengths, ())
            step = max(1, cells // max(layout.slots, 1))
            for start in range(0, len(places), step):
                yield layout, places[start : start + step]

    def weights(self, layout: Layout, places: Array) -> Array | None:
        """As `Instance.weights`, with a line for each of these places."""
        if self.task == "highest":
            assert isinstance(self.scores, Weights)
            return self.scores.table(places, layout.slots)
        if self.task == "minimum":
            return None
        answers = [column.take(places) for column in self.answers]
        if self.task == "cheapest":
            assert self.pricing is not None
            ys = zip(self.index[places].tolist(), zip(*answers, strict=True), strict=True)
            goals = (Nearest(y, self.pricing.prices(self.block.x(at), y)) for at, y in ys)
            return np.array([goal.weights(layout) for goal in goals])
        return layout.nearness(layout.encode(answers, len(places)))


class Proposal(NamedTuple):
    """An engine's best y for one x, which the evaluator has yet to confirm. `None` if none exists.

    An engine that finds no y may know the `conflict`. Otherwise it may give a `key`, which is the
    same for every x that leaves the same rules, so that their conflict is searched for once.
    """

    y: Y | None
    optimal: bool = True  # False if the time ran out before the search ended.
    conflict: tuple[str, ...] | None = None
    key: Hashable = None
    gap: float | None = None  # If it is not optimal: by how much, at most, in weights or cost.


class Proposals(NamedTuple):
    """The same for some of an engine's `Rows`, each known by its place there."""

    places: Array
    columns: list[Column]  # For each output.
    infeasible: Array = np.zeros(0, dtype=np.intp)
    conflicts: Mask | None = None  # (rule, infeasible row)
    keys: Sequence[Hashable] = ()
    evaluated: bool = False  # Whether the evaluator itself found them.
    solver_calls: int = 0


class Engine(Protocol):
    """One way to search. It only proposes, and may raise `GaveUp` when the time runs out.

    An engine that lacks one of these ways, or cannot take an x, leaves it to the next one.
    """

    problem: Problem

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def accepts(self, task: Task) -> bool:
        """Decide from the problem's structure, without trying to solve it."""

    def propose(self, instance: Instance, goal: Goal) -> Proposal | None:
        """The best y for one x."""
        return None

    def propose_rows(self, rows: Rows) -> Iterator[Proposals]:
        """The best y for those rows that can be solved together. The rest go to `propose`."""
        return iter(())

    def count(self, instance: Instance) -> int | None:
        """How many y are feasible."""
        return None

    def ascending(self, instance: Instance, limit: int) -> list[Y] | None:
        """The smallest `limit` feasible y."""
        return None
