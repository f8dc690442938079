"""The one way in for anything tabular: it becomes named columns or a list of rows, or is refused.

pandas, Polars and Arrow frames are read in place, since their column names may repeat and a
copy would cost more than the rules do. Any other frame first becomes one of them, through the
Arrow C stream or Narwhals, and can be read a piece at a time.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set, Sized
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from reqlang.data.foreign import is_a, is_sparse
from reqlang.data.forks import require_polars
from reqlang.errors import DataError, ReqlangError, warn
from reqlang.wording import cause_of, given, named

# Whether a heading's column will be asked for. A lazy frame computes no other.
Wanted: TypeAlias = Callable[[Any], bool] | None

PIECE_ROWS = 2**17
_PIECE_BATCHES = 2**10
_CURSOR_ROWS = 2**14  # Each of its cells is a Python object.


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
    levels: Sequence[tuple[Any, Callable[[], Any]]] = ()  # The named ones of a pandas index.

    def with_index(self) -> FrameView:
        """With each named level of the index as one more column, unless a column has its name."""
        levels = [level for level in self.levels if level[0] not in self.headings]
        width = len(self.headings)
        return FrameView(
            [*self.headings, *(name for name, _ in levels)],
            self.size,
            lambda at: self.column(at) if at < width else levels[at - width][1](),
        )


def is_frame(data: object) -> bool:
    """Whether `open_frame` takes it. Nothing is computed or consumed."""
    return _view(data) is not None or _loader(data) is not None


def open_frame(data: object, *, row: bool = False, wanted: Wanted = None) -> FrameView | None:
    """The headings, index and columns of a frame, and `None` for anything else.

    A lazy frame is computed, and a stream or a database cursor is read to its end. With `row`, a
    pandas Series is a frame of one row, whose labels are the headings.
    """
    view = open_eager(data) if row else _view(data)
    if view is not None or (load := _loader(data)) is None:
        return view
    with _reading(data):
        return next(load(data, wanted, False))


def open_pieces(data: object, wanted: Wanted = None) -> Iterator[FrameView]:
    """A frame's rows in order, in at least one piece. A frame that is in memory is one piece."""
    if (view := _view(data)) is not None:
        yield view
    elif (load := _loader(data)) is None:
        raise not_tabular(data)
    else:
        with _reading(data):
            yield from load(data, wanted, True)


def open_eager(data: Any) -> FrameView | None:
    """A view of a frame that is already in memory, or of a pandas Series as one row."""
    if not is_a(data, "pandas", "Series"):
        return _view(data)
    values = data.to_numpy() if isinstance(data.dtype, np.dtype) else data.array
    return FrameView(data.index.tolist(), 1, lambda at: values[at : at + 1])


def is_cursor(data: object) -> bool:
    """Whether it is a cursor of Python's database API."""
    return hasattr(type(data), "fetchall") and hasattr(data, "description") and not _streams(data)


def cursor_rows(cursor: Any, in_pieces: bool) -> Iterator[list[Any]]:
    """The cursor's rows, in one list or in several. There is at least one list."""
    with _reading(cursor):
        duckdb = is_a(cursor, "duckdb", "DuckDBPyConnection")
        types = [str(column[1]) for column in cursor.description or ()] if duckdb else []
        singles = [kind.partition("[")[0] == "FLOAT" for kind in types]

        def fetch() -> list[Any]:
            rows = list(cursor.fetchmany(_CURSOR_ROWS) if in_pieces else cursor.fetchall())
            return [list(map(_narrowed, row, singles)) for row in rows] if any(singles) else rows

        yield (rows := fetch())
        while in_pieces and rows and (rows := fetch()):
            yield rows


def _narrowed(cell: Any, single: bool) -> object:
    """DuckDB's rows hold a FLOAT as a double, which prints as another number."""
    if not single or cell is None:
        return cell
    return np.float32(cell) if type(cell) is float else [_narrowed(item, True) for item in cell]


def is_keyed(record: object) -> bool:
    """A mapping, or something that acts as one, such as a pandas row."""
    return callable(getattr(record, "keys", None)) and hasattr(record, "__getitem__")


def items_in(data: Any, begun: Iterable[Any] | None = None) -> list[Any]:
    """The items of a container that is no frame, where they can be its rows.

    `begun` yields them all, if an iteration over the container has already started.
    """
    if isinstance(data, list):
        return data
    if is_cursor(data):
        return next(cursor_rows(data, False))
    lone = isinstance(data, str | bytes | Set | np.ndarray) or is_keyed(data)
    if lone or not isinstance(data, Iterable) or is_sparse(data):
        raise not_tabular(data)
    items = list(data if begun is None else begun)
    if isinstance(data, Sized) and len(data) != len(items):  # Frames iterate over their headings.
        raise not_tabular(data)
    return items


def not_tabular(data: object, detail: str = "") -> DataError:
    return DataError(
        "expected a frame, a mapping of columns, a list of records or a 2-D array, "
        f"got {given(data)}{detail}"
    )


def warn_of_reordered(**arguments: Any) -> None:
    """Rows are paired by position, also where pandas would pair them by their index."""
    indexes = [
        (name, part.index)
        for name, argument in arguments.items()
        for part in (argument.values() if type(argument) is dict else [argument])
        if is_a(part, "pandas", "DataFrame", "Series")
        if not _is_numbered(part.index)
    ]
    for name, index in indexes[1:]:
        first, own = indexes[0]
        alike = (len(index), index.nlevels) == (len(own), own.nlevels)
        if alike and not index.equals(own) and index.isin(own).all():
            which = f"{named(first)} and {named(name)}"
            warn(
                f"{f'the columns of {named(name)}' if name == first else which} have the same "
                "index in different orders, and their rows are paired by position; "
                "align them with `reindex`"
            )
            return


@contextmanager
def _reading(data: object) -> Iterator[None]:
    try:
        yield
    except (ReqlangError, MemoryError):
        raise
    except Exception as error:  # Each library has errors of its own.
        verb = "computed" if is_a(data, "polars", "LazyFrame") else "read"
        raise DataError(f"the {type(data).__name__} cannot be {verb}: {cause_of(error)}") from error


def _view(data: Any) -> FrameView | None:
    if isinstance(data, FrameView):
        return data
    if isinstance(data, np.ndarray):
        names = data.dtype.names if data.ndim else None
        return None if names is None else FrameView(names, len(data), lambda at: data[names[at]])
    if not hasattr(type(data), "columns"):
        return None
    if is_a(data, "polars", "DataFrame"):
        return FrameView(data.columns, len(data), data.to_series, rows=data.to_dicts)
    if is_a(data, "pyarrow", "Table", "RecordBatch"):
        return _arrow_view(data)
    if not is_a(data, "pandas", "DataFrame"):
        return None
    headings = list(data.columns)
    if is_a(data.columns, "pandas", "MultiIndex"):
        # To pandas too, `frame["a"]` is the column ("a", "").
        headings = [h[0] if all(level == "" for level in h[1:]) else h for h in headings]
    return FrameView(
        headings,
        len(data),
        lambda at: data.iloc[:, at],
        None if _is_numbered(data.index) else data.index,
        lambda: data.to_dict("records") or [{} for _ in data.index],
        [
            (name, partial(data.index.get_level_values, at))
            for at, name in enumerate(data.index.names)
            if name is not None
        ],
    )


def _is_numbered(index: Any) -> bool:
    return bool(
        index.names == [None] and index.equals(sys.modules["pandas"].RangeIndex(len(index)))
    )


def _arrow_view(table: Any) -> FrameView:
    view = FrameView(table.column_names, len(table), table.column, rows=table.to_pylist)
    if (stored := stored_index(table.schema)) is None:
        return view
    name, run = stored

    def column() -> Any:
        if len(run) != len(table):
            raise DataError(
                f"{named(name)} was a pandas index that Arrow keeps only as a range, and these are "
                "not all of its rows; convert the frame with `preserve_index=True`"
            )
        return np.arange(run.start, run.stop, run.step)

    return replace(view, levels=[(name, column)])


def stored_index(schema: Any) -> tuple[str, range] | None:
    """A named pandas index of evenly spaced numbers, which Arrow holds only in its metadata."""
    with suppress(LookupError, TypeError, ValueError, OverflowError):  # pandas did not write it.
        (stored,) = json.loads(schema.metadata[b"pandas"])["index_columns"]
        run = range(stored["start"], stored["stop"], stored["step"])[: sys.maxsize]
        if isinstance(stored["name"], str) and stored["name"] not in schema.names:
            return stored["name"], run
    return None


def _loader(data: Any) -> Callable[[Any, Wanted, bool], Iterator[FrameView]] | None:
    """The function that loads a lazy frame or a stream, whole or in pieces. `None` for all else."""
    if isinstance(data, list | tuple | Mapping | np.ndarray):
        return None
    if is_a(data, "polars", "LazyFrame"):
        return _from_query
    if is_a(data, "dask.dataframe", "DataFrame"):  # Narwhals is dropping its support.
        return _from_dask
    if is_a(data, "duckdb", "DuckDBPyRelation"):
        return _from_relation
    if is_a(data, "pyarrow.dataset", "Dataset"):
        return _from_dataset
    if is_a(data, "narwhals", "DataFrame", "LazyFrame"):
        return lambda frame, *how: _from_native(frame.to_native(), *how)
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


def _selected(
    headings: Sequence[Any], wanted: Wanted, select: Callable[[list[int]], Iterable[object]]
) -> Iterator[FrameView]:
    """Views with every heading, of the frames that `select` makes of just the wanted positions."""
    kept = [at for at, heading in enumerate(headings) if wanted is None or wanted(heading)]
    kept = kept or [0][: len(headings)]  # One column tells the number of rows.

    def widened(view: FrameView) -> FrameView:
        return replace(view, headings=headings, column=lambda at: view.column(kept.index(at)))

    for frame in select(kept):
        yield from map(widened, open_pieces(frame))


def _from_native(frame: Any, wanted: Wanted, in_pieces: bool) -> Iterator[FrameView]:
    load = _loader(frame) if _view(frame) is None else None
    return open_pieces(frame) if load is None else load(frame, wanted, in_pieces)


def _from_query(frame: Any, wanted: Wanted, in_pieces: bool) -> Iterator[FrameView]:
    import polars as pl

    require_polars("a LazyFrame")

    def select(kept: list[int]) -> Iterator[object]:
        query = frame.select(pl.nth(kept))
        if in_pieces:
            yield pl.DataFrame(schema=query.collect_schema())
            yield from query.collect_batches(chunk_size=PIECE_ROWS)
        else:
            yield query.collect()

    return _selected(frame.collect_schema().names(), wanted, select)


def _from_dask(frame: Any, wanted: Wanted, in_pieces: bool) -> Iterator[FrameView]:
    if not in_pieces:
        return open_pieces(frame.compute())
    return (view for part in frame.to_delayed() for view in open_pieces(part.compute()))


def _from_relation(relation: Any, wanted: Wanted, in_pieces: bool) -> Iterator[FrameView]:
    def select(kept: list[int]) -> Iterator[object]:
        return _tables(relation.project(", ".join(f"#{at + 1}" for at in kept)), in_pieces)

    return _selected(relation.columns, wanted, select)


def _from_dataset(dataset: Any, wanted: Wanted, in_pieces: bool) -> Iterator[FrameView]:
    return _from_stream(dataset.scanner().to_reader(), wanted, in_pieces)


def _from_stream(stream: Any, wanted: Wanted, in_pieces: bool) -> Iterator[FrameView]:
    return map(_arrow_view, _tables(stream, in_pieces))


def _tables(stream: Any, in_pieces: bool) -> Iterator[Any]:
    """An Arrow stream's batches may be of any size, so small ones are gathered."""
    import pyarrow as pa

    reader = pa.RecordBatchReader.from_stream(stream)
    held: list[Any] = []
    rows, empty = 0, True
    for batch in reader:
        held.append(batch)
        rows += len(batch)
        if in_pieces and (rows >= PIECE_ROWS or len(held) >= _PIECE_BATCHES):
            yield pa.Table.from_batches(held)
            held, rows, empty = [], 0, False
    if held or empty:
        yield pa.Table.from_batches(held, reader.schema)


def _from_narwhals(frame: Any, wanted: Wanted, in_pieces: bool) -> Iterator[FrameView]:
    import narwhals as nw

    return open_pieces(nw.from_native(frame).lazy().collect().to_arrow())


def _from_cursor(cursor: Any, wanted: Wanted, in_pieces: bool) -> Iterator[FrameView]:
    def view(fetched: list[Any]) -> FrameView:
        if cursor.description is None:  # A cursor on the server has none until its first fetch.
            raise DataError(f"the {type(cursor).__name__} has no result; execute a query first")
        headings = [column[0] for column in cursor.description]
        rows = [list(row.values()) if isinstance(row, Mapping) else row for row in fetched]
        return FrameView(headings, len(rows), lambda at: [row[at] for row in rows])

    return map(view, cursor_rows(cursor, in_pieces))
