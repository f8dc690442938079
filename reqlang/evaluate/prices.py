"""The weights of `repair` statements, for one x or for many."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from reqlang.data.columns import Array, Column, Mask, Ragged
from reqlang.evaluate import numbers
from reqlang.evaluate.columns import Frame
from reqlang.evaluate.row import compile_node
from reqlang.evaluate.vectors import stretch
from reqlang.language.floats import Doubles
from reqlang.language.program import Constant, Cost, Program
from reqlang.language.types import INT, Number, Value
from reqlang.wording import numeral
from reqlang_grammar.tree import Measure
from reqlang_solvers.arrays import joined_ranges


class Price(NamedTuple):
    """What it costs to change an output, for one x. A sequence has a weight for each item."""

    measure: Measure
    weights: tuple[Number, ...]  # 0 for a number that is missing.


class BadWeight(Exception):
    """A computed weight is not above 0. `invalid` is as in a result."""

    def __init__(self, output: str, position: int | None, weight: Number | None) -> None:
        place = "" if position is None else f" at position {position}"
        found = "unknown" if weight is None else numeral(weight)
        self.invalid = {output: f"its weight must be above 0, but{place} it is {found}"}


class Pricing:
    """For the outputs of a program, each of which has a cost unless none has."""

    def __init__(self, program: Program) -> None:
        self._inputs = program.inputs
        costs = {cost.output: cost for cost in program.costs}
        self.costs = [costs.get(output) for output in program.outputs]
        self._compiled: dict[Cost, Callable[[Sequence[Value]], Value]] = {}

    @property
    def is_plain(self) -> bool:
        """Whether every change costs its size, or all cost the same multiple of it."""
        costs = [cost for cost in self.costs if cost is not None]
        return len({cost.weight for cost in costs}) < 2 and all(
            cost.measure == "absolute" and isinstance(cost.weight, Constant) for cost in costs
        )

    def prices(self, x: Sequence[Value], y: Sequence[Value]) -> tuple[Price, ...]:
        """A number that is missing is `None` in y. Raises `BadWeight`."""
        prices = []
        for cost, value in zip(self.costs, y, strict=True):
            items = value if isinstance(value, Sequence) else (value,)
            weights = [1] * len(items) if cost is None else self._weights(cost, x, len(items))
            if not isinstance(items, Doubles):
                weights = [0 if v is None else w for v, w in zip(items, weights, strict=True)]
            prices.append(Price("absolute" if cost is None else cost.measure, tuple(weights)))
        return tuple(prices)

    def _weights(self, cost: Cost, x: Sequence[Value], count: int) -> list[Number]:
        if cost not in self._compiled:
            variables = self._inputs if cost.position is None else (*self._inputs, cost.position)
            self._compiled[cost] = compile_node(cost.weight, variables)
        compute = self._compiled[cost]
        weights = [compute((*x, at)) for at in range(count)] if cost.position else [compute(x)]
        for at, weight in enumerate(weights):
            if weight is None or weight.numerator <= 0:
                raise BadWeight(cost.output.name, at if cost.position else None, weight)
        return weights if cost.position else weights * count

    def usable(self, frame: Frame, answers: Sequence[Column]) -> Mask:
        """The rows whose weights are all above 0."""
        usable = np.ones(frame.size, dtype=bool)
        for cost, column in zip(self.costs, answers, strict=True):
            if cost is not None and not isinstance(cost.weight, Constant):
                cases, rows = _cases(cost, frame, column)
                usable[rows[~cases.holds(cost.is_positive)]] = False
        return usable

    def doubles(self, frame: Frame, answers: Sequence[Column]) -> Array:
        """The weights as (numbers, rows), for usable rows whose sequences are equally long."""
        lines = []
        for cost, column in zip(self.costs, answers, strict=True):
            assert cost is not None
            count = column.values.lengths[0] if isinstance(column.values, Ragged) else 1
            if count:
                cases, rows = _cases(cost, frame, column)
                with np.errstate(all="ignore"):
                    weights = numbers.as_doubles(cases.value(cost.weight).values)[0]
                table = stretch(weights, len(rows)).reshape(frame.size, -1).T
                lines.append(np.broadcast_to(table, (count, frame.size)))
        return np.vstack([np.zeros((0, frame.size)), *lines])


def _cases(cost: Cost, frame: Frame, answers: Column) -> tuple[Frame, Array]:
    """A frame with a row for each weight, and the x that each belongs to."""
    rows = np.arange(frame.size)
    if cost.position is None:
        return frame, rows
    assert isinstance(answers.values, Ragged)
    lengths = answers.values.lengths
    positions = Column(INT, joined_ranges(np.zeros_like(lengths), lengths))
    rows = np.repeat(rows, lengths)
    return frame.bind({cost.position: positions}, rows), rows
