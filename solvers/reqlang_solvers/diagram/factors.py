"""Split nodes by the earlier values that a factor still needs, so that each edge has its slots."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from reqlang_solvers.diagram.meter import Meter, TooLarge
from reqlang_solvers.graph import DEAD, NO_SLOT, Layer
from reqlang_solvers.kernels import Array
from reqlang_solvers.objective import Factor

# A state is a row: a node of the plain diagram, then the values that are held. Each value, the
# layer's own included, is named by its column, and comes with the size of its choice.
Columns: TypeAlias = tuple[tuple[int, int], ...]


def carry(
    layers: Sequence[Layer], factors: Sequence[tuple[Factor, list[int]]], meter: Meter
) -> list[Layer]:
    """The layers of the factors' choices must have a column for each value."""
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
            seen[key] = _split(layer.children, states, kept, ends)
        children, slots, states = seen[key]
        result.append(replace(layer, children=children, links=slots))
        if not layer.given:
            meter.finish_choice()
    return result


def _split(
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
