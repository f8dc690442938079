"""`SequenceTagger` beside python-crfsuite's averaged perceptron, with the same features.

Usage: python benchmarks/tagger.py [--data DIR] [--repeats N]
Without DIR, only the made-up workloads run.
"""

from __future__ import annotations

import argparse
import ctypes
import multiprocessing
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pycrfsuite
import tagger_data as corpus
from timing import Race, run

import reqlang
from reqlang.learn import SequenceTagger

EPOCHS, SEEDS = 10, 10


def train(features: list, tags: list, seed: int = 0) -> SequenceTagger:
    rules = reqlang.loads(corpus.RULES)
    return SequenceTagger(rules, epochs=EPOCHS, seed=seed, progress=False).fit(features, tags)


def train_peer(features: list, tags: list, path: Path, every: bool, seed: int = 0) -> Path:
    """With `every` it has our weights: one for each feature and tag, and each pair of tags."""
    ctypes.CDLL(None).srand(seed + 1)  # It shuffles with C's rand().
    settings = {"max_iterations": EPOCHS, "epsilon": 0}
    settings |= {"feature.possible_states": every, "feature.possible_transitions": every}
    trainer = pycrfsuite.Trainer("ap", settings, verbose=False)
    for sentence, own in zip(features, tags, strict=True):
        trainer.append(sentence, own)
    trainer.train(str(path))
    return path


def opened(path: Path) -> pycrfsuite.Tagger:
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return tagger


def tag_all(peer: pycrfsuite.Tagger, features: list) -> list[list[str]]:
    return list(map(peer.tag, features))


def agree(ours: list, theirs: list) -> None:
    """Two learners, or decoders, need not give the same tags, but most must be."""
    assert np.mean(np.concatenate(ours) == np.concatenate(theirs)) > 0.95


def entities(data: Path, folder: Path, notes: dict[str, bool]) -> Iterator[Race]:
    learning, (features, gold) = corpus.featured(data, "dev"), corpus.featured(data, "test")
    forms = {
        "python-crfsuite": partial(train_peer, *learning, folder / "seen", False),
        "python-crfsuite, all weights": partial(train_peer, *learning, folder / "all", True),
    }
    outputs = {"reqlang": [train(*learning, seed).predict(features) for seed in range(SEEDS)]}
    for name, form in forms.items():
        outputs[name] = [tag_all(opened(form(seed)), features) for seed in range(SEEDS)]
    f1 = {name: [corpus.span_f1(tags, gold) for tags in runs] for name, runs in outputs.items()}
    for name, runs in outputs.items():
        invalid = np.mean(list(map(corpus.invalid, runs)))
        line = f"{name}: span F1 {np.mean(f1[name]):.4f} ± {np.std(f1[name], ddof=1):.4f}"
        line += f" over {SEEDS} seeds, and {invalid:g} invalid sequences of {len(gold):,}."
        close = np.mean(f1[name]) >= max(map(np.mean, f1.values())) - 0.01
        notes[line] = name != "reqlang" or bool(close and not invalid)

    def same_tags(ours: SequenceTagger, theirs: Path) -> None:
        agree(ours.predict(features), tag_all(opened(theirs), features))

    ours = partial(train, *learning)
    yield Race(f"Train, {EPOCHS} epochs", ours, forms, at_most=1.5, compare=same_tags)
    peers = {name: partial(tag_all, opened(form()), features) for name, form in forms.items()}
    predict = partial(ours().predict, features)
    yield Race(f"Predict {len(gold):,} sentences", predict, peers, at_most=2, compare=agree)


def many_tags() -> Iterator[Race]:
    """Made-up: 45 tags, each with 20 words of its own, and one word in 30 is another tag's."""
    random = np.random.default_rng(0)
    tags = np.cumsum(random.integers(1, 10, (600, 25)), axis=1) % 45
    words = np.where(random.random(tags.shape) < 1 / 30, random.integers(45, size=tags.shape), tags)
    words = 20 * words + random.integers(20, size=tags.shape)
    features = [[[f"word={word}"] for word in row] for row in words.tolist()]

    def fit(decoder: str) -> SequenceTagger:
        return SequenceTagger(decoder=decoder, epochs=3, progress=False).fit(features, tags)

    def both_learn(*found: object) -> None:
        for own in found:
            own = own.predict(features) if isinstance(own, SequenceTagger) else own
            assert np.mean(own == tags) > 0.8

    gid, viterbi = (partial(fit, decoder) for decoder in ("gid", "viterbi"))
    yield Race("Train with gid, 45 tags", gid, {"viterbi": viterbi}, compare=both_learn)
    gid, viterbi = (partial(each().predict, features) for each in (gid, viterbi))
    yield Race("Predict with gid, 45 tags", gid, {"viterbi": viterbi}, compare=both_learn)


def peak_memory(folder: Path) -> float:
    """Gigabytes, data included, to fit, save, load and predict with a million made-up features."""
    names = iter(range(10**6))
    features = [
        [[f"feature={next(names)}" for _ in range(10)] for _ in range(20)] for _ in range(5000)
    ]
    choices = [label for label in corpus.LABELS if label[0] != "I"]
    tags = np.random.default_rng(0).choice(choices, (5000, 20)).tolist()
    train(features, tags).save(folder / "million")
    tagger = SequenceTagger.load(folder / "million")
    assert len(tagger.coef_) == 10**6
    agree(tagger.predict(features), tags)
    # getrusage would count the parent's peak too.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e9


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds ner/")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    notes: dict[str, bool] = {}
    with tempfile.TemporaryDirectory() as name:
        races = list(entities(arguments.data, Path(name), notes)) if arguments.data else []
        met = run([*races, *many_tags()], arguments.repeats, every_form=True)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            peak = pool.submit(peak_memory, Path(name)).result()
    notes[f"A million features, 7 tags: {peak:.2f} GB at the peak (target: at most 1)."] = peak <= 1
    print("", *(note if ok else f"{note} Missed." for note, ok in notes.items()), sep="\n")
    return 0 if met and all(notes.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
