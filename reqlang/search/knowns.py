"""The values of the parts of rules that read no output."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from reqlang.evaluate.columns import ColumnEvaluator
from reqlang.evaluate.row import compile_node
from reqlang.language.program import Node, Program, Variable
from reqlang.language.types import Value
from reqlang.search.lowering import Compiled, Scope
from reqlang.search.split import split
from reqlang.search.symbolic import Fixed


class Knowns:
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
