"""Training against a plain loop over dense feature vectors and listed sequences."""

import itertools

import numpy as np
import pytest

import reqlang
from reqlang.learn import SequenceTagger

BIO = reqlang.loads(
    "output y: seq of {O, B, I} "
    "rule continues: forall i in indices(y): y[i] == I implies y[i - 1] in {B, I}"
)


def is_valid(path):
    return (0, 2) not in itertools.pairwise((0, *path))


def made_up(seed):
    random = np.random.default_rng(seed)
    paths = [tuple(random.integers(3, size=random.integers(5)).tolist()) for _ in range(40)]
    # Mostly telling words, so that long stretches pass with no mistake.
    words = [
        [{f"f{tag}": 1.0, f"f{random.integers(3, 6)}": random.integers(1, 9) / 4} for tag in path]
        for path in paths
    ]
    words[5], paths[5] = [{}, {"f0": 0.5}], (1, 2)
    return words, paths


def phi(words, path):
    vector = np.zeros((9, 3))
    for word, tag in zip(words, path, strict=True):
        for name, value in word.items():
            vector[int(name[1]), tag] += value
    for before, tag in itertools.pairwise(path):
        vector[6 + before, tag] += 1
    return vector.ravel()


def reference(words, paths, update, rho, when, decoder, seed):
    used = [at for at, path in enumerate(paths) if when == "inference" or is_valid(path)]
    options = {}
    for at in used:
        every = itertools.product(range(3), repeat=len(paths[at]))
        own = [path for path in every if when == "inference" or is_valid(path)]
        options[at] = own, np.array([phi(words[at], path) for path in own])
    shuffler = np.random.default_rng(np.random.SeedSequence(seed).spawn(1)[0])
    weights, history, mistakes, dominated = np.zeros(27), [], 0, True
    for at in np.concatenate([shuffler.permutation(used) for _ in range(5)]):
        own, vectors = options[at]
        ranked = np.argsort(-(vectors @ weights), kind="stable")
        chosen = ranked[: 1 + (decoder == "second_best")][-1]
        if own[chosen] != paths[at]:
            delta = rho * phi(words[at], paths[at]) - vectors[chosen]
            mistakes, dominated = mistakes + 1, dominated and weights @ delta <= 1e-12
            if update == "pa" and delta.any():
                delta = delta * min(0.125, max(0, 1 - weights @ delta) / (delta @ delta))
            weights = weights + delta
        history.append(weights)
    return np.mean(history, axis=0).reshape(9, 3), mistakes, dominated


@pytest.mark.filterwarnings("ignore:the rules refuse")
@pytest.mark.parametrize("when", ["learning", "inference"])
@pytest.mark.parametrize("rho", [0.75, 1, 1.5])
@pytest.mark.parametrize(
    ("update", "decoder"),
    [("perceptron", "viterbi"), ("pa", "viterbi"), ("perceptron", "second_best")],
)
def test_training_equals_the_plain_loop(update, decoder, rho, when):
    for seed in range(3):
        words, paths = made_up(seed)
        if update == "pa":  # Its steps are rounded, so sequences must not tie by chance.
            noise = np.random.default_rng(seed)
            words = [[{k: v + noise.random() for k, v in w.items()} for w in s] for s in words]
        tagger = SequenceTagger(
            BIO, update=update, decoder=decoder, rho=rho, C=0.125, epochs=5, when=when, seed=seed
        ).fit(words, [["OBI"[tag] for tag in path] for path in paths])
        weights, mistakes, dominated = reference(words, paths, update, rho, when, decoder, seed)
        rows = [int(name[1]) for name in tagger.vocabulary_]
        np.testing.assert_allclose(tagger.coef_, weights[rows], atol=1e-9)
        np.testing.assert_allclose(tagger.transitions_, weights[6:], atol=1e-9)
        assert (tagger.run_.mistakes, tagger.run_.dominated) == (mistakes, dominated)
        broken = [at for at, path in enumerate(paths) if not is_valid(path)]
        assert tagger.infeasible_.tolist() == broken
        assert tagger.skipped_.tolist() == (broken if when == "learning" else [])


def test_passive_aggressive_takes_no_step_when_the_vectors_are_equal():
    tagger = SequenceTagger(BIO, update="pa", epochs=2).fit([[[]]], [["B"]])
    assert tagger.run_.mistakes == 2
    assert not tagger.transitions_.any()


@pytest.mark.parametrize(("u", "decoder"), [(0, "gid"), (1, "viterbi")])
def test_mix_at_its_ends(u, decoder):
    data = made_up(0)
    mixed = SequenceTagger(decoder="mix", u=u).fit(*data)
    pure = SequenceTagger(decoder=decoder).fit(*data)
    np.testing.assert_array_equal(mixed.coef_, pure.coef_)
    assert mixed.predict(data[0]) == pure.predict(data[0])
