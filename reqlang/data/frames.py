"""Everything that a batch X may be: a frame, a mapping of columns, a list of x's, a 2-D array."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from reqlang.data.batches import Batch, Sheet, common_size, read_sheet, set_labels
from reqlang.data.cells import Cells
from reqlang.data.columns import Array
from reqlang.data.foreign import is_a, untensor
from reqlang.data.forks import require_polars
from reqlang.data.records import composed, getter, is_keyed, is_one_sequence, is_positional
from reqlang.data.series import cells_of, from_array, from_list
from reqlang.data.values import BadValue
from reqlang.errors import DataError
from reqlang.language.types import Field, SeqType, Type
from reqlang.wording import counted, given, listed, named

__all__ = ["Batch", "has_columns", "open_sheet", "read_batch", "records"]


def read_batch(
    data: object, fields: Sequence[Field], *, size: int | None = None, lenient: bool = False
) -> Batch:
    """`size` is the number of rows where the data cannot tell.

    With `lenient`, a name that a whole list of records lacks is a bad cell in each of them, as it
    is for one record, and not a missing column.
    """
    if isinstance(data, Batch):
        return data
    return read_sheet(open_sheet(data, fields, size=size, lenient=lenient), fields, size)


def open_sheet(
    data: Any, fields: Sequence[Field], *, size: int | None = None, lenient: bool = False
) -> Sheet:
    if data is None:
        return Sheet([], lambda at, kind: [], None)
    if has_columns(data):
        return _frame_sheet(data, size)
    rows = _rows(data)
    if isinstance(rows, np.ndarray):
        return _array_sheet(rows, fields)
    return _record_sheet(rows, fields, lenient)


def records(data: Any) -> Sequence[object]:
    """The rows: those of a list or an array untouched, and a `dict` for each row of a frame."""
    if isinstance(data, list | tuple) or (is_positional(data) and data.ndim):
        return data  # type: ignore[no-any-return]
    if not has_columns(data):
        return _rows(data)  # type: ignore[return-value]
    if is_a(data, "polars", "DataFrame", "LazyFrame"):
        return _collected(data).to_dicts()  # type: ignore[no-any-return]
    if is_a(data, "pandas", "DataFrame"):
        return data.to_dict("records") or [{} for _ in data.index]
    if not isinstance(data, Mapping):
        return data.to_pylist()  # type: ignore[no-any-return]
    columns = {name: list(c) if isinstance(c, Iterator) else c for name, c in data.items()}
    common_size({name: _column(name, column) for name, column in columns.items()})
    return [dict(zip(data, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def has_columns(data: object) -> bool:
    return (
        isinstance(data, Mapping)
        or is_a(data, "pandas", "DataFrame")
        or is_a(data, "polars", "DataFrame", "LazyFrame")
        or is_a(data, "pyarrow", "Table", "RecordBatch")
        or (isinstance(data, np.ndarray) and data.dtype.names is not None)
    )


def _column(name: object, column: object) -> Cells:
    cells = cells_of(column)
    if cells is None:
        raise DataError(f"expected {named(name)} to be a column of values, got {given(column)}")
    return cells


def _collected(data: Any) -> Any:
    if not is_a(data, "polars", "LazyFrame"):
        return data
    require_polars("a LazyFrame")
    return data.collect()


def _frame_sheet(data: Any, size: int | None) -> Sheet:
    data = _collected(data)
    if isinstance(data, np.ndarray):
        data = {name: data[name] for name in data.dtype.names or ()}
    height: int | None = len(data)
    if isinstance(data, Mapping):
        names, fetch = list(data), list(data.values()).__getitem__
        height = size
        if height is None and names:
            with suppress(TypeError):
                height = len(fetch(0))
    elif is_a(data, "pandas", "DataFrame"):
        names, fetch = list(data.columns), lambda at: data.iloc[:, at]
    elif is_a(data, "polars", "DataFrame"):
        names, fetch = data.columns, data.to_series
    else:
        names, fetch = data.column_names, data.column
    return Sheet(
        list(map(str, names)),
        lambda at, kind: _column(names[at], fetch(at)),
        height if names or height else None,
    )


def _rows(data: Any) -> Array | list[Any]:
    """An array of cells, or a list of records."""
    data = untensor(data)
    if isinstance(data, np.ndarray) and data.ndim:
        return data.tolist() if data.ndim == 1 and _holds_records(data) else data
    lone = isinstance(data, str | bytes | Set | np.ndarray) or is_keyed(data)
    if lone or not isinstance(data, Iterable) or hasattr(data, "toarray"):
        raise DataError(
            "expected a frame, a mapping of columns, a list of records or a 2-D array, "
            f"got {given(data)}"
        )
    return data if isinstance(data, list) else list(data)


def _holds_records(array: Array) -> bool:
    return array.dtype == object and any(
        is_keyed(row) or hasattr(row, "__dict__") or hasattr(row, "_fields") for row in array
    )


def _array_sheet(array: Array, fields: Sequence[Field]) -> Sheet:
    names = [field.name for field in fields]
    if not fields:
        return Sheet([], lambda at, kind: [], len(array))
    if array.ndim == 2 and is_one_sequence(fields):
        if array.dtype == object:
            return _record_sheet(list(array), fields, True)
        kind = fields[0].type
        assert isinstance(kind, SeqType)
        if kind.length not in (None, array.shape[1]):
            expected = f"{counted(kind.length or 0, 'column')} for {named(names[0])}"
            raise DataError(f"expected an array of {expected}, got the shape {array.shape}")
        return Sheet(names, lambda at, kind: from_array(array), len(array))
    if array.ndim == 1 and (len(fields) == 1 or not len(array)):
        return Sheet(names, lambda at, kind: from_array(array), len(array))
    if array.ndim != 2 or array.shape[1] != len(fields):
        raise DataError(
            f"expected a 2-D array of {counted(len(fields), 'column')} "
            f"({listed(map(named, names))}), got the shape {array.shape}"
        )
    table = array if np.ma.isMaskedArray(array) else np.asarray(array)
    return Sheet(names, lambda at, kind: from_array(table[:, at].copy()), len(array))


def _record_sheet(rows: list[Any], fields: Sequence[Field], lenient: bool) -> Sheet:
    declared = [field.name for field in fields]
    plain_dicts = set(map(type, rows)) <= {dict} and all(map(str.isascii, declared))
    getters = [row.get for row in rows] if plain_dicts else [_getter(row, fields) for row in rows]
    names = _record_names(rows)
    if lenient or not names or any(map(is_positional, rows)):
        known = set(map(composed, names))
        flat = {name for name in declared if any(n.startswith(f"{name}_") for n in names)}
        lacking = [f for f in fields if composed(f.name) not in known]
        names += [f.name for f in lacking if not (f.name in flat and set_labels(f.type))]

    def cells(at: int, kind: Type) -> Cells:
        name = names[at]
        return from_list([get(name) for get in getters])

    return Sheet(names, cells, len(rows))


def _getter(row: object, fields: Sequence[Field]) -> Any:
    try:
        return getter(row, fields)
    except BadValue as error:
        problem = error
        return lambda name: problem


def _record_names(rows: list[Any]) -> list[str]:
    names: Iterable[object]
    if set(map(type, rows)) <= {dict}:
        names = chain.from_iterable(rows)
    else:
        samples = {type(row): row for row in rows if not is_keyed(row) and _has_attributes(row)}
        names = chain(
            chain.from_iterable(row.keys() for row in rows if is_keyed(row)),
            chain.from_iterable(getattr(r, "__dict__", ()) for r in rows if type(r) in samples),
            (name for row in samples.values() for name in dir(row) if not name.startswith("_")),
        )
    distinct = (name for name in dict.fromkeys(names) if isinstance(name, str))
    return list({composed(name): name for name in distinct}.values())


def _has_attributes(row: object) -> bool:
    return type(row).__module__ not in ("builtins", "numpy") and not is_positional(row)
