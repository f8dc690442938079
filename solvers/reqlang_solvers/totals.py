"""The nearest whole numbers under bounds and at most one total, exactly and with no search."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from reqlang_solvers.formula import Formula, Not, conjuncts
from reqlang_solvers.terms import Comparison, Exact, Number, Variable


def nearest_with_total(
    formula: Formula, variables: Sequence[Variable], start: Sequence[int], weights: Sequence[Exact]
) -> list[int] | None:
    """The point of least weighted change from `start`, and of those the smallest.

    `None` if there is none, or if the formula says more than that. Every weight is above 0.
    """
    low: list[Any] = []
    high: list[Any] = []
    for variable in variables:
        if not isinstance(variable, Number) or not variable.extent.whole:
            return None
        _, least, most = variable.extent
        low.append(-math.inf if least is None else math.ceil(least))
        high.append(math.inf if most is None else math.floor(most))

    totals = []
    for part in conjuncts(formula):
        if (row := _row(part)) is None:
            return None
        factors, bound, equal = row
        if len(factors) > 1:
            totals.append(row)
            continue
        ((at, factor),) = factors.items()
        if factor > 0 or equal:
            high[at] = min(high[at], bound // factor)
        if factor < 0 or equal:
            low[at] = max(low[at], -(-bound // factor))
    if len(totals) > 1 or any(a > b for a, b in zip(low, high, strict=True)):
        return None
    point = [min(max(number, a), b) for number, a, b in zip(start, low, high, strict=True)]
    if not totals:
        return point

    factors, bound, equal = totals[0]
    short = bound - sum(factor * point[at] for at, factor in factors.items())
    if short == 0 or (short > 0 and not equal):
        return point
    free = {at: factor for at, factor in factors.items() if low[at] < high[at]}
    sizes = set(map(abs, free.values()))
    if len(sizes) != 1 or (equal and short % min(sizes)):
        return None
    left = -(-abs(short) // min(sizes))
    rises = {at: (factor > 0) == (short > 0) for at, factor in free.items()}
    # Of equal weights, the first number should fall most and rise least.
    for at in sorted(free, key=lambda at: (weights[at], rises[at], -at if rises[at] else at)):
        end = high[at] if rises[at] else low[at]
        move = left if end in (math.inf, -math.inf) else min(left, abs(end - point[at]))
        point[at] += move if rises[at] else -move
        left -= move
    return None if left else point


def _row(formula: Formula) -> tuple[dict[int, int], int, bool] | None:
    """Its factors by variable, what their sum is at most, and whether it must equal that."""
    test, sign = (formula.operand, -1) if isinstance(formula, Not) else (formula, 1)
    if not isinstance(test, Comparison) or (test.equal and sign < 0):
        return None
    parts = test.term.parts
    factors = {part.index: sign * int(factor) for part, factor in parts if isinstance(part, Number)}
    if not factors or len(factors) < len(parts):
        return None
    return factors, -sign * int(test.term.offset) - (sign < 0), test.equal
