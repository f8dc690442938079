"""Rows that are repaired together, against trying every answer for every row in plain Python."""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise, product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import linprog

import reqlang
from tests.support.generator.files import seeds
from tests.support.tally import compared

INPUTS = "input g: text  input w: int in 1..  input cap: optional int\n"
LABELS = ("a", "b", "c")


@dataclass
class Kind:
    outputs: str
    values: dict[str, list]  # For each output, ascending.
    own: dict[str, Callable]  # Rules for one row, `r`.
    shared: dict[str, Callable]  # Rules for all the rows, `R`.
    scored: tuple[str, ...] = ()
    most_rows: int = 4


def groups(R):
    return [[r for r in R if r.g == g] for g in {r.g for r in R}]


def differ(keys):
    return None not in keys and len(set(keys)) == len(keys)


def subsets(members):
    flags = product([False, True], repeat=len(members))
    return [frozenset(m for m, f in zip(members, own, strict=True) if f) for own in flags]


def total(R, name):
    return sum(getattr(r, name) for r in R)


NUMBERS = {
    "sum(r.y for r in rows) <= 3": lambda R: total(R, "y") <= 3,
    "sum(r.w * r.y for r in rows) == 3": lambda R: sum(r.w * r.y for r in R) == 3,
    "mean(r.y for r in rows) >= 1": lambda R: total(R, "y") >= len(R),
    "sum(r.y for r in rows where r.g == g) <= 2": lambda R: all(
        total(G, "y") <= 2 for G in groups(R)
    ),
    "unique(y)": lambda R: differ([r.y for r in R]),
    "default(previous(y) <= y, true)": lambda R: all(p.y <= q.y for p, q in pairwise(R)),
    "default(previous(cap) <= y, true)": lambda R: all(
        p.cap is None or p.cap <= q.y for p, q in pairwise(R)
    ),
    "max(r.y for r in rows) >= 2": lambda R: max(r.y for r in R) >= 2,
}
BELOW_CAP = {
    "y <= default(cap, 3)": lambda r: r.y <= (3 if r.cap is None else r.cap),
    "y <= cap": lambda r: r.cap is not None and r.y <= r.cap,
    "w == 1 or y >= 1": lambda r: r.w == 1 or r.y >= 1,
}
KINDS = {
    "label": Kind(
        "output y: {a, b, c}",
        {"y": list(LABELS)},
        {
            "y == a implies w > 1": lambda r: r.y != "a" or r.w > 1,
            "y == b implies cap > 0": lambda r: r.y != "b" or (r.cap or 0) > 0,
            "y != c or w < 3": lambda r: r.y != "c" or r.w < 3,
        },
        {
            "forall k in distinct(r.g for r in rows): count(r.y == a for r in rows where r.g == k)"
            " <= 0.5 * count(r.g == k for r in rows)": lambda R: all(
                2 * sum(r.y == "a" for r in G) <= len(G) for G in groups(R)
            ),
            "sum(r.w for r in rows where r.y == b) <= 3": lambda R: (
                sum(r.w for r in R if r.y == "b") <= 3
            ),
            "sum(r.cap for r in rows where r.y == c) <= 2": lambda R: (
                all(r.cap is not None for r in R if r.y == "c")
                and sum(r.cap for r in R if r.y == "c") <= 2
            ),
            "exists r in rows: r.y == c": lambda R: any(r.y == "c" for r in R),
            "unique(y)": lambda R: differ([r.y for r in R]),
            "unique(g, y)": lambda R: differ([(r.g, r.y) for r in R]),
            "unique(y, cap)": lambda R: differ(
                [(r.cap is not None and (r.y, r.cap)) or None for r in R]
            ),
            "w > 1 implies unique(y)": lambda R: all(
                r.w <= 1 or Counter(q.y for q in R)[r.y] == 1 for r in R
            ),
            "default(previous(y) != y, true)": lambda R: all(p.y != q.y for p, q in pairwise(R)),
        },
        ("y",),
        5,
    ),
    "set": Kind(
        "output y: set of {a, b, c}",
        {"y": subsets(LABELS)},
        {
            "len(y) <= w": lambda r: len(r.y) <= r.w,
            "a in y implies b in y": lambda r: "a" not in r.y or "b" in r.y,
            "y != {}": lambda r: bool(r.y),
        },
        {
            "count(a in r.y for r in rows) <= 1": lambda R: sum("a" in r.y for r in R) <= 1,
            "sum(len(r.y) * r.w for r in rows) <= 5": lambda R: sum(len(r.y) * r.w for r in R) <= 5,
            "default(previous(len(y)) < len(y), true)": lambda R: all(
                len(p.y) < len(q.y) for p, q in pairwise(R)
            ),
            "forall m in {a, b, c}: count(m in r.y for r in rows) == 1": lambda R: all(
                sum(m in r.y for r in R) == 1 for m in LABELS
            ),
        },
        ("y",),
        3,
    ),
    "sequence": Kind(
        "output y: seq[2] of int in 0..2",
        {"y": [list(pair) for pair in product(range(3), repeat=2)]},
        {
            "y[0] <= y[1]": lambda r: r.y[0] <= r.y[1],
            "sum(y) <= w": lambda r: sum(r.y) <= r.w,
            "y[w - 1] > 0": lambda r: r.w < 3 and r.y[r.w - 1] > 0,
        },
        {
            "sum(sum(r.y) for r in rows) <= 3": lambda R: sum(sum(r.y) for r in R) <= 3,
            "unique(y[1])": lambda R: differ([r.y[1] for r in R]),
            "sum(r.y[0] for r in rows) == 2": lambda R: sum(r.y[0] for r in R) == 2,
        },
        ("y",),
        3,
    ),
    "int": Kind("output y: int in 0..3", {"y": list(range(4))}, BELOW_CAP, NUMBERS, ("y",)),
    "decimal": Kind(
        "output y: decimal(1) in 0.8..1.2",
        {"y": [Fraction(k, 10) for k in range(8, 13)]},
        {"y <= 0.9 * w": lambda r: 10 * r.y <= 9 * r.w},
        {
            "sum(r.y for r in rows) <= 2.9": lambda R: 10 * total(R, "y") <= 29,
            "mean(r.y for r in rows) >= 1": lambda R: total(R, "y") >= len(R),
            "unique(g, y)": lambda R: differ([(r.g, r.y) for r in R]),
        },
    ),
    "several": Kind(
        "output y: int in 0..3  output z: bool",
        {"y": list(range(4)), "z": [False, True]},
        BELOW_CAP | {"y > 1 implies z": lambda r: r.y <= 1 or r.z},
        NUMBERS
        | {
            "count(r.z for r in rows) <= 1": lambda R: total(R, "z") <= 1,
            "sum(r.y for r in rows) + count(r.z for r in rows) == 4": lambda R: (
                total(R, "y") + total(R, "z") == 4
            ),
            "sum(r.y for r in rows where r.z) <= 2": lambda R: sum(r.y for r in R if r.z) <= 2,
            "unique(y, z)": lambda R: differ([(r.y, r.z) for r in R]),
        },
        ("y", "z"),
        3,
    ),
}
REPAIRS = {
    "": lambda change, w: change,
    "repair y weight w": lambda change, w: w * change,
    "repair y by squared": lambda change, w: change**2,
}


def cost(statement, old, new, w):
    if isinstance(old, list):
        return sum(cost(statement, *pair, w) for pair in zip(old, new, strict=True))
    if isinstance(old, frozenset):
        return len(old ^ new) * REPAIRS[statement](1, w)
    return REPAIRS[statement](old != new if isinstance(old, str | bool) else abs(old - new), w)


def score(table, values, value):
    if isinstance(value, frozenset):
        return sum(table[LABELS.index(member)] for member in value)
    if isinstance(value, list):
        return sum(line[item] for line, item in zip(table, value, strict=True))
    return table[values.index(value)]


def plain(value):
    return float(value) if isinstance(value, Fraction) else value


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("seed", seeds(24))
def test_the_best_of_all_answers(name, seed):
    draw, kind = random.Random(f"{name} {seed}"), KINDS[name]
    own = draw.sample(list(kind.own), draw.randint(0, min(2, len(kind.own))))
    shared = draw.sample(list(kind.shared), draw.randint(1, 2))
    scored = draw.choice([(), (), kind.scored, kind.scored[-1:]])
    statement = "" if scored else draw.choice(list(REPAIRS))
    minimum = draw.random() < 0.15
    lines = [f"rule own{at}: {text}" for at, text in enumerate(own)]
    lines += [f"dataset rule shared{at}: {text}" for at, text in enumerate(shared)]
    rules = reqlang.loads(INPUTS + "\n".join([kind.outputs, *lines, statement]))

    size, names = draw.randint(1, kind.most_rows), list(kind.values)
    X = [
        {"g": draw.choice("pq"), "w": draw.choice([0, *[1, 2, 3] * 4]), "cap": cap}
        for cap in draw.choices([None, 0, 1, 2, 3], k=size)
    ]
    Y = [{n: draw.choice(values) for n, values in kind.values.items()} for _ in X]
    shapes = {"set": (3,), "sequence": (2, 3)}
    tables = {
        n: np.random.default_rng(seed).integers(-2, 3, (size, *shapes.get(name, [len(values)])))
        for n, values in kind.values.items()
        if n in scored
    }

    def loss(at, row):
        if minimum:
            return 0, 0
        lost = -sum(score(t[at].tolist(), kind.values[n], vars(row)[n]) for n, t in tables.items())
        changes = (cost(statement, Y[at][n], vars(row)[n], row.w) for n in names)
        return lost, sum(changes) if len(scored) < len(names) else 0

    options, alone = {}, {}
    for at, x in enumerate(X):
        every = (dict(zip(names, ys, strict=True)) for ys in product(*kind.values.values()))
        rows = [SimpleNamespace(**x, **y) for y in every]
        rows = [r for r in rows if all(kind.own[text](r) for text in own)]
        rows = [r for r in rows if not statement or vars(r).get("z") == Y[at].get("z")]
        if rows and x["w"]:
            given = SimpleNamespace(**x, **Y[at])
            options[at] = [(row, loss(at, row)) for row in rows]
            alone[at] = given if given in rows else min(options[at], key=lambda o: o[1])[0]

    def meets(R):
        return not R or all(kind.shared[text](R) for text in shared)

    best = list(alone.values())
    if not meets(best):
        allowed = (pick for pick in product(*options.values()) if meets([r for r, _ in pick]))
        pick = min(allowed, key=lambda p: [sum(own[k] for _, own in p) for k in (0, 1)], default=())
        best = [row for row, _ in pick]

    columns = {n: [plain(y[n]) for y in Y] for n in names}
    answers = rules.verify_batch(
        X,
        columns if len(names) > 1 else columns["y"],
        scores=(tables if len(names) > 1 else tables["y"]) if tables else None,
        strategy="minimum" if minimum else "best",
        on_reject="mark",
    )
    expected = dict(zip(alone, best, strict=False))
    assert np.flatnonzero(answers.ok).tolist() == list(expected)
    assert answers.optimal.all()
    for at, row in expected.items():
        result, y = answers[at], {n: vars(row)[n] for n in names}
        assert result.y == (y if len(names) > 1 else plain(y["y"]))
        assert result.status == ("kept" if y == Y[at] else "repaired")
        assert any(rule.startswith("shared") for rule in result.violated) == (row != alone[at])
    for at in alone.keys() - expected.keys():
        assert answers[at].reason == (
            "no_candidate" if statement and "z" in names else "infeasible"
        )
        assert any(rule.startswith("shared") for rule in answers[at].conflict)
    compared("rows repaired together", repr((name, lines, statement)), [{"rows": (X, Y)}])


@pytest.mark.parametrize("seed", seeds(12))
def test_reals_cost_as_little_as_in_a_linear_program(seed):
    draw = np.random.default_rng(seed)
    size, budget, mean = draw.integers(2, 40), draw.integers(1, 30), draw.integers(0, 3)
    g, w, cap = draw.integers(0, 3, size), draw.integers(1, 5, size), draw.integers(1, 9, size)
    y = draw.uniform(-2, 10, size).round(draw.integers(0, 6))
    rules = reqlang.loads(f"""
        input g, w, cap: int  output y: real in 0..  rule own: y <= cap  repair y weight w
        dataset rule budget: sum(r.y for r in rows where r.g == g) <= {budget}
        dataset rule enough: mean(r.y for r in rows) >= {mean}
    """)
    answers = rules.verify_batch({"g": g, "w": w, "cap": cap}, y, on_reject="mark")
    one, sums = np.eye(size), np.vstack([g == np.arange(3)[:, None], -np.ones(size)])
    rows = np.block([[sums, 0 * sums], [one, -one], [-one, -one]])
    ends = np.concatenate([[budget] * 3, [-mean * size], y, -y])
    bounds = [(0, most) for most in cap] + [(0, None)] * size
    best = linprog(np.concatenate([0 * w, w]), rows, ends, bounds=bounds)
    assert answers.ok.tolist() == [best.success] * size
    assert answers.optimal.all()
    if best.success:
        assert w @ np.abs(answers.y - y) == pytest.approx(best.fun, rel=2e-6, abs=2e-6)
        exact = np.array([Fraction(repr(value)) for value in answers.y.tolist()])
        assert all(exact[g == group].sum() <= budget for group in range(3))
        assert exact.sum() >= mean * size
