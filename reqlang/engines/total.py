"""A few amounts within bounds that must meet one total. The cheapest to move go first."""

from __future__ import annotations

import math
from contextlib import suppress
from fractions import Fraction

from reqlang.engines.engine import Engine, Proposal
from reqlang.engines.nearest import Nearest
from reqlang.engines.problem import Goal, Instance, Problem, Task
from reqlang.engines.residual import Residual
from reqlang.errors import UnsupportedError
from reqlang.language.floats import Doubles
from reqlang.language.types import NumberType, SeqType, is_int, item_of
from reqlang_solvers.totals import nearest_with_total

# With more, a linear program is made sooner than a formula.
_FEW_NUMBERS, _FEW_TERMS, _FEW_ITEMS = 8, 500, 64
_MAX_MISSES = 4  # If so many x are of another form before any is of this one, it stops trying.


class TotalEngine(Engine):
    """It passes on every x that is infeasible, or whose rules are of another form."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._tries_left: float = _MAX_MISSES

    def accepts(self, task: Task) -> bool:
        problem, kinds = self.problem, [item_of(output.type) for output in self.problem.outputs]
        return (
            task in ("nearest", "cheapest")
            and all(
                is_int(k) or (isinstance(k, NumberType) and k.places is not None) for k in kinds
            )
            and all(cost.measure == "absolute" for cost in problem.costs)
            and not problem.program.tables
            and sum(rule.condition.size for rule in problem.program.rules) <= _FEW_TERMS
        )

    def propose(self, instance: Instance, goal: Goal) -> Proposal | None:
        assert isinstance(goal, Nearest)
        if self._tries_left <= 0 or sum(instance.lengths) + len(goal.y) > _FEW_NUMBERS + 1:
            return None
        if any(
            len(v) > _FEW_ITEMS for v in instance.x if isinstance(v, tuple | frozenset | Doubles)
        ):
            return None
        start, weights = [], []
        for at, output in enumerate(self.problem.outputs):
            scale, items = item_of(output.type).scale, goal.y[at]
            start += [n * scale for n in (items if isinstance(output.type, SeqType) else [items])]
            weights += [Fraction(weight, scale) for weight in goal.price(at).weights]
        if not all(weights) or any(number.denominator > 1 for number in start):
            return None
        self._tries_left -= 1
        with suppress(UnsupportedError):
            lowered = Residual(instance).over_numbers()
            numbers = lowered.unknowns.variables
            point = nearest_with_total(lowered.formula, numbers, list(map(int, start)), weights)
            if point is not None:
                self._tries_left = math.inf
                instance.budget.calls += 1
                return Proposal(lowered.unknowns.read(point))
        return None
