"""Writes the rows of a data set as they came, each with its verified outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from reqlang.core.batch_results import BatchResult
from reqlang.io import DataFile
from reqlang.io.numbers import favours_comma
from reqlang.io.writing import open_output
from reqlang.language.types import is_real
from reqlang.predictions.json_lines import answer_lines
from reqlang.predictions.plan import Plan
from reqlang.predictions.summary import Summary

if TYPE_CHECKING:
    import polars as pl

# Calls a function on each piece of the data, and gives the results in order.
Pieces: TypeAlias = Callable[..., Iterable[Any]]

_SAMPLE_ROWS = 1000  # These choose the decimal mark. A wrong choice changes no value.
_LIKE_THOUSANDS = r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$"


def write_lines(plan: Plan, pieces: Pieces, path: Path, inputs: Sequence[Path]) -> list[Summary]:
    """As JSON lines. Returns each piece's summary."""
    summaries = []
    with open_output(path, inputs=inputs) as file:
        for text, summary in pieces(partial(answer_lines, plan)):
            file.write(text)
            summaries.append(summary)
    return summaries


def write_table(
    plan: Plan,
    pieces: Pieces,
    write: Callable[[pl.DataFrame], None],
    as_text: bool,
    decimal: str | None,
) -> list[Summary]:
    """As frames, for CSV if `as_text` and otherwise for Parquet. Returns each piece's summary."""
    reals = [name for name, output in plan.written.items() if is_real(output.type)]
    summaries = []
    for rows, summary in pieces(partial(_verify_piece, plan, as_text)):
        if as_text and rows.height:
            decimal = decimal or _decimal_mark(rows.drop(plan.added))
            rows = _with_mark(rows, reals, decimal)
        write(rows)
        summaries.append(summary)
    return summaries


def _verify_piece(
    plan: Plan, as_text: bool, file: DataFile, answers: BatchResult | None = None
) -> tuple[pl.DataFrame, Summary]:
    """The cells as they came and then the answers, and a summary of those."""
    added, answers = plan.answer(file, answers, as_text=as_text)
    summary = plan.summary(file, answers)
    return file.cells.hstack([column.alias(name) for name, column in added.items()]), summary


def _decimal_mark(cells: pl.DataFrame) -> str:
    """A comma, if some column's first cells favour it."""
    import polars as pl

    texts = (column for column in cells.head(_SAMPLE_ROWS) if column.dtype == pl.String)
    return "," if any(map(favours_comma, texts)) else "."


def _with_mark(rows: pl.DataFrame, names: Sequence[str], mark: str) -> pl.DataFrame:
    """These columns of reals become text. 1.234 gains a zero, so that it is never 1234."""
    import polars as pl

    return rows.with_columns(
        rows[name]
        .cast(pl.String)
        .str.replace(_LIKE_THOUSANDS, "${1}0")
        .str.replace(".", mark, literal=True)
        for name in names
    )
