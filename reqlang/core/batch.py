"""Many x: keep, repair or reject each of a model's answers, a block of rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from reqlang.core import goals, joint, nested_batch, search
from reqlang.core.batch_results import OUTCOMES, REPAIRED, BatchResult, Outcomes, VerifiedRows
from reqlang.core.masks import read_pairs
from reqlang.core.results import SearchResult
from reqlang.data.answers import Answers
from reqlang.data.batches import Batch
from reqlang.data.columns import Array, Column, Mask, Ragged, both, joined, replace_rows
from reqlang.data.tabular import warn_of_reordered
from reqlang.data.values import public
from reqlang.engines.engine import Proposal, Rows
from reqlang.engines.problem import Instance, Problem, Task
from reqlang.errors import DataError
from reqlang.evaluate.constraint import Block, Holds, Inputs, Y
from reqlang.evaluate.prices import BadWeight
from reqlang.evaluate.rule_file import RuleBlock
from reqlang.language.types import Field, SeqType, Value
from reqlang.scores.reading import ScoreArguments
from reqlang.scores.scores import Scores, argmax_of_rows
from reqlang.scores.weights import Highest, Weights
from reqlang.wording import counted
from reqlang_solvers.solver import Budget

# Gives the scores of just these rows, which need repair. It spares a model the work for the rest.
FetchScores: TypeAlias = Callable[[Array], ScoreArguments]
Arguments: TypeAlias = tuple[object, object, ScoreArguments | FetchScores | None]  # X, Y, scores.

NESTED_BATCH = "a batch with an output that is nested or optional, or names rows of an input table,"
_WEIGHTS_AT_A_TIME = 1 << 21


def verify_batch(
    problem: Problem,
    X: object,
    Y: object,
    scores: ScoreArguments | FetchScores | None,
    minimum: bool,
    budget: Budget | None = None,
) -> BatchResult:
    """Keep, repair or reject each answer: those of `Y`, or else each row's argmax."""
    if problem.is_nested:
        assert not callable(scores)
        problem.refuse_dataset_rules(NESTED_BATCH)
        return nested_batch.verify_batch(problem, X, Y, scores, minimum, budget)
    return verify_parts(problem, [(X, Y, scores)], minimum, budget)[0]


def verify_parts(
    problem: Problem, parts: Iterable[Arguments], minimum: bool, budget: Budget | None = None
) -> list[BatchResult]:
    """`verify_batch` for a batch that comes in parts. Its outputs must not be nested."""
    budget = budget or Budget(problem.timeout)
    apart = [_verify_apart(problem, *part, minimum, budget) for part in parts]
    together = joint.enforce(problem, apart, minimum, budget)
    return [BatchResult(rows.y, rows.outcomes, rows.result, rows) for rows in together]


def _verify_apart(
    problem: Problem,
    X: object,
    Y: object,
    scores: ScoreArguments | FetchScores | None,
    minimum: bool,
    budget: Budget,
) -> joint.VerifiedPart:
    """Verify each row by itself, with no regard to the data set rules."""
    batch = _BatchCall(problem, X, Y, scores, minimum, budget)
    outcomes = batch.outcomes
    for block in problem.constraint.blocks(batch.inputs, batch.rows_at_a_time):
        answers, weights = batch.answers_of(block)
        feasible, holds = block.check(answers)
        if not feasible.all():
            table = np.asarray(holds, dtype=bool).reshape(len(holds), block.size)
            rules = np.flatnonzero(~table.all(axis=1))
            outcomes.violated.add(block.rows.start, rules, ~table[rules])

        codes = outcomes.codes[block.rows]
        np.multiply(codes, ~feasible, out=codes)  # The code 0 is "kept".
        codes[~block.valid] = OUTCOMES.index("invalid_input")
        broken = block.valid & ~feasible
        if problem.repairing.costs and answers.fits is not None:
            broken &= ~batch.settle_bad_values(block, answers, broken & ~answers.fits)
        if not minimum and (repairable := batch.repairable(block, answers)) is not None:
            codes[broken & ~repairable] = OUTCOMES.index("invalid_output")
            broken &= repairable
        if broken.any():
            batch.repair(block, np.flatnonzero(broken), answers, weights, holds)
        outcomes.queries[block.rows] += block.queries
    return batch.result()


class _BatchCall:
    """The arguments of one call, read, and what has become of its rows so far."""

    def __init__(
        self,
        problem: Problem,
        X: object,
        Y: object,
        scores: ScoreArguments | FetchScores | None,
        minimum: bool,
        budget: Budget,
    ) -> None:
        self._problem = problem.repairing
        self._without_costs = problem  # The argmax takes no heed of `repair` statements.
        self._minimum, self._budget = minimum, budget
        self._fetch = None if isinstance(scores, ScoreArguments) else scores
        arguments = scores if isinstance(scores, ScoreArguments) else None
        self._scored = problem.constraint.outputs
        if arguments is not None:
            scored = goals.scored_outputs(self._problem, arguments, batch=True)
            self._scored = self._scored if Y is None else scored
        read = _read(problem, X, Y, arguments, minimum, self._scored)
        self.inputs, self._answers, self._scores = read
        self._with_gaps: dict[int, tuple[Value, ...]] = {}
        names = problem.constraint.names + tuple(rule.name for rule in problem.dataset_rules)
        self.outcomes = Outcomes.undecided(names, self.inputs.size)
        slots = 0 if self._scores is None else self._scores.slots_for_a_row
        self.rows_at_a_time = max(_WEIGHTS_AT_A_TIME // slots, 1) if slots else None
        self._argmaxes: list[list[Column]] = []
        self._budgets: dict[int, Budget] = {}  # What is left where the argmax took a search.
        self._repairs: list[tuple[Array, list[Column]]] = []

    def answers_of(self, block: Block) -> tuple[Answers, Weights | Array | None]:
        """The model's answers in a block, and its weights if the answers come from those."""
        if self._answers is not None:
            return self._answers.take(block.rows), None
        assert self._scores is not None
        weights = self._scores.weights(block.rows)
        if not isinstance(weights, Weights):
            assert self._problem.constraint.labels is not None
            columns = [self._problem.constraint.labels.column(argmax_of_rows(weights))]
        elif weights.factor_layouts:
            start = block.rows.start
            columns = self._columns(
                [self._argmax(start + at, weights.goal(at)) for at in range(block.size)]
            )
        else:
            columns = weights.argmax()
        self._argmaxes.append(columns)
        return self._answers_from_argmax(columns, block.rows), weights

    def repairable(self, block: Block, answers: Answers) -> Mask | None:
        """The rows whose answer and scores can start a repair, or `None` if all can."""
        usable = self._usable(block.rows)
        if answers.fits is None:
            return usable
        readable = answers.well_formed
        if self._with_gaps:
            readable |= [row in self._with_gaps for row in range(block.rows.start, block.rows.stop)]
        return both(readable, usable)

    def settle_bad_values(self, block: Block, answers: Answers, rows: Mask) -> Mask:
        """Among these rows, note the gaps to fill, and reject a bad value that is fixed."""
        rejected, problem = np.zeros(block.size, dtype=bool), self._problem
        if (given := self._answers) is None:
            return rejected
        for at in np.flatnonzero(rows).tolist():
            row, y = block.rows.start + at, answers.y(at)
            if y is None and (y := goals.with_gaps(problem, _raw_answer(problem, given, row))):
                self._with_gaps[row] = y
            if y and problem.fixed and goals.fixes_a_bad_value(problem, given.problems(row)):
                self.outcomes.codes[row], rejected[at] = OUTCOMES.index("no_candidate"), True
        return rejected

    def repair(
        self,
        block: Block,
        index: Array,
        answers: Answers,
        weights: Weights | Array | None,
        holds: Holds,
    ) -> None:
        """Settle the broken rows of a block: together where an engine can, and else one by one."""
        start, own = block.rows.start, answers.take(index)
        if weights is not None:
            weights = weights[index]
        elif self._scores is not None:
            weights = self._scores.weights(start + index)
        elif self._fetch is not None:
            fetched = self._without_costs.scores.batch(self._fetch(start + index), len(index))
            weights = fetched.weights(slice(None))
        task: Task = "minimum" if self._minimum else "highest"
        if weights is None and not self._minimum:
            task = self._problem.nearest_task
        pricing = self._problem.pricing if task == "cheapest" else None
        asked = np.ones(len(index), dtype=bool) if own.fits is None else own.fits
        rows = Rows(block, index, task, self._budget, own.columns, weights, asked, holds, pricing)

        left = np.ones(len(index), dtype=bool)
        # A malformed sequence has no length to go by.
        known = np.flatnonzero(own.well_formed | (self._problem.constraint.labels is not None))
        if self._scored != self._problem.constraint.outputs:
            known = known[:0]  # Scores for some outputs make each row a problem of its own.
        elif self._problem.costs and task in ("nearest", "cheapest") and len(known):
            known = known[self._have_weights(rows.take(known))]
        for found in search.repair_rows(self._problem, rows.take(known)):
            repaired, infeasible = known[found.places], known[found.infeasible]
            left[repaired] = left[infeasible] = False
            self.outcomes.codes[start + index[repaired]] = REPAIRED
            self._repairs.append((start + index[repaired], found.columns))
            self.outcomes.shared_solver_calls += found.solver_calls
            if found.conflicts is not None:
                self._add_conflicts(block, index[infeasible], found.conflicts)
            for place, key in zip(infeasible.tolist(), found.keys, strict=False):
                instance = self._instance(rows, own, place)
                assert instance is not None
                rejection = search.infeasible(instance, Proposal(None, key=key))
                self._add_repair(start + index[place], instance, rejection)
        self._one_by_one(rows, own, np.flatnonzero(left).tolist())

    def result(self) -> joint.VerifiedPart:
        constraint, answers = self._problem.constraint, self._answers
        if answers is None:
            parts = self._argmaxes or [self._columns([])]
            columns = [joined(own) for own in zip(*parts, strict=True)]
            answers = self._answers_from_argmax(columns, slice(0, self.inputs.size))
        ok = self.outcomes.ok
        verified = []
        for at, column in enumerate(answers.columns):
            changes = [(rows, columns[at]) for rows, columns in self._repairs if len(rows)]
            values = replace_rows(column, changes).values
            verified.append(Column(column.type, values, None if ok.all() else ok))
        usable = self._usable(slice(None))
        unusable = () if usable is None else set(np.flatnonzero(~usable).tolist())
        rows = VerifiedRows(
            constraint, self.inputs, answers, verified, self.outcomes, unusable, self._with_gaps
        )
        return joint.VerifiedPart(rows, self._scores, self._scored)

    def _have_weights(self, rows: Rows) -> Mask:
        assert isinstance(rows.block, RuleBlock)
        answers = [own for at, own in enumerate(rows.answers) if at not in self._problem.fixed]
        return self._problem.pricing.usable(rows.block.select(rows.index), answers)

    def _one_by_one(self, rows: Rows, answers: Answers, places: list[int]) -> None:
        found: dict[int, Y] = {}
        for place in places:
            row = rows.block.rows.start + int(rows.index[place])
            if (instance := self._instance(rows, answers, place)) is None:
                self.outcomes.codes[row] = OUTCOMES.index("invalid_output")
                continue
            try:
                if rows.task == "minimum" or instance.answer is None:
                    repair = search.repair(instance, None)
                else:
                    goal = goals.goal_of(instance, _scores_of(rows, place), self._scored)
                    repair = search.repair(instance, goal)
            except BadWeight as bad:
                repair, self.outcomes.bad_weights[row] = (
                    SearchResult(None, "invalid_input"),
                    bad.invalid,
                )
            self._add_repair(row, instance, repair)
            if repair.y is not None:
                found[row] = repair.y
        self._repairs.append((np.array(list(found), np.intp), self._columns([*found.values()])))

    def _instance(self, rows: Rows, answers: Answers, place: int) -> Instance | None:
        """`None` if a malformed answer leaves too little to search by."""
        problem, at, y = self._problem, int(rows.index[place]), answers.y(place)
        row = rows.block.rows.start + at
        y = y or self._with_gaps.get(row)
        lengths: tuple[int, ...] | None
        if isinstance(rows.scores, Weights) and list(self._scored) == problem.outputs:
            lengths = tuple(int(own[place]) for own in rows.scores.lengths)
        else:
            lengths = problem.lengths_of(y, None if y else _raw_answer(problem, self._answers, row))
        if lengths is None or (y is None and problem.fixed):
            return None
        budget = self._budgets.pop(row, None) or replace(self._budget)
        instance = Instance(problem, rows.block.x(at), lengths, y, budget)
        if y is not None and rows.asked is not None and rows.asked[place]:
            instance.known[y] = [bool(verdicts[at]) for verdicts in rows.holds]
        return instance

    def _add_repair(self, row: int, instance: Instance, repair: SearchResult) -> None:
        self.outcomes.add_repair(int(row), repair, instance.queries, instance.budget.calls)

    def _add_conflicts(self, block: Block, index: Array, needed: Mask) -> None:
        self.outcomes.codes[block.rows.start + index] = OUTCOMES.index("infeasible")
        if len(rules := np.flatnonzero(needed.any(axis=1))):
            first = int(index.min())
            flags = np.zeros((len(rules), index.max() + 1 - first), dtype=bool)
            flags[:, index - first] = needed[rules]
            self.outcomes.conflicts.add(block.rows.start + first, rules, flags)

    def _argmax(self, row: int, goal: Highest) -> Y:
        budget = replace(self._budget)
        y, proved = search.argmax(self._without_costs, goal, budget)
        self.outcomes.add_search(row, budget.calls, proved)
        self._budgets[row] = replace(budget, calls=0)
        return y

    def _usable(self, rows: slice) -> Mask | None:
        unusable = None if self._scores is None else self._scores.unusable
        return None if unusable is None else ~unusable[rows]

    def _answers_from_argmax(self, columns: list[Column], rows: slice) -> Answers:
        """Scores that hold NaN have no argmax, so such a row's answer is malformed."""
        if (usable := self._usable(rows)) is not None:
            columns = [Column(column.type, column.values, usable) for column in columns]
        return Answers(rows.stop - rows.start, columns, usable)

    def _columns(self, ys: Sequence[Y]) -> list[Column]:
        outputs = enumerate(self._problem.constraint.outputs)
        return [Column.of(output.type, [y[at] for y in ys]) for at, output in outputs]


def _scores_of(rows: Rows, place: int) -> Highest | None:
    if isinstance(rows.scores, Weights):
        return rows.scores.goal(place)
    return None if rows.scores is None else Highest(rows.scores[place])


def _raw_answer(problem: Problem, answers: Answers | None, row: int) -> dict[str, object] | None:
    if answers is None or answers.cells is None:
        return None
    names = (output.name for output in problem.constraint.outputs)
    return dict(zip(names, answers.cells(row), strict=True))


def _read(
    problem: Problem,
    X: object,
    Y: object,
    scores: ScoreArguments | None,
    minimum: bool,
    scored: tuple[Field, ...],
) -> tuple[Inputs, Answers | None, Scores | None]:
    """The inputs, the model's answers unless they are the scores' argmax, and the scores."""
    constraint = problem.constraint
    if scores is not None:
        warn_of_reordered(**({"Y": Y} if X is None else {"X": X}), **{scores.what: scores.scores})
    if Y is None and scores is not None:
        inputs = constraint.read_inputs(X) if constraint.inputs or X is not None else None
        read = problem.scores.batch(scores, None if inputs is None else inputs.size)
        return inputs or constraint.read_inputs(X, read.size), None, read
    if Y is None and constraint.outputs:
        if not minimum or (X is None and constraint.inputs is None):
            raise DataError("there is nothing to verify: give `Y`, `scores` or `probs`")
        X = constraint.read_inputs(X, 1)
        Y = _missing_answers(problem, X.size)
    if scores is not None and scored != constraint.outputs:
        Y, read = _with_argmax(problem, Y, scores, scored)
        inputs, answers = read_pairs(constraint, X, Y)
        _check_lengths([answers.columns[constraint.outputs.index(o)] for o in scored], read)
        return inputs, answers, read
    inputs, answers = read_pairs(constraint, X, Y)
    if scores is None:
        return inputs, answers, None
    read = problem.scores.batch(
        scores,
        inputs.size,
        lambda row: problem.lengths_of(answers.y(row), _raw_answer(problem, answers, row)),
    )
    _check_lengths(answers.columns, read)
    return inputs, answers, read


def _with_argmax(
    problem: Problem, Y: object, arguments: ScoreArguments, scored: tuple[Field, ...]
) -> tuple[object, Scores]:
    """For scores of some outputs: the answers, with their argmax for those that they leave out."""
    outputs = problem.constraint.outputs
    fields = [replace(output, optional=output in scored) for output in outputs]
    if isinstance(Y, Batch):  # It has been read already, and holds just the columns that it has.
        fields = [field for field in fields if field.name in Y.columns]
    answers, names = Answers.read(Y, fields), [field.name for field in fields]
    assert answers.cells is not None
    scores = problem.score_reader(scored).batch(arguments, answers.size)
    weights, reader = scores.weights(slice(None)), problem.rule_file().answer_reader
    assert isinstance(weights, Weights)
    best = {
        o.name: [public(o.type, v) for v in c]
        for o, c in zip(scored, weights.argmax(), strict=True)
    }
    rows = [
        reader.completed(
            dict(zip(names, answers.cells(row), strict=True)),
            {n: own[row] for n, own in best.items()},
        )
        for row in range(answers.size)
    ]
    return rows, scores


def _missing_answers(problem: Problem, size: int) -> object:
    outputs, missing = problem.constraint.outputs, [None] * size
    return missing if len(outputs) == 1 else {output.name: missing for output in outputs}


def _check_lengths(answers: Sequence[Column], scores: Scores) -> None:
    sequences = [column for column in answers if isinstance(column.type, SeqType)]
    for column, scored in zip(sequences, scores.lengths, strict=True):
        assert isinstance(column.values, Ragged)
        own = column.values.lengths
        differ = (own != scored) & (True if column.known is None else column.known)
        if differ.any():
            row = int(differ.argmax())
            raise DataError(
                f"row {row} of `Y` has {counted(int(own[row]), 'position')}, "
                f"but its scores have {scored[row]:,}"
            )
