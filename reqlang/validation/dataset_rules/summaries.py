"""What a loop needs of the rows: a small table, which is exact however the rows were split."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from reqlang.data.columns import Array, Column, Texts
from reqlang.evaluate import distinct, folds
from reqlang.evaluate.columns import Frame
from reqlang.evaluate.hashing import Groups
from reqlang.evaluate.vectors import Vector, join, to_column
from reqlang.language.program import Fold, Reduction
from reqlang.language.types import INT, Type
from reqlang.validation.dataset_rules.plan import Grouping

SummaryTable: TypeAlias = list[Column]  # The keys, and then the terms.

_FEW = 2**16  # Rows of summaries that are not worth merging yet.


def stacked(kind: Type, columns: Sequence[Column]) -> Column:
    filled = [column for column in columns if len(column)]
    if len(filled) < 2:
        return filled[0] if filled else Column.of(kind, [])
    return to_column(kind, join(list(map(Vector.of, filled)), list(map(len, filled)), exact=True))


def grouped(columns: Sequence[Column]) -> tuple[Array, Array]:
    """The rows in an order that keeps the same values together, and the length of each run.

    Within a run the rows ascend. Rows with an unknown value are apart from those without.
    """
    coded = []
    for column in columns:
        values = column.values
        whole = isinstance(values, np.ndarray) and values.dtype.kind in "bi"
        codes = np.asarray(values) if whole else distinct.value_codes(Vector.of(column).values)
        if column.known is not None:
            coded.append(Column(INT, column.known))
            codes = codes * column.known
        coded.append(Column(INT, codes))
    first = np.asarray(coded[0].values)
    if len(coded) == 1 and first.min() >= 0 and first.max() <= np.iinfo(np.uint16).max:
        lengths = np.bincount(first)  # NumPy sorts such short codes by radix, in linear time.
        return np.argsort(first.astype(np.uint16), kind="stable"), lengths[lengths > 0]
    groups = Groups(coded, np.arange(len(columns[0])))
    return groups.rows, groups.lengths[:-1]


def summarise(grouping: Grouping, frame: Frame) -> SummaryTable:
    counts, fold = frame.holds(grouping.counts), grouping.fold
    chosen = frame if counts.all() else frame.bind({}, np.flatnonzero(counts))
    keys = [chosen.in_each_row(key) for key in grouping.keys]
    if chosen.size and fold.reduction is Reduction.SUM:
        with np.errstate(all="ignore"):  # As a column, each term might have to be a `Fraction`.
            summary = _reduced(fold, keys, chosen.exactly(grouping.term), chosen.size)
    else:
        summary = _merged(fold, [*keys, chosen.in_each_row(grouping.term)])
    return list(map(compacted, summary))


def _merged(fold: Fold, summary: SummaryTable) -> SummaryTable:
    """As few rows as give the loop the same results."""
    *keys, terms = summary
    if not len(terms) or fold.reduction is Reduction.QUANTILE:
        return summary
    if not fold.reduction.finds_repeats:
        return _reduced(fold, keys, Vector.of(terms), len(terms))
    order, lengths = grouped(summary)
    firsts = np.cumsum(lengths) - lengths
    seconds = firsts[lengths > 1] + 1 if fold.reduction is Reduction.DIFFERENT else firsts[:0]
    rows = np.sort(order[np.concatenate([firsts, seconds])])
    return [column.take(rows) for column in summary]


def _reduced(fold: Fold, keys: Sequence[Column], terms: Vector, size: int) -> SummaryTable:
    """One row for each key, for a loop whose results can be taken as terms."""
    lengths = np.array([size])
    if keys:
        order, lengths = grouped(keys)
        firsts = order[lengths.cumsum() - lengths]
        terms, keys = terms.take(order), [key.take(firsts) for key in keys]
    with np.errstate(all="ignore"):
        results = folds.of_segments(fold, terms, None, lengths, exact=True)
    return [*keys, to_column(fold.type, results).stretched(len(lengths))]


def compacted(column: Column) -> Column:
    """The column with only the strings that it uses, so that the rest can be freed."""
    if not isinstance(column.values, Texts) or not len(column):
        return column if len(column) else Column.of(column.type, [])
    codes, strings = distinct.coded(column)
    return Column(column.type, Texts(codes, strings), column.known)


class RunningSummary:
    """The summaries of consecutive parts. They are merged each time that they have doubled."""

    def __init__(self, grouping: Grouping) -> None:
        self._grouping = grouping
        self._parts: list[SummaryTable] = []
        self._size = self._merged_size = 0

    def add(self, summary: SummaryTable) -> None:
        self._parts.append(summary)
        self._size += len(summary[-1]) + 64  # A part costs something even if it is short.
        if self._size > 2 * self._merged_size + _FEW:
            self._size = self._merged_size = len(self.summary()[-1])

    def summary(self) -> SummaryTable:
        if len(self._parts) != 1:
            nodes = (*self._grouping.keys, self._grouping.term)
            columns = [stacked(n.type, [p[at] for p in self._parts]) for at, n in enumerate(nodes)]
            self._parts = []  # So that they are freed before the merge needs memory.
            self._parts = [list(map(compacted, _merged(self._grouping.fold, columns)))]
        return self._parts[0]
