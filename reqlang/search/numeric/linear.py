"""The nearest real outputs under linear rules, for one row or many. Importing this loads HiGHS."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from reqlang.data.columns import Array, Column, Ragged
from reqlang.errors import UnsupportedError
from reqlang.evaluate.columns import Frame
from reqlang.language.floats import as_printed
from reqlang.language.program import Program
from reqlang.language.types import Value
from reqlang.search.knowns import Knowns
from reqlang.search.numeric.template import Template
from reqlang_solvers.linear.highs import Clock
from reqlang_solvers.linear.problem import are_doubles, as_doubles, groups
from reqlang_solvers.solver import Budget, GaveUp

_KEPT_LENGTHS = 256


class LinearSearch:
    """For programs whose outputs are all reals, or sequences of them."""

    def __init__(self, program: Program, timeout: float | None) -> None:
        self._knowns = Knowns(program, None)
        self._timeout = timeout
        self._template = lru_cache(_KEPT_LENGTHS)(self._lower)

    def _lower(self, lengths: tuple[int, ...], x: Sequence[Value] | None = None) -> Template | None:
        try:
            return Template(self._knowns, lengths, x)
        except UnsupportedError:
            return None

    def nearest(
        self, x: Sequence[Value], lengths: tuple[int, ...], y: Sequence[Value], budget: Budget
    ) -> tuple[Value, ...] | None:
        """`None` leaves the question to Z3."""
        template = self._template(lengths) or self._lower(lengths, x)
        cells = [cell for value in y for cell in (value if isinstance(value, tuple) else [value])]
        exact = np.array(cells, dtype=object)
        if template is None or not are_doubles(exact).all():
            return None
        points = as_doubles(exact)[:, None]
        with budget.running():
            if not template.problem.nearest(points, template.given(x), Clock(budget, None))[0]:
                return None
        values: list[Value] = [as_printed(double) for double in points[:, 0].tolist()]
        return template.unknowns.read(values)

    def nearest_rows(
        self, frame: Frame, y: Sequence[Column], budget: Budget
    ) -> tuple[Array, list[Column]]:
        sizes = [column.values.lengths for column in y if isinstance(column.values, Ragged)]
        clock = Clock(Budget(), self._timeout)
        everything = np.arange(frame.size)
        found: list[tuple[Array, Array]] = []
        for lengths, members in groups(sizes):
            template = self._template(tuple(map(int, lengths)))
            if template is None:
                continue
            cells = [cell for column in y for cell in _cells(column.take(members))]
            rows = everything[members]
            points = np.array([as_doubles(cell) for cell in cells]).reshape(len(cells), len(rows))
            given = template.given_rows(
                frame if isinstance(members, slice) else frame.bind({}, rows)
            )
            with suppress(GaveUp):
                solved = template.problem.nearest(points, given, clock)
                for cell in cells:
                    solved &= are_doubles(cell)
                found.append((rows[solved], points if solved.all() else points[:, solved]))
        budget.calls += clock.budget.calls
        return _proposals(y, found)


def _cells(column: Column) -> list[Array]:
    """The column's numbers, or those at each position of its equally long sequences."""
    values = column.values
    if not isinstance(values, Ragged):
        return [np.asarray(values)]
    items = np.asarray(values.items.values)
    return [items[values.starts + place] for place in range(values.lengths[0])]


def _proposals(
    y: Sequence[Column], found: Sequence[tuple[Array, Array]]
) -> tuple[Array, list[Column]]:
    """Joins groups of rows, each with its (cells, rows) of points, into the outputs' columns."""
    solved = np.sort(np.concatenate([np.zeros(0, dtype=np.intp), *(rows for rows, _ in found)]))
    columns = []
    for column in y:
        if isinstance(column.values, Ragged):
            lengths = column.values.lengths[solved]
            items = Column(column.values.items.type, np.zeros(lengths.sum()))
            columns.append(Column(column.type, Ragged.packed(lengths, items)))
        else:
            columns.append(Column(column.type, np.zeros(len(solved))))
    for rows, points in found:
        places, cells = np.searchsorted(solved, rows), iter(points)
        for values in (column.values for column in columns if len(rows)):
            if isinstance(values, Ragged):
                for position in range(values.lengths[places[0]]):
                    np.asarray(values.items.values)[values.starts[places] + position] = next(cells)
            else:
                np.asarray(values)[places] = next(cells)
    return solved, columns
