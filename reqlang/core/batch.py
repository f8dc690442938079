"""Many x: keep, repair or reject each of a model's answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reqlang.core import enumeration, label_scores, single
from reqlang.core.answers import unchanged
from reqlang.core.batch_results import OUTCOMES, REPAIRED, BatchResult, Ledger
from reqlang.core.blocks import Block, blocks
from reqlang.core.enumeration import Merit, Tried
from reqlang.core.explain import Explanation
from reqlang.core.inquiry import Inquiry
from reqlang.core.labels import LabelSpace
from reqlang.core.oracle import Oracle, Y
from reqlang.core.pairs import Pairs, good_rows, read_inputs
from reqlang.core.results import Result
from reqlang.data.columns import Array, Column, Mask, Ragged, Texts
from reqlang.data.editing import beyond_ranges, prints_exactly, replace_rows
from reqlang.data.frames import Batch
from reqlang.data.outputs import public_batch
from reqlang.errors import DataError
from reqlang.language.types import Field, NumberType, SeqType, Value
from reqlang.search.goals import Goal, Highest, Minimum, Nearest


def verify_batch(
    oracle: Oracle, X: object, Y: object, scores: object, what: str, labels: object, minimum: bool
) -> BatchResult:
    ranking = None
    if scores is None:
        pairs = _unscored(oracle, X, Y, minimum)
    else:
        space = enumeration.listable(oracle.labels, f"`{what}`")
        if Y is None:
            rows = None
            if oracle.program.inputs or X is not None:
                X = read_inputs(oracle, X)
                rows = X.size
            ranking = label_scores.batch(space, scores, what, labels, rows)
            best = {space.name: space.column(label_scores.highest_in_rows(ranking))}
            Y = Batch(len(ranking), best, {}, {}, range(len(ranking)))
        pairs = Pairs.read(oracle, X, Y)
        if ranking is None:
            ranking = label_scores.batch(space, scores, what, labels, pairs.inputs.size)
    run = _Run(pairs, beyond_ranges(pairs.outputs, oracle.answers.fields), ranking, minimum)
    for block in blocks(oracle, pairs.inputs):
        run.settle(block)
    return run.finish()


def _unscored(oracle: Oracle, X: object, Y: object, minimum: bool) -> Pairs:
    if Y is None and oracle.program.outputs:
        if not minimum:
            raise DataError("there is nothing to verify: give `Y`, `scores` or `probs`")
        X = read_inputs(oracle, X, 1)
        Y = {output.name: [None] * X.size for output in oracle.program.outputs}
    return Pairs.read(oracle, X, Y)


@dataclass(eq=False)
class _Run:
    pairs: Pairs
    answers: Batch  # The model's answers, those outside their range included.
    ranking: Array | None
    minimum: bool
    ledger: Ledger = field(init=False)
    repairs: list[tuple[Array, list[Column]]] = field(default_factory=list)
    verified: list[Column] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.oracle = self.pairs.oracle
        self.ledger = Ledger.blank(self.oracle.names, self.answers.size)

    def settle(self, block: Block) -> None:
        outcomes = self.ledger.outcomes[block.rows]
        asked = self.pairs.askable(block)
        feasible, holds = block.ask_where(asked, self.pairs.y(block))
        for rule, verdicts in enumerate(holds):
            if not verdicts.all():
                self.ledger.violated.add(rule, block.rows.start, ~verdicts)
        pending = block.valid & ~feasible
        np.multiply(outcomes, ~feasible, out=outcomes)  # The outcome 0 is "kept".
        outcomes[~block.valid] = OUTCOMES.index("invalid_input")
        if self.answers.bad and not self.minimum:
            malformed = pending & ~good_rows(self.answers, block.rows)
            outcomes[malformed] = OUTCOMES.index("invalid_output")
            pending &= ~malformed

        rows = np.flatnonzero(pending)
        space = self.oracle.labels
        if len(rows) and space is not None and self.oracle.lists(scored=self.ranking is not None):
            self._enumerate(block, space, rows, asked[rows], holds)
        elif len(rows):
            self._solve(block, rows, asked, holds)
        self.ledger.queries[block.rows] += block.queries

    def _enumerate(
        self, block: Block, space: LabelSpace, rows: Array, asked: Mask, holds: list[Mask]
    ) -> None:
        start = block.rows.start
        positions = space.positions(self.answers.columns[space.name].take(block.rows))
        known = np.array([verdicts[rows] for verdicts in holds], dtype=bool).reshape(-1, len(rows))
        tried = Tried(rows, np.where(asked, positions[rows].astype(np.int64), -1), known)
        merit = Merit()
        if self.ranking is not None and not self.minimum:
            merit = Merit(scores=self.ranking[block.rows])
        elif space.is_number and not self.minimum:
            merit = Merit(centre=positions)
        for part, best, conflicts in enumeration.best_labels(block, tried, merit):
            found, lost = start + part[best >= 0], part[best < 0]
            self.ledger.outcomes[found] = REPAIRED
            self.repairs.append((found, [space.column(best[best >= 0])]))
            self.ledger.outcomes[start + lost] = OUTCOMES.index("infeasible")
            for rule in np.flatnonzero(conflicts.any(axis=1)).tolist():
                flags = np.zeros(block.size, dtype=bool)
                flags[lost] = conflicts[rule]
                self.ledger.conflicts.add(rule, start, flags)

    def _solve(self, block: Block, rows: Array, asked: Mask, holds: list[Mask]) -> None:
        found: dict[int, Y] = {}
        for at in rows.tolist():
            row = block.rows.start + at
            inquiry = Inquiry(self.oracle, self._x(row))
            y = self._proposed(row)
            if y is not None and asked[at]:
                inquiry.known[y] = [bool(verdicts[at]) for verdicts in holds]
            outcome = single.repair(inquiry, self._goal(row, y), y)
            self.ledger.enter(row, single.outline(inquiry, outcome))
            if outcome.y is not None:
                found[row] = outcome.y
        fields = self.oracle.answers.fields
        columns = [
            Column.of(f.type, [y[at] for y in found.values()]) for at, f in enumerate(fields)
        ]
        self.repairs.append((np.array(list(found), dtype=np.intp), columns))

    def _goal(self, row: int, y: Y | None) -> Goal:
        if self.minimum or y is None:
            return Minimum()
        return Nearest(y) if self.ranking is None else Highest((self.ranking[row],))

    def _x(self, row: int) -> list[Value]:
        return [self.pairs.inputs.columns[f.name][row] for f in self.oracle.inputs.fields]

    def _proposed(self, row: int) -> Y | None:
        y = tuple(self.answers.columns[f.name][row] for f in self.oracle.answers.fields)
        return None if any(part is None for part in y) else y

    def finish(self) -> BatchResult:
        ok = self.ledger.outcomes <= REPAIRED
        y = {}
        for at, output in enumerate(self.oracle.answers.fields):
            changes = [(rows, columns[at]) for rows, columns in self.repairs if len(rows)]
            values = replace_rows(self.answers.columns[output.name], changes).values
            self.verified.append(Column(output.type, values, None if ok.all() else ok))
            y[output.name] = self._public(output, self.verified[-1])
        self.repairs.clear()
        return BatchResult(y.popitem()[1] if len(y) == 1 else y, self.ledger, self._result)

    def _public(self, output: Field, column: Column) -> object:
        """Row by row where the usual array would alter text, or a number that no double holds."""
        scalars = column.values.items if isinstance(column.values, Ragged) else column
        values = scalars.values
        real = isinstance(scalars.type, NumberType) and not scalars.type.whole
        if not isinstance(values, Texts) and not (real and not prints_exactly(np.asarray(values))):
            return public_batch(column)
        rows = [self._value(output, column, row) for row in range(len(column))]
        return rows if isinstance(output.type, SeqType) else np.array(rows, dtype=object)

    def _value(self, output: Field, column: Column, row: int) -> object:
        if column[row] is None:
            return None
        return unchanged(output.type, column[row], self.answers.cell(output.name, row))

    def _row(self, columns: list[Column], row: int) -> Any:
        y = {}
        for output, column in zip(self.oracle.answers.fields, columns, strict=True):
            value = self._value(output, column, row)
            y[output.name] = self.answers.cell(output.name, row) if value is None else value
        return y.popitem()[1] if len(y) == 1 else y

    def _result(self, row: int) -> Result:
        oracle, inputs, outputs = self.oracle, self.pairs.inputs, self.pairs.outputs
        result = self.ledger.result(row)
        result.proposed = self._row(
            [self.answers.columns[f.name] for f in oracle.answers.fields], row
        )
        if result.ok:
            result.y = self._row(self.verified, row)
        faulty = inputs if result.reason == "invalid_input" else outputs
        result.invalid = {
            name: faulty.problem(name, row) for name, bad in faulty.bad.items() if bad[row]
        }
        if faulty is inputs:
            oracle.broken_assumptions(self._x(row), result.invalid)
        elif result.violated:
            verdicts = [name not in result.violated for name in oracle.names]
            result._why = Explanation(oracle.explain, self._x(row), self._proposed(row), verdicts)
        return result
