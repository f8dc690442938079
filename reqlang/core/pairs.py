"""A batch's x and y, read together, and the questions that repair nothing."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reqlang.core import enumeration
from reqlang.core.blocks import Block, blocks
from reqlang.core.enumeration import Tried
from reqlang.core.oracle import Oracle
from reqlang.core.results import Sample
from reqlang.data.columns import Column, Mask
from reqlang.data.frames import Batch, read_batch
from reqlang.data.outputs import read_outputs
from reqlang.errors import DataError
from reqlang.language.program import Variable
from reqlang.language.types import Value
from reqlang.wording import counted, named


@dataclass(frozen=True, eq=False)
class Pairs:
    oracle: Oracle
    inputs: Batch
    outputs: Batch

    @classmethod
    def read(cls, oracle: Oracle, X: object, Y: object) -> Pairs:
        if Y is None or not oracle.program.outputs:
            if oracle.program.outputs:
                raise DataError("`Y` is needed, since the rules declare an output")
            inputs = read_inputs(oracle, X)
            return cls(oracle, inputs, read_batch(None, (), size=inputs.size))
        outputs = read_outputs(list(Y) if isinstance(Y, Iterator) else Y, oracle.answers.fields)
        inputs = read_inputs(oracle, X, outputs.size)
        if inputs.size != outputs.size:
            raise DataError(f"X has {counted(inputs.size, 'row')}, but Y has {outputs.size:,}")
        return cls(oracle, inputs, outputs)

    def x(self, row: int) -> list[Value]:
        return [self.inputs.columns[v.name][row] for v in self.oracle.program.inputs]

    def values(self, outputs: Batch, row: int) -> tuple[Value, ...] | None:
        """One row of some outputs, or `None` if it is malformed."""
        y = tuple(outputs.columns[v.name][row] for v in self.oracle.program.outputs)
        return None if any(part is None for part in y) else y

    def y(self, block: Block) -> dict[Variable, Column]:
        columns = self.outputs.columns
        return {v: columns[v.name].take(block.rows) for v in self.oracle.program.outputs}

    def askable(self, block: Block) -> Mask:
        """The rows whose x and y both fit their declarations."""
        return block.valid & good_rows(self.outputs, block.rows)

    def feasible(self) -> Mask:
        feasible = np.zeros(self.inputs.size, dtype=bool)
        for block in blocks(self.oracle, self.inputs):
            feasible[block.rows], _ = block.ask_where(self.askable(block), self.y(block))
        return feasible


def good_rows(batch: Batch, rows: slice) -> Mask:
    good = np.ones(rows.stop - rows.start, dtype=bool)
    for bad in batch.bad.values():
        good &= ~bad[rows]
    return good


def warn_all_invalid(name: str, rows: int, cause: str) -> None:
    """One row alone may just be a bad one."""
    if rows > 1:
        message = f"{named(name)} is invalid in every row, so no row counts. Row 0: {cause}"
        warnings.warn(message, UserWarning, stacklevel=2)


def warn_of_mistyped(*batches: Batch) -> None:
    for batch in batches:
        for name, bad in batch.bad.items():
            if batch.size and bad.all():
                warn_all_invalid(name, batch.size, batch.problem(name, 0))


def read_inputs(oracle: Oracle, X: object, size: int | None = None) -> Batch:
    """`size` is the number of rows, for rules with no inputs."""
    return read_batch(X, oracle.inputs.fields, size=size, lenient=True)


def check_batch(oracle: Oracle, X: object, Y: object) -> Mask:
    return Pairs.read(oracle, X, Y).feasible()


def mask(oracle: Oracle, X: object) -> Mask:
    space = enumeration.listable(oracle.labels, "`mask`")
    inputs = read_inputs(oracle, X, 1)
    table = np.zeros((inputs.size, space.size), dtype=bool)
    for block in blocks(oracle, inputs):
        _fill(table[block.rows], block, Tried.nothing(block, np.flatnonzero(block.valid)))
    return table


def sample(oracle: Oracle, X: object, Y: object) -> Sample:
    space = enumeration.listable(oracle.labels, "`sample`")
    pairs = Pairs.read(oracle, X, Y)
    warn_of_mistyped(pairs.inputs, pairs.outputs)
    consistent = np.zeros(pairs.inputs.size, dtype=bool)
    table = np.zeros((pairs.inputs.size, space.size), dtype=bool)
    queries = 0
    for block in blocks(oracle, pairs.inputs):
        y = pairs.y(block)
        consistent[block.rows], _ = block.ask_where(pairs.askable(block), y)
        rows = np.flatnonzero(consistent[block.rows])
        labels = space.positions(y[oracle.program.outputs[0]].take(rows))
        holds = np.ones((len(oracle.names), len(rows)), dtype=bool)
        _fill(table[block.rows], block, Tried(rows, labels, holds))
        queries += int(block.queries.sum(dtype=np.int64))
    return Sample(consistent, table, queries)


def _fill(table: Mask, block: Block, tried: Tried) -> None:
    for rows, holds in enumeration.verdicts(block, tried):
        table[rows] = holds.all(axis=0)
