"""Many x: keep, repair or reject each of a model's answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from reqlang.core import enumeration, factors, label_scores, single, structured
from reqlang.core.batch_results import OUTCOMES, REPAIRED, BatchResult, Ledger
from reqlang.core.blocks import Block, all_hold, blocks
from reqlang.core.enumeration import Merit, Tried
from reqlang.core.graphs import Graphs, Peak
from reqlang.core.inquiry import Inquiry
from reqlang.core.offers import Offer
from reqlang.core.oracle import Oracle, Y
from reqlang.core.pairs import Pairs, good_rows, read_inputs
from reqlang.core.publishing import publish
from reqlang.core.scoring import Scores
from reqlang.data.columns import Array, Column, Mask
from reqlang.data.editing import beyond_ranges
from reqlang.data.frames import Batch
from reqlang.data.labels import LabelSpace
from reqlang.errors import DataError
from reqlang.search.goals import Goal, Highest, Minimum, Nearest, Weighted
from reqlang.wording import counted


def verify_batch(
    oracle: Oracle, X: object, Y: object, offer: Offer | None, minimum: bool
) -> BatchResult:
    if offer is not None and offer.factors is not None:
        return _verify_graphs(oracle, X, Y, offer, minimum)
    scores: Array | Scores | None = None
    if offer is None:
        pairs = _unscored(oracle, X, Y, minimum)
    elif Y is None:
        inputs = read_inputs(oracle, X) if oracle.program.inputs or X is not None else None
        scores = read_scores(oracle, offer, None if inputs is None else inputs.size)
        pairs = Pairs.read(oracle, inputs, _highest(oracle, scores))
    else:
        pairs = Pairs.read(oracle, X, Y)
        scores = read_scores(oracle, offer, pairs.inputs.size)
        if isinstance(scores, Scores):
            structured.check_lengths(oracle, pairs.outputs, scores)
    return Run(pairs, beyond_ranges(pairs.outputs, oracle.answers.fields), scores, minimum).finish()


def _verify_graphs(
    oracle: Oracle, X: object, Y: object, offer: Offer, minimum: bool
) -> BatchResult:
    outputs = oracle.program.outputs
    tables = factors.read_rows(outputs, offer.factors)
    inputs = read_inputs(oracle, X) if oracle.program.inputs or X is not None else None
    pairs = None if Y is None else Pairs.read(oracle, inputs, Y)
    rows = inputs if pairs is None else pairs.inputs
    if rows is not None and rows.size != len(tables):
        raise DataError(f"`factors` has {counted(len(tables), 'row')}: expected {rows.size:,}")
    peaks = []
    if pairs is None:
        graphs = Graphs(oracle, offer, tables, [None] * len(tables), batch=True)
        peaks = [graphs.peak(row) for row in range(len(tables))]
        best = {o.name: Column.of(o.type, [p.y[at] for p in peaks]) for at, o in enumerate(outputs)}
        pairs = Pairs.read(oracle, inputs, Batch.of(best))
        answers = pairs.outputs
    else:
        answers = beyond_ranges(pairs.outputs, oracle.answers.fields)
        told = [
            single.lengths_in(oracle, pairs.values(answers, row), _cells(answers, row))
            for row in range(len(tables))
        ]
        graphs = Graphs(oracle, offer, tables, told, batch=True)
        structured.check_lengths(oracle, pairs.outputs, graphs.scores)
    return Run(pairs, answers, graphs.scores, minimum, graphs.goals, peaks).finish()


def _cells(answers: Batch, row: int) -> dict[str, object]:
    return {name: answers.cell(name, row) for name in answers.columns}


def read_scores(oracle: Oracle, offer: Offer, rows: int | None) -> Array | Scores:
    if oracle.labels is None:
        return Scores(oracle.program.outputs, offer, rows, batch=True)
    single.check_label_offer(oracle.labels, offer)
    return label_scores.batch(oracle.labels, offer.scores, offer.what, offer.labels, rows)


def _highest(oracle: Oracle, scores: Array | Scores) -> Batch:
    if isinstance(scores, Scores):
        return structured.highest(oracle, scores)
    space = oracle.labels
    assert space is not None
    return Batch.of({space.name: space.column(label_scores.highest_in_rows(scores))})


def _unscored(oracle: Oracle, X: object, Y: object, minimum: bool) -> Pairs:
    if Y is None and oracle.program.outputs:
        if not minimum:
            raise DataError("there is nothing to verify: give `Y`, `scores` or `probs`")
        X = read_inputs(oracle, X, 1)
        Y = {output.name: [None] * X.size for output in oracle.program.outputs}
    return Pairs.read(oracle, X, Y)


@dataclass(eq=False)
class Run:
    pairs: Pairs
    answers: Batch  # The model's answers, those outside their range included.
    scores: Array | Scores | None  # An array for one label.
    minimum: bool
    goals: Sequence[Weighted] = ()  # With factors, each row is a problem of its own,
    peaks: Sequence[Peak] = ()  # and finding the model's answer may have taken a search.
    ledger: Ledger = field(init=False)
    repairs: list[tuple[Array, list[Column]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.oracle = self.pairs.oracle
        self.ledger = Ledger.blank(self.oracle.names, self.answers.size)

    def finish(self) -> BatchResult:
        for row, peak in enumerate(self.peaks):
            self.ledger.solver_calls[row] = peak.solver_calls
            if not peak.proved:
                self.ledger.not_optimal.add(row)
        for block in blocks(self.oracle, self.pairs.inputs):
            self.settle(block)
        return publish(self.pairs, self.answers, self.repairs, self.ledger)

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
        if len(rows) and space is not None and self.oracle.lists(scored=self.scores is not None):
            self._enumerate(block, space, rows, asked[rows], holds)
        elif len(rows):
            if space is None and not self.goals:
                self._search(block, rows)
            self._solve(block, rows[outcomes[rows] != REPAIRED], asked, holds)
        self.ledger.shared_solver_calls += block.solver_calls
        self.ledger.queries[block.rows] += block.queries

    def _enumerate(
        self, block: Block, space: LabelSpace, rows: Array, asked: Mask, holds: list[Mask]
    ) -> None:
        start = block.rows.start
        positions = space.positions(self.answers.columns[space.name].take(block.rows))
        known = np.array([verdicts[rows] for verdicts in holds], dtype=bool).reshape(-1, len(rows))
        tried = Tried(rows, np.where(asked, positions[rows].astype(np.int64), -1), known)
        merit = Merit()
        if isinstance(self.scores, np.ndarray) and not self.minimum:
            merit = Merit(scores=self.scores[block.rows])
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

    def _search(self, block: Block, rows: Array) -> None:
        """Repair those rows for which a search in vectors proposes something feasible."""
        start, outputs = block.rows.start, self.oracle.program.outputs
        answers = [self.answers.columns[output.name].take(block.rows) for output in outputs]
        scores = self.scores if isinstance(self.scores, Scores) else None
        rows = rows[good_rows(self.answers, block.rows)[rows]]
        found = structured.proposals(
            block, rows, answers, scores, self.minimum, lambda row: self.pairs.x(start + row)
        )
        if found:
            rows, columns = structured.gathered(found)
            y = dict(zip(outputs, columns, strict=True))
            feasible = all_hold(block.ask(block.frame.bind({}, rows), y, rows), len(rows))
            if not feasible.all():
                rows, columns = rows[feasible], [c.take(np.flatnonzero(feasible)) for c in columns]
            self.ledger.outcomes[start + rows] = REPAIRED
            self.repairs.append((start + rows, columns))

    def _solve(self, block: Block, rows: Array, asked: Mask, holds: list[Mask]) -> None:
        found: dict[int, Y] = {}
        for at in rows.tolist():
            row = block.rows.start + at
            spent = self.peaks[row].seconds if self.peaks else 0
            inquiry = Inquiry(self.oracle, self.pairs.x(row), spent)
            y = self.pairs.values(self.answers, row)
            if y is not None and asked[at]:
                inquiry.known[y] = [bool(verdicts[at]) for verdicts in holds]
            raw = lengths = None
            if isinstance(self.scores, Scores):
                lengths = tuple(int(own[row]) for own in self.scores.lengths)
            elif y is None:
                raw = _cells(self.answers, row)
            outcome = single.repair(inquiry, self._goal(row, y, lengths), y, raw, lengths)
            self.ledger.enter(row, single.outline(inquiry, outcome))
            if outcome.y is not None:
                found[row] = outcome.y
        fields = self.oracle.answers.fields
        columns = [
            Column.of(f.type, [y[at] for y in found.values()]) for at, f in enumerate(fields)
        ]
        self.repairs.append((np.array(list(found), dtype=np.intp), columns))

    def _goal(self, row: int, y: Y | None, lengths: tuple[int, ...] | None) -> Goal:
        scores = self.scores
        if self.minimum or y is None:
            return Minimum()
        if self.goals:
            return self.goals[row]
        if not isinstance(scores, Scores):
            return Nearest(y) if scores is None else Highest((scores[row],))
        layout = self.oracle.searcher.layout(lengths, scores.chained)
        return Weighted(scores.weights(layout, slice(row, row + 1))[:, 0], scores.chained)
