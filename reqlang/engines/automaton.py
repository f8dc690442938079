"""One sequence whose rules only relate neighbours: one automaton serves every length."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from reqlang.data.columns import Column, Ragged
from reqlang.engines.engine import Engine, Proposal, Proposals, Rows
from reqlang.engines.problem import Goal, Instance, Task
from reqlang.lowering.windows import window_automaton
from reqlang.scores.weights import Weights
from reqlang_solvers.arrays import joined_ranges
from reqlang_solvers.layered.automaton import Automaton
from reqlang_solvers.lazy import cached_property


class AutomatonEngine(Engine):
    @cached_property
    def automaton(self) -> Automaton | None:
        rules = self.problem.rule_file()
        if not self.problem.outputs:
            return None
        return window_automaton(self.problem.program, lambda: rules.column_evaluator)

    def accepts(self, task: Task) -> bool:
        return task != "list" and self.problem.is_finite(task) and self.automaton is not None

    def propose(self, instance: Instance, goal: Goal) -> Proposal | None:
        layout, weights = instance.weights(goal)
        if layout.joint:
            return None
        assert self.automaton is not None
        weights = np.zeros(layout.slots) if weights is None else weights
        start, lengths = np.zeros(1, dtype=np.int64), np.array(instance.lengths, dtype=np.int64)
        values, (feasible,) = self.automaton.best(weights, start, lengths, bool(layout.chained))
        if not feasible:
            return Proposal(None, key=instance.lengths)
        return Proposal(layout.read(values.tolist()))

    def propose_rows(self, rows: Rows) -> Iterator[Proposals]:
        assert self.automaton is not None
        if rows.task == "cheapest":
            return
        lengths = rows.lengths[0].astype(np.int64)
        [part] = self.problem.layout((0,), ()).parts
        if rows.task == "highest":
            assert isinstance(rows.scores, Weights)
            weights, starts = rows.scores.values, rows.scores.starts
            chained = bool(rows.scores.layout_of((0,)).chained)
        else:
            starts, chained = (np.cumsum(lengths) - lengths) * part.size, False
            weights = np.zeros(lengths.sum() * part.size)
            if rows.task == "nearest":
                answers = rows.answers[0].values
                assert isinstance(answers, Ragged)
                items = answers.items.take(joined_ranges(answers.starts, lengths))
                one = self.problem.layout((1,), ())  # Each position is weighed as a row of its own.
                weights = one.nearness(part.space.positions(items)[None]).reshape(-1)
        values, feasible = self.automaton.best(weights, starts, lengths, chained)
        best = Column(part.type, Ragged.packed(lengths, part.space.column(values)))
        found, lost = np.flatnonzero(feasible), np.flatnonzero(~feasible)
        yield Proposals(
            found, [best.take(found)], lost, keys=[(n,) for n in lengths[lost].tolist()]
        )
