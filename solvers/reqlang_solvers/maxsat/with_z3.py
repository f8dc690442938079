"""The finite problem, solved by Z3. Importing this loads Z3.

It relaxes unsatisfiable cores, as RC2 does, with plain checks. Z3's `Optimize` gives one optimum
where ties need them all, and its model after a timeout need not be one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import z3

from reqlang_solvers.formula import Choice, Formula, Node
from reqlang_solvers.maxsat.costs import Values
from reqlang_solvers.maxsat.search import maximise_with
from reqlang_solvers.objective import Factor, Optimum
from reqlang_solvers.smt.solver import context_for, fresh_booleans, is_satisfiable, new_solver
from reqlang_solvers.smt.strings import Expression
from reqlang_solvers.smt.translate import Translator, as_array
from reqlang_solvers.solver import Budget, GaveUp
from reqlang_solvers.terms import Comparison

_MAX_COUNT = 1 << 30  # Z3 keeps a pseudo-Boolean weight in 32 bits.
_MAX_SHRUNK = 40  # Shrinking a core takes a check for each of its literals.


def maximise(
    formula: Formula,
    choices: Sequence[Choice],
    factors: Sequence[Factor],
    weights: Sequence[int] | None,
    budget: Budget,
) -> Optimum | None:
    """Like `rc2.maximise`, but the formula may hold any arithmetic on the choices."""
    return maximise_with(_IncrementalZ3, formula, choices, factors, weights, budget, z3.Z3Exception)


class _Excess(NamedTuple):
    """More than `allowed` of the literals are true. It costs `penalty` when it first appears."""

    literals: list[int]
    allowed: int
    penalty: int


class _Counting(Translator):
    """Gives counts to Z3's pseudo-Boolean solver, which is far quicker than its arithmetic."""

    def _build(self, node: Node, children: list[Expression]) -> Expression:
        if not isinstance(node, Comparison) or not node.term.pseudo_boolean:
            return super()._build(node, children)
        parts = [(self._done[p], int(w)) for p, w in node.term.parts if isinstance(p, Formula)]
        # Weights must be positive, and -w * p is w * (not p) - w.
        bound = -int(node.term.offset) - sum(weight for _, weight in parts if weight < 0)
        if not parts or not 0 <= bound <= sum(abs(weight) for _, weight in parts) < _MAX_COUNT:
            return super()._build(node, children)
        positive = [(part if weight > 0 else z3.Not(part), abs(weight)) for part, weight in parts]
        return (z3.PbEq if node.equal else z3.PbLe)(positive, bound)


class _Reading(Mapping[Choice, int]):
    """A model, read on demand: Z3 is slow to give a value, and ties need few of them."""

    def __init__(
        self, digits: Mapping[Choice, Sequence[int]], holds: Callable[[int], bool]
    ) -> None:
        self._digits, self._holds = digits, functools.cache(holds)

    def __getitem__(self, choice: Choice) -> int:
        return sum(self._holds(digit) << place for place, digit in enumerate(self._digits[choice]))

    def __iter__(self) -> Iterator[Choice]:
        return iter(self._digits)

    def __len__(self) -> int:
        return len(self._digits)


def _checked(choices: Iterable[Choice], budget: Budget) -> Iterator[Choice]:
    for choice in choices:
        budget.check()
        yield choice


class _IncrementalZ3:
    def __init__(self, choices: Sequence[Choice], budget: Budget) -> None:
        self._budget = budget
        self._context = context_for(self)
        self._solver = new_solver(self._context, simple=True)
        self._translator = _Counting(_checked(choices, budget), self._context)
        for domain in self._translator.domains:
            self._assert(domain)
        self._fresh = fresh_booleans(self._context)
        self._expressions: dict[int, Expression] = {}
        self._numbers: dict[int, int] = {}  # Literals, by the id of their expression.
        self.digits: Mapping[Choice, Sequence[int]] = {
            choice: [self._number(digit) for digit in digits]
            for choice, digits in self._translator.digits.items()
        }

    def _number(self, atom: Expression) -> int:
        self._budget.check()
        variable = len(self._expressions) // 2 + 1
        denial = z3.BoolRef(z3.Z3_mk_not(atom.ctx_ref(), atom.ast), atom.ctx)
        for literal, expression in ((variable, atom), (-variable, denial)):
            self._expressions[literal] = expression
            self._numbers[expression.get_id()] = literal
        return variable

    def _name(self, expression: Expression) -> int:
        atom = next(self._fresh)
        self._assert(z3.BoolRef(z3.Z3_mk_eq(atom.ctx_ref(), atom.ast, expression.ast), atom.ctx))
        return self._number(atom)

    def _assert(self, expression: Expression) -> None:
        z3.Z3_solver_assert(expression.ctx_ref(), self._solver.solver, expression.ast)

    def _join(self, make: Callable[..., object], literals: Sequence[int], *more: int) -> Expression:
        context = self._context
        operands = as_array([self._expressions[literal] for literal in literals])
        return z3.BoolRef(make(context.ref(), len(literals), operands, *more), context)

    def literal(self, formula: Formula) -> int:
        return self._name(self._translator.translate(formula, self._budget.check))

    def all(self, literals: Sequence[int]) -> int:
        return literals[0] if len(literals) == 1 else self._name(self._join(z3.Z3_mk_and, literals))

    def require(self, formula: Formula) -> None:
        self._assert(self._translator.translate(formula, self._budget.check))

    def add_clause(self, literals: Sequence[int]) -> None:
        self._assert(self._join(z3.Z3_mk_or, literals))

    def prefer(self, literals: Sequence[int]) -> None:
        """Z3 chooses for itself."""

    def solve(self, assumed: Sequence[int]) -> bool:
        self._budget.check()
        return is_satisfiable(self._solver, [self._expressions[literal] for literal in assumed])

    def values(self) -> Values:
        return _Reading(self.digits, self._read_model())

    def _read_model(self) -> Callable[[int], bool]:
        model, context = self._solver.model(), self._context.ref()

        def holds(literal: int) -> bool:
            declared = z3.Z3_get_app_decl(context, self._expressions[abs(literal)].ast)
            value = z3.Z3_model_get_const_interp(context, model.model, declared)
            # A variable that nothing constrains has no value.
            true = bool(value) and z3.Z3_get_bool_value(context, value) == z3.Z3_L_TRUE
            return true == (literal > 0)

        return holds

    def core(self) -> list[int]:
        return [self._numbers[member.get_id()] for member in self._solver.unsat_core()]

    def _small_core(self) -> list[int]:
        """Z3's cores hold needless literals, and each one would have its penalty split."""
        core = self.core()
        for literal in core[:] if 1 < len(core) <= _MAX_SHRUNK else ():
            if literal in core and not self.solve([other for other in core if other != literal]):
                core = self.core()
        return core

    def interrupt(self) -> None:
        self._solver.interrupt()

    def keep_cheapest(self, penalties: Mapping[int, int], found: Callable[[], object]) -> None:
        left = dict(penalties)
        excesses: dict[int, _Excess] = {}
        floor = max(left.values(), default=0)  # Heavy penalties go first.
        lower, upper = 0, sum(left.values())
        while left:
            active = {literal for literal, penalty in left.items() if penalty >= floor}
            relaxed: list[_Excess] = []
            # Disjoint cores are easier to find before any of them is relaxed.
            while not self.solve([-literal for literal in left if literal in active]):
                core = [-literal for literal in self._small_core()]
                if not core:
                    raise GaveUp("Z3 lost its model")
                active.difference_update(core)
                least = min(left[literal] for literal in core)
                lower += least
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
                holds = self._read_model()
                upper = min(upper, sum(p for literal, p in penalties.items() if holds(literal)))
                for literal in [k for k, penalty in left.items() if lower + penalty > upper]:
                    self.add_clause([-literal])  # Paying it would be worse than a known model.
                    del left[literal]
                lighter = [penalty for penalty in left.values() if penalty < floor]
                if not lighter:
                    break
                floor = (max(lighter) + 1) // 2
        for literal in left:
            self.add_clause([-literal])
