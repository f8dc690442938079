"""Enforces the data set rules: rows that are each feasible are repaired together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from reqlang.core import goals, search
from reqlang.core.batch_results import OUTCOMES, VerifiedRows
from reqlang.core.failures import Failure
from reqlang.core.results import UNDECIDED, SearchResult
from reqlang.data.batches import Batch
from reqlang.data.columns import Array, Column, Mask, Ragged, joined, replace_rows
from reqlang.engines.problem import Instance, Problem
from reqlang.errors import UnsupportedError
from reqlang.evaluate.columns import Frame
from reqlang.evaluate.constraint import Y, all_hold
from reqlang.evaluate.explanations import message_in
from reqlang.evaluate.rule_file import RuleBlock, RuleFile
from reqlang.evaluate.vectors import Vector, join, to_column
from reqlang.language.floats import Doubles
from reqlang.language.program import Rule, Variable
from reqlang.language.types import INT, Field, SeqType, SetType, Value, item_of
from reqlang.lowering.milp.conditions import NonlinearRule
from reqlang.lowering.stacking import PINNED, Stack, cells_of
from reqlang.scores.reading import ScoreArguments
from reqlang.scores.scores import Scores
from reqlang.scores.weights import Highest
from reqlang.wording import named
from reqlang_solvers.solver import Budget


class VerifiedPart(NamedTuple):
    """Consecutive rows of a batch, each verified by itself. `scores` are for those `scored`."""

    rows: VerifiedRows
    scores: Scores | None
    scored: tuple[Field, ...]

    @property
    def accepted(self) -> Array:
        """The rows that were not rejected."""
        return np.flatnonzero(self.rows.outcomes.ok)


def enforce(
    problem: Problem, parts: Sequence[VerifiedPart], minimum: bool, budget: Budget
) -> list[VerifiedRows]:
    """The parts, with answers that also meet the data set rules, or else with none.

    Each row already has its best answer, so those stay if together they meet the rules.
    """
    if problem.dataset_rules and any(len(part.accepted) for part in parts):
        rows = _AcceptedRows(problem.repairing, parts)
        if broken := rows.broken(rows.columns):
            return rows.repaired(broken, minimum, replace(budget))
    return [part.rows for part in parts]


class _AcceptedRows:
    """The rows of all the parts that were not rejected, as one table."""

    def __init__(self, problem: Problem, parts: Sequence[VerifiedPart]) -> None:
        self._problem, self._parts, self._rules = problem, parts, problem.rule_file()
        self._program = program = self._rules.program
        self._indices = [part.accepted for part in parts]
        self._size = sum(map(len, self._indices))
        self._searched = problem.program.outputs
        inputs = [cast(Batch, part.rows.inputs).columns for part in parts]
        self.columns = {v: self._joined([own[v.name] for own in inputs]) for v in program.inputs}
        for at, output in enumerate(program.outputs):
            column = self._joined([part.rows.verified[at] for part in parts])
            self.columns[output] = Column(output.type, column.values)

    def _joined(self, columns: Sequence[Column]) -> Column:
        pairs = [(c, index) for c, index in zip(columns, self._indices, strict=True) if len(index)]
        vectors = [Vector.of(column.take(index)) for column, index in pairs]
        return to_column(columns[0].type, join(vectors, [len(i) for _, i in pairs], exact=True))

    def _frame(self, columns: Mapping[Variable, Column]) -> Frame:
        rows, size, first = self._program.rows, self._size, np.zeros(1, dtype=np.int64)
        assert rows is not None
        whole = {
            column: Column(column.type, Ragged(first, first + size, columns[variable]))
            for variable, column in rows.columns.items()
        }
        whole[rows.size] = Column(rows.size.type, first + size)
        frame = self._rules.column_evaluator.frame(1, whole)
        return frame.bind({**columns, rows.position: Column(INT, np.arange(size))}, first)

    def broken(self, columns: Mapping[Variable, Column]) -> dict[Rule, Mask]:
        """The data set rules that are not true, each with the rows in which it is not."""
        frame = self._frame(columns)
        holds = {rule: frame.holds(rule.condition) for rule in self._program.enforced}
        return {rule: ~own for rule, own in holds.items() if not own.all()}

    def repaired(
        self, broken: Mapping[Rule, Mask], minimum: bool, budget: Budget
    ) -> list[VerifiedRows]:
        try:
            with budget.running():
                stack = Stack(self._program, self.columns, self._searched, self._pinned(minimum))
            repair, queries = self._search(stack, minimum, budget)
        except NonlinearRule as error:
            where = f"in rule {named(error.rule)}, " if error.rule else ""
            message = "rows are repaired together by a linear program"
            raise NonlinearRule(
                f"{message}, but {where}{error.obstacle}", error.rule, error.obstacle
            ) from None
        columns, changed = dict(self.columns), np.zeros(self._size, dtype=bool)
        if repair.y is not None:
            cells = [_items(o, own) for o, own in zip(stack.program.outputs, repair.y, strict=True)]
            columns |= stack.columns(cells)
            for output, new, owners in zip(self._searched, cells, stack.owners, strict=True):
                pair = np.asarray(joined([cells_of(self.columns[output])[0], new]).values)
                changed[owners[pair[: len(new)] != pair[len(new) :]]] = True
            repair = repair if self._confirmed(columns, np.flatnonzero(changed)) else UNDECIDED
        self._rules.queries.add(queries * self._size, budget.calls)
        self._parts[0].rows.outcomes.shared_solver_calls += budget.calls
        return self._recorded(repair, columns, broken, changed, queries)

    def _pinned(self, minimum: bool) -> Mask:
        """The rows that were kept, though their scores or their weights allow no repair."""
        pinned = np.zeros(self._size, dtype=bool)
        if minimum:
            return pinned
        for part, index, span in self._spans():
            if part.scores is not None and part.scores.unusable is not None:
                pinned[span] = part.scores.unusable[index]
        if self._problem.costs and not self._is_all_scored:
            frame = self._rules.column_evaluator.frame(self._size, self.columns)
            pinned |= ~self._problem.pricing.usable(
                frame, [self.columns[o] for o in self._searched]
            )
        return pinned

    @property
    def _is_all_scored(self) -> bool:
        _, scores, scored = self._parts[0]
        return scores is not None and set(self._problem.outputs) <= set(scored)

    def _search(self, stack: Stack, minimum: bool, budget: Budget) -> tuple[SearchResult, int]:
        """The best answers as one y, and how often they were all evaluated."""
        problem = Problem(RuleFile(stack.program), "milp", None, stack.program.costs)
        problem.owners = stack.owners
        answer = None if minimum or self._is_all_scored else self._answer()
        instance = Instance(problem, [], tuple(map(len, stack.owners)), answer, budget)
        goal = None if minimum else goals.goal_of(instance, *self._scores(problem))
        return search.repair(instance, goal), instance.queries

    def _answer(self) -> Y:
        """The cells of the model's answers, from which a cost is counted. A gap is `None`."""
        y: list[Value] = []
        for output in self._searched:
            at = self._program.outputs.index(output)
            given = self._joined([part.rows.answers.columns[at] for part in self._parts])
            cells = cells_of(given)[0]
            if given.known is None or given.known.all():
                doubles = isinstance(cells.values, np.ndarray) and cells.values.dtype.kind == "f"
                plain = doubles and item_of(output.type).places is None
                y.append(Doubles(np.asarray(cells.values)) if plain else tuple(cells))
                continue
            rows = [
                part.rows.with_gaps[row][at] if row in part.rows.with_gaps else column[row]
                for part, index, _ in self._spans()
                for column in [part.rows.answers.columns[at]]
                for row in index.tolist()
            ]
            is_sequence = isinstance(output.type, SeqType)
            y.append(tuple(chain.from_iterable(rows) if is_sequence else rows))
        return tuple(y)

    def _scores(self, problem: Problem) -> tuple[Highest | None, tuple[Field, ...]]:
        """The scores and their outputs. They are rounded again, since now all the rows' add up."""
        _, first, scored = self._parts[0]
        outputs = tuple(o for o in problem.outputs if o.name in {own.name for own in scored})
        if first is None or not outputs:
            return None, ()
        if first.has_joint_scores:
            raise UnsupportedError(
                "data set rules cannot be enforced under `transitions` or `factors`"
            )
        parts = [part.scores.tables(index) for part, index, _ in self._spans() if part.scores]
        tables = {}
        for output, own in zip(scored, zip(*parts, strict=True), strict=True):
            table = np.nan_to_num(np.concatenate(own), copy=False)
            if isinstance(output.type, SetType):
                table = np.column_stack([np.zeros(table.size), table.ravel()])
            tables[output.name] = table
        scores = {o.name: tables[o.name] for o in outputs}
        arguments = ScoreArguments(
            scores if len(outputs) > 1 else scores[outputs[0].name], "scores"
        )
        return problem.score_reader(outputs).row(arguments), outputs

    def _confirmed(self, columns: Mapping[Variable, Column], changed: Array) -> bool:
        """Whether the answers meet the rules as they were written, and not only as stacked."""
        inputs = {v: columns[v].take(changed) for v in self._program.inputs}
        y = [columns[output].take(changed) for output in self._program.outputs]
        holds = RuleBlock(self._rules, inputs, len(changed)).ask(None, y) if len(changed) else []
        return bool(all_hold(holds, len(changed)).all()) and not self.broken(columns)

    def _recorded(
        self,
        repair: SearchResult,
        columns: Mapping[Variable, Column],
        broken: Mapping[Rule, Mask],
        changed: Mask,
        queries: int,
    ) -> list[VerifiedRows]:
        names = [rule.name for rule in self._program.rules + self._program.enforced]
        # A row in which every rule was true may still change, for the sake of the others.
        blamed = np.array(list(broken.values()))
        blamed = (blamed | ~blamed.any(axis=0)) & (changed | (repair.y is None))
        conflict = [names.index(name) for name in repair.conflict if name != PINNED]
        failures, frame = {}, self._frame(self.columns)
        for rule in broken:
            failures[rule.name] = Failure(rule.name, self._message(rule, frame), "false")
        reason = repair.reason
        if reason == "infeasible" and (self._problem.fixed or PINNED in repair.conflict):
            reason = "no_candidate"

        results = []
        for part, index, span in self._spans():
            rows, outcomes, own = part.rows, part.rows.outcomes, changed[span]
            outcomes.across_rows = failures
            outcomes.queries[index] += queries + own
            outcomes.violated.add_rows([names.index(n) for n in failures], index, blamed[:, span])
            outcomes.conflicts.add_rows(conflict, index, True)
            outcomes.codes[index if reason else index[own]] = OUTCOMES.index(reason or "repaired")
            outcomes.set_optimal(index.tolist(), repair.optimal, repair.gap)
            ok, verified = outcomes.ok, []
            for output, old in zip(self._program.outputs, rows.verified, strict=True):
                values = old.values
                if not reason and output in self._searched and own.any():
                    new = columns[output].take(span.start + np.flatnonzero(own))
                    values = replace_rows(old, [(index[own], new)]).values
                verified.append(Column(old.type, values, None if ok.all() else ok))
            results.append(replace(rows, verified=verified))
        return results

    def _message(self, rule: Rule, frame: Frame) -> str | None:
        """The rule's message with its values before the repair. `None` if those differ by row."""
        assert self._program.rows is not None
        if rule.template and self._program.rows.is_per_row(rule):
            return None
        return message_in(rule, frame)

    def _spans(self) -> Iterator[tuple[VerifiedPart, Array, slice]]:
        """Each part, its rows that are among these, and where they are."""
        start = 0
        for part, index in zip(self._parts, self._indices, strict=True):
            yield part, index, slice(start, start := start + len(index))


def _items(output: Variable, value: Value) -> Column:
    held = Column.of(output.type, [value]).values
    assert isinstance(held, Ragged)
    return held.items
