"""Theorem 6.1 beside the true error, as the sample grows."""

import numpy as np
from sklearn.compose import make_column_transformer

import reqlang
from reqlang.sklearn import MaskedLinearClassifier

from .tables import show

RULES = reqlang.loads("""
    input excluded: int in 0..2
    input u, v: real
    output label: int in 0..2
    rule not_excluded: label != excluded
""")
# The theorem needs these fixed before the rows are seen.
SETTINGS = {"margin": 1.0, "radius": 2.0, "delta": 0.05}
FRESH_ROWS = 200_000


def draw(random, m):
    """Made-up points: three overlapping arcs of a circle. The rule is wrong on 2% of them."""
    y = random.integers(3, size=m)
    angle = 2 * np.pi / 3 * y + random.normal(0, 0.6, m)
    excluded = np.where(random.random(m) < 0.02, y, (y + random.integers(1, 3, m)) % 3)
    return np.column_stack([excluded, np.cos(angle), np.sin(angle)]), y


def growth(steps):
    random = np.random.default_rng(0)
    fresh, truth = draw(random, FRESH_ROWS)
    features = make_column_transformer(("passthrough", [1, 2]))
    results, rows = [], []
    for m in 100 * 4 ** np.arange(steps):
        X, y = draw(random, m)
        # C·m is constant, so that the weights stay inside the radius as m grows.
        model = MaskedLinearClassifier(RULES, features=features, C=20 / m).fit(X, y)
        bound, error = model.bound(X, y, **SETTINGS), np.mean(model.predict(fresh) != truth)
        results.append((m, bound, error))
        terms = [f"{term:.3f}" for term in bound.terms.values()]
        value = f"{bound.value:.3f}" + " (vacuous)" * bound.vacuous
        rows.append([f"{m:,}", *terms, value, f"{error:.3f}"])
    headings = ["m", *map(str.capitalize, bound.terms), "Bound", "True error"]
    show(f"Theorem 6.1, and the error on {FRESH_ROWS:,} fresh rows", headings, rows)
    return results
