"""Makes equalities hold exactly, by putting each one's remainder on a number of its own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from reqlang_solvers import doubles, terms
from reqlang_solvers.kernels import Array
from reqlang_solvers.lattice import MAX_SIZE, Lattice
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.linear.branches import LinearConstraint, constrain
from reqlang_solvers.linear.matrix import POWERS, ExactValues, Matrix, reader
from reqlang_solvers.terms import Exact, Number, Term

_SHIFTS = [side * steps for steps in range(1, 13) for side in (1, -1)]


def _divides_evenly(weight: int) -> bool:
    """Whether a decimal divided by this is a decimal."""
    return pow(10, weight.bit_length(), abs(weight)) == 0


def _eliminated(
    equalities: Sequence[LinearConstraint], free: set[Number]
) -> list[LinearConstraint]:
    """The same solutions, with a free number in each equality that is in no other."""
    done: list[tuple[Number, Term]] = []
    for weights, offset, _ in equalities:
        term = terms.linear(offset, weights)
        for pivot, row in done:
            term = _without(term, pivot, row)
        options = [
            (not _divides_evenly(weight), number.index, number)
            for [constraint] in (constrain(term, "==") if term.parts else [])
            for number, weight in constraint.weights
            if number in free
        ]
        if options:
            pivot = min(options)[2]
            done = [(other, _without(row, pivot, term)) for other, row in done] + [(pivot, term)]
    return [constrain(term, "==")[0][0] for _, term in done]


def _without(term: Term, pivot: Number, row: Term) -> Term:
    weight = dict(term.parts).get(pivot)
    if weight is None:
        return term
    return terms.subtract(term, terms.scale(row, Fraction(weight, dict(row.parts)[pivot])))


class Equalities:
    def __init__(
        self, equalities: Sequence[LinearConstraint], numbers: Sequence[Number], free: int
    ) -> None:
        self._matrix = Matrix(_eliminated(equalities, set(numbers[:free])), numbers, free)
        sums = self._matrix.sums
        uses = Counter(place for weights in sums for place in weights if place < free)
        self._tied = np.array(sorted(uses), dtype=np.intp)
        self._own = [np.array([p for p in weights if uses[p] == 1]) for weights in sums]
        self._even = np.zeros((free, 1), dtype=bool)
        for weights, own in zip(sums, self._own, strict=True):
            self._even[own, 0] = [_divides_evenly(weights[place]) for place in own.tolist()]
        self._free = free

    @cached_property
    def _lattice(self) -> Lattice | None:
        """Needed where no number of its own can take just any remainder of some equality."""
        if len(self._tied) > MAX_SIZE or all(self._even[own].any() for own in self._own):
            return None
        sums = [
            {p: w for p, w in weights.items() if p < self._free} for weights in self._matrix.sums
        ]
        pull = np.abs(self._matrix.weights).max(axis=0)
        return Lattice(sums, sorted(self._tied.tolist(), key=lambda place: pull[place]))

    def coarseness(self) -> Array:
        """How far `settle` may move each number besides, in its last decimal place."""
        reach = np.zeros(self._free)
        for _, stride in self._lattice.strides if self._lattice else ():
            reach[list(stride)] += [min(abs(step), 10**15) for step in stride.values()]
        return reach

    def disturbance(self, sizes: Array) -> Array:
        """How far `settle` may move sums with weights of these sizes, in steps of the grid."""
        total = np.zeros(len(sizes))
        for weights, own in zip(np.abs(self._matrix.weights), self._own, strict=True):
            total += (sizes[:, own] / weights[own]).max(axis=1) * weights[: self._free].sum()
        return total

    def settle(
        self,
        points: Array,
        exact_values: ExactValues,
        grid: Array,
        places: Array,
        preference: Array,
    ) -> Array:
        """`grid` is each row's steps to a unit, and `places` how many decimals it can hold.

        `preference` says how well each number can take a remainder, from 0 to 3.
        """
        matrix, tied = self._matrix, self._tied
        points = points.copy()
        points[tied] = np.rint(points[tied] * grid) / grid
        preference = preference + 4 * self._even
        which = np.flatnonzero(matrix.small)
        units = np.rint(points * POWERS[places]).clip(-(2**62), 2**62).astype(np.int64)
        rows = np.arange(points.shape[1])
        settled = points.copy()
        for at, rest in zip(which.tolist(), matrix.in_units(which, units, places)[0], strict=True):
            own = self._own[at]
            best = preference[own].argmax(axis=0)
            weights = np.array([matrix.sums[at][place] for place in own.tolist()])
            taken = units[own[best], rows] - rest // weights[best]
            settled[own[best], rows] = taken / POWERS[places]
        broken = ~matrix.holds(settled, exact_values)
        for row in np.flatnonzero(broken.any(axis=0)).tolist() if self._lattice else ():
            if values := self._on_lattice(reader(settled, exact_values, row), int(places[row])):
                settled[tied, row], broken[:, row] = values, False
        for at, row in np.argwhere(broken).tolist():
            settled[self._own[at], row] = points[self._own[at], row]
            self._settle_exactly(at, settled, exact_values, row, int(grid[row]), preference[:, row])
        return settled

    def _on_lattice(self, read: Callable[[int], Exact], places: int) -> list[float] | None:
        """New values for all the numbers in the equalities."""
        assert self._lattice is not None
        scale = 10**places
        totals = [-self._matrix.exactly(at, read) * scale for at in range(len(self._own))]
        shift = self._lattice.solution(totals)
        if shift is None:
            return None
        return [
            doubles.nearest(read(p) + Fraction(shift.get(p, 0), scale)) for p in self._tied.tolist()
        ]

    def _settle_exactly(
        self,
        at: int,
        points: Array,
        exact_values: ExactValues,
        row: int,
        grid: int,
        preference: Array,
    ) -> None:
        """For a long remainder, which fits some doubles and not others. Shifts give more tries."""
        read, weights = reader(points, exact_values, row), self._matrix.sums[at]
        rest = self._matrix.exactly(at, read)
        own = self._own[at].tolist()
        preferred = sorted(own, key=lambda place: -preference[place])
        # The smaller a number, the more places it has.
        smallest = min(own, key=lambda place: (-(preference[place] // 2), abs(points[place, row])))
        others = [place for place in preferred if place != smallest][:1]
        tries = [(preferred[0], smallest, 0), (smallest, smallest, 0)]
        tries += [(smallest, other, steps) for steps in _SHIFTS for other in others]
        for taker, other, steps in tries:
            shift = Fraction(steps, grid)
            value = read(taker) - Fraction(rest + shift * weights[other], weights[taker])
            if doubles.is_double(value):
                points[other, row] = float(read(other) + shift)
                points[taker, row] = float(value)
                return
