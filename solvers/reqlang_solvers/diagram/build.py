"""Compile a finite problem: split it, order each group, unfold its rules, and add its factors."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from reqlang_solvers.diagram.diagram import Diagram
from reqlang_solvers.diagram.groups import Group, better_order, split, with_evidence
from reqlang_solvers.diagram.limits import Meter, TooLarge
from reqlang_solvers.diagram.unfold import KnownClasses, Table, unfold
from reqlang_solvers.formula import Choice, Formula
from reqlang_solvers.kernels import Array
from reqlang_solvers.layered.graph import DEAD, NO_SLOT, Graph, Layer
from reqlang_solvers.objective import Factor

_FEW_VALUES = 32  # Up to here, a column for each value is quicker than classes.
_NARROW = 24  # Nodes in the average layer.
_TRIAL_WORK = 600  # For each choice, on a declared order that looks wide.
_MAX_TRIAL_WORK = 60_000
# A state is a row: a node of the plain diagram, then the values that are held. Each value, the
# layer's own included, is named by its column, and comes with the size of its choice.
Columns: TypeAlias = tuple[tuple[int, int], ...]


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
        return Diagram(sizes, None)
    own: dict[int, Factor] = {}
    joint = []
    for factor in factors:  # A layer holds one factor of its choice alone. The rest become links.
        if len(factor.choices) == 1 and variables[factor.choices[0]] not in own:
            own[variables[factor.choices[0]]] = factor
        else:
            joint.append(factor)
    groups = split(formula, variables, joint, meter)
    builder = _Builder({number: choice.size for choice, number in variables.items()}, own)
    parts = []
    for group in groups:
        graph = builder.smallest(group, meter, in_order)
        if graph is None:
            return Diagram(sizes, None)
        parts.append(graph)
    bound = {choice for group in groups for choice in group.choices}
    return Diagram(sizes, parts, [builder.free(p) for p in range(len(sizes)) if p not in bound])


class _Builder:
    """Layers that are alike share their arrays."""

    def __init__(self, sizes: dict[int, int], own: dict[int, Factor]) -> None:
        self._sizes, self._own = sizes, own
        self._classes: KnownClasses = {}
        self._arrays: dict[tuple[Table, int], Array] = {}

    def smallest(self, group: Group, meter: Meter, in_order: bool) -> Graph | None:
        """The declared order is worth some nodes, because it settles ties for free."""
        order = None if in_order else better_order(group)
        if order is None:
            return self._graph(group, group.choices, meter)
        with suppress(TooLarge):
            trial = meter.trial(min(_TRIAL_WORK * len(order), _MAX_TRIAL_WORK))
            graph = self._graph(group, group.choices, trial)
            if graph is None or graph.nodes <= _NARROW * len(graph.layers):
                for _ in order:
                    meter.finish_choice()
                return graph
        return self._graph(group, order, meter)

    def _graph(self, group: Group, order: Sequence[int], meter: Meter) -> Graph | None:
        sizes = {variable: self._sizes[variable] for variable in with_evidence(group, order)}
        tables = unfold(group, sizes, self._classes, meter)
        if tables is None:
            return None
        in_factor = {choice for _, scope in group.factors for choice in scope}
        layers = []
        for (variable, size), (table, classes) in zip(sizes.items(), tables, strict=True):
            by_value = size <= _FEW_VALUES or variable < 0 or variable in in_factor
            meter.keep_edges(len(table) * (size if by_value else len(table[0])))
            key = (table, id(classes) if by_value else 0)
            if key not in self._arrays:
                children = np.array(table, dtype=np.intp)
                self._arrays[key] = children.take(classes, axis=1) if by_value else children
            layers.append(self._layer(variable, self._arrays[key], None if by_value else classes))
        return Graph(
            tuple(_with_factors(layers, group.factors, meter) if group.factors else layers)
        )

    def free(self, choice: int) -> Layer:
        """The layer of a choice that no rule reads."""
        return self._layer(choice, _to_the_end(self._sizes[choice]), None)

    def _layer(self, variable: int, children: Array, classes: Array | None) -> Layer:
        size, own = self._sizes[variable], self._own.get(variable)
        start, skipped = (0, size) if own is None else (own.start, min(own.skipped, size))
        position = max(variable, ~variable)
        return Layer(position, size, children, start, skipped, (), variable < 0, classes)


@lru_cache(maxsize=64)
def _to_the_end(size: int) -> Array:
    return np.broadcast_to(0, (1, size))


def _with_factors(
    layers: Sequence[Layer], factors: Sequence[tuple[Factor, list[int]]], meter: Meter
) -> list[Layer]:
    """Split nodes by the earlier values that factors still need, so each edge has its slots.

    The layers of the factors' choices must have a column for each value.
    """
    level_of = {layer.position: level for level, layer in enumerate(layers) if not layer.given}
    ending = defaultdict(list)
    needed_until: dict[int, int] = {}
    for factor, scope in factors:
        levels = [level_of[choice] for choice in scope]
        ending[max(levels)].append((factor, levels))
        for level in levels:
            needed_until[level] = max(needed_until.get(level, 0), *levels)
    states = np.zeros((1, 1), dtype=np.int64)
    held: list[int] = []
    seen: dict[tuple[Any, ...], tuple[Array, tuple[Array, ...], Array]] = {}  # Layers repeat.
    result = []
    for level, layer in enumerate(layers):
        place = {it: (column, layers[it].size) for column, it in enumerate([*held, level], 1)}
        held = [it for it in place if needed_until.get(it, 0) > level]
        kept = tuple(place[it] for it in held)
        ends = tuple((f.start, f.skipped, tuple(place[it] for it in on)) for f, on in ending[level])
        edges = len(states) * layer.children.shape[1]
        meter.keep_edges(edges - layer.children.size)
        meter.spend(5 + states.size // 100)
        key = (id(layer.children), states.shape, states.tobytes(), kept, ends)
        if key not in seen:
            meter.spend(30 + edges * (1 + len(kept) + len(ends)) // 8)
            seen[key] = _split_nodes(layer.children, states, kept, ends)
        children, slots, states = seen[key]
        result.append(replace(layer, children=children, links=slots))
        if not layer.given:
            meter.finish_choice()
    return result


def _split_nodes(
    plain: Array, states: Array, kept: Columns, ends: Sequence[tuple[int, int, Columns]]
) -> tuple[Array, tuple[Array, ...], Array]:
    targets = plain[states[:, 0]].astype(np.int64)
    values = np.broadcast_arrays(*states.T[:, :, None], np.arange(plain.shape[1]))

    def combined(first: Array, columns: Columns) -> Array:
        if math.prod(size for _, size in columns) >= 1 << 40:
            raise TooLarge("the scores tie too many choices together")
        for column, size in columns:
            first = first * size + values[column]
        return first

    slots = []
    for start, skipped, columns in ends:
        combination = combined(np.zeros_like(targets), columns)
        slots.append(np.where(combination < skipped, NO_SLOT, combination + (start - skipped)))
    live = targets != DEAD
    codes = combined(targets, kept)[live]
    _, examples, numbers = np.unique(codes, return_index=True, return_inverse=True)
    children = np.full(targets.shape, DEAD, dtype=np.intp)
    children[live] = numbers
    fields = [targets, *(values[column] for column, _ in kept)]
    return children, tuple(slots), np.stack([field[live][examples] for field in fields], axis=1)
