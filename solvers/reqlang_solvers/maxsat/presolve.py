"""A smaller problem with the same answer, for a few members picked from very many.

Members that only counts and sums read, and with the same coefficients, can stand in for each
other. If at most k of them can be in, the answer has none but the best k.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reqlang_solvers.formula import Among, Choice, Formula, conjoin, conjuncts, nodes_in
from reqlang_solvers.maxsat.implied import Row, as_row
from reqlang_solvers.objective import Factor
from reqlang_solvers.terms import at_most, equal, linear

_OUT, _IN = 0b01, 0b10


@dataclass(frozen=True)
class Presolved:
    """The problem without the choices that are 0 in the answer. Factors keep their slots."""

    formula: Formula
    choices: Sequence[Choice]
    factors: Sequence[Factor]

    def restore(self, values: Sequence[int], choices: Sequence[Choice]) -> list[int]:
        """Values for all the original `choices`, from those for the kept ones."""
        found = dict(zip(self.choices, values, strict=True))
        return [found.get(choice, 0) for choice in choices]


def presolve(
    formula: Formula,
    choices: Sequence[Choice],
    factors: Sequence[Factor],
    weights: Sequence[int] | None,
    check: Callable[[], None] = lambda: None,
) -> Presolved:
    """It suits any engine, but only these weights. `check` may raise, to stop the work."""
    rows: dict[Formula, Row] = {}
    barred: dict[Formula, Choice] = {}
    others: list[Formula] = []
    for rule in conjuncts(formula):
        check()
        if isinstance(rule, Among) and (rule.choice.size, rule.mask) == (2, _OUT):
            barred[rule] = rule.choice
        elif (row := as_row(rule)) is not None and len(row.parts) > 2:
            rows[rule] = row
        else:
            others.append(rule)
    gains = _gains(choices, factors, weights, others, check)
    dropped = {choice for choice in barred.values() if choice in gains}
    for choice in dropped:
        del gains[choice]
    dropped.update(_outranked(list(rows.values()), gains, check))
    if not dropped:
        return Presolved(formula, choices, factors)
    rules = [*others, *(rule for rule, choice in barred.items() if choice not in dropped)]
    for rule, row in rows.items():
        check()
        touched = any(part.choice in dropped for part, _ in row.parts)
        rules.append(_without(row, dropped) if touched else rule)
    return Presolved(
        conjoin(rules),
        [choice for choice in choices if choice not in dropped],
        [factor for factor in factors if dropped.isdisjoint(factor.choices)],
    )


def _gains(
    choices: Sequence[Choice],
    factors: Sequence[Factor],
    weights: Sequence[int] | None,
    rules: Sequence[Formula],
    check: Callable[[], None],
) -> dict[Choice, int]:
    """What being in gains, for each member that is in none of the rules and no joint factor."""
    gains = {choice: 0 for choice in choices if choice.size == 2}
    for node in nodes_in(rules):
        check()
        if isinstance(node, Among):
            gains.pop(node.choice, None)
    for factor in factors:
        check()
        if len(factor.choices) != 1:
            for choice in factor.choices:
                gains.pop(choice, None)
        elif weights is not None and factor.choices[0] in gains:
            out, within = (0 if s is None else int(weights[s]) for s in map(factor.slot, (0, 1)))
            gains[factor.choices[0]] += within - out
    return gains


def _outranked(
    rows: Sequence[Row], gains: dict[Choice, int], check: Callable[[], None]
) -> list[Choice]:
    effects: dict[Choice, dict[int, int]] = {choice: {} for choice in gains}
    lows, highs = [], []  # How far each row's sum can go, less its limit.
    for number, row in enumerate(rows):
        steps: defaultdict[Choice, int] = defaultdict(int)
        low = high = -row.limit
        for part, weight in row.parts:
            check()
            if part.choice in effects:
                steps[part.choice] += weight if part.mask == _IN else -weight
                start = 0 if part.mask == _IN else weight
                low, high = low + start, high + start
            else:
                low, high = low + min(weight, 0), high + max(weight, 0)
        for choice, step in steps.items():
            effects[choice][number] = step
        lows.append(low + sum(step for step in steps.values() if step < 0))
        highs.append(high + sum(step for step in steps.values() if step > 0))
    alike: defaultdict[tuple[tuple[int, int], ...], list[Choice]] = defaultdict(list)
    for choice, effect in effects.items():
        alike[tuple(effect.items())].append(choice)
    outranked: list[Choice] = []
    for signature, group in alike.items():
        check()
        caps = [-lows[number] // step for number, step in signature if step > 0]
        caps += [highs[n] // -step for n, step in signature if step < 0 and rows[n].equal]
        # Among equals the last go in, since that makes the smallest assignment.
        best = set(heapq.nlargest(min([len(group), *caps]), group[::-1], key=gains.__getitem__))
        outranked += [choice for choice in group if choice not in best]
    return outranked


def _without(row: Row, dropped: set[Choice]) -> Formula:
    held = sum(w for part, w in row.parts if part.choice in dropped and part.mask == _OUT)
    term = linear(held, [(part, w) for part, w in row.parts if part.choice not in dropped])
    return (equal if row.equal else at_most)(term, linear(row.limit))
