"""The finite problem, solved by PySAT's RC2. Importing this loads PySAT."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from pysat.examples.rc2 import RC2Stratified
from pysat.formula import WCNF
from pysat.solvers import Solver

from reqlang_solvers.formula import Choice, Formula
from reqlang_solvers.maxsat.costs import Values
from reqlang_solvers.maxsat.search import maximise_with
from reqlang_solvers.objective import Factor, Optimum
from reqlang_solvers.sat import Encoder
from reqlang_solvers.solver import Budget, GaveUp

_SOLVER = "glucose4"  # The CaDiCaLs cannot be interrupted.
_QUICK = 30  # Most searches end within so many calls, and reading a model costs more than a call.


def maximise(
    formula: Formula,
    choices: Sequence[Choice],
    factors: Sequence[Factor],
    weights: Sequence[int] | None,
    budget: Budget,
) -> Optimum | None:
    """The best values for a formula that `sat.can_encode`, or `None` if it has no model.

    If time runs out, the best so far comes back unproved; with none yet, it raises `GaveUp`.
    """
    return maximise_with(_IncrementalSat, formula, choices, factors, weights, budget)


class _IncrementalSat(Encoder):
    def __init__(self, choices: Sequence[Choice], budget: Budget) -> None:
        self._solver = _Stoppable(budget)
        super().__init__(choices, self._solver.solver.add_clause, budget.check)

    def add_clause(self, literals: Sequence[int]) -> None:
        self._solver.add_clause(literals)

    def prefer(self, literals: Sequence[int]) -> None:
        self._solver.set_phases(literals)

    def solve(self, assumed: Sequence[int]) -> bool:
        return self._solver.solve_limited(assumed)

    def values(self) -> Values:
        return self.decode(self._solver.get_model() or [])

    def core(self) -> list[int]:
        return list(self._solver.get_core() or [])

    def interrupt(self) -> None:
        self._solver.interrupt()

    def keep_cheapest(self, penalties: Mapping[int, int], found: Callable[[], object]) -> None:
        if not penalties:
            return
        soft = WCNF()
        soft.soft = [[-literal] for literal in penalties]
        soft.wght = list(penalties.values())
        soft.nv = self.top
        rc2 = _Rc2(soft, found, self._solver.calls)
        own, rc2.oracle = rc2.oracle, self._solver  # The hard clauses are there already.
        try:
            if rc2.compute(expect_interrupt=True) is None:
                raise GaveUp("the MaxSAT solver was interrupted")
            # RC2 has rewritten the cost as the optimum plus these weights, so that the optimal
            # models are just those that pay none of them.
            for literal in rc2.wght:
                self.add_clause([literal])
            self.top = rc2.pool.top
        finally:
            rc2.oracle = own
            rc2.delete()


class _Stoppable(Solver):  # type: ignore[misc]
    """Every call can be interrupted, which RC2 asks for in only some of its own."""

    def __init__(self, budget: Budget) -> None:
        super().__init__(name=_SOLVER)
        self._budget = budget
        self.calls = 0

    def solve_limited(
        self, assumptions: Sequence[int] = (), expect_interrupt: bool = False
    ) -> bool:
        self._budget.check()
        self.calls += 1
        # Without `expect_interrupt` the call holds the GIL, and nothing can stop it.
        verdict = super().solve_limited(assumptions, expect_interrupt=True)
        if verdict is None:
            raise GaveUp("the SAT solver was interrupted")
        return bool(verdict)


class _Rc2(RC2Stratified):  # type: ignore[misc]
    """Calls `found` at the model that ends each stratum, which is the only good one on the way."""

    def __init__(self, soft: WCNF, found: Callable[[], object], first_call: int) -> None:
        super().__init__(soft, solver=_SOLVER, blo="full", exhaust=True)
        self._found, self._first_call = found, first_call

    def finish_level(self) -> None:
        if self.oracle.calls - self._first_call > _QUICK:
            self._found()
        super().finish_level()
