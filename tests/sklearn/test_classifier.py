"""One label, checked by a mask that is written out in NumPy."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFE, RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import reqlang
from reqlang import DataError, Rejected, UnsupportedError
from reqlang.sklearn import VerifiedClassifier

TEXT = """
input a, b: real in -100..100
output y: {mid, top, low}
rule no_top: a > 0.3 implies y != top
rule no_low: b > 0.3 implies y != low
rule no_mid: a < -0.5 implies y != mid
"""
DECLARED, SORTED = np.array(["mid", "top", "low"]), np.array(["low", "mid", "top"])
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(150, 3)).round(3), columns=["c", "b", "a"])
Y = SORTED[(X.to_numpy() + RANDOM.normal(size=(150, 3))).argmax(axis=1)]
ALLOWED = np.column_stack([X.b <= 0.3, X.a >= -0.5, X.a <= 0.3])  # In sorted order.


@pytest.fixture
def rules():
    return reqlang.loads(TEXT)


def best(scores):
    return SORTED[np.where(ALLOWED, scores, -np.inf).argmax(axis=1)]


def infeasible(labels):
    return ~ALLOWED[np.arange(len(X)), np.searchsorted(SORTED, labels)]


@pytest.mark.parametrize("frame", [X, pl.from_pandas(X)], ids=["pandas", "polars"])
def test_predictions_and_probabilities_are_conditioned_on_the_rules(rules, frame):
    plain = LogisticRegression().fit(X, Y)
    model = VerifiedClassifier(LogisticRegression(), rules).fit(frame, Y)
    weights = plain.predict_proba(X) * ALLOWED
    assert infeasible(plain.predict(X)).sum() > 20
    assert model.classes_.tolist() == SORTED.tolist()
    assert model.feature_names_in_.tolist() == ["c", "b", "a"]
    assert model.predict(frame).tolist() == best(weights).tolist()
    expected = weights / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(frame), expected, atol=1e-9)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(frame)), expected, atol=1e-9)
    assert model.score(frame, Y) == np.mean(best(weights) == Y)


@pytest.mark.parametrize("form", [np.array, lambda frame: frame.to_numpy().tolist()])
def test_bare_columns_are_the_inputs_or_those_of_the_fitted_frame(rules, form):
    expected = best(LogisticRegression().fit(X[["a", "b"]], Y).predict_proba(X[["a", "b"]]))
    bare = form(X[["a", "b"]])
    model = VerifiedClassifier(LogisticRegression(), rules)
    assert model.fit(bare, Y).predict(bare).tolist() == expected.tolist()
    model.fit(X[["b", "a"]], Y)
    with pytest.warns(UserWarning, match="feature names"):
        assert model.predict(form(X[["b", "a"]])).tolist() == expected.tolist()


def test_scores_are_fetched_only_for_infeasible_rows(rules):
    sizes = []
    watch = FunctionTransformer(lambda rows: sizes.append(len(rows)) or rows)
    model = VerifiedClassifier(make_pipeline(watch, LogisticRegression()), rules).fit(X, Y)
    broken = infeasible(model.estimator_.predict(X))
    sizes.clear()
    results = model.verify(X)
    model.predict(X[~broken])
    assert sizes == [len(X), broken.sum(), (~broken).sum()]
    assert (results.status == "repaired").tolist() == broken.tolist()
    direct = rules.verify_batch(X, probs=model.estimator_.predict_proba(X), labels=SORTED)
    assert [(r.queries, r.violated) for r in results] == [(r.queries, r.violated) for r in direct]
    assert rules.queries.oracle == 2 * direct.queries + (~broken).sum()


def test_a_function_is_called_once_for_a_pair():
    calls = []

    def allowed(x, y):
        calls.append((*x.values(), y))
        return {"low": x["b"] <= 0.3, "mid": x["a"] >= -0.5, "top": x["a"] <= 0.3}[y]

    rules = reqlang.from_function(allowed, DECLARED)
    model = VerifiedClassifier(LogisticRegression(), rules).fit(X, Y)
    expected = best(model.estimator_.predict_proba(X))
    assert model.predict(X).tolist() == expected.tolist()
    assert len(X) < len(calls) == len(set(calls)) == rules.queries.oracle
    assert SORTED[model.predict_proba(X).argmax(axis=1)].tolist() == expected.tolist()


def test_many_blocks_give_the_answers_of_one(rules):
    model = VerifiedClassifier(LogisticRegression(), rules).fit(X, Y)
    rows = np.arange(rules.constraint.column_evaluator.block_rows + 999) % len(X)
    np.testing.assert_array_equal(model.predict(X.iloc[rows]), model.predict(X)[rows])


def test_decision_values_repair_and_are_masked(rules):
    model = VerifiedClassifier(RidgeClassifier(), rules).fit(X, Y)
    scores = model.estimator_.decision_function(X)
    assert not hasattr(model, "predict_proba")
    assert model.predict(X).tolist() == best(scores).tolist()
    np.testing.assert_array_equal(model.decision_function(X), np.where(ALLOWED, scores, -1e9))
    with pytest.raises(UnsupportedError, match="decision_function_shape"):
        VerifiedClassifier(make_pipeline(SVC(decision_function_shape="ovo")), rules).fit(
            X, Y
        ).predict(X)


@pytest.mark.parametrize(
    ("estimator", "strategy"),
    [
        (OutputCodeClassifier(RidgeClassifier(), random_state=0), "best"),
        (LogisticRegression(), "minimum"),
    ],
)
def test_without_scores_the_repair_is_the_first_declared_label(rules, estimator, strategy):
    model = VerifiedClassifier(estimator, rules, strategy=strategy).fit(X, Y)
    own = model.estimator_.predict(X)
    assert infeasible(own).any()
    assert model.predict(X).tolist() == np.where(infeasible(own), best([0, 2, 1]), own).tolist()


def test_a_feasible_answer_is_kept_whatever_its_probability(rules):
    model = VerifiedClassifier(DummyClassifier(strategy="uniform", random_state=0), rules).fit(X, Y)
    own = model.estimator_.predict(X)
    assert model.predict(X).tolist() == np.where(infeasible(own), best([0, 2, 1]), own).tolist()


def test_probabilities_are_uniform_where_every_feasible_label_had_none(rules):
    model = VerifiedClassifier(DecisionTreeClassifier(random_state=0), rules).fit(X, Y)
    uniform = ALLOWED / ALLOWED.sum(axis=1, keepdims=True)
    expected = np.where(infeasible(Y)[:, None], uniform, Y[:, None] == SORTED)
    np.testing.assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.parametrize(
    ("declaration", "labels", "tables"),
    [
        ("bool", [False, True], None),
        ("bool", [0, 1], None),
        ("{7, 3}", [3, 7], None),
        ("int in 4..5", [4, 5], None),
        ("{yes, no}", ["no", "yes"], None),
        ("row of t  table t {id: int}", [10, 20], {"t": {"id": [20, 10]}}),
    ],
)
def test_each_type_of_label(declaration, labels, tables):
    second = {"bool": "true", "{yes, no}": "yes"}.get(declaration, labels[1])
    subject = "y.id" if tables else "y"
    rule = f"rule r: a > 0.3 implies {subject} != {second}"
    rules = reqlang.loads(f"input a: real  output y: {declaration}  {rule}", tables=tables)
    y = np.array(labels)[(Y == "top").astype(int)]
    model = VerifiedClassifier(LogisticRegression(), rules).fit(X, y)
    own, forced = model.estimator_, X.a > 0.3
    assert model.classes_.tolist() == labels
    assert model.predict(X).tolist() == np.where(forced, labels[0], own.predict(X)).tolist()
    assert model.predict(X).tolist() == model.classes_[model.predict_proba(X).argmax(1)].tolist()
    expected = np.where(forced, -1e9, own.decision_function(X))
    np.testing.assert_array_equal(model.decision_function(X), expected)
    assert np.isfinite(cross_val_score(model, X, y, cv=2, scoring="roc_auc")).all()


def test_a_fold_may_lack_a_class(rules):
    order = np.argsort(Y != "top", kind="stable")
    model = VerifiedClassifier(LogisticRegression(), rules)
    scores = cross_val_score(model, X.iloc[order], Y[order], cv=KFold(2), scoring="accuracy")
    assert (scores > 0).all()
    model.fit(X[Y != "top"], Y[Y != "top"])
    assert model.classes_.tolist() == SORTED.tolist()
    expected = best(np.column_stack([model.estimator_.predict_proba(X), -np.ones(len(X))]))
    assert "top" in expected
    assert model.predict(X).tolist() == expected.tolist()
    assert SORTED[model.decision_function(X).argmax(axis=1)].tolist() == expected.tolist()
    assert np.isfinite(log_loss(Y, model.predict_proba(X), labels=model.classes_))


def test_the_rules_read_raw_columns_that_the_model_drops(rules):
    pipeline = make_pipeline(
        make_column_transformer((StandardScaler(), ["c"])), LogisticRegression()
    )
    expected = best(clone(pipeline).fit(X, Y).predict_proba(X)).tolist()
    model = VerifiedClassifier(pipeline, rules)
    assert model.fit(X, Y).predict(X[["a", "c", "b"]]).tolist() == expected
    outer = make_pipeline(FunctionTransformer(lambda rows: rows.rename(columns=str.lower)), model)
    loud = X.rename(columns=str.upper)
    assert outer.fit(loud, Y).predict(loud).tolist() == expected


def test_a_search_shares_one_verifier(rules):
    model = VerifiedClassifier(LogisticRegression(), rules)
    assert clone(make_pipeline(model))[0].rules is rules
    search = GridSearchCV(model, {"estimator__C": [1e-6, 1]}, cv=KFold(3)).fit(X, Y)
    assert search.best_estimator_.rules_ is rules
    assert 2 * len(X) < rules.queries.oracle <= 2 * 3 * len(X)
    probs = cross_val_predict(LogisticRegression(), X, Y, cv=KFold(3), method="predict_proba")
    assert search.cv_results_["mean_test_score"][1] == pytest.approx(np.mean(best(probs) == Y))


def test_a_frozen_model_is_not_trained_again(rules):
    trained = LogisticRegression().fit(X, Y)
    expected = best(trained.predict_proba(X)).tolist()
    for data in [(X[:5], Y[::-1][:5]), (None, None)]:
        model = VerifiedClassifier(FrozenEstimator(trained), rules).fit(*data)
        assert model.predict(X).tolist() == expected


def test_a_pickle_needs_no_file(tmp_path):
    folder = Path(tmp_path, "rules")
    folder.mkdir()
    (folder / "t.csv").write_text("name,most\nmid,100\ntop,0.3\nlow,100\n")
    (folder / "r.req").write_text(
        'table t from "t.csv" {name: text, most: real}\n'
        "input a: real  output y: row of t  rule r: a <= y.most"
    )
    model = VerifiedClassifier(LogisticRegression(), folder / "r.req").fit(X, Y)
    assert clone(model).fit(X, Y).rules_ is model.rules_
    stored = pickle.dumps(model)
    shutil.rmtree(folder)
    probs = model.estimator_.predict_proba(X)
    probs[X.a > 0.3, 2] = 0
    assert pickle.loads(stored).predict(X).tolist() == SORTED[probs.argmax(axis=1)].tolist()


def test_weights_reach_the_model(rules):
    weights = np.where(Y == "mid", 9.0, 1.0)
    expected = LogisticRegression().fit(X, Y, sample_weight=weights).coef_
    model = VerifiedClassifier(make_pipeline(make_pipeline(LogisticRegression())), rules)
    for name in ["sample_weight", "pipeline__logisticregression__sample_weight"]:
        assert (model.fit(X, Y, **{name: weights}).estimator_[0][0].coef_ == expected).all()
    right = model.predict(X) == Y
    assert model.score(X, Y, weights) == pytest.approx(weights[right].sum() / weights.sum())

    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            VerifiedClassifier(LogisticRegression(), rules).fit(X, Y, weights)
        asking = LogisticRegression().set_fit_request(sample_weight="heavy")
        model = VerifiedClassifier(asking, rules).set_score_request(sample_weight=False)
        search = GridSearchCV(model, {"strategy": ["best"]}, cv=2).fit(X, Y, heavy=weights)
        assert (search.best_estimator_.estimator_.coef_ == expected).all()


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function", "verify"])
@pytest.mark.parametrize(("a", "reason"), [(500, "invalid_input"), (50, "infeasible")])
def test_a_rejection_names_its_row(method, a, reason):
    model = VerifiedClassifier(LogisticRegression(), reqlang.loads(TEXT + "rule cap: a < 9"))
    with pytest.raises(Rejected) as caught:
        getattr(model.fit(X, Y), method)(X.assign(a=X.a.mask(X.index == 7, a)))
    assert (caught.value.row, caught.value.result.reason) == (7, reason)


def test_marked_rows_hold_nothing_and_are_wrong(rules):
    model = VerifiedClassifier(LogisticRegression(), rules, on_reject="mark").fit(X, Y)
    expected, bad = model.predict(X), X.index < 30
    spoilt = X.assign(a=X.a.mask(bad, 500))
    assert model.predict(spoilt).tolist() == [None] * 30 + expected[30:].tolist()
    for table in (model.predict_proba(spoilt), model.decision_function(spoilt)):
        assert (np.isnan(table) == bad[:, None]).all()
    assert model.score(spoilt, expected) == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, (X, np.where(Y == "top", "tip", Y)), "tip"),
        ({}, (X, np.searchsorted(SORTED, Y)), "not their codes"),
        ({}, (X[["a", "c"]], Y), "no column `b`"),
        ({}, (X.to_numpy(), Y), "2 columns"),
        ({}, (X, np.column_stack([Y, Y])), "expected 1 column"),
        ({"strategy": "worst"}, (X, Y), "`strategy` is one of"),
        ({"rules": 3}, (X, Y), "a Verifier or the path"),
        ({"rules": reqlang.loads("output y: real")}, (X, Y), "`y` is a real"),
        ({"rules": reqlang.loads("input a: real")}, (X, Y), "declare an output"),
    ],
)
def test_fit_refuses_what_the_rules_cannot_read(rules, options, data, message):
    model = VerifiedClassifier(LogisticRegression(), rules).set_params(**options)
    with pytest.raises(reqlang.ReqlangError, match=message):
        model.fit(*data)
    assert not hasattr(model, "estimator_")


def test_score_refuses_labels_of_another_kind(rules):
    with pytest.raises(DataError, match="lacks"):
        VerifiedClassifier(LogisticRegression(), rules).fit(X, Y).score(X, np.zeros(len(X)))


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series])
def test_texts_are_the_one_input(form):
    texts = ["win cash", "cash now", "see you", "see the invoice", "lunch", "cash invoice"]
    rules = reqlang.loads(
        "input body: text  output y: {inbox, spam, later}\n"
        'rule bills: contains(body, "invoice") implies y != spam'
    )
    model = VerifiedClassifier(make_pipeline(CountVectorizer(), LogisticRegression(C=99)), rules)
    texts = form(texts)
    labels = ["spam", "spam", "later", "later", "inbox", "spam"]
    assert model.fit(texts, labels).predict(texts).tolist() == [*labels[:5], "later"]


@pytest.mark.parametrize(
    "around",
    [
        RFE,
        RFECV,
        lambda svc: SelfTrainingClassifier(svc, max_iter=0),
        lambda svc: GridSearchCV(make_pipeline(RFE(svc)), {}),
        lambda svc: FrozenEstimator(RFE(svc).fit(X, Y)),
        lambda svc: BaggingClassifier(svc, n_estimators=2, random_state=0),
        lambda svc: StackingClassifier([("ridge", RidgeClassifier())], svc),
    ],
)
def test_scores_of_pairs_are_refused_within_any_meta_estimator(rules, around):
    pairs, labels = (SVC(kernel="linear", decision_function_shape=it) for it in ("ovo", "ovr"))
    truth = Y.astype(object)
    with pytest.raises(UnsupportedError, match="decision_function_shape"):
        VerifiedClassifier(around(pairs), rules).fit(X, truth).decision_function(X)
    model = VerifiedClassifier(around(labels), rules).fit(X, truth)
    scores = model.estimator_.decision_function(X)
    np.testing.assert_array_equal(model.decision_function(X), np.where(ALLOWED, scores, -1e9))


@pytest.mark.parametrize("around", [OneVsRestClassifier, OneVsOneClassifier, AdaBoostClassifier])
def test_a_meta_estimator_that_scores_labels_itself_may_hold_a_pairwise_model(rules, around):
    model = VerifiedClassifier(around(SVC(decision_function_shape="ovo")), rules).fit(X, Y)
    scores = model.estimator_.decision_function(X)
    np.testing.assert_array_equal(model.decision_function(X), np.where(ALLOWED, scores, -1e9))


def test_an_output_that_no_repair_names_keeps_its_prediction():
    rules = reqlang.loads("output a, b: bool  rule one: not (a and b)  repair b")
    X, Y = np.zeros((5, 1)), np.array([[1, 1], [1, 1], [1, 1], [0, 1], [0, 0]], dtype=bool)
    model = VerifiedClassifier(DummyClassifier(), rules).fit(X, Y)
    assert model.predict(X[:1]).tolist() == [[True, False]]
