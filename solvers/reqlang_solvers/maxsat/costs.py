"""The finite problem's weights as costs: tables of what each combination of values gives up."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from reqlang_solvers.formula import Choice
from reqlang_solvers.objective import Factor

Scope: TypeAlias = tuple[Choice, ...]
Tables: TypeAlias = dict[Scope, list[int]]  # Combinations are numbered row by row.
Values: TypeAlias = Mapping[Choice, int]


def combinations(scope: Scope) -> Iterator[tuple[int, ...]]:
    return itertools.product(*(range(choice.size) for choice in scope))


def _position(scope: Scope, values: Values) -> int:
    number = 0
    for choice in scope:
        number = number * choice.size + values[choice]
    return number


def cost_of(tables: Tables, values: Values) -> int:
    return sum(costs[_position(scope, values)] for scope, costs in tables.items())


def _from_zero(costs: Sequence[int]) -> list[int]:
    least = min(costs)
    return [cost - least for cost in costs]


def cost_tables(
    factors: Iterable[Factor], weights: Sequence[int] | None, check: Callable[[], None]
) -> Tables:
    """Each table's least cost is 0, and its greatest is not."""
    tables: Tables = {}
    if weights is None:
        return tables
    for factor in factors:
        check()
        end = factor.start + factor.combinations - factor.skipped
        # NumPy's integers would overflow, and floats drift.
        costs = [0] * factor.skipped + [-int(weight) for weight in weights[factor.start : end]]
        if factor.choices in tables:
            costs = [a + b for a, b in zip(tables[factor.choices], costs, strict=True)]
        tables[factor.choices] = costs
    return {scope: _from_zero(costs) for scope, costs in tables.items() if len(set(costs)) > 1}
