"""One label or int by bisection: plain satisfiability calls narrow its cost, and then its value."""

from __future__ import annotations

import numpy as np

from reqlang.data.columns import Array
from reqlang.engines.engine import Proposal
from reqlang.engines.problem import Goal, Instance, Task
from reqlang.engines.residual import LoweredFormula, Residual, SolverEngine
from reqlang.errors import UnsupportedError
from reqlang.language.types import NumberType, Type
from reqlang.scores.layout import MAX_CHOICE
from reqlang.scores.weights import Highest
from reqlang_solvers.descent import Descent, Objective, at_least, fixed, up_to
from reqlang_solvers.formula import TRUE, Among, Choice, Formula, among, both, conjuncts
from reqlang_solvers.masks import pack, unpack
from reqlang_solvers.points import in_range
from reqlang_solvers.solver import GaveUp
from reqlang_solvers.terms import Variable


class BisectionEngine(SolverEngine):
    def accepts(self, task: Task) -> bool:
        return self.problem.is_one_value

    def propose(self, instance: Instance, goal: Goal) -> Proposal:
        residual = Residual.of(instance)
        lowered = residual.over_choices() if isinstance(goal, Highest) else residual.lowered()
        [variable], cost = lowered.unknowns.variables, _cost(goal, lowered)
        with lowered.solving("no y is smallest: {} can be as low as one likes"):
            if (model := lowered.solver.solve(lowered.formula)) is None:
                return Proposal(None)
            descent, optimal = Descent(lowered.solver, [lowered.formula], model), True
            try:
                if cost is not None:
                    descent.minimise(cost)
                descent.lower(variable)
            except GaveUp:
                optimal = False
        return Proposal(lowered.unknowns.read([descent.model[variable]]), optimal)


def _cost(goal: Goal, lowered: LoweredFormula) -> Objective | None:
    [output], [variable] = lowered.unknowns.values, lowered.unknowns.variables
    if not isinstance(goal, Highest):
        return None if goal is None else _distance(variable, output.type, goal.y[0])
    if isinstance(variable, Choice):
        return _rank(variable, np.asarray(goal.weights), lowered.formula)
    raise UnsupportedError(
        f"a solver takes scores for at most {MAX_CHOICE:,} values, "
        f"and {lowered.unknowns.name(variable)} has more"
    )


def _distance(variable: Variable, kind: Type, y: int) -> Objective:
    if not isinstance(kind, NumberType):
        same = fixed(variable, int(y))
        return Objective(lambda model: int(model[variable] != y), lambda k: TRUE if k else same, 0)
    target = y - int(kind.low or 0) if isinstance(variable, Choice) else y
    # From outside the range, the order of distances is the same as from its nearer end.
    target = int(in_range(variable, target))
    return Objective(
        lambda model: abs(model[variable] - target),
        lambda k: both(at_least(variable, target - k), up_to(variable, target + k)),
        0,
    )


def _rank(choice: Choice, scores: Array, formula: Formula) -> Objective:
    """How many distinct scores are higher. Ranks keep any scores exactly as they compare."""
    allowed = choice.everything
    for part in conjuncts(formula):
        if isinstance(part, Among):
            allowed &= part.mask  # Leaving out the rest keeps each probe's mask small.
    contenders = unpack(allowed, choice.size)
    distinct, places = np.unique(scores[contenders], return_inverse=True)
    ranks = np.full(choice.size, len(distinct))
    ranks[contenders] = len(distinct) - 1 - places
    return Objective(
        lambda model: int(ranks[model[choice]]),
        lambda k: among(choice, pack(ranks <= k)),
        0,
        likely_low=True,
    )
