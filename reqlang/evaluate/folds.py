"""Quantifiers and aggregates over columns.

The body is evaluated in a child frame that has a row for each pair of a row and an item, a block
of rows at a time.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from reqlang.data.columns import Array, Column, Mask, Ragged, both
from reqlang.evaluate import distinct, logic, numbers, ratios
from reqlang.evaluate.vectors import (
    Values,
    Vector,
    as_ragged,
    choose,
    concatenate,
    join,
    pick,
    stretch,
    to_column,
    unless_all,
)
from reqlang.language import limits
from reqlang.language.program import Fold, Range, Reduction
from reqlang.language.types import Number, item_of
from reqlang_solvers.arrays import joined_ranges

if TYPE_CHECKING:
    from reqlang.evaluate.columns import Frame

_BLOCK_PAIRS = 2**16
# With this many rows or items, Python loops over the other of the two, which saves copies.
_LONG = 1024
_ZERO = np.zeros(1, dtype=np.int64)
_QUANTIFIERS = Reduction.ALL, Reduction.ANY
_OPERATIONS: dict[Reduction, np.ufunc] = {
    Reduction.SUM: np.add,
    Reduction.MIN: np.minimum,
    Reduction.MAX: np.maximum,
}


@dataclass(frozen=True)
class LoopItems:
    """What a loop runs over in each row. Row i has `lengths[i]` positions, from `starts[i]` on.

    The item at position p is `pool[order[p]]`. Either array may be absent, and is then skipped.
    """

    starts: Array
    lengths: Array
    known: Mask | None
    pool: Values | None = None
    order: Array | None = None

    def at(self, places: Array) -> Vector:
        places = places if self.order is None else self.order[places]
        return Vector(places if self.pool is None else self.pool[places])


def over(frame: Frame, node: Fold, items: LoopItems, size: int) -> Vector:
    """The fold of these items, taken as known, in the frame's first `size` rows."""
    same_items = len(items.starts) == len(items.lengths) == 1
    count = int(items.lengths[0]) if same_items else 0
    if 0 < count < _LONG <= size and node.reduction in (*_QUANTIFIERS, Reduction.SUM):
        return _item_by_item(frame, node, items)
    lengths = stretch(items.lengths, size)
    blocks = list(_blocks(lengths, 1 if count >= _LONG else _BLOCK_PAIRS))
    parts = [_fold_block(frame, node, items, rows, lengths[rows]) for rows in blocks]
    return join(parts, [len(rows) for rows in blocks], frame.exact)


def items_of(frame: Frame, node: Fold) -> LoopItems:
    if isinstance(node.items, Range):
        ends = [frame.exactly(end) for end in node.items.children]
        low, high = (numbers.integers(end.values) for end in ends)
        low = ratios.widened(low, ratios.magnitude(low) + ratios.magnitude(high) + 1, widen=True)
        counts = np.maximum(high - low + 1, 0)
        known = both(both(ends[0].known, ends[1].known), unless_all(counts <= limits.MAX_RANGE))
        counts = counts if known is None else counts * known
        return LoopItems(low, counts.astype(np.int64), known)
    vector = frame.value(node.items)
    ragged = as_ragged(vector.values)
    counts = ragged.lengths if vector.known is None else ragged.lengths * vector.known
    return LoopItems(ragged.starts, counts, vector.known, ragged.items.values)


def _blocks(lengths: Array, pairs: int) -> Iterator[Array]:
    """Consecutive rows that have at most so many items between them, or else single rows."""
    ends = np.cumsum(lengths)
    start = 0
    while start < len(lengths):
        limit = ends[start] - lengths[start] + pairs
        stop = max(int(ends.searchsorted(limit, side="right")), start + 1)
        yield np.arange(start, stop)
        start = stop


def _item_by_item(frame: Frame, node: Fold, items: LoopItems) -> Vector:
    children = (
        frame.child({node.variable: items.at(items.starts + offset)}, None, frame.size)
        for offset in range(int(items.lengths[0]))
    )
    if node.reduction is not Reduction.SUM:
        bodies = (child.value(node.body) for child in children)
        return logic.connect(bodies, node.reduction is Reduction.ANY)
    total = Vector(_ZERO)
    for child in children:
        term = child.operand(node.body)
        values, known = term.values, term.known
        if node.where is not None:
            where = child.value(node.where)
            values = choose(where.values, values, _ZERO, frame.exact)
            known = both(where.known, None if known is None else known | ~where.values)
        total = Vector(numbers.add(total.values, values, frame.exact), both(total.known, known))
    return total


def _fold_block(frame: Frame, node: Fold, items: LoopItems, rows: Array, lengths: Array) -> Vector:
    pairs = int(lengths.sum())
    if not pairs:
        return of_nothing(node)
    starts = pick(items.starts, rows)
    if len(rows) == 1 and items.pool is None and not node.items.free and starts.dtype != object:
        first = int(starts[0])
        child = frame.run_child(node.variable, first, first + pairs, rows)
    else:
        owners = rows if len(rows) == 1 else np.repeat(rows, lengths)
        child = frame.child(
            {node.variable: items.at(joined_ranges(starts, lengths))}, owners, pairs
        )
    body = child.exactly(node.body) if _compares_terms(node) else child.value(node.body)
    where = None if node.where is None else child.value(node.where)
    return of_segments(node, body, where, lengths, frame.exact)


def _compares_terms(node: Fold) -> bool:
    """Whether its terms are compared with each other, for which they must be exact."""
    return node.reduction.finds_repeats or node.reduction is Reduction.QUANTILE


def of_nothing(node: Fold) -> Vector:
    """The fold of no items."""
    if node.reduction is Reduction.DISTINCT:
        return Vector.of(Column.of(node.type, [()]))
    if node.reduction in (*_QUANTIFIERS, Reduction.DIFFERENT):
        return Vector(np.array([node.reduction is not Reduction.ANY]))
    return Vector(_ZERO) if node.reduction is Reduction.SUM else Vector.unknown(node.type)


def of_segments(
    node: Fold, body: Vector, where: Vector | None, lengths: Array, exact: bool
) -> Vector:
    """The fold of each run of consecutive terms."""
    if node.is_quantifier:
        return logic.connect_segments(body, lengths, node.reduction is Reduction.ANY)
    known = None
    if where is not None:
        if where.known is not None:
            known = ~logic.any_in_segments(~where.known, lengths)
        ends = np.cumsum(lengths)
        kept = np.flatnonzero(stretch(where.values, int(ends[-1])))
        body, lengths = body.take(kept), np.diff(kept.searchsorted(ends), prepend=0)
    filled = lengths > 0
    if not filled.any():
        nothing = of_nothing(node)
        return Vector(nothing.values, both(nothing.known, known))
    if body.known is not None:
        known = both(known, ~logic.any_in_segments(~body.known, lengths))
    terms = stretch(body.values, int(lengths.sum()))
    if node.reduction.finds_repeats:
        return Vector(_without_repeats(node, terms, lengths), known)
    if node.reduction is Reduction.QUANTILE:
        values = _quantiles(terms, lengths[filled], node.level, exact)
    else:
        values = numbers.reduce_segments(_OPERATIONS[node.reduction], terms, lengths[filled], exact)
    if not filled.all():
        values = concatenate([_ZERO, values], exact)[np.cumsum(filled) * filled]
        known = known if node.reduction is Reduction.SUM else both(known, filled)
    return Vector(values, known)


def _quantiles(terms: Values, lengths: Array, level: Number, exact: bool) -> Values:
    """Of consecutive segments, none of which is empty."""
    plain = terms if isinstance(terms, np.ndarray) else ratios.to_array(terms)
    top, bottom = (np.array([part]) for part in level.as_integer_ratio())
    place = numbers.divide(numbers.multiply(lengths - 1, top, True), bottom, True)
    below = numbers.integers(place)
    ranks = np.cumsum(lengths) - lengths + np.array([below, np.minimum(below + 1, lengths - 1)])
    if len(lengths) == 1:
        ordered = np.partition(plain, ranks.ravel())
    else:
        ordered = plain[np.lexsort((plain, np.repeat(np.arange(len(lengths)), lengths)))]
    low, high = ordered[ranks]
    share = numbers.subtract(place, below, True)
    step = numbers.multiply(numbers.subtract(high, low, exact), share, exact)
    return numbers.add(low, step, exact)


def _without_repeats(node: Fold, terms: Values, lengths: Array) -> Values:
    """Each row's terms that repeat no earlier one, or else whether those are all of them."""
    owners, codes = np.repeat(np.arange(len(lengths)), lengths), distinct.value_codes(terms)
    firsts = np.sort(np.unique(owners * (int(codes.max()) + 1) + codes, return_index=True)[1])
    counts = np.bincount(owners[firsts], minlength=len(lengths))
    if node.reduction is Reduction.DIFFERENT:
        return counts == lengths
    return Ragged.packed(counts, to_column(item_of(node.type), Vector(terms[firsts])))
