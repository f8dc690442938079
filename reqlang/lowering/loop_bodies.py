"""Lowers the body of a long loop a few times, and renames its choices for the other items.

A body is a function of its leaves: what it reads from collections, and its parts with no output.
Items have the same *shape* if their leaves differ only in which choices they read. Their formulas
are then the same, but for those choices.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

from reqlang.language import functions
from reqlang.language import program as nodes
from reqlang.language.types import SeqType
from reqlang.lowering.symbolic import CannotLower, Condition, Fixed, Symbolic, Tabled, as_condition
from reqlang_solvers.formula import (
    FALSE,
    TRUE,
    Among,
    And,
    Choice,
    Formula,
    Node,
    Not,
    bottom_up,
    shared,
)

_READS = (functions.ITEM, functions.INSIDE, functions.HAS)
_MAX_SHAPES = 256


class BodyCache:
    def __init__(self, fold: nodes.Fold) -> None:
        self._body = fold.body
        self._leaves = _leaves(fold)
        self._lowered: dict[Hashable, tuple[list[Choice], Condition, list[Node]]] = {}

    def condition(self, lower: Callable[[nodes.Node], Symbolic]) -> Condition:
        """The body, in the scope of one item."""
        choices: dict[Choice, int] = {}
        try:
            shape = tuple([_shape(lower(leaf), choices) for leaf in self._leaves or ()])
        except CannotLower:
            self._leaves = None
        if self._leaves is None:
            return as_condition(lower(self._body))
        if shape in self._lowered:
            return _renamed(*self._lowered[shape], choices)
        condition = as_condition(lower(self._body))
        parts = list(dict.fromkeys([*bottom_up(condition.true), *bottom_up(condition.false)]))
        self._lowered[shape] = list(choices), condition, parts
        plain = all(isinstance(part, Among | And | Not) for part in parts)
        if not plain or len(self._lowered) > _MAX_SHAPES:
            self._leaves = None
        return condition


def _leaves(fold: nodes.Fold) -> list[nodes.Node] | None:
    """`None` if the body has a loop of its own, which is no function of fixed leaves."""
    leaves: dict[nodes.Node, None] = {}
    seen = set()
    listed = isinstance(fold.items.type, SeqType) and not isinstance(fold.items, nodes.Range)
    chosen = listed and _reads_output(fold.items)  # Otherwise the items are constants.
    pending = [fold.body]
    while pending:
        node = pending.pop()
        if node in seen or isinstance(node, nodes.Constant):
            continue
        seen.add(node)
        reads = isinstance(node, nodes.Call) and node.function in _READS
        outputless = not _reads_output(node)
        if (
            reads
            or node is fold.variable
            or fold.variable not in node.free
            or (outputless and not chosen)
        ):
            leaves[node] = None
        elif isinstance(node, nodes.Fold):
            return None
        else:
            pending.extend(node.children)
    return list(leaves)


def _reads_output(node: nodes.Node) -> bool:
    return any(variable.role == "output" for variable in node.free)


def _shape(value: Symbolic, choices: dict[Choice, int]) -> Hashable:
    """The value, with each choice replaced by the order in which it was met."""

    def formula(part: Formula) -> Hashable:
        if isinstance(part, Among):
            return choices.setdefault(part.choice, len(choices)), part.choice.size, part.mask
        if part is TRUE or part is FALSE:
            return part is TRUE
        raise CannotLower

    if isinstance(value, Fixed):
        return value
    if isinstance(value, Tabled) and isinstance(value.values, range | tuple):
        return choices.setdefault(value.choice, len(choices)), value.values
    if isinstance(value, Condition):
        return formula(value.true), formula(value.false)
    raise CannotLower


def _renamed(
    old: list[Choice], condition: Condition, parts: list[Node], new: Iterable[Choice]
) -> Condition:
    names = dict(zip(old, new, strict=True))
    made: dict[Node, Formula] = {}
    for part in parts:
        if isinstance(part, Among):
            made[part] = shared(Among, names[part.choice], part.mask)
        elif isinstance(part, And):
            made[part] = shared(And, tuple([made[operand] for operand in part.operands]))
        elif isinstance(part, Not):
            made[part] = shared(Not, made[part.operand])
    return Condition(made[condition.true], made[condition.false])
