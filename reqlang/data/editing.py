"""New columns from old: some rows replaced, or read again without their range."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from reqlang.data.batches import Batch, Sheet, read_sheet
from reqlang.data.columns import Array, Column, Ragged, Texts, dense
from reqlang.language.floats import as_printed
from reqlang.language.types import Field, NumberType, SeqType, SetType, Type


def without_range(kind: Type) -> Type:
    if isinstance(kind, SeqType):
        return replace(kind, item=without_range(kind.item))
    return replace(kind, low=None, high=None) if isinstance(kind, NumberType) else kind


def beyond_ranges(batch: Batch, fields: Sequence[Field]) -> Batch:
    """The batch in which a number outside its range is a value like any other."""
    wide = [Field(f.name, without_range(f.type)) for f in fields]
    again = [
        w for w, f in zip(wide, fields, strict=True) if w.type != f.type and f.name in batch.bad
    ]
    if not again:
        return batch
    cells = [batch._cells[field.name] for field in again]
    sheet = Sheet([field.name for field in again], lambda at, kind: cells[at], None)
    read = read_sheet(sheet, again).take(np.asarray(batch._origins))
    bad = {name: mask for name, mask in batch.bad.items() if name not in read.columns}
    return replace(batch, columns=batch.columns | read.columns, bad=bad | read.bad)


def replace_rows(column: Column, changes: Sequence[tuple[Array, Column]]) -> Column:
    """A copy in which each change's rows hold its values. `known` is left to the caller."""
    old = Column(column.type, column.values)
    scalars = old.values.items.values if isinstance(old.values, Ragged) else old.values
    if not changes or isinstance(scalars, Texts):  # Text is never altered.
        return old
    whole = joined([old, *(new for _, new in changes)])
    sources = np.arange(len(old))
    sources[np.concatenate([rows for rows, _ in changes])] = np.arange(len(old), len(whole))
    return whole.take(sources)


def joined(columns: Sequence[Column]) -> Column:
    """Known columns of one type, which holds no text, one after another."""
    kind, parts = columns[0].type, [column.values for column in columns]
    if len(columns) == 1:
        return columns[0]
    if isinstance(kind, SeqType):
        rows = [part for part in parts if isinstance(part, Ragged)]
        offsets = accumulate((len(part.items) for part in rows), initial=0)
        starts = np.concatenate([p.starts + at for p, at in zip(rows, offsets, strict=False)])
        lengths = np.concatenate([part.lengths for part in rows])
        return Column(kind, Ragged(starts, lengths, joined([part.items for part in rows])))
    arrays = [dense(part) if isinstance(part, Ragged) else np.asarray(part) for part in parts]
    if isinstance(kind, SetType):
        return Column(kind, np.concatenate([array.T for array in arrays], axis=1).T)
    return Column(kind, np.concatenate(_of_one_dtype(arrays)))


def _of_one_dtype(arrays: list[Array]) -> list[Array]:
    """NumPy's own promotion would round large integers, and take doubles for binary fractions."""
    kinds = {array.dtype.kind for array in arrays}
    if len(kinds) == 1 or kinds <= set("iu"):
        dtype = np.result_type(*{array.dtype for array in arrays})
        return [array.astype(dtype, copy=False) for array in arrays]
    if "f" in kinds and all(map(prints_exactly, arrays)):
        return [array.astype(np.float64, copy=False) for array in arrays]
    return [
        np.array([as_printed(v) for v in a.tolist()] if a.dtype.kind == "f" else a, dtype=object)
        for a in arrays
    ]


def prints_exactly(numbers: Array) -> bool:
    """Whether each number is the decimal that its nearest double prints as."""
    if numbers.dtype.kind == "f" or not numbers.size:
        return True
    if numbers.dtype != object and max(-int(numbers.min()), int(numbers.max())) <= 2**53:
        return True
    try:
        return all(as_printed(float(number)) == number for number in numbers.tolist())
    except OverflowError:
        return False
