"""New columns from old: some rows replaced, or read again without their range."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reqlang.data.batches import Batch, Sheet, read_sheet
from reqlang.data.columns import Array, Column, Ragged, Texts
from reqlang.data.convert import dense
from reqlang.language.functions import as_printed
from reqlang.language.types import Field, NumberType, SeqType, SetType, Type


def without_range(kind: Type) -> Type:
    if isinstance(kind, SeqType):
        return replace(kind, item=without_range(kind.item))
    return NumberType(kind.whole) if isinstance(kind, NumberType) else kind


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
    old = column.values
    if not changes or isinstance(old, Texts):  # Text is never altered.
        return Column(column.type, old)
    if isinstance(column.type, SeqType):
        return _replace_sequences(column, changes)
    parts = [old, *(new.values for _, new in changes)]
    arrays = [dense(part) if isinstance(part, Ragged) else part for part in parts]
    if not isinstance(column.type, SetType):
        arrays = _of_one_dtype(arrays)  # type: ignore[arg-type,assignment]
    values = np.array(arrays[0], order="K")
    for (rows, _), array in zip(changes, arrays[1:], strict=True):
        values[rows] = array
    return Column(column.type, values)


def _replace_sequences(column: Column, changes: Sequence[tuple[Array, Column]]) -> Column:
    old = column.values
    assert isinstance(old, Ragged)
    if isinstance(old.items.values, Texts):
        return Column(column.type, old)
    starts, lengths = old.starts.astype(np.int64), old.lengths.astype(np.int64)
    items, offset = [np.asarray(old.items.values)], len(old.items)
    for rows, new in changes:
        assert isinstance(new.values, Ragged)
        starts[rows], lengths[rows] = new.values.starts + offset, new.values.lengths
        items.append(np.asarray(new.values.items.values))
        offset += len(items[-1])
    joined = Column(old.items.type, np.concatenate(_of_one_dtype(items)))
    return Column(column.type, Ragged(starts, lengths, joined))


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
