"""One label, in vectors: asks about the other labels, and never about a pair twice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from reqlang.core import conflicts
from reqlang.core.blocks import Block, all_hold
from reqlang.data.columns import Array, Mask
from reqlang.data.labels import LabelSpace
from reqlang.errors import UnsupportedError

FEW = 32  # Up to this many labels are tried in order of merit. More are all asked at once.
MAX_LISTED = 20_000_000
_MANY = 4096  # From this many on, the top sixtieth or so by score are asked about first.
_CELLS = 1 << 25  # Verdicts held at a time.


class Tried(NamedTuple):
    """What is known already, for some rows of a block."""

    rows: Array
    label: Array  # The position that was asked about, or -1.
    holds: Mask  # (rule, row), for that label.

    @classmethod
    def nothing(cls, block: Block, rows: Array) -> Tried:
        holds = np.zeros((len(block.oracle.names), len(rows)), dtype=bool)
        return cls(rows, np.full(len(rows), -1), holds)

    def take(self, part: slice | Array) -> Tried:
        return Tried(self.rows[part], self.label[part], self.holds[:, part])


class Merit(NamedTuple):
    """Orders the labels of each row of a block: by score, by distance, or as declared."""

    scores: Array | None = None
    centre: Array | None = None

    def of(self, rows: Array, size: int) -> Array | None:
        if self.scores is not None:
            return self.scores if len(rows) == len(self.scores) else self.scores[rows]
        if self.centre is not None:
            closeness: Array = -np.abs(np.arange(size) - self.centre[rows, None])
            return closeness
        return None


def listable(space: LabelSpace | None, what: str) -> LabelSpace:
    if space is None:
        raise UnsupportedError(
            f"{what} needs one output that is an enum, a bool, a row or an int with both bounds"
        )
    if space.size > MAX_LISTED:
        raise UnsupportedError(
            f"{what} would list {space.size:,} labels, and the limit is {MAX_LISTED:,}"
        )
    return space


def best_labels(block: Block, tried: Tried, merit: Merit) -> Iterator[tuple[Array, Array, Mask]]:
    """For parts of the rows: those rows, each one's best feasible label or -1, and conflicts.

    The conflicts are (rule, row), for the rows with no label.
    """
    space = listable(block.oracle.labels, "enumeration")
    for part in _parts(block, tried, space):
        scores = merit.of(part.rows, space.size)
        if space.size >= _MANY and scores is not None:
            for at in range(len(scores)):
                yield _top_first(block, part.take(slice(at, at + 1)), space, scores[at])
            continue
        if space.size <= FEW:
            holds, best = _in_order(block, part, space, scores)
        else:
            holds = _ask_all(block, part, space)
            best = highest_feasible(np.asarray(holds.all(axis=0)), scores)
        yield part.rows, best, conflicts.from_verdicts(holds[:, best < 0])


def verdicts(block: Block, tried: Tried) -> Iterator[tuple[Array, Mask]]:
    """For parts of the rows: those rows, and where each rule holds, as (rule, row, label)."""
    space = listable(block.oracle.labels, "enumeration")
    for part in _parts(block, tried, space):
        yield part.rows, _ask_all(block, part, space)


def _parts(block: Block, tried: Tried, space: LabelSpace) -> Iterator[Tried]:
    """Small enough for memory, and with a label tried in every row or in none."""
    step = max(1, _CELLS // (max(space.size, 1) * (len(block.oracle.names) + 8)))
    asked = tried.label >= 0
    mixed = asked.any() and not asked.all()
    for group in [tried.take(asked), tried.take(~asked)] if mixed else [tried]:
        for start in range(0, len(group.rows), step):
            yield group.take(slice(start, start + step))


def _table(tried: Tried, space: LabelSpace) -> Mask:
    holds = np.zeros((*tried.holds.shape, space.size), dtype=bool)
    if tried.label[0] >= 0:
        holds[:, np.arange(len(tried.rows)), tried.label] = tried.holds
    return holds


def _record(holds: Mask, rows: Array | int, labels: Array | slice, found: Sequence[Mask]) -> None:
    for table, verdict in zip(holds, found, strict=True):
        table[rows, labels] = verdict


def _ask_all(block: Block, tried: Tried, space: LabelSpace) -> Mask:
    (output,) = block.oracle.program.outputs
    holds = _table(tried, space)
    if len(tried.rows) < space.size:
        for at, skip in enumerate(tried.label.tolist()):
            row = tried.rows[at : at + 1]
            frame = block.select(row)
            for start, stop in ((0, skip), (skip + 1, space.size)):
                if start < stop:
                    found = block.ask(frame, {output: space.run(start, stop)}, row)
                    _record(holds, at, slice(start, stop), found)
        return holds
    frame, everyone = block.select(tried.rows), np.arange(len(tried.rows))
    skips = tried.label[0] >= 0
    for turn in range(space.size - skips):
        labels = turn + (tried.label <= turn) if skips else np.full(len(everyone), turn)
        _record(
            holds, everyone, labels, block.ask(frame, {output: space.column(labels)}, tried.rows)
        )
    return holds


def _in_order(
    block: Block, tried: Tried, space: LabelSpace, scores: Array | None
) -> tuple[Mask, Array]:
    (output,) = block.oracle.program.outputs
    count = len(tried.rows)
    order = np.broadcast_to(np.arange(space.size), (count, space.size))
    if scores is not None and space.size - (tried.label[0] >= 0) > 1:
        # Sorting the reversed row upwards leaves ties in declared order, and negates nothing.
        order = space.size - 1 - np.argsort(scores[:, ::-1], axis=1, kind="stable")[:, ::-1]
    order = order[order != tried.label[:, None]].reshape(count, -1)
    holds, best, pending = _table(tried, space), np.full(count, -1), np.arange(count)
    for turn in order.T:
        labels, rows = turn[pending], tried.rows[pending]
        found = block.ask(block.select(rows), {output: space.column(labels)}, rows)
        _record(holds, pending, labels, found)
        feasible = np.all(found, axis=0) if found else np.ones(len(rows), dtype=bool)
        best[pending[feasible]] = labels[feasible]
        pending = pending[~feasible]
        if not len(pending):
            break
    return holds, best


def _top_first(
    block: Block, tried: Tried, space: LabelSpace, scores: Array
) -> tuple[Array, Array, Mask]:
    """For one row. If a label at or above some bar is feasible, none below the bar matters."""
    (output,) = block.oracle.program.outputs
    bar = np.partition(scores[:: space.size // 512], -8)[-8]
    frame = block.select(tried.rows)
    objections = [tried.holds] if tried.label[0] >= 0 else []
    for side in (np.greater_equal, np.less):
        labels = np.flatnonzero(side(scores, bar))
        labels = labels[labels != tried.label[0]]
        if len(labels):
            found = block.ask(frame, {output: space.column(labels)}, tried.rows)
            feasible = labels[all_hold(found, len(labels))]
            if len(feasible):
                return tried.rows, feasible[[scores[feasible].argmax()]], tried.holds[:, :0]
            objections.append(np.array(found))
    return tried.rows, np.array([-1]), conflicts.from_verdicts(np.hstack(objections)[:, None])


def highest_feasible(feasible: Mask, scores: Array | None) -> Array:
    first = np.where(feasible.any(axis=1), feasible.argmax(axis=1), -1)
    if scores is None:
        return first
    lowest = -np.inf if scores.dtype.kind == "f" else np.iinfo(scores.dtype).min
    best = np.where(feasible, scores, lowest).argmax(axis=1)
    # An infeasible label wins only a tie at the lowest score, which the first feasible one shares.
    return np.where(feasible[np.arange(len(best)), best], best, first)
