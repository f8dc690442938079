"""Evaluates every rule on every row of one part of the data, and counts what happens."""

from __future__ import annotations

import datetime
import numbers
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, islice

import numpy as np

from reqlang.data.columns import Array, Column, Mask
from reqlang.data.values import MISSING
from reqlang.engines.problem import Problem
from reqlang.evaluate.causes import Cause
from reqlang.evaluate.explanations import INVALID, involved
from reqlang.language.program import Rule, Variable
from reqlang.language.shapes import declared_fields
from reqlang.validation import infeasible_rows
from reqlang.validation.infeasible_rows import RowsToSearch, group_rows
from reqlang.validation.parts import Part
from reqlang.validation.report import Report, by_first_row, kept_pairs
from reqlang.validation.tally import (
    MAX_EXAMPLES,
    MAX_PAIRED,
    MAX_SOLVED,
    BadCell,
    CellTally,
    Example,
    Ids,
    RuleTally,
    SearchTally,
    Verdict,
    identified,
)
from reqlang.wording import given
from reqlang_grammar import printable, quote_name

_FIRST_ROWS = 4096  # Examples, and a row that meets a premise, are looked for here first.

# For each block, the distinct lists of reasons, and which of them each failing row has.
Reasons = list[tuple[list[str], Array]]


def report_on(
    problem: Problem,
    part: Part,
    *,
    searches_left: int = MAX_SOLVED,
    reasons: Reasons | None = None,
    broken: Mapping[Rule, Mask] | None = None,
) -> Report:
    """The report on one part. Its search for rows with no feasible output runs on first use.

    `reasons`, if given, is filled in. So is each rule's mask in `broken`, which starts as all
    false, with the rows that break that rule.
    """
    rules = problem.rule_file()
    program, batch, step = rules.program, part.batch, rules.column_evaluator.block_rows
    absent = [variable for variable in program.outputs if variable not in part.variables]
    tallies = {rule: RuleTally.of(rule) for rule in program.row_rules}
    skipped = [rule for rule in tallies if not rule.condition.free.isdisjoint(absent)]
    for rule in skipped:
        del tallies[rule]

    passed = np.ones(batch.size, dtype=bool)
    for bad in batch.bad.values():
        passed &= ~bad
    others = passed.copy() if any(rule.tolerance for rule in tallies) else None
    labelled = bool(program.outputs) and not absent
    searched = infeasible_rows.can_search(problem, labelled)
    pairs: Counter[tuple[str, str]] = Counter()
    to_search: list[Callable[[], RowsToSearch]] = []
    for start in range(0, batch.size, step):
        rows = slice(start, min(start + step, batch.size))
        views = passed[rows], None if others is None else others[rows]
        block = _CountedBlock(
            problem, part, rows, *views, None if reasons is None else [], broken or {}
        )
        tallies = {rule: block.tally(rule, so_far) for rule, so_far in tallies.items()}
        rules.queries.add(oracle=block.frame.size)
        pairs.update(block.pairs())
        if reasons is not None:
            reasons.append(block.reasons())
        if searched:
            to_search += block.to_search(labelled)

    by_name = {rule.name: tally for rule, tally in tallies.items() if rule.kind != "warning"}
    search: SearchTally | Callable[[], SearchTally | None] | None = None
    if searched:
        search = partial(_search, problem, to_search, part.place, part.ids, searches_left)
        if part.ids and not part.immutable:  # The caller may change the ids before the search.
            search = search()
    return Report(
        passed,
        by_name,
        by_first_row({name: _bad_cells(part, name) for name in batch.bad}),
        tuple(rule.name for rule in skipped),
        tuple(field.name for field in declared_fields(absent)),
        labelled,
        kept_pairs(pairs, by_name),
        part.notes,
        search,
        {rule.name: tally for rule, tally in tallies.items() if rule.kind == "warning"},
        others,
    )


def _search(
    problem: Problem,
    to_search: list[Callable[[], RowsToSearch]],
    place: Callable[[int], str],
    ids: Ids | None,
    searches_left: int,
) -> SearchTally | None:
    found = infeasible_rows.find(problem, to_search, place, searches_left)
    return found and found.identified(ids)


@dataclass
class _CountedBlock:
    """Consecutive rows of a part."""

    problem: Problem
    part: Part
    rows: slice
    passed: Mask  # A view of the part's answers.
    passed_others: Mask | None  # The same without the rules that have a tolerance.
    reason_masks: list[tuple[str, Mask]] | None  # Each reason and where it applies, if wanted.
    broken: Mapping[Rule, Mask]  # As long as the part, for the rules that the caller asks about.
    not_true: dict[Rule, Array] = field(default_factory=dict)  # As packed bits.
    excluded: list[Mask] = field(default_factory=list)  # By a false assumption.

    def __post_init__(self) -> None:
        columns = self.part.batch.columns
        self.columns = {each: columns[each.name].take(self.rows) for each in self.part.variables}
        self.frame = self.problem.rule_file().column_evaluator.frame(len(self.passed), self.columns)

    def tally(self, rule: Rule, so_far: RuleTally) -> RuleTally:
        """Add these rows to a rule's tally, and clear `passed` where it excludes a row."""
        size, holds = self.frame.size, self.frame.holds(rule.condition)
        passed = int(np.count_nonzero(holds))
        failed = 0
        examples: list[Example] = []
        if passed < size:
            fails = self.frame.fails(rule.condition)
            failed = int(np.count_nonzero(fails))
            if rule in self.broken:
                self.broken[rule][self.rows] = fails if rule.kind == "assumption" else ~holds
            if rule.kind != "warning":
                self._exclude(rule, holds, fails)
            if failed and so_far.failed < MAX_EXAMPLES:
                examples += self._examples(rule, "failed", fails)
            if passed + failed < size and so_far.unknown < MAX_EXAMPLES:
                examples += self._examples(rule, "unknown", ~(holds | fails))
        applied = so_far.applied
        if applied is False:
            applied = failed > 0 or self._applies(rule)
        counts = passed, failed, size - passed - failed
        return so_far.followed_by(
            RuleTally(
                so_far.kind, rule.message, *counts, identified(examples, self.part.ids), applied
            )
        )

    def _exclude(self, rule: Rule, holds: Mask, fails: Mask) -> None:
        allowed = holds if rule.kind == "rule" else ~fails  # Unknown assumptions allow.
        self.passed &= allowed
        if self.passed_others is not None and rule.tolerance is None:
            self.passed_others &= allowed
        self.not_true[rule] = _packed_complement(holds)
        if rule.kind == "assumption":
            self.excluded.append(fails)
        if self.reason_masks is not None:
            self.reason_masks += reasons_against(rule, fails, allowed)

    def pairs(self) -> dict[tuple[str, str], int]:
        """For each two rules, the number of rows on which neither is true."""
        names = [rule.name for rule in islice(self.not_true, MAX_PAIRED)]
        bits = np.array(list(islice(self.not_true.values(), MAX_PAIRED)))
        counts: dict[tuple[str, str], int] = {}
        for at, name in enumerate(names[:-1]):
            both = np.bitwise_count(bits[at] & bits[at + 1 :]).sum(axis=1).tolist()
            counts |= {(name, other): n for other, n in zip(names[at + 1 :], both, strict=True)}
        return counts

    def reasons(self) -> tuple[list[str], Array]:
        bad, rows = self.part.batch.bad, np.flatnonzero(~self.passed)
        reason_masks = [(f"invalid {quote_name(name)}", bad[name][self.rows]) for name in bad]
        reason_masks += self.reason_masks or []
        samples, groups = group_rows((mask[rows] for _, mask in reason_masks), len(rows))
        texts = [text for text, _ in reason_masks]
        table = np.array([mask[rows[samples]] for _, mask in reason_masks]).T
        return ["; ".join(compress(texts, flags.tolist())) for flags in table], groups

    def to_search(self, labelled: bool) -> list[Callable[[], RowsToSearch]]:
        """A function that gathers the rows that may have no feasible output, if there are any."""
        if labelled and self.passed.all():
            return []
        program, bad = self.problem.rule_file().program, self.part.batch.bad
        chosen = ~self.passed if labelled else np.ones(self.frame.size, dtype=bool)
        for invalid in self.excluded + [
            bad[v.name][self.rows] for v in declared_fields(program.inputs) if v.name in bad
        ]:
            chosen &= ~invalid
        if not chosen.any():
            return []
        bits = None
        if labelled and infeasible_rows.tries_every_label(self.problem):
            bits = [self.not_true.get(rule) for rule in program.rules]
        gather = partial(_gathered, self.rows.start, chosen, self.columns, bits)
        if self.part.immutable:
            return [gather]
        copied = gather()  # The caller may change the data before the search.
        return [lambda: copied]

    def _applies(self, rule: Rule) -> bool:
        assert rule.premise is not None
        if self.frame.size > 4 * _FIRST_ROWS and not self.rows.start:
            first = {v: self.columns[v].take(slice(_FIRST_ROWS)) for v in rule.premise.free}
            if self.frame.evaluator.frame(_FIRST_ROWS, first).holds(rule.premise).any():
                return True
        return bool(self.frame.holds(rule.premise).any())

    def _examples(self, rule: Rule, verdict: Verdict, mask: Mask) -> Iterator[Example]:
        batch = self.part.batch
        for at in first_rows(mask):
            needed = (each for each in self.columns if each.owner or each in rule.reads)
            values = {each: self.columns[each][at] for each in needed}
            row = self.rows.start + at
            invalid = {
                name: _shown(batch.cell(name, row))
                for name, bad in batch.bad.items()
                if bad[row] and batch.problem(name, row) != MISSING
            }
            cause, read = Cause.of(rule, values), involved(rule, values, invalid)
            said = [str(cause) * cause.is_hidden, cause.message if rule.template else ""]
            blame = printable(": ".join(filter(None, said)))
            yield Example(row, self.part.place(row), verdict, read, blame)


def reasons_against(rule: Rule, fails: Mask, allowed: Mask) -> list[tuple[str, Mask]]:
    """Each reason that a rule gives some row, and where it applies."""
    name = quote_name(rule.name)
    both = ((name, fails), (f"{name} is unknown", ~(allowed | fails)))
    return [(reason, mask) for reason, mask in both if mask.any()]


def _shown(cell: object) -> str:
    """An invalid cell, which the rules took for missing."""
    short = isinstance(cell, str | numbers.Number | datetime.date)
    return f"{given(cell)} (invalid)" if short else INVALID


def _gathered(
    start: int, chosen: Mask, columns: dict[Variable, Column], bits: list[Array | None] | None
) -> RowsToSearch:
    rows = np.flatnonzero(chosen)
    return RowsToSearch(
        start + rows,
        {v: column.take(rows) for v, column in columns.items() if v.role == "input"},
        {v: column.take(rows) for v, column in columns.items() if v.role == "output"},
        None if bits is None else partial(_unpacked, bits, rows),
    )


def _packed_complement(mask: Mask) -> Array:
    words = np.zeros(-(-len(mask) // 64), dtype=np.uint64)
    packed = ~np.packbits(mask)
    packed[-1] &= 0xFF << (-len(mask) % 8) & 0xFF  # The padding is no row.
    words.view(np.uint8)[: len(packed)] = packed
    return words


def _unpacked(rules: list[Array | None], rows: Array, rule: int) -> Mask:
    words = rules[rule]
    if words is None:
        return np.zeros(len(rows), dtype=bool)
    return np.unpackbits(words.view(np.uint8)).view(bool)[rows]


def _bad_cells(part: Part, name: str) -> CellTally:
    bad = part.batch.bad[name]
    cells = (
        BadCell(row, part.place(row), part.batch.problem(name, row)) for row in first_rows(bad)
    )
    return CellTally(int(np.count_nonzero(bad)), identified(tuple(cells), part.ids))


def first_rows(mask: Mask) -> list[int]:
    """The first few true rows, for examples."""
    rows = np.flatnonzero(mask[:_FIRST_ROWS])
    if len(rows) < MAX_EXAMPLES:
        rows = np.flatnonzero(mask)
    return [int(row) for row in rows[:MAX_EXAMPLES]]
