"""The rows that do not pass, as they came, with where they stood and why they fail."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from reqlang.data.columns import Mask
from reqlang.io import DataFile
from reqlang.validation.counting import Reasons

if TYPE_CHECKING:
    import polars as pl


def failing_rows(file: DataFile, passed: Mask, reasons: Reasons) -> pl.DataFrame:
    import polars as pl

    rows = np.flatnonzero(~passed)
    cells = file.cells[rows]
    added = {
        "failed_file": pl.repeat(file.name, len(rows), dtype=pl.String, eager=True),
        "failed_line": pl.Series(np.asarray(file.lines)[rows], dtype=pl.Int64),
        "failed_reasons": pl.concat(
            [
                pl.Series(dtype=pl.String),
                *(pl.Series(why, dtype=pl.String)[at] for why, at in reasons),
            ]
        ),
    }
    suffix = ""
    while any(name + suffix in cells.columns for name in added):  # As in a file of failures.
        suffix += "_"
    return cells.hstack([column.alias(name + suffix) for name, column in added.items()])
