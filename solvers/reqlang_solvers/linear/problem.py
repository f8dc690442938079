"""A formula over reals and given values, solved part by part and branch by branch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from reqlang_solvers import doubles, terms
from reqlang_solvers.formula import TRUE, Choice, Formula, bottom_up
from reqlang_solvers.kernels import Array
from reqlang_solvers.linear.bases import Projections
from reqlang_solvers.linear.branches import NotPiecewiseLinear, branches, constrain
from reqlang_solvers.linear.highs import Clock
from reqlang_solvers.linear.matrix import ExactValues
from reqlang_solvers.linear.system import Repairs, System, of_rows
from reqlang_solvers.points import Component, components, in_order, variables_in
from reqlang_solvers.terms import Exact, Number, Variable, linear

_KEPT_CASES = 64


class LinearProblem:
    """Threads may share it."""

    def __init__(self, formula: Formula, reals: Sequence[Number]) -> None:
        places = {number: place for place, number in enumerate(reals)}
        projections = Projections()
        parts = (_Part(component, places, projections) for component in components(formula, reals))
        self._parts = [part for part in parts if not part.trivial]

    def nearest(
        self,
        start: Array,
        given: Mapping[Variable, Array],
        clock: Clock,
        squared: Array | None = None,
    ) -> Array:
        """Moves the columns of `start`, which is (reals, rows), and returns which are now nearest.

        `given` has an array for each other variable: of doubles, of integers, or of exact objects.
        With `squared`, which is shaped as `start`, a change costs that times its square.
        """
        cost, bound = np.zeros((2, start.shape[1]))
        for values in given.values():
            if values.dtype == object:
                cost[np.abs(values) > doubles.LARGEST] = np.inf
        with np.errstate(all="ignore"):
            for part in self._parts:
                for rows, repairs in part.repair(start, given, clock, squared):
                    cost[rows] += repairs.cost
                    bound[rows] += repairs.bound
                    for place, values in zip(part.places, repairs.points, strict=False):
                        start[place, rows] = values
            solved: Array = np.isfinite(cost) & (
                cost - bound <= doubles.SAFE_TOLERANCE * np.maximum(bound, 1)
            )
        return solved

    def binding(
        self, start: Array, given: Mapping[Variable, Array], squared: Array, clock: Clock
    ) -> list[Array]:
        """For each row, the weights of the constraints that bind at its least squares.

        A number with an infinite weight stays. Raises `NotPiecewiseLinear`.
        """
        found = [[np.zeros((0, len(start)))] for _ in range(start.shape[1])]
        with np.errstate(all="ignore"):
            for part in self._parts:
                for row, own in part.binding(start, given, squared, clock):
                    found[row].append(np.zeros((len(own), len(start))))
                    found[row][-1][:, part.places] = own
        return list(map(np.vstack, found))


class _Part:
    def __init__(
        self, component: Component, places: Mapping[Number, int], projections: Projections
    ) -> None:
        self._formula, self._projections = component.formula, projections
        self._free = [variable for variable in component.variables if isinstance(variable, Number)]
        self.places = [places[number] for number in self._free]
        others = variables_in(component.formula).difference(self._free)
        constants = {v for v in others if isinstance(v, Choice)} | _factors(
            component.formula, others
        )
        self._constants = in_order(constants)  # Rows that differ in these have other systems.
        self._sides = [v for v in in_order(others - constants) if isinstance(v, Number)]
        self._systems = lru_cache(_KEPT_CASES)(self._build)
        self._ranges = tuple(
            constraint
            for number in self._free
            for end, sign in zip(number.extent[1:], (1, -1), strict=True)
            if end is not None
            for [constraint] in constrain(linear(-sign * end, [(number, sign)]), ">=")
        )
        self.trivial = component.formula is TRUE and not self._ranges

    def _build(self, values: tuple[Exact, ...]) -> list[System] | None:
        given = dict(zip(self._constants, values, strict=True))
        numbers = [*self._free, *self._sides]
        try:
            found = branches(self._formula, given, self._ranges)
            return [System(branch, numbers, len(self._free), self._projections) for branch in found]
        except NotPiecewiseLinear:
            return None

    def repair(
        self, start: Array, given: Mapping[Variable, Array], clock: Clock, squared: Array | None
    ) -> Iterator[tuple[Array | slice, Repairs]]:
        points, exact_values = _stacked(start[self.places], [given[side] for side in self._sides])
        for values, rows in groups([given[constant] for constant in self._constants]):
            some, own_exact = (
                points[:, rows],
                None if exact_values is None else exact_values[:, rows],
            )
            systems = self._systems(values)
            if not systems:
                yield rows, Repairs.none(some, 0.0)
                continue
            weights = None if squared is None else squared[self.places][:, rows]
            best = systems[0].repair(some, own_exact, clock, weights)
            for system in systems[1:]:
                _improve(best, system, some, own_exact, clock, weights)
            yield rows, best

    def binding(
        self, start: Array, given: Mapping[Variable, Array], squared: Array, clock: Clock
    ) -> Iterator[tuple[int, Array]]:
        points, _ = _stacked(start[self.places], [given[side] for side in self._sides])
        for values, rows in groups([given[constant] for constant in self._constants]):
            if (systems := self._systems(values)) is None:
                raise NotPiecewiseLinear
            weights = squared[self.places][:, rows]
            if systems and np.isfinite(weights).any():
                found = [system.binding(points[:, rows], weights, clock) for system in systems]
                best = np.argmin([cost for cost, _ in found], axis=0)
                for place, row in enumerate(np.arange(start.shape[1])[rows].tolist()):
                    yield row, found[best[place]][1][place]


def _improve(
    best: Repairs,
    system: System,
    start: Array,
    exact_values: ExactValues,
    clock: Clock,
    squared: Array | None,
) -> None:
    rows = np.flatnonzero(best.cost > 0)
    if len(rows):
        other = system.repair(
            start[:, rows], of_rows(exact_values, rows), clock, of_rows(squared, rows)
        )
        best.bound[rows] = np.minimum(best.bound[rows], other.bound)
        wins = other.cost < best.cost[rows]
        best.points[:, rows[wins]], best.cost[rows[wins]] = other.points[:, wins], other.cost[wins]


def _factors(formula: Formula, given: set[Variable]) -> set[Variable]:
    """The given variables that multiply or divide something."""
    operations = (n for n in bottom_up(formula) if isinstance(n, terms.Product | terms.Quotient))
    operands = (variables_in(operand) for node in operations for operand in node.operands)
    return set().union(*(variables for variables in operands if variables <= given))


def groups(columns: Sequence[Array]) -> Iterator[tuple[tuple[Exact, ...], Array | slice]]:
    """Each combination of values that the columns hold, and its rows."""
    members: Sequence[Array | slice] = [slice(None)]
    if varying := [column for column in columns if (column != column[0]).any()]:
        codes = np.zeros(len(varying[0]), dtype=np.intp)
        for column in varying:
            distinct, inner = np.unique(column, return_inverse=True)
            codes = np.unique(codes * len(distinct) + inner, return_inverse=True)[1]
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for rows in members:
        values = (column[rows].item(0) for column in columns)
        yield tuple(doubles.as_printed(v) if isinstance(v, float) else v for v in values), rows


def _stacked(reals: Array, sides: Sequence[Array]) -> tuple[Array, ExactValues]:
    points = np.vstack([reals, *map(as_doubles, sides)]) if sides else reals
    exact_values = None
    for place, side in enumerate(sides, len(reals)):
        if not are_doubles(side).all():
            exact_values = np.full(points.shape, None) if exact_values is None else exact_values
            exact_values[place] = side.tolist()
    return points, exact_values


def as_doubles(numbers: Array) -> Array:
    """The nearest ones."""
    if numbers.dtype != object:
        return numbers.astype(np.float64, copy=False)
    return np.array([doubles.nearest(number) for number in numbers.tolist()], dtype=np.float64)


def are_doubles(numbers: Array) -> Array:
    if numbers.dtype == object:
        return np.array([doubles.is_double(number) for number in numbers.tolist()], dtype=bool)
    if numbers.dtype.kind == "f":
        return np.ones(len(numbers), dtype=bool)
    return np.abs(numbers.astype(np.float64)) < 2**53
