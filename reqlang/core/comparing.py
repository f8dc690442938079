"""Outputs beside the true ones: where they are exactly equal."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator

import numpy as np

from reqlang.core.oracle import FunctionOracle, Oracle
from reqlang.data.columns import Column, Mask, Ragged, flatten
from reqlang.data.editing import beyond_ranges, joined
from reqlang.data.foreign import untensor
from reqlang.data.outputs import read_outputs
from reqlang.data.values import items_of
from reqlang.errors import DataError
from reqlang.language.types import SeqType
from reqlang.wording import given


def read_labels(judge: Oracle | FunctionOracle, labels: object) -> Column:
    """For one label. A malformed one is unknown, and a number outside its range is known."""
    labels = list(labels) if isinstance(labels, Iterator) else labels
    if isinstance(judge, Oracle) and labels is not None:
        fields = judge.answers.fields
        return beyond_ranges(read_outputs(labels, fields), fields).columns[fields[0].name]
    items = items_of(untensor(labels), ordered=True)
    if items is None or judge.labels is None:
        raise DataError(f"expected one label for each row, got {given(labels)}")
    return Column.of(judge.labels.type, [y and y[0] for y, _ in map(judge.read, items)])


def all_equal(ones: Iterable[Column], others: Iterable[Column]) -> Mask:
    return np.asarray(np.all([equal(*pair) for pair in zip(ones, others, strict=True)], axis=0))


def equal(one: Column, other: Column) -> Mask:
    """An unknown value equals nothing."""
    same = _same_values(Column(one.type, one.values), Column(other.type, other.values))
    for known in (one.known, other.known):
        if known is not None:
            same &= known
    return same


def _same_values(one: Column, other: Column) -> Mask:
    left, right = one.values, other.values
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        if left.dtype != right.dtype:  # NumPy's own promotion would round.
            left, right = np.split(np.asarray(joined([one, other]).values), 2)
        same = np.asarray(left == right, dtype=bool)
        return same if same.ndim == 1 else np.asarray(same.all(axis=1))
    if isinstance(one.type, SeqType) and isinstance(left, Ragged) and isinstance(right, Ragged):
        same = np.asarray(left.lengths == right.lengths)
        lengths = np.where(same, left.lengths, 0).astype(np.intp)
        rows = np.repeat(np.arange(len(same)), lengths)
        items = (each.items.take(flatten(each.starts, lengths)) for each in (left, right))
        same[rows[~equal(*items)]] = False
        return same
    return np.fromiter(map(operator.eq, one, other), dtype=bool, count=len(one))
