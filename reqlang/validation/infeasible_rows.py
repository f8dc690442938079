"""Finds the rows for which no output is feasible, among those whose own output is not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Literal, TypeAlias

import numpy as np

from reqlang.core import search
from reqlang.data.columns import Array, Column, Mask
from reqlang.data.labels import LabelSpace
from reqlang.engines.engine import Proposal, Rows
from reqlang.engines.labels import LabelEngine, Tried, first_feasible
from reqlang.engines.problem import Instance, Problem, Task
from reqlang.errors import UnsupportedError
from reqlang.evaluate.constraint import all_hold
from reqlang.evaluate.explanations import involved
from reqlang.evaluate.rule_file import RuleBlock
from reqlang.language.program import Variable
from reqlang.language.types import SeqType, SetType, Type, Value, has_any_length
from reqlang.validation.tally import MAX_EXAMPLES, Conflict, InfeasibleRow, SearchTally, Solved
from reqlang_solvers.solver import Budget

_ALL_TRIED = 128  # Up to this many labels are tried on every row.
_PROBES = 32  # With more labels, this many are tried first, evenly spread.
_FEW_CONDITIONS = 8  # On x. Up to this many, rows are grouped by their truth values.

_Outcome: TypeAlias = tuple[Literal["feasible", "infeasible", "undecided"], Conflict]


@dataclass(frozen=True)
class RowsToSearch:
    """A copy of the rows whose inputs are valid, and whose own output is absent or infeasible."""

    rows: Array  # Their numbers in the part.
    inputs: Mapping[Variable, Column]
    outputs: Mapping[Variable, Column]
    broken: Callable[[int], Mask] | None  # Where a rule is not true of their own label.


def can_search(problem: Problem, labelled: bool) -> bool:
    outputs = problem.constraint.outputs
    lengths_known = labelled or not any(has_any_length(output.type) for output in outputs)
    return bool(outputs) and lengths_known and not problem.fixed and not problem.is_nested


def tries_every_label(problem: Problem) -> bool:
    space = problem.constraint.labels
    few = space is not None and space.size <= _ALL_TRIED
    return few and problem.engine_of(LabelEngine).accepts("minimum")


def find(
    problem: Problem,
    groups: Iterable[Callable[[], RowsToSearch]],
    place: Callable[[int], str],
    searches_left: int,
) -> SearchTally | None:
    """At most `searches_left` rows are searched singly. `None` if no engine can search."""
    tally = SearchTally()
    cache: dict[tuple[object, ...], _Outcome] = {}
    try:
        for gather in groups:
            left = min(searches_left - len(tally.solved), tally.searches_left)
            tally = tally.followed_by(_RowSearch(problem, gather(), place, cache).run(left))
    except UnsupportedError:
        return None
    return tally


class _RowSearch:
    def __init__(
        self,
        problem: Problem,
        pending: RowsToSearch,
        place: Callable[[int], str],
        cache: dict[tuple[object, ...], _Outcome],
    ) -> None:
        self.problem, self.pending, self.place, self.cache = problem, pending, place, cache
        self.block = RuleBlock(problem.rule_file(), pending.inputs, len(pending.rows))
        self.program = program = problem.rule_file().program
        self.read = [v for v in program.inputs if any(v in r.condition.free for r in program.rules)]

    def run(self, searches_left: int) -> SearchTally:
        problem, rows = self.problem, np.arange(self.block.size)
        space = problem.constraint.labels
        if space is not None and tries_every_label(problem):
            return self._every_label(space, rows)
        free = [own for v, own in self.pending.outputs.items() if has_any_length(v.type)]
        for column in free:  # An invalid sequence has no length to search.
            if column.known is not None:
                rows = rows[column.known[rows]]
        if not free and searches_left and (tally := self._by_case()) is not None:
            return tally
        if space is not None:
            rows = self._probe(space, rows)
        elif len(rows):
            rows = self._propose(rows)
        solved = []
        for at in rows[:searches_left].tolist():
            outcome, conflict = self._solve(at)
            found = self._example(at, conflict)
            solved.append(Solved(found.row, found.place, outcome, conflict, found.values))
            if outcome == "undecided":
                break
        return SearchTally(hard=len(rows), solved=tuple(solved))

    def _every_label(self, space: LabelSpace, rows: Array) -> SearchTally:
        names, tried = self.problem.constraint.names, Tried.nothing(self.block, rows)
        if self.pending.broken is not None:
            (own,) = self.pending.outputs.values()
            tried.label[:] = space.positions(own)
            if own.known is not None:
                tried.label[~own.known] = -1
            for rule in range(len(names)):
                tried.holds[rule] = ~self.pending.broken(rule)
        counts: Counter[Conflict] = Counter()
        first: list[tuple[int, Conflict]] = []
        for _, part in tried.parts(space):
            best, needed = first_feasible(self.block, part, space)
            infeasible = part.rows[best < 0]
            for at, flags in zip(infeasible[:MAX_EXAMPLES].tolist(), needed.T, strict=False):
                first.append((at, tuple(compress(names, flags))))
            samples, groups = group_rows(needed[needed.any(axis=1)], len(infeasible))
            for flags, count in zip(needed.T[samples], np.bincount(groups).tolist(), strict=True):
                counts[tuple(compress(names, flags))] += count
        return self._tally(counts, first)

    def _by_case(self) -> SearchTally | None:
        """Where the rules see x only through a few conditions, one search serves all rows alike."""
        split, frame = self.problem.input_parts.split, self.block.frame
        fixed = all(node.free.issubset(self.read) for node in split.conditions)
        if split.parameters or split.sets or not fixed or len(split.conditions) > _FEW_CONDITIONS:
            return None
        cases = np.zeros(frame.size, dtype=np.uint16)
        for node in split.conditions:  # Each is true, false or unknown.
            cases = 3 * cases + frame.holds(node) + 2 * frame.fails(node).astype(np.uint16)
        counts: Counter[Conflict] = Counter()
        first: list[tuple[int, Conflict]] = []
        for case in np.flatnonzero(np.bincount(cases)).tolist():
            rows = np.flatnonzero(cases == case)
            outcome, conflict = self._solve(int(rows[0]))
            if outcome == "undecided":
                return None
            if outcome == "infeasible":
                counts[conflict] += len(rows)
                first += [(at, conflict) for at in rows[:MAX_EXAMPLES].tolist()]
        return self._tally(counts, first)

    def _tally(self, counts: Counter[Conflict], first: list[tuple[int, Conflict]]) -> SearchTally:
        return SearchTally(counts, tuple(self._example(*f) for f in sorted(first)[:MAX_EXAMPLES]))

    def _probe(self, space: LabelSpace, rows: Array) -> Array:
        """The rows for which none of a few labels is feasible."""
        last = min(space.size - 1, 2**62)
        for position in sorted({last * step // (_PROBES - 1) for step in range(_PROBES)}):
            if len(rows):
                label = space.column(np.full(len(rows), position))
                holds = self.block.ask(rows, [label])
                rows = rows[~all_hold(holds, len(rows))]
        return rows

    def _propose(self, rows: Array) -> Array:
        """The rows for which the engines that take many rows at once find nothing feasible."""
        same = np.zeros(len(rows), dtype=np.intp)
        starts = [
            self.pending.outputs[output].take(rows)
            if has_any_length(output.type)
            else Column.of(output.type, [_zero(output.type)]).take(same)
            for output in self.program.outputs
        ]
        task: Task = "minimum" if self.problem.is_finite("minimum") else "nearest"
        left = np.ones(len(rows), dtype=bool)
        for found in search.repair_rows(
            self.problem, Rows(self.block, rows, task, Budget(self.problem.timeout), starts)
        ):
            left[found.places] = False
        return rows[left]

    def _solve(self, at: int) -> _Outcome:
        lengths = tuple(
            len(self.pending.outputs[v][at]) if v.type.length is None else v.type.length
            for v in self.program.outputs
            if isinstance(v.type, SeqType)
        )
        key = (lengths, *(self.pending.inputs[v][at] for v in self.read))
        if key not in self.cache:
            self.cache[key] = _search_one(self.problem, self.block.x(at), lengths)
        return self.cache[key]

    def _example(self, at: int, conflict: Conflict) -> InfeasibleRow:
        program, row = self.program, int(self.pending.rows[at])
        x = {v: own[at] for v, own in self.pending.inputs.items() if v.owner or v in self.read}
        shown: dict[str, str] = {}
        for rule in program.rules:
            if rule.name in conflict:
                shown |= involved(rule, x)
        values = {v.name: shown[v.name] for v in self.read if v.name in shown}
        return InfeasibleRow(row, self.place(row), conflict, values)


def _search_one(problem: Problem, x: list[Value], lengths: tuple[int, ...]) -> _Outcome:
    instance = Instance(problem, x, lengths)
    if problem.engine_of(LabelEngine).accepts("minimum"):
        repair = search.repair(instance, None)
        return ("infeasible" if repair.y is None else "feasible"), repair.conflict
    possible = search.satisfiable(instance, problem.program.rules)
    if possible is not False:
        return ("feasible" if possible else "undecided"), ()
    return "infeasible", search.infeasible(instance, Proposal(None)).conflict


def _zero(kind: Type) -> Value:
    if isinstance(kind, SeqType):
        return (0,) * (kind.length or 0)
    return frozenset() if isinstance(kind, SetType) else 0


def group_rows(flags: Iterable[Mask], size: int) -> tuple[Array, Array]:
    """Group the rows that agree on every flag. Returns one row of each, and each row's group."""
    keys = np.zeros(size, dtype=np.int64)
    for step, flag in enumerate(flags, 1):
        keys = 2 * keys + flag
        if step % 32 == 0:  # Numbered afresh, before they overflow.
            keys = np.unique(keys, return_inverse=True)[1]
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    return first, groups
