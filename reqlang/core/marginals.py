"""A model's distribution over outputs, conditioned on the rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from reqlang.core.blocks import blocks
from reqlang.core.offers import Offer
from reqlang.core.oracle import Oracle
from reqlang.core.pairs import read_inputs
from reqlang.core.scoring import Scores
from reqlang.core.structured import shapes
from reqlang.data.columns import Array, Mask
from reqlang.data.frames import Batch
from reqlang.errors import UnsupportedError
from reqlang.language.types import SeqType, SetType, Value
from reqlang.search.layout import Layout
from reqlang_solvers.diagram import Diagram, TooLarge
from reqlang_solvers.diagram.sums import NumPy, Sums
from reqlang_solvers.solver import GaveUp

_CELLS = 1 << 22


class Group(NamedTuple):
    """Rows of a batch that share a diagram."""

    rows: Array
    layout: Layout
    diagram: Diagram
    given: Array | None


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
    oracle: Oracle,
    inputs: Batch,
    lengths: Sequence[Array],
    chained: tuple[int, ...],
    chosen: Mask | None = None,
    in_order: bool = False,
) -> Iterator[Group]:
    """The chosen rows whose x is valid."""

    def x(start: int, row: int) -> list[Value]:
        return [inputs.columns[v.name][start + row] for v in oracle.program.inputs]

    searcher = oracle.in_order if in_order else oracle.searcher
    searcher.is_finite(scored=True)
    for block in blocks(oracle, inputs):
        start = block.rows.start
        rows = np.flatnonzero(block.valid if chosen is None else block.valid & chosen[block.rows])
        own = [each[block.rows] for each in lengths]
        for layout, part in shapes(oracle, rows, own, chained, _CELLS):
            found = searcher.every_diagram(layout, block.frame, partial(x, start), part)
            for some, diagram, given in found:
                yield Group(start + some, layout, diagram, given)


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


def marginals(oracle: Oracle, X: object, offer: Offer) -> list[Array]:
    """`by_output` for every row. Padding, and a row with no feasible y, hold zeros."""
    inputs = None if X is None else read_inputs(oracle, X)
    size = None if inputs is None else inputs.size
    scores = Scores(oracle.program.outputs, offer, size, batch=True)
    inputs = inputs or read_inputs(oracle, X, scores.size)
    longest = oracle.searcher.layout(tuple(int(it.max(initial=0)) for it in scores.lengths), ())
    values = sum(part.count * part.size for part in longest.parts)
    found = [np.array(it) for it in by_output(longest, np.zeros((values, inputs.size)))]
    with needing_diagrams():
        for rows, layout, diagram, given in groups(oracle, inputs, scores.lengths, scores.chained):
            sums = Sums(diagram, layout.slots, NumPy())
            step = max(_CELLS // 4 // max(sums.edges, 1), 1)
            for start in range(0, len(rows), step):
                part = slice(start, start + step)
                facts = None if given is None else given[:, part]
                own = sums.marginals(scores.logits(layout, rows[part]), facts)
                for table, block in zip(found, by_output(layout, own), strict=True):
                    table[rows[part], : block.shape[1]] = block
    return found
