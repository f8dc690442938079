"""Satisfiability of any formula, with or without a `forall`. Importing this loads Z3."""

from __future__ import annotations

import itertools
import os
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import z3

from reqlang_solvers.forks import delaying_forks
from reqlang_solvers.formula import Formula, nodes_in
from reqlang_solvers.smt.strings import Expression
from reqlang_solvers.smt.translate import Translator, as_array
from reqlang_solvers.solver import Budget, GaveUp, Model
from reqlang_solvers.strings import Applied, Read
from reqlang_solvers.terms import Point, Term, Variable

T = TypeVar("T")

# Two threads on one context crash the process, and a new one is slow, so solvers borrow them.
_idle: list[tuple[z3.Context, int]] = []  # Each with how often it has been lent.
_MAX_IDLE = 8
# Z3 keeps every name for ever, also those that it numbers itself. A new context counts afresh.
_MAX_LOANS = 500
_EXPANSION_MS = 500  # For eliminating a quantifier.


def _borrow() -> tuple[z3.Context, int]:
    try:
        return _idle.pop()
    except IndexError:
        context = z3.Context()
        # The garbage collector frees terms from whichever thread it runs in.
        z3.Z3_enable_concurrent_dec_ref(context.ref())
        return context, 0


def _give_back(context: z3.Context, loans: int, borrower: int) -> None:
    # After a fork, the context may be half way through another thread's call.
    if borrower == os.getpid() and len(_idle) < _MAX_IDLE and loans < _MAX_LOANS:
        _idle.append((context, loans))


def context_for(owner: object) -> z3.Context:
    """A context that nothing else uses while the owner lives."""
    context, loans = _borrow()
    weakref.finalize(owner, _give_back, context, loans + 1, os.getpid())
    return context


def new_solver(context: z3.Context, simple: bool = False) -> z3.Solver:
    """One that leaves Ctrl-C to Python. A `simple` one has no preprocessing or tactics."""
    solver = z3.SimpleSolver(ctx=context) if simple else z3.Solver(ctx=context)
    solver.set("ctrl_c", False)
    return solver


def fresh_booleans(context: z3.Context) -> Iterator[Expression]:
    """For one solver. Unlike those of `FreshBool`, their names serve the next one too."""
    return map(z3.Bool, map("b{}".format, itertools.count()), itertools.repeat(context))


@delaying_forks()
def is_satisfiable(solver: z3.Solver, assumed: Sequence[Expression]) -> bool:
    """Raises `GaveUp` where Z3 cannot tell."""
    verdict = z3.Z3_solver_check_assumptions(
        solver.ctx.ref(), solver.solver, len(assumed), as_array(assumed)
    )
    if verdict == z3.Z3_L_UNDEF:
        raise GaveUp(f"Z3 gave up: {solver.reason_unknown()}")
    return bool(verdict == z3.Z3_L_TRUE)


class Z3Solver:
    """A `Solver` for any formula. It can also give the values of reals."""

    @delaying_forks()
    def __init__(self, variables: Sequence[Variable], budget: Budget) -> None:
        self._budget = budget
        self._context = context_for(self)
        self._translator = Translator(variables, self._context)
        self._fresh = fresh_booleans(self._context)
        self._switches: dict[Formula, Expression] = {}
        self._solver = new_solver(self._context, simple=True)
        self._solver.add(self._translator.domains)
        self._fresh_solver: z3.Solver | None = None  # If set, it made the latest check.

    def solve(self, *formulas: Formula) -> Model | None:
        return self._call(self._solver, lambda: self._solve(formulas))

    def point(self, variables: Sequence[Variable], *formulas: Formula) -> Point | None:
        """Like `solve`, with the reals too. An irrational one is rounded."""
        return self._call(self._solver, lambda: self._point(variables, formulas))

    def core(self, formulas: Sequence[Formula]) -> list[Formula] | None:
        return self._call(self._solver, lambda: self._core(formulas))

    def bounded_below(self, term: Term, formulas: Sequence[Formula], reached: bool = False) -> bool:
        """With `reached`, the term must also take the value of its bound."""
        with delaying_forks():
            solver = new_solver(self._context)  # The simple one eliminates no quantifiers.
        return self._call(solver, lambda: self._has_bound(solver, term, formulas, reached))

    def _call(self, solver: z3.Solver, work: Callable[[], T]) -> T:
        try:
            # Interrupting the context instead would also cancel its next, unrelated, call.
            return self._budget.call(work, lambda: self._active(solver).interrupt())
        except z3.Z3Exception as error:
            raise GaveUp(f"Z3 failed: {error}") from error

    def _active(self, usual: z3.Solver) -> z3.Solver:
        fresh = self._fresh_solver
        return usual if fresh is None else fresh

    def _solve(self, formulas: Sequence[Formula]) -> Model | None:
        translator = self._translator
        whole = (number for number in translator.numbers if number.extent.whole)
        point = self._point([*translator.digits, *whole], formulas)
        return None if point is None else {v: int(value) for v, value in point.items()}

    def _point(self, variables: Sequence[Variable], formulas: Sequence[Formula]) -> Point | None:
        if not self._has_model(formulas):
            return None
        found = self._active(self._solver).model()
        return {variable: self._translator.read(found, variable) for variable in variables}

    def _core(self, formulas: Sequence[Formula]) -> list[Formula] | None:
        if self._has_model(formulas):
            return None
        if self._fresh_solver is not None:
            return list(formulas)
        switches = [self._switch(formula) for formula in formulas]
        blamed = {switch.ast.value for switch in self._solver.unsat_core()}
        return [
            f for f, switch in zip(formulas, switches, strict=True) if switch.ast.value in blamed
        ]

    def _has_model(self, formulas: Sequence[Formula]) -> bool:
        switches = [self._switch(formula) for formula in formulas]
        if (strings := self._translator.strings) is None:
            return self._check(self._solver, switches)

        def model_with(more: Sequence[Expression]) -> z3.ModelRef | None:
            self._budget.check()
            self._fresh_solver = None
            if not more:
                return self._solver.model() if self._check(self._solver, switches) else None
            # Facts about functions of strings stall Z3, unless it first simplifies the whole.
            solver = self._fresh_solver = new_solver(self._context)
            given = [self._translator.translate(f, self._budget.check) for f in formulas]
            return solver.model() if self._check_once(solver, [*given, *more]) else None

        variables, calls = [], []
        for node in nodes_in(formulas):
            if isinstance(node, Read):
                variables.append(self._translator.numbers[node.variable])
            elif isinstance(node, Applied) and callable(node.function):
                call = self._translator.translate(node, self._budget.check)
                calls.append((node.function, call))
        return strings.solve(model_with, variables, calls)

    def _check_once(self, solver: z3.Solver, given: Sequence[Expression]) -> bool:
        solver.add(*self._translator.domains, *given)
        return is_satisfiable(solver, [])

    def _has_bound(
        self, solver: z3.Solver, term: Term, formulas: Sequence[Formula], reached: bool
    ) -> bool:
        translator = self._translator
        value, *given = (translator.translate(n, self._budget.check) for n in (term, *formulas))
        bound = z3.Const("bound", value.sort())
        claim = z3.Implies(z3.And([*translator.domains, *given]), value >= bound)
        solver.add(z3.ForAll(translator.constants(), claim))
        if reached:
            solver.add(*translator.domains, *given, value == bound)
        return self._check(solver, [])

    def _switch(self, formula: Formula) -> Expression:
        """A Boolean that turns the formula on, so that Z3 takes in each formula only once."""
        if formula not in self._switches:
            expression = self._translator.translate(formula, self._budget.check)
            switch = next(self._fresh)
            self._solver.add(z3.Implies(switch, expression))
            self._switches[formula] = switch
        return self._switches[formula]

    def _check(self, solver: z3.Solver, assumed: Sequence[Expression]) -> bool:
        return is_satisfiable(solver, assumed)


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
        constants = inner.constants()
        body = self._translator.translate(claim, budget.check)
        body = z3.Implies(z3.And(*inner.domains, self._context), body)
        self._claim = z3.ForAll(constants, body) if constants else body
        self._expandable = bool(constants) and not self._translator.numbers
        self._solver = new_solver(self._context)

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
