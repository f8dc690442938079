"""Each example runs, and the demo shows what it promises."""

import os
import re
import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import reqlang

EXAMPLES = Path(__file__).parents[1] / "examples"


@cache
def output_of(script):
    done = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", script],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"PYTHONUTF8": "1"},
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


OWN_TEXT = Path(__file__).read_text(encoding="utf-8")
OTHERS = [path for path in sorted(EXAMPLES.glob("*.py")) if f'"{path.name}"' not in OWN_TEXT]


@pytest.mark.parametrize("script", OTHERS, ids=lambda path: path.name)
def test_an_example_with_no_test_of_its_own_runs(script):
    assert output_of(script)


def test_the_demo_repairs_every_broken_row_within_the_bounds():
    def numbers(pattern):
        return map(int, re.search(pattern, output_of(EXAMPLES / "demo.py"), re.S).groups())

    broken, rows, passing = numbers(r"Before.*FAILED: (\d+) of (\d+).*After.*OK: (\d+) rows")
    queries, kept, repaired = numbers(r"(\d+) queries for (\d+) kept rows and (\d+) repaired")
    most, k = numbers(r"one row is (\d+), and the bound is K = (\d+)")
    learning, bound = numbers(r"Learning: (\d+) queries.* = (\d+),")
    assert 0 < broken == repaired
    assert passing == rows == kept + repaired
    assert 2 <= most <= k
    assert rows + repaired <= queries <= kept + k * repaired
    assert 0 < learning <= bound


def test_the_loans_break_both_rules():
    report = reqlang.load(EXAMPLES / "loan.req").validate(EXAMPLES / "loans.csv")
    assert {name: rule.failed for name, rule in report.rules.items()} == {
        "affordable": 2,
        "poor_history": 1,
    }


def figures(script, pattern):
    found = re.search(pattern, output_of(EXAMPLES / script), re.S)
    return [float(figure.replace(",", "")) for figure in found.groups()]


@pytest.mark.parametrize("script", ["multilabel.py", "tagging.py", "regression.py"])
def test_every_output_becomes_feasible(script):
    before, rows, after = figures(script, r"Before: (\d+) of (\d+) are.*After: (\d+) of")
    assert before < after == rows


@pytest.mark.parametrize("script", ["multilabel.py", "tagging.py"])
def test_repair_makes_more_answers_right(script):
    before, after = figures(script, r"(\d+) are exactly right.* (\d+) are exactly right")
    assert before < after


def test_the_topics_are_counted_as_by_hand():
    # Short: 3 roots alone, or with one of their 6 children. Long: 3·3 + 2·2 + 3·2 subtrees.
    assert figures("multilabel.py", r"100 words: (\d+).*800 words: (\d+)") == [9, 19]


def test_transitions_lengthen_names():
    before, after = figures("tagging.py", r"I- tags from (\d+) to (\d+)")
    assert before < after


def test_the_recommendations_are_the_best_allowed():
    names = runpy.run_path(str(EXAMPLES / "recommender.py"))
    viewer, films = names["viewer"], sorted(names["films"].to_dicts(), key=lambda f: -f["score"])
    suitable = [f for f in films if f["min_age"] <= 13 and f["id"] not in viewer["watched"]]
    assert names["pick"].status == "repaired"
    assert names["pick"].y == next(f["id"] for f in suitable if f["price"] <= viewer["budget"])
    best_of_genre = {}
    for film in suitable:
        best_of_genre.setdefault(film["genre"], film["id"])
    assert names["slate"] == set(list(best_of_genre.values())[:3])


def test_the_digits_are_stable_and_a_clash_names_both_anchors():
    before, images, after = figures("robustness.py", r"Before: (\d+) of (\d+).*After: (\d+)")
    assert before < after == images
    clash = output_of(EXAMPLES / "robustness.py").partition("rejected (infeasible)")[2]
    assert {"42", "1000"} <= set(re.findall(r"\d+", clash.replace("1,000", "1000")))


def test_reconciling_lowers_the_error():
    before, after = figures("reconciliation.py", r"RMSE is ([\d.]+)\..*200 of 200.*is ([\d.]+)\.")
    assert after < before


def test_training_through_a_projection_lowers_the_loss():
    first, last = figures("projection.py", r"loss is ([\d.]+), and 64.*loss is ([\d.]+), and 64")
    assert last < first / 10


def test_every_ranking_is_repaired_and_proved_best():
    before, requests, after = figures("ranking.py", r"Before: (\d+) of (\d+).*After: (\d+)")
    assert before < after == requests


def test_the_refund_tool_runs_only_on_feasible_calls(capsys):
    assert runpy.run_path(str(EXAMPLES / "refund_tool.py"))["paid_out"] == [12.5, 52.49, 39.99]
    steps = r'kept.*repaired.*has "mug", "lamp".*`within_paid`.*kept.*`adds_up`.*valid: '
    assert re.search(steps, capsys.readouterr().out, re.S)
