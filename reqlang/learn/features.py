"""Sentences of word features, as a sparse matrix of words × features."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, count, pairwise, repeat
from numbers import Real
from typing import Any

import numpy as np

from reqlang.data.columns import Array, flatten
from reqlang.data.foreign import is_a, plain
from reqlang.errors import DataError
from reqlang.wording import given
from reqlang_solvers.lazy import cached_property

_LARGEST = 1e100  # Products of two values, and their sums, must stay finite.
_CACHED_CELLS = 1 << 17
_VALUES_NEED_NAMES = '; give each number a name in a mapping, as in {"dim0": 0.3, "dim1": -1.2}'


@dataclass(frozen=True, eq=False)
class Words:
    """Compressed rows, one for each word. A feature that a word lists twice counts twice."""

    columns: Array
    values: Array | None  # `None` if all are 1.
    starts: Array  # Where each word begins in `columns`, and then where the last one ends.
    lengths: Array  # Of the sentences.

    @cached_property
    def firsts(self) -> Array:
        """Each sentence's first word, and then the number of words."""
        return _offsets(self.lengths)

    @property
    def counts(self) -> Array:
        """How many features each word has."""
        return self.starts[1:] - self.starts[:-1]

    def sentence(self, row: int) -> Words:
        return self.run(self.firsts[row], self.firsts[row + 1])

    def reordered(self, rows: Array) -> tuple[Words, Array]:
        """These sentences, and where each of their words stands now."""
        words = flatten(self.firsts[rows], self.lengths[rows])
        cells = flatten(self.starts[words], self.counts[words])
        values = None if self.values is None else self.values[cells]
        starts = _offsets(self.counts[words])
        return Words(self.columns[cells], values, starts, self.lengths[rows]), words

    def split(self, by_word: Any) -> list[Any]:
        """A list or array with an entry for each word, cut into sentences."""
        return [by_word[first:end] for first, end in pairwise(self.firsts.tolist())]

    def scores(self, weights: Array) -> Array:
        """Words × tags, from weights of features × tags."""
        words = len(self.starts) - 1
        if len(self.columns) * weights.shape[1] > _CACHED_CELLS and words > 1:
            halves = self.run(0, words // 2), self.run(words // 2, words)
            return np.concatenate([half.scores(weights) for half in halves])
        terms = weights.take(self.columns, axis=0)
        if self.values is not None:
            terms *= self.values[:, None]
        if (filled := self.counts > 0).all():
            return np.add.reduceat(terms, self.starts[:-1])
        sums = np.zeros((words, weights.shape[1]))
        sums[filled] = np.add.reduceat(terms, self.starts[:-1][filled])
        return sums

    def run(self, first: int, end: int) -> Words:
        """Consecutive words, as one sentence."""
        starts = self.starts[first : end + 1]
        own = slice(starts[0], starts[-1])
        values = None if self.values is None else self.values[own]
        return Words(self.columns[own], values, starts - starts[0], np.array([end - first]))


def learn_features(features: object) -> tuple[Words, dict[str, int]]:
    """The matrix, and each feature's column, in order of first appearance."""
    names, values, counts, lengths = _flattened(features)
    index = dict(zip(dict.fromkeys(names), count()))
    columns = np.fromiter(map(index.__getitem__, names), np.intp, len(names))
    return Words(columns, values, _offsets(counts), lengths), index


def encode(features: object, index: Mapping[str, int]) -> Words:
    """Features that `index` lacks are left out."""
    names, values, counts, lengths = _flattened(features)
    columns = np.fromiter(map(index.get, names, repeat(-1)), np.intp, len(names))
    seen = columns >= 0
    starts = _offsets(seen)[_offsets(counts)]
    return Words(columns[seen], None if values is None else values[seen], starts, lengths)


def nested_lists(what: str, sentences: object, items: str) -> list[Any]:
    """`sentences` as a list of lists or tuples."""
    rows = _listed(what, sentences, "sentences")
    if set(map(type, rows)) <= {list, tuple}:
        return rows
    return [_listed(f"{what}[{at}]", row, items) for at, row in enumerate(rows)]


def _listed(place: str, value: Any, items: str) -> list[Any]:
    if not isinstance(value, str | bytes | Mapping | Set):
        with suppress(TypeError):
            value = iter(value)
        if isinstance(value, Iterator):
            return list(value)
    raise DataError(f"`{place}` must be a list of {items}, got {given(value)}")


def _flattened(features: object) -> tuple[list[str], Array | None, Array, Array]:
    """All names and values, each word's count of them, and each sentence's count of words."""
    sentences = nested_lists("features", features, "words")
    lengths = _sizes(sentences)
    words = list(chain.from_iterable(sentences))
    if set(map(type, words)) <= {list, tuple}:
        names = list(chain.from_iterable(words))
        with suppress(TypeError):
            "".join(names)  # The quickest proof that all are strings.
            return names, None, _sizes(words), lengths
    names, values, counts = [], [], []
    for row, sentence in enumerate(sentences):
        for at, word in enumerate(sentence):
            try:
                pairs = list(_pairs(word, ""))
            except DataError as error:
                raise DataError(f"`features[{row}][{at}]`: {error}") from None
            names += [name for name, _ in pairs]
            values += [value for _, value in pairs]
            counts.append(len(pairs))
    return names, np.array(values, dtype=float), np.array(counts, dtype=np.intp), lengths


def _pairs(word: object, prefix: str) -> Iterator[tuple[str, float]]:
    """Names are joined by a colon, as python-crfsuite joins them."""
    if isinstance(word, Mapping):
        for key, value in word.items():
            name = prefix + _name(key)
            if getattr(value, "ndim", None) == 0:
                value = None if np.ma.is_masked(value) else value.item()
            if isinstance(value, str):
                yield f"{name}:{value}", 1.0
            elif isinstance(value, float | int | Decimal | Real):
                number: Any = value
                if plain(number) is None or not abs(number) <= _LARGEST:
                    raise DataError(
                        f"{given(name)} must be a finite number within ±1e100, got {given(value)}"
                    )
                yield name, float(value)
            else:
                yield from _pairs(value, f"{name}:")
    elif is_a(word, "pandas", "Series", "DataFrame"):  # Its labels may or may not be the names.
        raise DataError(f"got {given(word)}: pass its `to_dict()`, or a list of strings")
    elif (
        isinstance(word, Iterable)
        and not isinstance(word, str | bytes)
        and getattr(word, "ndim", 1) != 0
    ):
        names = [prefix + _name(name, _VALUES_NEED_NAMES) for name in word]
        # A set's order changes from run to run, and sums would be rounded differently.
        yield from zip(sorted(names) if isinstance(word, Set) else names, repeat(1.0))
    elif prefix:
        raise DataError(f"{given(prefix[:-1])} must be a number or a string, got {given(word)}")
    else:
        raise DataError(f"a word is a list of strings or a mapping, got {given(word)}")


def _name(name: object, advice: str = "") -> str:
    if not isinstance(name, str):
        raise DataError(f"a feature's name is a string, got {given(name)}{advice}")
    return name


def _sizes(lists: list[Any]) -> Array:
    return np.fromiter(map(len, lists), np.intp, len(lists))


def _offsets(sizes: Array) -> Array:
    offsets = np.zeros(len(sizes) + 1, dtype=np.intp)
    np.cumsum(sizes, out=offsets[1:])
    return offsets
