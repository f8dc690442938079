"""Rademacher complexity against plain enumeration, and what rules do to it."""

import itertools
import math

import numpy as np
import pytest
from scipy import sparse

from reqlang import theory


def all_signs(m):
    return np.array(list(itertools.product([-1, 1], repeat=m)))


def by_definition(values):
    m = len(values[0])
    return np.mean([max(signs @ g for g in values) / m for signs in all_signs(m)])


def mean_walk(m):
    """E|σ₁ + … + σₘ|/m, which is the complexity of the constants 1 and −1."""
    return sum(math.comb(m, k) * abs(m - 2 * k) for k in range(m + 1)) / 2**m / m


@pytest.mark.parametrize("m", range(1, 9))
def test_enumeration_follows_the_definition(m):
    values = np.random.default_rng(m).normal(1, 2, (5, m))
    found = theory.rademacher(values)
    assert found.exact
    assert found.value == found.upper == pytest.approx(by_definition(values))


def test_twenty_rows_are_the_last_to_be_enumerated():
    found = theory.rademacher([[1] * 20, [-1] * 20])
    assert found.exact
    assert found.value == pytest.approx(mean_walk(20))
    assert not theory.rademacher([[1] * 21, [-1] * 21]).exact


def test_a_class_that_fits_every_sign_has_complexity_one_and_one_function_none():
    assert theory.rademacher(all_signs(13)).value == pytest.approx(1)  # More than one block.
    assert theory.rademacher([np.arange(30)]).upper == 0


@pytest.mark.parametrize("m", [21, 400])
def test_the_confidence_limit_covers_the_true_value(m):
    values = np.array([[1.0] * m, [-1.0] * m]) + np.arange(m)
    found = [theory.rademacher(values, draws=50, delta=0.1, seed=seed) for seed in range(200)]
    assert np.mean([one.value for one in found]) == pytest.approx(mean_walk(m), rel=0.03)
    assert np.mean([one.upper < mean_walk(m) for one in found]) <= 0.1
    assert found[0].upper - found[0].value == pytest.approx(math.sqrt(2 * math.log(10) / 50 / m))
    assert found[0] == theory.rademacher(values, draws=50, delta=0.1) != found[1]
    assert theory.rademacher(values, draws=20_000).value == pytest.approx(mean_walk(m), rel=0.03)


@pytest.mark.parametrize("radius", [0.01, 0.5, 100])
@pytest.mark.parametrize("m", [1, 4])
def test_the_local_form_is_that_of_the_scaled_functions(m, radius):
    values = np.vstack([np.random.default_rng(m).normal(size=(3, m)), np.zeros(m)])
    scaled = [a * g for g in values for a in np.linspace(0, 1, 1001)]
    expected = by_definition([g for g in scaled if np.mean(g**2) <= radius])
    found = theory.local_rademacher(values[:3], radius).value
    assert expected - 1e-12 <= found <= min(expected + 0.003, math.sqrt(radius) + 1e-12)


def test_the_local_form_of_one_function_may_be_scaled_to_zero():
    found = theory.local_rademacher([[2] * 25], 0.25, draws=20_000)
    assert found.value == pytest.approx(0.5 * mean_walk(25) / 2, rel=0.03)
    assert not found.exact


def test_each_label_of_each_hypothesis_is_a_function():
    scores = [[[1, 2], [3, 4], [5, 6]], [[7, 8], [9, 10], [11, 12]]]
    assert theory.label_functions(scores).tolist() == [
        [1, 3, 5],
        [2, 4, 6],
        [7, 9, 11],
        [8, 10, 12],
    ]


@pytest.mark.parametrize("seed", range(10))
def test_the_linear_limit_is_within_root_two_of_the_exact_complexity(seed):
    X = np.random.default_rng(seed).normal(size=(7, 1 + seed))
    exact = 3 * np.linalg.norm(all_signs(7) @ X, axis=1).mean() / 7
    limit = theory.linear_complexity(X, 3)
    assert exact <= limit <= math.sqrt(2) * exact  # Jensen; Khintchine and Kahane.
    for same in (
        theory.linear_complexity(sparse.csc_array(X), 3),
        theory.kernel_complexity(X @ X.T, 3),
        theory.kernel_complexity((X**2).sum(axis=1), 3),
    ):
        assert same == pytest.approx(limit)


def test_sparse_entries_are_added_up_and_do_not_overflow():
    twice = sparse.csr_matrix((np.int8([30, 30, 80]), [0, 0, 1], [0, 3, 3]), shape=(2, 2))
    assert theory.linear_complexity(twice, 1) == 50
    assert twice.nnz == 3
    assert theory.linear_complexity(sparse.csr_array((2, 2)), 1) == 0


def ramp_complexity(scores, truth, mask, r):
    losses = [theory.ramp(theory.margins(h, truth, mask), r) for h in scores]
    return theory.rademacher(losses).value


def complexity_term(scores, r):
    return 2 * scores.shape[2] / r * theory.rademacher(theory.label_functions(scores)).value


def test_random_rules_stay_within_the_complexity_term_of_the_bare_class():
    shares = []
    for seed in range(400):
        random = np.random.default_rng(seed)
        m, k, hypotheses = random.integers([1, 2, 2], [9, 5, 12])
        # Scores far below 0 are where a finite penalty for an infeasible label would fail.
        scores = random.uniform(-1, 1, (hypotheses, m, k)) + random.choice([0, -100])
        truth, mask = random.integers(k, size=m), random.random((m, k)) < random.uniform(0.3, 1)
        r = random.choice([0.3, 1, 2])
        shares.append(ramp_complexity(scores, truth, mask, r) / complexity_term(scores, r))
    assert 0.2 < max(shares) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_every_rule_on_a_tiny_sample_stays_within_it(seed):
    scores = np.random.default_rng(seed).uniform(-1, 1, (6, 3, 3))
    worst = max(ramp_complexity(scores, [0, 1, 2], c.reshape(3, 3) > 0, 1) for c in all_signs(9))
    assert 0 < worst <= complexity_term(scores, 1)


def test_rules_can_raise_the_complexity_of_the_loss_itself():
    # Label 2 makes both hypotheses wrong. Once it is forbidden, they differ.
    scores = np.array([[[1, 0, 2]], [[0, 1, 2]]])
    assert ramp_complexity(scores, [0], None, 1) == 0
    assert ramp_complexity(scores, [0], [[True, True, False]], 1) == 0.5
    assert complexity_term(scores, 1) == 6
