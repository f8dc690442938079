"""A tagger's file is packed round its JSON header. One that loads predicts, and saves the same."""

from functools import cache

import numpy as np

from reqlang.learn import SequenceTagger
from tests.learn.test_model_file import VERSION_1, WORDS


@cache
def _arrays():
    with np.load(VERSION_1) as archive:
        return dict(archive)


def seeds():
    return [_arrays()["header"].tobytes()]


def run(data, folder):
    np.savez(folder / "model.npz", **_arrays() | {"header": np.frombuffer(data, np.uint8)})
    tagger = SequenceTagger.load(folder / "model.npz")
    x = tagger.verifier_ and {"who": ["two"]}
    tagger.save(folder / "again")
    assert tagger.predict(WORDS, x) == SequenceTagger.load(folder / "again").predict(WORDS, x)
