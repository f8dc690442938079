"""Collects each part's summaries, makes any later passes over the data, and gives the verdicts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from reqlang.data.columns import Column, Mask, Ragged
from reqlang.errors import UnsupportedError
from reqlang.evaluate.columns import ColumnEvaluator, Frame
from reqlang.language.limits import MAX_RANGE, MAX_STEPS
from reqlang.language.program import Program, Range, Rule, Variable, walk
from reqlang.language.types import INT
from reqlang.validation.dataset_rules import tallies
from reqlang.validation.dataset_rules.plan import (
    FIRST_PASS,
    DatasetPlan,
    Grouping,
    PlannedRule,
    plan_of,
)
from reqlang.validation.dataset_rules.spool import Spool, SpooledPart
from reqlang.validation.dataset_rules.summaries import (
    RunningSummary,
    SummaryTable,
    stacked,
    summarise,
)
from reqlang.validation.dataset_rules.uniqueness import DuplicateFinder
from reqlang.validation.parts import Part
from reqlang.validation.report import Report, with_dataset_rule
from reqlang.validation.tally import RuleTally
from reqlang.wording import named

_STEPS_PER_ROW = 256  # A rule may take these, beyond `MAX_STEPS`.


@dataclass(frozen=True)
class Contribution:
    """What one part adds to the data set. Any process can work it out."""

    size: int
    labelled: bool
    summaries: list[SummaryTable]  # For the groupings of the first pass.
    kept: SpooledPart | None


@dataclass(frozen=True)
class RowVerdicts:
    """Where a rule with a verdict for each row is true, and where it is false."""

    rule: Rule
    holds: Mask
    fails: Mask


def contribution_of(program: Program, part: Part) -> Contribution | None:
    if not program.dataset_rules:
        return None
    labelled, batch = len(part.variables) > len(program.inputs), part.batch
    plan = plan_of(program, labelled)
    frame = ColumnEvaluator().frame(batch.size, {v: batch.columns[v.name] for v in part.variables})
    summaries = [summarise(g, frame) for g in plan.groupings if g.in_pass == FIRST_PASS]
    kept = None
    if plan.kept is not None and batch.size:
        columns = {v.name: batch.columns[v.name] for v in plan.kept if v in part.variables}
        ids = part.ids.detached() if part.ids and plan.is_per_row else None
        kept = SpooledPart(batch.size, columns, part.place, ids, part.immutable)
    return Contribution(batch.size, labelled, summaries, kept)


def fails_rows(program: Program, labelled: bool) -> bool:
    """Whether a row may fail for what other rows hold, which is known only at the end."""
    rules = plan_of(program, labelled).rules if program.dataset_rules else []
    return any(each.per_row and each.written.kind != "warning" for each in rules)


class DatasetValidator:
    """Use it in a `with`. Add each part's contribution in order, and then ask for the report."""

    def __init__(self, program: Program) -> None:
        self._program, self._size = program, 0
        self._plan: DatasetPlan | None = None
        self._totals: dict[Grouping, RunningSummary] = {}
        self._spool = Spool()
        self.broken: list[RowVerdicts] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def add(self, contribution: Contribution | None) -> None:
        if contribution is None:
            return
        if self._plan is None:
            self._plan = plan_of(self._program, contribution.labelled)
            self._totals = {
                g: RunningSummary(g) for g in self._plan.groupings if g.in_pass == FIRST_PASS
            }
        self._size += contribution.size
        for total, summary in zip(self._totals.values(), contribution.summaries, strict=True):
            total.add(summary)
        if contribution.kept is not None:
            self._spool.add(contribution.kept)

    def add_to(self, report: Report) -> Report:
        """The report on the row rules, with those about the data set added."""
        if (plan := self._plan) is None:
            return report
        passes = _Passes(plan, self._spool, self._size)
        passes.summarise(self._totals)
        judged = passes.judge_rows()
        for planned in plan.rules:
            rule = planned.written
            if planned.per_row:
                tally, broken = judged[planned]
                report = with_dataset_rule(report, rule.name, tally, broken.holds)
                self.broken += [broken] * (rule.kind != "warning")
            else:
                report = with_dataset_rule(report, rule.name, passes.judge_whole(planned))
        return replace(report, skipped=report.skipped + tuple(rule.name for rule in plan.skipped))


class _Passes:
    """The passes after the first. What they have found is bound in a frame of one row."""

    def __init__(self, plan: DatasetPlan, spool: Spool, size: int) -> None:
        self._plan, self._spool, self._size = plan, spool, size
        self._by_row: dict[Variable, Column] = {}  # Columns as long as the data.
        self._steps: Counter[Rule] = Counter()
        self._rule: Rule | None = None
        rules = tuple(each.rewritten for each in plan.rules)
        evaluator = ColumnEvaluator(replace(plan.program, rules=rules, warnings=()))
        self._refuse_long_ranges()
        self._known = evaluator.frame(1, {plan.rows.size: Column.of(INT, [size])})
        self._known.on_steps = self._count
        parts = list(spool) if plan.whole_columns else []
        for variable, column in plan.whole_columns.items():
            cells = stacked(variable.type, [part.columns[variable.name] for part in parts])
            self._bind({column: cells})

    def _bind(self, sequences: Mapping[Variable, Column]) -> None:
        self._known = self._known.bind(
            {
                variable: Column(variable.type, Ragged.packed(np.array([len(items)]), items))
                for variable, items in sequences.items()
            }
        )

    def _refuse_long_ranges(self) -> None:
        """Past the limit a range is unknown, which would hide the reason."""
        if self._size <= MAX_RANGE:
            return
        plan = self._plan
        roots = [(each.written, each.rewritten.condition) for each in plan.rules]
        roots += [(each.rule, node) for each in plan.groupings for node in (each.counts, each.term)]
        for rule, root in roots:
            if any(isinstance(n, Range) and plan.rows.size in n.free for n in walk([root])):
                raise _too_costly(rule, f"loops over more than {MAX_RANGE:,} rows in memory")

    def _count(self, steps: int) -> None:
        if (rule := self._rule) is not None:
            self._steps[rule] += steps
            if self._steps[rule] > (most := MAX_STEPS + _STEPS_PER_ROW * self._size):
                raise _too_costly(rule, f"takes more than {most:,} steps on {self._size:,} rows")

    def _frames(self) -> Iterator[tuple[SpooledPart, slice, Frame]]:
        plan, start = self._plan, 0
        most = max((back for _, back in plan.earlier), default=0)
        before = {variable: [None] * most for variable, _ in plan.earlier}
        for part in self._spool:
            rows = slice(start, start + part.size)
            columns = {v: part.columns[v.name] for v in plan.kept or () if v.name in part.columns}
            for (variable, back), cell in plan.earlier.items():
                first = Column.of(variable.type, before[variable][-back:])
                columns[cell] = stacked(cell.type, [first, columns[variable]]).take(
                    slice(part.size)
                )
            for variable, cells in before.items():
                before[variable] = [*cells, *columns[variable].take(slice(-most, None))][-most:]
            columns |= {variable: column.take(rows) for variable, column in self._by_row.items()}
            columns[plan.rows.position] = Column(INT, np.arange(start, rows.stop))
            self._rule = None
            yield part, rows, self._known.bind(columns)
            start = rows.stop

    def summarise(self, totals: dict[Grouping, RunningSummary]) -> None:
        """Make the passes that summaries and keys need. `totals` are those of the first."""
        plan = self._plan
        finders = {key: DuplicateFinder(key, self._size) for key in plan.keys}
        for number in range(FIRST_PASS, plan.passes + 1):
            hashed = [key for key in finders if key.in_pass == number]
            hashed_before = [key for key in finders if key.in_pass == number - 1]
            if number > FIRST_PASS:
                totals = {g: RunningSummary(g) for g in plan.groupings if g.in_pass == number}
                compared = [key for key in hashed_before if finders[key].collisions().any()]
                for _, rows, frame in self._frames() if totals or hashed or compared else ():
                    for grouping, total in totals.items():
                        self._rule = grouping.rule
                        total.add(summarise(grouping, frame))
                    for key in (*hashed, *compared):
                        self._rule = key.rule
                        (finders[key].hash if key in hashed else finders[key].compare)(frame, rows)
            self._by_row |= {key.is_unique: finders.pop(key).is_unique() for key in hashed_before}
            for grouping, total in totals.items():
                summary = total.summary()
                positions = Column(INT, np.arange(len(summary[-1])))
                columns = zip(grouping.columns, summary, strict=True)
                self._bind({grouping.positions: positions, **dict(columns)})

    def judge_rows(self) -> dict[PlannedRule, tuple[RuleTally, RowVerdicts]]:
        rules = [planned for planned in self._plan.rules if planned.per_row]
        totals = {each: RuleTally.of(each.written) for each in rules}
        masks = {
            each: RowVerdicts(each.written, *np.zeros((2, self._size), bool)) for each in rules
        }
        for part, rows, frame in self._frames() if rules else ():
            for planned, broken in masks.items():
                self._rule, condition = planned.written, planned.rewritten.condition
                holds, fails = frame.holds(condition), frame.fails(condition)
                broken.holds[rows], broken.fails[rows] = holds, fails
                so_far = totals[planned]
                own = tallies.of_rows(self._plan, planned, part, frame, holds, fails, so_far)
                totals[planned] = so_far.followed_by(own, rows.start)
        return {each: (totals[each], masks[each]) for each in rules}

    def judge_whole(self, planned: PlannedRule) -> RuleTally:
        self._rule = planned.written
        return tallies.of_whole(planned, self._known.bind({}))  # Its parent remembers values.


def _too_costly(rule: Rule, what: str) -> UnsupportedError:
    return UnsupportedError(
        f"the data set rule {named(rule.name)} {what}; let each loop over `rows` meet the other "
        "rows only through `==`, as in `where r.key == key`, or use `previous`"
    )
