"""The finite problem, solved by Z3. Importing this loads Z3.

It relaxes unsatisfiable cores, as RC2 does, with plain checks. Z3's `Optimize` gives one optimum
where ties need them all, and its model after a timeout need not be one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import z3

from reqlang_solvers.costs import Values
from reqlang_solvers.formula import Choice, Formula
from reqlang_solvers.objective import Factor, Optimum
from reqlang_solvers.optimising import maximise_with
from reqlang_solvers.smt import Z3Solver
from reqlang_solvers.solver import Budget, GaveUp
from reqlang_solvers.z3_terms import Expression, as_array


def maximise(
    formula: Formula,
    choices: Sequence[Choice],
    factors: Sequence[Factor],
    weights: Sequence[int] | None,
    budget: Budget,
) -> Optimum | None:
    """Like `maxsat.maximise`, but the formula may hold any arithmetic on the choices."""
    try:
        return maximise_with(_Z3Oracle, formula, choices, factors, weights, budget)
    except z3.Z3Exception as error:
        raise GaveUp(f"Z3 failed: {error}") from error


class _Excess(NamedTuple):
    """More than `allowed` of the literals are true. It costs `penalty` when it first appears."""

    literals: list[int]
    allowed: int
    penalty: int


class _Z3Oracle:
    """Touches Z3 only from the budget's thread, where Ctrl-C is not lost: first in `require`."""

    def __init__(self, choices: Sequence[Choice], budget: Budget) -> None:
        self._choices, self._budget = choices, budget
        self._z3: Z3Solver | None = None
        self._expressions: dict[int, Expression] = {}
        self._numbers: dict[int, int] = {}  # Literals, by the id of their expression.
        self.digits: Mapping[Choice, Sequence[int]] = {}

    @property
    def _base(self) -> Z3Solver:
        if self._z3 is None:
            self._z3 = Z3Solver(self._choices, self._budget)
            self.digits = {
                choice: [self._number(digit) for digit in digits]
                for choice, digits in self._z3._translator.digits.items()
            }
        return self._z3

    def _number(self, atom: Expression) -> int:
        self._budget.check()
        variable = len(self._expressions) // 2 + 1
        denial = z3.BoolRef(z3.Z3_mk_not(atom.ctx_ref(), atom.ast), atom.ctx)
        for literal, expression in ((variable, atom), (-variable, denial)):
            self._expressions[literal] = expression
            self._numbers[expression.get_id()] = literal
        return variable

    def _name(self, expression: Expression) -> int:
        atom = z3.FreshBool("is", expression.ctx)
        self._assert(z3.BoolRef(z3.Z3_mk_eq(atom.ctx_ref(), atom.ast, expression.ast), atom.ctx))
        return self._number(atom)

    def _assert(self, expression: Expression) -> None:
        z3.Z3_solver_assert(expression.ctx_ref(), self._base._solver.solver, expression.ast)

    def _join(self, make: Callable[..., object], literals: Sequence[int], *more: int) -> Expression:
        context = self._base._context
        operands = as_array([self._expressions[literal] for literal in literals])
        return z3.BoolRef(make(context.ref(), len(literals), operands, *more), context)

    def literal(self, formula: Formula) -> int:
        return self._name(self._base._translator.translate(formula, self._budget.check))

    def all(self, literals: Sequence[int]) -> int:
        return literals[0] if len(literals) == 1 else self._name(self._join(z3.Z3_mk_and, literals))

    def require(self, formula: Formula) -> None:
        self._assert(self._base._translator.translate(formula, self._budget.check))

    def add_clause(self, literals: Sequence[int]) -> None:
        self._assert(self._join(z3.Z3_mk_or, literals))

    def prefer(self, literals: Sequence[int]) -> None:
        """Z3 chooses for itself."""

    def solve(self, assumed: Sequence[int]) -> bool:
        self._budget.check()
        return self._base._check(self._base._solver, [self._expressions[a] for a in assumed])

    def values(self) -> Values:
        model = self._base._solver.model()
        context = model.ctx.ref()

        def is_one(digit: int) -> bool:
            declared = z3.Z3_get_app_decl(context, self._expressions[digit].ast)
            value = z3.Z3_model_get_const_interp(context, model.model, declared)
            # A digit that nothing constrains has no value.
            return bool(value) and z3.Z3_get_bool_value(context, value) == z3.Z3_L_TRUE

        return {
            choice: sum(is_one(digit) << place for place, digit in enumerate(digits))
            for choice, digits in self.digits.items()
        }

    def core(self) -> list[int]:
        return [self._numbers[member.get_id()] for member in self._base._solver.unsat_core()]

    def interrupt(self) -> None:
        if self._z3 is not None:
            self._z3._solver.interrupt()

    def keep_cheapest(self, penalties: Mapping[int, int], found: Callable[[], None]) -> None:
        left = dict(penalties)
        excesses: dict[int, _Excess] = {}
        floor = max(left.values(), default=0)  # Heavy penalties go first.
        while left:
            active = {literal for literal, penalty in left.items() if penalty >= floor}
            relaxed: list[_Excess] = []
            # Disjoint cores are easier to find before any of them is relaxed.
            while not self.solve([-literal for literal in left if literal in active]):
                core = [-literal for literal in self.core()]
                if not core:
                    raise GaveUp("Z3 lost its model")
                active.difference_update(core)
                least = min(left[literal] for literal in core)
                self.add_clause(core)
                relaxed.append(_Excess(core, 1, least))
                for literal in core:
                    left[literal] -= least
                    if not left[literal]:
                        del left[literal]
                    if (excess := excesses.pop(literal, None)) is not None:
                        relaxed.append(excess._replace(allowed=excess.allowed + 1))
            for excess in relaxed:
                if excess.allowed < len(excess.literals):
                    within = self._join(z3.Z3_mk_atmost, excess.literals, excess.allowed)
                    literal = -self._name(within)
                    left[literal], excesses[literal] = excess.penalty, excess
            if not relaxed:
                found()
                lighter = [penalty for penalty in left.values() if penalty < floor]
                if not lighter:
                    break
                floor = (max(lighter) + 1) // 2
        for literal in left:
            self.add_clause([-literal])
