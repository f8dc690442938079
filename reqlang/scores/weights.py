"""Scores that add up, as whole-number weights whose sums are all exact in a double."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from reqlang.data.columns import Array, Column, Ragged
from reqlang.language.types import SeqType, SetType, Value
from reqlang.scores.layout import Layout
from reqlang_solvers.kernels import (
    FlagsOut,
    Floats,
    FloatsOut,
    Ints,
    IntsOut,
    IntTable,
    kernel,
    unsigned,
)
from reqlang_solvers.layered.automaton import Automaton

INFINITE = 1e9  # A score of this size or more counts as infinite.
_MARGIN = 1 + 2**-28  # For the error of the bound itself, and for what rounding adds to a sum.


class Highest(NamedTuple):
    """One row's goal: the feasible y whose weights, in the layout's slots, add up highest.

    An output of one label has no layout, and its weights are its scores as they came.
    """

    weights: Array | list[float]
    layout: Layout | None = None
    unit: float = 1.0  # The score that a weight of 1 stands for.
    tops: Mapping[int, Array] = {}  # The highest members of each output that is a ranking.

    def argmax(self) -> tuple[Value, ...]:
        """The y with the highest weight under no rules, if the layout has no joint factors."""
        weights = np.asarray(self.weights)
        y: list[Value] = []
        assert self.layout is not None
        for at, part in enumerate(self.layout.parts):
            own = weights[part.slots]
            if at in self.tops:
                y.append(tuple(self.tops[at].tolist()))
                continue
            if part.is_set:
                y.append(frozenset((own > 0).nonzero()[0].tolist()))
                continue
            start, count = np.array([part.slots.start]), np.array([part.count])
            best = _argmax_positions(weights, start, count, part.size, part.transitions is not None)
            values = tuple(map(part.space.value, best.tolist()))
            y.append(values if isinstance(part.type, SeqType) else values[0])
        return tuple(y)


@dataclass(frozen=True, eq=False)
class Weights:
    """The weights of some rows, each in the slots of its own layout, from `starts[row]` on."""

    values: Array
    starts: Array
    lengths: list[Array]  # For each sequence among the outputs.
    layout_of: Callable[[tuple[int, ...]], Layout]
    factor_layouts: Sequence[Layout] | None = None  # With `factors=`, each row's layout.
    units: Array | None = None  # For each row, as in `Highest`.
    tops: Mapping[int, Array] = field(default_factory=dict)  # For each row, as in `Highest`.

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Array) -> Weights:
        lengths = [own[rows] for own in self.lengths]
        factor_layouts = self.factor_layouts and [self.factor_layouts[row] for row in rows.tolist()]
        units = None if self.units is None else self.units[rows]
        tops = {at: own[rows] for at, own in self.tops.items()}
        return Weights(
            self.values, self.starts[rows], lengths, self.layout_of, factor_layouts, units, tops
        )

    def goal(self, row: int) -> Highest:
        if self.factor_layouts is not None:
            layout = self.factor_layouts[row]
        else:
            layout = self.layout_of(tuple([int(own[row]) for own in self.lengths]))
        unit = 1.0 if self.units is None else float(self.units[row])
        tops = {at: own[row] for at, own in self.tops.items()}
        return Highest(self.values[self.starts[row] :][: layout.slots], layout, unit, tops)

    def table(self, rows: Array | slice, slots: int) -> Array:
        """(rows, slots), for rows that share a layout."""
        starts = self.starts[rows]
        if self.lengths:
            return self.values.take(starts[:, None] + np.arange(slots))
        table = self.values.reshape(-1, slots)
        return table if len(starts) == len(table) else table.take(starts // slots, axis=0)

    def argmax(self) -> list[Column]:
        """For each output, its values with the highest weight under no rules."""
        columns, starts, lengths = [], self.starts, iter(self.lengths)
        for at, part in enumerate(self.layout_of((0,) * len(self.lengths)).parts):
            counts = next(lengths) if isinstance(part.type, SeqType) else None
            if isinstance(part.type, SetType):
                members = np.empty((part.count, len(self)), dtype=bool)
                _positive(self.values, starts, members.reshape(-1))
                columns.append(Column(part.type, members.T))
                starts = starts + part.count
                continue
            sizes = np.ones(len(self), dtype=np.int64) if counts is None else counts
            chained = part.transitions is not None
            best = part.space.column(
                self.tops[at].ravel()
                if at in self.tops
                else _argmax_positions(self.values, starts, sizes, part.size, chained)
            )
            columns.append(
                best if counts is None else Column(part.type, Ragged.packed(sizes, best))
            )
            starts = starts + (sizes + chained * part.size) * part.size
        return columns


def same_lengths(lengths: Sequence[Array], size: int) -> Iterator[tuple[tuple[int, ...], Array]]:
    """The rows in groups whose sequences have the same lengths, each with those lengths."""
    groups = [np.arange(size)] if size else []
    if lengths and size:
        keys = np.array(lengths)
        order = np.lexsort(keys)
        groups = np.split(order, np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1)
    for group in groups:
        yield tuple(int(own[group[0]]) for own in lengths), group


def _argmax_positions(
    weights: Array, starts: Array, counts: Array, size: int, chained: bool
) -> Array:
    """The best label at each position of each row, one row after another."""
    if chained:
        return Automaton.free(size).best(weights, starts, counts, True)[0]
    best = np.empty(counts.sum(), dtype=np.int64)
    _first_highest(weights, starts, counts, size, best)
    return best


@kernel
def _first_highest(weights: Floats, starts: Ints, counts: Ints, size: int, best: IntsOut) -> None:
    filled = 0
    for row in range(len(starts)):
        for first in range(starts[row], starts[row] + counts[row] * size, size):
            top, highest = 0, -np.inf
            for label in range(size):
                weight = weights[unsigned(first + label)]
                top, highest = label if weight > highest else top, max(highest, weight)
            best[filled] = top
            filled += 1


@kernel
def _positive(weights: Floats, starts: Ints, members: FlagsOut) -> None:
    """Fill in a flat (members, rows) array, which is how the evaluator reads sets."""
    rows = len(starts)
    for first in range(0, rows, 64):  # So many rows stay in the cache while all members are read.
        for member in range(len(members) // rows):
            for row in range(first, min(first + 64, rows)):
                weight = weights[unsigned(starts[unsigned(row)] + member)]
                members[unsigned(member * rows + row)] = weight > 0


@kernel
def round_to_grid(scores: FloatsOut, units: FloatsOut, terms: IntTable) -> None:
    """Scale each row's scores in place to the largest whole numbers whose sums are all exact.

    `terms` has a line for each row, or one for all. It lists triples (count, size, repeats): the
    next `count` groups of `size` scores, from each of which a y takes one, `repeats` times over.
    An infinite score becomes one weight, which is more than all finite ones can make up.
    `units` gets what a weight of 1 stands for in each row.
    """
    start = 0
    for row in range(len(units)):
        line = row if len(terms) > 1 else 0
        bound, infinite, at = 0.0, 0, start
        for term in range(0, terms.shape[1], 3):
            count, size, repeats = terms[line, term], terms[line, term + 1], terms[line, term + 2]
            total, infinite_groups = 0.0, 0
            for _ in range(count):
                largest = abs(scores[unsigned(at)]) if size else 0.0
                for slot in range(at + 1, at + size):
                    largest = max(largest, abs(scores[unsigned(slot)]))
                if largest >= INFINITE:
                    largest, infinite_groups = 0.0, infinite_groups + 1
                    for slot in range(at, at + size):
                        if abs(scores[slot]) < INFINITE:
                            largest = max(largest, abs(scores[slot]))
                total, at = total + largest, at + size
            bound += total * repeats
            infinite += infinite_groups * repeats

        exponent, large = math.frexp(bound * _MARGIN)[1], 0.0
        if infinite:
            large = math.ldexp(2.0, exponent)
            exponent = math.frexp((bound + infinite * large) * _MARGIN)[1]
        units[row] = math.ldexp(1.0, max(exponent - 53, -1074))
        half = (53 - exponent) // 2  # The whole factor may be too large for a double.
        first, second = math.ldexp(1.0, half), math.ldexp(1.0, 53 - exponent - half)
        for term in range(0, terms.shape[1], 3):
            used, slots = terms[line, term + 2] > 0, terms[line, term] * terms[line, term + 1]
            for slot in range(slots):
                score = scores[unsigned(start + slot)]
                score = score if abs(score) < INFINITE else math.copysign(large, score)
                scores[unsigned(start + slot)] = np.rint(score * first * second) if used else 0.0
            start += slots


@kernel
def round_set(scores: FloatsOut) -> float:
    """Round the scores of one set's members, and return their unit, or 0 if one is NaN."""
    for score in scores:
        if math.isnan(score):
            return 0.0
    terms = np.empty((1, 3), np.int64)
    terms[0, 0], terms[0, 1], terms[0, 2] = len(scores), 1, 1
    units = np.empty(1)
    round_to_grid(scores, units, terms)
    return float(units[0])
