"""`reqlang cost`: the queries that inference and learning really ask, beside their bounds."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from reqlang.cli.options import probs_option, scores_option, with_read_options, with_rules
from reqlang.cli.terminal import conclude, progress_bar
from reqlang.data.batches import Batch
from reqlang.data.columns import Array
from reqlang.data.labels import LabelSpace
from reqlang.errors import DataError
from reqlang.io import DataFile, DataSet, ReadOptions, open_dataset
from reqlang.learn.selection import count_mistakes
from reqlang.predictions.plan import Plan, inputs_of, make_plan, outputs_of
from reqlang.predictions.rows import Header, RowSource
from reqlang.predictions.summary import summarise
from reqlang.scores.layout import listable
from reqlang.verifier import Verifier
from reqlang.wording import counted, given, named

_HYPOTHESES = 32  # The constant models of the first so many labels.
_MASK_CELLS = 1 << 22  # Held at a time.


@click.command()
@with_rules
@click.argument("data", nargs=-1, required=True, type=click.Path(readable=False))
@scores_option
@probs_option
@click.option(
    "--truth", metavar="COLUMN", help="Learn from this column, and not from the output's own."
)
@with_read_options
def cost(
    rules: Verifier,
    _sources: list[Path],
    data: tuple[str, ...],
    scores: str | None,
    probs: str | None,
    truth: str | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Count the queries of inference and of learning on DATA.

    For an output of one label among K. Inference verifies the predictions, as `verify` reads
    them. Learning picks the best constant model for the true labels, which are in the column
    named as the output unless --truth names another.

    Exits 1 if a prediction takes more than K queries, or learning more than K*|S1| + |S0|, or if
    invalid cells leave nothing to check.
    """
    with (
        open_dataset(data, reading, rules.program) as dataset,
        progress_bar("Counting", dataset.size) as progress,
    ):
        found = _count(rules, dataset, scores=scores, probs=probs, truth=truth, progress=progress)
    conclude(found, as_json=as_json)


@dataclass
class Inference:
    queries: int = 0
    bound: int = 0  # 1 for a kept row, and K for a search.
    most_for_a_row: int = 0


@dataclass
class Learning:
    mistakes: Array  # Of each hypothesis.
    queries: int = 0
    bound: int = 0
    consistent: int = 0


@dataclass
class QueryCounts:
    space: LabelSpace
    learning: Learning | None  # `None` if the data holds no true labels.
    inference: Inference = field(default_factory=Inference)
    rows: int = 0
    notes: tuple[str, ...] = ()
    invalid: dict[str, int] = field(default_factory=dict)  # Rows, by column.
    causes: dict[str, str] = field(default_factory=dict)

    def count_invalid(self, batch: Batch) -> None:
        for name, bad in batch.bad.items():
            self.invalid[name] = self.invalid.get(name, 0) + int(bad.sum())
            self.causes.setdefault(name, batch.problem(name, int(bad.argmax())))

    @property
    def inference_ok(self) -> bool:
        counts = self.inference
        return 0 < counts.most_for_a_row <= self.space.size and counts.queries <= counts.bound

    @property
    def learning_ok(self) -> bool:
        return self.learning is None or 0 < self.learning.queries <= self.learning.bound

    @property
    def ok(self) -> bool:
        return self.inference_ok and self.learning_ok

    def to_dict(self) -> dict[str, Any]:
        learning = self.learning and {
            "ok": self.learning_ok,
            "queries": self.learning.queries,
            "bound": self.learning.bound,
            "consistent": self.learning.consistent,
            "inconsistent": self.rows - self.learning.consistent,
            "hypotheses": len(self.learning.mistakes),
            "selected": self.space.members[int(self.learning.mistakes.argmin())],
            "error": int(self.learning.mistakes.min()) / self.rows,
        }
        return {
            "ok": self.ok,
            "rows": self.rows,
            "labels": self.space.size,
            "inference": {"ok": self.inference_ok} | asdict(self.inference),
            "learning": learning,
            "invalid": self.invalid,
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        size, counts, learnt = self.space.size, self.inference, self.to_dict()["learning"]
        lines = [
            f"{counted(self.rows, 'row')}, K = {counted(size, 'label')}.",
            f"Inference: {_verdict(self.inference_ok, counts.queries)}",
            f"  Most queries for one prediction: {counts.most_for_a_row:,}. "
            f"The bound is K = {size:,}.",
            f"  Queries in all: {counts.queries:,}. "
            f"The bound is {counts.bound:,}: 1 for a kept row, and K for a search.",
        ]
        if learnt is None:
            lines.append("Learning: not run, since there are no true labels. --truth names them.")
        else:
            lines += [
                f"Learning: {_verdict(self.learning_ok, learnt['queries'])}",
                f"  Queries in all: {learnt['queries']:,}. The bound is K*|S1| + |S0| = {size:,}*"
                f"{learnt['consistent']:,} + {learnt['inconsistent']:,} = {learnt['bound']:,}.",
                f"  Of {counted(learnt['hypotheses'], 'constant model')}, "
                f"{given(learnt['selected'])} has the least verified error: {learnt['error']:.1%}.",
            ]
        lines += [
            f"{named(name)} is invalid in {counted(rows, 'row')}. The first: {self.causes[name]}"
            for name, rows in self.invalid.items()
        ]
        if self.notes:
            lines += ["Assumed in reading:", *(f"  {note}" for note in self.notes)]
        return "\n".join(lines)


def _count(
    rules: Verifier,
    dataset: DataSet,
    *,
    scores: str | None,
    probs: str | None,
    truth: str | None,
    progress: Callable[[int], None] | None,
) -> QueryCounts:
    """Totals are read off the verifier's running count, and not from what a call says of itself."""
    space = listable(rules.constraint.labels, "`cost`")
    if truth is None and dataset.has(space.name):
        truth = space.name
    plan = make_plan(
        rules,
        Header.of(dataset),
        scores=scores,
        probs=probs,
        spelling="--{}",
        piecewise="`cost`",
        truth=truth,
        writes=False,
    )
    mistakes = np.zeros(min(space.size, _HYPOTHESES), dtype=np.int64)
    cost = QueryCounts(space, None if truth is None else Learning(mistakes))

    def count(file: DataFile) -> int:
        inputs = file.read(inputs_of(rules))
        _infer(plan, file, inputs, cost.inference)
        cost.count_invalid(inputs)
        if cost.learning is not None:
            labels = file.read(plan.truth_fields)
            cost.count_invalid(labels)
            with warnings.catch_warnings():  # Of invalid cells, which the report counts instead.
                warnings.simplefilter("ignore", UserWarning)
                _learn(rules, space, inputs, labels, cost.learning)
        return inputs.size

    cost.rows = sum(dataset.map(count, plan.fields, progress=progress))
    if not cost.rows:
        raise DataError(f"{dataset.name} has no rows, so there is nothing to count")
    cost.notes = dataset.notes
    return cost


def _infer(plan: Plan, rows: RowSource, inputs: Batch, counts: Inference) -> None:
    before = plan.rules.queries.oracle
    answers = plan.verify(rows, inputs)
    counts.queries += plan.rules.queries.oracle - before
    counts.bound += summarise(answers, outputs_of(plan.rules), rows.place).bound or 0
    counts.most_for_a_row = int(answers.outcomes.queries.max(initial=counts.most_for_a_row))


def _learn(
    rules: Verifier, space: LabelSpace, inputs: Batch, truth: Batch, counts: Learning
) -> None:
    ((name, column),) = truth.columns.items()
    bad = {space.name: truth.bad[name]} if truth.bad else {}
    labels = replace(Batch.of({space.name: column}), bad=bad)
    models = [partial(_constant, space, position) for position in range(len(counts.mistakes))]
    before, step = rules.queries.oracle, max(1, _MASK_CELLS // max(space.size, 1))
    for start in range(0, inputs.size, step):
        X, Y = (each.take(slice(start, start + step)) for each in (inputs, labels))
        sample = rules.sample(X, Y)
        counts.mistakes += count_mistakes(rules, models, X, Y.columns[space.name], sample)
        counts.bound += sample.bound
        counts.consistent += int(np.count_nonzero(sample.consistent))
    counts.queries += rules.queries.oracle - before


def _constant(space: LabelSpace, position: int, X: Batch) -> Batch:
    return Batch.of({space.name: space.column(np.full(X.size, position))})


def _verdict(ok: bool, queries: int) -> str:
    if not queries:
        return "NOT CHECKED, since no row could be asked about"
    return "within its bound" if ok else "EXCEEDS its bound"
