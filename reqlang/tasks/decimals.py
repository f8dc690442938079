"""Verified reals as text, spelt so that they read back rightly beside the user's own numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from reqlang.io.numbers import marks_shown

if TYPE_CHECKING:
    import polars as pl

_GLANCE = 1000  # Rows. A wrong guess costs only the likeness of the columns, never a value.
_LIKE_THOUSANDS = r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$"


def decimal_mark(cells: pl.DataFrame) -> str:
    """A comma, if some column's first cells favour it."""
    import polars as pl

    for column in cells.head(_GLANCE):
        if column.dtype == pl.String:
            shown = marks_shown(column.str.strip_chars())
            if len(shown[","].arg_true()) > len(shown["."].arg_true()):
                return ","
    return "."


def with_mark(rows: pl.DataFrame, names: Sequence[str], mark: str) -> pl.DataFrame:
    """The reals in these columns become text. 1.234 gains a zero, so that it is never 1234."""
    import polars as pl

    return rows.with_columns(
        rows[name]
        .cast(pl.String)
        .str.replace(_LIKE_THOUSANDS, "${1}0")
        .str.replace(".", mark, literal=True)
        for name in names
        if rows[name].dtype == pl.Float64
    )
