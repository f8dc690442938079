import json
from pathlib import Path

import pytest

APPLICANT = "check loan.req age=41 income=30000 debt=15000 history=good"


def test_a_case_is_explained(run):
    assert run(f"{APPLICANT} decision=review", status=0).stdout == "feasible\n"
    text = run(f"{APPLICANT} decision=approve", status=1).stdout
    assert "affordable" in text
    assert "15000" in text


def test_json_tells_unknown_from_false(run):
    line = "check loan.req age=41 income=0 debt=0 history=poor guarantor= decision=approve --json"
    assert json.loads(run(line, status=1).stdout) == {
        "ok": False,
        "violated": ["affordable", "poor_history"],
        "unknown": ["affordable"],
        "invalid": {},
        "warnings": [],
    }


def test_with_no_output_the_feasible_ones_are_listed(run):
    assert (
        run(APPLICANT, status=0).stdout
        == "2 feasible outputs:\n  decision = deny\n  decision = review\n"
    )
    answer = json.loads(run(f"{APPLICANT} --json", status=0).stdout)
    assert (answer["ok"], answer["feasible"], answer["complete"]) == (
        True,
        ["deny", "review"],
        True,
    )


def test_a_long_list_is_cut_and_an_empty_one_explained(run):
    Path("r.req").write_text(
        "input n: int  output y: int in 0..1000000000 "
        "rule above: y > n  rule idle: y != 3  rule below: y < 5000"
    )
    answer = json.loads(run("check r.req n=70 --json", status=0).stdout)
    assert (answer["feasible"], answer["complete"]) == (list(range(71, 171)), False)
    answer = json.loads(run("check r.req n=5000 --json", status=1).stdout)
    assert (answer["feasible"], answer["conflict"]) == ([], ["above", "below"])
    assert "above, below" in run("check r.req n=5000", status=1).stdout.replace("`", "")


def test_values_are_read_by_declared_type(run):
    Path("r.req").write_text(
        "input `a=b`, zip: text  input n: int  input x: real  input day: date  input on: bool "
        "input tags: set of text  input steps: seq of int "
        'rule r: `a=b` == "c=d" and zip == "007" and n == 3 and x + 0.2 == 0.3 and on '
        'and day == 2024-03-01 and "t" in tags and sum(steps) == 3'
    )
    line = 'check r.req a=b=c=d zip=007 n=3.0 x=0.1 day=2024-03-01 on=true tags=["t"] steps=[1,2]'
    assert run(line, status=0).stdout == "feasible\n"
    assert "not feasible" in run(line.replace("007", "7"), status=1).stdout
    assert "JSON list" in run(line.replace("[1,2]", "1,2"), status=1).stdout


@pytest.mark.parametrize("output", ["", "decision=deny"])
@pytest.mark.parametrize(
    ("pairs", "name", "cause"),
    [
        ("age=200 history=good", "age", "18..120, got 200"),
        ("age=41 history=god", "history", 'did you mean "good"'),
        ("age=41 history=good guarantor=perhaps", "guarantor", "perhaps"),
        ("history=good", "age", "missing"),
    ],
)
def test_a_bad_value_is_a_finding(run, pairs, name, cause, output):
    line = f"check loan.req income=9 debt=1 {pairs} {output}"
    assert cause in run(line, status=1).stdout
    answer = json.loads(run(f"{line} --json", status=1).stdout)
    assert list(answer["invalid"]) == [name]
    assert cause in answer["invalid"][name]


@pytest.mark.parametrize(
    ("pair", "complaint"),
    [("decison=deny", "did you mean `decision`"), ("age=5", "twice"), ("deny", "NAME=VALUE")],
)
def test_a_bad_argument_is_an_error(run, pair, complaint):
    assert complaint in run(f"{APPLICANT} {pair}", status=2).stderr


def test_several_outputs_are_listed_by_name(run):
    Path("r.req").write_text("output s: set of {b, a}  output on: bool  rule r: on and b in s")
    assert json.loads(run("check r.req --json", status=0).stdout)["feasible"] == [
        {"s": ["b"], "on": True},
        {"s": ["b", "a"], "on": True},
    ]
    assert "s = {b, a}, on = true" in run("check r.req", status=0).stdout


@pytest.mark.parametrize("kind", ["text", "seq of bool", "real in 0..1"])
def test_outputs_that_cannot_be_listed_must_be_given(run, kind):
    Path("r.req").write_text(f"output y: {kind}")
    assert "with y=VALUE" in run("check r.req", status=2).stderr


def test_sequences_are_listed_for_a_length(run):
    Path("r.req").write_text(
        "output y: seq of {O, B, I} "
        "rule inside: forall i in indices(y): y[i] == I implies y[i - 1] in {B, I}"
    )
    listed = json.loads(run("check r.req --length 2 --json", status=0).stdout)["feasible"]
    assert list(map("".join, listed)) == ["OO", "OB", "BO", "BB", "BI"]
    assert "y = [B, I]" in run("check r.req --length 2", status=0).stdout
    assert json.loads(run("check r.req --length 0 --json", status=0).stdout)["feasible"] == [[]]
    assert "--length" in run("check r.req", status=2).stderr
    assert "inside" in run('check r.req y=["O","I"]', status=1).stdout
    assert "--length" in run('check r.req y=["O"] --length 1', status=2).stderr


def test_a_length_with_nothing_feasible_names_the_conflict(run):
    Path("r.req").write_text("output y: seq of bool  rule many: count(b for b in y) >= 3")
    assert json.loads(run("check r.req --length 2 --json", status=1).stdout)["conflict"] == ["many"]


def test_sets_and_numbers_are_checked(run):
    Path("r.req").write_text(
        "output s: set of {a, b}  output p: real  rule r: a in s implies p + 0.2 == 0.3"
    )
    run('check r.req s=["a"] p=0.1', status=0)
    run("check r.req s=[] p=7", status=0)
    assert "`r`" in run('check r.req s=["a"] p=0.10000000000000002', status=1).stdout
