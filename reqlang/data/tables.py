"""A table's rows as plain arrays, which is how pickles and saved taggers hold them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

from reqlang.data.columns import Array, Column, Mask, Ragged, Texts
from reqlang.language.types import SeqType, SetType, Table, Type

# A column's values and its known rows, with a `Ragged` as its starts, lengths and items, and
# `Texts` as a list of its codes and its strings.
_Stored: TypeAlias = "tuple[Array | Texts | list[Any] | tuple[Array, Array, _Stored], Mask | None]"


@dataclass(frozen=True, eq=False)
class TableRows:
    """A filled table without its types, good for any load of the same rule file."""

    columns: dict[str, _Stored]


def stored_rows(table: Table) -> TableRows:
    return TableRows({f.name: store(Column.of(f.type, table.cells[f.name])) for f in table.fields})


def store(column: Column) -> _Stored:
    values = column.values
    if isinstance(values, Ragged):
        return (values.starts, values.lengths, store(values.items)), column.known
    if isinstance(values, Texts):
        return [values.codes, list(values.strings)], column.known
    return values, column.known


def restore(stored: _Stored, kind: Type) -> Column:
    """A column that shares no array, so that the caller may go on to change theirs."""
    values, known = stored
    known = None if known is None else known.copy()
    if isinstance(values, tuple):
        assert isinstance(kind, SetType | SeqType)
        starts, lengths, items = values
        return Column(kind, Ragged(starts.copy(), lengths.copy(), restore(items, kind.item)), known)
    if isinstance(values, list):
        values = Texts(*values)
    if isinstance(values, Texts):  # As the first release stored text.
        return Column(kind, Texts(values.codes.copy(), list(values.strings)), known)
    return Column(kind, values.copy(order="K"), known)
