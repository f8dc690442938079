"""Finite formulas, solved by PySAT."""

from __future__ import annotations

from collections.abc import Sequence

from reqlang_solvers.cnf import Encoder
from reqlang_solvers.formula import Choice, Formula
from reqlang_solvers.solver import Budget, GaveUp, Model
from reqlang_solvers.terms import Term


class SatSolver:
    def __init__(self, choices: Sequence[Choice], budget: Budget) -> None:
        from pysat.solvers import Glucose4  # The CaDiCaLs cannot be interrupted.

        self._budget = budget
        self._solver = Glucose4()
        self._encoder = Encoder(choices, self._solver.add_clause, budget.check)

    def solve(self, *formulas: Formula) -> Model | None:
        if not self._check([*map(self._encoder.literal, formulas)]):
            return None
        return dict(self._encoder.values(self._solver.get_model()).items())

    def core(self, formulas: Sequence[Formula]) -> list[Formula] | None:
        assumed = [*map(self._encoder.literal, formulas)]
        if self._check(assumed):
            return None
        return [formulas[at] for at in sorted(map(assumed.index, self._solver.get_core() or ()))]

    def _check(self, assumed: Sequence[int]) -> bool:
        solver = self._solver
        solver.clear_interrupt()
        verdict = self._budget.call(
            lambda: solver.solve_limited(list(dict.fromkeys(assumed)), expect_interrupt=True),
            solver.interrupt,
        )
        if verdict is None:
            raise GaveUp("the SAT solver was interrupted")
        return bool(verdict)

    def bounded_below(self, term: Term, formulas: Sequence[Formula]) -> bool:
        return True  # A term over choices has finitely many values.
