"""The real calls of an oracle, against the number of labels and the number of rows."""

import numpy as np
from sklearn.compose import make_column_transformer

import reqlang
from reqlang.sklearn import MaskedLinearClassifier

from .tables import show


def count(k, m):
    """Made-up rules forbid half of the wrong labels, and a tenth of the true ones."""
    random = np.random.default_rng([k, m])
    rows, y = np.arange(m), random.integers(k, size=m)
    allowed = random.random((m, k)) < 0.5
    allowed[rows, y] = random.random(m) > 0.1
    calls = np.zeros(m, int)

    def oracle(x, label):
        row = int(x[0])
        calls[row] += 1
        return bool(allowed[row, label])

    rules = reqlang.from_function(oracle, range(k))
    X = np.column_stack([rows, random.normal(size=(m, 3))])
    features = make_column_transformer(("passthrough", slice(1, None)))
    MaskedLinearClassifier(rules, features=features).fit(X, y)
    consistent = allowed[rows, y].sum()
    learning = {"learning": calls.sum(), "bound": k * consistent + m - consistent}
    calls[:] = 0
    rules.verify_batch(X, scores=random.normal(size=(m, k)), on_reject="mark")
    return {"k": k, "m": m, "mean": calls.mean(), "most": calls.max(), **learning}


def costs(steps):
    results = {
        "k": [count(2 * 2**step, 500) for step in range(steps)],
        "m": [count(10, 250 * 2**step) for step in range(steps)],
    }
    line = "{k} {m:,} {mean:.2f} {most} {learning:,} {bound:,}"
    show(
        "Calls of the oracle",
        ["K", "m", "Mean for a prediction", "Most", "To fit", "K·S₁ + S₀"],
        [line.format(**counts).split() for counts in results["k"] + results["m"]],
    )
    return results
