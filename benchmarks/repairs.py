"""Forecast reconciliation and the editing of survey records, against SciPy's solvers.

    python benchmarks/repairs.py [NAME…]

The data is made up. The peer's matrices are built beforehand. Optima are compared before anything
is timed.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import LinearConstraint, milp, nnls
from timing import Race, run

import reqlang

RANDOM = np.random.default_rng(0)
EXAMPLES = Path(__file__).parents[1] / "examples"
# A total, 10 regions and their 100 shops, from the shops.
SUMS = np.vstack([np.ones(100), np.kron(np.eye(10), np.ones(10)), np.eye(100)])


def same_points(ours, theirs):
    """The peer may have been timed on the first rows alone."""
    np.testing.assert_allclose(ours[: len(theirs)], theirs, rtol=1e-6, atol=1e-6)


def forecasts(rows, least):
    return RANDOM.uniform(least, least + 20, (rows, 100)) @ SUMS.T + RANDOM.normal(
        0, 8, (rows, 111)
    )


def by_nnls(starts):
    return {"nnls": lambda: [SUMS @ nnls(SUMS, y)[0] for y in starts]}


def reconciliation():
    text = """
        output f: seq[111] of real in 0..
        rule total: f[0] == sum(f[r] for r in 1..10)
        rule regions: forall r in 1..10: f[r] == sum(f[10 * r + s] for s in 1..10)
        repair f by squared
    """
    rules, starts = reqlang.loads(text), forecasts(200, 0)
    same = {"calls": len(starts), "compare": same_points, "at_most": 2}
    yield Race(
        "111 series, not negative: one call",
        lambda: [rules.verify(None, y).y for y in starts],
        by_nnls(starts),
        **same,
    )
    yield Race(
        "The same in a batch", lambda: rules.verify_batch(None, starts).y, by_nnls(starts), **same
    )
    free, many = reqlang.loads(text.replace(" in 0..", "")), forecasts(10_000, 60)
    yield Race(
        "Equalities alone: 10,000 rows",
        lambda: free.verify_batch(None, many).y,
        by_nnls(many[:500]),
        calls=len(many),
        peer_calls=500,
        compare=same_points,
        as_fast=5,
    )


FIELDS = ["turnover", "other_income", "income", "wages", "other_costs", "costs", "profit"]
WEIGHTS = np.array([2, 1, 2, 1, 1, 2, 1])
# The rules of `examples/survey.req`: three equalities, and seven sums that are at least 0.
EDITS = np.array(
    [
        [1, 1, -1, 0, 0, 0, 0],
        [0, 0, 0, 1, 1, -1, 0],
        [0, 0, 1, 0, 0, -1, -1],
        *np.eye(7)[[0, 1, 3, 4]],
        [0, 0, 0.6, 0, 0, 0, -1],
        [0, 0, 0.5, 0, 0, 0, 1],
        [0, 0, 0, 1, 0, -0.1, 0],
    ]
)


def fewest_by_milp(record):
    """Over the fields, and a switch for each that lets it move by up to a million."""
    known, start = ~np.isnan(record), np.nan_to_num(record)
    one, far = np.eye(7), 1e6 * np.eye(7)
    rows = LinearConstraint(
        np.block([[EDITS, np.zeros((10, 7))], [one, far], [-one, far]]),
        np.concatenate([np.zeros(10), start, -start]),
        [0] * 3 + [np.inf] * 21,
    )
    costs, whole = np.append(np.zeros(7), WEIGHTS * known), np.repeat([0, 1], 7)
    bounds = np.repeat([-np.inf, 0], 7), np.repeat([np.inf, 1], 7)
    options = {"mip_rel_gap": 0}
    return lambda: (
        milp(costs, constraints=rows, integrality=whole, bounds=bounds, options=options).fun
    )


def survey():
    rules, size = reqlang.load(EXAMPLES / "survey.req"), 50
    sales, other, wages, rest = RANDOM.integers(
        [600, 0, 200, 150], [900, 90, 400, 400], (size, 4)
    ).T
    income, costs = sales + other, wages + rest
    records = np.column_stack([sales, other, income, wages, rest, costs, income - costs]) * 1.0
    for record in records:
        gap, *wrong = RANDOM.permutation(7)[:3]
        record[wrong], record[gap] = record[wrong] * RANDOM.choice([10, -1, 2], 2), np.nan
    answers = [dict(zip(FIELDS, record.tolist(), strict=True)) for record in records]
    peers = list(map(fewest_by_milp, records))

    def weight(result):
        assert result.optimal, result
        return sum(
            WEIGHTS[FIELDS.index(n)] for n, (old, _) in result.changed.items() if old is not None
        )

    yield Race(
        "Survey: 7 fields, 10 rules",
        lambda: [weight(rules.verify(None, y)) for y in answers],
        {"milp": lambda: [round(peer()) for peer in peers]},
        calls=size,
        at_most=3,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    works = {maker.__name__: maker for maker in (reconciliation, survey)}
    races = (race for name in arguments.names or works for race in works[name]())
    raise SystemExit(not run(races, arguments.repeats))


if __name__ == "__main__":
    main()
