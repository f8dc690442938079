"""Makes the nodes of a typed program: shared, with constants folded, and within the limits."""

from __future__ import annotations

import copy
import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import islice
from typing import Literal, TypeVar

from reqlang.language import functions, limits
from reqlang.language.functions import Function
from reqlang.language.limits import PastLimit
from reqlang.language.program import (
    And,
    Call,
    Compare,
    Constant,
    Default,
    Fold,
    If,
    Lookup,
    Missing,
    Node,
    Not,
    Or,
    Range,
    Reduction,
    Relation,
    Sum,
    Variable,
)
from reqlang.language.types import BOOL, INT, Number, SeqType, Type, Value
from reqlang_solvers.terms import simplest

AnyNode = TypeVar("AnyNode", bound=Node)

_NOTHING: frozenset[Variable] = frozenset()


class Builder:
    """Asked twice for the same node, it gives the same object. Raises `PastLimit`."""

    def __init__(self, given: Iterable[Node] = ()) -> None:
        """`given` are nodes of another builder that the new ones will read."""
        self._nodes: dict[tuple[object, ...], Node] = {}
        self._free: dict[frozenset[Variable], frozenset[Variable]] = {}  # Many nodes share each.
        # Each node's degree as a polynomial, which bounds the digits of its value.
        self._degrees: dict[Node, int] = dict.fromkeys(given, 1)

    def variable(
        self,
        kind: Type,
        name: str,
        role: Literal["input", "output", "bound"],
        optional: bool = False,
    ) -> Variable:
        node = Variable(kind, name, role, optional)
        node.free, node.size, node.depth = frozenset([node]), 1, 1
        self._degrees[node] = 1
        return node

    def adopt(self, node: AnyNode) -> AnyNode:
        """Take over a node that another builder made."""
        self._degrees.setdefault(node, 1)
        return node

    def constant(self, kind: Type, value: Value) -> Node:
        if (known := self._nodes.get((Constant, (), (kind, value)))) is not None:
            return known
        largest = 0
        if isinstance(value, int | Fraction) and not isinstance(value, bool):
            largest = max(abs(value.numerator), value.denominator - 1)
            if largest >= limits.NUMBER_BOUND:
                raise PastLimit(limits.TOO_MANY_DIGITS)
            value = simplest(value)
        node = self._shared(Constant(kind, value), (kind, value))
        self._degrees[node] = largest.bit_length() // limits.BITS_PER_DEGREE
        return node

    def not_(self, operand: Node) -> Node:
        match operand:
            case Constant(value=value):
                return self.constant(BOOL, None if value is None else not value)
            case Not(operand=inner):
                return inner
            case Compare(relation=relation, left=left, right=right):
                return self.compare(relation.opposite, left, right)
        return self._shared(Not(BOOL, operand))

    def and_(self, operands: Iterable[Node]) -> Node:
        return self._chain(And, operands, decisive=False)

    def or_(self, operands: Iterable[Node]) -> Node:
        return self._chain(Or, operands, decisive=True)

    def implies(self, premise: Node, conclusion: Node) -> Node:
        return self.or_([self.not_(premise), conclusion])

    def compare(self, relation: Relation, left: Node, right: Node) -> Node:
        if _any_unknown((left, right)):
            return self.constant(BOOL, None)
        if isinstance(left, Constant):
            if isinstance(right, Constant):
                return self.constant(BOOL, relation.test(left.value, right.value))
            relation, left, right = relation.mirrored, right, left
        return self._shared(Compare(BOOL, relation, left, right), relation)

    def sum(self, kind: Type, added: Sequence[Node], subtracted: Sequence[Node] = ()) -> Node:
        if _any_unknown([*added, *subtracted]):
            return self.constant(kind, None)
        offset = _constant_part(added) - _constant_part(subtracted)
        plus = [node for node in added if not isinstance(node, Constant)]
        minus = [node for node in subtracted if not isinstance(node, Constant)]
        if not plus and not minus:
            return self.constant(kind, offset)
        if offset:
            plus.append(self.constant(INT if isinstance(offset, int) else kind, offset))
        return self._shared(Sum(kind, tuple(plus), tuple(minus)), (kind, len(plus)))

    def call(self, kind: Type, function: Function, *arguments: Node) -> Node:
        if _any_unknown(arguments):
            return self.constant(kind, None)
        values = [node.value for node in arguments if isinstance(node, Constant)]
        if len(values) == len(arguments):
            return self.constant(kind, function.apply(*values))
        node = self._shared(Call(kind, function, arguments), function)
        if function in (functions.MULTIPLY, functions.DIVIDE):
            self._set_degree(node, sum(self._degrees[argument] for argument in arguments))
        return node

    def power(self, kind: Type, base: Node, exponent: int) -> Node:
        if isinstance(base, Constant) and base.value is not None:
            _check_power(base.value, exponent)
        node = self.call(kind, functions.POWER, base, self.constant(INT, exponent))
        if not isinstance(node, Constant):
            self._set_degree(node, max(self._degrees[base], 1) * exponent)
        return node

    def lookup(self, kind: Type, code: Node, cells: Sequence[Value]) -> Node:
        if isinstance(code, Constant):
            return self.constant(kind, None if code.value is None else cells[code.value])
        return self._shared(Lookup(kind, code, cells), (kind, id(cells)))

    def if_(self, kind: Type, condition: Node, then: Node, otherwise: Node) -> Node:
        if _any_unknown([condition]):
            return self.constant(kind, None)
        return self._shared(If(kind, condition, then, otherwise), kind)

    def default(self, kind: Type, value: Node, fallback: Node) -> Node:
        return self._shared(Default(kind, value, fallback), kind)

    def missing(self, operand: Node) -> Node:
        if isinstance(operand, Constant):
            return self.constant(BOOL, operand.value is None)
        return self._shared(Missing(BOOL, operand))

    def range(self, item: Type, low: Node, high: Node) -> Node:
        return self._shared(Range(SeqType(item), low, high), item)

    def fold(
        self,
        kind: Type,
        reduction: Reduction,
        variable: Variable,
        items: Node,
        where: Node | None,
        body: Node,
        repeats: int,
        level: Number = 0,
    ) -> Node:
        """`repeats` is how many times the body counts towards the limit on terms."""
        fold = Fold(kind, reduction, variable, items, where, body, level)
        node = self._shared(fold, (variable, reduction, level))
        node.free -= {variable}
        node.size = checked_size(items.size + (node.size - items.size - 1) * max(repeats, 1))
        return node

    def rebuilt(self, node: Node, children: Sequence[Node]) -> Node:
        """The same operation on other operands, which are of the same types."""
        if tuple(children) == node.children:
            return node
        made, remaining = copy.copy(node), iter(children)
        for name in (field.name for field in dataclasses.fields(node)):
            value = getattr(node, name)
            if isinstance(value, Node) and name != "variable":
                setattr(made, name, next(remaining))
            elif isinstance(value, tuple) and name != "cells":
                setattr(made, name, tuple(islice(remaining, len(value))))
        made.free = _union([child.free for child in children])
        made.free -= {node.variable} if isinstance(node, Fold) else _NOTHING
        self._degrees[made] = self._degrees[node]
        return made

    def substituted(self, node: Node, changes: Mapping[Variable, Node]) -> Node:
        """The node with others in the place of some of its variables."""
        return _Substitution(self, changes).rewrite(node)

    def _chain(self, form: type[And | Or], operands: Iterable[Node], decisive: bool) -> Node:
        kept: dict[Node, None] = {}
        for operand in operands:
            if isinstance(operand, form):
                kept.update(dict.fromkeys(operand.operands))
            elif not isinstance(operand, Constant) or operand.value is None:
                kept[operand] = None
            elif operand.value is decisive:
                return operand
        if len(kept) > 1:
            return self._shared(form(BOOL, tuple(kept)))
        return next(iter(kept)) if kept else self.constant(BOOL, not decisive)

    def _shared(self, node: Node, detail: Hashable = None) -> Node:
        children = node.children
        first = self._nodes.setdefault((type(node), children, detail), node)
        if first is node:
            size, depth, degree = 1, 0, 0
            for child in children:
                size += child.size
                if child.depth > depth:
                    depth = child.depth
                if self._degrees[child] > degree:
                    degree = self._degrees[child]
            free = _union([child.free for child in children])
            node.free = self._free.setdefault(free, free)
            node.size, node.depth = checked_size(size), depth + 1
            self._degrees[node] = degree
        return first

    def _set_degree(self, node: Node, degree: int) -> None:
        if degree > limits.MAX_DEGREE:
            raise PastLimit(limits.TOO_MANY_DIGITS)
        self._degrees[node] = degree


class Rewriter(ABC):
    """Rewrites nodes from the top down. A node that several others share is rewritten once."""

    def __init__(self, build: Builder) -> None:
        self._build = build
        self._rewritten: dict[Node, Node] = {}

    @abstractmethod
    def _replacement(self, node: Node) -> Node | None:
        """What takes the node's place, or `None` to keep its operation and rewrite its operands."""

    def rewrite(self, node: Node) -> Node:
        if node not in self._rewritten:
            self._rewritten[node] = self._replacement(node) or self._build.rebuilt(
                node, [self.rewrite(child) for child in node.children]
            )
        return self._rewritten[node]


class _Substitution(Rewriter):
    def __init__(self, build: Builder, changes: Mapping[Variable, Node]) -> None:
        super().__init__(build)
        self._changes = changes

    def _replacement(self, node: Node) -> Node | None:
        if node.free.isdisjoint(self._changes):
            return node
        return self._changes[node] if isinstance(node, Variable) else None


def checked_size(terms: int) -> int:
    if terms > limits.MAX_TERMS:
        raise PastLimit(limits.TOO_MANY_TERMS)
    return terms


def _any_unknown(nodes: Iterable[Node]) -> bool:
    return any(isinstance(node, Constant) and node.value is None for node in nodes)


def _constant_part(nodes: Iterable[Node]) -> Number:
    total: Number = 0
    for node in nodes:
        if isinstance(node, Constant):
            total += node.value
            if total.denominator > limits.NUMBER_BOUND:  # It can grow with every term.
                raise PastLimit(limits.TOO_MANY_DIGITS)
    return total


def _union(sets: list[frozenset[Variable]]) -> frozenset[Variable]:
    largest = max(sets, key=len, default=_NOTHING)
    return largest if all(map(largest.issuperset, sets)) else largest.union(*sets)


def _check_power(base: Number, exponent: int) -> None:
    """Refuse a power that is far too long, before it is computed."""
    largest = max(abs(base.numerator), base.denominator)
    if largest > 1 and exponent > (limits.MAX_DEGREE + 2) / math.log2(largest):
        raise PastLimit(limits.TOO_MANY_DIGITS)
