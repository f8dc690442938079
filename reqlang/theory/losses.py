"""Margins and losses behind a verifier: of one label, and of a linear chain under Hamming loss."""

from __future__ import annotations

import os
from collections.abc import Iterable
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
from reqlang.wording import counted
from reqlang_solvers.layered.graph import DEAD, Graph

Rules: TypeAlias = Verifier | str | os.PathLike[str] | None


def margins(scores: ArrayLike, truth: ArrayLike, mask: ArrayLike | None = None) -> Floats:
    """Each row's true score, less the best score of another feasible label.

    Parameters
    ----------
    scores : array of rows × labels
    truth : array of int
        Each true label's column.
    mask : array of rows × labels, optional
        True where a label is feasible.

    Returns
    -------
    array of float
        −∞ where the true label is infeasible, and +∞ where it alone is feasible. A row is an error
        unless its margin is above 0.

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> theory.margins([[2.0, 1.5, 3.0]], [0], [[True, True, False]]).tolist()
    [0.5]
    """
    table = arguments.floats("scores", scores, "rows × labels")
    true = np.arange(len(table)), arguments.positions("truth", truth, *table.shape)
    feasible = (
        np.ones(table.shape, bool) if mask is None else arguments.flags("mask", mask, table.shape)
    )
    rivals = np.where(feasible, table, -np.inf)
    rivals[true] = -np.inf
    with np.errstate(over="ignore"):
        return np.where(feasible[true], table[true] - rivals.max(axis=1), -np.inf)


def ramp(margins: ArrayLike, margin: float) -> Floats:
    """The ramp loss, clip(1 − t/r, 0, 1), for each t of `margins`.

    Parameters
    ----------
    margins : array
    margin : float
        r, which is above 0.

    Returns
    -------
    array of float

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.

    Examples
    --------
    >>> from reqlang import theory
    >>> theory.ramp([-1, 0.5, 3], 2).tolist()
    [1.0, 0.75, 0.0]
    """
    width = arguments.positive("margin", margin)
    return 1 - np.clip(arguments.floats("margins", margins, None, infinite=True), 0, width) / width


def additive_loss(
    scores: Iterable[ArrayLike],
    transitions: ArrayLike,
    truth: Iterable[ArrayLike],
    *,
    margin: float,
    rules: Rules = None,
    X: object = None,
) -> Floats:
    """For each sentence, clip(max of L(y′, y) − d/r, 0, 1), with d = s(y) − s(y′).

    y′ is any other feasible sequence. The loss is 1 where y itself is infeasible.

    Parameters
    ----------
    scores : list of arrays
        For each sentence, words × tags.
    transitions : array of tags × tags
    truth : list of arrays
        For each sentence, its true tags' positions.
    margin : float
        r, which is above 0.
    rules : Verifier or path, optional
        Their one output is a sequence of labels.
    X : batch, optional
        A row for each sentence, if the rules read inputs.

    Returns
    -------
    array of float

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.
    UnsupportedError
        If the rules cannot be read from left to right, or have another kind of output.

    Examples
    --------
    >>> from reqlang import theory
    >>> sentence = [[[2, 0], [1, 0]]], [[0, 0], [0, 0]], [[0, 0]]
    >>> theory.additive_loss(*sentence, margin=4).tolist()
    [0.25]
    """
    chains = _read_chains(scores, transitions, truth, rules, X)
    return _margin_losses(chains, margin, multiplicative=False)


def multiplicative_loss(
    scores: Iterable[ArrayLike],
    transitions: ArrayLike,
    truth: Iterable[ArrayLike],
    *,
    margin: float,
    rules: Rules = None,
    X: object = None,
) -> Floats:
    """As `additive_loss`, but clip(max of L(y′, y)·(1 − d/r), 0, 1).

    Parameters
    ----------
    scores, transitions, truth, margin, rules, X
        As in `additive_loss`.

    Returns
    -------
    array of float

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.
    UnsupportedError
        If the rules cannot be read from left to right, or have another kind of output.

    Examples
    --------
    >>> from reqlang import theory
    >>> sentence = [[[2, 0], [1, 0]]], [[0, 0], [0, 0]], [[0, 0]]
    >>> theory.multiplicative_loss(*sentence, margin=4).tolist()
    [0.375]
    """
    chains = _read_chains(scores, transitions, truth, rules, X)
    return _margin_losses(chains, margin, multiplicative=True)


def sequence_margins(
    scores: Iterable[ArrayLike],
    transitions: ArrayLike,
    truth: Iterable[ArrayLike],
    *,
    rho: float = 1.0,
    rules: Rules = None,
    X: object = None,
) -> Floats:
    """For each sentence, ρ·s(y) less the best score of another feasible sequence.

    Parameters
    ----------
    scores, transitions, truth, rules, X
        As in `additive_loss`.
    rho : float, default 1

    Returns
    -------
    array of float
        −∞ where y is infeasible, and +∞ where it alone is feasible.

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.
    UnsupportedError
        If the rules cannot be read from left to right, or have another kind of output.

    Examples
    --------
    >>> from reqlang import theory
    >>> sentence = [[[2, 0], [1, 0]]], [[0, 0], [0, 0]], [[0, 0]]
    >>> theory.sequence_margins(*sentence).tolist()
    [1.0]
    """
    rho = arguments.positive("rho", rho)
    found = []
    for chain in _read_chains(scores, transitions, truth, rules, X):
        own, *rivals = chain.best_by_distance().tolist()
        found.append(own if own == -np.inf else rho * own - max(rivals, default=-np.inf))
    return np.array(found)


def pac_bayes_loss(
    scores: Iterable[ArrayLike],
    transitions: ArrayLike,
    truth: Iterable[ArrayLike],
    *,
    sizes: ArrayLike,
    rho: float = 1.0,
    rules: Rules = None,
    X: object = None,
) -> Floats:
    """For each sentence, the largest Hamming loss of a feasible y with ρ·s(y*) − s(y) ≤ Mᵢ.

    Parameters
    ----------
    scores, transitions, truth, rules, X
        As in `additive_loss`.
    sizes : array of float
        Each sentence's Mᵢ, the largest ‖Φ(xᵢ, y)‖₁.
    rho : float, default 1
        For an overestimate, ρ > 1, the condition is ≥ −Mᵢ.

    Returns
    -------
    array of float
        1 where no y meets the condition.

    Raises
    ------
    DataError
        If an argument has the wrong shape, or is out of range.
    UnsupportedError
        If the rules cannot be read from left to right, or have another kind of output.

    Examples
    --------
    >>> from reqlang import theory
    >>> sentence = [[[2, 0], [1, 0]]], [[0, 0], [0, 0]], [[0, 0]]
    >>> theory.pac_bayes_loss(*sentence, sizes=[1]).tolist()
    [0.5]
    """
    rho = arguments.positive("rho", rho)
    chains = _read_chains(scores, transitions, truth, rules, X)
    limits = arguments.floats("sizes", sizes, "rows")
    arguments.require_shape("sizes", limits, (len(chains),))
    arguments.refuse("sizes", limits, limits < 0, "is negative")
    losses = np.ones(len(chains))
    for row, (chain, limit) in enumerate(zip(chains, limits, strict=True)):
        if chain.trellis is None:
            continue
        best = chain.best_by_distance()
        target = rho * best.max()
        near = target - best <= limit if rho <= 1 else target + chain.best_by_distance(-1) >= -limit
        if near.any():
            losses[row] = np.flatnonzero(near)[-1] / max(1, len(chain.scores))
    return losses


def _margin_losses(chains: list[_Chain], margin: float, *, multiplicative: bool) -> Floats:
    width = arguments.positive("margin", margin)
    losses = np.ones(len(chains))
    for row, chain in enumerate(chains):
        best = chain.best_by_distance()
        if best[0] == -np.inf:
            continue
        # At one distance, both losses are largest for the rival that scores highest.
        shares = np.arange(1, len(best)) / max(1, len(chain.scores))
        with np.errstate(over="ignore"):
            leads = (best[0] - best[1:]) / width
        each = shares * (1 - leads) if multiplicative else shares - leads
        losses[row] = min(1.0, each.max(initial=0.0))
    return losses


@dataclass(frozen=True, eq=False)
class _Chain:
    """One sentence, with its true tags and its feasible sequences."""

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


def _read_chains(
    scores: object, transitions: ArrayLike, truth: object, rules: Rules, X: object
) -> list[_Chain]:
    links = arguments.floats("transitions", transitions, "tags × tags")
    tags = len(links)
    arguments.require_shape("transitions", links, (tags, tags))
    tables = [
        _table(f"scores[{at}]", row, links)
        for at, row in enumerate(arguments.rows("scores", scores))
    ]
    paths = arguments.rows("truth", truth)
    if len(paths) != len(tables):
        raise DataError(f"`scores` has {counted(len(tables), 'row')}, but `truth` has {len(paths)}")
    found = _feasible_sets(rules, X, np.array([len(table) for table in tables]), tags)
    return [
        _Chain(table, links, arguments.positions(f"truth[{at}]", path, len(table), tags), trellis)
        for at, (table, path, trellis) in enumerate(zip(tables, paths, found, strict=True))
    ]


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
