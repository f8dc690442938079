"""The outputs as a linear program's columns, and which of those each node of a rule reads."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reqlang.data.columns import Array, Column
from reqlang.data.labels import LabelSpace
from reqlang.language import functions
from reqlang.language.program import Call, Node, Variable
from reqlang.language.types import Labels, SeqType, SetType, Type, item_of
from reqlang.scores.layout import item_space
from reqlang_solvers.milp.model import Affine, Model, NotLinear, NumberTooLarge

_LARGEST_WHOLE_BOUND = 2**44


@dataclass(frozen=True)
class Cells:
    """An output's `count` labels, numbers or members, for each x.

    A number, a set's member and a choice between two values are one column each. A larger choice
    has a column for each value, of which one is 1.
    """

    type: Type
    first: int
    count: int
    space: LabelSpace | None  # The labels of a choice. `None` for a number or a member.
    moved: Array | None = None  # Where each column is, if `row_by_row` has reordered them.

    @classmethod
    def declare(cls, model: Model, output: Variable, count: int, rows: int, listed: int) -> Cells:
        """An int is a choice if it has at most `listed` values. `rows` is how many x there are."""
        space, kind, first = item_space(output), item_of(output.type), len(model.lower)
        if isinstance(output.type, SetType):
            if not isinstance(kind, Labels):
                raise NotLinear("a set of numbers has no fixed members")
            space, count = None, kind.size
            model.columns(np.zeros(count * rows), np.ones(count * rows), True, -1)
        elif space is None or (space.is_number and space.size > listed):
            space, (whole, low, high) = None, kind.extent
            ends = [-math.inf if low is None else low, math.inf if high is None else high]
            if kind.places is not None:
                whole, ends = True, [end * kind.scale for end in ends]
            if any(
                (_LARGEST_WHOLE_BOUND if whole else 1e18) < max(end, -end) < math.inf
                for end in ends
            ):
                raise NumberTooLarge("a bound is too large for a double")
            lower, upper = (np.full(count * rows, float(end)) for end in ends)
            model.columns(lower, upper, whole, -1)
        elif space.size == 2:
            model.columns(np.zeros(count * rows), np.ones(count * rows), True, -1)
        elif not space.size:
            raise NotLinear("a table has no rows")
        else:
            total = count * rows * space.size
            columns = model.columns(np.zeros(total), np.ones(total), True, 1)
            held = Affine.of(columns).gathered(np.arange(total) // space.size, count * rows)
            model.zero(held.plus(-1), None)
        return cls(output.type, first, count, space)

    @property
    def size(self) -> int:
        """How many values a choice has, and 0 for the rest."""
        return 0 if self.space is None else self.space.size

    @property
    def width(self) -> int:
        """The columns of one cell."""
        return 1 if self.size in (0, 2) else self.size

    @property
    def span(self) -> slice | Array:
        """The columns of the first x."""
        span = slice(self.first, self.first + self.count * self.width)
        return span if self.moved is None else self.moved[span]

    def columns(self, places: Array) -> Array:
        columns = self.first + places * self.width
        return np.asarray(columns if self.moved is None else self.moved[columns])

    def numbers(self, places: Array) -> Affine:
        """The values of these numbers. A decimal's column counts its steps."""
        steps, scale = Affine.of(self.columns(places)), item_of(self.type).scale
        return steps if scale == 1 else replace(steps, weights=steps.weights / scale, unit=scale)

    def column(self, positions: Array) -> Column:
        if self.space is None:
            return Column(item_of(self.type), positions)
        return self.space.column(positions)

    def weigh(self, places: Array, table: Array, unit: int = 1) -> Affine:
        """For each of these choices, the entry of its line of the table at its value."""
        if self.size == 2:
            held = Affine.of(self.columns(places))
            entries = held.at, held.columns, table[:, 1] - table[:, 0]
            return Affine(*entries, table[:, 0], unit, unit, np.abs(table).sum(axis=1))
        # Just one column is 1, so a table that is mostly 1 is shorter as 1 less the rest.
        base = ((table == 1).sum(axis=1) > self.size / 2) * 1.0
        at, values = np.nonzero(table != base[:, None])
        return Affine(
            at, self.columns(places)[at] + values, table[at, values] - base[at], base, unit
        )

    def each_value(self, places: Array) -> Affine:
        """For each of these choices and each value in turn, whether it has that value."""
        if self.size == 2:
            return self.weigh(np.repeat(places, 2), np.tile(np.eye(2), (len(places), 1)))
        return Affine.of((self.columns(places)[:, None] + np.arange(self.size)).ravel())


def row_by_row(
    model: Model, cells: dict[Variable, Cells], owners: Sequence[Array]
) -> dict[Variable, Cells]:
    """The cells, with their columns in the order of the rows that own them."""
    pairs = zip(cells.values(), owners, strict=True)
    rows = np.concatenate([np.repeat(own, each.width) for each, own in pairs])
    moved = model.reorder(np.argsort(rows, kind="stable"))
    return {output: replace(own, moved=moved) for output, own in cells.items()}


class Reads:
    """Finds the *parts* of y that a node reads: a scalar output, an item or a membership."""

    def __init__(self, outputs: Sequence[Variable], empty: Iterable[Variable] = ()) -> None:
        """`empty` are the sequences of length 0, which are known as they are."""
        self._outputs = frozenset(outputs).difference(empty)
        self._parts: dict[Node, frozenset[Node]] = {}

    def parts(self, node: Node) -> frozenset[Node]:
        if node not in self._parts:
            self._parts[node] = self._find(node)
        return self._parts[node]

    def _find(self, node: Node) -> frozenset[Node]:
        if node.free.isdisjoint(self._outputs):
            return frozenset()
        if isinstance(node, Variable):
            return frozenset([node])
        children = node.children
        if isinstance(node, Call) and children[0] in self._outputs:
            kind, function = children[0].type, node.function
            if isinstance(kind, SeqType) and function in (functions.LENGTH, functions.INSIDE):
                children = children[1:]  # A repair keeps each length.
            elif function in (functions.ITEM, functions.HAS) and not self.parts(children[1]):
                return frozenset([node])
        return frozenset().union(*map(self.parts, children))

    def sole(self, node: Node) -> Node | None:
        """The one part that a node reads, unless a loop within it moves that part."""
        if len(parts := self.parts(node)) != 1:
            return None
        [part] = parts
        whole = isinstance(part.type, SetType | SeqType)
        return None if whole or not part.free <= node.free else part

    def besides(self, node: Node, part: Node) -> frozenset[Variable]:
        """The loop variables that a node reads, other than to say which cell its one part is."""
        found, pending, seen = set[Variable](), [node], {part}
        while pending:
            if (each := pending.pop()) in seen:
                continue
            seen.add(each)
            if self.parts(each):
                pending += each.children
            elif not (isinstance(each, Call) and each.arguments == part.children):  # `INSIDE`.
                found |= each.free
        return frozenset(variable for variable in found & node.free if variable.role == "bound")

    def output(self, part: Node) -> Variable:
        variable = part.arguments[0] if isinstance(part, Call) else part
        assert isinstance(variable, Variable)
        return variable

    def is_member(self, node: Node) -> bool:
        return isinstance(node, Call) and node.function is functions.HAS and self.sole(node) is node
