"""Two-valued formulas over finite choices. `terms.py` adds arithmetic.

Build them with the functions here, which simplify. Equal formulas that are alive at the same time
are one object, so they hash and compare in constant time however deep they are.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary


@dataclass(frozen=True)
class Choice:
    """A variable whose values are 0 to `size - 1`. `index` tells variables apart."""

    index: int
    size: int

    @property
    def everything(self) -> int:
        """The mask that holds every value."""
        return (1 << self.size) - 1


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    @property
    def children(self) -> tuple[Node, ...]:
        return ()


@dataclass(frozen=True, eq=False, repr=False)
class Formula(Node):
    pass


@dataclass(frozen=True, eq=False, repr=False)
class Among(Formula):
    """The choice's value is the position of one of the mask's set bits."""

    choice: Choice
    mask: int


@dataclass(frozen=True, eq=False, repr=False)
class And(Formula):
    """No operand is itself an `And`. A disjunction is the `Not` of one."""

    operands: tuple[Formula, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(frozen=True, eq=False, repr=False)
class Not(Formula):
    operand: Formula

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


N = TypeVar("N", bound=Node)
_alive: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def shared(kind: type[N], *fields: Any) -> N:
    """The one node with these fields. Threads that race may make two, which only costs time."""
    key = (kind, *fields)
    node = _alive.get(key)
    if node is None:
        node = _alive[key] = kind(*fields)
    return cast(N, node)


TRUE: Formula = shared(And, ())
FALSE: Formula = shared(Not, TRUE)


def truth(holds: bool) -> Formula:
    return TRUE if holds else FALSE


def among(choice: Choice, mask: int) -> Formula:
    mask &= choice.everything
    if mask in (0, choice.everything):
        return truth(mask != 0)
    return shared(Among, choice, mask)


def negate(formula: Formula) -> Formula:
    match formula:
        case Not(operand):
            return operand
        case Among(choice, mask):
            return among(choice, ~mask)
    return shared(Not, formula)


def conjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.operands if isinstance(formula, And) else (formula,)


def conjoin(formulas: Iterable[Formula]) -> Formula:
    masks: dict[Choice, int] = {}
    others: dict[Formula, None] = {}
    for formula in formulas:
        for operand in conjuncts(formula):
            if isinstance(operand, Among):
                masks[operand.choice] = masks.get(operand.choice, -1) & operand.mask
            else:
                others[operand] = None
    denied = (other.operand for other in others if isinstance(other, Not))
    if not all(masks.values()) or any(f is TRUE or f in others for f in denied):
        return FALSE
    operands = (*(among(choice, mask) for choice, mask in masks.items()), *others)
    return operands[0] if len(operands) == 1 else shared(And, operands)


def disjoin(formulas: Iterable[Formula]) -> Formula:
    return negate(conjoin(map(negate, formulas)))


def both(*formulas: Formula) -> Formula:
    return conjoin(formulas)


def either(*formulas: Formula) -> Formula:
    return disjoin(formulas)


def branch(condition: Formula, then: Formula, otherwise: Formula) -> Formula:
    if then is otherwise:
        return then
    return either(both(condition, then), both(negate(condition), otherwise))


def bottom_up(root: Node, done: Container[Node] = ()) -> Iterator[Node]:
    """Each node that is not yet done, once, after its children. It uses no recursion."""
    seen: set[Node] = set()
    pending = [(root, False)]
    while pending:
        node, ready = pending.pop()
        if ready:
            yield node
        elif node not in seen and node not in done:
            seen.add(node)
            pending.append((node, True))
            pending.extend((child, False) for child in node.children)
