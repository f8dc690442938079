"""`MaskedLinearClassifier` among rules, and inside scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import RBFSampler
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import reqlang
from reqlang import DataError, Rejected, UnsupportedError
from reqlang.sklearn import MaskedLinearClassifier

TEXT = """
input a, b: real
output size: {small, large, medium}
rule not_large: a < 0 implies size != large
rule not_small: b > 1 implies size != small
"""
RULES = reqlang.loads(TEXT)
SORTED = np.array(["large", "medium", "small"])
X = np.random.default_rng(0).normal(size=(150, 2))
Y = SORTED[np.digitize(np.random.default_rng(1).normal(-X[:, 0], 0.5), [-0.5, 0.5])]
MASK = np.column_stack([X[:, 0] >= 0, np.ones(len(X), bool), X[:, 1] <= 1])
S1 = MASK[np.arange(len(X)), np.searchsorted(SORTED, Y)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("loss", ["log", "margin"])
def test_scikit_learns_own_checks(loss):
    reason = "near the hinge's corners, rounding sends two equal fits apart by more than 1e-7"
    names = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    exceptions = dict.fromkeys(names, reason) if loss == "margin" else {}
    results = check_estimator(MaskedLinearClassifier(loss=loss), expected_failed_checks=exceptions)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("loss", ["log", "margin"])
def test_every_answer_is_masked_in_sorted_order(loss):
    model = MaskedLinearClassifier(RULES, loss=loss).fit(X, Y)
    raw = X @ model.coef_.T + model.intercept_
    scores, odds = np.where(MASK, raw, -np.inf), np.exp(raw) * MASK
    assert (raw.argmax(axis=1) != scores.argmax(axis=1)).any()
    assert model.classes_.tolist() == SORTED.tolist()
    np.testing.assert_array_equal(model.predict(X), SORTED[scores.argmax(axis=1)])
    np.testing.assert_allclose(model.decision_function(X), np.where(MASK, raw, -1e9))
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    np.testing.assert_allclose(model.predict_proba(X), odds / odds.sum(axis=1, keepdims=True))
    assert model.score(X, Y) > 0.6


@pytest.mark.parametrize("loss", ["log", "margin"])
def test_the_oracle_is_asked_once_however_many_steps(loss):
    calls = []

    def allowed(x, y):
        calls.append((*x, y))
        return bool({"large": x[0] >= 0, "medium": True, "small": x[1] <= 1}[y])

    rules = reqlang.from_function(allowed, ["small", "large", "medium"])
    model = MaskedLinearClassifier(rules, loss=loss, features=RBFSampler(random_state=0), C=10)
    model.fit(X, Y)
    assert model.n_iter_ > 20
    assert not S1.all()
    assert len(calls) == len(set(calls)) == model.n_queries_ == 3 * S1.sum() + (~S1).sum()
    calls.clear()
    model.predict(X)
    assert len(X) <= len(calls) == len(set(calls)) < 2 * len(X)


def test_a_path_is_read_at_fit_and_pickled_with_the_model(tmp_path):
    path = tmp_path / "size.req"
    path.write_text(TEXT)
    stored = pickle.dumps(MaskedLinearClassifier(path).fit(X, Y))
    path.unlink()
    expected = MaskedLinearClassifier(RULES).fit(X, Y).predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(X), expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_rules_read_columns_that_the_model_does_not(frame):
    data = frame({"b": X[:, 1], "hint": np.roll(Y, 1), "a": X[:, 0]})
    features = make_column_transformer((OneHotEncoder(), ["hint"]), sparse_threshold=1)
    model = MaskedLinearClassifier(RULES, features=features).fit(data, Y)
    assert model.coef_.shape == (3, 3)
    assert model.feature_names_in_.tolist() == ["b", "hint", "a"]
    assert not hasattr(features, "transformers_")
    np.testing.assert_array_equal(model.predict_proba(data) > 0, MASK)
    assert RULES.check_batch(data, model.predict(data)).all()


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_array_has_the_columns_of_the_frame_that_was_fitted():
    data = pd.DataFrame({"b": X[:, 1], "a": X[:, 0]})
    model = MaskedLinearClassifier(RULES).fit(data, Y)
    for bare in (data.to_numpy(), data.to_numpy().tolist()):
        np.testing.assert_array_equal(model.predict_proba(bare) > 0, MASK)


def test_x_may_be_records_and_y_a_series():
    records = [{"a": a, "b": b} for a, b in X]
    model = MaskedLinearClassifier(RULES, features=DictVectorizer())
    model.fit(records, pd.Series(Y, dtype="category"))
    expected = MaskedLinearClassifier(RULES).fit(X, Y).predict(X)
    np.testing.assert_array_equal(model.predict(records), expected)


def test_rules_without_inputs_take_any_x():
    rules = reqlang.loads("output size: {small, large, medium}\nrule none: size != medium")
    for data in (X, sparse.csr_array(X)):
        assert set(MaskedLinearClassifier(rules).fit(data, Y).predict(data)) == {"small", "large"}


def test_a_frozen_transformer_is_not_fitted_again():
    kernel = RBFSampler(n_components=5).fit(X)
    model = MaskedLinearClassifier(RULES, features=FrozenEstimator(kernel)).fit(X, Y)
    np.testing.assert_array_equal(model.features_.transform(X), kernel.transform(X))


def test_the_rules_read_a_sparse_x():
    function = reqlang.from_function(
        lambda x, y: bool(RULES.check(x.toarray()[0], y)), RULES.labels
    )
    expected = MaskedLinearClassifier(RULES).fit(X, Y).predict_proba(X)
    for rules in (RULES, function):
        model = MaskedLinearClassifier(rules).fit(sparse.csc_matrix(X), Y)
        np.testing.assert_allclose(model.predict_proba(sparse.csr_matrix(X)), expected, atol=1e-6)


def test_a_search_over_a_pipeline_shares_the_rules():
    pipeline = make_pipeline(FunctionTransformer(), MaskedLinearClassifier(RULES))
    search = GridSearchCV(pipeline, {"maskedlinearclassifier__C": [1e-6, 1]}, cv=3).fit(X, Y)
    assert search.best_estimator_[-1].C == 1
    assert clone(search.best_estimator_)[-1].rules is RULES


def test_a_fold_may_lack_a_class():
    model = MaskedLinearClassifier(RULES).fit(X[Y != "large"], Y[Y != "large"])
    assert model.classes_.tolist() == SORTED.tolist()
    assert model.predict_proba(X)[:, 0].max() < 1e-3
    order = np.argsort(Y)
    folds = KFold(2).split(X)
    assert all(len(set(Y[order][train])) == 2 for train, _ in KFold(2).split(X))
    assert (cross_val_score(model, X[order], Y[order], cv=folds, error_score="raise") < 0.6).all()


def test_a_label_never_seen_is_given_where_it_alone_is_feasible():
    rules = reqlang.loads("input a, b: real\noutput y: int in 1..3\nrule far: a > 9 iff y == 3")
    model = MaskedLinearClassifier(rules).fit(X, np.ones(len(X), int))
    assert model.predict([[0, 0], [10, 0]]).tolist() == [1, 3]


def test_two_labels_share_one_vector_and_can_be_ranked():
    rules = reqlang.loads("input a, b: real\noutput y: bool\nrule low: b > 1 implies not y")
    truth = (Y == "large") & (X[:, 1] <= 1)
    model = MaskedLinearClassifier(rules).fit(X, truth)
    assert model.coef_.shape == (1, 2)
    np.testing.assert_array_equal(model.decision_function(X) > 0, model.predict(X))
    assert cross_val_score(model, X, truth, scoring="roc_auc", error_score="raise").min() > 0.8


def test_rules_that_leave_no_choice_need_no_weights():
    rules = reqlang.loads("input a, b: real\noutput y: bool\nrule sign: y iff a > 0")
    model = MaskedLinearClassifier(rules).fit(X, X[:, 0] > 0)
    assert not model.coef_.any()
    assert model.score(X, X[:, 0] > 0) == 1


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
def test_a_row_with_no_feasible_label_is_rejected(method):
    model = MaskedLinearClassifier(reqlang.loads(TEXT + "rule near: a < 9")).fit(X, Y)
    with pytest.raises(Rejected, match=r"row 1.*infeasible"):
        getattr(model, method)([[1, 0], [10, 0]])
    good, bad = getattr(model.set_params(on_reject="mark"), method)([[1, 0], [10, 0]])
    assert np.all(pd.isna(bad))
    assert not np.any(pd.isna(good))
    assert model.score([[2, 0], [10, 0]], ["large", "large"], sample_weight=[3, 1]) == 0.75


@pytest.mark.parametrize("labels", [2, 3])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_bound_is_theorem_6_1(form, labels):
    rules = reqlang.from_function(lambda x, y: bool(y or x[1] < 1), range(labels)[::-1])
    y = np.minimum(np.searchsorted(SORTED, Y), labels - 1)
    model = MaskedLinearClassifier(rules, features=FunctionTransformer(form)).fit(X, y)
    ramps = []
    for x, true in zip(X, y, strict=True):
        scores = [0, *(model.coef_ @ x + model.intercept_)][-labels:]
        scores[0] = scores[0] if x[1] < 1 else -np.inf
        lead = scores.pop(true) - max(scores)
        ramps.append(min(1, max(0, 1 - lead / 0.5)))
    complexity = 9 * np.sqrt((X**2).sum() + 150) / 150
    expected = np.mean(ramps) + 4 * labels / 0.5 * complexity + 3 * np.sqrt(np.log(20) / 300)
    bound = model.bound(X, y, margin=0.5, radius=9, delta=0.1)
    assert bound.value == pytest.approx(expected)
    assert bound.vacuous


def test_the_radius_covers_the_intercept():
    model = MaskedLinearClassifier().fit(X + 20, Y)
    assert np.linalg.norm(model.coef_) < 10
    with pytest.raises(DataError, match="beyond `radius`"):
        model.bound(X + 20, Y, margin=1, radius=10, delta=0.1)


def test_without_rules_an_unseen_label_is_an_error_in_the_bound():
    model = MaskedLinearClassifier().fit(X, Y)
    right, wrong = (
        model.bound([[9, 0]], [label], margin=1, radius=9, delta=0.1).value
        for label in ("large", "huge")
    )
    assert wrong - right == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"loss": "hinge"}, (X, Y), "`loss` is one of"),
        ({"C": 0}, (X, Y), "`C` is a number above 0"),
        ({"tol": float("nan")}, (X, Y), "`tol` is a number above 0"),
        ({"max_iter": 0}, (X, Y), "`max_iter`"),
        ({"on_reject": "keep"}, (X, Y), "`on_reject`"),
        ({"features": ["a"]}, (X, Y), "must be a transformer"),
        ({}, (X, Y[1:]), "150 rows, but y has 149"),
        ({}, (X, ["lrage", *Y[1:]]), "lrage"),
        ({}, (X, [None, *Y[1:]]), "missing label"),
        ({}, (X, Y, -np.ones(150)), "0 or more"),
        ({}, (X[~S1], Y[~S1]), "nothing to learn from"),
        ({}, (X * 1e200, Y), "too large"),
        ({}, (pd.DataFrame({"a": Y}), Y), "without `features`"),
        ({}, ({"a": X[:, 0], "b": X[:, 1]}, Y), "make it a frame"),
        ({}, (sparse.eye(150), Y), "raw columns"),
    ],
)
def test_bad_input_is_named(options, data, message):
    with pytest.raises(DataError, match=message):
        MaskedLinearClassifier(RULES, **options).fit(*data)


def test_the_output_must_be_one_label():
    with pytest.raises(UnsupportedError, match="needs one output"):
        MaskedLinearClassifier(reqlang.loads("input a, b: real\noutput y: real")).fit(X, Y)
