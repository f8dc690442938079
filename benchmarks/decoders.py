"""Compare the tagger's decoders and updates, and print the tables of docs/decoders.md."""

from __future__ import annotations

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import chain, product
from operator import eq
from pathlib import Path

import numpy as np
from decoders_report import SETTINGS, Setting, draw, tables
from decoders_tasks import Task, entities, made_up
from threadpoolctl import threadpool_limits

import reqlang
from reqlang.learn import SequenceTagger, measure


@cache
def load(name: str, data: Path, sentences: int | None) -> Task:
    return entities(data, sentences) if name == "entities" else made_up(sentences)


def trial(options: argparse.Namespace, job: tuple[Setting, int]) -> dict[str, float]:
    """Train one tagger from a fresh verifier, and score it on the test sentences."""
    setting, seed = job
    task = load(setting.task, options.data, options.sentences)
    # The bare declaration keeps the tags' order, so ties fall as they do under the rules.
    text = task.rules.splitlines()[0] if setting.rules == "none" else task.rules
    tagger = SequenceTagger(
        reqlang.loads(text),
        update=setting.update,
        decoder=setting.decoder,
        u=setting.u,
        rho=setting.rho,
        when="learning" if setting.rules == "learning" else "inference",
        epochs=options.epochs,
        seed=seed,
        progress=False,
    )
    features, true = task.test
    start = time.process_time()
    tagger.fit(*task.train)
    trained = time.process_time()
    found = tagger.predict(features)
    figures = {
        "Training, s": trained - start,
        "Predicting, ms": 1e3 * (time.process_time() - trained),
    }
    figures["Accuracy, %"] = 100 * np.mean(list(map(eq, chain(*found), chain(*true))))
    figures["Invalid"] = task.invalid(found)
    assert setting.rules == "none" or not figures["Invalid"], setting
    if task.span_f1:
        figures["Span F1, %"] = 100 * task.span_f1(found, true)
    if setting.task == "made-up":
        figures["Decoding, µs"] = 1e6 * decoding_time(tagger, features)
    if setting.rho == 1:
        figures["Observed ρ"] = measure(tagger, features, draws=0).rho
        best = tagger.set_params(decoder="viterbi").predict(features)
        figures["Exact, %"] = 100 * np.mean(list(map(eq, found, best)))
    return figures


def decoding_time(tagger: SequenceTagger, features: object) -> float:
    """Seconds for one sentence whose scores are known, as a step of training pays them."""
    words, scores, trellises = tagger._sentences(features)
    decoders, times = tagger._decoders(tagger.decoder, len(words.lengths)), []
    for _ in range(2):
        start = time.process_time()
        trellises.decode(decoders, scores, tagger.transitions_)
        times.append(time.process_time() - start)
    return min(times) / len(decoders)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--plots", type=Path, metavar="DIR", help="where to write decoders.png")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--sentences", type=int, help="use only the first ones of each set")
    parser.add_argument("--jobs", type=int, default=2, help="processes that train at once")
    options = parser.parse_args()
    for name, least in {"seeds": 2, "epochs": 1, "sentences": 10, "jobs": 1}.items():
        if (value := getattr(options, name)) is not None and value < least:
            parser.error(f"--{name} must be at least {least}")
    try:
        load("entities", options.data, options.sentences)
    except OSError as error:
        parser.error(str(error))
    # The seeds take turns, so that a busy moment harms all settings alike.
    jobs = [(setting, seed) for seed, setting in product(range(options.seeds), SETTINGS)]
    with ProcessPoolExecutor(options.jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
        figures = list(pool.map(partial(trial, options), jobs))
    results = {setting: figures[at :: len(SETTINGS)] for at, setting in enumerate(SETTINGS)}
    print(tables(results))
    if options.plots:
        draw(results, options.plots)


if __name__ == "__main__":
    main()
