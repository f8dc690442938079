"""Verify files of predictions piece by piece, and write their rows with the answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reqlang.errors import DataError
from reqlang.io import PARQUET_SUFFIXES, DataSet, Piece, ReadOptions
from reqlang.io.writing import open_writer
from reqlang.tasks.decimals import decimal_mark, with_mark
from reqlang.tasks.plan import Plan, make_plan, outputs_of
from reqlang.tasks.scores import read_transitions
from reqlang.tasks.sources import Header
from reqlang.tasks.summary import Summary, summarise
from reqlang.validation.validation import Mapper
from reqlang.verifier import Strategy, Verifier

if TYPE_CHECKING:
    import polars as pl


def plan_for(
    rules: Verifier,
    dataset: DataSet,
    *,
    scores: str | None,
    probs: str | None,
    truth: str | None,
    transitions: Path | None,
    strategy: Strategy,
    decimal: str | None,
) -> Plan:
    """`scores` and `probs` are prefixes of columns."""
    table = None
    if transitions is not None:
        if scores is None and probs is None:
            raise DataError("--transitions adds to --scores or --probs, and neither is given")
        table = read_transitions(transitions, outputs_of(rules), ReadOptions(decimal=decimal))
    return make_plan(
        rules,
        Header(dataset.name, dataset.names, dataset.has),
        scores=scores,
        probs=probs,
        transitions=table,
        strategy=strategy,
        spelling="--{}",
        truth=truth,
    )


@dataclass(frozen=True)
class Verified:
    rows: pl.DataFrame  # The cells as they came, and then the answers.
    summary: Summary
    size: int  # Bytes of the data set.


def verify_piece(plan: Plan, piece: Piece) -> Verified:
    file = piece.read()
    added, answers = plan.answer(file)
    summary = summarise(answers, outputs_of(plan.rules), file.place)
    summary = replace(summary, audit=plan.audit(file, answers)).noting(file.notes)
    cells = file.cells.hstack([column.alias(name) for name, column in added.items()])
    return Verified(cells, summary, piece.size)


def verify_dataset(
    plan: Plan,
    dataset: DataSet,
    output: Path | None,
    *,
    protected: Sequence[Path],
    decimal: str | None,
    spreadsheet: bool,
    progress: Callable[[int], None] | None,
    mapper: Mapper | None,
) -> Summary:
    """Neither the data nor a `protected` file is written over. `mapper` is an ordered `map`."""
    as_text = output is None or output.suffix.lower() not in PARQUET_SUFFIXES
    total: Summary | None = None
    with open_writer(
        output,
        inputs=[*protected, *dataset.paths],
        spreadsheet=spreadsheet,
        uneven=len(dataset.paths) > 1,
    ) as writer:
        for done in (mapper or map)(partial(verify_piece, plan), dataset.pieces(plan.fields)):
            rows = done.rows
            if as_text and rows.height:
                decimal = decimal or decimal_mark(rows.drop(plan.added))
                rows = with_mark(rows, plan.added, decimal)
            writer.write(rows)
            total = done.summary if total is None else total.followed_by(done.summary)
            if progress is not None:
                progress(done.size)
    assert total is not None  # Even an empty file has a piece.
    return total.noting(dataset.notes)
