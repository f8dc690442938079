"""Finds the rows for which no output is feasible, among those whose own output is not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Literal, TypeAlias

import numpy as np

from reqlang.core import conflicts, structured
from reqlang.core.blocks import Block, all_hold
from reqlang.core.enumeration import Tried
from reqlang.core.explain import involved
from reqlang.core.inquiry import Inquiry
from reqlang.core.oracle import Oracle
from reqlang.data.columns import Array, Column, Mask
from reqlang.data.labels import LabelSpace
from reqlang.errors import UnsupportedError
from reqlang.language.program import Variable
from reqlang.language.types import SeqType, SetType, Type, Value, has_any_length
from reqlang.search.goals import Minimum
from reqlang.validation.every_label import without_label
from reqlang.validation.patterns import group_rows
from reqlang.validation.tally import MAX_EXAMPLES, Conflict, DeadEnd, SearchTally, Solved

_ALL_TRIED = 128  # Up to this many labels are tried on every row.
_PROBES = 32  # Of more, so many are, spread evenly.
_FEW_CONDITIONS = 8

Finding: TypeAlias = tuple[Literal["feasible", "infeasible", "undecided"], Conflict]


@dataclass(frozen=True)
class Suspects:
    """Rows with valid inputs and no feasible output in hand. It shares no cell with the data."""

    rows: Array  # Their numbers in the part.
    inputs: Mapping[Variable, Column]
    outputs: Mapping[Variable, Column]
    broken: Callable[[int], Mask] | None  # Where a rule is not true of their own label.


def can_search(oracle: Oracle, labelled: bool) -> bool:
    outputs = oracle.program.outputs
    lengths_known = labelled or not any(has_any_length(output.type) for output in outputs)
    return bool(outputs) and lengths_known and not oracle.unalterable


def tries_every_label(oracle: Oracle) -> bool:
    return oracle.labels is not None and oracle.labels.size <= _ALL_TRIED and oracle.lists()


def search(
    oracle: Oracle,
    groups: Iterable[Callable[[], Suspects]],
    place: Callable[[int], str],
    allowance: int,
) -> SearchTally | None:
    """At most `allowance` rows get a search of their own. `None` if the engine takes none."""
    tally = SearchTally()
    memory: dict[tuple[object, ...], Finding] = {}
    try:
        for gather in groups:
            left = min(allowance - len(tally.solved), tally.allowance)
            tally = tally.followed_by(_Search(oracle, gather(), place, memory).run(left))
    except UnsupportedError:
        return None
    return tally


class _Search:
    def __init__(
        self,
        oracle: Oracle,
        suspects: Suspects,
        place: Callable[[int], str],
        memory: dict[tuple[object, ...], Finding],
    ) -> None:
        self.oracle, self.suspects, self.place, self.memory = oracle, suspects, place, memory
        self.block = Block(oracle, oracle.columns.frame(len(suspects.rows), suspects.inputs))
        program = oracle.program
        self.read = [v for v in program.inputs if any(v in r.condition.free for r in program.rules)]

    def run(self, allowance: int) -> SearchTally:
        oracle, rows = self.oracle, np.arange(self.block.size)
        space = oracle.labels
        if space is not None and tries_every_label(oracle):
            return self._every_label(space, rows)
        free = [own for v, own in self.suspects.outputs.items() if has_any_length(v.type)]
        for column in free:  # An invalid sequence has no length to search.
            if column.known is not None:
                rows = rows[column.known[rows]]
        if not free and allowance and (tally := self._by_case()) is not None:
            return tally
        if space is not None:
            rows = self._probe(space, rows)
        elif len(rows):
            rows = self._propose(rows)
        solved = []
        for at in rows[:allowance].tolist():
            outcome, conflict = self._solve(at)
            found = self._dead_end(at, conflict)
            solved.append(Solved(found.row, found.place, outcome, conflict, found.values))
            if outcome == "undecided":
                break
        return SearchTally(hard=len(rows), solved=tuple(solved))

    def _every_label(self, space: LabelSpace, rows: Array) -> SearchTally:
        names, tried = self.oracle.names, Tried.nothing(self.block, rows)
        if self.suspects.broken is not None:
            (own,) = self.suspects.outputs.values()
            tried.label[:] = space.positions(own)
            if own.known is not None:
                tried.label[~own.known] = -1
            for rule in range(len(names)):
                tried.holds[rule] = ~self.suspects.broken(rule)
        counts: Counter[Conflict] = Counter()
        first: list[tuple[int, Conflict]] = []
        for lost, needed in without_label(self.block, tried, space):
            for at, flags in zip(lost[:MAX_EXAMPLES].tolist(), needed.T, strict=False):
                first.append((at, tuple(compress(names, flags))))
            samples, groups = group_rows(needed[needed.any(axis=1)], len(lost))
            for flags, count in zip(needed.T[samples], np.bincount(groups).tolist(), strict=True):
                counts[tuple(compress(names, flags))] += count
        return self._tally(counts, first)

    def _by_case(self) -> SearchTally | None:
        """Where the rules see x only through a few conditions, one search serves all rows alike."""
        split, frame = self.oracle.searcher.knowns.split, self.block.frame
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
        return SearchTally(counts, tuple(self._dead_end(*f) for f in sorted(first)[:MAX_EXAMPLES]))

    def _probe(self, space: LabelSpace, rows: Array) -> Array:
        """The rows for which none of a few labels is feasible."""
        (output,) = self.oracle.program.outputs
        last = min(space.size - 1, 2**62)
        for position in sorted({last * step // (_PROBES - 1) for step in range(_PROBES)}):
            if len(rows):
                label = space.column(np.full(len(rows), position))
                holds = self.block.ask(self.block.select(rows), {output: label}, rows)
                rows = rows[~all_hold(holds, len(rows))]
        return rows

    def _propose(self, rows: Array) -> Array:
        """The rows for which a search in vectors finds nothing feasible."""
        block, outputs = self.block, self.oracle.program.outputs
        same = np.zeros(block.size, dtype=np.intp)
        starts = [
            self.suspects.outputs[output]
            if has_any_length(output.type)
            else Column.of(output.type, [_zero(output.type)]).take(same)
            for output in outputs
        ]
        finite = self.oracle.searcher.is_finite()
        found = structured.proposals(block, rows, starts, None, finite, self._x)
        if not found:
            return rows
        proposed, columns = structured.gathered(found)
        y = dict(zip(outputs, columns, strict=True))
        feasible = all_hold(block.ask(block.frame.bind({}, proposed), y, proposed), len(proposed))
        settled = np.zeros(block.size, dtype=bool)
        settled[proposed[feasible]] = True
        return rows[~settled[rows]]

    def _solve(self, at: int) -> Finding:
        oracle = self.oracle
        lengths = tuple(
            len(self.suspects.outputs[v][at]) if v.type.length is None else v.type.length
            for v in oracle.program.outputs
            if isinstance(v.type, SeqType)
        )
        key = (lengths, *(self.suspects.inputs[v][at] for v in self.read))
        if key not in self.memory:
            self.memory[key] = _alone(oracle, self._x(at), lengths)
        return self.memory[key]

    def _x(self, at: int) -> list[Value]:
        return [self.suspects.inputs[v][at] for v in self.oracle.program.inputs]

    def _dead_end(self, at: int, conflict: Conflict) -> DeadEnd:
        program, row = self.oracle.program, int(self.suspects.rows[at])
        x = {v: self.suspects.inputs[v][at] for v in self.read}
        shown: dict[str, str] = {}
        for rule in program.rules:
            if rule.name in conflict:
                shown |= involved(rule, x)
        values = {v.name: shown[v.name] for v in self.read if v.name in shown}
        return DeadEnd(row, self.place(row), conflict, values)


def _alone(oracle: Oracle, x: list[Value], lengths: tuple[int, ...]) -> Finding:
    if oracle.lists():
        repair = Inquiry(oracle, x).repair(Minimum())
        return ("infeasible" if repair.y is None else "feasible"), repair.conflict
    rules, question = oracle.program.rules, oracle.searcher.about(x, lengths)
    try:
        possible = question.satisfiable(rules)
        if possible is not False:
            return ("feasible" if possible else "undecided"), ()
        needed = conflicts.from_solver(rules, question.satisfiable)
        return "infeasible", tuple(rule.name for rule in needed)
    finally:
        oracle.queries.add(solver=question.solver_calls)


def _zero(kind: Type) -> Value:
    if isinstance(kind, SeqType):
        return (0,) * (kind.length or 0)
    return frozenset() if isinstance(kind, SetType) else 0
