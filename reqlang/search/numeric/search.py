"""Chooses between HiGHS and Z3."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import numpy as np

from reqlang.data.columns import Array, Column
from reqlang.errors import UnsupportedError
from reqlang.evaluate.columns import Frame
from reqlang.language.program import Program
from reqlang.language.types import Value, is_real, item_of
from reqlang.search.goals import Minimum, Nearest, Proposal
from reqlang.search.lowering import Compiled, Scope
from reqlang.search.symbolic import Fixed
from reqlang.search.unknowns import Unknowns
from reqlang_solvers.formula import Formula, conjoin
from reqlang_solvers.solver import Budget, GaveUp

if TYPE_CHECKING:
    from reqlang.search.numeric.linear import LinearSearch


class NumericSearch:
    """Holds no solver, so threads and forked processes may share it."""

    def __init__(
        self, program: Program, engine: Literal["auto", "z3"], timeout: float | None
    ) -> None:
        self._program = program
        self._compiled: Compiled = {}
        self._linear: LinearSearch | None = None
        if engine == "auto" and all(is_real(item_of(output.type)) for output in program.outputs):
            from reqlang.search.numeric import linear

            self._linear = linear.LinearSearch(program, timeout)

    def best(
        self, x: Sequence[Value], lengths: tuple[int, ...], goal: Minimum | Nearest, budget: Budget
    ) -> Proposal:
        if self._linear is not None and isinstance(goal, Nearest):
            with suppress(GaveUp):
                if (y := self._linear.nearest(x, lengths, goal.y, budget)) is not None:
                    return Proposal(y, "found")
        from reqlang.search.numeric import general

        try:
            formula, unknowns = self._lower(x, lengths, listed=False)
        except UnsupportedError:  # Some rules have a formula only for each value apart.
            formula, unknowns = self._lower(x, lengths, listed=True)
        return general.solve(formula, unknowns, goal, budget)

    def nearest_rows(
        self, frame: Frame, y: Sequence[Column], budget: Budget
    ) -> tuple[Array, list[Column]]:
        """The rows that can be solved together, ascending, and their proposals for each output."""
        if self._linear is not None and frame.size:
            return self._linear.nearest_rows(frame, y, budget)
        rows = np.zeros(0, dtype=np.intp)
        return rows, [column.take(rows) for column in y]

    def _lower(
        self, x: Sequence[Value], lengths: tuple[int, ...], listed: bool
    ) -> tuple[Formula, Unknowns]:
        program = self._program
        unknowns = Unknowns(program.outputs, lengths, listed)
        inputs = dict(zip(program.inputs, map(Fixed, x), strict=True))
        scope = Scope({**inputs, **unknowns.values}, self._compiled)
        return conjoin(scope.rule(rule).true for rule in program.rules), unknowns
