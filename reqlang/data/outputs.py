"""A batch of y, in each form that users give it, and back."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reqlang.data.batches import Batch, read_columns
from reqlang.data.cells import Cells, Flags, Packed
from reqlang.data.column_sources import ColumnSource, set_labels
from reqlang.data.columns import Array, Column, Ragged, Texts, dense
from reqlang.data.foreign import is_sparse, untensor
from reqlang.data.frames import has_columns, open_columns, read_batch
from reqlang.data.json_text import parsed_answer
from reqlang.data.records import getter
from reqlang.data.series import cells_of, from_list
from reqlang.data.values import BadValue, public
from reqlang.errors import DataError
from reqlang.language.types import Field, Labels, SeqType, SetType, Type
from reqlang.wording import given, named

_WIDEST_LABEL = 100  # Every row of a NumPy string array is as wide as its longest.


def read_outputs(outputs: Any, fields: Sequence[Field]) -> Batch:
    """Sets of labels come as (n, K) bools, however many labels there are."""
    outputs = outputs.toarray() if is_sparse(outputs) else outputs
    if isinstance(outputs, Batch) or outputs is None:
        batch = read_batch(outputs, fields)
    elif isinstance(outputs, Mapping) or (len(fields) == 1 and not has_columns(outputs)):
        columns = outputs if isinstance(outputs, Mapping) else {fields[0].name: outputs}
        names, values = list(map(str, columns)), list(columns.values())
        source = ColumnSource(
            names, lambda at, kind: _cells(values[at], names[at], kind), None, "Y"
        )
        batch = read_columns(source, fields)
    else:
        if isinstance(outputs, list | tuple) and any(isinstance(row, str) for row in outputs):
            outputs = [_from_json(row, fields) if isinstance(row, str) else row for row in outputs]
        batch = read_columns(
            replace(open_columns(outputs, fields, lenient=True), title="Y"), fields
        )
    return replace(batch, columns={name: _dense(c) for name, c in batch.columns.items()})


def _from_json(text: str, fields: Sequence[Field]) -> dict[str, object]:
    try:
        get = getter(parsed_answer(text), fields)
    except BadValue as error:
        return {field.name: error for field in fields}
    return {field.name: get(field.name) for field in fields}


def _dense(column: Column) -> Column:
    values = column.values
    if set_labels(column.type) is None or isinstance(values, Texts):
        return column
    table = dense(values) if isinstance(values, Ragged) else np.asfortranarray(values)
    return Column(column.type, table, column.known)


def _cells(column: Any, name: str, kind: Type) -> Cells:
    column = column.toarray() if is_sparse(column) else untensor(column)
    if isinstance(column, np.ndarray) and column.ndim > 1:
        shape, labels = column.shape, set_labels(kind)
        if labels and column.dtype.kind in "biuf":
            # Numbers too, since classifiers predict sets as 0 and 1.
            if shape[1:] != (labels.size,):
                raise _misshapen(name, f"(n, {labels.size}), one column for each member", shape)
            return Flags(labels.members, [Packed(flag) for flag in np.asfortranarray(column).T])
        if not isinstance(kind, SetType | SeqType):
            if shape[1:] != (1,):
                raise _misshapen(name, "(n,), one value for each row", shape)
            column = np.ravel(column)
    cells = cells_of(column)
    if cells is None:
        raise DataError(f"expected a value of {named(name)} for each row, got {given(column)}")
    if isinstance(cells, list) and any(isinstance(cell, Mapping) for cell in cells):
        return from_list([cell.get(name) if isinstance(cell, Mapping) else cell for cell in cells])
    return cells


def _misshapen(name: str, expected: str, shape: tuple[int, ...]) -> DataError:
    return DataError(f"expected {named(name)} to have the shape {expected}, got {shape}")


def public_batch(column: Column) -> object:
    """One output as users get it, sharing no memory. Unknown is `None`, NaN or no members."""
    kind, values, known = column.type, _dense(column).values, column.known
    if known is not None and known.all():
        known = None
    if isinstance(kind, SeqType) and isinstance(values, Ragged):
        return _lists(values, known)
    if isinstance(values, Ragged):
        return [public(kind, value or ()) for value in column]
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return values.copy() if known is None else values & known[:, None]
    array = _scalars(kind, values)
    if known is not None:
        array = array if array.dtype.kind == "f" else array.astype(object)
        array[~known] = np.nan if array.dtype.kind == "f" else None
    return array


def _lists(ragged: Ragged, known: Array | None) -> list[list[object] | None]:
    kind, codes = ragged.items.type, ragged.items.values
    if isinstance(kind, Labels) and isinstance(codes, np.ndarray):  # No string is made anew.
        items = np.array(kind.members, dtype=object).take(codes).tolist()
    else:
        items = np.asarray(public_batch(ragged.items)).tolist()
    spans = zip(ragged.starts.tolist(), (ragged.starts + ragged.lengths).tolist(), strict=True)
    lists: list[list[object] | None] = [items[start:stop] for start, stop in spans]
    for row in () if known is None else np.flatnonzero(~known).tolist():
        lists[row] = None
    return lists


def _scalars(kind: Type, values: Array | Texts) -> Array:
    if isinstance(values, Texts):
        return np.array(values.strings, dtype=object).take(values.codes)
    if isinstance(kind, Labels):
        return label_array(kind.members).take(values)
    return kind.public_array(values)


def label_array(members: Sequence[Any]) -> Array:
    """Of the labels' own dtype, where NumPy holds them unchanged."""
    kinds = set(map(type, members))
    if kinds == {datetime.date}:
        return np.array(members, dtype="M8[D]")
    if kinds == {str}:
        if all(len(word) <= _WIDEST_LABEL and not word.endswith("\0") for word in members):
            return np.array(members, dtype=str)
    elif len(kinds) == 1 and np.isscalar(members[0]):
        natural = np.array(members)
        if natural.dtype.kind == "i" or (kinds != {int} and natural.tolist() == list(members)):
            return natural
    return np.fromiter(members, dtype=object, count=len(members))
