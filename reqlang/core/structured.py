"""Sets, sequences and several outputs in a batch: rows of one shape are searched together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from reqlang.core.blocks import Block
from reqlang.core.oracle import Oracle
from reqlang.core.scoring import Scores
from reqlang.data.batches import Batch
from reqlang.data.columns import Array, Column, Ragged
from reqlang.data.editing import joined, replace_rows
from reqlang.errors import DataError
from reqlang.language.types import SeqType, Value
from reqlang.search import weights
from reqlang.search.layout import Layout, item_space
from reqlang.search.windows import best_paths
from reqlang.wording import counted
from reqlang_solvers.automaton import Automaton
from reqlang_solvers.solver import Budget

Found: TypeAlias = tuple[Array, list[Column]]  # Some rows, and a column for each output.
_Weighed: TypeAlias = tuple[Layout, Array, Array | None]

_CACHED_CELLS = 1 << 17  # Weights at a time: so many stay in the cache,
_HELD_CELLS = 1 << 22  # and so many repay a sweep of a large diagram.


def highest(oracle: Oracle, scores: Scores) -> Batch:
    """The model's answers: the outputs with the highest score, whatever the rules."""
    oracle.searcher.is_finite(scored=True)
    outputs = oracle.program.outputs
    plain = scores.plain_winners()
    rows = np.arange(scores.size) if plain is None else plain[2]
    found = [
        (part, layout.decode(weights.highest(layout, scores.weights(layout, _run(part)))))
        for layout, part in shapes(oracle, rows, scores.lengths, scores.chained, _CACHED_CELLS)
    ]
    columns = [Column.of(output.type, []) for output in outputs]
    if plain is not None:
        space = item_space(outputs[0])
        assert space is not None
        winners = Column(outputs[0].type, Ragged.packed(plain[1], space.column(plain[0])))
        columns = [replace_rows(winners, [(part, column) for part, (column,) in found])]
    elif found:
        rows, columns = gathered(found)
        if scores.lengths:
            columns = [column.take(np.argsort(rows)) for column in columns]
    return Batch.of({output.name: column for output, column in zip(outputs, columns, strict=True)})


def check_lengths(oracle: Oracle, answers: Batch, scores: Scores) -> None:
    columns = [
        answers.columns[o.name] for o in oracle.program.outputs if isinstance(o.type, SeqType)
    ]
    for column, own, scored in zip(columns, _lengths(columns), scores.lengths, strict=True):
        differ = (own != scored) & (True if column.known is None else column.known)
        if differ.any():
            row = int(differ.argmax())
            raise DataError(
                f"row {row} of `Y` has {counted(int(own[row]), 'position')}, "
                f"but its scores have {scored[row]:,}"
            )


def proposals(
    block: Block,
    rows: Array,
    answers: list[Column],
    scores: Scores | None,
    minimum: bool,
    x: Callable[[int], Sequence[Value]],
) -> list[Found]:
    """A proposal for those rows of a block that can be searched in vectors."""
    oracle, searcher = block.oracle, block.oracle.searcher
    if oracle.unalterable or not oracle.program.outputs:
        return []
    if not searcher.is_finite(scored=scores is not None):
        if minimum or searcher.one_label:
            return []
        budget = Budget()
        y = [column.take(rows) for column in answers]
        solved, columns = searcher.numeric.nearest_rows(block.select(rows), y, budget)
        oracle.queries.add(solver=budget.calls)
        block.solver_calls += budget.calls
        return [(rows[solved], columns)] if len(solved) else []
    if not searcher.draws_diagrams or searcher.one_label:
        return []

    lengths = _lengths(answers) if scores is None else [own[block.rows] for own in scores.lengths]
    chained = () if scores is None or minimum else scores.chained

    def weighed(cells: int) -> Iterator[_Weighed]:
        for layout, part in shapes(oracle, rows, lengths, chained, cells):
            merits = None
            if scores is not None and not minimum:
                merits = _weights(scores, layout, block.rows.start + part)
            elif not minimum:
                y = [column.take(part) for column in answers]
                merits = weights.near(layout, layout.encode(y, len(part)))
            yield layout, part, merits

    if searcher.automaton is not None:
        found = list(_walk(searcher.automaton, weighed(_CACHED_CELLS)))
    else:
        found = [
            (solved, layout.decode(values))
            for layout, part, merits in weighed(_HELD_CELLS)
            for solved, values in searcher.best_rows(layout, block.frame, x, part, merits)
        ]
    return [(solved, columns) for solved, columns in found if len(solved)]


def _walk(automaton: Automaton, parts: Iterator[_Weighed]) -> Iterator[Found]:
    for layout, part, merits in parts:
        values, feasible = best_paths(automaton, layout, merits, len(part))
        yield part[feasible], layout.decode(values[:, feasible])


def gathered(found: Sequence[Found]) -> Found:
    columns = zip(*(columns for _, columns in found), strict=True)
    return np.concatenate([rows for rows, _ in found]), [joined(parts) for parts in columns]


def _weights(scores: Scores, layout: Layout, rows: Array) -> Array:
    step = max(1, _CACHED_CELLS // max(layout.slots, 1))
    if len(rows) <= step:
        return scores.weights(layout, rows)
    merits = np.empty((layout.slots, len(rows)))
    for start in range(0, len(rows), step):
        merits[:, start : start + step] = scores.weights(layout, rows[start : start + step])
    return merits


def _lengths(columns: Sequence[Column]) -> list[Array]:
    sequences = (column.values for column in columns if isinstance(column.type, SeqType))
    return [values.lengths for values in sequences if isinstance(values, Ragged)]


def _run(rows: Array) -> slice | Array:
    """Ascending rows, as a slice if they are consecutive."""
    first, last = int(rows[0]), int(rows[-1])
    return slice(first, last + 1) if last - first + 1 == len(rows) else rows


def shapes(
    oracle: Oracle, rows: Array, lengths: Sequence[Array], chained: tuple[int, ...], cells: int
) -> Iterator[tuple[Layout, Array]]:
    """The rows in groups whose sequences have the same lengths, and whose weights fit `cells`."""
    groups = [rows] if len(rows) else []
    if lengths and len(rows):
        keys = np.array([own[rows] for own in lengths])
        order = np.lexsort(keys)
        groups = np.split(rows[order], np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1)
    for group in groups:
        layout = oracle.searcher.layout(tuple(int(own[group[0]]) for own in lengths), chained)
        step = max(1, cells // max(layout.slots, 1))
        for start in range(0, len(group), step):
            yield layout, group[start : start + step]
