"""Repair of numbers, case by case, through the public interface."""

import math
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest

import reqlang
from tests.support.linear import assert_least, exact

LONG = [1.2345678901234567, 22.345678901234567, 0.034567890123456784]


@pytest.fixture(params=["auto", "z3"])
def load(request):
    return lambda text, **options: reqlang.loads(text, engine=request.param, **options)


def repair(load, rule, start):
    names = "abc"[: len(start)]
    rules = load(f"output {', '.join(names)}: real rule r: {rule}")
    result = rules.verify(None, dict(zip(names, start, strict=True)))
    assert result.status == "repaired"
    assert result.optimal
    return [result.y] if len(start) == 1 else [*result.y.values()]


@pytest.mark.parametrize(
    ("rule", "holds", "start", "least"),
    [
        ("a > b", lambda a, b: a > b, [1.0, 1.0], 0),
        ("a != 0", lambda a: a != 0, [0.0], 0),
        ("3 * a >= 1", lambda a: 3 * a >= 1, [0.0], 1 / 3),
        ("a + b == c", lambda a, b, c: a + b == c, LONG, LONG[0] + LONG[1] - LONG[2]),
        ("a + b >= c and a + b <= c", lambda a, b, c: a + b == c, [0.1, 0.2, 0.5], 0.2),
        ("0.3 * a + 0.7 * b == c", lambda a, b, c: 3 * a + 7 * b == 10 * c, LONG, 15.9777777),
        ("3 * a + 7 * b == 1", lambda a, b: 3 * a + 7 * b == 1, [1.0, 1.0], 9 / 7),
        ("1237 * a + 4567 * b == 1", lambda a, b: 1237 * a + 4567 * b == 1, [0, 0], 1 / 4567),
        (f"a + b == {LONG[1]}", lambda a, b: a + b == exact(LONG[1]), [15, 15], 30 - LONG[1]),
        ("a + b <= 10 and a >= 5 and b >= 5", lambda a, b: a == b == 5, LONG[:2], 21.111111),
        ("abs(a - b) <= 1", lambda a, b: abs(a - b) <= 1, [0.0, 5.0], 4),
        ("abs(a - b) > 2", lambda a, b: abs(a - b) > 2, [0.0, 0.5], 1.5),
        ("max(a, b) >= 9 and min(a, b) >= 3", lambda a, b: max(a, b) >= 9, [1.0, 2.0], 9),
        ("max(a, b) <= 1 or min(a, b) > 7", lambda a, b: min(a, b) > 7, [5.0, 6.0], 3),
        ("(if a > 0 then b else -b) >= 2", lambda a, b: a <= 0 and b <= -2, [0.5, -3], 0.5),
        ("3 * a == 1 or a >= 2", lambda a: a == 2, [0.0], 2),
        ("3 * a + 6 * b == 1 or a >= 2", lambda a, b: a == 2, [0.0, 0.0], 2),
        ("a * a >= 2 and a > 0", lambda a: a * a >= 2, [1.0], math.sqrt(2) - 1),
        ("a * b >= 100", lambda a, b: a * b >= 100, [1.0, 25.0], 3),
        ("a > 1e-300 and a < 2e-300", lambda a: 1 < a * 10**300 < 2, [0.0], 0),
        ("a >= 1e300", lambda a: a == 10**300, [0.0], 1e300),
        ("a <= 5", lambda a: a == 5, [1e300], 1e300),
        ("a + b == c", lambda a, b, c: a + b == c, [1e12 / 3, 1e12 / 7, 0], 1e13 / 21),
        ("1e-12 * a + 1e12 * b >= 1 and b <= 0", lambda a, b: a >= 10**12, [0, 0], 1e12),
    ],
)
def test_the_doubles_satisfy_the_rule_exactly_at_the_least_cost(load, rule, holds, start, least):
    y = repair(load, rule, start)
    assert holds(*map(exact, y))
    assert_least(np.abs(np.subtract(y, start)).sum(), least)


def test_where_doubles_are_far_apart_the_next_one_is_taken(load):
    assert repair(load, "a > 1e18", [1e18]) == [math.nextafter(1e18, math.inf)]


def test_numbers_that_need_not_move_come_back_bit_for_bit(load):
    assert repair(load, "2 * a + b >= 100.5 and a >= b - 30", [LONG[0], 0.5, LONG[2]])[1:] == [
        0.5,
        LONG[2],
    ]
    assert repair(load, "5 * a + b + c > 100", LONG)[1:] == LONG[1:]


@pytest.mark.parametrize(
    ("odd", "near"),
    [(Fraction(1, 3), True), (2**53 + 1, False), (10**400, False), (-(10**400), False)],
    ids=["third", "between doubles", "above them all", "below them all"],
)
def test_rounding_an_answer_to_doubles_counts_as_a_change(odd, near):
    rules = reqlang.loads("output a, b: real  rule r: a >= 1", timeout=None)
    y = {"a": 0.5, "b": odd}
    batch = rules.verify_batch(None, [y, y | {"b": 0.5}])
    for result in (rules.verify(None, y), batch[0]):
        assert result.y["a"] == 1
        assert (abs(exact(result.y["b"]) - odd) < 1e-6) == near
        assert result.optimal == near
    assert (batch[1].y, batch[1].optimal) == ({"a": 1, "b": 0.5}, True)


def test_a_bound_is_met_with_no_needless_digits(load):
    assert load("output y: real in 0..9.5 rule r: y >= 1").verify(None, 12.3456789).y == 9.5


def test_no_double_is_undecided_and_no_fraction_is_infeasible(load):
    def reason(rule):
        rules = load(f"output a, b: real rule r: {rule}")
        return rules.verify(None, {"a": 0.0, "b": 0.0}, on_reject="mark").reason

    assert reason("3 * a == 1") == "undecided"
    assert reason("3 * a + 6 * b == 1") == "undecided"
    assert reason("a > 1e350") == "undecided"
    assert reason("a > b and b >= a") == "infeasible"
    assert reason("a + b <= 1 and a >= 0.5 and b >= 0.500000000001") == "infeasible"


@pytest.mark.parametrize(
    ("rule", "least"),
    [
        ("a + b >= 1", (0, 1)),
        ("a >= 2.5 and b >= a", (2.5, 2.5)),
        ("3 * a >= 1", (0.33333333333333337, 0)),
        ("3 * a == 1 or a >= 2", (2, 0)),
        ("a * a >= 2", (1.4142135623730951, 0)),
        ("3 * a >= 1 and a + b == 1", (0.3333333333333334, 0.6666666666666666)),
    ],
)
def test_the_minimum_is_the_smallest_feasible_double(rule, least):
    y = reqlang.loads(f"output a, b: real in 0.. rule r: {rule}").minimum(None)
    assert (y["a"], y["b"]) == least


@pytest.mark.parametrize(
    ("rule", "message"),
    [("y > 5", "never reaches"), ("3 * y > 1", "never reaches"), ("y <= 5", "as low as")],
)
def test_there_may_be_no_minimum(rule, message):
    with pytest.raises(reqlang.UnsupportedError, match=f"`y`.*{message}"):
        reqlang.loads(f"output y: real rule r: {rule}").minimum(None)


def test_inputs_serve_as_conditions_bounds_and_factors():
    rules = reqlang.loads(
        """
        input income: real  input rate: real  input cap: optional real  input kind: {new, old}
        output y: real in 0..
        rule share: y <= (if kind == new then 0.4 * income else income * income / 7)
        rule interest: rate * y <= 30
        rule capped: cap is missing or y <= cap
        """
    )
    random = np.random.default_rng(0)
    income, rate = random.uniform(1, 50, 300), random.choice([0.5, 3.0, 0.0], 300)
    cap = np.where(random.random(300) < 0.5, np.nan, random.uniform(0, 20, 300))
    kind, y = random.choice(["new", "old"], 300), random.normal(30, 30, 300)
    X = {"income": income, "rate": rate, "cap": cap, "kind": kind}
    batch = rules.verify_batch(X, y)
    share = np.where(kind == "new", 0.4 * income, income**2 / 7)
    limit = np.fmin(np.minimum(share, 30 / np.maximum(rate, 1e-9)), cap)
    np.testing.assert_allclose(batch.y, y.clip(0, limit), rtol=0, atol=1e-7)
    assert rules.queries.solver < 100
    for row in range(10):
        assert rules.verify({k: v[row] for k, v in X.items()}, y[row]).y == batch.y[row]


def test_an_unknown_bound_leaves_no_feasible_y():
    rules = reqlang.loads("input a, b: real output y: real rule r: y <= a / b")
    batch = rules.verify_batch(
        {"a": [1.0] * 40, "b": [0.0, 3.0] * 20}, [9.0] * 40, on_reject="mark"
    )
    assert [batch[row].reason for row in (0, 1)] == ["infeasible", None]
    assert Fraction(1, 3) - Fraction(1, 10**6) < exact(batch.y[1]) <= Fraction(1, 3)


@pytest.mark.parametrize("limits", ["", "rule below: forall i in 0..len(top) - 1: s[i] <= top[i]"])
def test_sequences_of_any_length_are_repaired_alone_and_together(limits):
    rules = reqlang.loads(
        f"""
        input total: real  input top: seq of real
        output s: seq of real in 0..
        rule adds_up: sum(v for v in s) == total
        {limits}
        """
    )
    random = np.random.default_rng(1)
    rows = [random.normal(2, 3, random.integers(3, 7)).tolist() for _ in range(40)]
    totals = random.uniform(1, 8, 40)
    batch = rules.verify_batch({"total": totals, "top": [[50.0, 60.0]] * 40}, rows)
    for row, total, y in zip(rows, totals, batch.y, strict=True):
        assert sum(map(exact, y)) == exact(total)
        assert min(y) >= 0
        inside = np.maximum(row, 0)
        least = (inside - row).sum() + abs(inside.sum() - total)
        assert_least(np.abs(np.subtract(y, row)).sum(), least)
    assert rules.verify({"total": 3, "top": [9.0]}, [-1.0, 4.0]).y == [0.0, 3.0]


def test_an_int_is_exact_past_the_doubles():
    rules = reqlang.loads("output a, b: int rule r: a + b == 10**30 + 1 and b <= 0")
    assert rules.verify(None, {"a": 0, "b": 5}).y == {"a": 10**30 + 1, "b": 0}


def test_running_out_of_time_gives_a_feasible_y_or_none():
    weights = np.random.default_rng(0).integers(10**8, 10**9, 40)
    total = " + ".join(f"{weight} * s[{at}]" for at, weight in enumerate(weights))
    rules = reqlang.loads(
        f"""
        output s: seq[40] of int in 0..1  output escape: real in 0..
        rule r: {total} == {weights.sum() // 2} or escape >= 100
        """,
        timeout=1,
    )
    result = rules.verify(None, {"s": [0] * 40, "escape": 0.0}, on_reject="mark")
    assert result.reason == "undecided" or (not result.optimal and rules.check(None, result.y))


def _repaired(rules, seed):
    ys = np.random.default_rng(seed).normal(0, 5, (3, 200))
    return np.array([*rules.verify_batch(None, dict(zip("abc", ys, strict=True))).y.values()])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_copies_and_forks_agree():
    rules = reqlang.loads("output a, b, c: real rule r: a >= b and 2 * b > c and a + c <= 4")
    expected = [_repaired(pickle.loads(pickle.dumps(rules)), seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal([*pool.map(_repaired, [rules] * 4, range(4))], expected)
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            forked = pool.apply_async(_repaired, (rules, 0)).get(60)
        np.testing.assert_equal(forked, expected[0])


@pytest.mark.parametrize(
    ("text", "y", "bound"),
    [
        ("output y: real  rule r: y <= 1e-12", 2e-12, 1e-12),
        ("output y: real  rule r: y >= 1e-12", 0.0, 1e-12),
        ("output y: real  rule r: y >= 0.12345", 0.0, 0.12345),
        ("output y: real in 0..1", -1e-300, 0.0),
    ],
)
def test_a_number_past_its_own_bound_stops_on_it(text, y, bound):
    rules = reqlang.loads(text)
    assert rules.verify(None, y).y == rules.verify_batch(None, [y]).y[0] == bound
