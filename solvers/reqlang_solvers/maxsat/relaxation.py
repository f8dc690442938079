"""Costs rewritten by the multipliers of a linear relaxation, which HiGHS supplies.

A core-guided solver is slow where many distinct weights compete, as under a count or along a
sequence. Adding multiples of the formula's linear rules to the cost leaves most of them nothing
to compete for. Any multipliers give the same optima, and they are applied in exact integers, so
HiGHS affects only the speed.
"""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from reqlang_solvers.formula import Choice, Formula, negate
from reqlang_solvers.maxsat.costs import Scope, Tables, Values
from reqlang_solvers.maxsat.implied import Implied, Row, implied_by
from reqlang_solvers.terms import at_most, linear

_MAX_COLUMNS = 500_000
_MAX_ENTRIES = 3_000_000
_MAX_STEPS = 64  # Each unit of a count's slack needs a literal of its own.
_FINE = 1 << 20  # Multipliers are kept to this fraction of a unit of cost.


class Rewritten(NamedTuple):
    """Up to a constant, a model's cost is its entries of `tables` plus the `extra` that hold."""

    tables: dict[Scope, list[int | None]]  # `None` is a combination that no optimum has.
    extra: list[tuple[Formula, int]]
    required: list[Formula]  # Every optimum satisfies these.


@dataclass(frozen=True)
class _Columns:
    """One column for each combination of each scope, and the rows over them."""

    starts: dict[Scope, int]
    costs: list[int]
    allowed: list[bool]
    entries: list[list[tuple[int, int]]]  # For each row, its columns and their coefficients.
    limits: list[int]  # The formula's own rows come first, and the rest are equalities.

    def spans(self) -> dict[Scope, range]:
        ends = [*self.starts.values(), len(self.costs)][1:]
        return {s: range(a, b) for (s, a), b in zip(self.starts.items(), ends, strict=True)}


@dataclass(frozen=True)
class Multipliers:
    """The relaxation's dual values, one for each row."""

    guess: Values  # The choices that the relaxation's optimum is sure of.
    _rows: Sequence[Row]
    _columns: _Columns
    _multipliers: list[int]

    def rewrite(self, reached: int) -> Rewritten:
        """Equivalent costs for the models that cost at most `reached`."""
        costs, bound = self._reduce(self._multipliers, self._columns.allowed, _FINE)
        gap = reached * _FINE - bound
        kept = [ok and cost <= gap for ok, cost in zip(self._columns.allowed, costs, strict=True)]
        multipliers = [(times + _FINE // 2) // _FINE for times in self._multipliers]
        extra, required = [], []
        for number, row in enumerate(self._rows):
            if row.equal or not multipliers[number]:
                continue
            term = linear(-row.limit, row.parts)
            steps = min(gap // self._multipliers[number], -int(term.extent.low or 0))
            if steps > (_MAX_STEPS if all(abs(w) == 1 for _, w in row.parts) else 0):
                multipliers[number] = 0
                continue
            required.append(negate(at_most(term, linear(-steps - 1))))
            extra += [(at_most(term, linear(-k)), multipliers[number]) for k in range(1, steps + 1)]
        costs, _ = self._reduce(multipliers, kept, 1)
        spans = self._columns.spans().items()
        tables = {scope: [costs[c] if kept[c] else None for c in span] for scope, span in spans}
        return Rewritten(tables, extra, required)

    def _reduce(
        self, multipliers: list[int], allowed: list[bool], scale: int
    ) -> tuple[list[int], int]:
        """Costs from 0, and a bound: a model costs that, these, and its rows' multiplied slack."""
        columns = self._columns
        costs, bound = [cost * scale for cost in columns.costs], 0
        for entries, limit, times in zip(columns.entries, columns.limits, multipliers, strict=True):
            if times:
                bound -= times * limit
                for column, coefficient in entries:
                    costs[column] += times * coefficient
        for span in columns.spans().values():
            least = min(costs[column] for column in span if allowed[column])
            bound += least
            for column in span:
                costs[column] -= least
        return costs, bound


def relax(
    formula: Formula, choices: Sequence[Choice], tables: Tables, check: Callable[[], None]
) -> Multipliers | None:
    """`None` if the relaxation is too large, or HiGHS fails. The formula must have a model."""
    if sum(c.size for c in choices) + sum(map(len, tables.values())) > _MAX_COLUMNS:
        return None
    implied = implied_by(formula, choices, tables, check)
    entries = sum(part.mask.bit_count() for row in implied.rows for part, _ in row.parts)
    if entries > _MAX_ENTRIES or sum(a.size for a in implied.allowed.values()) > _MAX_COLUMNS:
        return None
    columns = _lay_out(implied, tables, check)
    solved = _solve(columns, implied.rows, check)
    if solved is None:
        return None
    shares, multipliers = solved
    for number, row in enumerate(implied.rows):
        if not row.equal:
            multipliers[number] = max(multipliers[number], 0)
    guess = {
        choice: value
        for choice in choices
        for value in range(choice.size)
        if shares[columns.starts[choice,] + value] > 0.99
    }
    return Multipliers(guess, implied.rows, columns, multipliers)


def _lay_out(implied: Implied, tables: Tables, check: Callable[[], None]) -> _Columns:
    columns = _Columns({}, [], [], [], [])
    for scope, allowed in implied.allowed.items():
        columns.starts[scope] = len(columns.costs)
        columns.costs.extend(tables.get(scope) or [0] * allowed.size)
        columns.allowed.extend(allowed.ravel().tolist())
    for row in implied.rows:
        check()
        entries: dict[int, int] = {}
        for part, weight in row.parts:
            start = columns.starts[part.choice,]
            for value, bit in enumerate(reversed(f"{part.mask:b}")):
                if bit == "1":
                    entries[start + value] = entries.get(start + value, 0) + weight
        columns.entries.append(list(entries.items()))
        columns.limits.append(row.limit)
    for scope, allowed in implied.allowed.items():
        check()
        numbers = columns.starts[scope] + np.arange(allowed.size).reshape(allowed.shape)
        for axis, choice in enumerate(scope if len(scope) > 1 else ()):
            # A value's share is that of the combinations which hold it.
            holding = np.moveaxis(numbers, axis, 0).reshape(choice.size, -1).tolist()
            for value, others in enumerate(holding):
                own = (columns.starts[choice,] + value, -1)
                columns.entries.append([own, *((c, 1) for c in others if columns.allowed[c])])
                columns.limits.append(0)
    return columns


def _solve(
    columns: _Columns, rows: Sequence[Row], check: Callable[[], None]
) -> tuple[list[float], list[int]] | None:
    """Each column's share of the optimum, and each row's multiplier."""
    import highspy

    whole = [[(c, 1) for c in span] for scope, span in columns.spans().items() if len(scope) == 1]
    every = columns.entries + whole
    if any(abs(n) > 1 << 40 for row in rows for n in (row.limit, *(w for _, w in row.parts))):
        return None
    upper = np.array(columns.limits + [1] * len(whole), dtype=float)
    lower = upper.copy()
    lower[[number for number, row in enumerate(rows) if not row.equal]] = -np.inf
    # Tolerances are absolute, so a typical cost should be near 1.
    unit = max(statistics.median(c for c in columns.costs if c), max(columns.costs) / 1e9)
    model = highspy.HighsLp()
    model.num_col_, model.num_row_ = len(columns.costs), len(every)
    model.col_cost_ = np.array(columns.costs, dtype=float) / unit
    model.col_lower_ = np.zeros(len(columns.costs))
    model.col_upper_ = np.array(columns.allowed, dtype=float)
    model.row_lower_, model.row_upper_ = lower, upper
    model.a_matrix_.format_ = highspy.MatrixFormat.kRowwise
    model.a_matrix_.start_ = np.cumsum([0, *map(len, every)]).tolist()
    model.a_matrix_.index_ = [column for entries in every for column, _ in entries]
    model.a_matrix_.value_ = [float(weight) for entries in every for _, weight in entries]

    def poll(event: Any) -> None:
        try:
            check()
        except Exception:  # It is raised again below, outside HiGHS.
            event.interrupt()

    highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
    for option, value in (("output_flag", False), ("threads", 1), ("presolve", "off")):
        highs.setOptionValue(option, value)
    highs.cbSimplexInterrupt.subscribe(poll)
    highs.passModel(model)
    highs.run()
    check()
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    solution = highs.getSolution()
    duals = solution.row_dual[: len(columns.entries)]
    return solution.col_value, [round(-dual * unit * _FINE) for dual in duals]
