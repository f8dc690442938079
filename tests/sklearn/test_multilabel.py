"""Sets and several outputs, checked by listing every answer."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier

import reqlang
from reqlang.sklearn import VerifiedClassifier

SET = """
input a, b: real in -100..100
output tags: set of {zoo, cat, dog}
rule parent: cat in tags implies zoo in tags
rule rivals: a > 0 implies not (cat in tags and dog in tags)
rule none: b > 1.5 implies len(tags) == 0
"""
BOOLS = """
input a, b: real in -100..100
output zoo, cat, dog: bool
rule parent: cat implies zoo
rule rivals: a > 0 implies not (cat and dog)
rule none: b > 1.5 implies not (zoo or cat or dog)
"""
RANDOM = np.random.default_rng(1)
X = RANDOM.normal(size=(90, 2)).round(3)
Y = (X @ [[-1, 1, 1], [1, 1, 0]] + RANDOM.normal(size=(90, 3)) > 0).astype(int)
EVERY = np.array(list(product([0, 1], repeat=3)))
ALLOWED = np.array(
    [
        [z >= c and not (a > 0 and c and d) and not (b > 1.5 and z + c + d) for z, c, d in EVERY]
        for a, b in X
    ]
)


def joint(chances):
    """(rows, answers), given the rules."""
    weights = np.where(EVERY, chances[:, None], 1 - chances[:, None]).prod(axis=2) * ALLOWED
    return weights / weights.sum(axis=1, keepdims=True)


def yes(probs):
    return np.column_stack([p[:, 1] for p in probs]) if isinstance(probs, list) else probs


@pytest.mark.parametrize("text", [SET, BOOLS], ids=["set", "bools"])
@pytest.mark.parametrize("kind", [OneVsRestClassifier, MultiOutputClassifier, ClassifierChain])
def test_the_likeliest_answer_and_exact_marginals(text, kind):
    model = VerifiedClassifier(kind(LogisticRegression()), reqlang.loads(text)).fit(X, Y)
    weights = joint(yes(model.estimator_.predict_proba(X)))
    expected = EVERY[weights.argmax(axis=1)]
    assert (model.estimator_.predict(X) != expected).any(axis=1).sum() > 10
    np.testing.assert_array_equal(model.predict(X), expected)
    assert isinstance(model.predict_proba(X), list) == (text == BOOLS)
    np.testing.assert_allclose(yes(model.predict_proba(X)), weights @ EVERY, atol=1e-9)
    assert model.score(X, Y) == (expected == Y).all(axis=1).mean()
    assert hasattr(model, "decision_function") == (text == SET and kind != MultiOutputClassifier)


def test_decision_values_repair_a_set():
    model = VerifiedClassifier(OneVsRestClassifier(RidgeClassifier()), reqlang.loads(SET)).fit(X, Y)
    totals = np.where(ALLOWED, model.estimator_.decision_function(X) @ EVERY.T, -np.inf)
    np.testing.assert_array_equal(model.predict(X), EVERY[totals.argmax(axis=1)])
    odds = model.decision_function(X)
    assert np.isfinite(odds).all()
    np.testing.assert_allclose(expit(odds), softmax(totals, axis=1) @ EVERY, atol=1e-9)


@pytest.mark.parametrize(("text", "prefix"), [(SET, ""), (SET, "tags_"), (BOOLS, "")])
def test_named_columns_may_come_in_any_order(text, prefix):
    model = VerifiedClassifier(OneVsRestClassifier(LogisticRegression()), reqlang.loads(text))
    order = [1, 2, 0]
    labels, probs = model.fit(X, Y).predict(X), yes(model.predict_proba(X))
    model.fit(X, pd.DataFrame(Y[:, order], columns=["cat", "dog", "zoo"]).add_prefix(prefix))
    np.testing.assert_array_equal(model.predict(X), labels[:, order])
    np.testing.assert_allclose(yes(model.predict_proba(X)), probs[:, order])
    classes = ["cat", "dog", "zoo"] if text == SET else [[False, True]] * 3
    assert np.array(model.classes_).tolist() == classes
    with pytest.raises(reqlang.DataError, match=r"that are not|none for"):
        model.fit(X, pd.DataFrame(Y, columns=["cat", "dog", "zo"]).add_prefix(prefix))


def test_y_may_be_python_sets():
    model = VerifiedClassifier(OneVsRestClassifier(LogisticRegression()), reqlang.loads(SET))
    sets = [set(np.array(["zoo", "cat", "dog"])[row == 1].tolist()) for row in Y]
    assert (
        cross_val_score(model, X, sets, cv=2).tolist()
        == cross_val_score(model, X, Y, cv=2).tolist()
    )
    with pytest.raises(reqlang.DataError, match=r"row 1 of `y`.*cow"):
        model.fit(X[:2], [{"cat"}, {"cow"}])


@pytest.mark.parametrize("text", [SET, BOOLS], ids=["set", "bools"])
def test_scorers_read_the_probabilities(text):
    model = VerifiedClassifier(MultiOutputClassifier(LogisticRegression()), reqlang.loads(text))
    assert yes(cross_val_predict(model, X, Y, cv=2, method="predict_proba")).shape == Y.shape
    assert (cross_val_score(model, X, Y, cv=2, scoring="roc_auc") > 0.5).all()


@pytest.mark.parametrize("text", [SET, BOOLS], ids=["set", "bools"])
def test_a_rejected_row_is_not_taken_for_the_empty_set(text):
    model = VerifiedClassifier(OneVsRestClassifier(LogisticRegression()), reqlang.loads(text))
    rows = np.array([[0, 2], [500, 2]])
    with pytest.raises(reqlang.Rejected, match="row 1"):
        model.fit(X, Y).predict_proba(rows)
    model.set_params(on_reject="mark")
    assert model.predict(rows).tolist() == [[0] * 3, [0 if text == SET else None] * 3]
    np.testing.assert_array_equal(yes(model.predict_proba(rows)), [[0] * 3, [np.nan] * 3])
    assert model.score(rows, np.zeros((2, 3), dtype=int)) == 0.5


def test_several_words_of_which_one_was_never_seen():
    rules = reqlang.loads(
        "input a, b: real  output size: {small, large, huge}  output speed: {slow, fast}\n"
        "rule r: size == large implies speed == slow"
    )
    y = np.column_stack([np.where(Y[:, 1], "large", "small"), np.where(Y[:, 2], "fast", "slow")])
    model = VerifiedClassifier(MultiOutputClassifier(LogisticRegression()), rules).fit(X, y)
    sizes, speeds = model.estimator_.predict_proba(X)
    weights = np.insert(sizes, 0, 0, axis=1)[:, :, None] * speeds[:, None]
    weights[:, 1, 0] = 0
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    classes = [["huge", "large", "small"], ["fast", "slow"]]
    assert [own.tolist() for own in model.classes_] == classes
    winners = np.array(list(product(*classes)))[weights.reshape(-1, 6).argmax(axis=1)]
    assert model.predict(X).tolist() == winners.tolist()
    for found, axis in zip(model.predict_proba(X), (2, 1), strict=True):
        np.testing.assert_allclose(found, weights.sum(axis=axis), atol=1e-9)


def test_rules_without_inputs_take_any_x():
    rules = reqlang.loads("output s: set of {zoo, cat, dog}  rule r: len(s) == 1")
    model = VerifiedClassifier(OneVsRestClassifier(LogisticRegression()), rules)
    matrix = sparse.coo_matrix(X)
    chances = model.fit(matrix, Y).estimator_.predict_proba(matrix)
    np.testing.assert_array_equal(model.predict(matrix), np.eye(3)[chances.argmax(axis=1)])
    odds = chances / (1 - chances)
    np.testing.assert_allclose(model.predict_proba(matrix), odds / odds.sum(axis=1, keepdims=True))


def test_a_certain_model_that_breaks_the_rules_still_has_probabilities():
    rules = reqlang.loads("output s: set of {zoo, cat, dog}  rule r: len(s) == 1")
    model = VerifiedClassifier(DummyClassifier(), rules).fit(X[:2], np.zeros((2, 3), dtype=int))
    np.testing.assert_allclose(model.predict_proba(X[:1]), [[1 / 3] * 3])
    assert model.predict(X[:1]).sum() == 1


@pytest.mark.parametrize("text", [SET, BOOLS])
@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_matrix, sparse.csc_array, sparse.coo_array]
)
@pytest.mark.parametrize(
    "estimator",
    [
        OneVsRestClassifier(LogisticRegression()),
        MultiOutputClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression()),
        RandomForestClassifier(5, min_samples_leaf=20, random_state=0),
        KNeighborsClassifier(45, weights=lambda distances: np.exp(-distances)),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_sparse_y_and_every_form_of_probabilities(text, form, estimator):
    model = VerifiedClassifier(estimator, reqlang.loads(text)).fit(X, form(Y))
    plain = clone(estimator).fit(X, Y)

    def chances(probs):
        return np.column_stack([p[:, 1] for p in probs]) if isinstance(probs, list) else probs

    own = chances(plain.predict_proba(X))[:, None]
    weights = np.where(EVERY, own, 1 - own).prod(axis=2) * ALLOWED
    expected = weights @ EVERY / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(chances(model.predict_proba(X)), expected, atol=1e-6)
    best = EVERY[weights.argmax(axis=1)]
    np.testing.assert_array_equal(model.predict(X), best)
    assert model.score(X, form(Y)) == (best == Y).all(axis=1).mean()
