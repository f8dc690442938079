"""`VerifiedClassifier.predict` against its own `HistGradientBoostingClassifier`, as it comes."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import credit_rules
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from timing import Race

from reqlang.sklearn import VerifiedClassifier

LOAN_RULES = Path(__file__).parents[1] / "examples" / "loan.req"


def race(name: str, model: VerifiedClassifier, frame: pd.DataFrame, allowed: np.ndarray) -> Race:
    """`allowed` is the mask, written by hand, in the order of `classes_`."""
    own = model.estimator_
    best = own.classes_[np.where(allowed, own.predict_proba(frame), -1).argmax(axis=1)]
    repaired = best != own.predict(frame)
    assert repaired.any()

    def compare(ours: Any, theirs: Any) -> None:
        np.testing.assert_array_equal(ours, best)
        np.testing.assert_array_equal(ours != theirs, repaired)

    return Race(
        f"`VerifiedClassifier.predict`, {name}, {repaired.mean():.0%} repaired",
        lambda: model.predict(frame),
        {"The model's `predict`": lambda: own.predict(frame)},
        at_most=1.2,
        compare=compare,
    )


def credit(data: Path, rows: int) -> Race:
    loans = pd.read_csv(data / "credit" / "south_german_credit.csv")
    truth = loans.pop("credit_risk")
    loans = loans.astype(dict.fromkeys(loans.select_dtypes(exclude="number"), "category"))
    boosting = HistGradientBoostingClassifier(random_state=0)
    model = VerifiedClassifier(boosting, data / "credit" / "credit.req").fit(loans, truth)
    frame = loans.iloc[np.arange(rows) % len(loans)].reset_index(drop=True)

    def feasible(label: str) -> np.ndarray:
        labelled = frame.assign(credit_risk=label)
        checks = credit_rules.conditions(labelled.get, lambda name, word: labelled[name] == word)
        return np.all([check() for check in checks.values()], axis=0)

    allowed = np.column_stack([feasible(label) for label in model.classes_])
    return race("credit", model, frame, allowed)


def loans(rows: int) -> Race:
    """With two labels a repair needs no scores. With these three, it does."""
    random, size = np.random.default_rng(0), rows + 5000
    income = random.integers(15_000, 120_000, size)
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, size),
            "income": income,
            "debt": (income * random.beta(2, 6, size)).astype(int),
            "history": pd.Categorical(
                random.choice(["good", "poor", "unknown"], size, p=[0.7, 0.1, 0.2])
            ),
        }
    )
    # Past decisions follow the policy only loosely.
    poor = frame.history == "poor"
    risk = 4 * frame.debt / income + 1.5 * poor - income / 1e5 + random.normal(0, 0.5, size)
    truth = np.array(["approve", "review", "deny"])[np.digitize(risk, [0.8, 1.5])]
    model = VerifiedClassifier(HistGradientBoostingClassifier(random_state=0), LOAN_RULES)
    model.fit(frame[rows:], truth[rows:])
    affordable = 5 * frame.debt <= 2 * income
    allowed = np.column_stack([affordable & ~poor, np.ones(size, dtype=bool), ~poor])
    return race("made-up loans", model, frame[:rows], allowed[:rows])


def races(data: Path, rows: int = 100_000) -> Iterator[Race]:
    yield credit(data, rows)
    yield loans(rows)
