"""Bounds the work of loops.

`LoopSizes` estimates how often a body runs where the file alone tells, so that a file past the
limit on terms is refused as it loads. `StepLimit` is for ranges whose ends come from data.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from reqlang.language import functions
from reqlang.language.build import Builder, checked_size
from reqlang.language.limits import MAX_STEPS
from reqlang.language.program import (
    Call,
    Constant,
    Fold,
    Lookup,
    Node,
    Range,
    Reduction,
    Relation,
    Sum,
    Variable,
)
from reqlang.language.types import COUNT, INT, Value


class LoopSizes:
    """How often loops repeat their bodies, where the file alone tells."""

    def __init__(self) -> None:
        self.terms_checked = 0
        self._unrolled = 1  # The product of the lengths of the lists being unrolled.
        self._midway: dict[Node, Value] = {}  # Each node's value when its loops are half done.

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


class StepLimit:
    """Bounds the work of nested ranges whose ends come from data, which loading cannot know.

    The outer range's end is made unknown where the loops would take too many steps together. That
    is written in ordinary nodes, so that every evaluator and solver agrees on it.
    """

    def __init__(self, build: Builder) -> None:
        self._build = build
        self.ranges: dict[Variable, Range] = {}  # Each loop's range, as it was written.

    def limited(self, variable: Variable, items: Node, bodies: Iterable[Node]) -> Node:
        """What a loop with these bodies is to run over."""
        inner = list(_outermost_folds(bodies))
        if not isinstance(items, Range) or not inner:
            return items
        nest = [items, *(fold.items for fold in _all_folds(inner))]
        ranges = [each for each in nest if isinstance(each, Range)]
        if len(ranges) < 2 or not any(map(self._reads_data, ranges)):
            return items
        build, steps = self._build, self._count(variable, items, inner)
        fits = build.compare(Relation.LE, steps, build.constant(INT, MAX_STEPS))
        high = build.if_(INT, fits, items.high, build.constant(INT, None))
        return build.range(variable.type, items.low, high)

    def _reads_data(self, node: Node) -> bool:
        """A length does not count, since the data is then as large as the range."""
        if node.type == COUNT:
            return False
        if isinstance(node, Variable):
            return node not in self.ranges
        if isinstance(node, Call) and node.function is functions.LENGTH:
            return False
        return isinstance(node, Lookup) or any(map(self._reads_data, node.children))

    def _count(self, variable: Variable, items: Node, inner: list[Fold]) -> Node:
        """How many times a loop and those inside it run their innermost bodies."""
        build = self._build
        zero, one = build.constant(INT, 0), build.constant(INT, 1)
        counts = [
            self._count(
                fold.variable,
                self.ranges.get(fold.variable, fold.items),
                list(_outermost_folds(fold.children[1:])),
            )
            for fold in inner
        ]
        each = build.call(INT, functions.MAX, build.sum(INT, counts), one)
        if isinstance(items, Range):
            span = build.sum(INT, [items.high, one], [items.low])
            size = build.call(INT, functions.MAX, span, zero)
        else:
            size = build.call(INT, functions.LENGTH, items)
        if variable in each.free:
            limited = self.limited(variable, items, [each])
            steps = build.fold(INT, Reduction.SUM, variable, limited, None, each, 1)
            # Over known items, the sum is unknown only if it is itself too much work.
            too_many = build.constant(INT, MAX_STEPS + 1)
            return build.default(INT, steps, build.if_(INT, build.missing(size), zero, too_many))
        return build.call(INT, functions.MULTIPLY, build.default(INT, size, zero), each)


def _outermost_folds(roots: Iterable[Node]) -> Iterator[Fold]:
    seen, pending = set(), list(roots)
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            if isinstance(node, Fold):
                yield node
            else:
                pending.extend(node.children)


def _all_folds(folds: Iterable[Fold]) -> Iterator[Fold]:
    for fold in folds:
        yield fold
        yield from _all_folds(_outermost_folds(fold.children[1:]))
