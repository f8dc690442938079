"""The losses and complexities of structures against brute force, and the bounds by hand."""

import itertools
import math

import numpy as np
import pytest

import reqlang
from reqlang import theory


@pytest.mark.parametrize(
    "rule",
    [
        "true",
        "forall i in indices(y): y[i] == c implies y[i - 1] == b",
        "count(t == a for t in y) == n",
        "forall i in indices(y): y[i] == y[len(y) - 1 - i]",
    ],
)
def test_losses_equal_brute_force(rule):
    rules = reqlang.loads(f"input n: int in 0..2 output y: seq of {{a, b, c}} rule r: {rule}")
    chance, lengths = np.random.default_rng(0), np.arange(40) % 5
    links, X = chance.normal(size=(3, 3)), [{"n": chance.integers(4)} for _ in lengths]
    truth = [tuple(chance.integers(3, size=size)) for size in lengths]
    scores = [chance.normal(size=(len(y), 3)) + 3 * np.eye(3)[list(y)] - 1 for y in truth]
    sizes, expected = chance.random(40) * 3, []
    for x, table, y, size in zip(X, scores, truth, sizes, strict=True):
        s = {
            z: sum(table[range(len(z)), z]) + sum(links[pair] for pair in itertools.pairwise(z))
            for z in itertools.product(range(3), repeat=len(y))
            if rules.check(x, ["abc"[k] for k in z])
        }
        loss = {z: np.not_equal(z, y).sum() / max(1, len(y)) for z in s}
        others, top = [z for z in s if z != y], max(s.values(), default=0)
        row = [1, 1, -np.inf]
        if y in s:
            row = [
                min(1, max([0] + [loss[z] - (s[y] - s[z]) / 4 for z in others])),
                min(1, max([0] + [loss[z] * (1 - (s[y] - s[z]) / 4) for z in others])),
                min((0.8 * s[y] - s[z] for z in others), default=np.inf),
            ]
        row.append(max((loss[z] for z in s if 0.7 * top - s[z] <= size), default=1))
        row.append(max((loss[z] for z in s if 3 * top - s[z] >= -size), default=1))
        expected.append(row)
    data, under = (scores, links, truth), {"rules": rules, "X": X}
    found = [
        theory.additive_loss(*data, margin=4, **under),
        theory.multiplicative_loss(*data, margin=4, **under),
        theory.sequence_margins(*data, rho=0.8, **under),
        theory.pac_bayes_loss(*data, sizes=sizes, rho=0.7, **under),
        theory.pac_bayes_loss(*data, sizes=sizes, rho=3, **under),
    ]
    np.testing.assert_allclose(np.transpose(found), expected, atol=1e-12)


def chain_factors(words):
    own = [np.hstack([np.kron(np.eye(2), word), np.zeros((2, 4))]) for word in words]
    return own + [np.eye(10)[6:]] * (len(words) - 1)


def test_complexity_equals_the_mean_over_all_signs():
    chance = np.random.default_rng(0)
    sentences = [chance.normal(size=(size, 3)) for size in (1, 2)]
    factors = [chain_factors(words) for words in sentences]
    vectors = np.vstack([table * len(graph) ** 0.5 for graph in factors for table in graph])
    signs = np.array(list(itertools.product([-1, 1], repeat=len(vectors))))
    found = theory.factor_rademacher(factors, 3)
    assert found.exact
    assert found.value == pytest.approx(1.5 * np.linalg.norm(signs @ vectors, axis=1).mean())
    norms = [np.linalg.norm(words, axis=1) for words in sentences]
    closed = theory.chain_complexity(norms, classes=2, radius=3)
    assert found.value < closed == pytest.approx(theory.factor_complexity(factors, 3))
    assert theory.chain_complexity([*norms, []], classes=2, radius=4.5) == pytest.approx(closed)


def test_sampled_complexity_brackets_a_random_walk():
    exact = sum(math.comb(30, k) * abs(30 - 2 * k) for k in range(31)) / 2**30 / 30
    found = theory.factor_rademacher([[[[1.0]]]] * 30, 1)
    assert not found.exact
    assert found.value == pytest.approx(exact, rel=0.05)
    assert exact < found.upper < 30**-0.5


def test_bounds_by_hand():
    shared = {"complexity": 0.5, "margin": 2**0.5, "delta": 2 / math.e**4, "ceiling": 3}
    assert theory.structured_bound([0, 2], **shared).value == pytest.approx(1 + 2 + 9)
    assert theory.structured_bound([0, 2], **shared, multiplicative=True).value == pytest.approx(16)
    shared = {"rho": 2, "radius": 2, "norm": 5, "margin": 3}
    assert theory.mistake_bound(**shared, dominated=True).value == pytest.approx(100)
    assert theory.mistake_bound(**shared, dominated=False) is None
    for tau, k in [(None, 1.5), (1, 3)]:
        found = theory.pac_bayes_bound([0, 1, 0.5], norm=2, active=4, rho=0.5, tau=tau, delta=0.1)
        root = math.sqrt((k * k * 4 * math.log(6) + math.log(30)) / 4)
        assert found.value == pytest.approx(0.5 + 4 / 3 + root)
    with pytest.raises(reqlang.DataError, match="must be below"):
        theory.pac_bayes_bound([0, 1], norm=2, active=1, rho=1, delta=0.1)


@pytest.mark.parametrize(
    ("scores", "truth", "message"),
    [
        ([], [], "non-empty"),
        ([[[1, 2, 3]]], [[0]], "words × 2 tags"),
        ([[[1, 2]]], [[2]], r"truth\[0\]\[0\]"),
        ([[[1, 2]]], [[0], [0]], "`truth` has 2"),
        ([[[1e308, 1e308]]], [[0]], "too large"),
    ],
)
def test_bad_sentences_are_named(scores, truth, message):
    with pytest.raises(reqlang.DataError, match=message):
        theory.additive_loss(scores, np.eye(2), truth, margin=1)


def test_a_sentence_of_no_words_has_no_factors():
    word = [np.eye(2)]
    expected = theory.chain_complexity([[1], []], classes=2, radius=3)
    assert theory.factor_complexity([word, []], 3) == pytest.approx(expected)
    assert theory.factor_rademacher([word, []], 3).value == pytest.approx(expected)
    assert theory.factor_rademacher([[]], 3).value == 0
