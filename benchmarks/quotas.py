"""A batch of decisions under a quota for each group, against sorting and SciPy's `milp`.

    python benchmarks/quotas.py [--rows N]

The peer's matrix is built beforehand, and it is allowed no gap. It only decides whom to approve,
and the others get their best other label. Optima are compared before anything is timed.
"""

from __future__ import annotations

import argparse

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp
from timing import Race, run

import reqlang

REGIONS = np.array(["north", "south", "west"])
RULES = """
input region: text
output decision: {%s}
dataset rule quota: forall g in distinct(r.region for r in rows):
    count(r.decision == approve for r in rows where r.region == g)
        <= 0.2 * count(r.region == g for r in rows)
"""


def quota(size, labels):
    random, rules = np.random.default_rng(0), reqlang.loads(RULES % ", ".join(labels))
    regions, scores = random.choice(REGIONS, size), random.normal(size=(size, len(labels)))
    members = regions == REGIONS[:, None]
    places, others = members.sum(axis=1) // 5, scores[:, :-1].max(axis=1)
    gains = scores[:, -1] - others
    rows = LinearConstraint(sparse.csc_array(members, dtype=float), 0, places)
    by_sorting = others.sum() + sum(
        np.sort(gains[own])[::-1][:most].clip(0).sum()
        for own, most in zip(members, places, strict=True)
    )

    def ours():
        answers = rules.verify_batch({"region": regions}, scores=scores)
        assert answers.optimal.all()
        return answers.y

    def peer():
        options = {"mip_rel_gap": 0, "presolve": False}  # Presolving makes it far slower.
        return milp(-gains, constraints=rows, integrality=1, bounds=(0, 1), options=options)

    def compare(y, found):
        reached = scores[y[:, None] == np.array(labels)].sum()
        np.testing.assert_allclose([reached, others.sum() - found.fun], by_sorting, rtol=1e-9)

    name = f"Quota: {size:,} rows, {len(labels)} labels"
    return Race(name, ours, {"milp": peer}, as_fast=1, compare=compare)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    outputs = ["deny", "approve"], ["deny", "review", "approve"]
    races = (quota(arguments.rows, labels) for labels in outputs)
    raise SystemExit(not run(races, arguments.repeats))


if __name__ == "__main__":
    main()
