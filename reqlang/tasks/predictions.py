"""Verify a file of predictions, and add the answers to its rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.core.batch_results import BatchResult
from reqlang.core.labels import LabelSpace
from reqlang.data.files import DataFile, open_data
from reqlang.data.wording import counted, listed, named
from reqlang.errors import DataError, UnsupportedError
from reqlang.language.program import Program
from reqlang.report.tally import MAX_EXAMPLES
from reqlang.tasks.scores import read_scores
from reqlang.verifier import Strategy, Verifier
from reqlang_grammar import quote_name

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
    queries: int
    bound: int  # On the queries: 1 for a kept row, and K for one that needs a search.
    labels: int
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
            f"Oracle queries: {self.queries:,}. The bound is {self.bound:,}: "
            f"1 for a kept row, and K = {self.labels:,} for a search.",
            *(f"{example.place}: {example.explanation}" for example in self.examples),
        ]
        if self.rejected > len(self.examples):
            lines.append(f"and {self.rejected - len(self.examples):,} more")
        return "\n".join(lines)


def verify_file(
    rules: Verifier,
    path: Path,
    *,
    scores: str | None,
    probs: str | None,
    strategy: Strategy,
) -> tuple[pl.DataFrame, Summary]:
    """The file's cells with three more columns. `scores` and `probs` are prefixes of columns."""
    if scores is not None and probs is not None:
        raise DataError("give --scores or --probs, not both")
    space = _label_space(rules.program)
    file = open_data(path)
    names = _added_names(file, space.name)
    inputs = file.read([each.field for each in rules.program.inputs])
    model: dict[str, Any]
    if scores is not None:
        model = {"scores": read_scores(file, space, scores, probs=False)}
    elif probs is not None:
        model = {"probs": read_scores(file, space, probs, probs=True)}
    elif file.sheet.has(space.name):
        model = {"Y": file.read([each.field for each in rules.program.outputs])}
    else:
        raise DataError(
            f"{file.sheet.title} has no column {named(space.name)}; if the predictions are scores "
            "or probabilities, give their columns' prefix with --scores or --probs"
        )
    answers = rules.verify_batch(inputs, **model, strategy=strategy, on_reject="mark")
    added = dict(zip(names, _added_columns(answers, space), strict=True))
    return file.cells.with_columns(**added), _summary(answers, file, space)


def _label_space(program: Program) -> LabelSpace:
    match [LabelSpace.of(output.name, output.type) for output in program.outputs]:
        case [LabelSpace() as space]:
            return space
    raise UnsupportedError(
        "`reqlang verify` needs an output of one label: an enum, a bool, a row of a table, "
        "or an int with both bounds"
    )


def _added_names(file: DataFile, output: str) -> list[str]:
    fixed = ["status", "rules"]
    first = f"output_{output}" if output in fixed else output
    names = [f"verified_{name}" for name in [first, *fixed]]
    if taken := list(filter(file.sheet.has, names)):
        raise DataError(
            f"{file.sheet.title} already has {listed(map(named, taken))}, which would be "
            "overwritten; rename or remove each such column"
        )
    return names


def _added_columns(answers: BatchResult, space: LabelSpace) -> list[pl.Series]:
    import polars as pl

    violated = answers.violated_names()
    joined = {names: ";".join(map(quote_name, names)) or None for names in set(violated)}
    return [
        _label_column(np.asarray(answers.y).tolist(), space),
        pl.Series(answers.status.tolist(), dtype=pl.String),
        pl.Series([joined[names] for names in violated], dtype=pl.String),
    ]


def _label_column(labels: Sequence[object], space: LabelSpace) -> pl.Series:
    """Its type follows from the declaration, even if every row is rejected."""
    import polars as pl

    extremes = [space.members[0], space.members[-1]] if space.is_number else space.members
    if any(isinstance(member, int) and abs(member) >= 2**63 for member in extremes):
        return pl.Series([None if y is None else str(y) for y in labels], dtype=pl.String)
    return pl.Series(labels, dtype=pl.Series(list(extremes[:1]) or [""]).dtype)


def _summary(answers: BatchResult, file: DataFile, space: LabelSpace) -> Summary:
    rejected = np.flatnonzero(~answers.ok)
    reasons = Counter(answers.reasons[rejected].tolist())
    kept = int(np.count_nonzero(answers.status == "kept"))
    searched = len(answers) - kept - reasons["invalid_input"] - reasons["invalid_output"]
    return Summary(
        rows=len(answers),
        kept=kept,
        repaired=len(answers) - kept - len(rejected),
        rejected=len(rejected),
        reasons=dict(reasons),
        queries=answers.queries,
        bound=kept + space.size * searched,
        labels=space.size,
        examples=[
            Rejection(row, file.place(row), str(answers[row]))
            for row in rejected[:MAX_EXAMPLES].tolist()
        ],
    )
