"""One column of any library, as `Cells`. Nothing is coerced, and little is copied."""

from __future__ import annotations

from array import array as PythonArray
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from reqlang.data import forks
from reqlang.data.cells import Cells, Coded, Instants, Lists, Packed, Strings, Struct, not_null
from reqlang.data.codes import encode
from reqlang.data.columns import Array, Mask
from reqlang.data.foreign import is_a, is_sparse, plain, series_items, untensor
from reqlang.data.values import BadValue
from reqlang.wording import escaped

_NOTHING = type(None)
_PERIOD = "pandas.period"


def cells_of(column: Any) -> Cells | None:
    """The cells of a column of any library, or `None` if the object is no column."""
    if type(column) is np.ndarray and column.ndim:
        return from_array(column)
    if is_a(column, "polars", "Series"):
        return _from_polars(column) if forks.polars_can_query() else _without_threads(column)
    if is_a(column, "pandas", "Series", "Index"):
        return _from_pandas(column.array)
    if is_a(column, "pandas.api.extensions", "ExtensionArray"):
        return _from_pandas(column)
    if is_a(column, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(column)
    column = column.toarray() if is_sparse(column) else untensor(column)
    if isinstance(column, PythonArray) and column.typecode == "f":  # Its items would be doubles.
        column = np.asarray(column)
    if hasattr(column, "__array__"):
        values = np.asanyarray(column)
        return from_array(values) if values.ndim else None
    if isinstance(column, str | bytes | Mapping | Set) or not isinstance(column, Iterable):
        return None
    return from_list(list(column))


def from_array(array: Array) -> Cells:
    if array.ndim > 1:
        rows, width = array.shape[:2]
        whole = array if np.ma.isMaskedArray(array) else np.asarray(array)  # Not a matrix.
        items = whole.reshape(rows * width, *array.shape[2:])
        return Lists(np.full(rows, width, dtype=np.int64), from_array(items))
    if array.dtype.kind in "OUT":
        return from_list(array.tolist())
    if array.dtype.kind not in "biufMm" or array.dtype.itemsize > 8:
        return list(array)
    present = ~np.ma.getmaskarray(array) if isinstance(array, np.ma.MaskedArray) else None
    return Packed(np.asarray(array), present)


def from_list(values: list[Any]) -> Cells:
    """A list's cells. They become an array only if that changes none, as it would `True` to 1."""
    kinds = set(map(type, values))
    present = None
    if _NOTHING in kinds:
        kinds.remove(_NOTHING)
        present = np.array([value is not None for value in values], dtype=bool)
    if kinds & {str, np.str_} and _only_text(values, kinds):
        return Coded(*encode(values))
    if kinds and kinds <= {list, tuple}:
        return _nested(values, present, list(chain.from_iterable(filter(None, values))))
    if kinds == {np.ndarray}:
        arrays = [value for value in values if value is not None]
        if len({(a.dtype, a.ndim) for a in arrays}) == 1 and arrays[0].ndim == 1:
            return _nested(values, present, np.concatenate(arrays))
    if (packed := _pack(values, kinds, present)) is not None:
        return Packed(packed, present)
    if any(issubclass(kind, Iterator) for kind in kinds):  # A bad cell is read twice.
        return [list(value) if isinstance(value, Iterator) else value for value in values]
    return values


def _only_text(values: list[Any], kinds: set[type]) -> bool:
    others = kinds - {str, np.str_}
    if others == {float}:  # pandas marks missing text with NaN.
        return all(value != value for value in values if type(value) is float)
    return not others


def _nested(values: list[Any], present: Mask | None, items: list[Any] | Array) -> Lists:
    lengths = np.array([0 if value is None else len(value) for value in values], dtype=np.int64)
    inner = from_list(items) if isinstance(items, list) and _is_flat(items) else items
    return Lists(lengths, from_array(inner) if isinstance(inner, np.ndarray) else inner, present)


def _is_flat(items: list[Any]) -> bool:
    # A list that holds itself must not be followed.
    return not items or not {list, tuple, np.ndarray} & set(map(type, items))


def _pack(values: list[Any], kinds: set[type], present: Mask | None) -> Array | None:
    dtype: Any
    if kinds == {int, float}:
        if any(type(value) is int and abs(value) > 2**53 for value in values):
            return None
        dtype = float
    elif len(kinds) == 1:
        (dtype,) = kinds
        numpy = issubclass(dtype, np.generic) and np.dtype(dtype).kind in "biuf"
        if dtype not in (bool, int, float) and not (numpy and dtype is not np.longdouble):
            return None
    else:
        return None
    filled = values if present is None else [0 if value is None else value for value in values]
    with suppress(OverflowError):
        return np.array(filled, dtype=dtype)
    return None


def _from_pandas(array: Any) -> Cells:
    if is_a(array, "pandas", "Categorical"):
        codes, distinct = array.codes, _from_pandas(array.categories.array)
        if not len(codes) or codes.min() >= 0:
            return Coded(codes, distinct)
        return Coded(np.maximum(codes, 0), distinct, codes >= 0)
    if is_a(array, "pandas.arrays", "ArrowExtensionArray"):
        return _from_arrow(array.__arrow_array__())
    if is_a(array, "pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray"):
        return Packed(array.to_numpy(array.dtype.numpy_dtype, na_value=0), ~array.isna())
    if is_a(array, "pandas.arrays", "DatetimeArray") and array.tz is not None:
        return Instants(np.asarray(array.tz_convert(None)), ~array.isna())
    return from_array(np.asarray(array))


def _from_polars(series: Any) -> Cells:
    import polars as pl

    if isinstance(series.dtype, pl.BaseExtension) and series.dtype.ext_name() == _PERIOD:
        return _refused("a pandas Period", len(series), not_null(series))
    series = _storage(series)
    dtype = series.dtype
    if dtype == pl.String:
        return Strings(series)
    present = not_null(series)
    if isinstance(dtype, pl.Enum):
        codes = series.to_physical().fill_null(0).to_numpy()
        return Coded(codes, dtype.categories.to_list(), present)
    if isinstance(dtype, pl.Categorical):
        distinct = series.drop_nulls().unique()
        used = distinct.to_physical().to_numpy()
        position = np.zeros(int(used.max(initial=0)) + 1, dtype=np.int32)
        position[used] = np.arange(len(used))
        codes = position.take(series.to_physical().fill_null(0).to_numpy())
        return Coded(codes, distinct.to_list(), present)
    if isinstance(dtype, pl.List | pl.Array):
        lists = series.arr.to_list() if isinstance(dtype, pl.Array) else series
        lengths = lists.list.len().fill_null(0).cast(pl.Int64).to_numpy()
        items = lists.filter(lengths > 0).explode(empty_as_null=False, keep_nulls=False)
        return Lists(lengths, _from_polars(items), present)
    if isinstance(dtype, pl.Struct):
        fields = {each.name: each for each in series.struct.unnest()}
        return _struct(fields, _from_polars, len(series), present)
    if isinstance(dtype, pl.Decimal):
        units = series.to_physical().fill_null(0)
        if dtype.scale <= 22 and units.is_between(-(10**15), 10**15).all():
            # A double prints as any decimal of 15 digits, and this division rounds only once.
            return Packed(units.cast(pl.Int64).to_numpy() / float(10**dtype.scale), present)
    elif isinstance(dtype, pl.Datetime) and dtype.time_zone is not None:
        return Instants(_ticks(series).view(f"M8[{dtype.time_unit}]"), present)
    elif isinstance(dtype, pl.Duration):
        return Packed(_ticks(series).view(f"m8[{dtype.time_unit}]"), present)
    elif dtype.is_float() or dtype in (pl.Date, pl.Datetime):
        return Packed(series.to_numpy(), present)
    elif dtype == pl.Boolean or (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)):
        filled = series if present is None else series.fill_null(strategy="zero")
        return Packed(filled.to_numpy(), present)
    return _objects(series.to_list, dtype, len(series), present)


def _ticks(series: Any) -> Array:
    ticks: Array = series.to_physical().fill_null(0).to_numpy()
    return ticks


def _struct(
    columns: dict[str, Any], read: Callable[[Any], Cells], size: int, present: Mask | None
) -> Struct:
    fields = {name: partial(read, column) for name, column in columns.items()}

    def original(name: str, row: int) -> object:
        cell = columns[name][row]
        return cell.to_list() if is_a(cell, "polars", "Series") else plain(cell)

    return Struct(fields, size, present, original)


def _without_threads(series: Any) -> Cells:
    """Read a Polars series without running a query, for a process that has lost its threads."""
    import polars as pl

    series = _storage(series)
    if isinstance(series.dtype, pl.List | pl.Array):
        rows = (series[row] for row in range(len(series)))
        return from_list([None if row is None else series_items(row) for row in rows])
    if (series.dtype == pl.Boolean or series.dtype.is_integer()) and not series.null_count():
        return _from_polars(series)
    items = series_items(series)
    return from_list(items) if isinstance(items, list) else from_array(items)


def _storage(series: Any) -> Any:
    """An extension column, such as one of tensors, as the plain values that it holds."""
    import polars as pl

    return series.ext.storage() if isinstance(series.dtype, pl.BaseExtension) else series


def _objects(
    listed: Callable[[], list[Any]], kind: object, size: int, present: Mask | None
) -> Cells:
    try:
        return from_list(listed())
    except (OverflowError, ValueError):  # Such as a year past 9999 inside a struct.
        return _refused(f"a value of type {kind}", size, present)


def _refused(what: str, size: int, present: Mask | None) -> Cells:
    problem = BadValue(f"no declared type takes {escaped(what)}")
    return Coded(np.zeros(size, dtype=np.uint8), [problem], present)


def _from_arrow(array: Any) -> Cells:
    import pyarrow as pa
    import pyarrow.compute as pc

    kind, types = array.type, pa.types
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return Strings(array)
    if types.is_run_end_encoded(kind):
        return _from_arrow(pc.run_end_decode(array))
    chunks = array.chunks or [array.combine_chunks()] if hasattr(array, "chunks") else [array]

    def joined(part: Callable[[Any], Any]) -> Any:
        return pa.chunked_array(list(map(part, chunks)))

    # Python's floats would widen a float32, but some extensions mean more than what they store.
    stored = getattr(kind, "storage_type", pa.null())
    if types.is_nested(stored) or types.is_floating(stored):
        return _from_arrow(joined(lambda chunk: chunk.storage))
    if types.is_dictionary(kind):
        return _from_dictionaries(chunks)
    present = array.is_valid().to_numpy(zero_copy_only=False) if array.null_count else None
    if types.is_interval(kind) or getattr(kind, "extension_name", "") == _PERIOD:
        return _refused(f"a value of type {kind}", len(array), present)  # Not what it stores.
    if types.is_struct(kind) and len({each.name for each in kind}) == kind.num_fields:
        fields = dict(zip(kind.names, joined(lambda chunk: chunk).flatten(), strict=True))
        return _struct(fields, _from_arrow, len(array), present)
    if types.is_nested(kind) and hasattr(kind, "value_type"):
        lengths = pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)
        return Lists(lengths, _from_arrow(joined(lambda chunk: chunk.flatten())), present)
    if types.is_boolean(kind) or types.is_integer(kind):
        zero = False if types.is_boolean(kind) else 0
        array = array if present is None else array.fill_null(zero)
    elif types.is_timestamp(kind) and kind.tz is not None:
        return Instants(array.cast(pa.timestamp(kind.unit)).to_numpy(zero_copy_only=False), present)
    elif not (types.is_floating(kind) or (types.is_temporal(kind) and not types.is_time(kind))):
        return _objects(array.to_pylist, kind, len(array), present)
    return Packed(array.to_numpy(zero_copy_only=False), present)


def _from_dictionaries(chunks: list[Any]) -> Coded:
    """Each chunk may have a dictionary of its own, and together they may outgrow its codes."""
    import pyarrow as pa

    dictionaries: list[Any] = []
    codes, start = [], 0
    for chunk in chunks:
        if not dictionaries or not chunk.dictionary.equals(dictionaries[-1]):
            start += len(dictionaries[-1]) if dictionaries else 0
            dictionaries.append(chunk.dictionary)
        own = chunk.indices.fill_null(0).to_numpy()
        codes.append(own.astype(np.int64) + start if start else own)
    rows, distinct = pa.chunked_array(c.indices for c in chunks), pa.chunked_array(dictionaries)
    present = rows.is_valid().to_numpy() if rows.null_count else None
    flat = codes[0] if len(codes) == 1 else np.concatenate(codes, dtype=np.int64, casting="unsafe")
    return Coded(flat if present is None else flat * present, _from_arrow(distinct), present)
