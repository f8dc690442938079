"""One x before an engine, whose every proposal the evaluator judges."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

import numpy as np

from reqlang.core import brute_force, conflicts
from reqlang.core.blocks import Block
from reqlang.core.oracle import Oracle, Verdicts, Y
from reqlang.core.results import UNDECIDED, Repair
from reqlang.data.columns import Array, Column, Mask
from reqlang.errors import UnsupportedError
from reqlang.language.types import Value, describe
from reqlang.search import weights
from reqlang.search.goals import Goal, Nearest, Undecided
from reqlang.search.layout import Layout
from reqlang.search.searcher import goal_weights
from reqlang.wording import named


class Search:
    """The engines see only the outputs that may change. The rest stay as in `answer`."""

    def __init__(
        self,
        oracle: Oracle,
        x: Sequence[Value],
        known: dict[Y, Verdicts],
        lengths: tuple[int, ...],
        answer: Y | None,
        spent: float = 0,
    ) -> None:
        if oracle.unalterable and answer is None:
            output = oracle.program.outputs[oracle.unalterable[0]]
            raise UnsupportedError(
                f"there is no search for {named(output.name)}, which is {describe(output.type)}; "
                "pass `candidates` to `verify`"
            )
        self._oracle, self._x, self._known, self._lengths = oracle, x, known, lengths
        self._fixed = {at: answer[at] for at in oracle.unalterable} if answer else {}
        searcher = oracle.searcher
        self._lists = oracle.engine == "enumerate" or not searcher.program.outputs
        self.question = searcher.about([*x, *self._fixed.values()], lengths, spent)
        self.queries = 0

    def repair(self, goal: Goal) -> Repair:
        if isinstance(goal, Nearest):
            goal = Nearest(self._searched(goal.y))
        repair = self._try_all(goal) if self._lists else self._solve(goal)
        # Another text might have a feasible y, so x is not known to be infeasible.
        return (
            Repair(None, "no_candidate")
            if self._fixed and repair.reason == "infeasible"
            else repair
        )

    def feasible(self, limit: int) -> list[Y]:
        if self._lists:
            layout, values, holds = self._everything()
            return [layout.read(y) for y in values[:, holds.all(axis=0)][:, :limit].T.tolist()]
        found = self.question.feasible(limit)
        if not all(map(self._holds, found)):
            raise UnsupportedError("the solver listed an output that breaks the rules")
        return found

    def count(self) -> int:
        if self._lists:
            return int(np.count_nonzero(self._everything()[2].all(axis=0)))
        return self.question.count()

    def _holds(self, y: Y) -> bool:
        if y not in self._known:
            self.queries += 1
            self._known[y] = self._oracle.ask(self._x, y)
        return all(self._known[y])

    def _searched(self, y: Y) -> Y:
        return tuple([value for at, value in enumerate(y) if at not in self._fixed])

    def _whole(self, searched: Y) -> Y:
        y = list(searched)
        for at, value in self._fixed.items():
            y.insert(at, value)
        return tuple(y)

    def _solve(self, goal: Goal) -> Repair:
        proposal = self.question.best(goal)
        if proposal.y is not None and self._holds(y := self._whole(proposal.y)):
            return Repair(y, optimal=proposal.optimal)
        if proposal.status != "infeasible":
            return UNDECIDED
        rules = () if self._fixed else self._oracle.program.rules
        needed = conflicts.from_solver(rules, self.question.satisfiable)
        return Repair(None, "infeasible", tuple(rule.name for rule in needed))

    def _try_all(self, goal: Goal) -> Repair:
        try:
            layout, values, holds = self._everything(goal)
        except Undecided:
            return UNDECIDED
        values = values[:, holds.all(axis=0)]
        if not values.shape[1]:
            needed = conflicts.from_verdicts(holds[:, None, :])[:, 0]
            return Repair(None, "infeasible", tuple(compress(self._oracle.names, needed)))
        merits = goal_weights(goal, layout)
        best = 0 if merits is None else weights.totals(layout, merits, values).argmax()
        return Repair(self._whole(layout.read(values[:, best].tolist())))

    def _everything(self, goal: Goal | None = None) -> tuple[Layout, Array, Mask]:
        oracle, outputs = self._oracle, self._oracle.program.outputs
        oracle.searcher.is_finite()
        layout = oracle.searcher.layout_for(goal, self._lengths)
        values = brute_force.every_y(layout, len(oracle.names))
        block = Block.of_one(oracle, self._x)
        known = {self._searched(y): verdicts for y, verdicts in self._known.items()}
        fixed = {outputs[at]: Column.of(outputs[at].type, [v]) for at, v in self._fixed.items()}
        seconds = self.question.seconds_left
        try:
            holds = brute_force.verdicts(block, layout, values, known, fixed, seconds)
            return layout, values, holds
        finally:
            self.queries += int(block.queries[0])
