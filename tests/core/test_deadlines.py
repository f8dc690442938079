"""A call's own timeout, its fallback and its gap. `benchmarks/deadlines.py` measures overruns."""

import pickle
import subprocess
import sys
import time

import numpy as np
import pytest

import reqlang

NO_TIME = 1e-9
BUDGET = """
    table items {id: int, price: int}
    output pick: set of row of items
    output note: text
    rule cheap: sum(i.price for i in pick) <= 1000
"""
PICK = {"pick": set(range(200)), "note": "a"}


@pytest.fixture
def budget():
    return reqlang.loads(BUDGET, tables={"items": {"id": range(200), "price": range(100, 300)}})


def test_a_call_overrides_the_verifier_s_timeout_and_only_for_itself(budget):
    late = budget.verify(None, PICK, timeout=NO_TIME, on_reject="mark")
    assert (late.reason, late.optimal, late.gap) == ("undecided", False, None)
    rows = budget.verify_batch(None, [PICK] * 2, timeout=NO_TIME, on_reject="mark")
    assert rows.reasons.tolist() == ["undecided"] * 2
    assert len(budget.verify(None, PICK).y["pick"]) == 9
    hasty = reqlang.loads("output a, b: int  rule r: a + b == 7", timeout=NO_TIME)
    assert hasty.verify(None, {"a": 0, "b": 0}, timeout=None).gap == 0


@pytest.mark.parametrize("timeout", [0, -1, "1", float("nan")])
def test_a_timeout_is_a_positive_number(budget, timeout):
    with pytest.raises(reqlang.DataError, match="`timeout` is a number of seconds"):
        budget.verify(None, PICK, timeout=timeout)


def test_a_fallback_is_the_answer_only_if_nothing_better_is_found(budget):
    fallback = {"pick": {3}, "note": "a"}
    late = budget.verify(None, PICK, timeout=NO_TIME, fallback=fallback)
    assert (late.status, late.y, late.optimal) == ("repaired", fallback, False)
    assert pickle.loads(pickle.dumps(late)) == late
    assert budget.verify(None, PICK, fallback=fallback).y == budget.verify(None, PICK).y


@pytest.mark.parametrize(
    ("fallback", "why"),
    [
        ({"pick": set(range(50)), "note": "a"}, "breaks `cheap`"),
        ({"pick": {3}, "note": "b"}, "differs in a length, or in a part that is never altered"),
        ({"pick": {999}, "note": "a"}, "is not an output of the declared type"),
    ],
)
def test_any_other_fallback_is_ignored_and_the_text_says_why(budget, fallback, why):
    late = budget.verify(None, PICK, timeout=NO_TIME, fallback=fallback, on_reject="mark")
    assert (late.y, late.reason) == (None, "undecided")
    assert f"the fallback was ignored, since it {why}" in str(late)


def test_a_fallback_follows_the_candidates():
    rules = reqlang.loads("output n: int in 0..9  rule big: n > 5")
    assert rules.verify(None, candidates=[1, 2], fallback=8).y == 8
    assert rules.verify(None, candidates=[1, 7], fallback=8).y == 7


def test_the_gap_bounds_what_a_hard_search_leaves():
    random = np.random.default_rng(0)
    weights = random.integers(1, 1000, (10, 150))
    rules = reqlang.loads(
        "table items {id: int, w: seq of int}  output pick: set of row of items"
        "  rule fits: forall k in 0..9: sum(i.w[k] for i in pick) <= 18000",
        tables={"items": {"id": range(150), "w": weights.T.tolist()}},
    )
    scores = weights.mean(axis=0) + random.uniform(0, 200, 150)
    rules.prepare()
    result = rules.verify(None, scores=scores, timeout=1)
    assert (result.status, result.optimal) == ("repaired", False)
    assert 0 < result.gap < 0.2 * scores[list(result.y)].sum()


LONG_LOOPS = [
    ("real", "forall r in t where r.id >= id: y >= r.least"),
    ("real", "sum(abs(y - r.least) for r in t where r.id % 100 == id) <= 5"),
    ("int in 0..4999", "count(r.least % (y + 1) == id for r in t) > 90000"),
]


@pytest.mark.parametrize(("kind", "rule"), LONG_LOOPS)
def test_a_loop_over_a_long_table_does_not_outlast_the_timeout(kind, rule):
    rules = reqlang.loads(
        f"table t {{id: int, least: int}}  input id: int  output y: {kind}  rule long: {rule}",
        tables={"t": {"id": np.arange(500_000) // 2, "least": np.arange(500_000)}},
        engine="auto" if kind == "real" else "milp",
    )
    rules.prepare()
    model = {"Y": [1]} if kind == "real" else {"scores": [np.arange(5000.0)]}
    start = time.thread_time()
    rules.verify_batch({"id": [5]}, **model, timeout=0.2, on_reject="mark")
    assert time.thread_time() - start < 3


def test_rules_that_are_slow_to_lower_for_every_x_go_to_the_next_engine():
    rules = reqlang.loads(
        "table t {id: int, least: int}  input id: int  output y: real"
        "  rule enough: forall r in t where r.id <= id: y >= r.least",
        tables={"t": {"id": np.arange(100_000), "least": np.arange(100_000) * 2}},
        timeout=4,
    )
    rules.prepare()
    assert [rules.verify({"id": id}, 0).y for id in (700, 90_000)] == [1400, 180_000]


def test_after_prepare_a_repair_imports_and_compiles_nothing():
    code = """if True:
        import sys, reqlang
        from reqlang_solvers import kernels
        rules = reqlang.loads("output s: set of {0..99}  rule r: sum(n for n in s) <= 4000")
        rules.prepare()
        before = len(kernels._compiled), {m for m in sys.modules if "reqlang" in m}
        assert rules.verify(None, scores=[1.5] * 100).status == "repaired"
        assert before == (len(kernels._compiled), {m for m in sys.modules if "reqlang" in m})
    """
    subprocess.run([sys.executable, "-c", code], check=True)
