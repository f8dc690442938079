"""Says which tokens may come next in a text, and how much each is encouraged."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from reqlang.generate.demands import Demand
from reqlang.generate.goal import Goal
from reqlang.generate.moves import Moves, State
from reqlang.generate.planner import Planner
from reqlang.generate.vocabulary import Vocabulary

# Added to the logit of a token that brings a required word in. The words are due at even spaces,
# and the bonus rises with each token: slowly until then, so that a word is taken where it suits.
_WHEN_DUE, _EARLY_RISE, _LATE_RISE, _MOST = 9.0, 0.4, 1.5, 30.0
_WIDEST_SPACE = 12  # Tokens. A large budget should not keep a short answer waiting.
_SETBACK = 5.0  # Beyond the bonus, so that a beam gains nothing by breaking a word off.
_CONTEXT = 8  # Tokens that a combining mark is checked against.


class _Choices:
    """The states that one token can lead to."""

    def __init__(self, moves: Moves, planner: Planner, state: State) -> None:
        fan = moves.fan(state)
        self.of_token = fan.of_token
        self.states = [moves.apply(state, move) for move in fan.moves]
        self.needs = np.full(len(self.states), math.inf)
        self.pulls = np.array([planner.pull(after) for after in self.states])


class Guide:
    def __init__(self, demand: Demand, vocabulary: Vocabulary, budget: int) -> None:
        self.budget = budget
        self.moves = Moves(Goal(demand), vocabulary)
        self.planner = Planner(self.moves)
        self._vocabulary = vocabulary
        self._silent = np.array(sorted(vocabulary.silent), dtype=np.intp)
        self._choices = lru_cache(maxsize=64)(lambda s: _Choices(self.moves, self.planner, s))

    def offsets(
        self, state: State, written: Sequence[int], encouragement: float
    ) -> NDArray[np.float32]:
        """What to add to each token's logit, which is −inf where the text would not fit."""
        left = self.budget - len(written) - 1
        choices = self._choices(state)
        for at in np.flatnonzero((choices.needs > left) & (choices.pulls < math.inf)).tolist():
            choices.needs[at] = self.planner.need(choices.states[at], left)
        pull = self.planner.pull(state)
        bonus = self._bonus(pull, len(written))
        values = np.zeros(len(choices.states) + 1, dtype=np.float32)
        values[:-1][choices.pulls < pull] = encouragement * bonus
        values[:-1][choices.pulls > pull] = -encouragement * (bonus + _SETBACK)
        values[:-1][choices.needs > left] = values[-1] = -math.inf
        offsets = values.take(choices.of_token)
        offsets[self._denormalising(state, written)] = -math.inf
        # A special token may end the text for this model, so one waits until the text could end.
        opening = state == self.moves.start and self.planner.need(state, left) <= left
        if opening or self.moves.accepts(state):
            offsets[self._silent] = 0
        return offsets

    def _bonus(self, pull: float, written: int) -> float:
        whole = self.planner.pull(self.moves.start)
        if not math.isfinite(whole - pull):
            return 0
        space = min(self.budget / (whole + 1), _WIDEST_SPACE)
        late = written - space * (max(whole - pull, 0) + 1)
        return min(max(_WHEN_DUE + late * (_LATE_RISE if late > 0 else _EARLY_RISE), 0), _MOST)

    def _denormalising(self, state: State, written: Sequence[int]) -> list[int]:
        """Rules read the text in NFC, where an accent may turn one word into another."""
        lexicon = self._vocabulary.later
        before = b"".join(lexicon.pieces.get(token, b"") for token in written[-_CONTEXT:])
        return [
            token
            for token in (lexicon.continuing if state.tail else lexicon.combining)
            if not _stays((before + lexicon.pieces[token]).decode(errors="replace"))
        ]


def _stays(text: str) -> bool:
    return unicodedata.is_normalized("NFC", text) and unicodedata.is_normalized("NFC", text.lower())
