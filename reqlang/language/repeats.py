"""How often loops repeat their bodies, where the file alone tells."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from reqlang.language.build import checked_size
from reqlang.language.program import Call, Constant, Lookup, Node, Range, Sum, Variable
from reqlang.language.types import Value


class Repeats:
    def __init__(self) -> None:
        self.terms_checked = 0
        self._unrolled = 1  # The product of the lengths of the lists being unrolled.
        self._midway: dict[Node, Value] = {}

    @contextmanager
    def one_item_of(self, count: int) -> Iterator[None]:
        """Stop at the first item that shows that unrolling all would be past the limit."""
        before, outer = self.terms_checked, self._unrolled
        self._unrolled *= count
        try:
            yield
        finally:
            self._unrolled = outer
        checked_size((self.terms_checked - before) * outer * count)

    def length(self, low: Node, high: Node) -> int:
        """A range's length when the loops round it are half done: its mean, if it is linear."""
        first, last = self._value(low), self._value(high)
        return 1 if first is None or last is None else max(int(last - first) + 1, 1)

    def enter(self, variable: Variable, items: Node, length: int) -> None:
        """Note a loop, since the ranges within it may depend on its variable."""
        if isinstance(items, Range) and length > 1:
            first = self._value(items.low)
            self._midway[variable] = None if first is None else first + (length - 1) // 2

    def _value(self, node: Node) -> Value:
        if node not in self._midway:
            self._midway[node] = self._compute(node)
        return self._midway[node]

    def _compute(self, node: Node) -> Value:
        if isinstance(node, Constant):
            return node.value
        if not isinstance(node, Sum | Call | Lookup):
            return None
        values = [self._value(child) for child in node.children]
        if None in values:
            return None
        if isinstance(node, Sum):
            return sum(values[: len(node.added)]) - sum(values[len(node.added) :])
        return node.function.apply(*values) if isinstance(node, Call) else node.cells[values[0]]
