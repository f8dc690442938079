"""Sequences: BIO tags from a named-entity model's scores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import structured_peers as peers
from timing import Race

import reqlang

Tags = Sequence[Sequence[str]]

BATCH_SIZES = (32, 128, 512, 4096)
BEST_F1 = 0.7274


def read_ner(data: Path) -> tuple[list[str], list[np.ndarray], Tags]:
    """The labels, each sentence's scores, and its true tags."""
    with np.load(data / "ner" / "test_scores.npz") as file:
        ends = np.cumsum(file["lengths"])[:-1]
        gold = [tags.tolist() for tags in np.split(file["labels"][file["gold"]], ends)]
        return file["labels"].tolist(), np.split(file["scores"].astype(np.float32), ends), gold


def rule_text(labels: Sequence[str]) -> str:
    members = ", ".join(f'"{label}"' for label in labels)
    return f"output tags: seq of {{{members}}}" + "".join(
        f"\nrule continues_{kind}: forall i in indices(tags): "
        f'tags[i] == "I-{kind}" implies tags[i - 1] in {{"B-{kind}", "I-{kind}"}}'
        for kind in (label[2:] for label in labels if label.startswith("I-"))
    )


def tag(rules: reqlang.Verifier | str, scores: list[np.ndarray]) -> Tags:
    """Text is loaded afresh."""
    verifier = reqlang.loads(rules) if isinstance(rules, str) else rules
    return verifier.verify_batch(None, scores=scores).y


def is_valid(moves: np.ndarray, outside: int, path: Sequence[int]) -> bool:
    return bool(moves[[outside, *path[:-1]], path].all())


def same_totals(
    labels: list[str], scores: list[np.ndarray], ours: Tags, theirs: list[list[int]]
) -> None:
    """Half-precision scores can tie, so totals are compared. The peer adds in single precision."""
    moves = peers.bio_moves(labels)
    for table, tags, their_path in zip(scores, ours, theirs, strict=True):
        paths = [list(map(labels.index, tags)), their_path]
        assert all(is_valid(moves, labels.index("O"), path) for path in paths)
        total, their_total = (table[range(len(table)), path].sum(dtype=float) for path in paths)
        assert their_total - 1e-9 <= total <= their_total + 1e-6 * max(1, abs(total))


def spans(sentences: Tags) -> set[tuple[int, int, int, str]]:
    """MISC counts as O, since the true tags have none. A stray I- opens a span."""
    found = set()
    for row, tags in enumerate(sentences):
        start, kind = 0, ""
        for at, label in enumerate([*tags, "O"]):
            if label[0] != "I" or label[2:] != kind:
                if kind not in ("", "MISC"):
                    found.add((row, start, at, kind))
                start, kind = at, label[2:]
    return found


def span_f1(predicted: Tags, gold: Tags) -> float:
    found, true = spans(predicted), spans(gold)
    return 2 * len(found & true) / (len(found) + len(true))


def ner(data: Path, _rows: int, notes: list[str]) -> Iterator[Race]:
    labels, scores, gold = read_ner(data)
    text = rule_text(labels)
    rules, crf = reqlang.loads(text), peers.crf(labels, scores, BATCH_SIZES)
    moves, paths = peers.bio_moves(labels), [table.argmax(axis=1) for table in scores]
    broken = [row for row, path in enumerate(paths) if not is_valid(moves, labels.index("O"), path)]
    before = span_f1([[labels[code] for code in path] for path in paths], gold)
    after = span_f1(tag(rules, scores), gold)
    assert round(after, 4) == BEST_F1, after
    notes.append(
        f"NER: the argmax breaks the scheme in {len(broken)} of {len(scores):,} sentences. "
        f"Span F1 is {before:.4f} before, and {after:.4f} after."
    )
    same = partial(same_totals, labels, scores)
    for state, each in {"warm verifier": rules, "fresh verifier, with loading": text}.items():
        yield Race(f"BIO tags, {state}", partial(tag, each, scores), crf, as_fast=20, compare=same)
    # reqlang searches only where the argmax fails, and the peer's user could do so too.
    hard = [scores[row] for row in broken]
    yield Race(
        f"BIO tags, only the {len(hard)} broken sentences, warm verifier",
        partial(tag, rules, hard),
        peers.crf(labels, hard, (16, 32, 128)),
        compare=partial(same_totals, labels, hard),
    )


def longer(data: Path, rows: int, _notes: list[str]) -> Iterator[Race]:
    labels = read_ner(data)[0]
    text, random = rule_text(labels), np.random.default_rng(0)
    for count, length in [(1, rows // 100), (100, rows // 1000)]:
        shape = (count, 10 * length, len(labels))
        # Sixty-fourths add up exactly in the peer's single precision.
        long = list(np.rint(64 * random.normal(size=shape)).astype(np.float32) / 64)
        short = [table[:length] for table in long]

        def compare(*answers: Tags, cases: tuple[list[np.ndarray], ...] = (long, short)) -> None:
            for scores, ours in zip(cases, answers, strict=True):
                (decode,) = peers.crf(labels, scores, [len(scores)]).values()
                same_totals(labels, scores, ours, decode())

        for state, rules in {"fresh": text, "warm": reqlang.loads(text)}.items():
            yield Race(
                f"BIO tags, {count} × {10 * length:,} positions, {state} verifier",
                partial(tag, rules, long),
                {f"reqlang, {count} × {length:,}": partial(tag, rules, short)},
                at_most=12,
                compare=compare,
            )
