"""Learning-time verification for gradient boosting: the mask is LightGBM's `init_score`."""

import numpy as np
from lightgbm import LGBMClassifier

import reqlang

rules = reqlang.loads("""
input income, debt, rating: real
output decision: {deny, review, approve}

rule affordable: if debt > 0.4 * income then decision != approve
rule no_idle_reviews: if debt < 0.2 * income then decision != review
rule benefit_of_the_doubt: if debt > 0.3 * income and rating > 0 then decision != deny
""")
LABELS = np.array(rules.labels)
rng = np.random.default_rng(0)


def made_up(rows):
    """Applicants, each decided by rating and chance among the labels that the rules allow."""
    income = rng.lognormal(10, 0.7, rows)
    X = np.column_stack([income, income * rng.uniform(0, 0.6, rows), rng.normal(size=rows)])
    leaning = np.outer(X[:, 2], [-2, 0, 2]) + np.array([0, 2, 0]) + rng.gumbel(size=(rows, 3))
    return X, np.where(rules.mask(X), leaning, -np.inf).argmax(axis=1)


(X, y), (X_test, y_test) = made_up(1_000), made_up(10_000)
settings = {"n_estimators": 40, "num_leaves": 4, "n_jobs": 1, "verbose": -1}

# ITV: the trees spend their splits on learning the rules.
itv = LGBMClassifier(**settings).fit(X, y)

# LTV: an infeasible label starts so low that it gets no probability and no gradient.
# Rows whose true label is infeasible teach nothing, and are left out.
sample = rules.sample(X, LABELS[y])
S1 = sample.consistent
ltv = LGBMClassifier(**settings).fit(X[S1], y[S1], init_score=np.where(sample.mask[S1], 0, -1e4))
print(f"The masks of {len(X):,} made-up rows took {sample.queries:,} queries, for all the trees.")

# LightGBM does not keep `init_score`, so the verifier must stand behind this model too.
for name, model in [("ITV", itv), ("LTV", ltv)]:
    scores = model.predict(X_test, raw_score=True)
    answers = rules.verify_batch(X_test, scores=scores, labels=LABELS[model.classes_]).y
    error, feasible = np.mean(answers != LABELS[y_test]), rules.check_batch(X_test, answers).mean()
    print(f"{name}: {error:.1%} wrong, {feasible:.1%} feasible.")
