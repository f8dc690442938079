"""Sentences of word features, as a sparse matrix of words × features."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, count, pairwise, repeat
from numbers import Real
from typing import Annotated, Any, TypeAlias

import numpy as np

from reqlang.data.columns import Array
from reqlang.data.foreign import is_a, plain
from reqlang.errors import DataError
from reqlang.wording import given
from reqlang_solvers.kernels import FloatTable, FloatTableOut, Ints, kernel, split_work
from reqlang_solvers.layered.max_sum import EDGES_PER_CALL
from reqlang_solvers.lazy import cached_property

_LARGEST = 1e100  # Products of two values, and their sums, must stay finite.
_VALUES_NEED_NAMES = '; give each number a name in a mapping, as in {"dim0": 0.3, "dim1": -1.2}'

FeatureValues: TypeAlias = Annotated[Array, "const float64[:]"]


@dataclass(frozen=True, eq=False)
class WordMatrix:
    """Words × features in CSR form. A feature that a word lists twice counts twice."""

    columns: Array
    values: Array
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

    def split(self, by_word: Any) -> list[Any]:
        """A list or array with an entry for each word, cut into sentences."""
        return [by_word[first:end] for first, end in pairwise(self.firsts.tolist())]

    def scores(self, weights: Array) -> Array:
        """Words × tags, from weights of features × tags."""
        weights = np.ascontiguousarray(weights, np.float64)
        if self.columns.max(initial=-1) >= len(weights):
            raise DataError("`coef_` must have a row for each feature of `vocabulary_`")
        scores = np.zeros((len(self.starts) - 1, weights.shape[1]))
        for words in split_work(self.counts * weights.shape[1], EDGES_PER_CALL):
            add_scores(
                self.columns, self.values, self.starts[words.start :], weights, scores[words]
            )
        return scores


@kernel
def add_scores(
    columns: Ints, values: FeatureValues, starts: Ints, weights: FloatTable, scores: FloatTableOut
) -> None:
    """Add each word's weighted features to its scores, for as many words as `scores` has."""
    for word in range(len(scores)):
        for at in range(starts[word], starts[word + 1]):
            column, value = columns[at], values[at]
            for tag in range(weights.shape[1]):
                scores[word, tag] += weights[column, tag] * value


def learn_features(features: object) -> tuple[WordMatrix, dict[str, int]]:
    """The matrix, and each feature's column, in order of first appearance."""
    names, values, counts, lengths = _flattened(features)
    index = dict(zip(dict.fromkeys(names), count()))
    columns = np.fromiter(map(index.__getitem__, names), np.intp, len(names))
    return WordMatrix(columns, values, _offsets(counts), lengths), index


def encode(features: object, index: Mapping[str, int]) -> WordMatrix:
    """Features that `index` lacks are left out."""
    names, values, counts, lengths = _flattened(features)
    columns = np.fromiter(map(index.get, names, repeat(-1)), np.intp, len(names))
    seen = columns >= 0
    starts = _offsets(seen)[_offsets(counts)]
    return WordMatrix(columns[seen], values[seen], starts, lengths)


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


def _flattened(features: object) -> tuple[list[str], Array, Array, Array]:
    """All names and values, each word's count of them, and each sentence's count of words."""
    sentences = nested_lists("features", features, "words")
    lengths = _sizes(sentences)
    words = list(chain.from_iterable(sentences))
    if set(map(type, words)) <= {list, tuple}:
        names = list(chain.from_iterable(words))
        with suppress(TypeError):
            "".join(names)  # The quickest proof that all are strings.
            return names, np.broadcast_to(1.0, len(names)), _sizes(words), lengths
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
