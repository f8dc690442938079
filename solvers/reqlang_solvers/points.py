"""Formulas at a point, in exact arithmetic, and their division into independent parts."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction

from reqlang_solvers import terms
from reqlang_solvers.formula import (
    TRUE,
    Among,
    And,
    Formula,
    Node,
    Not,
    bottom_up,
    conjoin,
    conjuncts,
    nodes_in,
)
from reqlang_solvers.partition import linked
from reqlang_solvers.strings import Read
from reqlang_solvers.terms import Comparison, Exact, Number, Point, Term, Variable

_OPERATIONS: dict[type[Node], Callable[..., Exact]] = {
    Not: lambda holds: not holds,
    And: lambda *operands: all(operands),
    terms.Pick: lambda holds, a, b: a if holds else b,
    terms.Product: lambda a, b: a * b,
    terms.Quotient: lambda a, b: Fraction(a, b) if b else 0,
    terms.FloorQuotient: lambda a, b: a // b if b else 0,
    terms.Floor: math.floor,
    terms.Remainder: lambda a, b: a % b,
}


def value_at(root: Node, point: Point) -> Exact:
    """A term's value, or 1 where a formula holds and 0 elsewhere."""
    values: dict[Node, Exact] = {}
    for node in bottom_up(root):
        match node:
            case Among(choice, mask):
                values[node] = mask >> int(point[choice]) & 1
            case Comparison(term, equal):
                values[node] = values[term] == 0 if equal else values[term] <= 0
            case Term(offset, parts):
                values[node] = offset + sum(
                    weight * (point[part] if isinstance(part, Number) else values[part])
                    for part, weight in parts
                )
            case _:
                values[node] = _OPERATIONS[type(node)](*(values[c] for c in node.children))
    return values[root]


def is_real(variable: Variable) -> bool:
    return isinstance(variable, Number) and not variable.extent.whole


def in_range(variable: Variable, value: Exact) -> Exact:
    """The nearest value that the variable can take."""
    low, high = variable.extent[1:] if isinstance(variable, Number) else (0, variable.size - 1)
    value = value if low is None else max(value, low)
    return value if high is None else min(value, high)


def variables_in(*roots: Node) -> set[Variable]:
    found: set[Variable] = set()
    for node in nodes_in(roots):
        if isinstance(node, Among):
            found.add(node.choice)
        elif isinstance(node, Read):
            found.add(node.variable)
        elif isinstance(node, Term):
            found.update(part for part, _ in node.parts if isinstance(part, Number))
    return found


@dataclass(frozen=True, eq=False)
class Component:
    """A formula that can be solved apart from the rest, with its variables."""

    formula: Formula
    variables: Sequence[Variable]


def components(formula: Formula, variables: Sequence[Variable]) -> list[Component]:
    """Conjuncts in groups that share none of these variables. Each variable is in one group."""
    known = set(variables)
    read = [(rule, variables_in(rule) & known) for rule in conjuncts(formula)]
    found = [Component(rule, ()) for rule, own in read if not own]
    items = [(TRUE, {variable}) for variable in variables] + [pair for pair in read if pair[1]]
    for group in linked(items, lambda item: item[1]):
        rules, members = zip(*group, strict=True)
        found.append(Component(conjoin(rules), in_order(set().union(*members))))
    return found


def in_order(variables: Collection[Variable]) -> list[Variable]:
    return sorted(variables, key=lambda variable: variable.index)
