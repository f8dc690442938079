"""The one way in for anything tabular: it becomes named columns or a list of rows, or is refused.

pandas, Polars and Arrow frames are read where they lie, since their column names may repeat and a
copy would cost more than the rules do. Any other frame first becomes one of them, through the
Arrow C stream or Narwhals.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Set, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from reqlang.data.foreign import is_a
from reqlang.data.forks import require_polars
from reqlang.errors import DataError, ReqlangError
from reqlang.wording import escaped, given


@dataclass(frozen=True, eq=False)
class FrameView:
    """A frame of any library. A column is not touched until it is asked for.

    `column(position)` is in the library's own form, which `cells_of` and `np.asarray` both take.
    `index` is pandas' labels of the rows, and `None` where they are only numbered from 0.
    """

    headings: Sequence[Any]
    size: int
    column: Callable[[int], Any]
    index: Any = None
    rows: Callable[[], list[dict[Any, Any]]] | None = None  # The library's own way to list them.

    def with_index(self) -> FrameView:
        """With each named level of the index as one more column, unless a column has its name."""
        names = () if self.index is None else self.index.names
        taken = {None, *self.headings}
        levels = [at for at, name in enumerate(names) if name not in taken]
        width = len(self.headings)

        def column(at: int) -> Any:
            if at < width:
                return self.column(at)
            return self.index.get_level_values(levels[at - width])

        return FrameView([*self.headings, *(names[at] for at in levels)], self.size, column)


def is_frame(data: object) -> bool:
    """Whether `open_frame` takes it. Nothing is computed or consumed."""
    return _view(data) is not None or _loader(data) is not None


def open_frame(data: object, *, row: bool = False) -> FrameView | None:
    """The headings, index and columns of a frame, and `None` for anything else.

    A lazy frame is computed, and a stream or a database cursor is read to its end. With `row`, a
    pandas Series is a frame of one row, whose labels are the headings.
    """
    view = open_eager(data) if row else _view(data)
    if view is not None or (load := _loader(data)) is None:
        return view
    try:
        return load(data)
    except (ReqlangError, MemoryError):
        raise
    except Exception as error:  # Each library has errors of its own.
        cause = escaped(str(error).strip().partition("\n")[0])
        raise DataError(f"the {type(data).__name__} cannot be read: {cause}") from error


def open_eager(data: Any) -> FrameView | None:
    """`open_frame` with `row`, for only what is in memory already."""
    if not is_a(data, "pandas", "Series"):
        return _view(data)
    values = data.to_numpy() if isinstance(data.dtype, np.dtype) else data.array
    return FrameView(data.index.tolist(), 1, lambda at: values[at : at + 1])


def is_cursor(data: object) -> bool:
    """A cursor of Python's database API."""
    return hasattr(type(data), "fetchall") and hasattr(data, "description") and not _streams(data)


def is_keyed(record: object) -> bool:
    """A mapping, or something that acts as one, such as a pandas row."""
    return callable(getattr(record, "keys", None)) and hasattr(record, "__getitem__")


def items_in(data: Any) -> list[Any]:
    """The items of a container that is no frame, where they can be its rows."""
    if isinstance(data, list):
        return data
    if is_cursor(data):
        return list(data.fetchall())
    lone = isinstance(data, str | bytes | Set | np.ndarray) or is_keyed(data)
    if lone or not isinstance(data, Iterable) or hasattr(data, "toarray"):
        raise not_tabular(data)
    items = list(data)
    if isinstance(data, Sized) and len(data) != len(items):  # Frames iterate over their headings.
        raise not_tabular(data)
    return items


def not_tabular(data: object, detail: str = "") -> DataError:
    return DataError(
        "expected a frame, a mapping of columns, a list of records or a 2-D array, "
        f"got {given(data)}{detail}"
    )


def _view(data: Any) -> FrameView | None:
    if isinstance(data, np.ndarray):
        names = data.dtype.names if data.ndim else None
        return None if names is None else FrameView(names, len(data), lambda at: data[names[at]])
    if not hasattr(type(data), "columns"):
        return None
    if is_a(data, "polars", "DataFrame"):
        return FrameView(data.columns, len(data), data.to_series, rows=data.to_dicts)
    if is_a(data, "pyarrow", "Table", "RecordBatch"):
        return FrameView(data.column_names, len(data), data.column, rows=data.to_pylist)
    if not is_a(data, "pandas", "DataFrame"):
        return None
    index = data.index
    numbered = index.names == [None] and index.equals(sys.modules["pandas"].RangeIndex(len(data)))
    return FrameView(
        list(data.columns),
        len(data),
        lambda at: data.iloc[:, at],
        None if numbered else index,
        lambda: data.to_dict("records") or [{} for _ in index],
    )


def _loader(data: Any) -> Callable[[Any], FrameView | None] | None:
    """How a frame that is not in memory gets there."""
    if isinstance(data, list | tuple | Mapping | np.ndarray):
        return None
    if is_a(data, "polars", "LazyFrame"):
        return _from_query
    if is_a(data, "dask.dataframe", "DataFrame"):  # Narwhals is dropping its support.
        return lambda frame: _view(frame.compute())
    if is_a(data, "narwhals", "DataFrame", "LazyFrame"):
        return lambda frame: open_frame(frame.to_native())
    if _streams(data):
        return _from_stream
    if is_cursor(data):
        return _from_cursor
    if not hasattr(type(data), "columns") or hasattr(type(data), "dtype"):
        return None
    import narwhals as nw

    return None if nw.from_native(data, pass_through=True) is data else _from_narwhals


def _streams(data: object) -> bool:
    kind = type(data)
    one_column = hasattr(kind, "__array__") and not hasattr(kind, "columns")
    return hasattr(kind, "__arrow_c_stream__") and not one_column


def _from_query(frame: Any) -> FrameView | None:
    require_polars("a LazyFrame")
    return _view(frame.collect())


def _from_stream(stream: Any) -> FrameView | None:
    if (arrow := sys.modules.get("pyarrow")) is not None:
        return _view(arrow.RecordBatchReader.from_stream(stream).read_all())
    require_polars("an Arrow stream")
    import polars as pl

    return _view(pl.DataFrame(stream))


def _from_narwhals(frame: Any) -> FrameView | None:
    import narwhals as nw

    return _view(nw.from_native(frame).lazy().collect().to_arrow())


def _from_cursor(cursor: Any) -> FrameView:
    if cursor.description is None:
        raise DataError(f"the {type(cursor).__name__} has no result; execute a query first")
    headings = [column[0] for column in cursor.description]
    rows = [list(row.values()) if isinstance(row, Mapping) else row for row in cursor.fetchall()]
    return FrameView(headings, len(rows), lambda at: [row[at] for row in rows])
