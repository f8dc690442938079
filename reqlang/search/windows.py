"""Rules that only look at a sequence's neighbours, as one automaton for every length.

A state is the last few items. The evaluator fills in the moves, from all the short sequences.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from reqlang.data.columns import Array, Column, Mask, Ragged
from reqlang.data.labels import LabelSpace
from reqlang.evaluate.columns import ColumnEvaluator
from reqlang.language.program import Program, Variable
from reqlang.language.types import SeqType
from reqlang.search.layout import Layout, item_space
from reqlang.search.reach import Clause, NotLocal, clauses
from reqlang_solvers.automaton import Automaton
from reqlang_solvers.diagram.layers import DEAD

_MOST_MOVES = 16_384  # Past this a diagram is quicker, since it merges states that are alike.
_LONGEST_WINDOW = 12
_MOST_TERMS = 50_000  # No timeout covers this work.


def window_automaton(program: Program, columns: Callable[[], ColumnEvaluator]) -> Automaton | None:
    """`None` unless the one output is a sequence, and the rules read only short windows of it."""
    output, *others = program.outputs
    space = item_space(output)
    if others or space is None or not isinstance(output.type, SeqType):
        return None
    if output.type.length is not None or not space.size:
        return None
    if sum(rule.condition.size for rule in program.rules) > _MOST_TERMS:
        return None
    try:
        parts = [clause for rule in program.rules for clause in clauses(rule.condition, output)]
    except NotLocal:
        return None
    after = max((part.after for part in parts), default=0)
    memory = max([1, *(max(part.before + after, part.head, part.tail) for part in parts)])
    if memory >= _LONGEST_WINDOW or space.size ** (memory + 1) > _MOST_MOVES:
        return None

    moves, accepts, last = [], [], []
    evaluator = columns()
    here, first = _Sequences(evaluator, output, space, 0), 0
    for length in range(memory + 1):
        onward = _Sequences(evaluator, output, space, length + 1)
        allowed = onward.hold(parts, [length - after], head=length + 1 == memory, tail=False)
        first += here.count * (length < memory)
        targets = first + np.arange(onward.count) % space.size**memory
        moves.append(np.where(allowed, targets, DEAD).reshape(here.count, space.size))
        accepts.append(here.hold(parts, range(length - after, length), length < memory, tail=True))
        last.append(np.arange(here.count) % space.size)
        here = onward
    return Automaton(*map(np.concatenate, (moves, accepts, last))).trimmed()


class _Sequences:
    """All those of one length, ascending."""

    def __init__(
        self, evaluator: ColumnEvaluator, output: Variable, space: LabelSpace, length: int
    ) -> None:
        self._output, self._space, self._length = output, space, length
        self.count: int = space.size**length
        powers = space.size ** np.arange(length)[::-1]
        self._values = np.arange(self.count)[:, None] // powers % space.size
        items = Ragged.packed(np.full(self.count, length), space.column(self._values.ravel()))
        self._frame = evaluator.frame(self.count, {output: Column(output.type, items)})

    def hold(self, parts: Sequence[Clause], places: Sequence[int], head: bool, tail: bool) -> Mask:
        """Where the loops hold at these places, and the clauses about the ends that are asked."""
        holds = np.ones(self.count, dtype=bool)
        for part in parts:
            if part.loop is None:
                if (head and part.head) or (tail and part.tail):
                    holds &= self._frame.holds(part.body)
                continue
            variable = part.loop.variable
            for place in places:
                if part.skipped[0] <= place < self._length - part.skipped[1]:
                    if part.loop.items is self._output:
                        value = self._space.column(self._values[:, place])
                    else:
                        value = Column.of(variable.type, [place])
                    holds &= self._frame.bind({variable: value}).holds(part.body)
        return holds


def best_paths(
    automaton: Automaton, layout: Layout, merits: Array | None, rows: int
) -> tuple[Array, Mask]:
    """The best values (positions, rows) under a layout's weights, and which rows have any."""
    [part] = layout.parts
    flat = np.zeros(layout.slots * rows) if merits is None else merits.T.ravel()
    starts, lengths = np.arange(rows) * layout.slots, np.full(rows, part.count)
    values, feasible = automaton.best(flat, starts, lengths, part.links is not None)
    return values.reshape(rows, part.count).T, feasible
