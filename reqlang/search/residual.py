"""What is left of the rules for one x, put to Z3 or to a SAT solver."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from reqlang.errors import UnsupportedError
from reqlang.language.program import Node, Rule
from reqlang.language.types import Value
from reqlang.search.costs import cost_of
from reqlang.search.goals import Goal, Highest, Proposal, Undecided
from reqlang.search.knowns import Knowns
from reqlang.search.layout import Layout
from reqlang.search.lowering import Scope, refusal
from reqlang.search.symbolic import Fixed
from reqlang.search.unknowns import MAX_LISTED, Unknowns
from reqlang_solvers import listing
from reqlang_solvers.cnf import can_encode
from reqlang_solvers.descent import Descent, Unbounded
from reqlang_solvers.formula import Choice, Formula, conjoin
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.objective import Optimum
from reqlang_solvers.sat import SatSolver
from reqlang_solvers.solver import Budget, GaveUp, Solver
from reqlang_solvers.terms import Number


@dataclass(frozen=True)
class _Problem:
    unknowns: Unknowns
    rules: dict[Rule, Formula]  # Where each is true.
    formula: Formula
    clausal: bool  # Whether it goes to the SAT solver.
    budget: Budget

    @cached_property
    def solver(self) -> Solver:
        variables = self.unknowns.variables
        if self.clausal:
            return SatSolver([v for v in variables if isinstance(v, Choice)], self.budget)
        from reqlang_solvers.smt import Z3Solver

        return Z3Solver(variables, self.budget)


class Residual:
    """With no `solver` named, it is the SAT solver wherever that can take the rules."""

    def __init__(
        self,
        knowns: Knowns,
        x: Sequence[Value],
        lengths: tuple[int, ...],
        solver: Literal["sat", "z3"] | None,
        budget: Budget,
    ) -> None:
        self._knowns = knowns
        self._x = x
        self._lengths = lengths
        self._solver = solver
        self._budget = budget
        self._posed: _Problem | None = None

    @property
    def formula(self) -> Formula:
        """The rules over finite outputs."""
        return self._problem(listed=True).formula

    def maximise(self, layout: Layout, weights: Sequence[int] | None) -> Optimum | None:
        problem = self._problem(listed=True)
        if problem.clausal:
            from reqlang_solvers.maxsat import maximise
        else:
            from reqlang_solvers.smt_optimum import maximise
        return maximise(problem.formula, layout.choices, layout.factors, weights, self._budget)

    def least(self, goal: Goal) -> Proposal:
        """The best value of one label or int, found by bisection."""
        problem = self._discrete(listed=isinstance(goal, Highest))
        variables = problem.unknowns.variables
        cost = cost_of(goal, problem.unknowns, problem.formula)
        descent, optimal = None, True
        try:
            with self._solving(problem, "no y is smallest: {} can be as low as one likes"):
                model = problem.solver.solve(problem.formula)
                if model is None:
                    return Proposal(None, "infeasible")
                descent = Descent(problem.solver, [problem.formula], model)
                if cost is not None:
                    descent.minimise(cost)
                for variable in variables:
                    descent.lower(variable)
        except Undecided:
            optimal = False
        if descent is None:
            return Proposal(None, "undecided", optimal=False)
        y = problem.unknowns.read(descent.model[variable] for variable in variables)
        return Proposal(y, "found", optimal)

    def feasible(self, limit: int) -> list[tuple[Value, ...]]:
        """The smallest `limit` feasible outputs, ascending."""
        problem = self._discrete()
        with self._solving(problem, "the feasible y cannot be listed: {} has no lowest value"):
            models = listing.ascending(problem.solver, problem.unknowns.variables, problem.formula)
            return [problem.unknowns.read(model) for model in itertools.islice(models, limit)]

    def count(self) -> int:
        problem = self._discrete()
        with self._solving(problem, "infinitely many y are feasible: {} is unbounded"):
            return listing.count(problem.solver, problem.unknowns.variables, problem.formula)

    def satisfiable(self, rules: Sequence[Rule]) -> bool:
        problem = self._problem()
        with self._budget.running():
            return problem.solver.solve(*(problem.rules[rule] for rule in rules)) is not None

    @contextmanager
    def _solving(self, problem: _Problem, unbounded: str) -> Iterator[None]:
        try:
            with self._budget.running():
                yield
        except GaveUp as reason:
            raise Undecided(str(reason)) from None
        except Unbounded as endless:
            name = problem.unknowns.name(endless.variable)
            raise UnsupportedError(unbounded.format(name)) from None

    def _discrete(self, listed: bool = False) -> _Problem:
        problem = self._problem(listed)
        for variable in problem.unknowns.variables:
            if isinstance(variable, Number) and not variable.extent.whole:
                raise UnsupportedError(
                    f"{problem.unknowns.name(variable)} holds real numbers, "
                    "which cannot be listed or counted"
                )
        return problem

    def _problem(self, listed: bool = False) -> _Problem:
        if self._posed is None or (listed and not self._posed.unknowns.listed):
            if listed or self._solver != "z3":
                self._posed = self._pose(listed=True)
            else:
                try:
                    self._posed = self._pose(listed=False)
                except UnsupportedError:  # Some rules have a formula only for each value apart.
                    self._posed = self._pose(listed=True)
        return self._posed

    def _pose(self, listed: bool) -> _Problem:
        knowns, program = self._knowns, self._knowns.program
        unknowns = Unknowns(program.outputs, self._lengths, listed)
        inputs = dict(zip(program.inputs, map(Fixed, self._x), strict=True))

        def watch_the_clock(node: Node, scope: Scope) -> None:
            self._budget.check()

        scope = Scope(inputs | unknowns.values, knowns.compiled, stand_in=watch_the_clock)
        with self._budget.running():
            rules = {rule: scope.rule(rule).true for rule in program.rules}
        obstacle = None if self._solver == "z3" else _obstacle_to_clauses(unknowns, rules)
        if obstacle is not None and self._solver == "sat":
            raise obstacle
        clausal = self._solver != "z3" and obstacle is None
        return _Problem(unknowns, rules, conjoin(rules.values()), clausal, self._budget)


def _obstacle_to_clauses(unknowns: Unknowns, rules: dict[Rule, Formula]) -> UnsupportedError | None:
    for variable in unknowns.variables:
        if not isinstance(variable, Choice):
            return UnsupportedError(
                f'engine="sat" takes at most {MAX_LISTED:,} values for one number, '
                f'and {unknowns.name(variable)} has more; use engine="z3"'
            )
    for rule, formula in rules.items():
        if not can_encode(formula):
            return refusal(rule, 'its arithmetic has too many cases; use engine="z3"')
    return None
