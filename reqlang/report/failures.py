"""The rows that do not pass, as they came, with where they stood and why they fail."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from reqlang.data.columns import Mask
from reqlang.data.files import DataFile
from reqlang.report.judging import Reasons

if TYPE_CHECKING:
    import polars as pl


def failing_rows(file: DataFile, passed: Mask, reasons: Reasons) -> pl.DataFrame:
    import polars as pl

    rows = np.flatnonzero(~passed)
    cells = file.cells[rows]
    added = {
        "failed_file": pl.repeat(file.name, len(rows), dtype=pl.String, eager=True),
        "failed_line": pl.Series(np.asarray(file.lines)[rows], dtype=pl.Int64),
        "failed_reasons": _joined(reasons),
    }
    suffix = ""
    while any(name + suffix in cells.columns for name in added):  # As in a file of failures.
        suffix += "_"
    return cells.hstack([column.alias(name + suffix) for name, column in added.items()])


def _joined(reasons: Reasons) -> pl.Series:
    """For each row that has a reason, in order, all of its reasons."""
    import polars as pl

    texts = pl.Series([text for text, _ in reasons], dtype=pl.String)
    rows = np.concatenate([np.zeros(0, dtype=np.intp), *(rows for _, rows in reasons)])
    codes = np.repeat(np.arange(len(reasons)), [len(rows) for _, rows in reasons])
    order = np.argsort(rows, kind="stable")
    pairs = pl.DataFrame({"row": rows[order], "why": texts[codes[order]]}).set_sorted("row")
    return pairs.group_by("row", maintain_order=True).agg("why")["why"].list.join("; ")
