"""What is left of the rules for one x, as a formula with a SAT solver or Z3 to decide it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from reqlang.engines.engine import Engine
from reqlang.engines.problem import Instance
from reqlang.errors import UnsupportedError
from reqlang.evaluate.constraint import Y
from reqlang.language.program import Rule
from reqlang.lowering.scope import Scope, refusal
from reqlang.lowering.symbolic import Fixed
from reqlang.lowering.unknowns import Unknowns
from reqlang.scores.layout import MAX_CHOICE
from reqlang_solvers import listing
from reqlang_solvers.descent import Unbounded
from reqlang_solvers.formula import Choice, Formula, conjoin
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.sat import SatSolver, can_encode
from reqlang_solvers.solver import Budget, Solver
from reqlang_solvers.terms import Number


@dataclass(frozen=True)
class LoweredFormula:
    """The rules for one x, over a solver's variables."""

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
        from reqlang_solvers.smt.solver import Z3Solver

        return Z3Solver(variables, self.budget)

    def discrete(self) -> LoweredFormula:
        for variable in self.unknowns.variables:
            if isinstance(variable, Number) and not variable.extent.whole:
                raise UnsupportedError(
                    f"{self.unknowns.name(variable)} holds real numbers, "
                    "which cannot be listed or counted"
                )
        return self

    @contextmanager
    def solving(self, unbounded: str) -> Iterator[None]:
        """`unbounded` is the message for a variable that has no bound, with `{}` for its name."""
        try:
            with self.budget.running():
                yield
        except Unbounded as endless:
            raise UnsupportedError(unbounded.format(self.unknowns.name(endless.variable))) from None


class Residual:
    """Unless the engine is named, the SAT solver gets the finite rules that it can take."""

    def __init__(self, instance: Instance) -> None:
        problem = instance.problem
        self._parts, self._x = problem.input_parts, instance.inputs
        self._lengths, self._budget = instance.lengths, instance.budget
        self._sat_only = problem.engine == "sat"
        self._z3_only = problem.engine == "z3" or not (self._sat_only or problem.is_finite("list"))
        self._lowered: LoweredFormula | None = None

    @classmethod
    def of(cls, instance: Instance) -> Residual:
        """Made once for an instance, so that its questions share one formula and one solver."""
        if instance.residual is None:
            instance.residual = cls(instance)
        residual: Residual = instance.residual
        return residual

    def over_choices(self) -> LoweredFormula:
        """With a choice for each int that has few enough values."""
        if self._lowered is None or not self._lowered.unknowns.listed:
            self._lowered = self._lower(listed=True)
        return self._lowered

    def over_numbers(self) -> LoweredFormula:
        """With no choice for any int. It is not kept."""
        return self._lower(listed=False)

    def lowered(self) -> LoweredFormula:
        """In whichever form suits its solver."""
        if self._lowered is None and self._z3_only:
            try:
                self._lowered = self._lower(listed=False)
            except UnsupportedError:  # Some rules have a formula only for each value apart.
                return self.over_choices()
        return self._lowered or self.over_choices()

    def satisfiable(self, rules: Sequence[Rule]) -> bool:
        lowered = self.lowered()
        with self._budget.running():
            return lowered.solver.solve(*(lowered.rules[rule] for rule in rules)) is not None

    def _lower(self, listed: bool) -> LoweredFormula:
        program, budget = self._parts.program, self._budget
        unknowns = Unknowns(program.outputs, self._lengths, listed)
        inputs = dict(zip(program.inputs, map(Fixed, self._x), strict=True))
        scope = Scope(inputs | unknowns.values, self._parts.compiled, budget.check)
        with budget.running():
            rules = {rule: scope.rule(rule).true for rule in program.rules}
        obstacle = None if self._z3_only else _obstacle_to_clauses(unknowns, rules)
        if obstacle is not None and self._sat_only:
            raise obstacle
        clausal = not self._z3_only and obstacle is None
        return LoweredFormula(unknowns, rules, conjoin(rules.values()), clausal, budget)


class SolverEngine(Engine):
    """What the engines that hand the residual to a solver share: counting and listing."""

    def count(self, instance: Instance) -> int:
        lowered = Residual.of(instance).lowered().discrete()
        with lowered.solving("infinitely many y are feasible: {} is unbounded"):
            return listing.count(lowered.solver, lowered.unknowns.variables, lowered.formula)

    def ascending(self, instance: Instance, limit: int) -> list[Y]:
        lowered = Residual.of(instance).lowered().discrete()
        with lowered.solving("the feasible y cannot be listed: {} has no lowest value"):
            models = listing.ascending(lowered.solver, lowered.unknowns.variables, lowered.formula)
            return [lowered.unknowns.read(model) for model in islice(models, limit)]


def _obstacle_to_clauses(unknowns: Unknowns, rules: dict[Rule, Formula]) -> UnsupportedError | None:
    for variable in unknowns.variables:
        if not isinstance(variable, Choice):
            return UnsupportedError(
                f'engine="sat" takes at most {MAX_CHOICE:,} values for one number, '
                f'and {unknowns.name(variable)} has more; use engine="z3"'
            )
    for rule, formula in rules.items():
        if not can_encode(formula):
            return refusal(rule, 'its arithmetic has too many cases; use engine="z3"')
    return None
