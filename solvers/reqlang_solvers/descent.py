"""The least model in some order, found by plain satisfiability calls and bisection."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from reqlang_solvers.formula import Choice, Formula, among, negate
from reqlang_solvers.solver import Model, Solver
from reqlang_solvers.terms import Exact, Number, Term, Variable, at_most, equal, linear, term_of

# Most bounds are nearer than this, and a probe is much cheaper than a proof that there is none.
_FAR = 1 << 64


class Unbounded(Exception):
    """The variable's feasible values go on for ever."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable


@dataclass(frozen=True)
class Objective:
    """A whole number to minimise: its value in a model, and the formula for being within k."""

    of: Callable[[Model], int]
    within: Callable[[int], Formula]
    low: int
    likely_low: bool = False  # Whether `low` is the best first guess.


def ends(variable: Variable) -> tuple[int | None, int | None]:
    """The least and greatest value of a choice or a whole number. `None` is no bound."""
    if isinstance(variable, Choice):
        return 0, variable.size - 1
    _, low, high = variable.extent
    return None if low is None else int(low), None if high is None else int(high)


def up_to(variable: Variable, value: int) -> Formula:
    if isinstance(variable, Choice):
        return among(variable, (1 << max(0, min(value + 1, variable.size))) - 1)
    return at_most(term_of(variable), linear(value))


def at_least(variable: Variable, value: int) -> Formula:
    return negate(up_to(variable, value - 1))


def fixed(variable: Variable, value: Exact) -> Formula:
    if isinstance(variable, Choice):
        return among(variable, 1 << int(value))
    return equal(term_of(variable), linear(value))


def lower_bound(solver: Solver, term: Term, given: Sequence[Formula], start: int) -> int | None:
    """A value that the term never goes below, sought downwards from `start`."""
    step = 2
    while solver.solve(*given, at_most(term, linear(start - step))) is not None:
        if step == _FAR and not solver.bounded_below(term, given):
            return None
        step *= step
    return start - step


class Descent:
    """Improves a model of `given`. If the solver gives up, `model` is the best one so far."""

    def __init__(self, solver: Solver, given: Iterable[Formula], model: Model) -> None:
        self._solver = solver
        self._given = list(given)
        self.model = model

    def minimise(self, cost: Objective) -> None:
        """Reach the least cost, and keep to it from here on."""
        low, calls = cost.low, int(cost.likely_low)
        while low < (high := cost.of(self.model)):
            # Solvers often land on an edge, and the ideal is often allowed: try both early on.
            probe = low if calls == 1 else (low + high) // 2 if calls % 3 else high - 1
            calls += 1
            better = self._solver.solve(*self._given, cost.within(probe))
            if better is None:
                low = probe + 1
            else:
                self.model = better
        self._given.append(cost.within(high))

    def lower(self, variable: Variable, low: int | None = None) -> None:
        """Minimise a variable, which is known to be at least `low`."""
        low = ends(variable)[0] if low is None else low
        if low is None and isinstance(variable, Number):
            low = lower_bound(self._solver, term_of(variable), self._given, self.model[variable])
        if low is None:
            raise Unbounded(variable)
        self.minimise(Objective(lambda model: model[variable], lambda k: up_to(variable, k), low))


def least(
    solver: Solver, variables: Sequence[Variable], given: Sequence[Formula], low: int | None = None
) -> Model | None:
    """The lexicographically least model. The first variable is at least `low`, if that is given."""
    if low is not None:
        given = [*given, at_least(variables[0], low)]
    model = solver.solve(*given)
    if model is None:
        return None
    descent = Descent(solver, given, model)
    for place, variable in enumerate(variables):
        descent.lower(variable, None if place else low)
    return descent.model
