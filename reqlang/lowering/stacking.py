"""The rows of a batch as one program, in which each output is a sequence over all of them.

It has no inputs: what may not change is looked up in its column. A sequence's items lie one row
after another, and so do a set's members, as bools. A rule for each row becomes a loop.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from reqlang.data.columns import Array, Column, Mask, Ragged, dense
from reqlang.data.labels import LabelSpace
from reqlang.evaluate import distinct
from reqlang.evaluate.columns import ColumnEvaluator
from reqlang.evaluate.vectors import stretch
from reqlang.language import functions
from reqlang.language.build import Builder, Rewriter
from reqlang.language.limits import PastLimit
from reqlang.language.program import (
    And,
    Call,
    Cost,
    Node,
    Program,
    Reduction,
    Relation,
    Rule,
    Variable,
    walk,
)
from reqlang.language.types import BOOL, INT, SeqType, SetType, Storage, Type, item_of
from reqlang.lowering.milp.conditions import NonlinearRule
from reqlang.lowering.milp.indexing import Indexer
from reqlang.wording import named
from reqlang_grammar.tree import NOWHERE
from reqlang_solvers.arrays import joined_ranges
from reqlang_solvers.milp.model import NotLinear

PINNED = ""  # The name of the rule that holds some rows as they are. No file's rule has it.


def cells_of(column: Column) -> tuple[Column, Array]:
    """An output's labels, numbers or members in all rows, and how many each row has."""
    values, size = column.values, len(column)
    if isinstance(column.type, SetType):
        members = dense(values) if isinstance(values, Ragged) else np.asarray(values)
        return Column(BOOL, members.ravel()), np.full(size, members.shape[1])
    if isinstance(values, Ragged):
        return values.items.take(joined_ranges(values.starts, values.lengths)), values.lengths
    return Column(column.type, values), np.ones(size, dtype=np.int64)


class Stack(Rewriter):
    """Builds that `program`.

    `columns` have the inputs and an answer for each of one or more rows.
    `searched` are the outputs that may change, though not in the `pinned` rows.
    """

    def __init__(
        self,
        written: Program,
        columns: Mapping[Variable, Column],
        searched: Sequence[Variable],
        pinned: Mask,
    ) -> None:
        assert written.rows is not None
        self._rows, self._columns, self._size = written.rows, columns, len(pinned)
        self._evaluator = ColumnEvaluator(written)
        rules = [
            rule
            for rule in written.rules + written.enforced
            if rule in written.enforced or not rule.condition.free.isdisjoint(searched)
        ]
        roots = [rule.condition for rule in rules]
        roots += [node for cost in written.costs for node in (cost.weight, cost.is_positive)]
        build = Builder(walk([*roots, self._rows.positions]))
        super().__init__(build)
        self._column_of = {
            variable: self._rows.columns.get(variable)
            or build.variable(SeqType(variable.type), variable.name, variable.role)
            for variable in columns
        }
        self._variable_of: dict[Node, Variable] = {
            column: variable for variable, column in self._column_of.items()
        }
        self._cells = {output: cells_of(columns[output]) for output in searched}
        self._outputs = {
            output: build.variable(SeqType(_cell_type(output)), output.name, "output")
            for output in searched
        }
        # For each output, the row of each of its cells.
        self.owners = [np.repeat(np.arange(self._size), n) for _, n in self._cells.values()]
        self._starts = {o: Column(INT, np.cumsum(n) - n) for o, (_, n) in self._cells.items()}
        self._counts = {o: Column(INT, n) for o, (_, n) in self._cells.items()}

        stacked = list(map(self._stacked, rules))
        self.program = Program(
            written.sources,
            (),
            tuple(self._outputs.values()),
            (),
            (),
            (*self._pins(pinned), *stacked),
            (),
            tuple(map(self._cost, written.costs)),
        )

    def columns(self, cells: Sequence[Column]) -> dict[Variable, Column]:
        """Each searched output with a value for each row, from its cells."""
        columns = {}
        for (output, (_, counts)), own in zip(self._cells.items(), cells, strict=True):
            values = own.values
            if isinstance(output.type, SetType):
                values = np.asarray(values).reshape(self._size, -1)
            elif isinstance(output.type, SeqType):
                values = Ragged.packed(counts, own)
            columns[output] = Column(output.type, values)
        return columns

    # A rule for each row becomes one about `rows`.

    def _for_all(self, rule: Rule) -> Node:
        condition = rule.condition
        parts = condition.operands if isinstance(condition, And) else (condition,)
        return self._build.and_([self._unique(part) or self._in_each_row(part) for part in parts])

    def _in_each_row(self, condition: Node) -> Node:
        own = sorted(condition.free & {*self._columns, self._rows.position}, key=lambda v: v.name)
        if not own:
            return condition
        at = self._position()
        if condition.free.isdisjoint(self._variable_of) or not all(map(self._is_key, own)):
            return self._forall(at, self._size, self._in_row(condition, at))
        # A rule for each group would otherwise be lowered again for each of the group's rows.
        firsts = np.unique(self._groups(own), return_index=True)[1]
        return self._forall(at, len(firsts), self._in_row(condition, self._at(firsts, at)))

    def _unique(self, condition: Node) -> Node | None:
        """In each group of rows that share the other keys, those that read an output differ."""
        build, keys = self._build, self._rows.keys.get(condition, ())
        given = [key for key in keys if self._is_key(key)]
        chosen = [key for key in keys if key not in given]
        spaces = [LabelSpace.of("key", key.type) for key in chosen]
        if not chosen or (len(chosen) > 1 and not all(spaces)):
            return None
        groups = self._groups(given)
        ends, group, at = np.cumsum(counts := np.bincount(groups)), *map(self._position, "gi")
        members = build.range(INT, self._at(ends - counts, group), self._at(ends - 1, group))
        row = self._at(np.argsort(groups, kind="stable"), at)
        terms = [self._in_row(key, row) for key in chosen]
        if len(terms) == 1:
            differ = build.fold(BOOL, Reduction.DIFFERENT, at, members, None, terms[0], 1)
        else:  # At most one row has each combination of values.
            values = [(self._position(), space) for space in spaces if space]
            same = build.and_(
                build.compare(Relation.EQ, term, build.lookup(term.type, v, own.run(0, own.size)))
                for term, (v, own) in zip(terms, values, strict=True)
            )
            count = build.fold(INT, Reduction.SUM, at, members, same, self._number(1), 1)
            differ = build.compare(Relation.LE, count, self._number(1))
            for value, space in values:
                differ = self._forall(value, space.size, differ)
        known = [build.not_(build.missing(key)) for key in (given if len(terms) == 1 else keys)]
        return build.and_([*map(self._in_each_row, known), self._forall(group, len(ends), differ)])

    def _is_key(self, node: Node) -> bool:
        """Whether it is a single value that follows from what is fixed in its own row."""
        fixed = all(v in self._columns and v not in self._outputs for v in node.free)
        return fixed and node.type.storage is not Storage.ITEMS

    def _groups(self, keys: Sequence[Node]) -> Array:
        """Numbers from 0 up, which are equal for the rows that are alike in these keys."""
        frame, size = self._evaluator.frame(self._size, self._columns), self._size
        groups = np.zeros(size, dtype=np.int64)
        for column in map(frame.evaluate, keys):
            assert not isinstance(column.values, Ragged)
            codes = distinct.value_codes(stretch(column.values, size)) + 1
            codes *= True if column.known is None else column.known
            groups = distinct.value_codes(groups * (codes.max() + 1) + codes)
        return groups

    def _in_row(self, node: Node, row: Node) -> Node:
        build = self._build
        cells: dict[Variable, Node] = {
            variable: build.call(variable.type, functions.ITEM, build.adopt(column), row)
            for variable, column in self._column_of.items()
            if variable in node.free
        }
        return build.substituted(node, {**cells, self._rows.position: row})

    # A rule about `rows` becomes one about cells.

    def _stacked(self, rule: Rule) -> Rule:
        """Loops over a row's set or sequence go by position, so that they read one cell at once."""
        node = self._for_all(rule)
        searched = [part for part in walk([node]) if self._collection(part)]
        searched += [
            self._column_of[o] for o in self._outputs if o.type.storage is not Storage.ITEMS
        ]
        try:
            condition = self.rewrite(Indexer(searched, self._build).rewrite(node))
        except (NotLinear, PastLimit) as obstacle:
            raise NonlinearRule(str(obstacle), rule.name, str(obstacle)) from None
        return Rule(rule.name, None, condition, rule.span)

    def _collection(self, node: Node) -> tuple[Variable, Node] | None:
        """The output and the row, if the node is one row's set or sequence that may change."""
        if isinstance(node, Call) and node.type.storage is Storage.ITEMS:
            output = self._variable_of.get(node.arguments[0])
            if output is not None and output in self._outputs:
                return output, node.arguments[1]
        return None

    def _replacement(self, node: Node) -> Node | None:
        if node is self._rows.size:
            return self._number(self._size)
        build = self._build
        match node:
            case Call(arguments=(items, *rest)) if found := self._collection(items):
                if (part := self._part(node, *found, *map(self.rewrite, rest[:1]))) is not None:
                    return part
            case Call(function=functions.INSIDE, arguments=(column, row)) if (
                column in self._variable_of
            ):
                return self._inside(self.rewrite(row), self._number(self._size))
            case Call(function=functions.ITEM, arguments=(column, row)) if (
                column in self._variable_of
            ):
                variable, row = self._variable_of[column], self._row(row)
                if variable not in self._outputs:
                    return build.lookup(node.type, row, self._columns[variable])
                if self._collection(node):
                    raise NotLinear(f"it needs all of {named(variable.name)} at once")
                return build.call(node.type, functions.ITEM, self._outputs[variable], row)
        return None

    def _part(self, node: Call, output: Variable, row: Node, at: Node | None = None) -> Node | None:
        """What is asked of one row's set or sequence."""
        build, row = self._build, self._row(row)
        count = build.lookup(INT, row, self._counts[output])
        if at is None:
            return count if node.function is functions.LENGTH else None
        if node.function is functions.INSIDE:
            return self._inside(at, count)
        if node.function not in (functions.HAS, functions.ITEM):
            return None
        place = build.sum(INT, [build.lookup(INT, row, self._starts[output]), at])
        if node.function is functions.ITEM:
            place = build.if_(INT, self._inside(at, count), place, self._number(-1))
        return build.call(node.type, functions.ITEM, self._outputs[output], place)

    def _inside(self, at: Node, count: Node) -> Node:
        ends = (Relation.GE, self._number(0)), (Relation.LT, count)
        return self._build.and_(self._build.compare(relation, at, end) for relation, end in ends)

    def _row(self, row: Node) -> Node:
        """`previous` names a row before the first, though it drops what it reads there."""
        if isinstance(row, Variable):
            return row
        return self._build.call(INT, functions.MAX, self.rewrite(row), self._number(0))

    # What a repair keeps, and what it costs.

    def _pins(self, pinned: Mask) -> list[Rule]:
        build, at, conditions = self._build, self._position(), []
        for (output, (cells, _)), owners in zip(self._cells.items(), self.owners, strict=True):
            if len(places := np.flatnonzero(pinned[owners])):
                kind, place = _cell_type(output), self._at(places, at)
                cell = build.call(kind, functions.ITEM, self._outputs[output], place)
                same = build.compare(Relation.EQ, cell, build.lookup(kind, place, cells))
                conditions.append(self._forall(at, len(places), same))
        return [Rule(PINNED, None, build.and_(conditions), NOWHERE)] if conditions else []

    def _cost(self, cost: Cost) -> Cost:
        build, output, at = self._build, cost.output, self._position()
        if not cost.weight.free:
            return replace(cost, output=self._outputs[output])
        row = self._at(self.owners[list(self._outputs).index(output)], at)
        # Only a pinned row has a weight that is not above 0.
        usable = build.default(BOOL, cost.is_positive, build.constant(BOOL, False))
        weight = build.if_(cost.weight.type, usable, cost.weight, self._number(1))
        if cost.position is not None:
            within = build.sum(INT, [at], [build.lookup(INT, row, self._starts[output])])
            weight = build.substituted(weight, {cost.position: within})
        weight = self.rewrite(self._in_row(weight, row))
        return Cost(self._outputs[output], cost.measure, weight, build.constant(BOOL, True), at)

    def _position(self, name: str = "i") -> Variable:
        return self._build.variable(INT, name, "bound")

    def _number(self, value: int) -> Node:
        return self._build.constant(INT, value)

    def _at(self, numbers: Array, position: Node) -> Node:
        return self._build.lookup(INT, position, Column(INT, numbers))

    def _forall(self, variable: Variable, count: int, body: Node) -> Node:
        every = self._build.range(INT, self._number(0), self._number(count - 1))
        return self._build.fold(BOOL, Reduction.ALL, variable, every, None, body, 1)


def _cell_type(output: Variable) -> Type:
    return BOOL if isinstance(output.type, SetType) else item_of(output.type)
