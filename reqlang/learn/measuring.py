"""How near a decoder's score comes to the best (ρ), and how it changes with the weights (τ)."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from reqlang.core.arguments import choice
from reqlang.data.columns import Array
from reqlang.errors import DataError
from reqlang.learn.decoders import DECODERS, Trellises
from reqlang.learn.features import WordMatrix
from reqlang.learn.tagger import SequenceTagger
from reqlang.theory import arguments
from reqlang.wording import counted, given
from reqlang_solvers.layered.trellis import relaxed as relaxed_trellis


@dataclass(frozen=True, eq=False)
class Measurement:
    """What `measure` observed.

    Attributes
    ----------
    decoder : str
    rho, mean_rho : float
        The least and the mean s(y′)/s(y*) over the sentences with s(y*) > 0, or NaN if there is
        none.
    tau : float
        The steepest change of the decoded score that was seen.
    relaxed_rho, mean_relaxed_rho : float
        The greatest and the mean ratio of the relaxation.
    measured, nonpositive, rejected : int
        How many sentences have s(y*) > 0, have s(y*) ≤ 0, and have no feasible tags.
    best, decoded, relaxed : array of float
        Each sentence's score, or NaN if nothing is feasible.

    Examples
    --------
    >>> from reqlang.learn import SequenceTagger, measure
    >>> features, tags = [[["in"], ["Oslo"]]], [["O", "B"]]
    >>> tagger = SequenceTagger().fit(features, tags)
    >>> measure(tagger, features).measured
    1
    """

    decoder: str
    rho: float
    mean_rho: float
    tau: float
    relaxed_rho: float
    mean_relaxed_rho: float
    measured: int
    nonpositive: int
    rejected: int
    best: Array = field(repr=False)
    decoded: Array = field(repr=False)
    relaxed: Array = field(repr=False)

    def __str__(self) -> str:
        lines = [f"{self.decoder} on {counted(len(self.best), 'sentence')}"]
        if self.measured:
            lines += [
                f"  rho: worst {self.rho:.4f}, mean {self.mean_rho:.4f}",
                f"  relaxation: worst {self.relaxed_rho:.4f}, mean {self.mean_relaxed_rho:.4f}",
            ]
        if not math.isnan(self.tau):
            lines.append(f"  tau: at least {self.tau:.4f}")
        if self.nonpositive:
            lines.append(f"  no ratio, as the best score is not above 0: {self.nonpositive:,}")
        if self.rejected:
            lines.append(f"  no feasible tags: {self.rejected:,}")
        return "\n".join(lines)


def measure(
    tagger: SequenceTagger,
    features: object,
    X: object = None,
    *,
    decoder: str | None = None,
    draws: int = 4,
    step: float = 0.01,
    seed: int = 0,
) -> Measurement:
    """The observed ρ and τ of a decoder, under a tagger's fitted weights.

    Parameters
    ----------
    tagger : SequenceTagger
    features, X
        As in `SequenceTagger.fit`.
    decoder : str, optional
        By default the tagger's own. `"mix"` keeps the choices that `predict` makes.
    draws : int, default 4
        For τ every weight is moved once upwards, and then so many times with random signs.
    step : float, default 0.01
        The size of a move, as a share of the largest weight.
    seed : int, default 0

    Returns
    -------
    Measurement

    Raises
    ------
    DataError
        If the tagger is not fitted, or an argument cannot be used.
    UnsupportedError
        If the rules cannot be read from left to right.

    Examples
    --------
    >>> from reqlang.learn import SequenceTagger, measure
    >>> features, tags = [[["in"], ["Oslo"]]], [["O", "B"]]
    >>> tagger = SequenceTagger().fit(features, tags)
    >>> measure(tagger, features, decoder="viterbi").rho
    1.0
    """
    words, scores, trellises = require_tagger(tagger)._sentences(features, X)
    name = tagger.decoder if decoder is None else decoder
    choice("decoder", name, DECODERS)
    draws, step = arguments.count("draws", draws, 0), arguments.probability("step", step)
    random = np.random.default_rng(arguments.count("seed", seed, 0))
    if not len(words.lengths):
        raise DataError("`features` has no sentences")
    decoders, exact = (tagger._decoders(each, len(words.lengths)) for each in (name, "viterbi"))
    coef, transitions = tagger.coef_, tagger.transitions_
    best, decoded = (
        _decoded_scores(each, scores, transitions, trellises) for each in (exact, decoders)
    )
    # On a chain the relaxation's vertices are whole sequences, so Viterbi solves it exactly.
    relaxed_graphs = {graph: graph and relaxed_trellis(graph) for graph in set(trellises.graphs)}
    relaxation = Trellises([relaxed_graphs[graph] for graph in trellises.graphs], words.lengths)
    relaxed = _decoded_scores(exact, scores, transitions, relaxation)
    relaxed = np.maximum(relaxed, best)  # Rounding can favour a path that scores a little less.

    sizes = norms(words, len(transitions)).sizes
    movable = ~np.isnan(best) & (sizes > 0)
    shift = step * (max(np.abs(coef).max(initial=0), np.abs(transitions).max()) or 1.0)
    slopes = []
    for shifts in [[shift]] + [[-shift, shift]] * draws:
        moved = words.scores(coef + random.choice(shifts, coef.shape))
        again = _decoded_scores(
            decoders, moved, transitions + random.choice(shifts, transitions.shape), trellises
        )
        slopes += (np.abs(again - decoded)[movable] / (shift * sizes[movable])).tolist()

    positive = best > 0
    ratios, relaxed_ratios = (
        totals[positive] / best[positive] if positive.any() else np.full(1, math.nan)
        for totals in (decoded, relaxed)
    )
    return Measurement(
        decoder=name,
        rho=min(float(ratios.min()), 1.0),
        mean_rho=min(float(ratios.mean()), 1.0),
        tau=max(slopes, default=math.nan),
        relaxed_rho=float(relaxed_ratios.max()),
        mean_relaxed_rho=float(relaxed_ratios.mean()),
        measured=int(positive.sum()),
        nonpositive=int((best <= 0).sum()),
        rejected=int(np.isnan(best).sum()),
        best=best,
        decoded=decoded,
        relaxed=relaxed,
    )


def require_tagger(tagger: object) -> SequenceTagger:
    if not isinstance(tagger, SequenceTagger):
        raise DataError(f"`tagger` must be a fitted `SequenceTagger`, got {given(tagger)}")
    return tagger


def _decoded_scores(
    decoders: Array, scores: Array, transitions: Array, trellises: Trellises
) -> Array:
    """The score of each sentence's decoded tags."""
    tags = trellises.decode(decoders, scores, transitions)
    totals, end = np.full(len(decoders), math.nan), 0
    for row, length in enumerate(trellises.lengths.tolist()):
        words, end = np.arange(end, end + length), end + length
        if trellises.graphs[row] is not None:
            path = tags[words]
            totals[row] = scores[words, path].sum() + transitions[path[:-1], path[1:]].sum()
    return totals


@dataclass(frozen=True, eq=False)
class Norms:
    """How large Φ(x, y) can be. The figures are exact with no rules and no negative feature."""

    words: list[Array]  # For each sentence, each word's ‖x‖.
    sizes: Array  # Mᵢ, each sentence's largest ‖Φ‖₁.
    radii: Array  # Each sentence's largest ‖Φ‖.
    active: int  # λ, the most weights that one sentence can touch.


def norms(words: WordMatrix, tags: int) -> Norms:
    each, sizes, radii, active = [], [], [], 1
    for row, length in enumerate(words.lengths.tolist()):
        first, pairs = words.firsts[row], max(0, length - 1)
        starts = words.starts[first : first + length + 1]
        own = slice(starts[0], starts[-1])
        used, columns = np.unique(words.columns[own], return_inverse=True)
        table = np.zeros((length, len(used)))
        cells = np.arange(length).repeat(np.diff(starts)), columns
        np.add.at(table, cells, words.values[own])
        totals = np.abs(table).sum(axis=0)  # Φ is longest when all words have one tag.
        each.append(np.linalg.norm(table, axis=1))
        sizes.append(totals.sum() + pairs)
        radii.append(np.hypot(np.linalg.norm(totals), pairs))
        active = max(active, tags * int(np.count_nonzero(totals)) + (tags**2 if pairs else 0))
    return Norms(each, np.array(sizes), np.array(radii), active)
