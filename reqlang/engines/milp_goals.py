"""Puts a goal in terms of a linear program's columns, and reads a point back as a y."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, get_args

import numpy as np

from reqlang.data.columns import Array, Column
from reqlang.engines.nearest import Nearest, choice_costs
from reqlang.engines.problem import Goal
from reqlang.evaluate.constraint import Y
from reqlang.language.floats import Doubles
from reqlang.language.program import Variable
from reqlang.language.types import SeqType, SetType, Value, item_of
from reqlang.lowering.milp.cells import Cells
from reqlang_grammar.tree import Measure
from reqlang_solvers.doubles import as_printed
from reqlang_solvers.milp.model import Model, NotLinear, NumberTooLarge
from reqlang_solvers.objective import LEVELS
from reqlang_solvers.terms import simplest

if TYPE_CHECKING:
    from reqlang_solvers.milp.cheapest import Costs


@dataclass(frozen=True)
class LoweredModel:
    """A model of the rules, and the columns of each output in it."""

    model: Model
    cells: dict[Variable, Cells]
    restricted: bool = False  # A `near` became an equality, so the rules may allow more.


def gains_of(lowered: LoweredModel, weights: Array | None) -> Array:
    """The weights of a layout's slots as those of the columns."""
    if weights is None:
        return np.zeros(0, dtype=np.int64)
    gains, slots, start = np.zeros(len(lowered.model.lower), np.int64), weights.astype(np.int64), 0
    for cells in lowered.cells.values():
        own = slots[start : (start := start + cells.count * max(cells.size, 1))]
        gains[cells.span] = own[1::2] - own[::2] if cells.size == 2 else own
    return gains


def start_of(lowered: LoweredModel, y: Y) -> tuple[Array, Array, float]:
    """Each number as the model gave it, the other columns' gains, and the cost at a gain of 0."""
    start = np.full(len(lowered.model.lower), np.nan)
    gains, base = np.zeros(len(start), dtype=np.int64), 0.0
    for cells, value in zip(lowered.cells.values(), y, strict=True):
        items = value if isinstance(cells.type, SeqType) else [value]
        if isinstance(cells.type, SetType):
            gains[cells.span] = -1
            gains[cells.first + np.fromiter(value, np.int64)] = 1
            base += len(value)
        elif cells.space is None:
            given = items.array if isinstance(items, Doubles) else np.array(items, dtype=object)
            if np.abs(given).max(initial=0) > 2**44:
                raise NumberTooLarge("a number is too large for a double")
            start[cells.span] = given
        else:
            positions = cells.space.positions(Column.of(item_of(cells.type), items))
            costs = np.abs(np.arange(cells.size) - positions[:, None])
            costs = costs if cells.space.is_number else np.minimum(costs, 1)
            base += costs[:, 0].sum() if cells.size == 2 else 0
            gains[cells.span] = costs[:, 0] - costs[:, 1] if cells.size == 2 else -costs.ravel()
    return start, gains, base


def costs_of(lowered: LoweredModel, goal: Nearest) -> Costs:
    """The goal's prices and scores, column by column."""
    from reqlang_solvers.milp.cheapest import Costs

    size = len(lowered.model.lower)
    start, base = np.full(size, np.nan), np.zeros(1 + LEVELS)
    values, ties = np.zeros((1 + LEVELS, size)), np.zeros((LEVELS - 1, size))
    by_measure = {measure: np.zeros(size) for measure in get_args(Measure)}
    unit = 1
    for at, (cells, value) in enumerate(zip(lowered.cells.values(), goal.y, strict=True)):
        items = value if isinstance(cells.type, SeqType) else [value]
        (measure, exact), scale = goal.price(at), item_of(cells.type).scale
        if not all(1e-30 < weight < 1e30 for weight in exact if weight):
            raise NotLinear("a weight is too large or too small for a double")
        weights = np.array(exact, dtype=np.float64)
        unit = math.lcm(unit, *(weight.denominator * scale for weight in exact))
        if isinstance(cells.type, SetType):
            values[1, cells.span] = weights[0]
            values[1, cells.first + np.fromiter(value, np.int64)] *= -1
            base[1] += len(value) * weights[0]
        elif cells.space is None:
            if max(map(abs, items), default=0) * scale > 2**44:
                raise NotLinear("a number is too large for a double")
            start[cells.span] = [item * scale for item in items]
            power = {"changed": 0, "absolute": 1, "squared": 2}[measure]
            by_measure[measure][cells.span] = weights / scale**power
            ties[0, cells.span] = (weights > 0) * (measure == "changed") / scale
            ties[1, cells.span] = (weights == 0) / scale
        else:
            table = np.zeros((1 + LEVELS, cells.count, cells.size))
            for place, pair in enumerate(zip(items, weights.tolist(), strict=True)):
                for level, own in choice_costs(cells.space, measure, *pair):
                    table[1 + level, place] = own
            if cells.size == 2:
                base += table[..., 0].sum(axis=1)
                table = table[..., 1] - table[..., 0]
            values[:, cells.span] = table.reshape(1 + LEVELS, -1)
    if goal.scores is not None:
        every = list(lowered.cells.items())
        scored, weights = dict(every[at] for at in goal.scored), np.asarray(goal.scores.weights)
        if goal.scores.layout and goal.scores.layout.count == 1 < len(weights):
            weights = np.unique(weights, return_inverse=True)[1].astype(float)  # No digit is lost.
        values[0] = -gains_of(LoweredModel(lowered.model, scored), weights)
    largest = max(np.abs(values[1]).max(initial=0), by_measure["absolute"].max(initial=0))
    unit = unit if unit < 2**40 and unit * largest < 2**24 else 0
    return Costs(start, **by_measure, values=values, base=base, ties=ties, unit=unit)


def y_of(lowered: LoweredModel, point: Array, goal: Goal) -> Y:
    y: list[Value] = []
    for at, cells in enumerate(lowered.cells.values()):
        own, is_sequence = point[cells.span], isinstance(cells.type, SeqType)
        items: list[Value]
        if isinstance(cells.type, SetType):
            y.append(frozenset(np.flatnonzero(own).tolist()))
            continue
        if cells.space is not None:
            positions = own if cells.size == 2 else own.reshape(-1, cells.size).argmax(axis=1)
            items = list(cells.space.column(positions.astype(np.int64)))
        elif (kind := item_of(cells.type)).places is not None:
            items = [simplest(Fraction(int(steps), kind.scale)) for steps in own.tolist()]
        elif kind.extent.whole:
            items = own.astype(np.int64).tolist()
        elif isinstance(goal, Nearest) and isinstance(goal.y[at], Doubles):
            y.append(Doubles(own.copy()))
            continue
        else:  # A number that did not move stays as it came, even if no double prints as it.
            assert isinstance(goal, Nearest)
            pairs = zip(goal.y[at] if is_sequence else [goal.y[at]], own.tolist(), strict=True)
            items = [old if float(old) == new else as_printed(new) for old, new in pairs]
        y.append(tuple(items) if is_sequence else items[0])
    return tuple(y)
