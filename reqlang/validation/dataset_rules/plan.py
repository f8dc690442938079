"""Rewrites data set rules so that they read summaries of the rows, and not the rows.

A loop over `rows` that meets the outside only through equalities becomes the same loop over a
table with a row for each key. The evaluator's hash join then looks a key up, with the unknowns of
the rule as it was written. What cannot be rewritten reads whole columns.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from reqlang.language import functions
from reqlang.language.build import Builder, Rewriter
from reqlang.language.joins import find_join
from reqlang.language.program import (
    Call,
    Constant,
    Fold,
    Node,
    Origins,
    Program,
    Reduction,
    Relation,
    Rows,
    Rule,
    Sum,
    Variable,
    walk,
)
from reqlang.language.types import BOOL, INT, SeqType, Storage, Type

FIRST_PASS = 1  # It runs with the row rules, before a part's position in the data is known.


@dataclass(frozen=True, eq=False)
class Grouping:
    """How one loop is summarised. Its nodes read one row by its bare names."""

    rule: Rule
    in_pass: int
    keys: tuple[Node, ...]
    counts: Node  # Whether a row affects any result.
    term: Node
    fold: Fold  # Of the summary, whose columns these variables hold:
    positions: Variable
    columns: tuple[Variable, ...]  # The keys, and then the terms.


@dataclass(frozen=True, eq=False)
class UniqueKey:
    """One `unique`. Its keys are hashed in one pass, and compared in the next."""

    rule: Rule
    in_pass: int
    keys: tuple[Node, ...]
    is_unique: Variable


@dataclass(frozen=True)
class Measurement:
    """One side of a comparison, whose value the report shows."""

    text: str
    node: Node


@dataclass(frozen=True)
class MeasuredLoop:
    """A `forall`, with what is measured for each of its items."""

    fold: Fold
    measures: Sequence[Measurement | MeasuredLoop]


@dataclass(frozen=True, eq=False)
class PlannedRule:
    """A data set rule, and the same rule as it reads summaries."""

    written: Rule
    rewritten: Rule
    per_row: bool
    shown: frozenset[Variable]  # What it reads of the current row.
    measures: Sequence[Measurement | MeasuredLoop]


class DatasetPlan(Rewriter):
    """The passes for the rules whose columns the data has. Every process makes the same plan."""

    def __init__(self, program: Program, labelled: bool) -> None:
        super().__init__(Builder())
        assert program.rows is not None
        self.program, self.rows = program, program.rows
        self.groupings: list[Grouping] = []
        self.keys: list[UniqueKey] = []
        self.earlier: dict[tuple[Variable, int], Variable] = {}  # A cell so many rows before.
        self._bare = {column: variable for variable, column in self.rows.columns.items()}
        self._table = frozenset([self.rows.size, *self._bare])
        self._known_after = dict.fromkeys([*self._table, self.rows.position], FIRST_PASS)
        self.skipped = [
            rule
            for rule in program.dataset_rules
            if not labelled and any(variable.role == "output" for variable in rule.reads)
        ]
        self.rules = [self._plan(r) for r in program.dataset_rules if r not in self.skipped]

        read = _read_by(self._roots(FIRST_PASS))
        self.whole_columns = {
            v: column for v, column in self.rows.columns.items() if column in read
        }
        self.kept = self._kept()
        self.passes = max(
            [FIRST_PASS, *(g.in_pass for g in self.groupings), *(k.in_pass + 1 for k in self.keys)]
        )

    @property
    def is_per_row(self) -> bool:
        return any(planned.per_row for planned in self.rules)

    def _kept(self) -> list[Variable] | None:
        """The inputs and outputs that later passes read, if there are any such passes."""
        later = [g for g in self.groupings if g.in_pass > FIRST_PASS]
        if not (later or self.keys or self.whole_columns or self.is_per_row):
            return None
        read = {
            *_read_by(self._roots(FIRST_PASS + 1)),
            *self.whole_columns,
            *(v for v, _ in self.earlier),
        }
        read |= _read_by(each.written.condition for each in self.rules)  # An example shows these.
        nested = any(variable.owner for variable in read)
        variables = self.program.inputs + self.program.outputs
        return [v for v in variables if v in read or (nested and v.owner)]

    def _roots(self, from_pass: int) -> Iterator[Node]:
        for planned in self.rules:
            yield from _nodes(planned.rewritten)
        for grouping in self.groupings:
            if grouping.in_pass >= from_pass:
                yield from (*grouping.keys, grouping.counts, grouping.term)
        for key in self.keys:
            yield from key.keys

    def _plan(self, rule: Rule) -> PlannedRule:
        if rule.premise is not None and not rule.premise.free <= rule.reads:
            rule = replace(rule, premise=None)  # Constant folding has removed it from the rule.
        self._rule = rule
        self._adopt(_nodes(rule))
        rewritten = replace(
            rule,
            condition=self.rewrite(rule.condition),
            premise=rule.premise and self.rewrite(rule.premise),
            template=tuple(p if isinstance(p, str) else self.rewrite(p) for p in rule.template),
        )
        assert rule.origins is not None
        measures = list(self._measures(rule.condition, rule.origins, set()))
        shown = rule.condition.free - self._table - {self.rows.position}
        return PlannedRule(rule, rewritten, self.rows.is_per_row(rule), shown, measures)

    def _measures(
        self, node: Node, origins: Origins, seen: set[Node]
    ) -> Iterator[Measurement | MeasuredLoop]:
        """The sides of the tests in a condition that read other rows."""
        if node in seen or node in self.rows.keys or node.free.isdisjoint(self._table):
            return
        seen.add(node)
        if isinstance(node, Fold):
            loop = self.rewrite(node)
            assert isinstance(loop, Fold)
            if node.reduction is Reduction.ALL and loop.variable is node.variable:
                yield MeasuredLoop(loop, list(self._measures(node.body, origins, set())))
            return
        sides = origins.sides.get(Origins.key(node), ())
        for span, side in sides:
            if isinstance(side, str) or side.type.storage is Storage.ITEMS:
                continue
            if side.free & self._table and side.free <= node.free:
                self._adopt([side])
                yield Measurement(origins.text(span), self.rewrite(side))
        for child in () if sides else node.children:
            if child.type == BOOL:
                yield from self._measures(child, origins, seen)

    def _adopt(self, roots: Iterable[Node]) -> None:
        for node in walk(roots):
            self._build.adopt(node)

    def _replacement(self, node: Node) -> Node | None:
        if node.free.isdisjoint(self._table):
            return node
        if node in self.rows.keys:
            return self._key(self.rows.keys[node])
        if isinstance(node, Fold) and node.items is self.rows.positions:
            return self._summarised(node)
        if isinstance(node, Call) and node.function is functions.ITEM:
            return self._cell_near_row(*node.arguments)
        return None

    def _cell_near_row(self, column: Node, row: Node) -> Node | None:
        """For a cell of the current row, or of one a fixed number of rows before it."""
        back = _rows_back(row, self.rows)
        if back is None or not isinstance(column, Variable) or column not in self._bare:
            return None
        variable = self._bare[column]
        if back and (variable, back) not in self.earlier:
            self.earlier[variable, back] = self._variable(variable.type, FIRST_PASS)
        return self.earlier[variable, back] if back else self._build.adopt(variable)

    def _key(self, written: Sequence[Node]) -> Node:
        self._adopt(written)
        keys = tuple(map(self.rewrite, written))
        # Hashes may differ from one machine to another, so no worker computes them.
        in_pass = max(self._first_pass_for(keys), FIRST_PASS + 1)
        self.keys.append(UniqueKey(self._rule, in_pass, keys, self._variable(BOOL, in_pass + 1)))
        return self.keys[-1].is_unique

    def _summarised(self, fold: Fold) -> Node | None:
        build, join = self._build, find_join(fold, self._table)
        rest = fold if join is None else join.rest
        if not rest.free <= self._table:
            return None
        keys, sought = ((), ()) if join is None else (join.keys, join.sought)
        true = build.constant(BOOL, True)
        where = rest.where or true
        self._adopt([rest, *keys, *sought, true if join is None else join.possible])
        counts = build.default(BOOL, where, true) if join is None else join.possible
        body = rest.body  # A row that counts has a filter that is true, or else unknown.
        term = body if where is true else build.if_(body.type, where, body, body)
        current = {fold.variable: build.adopt(self.rows.position)}
        *keys_here, counts, term = here = [
            self.rewrite(build.substituted(node, current)) for node in (*keys, counts, term)
        ]

        in_pass, at = self._first_pass_for(here), build.variable(INT, "group", "bound")
        positions = self._variable(SeqType(INT), in_pass)
        kinds = [node.type for node in (*keys, body)]
        columns = tuple(self._variable(SeqType(kind), in_pass) for kind in kinds)
        *cells, own = (
            build.call(kind, functions.ITEM, column, at)
            for kind, column in zip(kinds, columns, strict=True)
        )
        pairs = zip(cells, map(self.rewrite, sought), strict=True)
        same = build.and_(build.compare(Relation.EQ, *pair) for pair in pairs)
        parts: tuple[Node | None, Node] = None if same is true else same, own
        if fold.is_quantifier:
            exists = fold.reduction is Reduction.ANY
            parts = None, build.and_([same, own]) if exists else build.implies(same, own)
        made = build.fold(fold.type, fold.reduction, at, positions, *parts, 1, fold.level)
        assert isinstance(made, Fold)
        self.groupings.append(
            Grouping(self._rule, in_pass, tuple(keys_here), counts, term, made, positions, columns)
        )
        return made

    def _variable(self, kind: Type, known_after: int) -> Variable:
        variable = self._build.variable(kind, f"rows {len(self._known_after)}", "input")
        self._known_after[variable] = known_after
        return variable

    def _first_pass_for(self, nodes: Iterable[Node]) -> int:
        return 1 + max((self._known_after.get(v, 0) for v in _read_by(nodes)), default=0)


plan_of = lru_cache(maxsize=4)(DatasetPlan)


def _nodes(rule: Rule) -> list[Node]:
    return [n for n in (rule.condition, rule.premise, *rule.template) if isinstance(n, Node)]


def _read_by(nodes: Iterable[Node]) -> frozenset[Variable]:
    return frozenset().union(*(node.free for node in nodes))


def _rows_back(row: Node, rows: Rows) -> int | None:
    match row:
        case Sum(added=(start, Constant(value=step)), subtracted=()) if step < 0:
            back = _rows_back(start, rows)
            return None if back is None else back - int(step)
    return 0 if row is rows.position else None
