"""The nearest real outputs under linear rules, by HiGHS, for one row or many."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from reqlang.data.columns import Array, Column, Ragged
from reqlang.engines.engine import Engine, Proposal, Proposals, Rows
from reqlang.engines.nearest import Nearest
from reqlang.engines.problem import Goal, Instance, Problem, Task
from reqlang.errors import UnsupportedError
from reqlang.evaluate.columns import Frame
from reqlang.evaluate.rule_file import RuleBlock
from reqlang.language.checker.builtins import near_gap
from reqlang.language.floats import Doubles
from reqlang.language.program import Compare, walk
from reqlang.language.types import SeqType, Value, is_real, item_of
from reqlang.scores.weights import same_lengths
from reqlang_solvers.doubles import as_printed
from reqlang_solvers.solver import Budget, GaveUp

if TYPE_CHECKING:
    from reqlang.lowering.linear import LinearTemplate

_KEPT_LENGTHS = 256
_DENSE = 128  # Its matrices are dense, so longer sequences are better left to a sparse program.
_DENSE_SQUARES = 1024
_LEAST_SECONDS = 0.025  # For lowering. It is within what any timeout may be overrun by.
_POOLED_SECONDS = 5  # The rows of a batch pool their time for lowering, up to this.


@dataclass
class _Shared:
    """The template for every x of some lengths."""

    template: LinearTemplate | None = None
    tried: float = 0  # The seconds that were too few. No time is enough for rules with no template.


class LinearEngine(Engine):
    """Only Z3 may call a system infeasible, so this passes on each x that it finds no y for."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._shared = lru_cache(_KEPT_LENGTHS)(lambda lengths: _Shared())
        self._longest = _DENSE if problem.nearest_task == "nearest" else _DENSE_SQUARES

    def accepts(self, task: Task) -> bool:
        problem = self.problem
        kinds = [item_of(output.type) for output in problem.outputs]
        if not all(is_real(kind) and kind.places is None for kind in kinds):
            return False
        squared = {cost.measure for cost in problem.costs} == {"squared"}
        if task != ("cheapest" if squared else "nearest"):
            return False
        nodes = walk(rule.condition for rule in problem.program.rules)
        return not any(isinstance(node, Compare) and near_gap(node) for node in nodes)

    def propose(self, instance: Instance, goal: Goal) -> Proposal | None:
        from reqlang_solvers.linear.highs import Clock
        from reqlang_solvers.linear.problem import are_doubles, as_doubles

        assert isinstance(goal, Nearest)
        x, budget = instance.inputs, instance.budget
        squared = None
        if goal.prices is not None:
            try:
                squared = np.array([[w] for price in goal.prices for w in price.weights], float)
            except OverflowError:
                return None
        if sum(instance.lengths) > self._longest or (squared is not None and not squared.all()):
            return None
        template = None
        with suppress(UnsupportedError, GaveUp), budget.running():
            template = self._template(instance.lengths, _share(budget))
            template = template or self._lower(instance.lengths, _share(budget), x)
        parts = [
            v.array if isinstance(v, Doubles) else np.array(v, dtype=object).ravel() for v in goal.y
        ]
        if template is None or not all(are_doubles(part).all() for part in parts):
            return None
        points = np.concatenate([np.zeros(0), *map(as_doubles, parts)])[:, None]
        with suppress(GaveUp), budget.running():
            if template.problem.nearest(points, template.given(x), Clock(budget, None), squared)[0]:
                found = np.split(points[:, 0], np.cumsum([len(part) for part in parts])[:-1])
                return Proposal(tuple(map(_like, goal.y, found)))
        return None

    def propose_rows(self, rows: Rows) -> Iterator[Proposals]:
        from reqlang_solvers.linear.highs import Clock
        from reqlang_solvers.linear.problem import are_doubles, as_doubles

        assert isinstance(rows.block, RuleBlock)
        for lengths, places in same_lengths(rows.lengths, len(rows)):
            template = None
            with suppress(GaveUp):
                if sum(lengths) <= self._longest:
                    template = self._template(lengths, _share(rows.budget, len(places)))
            if template is None:
                continue
            own, clock = rows.take(places), Clock(Budget(), rows.budget.seconds)
            cells = [cell for column in own.answers for cell in _cells(column)]
            points = np.array([as_doubles(cell) for cell in cells]).reshape(len(cells), len(own))
            given = template.given_rows(frame := rows.block.select(own.index))
            squared = None if rows.pricing is None else rows.pricing.doubles(frame, own.answers)
            solved = np.zeros(len(own), dtype=bool)
            with suppress(GaveUp):
                solved = template.problem.nearest(points, given, clock, squared)
            for cell in cells:
                solved &= are_doubles(cell)
            columns = _columns(own.answers, lengths, points if solved.all() else points[:, solved])
            yield Proposals(places[solved], columns, solver_calls=clock.budget.calls)

    def binding(
        self, frame: Frame, lengths: tuple[int, ...], start: Array, squared: Array
    ) -> list[Array] | None:
        """As `LinearProblem.binding`, or `None` if the rules are not linear."""
        from reqlang_solvers.linear.branches import NotPiecewiseLinear
        from reqlang_solvers.linear.highs import Clock

        if (template := self._template(lengths, math.inf)) is not None:
            with suppress(NotPiecewiseLinear):
                clock = Clock(Budget(), None)
                return template.problem.binding(start, template.given_rows(frame), squared, clock)
        return None

    def _template(self, lengths: tuple[int, ...], seconds: float) -> LinearTemplate | None:
        """`None` if none serves every x. Raises `GaveUp`, at once if it did so in as long."""
        shared = self._shared(lengths)
        if shared.template is None and shared.tried < math.inf:
            if seconds <= 2 * shared.tried:
                raise GaveUp("the rules take too long to lower")
            try:
                shared.template = self._lower(lengths, seconds)
            except UnsupportedError:
                shared.tried = math.inf
            except GaveUp:
                shared.tried = seconds
                raise
        return shared.template

    def _lower(
        self, lengths: tuple[int, ...], seconds: float, x: Sequence[Value] | None = None
    ) -> LinearTemplate:
        from reqlang.lowering.linear import LinearTemplate

        budget = Budget(seconds)
        with budget.running():
            return LinearTemplate(self.problem.input_parts, lengths, budget, x)


def _share(budget: Budget, rows: int = 1) -> float:
    """The seconds for lowering. The rest are for the next engine, which takes long loops better."""
    if (left := budget.left()) is None:
        return math.inf
    return max(left / 4, min(rows * left / 4, _POOLED_SECONDS), _LEAST_SECONDS)


def _like(given: Value, doubles: Array) -> Value:
    if isinstance(given, Doubles):
        return Doubles(doubles)
    numbers = tuple(map(as_printed, doubles.tolist()))
    return numbers if isinstance(given, tuple) else numbers[0]


def _cells(column: Column) -> list[Array]:
    """The column's numbers, or those at each position of its equally long sequences."""
    values = column.values
    if not isinstance(values, Ragged):
        return [np.asarray(values)]
    items = np.asarray(values.items.values)
    return [items[values.starts + place] for place in range(values.lengths[0])]


def _columns(like: Sequence[Column], lengths: Sequence[int], points: Array) -> list[Column]:
    """The outputs' columns, from their (cells, rows) of points."""
    columns, remaining, start = [], iter(lengths), 0
    for kind in (column.type for column in like):
        count = next(remaining) if isinstance(kind, SeqType) else 1
        own, start = points[start : start + count], start + count
        if isinstance(kind, SeqType):
            items = Column(kind.item, own.T.ravel())
            columns.append(Column(kind, Ragged.packed(np.full(points.shape[1], count), items)))
        else:
            columns.append(Column(kind, own[0]))
    return columns
