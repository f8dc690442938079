"""Dask DataFrames, one partition at a time."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.dataframe.extensions import make_array_nonempty
from dask.delayed import delayed

from reqlang.core import arguments
from reqlang.data.batches import Batch, read_columns
from reqlang.data.column_sources import ColumnSource
from reqlang.data.frames import open_columns
from reqlang.errors import DataError, warn
from reqlang.io.workers import pickled, unpickle_once
from reqlang.language.types import Field
from reqlang.loading import verifier_of
from reqlang.predictions.plan import Plan, make_plan
from reqlang.predictions.rows import Header
from reqlang.validation.report import Report
from reqlang.verifier import Strategy, Verifier
from reqlang.wording import given, named

if TYPE_CHECKING:
    import polars as pl

# A rejected row has no output, so every type must be able to hold a missing value.
_NULLABLE = {
    pa.bool_(): pd.BooleanDtype(),
    pa.int8(): pd.Int8Dtype(),
    pa.int64(): pd.Int64Dtype(),
    pa.float64(): pd.Float64Dtype(),
    pa.large_string(): pd.StringDtype("pyarrow"),
}


class _ListDtype(pd.ArrowDtype):  # type: ignore[misc]
    """Arrow's lists, under a name that pandas can read back from a Parquet file.

    The file records `str(dtype)`, and pandas cannot parse its own name for a list type.
    """

    def __str__(self) -> str:
        return "object"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, pd.ArrowDtype) and other.pyarrow_dtype == self.pyarrow_dtype

    def __hash__(self) -> int:
        return hash(pd.ArrowDtype(self.pyarrow_dtype))

    def construct_array_type(self) -> type[_ListArray]:
        return _ListArray


class _ListArray(pd.arrays.ArrowExtensionArray):  # type: ignore[misc]
    @property
    def dtype(self) -> pd.ArrowDtype:
        dtype = super().dtype
        return (
            _ListDtype(dtype.pyarrow_dtype)
            if pa.types.is_large_list(dtype.pyarrow_dtype)
            else dtype
        )


make_array_nonempty.register(
    _ListDtype, lambda dtype: _ListArray(pa.array([[], None], dtype.pyarrow_dtype))
)


def verify(
    rules: Verifier | str | os.PathLike[str],
    frame: dd.DataFrame,
    *,
    scores: str | Sequence[str] | None = None,
    probs: str | Sequence[str] | None = None,
    discounts: object = None,
    score_column: str | None = None,
    strategy: Strategy = "best",
) -> dd.DataFrame:
    """Keep, repair or reject each prediction in a Dask DataFrame, lazily.

    Parameters
    ----------
    rules : Verifier, str or path
        A verifier, or the path of a rule file.
    frame : dask.dataframe.DataFrame
        The inputs and the predictions.
    scores, probs : str or list of str, optional
        The prefix of the columns that hold scores or probabilities, or a list of those columns
        in declared order. With neither, the predictions are the columns named as the outputs.
    discounts : array-like, optional
        The factor of each position of a ranking. By default 1 / log₂(position + 2).
    score_column : str, optional
        The column of an input table's data that scores its rows.
    strategy : {"best", "minimum"}, default "best"
        Repair to the best feasible output, or to the smallest.

    Returns
    -------
    dask.dataframe.DataFrame
        The index and columns of `frame`, and then `verified_<output>`, `verified_status` and
        `verified_rules`. A rejected row's outputs are `pd.NA`.

    Raises
    ------
    DataError
        At once, if a column is missing or would be overwritten. A bad score raises it during the
        computation.
    UnsupportedError
        If the rules declare no output, or scores are given for a type that has none.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import reqlang.dask
    >>> rules = reqlang.loads("input age: int  output ok: bool  rule adult: ok implies age >= 18")
    >>> frame = dd.from_dict({"age": [16, 30], "p_true": [0.9, 0.8]}, npartitions=2)
    >>> verified = reqlang.dask.verify(rules, frame, probs="p_").compute()
    >>> verified["verified_ok"].tolist(), verified["verified_status"].tolist()
    ([False, True], ['repaired', 'kept'])
    """
    arguments.policy(strategy, "mark")
    empty = _checked(frame)._meta
    source = open_columns(empty, ())
    plan = make_plan(
        verifier_of(rules),
        Header(source.title, source.names, source.has, source.names, warn),
        scores=scores,
        probs=probs,
        discounts=discounts,
        strategy=strategy,
        spelling="`{}`",
        piecewise="Dask",
        score_column=score_column,
    )
    meta = _verified(plan, empty, 0)
    verified: dd.DataFrame = frame.map_partitions(
        _verify_partition,
        delayed(pickled(plan), pure=True),  # One key, which a worker fetches once.
        {name: meta[name].dtype for name in plan.added},
        meta=meta,
        enforce_metadata=False,
    )
    return verified


def validate(
    rules: Verifier | str | os.PathLike[str],
    frame: dd.DataFrame,
    *,
    strict: bool = False,
    missing: Sequence[str] = (),
    constants: Mapping[str, object] | None = None,
    id: str | None = None,
) -> Report:
    """Count what passes and fails in a Dask DataFrame, on Dask's current scheduler.

    Parameters
    ----------
    rules : Verifier, str or path
        A verifier, or the path of a rule file. The queries are added to `rules.queries`.
    frame : dask.dataframe.DataFrame
        The inputs, with or without the outputs.
    strict : bool, default False
        Whether every declared column must be there, optional ones and outputs too.
    missing : list of str, optional
        More spellings of a missing cell.
    constants : mapping, optional
        The inputs that are the same for every row, by name.
    id : str, optional
        A column by which the report names rows.

    Returns
    -------
    Report
        What the whole frame would give in one process, with rows in the frame's order.

    Raises
    ------
    DataError
        If `frame` is not a Dask DataFrame, or lacks a column.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import reqlang.dask
    >>> rules = reqlang.loads("input age: int  rule adult: age >= 18")
    >>> frame = dd.from_dict({"age": [16, 30, 45]}, npartitions=2)
    >>> reqlang.dask.validate(rules, frame).failed_rows
    1
    """
    return verifier_of(rules).validate(
        _checked(frame), strict=strict, missing=missing, constants=constants, id=id
    )


def _checked(frame: object) -> dd.DataFrame:
    if not isinstance(frame, dd.DataFrame):
        raise DataError(f"expected a Dask DataFrame, got {given(frame)}")
    return frame


@dataclass(frozen=True)
class _Partition:
    columns: ColumnSource
    number: int

    def read(self, fields: Sequence[Field]) -> Batch:
        return read_columns(self.columns, fields)

    def place(self, row: int) -> str:
        return f"partition {self.number}, row {row}"


def _verify_partition(
    rows: pd.DataFrame, plan: bytes, dtypes: dict[str, Any], partition_info: Any = None
) -> pd.DataFrame:
    number = partition_info["number"]
    verified = _verified(unpickle_once(plan), rows, number)
    for name, dtype in dtypes.items():
        if verified[name].dtype != dtype:
            raise DataError(
                f"partition {number}: {named(name)} would hold an integer beyond 64 bits; "
                "declare the output with a bound that large, and the column will be text"
            )
    return verified


def _verified(plan: Plan, rows: pd.DataFrame, number: int) -> pd.DataFrame:
    columns, _ = plan.answer(_Partition(open_columns(rows, ()), number))
    return rows.assign(**{name: _as_pandas(column) for name, column in columns.items()})


def _as_pandas(column: pl.Series) -> Any:
    array = column.to_arrow()
    if pa.types.is_large_list(array.type):
        return _ListArray(array)
    return array.to_pandas(types_mapper=lambda t: _NULLABLE.get(t) or pd.ArrowDtype(t)).array
