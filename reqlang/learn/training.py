"""The structured perceptron and passive-aggressive updates, with averaged weights."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reqlang.data.columns import Array
from reqlang.learn.features import Words

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Run:
    """The record of training, before the weights were averaged."""

    mistakes_by_epoch: tuple[int, ...]
    dominated: bool  # Whether s(y′) ≥ ρ·s(y) held at every update.

    @property
    def mistakes(self) -> int:
        return sum(self.mistakes_by_epoch)


class Learner:
    """The weights have a row for each feature, and then one for each tag that may come before."""

    def __init__(self, features: int, tags: int, rho: float, cap: float | None) -> None:
        """`cap` is the passive-aggressive C, or `None` for the perceptron."""
        self._features, self._rho, self._cap = features, rho, cap
        self._weights = np.zeros((features + tags, tags))
        # Each update times the visits that came before it, which the average must not credit.
        self._late = np.zeros(self._weights.shape)
        self._visits = 0
        self.dominated = True

    def visit(self, words: Words, truth: Array, decode: Callable[[Array, Array], Array]) -> bool:
        """Learn from one sentence, and return whether it was a mistake."""
        guess = decode(words.scores(self._weights), self._weights[self._features :])
        if wrong := guess.tolist() != truth.tolist():
            self._update(*self._difference(words, truth, guess))
        self._visits += 1
        return wrong

    def averaged(self) -> tuple[Array, Array]:
        """The mean of the weights after each visit: features', and transitions'. Ends the run."""
        self._late /= self._visits
        self._weights -= self._late
        return self._weights[: self._features], self._weights[self._features :]

    def _difference(self, words: Words, truth: Array, guess: Array) -> tuple[Array, Array]:
        """Δ = ρ·Φ(truth) − Φ(guess), as distinct cells of the weights and their amounts."""
        tags = self._weights.shape[1]
        both = np.array([truth, guess])
        own = words.columns * tags + both.repeat(words.counts, axis=1)
        links = (self._features + both[:, :-1]) * tags + both[:, 1:]
        cells, places = np.unique(np.hstack([own, links]).ravel(), return_inverse=True)
        values = None if words.values is None else np.append(words.values, np.ones(len(truth) - 1))
        right, wrong = (np.bincount(p, values, len(cells)) for p in places.reshape(2, -1))
        return cells, self._rho * right - wrong

    def _update(self, cells: Array, delta: Array) -> None:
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
        self._late.reshape(-1)[cells] += self._visits * delta
