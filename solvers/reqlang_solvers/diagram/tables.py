"""Unfold a group's rules into a table of children for each layer, and merge equal nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from reqlang_solvers.diagram.groups import Group
from reqlang_solvers.diagram.layers import DEAD, Array, Classes
from reqlang_solvers.diagram.meter import Meter
from reqlang_solvers.diagram.residuals import NO, YES, Residuals
from reqlang_solvers.masks import unpack

Table: TypeAlias = tuple[tuple[int, ...], ...]  # For each node, a child for each class.
State: TypeAlias = frozenset[int]  # The residuals that must still hold.
Sorted: TypeAlias = tuple[Classes, list[list[int]]]  # With each mask's verdict on each class.
Sortings: TypeAlias = dict[tuple[int, ...], Sorted]


def unfold(
    group: Group, sizes: dict[int, int], sortings: Sortings, meter: Meter
) -> list[tuple[Table, Classes]] | None:
    """`sizes` has the variables in the order of the layers. `None` if nothing is feasible."""
    residuals = Residuals(group, {variable: level for level, variable in enumerate(sizes)}, meter)
    if residuals.root == NO:
        return None
    states = [frozenset(residuals.members(residuals.root))]
    tables, classes = [], []
    for level, (variable, size) in enumerate(sizes.items()):
        leaves = residuals.leaves.pop(level, {})
        key = (size, *leaves)
        if key not in sortings:
            sortings[key] = _sort_values(size, list(leaves), meter)
        found, verdicts = sortings[key]
        residuals.begin(level, dict(zip(leaves.values(), verdicts, strict=True)))
        table, states = _advance(states, residuals, level, len(found.starts), meter)
        if not states:
            return None
        tables.append(table)
        classes.append(found)
        if variable >= 0:
            meter.finish_choice()
    reduced = _reduce(tables, meter)
    return list(zip(reduced, classes, strict=True)) if all(reduced) else None


def _sort_values(size: int, masks: Sequence[int], meter: Meter) -> Sorted:
    labels = np.zeros(size, dtype=np.int64)
    for count, mask in enumerate(masks, 1):
        meter.spend(5 + size // 200)
        labels = 2 * labels + unpack(mask, size)
        if not count % 24:  # Before the labels overflow.
            labels = np.unique(labels, return_inverse=True)[1]
    _, examples, of, counts = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    meter.spend(len(masks) * len(examples) // 8)
    verdicts = [np.where(unpack(mask, size)[examples], YES, NO).tolist() for mask in masks]
    members: Array = np.argsort(of, kind="stable")
    return Classes(of, members, np.cumsum(counts) - counts), verdicts


def _advance(
    states: Sequence[State], residuals: Residuals, level: int, columns: int, meter: Meter
) -> tuple[list[list[int]], list[State]]:
    here = residuals.due[level]
    following: dict[State, int] = {}
    steps: dict[State, list[tuple[State, State] | None]] = {}
    table = []
    for state in states:
        meter.spend(1 + columns * (4 + len(state)) // 6)
        due = state & here
        later = state - due
        if due not in steps:
            steps[due] = _step(due, residuals, columns, meter)
        table.append(
            [
                following.setdefault(later | step[0], len(following))
                if step and later.isdisjoint(step[1])
                else DEAD
                for step in steps[due]
            ]
        )
    return table, list(following)


def _step(
    due: State, residuals: Residuals, columns: int, meter: Meter
) -> list[tuple[State, State] | None]:
    """For each class, the residuals that these become and their negations, or `None` for false."""
    steps: list[tuple[State, State] | None] = []
    for column in zip(*map(residuals.outcomes, due), strict=True) if due else [()] * columns:
        if NO in column:
            steps.append(None)
            continue
        added = frozenset().union(*map(residuals.members, column))
        denied = frozenset([-member for member in added])
        steps.append((added, denied) if added.isdisjoint(denied) else None)
        meter.spend(1 + (len(due) + len(added)) // 4)
    return steps


def _reduce(tables: list[list[list[int]]], meter: Meter) -> list[Table]:
    """Drop the nodes that lead nowhere, and merge those with the same children."""
    renamed = [0, DEAD]
    reduced = []
    while tables:
        meter.check()
        rows: dict[tuple[int, ...], int] = {}
        children = [tuple([renamed[child] for child in row]) for row in tables.pop()]
        renamed = [rows.setdefault(c, len(rows)) if max(c) > DEAD else DEAD for c in children]
        renamed.append(DEAD)
        reduced.append(tuple(rows))
    return reduced[::-1]
