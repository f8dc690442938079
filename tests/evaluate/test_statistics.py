"""Statistics against NumPy, and in the engines and the analyses."""

import itertools
import statistics
from fractions import Fraction

import numpy as np
import pytest

import reqlang


def test_long_sequences_of_doubles_against_numpy():
    rng = np.random.default_rng(0)
    rows = [rng.normal(size=size) for size in (2, 3, 40, 700)]
    verifier = reqlang.loads(
        """
        input s: seq of real
        output y: seq[4] of real
        rule a: near(mean(s), y[0])
        rule b: near(variance(s), y[1])
        rule c: near(median(s), y[2])
        rule d: near(quantile(s, 0.123), y[3])
        """
    )
    ys = np.array([[s.mean(), s.var(ddof=1), np.median(s), np.quantile(s, 0.123)] for s in rows])
    assert verifier.check_batch({"s": rows}, ys).all()
    assert all(verifier.check({"s": s}, y) for s, y in zip(rows, ys, strict=True))
    assert not verifier.check_batch({"s": rows}, ys + np.eye(4) * 1e-6).any()


def test_a_bound_on_the_mean_of_outputs_is_linear():
    rules = "output y: seq[200] of int in 0..9\nrule low: mean(y) <= 4.5"
    assert sum(reqlang.loads(rules, engine="milp").verify({}, [9] * 200).y) == 900


@pytest.mark.parametrize("rule", ["{} <= cap", "cap > {}", "not {} > cap", "{} == cap"])
@pytest.mark.parametrize(
    "mean", ["mean(i.price for i in y)", "mean(i.price for i in items where i in y)"]
)
def test_so_is_one_on_the_mean_of_chosen_rows(rule, mean):
    prices, scores = [9, 8, 7, 5, 4, 2, 1], [64, 32, 16, -8, -4, -2, -1]
    verifier = reqlang.loads(
        "table items {id: int, price: int}\ninput cap: real\noutput y: set of row of items\n"
        f"rule cheap: {rule.format(mean)}",
        tables={"items": {"id": range(7), "price": prices}},
        engine="milp",
    )
    sets = [s for size in range(1, 8) for s in itertools.combinations(range(7), size)]
    for cap in (Fraction(1, 2), 3, Fraction(11, 2)):
        means = {s: statistics.mean(Fraction(prices[i]) for i in s) for s in sets}
        fits = [s for s in sets if eval(rule.format("m"), {"m": means[s], "cap": cap})]
        best = max(fits, key=lambda s: sum(scores[i] for i in s), default=None)
        result = verifier.verify({"cap": cap}, scores=scores, on_reject="mark")
        assert (result.y and tuple(sorted(result.y))) == best


def test_a_solver_refuses_a_quantile_of_many_outputs():
    verifier = reqlang.loads("output y: seq[65] of real\nrule low: median(y) <= 1")
    with pytest.raises(reqlang.UnsupportedError, match="quantile of over 64 terms"):
        verifier.verify({}, [2.0] * 65)


def test_statistics_in_proofs():
    verifier = reqlang.loads("output y: seq[3] of real\nrule low: quantile(y, 0.75) <= 1")
    assert verifier.prove("median(y) <= 1").holds
    refuted = verifier.prove("mean(y) <= 0.9")
    assert refuted.holds is False
    assert np.quantile(refuted.counterexample["y"], 0.75) <= 1 + 1e-9
    assert np.mean(refuted.counterexample["y"]) > 0.9 - 1e-9
