"""Margins against the real verifier, and each theorem against every case of a tiny problem."""

import itertools
import math
import re

import numpy as np
import pytest
from scipy import sparse, stats

import reqlang
from reqlang import theory


def verified_wrong(scores, truth, mask):
    rules = reqlang.from_function(lambda x, y: bool(mask[x, y]), range(mask.shape[1]))
    answers = rules.verify_batch(list(range(len(mask))), scores=scores, on_reject="mark")
    return ~answers.ok | (answers.y != truth)


def test_margins_and_the_ramp_by_hand():
    scores = [[-3, -5, -1], [-3, -5, -1], [1, 2, 3], [1, 2, 3], [2, 2, 0], [1, 2, 3]]
    mask = [[1, 1, 1], [1, 1, 0], [1, 0, 0], [0, 1, 1], [1, 1, 1], [0, 0, 0]]
    found = theory.margins(scores, [0] * 6, mask)
    assert found.tolist() == [-2, 2, np.inf, -np.inf, 0, -np.inf]
    assert theory.ramp(found, 8).tolist() == [1, 0.75, 0, 1, 1, 1]
    assert theory.margins(scores, [2] * 6).tolist() == [2, 2, 1, 1, -2, 1]


@pytest.mark.parametrize("seed", range(5))
def test_a_margin_is_positive_just_where_the_verifier_is_right(seed):
    random = np.random.default_rng(seed)
    scores, truth = random.normal(-5, 1, (100, 4)), random.integers(4, size=100)
    mask = random.random((100, 4)) < 0.5
    found, wrong = theory.margins(scores, truth, mask), verified_wrong(scores, truth, mask)
    assert ((found <= 0) == wrong).all()
    assert (theory.ramp(found, 0.5) >= wrong).all()


def test_theorem_5_1_holds_for_every_rule_and_ranking_and_both_ends_are_reached():
    truth, weights, ends = np.array([0, 1]), [2, 1], set()
    rankings = list(itertools.permutations(range(3)))
    for bits in itertools.product([False, True], repeat=6):
        mask = np.reshape(bits, (2, 3))
        for scores in map(np.array, itertools.product(rankings, repeat=2)):
            answers = np.where(mask.any(axis=1), np.where(mask, scores, -1).argmax(axis=1), -1)
            error = np.average(answers != truth, weights=weights)
            wrong = scores.argmax(axis=1) != truth
            bound = theory.inference_bound(mask[[0, 1], truth], wrong, weights=weights)
            assert bound.lower <= error <= bound.value
            if bound.lower < bound.value:
                ends.add((error == bound.lower, error == bound.value))
    assert ends == {(True, False), (False, True), (False, False)}


def test_a_bound_shows_its_terms_and_says_when_it_is_vacuous():
    bound = theory.inference_bound([1, 1, 1, 0], [1, 1, 0, 0])
    assert str(bound) == "0.25 <= verified error <= 0.75 = 0.25 (floor) + 0.5 (error)"
    assert not bound.vacuous
    bound = theory.inference_bound([1, 0], [1, 0])
    assert bound.vacuous
    assert str(bound).endswith("vacuous, as it is at most 1 anyway")


def test_theorem_6_1_by_hand():
    margins = [-np.inf, 1, 2, np.inf] * 25
    bound = theory.margin_bound(margins, classes=3, complexity=0.5, margin=2, delta=2 / math.e**2)
    assert bound.terms == pytest.approx({"loss": 0.375, "complexity": 3, "confidence": 0.3})
    assert bound.value == pytest.approx(3.675)
    assert bound.vacuous


@pytest.mark.parametrize("bits", list(itertools.product([False, True], repeat=4)))
def test_theorem_6_1_holds_over_every_sample_of_two_points(bits):
    """A sample is its count of the first point, so all of them can be tried at an m that tells."""
    m, delta, chance = 200, 0.2, 0.7
    truth, mask = np.array([0, 1]), np.reshape(bits, (2, 2))
    scores = np.array([[[a, -a], [b, -b]] for a in (-1, 1) for b in (-1, 1)])
    errors = [verified_wrong(h, truth, mask) @ [chance, 1 - chance] for h in scores]
    margins = [theory.margins(h, truth, mask) for h in scores]
    # Π₁(H) gives each point either sign, so its supremum is two absolute sums of signs.
    walks = [
        stats.binom.pmf(np.arange(n + 1), n, 0.5) @ abs(n - 2 * np.arange(n + 1))
        for n in range(m + 1)
    ]
    failure, telling = 0.0, 0.0
    for first, mass in enumerate(stats.binom.pmf(np.arange(m + 1), m, chance)):
        complexity = (walks[first] + walks[m - first]) / m
        bounds = [
            theory.margin_bound(
                np.repeat(pair, [first, m - first]),
                classes=2,
                complexity=complexity,
                margin=2,
                delta=delta,
            )
            for pair in margins
        ]
        failure += mass * any(e > b.value for e, b in zip(errors, bounds, strict=True))
        telling += mass * any(not bound.vacuous for bound in bounds)
    assert failure <= delta
    assert telling > 0.99 or not mask[0, 0]


@pytest.mark.parametrize("k", [2, 3, 10, 1000])
@pytest.mark.parametrize("p", [1.01, 1.2, 1.5, 2, 4])
def test_xi_has_two_cases(k, p):
    q, log = 1 / (1 - 1 / p), math.log(k)
    logarithmic = math.sqrt(math.e) * (4 * log) ** (1 + 1 / (2 * log))
    expected = logarithmic if q >= 2 * log else (2 * q) ** (1 + 1 / q) * k ** (1 / q)
    assert theory.xi(k, p) == pytest.approx(expected)
    assert theory.xi(k, 1) == pytest.approx(logarithmic)


LOCAL = {
    "rows": 100,
    "classes": 4,
    "p": 2,
    "radius": 0.25,
    "smoothness": 9,
    "constant": 2,
    "delta": 0.1,
}


def test_theorem_6_3_by_hand():
    bound = theory.local_bound(**LOCAL)
    expected = {"complexity": 2 * 16 * 1.5 * 9.8825 / 10, "confidence": 0.092103}
    assert bound.terms == pytest.approx(expected, rel=1e-4)
    assert bound.vacuous
    assert 0.5 < theory.local_bound(**LOCAL | {"rows": 10**7}).value < 1
    assert theory.local_bound(**LOCAL | {"rows": 10**7}).vacuous
    assert not theory.local_bound(**LOCAL | {"rows": 10**8}).vacuous


@pytest.mark.parametrize("p", [1, 1.5, 2])
@pytest.mark.parametrize("seed", range(5))
def test_theorem_6_3_is_above_the_enumerated_local_complexity(p, seed):
    """C is unknown, so this checks only the scale: 0.1 covers these cases, and 0.01 does not."""
    random = np.random.default_rng(seed)
    m, k = 10, 2 + seed
    X, truth = random.normal(size=(m, 2)), random.integers(k, size=m)
    mask = (random.random((m, k)) < 0.7) | np.eye(k, dtype=bool)[truth]
    W = random.normal(size=(100, k, 2))
    W /= np.linalg.norm(np.linalg.norm(W, axis=2), p, axis=1)[:, None, None]
    losses = [np.logaddexp(0, -theory.margins(X @ w.T, truth, mask)) for w in W]
    exact = theory.local_rademacher(losses, 0.1).value
    bound = theory.local_bound(
        rows=m, classes=k, p=p, radius=0.1, smoothness=0.25, constant=0.1, delta=0.99
    )
    assert bound.terms["confidence"] + bound.terms["complexity"] / 10 < exact <= bound.value


MARGIN = {"classes": 2, "complexity": 0.1, "margin": 1, "delta": 0.1}


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (
            lambda: theory.margins([1, 2], [0]),
            "`scores` must be a non-empty array of rows × labels",
        ),
        (lambda: theory.margins([[1, 2], [3]], [0, 0]), "`scores` must be an array of numbers"),
        (lambda: theory.margins([[1, np.nan]], [0]), "`scores[0, 1]` is nan"),
        (lambda: theory.margins([[1, np.inf]], [0]), "`scores[0, 1]` is inf"),
        (lambda: theory.margins([[1, 2]], [-1]), "`truth[0]` is -1, which is not a column's"),
        (lambda: theory.margins([[1, 2]], [2]), "from 0 to 1"),
        (lambda: theory.margins([[1, 2]], [0.5]), "`truth[0]` is 0.5"),
        (lambda: theory.margins([[1, 2]], ["0"]), "`truth` must be an array of numbers"),
        (lambda: theory.margins([[1, 2]], [0, 1]), "`truth` must have shape (1,)"),
        (lambda: theory.margins([[1, 2]], [0], [1, 1]), "`mask` must have shape (1, 2)"),
        (lambda: theory.margins([[1, 2]], [0], [[0, -np.inf]]), "neither true nor false"),
        (lambda: theory.ramp([1], 0), "`margin` must be finite and above 0"),
        (lambda: theory.ramp([None], 1), "`margins` must be an array of numbers"),
        (lambda: theory.linear_complexity([[1]], -1), "`radius` must be finite and at least 0"),
        (lambda: theory.linear_complexity(sparse.csr_array((0, 2)), 1), "non-empty"),
        (lambda: theory.linear_complexity(sparse.csr_array([[np.nan]]), 1), "is nan"),
        (lambda: theory.kernel_complexity([[1, 2]], 1), "square matrix or its diagonal"),
        (lambda: theory.kernel_complexity([1, -2], 1), "is -2.0"),
        (lambda: theory.rademacher([[]]), "non-empty array of functions × rows"),
        (lambda: theory.rademacher([[1]], draws=0), "`draws` must be a whole number"),
        (lambda: theory.local_rademacher([[1]], "1"), "`radius` must be a number, not str"),
        (lambda: theory.inference_bound([], []), "`consistent` must be a non-empty"),
        (lambda: theory.inference_bound([1], [1], weights=[0]), "must not all be 0"),
        (lambda: theory.inference_bound([1], [1], weights=[-1]), "is negative"),
        (lambda: theory.margin_bound([], **MARGIN), "`margins` must be a non-empty"),
        (lambda: theory.margin_bound([1], **MARGIN | {"delta": 1}), "above 0 and below 1"),
        (lambda: theory.margin_bound([1], **MARGIN | {"classes": 1}), "at least 2"),
        (lambda: theory.margin_bound([1], **MARGIN | {"complexity": np.nan}), "`complexity`"),
        (lambda: theory.local_bound(**LOCAL | {"p": 0.5}), "`p` must be finite and at least 1"),
    ],
)
def test_a_bad_argument_is_named(call, complaint):
    with pytest.raises(reqlang.DataError, match=re.escape(complaint)):
        call()
