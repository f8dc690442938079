import re
from itertools import combinations

import pytest

import reqlang
from reqlang.validation.page import overlaps, percent


def words(html):
    return " ".join(re.sub(r"<style>.*?</style>|<[^>]*>", " ", html, flags=re.S).split())


def divisors_report(divisors, rows):
    rules = " ".join(f"rule by_{d}: n % {d} != 0" for d in divisors)
    return reqlang.loads(f"input n: int {rules}").validate({"n": list(range(rows))})


def test_the_grid_counts_the_rows_that_break_both_rules():
    grid = overlaps(divisors_report(range(15, 1, -1), 1000))
    divisors = [int(name.removeprefix("by_")) for name in grid.names]
    assert divisors == sorted(divisors)
    assert (len(divisors), grid.left_out) == (8, 6)
    for (i, one), (j, other) in combinations(enumerate(divisors), 2):
        both = sum(n % one == 0 == n % other for n in range(1000))
        assert grid.rows[i][j] == grid.rows[j][i] == both


def test_the_grid_reads_along_its_rows():
    page = words(divisors_report([4, 2], 100).to_html())
    assert "1 by_2 (50 rows) – 50% 2 by_4 (25 rows) 100% –" in page


@pytest.mark.parametrize(("part", "shown"), [(0, "0%"), (1, "<1%"), (999, ">99%"), (1000, "100%")])
def test_a_share_is_none_or_all_only_when_it_is(part, shown):
    assert percent(part, 1000) == shown


def test_each_of_a_thousand_rules_has_a_bar_and_the_worst_comes_first():
    page = divisors_report(range(1001, 1, -1), 50).to_html()
    assert page.count('class="rq-bar"') == 1000
    assert "Unknown by_2 25 25 0 n % 2 != 0 by_3 33 17 0" in words(page)
    assert "only among the first 100 rules" in page


def test_the_page_holds_labels_conflicts_and_idle_rules(tmp_path):
    rules = reqlang.loads(
        "input n: real  output y: bool  rule high: n > 5 implies y  rule low: n > 7 implies not y "
        "rule idle: n < 0 implies y"
    )
    path = tmp_path / "rows.csv"
    path.write_text("n;y\n1,5;true\n6,5;true\n6,5;false\n8,5;true\n")
    report = rules.validate(path)
    page = words(report.to_html())
    assert report.notes
    for part in [
        "recorded output in 2 rows, and not in 2.",
        "So a model that obeys the rules must differ on 50%",
        "1 row: no output meets high and low",
        "line 5: n = 8.5",
        "idle Never applied",
        "What to do next",
        *(re.split("[\"'<>&]", note)[0].strip() for note in report.notes),
    ]:
        assert part in page


def test_a_page_of_no_rows_draws_nothing():
    page = divisors_report([2], 0).to_html()
    assert "has no rows" in page
    assert "<table" not in page
