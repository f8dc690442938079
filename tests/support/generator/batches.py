"""The same records in each form that a batch may take, with no value changed."""

import datetime

import numpy as np
import pandas as pd
import polars as pl

NATIVE = {bool: np.bool_, int: np.int64, float: np.float64, np.float32: np.float32}
POLARS = {
    bool: pl.Boolean,
    int: pl.Int64,
    float: pl.Float64,
    np.float32: pl.Float32,
    str: pl.String,
    datetime.date: pl.Date,
}
NULLABLE = {bool: "boolean", int: "Int64", float: "Float64", str: "string"}


def _common_type(cells):
    """The one Python type of the cells that are present, if a typed column can hold them."""
    present = [cell for cell in cells if cell is not None]
    types = {type(cell) for cell in present}
    if types == {int} and not all(-(2**63) <= cell < 2**63 for cell in present):
        return None
    return types.pop() if len(types) == 1 else None


def _array(cells):
    kind = _common_type(cells)
    if kind in NATIVE and (kind in (float, np.float32) or all(c is not None for c in cells)):
        return np.array(cells, dtype=NATIVE[kind])
    if kind is list and len({len(cell or ()) for cell in cells}) == 1 and all(cells):
        items = _array([item for cell in cells for item in cell])
        if items.dtype != object:
            return items.reshape(len(cells), -1)
    return np.fromiter(cells, dtype=object, count=len(cells))


def _pandas(cells):
    kind = _common_type(cells)
    if kind in NULLABLE and (kind is str or any(cell is None for cell in cells)):
        return pd.Series(cells, dtype=NULLABLE[kind])
    array = _array(cells)
    return pd.Series(array, dtype=array.dtype) if array.ndim == 1 else pd.Series(cells)


def _polars(cells):
    kind = _common_type(cells)
    if kind is list and (item := _common_type([i for cell in cells for i in cell or ()])) in POLARS:
        return pl.Series(cells, dtype=pl.List(POLARS[item]))
    return pl.Series(cells, dtype=POLARS.get(kind, pl.Object))


def _by_column(convert, collect=dict):
    def form(records):
        return collect({name: convert([record[name] for record in records]) for name in records[0]})

    return form


FORMS = {
    "records": list,
    "lists": _by_column(list),
    "arrays": _by_column(_array),
    "pandas": _by_column(_pandas, pd.DataFrame),
    "polars": _by_column(_polars, pl.DataFrame),
}
