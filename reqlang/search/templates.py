"""Decision diagrams of a program, compiled once and shared by all the rows that they suit.

A condition on x becomes evidence in the diagram. Any other value of x that the rules need is a
constant of it, so rows that differ there have diagrams of their own.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from reqlang.data.columns import Array, Column
from reqlang.evaluate.columns import Frame
from reqlang.language.program import Node, Variable
from reqlang.language.types import Labels, Value
from reqlang.search.knowns import Knowns
from reqlang.search.layout import Layout
from reqlang.search.lowering import Scope
from reqlang.search.symbolic import Collection, Condition, Fixed, Symbolic, known
from reqlang.search.unknowns import Unknowns
from reqlang_solvers.diagram import Diagram
from reqlang_solvers.formula import Choice, Formula, among, conjoin
from reqlang_solvers.solver import Budget

_UNKNOWN = 2  # Evidence is 0 for false, and 1 for true.
_FEW_ROWS = 24  # Fewer are quicker one by one than as columns.
_MAX_ENTRIES = 1024
_MAX_NODES = 500_000


@dataclass(frozen=True)
class Fact:
    """A condition on x, with the values of the loop variables that it reads."""

    node: Node
    bound: tuple[tuple[Variable, Value], ...]


@dataclass(frozen=True, eq=False)
class Template:
    diagram: Diagram
    facts: Sequence[Fact] = ()

    def given(self, knowns: Knowns, x: Sequence[Value]) -> list[int]:
        truths = (knowns.value(fact.node, x, fact.bound) for fact in self.facts)
        return [_UNKNOWN if truth is None else int(truth) for truth in truths]

    def given_rows(
        self, knowns: Knowns, frame: Frame, x: Callable[[int], Sequence[Value]], rows: Array
    ) -> Array | None:
        """(facts, rows), for some rows of a frame."""
        if not self.facts:
            return None
        if len(rows) < _FEW_ROWS:
            return np.array([self.given(knowns, x(row)) for row in rows.tolist()], np.int8).T
        chosen = frame.bind({}, rows)
        given = np.empty((len(self.facts), len(rows)), dtype=np.int8)
        for at, fact in enumerate(self.facts):
            inner = chosen.bind({v: Column.of(v.type, [value]) for v, value in fact.bound})
            holds = inner.holds(fact.node)
            given[at] = holds + _UNKNOWN * ~(holds | inner.fails(fact.node))
        return given


def lower_with_evidence(
    knowns: Knowns, layout: Layout, parameters: Sequence[Value], budget: Budget
) -> tuple[Formula, dict[Fact, Choice]]:
    constants = dict(zip(knowns.split.parameters, map(Fixed, parameters), strict=True))
    evidence: dict[Fact, Choice] = {}

    def condition(fact: Fact) -> Condition:
        choice = evidence.setdefault(fact, Choice(layout.count + len(evidence), 3))
        return Condition(among(choice, 0b010), among(choice, 0b001))

    def stand_in(node: Node, scope: Scope) -> Symbolic | None:
        budget.check()
        if node in knowns.split.conditions:
            return condition(Fact(node, knowns.loop_values(node, scope)))
        if (test := knowns.split.sets.get(node)) is not None:
            member = test.arguments[1]
            assert isinstance(member, Variable)
            assert isinstance(member.type, Labels)
            held = [condition(Fact(test, ((member, code),))) for code in range(member.type.size)]
            return Collection(
                [(c.true, Fixed(code)) for code, c in enumerate(held)], known(held[0])
            )
        return constants.get(node)

    unknowns = Unknowns(knowns.program.outputs, layout.lengths, listed=True)
    scope = Scope(unknowns.values, knowns.compiled, stand_in=stand_in)
    return conjoin([scope.rule(rule).true for rule in knowns.program.rules]), evidence


class Shelf:
    """The templates that were made last, within a bound on their number and size."""

    def __init__(self) -> None:
        self._templates: dict[
            Hashable, Template
        ] = {}  # Each step on it is atomic, so threads share it.

    def get(self, key: Hashable) -> Template | None:
        return self._templates.get(key)

    def put(self, key: Hashable, template: Template) -> None:
        self._templates[key] = template
        nodes = sum(kept.diagram.nodes for kept in list(self._templates.values()))
        for old in list(self._templates)[:-1]:
            if len(self._templates) <= _MAX_ENTRIES and nodes <= _MAX_NODES:
                break
            dropped = self._templates.pop(old, None)
            nodes -= 0 if dropped is None else dropped.diagram.nodes
