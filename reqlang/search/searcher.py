"""Questions about the feasible outputs of one x, put to Z3 or to a SAT solver."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from reqlang.errors import UnsupportedError
from reqlang.language.program import Program, Rule
from reqlang.language.types import Value
from reqlang.search.costs import cost_of
from reqlang.search.goals import Goal, Highest, Proposal, Undecided
from reqlang.search.lowering import Compiled, Scope, refusal
from reqlang.search.symbolic import Fixed
from reqlang.search.unknowns import MAX_LISTED, Unknowns, lengths_of
from reqlang_solvers import listing
from reqlang_solvers.cnf import can_encode
from reqlang_solvers.descent import Descent, Unbounded
from reqlang_solvers.formula import Choice, Formula, conjoin
from reqlang_solvers.sat import SatSolver
from reqlang_solvers.solver import Budget, GaveUp, Solver
from reqlang_solvers.terms import Number


@dataclass(frozen=True, eq=False)
class Searcher:
    """Holds no solver, so threads and forked processes may share it."""

    program: Program
    engine: Literal["auto", "sat", "z3"]
    timeout: float | None
    compiled: Compiled = field(default_factory=dict, repr=False)

    def about(self, x: Sequence[Value], length: int | None = None) -> Question:
        """`length` is that of each sequence among the outputs."""
        return Question(self, x, length)


@dataclass(frozen=True)
class _Problem:
    unknowns: Unknowns
    rules: dict[Rule, Formula]  # Where each is true.
    formula: Formula
    solver: Solver


class Question:
    """One x, and one time budget for all that is asked about it. For one thread at a time."""

    def __init__(self, searcher: Searcher, x: Sequence[Value], length: int | None) -> None:
        self._searcher = searcher
        self._inputs = dict(zip(searcher.program.inputs, map(Fixed, x), strict=True))
        self._length = length
        self._budget = Budget(searcher.timeout)
        self._posed: _Problem | None = None

    @property
    def solver_calls(self) -> int:
        return self._budget.calls

    def best(self, goal: Goal) -> Proposal:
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

    def satisfiable(self, rules: Sequence[Rule]) -> bool | None:
        """Whether some y makes these rules of the program true. `None` if undecided."""
        problem = self._problem()
        try:
            with self._budget.running():
                return problem.solver.solve(*(problem.rules[rule] for rule in rules)) is not None
        except GaveUp:
            return None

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
                    f"a solver cannot search for {problem.unknowns.name(variable)}, which holds "
                    "real numbers; pass `candidates` to choose among"
                )
        return problem

    def _problem(self, listed: bool = False) -> _Problem:
        if self._posed is None or (listed and not self._posed.unknowns.listed):
            if listed or self._searcher.engine == "sat":
                self._posed = self._pose(listed=True)
            else:
                try:
                    self._posed = self._pose(listed=False)
                except UnsupportedError:  # Some rules have a formula only for each value apart.
                    self._posed = self._pose(listed=True)
        return self._posed

    def _pose(self, listed: bool) -> _Problem:
        searcher = self._searcher
        unknowns = Unknowns(
            searcher.program.outputs, lengths_of(searcher.program.outputs, self._length), listed
        )
        scope = Scope({**self._inputs, **unknowns.values}, searcher.compiled)
        rules = {rule: scope.rule(rule).true for rule in searcher.program.rules}
        solver: Solver
        if searcher.engine == "sat":
            solver = SatSolver(_choices(unknowns, rules), self._budget)
        else:
            from reqlang_solvers.smt import Z3Solver

            solver = Z3Solver(unknowns.variables, self._budget)
        return _Problem(unknowns, rules, conjoin(rules.values()), solver)


def _choices(unknowns: Unknowns, rules: dict[Rule, Formula]) -> list[Choice]:
    """The variables, once it is sure that a SAT solver can take them and the rules."""
    choices = []
    for variable in unknowns.variables:
        if not isinstance(variable, Choice):
            raise UnsupportedError(
                f'engine="sat" takes at most {MAX_LISTED:,} values for one number, '
                f'and {unknowns.name(variable)} has more; use engine="z3"'
            )
        choices.append(variable)
    for rule, formula in rules.items():
        if not can_encode(formula):
            raise refusal(rule, 'its arithmetic has too many cases; use engine="z3"')
    return choices
