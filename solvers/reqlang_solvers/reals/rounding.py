"""From a point in fractions to one in doubles that is as good. Importing this loads Z3."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from reqlang_solvers import doubles, terms
from reqlang_solvers.descent import fixed
from reqlang_solvers.doubles import size
from reqlang_solvers.formula import Formula, bottom_up, conjoin, either
from reqlang_solvers.lattice import MAX_SIZE, Lattice, moved
from reqlang_solvers.points import Component, in_range, is_real, value_at, variables_in
from reqlang_solvers.reals.distance import Distance
from reqlang_solvers.smt.solver import Z3Solver
from reqlang_solvers.solver import Budget
from reqlang_solvers.terms import Comparison, Exact, Extent, Number, Point, linear, term_of

_DIVES = 12  # Attempts to fix one real after another.
_MAX_PLACES = 350  # No double prints with more.
CLOSE = Fraction(1, 10**9)  # However large the cost, a number is rounded by no more of itself.


def rounded_point(part: Component, point: Point) -> Point | None:
    """The point with each real at its nearest double, if the part holds there."""
    rounded = {v: doubles.around(x)[0] if is_real(v) else x for v, x in point.items()}
    inside = all(in_range(variable, value) == value for variable, value in rounded.items())
    return rounded if inside and value_at(part.formula, rounded) else None


def _equalities(part: Component, point: Point) -> list[Comparison]:
    atoms = (node for node in bottom_up(part.formula) if isinstance(node, Comparison))
    return [atom for atom in atoms if atom.equal and value_at(atom, point)]


def never_decimal(part: Component, point: Point) -> Formula | None:
    """The linear equalities that hold at the point, if no decimals at all satisfy them."""
    atoms = [atom for atom in _equalities(part, point) if not atom.term.children]
    sums = [{p.index: int(w) for p, w in a.term.parts if isinstance(p, Number)} for a in atoms]
    places = sorted(set().union(*sums))
    totals = [-atom.term.offset * 10**_MAX_PLACES for atom in atoms]
    solvable = len(places) > MAX_SIZE or Lattice(sums, places).solution(totals) is not None
    return None if solvable else conjoin(atoms)


class Rounding:
    """Looks near `point`, at a cost of at most `allowed` more."""

    def __init__(self, part: Component, distance: Distance, point: Point, allowed: Exact) -> None:
        self._part, self._distance, self._point = part, distance, point
        reals = [v for v in part.variables if isinstance(v, Number) and is_real(v)]
        self._window = Fraction(allowed, 50)  # The point may be this far from the best.
        self._step = doubles.power_below(self._window / len(reals))
        self._cap = distance.of(point) + Fraction(allowed, 2)
        self._still = {v for v in reals if size(point[v] - distance.start[v]) <= self._window}
        self._equalities = [atom.term for atom in _equalities(part, point)]
        self._tied = {v for term in self._equalities for v in variables_in(term)} & set(reals)
        # What comes last is left to satisfy the equalities, and small numbers have most places.
        self._reals = sorted(reals, key=lambda v: -size(point[v]))

    def find(
        self, solver: Z3Solver, given: Sequence[Formula], budget: Budget, loosely: bool
    ) -> Point | None:
        """`loosely` allows for numbers so large that doubles are further apart than `allowed`."""
        tidy = self._point | {v: next(self._options(v, self._point[v], 0)) for v in self._reals}
        found = rounded_point(self._part, tidy)
        if found is not None and self._distance.of(found) <= self._cap:
            return found
        spare = 100 * sum(self._unit(variable) for variable in self._reals) if loosely else 0
        given = [*given, self._distance.within(self._cap + spare)]
        for attempt in range(_DIVES if len(self._tied) > 1 else 1):
            found = self._dive(solver, given, attempt)
            if found is None and 1 < len(self._tied) <= MAX_SIZE:
                found = self._on_lattice(solver, given, attempt)
            if found is not None:
                return found
        return self._on_grid(given, budget) if len(self._reals) > 1 else None

    def _unit(self, variable: Number) -> Fraction:
        """The finest power of ten whose multiples near this variable's value are all doubles."""
        reach = size(self._point[variable]) + 100 * self._window
        return doubles.power_below(reach) / Fraction(10) ** (doubles.DIGITS - 1)

    def _options(self, variable: Number, value: Exact, attempt: int) -> Iterator[Exact]:
        """Doubles to try. Later attempts shift those in equalities, to change their remainders."""
        first = self._point[variable]
        reach = min(self._window / 2, CLOSE * max(size(first), 1))
        step = min(self._step, doubles.power_below(reach))
        near: list[Exact]
        if attempt and variable in self._tied:
            step = max(step, self._unit(variable))
            near = [(round(first / step) + side * (attempt - 1)) * step for side in (1, -1)]
        else:
            near = [self._distance.start[variable]] if variable in self._still else []
            near += [first] if doubles.is_double(first) else []
            near.append(doubles.shortest(first - reach, first + reach))
        middle = round(first / step)
        near += [(middle + shift) * step for shift in (0, 1, -1)]
        near += [math.floor(value / step) * step, math.ceil(value / step) * step, value]
        return iter(dict.fromkeys(double for x in near for double in doubles.around(x)))

    def _dive(self, solver: Z3Solver, given: Sequence[Formula], attempt: int) -> Point | None:
        """Fixes one real after another, while the solver keeps the rest feasible."""
        point, variables, origin = self._point, self._part.variables, self._distance.start
        still = [v for v in self._reals if v in self._still and not (attempt and v in self._tied)]
        rest = [variable for variable in self._reals if variable not in still]
        pins = [conjoin(fixed(variable, origin[variable]) for variable in still)]
        if (found := solver.point(variables, *given, *pins)) is None:
            pins, rest = [], still + rest
            found = solver.point(variables, *given)
        point = found or point
        for variable in rest:
            for option in self._options(variable, point[variable], attempt):
                pin = fixed(variable, option)
                if (found := solver.point(variables, *given, *pins, pin)) is not None:
                    point = found
                    pins.append(pin)
                    break
            else:
                return None
        return rounded_point(self._part, point)

    def _on_lattice(self, solver: Z3Solver, given: Sequence[Formula], attempt: int) -> Point | None:
        """Fixes the reals in linear equalities first. Later attempts keep further from corners."""
        tied = sorted(
            (v for v in self._reals if v in self._tied), key=lambda v: v not in self._still
        )
        unit = max(map(self._unit, tied))
        start = self._point | {v: round(self._point[v] / unit) * unit for v in tied}
        sums = [
            {tied.index(p): int(w) for p, w in term.parts if isinstance(p, Number) and p in tied}
            for term in self._equalities
        ]
        lattice = Lattice(sums, range(len(tied)))
        shift = lattice.solution([-value_at(term, start) / unit for term in self._equalities])
        if shift is None:
            return None
        pins: list[Formula] = []
        point = self._point
        for place, stride in lattice.strides:
            variable = tied[place]
            ahead = (point[variable] - start[variable]) / unit - shift.get(place, 0)
            feasible = round(ahead / stride[place])
            away = 4**attempt // 4 if variable not in self._still or attempt % 2 == 0 else 0
            for times in dict.fromkeys([away, -away, feasible, feasible + 1, feasible - 1]):
                trial = moved(shift, times, stride)
                pin = fixed(variable, start[variable] + trial[place] * unit)
                if (found := solver.point(tied, *given, *pins, pin)) is not None:
                    point, shift, pins = found, trial, [*pins, pin]
                    break
            else:
                return None
        return self._dive(solver, [*given, *pins], 0)

    def _on_grid(self, given: Sequence[Formula], budget: Budget) -> Point | None:
        """Leaves it to the solver, with each real at its target or at a whole number of units."""
        variables, origin = self._part.variables, self._distance.start
        first = 1 + max(variable.index for variable in variables)
        counts: list[Number] = []
        grid = []
        for variable in self._reals:
            unit = max(self._unit(variable), self._step / 10**4)
            counts.append(Number(first + len(counts), Extent(True, -(10**15), 10**15)))
            on_grid = terms.equal(term_of(variable), linear(0, [(counts[-1], unit)]))
            grid.append(either(fixed(variable, origin[variable]), on_grid))
        solver = Z3Solver([*variables, *self._distance.helpers, *counts], budget)
        given = [*given, conjoin(grid)]
        point = solver.point(variables, *given)
        if point is None:
            return None
        for variable in self._reals:
            if variable in self._still:
                pin = fixed(variable, origin[variable])
                stays = point[variable] == origin[variable]
                if (found := point if stays else solver.point(variables, *given, pin)) is not None:
                    point, given = found, [*given, pin]
        return rounded_point(self._part, point)
