"""Each job at its usual size and at ten times that: its time, its memory and its answer.

    python benchmarks/growth.py [NAME…]

Each run has a process of its own, so that the peak memory is that job's. It includes Python, the
libraries and the made-up data. The time is that of one call with the default timeout, after a call
at a tenth of the usual size. Every answer is checked without reqlang. It runs on Linux.
"""

from __future__ import annotations

import argparse
import json
import resource
import subprocess
import sys
import time
from collections import Counter
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np

import reqlang

RANDOM = np.random.default_rng(0)
EXAMPLES = Path(__file__).parents[1] / "examples"


class Stopwatch:
    seconds = 0.0

    def __call__(self, work, *arguments, **options):
        start = time.perf_counter()
        try:
            return work(*arguments, **options)
        finally:
            self.seconds += time.perf_counter() - start


def outcome(result):
    return "optimal" if np.all(result.optimal) else "feasible"


def exact(numbers):
    return [Fraction(repr(float(number))) for number in numbers]


def classifier(size, timed):
    import polars as pl

    income, debt = RANDOM.integers(1, 10**5, (2, size))
    history = pl.Series(["good", "poor"], dtype=pl.Categorical)[RANDOM.integers(2, size=size)]
    X = pl.DataFrame({"age": 30, "income": income, "debt": debt, "history": history})
    scores = RANDOM.random((size, 3), dtype=np.float32)
    answers = timed(reqlang.load(EXAMPLES / "loan.req").verify_batch, X, scores=scores)
    scores[5 * debt > 2 * income, 2] = scores[(history == "poor").to_numpy(), 1:] = -1
    assert (answers.y == np.array(["deny", "review", "approve"])[scores.argmax(axis=1)]).all()
    return outcome(answers)


def tool_call(size, timed):
    text = (EXAMPLES / "refund_tool.req").read_text().replace("1..20", "1..")
    cents = RANDOM.integers(100, 10_000, size).tolist()
    x = {"items": [{"sku": f"s{at}", "paid": paid / 100} for at, paid in enumerate(cents)]}
    lines = [{"item": item["sku"], "amount": item["paid"]} for item in x["items"]]
    call = json.dumps({"reason": "late", "lines": lines, "total": 1})
    result = timed(reqlang.loads(text).verify, x, call)
    assert result.y["total"] == sum(cents) / 100
    return outcome(result)


def ranking(size, timed):
    from ranking import RULES, request

    x, scores = request(size)
    result = timed(reqlang.load(RULES).verify, x, scores=scores)
    items = x["items"]
    page = [items["id"].index(key) for key in result.y]
    brands = [items["brand"][at] for at in page]
    assert sum(exact(items["price"][page])) <= exact([x["budget"]])[0]
    assert max(Counter(brands).values()) <= 2
    assert not items["ad"][page[0]]
    assert all(before != after for before, after in pairwise(brands))
    return outcome(result)


def knapsack(size, timed):
    cents = RANDOM.integers(100, 5000, size)
    rules = reqlang.loads(
        "table items {id: int, cents: int}  input budget: int  output pick: set of row of items"
        "  rule affordable: sum(i.cents for i in pick) <= budget",
        tables={"items": {"id": np.arange(size), "cents": cents}},
    )
    result = timed(rules.verify, {"budget": 500 * size}, scores=RANDOM.normal(size=size))
    assert cents[list(result.y)].sum() <= 500 * size
    return outcome(result)


def labels(size, timed):
    parents = (RANDOM.random(size) * np.arange(size)).astype(int)
    rules = reqlang.loads(
        "table terms {id: int, parent: row of terms}  output labels: set of row of terms"
        "  rule closed: forall t in labels: t.parent in labels",
        tables={"terms": {"id": np.arange(size), "parent": parents}},
    )
    answers = timed(rules.verify_batch, None, scores=RANDOM.normal(-1, 2, (100, size)))
    assert (answers.y <= answers.y[:, parents]).all()
    return outcome(answers)


def tags(size, timed):
    rules = reqlang.loads(
        "output y: seq of {O, B, I}"
        "  rule scheme: forall i in indices(y): y[i] == I implies i > 0 and y[i - 1] != O"
    )
    result = timed(rules.verify, None, scores=RANDOM.normal(size=(size, 3)))
    assert "OI" not in "".join(["O", *result.y])
    return outcome(result)


def forecasts(size, timed):
    regions = max(1, size // 10)
    rules = reqlang.loads(
        "output total: real in 0..  output regions, shops: seq of real in 0.."
        "  rule all: total == sum(regions)  repair total, regions, shops by squared"
        "  rule each: forall r in indices(regions):"
        "      regions[r] == sum(shops[10 * r + s] for s in 0..9)"
    )
    shops = RANDOM.uniform(0, 20, (regions, 10))
    y = {"total": shops.sum(), "regions": shops.sum(axis=1), "shops": shops.ravel()}
    y = {name: part + RANDOM.normal(0, 8, np.shape(part)) for name, part in y.items()}
    result = timed(rules.verify, None, y)
    sums = np.reshape(exact(result.y["shops"]), (-1, 10)).sum(axis=1).tolist()
    assert (sums, [sum(sums)]) == (exact(result.y["regions"]), exact([result.y["total"]]))
    assert min(result.y["shops"]) >= 0
    return outcome(result)


def monotone(size, timed):
    rules = reqlang.loads(
        "output v: seq of real  rule rising: forall i in 1..len(v) - 1: v[i - 1] <= v[i]"
    )
    result = timed(rules.verify, None, np.linspace(0, 300, size) + RANDOM.normal(0, 10, size))
    assert (np.diff(result.y) >= 0).all()
    return outcome(result)


def quota(size, timed):
    from quotas import REGIONS, RULES

    regions, rules = RANDOM.choice(REGIONS, size), reqlang.loads(RULES % "deny, approve")
    answers = timed(rules.verify_batch, {"region": regions}, scores=RANDOM.normal(size=(size, 2)))
    for own in regions == REGIONS[:, None]:
        assert (answers.y[own] == "approve").sum() == own.sum() // 5
    return outcome(answers)


def policy(size, timed):
    """A looser copy is compared too. Each band of income has one rule, and the last has two."""
    lines = ["input income: int in 0..  input age: int in 18..120  output y: {deny, approve}"]
    lines += [
        f"rule band{at}: if income in {10 * at}..{10 * at + 9} and age < {20 + at % 50} "
        "then y == deny"
        for at in range(size)
    ]
    rules = reqlang.loads("\n".join([*lines, lines[-1].replace("rule band", "rule copy")]))
    findings, difference = (
        timed(rules.lint),
        timed(rules.diff, reqlang.loads("\n".join(lines[:-1]))),
    )
    kinds = {finding.kind for finding in findings}
    if "undecided" in kinds or difference.relation is None:
        return "undecided"
    assert (kinds, difference.relation) == ({"redundant"}, "looser"), (kinds, difference.relation)
    return "decided"


def service(size, timed):
    from fastapi.testclient import TestClient

    from reqlang.serve import create_app

    X = [{"age": 30, "income": 100, "debt": at % 80, "history": "good"} for at in range(size)]
    with TestClient(create_app(reqlang.load(EXAMPLES / "loan.req"))) as client:
        body = {"rows": [{"x": x, "probs": [0.1, 0.2, 0.7]} for x in X]}
        results = timed(client.post, "/verify_batch", json=body).raise_for_status().json()
    expected = ["review" if x["debt"] > 40 else "approve" for x in X]
    assert [result["y"] for result in results["results"]] == expected
    return "optimal"


JOBS = {
    classifier: ("A classifier's rows", 1_000_000),
    tool_call: ("Lines of a tool call", 20),
    ranking: ("Candidates of a ranking", 500),
    knapsack: ("Items under a budget", 2000),
    labels: ("Labels in a tree, for 100 rows", 500),
    tags: ("Positions of a sequence of tags", 10_000),
    forecasts: ("Forecasts that add up", 100),
    monotone: ("Reals that must not decrease", 10_000),
    quota: ("Rows under a quota", 100_000),
    policy: ("Rules for `lint` and `diff`", 50),
    service: ("Rows of one request to the service", 100),
}
BY_NAME = {job.__name__: job for job in JOBS}


def measure(job, size):
    """Print the cells of one run."""
    job(max(JOBS[job][1] // 10, 100 if job is ranking else 2), Stopwatch())
    timed = Stopwatch()
    try:
        answer = job(size, timed)
    except reqlang.Rejected as rejection:
        answer = rejection.result.reason
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(f"{size:,} | {timed.seconds:.3f} s | {peak:,.0f} MB | {answer}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, help="run one job here, at this size")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BY_NAME))
    arguments = parser.parse_args()
    if arguments.size:
        return measure(BY_NAME[arguments.names[0]], arguments.size)
    print("| Job |" + " Size | Time | Memory | Answer |" * 2)
    print("| --- |" + " ---: | ---: | ---: | --- |" * 2)
    for name in arguments.names or BY_NAME:
        title, usual = JOBS[BY_NAME[name]]
        commands = ([sys.executable, __file__, name, f"--size={n}"] for n in (usual, 10 * usual))
        cells = (subprocess.check_output(command, text=True).strip() for command in commands)
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
