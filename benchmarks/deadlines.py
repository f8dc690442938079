"""How long hard calls take under a timeout, which they may overrun by a fifth or by 50 ms.

python benchmarks/deadlines.py

The time to check the model's answer and the repair is left out, since that is never cut short.
"""

from __future__ import annotations

import time

import numpy as np

import reqlang

RANDOM = np.random.default_rng(0)
PAIRS = "forall i in indices(v): forall j in indices(v) where i < j"


def knapsack(count, limits):
    weights = RANDOM.integers(1, 1000, (count, limits))
    rules = reqlang.loads(
        "table items {id: int, w: seq of int}  input most: int  output pick: set of row of items"
        f"  rule fits: forall k in 0..{limits - 1}: sum(i.w[k] for i in pick) <= most",
        tables={"items": {"id": np.arange(count), "w": weights.tolist()}},
    )
    scores = weights.mean(axis=1) + RANDOM.uniform(0, 200, count)
    return rules, {"most": 120 * count}, {"scores": scores}


def cases():
    quota = """input g: seq of int  output d: seq of bool  rule fifth: forall k in 0..2:
        count(d[i] for i in indices(d) where g[i] == k) <= count(h == k for h in g) / 5"""
    x = {"g": RANDOM.integers(0, 3, 5000)}
    yield "A quota of 5,000", reqlang.loads(quota), x, {"scores": RANDOM.normal(size=(5000, 2))}
    apart = reqlang.loads(f"output v: seq of real  rule apart: {PAIRS}: abs(v[i] - v[j]) >= 30")
    yield "200 reals, 30 apart", apart, None, {"y": RANDOM.uniform(0, 3000, 200).round(2)}
    rising = "output v: seq of real  rule rising: forall i in 1..len(v) - 1: v[i - 1] <= v[i]"
    yield "10,000 monotone reals", reqlang.loads(rising), None, {"y": RANDOM.normal(size=10_000)}
    yield "A knapsack of 20,000", *knapsack(20_000, 1)
    yield "150 items under 10 budgets", *knapsack(150, 10)
    curved = reqlang.loads(f"output v: seq of real  rule curved: {PAIRS}: v[i] * v[j] >= i + j")
    yield "150 reals, not linear", curved, None, {"y": RANDOM.normal(size=150).round(2)}


def main():
    print("| Work | Timeout | Took | Answer | Gap | |\n| --- | ---: | ---: | --- | ---: | --- |")
    all_met = True
    for name, rules, x, answer in cases():
        rules.prepare()
        for timeout in (1, 0.05):
            start = time.perf_counter()
            result = rules.verify(x, **answer, timeout=timeout, on_reject="mark")
            middle = time.perf_counter()
            rules.check(x, result.proposed)
            rules.check(x, result.y)
            took = 2 * middle - start - time.perf_counter()
            met = took <= timeout + max(timeout / 5, 0.05)
            outcome = result.reason or ("optimal" if result.optimal else "feasible")
            gap = "" if result.gap is None else f"{result.gap:.3g}"
            cells = [
                name,
                f"{timeout} s",
                f"{took:.3f} s",
                outcome,
                gap,
                "met" if met else "missed",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
            all_met &= met
    raise SystemExit(not all_met)


if __name__ == "__main__":
    main()
