"""Each example runs, and the demo shows what it promises."""

import os
import re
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


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs(script):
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
