"""Two-valued formulas over finite choices. `terms.py` adds arithmetic.

Build them with the functions here, which simplify. Equal formulas that are alive at the same time
are one object, so they hash and compare in constant time however deep they are.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from weakref import ref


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


class _Entry(ref[Node]):
    __slots__ = ("key",)
    key: tuple[Any, ...]


N = TypeVar("N", bound=Node)
# Not a WeakValueDictionary: its callback is Python code, in which a Ctrl-C would be lost.
_alive: dict[tuple[Any, ...], _Entry] = {}
_dead: list[_Entry] = []


def shared(kind: type[N], *fields: Any) -> N:
    """The one node with these fields. Threads that race may make two, which only costs time."""
    key = (kind, *fields)
    entry = _alive.get(key)
    node = None if entry is None else entry()
    if node is None:
        if _dead:
            _forget_dead()
        node = kind(*fields)
        entry = _Entry(node, _dead.append)
        entry.key = key
        _alive[key] = entry
    return cast(N, node)


def _forget_dead() -> None:
    with suppress(IndexError, KeyError):  # Another thread may get there first.
        while _dead:
            entry = _dead.pop()
            if _alive.get(entry.key) is entry:
                del _alive[entry.key]
            del entry  # Its key may be all that keeps the node's children alive.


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
    if isinstance(formula, Not):
        return formula.operand
    if isinstance(formula, Among):
        return among(formula.choice, ~formula.mask)
    return FALSE if formula is TRUE else shared(Not, formula)


def conjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.operands if isinstance(formula, And) else (formula,)


def conjoin(formulas: Iterable[Formula]) -> Formula:
    listed = [formula for formula in formulas if formula is not TRUE]
    if len(listed) <= 1:
        return listed[0] if listed else TRUE
    masks: dict[Choice, int] = {}
    others: dict[Formula, None] = {}
    for formula in listed:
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


def nodes_in(roots: Iterable[Node]) -> Iterator[Node]:
    """Each node under any of the roots, once."""
    seen: set[Node] = set()
    for root in roots:
        for node in bottom_up(root, seen):
            seen.add(node)
            yield node
