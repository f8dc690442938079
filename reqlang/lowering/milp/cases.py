"""The cases of a loop that are lowered together, and the choice of y that each one reads."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from reqlang.data.columns import Array, Mask, Ragged
from reqlang.evaluate import distinct, logic, numbers
from reqlang.evaluate.columns import Frame
from reqlang.evaluate.vectors import Vector, stretch
from reqlang.language.program import Call, Node, Variable
from reqlang.language.types import SeqType
from reqlang.lowering.milp.cells import Cells, Reads
from reqlang_solvers.milp.model import Affine, NotLinear

_MOST_CASES = 1 << 23  # The items of a nest of loops, times the values of a choice among them.
_SHARED_FROM = 2048  # Entries of a table. For fewer, finding the cases that are alike costs more.


def check_size(cases: float) -> None:
    if cases > _MOST_CASES:
        raise NotLinear(f"it has over {_MOST_CASES:,} cases")


@dataclass(frozen=True, slots=True)
class Cases:
    """The cases that are lowered together: a frame, and which x each of its rows belongs to."""

    frame: Frame
    owners: Array

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, rows: Array, bound: Mapping[Node, Vector] | None = None) -> Cases:
        check_size(len(rows))
        return Cases(self.frame.child(bound or {}, rows, len(rows)), self.owners[rows])

    def where(self, truth: bool, node: Node) -> Mask:
        """The cases in which a condition that reads no output has this truth value."""
        return np.asarray(stretch(logic.where_is(truth, self.frame.value(node)), len(self)))


class Choices:
    """A node that follows from one choice needs no lowering: the evaluator tries each value."""

    def __init__(self, reads: Reads, cells: Mapping[Variable, Cells]) -> None:
        self._reads, self._cells = reads, cells

    def cells(self, part: Node) -> Cells:
        """Those of the output that a part belongs to."""
        return self._cells[self._reads.output(part)]

    def of(self, node: Node) -> Node | None:
        """The one choice that a node's value follows from, if there is just one."""
        part = self._reads.sole(node)
        if part is None or self._reads.is_member(part):
            return None
        return part if self.cells(part).size else None

    def places(self, cases: Cases, part: Node) -> tuple[Array, Mask | None]:
        """Which of its output's cells a part is in each case, and where it is one at all."""
        count = self.cells(part).count
        if not isinstance(part, Call):
            return cases.owners, None
        vector = cases.frame.exactly(part.arguments[1])
        at = stretch(numbers.integers(vector.values), len(cases))
        known = (at >= 0) & (at < count)
        known = known if vector.known is None else known & vector.known
        if known.all():
            return cases.owners * count + at, None
        return cases.owners * count + np.where(known, at, 0).astype(np.int64), known

    def table(self, cases: Cases, node: Node, part: Node) -> Vector:
        """The node's value in each case for each value of its choice, by the evaluator."""
        output = self._reads.output(part)
        own, size = self._cells[output], len(cases)
        check_size(size * own.size)
        firsts, alike = self._alike(cases, node, part)
        values = filled(output, np.tile(np.arange(own.size), len(firsts)), own)
        table = cases.take(np.repeat(firsts, own.size), {output: values}).frame.exactly(node)
        if alike is None:
            return table
        return table.take((alike[:, None] * own.size + np.arange(own.size)).ravel())

    def _alike(self, cases: Cases, node: Node, part: Node) -> tuple[Array, Array | None]:
        """One of each group of cases that differ only in a position, and each case's group."""
        size = len(cases) * self.cells(part).size
        if (
            size < _SHARED_FROM
            or not isinstance(part, Call)
            or self.places(cases, part)[1] is not None
        ):
            return np.arange(len(cases)), None
        keys = cases.owners
        for variable in self._reads.besides(node, part):
            codes = distinct.value_codes(stretch(cases.frame.exactly(variable).values, len(cases)))
            keys = distinct.value_codes(keys * len(cases) + codes)
        _, firsts, alike = np.unique(keys, return_index=True, return_inverse=True)
        return firsts, alike

    def weigh(self, cases: Cases, part: Node, table: Array, unit: int = 1) -> Affine:
        """In each case, the entry of a `table` at the choice's value."""
        own = self.cells(part)
        weights = stretch(table, len(cases) * own.size).reshape(len(cases), own.size)
        return own.weigh(self.places(cases, part)[0], weights * 1.0, unit)


def filled(output: Variable, values: Array, cells: Cells) -> Vector:
    """For each value, the output with that value in all of its cells."""
    if not isinstance(output.type, SeqType):
        return Vector.of(cells.column(values))
    every = cells.column(np.repeat(np.arange(max(cells.size, 1)), cells.count))
    return Vector(Ragged(values * cells.count, np.full(len(values), cells.count), every))
