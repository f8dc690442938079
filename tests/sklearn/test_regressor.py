import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV

import reqlang
from reqlang.sklearn import VerifiedRegressor

RANDOM = np.random.default_rng(2)
X = pd.DataFrame(RANDOM.normal(size=(40, 2)).round(2), columns=["c", "a"])
Y = 3 * X.c.to_numpy() + RANDOM.normal(size=40)
FLOOR = "input a: real in -9..9  output y: real  rule floor: y >= a"


@pytest.mark.parametrize("y", [Y, Y[:, None]], ids=["flat", "column"])
def test_feasible_predictions_are_kept_and_others_moved_to_the_edge(y):
    model = VerifiedRegressor(LinearRegression(), reqlang.loads(FLOOR)).fit(X, y)
    own, found = model.estimator_.predict(X).ravel(), pickle.loads(pickle.dumps(model)).predict(X)
    assert found.shape == y.shape
    assert 5 < (own < X.a).sum() < 35
    assert (found.ravel() >= X.a).all()
    assert (found.ravel() == own)[own >= X.a].all()
    np.testing.assert_allclose(found.ravel(), np.maximum(own, X.a), atol=1e-5)
    assert model.score(X, y, X.c**2) == r2_score(y, found, sample_weight=X.c**2)


def test_a_search_with_weights_and_a_frozen_model():
    rules, weights = reqlang.loads(FLOOR), 1 + X.c**2
    search = GridSearchCV(VerifiedRegressor(Ridge(), rules), {"estimator__alpha": [1, 1e4]}, cv=2)
    search.fit(X, Y, sample_weight=weights)
    trained = Ridge().fit(X, Y, weights)
    frozen = VerifiedRegressor(FrozenEstimator(trained), rules).fit(X[:2], Y[:2])
    for model in (search, frozen):
        np.testing.assert_allclose(model.predict(X), np.maximum(trained.predict(X), X.a), atol=1e-5)


def test_an_int_is_rounded_and_named_columns_keep_their_order():
    rules = reqlang.loads("input a: real  output y: real  output n: int in 0..3  rule r: y >= a")
    model = VerifiedRegressor(LinearRegression(), rules).fit(X, pd.DataFrame({"n": Y, "y": -Y}))
    n, y = model.estimator_.predict(X).T
    expected = np.column_stack([np.clip(np.rint(n), 0, 3), np.maximum(y, X.a)])
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-5)


def test_a_sequence_is_a_column_for_each_position():
    rules = reqlang.loads(
        "input a: real in -9..9  output s: seq[2] of real  rule r: s[0] >= 0 and s[1] <= a"
    )
    model = VerifiedRegressor(LinearRegression(), rules, on_reject="mark")
    model.fit(X, np.column_stack([Y, -Y]))
    rows = X[:6].assign(a=[0, 1, 2, -1, -2, 50])
    first, second = model.estimator_.predict(rows).T
    expected = np.column_stack([np.maximum(first, 0), np.minimum(second, rows.a)])
    expected[5] = np.nan
    np.testing.assert_allclose(model.predict(rows), expected, atol=1e-5)


def test_an_int_that_no_double_holds_stays_exact():
    rules = reqlang.loads(f"output n: int  rule r: n >= {2**53 + 1}")
    assert VerifiedRegressor(DummyRegressor(), rules).fit(X, Y).predict(X[:1]).tolist() == [
        2**53 + 1
    ]


def test_a_rejected_row_raises_or_earns_nothing():
    model = VerifiedRegressor(LinearRegression(), reqlang.loads(FLOOR)).fit(X, Y)
    expected, spoilt = model.predict(X), X.assign(a=X.a.mask(X.index == 3, 50))
    with pytest.raises(reqlang.Rejected, match="row 3"):
        model.predict(spoilt)
    model.set_params(on_reject="mark")
    expected[3] = np.nan
    np.testing.assert_allclose(model.predict(spoilt), expected)
    assert model.score(spoilt, Y) == pytest.approx(
        r2_score(Y, np.nan_to_num(expected, nan=Y.mean()))
    )


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (reqlang.loads("output y: {low, high}"), "predicts numbers"),
        (reqlang.loads("output y: seq of real"), "a fixed number"),
        (reqlang.loads("output y, z: real"), "expected 2 columns"),
        (reqlang.from_function(max, [1, 2]), "needs a rule file"),
    ],
)
def test_fit_refuses_other_outputs(rules, message):
    with pytest.raises(reqlang.ReqlangError, match=message):
        VerifiedRegressor(Ridge(), rules).fit(X, Y)


def test_predictions_are_repaired_at_the_stated_costs():
    rules = reqlang.loads("""
        output a, b, c: real  rule sum: a + b + c == 10
        repair a by squared  repair b by squared weight 3
    """)
    X, y = np.zeros((2, 1)), np.array([[1.0, 2.0, 3.0]] * 2)
    model = VerifiedRegressor(DummyRegressor(), rules).fit(X, y)
    assert model.predict(X).tolist() == [[4, 3, 3]] * 2
