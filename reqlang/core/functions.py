"""Batches for a Python function c, which can only be asked one pair at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from reqlang.core import label_scores, single
from reqlang.core.batch_results import BatchResult
from reqlang.core.inquiry import Inquiry
from reqlang.core.offers import Offer
from reqlang.core.oracle import FunctionOracle
from reqlang.core.pairs import warn_all_invalid
from reqlang.core.results import Sample
from reqlang.data.columns import Array, Mask
from reqlang.data.foreign import untensor
from reqlang.data.frames import records
from reqlang.data.outputs import label_array
from reqlang.data.values import items_of
from reqlang.errors import DataError
from reqlang.wording import counted, given


def check_batch(oracle: FunctionOracle, X: object, Y: object) -> Mask:
    checks = [bool(single.check(oracle, x, y)) for x, y in zip(*_pairs(X, Y), strict=True)]
    return np.array(checks, dtype=bool)


def mask(oracle: FunctionOracle, X: object) -> Mask:
    rows = [_every_label(Inquiry(oracle, x), oracle) for x in records(X)]
    return np.array(rows, dtype=bool).reshape(len(rows), oracle.space.size)


def sample(oracle: FunctionOracle, X: object, Y: object) -> Sample:
    xs, ys = _pairs(X, Y)
    table = np.zeros((len(xs), oracle.space.size), dtype=bool)
    if ys and all(oracle.read(raw).y is None for raw in ys):
        _, problems, *_ = oracle.read(ys[0])
        warn_all_invalid("y", len(ys), problems["y"])
    queries = 0
    for row, (x, raw) in enumerate(zip(xs, ys, strict=True)):
        inquiry, y = Inquiry(oracle, x), oracle.read(raw).y
        if y is not None and inquiry.holds(y):
            table[row] = _every_label(inquiry, oracle)
        queries += inquiry.queries
    return Sample(np.asarray(table.any(axis=1)), table, queries)


def verify_batch(
    oracle: FunctionOracle, X: object, Y: object, offer: Offer | None, minimum: bool
) -> BatchResult:
    xs, ys = (None if X is None else records(X), None) if Y is None else _pairs(X, Y)
    ranking: Any = None
    if offer is not None:
        single.check_label_offer(oracle.space, offer)
        rows = None if xs is None else len(xs)
        ranking = label_scores.batch(oracle.space, offer.scores, offer.what, offer.labels, rows)
    elif xs is None or (ys is None and not minimum):
        raise DataError("there is nothing to verify: give `Y`, `scores` or `probs`")
    nothing = [None] * len(ranking if xs is None else xs)
    columns = (nothing if column is None else column for column in (xs, ys, ranking))
    results = [
        single.verify(oracle, x, y, None if row is None else Offer(row, "scores"), minimum)
        for x, y, row in zip(*columns, strict=True)
    ]
    y = _label_array([result.y for result in results], oracle.space.members)
    return BatchResult.of_results(y, oracle.names, results)


def _every_label(inquiry: Inquiry, oracle: FunctionOracle) -> list[bool]:
    return [inquiry.holds((position,)) for position in range(oracle.space.size)]


def _pairs(X: object, Y: object) -> tuple[Sequence[object], list[object]]:
    items = items_of(untensor(Y), ordered=True)
    if items is None:
        raise DataError(f"`Y` must hold one label for each row, got {given(Y)}")
    ys = list(items)
    xs = [None] * len(ys) if X is None else records(X)
    if len(xs) != len(ys):
        raise DataError(f"X has {counted(len(xs), 'row')}, but Y has {len(ys):,}")
    return xs, ys


def _label_array(labels: list[object], members: Sequence[object]) -> Array:
    dtype = label_array(members).dtype
    if dtype.kind in "OM" or any(label is None for label in labels):
        return np.fromiter(labels, dtype=object, count=len(labels))
    return np.array(labels, dtype=dtype)
