"""The structured perceptron and passive-aggressive updates, with averaged weights."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from reqlang.data.columns import Array
from reqlang.learn.features import Words
from reqlang.learn.screening import doubtful

UPDATES, STAGES = ("perceptron", "pa"), ("learning", "inference")
_ROUNDING = 1e-12
_MOST_AHEAD = 48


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


def fingerprint(words: Words, truth: Array) -> int:
    """A checksum of the sentences' features and tags, the same in any order and on any machine."""
    total = 0
    for row, tags in enumerate(words.split(truth)):
        own = words.sentence(row)
        values = np.ones(len(own.columns)) if own.values is None else own.values
        parts = np.concatenate([tags, own.starts, own.columns, values])
        total += zlib.crc32(parts.astype("<f8").tobytes())
    return total


@dataclass(frozen=True, eq=False)
class Lessons:
    words: Words
    truth: Array  # Each word's tag.
    decode: Callable[[int, Array, Array], Array]  # Of a row, its scores and the transitions.
    bars: tuple[Array, Array] | None  # Only for exact decoding, which may then be skipped.


class Learner:
    """The weights have a row for each feature, and then one for each tag that may come before."""

    def __init__(self, features: int, tags: int, rho: float, cap: float | None) -> None:
        """`cap` is the passive-aggressive C, or `None` for the perceptron."""
        self._features, self._rho, self._cap = features, rho, cap
        self._weights = np.zeros((features + tags, tags))
        # Each update times the visits that came before it, which the average must not credit.
        self._late = np.zeros(self._weights.shape)
        self._numbers = np.zeros(features + tags, dtype=np.intp)
        self._visits = self._last_mistake = 0
        self._gap = 1.0  # Visits from one mistake to the next, lately.
        self.dominated = True

    def epoch(self, lessons: Lessons, rows: Array, advance: Callable[[int], None]) -> int:
        """Visit these sentences in turn, and return the number of mistakes."""
        words, places = lessons.words.reordered(rows)
        truth, firsts = lessons.truth[places], words.firsts.tolist()
        transitions = self._weights[self._features :]
        linked = np.ones(len(truth), dtype=bool)
        linked[words.firsts[1:] - 1] = False
        owners = np.arange(len(rows)).repeat(words.lengths)
        mistakes = done = 0
        while done < len(rows):
            # As many sentences as will probably pass before the weights change.
            reach = 1 if lessons.bars is None else min(int(self._gap), _MOST_AHEAD)
            end = min(done + max(reach, 1), len(rows))
            span = slice(first := firsts[done], firsts[end])
            scores = words.run(first, span.stop).scores(self._weights)
            suspects: Iterable[int] = range(done, end)
            if lessons.bars is not None and reach > 1 and len(scores):
                bars = lessons.bars[0].take(places[span], axis=0), lessons.bars[1]
                flags = doubtful(scores, transitions, bars, truth[span], linked[span])
                suspects = dict.fromkeys(owners[span][flags].tolist())
            for at in suspects:
                start, stop = firsts[at : at + 2]
                guess = lessons.decode(rows[at], scores[start - first : stop - first], transitions)
                if guess.tolist() != (true := truth[start:stop]).tolist():
                    visit = self._visits + at
                    self._update(*self._difference(words.run(start, stop), true, guess), visit)
                    self._gap += (visit - self._last_mistake - self._gap) / 8
                    self._last_mistake, mistakes, end = visit, mistakes + 1, at + 1
                    break
            self._gap = max(self._gap, (self._visits + end - self._last_mistake) / 2)
            advance(end - done)
            done = end
        self._visits += len(rows)
        return mistakes

    def averaged(self) -> tuple[Array, Array]:
        """The mean of the weights after each visit: features', and transitions'. Ends the run."""
        self._late /= self._visits
        self._weights -= self._late
        return self._weights[: self._features], self._weights[self._features :]

    def _difference(self, words: Words, truth: Array, guess: Array) -> tuple[Array, Array]:
        """Δ = ρ·Φ(truth) − Φ(guess), as distinct cells of the weights and their amounts."""
        tags = self._weights.shape[1]
        both = np.array([truth, guess])
        rows = np.concatenate([words.columns, self._features + np.arange(tags)])
        # Each row is numbered by one of the places where it stands, which needs no sorting.
        self._numbers[rows] = np.arange(len(rows))
        own = self._numbers[words.columns] * tags + both.repeat(words.counts, axis=1)
        links = (len(words.columns) + both[:, :-1]) * tags + both[:, 1:]
        values = None if words.values is None else np.append(words.values, np.ones(len(truth) - 1))
        right, wrong = (
            np.bincount(places, values, len(rows) * tags)
            for places in np.concatenate([own, links], axis=1)
        )
        delta = self._rho * right - wrong
        [places] = (delta != 0).nonzero()
        return rows[places // tags] * tags + places % tags, delta[places]

    def _update(self, cells: Array, delta: Array, visit: int) -> None:
        weights = self._weights.reshape(-1)
        terms = weights[cells] * delta
        lead = terms.sum()
        if lead > 0 and lead > _ROUNDING * np.abs(terms).sum():
            self.dominated = False
        if self._cap is not None:
            if not (norm := float(delta @ delta)):
                return
            delta = delta * min(self._cap, max(0.0, 1 - float(lead)) / norm)
        weights[cells] += delta
        self._late.reshape(-1)[cells] += visit * delta
