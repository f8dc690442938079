"""Numbers as sums of the linear program's columns."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from reqlang.data.columns import Array, Mask
from reqlang.evaluate import distinct, joins, numbers
from reqlang.evaluate.estimates import Estimate
from reqlang.evaluate.vectors import Vector, stretch
from reqlang.language import functions
from reqlang.language import program as nodes
from reqlang.language.program import Call, Node, Reduction, Variable, walk
from reqlang.language.types import Storage
from reqlang.lowering.milp.cases import Cases, Choices, check_size
from reqlang.lowering.milp.cells import Cells, Reads
from reqlang_solvers.arrays import joined_ranges
from reqlang_solvers.milp.linearise import (
    ABOVE,
    BELOW,
    EXACTLY,
    Escape,
    extreme,
    floor,
)
from reqlang_solvers.milp.model import Affine, Model, NotLinear, NumberTooLarge
from reqlang_solvers.solver import Budget

_FREE_STEPS = 512


class NumberLowering(ABC):
    """The half of `ConditionLowering` that lowers numbers. It asks the other for `_indicator`."""

    def __init__(
        self, reads: Reads, cells: Mapping[Variable, Cells], model: Model, budget: Budget
    ) -> None:
        self._reads, self._cells, self._model, self._budget = reads, cells, model, budget
        self._choices = Choices(reads, cells)
        self._unknowns_met = 0
        self._root: Node  # The rule that is being lowered,
        self._steps = 0  # and the nodes visited for it so far.

    @abstractmethod
    def _indicator(self, cases: Cases, node: Node, escape: Escape, side: int) -> Affine:
        """1 where the condition is true, and 0 where it is false. It must be known."""

    def _step(self) -> None:
        """A part that is needed both ways is lowered twice, which doubles with each level."""
        self._budget.check()
        self._steps += 1
        if self._steps % _FREE_STEPS == 0 and self._steps > 8 * sum(1 for _ in walk([self._root])):
            raise NotLinear("its conditions are nested too deeply")

    def _forbid(self, where: Mask, escape: Escape) -> None:
        """The condition cannot hold in these cases, so they need their escape."""
        if where.any():
            self._unknowns_met += 1
            rows = np.flatnonzero(where)
            self._model.at_least_one(Affine.constant(np.zeros(len(rows))) + escape_of(escape, rows))

    def _require_known(self, cases: Cases, part: Node, table: Vector, escape: Escape) -> None:
        """The choice takes a value for which its table is known."""
        if table.known is not None:
            self._unknowns_met += 1
            self._model.at_least_one(self._choices.weigh(cases, part, table.known) + escape)

    def _number(self, cases: Cases, node: Node, escape: Escape, side: int = EXACTLY) -> Affine:
        """The node's value, which must be known."""
        self._step()
        if not len(cases):
            return Affine.constant(np.zeros(0))
        if node.type.storage is Storage.TRUTH:
            return self._indicator(cases, node, escape, side)
        if node.type.storage not in (Storage.NUMBER, Storage.CODE):
            raise not_linear(node)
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
            self._require_known(cases, part, table, escape)
            values = values if table.known is None else np.where(table.known, values, 0)
            return self._choices.weigh(cases, part, values, unit)
        if self._reads.sole(node) is node:
            places, known = self._choices.places(cases, node)
            if known is not None:
                self._forbid(~known, escape)
            return self._choices.cells(node).numbers(places)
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
                    terms = self._number(items, node.body, escape_of(escape, rows), side)
                else:
                    terms = self._choose(
                        items, node.where, node.body, None, escape_of(escape, rows), side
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
                return self._distinct_count(cases, values, escape, side)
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
                quotient = floor(self._model, top.times(self._inverse(bottom, escape)))
                return top - quotient.times(bottom)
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
                sign = -1 if node.function is functions.MIN else 1
                rows = np.tile(each, len(options))
                counts = Affine.constant(np.ones(len(terms)))
                return extreme(self._model, terms, counts, rows, size, sign, escape, side)
        raise not_linear(node)

    def _terms(
        self, cases: Cases, fold: nodes.Fold, escape: Escape, side: int
    ) -> tuple[Affine, Affine, Array]:
        """A loop's numbers, whether each passes the filter, and the case that each belongs to."""
        items, rows = self._items(cases, fold, escape)
        counts, escape = Affine.constant(np.ones(len(items))), escape_of(escape, rows)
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

    def _distinct_count(self, cases: Cases, fold: nodes.Fold, escape: Escape, side: int) -> Affine:
        """How many different terms there are."""
        if (found := self._value_counts(cases, fold, escape)) is None:
            raise not_linear(fold)
        counts, owners = found
        present = self._model.switches(len(counts))
        if side != BELOW:
            self._model.at_most_zero(counts, present)
        if side != ABOVE:
            self._model.at_most_zero(present - counts, None)
        return present.gathered(owners, len(cases))

    def _value_counts(
        self, cases: Cases, fold: nodes.Fold, escape: Escape
    ) -> tuple[Affine, Array] | None:
        """How many terms have each value in each case, and those cases, if values can be listed."""
        part, where = self._choices.of(fold.body), fold.where
        if part is None and self._reads.parts(fold.body):
            return None
        if part and where and self._reads.parts(where) and self._choices.of(where) is not part:
            return None
        items, rows = self._items(cases, fold, escape)
        if not len(items):
            return Affine.constant(np.zeros(0)), rows
        each, escape = np.arange(len(items)), escape_of(escape, rows)
        if part is None:
            assert where is not None
            terms = items.frame.exactly(fold.body)
            counted = self._indicator(items, where, escape, EXACTLY)
        else:
            own, terms = self._choices.cells(part), self._choices.table(items, fold.body, part)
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
            self._unknowns_met += 1
            rows = np.flatnonzero(stretch(~known, len(taken)))
            self._model.at_least_one(taken.take(rows).complement + escape_of(escape, owners[rows]))

    def _choose(
        self, cases: Cases, test: Node, then: Node, other: Node | None, escape: Escape, side: int
    ) -> Affine:
        """`then` where the test is true, and `other` or 0 where it is false."""
        model, zero = self._model, Affine.constant(np.zeros(len(cases)))
        if not len(cases):
            return zero
        branches = [(True, then)] + [(False, other)] * (other is not None)
        if not self._reads.parts(test):
            self._indicator(cases, test, escape, EXACTLY)
            total = zero
            for truth, node in branches:
                assert node is not None
                rows = np.flatnonzero(cases.where(truth, test))
                value = self._number(cases.take(rows), node, escape_of(escape, rows), side)
                total += value.gathered(rows, len(cases))
            return total
        if all(node is None or self._is_known_constant(cases, node) for _, node in branches):
            b = zero if other is None else self._number(cases, other, None)
            gap = self._number(cases, then, None) - b
            return self._indicator(cases, test, escape, side * _sign(gap.offsets)).times(gap) + b
        taken = self._indicator(cases, test, escape, EXACTLY)
        escapes = taken.complement + escape, taken + escape
        a = self._number(cases, then, escapes[0], side)
        b = zero if other is None else self._number(cases, other, escapes[1], side)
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

    def _is_known_constant(self, cases: Cases, node: Node) -> bool:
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


def not_linear(node: Node) -> NotLinear:
    if isinstance(node, Call):
        return NotLinear(f"`{node.function.name}` of an output is not linear")
    return NotLinear("it needs several outputs at once in a way that is not linear")


def escape_of(escape: Escape, rows: Array) -> Escape:
    """The escape of some of the cases."""
    return None if escape is None else escape.take(rows)
