"""Finds what in a rule is to blame: the item of a `forall`, and the comparison within it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from reqlang.data.rebuild import Rebuilder
from reqlang.data.values import public, show
from reqlang.evaluate.joins import table_join
from reqlang.evaluate.row import compile_node, table_index
from reqlang.language.program import (
    And,
    Chain,
    Constant,
    Fold,
    If,
    Node,
    Not,
    Origins,
    Range,
    Reduction,
    Rule,
    Variable,
    walk,
)
from reqlang.language.types import TEXT, Labels, SeqType, Type, Value
from reqlang_grammar import Span

_Compiled = tuple[Sequence[Variable], Callable[[Sequence[Value]], Value]]
_compiled: WeakKeyDictionary[Rule, dict[Node, _Compiled]] = WeakKeyDictionary()


class Side(NamedTuple):
    """One side of the comparison that failed."""

    text: str  # As the file has it.
    type: Type
    value: Value
    is_literal: bool

    @property
    def public(self) -> object:
        return public(self.type, self.value)


@dataclass
class Cause:
    """Why one rule is not true of some values."""

    rule: Rule
    values: dict[Variable, Value]  # With those of the loops that were entered.
    path: str | None = None
    sides: list[Side] = field(default_factory=list)
    is_hidden: bool = False  # It lies within a loop, so the rule's variables alone do not show it.

    @classmethod
    def of(cls, rule: Rule, values: Mapping[Variable, Value]) -> Cause:
        cause = cls(rule, dict(values))
        if rule.origins is not None:
            cause._descend(rule.origins)
        return cause

    @property
    def message(self) -> str | None:
        if not self.rule.template:
            return self.rule.message
        parts = self.rule.template
        return "".join(p if isinstance(p, str) else in_words(*self._shown(p)) for p in parts)

    @property
    def verdict(self) -> bool | None:
        verdict: bool | None = self._value(self.rule.condition)
        return verdict

    @property
    def evidence(self) -> str:
        sides = (side for side in self.sides if not side.is_literal)
        return " and ".join(f"{side.text} = {show(side.type, side.value)}" for side in sides)

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.path and f"at {self.path}", self.evidence]))

    def _shown(self, node: Node) -> tuple[Type, Value]:
        return Rebuilder.of(self.values).by_key(node.type, self._value(node))

    def _value(self, node: Node) -> Value:
        compiled = _compiled.setdefault(self.rule, {})
        if node not in compiled:
            compiled[node] = (read := list(node.free)), compile_node(node, read)
        variables, evaluate = compiled[node]
        return evaluate([self.values.get(variable) for variable in variables])

    def _descend(self, origins: Origins) -> None:
        """Go down the parts whose truth value is wrong, as far as a test that the file wrote."""
        node, wanted, paths = self.rule.condition, True, dict[Node, str]()
        while (sides := origins.sides.get(Origins.key(node))) is None:
            match node:
                case Not():
                    node, wanted = node.operand, not wanted
                case Chain() if isinstance(node, And) == wanted:
                    node = node.operands[self._first([*map(self._value, node.operands)], wanted)]
                case Chain():  # All of them fail, and the last is an implication's conclusion.
                    node = node.operands[-1]
                case If():
                    if (taken := self._value(node.condition)) is None:
                        node = node.condition
                    else:
                        node = node.then if taken else node.otherwise
                case Fold() if node.reduction is (Reduction.ALL if wanted else Reduction.ANY):
                    if not self._enter(node, wanted, origins, paths):
                        return
                    node = node.body
                case _:
                    return
        for span, side in sides:
            if isinstance(side, str):
                self.sides.append(Side(origins.text(span), TEXT, side, True))
            elif all(v.role != "bound" or v in self.values for v in side.free):
                text = origins.text(span)
                is_literal = isinstance(side, Constant) and not text[0].isalpha()
                self.sides.append(Side(text, *self._shown(side), is_literal))
                self.is_hidden |= any(isinstance(each, Fold) for each in walk([side]))

    @staticmethod
    def _first(verdicts: list[Value], wanted: bool) -> int:
        """The place of the first that is wrong, or else of the first that is unknown."""
        return verdicts.index(not wanted if (not wanted) in verdicts else None)

    def _enter(self, fold: Fold, wanted: bool, origins: Origins, paths: dict[Node, str]) -> bool:
        """Bind a loop's variable to the first item on which it fails, if it has items."""
        items, variable, verdicts = self._value(fold.items), fold.variable, []
        if items is None:
            return False
        items = sorted(items) if isinstance(items, frozenset) else items
        if join := table_join(fold):
            items = table_index(fold).candidates([*map(self._value, join.sought)], math.inf)
        for self.values[variable] in items:
            verdicts.append(self._value(fold.body))
            if verdicts[-1] is (not wanted):
                break
        at = self._first(verdicts, wanted)
        self.values[variable], self.is_hidden = items[at], True
        path = origins.collections.get(variable)
        if path is None or isinstance(fold.items, Fold):
            self.sides.append(Side(variable.name, variable.type, items[at], False))
            return True
        head, *steps = path
        start = paths.get(head) if isinstance(head, Node) else None
        collection = (start or self._written(head, origins)) + "".join(
            self._written(step, origins) for step in steps
        )
        by_place = isinstance(fold.items.type, SeqType) and not (
            isinstance(fold.items, Range) and isinstance(variable.type, Labels)
        )
        place = at if by_place else show(variable.type, items[at])
        self.path = paths[variable] = f"{collection}[{place}]"
        return True

    def _written(self, step: str | Span | Node, origins: Origins) -> str:
        """One step of a `ValuePath`."""
        if isinstance(step, Node):
            return show(step.type, self._value(step))
        return step if isinstance(step, str) else origins.text(step)


def in_words(kind: Type, value: Value) -> str:
    """A value as a rule's message has it."""
    if value is None:
        return "(unknown)"
    plain = kind.public(value)
    return plain if isinstance(plain, str) else show(kind, value)
