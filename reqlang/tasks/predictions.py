"""Verify a file of predictions, and add the answers to its rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.core.batch_results import BatchResult
from reqlang.data.batches import Batch, flag_names
from reqlang.data.columns import Mask
from reqlang.data.files import DataFile, open_data
from reqlang.data.labels import LabelSpace
from reqlang.data.wording import counted, named
from reqlang.errors import DataError, UnsupportedError
from reqlang.language.types import Field, NumberType, SeqType
from reqlang.report.tally import MAX_EXAMPLES
from reqlang.tasks.scores import read_scores, read_transitions
from reqlang.tasks.verified import added_names, output_columns, spread_sets, verdict_columns
from reqlang.verifier import Strategy, Verifier

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Rejection:
    row: int
    place: str
    explanation: str


@dataclass(frozen=True)
class Summary:
    rows: int
    kept: int
    repaired: int
    rejected: int
    reasons: Mapping[str, int]  # Of the rejected rows.
    not_optimal: int  # Repaired rows for which time ran out before a proof that none is better.
    solver_calls: int
    queries: int
    bound: int | None  # On one label's queries: 1 for a kept row, and K for a search.
    labels: int | None
    examples: list[Rejection]

    @property
    def ok(self) -> bool:
        return not self.rejected

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok} | asdict(self)

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.reasons.items())
        lines = [
            f"{counted(self.rows, 'row')}: {self.kept:,} kept, {self.repaired:,} repaired, "
            f"{self.rejected:,} rejected{reasons and f' ({reasons})'}.",
            f"Oracle queries: {self.queries:,}.",
        ]
        if self.bound is not None:
            lines[-1] += (
                f" The bound is {self.bound:,}: "
                f"1 for a kept row, and K = {self.labels:,} for a search."
            )
        if self.bound is None or self.solver_calls:
            lines[-1] += f" Solver calls: {self.solver_calls:,}."
        if self.not_optimal:
            lines.append(
                f"Feasible, but not proved optimal in time: {counted(self.not_optimal, 'row')}. "
                "A longer --timeout may find better."
            )
        lines += [f"{example.place}: {example.explanation}" for example in self.examples]
        if self.rejected > len(self.examples):
            lines.append(f"and {self.rejected - len(self.examples):,} more")
        return "\n".join(lines)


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
    if scores is not None and probs is not None:
        raise DataError("give --scores or --probs, not both")
    what, prefix = ("scores", scores) if probs is None else ("probs", probs)
    if transitions is not None and prefix is None:
        raise DataError("--transitions adds to --scores or --probs, and neither is given")
    outputs = [each.field for each in rules.program.outputs]
    if not outputs:
        raise UnsupportedError("the rules declare no output; `reqlang validate` checks data alone")
    file = open_data(path)
    spread = spread_sets(file, outputs, scored=prefix is not None)
    names = added_names(file, outputs, spread)
    inputs = file.read([each.field for each in rules.program.inputs])
    model: dict[str, Any]
    if prefix is None:
        model = {"Y": _predictions(file, outputs)}
    else:
        model = {what: read_scores(file, outputs, prefix, what)}
    if transitions is not None:
        model["transitions"] = read_transitions(transitions, outputs)
    answers = rules.verify_batch(inputs, **model, strategy=strategy, on_reject="mark")
    columns = output_columns(answers, outputs, spread)
    if reals := {each.name: columns[each.name] for each in outputs if _holds_reals(each)}:
        written = answers.y | reals if len(outputs) > 1 else reals
        _refuse_rounding(rules.check_batch(inputs, written), answers, file)
    added = dict(zip(names, [*columns.values(), *verdict_columns(answers)], strict=True))
    return file.cells.with_columns(**added), _summary(answers, file, outputs)


def _predictions(file: DataFile, outputs: Sequence[Field]) -> Batch:
    sheet = file.sheet
    if not any(sheet.has(name) for each in outputs for name in [each.name, *flag_names(each)]):
        raise DataError(
            f"{sheet.title} has no column {named(outputs[0].name)}; if the predictions are scores "
            "or probabilities, give their columns' prefix with --scores or --probs"
        )
    return file.read(outputs)


def _holds_reals(output: Field) -> bool:
    kind = output.type.item if isinstance(output.type, SeqType) else output.type
    return isinstance(kind, NumberType) and not kind.whole


def _refuse_rounding(feasible: Mask, answers: BatchResult, file: DataFile) -> None:
    """Parquet's decimals and integers are verified exactly, but reals are written as doubles."""
    if (spoilt := answers.ok & ~feasible).any():
        raise DataError(
            f"{file.place(int(spoilt.argmax()))}: a `real` output meets the rules only with more "
            "digits than a double holds; store its column as doubles"
        )


def _summary(answers: BatchResult, file: DataFile, outputs: Sequence[Field]) -> Summary:
    rejected = np.flatnonzero(~answers.ok)
    reasons = Counter(answers.reasons[rejected].tolist())
    kept = int(np.count_nonzero(answers.status == "kept"))
    searched = len(answers) - kept - reasons["invalid_input"] - reasons["invalid_output"]
    space = LabelSpace.of(outputs[0].name, outputs[0].type) if len(outputs) == 1 else None
    return Summary(
        rows=len(answers),
        kept=kept,
        repaired=len(answers) - kept - len(rejected),
        rejected=len(rejected),
        reasons=dict(reasons),
        not_optimal=int(np.count_nonzero(answers.ok & ~answers.optimal)),
        solver_calls=answers.solver_calls,
        queries=answers.queries,
        bound=None if space is None else kept + space.size * searched,
        labels=None if space is None else space.size,
        examples=[
            Rejection(row, file.place(row), str(answers[row]))
            for row in rejected[:MAX_EXAMPLES].tolist()
        ],
    )
