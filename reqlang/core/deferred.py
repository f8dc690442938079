"""`verify_batch` that fetches scores only for the rows that need repair.

The first verdicts are remembered, so a row still costs at most K queries.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from reqlang.core import batch, functions
from reqlang.core.batch_results import BatchResult
from reqlang.core.blocks import Block, blocks
from reqlang.core.offers import Offer
from reqlang.core.oracle import FunctionOracle, Oracle, Verdicts, Y
from reqlang.core.pairs import Pairs
from reqlang.core.publishing import publish
from reqlang.data.columns import Array, Column, Mask
from reqlang.data.editing import beyond_ranges
from reqlang.data.frames import records
from reqlang.language.program import Variable

# Given the rows that need repair: scores for the whole batch, of which only those rows are read.
Fetch: TypeAlias = Callable[[Array], Offer]


def verify_batch(
    judge: Oracle | FunctionOracle, X: object, answers: object, fetch: Fetch
) -> BatchResult:
    if isinstance(judge, FunctionOracle):
        remembering, numbered = _Remembering(judge), list(enumerate(records(X)))
        rows = np.flatnonzero(~functions.check_batch(remembering, numbered, answers))
        offer = fetch(rows) if len(rows) else None
        return functions.verify_batch(remembering, numbered, answers, offer, False)

    pairs = Pairs.read(judge, X, answers)
    broken = np.zeros(pairs.inputs.size, dtype=bool)
    firsts = []
    for block in blocks(judge, pairs.inputs):
        feasible, holds = block.ask_where(pairs.askable(block), pairs.y(block))
        broken[block.rows] = block.valid & ~feasible
        firsts.append((feasible, holds, block.queries))
    scores = None
    if broken.any():
        scores = batch.read_scores(judge, fetch(np.flatnonzero(broken)), len(broken))
    run = batch.Run(pairs, beyond_ranges(pairs.outputs, judge.answers.fields), scores, False)
    for block, first in zip(blocks(judge, pairs.inputs), firsts, strict=True):
        run.settle(_Asked(block, *first))
    return publish(pairs, run.answers, run.repairs, run.ledger)


class _Asked(Block):
    """A block whose model's answers have been judged."""

    def __init__(self, block: Block, feasible: Mask, holds: list[Mask], queries: Array) -> None:
        super().__init__(block.oracle, block.frame, block.rows.start)
        self.valid, self.queries = block.valid, queries
        self._verdicts = feasible, holds

    def ask_where(self, chosen: Mask, y: Mapping[Variable, Column]) -> tuple[Mask, list[Mask]]:
        return self._verdicts


class _Remembering(FunctionOracle):
    """Takes each x with its row's number, and calls the function once for a pair."""

    def __init__(self, judge: FunctionOracle) -> None:
        super().__init__(judge.function, judge.space.members)
        self.queries = judge.queries
        self._known: dict[tuple[int, Y], Verdicts] = {}

    def ask(self, x: Any, y: Y) -> Verdicts:
        row, own = x
        if (row, y) not in self._known:
            self._known[row, y] = super().ask(own, y)
        return self._known[row, y]
