"""One incremental solver for any formula, and the formula that fixes a variable's value."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from reqlang_solvers import strings, terms
from reqlang_solvers.formula import Choice, Formula, Node, among, bottom_up, disjoin
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.sat import SatSolver
from reqlang_solvers.solver import Budget
from reqlang_solvers.terms import Exact, Point, Term, Variable

if TYPE_CHECKING:
    from reqlang_solvers.smt.solver import Z3Solver

ForAll: TypeAlias = tuple[Sequence[Variable], Formula]


class PointSolver:
    """PySAT while everything is finite, and otherwise Z3. Its models hold the reals too.

    With `always`, every model also makes its formula hold for all values of its variables.
    """

    def __init__(
        self, variables: Sequence[Variable], budget: Budget, always: ForAll | None = None
    ) -> None:
        self._always = always
        self._variables = variables
        self._budget = budget
        self._choices = [variable for variable in variables if isinstance(variable, Choice)]
        self._finite = len(self._choices) == len(variables) and always is None
        self._seen: set[Node] = set()

    @cached_property
    def _sat(self) -> SatSolver:
        return SatSolver(self._choices, self._budget)

    @cached_property
    def _z3(self) -> Z3Solver:
        from reqlang_solvers.smt.solver import UniversalSolver, Z3Solver

        if self._always is not None:
            return UniversalSolver(self._variables, *self._always, self._budget)
        return Z3Solver(self._variables, self._budget)

    def solve(self, *formulas: Formula) -> Point | None:
        """Values for which all the formulas hold, or `None` if there are none."""
        with self._budget.running():
            if not self._stays_finite(formulas):
                return self._z3.point(self._variables, *formulas)
            model = self._sat.solve(*formulas)
            return None if model is None else dict(model.items())

    def core(self, formulas: Sequence[Formula]) -> list[Formula] | None:
        """Some of the formulas that cannot all hold, or `None` if they all can."""
        with self._budget.running():
            return (self._sat if self._stays_finite(formulas) else self._z3).core(formulas)

    def _stays_finite(self, formulas: Sequence[Formula]) -> bool:
        for formula in formulas:
            if self._finite and formula not in self._seen:
                new = list(bottom_up(formula, self._seen))
                self._seen.update(new)
                self._finite = all(node.pseudo_boolean for node in new if isinstance(node, Term))
        return self._finite


def one_of(variable: Variable, values: Iterable[Exact]) -> Formula:
    if isinstance(variable, Choice):
        return among(variable, sum(1 << int(value) for value in values))
    if isinstance(variable, strings.String):
        texts = (strings.literal(strings.spelt(value)) for value in values)
        return disjoin(strings.equal(strings.read(variable), text) for text in texts)
    return disjoin(terms.equal(terms.term_of(variable), terms.linear(value)) for value in values)
