"""Finite outputs by core-guided MaxSAT, for one x. Z3 stands in where the rules have no clauses."""

from __future__ import annotations

from reqlang.engines.engine import Proposal
from reqlang.engines.problem import Goal, Instance, Task
from reqlang.engines.residual import Residual, SolverEngine


class MaxSatEngine(SolverEngine):
    def accepts(self, task: Task) -> bool:
        return self.problem.is_finite(task)

    def propose(self, instance: Instance, goal: Goal) -> Proposal:
        layout, weights = instance.weights(goal)
        lowered = Residual.of(instance).over_choices()
        if lowered.clausal:
            from reqlang_solvers.maxsat.rc2 import maximise
        else:
            from reqlang_solvers.maxsat.with_z3 import maximise
        whole = None if weights is None else list(map(int, weights.tolist()))
        choices = self.problem.in_order(layout.choices)
        best = maximise(lowered.formula, choices, layout.factors, whole, instance.budget)
        if best is None:
            return Proposal(None)
        values = dict(zip(choices, best.values, strict=True))
        return Proposal(layout.read([values[choice] for choice in layout.choices]), best.proved)
