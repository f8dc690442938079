"""Compile a finite problem: split it, order each group, unfold its rules, and add its factors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from reqlang_solvers.diagram.diagram import Diagram
from reqlang_solvers.diagram.factors import carry
from reqlang_solvers.diagram.groups import Group, split
from reqlang_solvers.diagram.layers import Array, Chain, Layer
from reqlang_solvers.diagram.meter import Meter, TooLarge
from reqlang_solvers.diagram.order import better_order, with_evidence
from reqlang_solvers.diagram.tables import Sortings, Table, unfold
from reqlang_solvers.formula import Choice, Formula
from reqlang_solvers.objective import Factor

_FEW_VALUES = 32  # Up to here, a column for each value is quicker than classes.
_NARROW = 24  # Nodes in the average layer.
_TRIAL_WORK = 600  # For each choice, on a declared order that looks wide.
_MOST_TRIAL_WORK = 60_000


def compile_diagram(
    formula: Formula,
    choices: Sequence[Choice],
    factors: Sequence[Factor] = (),
    evidence: Sequence[Choice] = (),
    *,
    check: Callable[[], None] = lambda: None,
    patient: bool = False,
    in_order: bool = False,
) -> Diagram:
    """Raises `TooLarge` past a budget, which is larger if `patient`.

    `evidence` are variables whose values come with each row. `check` is called often, and may
    raise to stop the work. With `in_order`, the choices are never reordered.
    """
    check()
    meter = Meter(check, patient)
    variables = {choice: position for position, choice in enumerate(choices)}
    variables |= {choice: ~position for position, choice in enumerate(evidence)}
    sizes = [choice.size for choice in choices]
    if not all(sizes):
        return Diagram(sizes, None, {})
    groups = split(formula, variables, factors, meter)
    own: dict[int, tuple[Factor, ...]] = defaultdict(tuple)
    for factor in factors:
        if len(factor.choices) == 1:
            own[variables[factor.choices[0]]] += (factor,)
    builder = _Builder({number: choice.size for choice, number in variables.items()}, own)
    chains = []
    for group in groups:
        chain = builder.smallest(group, meter, in_order)
        if chain is None:
            return Diagram(sizes, None, {})
        chains.append(chain)
    bound = {choice for group in groups for choice in group.choices}
    return Diagram(sizes, chains, {p: own[p] for p in range(len(sizes)) if p not in bound})


class _Builder:
    """Layers that are alike share their arrays."""

    def __init__(self, sizes: dict[int, int], own: dict[int, tuple[Factor, ...]]) -> None:
        self._sizes, self._own = sizes, own
        self._sortings: Sortings = {}
        self._arrays: dict[tuple[Table, object], Array] = {}

    def smallest(self, group: Group, meter: Meter, in_order: bool) -> Chain | None:
        """The declared order is worth some nodes, because it settles ties for free."""
        order = None if in_order else better_order(group)
        if order is None:
            return self._chain(group, group.choices, meter)
        with suppress(TooLarge):
            trial = meter.trial(min(_TRIAL_WORK * len(order), _MOST_TRIAL_WORK))
            chain = self._chain(group, group.choices, trial)
            if chain is None or chain.nodes <= _NARROW * len(chain.layers):
                for _ in order:
                    meter.finish_choice()
                return chain
        return self._chain(group, order, meter)

    def _chain(self, group: Group, order: Sequence[int], meter: Meter) -> Chain | None:
        sizes = {variable: self._sizes[variable] for variable in with_evidence(group, order)}
        tables = unfold(group, sizes, self._sortings, meter)
        if tables is None:
            return None
        in_factor = {choice for _, scope in group.factors for choice in scope}
        layers = []
        for (variable, size), (table, classes) in zip(sizes.items(), tables, strict=True):
            by_value = size <= _FEW_VALUES or variable in in_factor
            meter.keep_edges(len(table) * (size if by_value else len(table[0])))
            key = (table, classes if by_value else None)
            if key not in self._arrays:
                children = np.array(table, dtype=np.intp)
                self._arrays[key] = children.take(classes.of, axis=1) if by_value else children
            layers.append(
                Layer(
                    position=max(variable, ~variable),
                    given=variable < 0,
                    size=size,
                    children=self._arrays[key],
                    classes=None if by_value else classes,
                    own=self._own.get(variable, ()),
                )
            )
        return Chain(tuple(carry(layers, group.factors, meter) if group.factors else layers))
