"""A mask passed as LightGBM's `init_score` trains the masked log loss."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from lightgbm import train
from lightgbm.basic import Dataset
from scipy.special import softmax


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / "boosting.py"))


def test_the_trees_are_those_of_a_masked_objective_written_by_hand(example):
    X, y, mask = example["X"], example["y"], example["sample"].mask

    def masked_log_loss(scores, _):
        p = softmax(np.where(mask, scores, -np.inf), axis=1)
        return p - np.eye(3)[y], 1.5 * p * (1 - p)  # LightGBM's factor is K / (K − 1).

    settings = example["settings"] | {"objective": masked_log_loss, "num_class": 3}
    by_hand = train(settings, Dataset(X, y), num_boost_round=settings.pop("n_estimators"))
    np.testing.assert_allclose(
        example["ltv"].predict(X, raw_score=True), by_hand.predict(X), atol=1e-5
    )


def test_the_masked_trees_err_less_here(example):
    X, y = example["X_test"], example["y_test"]
    mask = example["rules"].mask(X)
    itv, ltv = (
        np.mean(np.where(mask, example[name].predict_proba(X), -1).argmax(axis=1) != y)
        for name in ("itv", "ltv")
    )
    assert ltv == example["error"] < itv
