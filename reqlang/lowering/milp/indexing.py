"""Rewrites rules so that they read a set or a sequence of outputs one cell at a time."""

from __future__ import annotations

from collections.abc import Sequence

from reqlang.data.columns import Column
from reqlang.language import functions
from reqlang.language import program as nodes
from reqlang.language.build import Builder, Rewriter
from reqlang.language.program import Call, Fold, Node, Reduction, Relation, Variable, walk
from reqlang.language.types import BOOL, INT, Labels, Number, SeqType, SetType, Type, item_of


class Indexer(Rewriter):
    """Rewrites rules so that every loop over an output is one over its positions or members.

    Where x alone decides whether a value is unknown, a default for it becomes an `if` on x.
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
                return self._loop_over_members(
                    items, node.type, node.reduction, node.variable, where, body, node.level
                )
            case Call(function=functions.LENGTH, arguments=(items,)) if self._is_set(items):
                member = build.variable(item_of(items.type), "member", "bound")
                return self._loop_over_members(
                    items, INT, Reduction.SUM, member, None, build.constant(INT, 1)
                )
            case Call(function=functions.HAS, arguments=(items, asked)) if self._is_set(items):
                if not (asked := self.rewrite(asked)).free.isdisjoint(self._variables):
                    member = build.variable(asked.type, "member", "bound")
                    same = build.compare(Relation.EQ, asked, member)
                    return self._loop_over_members(items, BOOL, Reduction.ANY, member, None, same)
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

    def _loop_over_members(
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
    """Whether some valid x may make the node unknown. It errs towards yes."""
    for node in walk([root]):
        match node:
            case Variable(optional=True) | nodes.Constant(value=None) | Fold() | nodes.Range():
                return True
            case Call() if node.function.partial:
                return True
            case nodes.Lookup() if Column.of(node.type, node.cells).known is not None:
                return True
    return False
