import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import reqlang
from reqlang.cli.commands import main

START = "input a: optional int  input t: text  output y: int in 0..9  "


def diff(old, new, start=START, **options):
    return reqlang.loads(start + old).diff(reqlang.loads(start + new), **options)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(old, new, *flags):
        Path("old.req").write_text(START + old)
        Path("new.req").write_text(START + new)
        return CliRunner().invoke(main, ["diff", "old.req", "new.req", *flags])

    return run


def policy(cap=500, age=18, last="rule gone: n0 != 7"):
    lines = [f"input n{i}: int in 0..  rule r{i}: n{i} > {i} implies pay < 400" for i in range(36)]
    lines += ["input age: int  output pay: int in 0..", f"let adult = age >= {age}", last]
    lines += [f"rule cap: pay <= {cap}  rule hides: pay <= 450  rule grown: pay == 0 or adult"]
    return "\n".join(lines)


def test_four_edits_of_forty_rules_are_all_named():
    found = diff(policy(), policy(900, 21, "rule fresh: n1 != 3"), start="")
    assert found.rules == {
        "cap": "looser",
        "grown": "stricter",
        "gone": "removed",
        "fresh": "added",
    }
    assert found.to_dict()["rules"] == found.rules
    assert "rule `cap`: looser\n    no longer fails for pay = 600\n      reqlang check" in str(
        found
    )
    assert "now fails for age = 20, pay = 1\n" in str(found)


def test_unchanged_rules_cost_no_solver_call():
    def calls(count, edit):
        shared = START + "".join(f"rule r{i}: a != {i + 100}\n" for i in range(count))
        old = reqlang.loads(shared + "warn w: y < 5")
        assert len(old.diff(reqlang.loads(f"{shared} warn w: y < {5 + edit}")).rules) == edit
        return old.queries.solver

    assert calls(1000, 0) == 0
    assert calls(1000, 1) == calls(1, 1) > 0


def test_a_changed_table_shows_in_the_rules_that_read_it():
    text = """table caps {tier: text, most: int, least: int}  input c: row of caps  output y: int
        rule high: y <= c.most  rule low: y >= c.least"""
    old, new = (
        reqlang.loads(text, tables={"caps": {"tier": ["a", "b"], "most": most, "least": [0, 1]}})
        for most in ([5, 9], [6, 8])
    )
    assert (old.diff(new).rules, old.diff(new).other_changes) == ({"high": "both"}, ())


@pytest.mark.parametrize(
    ("old", "new", "rules", "said"),
    [
        ("assume s: a > 0", "assume s: a > 1", {"s": "stricter"}, "assumption `s`: stricter"),
        ("warn w: y < 5", "warn w: y < 6", {"w": "looser"}, "is no longer raised for y = 5"),
        ("rule r: y < 5", "warn r: y < 5", {"r": "looser"}, "was a rule, and is now a warning"),
        ("assume r: a > 0", "rule r: a > 0", {"r": "stricter"}, "now fails for a = missing"),
        ("rule r: y < 5", "rule s: y < 5", {"r": "removed", "s": "added"}, "`r` is now called `s`"),
        ("rule r: y < 5", "rule r: 2 * y < 9", {}, "`r` is written differently"),
        ("", "rule r: y < 50", {"r": "added"}, "added, and always true"),
        ('rule r "a": y < 5', 'rule r "b": y < 5', {}, "the message of `r` changed"),
        ("rule r: y < 5", "rule r tolerate 2%: y < 5", {}, "tolerates 2% of the rows, and not 0"),
        ("input b: int", "input b: optional int", {}, "to `input optional int`"),
        ("input b: {c: int}", "input b: {c: int in 0..}", {}, "the declaration of `b` changed"),
        ("", "input b: optional int", {}, "the input `b` was added"),
        ("repair y by absolute", "repair y by squared", {}, "the `repair` of `y` changed"),
        ("", "dataset rule u: unique(a)", {"u": "added"}, "data set rule `u`: added"),
        ("dataset rule u: unique(a)", "dataset rule u: unique(t)", {"u": "undecided"}, "its form"),
    ],
)
def test_no_edit_passes_in_silence(old, new, rules, said):
    found = diff(old, new)
    assert found.rules == rules
    assert said in str(found)


@pytest.mark.parametrize(
    "text",
    [
        'rule r: matches(t, "a+") and contains_word(t, "b")  dataset rule u: unique(a, lower(t))',
        "input s: timestamp  input b: {c: seq of {d: int}}  rule r: hour(s) < 9 and year(s) > 1",
        "dataset rule m: sum(r.y for r in rows) < 9  repair y by absolute",
    ],
)
def test_a_file_does_not_differ_from_itself(text):
    found = diff(text, text)
    assert (found.ok, found.rules, found.other_changes) == (True, {}, ())


def test_a_hard_rule_is_undecided_and_the_others_are_still_judged():
    start = "input a, b, c: int in 1..  rule hard: "
    old, new = "a ** 3 + b ** 3 == c ** 3  warn w: a > 1", "false  warn w: a > 2"
    assert diff(old, new, start, timeout=1.5).rules == {"hard": "undecided", "w": "stricter"}


def test_a_witness_meets_the_assumptions_where_it_can():
    (change,) = diff("assume s: a > 50", "assume s: a > 50  rule r: y < 5").rule_changes
    assert change.only_old.values["a"] > 50
    assert change.only_old.key_values == ("y = 5",)


@pytest.mark.parametrize(
    ("old", "new", "statuses"),
    [
        ("rule r: y < 5", "rule s: y < 5  warn w: y < 2", [0, 0, 0]),
        ("rule r: y < 5", "rule r: y < 4", [1, 0, 1]),
        ("rule r: y < 5", "rule r: y < 6", [1, 1, 0]),
        ("rule r: y < 5", "rule r: y > 2", [1, 1, 1]),
        ("input s: seq of real", "input s: seq of real  rule r: euclidean(s, s) < 1", [1, 1, 1]),
        ("rule r: y < 5", "rule r tolerate 1: y < 5", [1, 1, 0]),
        ("rule r: y < 5", "rule r tolerate 1: y < 4", [1, 1, 1]),
        ("rule r tolerate 0: y < 5", "rule r: y < 5", [1, 1, 0]),
        ("rule r: y < 5", "rule r tolerate 0%: y < 5", [1, 0, 1]),
        ("rule r tolerate 1%: y < 5", "rule r tolerate 1: y < 5", [1, 1, 1]),
        ("", "dataset rule u: unique(a)", [1, 0, 1]),
        ("dataset rule u: unique(a)", "dataset rule u: unique(t)", [1, 1, 1]),
    ],
)
def test_allow(run, old, new, statuses):
    flags = [], ["--allow", "stricter"], ["--allow", "looser"]
    assert [run(old, new, *each).exit_code for each in flags] == statuses


def test_rows_are_counted_by_rule(run):
    Path("d.csv").write_text("a,t,y\n" + "".join(f"{y},x,{y}\n" for y in range(10)) + "bad,x,0\n")
    old = "rule cap: y < 6  rule hides: y < 5  warn w: y != 0"
    new = "rule cap: y < 9  rule hides: y < 5  rule odd: a > 1"
    done = run(old, new, "--data", "d.csv", "--json", "--allow", "stricter")
    assert done.exit_code == 0
    assert json.loads(done.stdout)["data"]["rules"] == {
        "cap": {"only_old": 0, "only_new": 3},
        "odd": {"only_old": 2, "only_new": 0},
        "w": {"only_old": 0, "only_new": 1},
    }
    assert "`odd` alone now fails on 2 (d.csv, line 2;" in run(old, new, "--data", "d.csv").stdout


def test_a_witness_leads_with_the_values_that_decide():
    rules = reqlang.loads(
        """input a, b, c, spare: int in 0..9  output ok: bool
        rule first: ok implies (a < 5 and b + c < 50)  rule second: ok or spare > 50 - a"""
    )
    assert rules.prove("a < 7 and b + c >= 0").holds
    assert rules.prove("a < 3 and b + c >= 0").key_values == ("a = 3",)
    assert rules.prove("(if ok then b else c) < 3").key_values == ("b = 3", "ok = true")
    assert "\n  for a = 3\n  reqlang check" in str(rules.prove("a < 3"))
    rules = reqlang.loads(
        """input a, b, c: int in 0..9  input d: optional int  output ok: bool
        rule first: ok implies (a < 5 and b + c < 50)  rule second: ok  rule third: d < 9 or ok"""
    )
    assert {f.kind: f.key_values for f in rules.lint() if f.witness} == {
        "gap": ("a = 5",),
        "unknown": ("d = missing", "ok = false"),
    }
