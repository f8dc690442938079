"""Evaluate every rule on every row of a data set, and count what happens."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from reqlang.core.explain import involved
from reqlang.core.oracle import Oracle
from reqlang.data.columns import Mask
from reqlang.evaluate.columns import Frame
from reqlang.language.program import Rule
from reqlang.report.parts import Part, read_parts
from reqlang.report.report import Report
from reqlang.report.tally import MAX_EXAMPLES, BadCell, CellTally, Example, RuleTally, Verdict


def validate(oracle: Oracle, data: object) -> Report:
    """The report on a file, a list of files taken as one data set, or anything that X may be."""
    reports = (_validate_part(oracle, part) for part in read_parts(oracle.program, data))
    return reduce(Report.followed_by, reports)


def _validate_part(oracle: Oracle, part: Part) -> Report:
    program, batch = oracle.program, part.batch
    absent = [variable for variable in program.outputs if variable not in part.variables]
    skipped = [rule for rule in program.rules if not rule.condition.free.isdisjoint(absent)]
    tallies = {rule: RuleTally("assumption", rule.message) for rule in program.assumptions}
    tallies |= {rule: RuleTally("rule", rule.message) for rule in program.rules}
    for rule in skipped:
        del tallies[rule]

    passed = np.ones(batch.size, dtype=bool)
    for bad in batch.bad.values():
        passed &= ~bad
    for start in range(0, batch.size, oracle.columns.block_rows):
        rows = slice(start, min(start + oracle.columns.block_rows, batch.size))
        columns = {each: batch.columns[each.name].take(rows) for each in part.variables}
        block = _Block(part, start, oracle.columns.frame(rows.stop - start, columns), passed[rows])
        tallies = {rule: block.judge(rule, so_far) for rule, so_far in tallies.items()}
        oracle.queries.add(oracle=block.frame.size)

    return Report(
        passed,
        {rule.name: tally for rule, tally in tallies.items()},
        {name: _bad_cells(part, name) for name in batch.bad},
        tuple(rule.name for rule in skipped),
        tuple(variable.name for variable in absent),
    )


@dataclass(frozen=True)
class _Block:
    """Consecutive rows of a part."""

    part: Part
    start: int
    frame: Frame
    passed: Mask  # A view of the part's answers.

    def judge(self, rule: Rule, so_far: RuleTally) -> RuleTally:
        """Add these rows to a rule's tally, and strike those that it excludes from `passed`."""
        holds = self.frame.holds(rule.condition)
        passed = int(np.count_nonzero(holds))
        failed = 0
        examples: list[Example] = []
        if passed < self.frame.size:
            fails = self.frame.fails(rule.condition)
            failed = int(np.count_nonzero(fails))
            allowed = holds if so_far.kind == "rule" else ~fails  # Unknown assumptions allow.
            np.logical_and(self.passed, allowed, out=self.passed)
            if failed and so_far.failed < MAX_EXAMPLES:
                examples += self._examples(rule, "failed", fails)
            if passed + failed < self.frame.size and so_far.unknown < MAX_EXAMPLES:
                examples += self._examples(rule, "unknown", ~(holds | fails))
        unknown = self.frame.size - passed - failed
        here = RuleTally(so_far.kind, rule.message, passed, failed, unknown, tuple(examples))
        return so_far.followed_by(here)

    def _examples(self, rule: Rule, verdict: Verdict, mask: Mask) -> Iterator[Example]:
        columns = self.part.batch.columns
        for row in _first_rows(mask, self.start):
            values = {each: columns[each.name][row] for each in rule.condition.free}
            yield Example(row, self.part.place(row), verdict, involved(rule, values))


def _bad_cells(part: Part, name: str) -> CellTally:
    bad = part.batch.bad[name]
    cells = (
        BadCell(row, part.place(row), part.batch.problem(name, row)) for row in _first_rows(bad)
    )
    return CellTally(int(np.count_nonzero(bad)), tuple(cells))


def _first_rows(mask: Mask, start: int = 0) -> list[int]:
    return [start + int(row) for row in np.flatnonzero(mask)[:MAX_EXAMPLES]]
