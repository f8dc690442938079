"""Rules as the rows of a linear program, for one x.

The column evaluator computes all that reads no output, so x's values become coefficients, and a
loop is lowered for all of its items at once. The program allows every y that the rules do.

Each step takes an `escape`: a sum that is at least 1 wherever some other part of the rule may hold
instead. What the step adds need be right only where that is 0. An unknown value makes a comparison
neither true nor false, so there it simply requires an escape.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from reqlang.data.columns import Array, Mask
from reqlang.errors import UnsupportedError
from reqlang.evaluate import distinct, joins, logic, numbers
from reqlang.evaluate.columns import Frame
from reqlang.evaluate.estimates import Estimate
from reqlang.evaluate.vectors import Vector, stretch
from reqlang.language import functions
from reqlang.language import program as nodes
from reqlang.language.builtins import near_gap
from reqlang.language.program import Call, Node, Reduction, Relation, Variable, walk
from reqlang.language.types import BOOL, SeqType, Storage
from reqlang.lowering.cases import Cases, Choices, check_size, filled
from reqlang.lowering.cells import Cells, Reads
from reqlang_solvers.arrays import joined_ranges
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.milp.linearise import (
    ABOVE,
    BELOW,
    EXACTLY,
    Escape,
    cliques,
    extreme,
    floor,
    one_side,
)
from reqlang_solvers.milp.model import Affine, Model, NotLinear, NumberTooLarge
from reqlang_solvers.solver import Budget

_FREE_STEPS = 512


class NonlinearRule(UnsupportedError):
    """`obstacle` is a clause that says why the rule of this name has no linear program."""

    def __init__(self, message: str, rule: str | None = None, obstacle: str = "") -> None:
        super().__init__(message)
        self.rule, self.obstacle = rule, obstacle


def _take(escape: Escape, rows: Array) -> Escape:
    return None if escape is None else escape.take(rows)


class RowLowering:
    """Adds rules to a model, or raises `NotLinear`. A frame has a row for each x."""

    def __init__(
        self, reads: Reads, cells: Mapping[Variable, Cells], model: Model, budget: Budget
    ) -> None:
        self._reads, self._cells, self._model, self._budget = reads, cells, model, budget
        self._choices = Choices(reads, cells)
        self._unknowns = 0  # How often an unknown value was met.
        self.restricted = False  # `near` became `==`, so the program may allow too little.

    @cached_property
    def _shapes(self) -> dict[Node, Vector]:
        return {
            output: filled(output, np.zeros(1, dtype=np.int64), own)
            for output, own in self._cells.items()
            if isinstance(output.type, SeqType)
        }

    def add(self, condition: Node, frame: Frame) -> None:
        cases = Cases(frame.child(self._shapes, None, frame.size), np.arange(frame.size))
        cases.frame.on_steps = lambda _: self._budget.check()  # A choice's table may hold a loop.
        self._root, self._steps = condition, 0
        with np.errstate(all="ignore"):
            self._require(cases, condition, True, None)

    def _step(self) -> None:
        """A part that is needed both ways is lowered twice, which doubles with each level."""
        self._budget.check()
        self._steps += 1
        if self._steps % _FREE_STEPS == 0 and self._steps > 8 * sum(1 for _ in walk([self._root])):
            raise NotLinear("its conditions are nested too deeply")

    # Conditions.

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
                return self._model.fix(self._cells[self._reads.output(node)].columns(places), truth)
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
                    self._require(items, node.body, truth, _take(escape, rows))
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
                raise NotLinear(_why(node))

    def _forbid(self, where: Mask, escape: Escape) -> None:
        if where.any():
            self._unknowns += 1
            rows = np.flatnonzero(where)
            self._model.at_least_one(Affine.constant(np.zeros(len(rows))) + _take(escape, rows))

    def _require_one(
        self, cases: Cases, operands: Sequence[Node], truth: bool, escape: Escape
    ) -> None:
        settled = np.zeros(len(cases), dtype=bool)
        for operand in operands:
            if not self._reads.parts(operand):
                settled |= cases.where(truth, operand)
        if settled.any():
            rows = np.flatnonzero(~settled)
            cases, escape = cases.take(rows), _take(escape, rows)
        # The last one needs no switch of its own, so that is one that would need it.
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
            held = Affine.of(self._cells[self._reads.output(node)].columns(places))
            literal = held if truth else held.complement
            if known is None:
                return literal
            self._unknowns += 1
            return literal.times(Affine.constant(known * 1.0))
        if (part := self._choices.of(node)) is None:
            return None
        table = self._choices.table(cases, node, part)
        self._unknowns += table.known is not None
        return self._choices.weigh(cases, part, logic.where_is(truth, table))

    def _indicator(self, cases: Cases, node: Node, escape: Escape, side: int) -> Affine:
        """1 where the condition is true, and 0 where it is false. It must be known."""
        model, before = self._model, self._unknowns
        if not self._reads.parts(node):
            true = cases.where(True, node)
            self._forbid(~true & ~cases.where(False, node), escape)
            return Affine.constant(true * 1.0)
        if (plain := self._plain_literal(cases, node, True)) is not None:
            if self._unknowns > before:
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
                inner = self._indicator(cases.take(rows), rest, _take(escape, rows), side)
                return inner.gathered(rows, len(cases))
        switch = model.switches(len(cases))
        for truth in (False, True) if side == ABOVE else (True, False):
            self._require(cases, node, truth, (switch.complement if truth else switch) + escape)
            if side and self._unknowns == before and not self._reads.may_be_unknown(node):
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
            return one_side(self._model, gap, -gap, True, escape)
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
            return one_side(self._model, low - inner, low + inner, strict, escape)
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
        self._unknowns += 1
        model.at_most_zero(-bottom, escape, strict=True)
        gap = top - bottom.times(self._number(cases, bound, escape))
        if relation is Relation.EQ:
            model.zero(gap, escape)
        elif relation is Relation.NE:
            one_side(self._model, gap, -gap, True, escape)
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
            if table.known is not None:
                self._unknowns += 1
                self._model.at_least_one(self._choices.weigh(cases, part, table.known) + escape)
        cells = [self._cells[self._reads.output(part)] for part in parts]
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

    # Repeats.

    def _differ(self, cases: Cases, fold: nodes.Fold, truth: bool, escape: Escape) -> None:
        model = self._model
        if (tallies := self._tallies(cases, fold, escape)) is not None:
            counts, owners = tallies
            if truth:
                return model.at_most_zero(counts.plus(-1), _take(escape, owners))
            repeated = model.switches(len(counts))
            model.at_most_zero(repeated + repeated - counts, None)
        else:
            gaps, left_out, owners = self._gaps(cases, fold, escape)
            if truth:
                return one_side(self._model, gaps, -gaps, True, left_out + _take(escape, owners))
            repeated = model.switches(len(gaps))
            model.zero(gaps, repeated.complement)
            model.at_most_zero(left_out, repeated.complement)
        model.at_least_one(repeated.gathered(owners, len(cases)) + escape)

    def _variety(self, cases: Cases, fold: nodes.Fold, escape: Escape, side: int) -> Affine:
        """How many different terms there are."""
        if (tallies := self._tallies(cases, fold, escape)) is None:
            raise NotLinear(_why(fold))
        counts, owners = tallies
        present = self._model.switches(len(counts))
        if side != BELOW:
            self._model.at_most_zero(counts, present)
        if side != ABOVE:
            self._model.at_most_zero(present - counts, None)
        return present.gathered(owners, len(cases))

    def _tallies(
        self, cases: Cases, fold: nodes.Fold, escape: Escape
    ) -> tuple[Affine, Array] | None:
        """How many terms have each value in each case, and those cases, if values can be listed."""
        part, where = self._choices.of(fold.body), fold.where
        filtered = where is not None and bool(self._reads.parts(where))
        if part is None and self._reads.parts(fold.body):
            return None
        if (
            part is not None
            and where is not None
            and filtered
            and self._choices.of(where) is not part
        ):
            return None
        items, rows = self._items(cases, fold, escape)
        if not len(items):
            return Affine.constant(np.zeros(0)), rows
        each, escape = np.arange(len(items)), _take(escape, rows)
        if part is None:
            assert where is not None
            terms = items.frame.exactly(fold.body)
            counted = self._indicator(items, where, escape, EXACTLY)
        else:
            own, terms = (
                self._cells[self._reads.output(part)],
                self._choices.table(items, fold.body, part),
            )
            counted = own.each_value(self._choices.places(items, part)[0])
            each = np.repeat(each, own.size)
            if where is not None:
                passes = self._choices.table(items, where, part)
                self._forbid_unknown(counted, passes.known, each, escape)
                counted = counted.times(Affine.constant(stretch(passes.values, len(each)) * 1.0))
        self._forbid_unknown(counted, terms.known, each, escape)
        codes = distinct.value_codes(stretch(terms.values, len(each)))
        keys, groups = np.unique(rows[each] * len(each) + codes, return_inverse=True)
        return counted.gathered(groups, len(keys)), keys // len(each)

    def _forbid_unknown(
        self, taken: Affine, known: Mask | None, owners: Array, escape: Escape
    ) -> None:
        if known is not None:
            self._unknowns += 1
            rows = np.flatnonzero(stretch(~known, len(taken)))
            self._model.at_least_one(taken.take(rows).complement + _take(escape, owners[rows]))

    def _gaps(self, cases: Cases, fold: nodes.Fold, escape: Escape) -> tuple[Affine, Affine, Array]:
        """For each pair of terms: their difference, how many of them are left out, and its case."""
        terms, counts, rows = self._terms(cases, fold, escape, EXACTLY)
        starts = np.searchsorted(rows, rows)
        earlier = np.arange(len(rows)) - starts
        check_size(earlier.sum())
        first, second = joined_ranges(starts, earlier), np.repeat(np.arange(len(rows)), earlier)
        left_out = counts.complement.take(first) + counts.complement.take(second)
        return terms.take(first) - terms.take(second), left_out, rows[first]

    # Numbers.

    def _number(self, cases: Cases, node: Node, escape: Escape, side: int = EXACTLY) -> Affine:
        """The node's value, which must be known."""
        self._step()
        if not len(cases):
            return Affine.constant(np.zeros(0))
        if node.type.storage is Storage.TRUTH:
            return self._indicator(cases, node, escape, side)
        if node.type.storage not in (Storage.NUMBER, Storage.CODE):
            raise NotLinear(_why(node))
        if not self._reads.parts(node):
            vector = cases.frame.value(node)
            if isinstance(rough := vector.values, Estimate):
                sharp = (rough.error <= 1e-15 * np.abs(rough.middle)).all()
                vector = vector if sharp else cases.frame.exactly(node)
            values, unit = numbers.as_doubles(vector.values)
            if vector.known is not None:
                self._forbid(stretch(~vector.known, len(cases)), escape)
                values = np.where(vector.known, values, 0)
            if not np.isfinite(values).all():
                raise NumberTooLarge("a number is too large for a double")
            return Affine.constant(stretch(values, len(cases)), unit)
        if (part := self._choices.of(node)) is not None:
            table = self._choices.table(cases, node, part)
            values, unit = numbers.as_doubles(table.values)
            if table.known is not None:
                self._unknowns += 1
                self._model.at_least_one(self._choices.weigh(cases, part, table.known) + escape)
                values = np.where(table.known, values, 0)
            return self._choices.weigh(cases, part, values, unit)
        if self._reads.sole(node) is node:
            places, known = self._choices.places(cases, node)
            if known is not None:
                self._forbid(~known, escape)
            return self._cells[self._reads.output(node)].numbers(places)
        return self._compute(cases, node, escape, side)

    def _compute(self, cases: Cases, node: Node, escape: Escape, side: int) -> Affine:
        def number(operand: Node, side: int = EXACTLY) -> Affine:
            return self._number(cases, operand, escape, side)

        match node:
            case nodes.Sum():
                total = Affine.constant(np.zeros(len(cases)))
                for term in node.added:
                    total += number(term, side)
                for term in node.subtracted:
                    total -= number(term, -side)
                return total
            case nodes.If():
                return self._choose(cases, node.condition, node.then, node.otherwise, escape, side)
            case nodes.Fold(reduction=Reduction.SUM):
                items, rows = self._items(cases, node, escape)
                if node.where is None:
                    terms = self._number(items, node.body, _take(escape, rows), side)
                else:
                    terms = self._choose(
                        items, node.where, node.body, None, _take(escape, rows), side
                    )
                return terms.gathered(rows, len(cases))
            case nodes.Fold(reduction=Reduction.QUANTILE):
                raise NotLinear("a quantile of outputs is not linear")
            case nodes.Fold():
                terms, counts, rows = self._terms(cases, node, escape, side)
                sign = 1 if node.reduction is Reduction.MAX else -1
                return extreme(self._model, terms, counts, rows, len(cases), sign, escape, side)
            case Call(function=functions.LENGTH, arguments=(nodes.Fold() as values,)) if (
                values.reduction.finds_repeats
            ):
                return self._variety(cases, values, escape, side)
            case Call(function=functions.MULTIPLY, arguments=(a, b)):
                a, b = (b, a) if self._reads.parts(b) else (a, b)
                if not self._reads.parts(b):
                    factor = number(b)
                    return number(a, side * _sign(factor.offsets)).times(factor)
            case Call(function=functions.DIVIDE, arguments=(a, b)) if not self._reads.parts(b):
                factor = self._inverse(number(b), escape)
                return number(a, side * _sign(factor.offsets)).times(factor)
            case Call(function=functions.MODULO, arguments=(a, b)) if not self._reads.parts(b):
                top, bottom = number(a), number(b)
                return top - floor(self._model, top.times(self._inverse(bottom, escape))).times(
                    bottom
                )
            case Call(function=functions.FLOOR, arguments=(a,)):
                return floor(self._model, number(a))
            case Call(function=functions.ABS | functions.MIN | functions.MAX):
                if node.function is functions.ABS:
                    options = [inner := number(node.arguments[0]), -inner]
                else:
                    options = [number(argument, side) for argument in node.arguments]
                size, each = len(cases), np.arange(len(cases))
                terms = Affine.constant(np.zeros(size * len(options)))
                for at, option in enumerate(options):
                    terms += option.gathered(at * size + each, len(terms))
                sign, rows = (
                    -1 if node.function is functions.MIN else 1,
                    np.tile(each, len(options)),
                )
                counts = Affine.constant(np.ones(len(terms)))
                return extreme(self._model, terms, counts, rows, size, sign, escape, side)
        raise NotLinear(_why(node))

    def _terms(
        self, cases: Cases, fold: nodes.Fold, escape: Escape, side: int
    ) -> tuple[Affine, Affine, Array]:
        """A loop's numbers, whether each passes the filter, and the case that each belongs to."""
        items, rows = self._items(cases, fold, escape)
        counts, escape = Affine.constant(np.ones(len(items))), _take(escape, rows)
        if fold.where is not None and len(items):
            counts = self._indicator(items, fold.where, escape, EXACTLY)
        return self._number(items, fold.body, counts.complement + escape, side), counts, rows

    def _items(self, cases: Cases, fold: nodes.Fold, escape: Escape) -> tuple[Cases, Array]:
        """The cases of a loop's body, and the case that each belongs to."""
        if self._reads.parts(fold.items):
            raise NotLinear("what a loop runs over depends on an output")
        items = joins.needed_items(cases.frame, fold, self._cells)
        if items.known is not None:
            self._forbid(stretch(~items.known, len(cases)), escape)
        lengths = stretch(items.lengths, len(cases))
        check_size(math.inf if items.starts.dtype == object else lengths.sum())
        rows = np.repeat(np.arange(len(cases)), lengths)
        if len(cases) == 1 and len(rows) > 1 and items.pool is None and not fold.items.free:
            first = int(items.starts[0])  # The evaluator keeps what follows from a table alone.
            frame = cases.frame.run_child(fold.variable, first, first + len(rows), rows[:1])
            return Cases(frame, cases.owners[rows]), rows
        places = joined_ranges(stretch(items.starts, len(cases)), lengths)
        return cases.take(rows, {fold.variable: items.at(places)}), rows

    def _choose(
        self, cases: Cases, test: Node, then: Node, other: Node | None, escape: Escape, side: int
    ) -> Affine:
        """`then` where the test is true, and `other` or 0 where it is false."""
        model, nothing = self._model, Affine.constant(np.zeros(len(cases)))
        if not len(cases):
            return nothing
        branches = [(True, then)] + [(False, other)] * (other is not None)
        if not self._reads.parts(test):
            self._indicator(cases, test, escape, EXACTLY)
            for truth, node in branches:
                assert node is not None
                rows = np.flatnonzero(cases.where(truth, test))
                value = self._number(cases.take(rows), node, _take(escape, rows), side)
                nothing += value.gathered(rows, len(cases))
            return nothing
        if all(node is None or self._is_known(cases, node) for _, node in branches):
            b = nothing if other is None else self._number(cases, other, None)
            gap = self._number(cases, then, None) - b
            return self._indicator(cases, test, escape, side * _sign(gap.offsets)).times(gap) + b
        taken = self._indicator(cases, test, escape, EXACTLY)
        escapes = taken.complement + escape, taken + escape
        a = self._number(cases, then, escapes[0], side)
        b = nothing if other is None else self._number(cases, other, escapes[1], side)
        if not len(a.at) and not len(b.at):
            return taken.times(a - b) + b
        ends = model.extent(a.merged()), model.extent(b.merged())
        low, high = np.minimum(ends[0][0], ends[1][0]), np.maximum(ends[0][1], ends[1][1])
        result = model.between(low, high, model.unit_of(a, b))
        for value, unless in zip((a, b), escapes, strict=True):
            if side != BELOW:
                model.at_most_zero(value - result, unless)
            if side != ABOVE:
                model.at_most_zero(result - value, unless)
        return result

    def _is_known(self, cases: Cases, node: Node) -> bool:
        return not self._reads.parts(node) and cases.frame.value(node).known is None

    def _inverse(self, divisor: Affine, escape: Escape) -> Affine:
        zero = divisor.offsets == 0
        self._forbid(zero, escape)
        tops = np.unique(np.rint(np.abs(divisor.offsets[~zero]) * divisor.offset_unit)).tolist()
        unit = math.lcm(*map(int, tops)) if len(tops) < 64 and max(tops, default=0) < 2**44 else 0
        return Affine.constant(np.where(zero, 0, 1 / divisor.offsets), unit)


def _sign(values: Array) -> int:
    """That of all the values, or 0 if they have both."""
    return 1 if (values >= 0).all() else -1 if (values <= 0).all() else 0


def _why(node: Node) -> str:
    if isinstance(node, Call):
        return f"`{node.function.name}` of an output is not linear"
    return "it needs several outputs at once in a way that is not linear"
