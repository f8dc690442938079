"""Unfold a group's rules into a table of children for each layer, and merge equal nodes."""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence
from typing import TypeAlias

import numpy as np

from reqlang_solvers.diagram.groups import Group
from reqlang_solvers.diagram.limits import Meter
from reqlang_solvers.diagram.residuals import NO, YES, Residuals
from reqlang_solvers.kernels import Array
from reqlang_solvers.layered.graph import DEAD
from reqlang_solvers.masks import unpack

Table: TypeAlias = tuple[tuple[int, ...], ...]  # For each node, a child for each class.
State: TypeAlias = frozenset[int]  # The residuals that must still hold.
# Values that the formula cannot tell apart form a class. This holds each value's class, how many
# there are, and each mask's verdict on each of them.
Classes: TypeAlias = tuple[Array, int, list[list[int]]]
KnownClasses: TypeAlias = dict[tuple[int, ...], Classes]

_BROKEN = (NO,)


def unfold(
    group: Group, sizes: dict[int, int], known: KnownClasses, meter: Meter
) -> list[tuple[Table, Array]] | None:
    """`sizes` has the variables in the order of the layers. `None` if nothing is feasible."""
    residuals = Residuals(group, {variable: level for level, variable in enumerate(sizes)}, meter)
    if residuals.root == NO:
        return None
    states = [frozenset(residuals.members(residuals.root))]
    tables, classes = [], []
    for level, (variable, size) in enumerate(sizes.items()):
        leaves = residuals.leaves.pop(level, {})
        key = (size, *leaves)
        if key not in known:
            known[key] = _classify(size, list(leaves), meter)
        found, columns, verdicts = known[key]
        residuals.begin(level, dict(zip(leaves.values(), verdicts, strict=True)))
        table, states = _advance(states, residuals, level, columns, meter)
        if not states:
            return None
        tables.append(table)
        classes.append(found)
        if variable >= 0:
            meter.finish_choice()
    reduced = _reduce(tables, meter)
    return list(zip(reduced, classes, strict=True)) if all(reduced) else None


def _classify(size: int, masks: Sequence[int], meter: Meter) -> Classes:
    labels = np.zeros(size, dtype=np.int64)
    for count, mask in enumerate(masks, 1):
        meter.spend(5 + size // 200)
        labels = 2 * labels + unpack(mask, size)
        if not count % 24:  # Before the labels overflow.
            labels = np.unique(labels, return_inverse=True)[1]
    _, examples, classes = np.unique(labels, return_index=True, return_inverse=True)
    meter.spend(len(masks) * len(examples) // 8)
    verdicts = [np.where(unpack(mask, size)[examples], YES, NO).tolist() for mask in masks]
    return classes, len(examples), verdicts


def _advance(
    states: Sequence[State], residuals: Residuals, level: int, columns: int, meter: Meter
) -> tuple[list[list[int]], list[State]]:
    here = residuals.due[level]
    known: dict[int, list[Collection[int]]] = {}

    def successors(residual: int) -> list[Collection[int]]:
        """For each class, the residuals that take its place. It is `_BROKEN` for false."""
        if residual not in known:
            meter.spend(3 + columns // 3)
            outcomes = residuals.outcomes(residual)
            known[residual] = [_BROKEN if it == NO else residuals.members(it) for it in outcomes]
        return known[residual]

    following: dict[State, int] = {}
    number = following.setdefault
    table = []
    for state in states:
        due = state & here
        later = state - due
        if not state.isdisjoint(map(operator.neg, state)):
            row = [DEAD] * columns
        elif due:
            row = [
                DEAD if _BROKEN in added else number(later.union(*added), len(following))
                for added in zip(*map(successors, due), strict=True)
            ]
        else:
            row = [number(state, len(following))] * columns
        table.append(row)
        meter.spend(4 + columns * (4 + len(state)) // 6 + len(state) // 2)
    return table, list(following)


def _reduce(tables: list[list[list[int]]], meter: Meter) -> list[Table]:
    """Drop the nodes that lead nowhere, and merge those with the same children."""
    renamed = [0, DEAD]
    reduced = []
    while tables:
        meter.check()
        rows: dict[tuple[int, ...], int] = {}
        children = [tuple(map(renamed.__getitem__, row)) for row in tables.pop()]
        renamed = [rows.setdefault(c, len(rows)) if max(c) > DEAD else DEAD for c in children]
        renamed.append(DEAD)
        reduced.append(tuple(rows))
    return reduced[::-1]
