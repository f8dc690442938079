"""Lowers a program once for all the rows that one decision diagram can serve.

A condition on x becomes evidence in the diagram. Any other value of x that the rules need is a
constant of it, so rows that differ there have diagrams of their own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reqlang.data.columns import Array, Column
from reqlang.evaluate.rule_file import RuleBlock
from reqlang.language.program import Node, Variable
from reqlang.language.types import Labels, Value
from reqlang.lowering.scope import Scope
from reqlang.lowering.split import InputParts
from reqlang.lowering.symbolic import Collection, Condition, Fixed, Symbolic, known
from reqlang.lowering.unknowns import Unknowns
from reqlang.scores.layout import Layout
from reqlang_solvers.formula import Choice, Formula, among, conjoin
from reqlang_solvers.solver import Budget

_UNKNOWN = 2  # Evidence is 0 for false, and 1 for true.
_FEW_ROWS = 24  # Fewer are quicker one by one than as columns.


@dataclass(frozen=True)
class Fact:
    """A condition on x, with the values of the loop variables that it reads."""

    node: Node
    bound: tuple[tuple[Variable, Value], ...]


def evidence_of(facts: Sequence[Fact], parts: InputParts, x: Sequence[Value]) -> list[int]:
    truths = (parts.value(fact.node, x, fact.bound) for fact in facts)
    return [_UNKNOWN if truth is None else int(truth) for truth in truths]


def evidence_of_rows(
    facts: Sequence[Fact], parts: InputParts, block: RuleBlock, rows: Array
) -> Array | None:
    """(rows, facts), for some rows of a block."""
    if not facts:
        return None
    if len(rows) < _FEW_ROWS:
        return np.array([evidence_of(facts, parts, block.x(row)) for row in rows.tolist()], np.int8)
    chosen = block.select(rows)
    given = np.empty((len(rows), len(facts)), dtype=np.int8)
    for at, fact in enumerate(facts):
        inner = chosen.bind({v: Column.of(v.type, [value]) for v, value in fact.bound})
        holds = inner.holds(fact.node)
        given[:, at] = holds + _UNKNOWN * ~(holds | inner.fails(fact.node))
    return given


def lower_with_evidence(
    parts: InputParts, layout: Layout, parameters: Sequence[Value], budget: Budget
) -> tuple[Formula, dict[Fact, Choice]]:
    constants = dict(zip(parts.split.parameters, map(Fixed, parameters), strict=True))
    evidence: dict[Fact, Choice] = {}

    def condition(fact: Fact) -> Condition:
        choice = evidence.setdefault(fact, Choice(layout.count + len(evidence), 3))
        return Condition(among(choice, 0b010), among(choice, 0b001))

    def stand_in(node: Node, scope: Scope) -> Symbolic | None:
        if node in parts.split.conditions:
            return condition(Fact(node, parts.loop_values(node, scope)))
        if (test := parts.split.sets.get(node)) is not None:
            member = test.arguments[1]
            assert isinstance(member, Variable)
            assert isinstance(member.type, Labels)
            held = [condition(Fact(test, ((member, code),))) for code in range(member.type.size)]
            return Collection(
                [(c.true, Fixed(code)) for code, c in enumerate(held)], known(held[0])
            )
        return constants.get(node)

    unknowns = Unknowns(parts.program.outputs, layout.lengths, listed=True)
    scope = Scope(unknowns.values, parts.compiled, budget.check, stand_in)
    return conjoin([scope.rule(rule).true for rule in parts.program.rules]), evidence
