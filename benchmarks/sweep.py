"""Seeded budget, quota, assignment and mixed problems at three sizes, against SciPy's `milp`.

    python benchmarks/sweep.py [--seed N] [--cases N]

Each optimum must equal the peer's. The last line gives the worst ratio of times.
"""

from __future__ import annotations

import argparse
import time

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

import reqlang


def _peer(costs, matrix, low, high, whole=1, upper=1, sign=-1):
    arguments = {
        "constraints": LinearConstraint(sparse.csc_array(matrix, dtype=float), low, high),
        "integrality": whole,
        "bounds": Bounds(0, upper),
        "options": {"mip_rel_gap": 0},
    }
    return lambda: sign * milp(sign * costs, **arguments).fun


def _optimal(result):
    return result.y if result.optimal else None


def budget(random, size):
    """Two budgets, and a cap for each kind of item."""
    price, weight = np.round(random.lognormal(3, 0.8, size), 2), random.integers(1, 50, size)
    kind = random.integers(0, 8, size)
    rules = reqlang.loads(
        """
        table items {id: int, price: real, weight: int, kind: int}
        input money: real
        input load, each: int
        output pick: set of row of items
        rule cheap: sum(i.price for i in pick) <= money
        rule light: sum(i.weight for i in pick) <= load
        rule varied: forall k in 0..7: count(i.kind == k for i in pick) <= each
        """,
        tables={"items": {"id": np.arange(size), "price": price, "weight": weight, "kind": kind}},
    )
    matrix = np.vstack([price, weight, kind == np.arange(8)[:, None]])
    while True:
        share, scores = random.uniform(0.05, 0.25), random.normal(size=size)
        x = {"money": round(share * price.sum(), 2), "load": int(share * weight.sum())}
        x["each"] = int(share * size / 6) + 1

        def ours(x=x, scores=scores):
            return scores[list(_optimal(rules.verify(x, scores=scores)))].sum()

        yield ours, _peer(scores, matrix, 0, [x["money"], x["load"], *[x["each"]] * 8])


def quota(random, size):
    """Three decisions, with a floor on approvals in each group and a cap on reviews."""
    rules = reqlang.loads(
        """
        input group: seq of int
        output d: seq of {deny, review, approve}
        rule fair: forall g in 0..3: count(d[i] == approve for i in indices(d) where group[i] == g)
            >= 0.45 * count(h == g for h in group)
        rule workload: count(v == review for v in d) <= len(d) / 10
        """
    )
    one_each = sparse.kron(sparse.eye_array(size), np.ones((1, 3)))
    while True:
        group, scores = random.integers(0, 4, size), random.normal(size=(size, 3))
        members = group == np.arange(4)[:, None]
        counts = np.vstack([np.kron(members, [0, 0, 1]), np.tile([0, 1, 0], size)])
        low = [*[1] * size, *np.ceil(members.sum(axis=1) * 45 / 100), 0]

        def ours(group=group, scores=scores):
            y = _optimal(rules.verify({"group": group}, scores=scores))
            return scores[
                np.arange(size), [["deny", "review", "approve"].index(v) for v in y]
            ].sum()

        high = [*[1] * size, *[size] * 4, size // 10]
        yield ours, _peer(scores.ravel(), sparse.vstack([one_each, counts]), low, high)


def assignment(random, size):
    """Jobs of different lengths go to five machines, each with its own hours."""
    rules = reqlang.loads(
        """
        input hours, free: seq of int
        output machine: seq of {0..4}
        rule fits: forall m in 0..4:
            sum(hours[j] for j in indices(hours) where machine[j] == m) <= free[m]
        """
    )
    one_each = sparse.kron(sparse.eye_array(size), np.ones((1, 5)))
    while True:
        hours, scores = random.integers(1, 20, size), random.normal(size=(size, 5))
        free = (hours.sum() * np.array([0.1, 0.15, 0.2, 0.3, 0.35])).astype(int) + 4
        matrix = sparse.vstack([one_each, np.kron(hours, np.eye(5))])

        def ours(x={"hours": hours, "free": free}, scores=scores):  # noqa: B006
            return scores[np.arange(size), _optimal(rules.verify(x, scores=scores))].sum()

        yield ours, _peer(scores.ravel(), matrix, [1] * size + [0] * 5, [*[1] * size, *free])


def mixed(random, size):
    """Plants that are off, or else make between a least and a most, and that meet a demand."""
    rules = reqlang.loads(
        """
        input least: seq of real
        input demand: real
        output on: seq of bool
        output power: seq of real in 0..100
        rule range: forall i in indices(on): if on[i] then power[i] >= least[i] else power[i] == 0
        rule met: sum(power) >= demand
        rule few: count(on) <= 0.6 * len(on)
        """
    )
    eye, ones = sparse.eye_array(size), np.ones((1, size))
    while True:
        least, on = np.round(random.uniform(10, 50, size), 1), random.random(size) < 0.7
        power = np.round(random.uniform(0, 100, size), 2)
        most = 60 * size  # What the plants that may be on can make.
        x = {"least": least, "demand": min(round(0.8 * power.sum(), 2), most)}

        def ours(x=x, on=on, power=power):
            y = _optimal(rules.verify(x, {"on": on, "power": power}))
            return np.abs(y["power"] - power).sum() + (y["on"] != on).sum() - on.sum()

        # The columns are on, and each power's rise and fall.
        blocks = [[-sparse.diags_array(least), eye, -eye], [100 * eye, -eye, eye]]
        matrix = sparse.block_array([*blocks, [None, ones, -ones], [-ones, None, None]])
        low = [*-power, *power, x["demand"] - power.sum(), -0.6 * size]
        costs = np.concatenate([1 - 2.0 * on, np.ones(2 * size)])
        upper = [*[1] * size, *(100 - power), *power]
        yield ours, _peer(costs, matrix, low, np.inf, np.arange(3 * size) < size, upper, sign=1)


SIZES = {budget: (30, 300, 3000), quota: (30, 300, 3000), assignment: (10, 40, 160)}
SIZES[mixed] = (5, 40, 300)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=8)
    arguments = parser.parse_args()
    print("| Family | Size | reqlang | milp | Ratio | Worst case |\n| --- |" + " ---: |" * 5)
    worst = []
    for family, size in ((family, size) for family, sizes in SIZES.items() for size in sizes):
        cases, times = family(np.random.default_rng([arguments.seed, size]), size), []
        for _ in range(1 + arguments.cases):
            (ours, our_time), (theirs, their_time) = map(timed, next(cases))
            np.testing.assert_allclose(ours, theirs, rtol=2e-6, atol=2e-6)
            times.append((our_time, their_time))
        ours, theirs = 1e3 * np.array(times[1:]).T  # The first call is to warm up.
        worst.append(((ours / theirs).max(), family.__name__, size))
        cells = f"{ours.mean():.1f} ms | {theirs.mean():.1f} ms | {ours.sum() / theirs.sum():.2f}"
        print(f"| {family.__name__} | {size:,} | {cells} | {worst[-1][0]:.2f} |", flush=True)
    print("\nThe worst ratio is {:.2f}, for a {} problem of size {:,}.".format(*max(worst)))


if __name__ == "__main__":
    main()
