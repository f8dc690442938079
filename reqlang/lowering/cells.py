"""The outputs as a linear program's columns, and which of those each node of a rule reads."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reqlang.data.columns import Array, Column
from reqlang.data.labels import LabelSpace
from reqlang.language import functions
from reqlang.language import program as nodes
from reqlang.language.build import Builder, Rewriter
from reqlang.language.program import Call, Fold, Node, Reduction, Relation, Variable, walk
from reqlang.language.types import BOOL, INT, Labels, Number, SeqType, SetType, Type, item_of
from reqlang.scores.layout import item_space
from reqlang_solvers.milp.model import Affine, Model, NotLinear, NumberTooLarge

_LARGEST = 2**44  # Of a whole number's bound.


@dataclass(frozen=True)
class Cells:
    """An output's `count` labels, numbers or members, for each x.

    A number, a set's member and a choice between two values are one column each. A larger choice
    has a column for each value, of which one is 1.
    """

    type: Type
    first: int
    count: int
    space: LabelSpace | None  # Of a choice.
    moved: Array | None = None  # Where each column is, if those of the outputs take turns.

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
            if any((_LARGEST if whole else 1e18) < max(end, -end) < math.inf for end in ends):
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

    def may_be_unknown(self, node: Node) -> bool:
        """Whether it has a connective, whose one side might hide that the other is unknown."""
        return any(isinstance(each, nodes.Chain | Fold) for each in walk([node]))


class Indexed(Rewriter):
    """Rewrites rules so that every loop over an output is one over its positions or members.

    What may be unknown is rewritten too, as a test of that, where x alone decides it.
    """

    def __init__(self, outputs: Sequence[Node], build: Builder) -> None:
        super().__init__(build)
        self._outputs = frozenset(outputs)
        self._variables = {v for output in outputs for v in output.free if v.role == "output"}
        self._known: dict[Node, Node | None] = {}

    def _replacement(self, node: Node) -> Node | None:
        build = self._build
        match node:
            case Fold(items=Node(type=SeqType()) as items) if items in self._outputs:
                at = build.variable(INT, "position", "bound")
                item = {node.variable: build.call(node.variable.type, functions.ITEM, items, at)}
                length = build.call(INT, functions.LENGTH, items)
                last = build.sum(INT, [length], [build.constant(INT, 1)])
                where = node.where and self.rewrite(build.substituted(node.where, item))
                body = self.rewrite(build.substituted(node.body, item))
                every = build.range(INT, build.constant(INT, 0), last)
                return build.fold(node.type, node.reduction, at, every, where, body, 1, node.level)
            case Fold(items=Call(function=functions.ASCENDING, arguments=(items,)) | items) if (
                self._is_set(items)
            ):
                where, body = node.where and self.rewrite(node.where), self.rewrite(node.body)
                return self._over(
                    items, node.type, node.reduction, node.variable, where, body, node.level
                )
            case Call(function=functions.LENGTH, arguments=(items,)) if self._is_set(items):
                member = build.variable(item_of(items.type), "member", "bound")
                return self._over(items, INT, Reduction.SUM, member, None, build.constant(INT, 1))
            case Call(function=functions.HAS, arguments=(items, asked)) if self._is_set(items):
                if not (asked := self.rewrite(asked)).free.isdisjoint(self._variables):
                    member = build.variable(asked.type, "member", "bound")
                    same = build.compare(Relation.EQ, asked, member)
                    return self._over(items, BOOL, Reduction.ANY, member, None, same)
            case nodes.Compare() if mean := self._mean_and_bound(node):
                relation, (total, count, bound) = mean[0], map(self.rewrite, mean[1:])
                scaled = build.call(bound.type, functions.MULTIPLY, bound, count)
                some = build.compare(Relation.GT, count, build.constant(INT, 0))
                holds = build.compare(relation, total, scaled)
                return build.if_(BOOL, some, holds, build.constant(BOOL, None))
            case nodes.Default(value=Fold(reduction=Reduction.MIN | Reduction.MAX) as fold):
                if not any(map(_can_be_unknown, fold.children)):  # Then only its being empty is.
                    where = fold.where or build.constant(BOOL, True)
                    some = build.fold(
                        BOOL, Reduction.ANY, fold.variable, fold.items, None, where, 1
                    )
                    return build.if_(node.type, *map(self.rewrite, (some, *node.children)))
            case nodes.Default() | nodes.Missing() if not node.free.isdisjoint(self._variables):
                value, *fallback = map(self.rewrite, node.children)
                if (known := self._is_known(value)) is not None:
                    if fallback:
                        return build.if_(node.type, known, value, *fallback)
                    return build.not_(known)
        return None

    def _is_known(self, node: Node) -> Node | None:
        """The condition that a node is known, if it has a plain one. That is never unknown."""
        if node not in self._known:
            self._known[node] = self._find_known(node)
        return self._known[node]

    def _find_known(self, node: Node) -> Node | None:
        build, false = self._build, self._build.constant(BOOL, False)
        if node.free.isdisjoint(self._variables):
            return build.not_(build.missing(node))
        match node:
            case Call(function=functions.ITEM, arguments=(items, at)) if items in self._outputs:
                return build.default(BOOL, build.call(BOOL, functions.INSIDE, items, at), false)
            case nodes.If() if node.condition.free.isdisjoint(self._variables):
                then, otherwise = self._is_known(node.then), self._is_known(node.otherwise)
                if then is None or otherwise is None:
                    return None
                return build.default(BOOL, build.if_(BOOL, node.condition, then, otherwise), false)
            case Fold(reduction=Reduction.SUM, items=nodes.Range()):
                # Where there is a filter, only it may be unknown.
                body, where = self._is_known(node.body), node.where and self._is_known(node.where)
                each = body if node.where is None else where if body is build.not_(false) else None
                if each is None or not node.items.free.isdisjoint(self._variables):
                    return None
                every = build.fold(BOOL, Reduction.ALL, node.variable, node.items, None, each, 1)
                return build.default(BOOL, every, false)
            case nodes.Lookup() if all(cell is not None for cell in node.cells):
                return self._is_known(node.code)
            case Call() if node.function.partial:
                return None
            case Variable() | Call() | nodes.Compare() | nodes.Sum() | nodes.Not():
                parts = [known for child in node.children if (known := self._is_known(child))]
                return build.and_(parts) if len(parts) == len(node.children) else None
        return None

    def _mean_and_bound(self, node: nodes.Compare) -> tuple[Relation, Node, Node, Node] | None:
        """Where outputs choose a mean's terms, it is linear once its count is multiplied out."""
        for relation, mean, bound in (
            (node.relation, node.left, node.right),
            (node.relation.mirrored, node.right, node.left),
        ):
            match mean:
                case Call(
                    function=functions.DIVIDE,
                    arguments=(
                        total,
                        Fold(reduction=Reduction.SUM, body=nodes.Constant(value=1)) as count,
                    ),
                ) if bound.free.isdisjoint(self._variables):
                    if not count.free.isdisjoint(self._variables):
                        return relation, total, count, bound
        return None

    def _is_set(self, node: Node) -> bool:
        kind = node.type
        return node in self._outputs and isinstance(kind, SetType) and isinstance(kind.item, Labels)

    def _over(
        self,
        items: Node,
        kind: Type,
        reduction: Reduction,
        member: Variable,
        where: Node | None,
        body: Node,
        level: Number = 0,
    ) -> Node:
        build, labels = self._build, item_of(items.type)
        assert isinstance(labels, Labels)
        held = build.call(BOOL, functions.HAS, items, build.adopt(member))
        if reduction is Reduction.ALL:
            body = build.implies(held, body)
        elif reduction is Reduction.ANY:
            body = build.and_([held, body])
        else:
            where = held if where is None else build.and_([held, where])
        every = build.range(labels, build.constant(INT, 0), build.constant(INT, labels.size - 1))
        return build.fold(kind, reduction, member, every, where, body, 1, level)


def _can_be_unknown(root: Node) -> bool:
    """For some valid x. It may say so of a node that cannot."""
    for node in walk([root]):
        match node:
            case Variable(optional=True) | nodes.Constant(value=None) | Fold() | nodes.Range():
                return True
            case Call() if node.function.partial:
                return True
            case nodes.Lookup() if Column.of(node.type, node.cells).known is not None:
                return True
    return False
