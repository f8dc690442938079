"""Budgets, quotas, permutations, hierarchies and mixed outputs, against SciPy's solvers.

    python benchmarks/workloads.py [--data FOLDER] [NAME…]

Every call has fresh scores and a fresh x. The peer's matrices are built beforehand, and it is
allowed no gap. Optima are compared before anything is timed.
"""

from __future__ import annotations

import argparse
import csv
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linprog, milp
from scipy.sparse.csgraph import maximum_flow
from timing import Race, run

import reqlang

RANDOM = np.random.default_rng(0)
CALLS = 5


def same_optima(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=2e-6, atol=2e-6)


def best_by_milp(scores, matrix, low, high):
    """The highest score of a vector of zeros and ones."""
    rows = LinearConstraint(matrix, low, high)
    options = {"mip_rel_gap": 0}
    return -milp(-scores, constraints=rows, integrality=1, bounds=(0, 1), options=options).fun


def least_change(matrix, low, high, start, *, whole=False, bounds=(-np.inf, np.inf), solver=milp):
    """A function of no arguments for the least change, written over rises and falls."""
    split, shift = sparse.hstack([matrix, -matrix], format="csc"), matrix @ start
    costs = np.ones(split.shape[1])
    upper = np.concatenate([bounds[1] - start, start - bounds[0]])
    if solver is linprog:
        return lambda: linprog(costs, A_eq=split, b_eq=low - shift, bounds=(0, None)).fun
    rows, options = LinearConstraint(split, low - shift, high - shift), {"mip_rel_gap": 0}
    return lambda: (
        milp(
            costs, constraints=rows, integrality=whole, bounds=Bounds(0, upper), options=options
        ).fun
    )


def proved(result):
    assert result.optimal, result
    return result.y


def set_race(name, rules, cases, peer, peer_name="milp", **target):
    """`cases` are pairs of x and scores, for a set of rows whose keys are their places."""

    def ours():
        return [s[list(proved(rules.verify(x, scores=s)))].sum() for x, s in cases]

    peers = {peer_name: lambda: [peer(x, scores) for x, scores in cases]}
    return Race(name, ours, peers, calls=len(cases), compare=same_optima, **target)


def change_race(name, rules, starts, peers, peer_name="milp", **target):
    def ours():
        return [np.abs(proved(rules.verify(None, y)) - y).sum() for y in starts]

    theirs = {peer_name: lambda: [peer() for peer in peers]}
    return Race(name, ours, theirs, calls=len(starts), compare=same_optima, **target)


def prices(count):
    return np.round(RANDOM.lognormal(np.log(20), 0.6, count), 2)


def slate():
    items = {"id": np.arange(500), "price": prices(500), "brand": RANDOM.integers(0, 25, 500)}
    items |= {"ad": RANDOM.random(500) < 0.2, "new": RANDOM.random(500) < 0.15}
    rules = reqlang.loads(
        """
        table items {id: int, price: real, brand: int, ad: bool, new: bool}
        input budget: real
        output pick: set of row of items
        rule ten: len(pick) == 10
        rule affordable: sum(i.price for i in pick) <= budget
        rule varied: forall b in 0..24: count(i.brand == b for i in pick) <= 2
        rule few_ads: count(i.ad for i in pick) <= 2
        rule fresh: count(i.new for i in pick) >= 2
        """,
        tables={"items": items},
    )
    brands = items["brand"] == np.arange(25)[:, None]
    matrix = sparse.csc_array(
        np.vstack([np.ones(500), items["price"], brands, items["ad"], items["new"]])
    )
    low = [10, 0, *[0] * 26, 2]

    def peer(x, scores):
        return best_by_milp(scores, matrix, low, [10, x["budget"], *[2] * 26, 10])

    budgets = np.round(RANDOM.uniform(200, 400, 4 * CALLS), 2)
    cases = [({"budget": budget}, RANDOM.normal(size=500)) for budget in budgets]
    yield set_race("Slate: 10 of 500", rules, cases, peer, as_fast=10)


def _priced(rule, count):
    items = {"id": np.arange(count), "price": prices(count)}
    text = (
        "table items {id: int, price: real}  input budget: real  output pick: set of row of items"
    )
    return reqlang.loads(f"{text}  rule r: {rule}", tables={"items": items}), items["price"]


def knapsack():
    for count in (200, 2000):
        rules, price = _priced("sum(i.price for i in pick) <= budget", count)
        budgets = np.round(RANDOM.uniform(0.1, 0.3, CALLS) * price.sum(), 2)
        cases = [({"budget": budget}, RANDOM.normal(size=count)) for budget in budgets]
        matrix = sparse.csc_array(price[None])

        def peer(x, scores, matrix=matrix):
            return best_by_milp(scores, matrix, 0, x["budget"])

        yield set_race(f"Knapsack of {count:,}", rules, cases, peer, as_fast=1)


def filtered():
    rules, price = _priced("len(pick) == 10 and forall i in pick: i.price <= budget", 100_000)
    cases = [({"budget": 10.0 + at}, RANDOM.normal(size=100_000)) for at in range(CALLS)]

    def peer(x, scores):
        return np.partition(scores[price <= x["budget"]], -10)[-10:].sum()

    yield set_race("Filter: 10 of 100,000", rules, cases, peer, "NumPy", at_most=5)


def permutation():
    rules = reqlang.loads(
        "output p: seq[50] of {0..49}"
        "  rule different: forall i in 0..49: forall j in 0..49 where i < j: p[i] != p[j]"
    )
    eye, ones = sparse.eye_array(50), np.ones((1, 50))
    matrix = sparse.vstack([sparse.kron(eye, ones), sparse.kron(ones, eye)], format="csc")
    tables = RANDOM.normal(size=(CALLS, 50, 50))
    yield Race(
        "Permutation of 50",
        lambda: [s[np.arange(50), proved(rules.verify(None, scores=s))].sum() for s in tables],
        {"milp": lambda: [best_by_milp(scores.ravel(), matrix, 1, 1) for scores in tables]},
        as_fast=1,
        calls=CALLS,
        compare=same_optima,
    )


def quota():
    rules = reqlang.loads(
        """
        input g: seq of int
        output d: seq of bool
        rule fifth: forall k in 0..2:
            count(d[i] for i in indices(d) where g[i] == k) <= count(h == k for h in g) / 5
        """
    )
    groups, scores = RANDOM.integers(0, 3, (CALLS, 5000)), RANDOM.normal(size=(CALLS, 5000))
    matrices = [sparse.csc_array(g == np.arange(3)[:, None], dtype=float) for g in groups]
    tables = np.stack([np.zeros_like(scores), scores], axis=2)

    def ours():
        pairs = zip(groups, tables, strict=True)
        return [s[:, 1] @ proved(rules.verify({"g": g}, scores=s)) for g, s in pairs]

    def peer():
        pairs = zip(scores, matrices, strict=True)
        return [best_by_milp(s, matrix, 0, matrix.sum(axis=1) // 5) for s, matrix in pairs]

    yield Race("Quota of 5,000", ours, {"milp": peer}, as_fast=1, calls=CALLS, compare=same_optima)


def ontology(data):
    with open(data / "hierarchy" / "go_edges.csv", encoding="utf-8") as file:
        _, *pairs = csv.reader(file)
    names, edges = np.unique(pairs, return_inverse=True)
    size, (child, parent) = len(names), edges.reshape(-1, 2).T
    rules = reqlang.loads(
        """
        table terms {id: int}
        table edges {child: row of terms, parent: row of terms}
        output labels: set of row of terms
        rule closed: forall e in edges: e.child in labels implies e.parent in labels
        """,
        tables={"terms": {"id": np.arange(size)}, "edges": {"child": child, "parent": parent}},
    )

    def peer(x, scores):
        units, every = np.rint(scores * 1e6).astype(np.int32), np.arange(size)
        tails = np.concatenate([child, np.where(units > 0, size, every)])
        heads = np.concatenate([parent, np.where(units > 0, every, size + 1)])
        capacity = np.concatenate([np.full(len(child), 2**31 - 1, dtype=np.int32), np.abs(units)])
        graph = sparse.csr_array((capacity, (tails, heads)), shape=(size + 2, size + 2))
        return (units[units > 0].sum() - maximum_flow(graph, size, size + 1).flow_value) / 1e6

    cases = [(None, np.round(RANDOM.normal(-2, 2, size), 6)) for _ in range(CALLS)]
    yield set_race(f"Ontology of {size:,}", rules, cases, peer, "maximum_flow", at_most=2)


def wide_int():
    text = "input stock: int  output n: {} in 0..1000000  rule in_stock: n <= stock"
    whole, real = (reqlang.loads(text.format(kind)) for kind in ("int", "real"))
    X, Y = {"stock": RANDOM.integers(0, 10**6, 1000)}, RANDOM.integers(0, 10**6, 1000)
    peers = {"the same as a real": lambda: real.verify_batch(X, Y).y}
    yield Race("Wide int", lambda: whole.verify_batch(X, Y).y, peers, at_most=2, calls=1000)


LOAN = """
input income, debt: real in 0..
output decision: {deny, review, approve}
output amount: real in 0..
output months: int in 6..360
rule nothing_if_denied: if decision == deny then amount == 0
rule cap: amount <= 5 * income - debt or decision == deny
rule instalment: amount <= 0.03 * income * months
rule large: if amount > 100000 then decision != approve
"""


def _loan_by_milp(x, y):
    """The columns are the three decisions, the amount, the months, and the last two's changes."""
    most, cap = 10.8 * x["income"], 5 * x["income"] - x["debt"]
    rows = [
        ([1, 1, 1, 0, 0, 0, 0], 1, 1),
        ([most, 0, 0, 1, 0, 0, 0], -np.inf, most),
        ([min(cap, 0), 0, 0, 1, 0, 0, 0], -np.inf, cap),
        ([0, 0, 0, 1, -0.03 * x["income"], 0, 0], -np.inf, 0),
        ([0, 0, most, 1, 0, 0, 0], -np.inf, most + 100_000),
        *(([0, 0, 0, s, 0, -1, 0], -np.inf, s * y["amount"]) for s in (1, -1)),
        *(([0, 0, 0, 0, s, 0, -1], -np.inf, s * y["months"]) for s in (1, -1)),
    ]
    matrix, low, high = zip(*rows, strict=True)
    costs = [*(name != y["decision"] for name in ("deny", "review", "approve")), 0, 0, 1, 1]
    arguments = {
        "constraints": LinearConstraint(sparse.csc_array(np.array(matrix)), low, high),
        "integrality": [1, 1, 1, 0, 1, 0, 0],
        "bounds": Bounds([0, 0, 0, 0, 6, 0, 0], [1, 1, 1, most, 360, np.inf, np.inf]),
        "options": {"mip_rel_gap": 0},
    }
    return lambda: milp(costs, **arguments).fun


def mixed():
    rules, cases = reqlang.loads(LOAN), []
    while len(cases) < 4 * CALLS:
        x = {"income": int(RANDOM.integers(10_000, 60_000)), "debt": int(RANDOM.integers(60_000))}
        y = {"decision": str(RANDOM.choice(rules.program.outputs[0].type.members))}
        y |= {"amount": round(RANDOM.uniform(0, 2e5), 2), "months": int(RANDOM.integers(6, 120))}
        cases += [] if rules.check(x, y) else [(x, y)]

    def cost(x, y):
        new = proved(rules.verify(x, y))
        numbers = sum(abs(new[name] - y[name]) for name in ("amount", "months"))
        return numbers + (new["decision"] != y["decision"])

    peers = [_loan_by_milp(*case) for case in cases]
    yield Race(
        "Mixed: a loan",
        lambda: [cost(*case) for case in cases],
        {"milp": lambda: [peer() for peer in peers]},
        as_fast=1,
        calls=len(cases),
        compare=same_optima,
    )


def monotone():
    for kind, size, calls in (("real", 10_000, 1), ("int", 365, CALLS)):
        rules = reqlang.loads(
            f"output v: seq of {kind}  rule rising: forall i in 1..len(v) - 1: v[i - 1] <= v[i]"
        )
        starts = np.linspace(0, 300, size) + RANDOM.normal(0, 10, (calls, size))
        starts = starts.astype(int) if kind == "int" else starts
        steps = sparse.eye_array(size - 1, size) - sparse.eye_array(size - 1, size, k=1)
        peers = [least_change(steps, -np.inf, 0, y, whole=kind == "int") for y in starts]
        yield change_race(f"Monotone: {size:,} {kind}s", rules, starts, peers, at_most=2)


def tree(groups, leaves, relation):
    """A total, its groups and their leaves. Returns the rules, their matrix and noisy series."""
    size = 1 + groups + groups * leaves
    parent = np.concatenate([[-1], np.zeros(groups, int), 1 + np.arange(groups * leaves) // leaves])
    total = "sum(v[n.id] for n in nodes where n.parent == p)"
    rules = reqlang.loads(
        "table nodes {id: int, parent: int}  output v: seq of real"
        f"  rule adds_up: forall p in 0..{groups}: {relation.format('v[p]', total)}",
        tables={"nodes": {"id": np.arange(size), "parent": parent}},
    )
    below = sparse.csr_array((np.ones(size - 1), (parent[1:], np.arange(1, size))))
    means = np.concatenate([[groups * leaves], np.full(groups, leaves), np.ones(groups * leaves)])
    starts = 100 * means * RANDOM.normal(1, 0.1, (CALLS, size))
    return rules, sparse.eye_array(groups + 1, size) - below, starts


def hierarchy():
    rules, matrix, starts = tree(50, 60, "{} == {}")
    peers = [least_change(matrix, 0, 0, y, solver=linprog) for y in starts]
    yield change_race("Hierarchy of 3,051", rules, starts, peers, "linprog", as_fast=1)


def near():
    rules, _, starts = tree(10, 10, "near({}, {})")
    equal = tree(10, 10, "{} == {}")[0]
    peers = [lambda y=y: np.abs(equal.verify(None, y).y - y).sum() for y in starts]
    yield change_race("`near`: 111 series", rules, starts, peers, "the same with ==", at_most=3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds hierarchy/go_edges.csv")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    makers = [slate, knapsack, filtered, permutation, quota, wide_int, mixed, monotone]
    works = {maker.__name__: maker for maker in (*makers, hierarchy, near)}
    if arguments.data:
        works["ontology"] = lambda: ontology(arguments.data)
    races = (race for name in arguments.names or works for race in works[name]())
    raise SystemExit(not run(races, arguments.repeats))


if __name__ == "__main__":
    main()
