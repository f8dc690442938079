"""Scored sentences with their feasible sets, and the sweep that every loss on them reads."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reqlang.core.trellises import free_trellises, sequence_labels, trellises
from reqlang.errors import DataError, UnsupportedError
from reqlang.loading import verifier_of
from reqlang.theory import arguments
from reqlang.theory.arguments import Floats
from reqlang.verifier import Verifier
from reqlang.wording import counted, given
from reqlang_solvers.graph import DEAD, Graph

Rules: TypeAlias = Verifier | str | os.PathLike[str] | None


@dataclass(frozen=True, eq=False)
class Chain:
    scores: Floats  # Words × tags.
    transitions: Floats
    truth: NDArray[np.intp]
    trellis: Graph | None  # `None` if nothing is feasible.

    def best_by_distance(self, sign: int = 1) -> Floats:
        """For 0 to L wrong words, the highest `sign`·s(y) of a feasible y. −∞ where none is."""
        if self.trellis is None:
            return np.full(len(self.scores) + 1, -np.inf)
        links = np.append(self.transitions, 0)  # For NO_SLOT, which is −1.
        onward = np.zeros((1, 1))  # States × wrong words from here to the end.
        for at in reversed(range(len(self.scores))):
            layer, true = self.trellis.layers[at], self.truth[at]
            moves, gains = layer.children, sign * (self.scores[at] + links[layer.links[0]])
            totals = onward[moves] + np.where(moves == DEAD, -np.inf, gains)[:, :, None]
            onward = np.full((len(moves), onward.shape[1] + 1), -np.inf)
            onward[:, :-1] = totals[:, true]
            totals[:, true] = -np.inf
            np.maximum(onward[:, 1:], totals.max(axis=1), out=onward[:, 1:])
        best: Floats = onward[0]
        return best


def read_chains(
    scores: object, transitions: ArrayLike, truth: object, rules: Rules, X: object
) -> list[Chain]:
    links = arguments.floats("transitions", transitions, "tags × tags")
    tags = len(links)
    arguments.require_shape("transitions", links, (tags, tags))
    tables = [_table(f"scores[{at}]", row, links) for at, row in enumerate(rows("scores", scores))]
    paths = rows("truth", truth)
    if len(paths) != len(tables):
        raise DataError(f"`scores` has {counted(len(tables), 'row')}, but `truth` has {len(paths)}")
    found = _feasible_sets(rules, X, np.array([len(table) for table in tables]), tags)
    return [
        Chain(table, links, arguments.positions(f"truth[{at}]", path, len(table), tags), trellis)
        for at, (table, path, trellis) in enumerate(zip(tables, paths, found, strict=True))
    ]


def rows(name: str, values: Any, *, empty: bool = False) -> list[Any]:
    """A list whose entries may differ in size."""
    listable = isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping | Set)
    if not listable or getattr(values, "ndim", 1) == 0:
        raise DataError(f"`{name}` must be a list, got {given(values)}")
    if not (found := list(values)) and not empty:
        raise DataError(f"`{name}` must be a non-empty list")
    return found


def _table(name: str, values: ArrayLike, links: Floats) -> Floats:
    table, tags = arguments.floats(name, values, None), len(links)
    if table.shape == (0,):
        return table.reshape(0, tags)
    if table.shape[1:] != (tags,):
        raise DataError(f"`{name}` must be words × {tags} tags, not of shape {table.shape}")
    with np.errstate(over="ignore"):
        if np.isinf(2 * (np.abs(table).sum() + len(table) * np.abs(links).max())):
            raise DataError(f"`{name}` and `transitions` are too large to add up")
    return table


def _feasible_sets(rules: Rules, X: object, lengths: NDArray[Any], tags: int) -> list[Graph | None]:
    if rules is None:
        if X is not None:
            raise DataError("`X` is read only by rules, and `rules` is None")
        return free_trellises(tags, lengths)
    problem = verifier_of(rules).problem
    rule_file = problem.rule_file("a sequence's loss")
    if (space := sequence_labels(problem)) is None:
        raise UnsupportedError("`rules` must have one output, a sequence of labels")
    if space.size != tags:
        raise DataError(f"the rules declare {counted(space.size, 'tag')}, the scores {tags}")
    if X is None and rule_file.program.inputs:
        raise DataError("the rules read inputs, so `X` is needed, with a row for a sentence")
    inputs = rule_file.read_inputs(X, len(lengths))
    if inputs.size != len(lengths):
        raise DataError(f"`X` has {counted(inputs.size, 'row')}, but `scores` has {len(lengths)}")
    return trellises(problem, inputs, lengths)
