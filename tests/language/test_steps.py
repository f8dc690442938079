"""Nested ranges whose ends come from data have a limit, which every path applies alike."""

import pytest

import reqlang
from tests.support.limits import NESTS


@pytest.mark.parametrize("nest", NESTS)
def test_past_the_limit_a_nest_is_unknown_and_says_why(nest):
    rules = reqlang.loads(f"input n: int  rule r: {nest}")
    assert rules.check({"n": 3})
    refused = rules.check({"n": 20_000})
    assert refused.unknown == ("r",)
    assert "100,000,000 steps" in str(refused)
    assert rules.check_batch({"n": [3, 20_000, 0]}).tolist() == [True, False, True]


def test_a_long_range_round_a_short_one_is_within_it():
    rules = reqlang.loads(
        "input n: int  rule r: forall i in 0..n: exists j in i..i + 2: j % 3 == 0"
    )
    assert rules.check_batch({"n": [200_000]}).all()


def test_a_missing_inner_end_leaves_the_outer_range_known():
    rules = reqlang.loads(
        "input n: int  input m: optional int"
        "  rule r: forall i in 0..n: i < 5 or (exists j in 0..m: exists k in 0..j: k == i)"
    )
    assert [bool(rules.check({"n": n})) for n in (4, 5)] == [True, False]


def test_too_many_tokens_are_refused_before_parsing():
    with pytest.raises(reqlang.RuleError, match="5,000,000 words, numbers and signs"):
        reqlang.loads("input a: int  rule r: 0 < a" + "+a" * 2_500_000)
