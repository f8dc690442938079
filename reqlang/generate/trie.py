"""Runs an automaton over every token of a vocabulary at once, sharing their beginnings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Indices: TypeAlias = NDArray[np.intp]

_NARROW = 48  # A level with fewer nodes is not worth the calls to NumPy.


class Trie:
    def __init__(self, texts: Mapping[int, str]) -> None:
        self.characters = {c: at for at, c in enumerate(sorted(set("".join(texts.values()))))}
        self._levels: list[tuple[int, Indices]] = []
        nodes = dict.fromkeys(texts, 0)
        letters, going, depth = [0], [token for token, text in texts.items() if text], 0
        while going:
            level: dict[tuple[int, str], int] = {}
            for token in going:
                edge = nodes[token], texts[token][depth]
                nodes[token] = level.setdefault(edge, len(letters) + len(level))
            self._levels.append((len(letters), np.array([parent for parent, _ in level])))
            letters += [self.characters[character] for _, character in level]
            depth += 1
            going = [token for token in going if len(texts[token]) > depth]
            if len(level) < _NARROW:
                break
        self.letters = np.array(letters)  # On the edge into each node.
        self.tokens = np.array(list(texts), dtype=np.intp)
        self.lengths = np.array(list(map(len, texts.values())), dtype=np.intp)
        self._nodes = np.array(list(nodes.values()), dtype=np.intp)
        places = {token: at for at, token in enumerate(texts)}
        self.overhangs = {places[token]: texts[token][depth:] for token in going}

    def walk(
        self, start: int, kinds: Indices, step: Callable[[Indices, Indices], Indices]
    ) -> Indices:
        """The state after each of `tokens`, short of its overhang. `kinds` is for each node."""
        states = np.empty(len(self.letters), dtype=np.intp)
        states[0] = start
        for first, parents in self._levels:
            level = slice(first, first + len(parents))
            states[level] = step(states.take(parents), kinds[level])
        return states.take(self._nodes)
