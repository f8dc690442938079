import itertools
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest

import reqlang
from reqlang.engines import conflicts

LOANS = """
input debt: int in 0..
output decision: {deny, review, approve}
assume sane: debt != 13
rule high "Too much debt": debt > 40 implies decision != approve
rule huge: debt > 90 implies decision == deny
rule vip: debt == 99 implies decision != deny
"""
INF = float("inf")


@pytest.fixture
def rules():
    return reqlang.loads(LOANS)


def both(rules, x, y=None, **options):
    """One row's result, which must be the same in a batch."""
    alone = rules.verify(x, y, on_reject="mark", **options)
    stacked = {k: [v] if k in ("scores", "probs") else v for k, v in options.items()}
    batch = rules.verify_batch([x], None if y is None else [y], on_reject="mark", **stacked)
    assert batch[0] == alone
    assert batch.status.tolist() == [alone.status]
    return alone


@pytest.mark.parametrize(
    ("options", "y"),
    [
        ({"probs": [0.1, 0.2, 0.7]}, "review"),
        ({"scores": np.array([1, 1, 2])}, "deny"),
        ({"scores": [-INF, -INF, INF]}, "deny"),
        ({"scores": [2**60, 2**60 + 1, 2**61]}, "review"),
        ({"scores": {"approve": 3, "review": 2, "deny": 1}}, "review"),
        ({"scores": [3, 1, 2], "labels": ["approve", "deny", "review"]}, "review"),
        ({"scores": [0, -INF], "labels": np.array(["approve", "review"])}, "review"),
        ({"scores": [1], "labels": ["approve"]}, "deny"),
        ({"probs": [0.1, 0.2, 0.7], "strategy": "minimum"}, "deny"),
    ],
)
def test_a_repair_takes_the_best_feasible_label(rules, options, y):
    result = both(rules, {"debt": 50}, **options)
    assert (result.y, result.status, result.proposed) == (y, "repaired", "approve")
    assert result.violated == ("high",)


def test_a_feasible_answer_is_kept_whatever_the_scores(rules):
    result = both(rules, {"debt": 50}, "review", scores=[9, 0, 5], strategy="minimum")
    assert (result.y, result.status, result.queries) == ("review", "kept", 1)


@pytest.mark.parametrize(
    ("kind", "headings", "y"),
    [
        ("{no, yes}", ["yes", "no"], "yes"),
        ("{no, nay}", ["p_nay", "p_no"], "nay"),
        ("{no, yes}", [0, 1], "no"),
        ("{1, 0}", [0, 1], 0),
        ("int in 0..1", ["1", "0"], 1),
        ("bool", [True, False], True),
        ("bool", ["p_True", "p_False"], True),
    ],
)
def test_scores_in_a_frame_go_by_their_headings(kind, headings, y):
    rules, scores = reqlang.loads(f"output y: {kind}"), pd.DataFrame([[0.9, 0.1]], columns=headings)
    assert rules.verify_batch(None, probs=scores).y.tolist() == [y]
    assert rules.verify(None, probs=scores.iloc[0]).y == y


def test_headings_that_cannot_be_followed_are_refused(rules):
    with pytest.raises(reqlang.DataError, match="reveiw"):
        rules.verify({"debt": 1}, scores=pd.Series({"approve": 3, "deny": 1, "reveiw": 2}))
    with pytest.raises(reqlang.DataError, match="another order"):
        rules.verify(
            {"debt": 1}, scores=pd.Series({"deny": 1, "review": 2}), labels=["review", "deny"]
        )


def test_an_optional_input_is_never_lost_silently():
    rules = reqlang.loads(
        "input `my age`: optional int  output y: bool  rule r: y implies default(`my age`, 18) > 17"
    )
    frame = pd.DataFrame({"my age": [5], "other": [1]})
    assert rules.verify(frame, True).y is rules.verify(pl.DataFrame(frame), True).y is False
    for x in (object(), next(frame.itertuples()), pd.concat([frame, frame])):
        assert rules.verify(x, True, on_reject="mark").reason == "invalid_input"
    with pytest.raises(reqlang.DataError, match="is `My_Age` meant"):
        rules.check_batch({"My_Age": [5]}, [True])
    with pytest.raises(reqlang.DataError, match="is `Y` meant"):
        rules.validate({"my age": [5], "Y": [True]})


@pytest.mark.parametrize(
    ("options", "y"),
    [
        ({"scores": 0.1}, True),
        ({"scores": 0}, False),
        ({"probs": 0.4}, False),
        ({"probs": [0.4, 0.6]}, True),
        ({"probs": [0.4, 0.6], "labels": [1, 0]}, False),
    ],
)
def test_a_bool_takes_one_score_or_two(options, y):
    assert both(reqlang.loads("output y: bool"), {}, **options).y is y


@pytest.mark.parametrize(
    ("x", "y", "reason", "said"),
    [
        ({"debt": 99}, "approve", "infeasible", "`huge`, `vip` together"),
        ({"debt": -1}, "deny", "invalid_input", "`debt`: expected a whole number in 0.."),
        ({"debt": 13}, "deny", "invalid_input", "`sane`: the assumption does not hold"),
        ({"debt": 1}, "aprove", "invalid_output", 'did you mean "approve"'),
    ],
)
def test_a_rejection_says_why(rules, x, y, reason, said):
    result = both(rules, x, y)
    assert (result.y, result.reason, result.proposed) == (None, reason, y)
    with pytest.raises(reqlang.Rejected, match="row 1 was rejected") as caught:
        rules.verify_batch([{"debt": 0}, x], ["deny", y])
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.row, copy.result) == (1, result)
    assert said in str(copy.result)


def test_a_rejected_row_never_holds_the_models_answer(rules):
    batch = rules.verify_batch({"debt": [99, 1]}, ["approve"] * 2, on_reject="mark")
    assert batch.y.tolist() == [None, "approve"]
    assert list(pickle.loads(pickle.dumps(batch))) == list(batch)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"scores": [[1, 2, 3], [1, np.nan, 3]]}, "NaN in row 1"),
        ({"probs": [[0, 0, 1], [0, 1.5, 0]]}, "1.5 in row 1"),
        ({"scores": [[1, 2], [1, 2]]}, "2 rows of 3 numbers"),
        ({"scores": [[1, 2, 3]]}, "2 rows of 3 numbers"),
        ({"scores": [[1, 2, 3], [1]]}, "row 1 has 1"),
        ({"scores": [["1", "2", "3"]] * 2}, "must hold numbers"),
        ({"scores": [[1, 2]] * 2, "labels": ["deny", "deny"]}, "twice"),
        ({"scores": [[1, 2]] * 2, "labels": ["deny", "reveiw"]}, "did you mean"),
        ({"scores": {"deny": [1, 2]}}, "no entry for"),
        ({"scores": [[1]], "probs": [[1]]}, "not both"),
        ({"Y": ["deny"]}, "X has 2 rows, but Y has 1"),
        ({"Y": ["deny"] * 2, "strategy": "fast"}, "`strategy` is one of"),
        ({}, "nothing to verify"),
    ],
)
def test_bad_arguments_are_named(rules, options, said):
    with pytest.raises(reqlang.DataError, match=said):
        rules.verify_batch({"debt": [1, 2]}, **options)


def test_nan_is_refused_for_one_row(rules):
    with pytest.raises(reqlang.DataError, match="NaN"):
        rules.verify({"debt": 1}, scores=[1.0, float("nan"), 0.0])


def test_an_empty_batch_is_empty(rules):
    assert len(rules.verify_batch({"debt": []}, scores=[])) == 0
    assert rules.mask({"debt": []}).shape == (0, 3)


@pytest.mark.parametrize("high", [9, 900, 10**9, 10**30])
def test_an_int_moves_least_also_from_outside_its_range(high):
    rules = reqlang.loads(f"output y: int in 0..{high}  rule a: y != 5 and y > 2 and y != {high}")
    assert [both(rules, {}, y).y for y in (5, -7, high + 4)] == [4, 3, high - 1]


def test_candidates_are_read_no_further_than_the_first_feasible():
    rules = reqlang.loads('output reply: text  rule polite: not contains(reply, "!")')
    offered = iter(["no!", 7, "no!", "cafe\u0301", "unread"])
    result = rules.verify(None, candidates=offered)
    assert (result.y, result.proposed, result.queries) == ("cafe\u0301", "no!", 2)
    assert list(offered) == ["unread"]
    assert rules.verify(None, candidates=["no!"], on_reject="mark").reason == "no_candidate"
    assert both(rules, {}, "no!").reason == "no_candidate"
    assert both(rules, {}, "cafe\u0301").y == "cafe\u0301"


@pytest.mark.parametrize("y", [Fraction(1, 3), Decimal("0.10000000000000000001"), 2**53 + 1])
def test_a_kept_number_that_no_double_holds_stays_exact(y):
    rules = reqlang.loads("input x: real  output y: real  rule same: y == x")
    assert both(rules, {"x": y}, y).y == y
    assert rules.verify_batch({"x": [y]}, [y]).y.tolist() == [y]


def test_an_equality_that_no_double_meets_suggests_near():
    rules = reqlang.loads("output y: real  rule third: 3 * y == 1")
    assert both(rules, {}, 0.0).reason == "undecided"
    for call in (lambda: rules.verify(None, 0.0), lambda: rules.verify_batch(None, [0.0])):
        with pytest.raises(reqlang.Rejected, match="`near`"):
            call()


def test_wrap_is_the_verified_model(rules):
    model = rules.wrap(lambda x: [0.1, 0.2, 0.7], output="probs")
    assert [model({"debt": debt}) for debt in (1, 50, 95)] == ["approve", "review", "deny"]
    with pytest.raises(reqlang.Rejected):
        rules.wrap(lambda x: None)({"debt": 1})


def test_a_function_that_returns_text_is_refused():
    with pytest.raises(reqlang.DataError, match="must return a bool"):
        reqlang.from_function(lambda x, y: "no", [1, 2]).verify(0, 1)


def test_both_ways_to_a_conflict_drop_later_rules_first():
    tables = np.random.default_rng(0).random((6, 300, 4)) < 0.6
    tables = tables[:, ~tables.all(axis=0).any(axis=1)]
    for holds, needed in zip(tables.swapaxes(0, 1), conflicts.from_verdicts(tables).T, strict=True):

        def satisfiable(rules, holds=holds):
            return bool(holds[list(rules)].all(axis=0).any())

        expected = list(range(6))
        for rule in reversed(range(6)):
            rest = [other for other in expected if other != rule]
            expected = expected if satisfiable(rest) else rest
        assert conflicts.minimal(range(6), satisfiable) == expected
        assert list(itertools.compress(range(6), needed)) == expected
