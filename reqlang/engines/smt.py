"""Any rules and any outputs, for one x, by Z3."""

from __future__ import annotations

from fractions import Fraction
from itertools import product

from reqlang.engines.engine import Proposal
from reqlang.engines.nearest import Nearest
from reqlang.engines.problem import Goal, Instance, Task
from reqlang.engines.residual import Residual, SolverEngine
from reqlang.errors import UnsupportedError
from reqlang.evaluate.prices import Price
from reqlang.language.types import Labels, Number, NumberType, SeqType, SetType, Type, Value
from reqlang.lowering.symbolic import Tabled, as_numeric
from reqlang.lowering.unknowns import Unknowns
from reqlang_solvers import terms
from reqlang_solvers.descent import Unbounded, fixed
from reqlang_solvers.formula import Choice, conjoin
from reqlang_solvers.points import Component, components
from reqlang_solvers.reals.distance import Target
from reqlang_solvers.terms import Term, Variable, term_of


class SmtEngine(SolverEngine):
    def accepts(self, task: Task) -> bool:
        return task != "highest"

    def propose(self, instance: Instance, goal: Goal) -> Proposal:
        from reqlang_solvers.reals.cheapest import cheapest
        from reqlang_solvers.reals.least import NoMinimum, least
        from reqlang_solvers.reals.nearest import nearest

        residual, budget = Residual.of(instance), instance.budget
        scored = isinstance(goal, Nearest) and goal.scores is not None
        lowered = residual.over_choices() if scored else residual.lowered()
        formula, unknowns = lowered.formula, lowered.unknowns
        variables = self.problem.in_order(unknowns.variables)
        try:
            with budget.running():
                if not isinstance(goal, Nearest):
                    found = least(Component(formula, variables), budget)
                elif scored:
                    targets, first = _targets(unknowns, goal), _lost_score(unknowns, goal)
                    found = cheapest([Component(formula, variables)], targets, budget, first)
                else:
                    search = nearest if goal.prices is None else cheapest
                    found = search(components(formula, variables), _targets(unknowns, goal), budget)
        except Unbounded as endless:
            is_open = isinstance(endless, NoMinimum)
            why = "never reaches its bound" if is_open else "can be as low as one likes"
            raise UnsupportedError(
                f"no y is smallest: {unknowns.name(endless.variable)} {why}"
            ) from None
        if found is None:
            return Proposal(None)
        point, proved = found
        values: list[Value] = [point[variable] for variable in unknowns.variables]
        return Proposal(unknowns.read(values), proved)


def _targets(unknowns: Unknowns, goal: Nearest) -> dict[Variable, Target]:
    given = enumerate(zip(unknowns.values, goal.y, strict=True))
    cells = [cell for at, (o, value) in given for cell in _cells(o.type, value, goal.price(at))]
    return {v: _target(v, *cell) for v, cell in zip(unknowns.variables, cells, strict=True)}


def _cells(kind: Type, value: Value, price: Price) -> list[tuple[Type, Value, str, Number]]:
    """What each of an output's variables holds, with its measure and weight."""
    measure, weights = price
    match kind:
        case SeqType(item):
            return [(item, v, measure, weight) for v, weight in zip(value, weights, strict=True)]
        case SetType(Labels() as labels):
            return [(kind, code in value, measure, weights[0]) for code in range(labels.size)]
    return [(kind, value, measure, weights[0])]


def _target(variable: Variable, kind: Type, value: Value, measure: str, weight: Number) -> Target:
    if not isinstance(variable, Choice):
        step = terms.simplest(Fraction(1, kind.scale))
        return Target(terms.simplest(value * kind.scale), term_of(variable), measure, weight, step)
    if not isinstance(kind, NumberType):
        return Target(int(value), None, measure, weight)
    position = as_numeric(Tabled(variable, range(variable.size))).term
    return Target(value - (kind.low or 0), position, measure, weight)


def _lost_score(unknowns: Unknowns, goal: Nearest) -> Term:
    """How far the score is below the sum of its parts' highest."""
    assert goal.scores is not None
    assert goal.scores.layout is not None
    scored = [output for at, output in enumerate(unknowns.values) if at in goal.scored]
    variables = [variable for variable, owner in unknowns.owners.items() if owner in scored]
    losses = []
    for factor in goal.scores.layout.factors:
        slots = map(factor.slot, range(factor.combinations))
        weights = [0 if slot is None else int(goal.scores.weights[slot]) for slot in slots]
        own, top = [variables[choice.index] for choice in factor.choices], max(weights)
        values = product(*(range(choice.size) for choice in factor.choices))
        for combination, weight in zip(values, weights, strict=True):
            losses.append((conjoin(map(fixed, own, combination)), top - weight))
    return terms.linear(0, losses)
