"""Finite formulas as clauses, and a solver of them by PySAT.

A choice is its binary digits. A count with a small bound is a totalizer, whose unary digits
propagate well, and any other pseudo-Boolean comparison is a network of adders. Each gate's literal
is equivalent to its formula, so it may be negated.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence

from reqlang_solvers.formula import Among, And, Choice, Formula, Node, Not, bottom_up, conjuncts
from reqlang_solvers.masks import circuit, width
from reqlang_solvers.solver import Budget, GaveUp, Model
from reqlang_solvers.terms import Comparison, Term

_TRUE = 1
_FALSE = -1
_MAX_UNARY = 200_000  # Literals times bound: a totalizer has a few clauses for each.


def can_encode(formula: Formula) -> bool:
    return all(node.pseudo_boolean for node in bottom_up(formula) if isinstance(node, Term))


class Encoder:
    """Passes the clauses that it makes to `emit`. `check` may raise, to stop the work."""

    def __init__(
        self,
        choices: Iterable[Choice],
        emit: Callable[[list[int]], object],
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self._emit = emit
        self._check = check
        self.top = _TRUE  # The highest variable in use.
        self._literals: dict[Node, int] = {}
        self._totals: dict[tuple[int, ...], list[int]] = {}
        self.digits: dict[Choice, list[int]] = {}
        emit([_TRUE])
        for choice in choices:
            check()
            self.digits[choice] = [self._fresh() for _ in range(width(choice.size))]
            if choice.size & (choice.size - 1):
                emit([self._among(choice, choice.everything)])

    def literal(self, formula: Formula) -> int:
        """The literal of a formula that `can_encode`."""
        if formula not in self._literals:
            for node in bottom_up(formula, self._literals):
                if isinstance(node, Formula):
                    self._check()
                    self._literals[node] = self._encode(node)
        return self._literals[formula]

    def require(self, formula: Formula) -> None:
        """Make the formula hold for good. Its clauses need no gates."""
        for part in conjuncts(formula):
            self._check()
            if isinstance(part, Not):
                self._emit([-self.literal(denied) for denied in conjuncts(part.operand)])
            else:
                self._emit([self.literal(part)])

    def decode(self, model: Sequence[int]) -> dict[Choice, int]:
        """Read PySAT's model, which stops at the highest variable that a clause holds."""
        return {
            choice: sum(
                1 << place
                for place, digit in enumerate(digits)
                if digit <= len(model) and model[digit - 1] > 0
            )
            for choice, digits in self.digits.items()
        }

    def _fresh(self) -> int:
        self.top += 1
        return self.top

    def _encode(self, formula: Formula) -> int:
        match formula:
            case Among(choice, mask):
                return self._among(choice, mask)
            case Not(operand):
                return -self._literals[operand]
            case And(operands):
                return self.all([self._literals[operand] for operand in operands])
            case Comparison(term, equal) if term.pseudo_boolean:
                return self._compare(term, equal)
        raise ValueError("only finite formulas have clauses")

    def _among(self, choice: Choice, mask: int) -> int:
        if choice.size == 2 and mask in (0b01, 0b10):
            return self.digits[choice][0] * (1 if mask == 0b10 else -1)
        return circuit(mask, self.digits[choice], _TRUE, _FALSE, self._branch)

    def all(self, literals: Sequence[int]) -> int:
        needed = [literal for literal in dict.fromkeys(literals) if literal != _TRUE]
        if _FALSE in needed:
            return _FALSE
        if len(needed) <= 1:
            return needed[0] if needed else _TRUE
        gate = self._fresh()
        for literal in needed:
            self._emit([-gate, literal])
        self._emit([gate, *(-literal for literal in needed)])
        return gate

    def _branch(self, condition: int, then: int, otherwise: int) -> int:
        if then == otherwise or abs(condition) == _TRUE:
            return otherwise if condition == _FALSE else then
        if abs(then) == abs(otherwise) == _TRUE:
            return condition * then
        gate = self._fresh()
        for guard, value in ((condition, then), (-condition, otherwise)):
            self._emit([-guard, -value, gate])
            self._emit([-guard, value, -gate])
        return gate

    def _compare(self, term: Term, equal: bool) -> int:
        bound = -int(term.offset)
        weighted = []
        for part, weight in term.parts:
            assert isinstance(part, Formula)
            literal = self._literals[part]
            weighted.append((literal if weight > 0 else -literal, abs(int(weight))))
            bound -= min(int(weight), 0)  # -w * p is w * (not p) - w.
        if len({weight for _, weight in weighted}) == 1:
            count, rest = divmod(bound, weighted[0][1])
            if equal and rest:
                return _FALSE
            if (min(count, len(weighted) - count) + 1) * len(weighted) <= _MAX_UNARY:
                literals = [literal for literal, _ in weighted]
                within = -self._at_least(literals, count + 1)
                return self.all([within, self._at_least(literals, count)]) if equal else within
        digits = self._add(weighted)
        if not 0 <= bound < 1 << len(digits):
            return _FALSE if equal or bound < 0 else _TRUE
        if equal:
            return self.all([d if bound >> place & 1 else -d for place, d in enumerate(digits)])
        within = _TRUE
        for place, digit in enumerate(digits):
            within = (
                -self.all([digit, -within]) if bound >> place & 1 else self.all([-digit, within])
            )
        return within

    def _at_least(self, literals: Sequence[int], count: int) -> int:
        if not 0 < count <= len(literals):
            return _TRUE if count <= 0 else _FALSE
        if 2 * count > len(literals) + 1:
            return -self._at_least([-literal for literal in literals], len(literals) - count + 1)
        key = tuple(sorted(literals))
        if len(self._totals.get(key, ())) < count:
            self._totals[key] = self._total(literals, count + 1)  # Equality asks for two.
        return self._totals[key][count - 1]

    def _total(self, literals: Sequence[int], limit: int) -> list[int]:
        """Literals for "at least 1 is true", "at least 2" and so on, up to `limit`."""
        if len(literals) == 1:
            return list(literals)
        half = len(literals) // 2
        left = [_TRUE, *self._total(literals[:half], limit), _FALSE]
        right = [_TRUE, *self._total(literals[half:], limit), _FALSE]
        total = [self._fresh() for _ in range(min(len(literals), limit))]
        for i in range(len(left) - 1):
            self._check()
            for j in range(min(len(right) - 1, len(total) - i + 1)):
                if i + j:
                    self._emit([-left[i], -right[j], total[i + j - 1]])
                if i + j < len(total):
                    self._emit([left[i + 1], right[j + 1], -total[i + j]])
        return total

    def _add(self, weighted: Iterable[tuple[int, int]]) -> list[int]:
        """The binary digits, lowest first, of the total weight of the true literals."""
        columns: defaultdict[int, deque[int]] = defaultdict(deque)
        for literal, weight in weighted:
            for place in range(weight.bit_length()):
                if weight >> place & 1:
                    columns[place].append(literal)
        digits: list[int] = []
        while columns:
            column = columns.pop(len(digits), deque([_FALSE]))
            while len(column) > 1:
                self._check()
                a, b = column.popleft(), column.popleft()
                c = column.popleft() if column else _FALSE
                differ = self._branch(a, -b, b)
                column.append(self._branch(c, -differ, differ))
                columns[len(digits) + 1].append(self._branch(differ, c, a))
            digits.append(column[0])
        return digits


class SatSolver:
    """A `Solver` for the formulas that `can_encode`."""

    def __init__(self, choices: Sequence[Choice], budget: Budget) -> None:
        from pysat.solvers import Glucose4  # The CaDiCaLs cannot be interrupted.

        self._budget = budget
        self._solver = Glucose4()
        self._encoder = Encoder(choices, self._solver.add_clause, budget.check)

    def solve(self, *formulas: Formula) -> Model | None:
        if not self._check([*map(self._encoder.literal, formulas)]):
            return None
        return dict(self._encoder.decode(self._solver.get_model()).items())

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
