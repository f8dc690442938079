"""The rules read a bare array's columns as the model does."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

import reqlang
from reqlang.sklearn import MaskedLinearClassifier, VerifiedClassifier, VerifiedRegressor

pytestmark = pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
RULES = reqlang.loads("input u, v: real  output y: {no, yes}  rule r: u > 0 implies y == no")
X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)).round(3), columns=["v", "u"])
Y = np.where(X.v > 0, "yes", "no")
PASSING = make_pipeline("passthrough", LogisticRegression())
TREES = LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)


def corrected(labels):
    assert (labels[X.u > 0] == "yes").any()
    return np.where(X.u > 0, "no", labels).tolist()


@pytest.mark.parametrize("estimator", [PASSING, make_pipeline(None, LogisticRegression()), TREES])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("bare", [np.asarray, np.ndarray.tolist, sparse.csr_matrix])
def test_an_array_has_the_columns_of_the_frame_that_was_fitted(estimator, frame, bare):
    model = VerifiedClassifier(estimator, RULES).fit(frame(X), Y)
    assert (model.feature_names_in_.tolist(), model.n_features_in_) == (["v", "u"], 2)
    rows = bare(X.to_numpy())
    assert model.predict(rows).tolist() == corrected(model.estimator_.predict(rows))
    assert not model.predict_proba(rows)[X.u > 0, 1].any()


def test_the_other_estimators_too():
    rules = reqlang.loads("input u, v: real  output y: real  rule r: y >= u")
    model = VerifiedRegressor(make_pipeline("passthrough", LinearRegression()), rules).fit(X, X.v)
    np.testing.assert_allclose(model.predict(X.to_numpy()), X.max(axis=1), atol=1e-9)
    masked = MaskedLinearClassifier(RULES).fit(X, Y)
    assert masked.predict(sparse.csr_matrix(X)).tolist() == masked.predict(X).tolist()


def test_names_that_lightgbm_invents_or_alters_do_not_count():
    declared = X[["u", "v"]].to_numpy()
    model = VerifiedClassifier(TREES, RULES).fit(X, Y).fit(declared, Y)
    assert not hasattr(model, "feature_names_in_")
    assert model.predict(declared).tolist() == corrected(model.estimator_.predict(declared))
    spaced = X.rename(columns={"v": "net worth"})
    model = VerifiedClassifier(TREES, reqlang.loads("input u: real  output y: {no, yes}"))
    assert model.fit(spaced, Y).feature_names_in_.tolist() == ["net worth", "u"]


@pytest.mark.parametrize("given", [X, X[["u", "v"]], X.to_numpy()])
def test_a_frozen_model_keeps_the_order_in_which_it_was_fitted(given):
    trained = LogisticRegression().fit(X, Y)
    model = VerifiedClassifier(FrozenEstimator(trained), RULES).fit(given, Y)
    assert model.predict(X.to_numpy()).tolist() == corrected(trained.predict(X))
