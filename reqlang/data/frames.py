"""Everything that a batch X may be: a frame, a mapping of columns, a list of x's, a 2-D array."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy as np

from reqlang.data.batches import Batch, read_columns, rows_of
from reqlang.data.cells import Cells
from reqlang.data.column_sources import (
    ColumnSource,
    column_names,
    common_size,
    find_all,
    misspelt_keys,
    named_cells,
    part_names,
    set_labels,
    warn_of_near_matches,
)
from reqlang.data.columns import Array
from reqlang.data.foreign import is_sparse, untensor
from reqlang.data.records import getter, is_one_sequence, is_positional
from reqlang.data.series import from_array, from_list
from reqlang.data.tabular import (
    FrameView,
    Wanted,
    cursor_rows,
    is_cursor,
    is_frame,
    is_keyed,
    items_in,
    not_tabular,
    open_eager,
    open_frame,
    open_pieces,
)
from reqlang.data.values import BadValue, composed, folded
from reqlang.errors import DataError, warn
from reqlang.language.types import Field, RecordType, SeqType, SetType, Type
from reqlang.wording import counted, given, listed, named


def read_batch(
    data: object, fields: Sequence[Field], *, size: int | None = None, lenient: bool = False
) -> Batch:
    """`size` is the number of rows where the data cannot tell.

    With `lenient`, a name that a whole list of records lacks is a bad cell in each of them, as it
    is for one record, and not a missing column.
    """
    if isinstance(data, Batch):
        return data
    source = open_columns(data, fields, size=size, lenient=lenient)
    batch = read_columns(source, fields, size)
    warn_of_near_matches(source, fields)
    return batch


def rows_as_given(data: object, fields: Sequence[Field], size: int) -> Sequence[object]:
    """Each x, for reading one at a time. `size` is their number where the data cannot tell."""
    if isinstance(data, Batch):
        return data.rows_as_given()
    if isinstance(data := in_memory(data, fields), list):
        return data
    found, size = find_all(open_columns(data, fields, lenient=True), fields, size)
    return rows_of(found, range(size))


def open_columns(
    data: Any, fields: Sequence[Field], *, size: int | None = None, lenient: bool = False
) -> ColumnSource:
    if data is None:
        return ColumnSource([], lambda at, kind: [], None)
    data = in_memory(data, fields)
    if isinstance(data, FrameView):
        return ColumnSource.of(data)
    if isinstance(data, Mapping):
        return _mapping_source(data, size)
    if isinstance(data, np.ndarray):
        return _array_source(data, fields)
    return _record_source(data, fields, lenient)


def in_memory(data: Any, fields: Sequence[Field]) -> Any:
    """The data in a form that can be read twice: a `FrameView`, a mapping, an array or a list."""
    if is_sparse(data):
        raise not_tabular(data)
    if data is None or isinstance(data, FrameView | Mapping):
        return data
    if is_cursor(data) and _goes_by_position(data.description, fields):
        for note in position_notes(data, fields):
            warn(note)
        return items_in(data)
    if (frame := open_frame(data, wanted=_wanted(fields))) is not None:
        return frame
    data = untensor(data)
    if isinstance(data, np.ndarray) and data.ndim:
        return data.tolist() if data.ndim == 1 and _holds_records(data) else data
    return _rows(data, fields)


def _rows(data: Any, fields: Sequence[Field], items: Iterable[Any] | None = None) -> list[Any]:
    rows = items_in(data, items)
    # In a list, an item that is no row is a bad row. Elsewhere it shows a misread container.
    doubtful = rows and fields and (not isinstance(data, list | tuple) or is_frame(rows[0]))
    if doubtful and not any(_is_row(row, fields) for row in rows):
        raise not_tabular(data, f" whose items, such as {given(rows[0])}, are not rows")
    return rows


def in_pieces(data: Any, fields: Sequence[Field], *, by_name: bool = False) -> Iterator[Any]:
    """What `in_memory` gives, for consecutive rows at a time where the data allows it.

    There is at least one piece. The data may also be an iterable of frames. With `by_name`, a
    cursor never goes by position.
    """
    if is_cursor(data) and not by_name and _goes_by_position(data.description, fields):
        yield from cursor_rows(data, True)
    elif is_frame(data):
        yield from open_pieces(data, _wanted(fields))
    elif not _may_hold_frames(data):
        yield in_memory(data, fields)
    else:
        items = iter(data)
        first = list(islice(items, 1))
        if not any(map(is_frame, first)):
            yield _rows(data, fields, chain(first, items))
            return
        for frame in chain(first, items):
            yield from open_pieces(frame, _wanted(fields))


def records(data: Any) -> Sequence[object]:
    """The rows: those of a list or an array untouched, and a `dict` for each row of a frame."""
    if isinstance(data, list | tuple) or (is_positional(data) and data.ndim):
        return data  # type: ignore[no-any-return]
    if not isinstance(data, Mapping):
        frame = None if is_cursor(data) else open_frame(data)
        return items_in(data) if frame is None or frame.rows is None else frame.rows()
    columns = {name: list(c) if isinstance(c, Iterator) else c for name, c in data.items()}
    common_size({name: named_cells(name, column) for name, column in columns.items()})
    return [dict(zip(data, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def has_columns(data: object) -> bool:
    return isinstance(data, Mapping) or is_frame(data)


def _may_hold_frames(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and all(map(is_frame, data))
    other = isinstance(data, str | bytes | Set) or hasattr(data, "__array__") or is_sparse(data)
    return isinstance(data, Iterable) and not other and not is_keyed(data)


def _wanted(fields: Sequence[Field]) -> Wanted:
    """Which columns of a lazy frame to compute. With no fields, any of them may be needed."""
    if not fields:
        return None
    names = cache(lambda: set(map(composed, column_names(fields))))  # Only lazy frames ask.
    return lambda heading: composed(str(heading)) in names()


def _goes_by_position(description: Any, fields: Sequence[Field]) -> bool:
    """Whether a query's columns can be taken in declared order, as no name contradicts that."""
    headings = [folded(column[0]) for column in description or ()]
    declared = [folded(field.name) for field in fields]
    if not set(headings) & set(map(folded, column_names(fields))):
        return bool(headings)
    pairs = zip(headings, declared, strict=False)
    in_place = all(heading == name or heading not in declared for heading, name in pairs)
    return in_place and len(headings) == len(declared)


def position_notes(data: Any, fields: Sequence[Field]) -> list[str]:
    """A note, if a cursor's columns are taken by position although they have other names."""
    if not (is_cursor(data) and _goes_by_position(data.description, fields)):
        return []
    taken = [
        f"{named(heading)} for {named(field.name)}"
        for (heading, *_), field in zip(data.description, fields, strict=False)
        if any(map(str.isalpha, heading)) and folded(heading) != folded(field.name)
    ]
    advice = "name them in the query with AS"
    return [f"the columns were taken by position: {listed(taken)}; {advice}"] if taken else []


def _is_row(item: object, fields: Sequence[Field]) -> bool:
    """Whether an item can be one row. A `groupby` yields frames, and a `DataLoader` columns."""
    if is_positional(item):
        return not (isinstance(item, tuple) and any(map(is_frame, item)))
    get = _getter(item, fields)
    scalars = (field.name for field in fields if not isinstance(field.type, SeqType | SetType))
    columns = type(item) is dict and any(getattr(get(name), "ndim", 0) for name in scalars)
    return not (columns or isinstance(get, _NoRecord))


def _mapping_source(data: Mapping[Any, Any], size: int | None) -> ColumnSource:
    names, columns = list(data), list(data.values())
    if size is None and columns:
        with suppress(TypeError):
            size = len(columns[0])
    return ColumnSource(
        list(map(str, names)), lambda at, kind: named_cells(names[at], columns[at]), size
    )


def _holds_records(array: Array) -> bool:
    return array.dtype == object and any(
        is_keyed(row) or hasattr(row, "__dict__") or hasattr(row, "_fields") for row in array
    )


def _array_source(array: Array, fields: Sequence[Field]) -> ColumnSource:
    names = [field.name for field in fields]
    if not fields:
        return ColumnSource([], lambda at, kind: [], len(array))
    if array.ndim == 2 and is_one_sequence(fields):
        if array.dtype == object:
            return _record_source(list(array), fields, True)
        kind = fields[0].type
        assert isinstance(kind, SeqType)
        if kind.length not in (None, array.shape[1]):
            expected = f"{counted(kind.length or 0, 'column')} for {named(names[0])}"
            raise DataError(f"expected an array of {expected}, got the shape {array.shape}")
        return ColumnSource(names, lambda at, kind: from_array(array), len(array))
    if array.ndim == 1 and (len(fields) == 1 or not len(array)):
        return ColumnSource(names, lambda at, kind: from_array(array), len(array))
    if array.ndim != 2 or array.shape[1] != len(fields):
        raise DataError(
            f"expected a 2-D array of {counted(len(fields), 'column')} "
            f"({listed(map(named, names))}), got the shape {array.shape}"
        )
    table = array if np.ma.isMaskedArray(array) else np.asarray(array)
    return ColumnSource(names, lambda at, kind: from_array(table[:, at].copy()), len(array))


def _record_source(rows: list[Any], fields: Sequence[Field], lenient: bool) -> ColumnSource:
    declared = [field.name for field in fields]
    plain_dicts = set(map(type, rows)) <= {dict} and all(map(str.isascii, declared))
    getters = [row.get for row in rows] if plain_dicts else [_getter(row, fields) for row in rows]
    names = _record_names(rows)
    known = set(map(composed, names))
    sets = [field.name for field in fields if set_labels(field.type)]
    flat = {name for name in sets if any(n.startswith(f"{name}_") for n in names)}
    flat |= {f.name for f in fields if isinstance(f.type, RecordType) and known & {*part_names(f)}}
    lacking = [f for f in fields if composed(f.name) not in known and f.name not in flat]
    if not (lenient or not names or any(map(is_positional, rows))):
        # Where an item is no record, its optional fields must not pass for missing.
        strays = not plain_dicts and any(isinstance(get, _NoRecord) for get in getters)
        lookalikes = set(map(folded, names))
        lacking = [f for f in lacking if strays and f.optional and folded(f.name) not in lookalikes]
    names += [field.name for field in lacking]

    def cells(at: int, kind: Type) -> Cells:
        name = names[at]
        return from_list([get(name) for get in getters])

    optional = [f.name for f in fields if f.optional and f.name in names]
    taken = column_names(fields) if optional else set()
    keys: Iterable[Any] = rows if plain_dicts else (list(_names_in(row, set())) for row in rows)
    doubts = misspelt_keys(optional, (n for n in names if composed(n) not in taken), keys)
    return ColumnSource(names, cells, len(rows), doubts=doubts)


@dataclass(frozen=True)
class _NoRecord:
    """The getter of an item that is no record. Each of its fields is that problem."""

    problem: BadValue

    def __call__(self, name: str) -> object:
        return self.problem


def _getter(row: object, fields: Sequence[Field]) -> Callable[[str], object]:
    try:
        return getter(row, fields)
    except BadValue as error:
        return _NoRecord(error)


def _record_names(rows: list[Any]) -> list[str]:
    names: list[Iterable[object]] = rows
    if not set(map(type, rows)) <= {dict}:
        samples: set[type] = set()
        names = [_names_in(row, samples) for row in rows]
    distinct = (name for name in dict.fromkeys(chain.from_iterable(names)) if isinstance(name, str))
    return list({composed(name): name for name in distinct}.values())


def _names_in(row: Any, samples: set[type]) -> Iterable[object]:
    """The keys or attributes of a row. `samples` are the classes that `dir` has already listed."""
    if isinstance(row, np.void):
        return row.dtype.names or ()
    if type(row) is not dict and (frame := open_eager(row)) is not None:
        return ColumnSource.of(frame).names
    if is_keyed(row):
        return row.keys()  # type: ignore[no-any-return]
    if type(row).__module__ in ("builtins", "numpy") or is_positional(row):
        return ()
    shared = () if type(row) in samples else dir(row)
    samples.add(type(row))
    return [*getattr(row, "__dict__", ()), *(name for name in shared if not name.startswith("_"))]
