"""Writes disjunctions, extremes and floors as further columns and rows of a model.

An `escape` is a sum that is at least 1 wherever what is added need not hold.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from reqlang_solvers.kernels import Array
from reqlang_solvers.milp.model import Affine, Model

Escape: TypeAlias = Affine | None

# How a sum may differ from the number that it stands for, where it only needs to bound that.
ABOVE, EXACTLY, BELOW = 1, 0, -1


def one_side(model: Model, first: Affine, second: Affine, strict: bool, escape: Escape) -> None:
    """At least one of the two sums is at most 0, or below it if `strict`."""
    switch = model.switches(len(first))
    model.at_most_zero(first, switch + escape, strict)
    model.at_most_zero(second, switch.complement + escape, strict)


def extreme(
    model: Model,
    terms: Affine,
    counts: Affine,
    rows: Array,
    size: int,
    sign: int,
    escape: Escape,
    side: int,
) -> Affine:
    """For each row, the largest of its terms that count, or with a `sign` of -1 the least."""
    terms = terms if sign > 0 else -terms
    low, high = np.full(size, np.inf), np.full(size, -np.inf)
    for ends, gather, own in zip(
        (low, high), (np.minimum, np.maximum), model.extent(terms.merged()), strict=True
    ):
        gather.at(ends, rows, own)
    low[low > high] = high[low > high] = 0
    result = model.between(low, np.maximum(low, high), model.unit_of(terms))
    model.at_least_one(counts.gathered(rows, size) + escape)
    excess, left_out = terms - result.take(rows), counts.complement
    if side * sign != BELOW:
        model.at_most_zero(excess, left_out if len(counts.at) or left_out.offsets.any() else None)
    if side * sign != ABOVE:
        wins = model.switches(len(terms))
        model.at_most_zero(wins - counts, None)
        model.at_most_zero(-excess, wins.complement)
        model.at_least_one(wins.gathered(rows, size) + escape)
    return result if sign > 0 else -result


def floor(model: Model, value: Affine) -> Affine:
    low, high = model.extent(value.merged())
    result = model.between(np.floor(low - 1e-6), np.floor(high + 1e-6), 1)
    model.at_most_zero(result - value, None)
    model.at_most_zero((value - result).plus(-1), None, strict=True)
    return result


def cliques(first: Array, second: Array) -> tuple[Array, Array]:
    """Groups in which every two form one of these pairs, and that hold all the pairs between them.

    Returns their members, and the group of each.
    """
    linked: dict[int, set[int]] = defaultdict(set)
    for a, b in zip(first.tolist(), second.tolist(), strict=True):
        linked[a].add(b)
        linked[b].add(a)
    left = {member: set(others) for member, others in linked.items()}

    def grown() -> Iterator[list[int]]:
        for member, others in left.items():
            while others:
                group, candidates = [member], linked[member]
                while candidates:
                    group.append(min(candidates & others or candidates))
                    candidates = candidates & linked[group[-1]]
                for each in group:
                    left[each].difference_update(group)
                yield group

    groups = list(grown())
    return np.concatenate(groups), np.repeat(np.arange(len(groups)), list(map(len, groups)))
