"""The linear engine against brute force, Z3 and SciPy, by each of its routes."""

import itertools
from fractions import Fraction
from random import Random

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, linear_sum_assignment, milp

import reqlang
from reqlang.engines import milp as engine
from reqlang.engines.problem import Instance
from reqlang.engines.select import select
from reqlang_solvers.milp import integers
from reqlang_solvers.milp.model import Milp, SparseRows
from reqlang_solvers.solver import Budget
from tests.support.generator.declarations import STRUCTURED
from tests.support.generator.files import generate, seeds
from tests.support.tally import compared

SET_RULES = [
    "sum(i.price for i in pick) <= budget",
    "sum(i.price for i in pick) < budget",
    "sum(i.price for i in pick where i.group != 0) >= budget / 3",
    "len(pick) == 3",
    "len(pick) % 2 == 1",
    "forall g in 0..2: count(i.group == g for i in pick) <= 2",
    "exists i in pick: i.price > 4",
    "max(i.price for i in pick) - min(i.price for i in pick) <= 3",
    "abs(count(i.group == 0 for i in pick) - count(i.group == 1 for i in pick)) >= 1",
    "if len(pick) > 3 then sum(i.price for i in pick) <= 2.5 * len(pick)",
    "sum(i.price for i in pick) / len(pick) <= budget / 4",
    "len(pick) < 2 or 0.5 < count(i.group == 1 for i in pick) / len(pick)",
    "default(max(i.price for i in pick where i.group > 0), 0) <= budget / 3",
    "sum(i.bonus for i in pick) > 1 or len(pick) < 2",
]
SCORES = {
    "any": lambda random, size: random.normal(size=size),
    "whole": lambda random, size: random.integers(-2, 4, size) * 1.0,
    "tenths": lambda random, size: random.integers(-2, 5, size) / 10,
    "three values": lambda random, size: random.choice(random.normal(0.5, 1, 3), size),
}


@pytest.fixture(params=["compiled search", "HiGHS"])
def route(request, monkeypatch):
    """Nothing is passed on for being small, and on the second route the search gives up at once."""
    monkeypatch.setattr(engine, "_SMALL", 0)
    monkeypatch.setattr("reqlang.lowering.milp.cases._SHARED_FROM", 0)
    if request.param == "HiGHS":
        monkeypatch.setattr(integers._ReducedCostSearch, "_depth_first", lambda *_, **__: False)
    return request.param


def answer(result):
    return result.y, result.reason, result.conflict


@pytest.mark.parametrize("seed", seeds(16))
def test_sets_equal_brute_force_ties_included(seed, route):
    random = np.random.default_rng(seed)
    items = {"id": range(9), "price": random.integers(1, 60, 9) / 10}
    items |= {
        "group": random.integers(0, 3, 9),
        "bonus": [None, *random.integers(0, 3, 8).tolist()],
    }
    text = "table items {id: int, price: real, group: int, bonus: optional int} input budget: real"
    text += " output pick: set of row of items"
    text += "".join(
        f" rule r{n}: {rule}" for n, rule in enumerate(Random(seed).sample(SET_RULES, 3))
    )
    ours, every = (
        reqlang.loads(text, tables={"items": items}, engine=name) for name in ("milp", "enumerate")
    )
    for kind, scores in [*SCORES.items(), ("nearest", None), ("minimum", None)]:
        x = {"budget": random.choice([int(random.integers(150)) / 10, random.uniform(0, 15)])}
        given = {"y": set(np.flatnonzero(random.random(9) < 0.6).tolist()), "on_reject": "mark"}
        given |= {"scores": scores(random, 9)} if scores else {}
        given |= {"strategy": "minimum"} if kind == "minimum" else {}
        found, expected = ours.verify(x, **given), every.verify(x, **given)
        assert found.optimal or (route, kind) == ("HiGHS", "three values"), (text, kind)
        if found.optimal:
            assert answer(found) == answer(expected), (text, x, given)
        compared("verify: milp", text, [x])


NUMBER_RULES = [
    "a + 2 * b <= n",
    "3 * a - 2 * b == c + n - 4",
    "a != b",
    "abs(a - c) >= 3",
    "max(a, b) - min(b, c) <= 2",
    "if kind == low then a + b + c <= 2 else c > a",
    "(a + b) % 3 == 1",
    "a // 2 + c >= 1",
    "count(a > 0, b > 0, c > 0) == 2",
    "(if kind == high then a else b) * 1.5 < c + 0.5",
]


def numbers(seed, kinds):
    text = "input n: int  output kind: {low, middle, high}"
    text += "".join(f" output {name}: {kind}" for name, kind in zip("abc", kinds, strict=True))
    rules = Random(seed).sample(NUMBER_RULES, 3)
    return text + "".join(f" rule r{at}: {rule}" for at, rule in enumerate(rules))


def cost(old, new):
    return (old["kind"] != new["kind"]) + sum(abs(old[name] - new[name]) for name in "abc")


@pytest.mark.parametrize("seed", seeds(12))
def test_whole_numbers_equal_brute_force_ties_included(seed, route):
    text, random = numbers(seed, ["int in -5..5"] * 3), Random(seed)
    ours, every = (reqlang.loads(text, engine=name) for name in ("milp", "enumerate"))
    for _ in range(4):
        x, y = {"n": random.randint(-3, 8)}, {name: random.randint(-7, 7) for name in "abc"}
        y["kind"] = random.choice(["low", "middle", "high"])
        found = ours.verify(x, y, on_reject="mark")
        assert found.optimal
        assert answer(found) == answer(every.verify(x, y, on_reject="mark")), (text, x, y)
        compared("verify: milp", text, [x])


@pytest.mark.parametrize("seed", seeds(12))
def test_reals_beside_labels_and_unbounded_ints_cost_what_z3_finds(seed):
    text, random = numbers(seed, ["int", "int in 0..", "real"]), Random(seed)
    ours, z3 = (reqlang.loads(text, engine=name) for name in ("milp", "z3"))
    for _ in range(3):
        x, y = {"n": random.randint(-3, 8)}, {name: random.randint(-70, 70) for name in "ab"}
        y |= {"kind": random.choice(["low", "middle", "high"]), "c": random.uniform(-50, 50)}
        found, expected = (rules.verify(x, y, on_reject="mark") for rules in (ours, z3))
        assert found.reason == expected.reason, (text, x, y)
        if found.ok:
            assert found.optimal
            assert z3.check(x, found.y)
            assert cost(y, found.y) == pytest.approx(cost(y, expected.y), rel=2e-6, abs=2e-6)
        compared("verify: milp", text, [x])


def test_most_random_rule_files_are_linear():
    linear = []
    for shape, seed in itertools.product(STRUCTURED, range(3)):
        file = generate(seed, shape)
        rules = reqlang.loads(file.text, tables=file.tables, engine="milp")
        x = next(filter(file.accepts_input, file.xs), None)
        try:
            rules.minimum(x, length=3 if "seq of" in file.text else None)
        except reqlang.UnsupportedError as error:
            linear.append("only linear" not in str(error))
        except (reqlang.Rejected, reqlang.DataError):
            pass
        else:
            linear.append(True)
    assert np.mean(linear) > 0.6


def test_naming_the_engine_for_other_rules_says_why_not():
    rules = reqlang.loads("output a, b: real  rule area: a * b >= 4", engine="milp")
    with pytest.raises(reqlang.UnsupportedError, match=r"only linear rules, and `\*` of an output"):
        rules.verify(None, {"a": 1, "b": 1})


def priced(rules, count, seed=0, **columns):
    price = np.round(np.random.default_rng(seed).lognormal(3, 0.6, count), 2)
    fields = "".join(f", {name}: int" for name in columns)
    text = f"table items {{id: int, price: real{fields}}}  input budget: real"
    tables = {"items": {"id": np.arange(count), "price": price, **columns}}
    return reqlang.loads(f"{text} output pick: set of row of items {rules}", tables=tables), price


@pytest.mark.parametrize(("count", "kind"), [(300, "any"), (3000, "any"), (120, "tenths")])
def test_a_budget_with_quotas_has_the_optimum_of_scipy(count, kind):
    random = np.random.default_rng(count)
    brand = random.integers(0, 6, count)
    rules, price = priced(
        "rule cheap: sum(i.price for i in pick) <= budget"
        " rule varied: forall b in 0..5: count(i.brand == b for i in pick) <= 3",
        count,
        brand=brand,
    )
    scores, matrix = SCORES[kind](random, count), np.vstack([price, brand == np.arange(6)[:, None]])
    limits = LinearConstraint(matrix, 0, [250.5, *[3] * 6])
    best = milp(
        -scores, constraints=limits, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0}
    )
    result = rules.verify({"budget": 250.5}, scores=scores)
    assert (result.optimal, result.gap, result.queries) == (True, 0, 2)
    assert scores[list(result.y)].sum() == pytest.approx(-best.fun)


def test_a_large_problem_with_no_answer_names_its_conflict():
    rules, _ = priced(
        "rule cheap: sum(i.price for i in pick) <= budget  rule odd: not (7 in pick)"
        "  rule many: len(pick) >= 100",
        400,
    )
    result = rules.verify({"budget": 300}, scores=np.ones(400), on_reject="mark")
    assert (result.reason, result.conflict) == ("infeasible", ("cheap", "many"))


def test_a_permutation_is_the_best_assignment_and_ties_go_to_the_smallest():
    rules = reqlang.loads(
        "output p: seq[30] of int in 0..29"
        "  rule different: forall i in 0..29: forall j in 0..29: i == j or p[i] != p[j]"
    )
    scores = np.random.default_rng(0).normal(size=(30, 30))
    assert rules.verify(None, scores=scores).y == linear_sum_assignment(-scores)[1].tolist()
    assert rules.verify(None, scores=np.full((30, 30), 0.1)).y == list(range(30))


def test_a_quota_among_equal_scores_takes_the_last_of_them():
    rules = reqlang.loads("input most: int  output d: seq of bool  rule quota: count(d) <= most")
    liking = np.random.default_rng(0).choice([0.1, 0.3, 0.7], 2000)
    result = rules.verify({"most": 900}, scores=np.stack([liking * 0, liking], axis=1))
    assert result.optimal
    assert np.flatnonzero(result.y).tolist() == sorted(np.argsort(liking, kind="stable")[-900:])


@pytest.mark.parametrize("seed", seeds(4))
def test_implications_are_cut_to_the_answer_of_brute_force(seed):
    random = np.random.default_rng(seed)
    edges = random.integers(0, 11, (14, 2))
    text = "output s: set of {0..10}  rule known: 3 in s or 4 in s and false"
    text += "".join(f" rule r{n}: {a} in s implies {b} in s" for n, (a, b) in enumerate(edges))
    ours, every = (reqlang.loads(text, engine=name) for name in ("milp", "enumerate"))
    for scores in SCORES.values():
        own = scores(random, 11) - 0.2
        found = ours.verify(None, scores=own)
        assert (found.y, found.solver_calls) == (every.verify(None, scores=own).y, 0)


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


@pytest.mark.parametrize("name", ["auto", "z3"])
def test_a_label_beside_an_amount(name):
    x, y = (
        {"income": 16019, "debt": 31537},
        {"decision": "review", "amount": 59854.63, "months": 55},
    )
    result = reqlang.loads(LOAN, engine=name).verify(x, y)
    assert result.optimal
    assert result.y == {"decision": "review", "amount": pytest.approx(48558), "months": 102}


def test_long_sequences_of_reals_add_up_exactly_and_the_rest_stay_as_given():
    rules = reqlang.loads(
        "output v: seq of real in 0.."
        "  rule groups: forall g in 0..9: v[g] == sum(v[10 + 20 * g + k] for k in 0..19)"
    )
    y = np.random.default_rng(0).uniform(0, 100, 215)
    least = np.abs(y[:10] - y[10:210].reshape(10, 20).sum(axis=1)).sum()
    result = rules.verify(None, y)
    assert result.optimal
    assert np.abs(result.y - y).sum() == pytest.approx(least)
    assert result.y[210:] == y[210:].tolist()


def test_numbers_that_cancel_in_doubles_change_no_answer():
    money = reqlang.loads(
        "input spent, price, most: real  output n: int  rule r: spent + n * price <= most"
    )
    X = {"spent": [1000.1, 0], "price": [0.1, 1 / 3], "most": [1000.4, 1]}
    assert money.verify_batch(X, [9, 9]).y.tolist() == [3, 3]
    late = reqlang.loads(
        "input start, end: int  output wait: int  rule r: wait >= 10 and start + wait <= end"
    )
    assert late.verify({"start": 17 * 10**17, "end": 17 * 10**17 + 100}, 500).y == 100
    rates = reqlang.loads(
        "input a, b, c: real  output r: real  output n: int"
        "  rule same: a * r + b * r <= c * r  rule small: n <= 3"
    )
    assert rates.verify({"a": 0.1, "b": 0.2, "c": 0.3}, {"r": 50, "n": 9}).y == {"r": 50, "n": 3}


@pytest.mark.parametrize("seed", seeds(3))
def test_long_decimals_that_cancel_give_the_answer_of_fractions(seed):
    rules = reqlang.loads(
        "input spent, price, most: real  output n: int  rule r: spent + n * price <= most"
    )
    random = Random(seed)
    for digits in (2, 6, 11, 12) * 5:
        spent, price = (Fraction(random.randrange(1, 10**digits * n), 10**digits) for n in (900, 1))
        x = {"spent": float(spent), "price": float(price), "most": float(spent + 7 * price)}
        assert rules.verify(x, 50).y == 7, x


def test_near_may_hold_where_no_equality_does():
    rules = reqlang.loads(
        "output n: int  output r: real  rule r: near(n / 3, 0.3333333333) or n >= 50"
    )
    assert rules.verify(None, {"n": 5, "r": 0.5}).y == {"n": 1, "r": 0.5}


def test_a_number_that_no_double_holds_goes_to_another_engine_for_that_call_alone():
    rules = reqlang.loads("input k: int  output a, b: int  rule r: a / k + b <= 10", engine="milp")
    assert rules.verify({"k": 10**400}, {"a": 0, "b": 2**60}).y == {"a": 0, "b": 10}
    assert rules.verify({"k": 2}, {"a": 0, "b": 12}).y == {"a": 0, "b": 10}


def test_large_numbers_with_all_their_digits_hide_no_branch():
    rules = reqlang.loads(
        "output a: seq[3] of real in 0..  rule r: 5 * a[2] - a[0] - 3 * a[1] == 200000"
        "  rule lots: forall i in 0..1: a[i] == 0 or a[i] >= 2000000",
        engine="milp",
    )
    assert rules.verify(None, [0.0, 1183972.641962267, 0.0]).y == [0, 0, 40000]


@pytest.mark.parametrize(
    ("kind", "rule"),
    [("real", "v == 0 or v >= 5"), ("int", "v % 4 == 0"), ("real", "v <= sum(a) / 20")],
)
def test_a_bound_that_a_total_implies_need_not_be_declared(kind, rule):
    y = np.random.default_rng(1).uniform(0, 10, 40)
    y = y.astype(int) if kind == "int" else y
    costs = []
    for end in ("", "100"):
        text = f"output a: seq of {kind} in 0..{end}  rule r: forall v in a: {rule}"
        result = reqlang.loads(f"{text}  rule total: sum(a) <= 100").verify(None, y)
        assert result.optimal
        costs.append(np.abs(result.y - y).sum())
    assert costs[0] == pytest.approx(costs[1])


@pytest.mark.parametrize("guard", ["", "a[0] > 0.9 or"])
def test_two_equalities_over_the_same_reals_hold_exactly(guard):
    random = np.random.default_rng(0)
    mean, y = np.round(random.uniform(0, 0.2, 200), 4), random.uniform(0, 0.02, 200)
    rules = reqlang.loads(
        "input mean: seq of real  output a: seq of real in 0..1  rule all: sum(a) == 1"
        f"  rule target: {guard} sum(a[i] * mean[i] for i in indices(a)) == 0.08"
    )
    totals = np.array([1 - y.sum(), 0.08 - mean @ y])
    split = np.hstack([[np.ones(200), mean], [-np.ones(200), -mean]])
    least = milp(np.ones(400), constraints=(split, totals, totals), bounds=(0, [*1 - y, *y])).fun
    result = rules.verify({"mean": mean}, y)
    assert result.optimal
    assert np.abs(result.y - y).sum() == pytest.approx(least, abs=1e-6)


def test_wide_ints_of_a_batch_are_clipped_together():
    rules = reqlang.loads(
        "input stock: int  input rush: bool  output n, m: int in 0..1000000"
        "  rule stocked: n <= stock and (rush implies 3 * m > stock)  rule both: n + m <= 1500000"
    )
    random = np.random.default_rng(0)
    X = {"stock": random.integers(-9, 10**6, 40), "rush": random.random(40) < 0.5}
    X["stock"][0] = -1
    Y = {name: random.integers(-(10**5), 11 * 10**5, 40) for name in "nm"}
    z3 = reqlang.loads(rules.program.source.text, engine="z3")
    found, expected = (each.verify_batch(X, Y, on_reject="mark") for each in (rules, z3))
    assert list(map(answer, found)) == list(map(answer, expected))


@pytest.mark.parametrize(
    ("rule", "first"),
    [
        ("sum(i.price for i in pick) <= budget", "MilpEngine"),
        ("sum(i.price for i in pick) <= 900", "MilpEngine"),
        ("len(pick) == 5", "DiagramEngine"),
        ("budget > 0 and 1 in pick implies 2 in pick", "DiagramEngine"),
    ],
)
def test_no_diagram_is_tried_where_the_sums_are_too_many(rule, first):
    rules, _ = priced(f"rule r: {rule}", 300)
    assert type(next(select(Instance(rules.problem, [500]), "highest"))).__name__ == first


@pytest.mark.parametrize("seed", seeds(8))
def test_rankings_equal_brute_force_ties_included(seed, route):
    random = np.random.default_rng(seed)
    items = {"id": range(8), "price": random.integers(1, 60, 8) / 10}
    items |= {"group": random.integers(0, 3, 8), "bonus": [None, *range(7)]}
    chosen = [SET_RULES[0], SET_RULES[5], *random.choice(SET_RULES[6:], 1)]
    chosen += ["pick[0].group != 0 and pick[1].group != pick[2].group"] * (seed % 2)
    text = "table items {id: int, price: real, group: int, bonus: optional int}"
    text += " input budget: real  output pick: ranking[4] of row of items"
    text += "".join(f"\nrule r{at}: {rule}" for at, rule in enumerate(chosen))
    ours, brute = (
        reqlang.loads(text, tables={"items": items}, engine=name) for name in ("milp", "enumerate")
    )
    for draw, discounts in itertools.product(SCORES.values(), [None, [2, 2, 1, 1]]):
        x = {"budget": round(random.uniform(0.7, 1) * 4 * items["price"].mean(), 1)}
        options = {"scores": draw(random, 8), "discounts": discounts, "on_reject": "mark"}
        found, best = ours.verify(x, **options), brute.verify(x, **options)
        if route == "HiGHS" and not found.optimal:  # It gives up on very many ties.
            factors = discounts or 1 / np.log2([2, 3, 4, 5])
            totals = [options["scores"][result.y] @ factors for result in (found, best)]
            assert totals[0] == pytest.approx(totals[1])
        else:
            assert answer(found) == answer(best)


def test_a_long_ranking_has_an_answer_if_time_runs_out_before_it_has_prices(monkeypatch):
    def too_slow(*_):
        raise integers.GaveUp

    random = np.random.default_rng(0)
    prices, scores = random.integers(1, 100, 500), random.normal(size=500)
    rules = reqlang.loads(
        "table items {id: int, price: int}  output y: ranking[10] of row of items"
        "  rule cheap: sum(i.price for i in y) <= 100",
        tables={"items": {"id": range(500), "price": prices}},
    )
    best = rules.verify(None, scores=scores)
    monkeypatch.setattr(integers, "_relax", too_slow)
    monkeypatch.setattr(integers, "_SHORT_TIME", np.inf)
    found = rules.verify(None, scores=scores)
    assert (best.optimal, found.optimal) == (True, False)
    assert len(set(found.y)) == 10
    assert prices[found.y].sum() <= 100


@pytest.mark.parametrize("seed", seeds(8))
def test_a_start_from_the_duals_of_a_sample_leads_to_scipys_optimum(seed, monkeypatch):
    """So small a sample is often far off, or has no point at all."""
    monkeypatch.setattr(integers, "_MANY_COLUMNS", 100)
    monkeypatch.setattr(integers, "_MANY_COLUMNS_A_ROW", 10)
    random, size = np.random.default_rng(seed), 200
    price, new = random.integers(1, 9, size), random.random(size) < 0.3
    most, least = int(random.integers(300, 600)), int(new.sum() * random.uniform(0.3, 0.9))
    rules = reqlang.loads(
        "table items {id: int, price: int, new: bool}  output pick: set of row of items"
        f"  rule affordable: sum(i.price for i in pick) <= {most}"
        f"  rule fresh: count(i.new for i in pick) >= {least}  rule many: len(pick) >= 110",
        tables={"items": {"id": range(size), "price": price, "new": new}},
        engine="milp",
    )
    gains = random.normal(size=size)
    result = rules.verify(None, scores=gains, on_reject="mark")
    rows = LinearConstraint([price, new, np.ones(size)], [0, least, 110], [most, size, size])
    best = milp(-gains, constraints=rows, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0})
    assert result.ok == best.success
    if best.success:
        assert result.optimal
        assert gains[list(result.y)].sum() == pytest.approx(-best.fun)


@pytest.mark.parametrize("seed", seeds(2))
def test_ties_among_large_costs_go_to_the_first_point(seed):
    """Costs bound the columns of several values, and the bound's error must not hide a tie."""
    random, upper = np.random.default_rng(seed), np.array([1, 1, 1, 1, 3, 2])
    every = np.array(list(itertools.product(*map(range, upper + 1))))
    for _ in range(100):
        matrix, ceiling = random.integers(-3, 4, (3, 6)) * 1.0, random.integers(-2, 4, 3) * 1.0
        gains, (at, columns) = -random.integers(0, 3, 6) * 2**48, np.nonzero(matrix)
        ends = np.full(3, -np.inf), ceiling, np.zeros(3, dtype=bool)
        rows = SparseRows(at, columns, matrix[at, columns], *ends)
        program = Milp(rows, np.zeros(6), upper * 1.0, np.full(6, True), np.full(6, -1), gains)
        points = every[(every @ matrix.T <= ceiling).all(axis=1)]
        best = points[(points @ gains).argmax()] if len(points) else None
        np.testing.assert_equal(integers.solve(program, Budget(None)).point, best)
