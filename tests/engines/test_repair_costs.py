"""`repair` statements against brute force, and against SciPy where there are reals."""

import random
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import linprog, nnls

import reqlang

MEASURES = ["absolute", "squared", "changed"]
NAMES = "abc"


def random_rules(rng, bounded):
    """Conditions on a, b, c and the bool `on`, as text and as Python."""

    def comparison():
        weights = [rng.choice([-2, -1, 0, 1, 1, 3]) for _ in NAMES]
        total = " + ".join(f"{w} * {name}" for w, name in zip(weights, NAMES, strict=True))
        return f"{total} {rng.choice(['<=', '>=', '==', '<'])} {rng.randint(-2, 6)}"

    forms = [
        comparison,
        comparison,
        lambda: f"({comparison()}) or on",
        lambda: f"({comparison()}) or ({comparison()})",
        lambda: f"not on or a * b >= {rng.randint(0, 4)}",
    ]
    rules = [rng.choice(forms)() for _ in range(2)]
    return rules if bounded else [*rules, *(f"0 <= {name} <= 4" for name in NAMES)]


def cost_of(given, y, costs):
    levels = [0, 0, 0]
    for name, (measure, weight) in costs.items():
        if given[name] is None:
            levels[2] += abs(y[name])
        elif name == "on":
            levels[0] += weight * (y[name] != given[name])
        else:
            change = abs(y[name] - given[name])
            levels[0] += weight * {"absolute": change, "squared": change**2}.get(
                measure, change > 0
            )
            levels[1] += change * (measure == "changed")
    return levels


def plain(value):
    return float(value) if isinstance(value, Fraction) else value


@pytest.mark.parametrize(
    ("kind", "engine"),
    [
        *(("int in 0..4", engine) for engine in ["auto", "enumerate", "diagram", "sat", "z3"]),
        *product(["int", "decimal(0)", "decimal(0) in 0..4"], ["auto", "z3"]),
    ],
)
def test_whole_numbers_get_the_least_cost_and_then_the_smallest_y(kind, engine):
    rng = random.Random(f"{kind} {engine}")
    repaired = 0
    for _ in range(12):
        rules = random_rules(rng, "in 0..4" in kind)
        free = [name for name in [*NAMES, "on"] if rng.random() < 0.8] or ["a"]
        costs = {n: (rng.choice(MEASURES), Fraction(rng.choice([1, 2, 3, 5]), 2)) for n in free}
        text = f"output a, b, c: {kind}  output on: bool\n"
        text += "".join(f"rule r{at}: {rule}\n" for at, rule in enumerate(rules))
        text += "".join(f"repair {n} by {m} weight {float(w)}\n" for n, (m, w) in costs.items())
        verifier, tests = (
            reqlang.loads(text, engine=engine),
            compile(" and ".join(f"({r})" for r in rules), "", "eval"),
        )
        every = [
            dict(zip([*NAMES, "on"], y, strict=True))
            for y in product(*[range(5)] * 3, [False, True])
        ]
        feasible = [y for y in every if eval(tests, {}, y)]
        answers = []
        for _ in range(4):
            given = {name: rng.randint(0, 4) for name in NAMES} | {"on": rng.random() < 0.5}
            for name in set(NAMES) & set(free) if rng.random() < 0.6 else ():
                odd = [None, 6, -1, *[Fraction(5, 4), Fraction(5, 2)] * ("decimal" in kind)]
                given[name] = random.Random(f"{name}{given}").choice([given[name]] * 3 + odd)
            answers.append(given)
        raw = [{name: plain(value) for name, value in given.items()} for given in answers]
        batch = verifier.verify_batch(None, raw, on_reject="mark")
        for given, answer, row in zip(answers, raw, batch, strict=True):
            options = [y for y in feasible if all(y[n] == given[n] for n in y if n not in free)]
            best = min(options, key=lambda y, given=given: cost_of(given, y, costs), default=None)
            result = verifier.verify(None, answer, on_reject="mark")
            assert (result.y, result.optimal) == (best, True), (text, given)
            assert (row.y, row.reason, row.changed) == (best, result.reason, result.changed)
            if best is not None:
                assert result.changed.keys() == {n for n in best if best[n] != given[n]}
            repaired += result.status == "repaired"
    assert repaired > 5


def system(rng, size, count):
    matrix = rng.integers(-2, 3, (count, size))
    limits = matrix @ rng.integers(0, 50, size) + rng.integers(0, 5, count)
    sums = (" + ".join(f"{w} * v{at}" for at, w in enumerate(row)) for row in matrix)
    text = f"output {', '.join(f'v{at}' for at in range(size))}: real\n"
    rules = (
        f"rule r{at}: {s} <= {b}\n" for at, (s, b) in enumerate(zip(sums, limits, strict=True))
    )
    return matrix, limits, text + "".join(rules)


def least_absolute(matrix, limits, start, weights, free):
    """With only the numbers `free` moving. `None` if that is not enough."""
    moves = np.hstack([matrix[:, free], -matrix[:, free], np.zeros((len(matrix), 1))])
    return linprog([*weights[free], *weights[free], 0], moves, limits - matrix @ start).fun


@pytest.mark.parametrize("engine", ["auto", "z3"])
def test_reals_change_the_fewest_weighted_fields_and_then_the_least(engine):
    rng = np.random.default_rng(1)
    for _ in range(8):
        matrix, limits, text = system(rng, 4, 4)
        start, weights = rng.integers(0, 9000, 4) / 100, rng.integers(1, 4, 4)
        text += "".join(f"repair v{at} by changed weight {w}\n" for at, w in enumerate(weights))
        sets = [list(free) for size in range(5) for free in combinations(range(4), size)]
        costs = [
            (weights[s].sum(), least_absolute(matrix, limits, start, np.ones(4), s)) for s in sets
        ]
        best = min(cost for cost in costs if cost[1] is not None)
        result = reqlang.loads(text, engine=engine).verify(None, start)
        change = np.abs(np.array(list(result.y.values())) - start)
        assert result.optimal
        assert (weights[change > 0].sum(), change.sum()) == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("engine", ["auto", "z3"])
def test_weighted_absolute_changes_of_reals(engine):
    rng = np.random.default_rng(2)
    for _ in range(8):
        matrix, limits, text = system(rng, 4, 4)
        start, weights = rng.uniform(0, 90, 4), rng.integers(1, 9, 4)
        text += "".join(f"repair v{at} weight {w}\n" for at, w in enumerate(weights))
        result = reqlang.loads(text, engine=engine).verify(None, start)
        cost = weights @ np.abs(np.array(list(result.y.values())) - start)
        assert result.optimal
        assert cost == pytest.approx(least_absolute(matrix, limits, start, weights, [0, 1, 2, 3]))


HIERARCHY = """
input variance: seq[7] of real
output f: seq[7] of real in 0..
rule top: f[0] == f[1] + f[2]
rule left: f[1] == f[3] + f[4]
rule right: f[2] == f[5] + f[6]
repair f by squared weight 1 / variance[i] for i
"""
SUMS = np.vstack([[1, 1, 1, 1], [1, 1, 0, 0], [0, 0, 1, 1], np.eye(4)])


def reconciled(start, variance):
    scale = variance**-0.5
    return SUMS @ nnls(SUMS * scale[:, None], start * scale)[0]


@pytest.mark.parametrize(("engine", "rows"), [("auto", 60), ("milp", 12)])
def test_weighted_squares_are_those_of_nnls(engine, rows):
    rng, rules = np.random.default_rng(3), reqlang.loads(HIERARCHY, engine=engine)
    start = rng.uniform(0, 4, (rows, 4)) @ SUMS.T + rng.normal(0, 3, (rows, 7))
    variance = rng.uniform(0.1, 9, (rows, 7))
    best = np.array(list(map(reconciled, start, variance)))
    batch = rules.verify_batch({"variance": variance}, start)
    assert batch.optimal.all()
    assert np.array(batch.y) == pytest.approx(best, abs=1e-6)
    assert rules.verify({"variance": variance[0]}, start[0]).y == pytest.approx(best[0], abs=1e-6)
    assert rules.check_batch({"variance": variance}, batch.y).all()


@pytest.mark.parametrize("engine", ["auto", "z3"])
@pytest.mark.parametrize(("price", "cut"), [(17, True), (19, False)])
def test_a_label_is_weighed_against_squares(engine, price, cut):
    rules = reqlang.loads(
        f"""
        output a, b: real in 0..100  output cut: bool
        rule sum: cut or a + b == 10
        repair a, b by squared  repair cut weight {price}
        """,
        engine=engine,
    )
    result = rules.verify(None, {"a": 3, "b": 1, "cut": False})
    assert result.optimal
    expected = {"a": 3, "b": 1, "cut": True} if cut else {"a": 6, "b": 4, "cut": False}
    assert result.y == pytest.approx(expected, abs=1e-4)


def test_a_gap_is_filled_beside_squares():
    rules = reqlang.loads("""
        output a, b, c: real
        rule sum: a + b == 10
        rule rest: c >= a + 1
        repair a, b, c by squared
    """)
    result = rules.verify(None, {"a": 3, "b": 1})
    assert (result.y, result.optimal) == (pytest.approx({"a": 6, "b": 4, "c": 7}), True)


def test_rules_that_are_not_linear_take_weights():
    text = "output a, b: real in 1..  rule area: a * b >= 12  repair a by changed  "
    dear = reqlang.loads(text + "repair b by changed weight 2").verify(None, {"a": 2, "b": 3})
    assert (dear.y, dear.optimal) == (pytest.approx({"a": 4, "b": 3}), True)
    assert dear.changed.keys() == {"a"}


def test_many_cents_are_shared_out_by_squares():
    rules = reqlang.loads("""
        input total: decimal(2)
        output parts: seq of decimal(2)
        rule adds_up: sum(parts) == total
        repair parts by squared
    """)
    result = rules.verify({"total": 100}, [10.0] * 7)
    assert (result.y, result.optimal) == ([14.28] * 3 + [14.29] * 4, True)


def test_squares_decimals_and_a_label_are_repaired_together():
    rules = reqlang.loads("""
        input variance: seq of real
        output forecast: seq of real in 0..
        output total, tax: decimal(2)
        output action: {escalate, refund}
        rule covered: total >= sum(forecast)
        rule taxed: tax == round(total * 0.2, 2)
        rule large: total > 100 implies action == escalate
        repair forecast by squared weight 1 / variance[i] for i
        repair total, tax
        repair action weight 1000
    """)
    y = {"forecast": [60, 52], "total": 90, "tax": 3, "action": "refund"}
    result = rules.verify({"variance": [1, 2]}, y)
    assert result.optimal
    assert result.y.pop("forecast") == pytest.approx([56, 44])
    assert result.y == {"total": 100, "tax": 20, "action": "refund"}


def test_squares_of_ints_and_of_a_real_with_no_bounds():
    rules = reqlang.loads("""
        output a, b: int  output c: real
        rule p: 0.5 * a - 2 * b + c >= 9
        rule q: a + b + c <= 9 or b + c <= 2 * a
        repair a, b, c by squared
    """)
    result = rules.verify(None, {"a": 36, "b": 29, "c": -1.67})
    costs = [
        (a - 36) ** 2 + (b - 29) ** 2 + (c + 1.67) ** 2
        for a, b in product(range(10, 60), range(5, 55))
        if (c := max(9 - 0.5 * a + 2 * b, -1.67)) <= max(9 - a - b, 2 * a - b)
    ]
    a, b, c = result.y.values()
    assert result.optimal
    assert (a - 36) ** 2 + (b - 29) ** 2 + (c + 1.67) ** 2 == pytest.approx(min(costs))


@pytest.mark.parametrize(
    ("measure", "expected"), [("absolute", (9, 0)), ("squared", (6, 3)), ("changed", (9, 0))]
)
def test_a_huge_weight_does_not_hide_the_small_ones(measure, expected):
    weights = zip(NAMES, ("1", "2", "1e16"), strict=True)
    statements = "\n".join(f"repair {name} by {measure} weight {w}" for name, w in weights)
    rules = reqlang.loads(f"output a, b, c: int in 0..100  rule r: a + b + c == 9\n{statements}")
    y = dict.fromkeys(NAMES, 0)
    for result in (rules.verify(None, y), rules.verify_batch(None, [y] * 3)[2]):
        assert (tuple(result.y.values()), result.optimal) == ((*expected, 0), True)
