"""A model's scores or probabilities, from the columns of a file that share a prefix."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from reqlang.core.labels import LabelSpace
from reqlang.data.batches import Batch
from reqlang.data.columns import Array
from reqlang.data.files import DataFile
from reqlang.data.records import composed
from reqlang.data.wording import listed, named
from reqlang.errors import DataError
from reqlang.language.types import BOOL, REAL, Field, NumberType

_PROBABILITY = NumberType(whole=False, low=0, high=1)


def read_scores(file: DataFile, space: LabelSpace, prefix: str, *, probs: bool) -> Array:
    """(n, K) numbers in declared order, or n for a bool that has only a column for `true`."""
    names = _column_names(file, space, prefix)
    batch = file.read([Field(name, _PROBABILITY if probs else REAL) for name in names])
    columns = [_numbers(file, batch, name, endless=not probs) for name in names]
    return columns[0] if len(columns) < space.size else np.column_stack(columns)


def _column_names(file: DataFile, space: LabelSpace, prefix: str) -> list[str]:
    sheet = file.sheet
    labels: Iterable[object] = space.members
    if space.type == BOOL:
        labels = ["false", "true"] if sheet.has(f"{prefix}false") else ["true"]
    names = []
    for label in labels:
        names.append(f"{prefix}{label}")
        if not sheet.has(names[-1]):
            raise DataError(
                f"{sheet.title} has no column {named(names[-1])}, and each label of "
                f"{named(space.name)} needs one; it has {listed(map(named, sheet.names))}"
            )
    return names


def _numbers(file: DataFile, batch: Batch, name: str, *, endless: bool) -> Array:
    """With `endless`, an infinity is let through: it is no `real`, but the log of 0 is a score."""
    import polars as pl

    numbers = np.array(batch.columns[name].values, dtype=np.float64)
    if name not in batch.bad:
        return numbers
    rows = np.flatnonzero(batch.bad[name])
    position = list(map(composed, file.names)).index(composed(name))
    cells = file.cells.to_series(position).gather(rows).cast(pl.String)
    numbers[rows] = cells.cast(pl.Float64, strict=False).to_numpy()
    wrong = rows[~np.isinf(numbers[rows])] if endless else rows
    if len(wrong):
        row = int(wrong[0])
        raise DataError(f"{file.place(row)}, column {named(name)}: {batch.problem(name, row)}")
    return numbers
