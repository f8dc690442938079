"""Columns of any Polars type, as CSV cells or JSON values, with nothing lost."""

from __future__ import annotations

import json
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.data.json_output import dump_json
from reqlang.io.cell_text import as_text
from reqlang.io.parquet import CARRIED, carried_type, uuid_texts

if TYPE_CHECKING:
    import polars as pl

_MOST_DAYS = 90_000_000  # Polars cannot write a year past about 262,000.
_PER_DAY = {"ms": 86_400_000, "us": 86_400_000_000, "ns": 86_400_000_000_000}


def for_csv(column: pl.Series) -> pl.Series:
    """Lists, structs and maps become JSON, and what else Polars cannot write becomes text."""

    column = _writable(column)
    if not column.dtype.is_nested():
        return column
    return _texts([None if value is None else dump_json(value) for value in json_values(column)])


def _texts(cells: list[Any]) -> pl.Series:
    import polars as pl

    return pl.Series(cells, dtype=pl.String)


def _writable(column: pl.Series) -> pl.Series:
    import polars as pl

    kind = column.dtype
    if isinstance(kind, pl.BaseExtension):
        return _writable(
            _unwrapped(column.ext.storage(), kind.ext_name(), kind.ext_metadata() or "")
        )
    if kind == pl.Duration:
        return column.dt.to_string("iso")
    if kind == pl.Binary:
        return _texts(list(map(as_text, column)))
    if kind == pl.Object:
        return _texts([None if cell is None else str(cell) for cell in column])
    if kind in (pl.Date, pl.Datetime):
        unit, counts = getattr(kind, "time_unit", "D"), column.to_physical().cast(pl.Int64)
        if not (counts // _PER_DAY.get(unit, 1)).is_between(-_MOST_DAYS, _MOST_DAYS).all():
            moments = counts.fill_null(0).to_numpy().view(f"M8[{unit}]")
            zone: Any = "UTC" if getattr(kind, "time_zone", None) else "naive"
            return _texts(np.datetime_as_string(moments, timezone=zone).tolist()).set(
                column.is_null(), None
            )
    return column


def _unwrapped(stored: pl.Series, name: str, metadata: str) -> pl.Series:
    import polars as pl

    if name == "pandas.period":
        with suppress(ImportError, KeyError, ValueError):  # Only pandas can tell what 600 means.
            import pandas as pd

            unit = json.loads(metadata)["freq"]
            return _texts(
                [None if n is None else str(pd.Period(ordinal=n, freq=unit)) for n in stored]
            )
    if name == CARRIED and stored.dtype == pl.Binary:
        return uuid_texts(stored)
    if name == CARRIED and stored.dtype == pl.Datetime:
        offset = carried_type(metadata).tz
        with suppress(ValueError):  # A zone whose name is not known is written as UTC.
            shift = datetime.strptime(offset, "%z").utcoffset()
            local = _writable(stored.dt.replace_time_zone(None) + shift)
            return _iso(local) + str(offset)
    return stored


def _iso(moments: pl.Series) -> pl.Series:
    import polars as pl

    return moments if moments.dtype == pl.String else moments.dt.to_string("iso:strict")


def json_values(column: pl.Series) -> list[Any]:
    """Plain values for JSON. Python's own would lose nanoseconds, and years past 9999."""
    import polars as pl

    column = _writable(column)
    kind = column.dtype
    if isinstance(kind, pl.Map):
        rows = json_values(column.map.entries())
        return [
            row if row is None else {as_text(k): v for k, v in map(dict.values, row)}
            for row in rows
        ]
    if isinstance(kind, pl.List | pl.Array):
        lists = column.arr.to_list() if isinstance(kind, pl.Array) else column
        items = iter(json_values(lists.explode(empty_as_null=False, keep_nulls=False)))
        return [None if size is None else list(islice(items, size)) for size in lists.list.len()]
    if isinstance(kind, pl.Struct):
        names = [each.name for each in kind.fields]
        fields = [json_values(each) for each in column.struct.unnest()]
        cells = zip(column.is_null(), *fields, strict=True)
        return [None if null else dict(zip(names, row, strict=True)) for null, *row in cells]
    if kind in (pl.Float16, pl.Float32):  # As they print, and not as the nearest double does.
        return column.cast(pl.String).cast(pl.Float64).to_list()
    return (_iso(column) if kind.is_temporal() else column).to_list()
