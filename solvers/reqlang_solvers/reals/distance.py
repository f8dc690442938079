"""How far a point is from a target, as a number and as a formula."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reqlang_solvers import terms
from reqlang_solvers.descent import fixed
from reqlang_solvers.doubles import size
from reqlang_solvers.formula import Formula, conjoin, negate
from reqlang_solvers.objective import LEVELS
from reqlang_solvers.points import in_range, is_real
from reqlang_solvers.terms import Exact, Extent, Number, Point, Term, Variable, at_most, linear


@dataclass(frozen=True)
class Target:
    """The value that a variable should stay near.

    A number costs its distance from it, and a label costs 1 elsewhere. Only `cost_levels` reads the
    measure, the weight and the step.
    """

    value: Exact
    term: Term | None  # The variable as a number, or `None` for a label.
    measure: str = "absolute"
    weight: Exact = 1
    step: Exact = 1  # The change that one unit of the variable stands for.


def cost_levels(variables: Sequence[Variable], targets: Mapping[Variable, Target]) -> list[Term]:
    """The cost, and then what settles ties. Whole variables give sums of whole parts."""
    levels: list[list[Term]] = [[] for _ in range(LEVELS)]
    for variable in variables:
        own = targets[variable]
        value, target, weight = own.term, own.value, own.weight
        if value is None:
            levels[0].append(linear(0, [(negate(fixed(variable, int(target))), weight)]))
            continue
        above = at_most(linear(target), value)
        signed = terms.pick(above, value, terms.scale(value, -1))
        change = terms.add([signed, linear(target, [(above, -2 * target)])])
        if not weight:
            levels[2].append(terms.scale(change, own.step))
        elif own.measure == "changed":
            levels[0].append(linear(0, [(negate(terms.equal(value, linear(target))), weight)]))
            levels[1].append(terms.scale(change, own.step))
        elif own.measure == "squared":
            parts = terms.multiply(value, value), terms.scale(value, -2 * target), linear(target**2)
            levels[0].append(terms.scale(terms.add(parts), weight * own.step**2))
        else:
            levels[0].append(terms.scale(change, weight * own.step))
    return [terms.add(level) for level in levels]


class Distance:
    """Measured from the nearest point in range, which changes every cost by the same amount."""

    def __init__(self, variables: Sequence[Variable], targets: Mapping[Variable, Target]) -> None:
        self.start: Point = {v: in_range(v, targets[v].value) for v in variables}
        self._labels = {v for v in variables if targets[v].term is None}
        self.helpers: list[Number] = []  # Each is at least one number's change.
        changes, links = [], []
        for variable, target in self.start.items():
            value = targets[variable].term
            if value is None:
                changes.append(terms.term_of(negate(fixed(variable, int(target)))))
                continue
            self.helpers.append(Number(~variable.index, Extent(not is_real(variable), 0)))
            changes.append(terms.term_of(self.helpers[-1]))
            gap = terms.subtract(value, linear(target))
            links += [at_most(gap, changes[-1]), at_most(terms.scale(gap, -1), changes[-1])]
        self.links = conjoin(links)  # `within` means nothing without them.
        self._total = terms.add(changes)

    def of(self, point: Mapping[Variable, Exact]) -> Exact:
        return sum(
            int(point[v] != target) if v in self._labels else size(point[v] - target)
            for v, target in self.start.items()
        )

    def within(self, cost: Exact) -> Formula:
        return at_most(self._total, linear(cost))
