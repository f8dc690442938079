"""All the models of a formula over choices and whole numbers: in order, or counted."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from reqlang_solvers.descent import Unbounded, ends, fixed, least, lower_bound
from reqlang_solvers.formula import Among, Choice, Formula, bottom_up, conjuncts, negate
from reqlang_solvers.masks import unpack
from reqlang_solvers.points import components
from reqlang_solvers.solver import Model, Solver
from reqlang_solvers.terms import (
    FloorQuotient,
    Number,
    Remainder,
    Term,
    Variable,
    equal,
    linear,
    modulo,
    scale,
    term_of,
)

# After this many intervals, a count looks for a period instead.
_FEW_INTERVALS = 8


def ascending(
    solver: Solver, variables: Sequence[Variable], formula: Formula
) -> Iterator[tuple[int, ...]]:
    """The models in lexicographic order. There may be no end to them."""
    if not variables:
        yield from [()] if solver.solve(formula) is not None else []
    elif isinstance(formula, Among) and list(variables) == [formula.choice]:
        flags = unpack(formula.mask, formula.choice.size)
        yield from ((value,) for value in np.flatnonzero(flags).tolist())
    else:
        for prefix, start, stop in _runs(solver, variables, formula):
            for value in itertools.count(start) if stop is None else range(start, stop):
                yield (*prefix, value)


def _run_end(
    solver: Solver, variable: Variable, formula: Formula, given: Sequence[Formula], start: int
) -> int | None:
    """The first value after `start` that fails, or is out of range. `None` if there is none."""
    high = ends(variable)[1]
    failing = None
    if start != high:
        failing = least(solver, [variable], [negate(formula), *given], start + 1)
    if failing is not None:
        return failing[variable]
    return None if high is None else high + 1


def _runs(
    solver: Solver, variables: Sequence[Variable], formula: Formula
) -> Iterator[tuple[list[int], int, int | None]]:
    """The models in order, as values of all variables but the last, and an interval of that."""
    model = least(solver, variables, [formula])
    while model is not None:
        *prefix, start = (model[variable] for variable in variables)
        pinned = [fixed(v, value) for v, value in zip(variables, prefix, strict=False)]
        stop = _run_end(solver, variables[-1], formula, pinned, start)
        yield prefix, start, stop
        model = None
        for place, last in reversed(list(enumerate([*prefix, stop]))):
            high = ends(variables[place])[1]
            if last is not None and (high is None or last < high):
                model = least(solver, variables[place:], [formula, *pinned[:place]], last + 1)
                if model is not None:
                    break


def count(solver: Solver, variables: Sequence[Variable], formula: Formula) -> int:
    """Exactly how many models there are. Groups that share no variable are counted apart."""
    model = solver.solve(formula)
    if model is None:
        return 0
    for variable in variables:
        if isinstance(variable, Number):
            _require_bounds(solver, variable, formula, model)
    # A component without variables is true, since the formula has a model.
    groups = (component for component in components(formula, variables) if component.variables)
    return math.prod(_count_group(solver, group.variables, group.formula) for group in groups)


def _require_bounds(solver: Solver, number: Number, formula: Formula, model: Model) -> None:
    for end, sign in zip(ends(number), (1, -1), strict=True):
        term = scale(term_of(number), sign)
        if end is None and lower_bound(solver, term, [formula], sign * model[number]) is None:
            raise Unbounded(number)


def _count_group(solver: Solver, variables: Sequence[Variable], formula: Formula) -> int:
    match variables:
        case [Choice() as choice] if not conjuncts(formula):
            return choice.size
        case [Choice()] if isinstance(formula, Among):
            return formula.mask.bit_count()
    period = _period(formula)
    total = 0
    for seen, (_, start, stop) in enumerate(_runs(solver, variables, formula)):
        match variables:
            case [Number() as number] if period > 1 and seen == _FEW_INTERVALS:
                return total + _count_by_residue(solver, number, formula, period, start)
        assert stop is not None  # `count` has found bounds.
        total += stop - start
    return total


def _period(formula: Formula) -> int:
    """A guess at the step with which the formula repeats. A bad guess only costs time."""
    period = 1
    for node in bottom_up(formula):
        match node:
            case Remainder((_, Term() as divisor)) | FloorQuotient((_, Term() as divisor)):
                period = math.lcm(period, int(divisor.offset) or 1)
    return period


def _count_by_residue(
    solver: Solver, number: Number, formula: Formula, period: int, low: int
) -> int:
    """Count from `low` on. Within one residue class, a periodic set is a few intervals."""
    residue = modulo(term_of(number), linear(period))
    counted: list[Formula] = []
    total = 0
    while (model := least(solver, [number], [formula, *counted], low)) is not None:
        low = model[number]
        in_class = equal(residue, linear(low % period))
        counted.append(negate(in_class))
        while model is not None:
            start = model[number]
            stop = _run_end(solver, number, formula, [in_class], start)
            assert stop is not None  # `count` has found bounds.
            total += -((start - stop) // period)
            model = least(solver, [number], [formula, in_class], stop)
    return total
