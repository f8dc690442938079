"""The weights are those that other optimisers find."""

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.special import logsumexp
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer

import reqlang
from reqlang.sklearn import MaskedLinearClassifier

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

DATA = {
    "iris": lambda: load_iris(return_X_y=True),
    "unscaled wine": lambda: load_wine(return_X_y=True),
    "unscaled, two classes": lambda: load_breast_cancer(return_X_y=True),
    "several blocks": lambda: make_classification(
        8000, 20, n_informative=8, n_classes=4, random_state=0
    ),
    "too wide to whiten": lambda: make_classification(150, 520, random_state=0),
}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", DATA)
def test_without_rules_it_is_logistic_regression(name, form):
    X, y = DATA[name]()
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    peer = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-10).fit(X, y, weights)
    ours = MaskedLinearClassifier(None, C=0.5).fit(form(X), y, weights)
    np.testing.assert_allclose(ours.predict_proba(form(X)), peer.predict_proba(X), atol=1e-3)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-2)
    assert ours.intercept_.shape == peer.intercept_.shape
    assert ours.n_queries_ == 0


def masked_task(labels, seed, rows=40):
    """Made-up rows, with a random mask. The last column is the row's number."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    y = (X @ rng.normal(size=(3, labels)) + rng.gumbel(size=(rows, labels))).argmax(axis=1)
    mask = rng.random((rows, labels)) < 0.8
    assert 0 < mask[np.arange(rows), y].sum() < rows
    return X * [1, 5, 0.3] + 2, y, mask, rng.uniform(0.5, 2, rows)


def fitted(X, y, mask, weights, form, **options):
    declared = range(mask.shape[1])[::-1]
    rules = reqlang.from_function(lambda x, label: bool(mask[int(x[-1]), label]), list(declared))
    features = FunctionTransformer(lambda raw: form(raw[:, :-1]))
    model = MaskedLinearClassifier(rules, features=features, C=2.0, **options)
    model.fit(np.column_stack([X, np.arange(len(X))]), y, weights)
    return np.column_stack([model.coef_, model.intercept_]).ravel()


def scores_of(flat, X):
    table = flat.reshape(-1, X.shape[1] + 1)
    scores = X @ table[:, :-1].T + table[:, -1]
    return np.hstack([0 * scores, scores]) if len(table) == 1 else scores


def penalty(flat):
    return (flat.reshape(-1, 4)[:, :-1] ** 2).sum() / 2


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("labels", [2, 4])
def test_the_masked_log_loss_is_least(labels, form):
    X, y, mask, weights = masked_task(labels, seed=labels)
    ours = fitted(X, y, mask, weights, form)
    S1 = np.flatnonzero(mask[np.arange(len(y)), y])

    def objective(flat):
        scores = np.where(mask, scores_of(flat, X), -np.inf)
        return 2 * weights[S1] @ (logsumexp(scores[S1], axis=1) - scores[S1, y[S1]]) + penalty(flat)

    best = optimize.minimize(objective, 0 * ours, method="SLSQP", tol=1e-12)
    assert objective(ours) == pytest.approx(best.fun, rel=1e-7)
    np.testing.assert_allclose(ours.reshape(-1, 4)[:, :3], best.x.reshape(-1, 4)[:, :3], atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("labels", [2, 4])
def test_the_masked_hinge_loss_is_least(labels, seed):
    X, y, mask, weights = masked_task(labels, seed)
    ours = fitted(X, y, mask, weights, np.asarray, loss="margin")
    rivals = mask & mask[np.arange(len(y)), y][:, None] & (np.arange(labels) != y[:, None])
    row, rival = np.nonzero(rivals)

    def leads(flat):
        scores = scores_of(flat, X)
        return scores[row, y[row]] - scores[row, rival]

    # The quadratic program, with a slack for each row.
    size = len(ours)
    matrix = np.hstack([np.transpose([leads(unit) for unit in np.eye(size)]), np.eye(len(y))[row]])
    best = optimize.minimize(
        lambda point: penalty(point[:size]) + 2 * weights @ point[size:],
        np.r_[np.zeros(size), np.ones(len(y))],
        method="SLSQP",
        bounds=[(None, None)] * size + [(0, None)] * len(y),
        constraints=optimize.LinearConstraint(matrix, lb=1),
        options={"maxiter": 500},
    )
    slacks = np.zeros(len(y))
    np.maximum.at(slacks, row, 1 - leads(ours))
    assert penalty(ours) + 2 * weights @ slacks == pytest.approx(best.fun, rel=3e-3)


@pytest.mark.parametrize("loss", ["log", "margin"])
def test_rows_of_s0_change_nothing(loss):
    X, y, mask, weights = masked_task(4, seed=0)
    S1 = mask[np.arange(len(y)), y]
    np.testing.assert_array_equal(
        fitted(X, y, mask, weights, np.ascontiguousarray, loss=loss),
        fitted(X[S1], y[S1], mask[S1], weights[S1], np.ascontiguousarray, loss=loss),
    )


def test_too_few_steps_warn():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        MaskedLinearClassifier(max_iter=2).fit(*load_iris(return_X_y=True))
