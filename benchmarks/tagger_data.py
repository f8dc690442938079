"""The named-entity corpus, its word features, and the scores of a tagging."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby, pairwise
from pathlib import Path

from structured_tags import Tags, rule_text, span_f1

__all__ = ["LABELS", "RULES", "featured", "invalid", "read_corpus", "span_f1", "word_features"]

LABELS = ("O", "B-LOC", "I-LOC", "B-ORG", "I-ORG", "B-PER", "I-PER")
RULES = rule_text(LABELS)


def read_corpus(data: Path, part: str) -> tuple[list[list[str]], list[list[str]]]:
    """Each sentence's words and tags. `part` is "dev" or "test"."""
    text = (data / "ner" / f"en_ewt-ud-{part}.iob2").read_text(encoding="utf-8")
    lines = (line for line in text.split("\n") if not line.startswith("#"))
    sentences = [[row.split("\t") for row in rows] for full, rows in groupby(lines, bool) if full]
    words, tags = ([[row[at] for row in rows] for rows in sentences] for at in (1, 2))
    return words, tags


def _shape(word: str) -> str:
    kinds = (
        "X" if c.isupper() else "x" if c.islower() else "9" if c.isdigit() else c for c in word
    )
    return "".join(kind for kind, _ in groupby(kinds))


def word_features(words: Sequence[str]) -> list[list[str]]:
    lower = ["<s>", *(word.lower() for word in words), "</s>"]
    shapes = ["<s>", *map(_shape, words), "</s>"]
    return [
        [
            "bias",
            f"word={lower[at]}",
            f"prefix={lower[at][:3]}",
            f"suffix2={lower[at][-2:]}",
            f"suffix3={lower[at][-3:]}",
            f"shape={shapes[at]}",
            f"word-1={lower[at - 1]}",
            f"shape-1={shapes[at - 1]}",
            f"word+1={lower[at + 1]}",
            f"shape+1={shapes[at + 1]}",
        ]
        for at in range(1, len(words) + 1)
    ]


def featured(data: Path, part: str) -> tuple[list[list[list[str]]], list[list[str]]]:
    """Each sentence's features and tags."""
    words, tags = read_corpus(data, part)
    return list(map(word_features, words)), tags


def invalid(sentences: Tags) -> int:
    """How many sentences have an I- tag that continues nothing."""
    return sum(
        any(tag[0] == "I" and before[2:] != tag[2:] for before, tag in pairwise(["O", *tags]))
        for tags in sentences
    )
