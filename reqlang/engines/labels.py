"""One label: the evaluator is asked about the others, and never about a pair twice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from reqlang.data.columns import Array, Mask
from reqlang.data.labels import LabelSpace
from reqlang.engines import conflicts
from reqlang.engines.engine import Engine, Proposal, Proposals, Rows
from reqlang.engines.problem import Goal, Instance, Task
from reqlang.evaluate.constraint import Block, Holds, Y, all_hold, of_rows
from reqlang.evaluate.rule_file import RuleBlock
from reqlang.scores.layout import listable
from reqlang.scores.weights import Highest

_FEW = 32  # Up to this many labels are tried best first. More are all asked about at once.
_MANY = 4096  # From this many on, the top sixtieth or so by score are asked about first.
_QUICK_TO_LIST = 65_536  # Past this many ints, a solver is quicker than evaluating them all.
_CELLS = 1 << 25  # Verdicts held at a time.


class Tried(NamedTuple):
    """Some rows of a block, with what is known about them already."""

    rows: Array
    label: Array  # The position that was asked about, or -1.
    holds: Mask  # (rule, row), for that label.

    @classmethod
    def nothing(cls, block: Block, rows: Array) -> Tried:
        holds = np.zeros((len(block.constraint.names), len(rows)), dtype=bool)
        return cls(rows, np.full(len(rows), -1), holds)

    def take(self, part: slice | Array) -> Tried:
        return Tried(self.rows[part], self.label[part], self.holds[:, part])

    def parts(self, space: LabelSpace) -> Iterator[tuple[Array, Tried]]:
        """Each with its places: small enough for memory, and tried in every row or in none."""
        step = max(1, _CELLS // (max(space.size, 1) * (len(self.holds) + 8)))
        asked = self.label >= 0
        for group in (np.flatnonzero(asked), np.flatnonzero(~asked)):
            for start in range(0, len(group), step):
                places = group[start : start + step]
                yield places, self if len(places) == len(asked) else self.take(places)


class LabelEngine(Engine):
    def accepts(self, task: Task) -> bool:
        space = self.problem.constraint.labels
        if space is None or self.problem.engine != "auto":
            return space is not None and self.problem.engine == "enumerate"
        return task == "highest" or not space.is_number or space.size <= _QUICK_TO_LIST

    def propose(self, instance: Instance, goal: Goal) -> Proposal:
        constraint = self.problem.constraint
        space = constraint.labels
        assert space is not None
        if space.size > _FEW and constraint.vectorised:
            return self._propose_in_vectors(instance, goal)
        order: Sequence[int] = range(space.size)
        if isinstance(goal, Highest):
            order = sorted(order, key=goal.weights.__getitem__, reverse=True)
        elif goal is not None and space.is_number:
            order = sorted(order, key=lambda position: abs(space.first + position - goal.y[0]))
        for position in order:
            if all(instance.verdicts(y := (space.value(position),))):
                return Proposal(y)
        holds = np.array(list(instance.known.values()), dtype=bool)
        holds = holds.reshape(space.size, len(constraint.names))
        return self._infeasible(conflicts.from_verdicts(holds.T[:, None, :]))

    def propose_rows(self, rows: Rows) -> Iterator[Proposals]:
        space = self._space
        positions = space.positions(rows.answers[0])
        tried = Tried.nothing(rows.block, rows.index)
        if rows.asked is not None:
            tried.label[rows.asked] = positions[rows.asked]
            tried = tried._replace(holds=of_rows(rows.holds, rows.index))
        for places, part in tried.parts(space):
            scores = None
            if rows.task == "highest":
                assert isinstance(rows.scores, np.ndarray)
                scores = rows.scores if len(places) == len(rows) else rows.scores[places]
            elif rows.task == "nearest":
                scores = closeness(space, positions[places])
            best, needed = _best(rows.block, part, space, scores)
            found = best >= 0
            labels = [space.column(best[found])]
            yield Proposals(places[found], labels, places[~found], needed, evaluated=True)

    def count(self, instance: Instance) -> int:
        return len(self._feasible(instance, self._space.size))

    def ascending(self, instance: Instance, limit: int) -> list[Y]:
        return [(self._space.value(position),) for position in self._feasible(instance, limit)]

    @property
    def _space(self) -> LabelSpace:
        return listable(self.problem.constraint.labels, 'the engine "enumerate"')

    def _feasible(self, instance: Instance, limit: int) -> list[int]:
        space = self._space
        if space.size <= _FEW or not self.problem.constraint.vectorised:
            found = (at for at in range(space.size) if all(instance.verdicts((space.value(at),))))
            return list(islice(found, limit))
        block, tried = self._block(instance)
        positions = np.flatnonzero(feasible_labels(block, tried, space))[:limit]
        instance.queries += int(block.queries[0])
        for position in positions.tolist():
            instance.known[space.value(position),] = ()  # No rule objects.
        return list(positions.tolist())

    def _propose_in_vectors(self, instance: Instance, goal: Goal) -> Proposal:
        space, scores = self._space, None
        if isinstance(goal, Highest):
            scores = np.asarray(goal.weights)[None]
        elif goal is not None:
            centre = min(max(goal.y[0] - space.first, 0), space.size - 1)
            scores = closeness(space, np.array([centre]))
        block, tried = self._block(instance)
        (best,), needed = _best(block, tried, space, scores)
        instance.queries += int(block.queries[0])
        if best < 0:
            return self._infeasible(needed)
        instance.known[y := (space.value(int(best)),)] = ()
        return Proposal(y)

    def _block(self, instance: Instance) -> tuple[Block, Tried]:
        block = RuleBlock.of_one(self.problem.rule_file(), instance.x)
        tried = Tried.nothing(block, np.arange(1))
        for (value,), verdicts in instance.known.items():  # The model's answer, at most.
            tried.label[0] = value - self._space.first
            tried.holds[:, 0] = np.array(verdicts, dtype=bool)
        return block, tried

    def _infeasible(self, needed: Mask) -> Proposal:
        return Proposal(None, conflict=tuple(compress(self.problem.constraint.names, needed[:, 0])))


def closeness(space: LabelSpace, positions: Array) -> Array | None:
    """Scores that favour the numbers near these. Any other label is as far as the next."""
    if not space.is_number:
        return None
    scores: Array = -np.abs(np.arange(space.size) - positions[:, None])
    return scores


def highest_feasible(feasible: Mask, scores: Array | None) -> Array:
    """The best label that each row of a mask allows, or -1."""
    first = np.where(feasible.any(axis=1), feasible.argmax(axis=1), -1)
    if scores is None:
        return first
    lowest = -np.inf if scores.dtype.kind == "f" else np.iinfo(scores.dtype).min
    best = np.where(feasible, scores, lowest).argmax(axis=1)
    # An infeasible label wins only a tie at the lowest score, which the first feasible one shares.
    return np.where(feasible[np.arange(len(best)), best], best, first)


def feasible_labels(block: Block, tried: Tried, space: LabelSpace) -> Mask:
    """c(x, k), as (row, label)."""
    table = np.empty((len(tried.rows), space.size), dtype=bool)
    for places, part in tried.parts(space):
        table[places] = _ask_all(block, part, space).all(axis=0)
    return table


def first_feasible(
    block: Block, tried: Tried, space: LabelSpace, scores: Array | None = None
) -> tuple[Array, Mask]:
    """Ask about one label after another, best first, until each row has a feasible one.

    Returns each row's label or -1, and the conflicts of the rows with none, as (rule, row).
    """
    count, skips = len(tried.rows), bool(tried.label[0] >= 0)
    order = None
    if scores is not None and space.size - skips > 1:
        # Sorting the reversed row upwards leaves ties in declared order, and negates nothing.
        order = space.size - 1 - np.argsort(scores[:, ::-1], axis=1, kind="stable")[:, ::-1]
        order = order[order != tried.label[:, None]].reshape(count, -1)
    best, pending, turns = np.full(count, -1), np.arange(count), []
    for turn in range(space.size - skips):
        if order is not None:
            labels = order[pending, turn]
        else:
            labels = turn + ((tried.label[pending] <= turn) & skips)
        found = block.ask(tried.rows[pending], [space.column(labels)])
        feasible = all_hold(found, len(pending))
        best[pending[feasible]] = labels[feasible]
        turns.append((pending, found))
        if not len(pending := pending[~feasible]):
            return best, tried.holds[:, :0]
    # Only the rows with no label need all their verdicts.
    by_label = [(found, np.flatnonzero(best[asked] < 0)) for asked, found in turns]
    if skips:
        by_label.append((tried.holds, pending))
    return best, conflicts.from_labels([_in_one_array(*own) for own in by_label])


def _in_one_array(holds: Holds, rows: Array) -> tuple[Mask, Array]:
    """Verdicts that include these rows, and the rows' places in them."""
    if isinstance(holds, np.ndarray) and holds.flags.f_contiguous:  # Each row's lie together.
        return holds, rows
    return of_rows(holds, rows), np.arange(len(rows))


def _best(
    block: Block, tried: Tried, space: LabelSpace, scores: Array | None
) -> tuple[Array, Mask]:
    """As `first_feasible`, by whichever way of asking is quickest."""
    if space.size <= _FEW or not block.constraint.vectorised:
        return first_feasible(block, tried, space, scores)
    if space.size >= _MANY and scores is not None:
        each = [
            _top_first(block, tried.take(slice(at, at + 1)), space, own)
            for at, own in enumerate(scores)
        ]
        return np.array([best for best, _ in each]), np.hstack([needed for _, needed in each])
    holds = _ask_all(block, tried, space)
    best = highest_feasible(np.asarray(holds.all(axis=0)), scores)
    return best, conflicts.from_verdicts(holds[:, best < 0])


def _ask_all(block: Block, tried: Tried, space: LabelSpace) -> Mask:
    """Where each rule holds, as (rule, row, label)."""
    holds = np.zeros((*tried.holds.shape, space.size), dtype=bool)
    everyone, skips = np.arange(len(tried.rows)), tried.label[0] >= 0
    if skips:
        holds[:, everyone, tried.label] = tried.holds

    def record(rows: Array | int, labels: Array | slice, found: Holds) -> None:
        for table, verdicts in zip(holds, found, strict=True):
            table[rows, labels] = verdicts

    if len(tried.rows) < space.size:  # One row meets runs of labels.
        for at, skip in enumerate(tried.label.tolist()):
            row = tried.rows[at : at + 1]
            for start, stop in ((0, skip), (skip + 1, space.size)):
                if start < stop:
                    record(at, slice(start, stop), block.ask(row, [space.run(start, stop)]))
        return holds
    for turn in range(space.size - skips):
        labels = turn + ((tried.label <= turn) & skips)
        record(everyone, labels, block.ask(tried.rows, [space.column(labels)]))
    return holds


def _top_first(block: Block, tried: Tried, space: LabelSpace, scores: Array) -> tuple[int, Mask]:
    """For one row. If a label at or above some bar is feasible, none below the bar matters."""
    bar = np.partition(scores[:: space.size // 512], -8)[-8]
    broken = [tried.holds] if tried.label[0] >= 0 else []
    for side in (np.greater_equal, np.less):
        labels = np.flatnonzero(side(scores, bar))
        labels = labels[labels != tried.label[0]]
        if len(labels):
            found = block.ask(tried.rows, [space.column(labels)])
            feasible = labels[all_hold(found, len(labels))]
            if len(feasible):
                return int(feasible[scores[feasible].argmax()]), tried.holds[:, :0]
            broken.append(np.array(found))
    return -1, conflicts.from_verdicts(np.hstack(broken)[:, None])
