import cProfile
import pstats

import pytest

import reqlang
from tests.support.limits import PAST_A_LIMIT, WITHIN_THE_LIMITS, joined


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_loading_stops_with_the_limit_named(case):
    text, limit = PAST_A_LIMIT[case]
    with pytest.raises(reqlang.RuleError, match=limit):
        reqlang.loads(text)


@pytest.mark.parametrize("case", WITHIN_THE_LIMITS)
def test_just_under_a_limit_runs(case):
    rules = reqlang.loads(WITHIN_THE_LIMITS[case])
    assert [bool(rules.check({"x": x})) for x in (0, 1)] == [False, True]
    assert rules.check_batch({"x": [0, 1]}).tolist() == [False, True]


def test_a_triangle_of_ranges_counts_as_half_the_square():
    triangle = "input x: int  rule r: forall a in 1..{0}: forall b in 1..{1}: b > x"
    assert 3 * 1800 * 1801 // 2 < 5_000_000 < 3 * 1850 * 1851 // 2
    assert len(reqlang.loads(triangle.format(1800, "a")).program.rules) == 1
    for ends in [(1850, "a"), (1800, 1800)]:
        with pytest.raises(reqlang.RuleError, match="5,000,000 terms"):
            reqlang.loads(triangle.format(*ends))


def test_the_work_grows_in_step_with_the_rules():
    def calls(count):
        text = "input x: int  output y: {a, b}\n" + joined(
            "rule r{n}: if x < {n} then y == b", count
        )
        with cProfile.Profile() as profile:
            rules = reqlang.loads(text)
            assert len(rules.check({"x": 0}, "a").violated) == count
            assert rules.verify({"x": 0}, "a").y == "b"
            assert rules.validate({"x": [0, count], "y": ["a", "a"]}).failed_rows == 1
        return pstats.Stats(profile).total_calls

    calls(1)  # Imports and the parser's tables are paid for once.
    assert calls(400) < 2.1 * calls(200)
