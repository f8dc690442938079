"""Rank 10 of 500 candidates that differ with each request, against SciPy's `milp`.

    python benchmarks/ranking.py [--requests N] [optimum] [deadline] [memory]

The rules are those of `examples/ranking.req`. The peer has a column for each position and
candidate, as reqlang does. Its matrices are built beforehand, and it is allowed no gap.
"""

from __future__ import annotations

import argparse
import gc
import time
from pathlib import Path

import numpy as np
import psutil
from scipy import sparse
from timing import Race, run
from workloads import RANDOM, best_by_milp, prices, proved, same_optima

import reqlang

RULES = Path(__file__).parents[1] / "examples" / "ranking.req"
POSITIONS, BRANDS = 10, 25
DISCOUNTS = 1 / np.log2(np.arange(POSITIONS) + 2)
DEADLINE = 0.05
MOST_GROWTH = 20e6  # Bytes.


def request(size=500):
    """An x, and scores that favour dear items, ads and a few brands, so that the rules bind."""
    price, brand, ad = prices(size), RANDOM.integers(0, BRANDS, size), RANDOM.random(size) < 0.2
    taste = np.log(price / 20) + ad + RANDOM.normal(size=BRANDS)[brand]
    keys = [f"p{n}" for n in RANDOM.choice(10**9, size, replace=False)]
    items = {"id": keys, "price": price, "brand": [f"b{n}" for n in brand], "ad": ad}
    x = {"items": items, "budget": round(RANDOM.uniform(150, 300), 2)}
    return x, taste / 2 + RANDOM.normal(size=size)


def peer_model(x, scores):
    items, size, anywhere = x["items"], len(scores), np.ones((1, POSITIONS))
    brands = sparse.csr_array(np.unique(items["brand"])[:, None] == items["brand"], dtype=float)
    neighbours = np.eye(POSITIONS - 1, POSITIONS) + np.eye(POSITIONS - 1, POSITIONS, 1)
    blocks = [
        (np.eye(POSITIONS), np.ones((1, size)), 1, 1),
        (anywhere, sparse.eye_array(size), 0, 1),
        (anywhere, items["price"][None], 0, x["budget"]),
        (anywhere, brands, 0, 2),
        (neighbours, brands, 0, 1),
        (np.eye(1, POSITIONS), items["ad"][None] * 1.0, 0, 0),
    ]
    parts = [sparse.kron(positions, members, "csr") for positions, members, _, _ in blocks]
    low, high = np.repeat([ends for _, _, *ends in blocks], [p.shape[0] for p in parts], axis=0).T
    return np.outer(DISCOUNTS, scores).ravel(), sparse.vstack(parts, "csc"), low, high


def optimum(rules, arguments):
    cases = [request() for _ in range(10)]
    models = [peer_model(*case) for case in cases]

    def total(x, scores):
        slate = proved(rules.verify(x, scores=scores))
        return scores[list(map(x["items"]["id"].index, slate))] @ DISCOUNTS

    race = Race(
        "Ranking: 10 of 500",
        lambda: [total(*case) for case in cases],
        {"milp": lambda: [best_by_milp(*model) for model in models]},
        calls=len(cases),
        compare=same_optima,
        as_fast=2,
    )
    return run([race], arguments.repeats)


def deadline(rules, _):
    results, seconds = [], []
    for x, scores in (request() for _ in range(200)):
        start = time.perf_counter()
        results.append(rules.verify(x, scores=scores, timeout=DEADLINE, on_reject="mark"))
        seconds.append(time.perf_counter() - start)
        assert not results[-1].ok or rules.check(x, results[-1].y)
    answered, best = sum(r.ok for r in results), sum(r.ok and r.optimal for r in results)
    print(
        f"\nWith timeout={DEADLINE}: {answered} of {len(results)} feasible, {best} proved best. "
        f"Median {np.median(seconds) * 1e3:.0f} ms, longest {max(seconds) * 1e3:.0f} ms."
    )
    return answered == len(results) and max(seconds) <= 2 * DEADLINE


def memory(rules, arguments):
    """The number of candidates varies too, since the search keeps a model for each of a few."""
    used = []
    for _ in range(10):
        for _ in range(arguments.requests // 10):
            x, scores = request(int(RANDOM.integers(450, 551)))
            rules.verify(x, scores=scores)
        gc.collect()
        used.append(psutil.Process().memory_info().rss)
    readings = ", ".join(f"{size / 1e6:.0f}" for size in used)
    print(f"\nMemory after each tenth of {arguments.requests:,} requests: {readings} MB.")
    return used[-1] - used[1] <= MOST_GROWTH


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000, help="for `memory`")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    rules = reqlang.load(RULES)
    rules.prepare()
    works = {work.__name__: work for work in (optimum, deadline, memory)}
    met = [works[name](rules, arguments) for name in arguments.names or works]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
