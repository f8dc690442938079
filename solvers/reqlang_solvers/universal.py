"""Values of some variables for which a formula holds whatever the others are. It loads Z3."""

from __future__ import annotations

from collections.abc import Sequence

import z3

from reqlang_solvers.formula import Formula
from reqlang_solvers.smt import Z3Solver
from reqlang_solvers.solver import Budget
from reqlang_solvers.terms import Variable
from reqlang_solvers.z3_terms import Expression, Translator


class UniversalSolver(Z3Solver):
    """Every question also asks that `claim` holds for all values of `bound`.

    In the question's own formulas, those variables are free like the rest.
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        bound: Sequence[Variable],
        claim: Formula,
        budget: Budget,
    ) -> None:
        super().__init__(variables, budget)
        inner = Translator(bound, self._context)  # It names its constants as the other does.
        constants = [*inner.numbers.values(), *(d for ds in inner.digits.values() for d in ds)]
        body = self._translator.translate(claim, budget.check)
        body = z3.Implies(z3.And(*inner.domains, self._context), body)
        self._claim = z3.ForAll(constants, body) if constants else body
        self._solver = z3.Solver(ctx=self._context)
        self._solver.set("ctrl_c", False)

    def _switch(self, formula: Formula) -> Expression:
        return self._translator.translate(formula, self._budget.check)

    def _check(self, solver: z3.Solver, assumed: Sequence[Expression]) -> bool:
        # Z3 has its complete methods for quantifiers only in a fresh solver with no assumptions.
        solver.reset()
        solver.add(*self._translator.domains, self._claim, *assumed)
        return super()._check(solver, [])
