"""Conditions as rows of the linear program: connectives, quantifiers and comparisons."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from reqlang.data.columns import Array
from reqlang.errors import UnsupportedError
from reqlang.evaluate import distinct, logic
from reqlang.evaluate.columns import Frame
from reqlang.evaluate.vectors import Vector, stretch
from reqlang.language import functions
from reqlang.language import program as nodes
from reqlang.language.checker.builtins import near_gap
from reqlang.language.program import Call, Node, Reduction, Relation, walk
from reqlang.language.types import BOOL, SeqType
from reqlang.lowering.milp.arithmetic import NumberLowering, escape_of, not_linear
from reqlang.lowering.milp.cases import Cases, check_size, filled
from reqlang_solvers.arrays import joined_ranges
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.milp.linearise import (
    ABOVE,
    BELOW,
    EXACTLY,
    Escape,
    cliques,
    one_side,
)
from reqlang_solvers.milp.model import Affine, NotLinear


class NonlinearRule(UnsupportedError):
    """`obstacle` is a clause that says why the rule of this name has no linear program."""

    def __init__(self, message: str, rule: str | None = None, obstacle: str = "") -> None:
        super().__init__(message)
        self.rule, self.obstacle = rule, obstacle


class ConditionLowering(NumberLowering):
    """Adds rules to a model, or raises `NotLinear`."""

    restricted = False  # Set once `near` has become `==`, so that the program may allow too little.

    @cached_property
    def _placeholders(self) -> dict[Node, Vector]:
        """A value for each sequence output, so that the evaluator can tell its length."""
        return {
            output: filled(output, np.zeros(1, dtype=np.int64), own)
            for output, own in self._cells.items()
            if isinstance(output.type, SeqType)
        }

    def add(self, condition: Node, frame: Frame) -> None:
        """Require a rule's condition. The frame has a row for each x."""
        cases = Cases(frame.child(self._placeholders, None, frame.size), np.arange(frame.size))
        cases.frame.on_steps = lambda _: self._budget.check()  # A choice's table may hold a loop.
        self._root, self._steps = condition, 0
        with np.errstate(all="ignore"):
            self._require(cases, condition, True, None)

    def _require(self, cases: Cases, node: Node, truth: bool, escape: Escape) -> None:
        """The condition is known and has this truth value."""
        self._step()
        if not len(cases):
            return
        if not self._reads.parts(node):
            return self._forbid(~cases.where(truth, node), escape)
        if isinstance(node, nodes.Not):
            return self._require(cases, node.operand, not truth, escape)
        if escape is None and self._reads.is_member(node):
            places, known = self._choices.places(cases, node)
            if known is None:
                return self._model.fix(self._choices.cells(node).columns(places), truth)
        if (literal := self._plain_literal(cases, node, truth)) is not None:
            return self._model.at_least_one(literal + escape)
        match node:
            case nodes.Chain() if isinstance(node, nodes.And) == truth:
                for operand in node.operands:
                    self._require(cases, operand, truth, escape)
            case nodes.Chain():
                self._require_one(cases, node.operands, truth, escape)
            case nodes.Fold(reduction=Reduction.DIFFERENT):
                self._differ(cases, node, truth, escape)
            case nodes.Fold():
                items, rows = self._items(cases, node, escape)
                if (node.reduction is Reduction.ALL) == truth:
                    self._require(items, node.body, truth, escape_of(escape, rows))
                else:
                    found = self._literal(items, node.body, truth).gathered(rows, len(cases))
                    self._model.at_least_one(found + escape)
            case nodes.If():
                taken = self._indicator(cases, node.condition, escape, EXACTLY)
                self._require(cases, node.then, truth, taken.complement + escape)
                self._require(cases, node.otherwise, truth, taken + escape)
            case nodes.Compare():
                relation = node.relation if truth else node.relation.opposite
                self._compare(cases, node, relation, escape)
            case _:
                raise not_linear(node)

    def _require_one(
        self, cases: Cases, operands: Sequence[Node], truth: bool, escape: Escape
    ) -> None:
        """At least one of the operands has this truth value."""
        settled = np.zeros(len(cases), dtype=bool)
        for operand in operands:
            if not self._reads.parts(operand):
                settled |= cases.where(truth, operand)
        if settled.any():
            rows = np.flatnonzero(~settled)
            cases, escape = cases.take(rows), escape_of(escape, rows)
        # The last operand gets no switch, so one that would need a switch is put last.
        *others, last = sorted(filter(self._reads.parts, operands), key=self._needs_switch)
        for operand in others if len(cases) else ():
            escape = self._literal(cases, operand, truth) + escape
        self._require(cases, last, truth, escape)

    def _needs_switch(self, node: Node) -> bool:
        node = node.operand if isinstance(node, nodes.Not) else node
        return not self._reads.is_member(node) and self._choices.of(node) is None

    def _literal(self, cases: Cases, node: Node, truth: bool) -> Affine:
        """0 or 1. It can be 1 just where the condition has this truth value."""
        if not len(cases):
            return Affine.constant(np.zeros(0))
        if not self._reads.parts(node):
            return Affine.constant(cases.where(truth, node) * 1.0)
        if (literal := self._plain_literal(cases, node, truth)) is None:
            literal = self._model.switches(len(cases))
            self._require(cases, node, truth, literal.complement)
        return literal

    def _plain_literal(self, cases: Cases, node: Node, truth: bool) -> Affine | None:
        """For a condition on one choice or one member, which needs no new column."""
        if isinstance(node, nodes.Not):
            return self._plain_literal(cases, node.operand, not truth)
        if self._reads.is_member(node):
            places, known = self._choices.places(cases, node)
            held = Affine.of(self._choices.cells(node).columns(places))
            literal = held if truth else held.complement
            if known is None:
                return literal
            self._unknowns_met += 1
            return literal.times(Affine.constant(known * 1.0))
        if (part := self._choices.of(node)) is None:
            return None
        table = self._choices.table(cases, node, part)
        self._unknowns_met += table.known is not None
        return self._choices.weigh(cases, part, logic.where_is(truth, table))

    def _indicator(self, cases: Cases, node: Node, escape: Escape, side: int) -> Affine:
        model, before = self._model, self._unknowns_met
        if not self._reads.parts(node):
            true = cases.where(True, node)
            self._forbid(~true & ~cases.where(False, node), escape)
            return Affine.constant(true * 1.0)
        if (plain := self._plain_literal(cases, node, True)) is not None:
            if self._unknowns_met > before:
                model.at_least_one(plain + self._plain_literal(cases, node, False) + escape)
            return plain
        if isinstance(node, nodes.And):  # Such as a set's member that passes a filter on x.
            known = [cases.frame.value(o) for o in node.operands if not self._reads.parts(o)]
            passes = logic.connect(known, decisive=False)
            if passes.known is None and len(known) == len(node.operands) - 1:
                rows = np.flatnonzero(stretch(passes.values, len(cases)))
                if not len(rows):
                    return Affine.constant(np.zeros(len(cases)))
                [rest] = filter(self._reads.parts, node.operands)
                inner = self._indicator(cases.take(rows), rest, escape_of(escape, rows), side)
                return inner.gathered(rows, len(cases))
        switch = model.switches(len(cases))
        for truth in (False, True) if side == ABOVE else (True, False):
            self._require(cases, node, truth, (switch.complement if truth else switch) + escape)
            if side and self._unknowns_met == before and not _has_connective(node):
                break
        return switch

    def _compare(
        self, cases: Cases, node: nodes.Compare, relation: Relation, escape: Escape
    ) -> None:
        model, left, right = self._model, node.left, node.right
        for ratio, bound, sign in ((left, right, 1), (right, left, -1)):
            if self._is_ratio(ratio) and not self._reads.parts(bound):
                assert isinstance(ratio, Call)
                relation = relation if sign > 0 else relation.mirrored
                return self._compare_ratio(cases, ratio, bound, relation, escape)
        if relation in (Relation.EQ, Relation.NE):
            if self._choices.of(left) and self._choices.of(right) and left.type != BOOL:
                return self._compare_choices(cases, left, right, relation is Relation.EQ, escape)
            gap = self._number(cases, left, escape) - self._number(cases, right, escape)
            if relation is Relation.EQ:
                return model.zero(gap, escape)
            return one_side(model, gap, -gap, True, escape)
        if relation is Relation.LE and (difference := near_gap(node)) is not None:
            self.restricted = True
            return model.zero(self._number(cases, difference, escape), escape, loose=True)
        if relation in (Relation.GT, Relation.GE):
            left, right = right, left
        strict = relation in (Relation.LT, Relation.GT)
        low = self._number(cases, left, escape, ABOVE)
        if (
            isinstance(right, Call)
            and right.function is functions.ABS
            and not self._choices.of(right)
        ):
            inner = self._number(cases, right.arguments[0], escape)
            return one_side(model, low - inner, low + inner, strict, escape)
        model.at_most_zero(low - self._number(cases, right, escape, BELOW), escape, strict)

    def _is_ratio(self, node: Node) -> bool:
        divides = isinstance(node, Call) and node.function is functions.DIVIDE
        return divides and bool(self._reads.parts(node.children[1])) and not self._choices.of(node)

    def _compare_ratio(
        self, cases: Cases, ratio: Call, bound: Node, relation: Relation, escape: Escape
    ) -> None:
        """A mean or a share, multiplied out."""
        model = self._model
        top, bottom = (self._number(cases, side, escape) for side in ratio.arguments)
        if (model.extent(bottom.merged())[0] < 0).any():
            raise NotLinear("it divides by outputs that may be negative")
        self._unknowns_met += 1
        model.at_most_zero(-bottom, escape, strict=True)
        gap = top - bottom.times(self._number(cases, bound, escape))
        if relation is Relation.EQ:
            model.zero(gap, escape)
        elif relation is Relation.NE:
            one_side(model, gap, -gap, True, escape)
        else:
            gap = gap if relation in (Relation.LE, Relation.LT) else -gap
            model.at_most_zero(gap, escape, relation in (Relation.LT, Relation.GT))

    def _compare_choices(
        self, cases: Cases, left: Node, right: Node, equal: bool, escape: Escape
    ) -> None:
        """With a row for each value that they can share, which is far tighter than a difference."""
        parts = [part for side in (left, right) if (part := self._choices.of(side))]
        tables = [
            self._choices.table(cases, *pair) for pair in zip((left, right), parts, strict=True)
        ]
        for part, table in zip(parts, tables, strict=True):
            self._require_known(cases, part, table, escape)
        cells = [self._choices.cells(part) for part in parts]
        sizes = [own.size * len(cases) for own in cells]
        codes = [
            own.reshape(len(cases), -1)
            for own in distinct.dense_codes(list(map(stretch, [t.values for t in tables], sizes)))
        ]
        places = [self._choices.places(cases, part)[0] for part in parts]
        values = max(int(own.max()) for own in codes) + 1
        alike = cells[0] is cells[1] and all((own == codes[0][0]).all() for own in codes)
        if not equal and escape is None and alike and (places[0] != places[1]).all():
            members, groups = cliques(*places)
            rows = groups[:, None] * values + codes[0][0]
            held = cells[0].each_value(members).gathered(rows.ravel(), (groups[-1] + 1) * values)
            return self._model.at_most_zero(held.plus(-1), None)
        rows = np.arange(len(cases))[:, None] * values
        first, second = (
            own.each_value(at).gathered((rows + code).ravel(), len(cases) * values)
            for own, at, code in zip(cells, places, codes, strict=True)
        )
        excess = first - second if equal else (first + second).plus(-1)
        if escape is not None:
            excess -= escape.take(np.repeat(np.arange(len(cases)), values))
        self._model.at_most_zero(excess, None)

    def _differ(self, cases: Cases, fold: nodes.Fold, truth: bool, escape: Escape) -> None:
        """The loop's terms all differ, or if `truth` is false, some do not."""
        model = self._model
        if (found := self._value_counts(cases, fold, escape)) is not None:
            counts, owners = found
            if truth:
                return model.at_most_zero(counts.plus(-1), escape_of(escape, owners))
            repeated = model.switches(len(counts))
            model.at_most_zero(repeated + repeated - counts, None)
        else:
            gaps, left_out, owners = self._pair_differences(cases, fold, escape)
            if truth:
                return one_side(model, gaps, -gaps, True, left_out + escape_of(escape, owners))
            repeated = model.switches(len(gaps))
            model.zero(gaps, repeated.complement)
            model.at_most_zero(left_out, repeated.complement)
        model.at_least_one(repeated.gathered(owners, len(cases)) + escape)

    def _pair_differences(
        self, cases: Cases, fold: nodes.Fold, escape: Escape
    ) -> tuple[Affine, Affine, Array]:
        """For each pair of terms: their difference, how many of them are left out, and its case."""
        terms, counts, rows = self._terms(cases, fold, escape, EXACTLY)
        starts = np.searchsorted(rows, rows)
        earlier = np.arange(len(rows)) - starts
        check_size(earlier.sum())
        first, second = joined_ranges(starts, earlier), np.repeat(np.arange(len(rows)), earlier)
        left_out = counts.complement.take(first) + counts.complement.take(second)
        return terms.take(first) - terms.take(second), left_out, rows[first]


def _has_connective(node: Node) -> bool:
    """If so, one side of it might hide that the other is unknown."""
    return any(isinstance(each, nodes.Chain | nodes.Fold) for each in walk([node]))
