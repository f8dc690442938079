"""Splits rules at x: finds the largest parts that read inputs and no output.

Those are computed by the evaluator, for a whole batch at once. What is left is the same problem
for every row.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reqlang.evaluate.columns import ColumnEvaluator
from reqlang.evaluate.row import compile_node
from reqlang.language.build import Builder
from reqlang.language.functions import HAS
from reqlang.language.program import Call, Fold, Node, Program, Range, Variable
from reqlang.language.types import BOOL, Labels, SeqType, SetType, Type, Value
from reqlang.lowering.scope import Compiled, Scope
from reqlang.lowering.symbolic import Fixed

_FEW_LABELS = 512


@dataclass(frozen=True)
class Split:
    conditions: frozenset[Node]  # They may also read loop variables that are lowered as constants.
    parameters: tuple[Node, ...]  # Of any other type. They read inputs alone.
    # A set of a few labels is a condition for each, so that rows need not agree on the whole set.
    sets: dict[Node, Call]  # Whether the set has the call's second argument, a loop variable.


class InputParts:
    """Computes the parts of a program's rules that read no output."""

    def __init__(self, program: Program, columns: Callable[[], ColumnEvaluator] | None) -> None:
        self.program = program
        self.split = split(program)
        self.compiled: Compiled = {}
        self._columns = columns
        self._inputs = frozenset(program.inputs)
        self._functions: dict[Node, Callable[[Sequence[Value]], Value]] = {}

    def parameters(self, x: Sequence[Value]) -> tuple[Value, ...]:
        return tuple([self.value(node, x) for node in self.split.parameters])

    def value(
        self, node: Node, x: Sequence[Value], bound: Sequence[tuple[Variable, Value]] = ()
    ) -> Value:
        """`bound` is as `loop_values` gives it."""
        function = self._functions.get(node)
        if function is None:
            variables = [*self.program.inputs, *(variable for variable, _ in bound)]
            function = self._functions[node] = compile_node(node, variables, self._columns)
        return function([*x, *[value for _, value in bound]])

    def loop_values(self, node: Node, scope: Scope) -> tuple[tuple[Variable, Value], ...]:
        """The loop variables that one of the split's conditions reads, with their values."""
        pairs = []
        for variable in sorted(node.free - self._inputs, key=id):
            value = scope.lower(variable)
            assert isinstance(value, Fixed)
            pairs.append((variable, value.value))
        return tuple(pairs)


def split(program: Program) -> Split:
    inputs = frozenset(program.inputs)
    chosen: set[Variable] = set(program.outputs)  # And the loop variables that depend on them.
    conditions: set[Node] = set()
    parameters: list[Node] = []
    sets: dict[Node, Call] = {}
    seen: set[Node] = set()
    pending = [rule.condition for rule in program.rules]
    while pending:
        node = pending.pop()
        if node in seen or node.free.isdisjoint(inputs):
            continue
        seen.add(node)
        if node.free.isdisjoint(chosen) and node.type == BOOL:
            conditions.add(node)
        elif node.free <= inputs and _is_small_set(node.type):
            sets[node] = _membership(node)
        elif node.free <= inputs and not isinstance(node, Range):
            parameters.append(node)
        else:
            if isinstance(node, Fold) and _is_sequence(node.items) and node.items.free & chosen:
                chosen.add(node.variable)
            pending.extend(node.children)
    return Split(frozenset(conditions), tuple(parameters), sets)


def _is_sequence(items: Node) -> bool:
    """The items of a range or a set are constants instead, whether they are there or not."""
    return isinstance(items.type, SeqType) and not isinstance(items, Range)


def _is_small_set(kind: Type) -> bool:
    return (
        isinstance(kind, SetType)
        and isinstance(kind.item, Labels)
        and kind.item.size <= _FEW_LABELS
    )


def _membership(node: Node) -> Call:
    assert isinstance(node.type, SetType)
    member = Builder().variable(node.type.item, "member", "bound")
    test = Call(BOOL, HAS, (node, member))
    test.free, test.size, test.depth = node.free | member.free, node.size + 2, node.depth + 1
    return test
