"""Make forecasts add up over a hierarchy, by weighted least squares. Their error falls."""

from pathlib import Path

import numpy as np

import reqlang

# Made-up sales, and a separate forecast of each series with an error of its own.
random = np.random.default_rng(0)
shops = random.gamma(2, 6, (200, 10, 10))
truth = np.column_stack([shops.sum(axis=(1, 2)), shops.sum(axis=2), shops.reshape(200, 100)])
variance = np.tile(random.uniform(4, 120, 111).round(1), (200, 1))
forecasts = random.normal(truth, np.sqrt(variance))

rules = reqlang.load(Path(__file__).with_suffix(".req"))
X = {"variance": variance}
reconciled = np.array(rules.verify_batch(X, forecasts).y)

for stage, y in {"Before": forecasts, "After": reconciled}.items():
    error = np.sqrt(np.mean((y - truth) ** 2))
    print(f"{stage}: {rules.check_batch(X, y).sum()} of {len(y)} add up. The RMSE is {error:.2f}.")
