"""Turns rules and an x into conditions on the text.

A part of a rule that has no such form becomes `True`. So every feasible text meets the conditions,
and conditions that no text meets prove a contradiction.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import TypeAlias

from reqlang.evaluate.row import compile_node
from reqlang.generate.conditions import (
    Contains,
    LongerThan,
    Pattern,
    Place,
    TextCondition,
    all_of,
    any_of,
    at_least,
)
from reqlang.language import functions
from reqlang.language.program import (
    And,
    Call,
    Compare,
    Constant,
    Default,
    Fold,
    If,
    Node,
    Not,
    Or,
    Program,
    Reduction,
    Relation,
    Sum,
    Variable,
)
from reqlang.language.text import CONTAINS, CONTAINS_WORD, ENDS_WITH, LOWER, STARTS_WITH
from reqlang.language.types import BOOL, TEXT, NumberType, Value

Bindings: TypeAlias = dict[Variable, Value]

_PLACES: dict[functions.Function, Place] = {
    CONTAINS: "anywhere",
    CONTAINS_WORD: "word",
    STARTS_WITH: "start",
    ENDS_WITH: "end",
}
_MOST_VISITS = 50_000  # Nested `iff`s double at each level. What lies beyond does not steer.


def lower_rules(program: Program, x: Sequence[Value]) -> dict[str, TextCondition]:
    """Each rule's condition, by name. The program's one output is the text."""
    lowering = _Lowering(program.outputs[0])
    inputs = dict(zip(program.inputs, x, strict=True))
    return {rule.name: lowering.lower(rule.condition, True, inputs) for rule in program.rules}


class _Unknown(Exception):
    """A missing value makes the condition neither true nor false."""


class _CannotSteer(Exception):
    """This part of a rule cannot be said in patterns and lengths."""


class _LinearSum:
    """A number, as a constant plus a multiple of the text's length or of some conditions."""

    def __init__(self) -> None:
        self.constant = Fraction(0)
        self.lengths: dict[bool, Fraction] = {}  # By whether the text is lowered.
        self.conditions: list[tuple[Fraction, Callable[[bool], TextCondition]]] = []


class _Lowering:
    def __init__(self, text: Variable) -> None:
        self._text = text
        self._visits = 0
        self._compiled: dict[Node, tuple[list[Variable], Callable[[Sequence[Value]], Value]]] = {}

    def lower(self, node: Node, truth: bool, bound: Bindings) -> TextCondition:
        """What it takes for a condition to be true, or to be false."""
        self._visits += 1
        try:
            if self._text not in node.free:
                return bool(self._value(node, bound)) is truth
            return self._visits > _MOST_VISITS or self._translate(node, truth, bound)
        except _Unknown:
            return False
        except _CannotSteer:
            return True

    def _translate(self, node: Node, truth: bool, bound: Bindings) -> TextCondition:
        match node:
            case Not(operand=operand):
                return self.lower(operand, not truth, bound)
            case And() | Or():
                join = all_of if isinstance(node, And) == truth else any_of
                return join(self.lower(operand, truth, bound) for operand in node.operands)
            case Fold(reduction=Reduction.ALL | Reduction.ANY):
                join = all_of if (node.reduction is Reduction.ALL) == truth else any_of
                return join(self.lower(node.body, truth, each) for each in self._each(node, bound))
            case If(condition=condition, then=then, otherwise=otherwise):
                return any_of(
                    all_of([self.lower(condition, taken, bound), self.lower(branch, truth, bound)])
                    for taken, branch in ((True, then), (False, otherwise))
                )
            case Default(value=value, fallback=fallback):
                if self.lower(value, True, bound) is self.lower(value, False, bound) is False:
                    return self.lower(fallback, truth, bound)
                return any_of(self.lower(part, truth, bound) for part in (value, fallback))
            case Call(function=function, arguments=(text, part)) if function in _PLACES:
                return _has(
                    _PLACES[function], self._value(part, bound), self._is_lowered(text), truth
                )
            case Call(function=functions.HAS, arguments=(members, text)):
                lowered, join = self._is_lowered(text), any_of if truth else all_of
                return join(_is(one, lowered, truth) for one in sorted(self._value(members, bound)))
            case Compare():
                return self._compare(node, truth, bound)
        raise _CannotSteer

    def _compare(self, node: Compare, truth: bool, bound: Bindings) -> TextCondition:
        left, right = node.left, node.right
        equal = (node.relation is Relation.EQ) == truth
        if left.type == BOOL:
            return any_of(
                all_of([self.lower(left, side, bound), self.lower(right, side == equal, bound)])
                for side in (True, False)
            )
        if left.type == TEXT and node.relation in (Relation.EQ, Relation.NE):
            text, other = (left, right) if self._text in left.free else (right, left)
            return _is(self._value(other, bound), self._is_lowered(text), equal)
        if not isinstance(left.type, NumberType):
            raise _CannotSteer
        number = _LinearSum()
        self._add(left, Fraction(1), bound, number)
        self._add(right, Fraction(-1), bound, number)
        return _sign_test(number, lambda value: bool(node.relation.test(value, 0)) is truth)

    def _add(self, node: Node, factor: Fraction, bound: Bindings, number: _LinearSum) -> None:
        if self._text not in node.free:
            number.constant += factor * self._value(node, bound)
            return
        match node:
            case Call(function=functions.LENGTH, arguments=(text,)):
                lowered = self._is_lowered(text)
                number.lengths[lowered] = number.lengths.get(lowered, 0) + factor
            case Call(function=functions.MULTIPLY, arguments=(left, right)):
                term, scale = (left, right) if self._text in left.free else (right, left)
                self._add(term, factor * self._value(scale, bound), bound, number)
            case Sum():
                for sign, terms in ((1, node.added), (-1, node.subtracted)):
                    for term in terms:
                        self._add(term, sign * factor, bound, number)
            case If(condition=test, then=Constant(value=1), otherwise=Constant(value=0)):
                number.conditions.append((factor, lambda truth: self.lower(test, truth, bound)))
            case Fold(reduction=Reduction.SUM):
                for each in self._each(node, bound):
                    if node.where is None or self._value(node.where, each):
                        self._add(node.body, factor, each, number)
            case _:
                raise _CannotSteer

    def _each(self, fold: Fold, bound: Bindings) -> Iterator[Bindings]:
        items = self._value(fold.items, bound)
        # A set of text has another order in each process.
        for item in sorted(items) if isinstance(items, frozenset) else items:
            if self._visits > _MOST_VISITS:
                raise _CannotSteer
            self._visits += 1
            yield bound | {fold.variable: item}

    def _is_lowered(self, node: Node) -> bool:
        match node:
            case Variable() if node is self._text:
                return False
            case Call(function=function, arguments=(inner,)) if function is LOWER:
                self._is_lowered(inner)
                return True
        raise _CannotSteer

    def _value(self, node: Node, bound: Bindings) -> Value:
        if self._text in node.free:
            raise _CannotSteer
        if node not in self._compiled:
            variables = list(node.free)
            self._compiled[node] = variables, compile_node(node, variables)
        variables, evaluate = self._compiled[node]
        value = evaluate([bound[variable] for variable in variables])
        if value is None:
            raise _Unknown
        return value


def _has(place: Place, letters: str, lowered: bool, wanted: bool) -> TextCondition:
    if not letters:
        return wanted or place == "word"  # An empty word is any gap, which does not steer.
    if lowered and letters != letters.lower():
        return not wanted
    return Contains(Pattern(place, letters, lowered), wanted)


def _is(letters: str, lowered: bool, wanted: bool) -> TextCondition:
    grows = lowered and "i\u0307" in letters + "\u0307"  # Only İ is longer when lowered.
    parts = [_has("start", letters, lowered, wanted), LongerThan(len(letters), not wanted, grows)]
    return all_of(parts) if wanted else any_of(parts)


def _sign_test(number: _LinearSum, test: Callable[[Fraction], bool]) -> TextCondition:
    """Where the number passes a test that depends on its sign alone."""
    factors = [*number.lengths.values(), *{factor for factor, _ in number.conditions}]
    if len(factors) > 1:
        raise _CannotSteer
    if not any(factors):
        return test(number.constant)

    def above(count: int, wanted: bool) -> TextCondition:
        if count < 0:
            return wanted
        for lowered in number.lengths:
            return LongerThan(count, wanted, lowered)
        needed = count + 1 if wanted else len(number.conditions) - count
        return at_least(needed, [condition(wanted) for _, condition in number.conditions])

    zero = -number.constant / factors[0]
    below, upto = math.ceil(zero) - 1, math.floor(zero)
    less, equal, more = (test(factors[0] * side) for side in (-1, 0, 1))
    if equal:
        return all_of([less or above(below, True), more or above(upto, False)])
    return any_of([less and above(below, False), more and above(upto, True)])
