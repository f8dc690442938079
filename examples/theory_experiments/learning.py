"""The same linear model and the same rules, verified after training (ITV) or during it (LTV)."""

import numpy as np
from scipy import stats
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import reqlang
from reqlang.sklearn import MaskedLinearClassifier, VerifiedClassifier

from .tables import show

TRAINING_ROWS = 900
DIGITS = load_digits()

# An array holds the inputs in declared order, so its columns are a hint and then the pixels.
PIXELS = ", ".join(f"p{i}" for i in range(64))
PARITY = reqlang.loads(f"""
    input odd: bool
    input {PIXELS}: real
    output digit: int in 0..9
    rule parity: odd iff digit in {{1, 3, 5, 7, 9}}
""")
NEAR = reqlang.loads(f"""
    input guess: int
    input {PIXELS}: real
    output digit: int in 0..9
    rule near: abs(digit - guess) <= 2
""")
REGIONS = reqlang.loads("""
    input a, b, c, d: real
    output label: int in 0..4
    rule first: if a > 0 then label != 0
    rule second: if b > 0 then label != 1
    rule third: if a * b > 0 then label != 2
    rule fourth: if abs(c) > 0.7 then label != 3
""")


def digits(random, rules, reducer="passthrough"):
    """Real images, with a made-up hint that only the rules read."""
    order = random.permutation(len(DIGITS.target))
    y = DIGITS.target[order]
    hint = y % 2 if rules is PARITY else y + random.integers(-2, 3, len(y))
    X = np.column_stack([hint, DIGITS.data[order] / 16])
    return rules, make_column_transformer((reducer, slice(1, None))), X, y


def network(random):
    """Made-up labels: the best feasible one of a random ReLU network, which no line can fit."""
    X = random.normal(size=(TRAINING_ROWS + 3000, 4))
    scores = np.maximum(X @ random.normal(size=(4, 16)), 0) @ random.normal(size=(16, 5))
    y = REGIONS.verify_batch(X, scores=scores - scores.mean(axis=0)).y
    return REGIONS, make_column_transformer(("passthrough", slice(0, 4))), X, y


TASKS = {
    "Digits, parity": lambda random: digits(random, PARITY),
    "Digits, guess within 2": lambda random: digits(random, NEAR),
    "Digits in 3 components, parity": lambda random: digits(random, PARITY, PCA(3)),
    "Random network": network,
}


def errors(rules, features, X, y):
    train, test = slice(TRAINING_ROWS), slice(TRAINING_ROWS, None)
    plain = make_pipeline(clone(features), LogisticRegression(max_iter=1000))
    itv = VerifiedClassifier(plain, rules).fit(X[train], y[train])
    ltv = MaskedLinearClassifier(rules, features=features).fit(X[train], y[train])
    return [
        100 * np.mean(model.predict(X[test]) != y[test]) for model in (itv.estimator_, itv, ltv)
    ]


def compare(seeds):
    results, rows = {}, []
    for name, task in TASKS.items():
        runs = np.array([errors(*task(np.random.default_rng(seed))) for seed in range(seeds)])
        runs = np.column_stack([runs, runs[:, 2] - runs[:, 1]])
        means, spreads = runs.mean(axis=0), stats.t.ppf(0.975, seeds - 1) * stats.sem(runs)
        better = "neither" if abs(means[3]) <= spreads[3] else "LTV" if means[3] < 0 else "ITV"
        cells = [f"{mean:.2f} ± {spread:.2f}" for mean, spread in zip(means, spreads, strict=True)]
        rows.append([name, *cells, better])
        results[name] = means[:3], spreads[:3]
    show(
        f"Test error in %, with 95% intervals over {seeds} seeds",
        ["Task", "No rules", "ITV", "LTV", "LTV − ITV", "Better"],
        rows,
    )
    return results
