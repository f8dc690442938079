"""Formulas as clauses. Each gate's literal is equivalent to its formula, so it may be negated.

A choice is its binary digits, and a pseudo-Boolean comparison is a network of adders.
"""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence

from reqlang_solvers.formula import Among, And, Choice, Formula, Node, Not, bottom_up
from reqlang_solvers.masks import circuit, width
from reqlang_solvers.terms import Comparison, Term

_TRUE = 1
_FALSE = -1


def can_encode(formula: Formula) -> bool:
    return all(node.pseudo_boolean for node in bottom_up(formula) if isinstance(node, Term))


class Encoder:
    """Passes the clauses that it makes to `emit`."""

    def __init__(self, choices: Iterable[Choice], emit: Callable[[list[int]], object]) -> None:
        self._emit = emit
        self._fresh = itertools.count(_TRUE + 1)
        self._literals: dict[Node, int] = {}
        self.digits = {c: [next(self._fresh) for _ in range(width(c.size))] for c in choices}
        emit([_TRUE])
        for choice in self.digits:
            emit([self._among(choice, choice.everything)])

    def literal(self, formula: Formula, check: Callable[[], None] = lambda: None) -> int:
        """The literal of a formula that `can_encode`. `check` may raise, to stop the work."""
        for node in bottom_up(formula, self._literals):
            if isinstance(node, Formula):
                check()
                self._literals[node] = self._encode(node)
        return self._literals[formula]

    def _encode(self, formula: Formula) -> int:
        match formula:
            case Among(choice, mask):
                return self._among(choice, mask)
            case Not(operand):
                return -self._literals[operand]
            case And(operands):
                return self._all([self._literals[operand] for operand in operands])
            case Comparison(term, equal) if term.pseudo_boolean:
                return self._compare(term, equal)
        raise ValueError("only finite formulas have clauses")

    def _among(self, choice: Choice, mask: int) -> int:
        return circuit(mask, self.digits[choice], _TRUE, _FALSE, self._branch)

    def _all(self, literals: Sequence[int]) -> int:
        needed = [literal for literal in dict.fromkeys(literals) if literal != _TRUE]
        if _FALSE in needed:
            return _FALSE
        if len(needed) <= 1:
            return needed[0] if needed else _TRUE
        gate = next(self._fresh)
        for literal in needed:
            self._emit([-gate, literal])
        self._emit([gate, *(-literal for literal in needed)])
        return gate

    def _branch(self, condition: int, then: int, otherwise: int) -> int:
        if then == otherwise or abs(condition) == _TRUE:
            return otherwise if condition == _FALSE else then
        if abs(then) == abs(otherwise) == _TRUE:
            return condition * then
        gate = next(self._fresh)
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
        digits = self._add(weighted)
        if not 0 <= bound < 1 << len(digits):
            return _FALSE if equal or bound < 0 else _TRUE
        if equal:
            return self._all([d if bound >> place & 1 else -d for place, d in enumerate(digits)])
        within = _TRUE
        for place, digit in enumerate(digits):
            within = (
                -self._all([digit, -within]) if bound >> place & 1 else self._all([-digit, within])
            )
        return within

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
                a, b = column.popleft(), column.popleft()
                c = column.popleft() if column else _FALSE
                differ = self._branch(a, -b, b)
                column.append(self._branch(c, -differ, differ))
                columns[len(digits) + 1].append(self._branch(differ, c, a))
            digits.append(column[0])
        return digits
