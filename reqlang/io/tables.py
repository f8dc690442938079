"""The rows of a rule file's tables, from the caller or from the files that it names."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from reqlang.data.batches import read_columns
from reqlang.data.column_sources import ColumnSource
from reqlang.data.columns import Column, TableRows, copied, restore
from reqlang.data.frames import open_columns
from reqlang.data.outputs import public_batch
from reqlang.data.values import show
from reqlang.errors import DataError
from reqlang.io import open_data
from reqlang.io.options import OptionError
from reqlang.language.types import Field, RowType, Table
from reqlang.wording import cause_of, listed, named, quoted, suggestion
from reqlang.wording import given as shown


@dataclass(frozen=True, eq=False)
class _TableData:
    rows: ColumnSource | TableRows
    place: Callable[[int], str] = "row {}".format

    def read(self, fields: Sequence[Field]) -> dict[str, Column]:
        if isinstance(self.rows, TableRows):
            return {f.name: restore(self.rows.columns[f.name], f.type) for f in fields}
        batch = read_columns(self.rows, fields)
        if batch.bad:
            name = min(batch.bad, key=lambda name: int(batch.bad[name].argmax()))
            row = int(batch.bad[name].argmax())
            problem = batch.problem(name, row)
            raise DataError(f"{self.place(row)}, column {named(name)}: {problem}")
        return {field.name: copied(batch.columns[field.name]) for field in fields}


def fill_tables(tables: Sequence[Table], given: Mapping[str, object], read_files: bool) -> None:
    """Set each table's size, keys and cells. A `from` is followed only with `read_files`."""
    _check_names(tables, given)
    data = {}
    for table in tables:
        with _table_errors(table):
            data[table] = _table_data(table, given, read_files)
    # Any column may be a row of any table, so all keys come first.
    for table in _in_key_order(tables):
        with _table_errors(table):
            _fill_keys(table, data[table])
    for table in tables:
        with _table_errors(table):
            rest = [field for field in table.fields if field.name not in table.cells]
            table.cells.update(data[table].read(rest))
            sizes = set(map(len, table.cells.values()))
            if len(sizes) > 1:
                lengths = (f"{named(name)} has {len(c):,}" for name, c in table.cells.items())
                raise DataError(f"the columns differ in length: {listed(lengths)}")
            table.size = max(sizes, default=0)


@contextmanager
def _table_errors(table: Table) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        cause = str(error)
        if isinstance(error, OptionError):
            cause += "; but a table's file takes no such option, so change the file itself"
        raise DataError(f"table {named(table.name)}: {cause}") from None


def _check_names(tables: Sequence[Table], given: Mapping[str, object]) -> None:
    if not isinstance(given, Mapping):
        raise DataError(f"expected `tables` to map names to rows, got {shown(given)}")
    names = [table.name for table in tables]
    for name in given:
        if name not in names:
            hint = suggestion(name, names, "they declare")
            raise DataError(f"the rules have no table {named(name)}; {hint}")


def _table_data(table: Table, given: Mapping[str, object], read_files: bool) -> _TableData:
    rows = given.get(table.name)
    if rows is None:
        rows = _declared_path(table, read_files)
    if isinstance(rows, TableRows):
        return _TableData(rows)
    if isinstance(rows, str | os.PathLike):
        file = open_data(rows, declared=[field.name for field in table.fields])
        table.notes = file.notes  # It grows as the columns are read.
        return _TableData(file.columns_for(table.fields), file.place)
    return _TableData(open_columns(rows, table.fields))


def _declared_path(table: Table, read_files: bool) -> Path:
    ways = f"pass tables={{{quoted(table.name)}: rows}}, or --table on the command line"
    if table.path is None:
        raise DataError(f"no rows were supplied; {ways}, or name a file with `from`")
    if not read_files:
        raise DataError(f"rules given as text read no file, not even {quoted(table.path)}; {ways}")
    folder = Path(table.home).parent
    path = folder / table.path
    try:
        # Unless it is strict, `realpath` stops following links once a path grows too long.
        real = os.path.realpath(path, strict=os.path.exists(path))
        inside = Path(real).is_relative_to(os.path.realpath(folder))
    except (OSError, ValueError) as error:
        raise DataError(f"{quoted(table.path)} cannot be read: {cause_of(error)}") from None
    if not inside or Path(table.path).is_absolute():
        raise DataError(
            f"the path {quoted(table.path)} must be relative, and stay inside the rule file's "
            f"folder; move the file there, or {ways}"
        )
    return path.absolute() if str(path) == "-" else path  # A file, not standard input.


def _in_key_order(tables: Sequence[Table]) -> list[Table]:
    """Each table after the one, if any, that its first column is a row of."""
    ordered: dict[Table, None] = {}
    for table in tables:
        chain: dict[Table, None] = {}
        while table.fields and table not in ordered:
            if table in chain:
                raise DataError(
                    f"table {named(table.name)}: its first column leads back to its own rows, so "
                    "they have no keys; put a column of text, whole numbers or dates first"
                )
            chain[table] = None
            if not isinstance(kind := table.fields[0].type, RowType):
                break
            table = kind.table
        ordered.update(dict.fromkeys(reversed(chain)))
    return list(ordered)


def _fill_keys(table: Table, data: _TableData) -> None:
    first = table.fields[0]
    kind = first.type
    if not kind.can_be_key:
        if table.keyed:
            raise DataError(f"its first column is its key, which cannot be a {kind.spelling}")
        return
    column = table.cells[first.name] = data.read([first])[first.name]
    table.size = len(column)
    table.find_keys = partial(_keys, column)  # A large table is often only searched.
    if table.keyed and not table.size:
        raise DataError("it has no rows, and `row of` needs at least one")
    if table.keyed and not table.keys:
        raise _key_fault(first, column, data.place)


def _keys(column: Column) -> tuple[Any, ...]:
    keys = tuple(np.asarray(public_batch(column)).tolist())
    return keys if column.known is None and len(set(keys)) == len(keys) else ()


def _key_fault(field: Field, column: Column, place: Callable[[int], str]) -> DataError:
    keys = np.asarray(public_batch(column)).tolist()
    first: dict[object, int] = {}
    row = next(r for r, key in enumerate(keys) if key is None or first.setdefault(key, r) != r)
    cause = "the key is missing"
    if keys[row] is not None:
        cause = f"the key {show(field.type, column[row])} is already at {place(first[keys[row]])}"
    return DataError(
        f"{place(row)}, column {named(field.name)}: {cause}; "
        "`row of` needs a first column that is present and unique"
    )
