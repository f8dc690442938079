"""The goal of changing the model's answer least, and what a change costs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from reqlang.data.columns import Array
from reqlang.data.labels import LabelSpace
from reqlang.evaluate.constraint import Y
from reqlang.evaluate.prices import Price
from reqlang.language.types import Field, Number, NumberType, SeqType, SetType, Value, item_of
from reqlang.scores.layout import Layout
from reqlang.scores.weights import Highest
from reqlang_solvers.objective import LEVELS, charges

_EXACT = 2**52
_FINEST = 10**6  # Rounding may shift a total by the least weight over this.


class WeightsTooFarApart(Exception):
    """Whole weights would lose the least of them, so an engine that needs such weights passes."""


class Nearest(NamedTuple):
    """Numbers in `y` may be outside their range, and one that was missing is 0.

    Without `prices`, each change costs its size. `scores`, for the outputs at the places `scored`,
    count before any cost.
    """

    y: Y
    prices: tuple[Price, ...] | None = None
    scores: Highest | None = None
    scored: tuple[int, ...] = ()

    def price(self, at: int) -> Price:
        if self.prices is not None:
            return self.prices[at]
        return Price(
            "absolute", (1,) * (len(self.y[at]) if isinstance(self.y[at], Sequence) else 1)
        )

    def cost(self, outputs: Sequence[Field], y: Y) -> list[Number]:
        """The cost, and then what settles ties. Lower is better."""
        totals: list[Number] = [0] * LEVELS
        for at, (output, old, new) in enumerate(zip(outputs, self.y, y, strict=True)):
            kind, (measure, weights) = output.type, self.price(at)
            pairs = zip(old, new, strict=True) if isinstance(kind, SeqType) else [(old, new)]
            for (before, after), weight in zip(pairs, weights, strict=True):
                if isinstance(item_of(kind), NumberType):
                    for level, charge in charges(measure, weight, abs(after - before)):
                        totals[level] += charge
                else:
                    changes = len(before ^ after) if isinstance(kind, SetType) else before != after
                    totals[0] += weight * changes
        return totals

    def weights(self, layout: Layout) -> Array:
        """Whole weights under which the highest y costs least, for finite outputs.

        They are exact if a double can hold their sums, and otherwise rounded as scores are.
        Raises `WeightsTooFarApart`.
        """
        if self.prices is None:
            return np.asarray(layout.nearness(layout.write(self.y))[0])
        unit = math.lcm(*(weight.denominator for own in self.prices for weight in own.weights))
        levels = np.zeros((LEVELS, layout.slots), dtype=object)
        spans = [0] * LEVELS  # The most by which two y can differ.
        for slots, level, costs in self._slot_costs(layout, unit):
            levels[level, slots] = costs
            spans[level] += np.abs(costs).max()
        ties = levels[1] * (spans[2] + 1) + levels[2]
        step = (spans[1] + 1) * (spans[2] + 1)
        if (spans[0] + 1) * step > _EXACT:
            shrink = Fraction(max(_EXACT // step - layout.count - 1, 1), max(spans[0], 1))
            least = min((w for own in self.prices for w in own.weights if w), default=None)
            if least is not None and least * unit * shrink < _FINEST * layout.count:
                raise WeightsTooFarApart
            levels[0] = [round(cost * shrink) for cost in levels[0]]
        return np.asarray(-(levels[0] * step + ties), dtype=np.float64)

    def _slot_costs(self, layout: Layout, unit: int) -> Iterator[tuple[slice, int, Array]]:
        """For each choice: its slots, a level, and what each value costs there."""
        for at, part in enumerate(layout.parts):
            (measure, weights), given, start = self.price(at), self.y[at], part.slots.start
            if part.is_set:
                for member in range(part.count):
                    cost = int(weights[0] * unit) * (-1 if member in given else 1)
                    yield slice(start + member, start + member + 1), 0, np.array([cost], object)
                continue
            items = given if part.is_sequence else (given,)
            for place, (item, weight) in enumerate(zip(items, weights, strict=True)):
                slots = slice(start + place * part.size, start + (place + 1) * part.size)
                for level, costs in choice_costs(part.space, measure, item, int(weight * unit)):
                    yield slots, level, costs - costs.min()


def choice_costs(
    space: LabelSpace, measure: str, given: Value, weight: float
) -> list[tuple[int, Array]]:
    """The levels that a choice adds to, each with the cost of every value."""
    changes = np.abs(np.arange(space.size).astype(object) + space.first * space.is_number - given)
    if space.is_number:
        return charges(measure, weight, changes)
    return charges("changed", weight, changes)[:1]
