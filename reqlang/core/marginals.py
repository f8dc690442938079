"""A model's distribution over outputs, conditioned on the rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from reqlang.data.batches import Batch
from reqlang.data.columns import Array, Mask
from reqlang.engines.diagram import DiagramEngine, InOrderDiagrams
from reqlang.engines.problem import Problem
from reqlang.errors import UnsupportedError
from reqlang.language.types import SeqType, SetType
from reqlang.scores.layout import Layout
from reqlang.scores.reading import ScoreArguments
from reqlang.scores.weights import same_lengths
from reqlang_solvers.diagram import Diagram, TooLarge
from reqlang_solvers.diagram.sums import NumPy, Sums
from reqlang_solvers.solver import GaveUp

_WEIGHTS_AT_A_TIME = 1 << 22


class DiagramRows(NamedTuple):
    """Rows of a batch that share a diagram."""

    rows: Array
    layout: Layout
    diagram: Diagram
    evidence: Array | None  # (evidence, rows)


@contextmanager
def needing_diagrams() -> Iterator[None]:
    try:
        yield
    except (TooLarge, GaveUp):
        raise UnsupportedError(
            "these rules are too large for a decision diagram, which exact probabilities need; "
            "train without them, and repair the answers with `verify_batch`"
        ) from None


def groups(
    problem: Problem,
    inputs: Batch,
    lengths: Sequence[Array],
    chained: tuple[int, ...],
    chosen: Mask | None = None,
    in_order: bool = False,
) -> Iterator[DiagramRows]:
    """The chosen rows whose x is valid, in groups that share a diagram."""
    problem.scores.check_size("scores")
    engine = problem.engine_of(InOrderDiagrams if in_order else DiagramEngine)
    for block in problem.rule_file().blocks(inputs):
        start = block.rows.start
        rows = np.flatnonzero(block.valid if chosen is None else block.valid & chosen[block.rows])
        for own, places in same_lengths([each[start + rows] for each in lengths], len(rows)):
            layout = problem.layout(own, chained)
            step = max(1, _WEIGHTS_AT_A_TIME // max(layout.slots, 1))
            for first in range(0, len(places), step):
                part = rows[places[first : first + step]]
                for some, diagram, evidence in engine.diagrams(layout, block, part):
                    yield DiagramRows(
                        start + some, layout, diagram, None if evidence is None else evidence.T
                    )


def by_output(layout: Layout, marginals: Any) -> list[Any]:
    """(rows, K) for a label or a set's members, and (rows, L, K) for a sequence."""
    found, start, rows = [], 0, marginals.shape[1]
    for part in layout.parts:
        stop = start + part.count * part.size
        own, start = marginals[start:stop].T.reshape(rows, part.count, part.size), stop
        if isinstance(part.type, SetType):
            own = own[:, :, 1]
        found.append(own if isinstance(part.type, SetType | SeqType) else own[:, 0])
    return found


def marginals(problem: Problem, X: object, arguments: ScoreArguments) -> list[Array]:
    """`by_output` for every row. Padding, and a row with no feasible y, hold zeros."""
    rules = problem.rule_file()
    inputs = None if X is None else rules.read_inputs(X)
    scores = problem.scores.batch(arguments, None if inputs is None else inputs.size)
    inputs = inputs or rules.read_inputs(X, scores.size)
    longest = problem.layout(tuple(int(it.max(initial=0)) for it in scores.lengths), ())
    values = sum(part.count * part.size for part in longest.parts)
    found = [np.array(it) for it in by_output(longest, np.zeros((values, inputs.size)))]
    with needing_diagrams():
        for rows, layout, diagram, evidence in groups(
            problem, inputs, scores.lengths, scores.chained
        ):
            sums = Sums(diagram, layout.slots, NumPy())
            step = max(_WEIGHTS_AT_A_TIME // 4 // max(sums.edges, 1), 1)
            for start in range(0, len(rows), step):
                part = slice(start, start + step)
                facts = None if evidence is None else evidence[:, part]
                own = sums.marginals(
                    scores.logits(rows[part]).values.reshape(len(rows[part]), -1).T, facts
                )
                for table, block in zip(found, by_output(layout, own), strict=True):
                    table[rows[part], : block.shape[1]] = block
    return found
