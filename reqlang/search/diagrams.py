"""Gets the diagram for a question, or says that a solver must take over."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress

from reqlang.errors import UnsupportedError
from reqlang.language.types import Value
from reqlang.search.knowns import Knowns
from reqlang.search.layout import Layout
from reqlang.search.residual import Residual
from reqlang.search.templates import Shelf, Template, lower_with_evidence
from reqlang_solvers.cnf import can_encode
from reqlang_solvers.diagram import Diagram, TooLarge, compile_diagram
from reqlang_solvers.formula import Choice, Formula
from reqlang_solvers.solver import Budget, GaveUp

_MAX_FAILURES = 4096
_POSITIONS = 1000


class Diagrams:
    """With `forced`, there is no solver to take over, and so a larger budget."""

    def __init__(self, knowns: Knowns, forced: bool, in_order: bool = False) -> None:
        self._knowns = knowns
        self._forced = forced
        self._in_order = in_order
        self._shelf = Shelf()
        # A diagram that failed is not tried again for the next x, which would be as slow.
        self._failed: set[Hashable] = set()

    def shared(
        self, layout: Layout, parameters: tuple[Value, ...], budget: Budget
    ) -> Template | None:
        """The diagram for every x with these parameters."""
        shape = layout.shape
        template = self._shelf.get((shape, parameters))
        if template is not None or ("shared", shape) in self._failed:
            return template
        if budget.seconds is not None and sum(layout.lengths) > _POSITIONS and not layout.joint:
            # This work grows with the length alone, and serves every later x.
            budget = Budget(budget.seconds * sum(layout.lengths) / _POSITIONS)
        with budget.running():
            try:
                formula, evidence = lower_with_evidence(self._knowns, layout, parameters, budget)
            except UnsupportedError:  # A known condition may cut off the part that has no formula.
                return self._fail("shared", shape)
            last_chance = self._forced and not evidence
            diagram = self._compile(formula, layout, list(evidence.values()), budget, last_chance)
        if diagram is None:
            if not evidence:
                self._fail("own", shape)
            return self._fail("shared", shape)
        template = Template(diagram, list(evidence))
        self._shelf.put((shape, parameters), template)
        return template

    def own(self, layout: Layout, residual: Residual, budget: Budget) -> Template | None:
        """The diagram of what is left of the rules for one x."""
        shape = layout.shape
        if ("own", shape) in self._failed:
            return None
        return self._own(layout, residual, budget, self._forced) or self._fail("own", shape)

    def at_all_costs(self, layout: Layout, residual: Residual, budget: Budget) -> Template:
        """As `own`, with the larger budget whatever the engine. Raises `TooLarge` or `GaveUp`."""
        with suppress(UnsupportedError):
            if (template := self._own(layout, residual, budget, True)) is not None:
                return template
        raise TooLarge

    def _own(
        self, layout: Layout, residual: Residual, budget: Budget, last_chance: bool
    ) -> Template | None:
        formula = residual.formula
        key = layout.shape, formula
        template = self._shelf.get(key)
        if template is None:
            with budget.running():
                diagram = self._compile(formula, layout, (), budget, last_chance)
            if diagram is None:
                return None
            template = Template(diagram)
            self._shelf.put(key, template)
        return template

    def _compile(
        self,
        formula: Formula,
        layout: Layout,
        evidence: Sequence[Choice],
        budget: Budget,
        last_chance: bool,
    ) -> Diagram | None:
        left = budget.left()
        share = Budget(left if left is None or last_chance else max(left / 3, left - 3))
        try:
            if not can_encode(formula):
                raise TooLarge
            with share.running():
                return compile_diagram(
                    formula,
                    layout.choices,
                    layout.factors,
                    evidence,
                    check=share.check,
                    patient=last_chance,
                    in_order=self._in_order,
                )
        except TooLarge:
            if last_chance:
                raise UnsupportedError(
                    'these rules are too large for engine="diagram"; use "auto", "sat" or "z3"'
                ) from None
        except GaveUp:
            if last_chance:
                raise
        return None

    def _fail(self, kind: str, shape: Hashable) -> Template | None:
        if len(self._failed) > _MAX_FAILURES:
            self._failed = set()
        self._failed.add((kind, shape))
        return None
