"""The lengths of a sequence output. A repair keeps the model's length, so each may have a gap."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import cache

from reqlang.analysis.lint.linter import Linter
from reqlang.language import functions
from reqlang.language.build import Builder
from reqlang.language.program import And, Call, Node, Program, Relation, Rule, Variable, walk
from reqlang.language.types import INT, NumberType, SeqType, has_any_length
from reqlang_solvers.formula import Formula, conjoin


def is_free(output: Variable) -> bool:
    return has_any_length(output.type)


def size_type(sequence: Variable) -> NumberType:
    assert isinstance(sequence.type, SeqType)
    return NumberType(True, sequence.type.least, sequence.type.most)


def having(linter: Linter, sequences: Sequence[Variable], length: int) -> Formula:
    """That all the sequences have this length."""
    build = Builder(sequences)
    sizes = [build.call(INT, functions.LENGTH, sequence) for sequence in sequences]
    same = build.and_(build.compare(Relation.EQ, s, build.constant(INT, length)) for s in sizes)
    return linter.space.condition(same).true


def allowed(linter: Linter, rules: Sequence[Rule]) -> Formula:
    """What the rules say of lengths alone, such as `len(tags) == len(words)`."""
    parts = (part for rule in rules for part in length_parts(rule))
    return conjoin(linter.space.condition(part).true for part in parts)


def lengths_alone(program: Program) -> Program:
    """What the rules say of lengths, with an int in place of each sequence output."""
    build = Builder(walk(rule.condition for rule in program.rules))
    sizes: dict[Node, Variable] = {
        output: build.variable(size_type(output), output.name, "output")
        for output in filter(is_free, program.outputs)
    }

    @cache
    def measured(node: Node) -> Node:
        if node.free.isdisjoint(sizes):
            return node
        if isinstance(node, Call) and (size := sizes.get(node.arguments[0])) is not None:
            if node.function is functions.LENGTH:
                return size
            position = measured(node.arguments[1])
            first = build.compare(Relation.GE, position, build.constant(INT, 0))
            return build.and_([first, build.compare(Relation.LT, position, size)])
        return build.rebuilt(node, [measured(child) for child in node.children])

    rules = []
    for rule in program.rules:
        if parts := list(map(measured, length_parts(rule))):
            condition = Builder(walk(parts)).and_(parts)
            rules.append(dataclasses.replace(rule, condition=condition, premise=None))
    return dataclasses.replace(program, outputs=tuple(sizes.values()), rules=tuple(rules))


def length_parts(rule: Rule) -> list[Node]:
    node = rule.condition
    return list(filter(_is_on_length, node.operands if isinstance(node, And) else [node]))


def _is_on_length(condition: Node) -> bool:
    outputs = {variable for variable in condition.free if variable.role == "output"}
    return (
        bool(outputs)
        and all(map(is_free, outputs))
        and all(_measures(node) or outputs.isdisjoint(node.children) for node in walk([condition]))
    )


def _measures(node: Node) -> bool:
    return isinstance(node, Call) and node.function in (functions.LENGTH, functions.INSIDE)
