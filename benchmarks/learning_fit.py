"""`MaskedLinearClassifier.fit`, queries included, against `LogisticRegression` on made-up rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController
from timing import Race

import reqlang
from reqlang.sklearn import MaskedLinearClassifier

FEATURES = 20


def rules_for(labels: int) -> reqlang.Verifier:
    """Each label is forbidden where two of the columns are large."""
    lines = [
        f"input {', '.join(f'x{at}' for at in range(FEATURES))}: real",
        f"output y: int in 0..{labels - 1}",
        *(f"rule r{k}: x{2 * k} > 1 and x{2 * k + 1} > 0 implies y != {k}" for k in range(labels)),
    ]
    return reqlang.loads("\n".join(lines))


def races(rows: int = 100_000) -> Iterator[Race]:
    for labels in (2, 5):
        # Independent columns of one scale are the peer's best case: it needs only a few steps.
        rng = np.random.default_rng(0)
        X = rng.normal(size=(rows, FEATURES))
        scores = X @ rng.normal(0, 0.3, (FEATURES, labels)) + rng.gumbel(size=(rows, labels))
        yield from _races("independent", X, scores.argmax(axis=1), labels)
        X, y = make_classification(
            rows, FEATURES, n_informative=10, n_classes=labels, random_state=0
        )
        yield from _races("correlated", X, y, labels)


def _races(columns: str, X: np.ndarray, y: np.ndarray, labels: int) -> Iterator[Race]:
    rules = rules_for(labels)
    # The timed peer keeps its default tolerance, which may stop more than 1e-3 short.
    optimum = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y).predict_proba(X)
    threads = ThreadpoolController()

    def peer(limit: int | None) -> LogisticRegression:
        with threads.limit(limits=limit):
            return LogisticRegression().fit(X, y)

    peers = {
        "`LogisticRegression`": lambda: peer(None),
        "`LogisticRegression`, one thread": lambda: peer(1),
    }

    def same(ours: Any, theirs: Any) -> None:
        np.testing.assert_allclose(ours.predict_proba(X), optimum, atol=1e-3)
        np.testing.assert_allclose(theirs.predict_proba(X), optimum, atol=2e-2)

    def no_worse(ours: Any, theirs: Any) -> None:
        """On S₁, ours fits at least as well as the peer does once it is masked."""
        sample = rules.sample(X, y)
        S1 = sample.consistent
        odds = np.array([ours.predict_proba(X[S1]), theirs.predict_proba(X[S1]) * sample.mask[S1]])
        likelihoods = np.log(odds[:, np.arange(S1.sum()), y[S1]] / odds.sum(axis=2)).mean(axis=1)
        assert likelihoods[0] >= likelihoods[1]
        assert ours.n_queries_ <= sample.bound

    for name, given, compare in [("no rules", None, same), (f"{labels} rules", rules, no_worse)]:
        yield Race(
            f"`MaskedLinearClassifier.fit`, {labels} labels, {columns} columns, {name}",
            lambda given=given: MaskedLinearClassifier(given).fit(X, y),
            peers,
            at_most=2,
            compare=compare,
        )
