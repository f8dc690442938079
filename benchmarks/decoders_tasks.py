"""The two tagging tasks on which the decoders are compared."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import tagger_data as corpus
from structured_tags import Tags

Sample = tuple[list[list[list[str]]], list[list[str]]]  # Each sentence's features and tags.

TAGS = [f"T{number}" for number in range(45)]
# Each of the last nine tags may only follow one of four others.
HEADS = {tag: TAGS[4 * at : 4 * at + 4] for at, tag in enumerate(TAGS[36:])}
WORDS, WORDS_OF_A_TAG, SENTENCES = 600, 30, 500


@dataclass(frozen=True)
class Task:
    rules: str
    train: Sample
    test: Sample
    invalid: Callable[[Tags], int]  # Counts without reqlang.
    span_f1: Callable[[Tags, Tags], float] | None


def entities(data: Path, sentences: int | None) -> Task:
    train, test = (
        (features[:sentences], tags[:sentences])
        for features, tags in (corpus.featured(data, part) for part in ("dev", "test"))
    )
    return Task(corpus.RULES, train, test, corpus.invalid, corpus.span_f1)


def made_up(sentences: int | None) -> Task:
    """A hidden Markov chain that keeps the rules. Most words can have several tags."""
    random = np.random.default_rng(0)
    # The last row is the start's.
    moves = np.array([[_may_follow(before, tag) for tag in TAGS] for before in [*TAGS, ""]])
    chances = moves * random.gamma(0.3, size=moves.shape)
    chances /= chances.sum(axis=1, keepdims=True)
    lexicon = [random.choice(WORDS, WORDS_OF_A_TAG, replace=False) for _ in TAGS]
    zipf = 1 / np.arange(1, WORDS_OF_A_TAG + 1)
    zipf /= zipf.sum()

    def sentence() -> tuple[list[list[str]], list[str]]:
        features, tags, tag = [], [], -1
        for _ in range(random.integers(10, 41)):
            tag = random.choice(len(TAGS), p=chances[tag])
            features.append(["bias", f"word={random.choice(lexicon[tag], p=zipf)}"])
            tags.append(TAGS[tag])
        return features, tags

    def sample() -> Sample:
        drawn = [sentence() for _ in range(SENTENCES)][:sentences]
        return [features for features, _ in drawn], [tags for _, tags in drawn]

    rules = f"output tags: seq of {{{', '.join(TAGS)}}}" + "".join(
        f"\nrule heads_{tag}: forall i in indices(tags): "
        f"tags[i] == {tag} implies tags[i - 1] in {{{', '.join(heads)}}}"
        for tag, heads in HEADS.items()
    )
    return Task(rules, sample(), sample(), _invalid, None)


def _may_follow(before: str, tag: str) -> bool:
    return tag not in HEADS or before in HEADS[tag]


def _invalid(sentences: Tags) -> int:
    return sum(not all(_may_follow(*pair) for pair in pairwise(["", *tags])) for tags in sentences)
