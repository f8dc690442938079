"""Rules about a whole data set: what they say, what the report shows, and how they stream."""

import csv
import json
import pickle
import statistics
import tracemalloc
from fractions import Fraction

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import reqlang
from reqlang.cli import main

DECLARED = "input id, shop: optional text  input amount: optional decimal(2)  output ok: bool\n"
RULES = f"""{DECLARED}
rule small: default(amount, 0) < 100
dataset rule key: unique(id)
dataset rule size f"only {{len(rows)}} rows": len(rows) >= 10
dataset rule cap: sum(r.amount for r in rows where r.shop == shop) <= 0.3
dataset rule rising: default(previous(amount) <= amount, true)
dataset warn typical: median(r.amount for r in rows) <= 0.1
dataset rule quota: forall s in distinct(r.shop for r in rows):
    count(r.ok for r in rows where r.shop == s) <= 1
"""
SALES = {
    "id": ["a", "b", "c", "a", None],
    "shop": ["x", "x", "y", "y", "z"],
    "amount": [0.1, 0.2, 0.2, 100.0, 0.05],
    "ok": [True, False, True, True, False],
}


def plain(report):
    return {key: value for key, value in report.to_dict().items() if key != "run"}


def counts(tally):
    return tally.passed, tally.failed, tally.unknown


def test_verdicts_examples_and_measured_values():
    report = reqlang.loads(RULES).validate(SALES, id="shop")
    assert report.passed.tolist() == [False, True, False, False, False]
    assert {name: counts(tally) for name, tally in report.rules.items()} == {
        "small": (4, 1, 0),
        "key": (2, 2, 1),
        "size": (0, 1, 0),
        "cap": (3, 2, 0),  # In floats, 0.1 + 0.2 is above 0.3.
        "rising": (4, 1, 0),
        "quota": (0, 1, 0),
    }
    assert report.rules["size"].measured == {"len(rows)": "5"}
    assert report.rules["size"].message == "only 5 rows"
    assert report.warnings["typical"].measured == {"median(r.amount for r in rows)": "0.2"}
    counted = "count(r.ok for r in rows where r.shop == s)"
    assert report.rules["quota"].measured == {
        f'for s = "{shop}", {counted}': n for shop, n in zip("xyz", "120", strict=True)
    }
    (fell,) = report.rules["rising"].examples
    assert (fell.row, fell.id, fell.values) == (4, "z", {"amount": "0.05"})
    assert fell.cause == "previous(amount) = 100"
    assert report.rules["cap"].examples[0].cause.endswith("r.shop == shop) = 100.2")


def test_one_verdict_fails_the_data_but_no_row():
    report = reqlang.loads(DECLARED + "dataset rule size: len(rows) > 5").validate(SALES)
    assert (report.ok, report.failed_rows) == (False, 0)
    assert reqlang.loads(DECLARED + "dataset warn size: len(rows) > 5").validate(SALES).ok
    assert reqlang.loads(DECLARED + "dataset rule key tolerate 3: unique(id)").validate(SALES).ok


def test_of_many_groups_the_first_that_fail_are_shown():
    rules = reqlang.loads(
        "input n: int  dataset rule once: forall g in distinct(r.n for r in rows): "
        "count(r.n == g for r in rows) == 1"
    )
    measured = rules.validate({"n": [*range(50), 31, 7, 7]}).rules["once"].measured
    assert {text.partition(", ")[0]: n for text, n in measured.items()} == {
        "for g = 7": "3",
        "for g = 31": "2",
    }


def test_data_without_outputs_or_without_rows():
    rules = reqlang.loads(RULES)
    report = rules.validate({name: cells for name, cells in SALES.items() if name != "ok"})
    assert report.skipped == ("quota",)
    assert counts(report.rules["key"]) == (2, 2, 1)
    empty = rules.validate(pl.DataFrame(SALES).clear())
    assert [counts(empty.rules[name]) for name in ("key", "size", "quota")] == [
        (0, 0, 0),
        (0, 1, 0),
        (1, 0, 0),
    ]
    assert counts(empty.warnings["typical"]) == (0, 0, 1)


def test_reports_of_parts_do_not_add_up():
    report = reqlang.loads(RULES).validate(SALES)
    with pytest.raises(reqlang.UnsupportedError, match="`key` is about the whole data set"):
        report.followed_by(report)


def test_nested_values_and_lets_across_rows():
    rules = reqlang.loads("""
        input order: {id: text, lines: seq of {amount: real, note: optional text}}
        let worth(o) = sum(l.amount for l in o.lines)
        let total = sum(worth(r.order) for r in rows)
        dataset rule key: unique(order.id)
        dataset rule share: worth(order) <= total / 2
        dataset rule longer: default(previous(len(order.lines)) <= len(order.lines), true)
        dataset rule first: worth(rows[0].order) == 3""")
    lines = [[{"amount": 1}, {"amount": 2, "note": "n"}], [], [{"amount": 9}]]
    rows = [{"order": {"id": i, "lines": own}} for i, own in zip("aba", lines, strict=True)]
    report = rules.validate(rows)
    assert [tally.failed for tally in report.rules.values()] == [2, 1, 1, 0]
    assert plain(rules.validate(pd.DataFrame([row]) for row in rows)) == plain(report)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rule r: len(rows) > 0", "can be read only by a `dataset` rule"),
        ("let n = len(rows)  warn r: n > 0", "write `dataset warn`"),
        ("assume r: unique(id)", "can be read only by a `dataset` rule"),
        ("repair ok weight len(rows)", "can be read only by a `dataset` rule"),
        ("dataset rule r: sum(r.amonut for r in rows) > 0", "`rows` has no column `amonut`"),
        ("input s: seq of int  dataset rule r: unique(s)", "where a single value is needed"),
        ("dataset rule r: forall r in rows: unique(r.id)", "`r.id` belongs to a loop"),
        ("dataset rule r: forall r in rows: default(previous(r.id) <= r.id, true)", "to a loop"),
        ("input s: seq of int  dataset rule r: forall i in s: previous(i) < i", "to a loop"),
        ("dataset rule r: sum(amount for r in rows where r.shop == shop) < 9", "and not `r`"),
        ("dataset rule r: len(distinct(shop for r in rows)) == 1", "write `r.` before"),
        ("dataset rule r: count(ok for r in rows) <= 1", "`ok` reads the current row"),
        ("dataset rule r tolerate 1: len(rows) > 0", "no rows to tolerate"),
        ("input t: table {k: int}  dataset rule r: len(rows[0].t) > 0", "each row has its own `t`"),
    ],
)
def test_errors(text, message):
    with pytest.raises(reqlang.RuleError, match=message):
        reqlang.loads(DECLARED + text)


def test_a_key_may_depend_on_a_loop():
    rules = reqlang.loads("""
        input s: seq[2] of int
        dataset rule each_place: forall i in indices(s): unique(s[i])
        dataset rule rising: forall i in indices(s): default(previous(s[i]) < s[i], true)""")
    rows = [{"s": s} for s in ([1, 2], [2, 3], [3, 3], [4, 5])]
    for data in rows, (pd.DataFrame([row]) for row in rows):
        report = rules.validate(data)
        assert report.passed.tolist() == [True, False, False, True]
        assert [counts(tally) for tally in report.rules.values()] == [(2, 2, 0), (3, 1, 0)]


def test_lint_takes_a_column_of_rows_as_read():
    rules = reqlang.loads("""
        type Order = {cost: real}
        input order: Order  input spare: int  output ok: bool
        dataset rule budget: sum(r.order.cost for r in rows where r.ok) <= 9""")
    assert [finding.message for finding in rules.lint()] == ["no rule reads the input `spare`"]


def test_the_files_own_words_win():
    for text in ("input rows: int  rule r: rows == 1", "input n: {rows, b}  rule r: n == rows"):
        report = reqlang.loads(f"input k: int  {text}  dataset rule key: unique(k)").validate(
            {"k": [1, 1], "rows": [1, 2], "n": ["rows", "b"]}
        )
        assert (report.rules["r"].failed, report.rules["key"].failed) == (1, 2)
    assert reqlang.loads("input k: int  let unique(a) = a > 0  rule r: unique(k)").check({"k": 1})


def test_they_can_be_left_out_and_a_pickle_remembers():
    for kept, names in ((True, 6), (False, 1)):
        rules = pickle.loads(pickle.dumps(reqlang.loads(RULES, dataset_rules=kept)))
        assert len(rules.validate(SALES).rules) == names


def test_check_and_the_analyses_leave_them_out(tmp_path):
    text = "input k, n: int  output y: bool  rule r: y == (n > 0)\n"
    rules = reqlang.loads(text + "dataset rule key: unique(k) and len(rows) > 9")
    assert rules.check({"k": 1, "n": 1}, True)
    assert rules.lint() == []
    diff = reqlang.loads(text).diff(rules)
    assert (diff.equivalent, diff.left_out) == (True, ("key",))
    assert "Data set rules are not compared: `key`." in str(diff)
    (path := tmp_path / "a.req").write_text(rules.program.source.text)
    exported = CliRunner().invoke(main, ["export", str(path), "--to", "smtlib"])
    assert "The data set rule key is left out." in exported.stdout


def test_files_standard_input_and_failures_agree(tmp_path):
    (rules := tmp_path / "sales.req").write_text(RULES)
    frame = pl.DataFrame(SALES)
    frame.write_csv(whole := tmp_path / "whole.csv")
    for at in range(5):
        frame[at].write_csv(tmp_path / f"part{at}.csv")

    def run(*words, given=None):
        out = tmp_path / "failures.csv"
        line = ["validate", rules, *words, "--json", "--failures", out]
        done = CliRunner().invoke(main, list(map(str, line)), input=given)
        assert done.exit_code == 1, done.output
        found = json.loads(done.stdout)["rules"]
        with out.open() as file:
            failures = [(row["id"], row["failed_reasons"]) for row in csv.DictReader(file)]
        return {name: (rule["failed"], rule["unknown"]) for name, rule in found.items()}, failures

    one = run(whole)
    assert one[1] == [
        ("a", "key"),
        ("c", "cap"),
        ("a", "small; key; cap"),
        ("", "key is unknown; rising"),
    ]
    assert run(*sorted(tmp_path.glob("part*"))) == one
    assert run("-", given=whole.read_bytes()) == one
    assert run(whole, "--no-dataset-rules") == ({"small": (1, 0)}, [("a", "small")])


def test_a_dask_frame_gives_the_same_report():
    rules, frame = reqlang.loads(RULES), pd.DataFrame(SALES)
    assert plain(rules.validate(dd.from_pandas(frame, npartitions=3))) == plain(
        rules.validate(frame)
    )


def test_long_parts_of_every_form_agree_with_pandas():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"é{n}" for n in rng.integers(0, 10**6, 30_000)],
            "shop": [f"s{n}" for n in rng.integers(0, 20_000, 30_000)],
            "amount": rng.integers(0, 30, 30_000) / 100,
        }
    )
    parts = [pl.from_pandas(frame[:9000]), frame[9000:9100], frame[9100:].astype(object)]
    report = reqlang.loads(RULES).validate(parts)
    cents = (frame.amount * 100).round().groupby(frame.shop).transform("sum")
    bad = frame.id.duplicated(keep=False) | (cents > 30) | (frame.amount.diff() < 0)
    assert report.passed.tolist() == (~bad).tolist()
    assert report.rules["key"].failed == frame.id.duplicated(keep=False).sum()


def test_keys_that_share_a_hash_or_hold_half_a_character():
    rules = reqlang.loads(
        "input n: int  input x: real  dataset rule n: unique(n)  dataset rule x: unique(x)"
    )
    report = rules.validate([{"n": n, "x": n} for n in (2**64, 0, 2**64 + 1, 2**65, 0)])
    assert [tally.failed for tally in report.rules.values()] == [2, 2]
    halves = reqlang.loads("input t: text  dataset rule key: unique(t)")
    assert halves.validate({"t": ["\ud800", "a", "\ud800"]}).passed.tolist() == [False, True, False]


def test_statistics_of_long_decimals_are_exact():
    doubles = np.random.default_rng(0).normal(size=1500) * np.repeat([1e-5, 1, 1e20], 500)
    doubles[7] = 0
    exact = [Fraction(repr(double)) for double in doubles.tolist()]
    mean, variance = statistics.mean(exact), statistics.variance(exact)
    rules = reqlang.loads(f"""input x: real
        dataset rule m: mean(r.x for r in rows) * {mean.denominator} == {mean.numerator}
        dataset rule v: variance(r.x for r in rows) * {variance.denominator} == {variance.numerator}
    """)
    assert rules.validate({"x": doubles}).ok
    assert rules.validate(pl.DataFrame({"x": part}) for part in np.split(doubles, 3)).ok


def test_memory_grows_with_the_keys_and_not_with_the_rows():
    rules = reqlang.loads("""input g, n: int
        dataset rule spread: variance(r.n for r in rows) > 0
        dataset rule cap: forall k in distinct(r.g for r in rows):
            sum(r.n for r in rows where r.g == k) > 0""")
    part = {"g": np.arange(20_000) % 50, "n": np.arange(20_000)}
    rules.validate([pl.DataFrame(part)])
    tracemalloc.start()
    try:
        report = rules.validate(pl.DataFrame(part) for _ in range(100))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (report.ok, report.rows) == (True, 2_000_000)
    assert peak < 8_000_000  # One of the columns would take twice that.


def test_comparing_every_pair_of_many_rows_is_refused(monkeypatch):
    monkeypatch.setattr("reqlang.validation.dataset_rules.passes.MAX_STEPS", 10**6)
    rules = reqlang.loads("input n: int  dataset rule rank: count(r.n < n for r in rows) == n")
    assert rules.validate({"n": np.arange(300)}).ok
    with pytest.raises(reqlang.UnsupportedError, match=r"`rank` takes more than .* steps"):
        rules.validate({"n": np.arange(5000)})
