"""Verify a file of predictions, and add the answers to its rows."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from reqlang.data.files import open_data
from reqlang.errors import DataError
from reqlang.tasks.plan import make_plan, outputs_of
from reqlang.tasks.scores import read_transitions
from reqlang.tasks.sources import Header
from reqlang.tasks.summary import Summary, summarise
from reqlang.verifier import Strategy, Verifier

if TYPE_CHECKING:
    import polars as pl


def verify_file(
    rules: Verifier,
    path: Path,
    *,
    scores: str | None,
    probs: str | None,
    transitions: Path | None,
    strategy: Strategy,
) -> tuple[pl.DataFrame, Summary]:
    """The file's cells, and then the answers. `scores` and `probs` are prefixes of columns."""
    if transitions is not None and scores is None and probs is None:
        raise DataError("--transitions adds to --scores or --probs, and neither is given")
    outputs = outputs_of(rules)
    file = open_data(path)
    plan = make_plan(
        rules,
        Header(file.sheet.title, file.names, file.sheet.has),
        scores=scores,
        probs=probs,
        transitions=None if transitions is None else read_transitions(transitions, outputs),
        strategy=strategy,
        spelling="--{}",
    )
    added, answers = plan.answer(file)
    return file.cells.with_columns(**added), summarise(answers, outputs, file.place)
