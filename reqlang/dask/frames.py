"""Dask DataFrames, one partition at a time."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.base import compute
from dask.delayed import delayed

from reqlang.core import options
from reqlang.dask.parcels import pack, unpack
from reqlang.data.batches import Batch, Sheet, read_sheet
from reqlang.data.frames import open_sheet
from reqlang.errors import DataError
from reqlang.language.types import Field
from reqlang.loading import load
from reqlang.tasks.plan import Plan, make_plan
from reqlang.tasks.sources import Header
from reqlang.validation.report import Report, merged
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


def verify(
    rules: Verifier | str | os.PathLike[str],
    frame: dd.DataFrame,
    *,
    scores: str | Sequence[str] | None = None,
    probs: str | Sequence[str] | None = None,
    strategy: Strategy = "best",
) -> dd.DataFrame:
    """A lazy frame with `frame`'s columns, and then those that `reqlang verify` adds.

    `scores` or `probs` is a prefix of columns, or a list of them in declared order. With neither,
    the predictions are the columns named as the outputs.
    """
    options.policy(strategy, "mark")
    empty = _checked(frame)._meta
    sheet = open_sheet(empty, ())
    plan = make_plan(
        _verifier(rules),
        Header(sheet.title, sheet.names, sheet.has),
        scores=scores,
        probs=probs,
        transitions=None,
        strategy=strategy,
        spelling="`{}`",
    )
    meta = _verified(plan, empty, 0)
    verified: dd.DataFrame = frame.map_partitions(
        _verify_partition,
        delayed(pack(plan), pure=True),  # One key, which a worker fetches once.
        {name: meta[name].dtype for name in plan.added},
        meta=meta,
        enforce_metadata=False,
    )
    return verified


def validate(rules: Verifier | str | os.PathLike[str], frame: dd.DataFrame) -> Report:
    """The report that the whole frame would give, computed on Dask's current scheduler."""
    verifier = _verifier(rules)
    verifier.validate(_checked(frame)._meta)  # A missing column is found before any work.
    parcel = delayed(pack(verifier), pure=True)
    results = compute(*(delayed(_validate_partition)(rows, parcel) for rows in frame.to_delayed()))
    for _, queries, solver_calls in results:  # Only one run of a task gives a result.
        verifier.queries.add(queries, solver_calls)
    return merged(report for report, _, _ in results)


def _validate_partition(rows: pd.DataFrame, parcel: bytes) -> tuple[Report, int, int]:
    rules: Verifier = unpack(parcel)
    before = rules.queries.of_this_thread()
    report = rules.validate(rows)
    report.searched()  # Here, where the rows are.
    after = rules.queries.of_this_thread()
    return report, after[0] - before[0], after[1] - before[1]


def _verifier(rules: Verifier | str | os.PathLike[str]) -> Verifier:
    return rules if isinstance(rules, Verifier) else load(rules)


def _checked(frame: object) -> dd.DataFrame:
    if not isinstance(frame, dd.DataFrame):
        raise DataError(f"expected a Dask DataFrame, got {given(frame)}")
    return frame


@dataclass(frozen=True)
class _Partition:
    sheet: Sheet
    number: int

    def read(self, fields: Sequence[Field]) -> Batch:
        return read_sheet(self.sheet, fields)

    def place(self, row: int) -> str:
        return f"partition {self.number}, row {row}"


def _verify_partition(
    rows: pd.DataFrame, parcel: bytes, dtypes: dict[str, Any], partition_info: Any = None
) -> pd.DataFrame:
    number = partition_info["number"]
    verified = _verified(unpack(parcel), rows, number)
    for name, dtype in dtypes.items():
        if verified[name].dtype != dtype:
            raise DataError(
                f"partition {number}: {named(name)} would hold an integer beyond 64 bits; "
                "declare the output with a bound that large, and the column will be text"
            )
    return verified


def _verified(plan: Plan, rows: pd.DataFrame, number: int) -> pd.DataFrame:
    columns, _ = plan.answer(_Partition(open_sheet(rows, ()), number))
    return rows.assign(**{name: _as_pandas(column) for name, column in columns.items()})


def _as_pandas(column: pl.Series) -> Any:
    array = column.to_arrow()
    return array.to_pandas(types_mapper=lambda t: _NULLABLE.get(t) or pd.ArrowDtype(t)).array
