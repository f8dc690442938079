"""The rows that do not pass, as they came, with where they stood and why they fail."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from reqlang.data.columns import Mask
from reqlang.errors import DataError
from reqlang.io import DataFile
from reqlang.validation.counting import Reasons, reasons_against
from reqlang.validation.dataset_rules.passes import RowVerdicts

if TYPE_CHECKING:
    import polars as pl


def failing_rows(
    file: DataFile,
    passed: Mask,
    reasons: Reasons,
    broken: Sequence[RowVerdicts] = (),
    start: int = 0,
) -> pl.DataFrame:
    """`passed` and `reasons` are of the row rules. `broken` has this piece from `start` on."""
    import polars as pl

    if len(file.lines) != len(passed):
        raise DataError(f"{file.name}: the file changed while it was being read")
    own = slice(start, start + len(passed))
    rows = np.flatnonzero(~np.all([passed, *(each.holds[own] for each in broken)], axis=0))
    why = pl.concat(
        [pl.Series(dtype=pl.String), *(pl.Series(w, dtype=pl.String)[at] for w, at in reasons)]
    )
    if broken:
        nothing = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        causes = [nothing.clone().scatter(np.flatnonzero(~passed[rows]), why)]
        for each in broken:
            found = reasons_against(each.rule, each.fails[own][rows], each.holds[own][rows])
            causes += [nothing.clone().scatter(np.flatnonzero(mask), text) for text, mask in found]
        why = pl.select(pl.concat_str(causes, separator="; ", ignore_nulls=True)).to_series()
    cells = file.cells[rows]
    added = {
        "failed_file": pl.repeat(file.name, len(rows), dtype=pl.String, eager=True),
        "failed_line": pl.Series(np.asarray(file.lines)[rows], dtype=pl.Int64),
        "failed_reasons": why,
    }
    suffix = ""
    while any(name + suffix in cells.columns for name in added):  # As in a file of failures.
        suffix += "_"
    return cells.hstack([column.alias(name + suffix) for name, column in added.items()])
