"""Which columns hold the predictions and which get the answers, settled once for all parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from reqlang.core import arguments, batch
from reqlang.core.batch_results import BatchResult
from reqlang.data.answers import Answers
from reqlang.data.batches import Batch
from reqlang.data.column_sources import part_names
from reqlang.data.columns import Array, Mask
from reqlang.errors import DataError, UnsupportedError
from reqlang.io import DataFile
from reqlang.io.cell_text import is_double
from reqlang.language.shapes import declared_fields
from reqlang.language.types import Field, is_nested, is_real, item_of
from reqlang.predictions.rows import Header, RowSource
from reqlang.predictions.score_columns import ScoreColumns, find_scores, unread_scores
from reqlang.predictions.summary import Summary, summarise
from reqlang.predictions.verified_columns import (
    VERDICT_COLUMNS,
    added_names,
    erased,
    lossless_columns,
    output_columns,
    spread_sets,
)
from reqlang.validation.audit import audit
from reqlang.verifier import Strategy, Verifier
from reqlang.wording import listed, named

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Plan:
    """How to verify each part of the data.

    It refers to outputs by name, since a verifier that is sent to a worker compiles new types.
    """

    rules: Verifier
    scores: ScoreColumns | None
    score_column: str | None  # Of an input table.
    transitions: Array | None
    discounts: object
    strategy: Strategy
    spread: frozenset[str]  # The set outputs that get a column for each member.
    verdicts: list[str]  # Which of `VERDICT_COLUMNS` follow the outputs.
    added: list[str]  # The names of all the new columns.
    truth: str | None
    erase: bool

    @property
    def truth_fields(self) -> list[Field]:
        return [] if self.truth is None else _truth_fields(outputs_of(self.rules), self.truth)

    @property
    def fields(self) -> list[Field]:
        """The columns that are read."""
        inputs, outputs = inputs_of(self.rules), outputs_of(self.rules)
        model = outputs if self.scores is None else self.scores.fields(outputs)
        model = [] if self.score_column is not None else model
        first: dict[str, Field] = {}
        for each in [*inputs, *model, *self.truth_fields]:
            first.setdefault(each.name, each)
        return list(first.values())

    @property
    def written(self) -> dict[str, Field]:
        """The output that each of the first added columns holds."""
        outputs = outputs_of(self.rules)
        held = (o for o in outputs for _ in (part_names(o) if o.name in self.spread else [o]))
        return dict(zip(self.added, held, strict=False))

    def _model_arguments(self, rows: RowSource) -> dict[str, Any]:
        """The model's answers or scores, as `verify_batch` takes them."""
        outputs = outputs_of(self.rules)
        if self.score_column is not None:
            return {"score_column": self.score_column}
        if self.scores is None:
            return {"Y": rows.read(outputs)}
        model: dict[str, Any] = {self.scores.what: self.scores.read(rows, outputs)}
        if unscored := self.scores.unscored(outputs):
            model["Y"] = rows.read(unscored)
        return model

    def verify(self, rows: RowSource, inputs: Batch) -> BatchResult:
        return self.rules.verify_batch(
            inputs,
            **self._model_arguments(rows),
            transitions=self.transitions,
            discounts=self.discounts,
            strategy=self.strategy,
            on_reject="mark",
        )

    def verify_together(self, parts: Sequence[RowSource]) -> list[BatchResult]:
        """The answers for each part of one batch."""

        def read(rows: RowSource) -> batch.Arguments:
            inputs, model = rows.read(inputs_of(self.rules)), self._model_arguments(rows)
            scores, probs = model.get("scores"), model.get("probs")
            scored = arguments.score_arguments(
                self.rules.problem,
                scores,
                probs,
                transitions=self.transitions,
                discounts=self.discounts,
                allow_nan=True,
            )
            return inputs, model.get("Y"), scored

        return batch.verify_parts(self.rules.problem, map(read, parts), self.strategy == "minimum")

    def summary(self, rows: RowSource, answers: BatchResult) -> Summary:
        """With an audit, if the true outputs are known."""
        summary = summarise(answers, outputs_of(self.rules), rows.place)
        if not (fields := self.truth_fields):
            return summary
        return replace(summary, audit=audit(answers, Answers.read(rows.read(fields), fields), 0.95))

    def answer(
        self, rows: RowSource, answers: BatchResult | None = None, *, as_text: bool = False
    ) -> tuple[dict[str, pl.Series], BatchResult]:
        """The columns to add to these rows, and the answers that they came from, unless given."""
        inputs, outputs = rows.read(inputs_of(self.rules)), outputs_of(self.rules)
        answers = self.verify(rows, inputs) if answers is None else answers
        columns = output_columns(answers, outputs, self.spread)
        lossless = {}
        if isinstance(rows, DataFile):
            lossless = lossless_columns(answers, outputs, rows, as_text=as_text)
        flat = [] if self.rules.problem.is_nested else outputs
        flat = [o for o in flat if is_double(item_of(o.type)) or o.name not in lossless]
        if reals := {o.name: columns[o.name] for o in flat if is_real(item_of(o.type))}:
            written = answers.y | reals if len(outputs) > 1 else reals
            _refuse_rounding(self.rules.check_batch(inputs, written), answers, rows)
        columns |= lossless
        columns = erased(columns, answers, outputs) if self.erase else columns
        added = [*columns.values(), *(VERDICT_COLUMNS[name](answers) for name in self.verdicts)]
        return dict(zip(self.added, added, strict=True)), answers


def make_plan(
    rules: Verifier,
    header: Header,
    *,
    scores: str | Sequence[str] | None,
    probs: str | Sequence[str] | None,
    spelling: str,
    piecewise: str | None,
    transitions: Array | None = None,
    strategy: Strategy = "best",
    truth: str | None = None,
    writes: bool = True,
    reserved: Sequence[str] = (),
    discounts: object = None,
    score_column: str | None = None,
    mark_optimal: bool = False,
    erase: bool = False,
) -> Plan:
    """Check the options against the rules and the header, before any row is read.

    `spelling` turns an option's name into what the user types, as `--{}` does. `piecewise` names
    a caller that never sees all the rows at once, and so cannot enforce a data set rule.
    The caller adds `verified_` + each name in `reserved` itself, so no output may take that.
    """
    outputs = outputs_of(rules)
    if piecewise is not None or rules.problem.is_nested:
        rules.problem.refuse_dataset_rules(piecewise or batch.NESTED_BATCH)
    either = f"{spelling.format('scores')} or {spelling.format('probs')}"
    if scores is not None and probs is not None:
        raise DataError(f"give {either}, not both")
    what, where = ("scores", scores) if probs is None else ("probs", probs)
    spread = spread_sets(header, outputs, scored=where is not None)
    verdicts = ["status", "rules"] + ["warnings"] * bool(rules.program.warnings)
    verdicts += ["changed"] * bool(rules.program.costs) + ["optimal"] * mark_optimal
    added = added_names(header, outputs, spread, verdicts, reserved) if writes else []
    if rules.problem.is_nested and not (truth is None and where is None):
        raise UnsupportedError(
            "an output that is nested, or names rows of an input table, takes no columns of "
            "scores or of the truth; a table's own column can give the scores"
        )
    if erase and any(is_nested(each.type) for each in outputs):
        raise UnsupportedError(
            f"{spelling.format('erase')} takes no nested output; `verified_changed` has the paths"
        )
    columns = None
    if truth is not None:
        _require_truth(header, outputs, truth)
    if score_column is not None:
        _ = rules.problem.scored_table  # It raises unless there is such a table.
    elif where is not None:
        columns = find_scores(header, outputs, where, what)
        known = [*inputs_of(rules), *outputs, *columns.fields(outputs)]
        known += [] if truth is None else _truth_fields(outputs, truth)
        for note in unread_scores(header.every_name, where, known):
            header.doubt(note)
    elif discounts is not None:
        raise DataError(f"{spelling.format('discounts')} needs {either}")
    elif not any(header.has(name) for each in outputs for name in [each.name, *part_names(each)]):
        raise DataError(
            f"{header.title} has no column {named(outputs[0].name)}; if the predictions are scores "
            f"or probabilities, give their columns' prefix with {either}"
        )
    return Plan(
        rules,
        columns,
        score_column,
        transitions,
        discounts,
        strategy,
        spread,
        verdicts,
        added,
        truth,
        erase,
    )


def inputs_of(rules: Verifier) -> list[Field]:
    return declared_fields(rules.program.inputs)


def outputs_of(rules: Verifier) -> list[Field]:
    if not rules.program.outputs:
        raise UnsupportedError("the rules declare no output; `reqlang validate` checks data alone")
    return declared_fields(rules.program.outputs)


def _refuse_rounding(feasible: Mask, answers: BatchResult, rows: RowSource) -> None:
    """Parquet's decimals and integers are verified exactly, but reals are written as doubles."""
    if (rounded := answers.ok & ~feasible).any():
        raise DataError(
            f"{rows.place(int(rounded.argmax()))}: a `real` output meets the rules only with more "
            "digits than a double holds; store its column as doubles"
        )


def _truth_fields(outputs: Sequence[Field], column: str) -> list[Field]:
    """With several outputs, `column` is a prefix of their names."""
    several = len(outputs) > 1
    return [replace(each, name=column + each.name if several else column) for each in outputs]


def _require_truth(header: Header, outputs: Sequence[Field], column: str) -> None:
    for output, field in zip(outputs, _truth_fields(outputs, column), strict=True):
        if not any(map(header.has, [field.name, *part_names(field)])):
            hint = " (with several outputs, --truth is a prefix)" if len(outputs) > 1 else ""
            raise DataError(
                f"{header.title} has no column {named(field.name)} for the true "
                f"{named(output.name)}{hint}; it has {listed(map(named, header.names))}"
            )
