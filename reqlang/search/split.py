"""Splits rules at x: finds the largest parts that read inputs and no output.

Those are computed by the evaluator, for a whole batch at once. What is left is the same problem
for every row.
"""

from __future__ import annotations

from dataclasses import dataclass

from reqlang.language.program import Fold, Node, Program, Range, Variable
from reqlang.language.types import BOOL, SeqType


@dataclass(frozen=True)
class Split:
    conditions: frozenset[Node]  # They may also read loop variables that are lowered as constants.
    parameters: tuple[Node, ...]  # Of any other type. They read inputs alone.


def split(program: Program) -> Split:
    inputs = frozenset(program.inputs)
    chosen: set[Variable] = set(program.outputs)  # And the loop variables that depend on them.
    conditions: set[Node] = set()
    parameters: list[Node] = []
    seen: set[Node] = set()
    pending = [rule.condition for rule in program.rules]
    while pending:
        node = pending.pop()
        if node in seen or node.free.isdisjoint(inputs):
            continue
        seen.add(node)
        if node.free.isdisjoint(chosen) and node.type == BOOL:
            conditions.add(node)
        elif node.free <= inputs and not isinstance(node, Range):
            parameters.append(node)
        else:
            if isinstance(node, Fold) and not node.items.free.isdisjoint(chosen):
                sequence = isinstance(node.items.type, SeqType) and not isinstance(
                    node.items, Range
                )
                if sequence:  # The items of a range or a set are constants, there or not.
                    chosen.add(node.variable)
            pending.extend(node.children)
    return Split(frozenset(conditions), tuple(parameters))
