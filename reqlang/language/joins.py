"""Finds the equalities by which a loop looks its items up, so that it need not visit them all."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from reqlang.language.build import Builder
from reqlang.language.program import (
    And,
    Compare,
    Constant,
    Fold,
    If,
    Node,
    Not,
    Or,
    Reduction,
    Relation,
    Variable,
    walk,
)
from reqlang.language.types import BOOL


@dataclass(frozen=True, eq=False)
class Join:
    """A fold, rewritten as `rest` over the items whose `keys` are all known and equal to `sought`.

    An item with an unknown key might match too, if none of its keys is known to differ and
    `possible` is true of it. The fold is then unknown, unless it is a quantifier that a matching
    item decides.
    """

    keys: tuple[Node, ...]  # These read only the item.
    sought: tuple[Node, ...]  # These do not read it.
    rest: Fold  # The same loop and variable, without the equalities.
    possible: Node  # Never unknown.
    any_possible: Fold  # Whether `possible` is true of some item.
    table: frozenset[Variable]  # What the items are read from. A table of the file needs none.

    @property
    def by_group(self) -> bool:
        """Whether `rest` and `possible` read only the item, so that each key has one result."""
        return self.rest.free <= self.table

    @property
    def item_is_possible(self) -> bool:
        """Whether `possible` reads only the item."""
        return self.any_possible.free <= self.table


def find_join(fold: Fold, table: frozenset[Variable] = frozenset()) -> Join | None:
    """`table` are variables that count as part of the items, such as the columns that they have."""
    if not fold.items.free <= table or not fold.free - table:
        return None
    build, own = Builder(walk([fold])), table | {fold.variable}
    where, body = fold.where, fold.body
    true = build.constant(BOOL, True)

    def split(condition: Node, truth: bool = True) -> tuple[dict[tuple[Node, Node], None], Node]:
        pairs: dict[tuple[Node, Node], None] = {}
        others = []
        for part in _conjuncts(build, condition, truth):
            if pair := _sides(part, fold.variable, own):
                pairs[pair] = None
            else:
                others.append(part)
        return pairs, build.and_(others)

    if fold.is_quantifier:
        pairs, others = split(body, fold.reduction is Reduction.ANY)
        body = others if fold.reduction is Reduction.ANY else build.not_(others)
    else:
        pairs, others = split(where or true)
        where = None if others is true else others
    possible = true if others is true else build.default(BOOL, others, true)
    if not pairs and _is_conditional_sum(fold) and others.free <= own:
        assert isinstance(body, If)
        pairs, counted = split(body.condition)
        body = build.if_(body.type, counted, body.then, body.otherwise)
        possible = build.default(BOOL, counted, true)
        if where is not None:  # An unknown filter leaves every row in doubt, as a missing key does.
            pairs = {(build.if_(key.type, where, key, key), other): None for key, other in pairs}
            possible = build.or_([build.missing(where), build.and_([where, possible])])
    if not pairs:
        return None
    rest = build.fold(
        fold.type, fold.reduction, fold.variable, fold.items, where, body, 1, fold.level
    )
    some = build.fold(BOOL, Reduction.ANY, fold.variable, fold.items, None, possible, 1)
    assert isinstance(rest, Fold)
    assert isinstance(some, Fold)
    keys, sought = zip(*pairs, strict=True)
    return Join(keys, sought, rest, possible, some, table & fold.free)


def _conjuncts(build: Builder, node: Node, truth: bool) -> Iterator[Node]:
    """Conditions that all hold just where the node has this truth value."""
    if isinstance(node, Not):
        yield from _conjuncts(build, node.operand, not truth)
    elif isinstance(node, And if truth else Or):
        for operand in node.children:
            yield from _conjuncts(build, operand, truth)
    else:
        yield node if truth else build.not_(node)


def _sides(node: Node, item: Variable, own: frozenset[Variable]) -> tuple[Node, Node] | None:
    """The item's side of an equality, and the other."""
    if isinstance(node, Compare) and node.relation is Relation.EQ:
        for key, other in (node.children, node.children[::-1]):
            if item in key.free and key.free <= own and item not in other.free and other.free - own:
                return key, other
    return None


def _is_conditional_sum(fold: Fold) -> bool:
    """Whether its terms are 0 unless a condition holds, as those of `count` are."""
    match fold:
        case Fold(reduction=Reduction.SUM, body=If(otherwise=Constant(value=0))):
            return True
    return False
