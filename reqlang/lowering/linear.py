"""Rules over real outputs, lowered once for every x: what they read of x becomes variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from reqlang.data.columns import Array, Column
from reqlang.evaluate.columns import Frame
from reqlang.language import functions
from reqlang.language import program as nodes
from reqlang.language.program import Node
from reqlang.language.types import BOOL, NumberType, Value
from reqlang.lowering.scope import Scope
from reqlang.lowering.split import InputParts
from reqlang.lowering.symbolic import CannotLower, Condition, Fixed, Numeric, Symbolic
from reqlang.lowering.unknowns import Unknowns
from reqlang_solvers.formula import Choice, among, conjoin
from reqlang_solvers.linear.problem import LinearProblem
from reqlang_solvers.solver import Budget
from reqlang_solvers.terms import Extent, Number, Variable, term_of

_Bound = tuple[tuple[nodes.Variable, Value], ...]  # Loop variables, with their values.


@dataclass(frozen=True)
class _Given:
    """The variables for one part that reads only x."""

    value: Variable
    known: Choice


class LinearTemplate:
    """The rules as a `LinearProblem`, with a variable for each part that reads only x.

    Given an `x`, it serves that x alone, and then also takes rules whose shape depends on x.

    Raises `UnsupportedError` for rules that it cannot take, and `GaveUp`.
    """

    def __init__(
        self, parts: InputParts, lengths: Sequence[int], budget: Budget, x: Sequence[Value] | None
    ) -> None:
        program = parts.program
        self._parts = parts
        self._inputs, self._outputs = frozenset(program.inputs), frozenset(program.outputs)
        self._given: dict[tuple[Node, _Bound], _Given] = {}
        self.unknowns = Unknowns(program.outputs, lengths, listed=False)
        if x is None:
            scope = Scope(self.unknowns.values, parts.compiled, budget.check, self._stand_in)
        else:
            inputs = dict(zip(program.inputs, map(Fixed, x), strict=True))
            scope = Scope({**inputs, **self.unknowns.values}, parts.compiled, budget.check)
        formula = conjoin([scope.rule(rule).true for rule in program.rules])
        reals = [variable for variable in self.unknowns.variables if isinstance(variable, Number)]
        self.problem = LinearProblem(formula, reals)

    def _stand_in(self, node: Node, scope: Scope) -> Symbolic | None:
        if node.free.isdisjoint(self._inputs) or not node.free.isdisjoint(self._outputs):
            return None
        if not all(isinstance(scope.lower(v), Fixed) for v in node.free - self._inputs):
            return None
        if node.type != BOOL and not isinstance(node.type, NumberType):
            if isinstance(node, nodes.Variable):
                raise CannotLower("its shape depends on an input")
            return None
        if _is_linear(node):  # The inputs themselves are doubles, where their sum may not be.
            return None
        index = len(self.unknowns.variables) + 2 * len(self._given)
        value = Choice(index, 2) if node.type == BOOL else Number(index, Extent(False))
        key = node, self._parts.loop_values(node, scope)
        given = self._given.setdefault(key, _Given(value, Choice(index + 1, 2)))
        known = among(given.known, 0b10)
        if isinstance(given.value, Choice):
            return Condition.of(among(given.value, 0b10), known)
        return Numeric(term_of(given.value), known)

    def given(self, x: Sequence[Value]) -> Mapping[Variable, Array]:
        values = (self._parts.value(node, x, bound) for node, bound in self._given)
        return self._arrays(
            1, [Column.of(n.type, [v]) for (n, _), v in zip(self._given, values, strict=True)]
        )

    def given_rows(self, frame: Frame) -> Mapping[Variable, Array]:
        columns = [
            frame.bind({v: Column.of(v.type, [value]) for v, value in bound}).evaluate(node)
            for node, bound in self._given
        ]
        return self._arrays(frame.size, columns)

    def _arrays(self, size: int, columns: Sequence[Column]) -> dict[Variable, Array]:
        arrays: dict[Variable, Array] = {}
        for given, column in zip(self._given.values(), columns, strict=True):
            arrays[given.value] = np.broadcast_to(np.asarray(column.values), size)
            arrays[given.known] = np.broadcast_to(
                True if column.known is None else column.known, size
            )
        return arrays


def _is_linear(node: Node) -> bool:
    match node:
        case nodes.Sum():
            return all(isinstance(child.type, NumberType) for child in node.children)
        case nodes.Call(function=functions.MULTIPLY):
            return any(isinstance(argument, nodes.Constant) for argument in node.arguments)
        case nodes.Call(function=functions.DIVIDE):
            return isinstance(node.arguments[1], nodes.Constant)
    return False
