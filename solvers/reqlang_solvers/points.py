"""Formulas at a point, in exact arithmetic, and their division into independent parts."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction

from reqlang_solvers import terms
from reqlang_solvers.formula import Among, And, Formula, Node, Not, bottom_up, conjoin, conjuncts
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
    seen: set[Node] = set()
    for root in roots:
        for node in bottom_up(root, seen):
            seen.add(node)
            if isinstance(node, Among):
                found.add(node.choice)
            elif isinstance(node, Read):
                found.add(node.variable)
            elif isinstance(node, Term):
                found.update(part for part, _ in node.parts if isinstance(part, Number))
    return found


@dataclass(frozen=True, eq=False)
class Piece:
    formula: Formula
    variables: Sequence[Variable]


def pieces(formula: Formula, variables: Sequence[Variable]) -> list[Piece]:
    """Conjuncts in groups that share none of these variables. Each variable is in one group."""
    groups: dict[Variable, tuple[set[Variable], list[Formula]]] = {v: ({v}, []) for v in variables}
    apart = []
    for conjunct in conjuncts(formula):
        met = {id(groups[v]): groups[v] for v in variables_in(conjunct) if v in groups}
        if not met:
            apart.append(Piece(conjunct, ()))
            continue
        largest, *others = sorted(met.values(), key=lambda group: -len(group[0]))
        largest[1].append(conjunct)
        for members, formulas in others:
            largest[0].update(members)
            largest[1].extend(formulas)
            groups.update(dict.fromkeys(members, largest))
    place = {conjunct: place for place, conjunct in enumerate(conjuncts(formula))}
    distinct = {id(group): group for group in groups.values()}.values()
    return apart + [
        Piece(conjoin(sorted(formulas, key=place.__getitem__)), in_order(members))
        for members, formulas in distinct
    ]


def in_order(variables: Collection[Variable]) -> list[Variable]:
    return sorted(variables, key=lambda variable: variable.index)
