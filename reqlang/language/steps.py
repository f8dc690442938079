"""Bounds the work of nested ranges whose ends come from data, which loading cannot know.

The outer range's end is made unknown where the nest would take too many steps. That is written in
ordinary nodes, so that every evaluator and solver agrees on it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from reqlang.language import functions
from reqlang.language.build import Builder
from reqlang.language.limits import MAX_STEPS
from reqlang.language.program import Call, Fold, Lookup, Node, Range, Reduction, Relation, Variable
from reqlang.language.types import COUNT, INT


class Steps:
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
