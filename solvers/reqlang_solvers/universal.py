"""Values of some variables for which a formula holds whatever the others are. It loads Z3."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress

import z3

from reqlang_solvers.forks import delaying_forks
from reqlang_solvers.formula import Formula
from reqlang_solvers.smt import Z3Solver
from reqlang_solvers.solver import Budget
from reqlang_solvers.terms import Variable
from reqlang_solvers.z3_terms import Expression, Translator

_EXPANSION_MS = 500


class UniversalSolver(Z3Solver):
    """Every question also asks that `claim` holds for all values of `bound`.

    In the question's own formulas, those variables are free like the rest.
    """

    @delaying_forks()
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
        self._expandable = bool(constants) and not self._translator.numbers
        self._solver = z3.Solver(ctx=self._context)
        self._solver.set("ctrl_c", False)

    def _switch(self, formula: Formula) -> Expression:
        return self._translator.translate(formula, self._budget.check)

    def _check(self, solver: z3.Solver, assumed: Sequence[Expression]) -> bool:
        if self._expandable:  # At once, or never, where each bound digit is tied to few others.
            self._expandable = False
            expand = z3.TryFor(z3.Then("simplify", "qe", ctx=self._context), _EXPANSION_MS)
            end = time.monotonic() + _EXPANSION_MS / 1000
            with suppress(z3.Z3Exception):
                expanded = expand(self._claim).as_expr()
                if time.monotonic() < end:  # What was cut short is not trusted.
                    self._claim = expanded
            self._budget.check()
        # Z3 has its complete methods for quantifiers only in a fresh solver with no assumptions.
        solver.reset()
        return self._check_once(solver, assumed)

    def _check_once(self, solver: z3.Solver, given: Sequence[Expression]) -> bool:
        return super()._check_once(solver, [self._claim, *given])
