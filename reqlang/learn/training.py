"""The structured perceptron and passive-aggressive updates, with averaged weights."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from reqlang.data.columns import Array
from reqlang.learn.decoders import VITERBI, Trellises, decode_sentences
from reqlang.learn.features import FeatureValues, WordMatrix, add_scores
from reqlang_solvers.kernels import FloatTableOut, Ints, IntsOut, kernel, split_work
from reqlang_solvers.layered.graph import Cells, Layers
from reqlang_solvers.layered.max_sum import EDGES_PER_CALL

UPDATES, STAGES = ("perceptron", "pa"), ("learning", "inference")
_ROUNDING = 1e-12
_MISTAKES, _UNDOMINATED = range(2)  # What a run counts.


@dataclass(frozen=True)
class Run:
    """The record of training, before the weights were averaged."""

    mistakes_by_epoch: tuple[int, ...]
    dominated: bool  # Whether s(y′) ≥ ρ·s(y) held at every update.

    @property
    def mistakes(self) -> int:
        return sum(self.mistakes_by_epoch)


@dataclass(frozen=True)
class Setup:
    """What the mistake bound must know of `fit`, whatever `set_params` has changed since."""

    update: str
    rho: float
    when: str
    data: int | None  # The `fingerprint` of the sentences, or `None` if a file does not have it.


def fingerprint(words: WordMatrix, truth: Array) -> int:
    """A checksum of the sentences' features and tags, the same in any order and on any machine."""
    tags, starts, columns, values = (
        np.ascontiguousarray(it, "<f8") for it in (truth, words.starts, words.columns, words.values)
    )
    total = 0
    for first, end in pairwise(words.firsts.tolist()):
        own, checksum = slice(words.starts[first], words.starts[end]), 0
        for part in (
            tags[first:end],
            starts[first : end + 1] - starts[first],
            columns[own],
            values[own],
        ):
            checksum = zlib.crc32(part.data, checksum)
        total += checksum
    return total


class Learner:
    """The weights have a row for each feature, and then one for each tag that may come before."""

    def __init__(
        self,
        words: WordMatrix,
        truth: Array,
        shape: tuple[int, int],
        rho: float,
        max_step: float | None,
    ) -> None:
        """`shape` is features × tags. `max_step` is C, or `None` for the perceptron."""
        (self._features, tags), self._words, self._truth = shape, words, truth
        self._weights = np.zeros((self._features + tags, tags))
        # The sum of each update times the number of visits before it. The average is made from it.
        self._weighted_updates = np.zeros(self._weights.shape)
        self._counts, self._visits = np.zeros(2, np.int64), 0
        self._mistakes: list[int] = []
        line_of = np.zeros(len(self._weights), np.int64)
        self._state = (
            self._weights,
            self._weighted_updates,
            line_of,
            self._counts,
            rho,
            max_step or 0.0,
        )

    def epoch(
        self, trellises: Trellises, rows: Array, decoders: Array, advance: Callable[[int], None]
    ) -> None:
        """Visit these sentences in turn, each with its decoder."""
        words = self._words
        work = trellises.edges + np.diff(words.starts[words.firsts]) * self._weights.shape[1]
        graphs = *trellises.packed, trellises.first_layers, words.lengths
        sentences = words.columns, words.values, words.starts, words.firsts, self._truth
        for some in split_work(work[rows], EDGES_PER_CALL):
            visit = self._visits + some.start
            arguments = *graphs, *sentences, rows[some], decoders[some], visit, *self._state
            _train_on(*arguments)
            advance(len(rows[some]))
        self._end_epoch(rows)

    def epoch_by_search(
        self,
        free: Trellises,
        search: Callable[[int, Array, Array], Array],
        rows: Array,
        advance: Callable[[int], None],
    ) -> None:
        """As `epoch`, with the best tags that `search` finds from a row's scores and transitions.

        It is not asked where the true tags are the best even without the rules.
        """
        words, transitions = self._words, self._weights[self._features :]
        viterbi = np.full(1, VITERBI)
        for visit, row in enumerate(rows.tolist(), self._visits):
            own = slice(*words.firsts[row : row + 2])
            truth, starts = self._truth[own], words.starts[own.start :]
            scores, guess = np.zeros((len(truth), len(transitions))), np.zeros_like(truth)
            add_scores(words.columns, words.values, starts, self._weights, scores)
            graph = *free.packed, free.first_layers[row:], words.lengths[row : row + 1]
            decode_sentences(*graph, viterbi, scores, transitions, guess)
            if (guess != truth).any():
                guess[:] = search(row, scores, transitions)
                _update(words.columns, words.values, starts, truth, guess, visit, *self._state)
            advance(1)
        self._end_epoch(rows)

    def _end_epoch(self, rows: Array) -> None:
        self._visits += len(rows)
        self._mistakes.append(int(self._counts[_MISTAKES]))
        self._counts[_MISTAKES] = 0

    def finish(self) -> tuple[Array, Array, Run]:
        """The mean of the weights after each visit, features' and transitions', and the record."""
        self._weighted_updates /= self._visits
        self._weights -= self._weighted_updates
        run = Run(tuple(self._mistakes), not self._counts[_UNDOMINATED])
        return self._weights[: self._features], self._weights[self._features :], run


@kernel
def _train_on(
    layers: Layers,
    cells: Cells,
    first_layers: Ints,
    lengths: Ints,
    columns: Ints,
    values: FeatureValues,
    starts: Ints,
    firsts: Ints,
    truth: Ints,
    rows: Ints,
    decoders: Ints,
    visit: int,
    weights: FloatTableOut,
    weighted_updates: FloatTableOut,
    line_of: IntsOut,
    counts: IntsOut,
    rho: float,
    max_step: float,
) -> None:
    tags = weights.shape[1]
    transitions = weights[len(weights) - tags :]
    for at in range(len(rows)):
        row = rows[at]
        scores, guess = np.zeros((lengths[row], tags)), np.zeros(lengths[row], np.int64)
        own, true = starts[firsts[row] :], truth[firsts[row] :]
        add_scores(columns, values, own, weights, scores)
        first, length = first_layers[row:], lengths[row : row + 1]
        decode_sentences(layers, cells, first, length, decoders[at:], scores, transitions, guess)
        _update(
            columns,
            values,
            own,
            true,
            guess,
            visit + at,
            weights,
            weighted_updates,
            line_of,
            counts,
            rho,
            max_step,
        )


@kernel
def _update(
    columns: Ints,
    values: FeatureValues,
    starts: Ints,
    truth: Ints,
    guess: Ints,
    visit: int,
    weights: FloatTableOut,
    weighted_updates: FloatTableOut,
    line_of: IntsOut,
    counts: IntsOut,
    rho: float,
    max_step: float,
) -> None:
    """After a mistake, move the weights along Δ = ρ·Φ(truth) − Φ(guess).

    Φ is sparse: it has a line only for each row of the weights that the sentence reads. `line_of`
    is scratch space, with each such row's line plus 1. It is all zeros before and after.
    """
    wrong = False
    for word in range(len(guess)):
        wrong |= guess[word] != truth[word]
    if not wrong:
        return
    counts[_MISTAKES] += 1
    tags, used = weights.shape[1], 0
    most = starts[len(guess)] - starts[0] + 2 * len(guess)
    rows, phi = np.zeros(most, np.int64), np.zeros((most, 2 * tags))  # The truth's, the guess's.
    for side in range(2):
        path = guess if side else truth
        for word in range(len(guess)):
            for at in range(starts[word], starts[word + 1] + (word > 0)):
                if at < starts[word + 1]:
                    row, value = columns[at], values[at]
                else:
                    row, value = len(weights) - tags + path[word - 1], 1.0
                if not line_of[row]:
                    rows[used] = row
                    line_of[row] = used = used + 1
                phi[line_of[row] - 1, side * tags + path[word]] += value
    lead = size = norm = 0.0
    for line in range(used):
        line_of[rows[line]] = 0
        for tag in range(tags):
            phi[line, tag] = delta = rho * phi[line, tag] - phi[line, tags + tag]
            term = weights[rows[line], tag] * delta
            lead, size, norm = lead + term, size + abs(term), norm + delta * delta
    counts[_UNDOMINATED] += lead > _ROUNDING * size
    step = 1.0
    if max_step:
        step = min(max_step, max(0.0, 1 - lead) / norm) if norm else 0.0
    for line in range(used):
        for tag in range(tags):
            weights[rows[line], tag] += phi[line, tag] * step
            weighted_updates[rows[line], tag] += visit * (phi[line, tag] * step)
