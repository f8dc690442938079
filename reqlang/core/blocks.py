"""Oracle queries in vectors: a block of rows, asked about many y at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import numpy as np

from reqlang.core.oracle import Oracle
from reqlang.data.columns import Array, Column, Mask, Rows
from reqlang.data.frames import Batch
from reqlang.evaluate.columns import Frame
from reqlang.language.program import Variable
from reqlang.language.types import Value


class Block:
    """Some rows of X. Rows are numbered from the block's start."""

    def __init__(self, oracle: Oracle, frame: Frame, start: int = 0) -> None:
        self.oracle = oracle
        self.frame = frame
        self.size = frame.size
        self.rows = slice(start, start + frame.size)
        self.valid = np.ones(frame.size, dtype=bool)
        self.queries = np.zeros(frame.size, dtype=np.int32)
        self.solver_calls = 0  # Those that served several rows.

    @classmethod
    def of_one(cls, oracle: Oracle, x: Sequence[Value]) -> Block:
        pairs = zip(oracle.program.inputs, x, strict=True)
        return cls(oracle, oracle.columns.frame(1, {v: Column.of(v.type, [c]) for v, c in pairs}))

    def select(self, rows: Array) -> Frame:
        return self.frame if len(rows) == self.size else self.frame.bind({}, rows)

    def ask(self, frame: Frame, y: Mapping[Variable, Column], rows: Rows) -> list[Mask]:
        """Where each rule holds. `frame` is of `rows`, or of one row that meets many y."""
        pairs = frame.bind(y)
        self.queries[rows] += pairs.size if frame.size == 1 else 1
        self.oracle.queries.add(pairs.size)
        return [pairs.holds(rule.condition) for rule in self.oracle.program.rules]

    def ask_where(self, chosen: Mask, y: Mapping[Variable, Column]) -> tuple[Mask, list[Mask]]:
        """c(x, y), and each rule's verdict. A row that is not chosen fails, but breaks no rule."""
        if chosen.all():
            holds = self.ask(self.frame, y, slice(None))
            return all_hold(holds, self.size), holds
        rows = np.flatnonzero(chosen)
        spread = np.ones((len(self.oracle.names), self.size), dtype=bool)
        if len(rows):
            parts = {variable: column.take(rows) for variable, column in y.items()}
            for rule, part in enumerate(self.ask(self.select(rows), parts, rows)):
                spread[rule, rows] = part
        return chosen & spread.all(axis=0), list(spread)


def blocks(oracle: Oracle, inputs: Batch) -> Iterator[Block]:
    step = oracle.columns.block_rows
    for start in range(0, inputs.size, step):
        rows = slice(start, min(start + step, inputs.size))
        columns = {v: inputs.columns[v.name].take(rows) for v in oracle.program.inputs}
        block = Block(oracle, oracle.columns.frame(rows.stop - start, columns), start)
        for bad in inputs.bad.values():
            block.valid &= ~bad[rows]
        for assumption in oracle.program.assumptions:
            block.valid &= ~block.frame.fails(assumption.condition)
        yield block


def all_hold(holds: Sequence[Mask], size: int) -> Mask:
    return reduce(np.logical_and, holds) if holds else np.ones(size, dtype=bool)
