import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ADULT = "input age: int  output ok: bool  rule adult: ok implies age >= 18"


def test_the_status_of_prove(run):
    assert run("prove loan.req", "-age < 0", status=0).stdout.startswith("Proved")
    assert json.loads(run("prove loan.req --json", "age < 70", status=1).stdout)["holds"] is False
    assert run("prove loan.req", "3 * debt != 1", status=1).stdout.startswith("Undecided")
    assert "<claim>:1:1" in run("prove loan.req", "agee < 70", status=2).stderr


@pytest.mark.parametrize(
    "rules",
    [
        'input t: text  rule r: t == ""',
        """input `-a b`: text  rule r: `-a b` == "it's $HOME\\n\\u001b" """,
        "input s: set of text  input q: seq of date  input r: real  input m: optional bool "
        """rule r: "é'" in s and len(q) == 2 and r == 1e-30 and m is missing""",
        "table t {k: int}  output o: row of t",
    ],
)
def test_the_command_of_a_counterexample_runs_in_a_shell(run, rules):
    Path("r.req").write_text(rules, encoding="utf-8")
    Path("t.csv").write_text("k\n5\n")
    flags = ["--table", "t=t.csv"] * rules.startswith("table")
    line = run("prove r.req false", *flags, status=1).stdout.splitlines()[-1]
    command = f"{shlex.quote(sys.executable)} -m {line.strip()}"
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert done.stdout == "feasible\n", done.stderr


def test_diff_prints_a_command_that_the_other_file_fails(run):
    Path("old.req").write_text(ADULT)
    Path("new.req").write_text(ADULT.replace("18", "21"))
    assert run("diff old.req old.req", status=0).stdout.startswith("Equivalent")
    text = run("diff old.req new.req", status=1).stdout
    assert text.startswith("Stricter")
    assert "reqlang check new.req age=20 ok=true" in text
    assert "rule `adult`" in text


def test_diff_counts_the_rows_that_change(run):
    Path("old.req").write_text(ADULT.replace("int", "int in 0..99"))
    Path("new.req").write_text(ADULT.replace("18", "21"))
    ages = [age % 110 for age in range(1000)]
    Path("d.txt").write_text("years|ok\n" + "".join(f"{age}|true\n" for age in ages))
    line = "diff old.req new.req --data d.txt --separator | --column age=years"
    found = json.loads(run(line, "--json", status=1).stdout)
    lost, gained = sum(18 <= age < 21 for age in ages), sum(age > 99 for age in ages)
    assert found["relation"] == "both"
    assert [found["data"][key] for key in ("rows", "only_old", "only_new")] == [1000, lost, gained]
    assert f"passed, and now fail: {lost} (" in run(line, status=1).stdout
    assert "`age`" in run("diff old.req new.req --data d.txt --separator |", status=2).stderr
    assert "need --data" in run("diff old.req new.req --separator |", status=2).stderr


def test_each_file_gets_the_tables_that_it_declares(run):
    Path("old.req").write_text("output o: {1, 2}")
    Path("new.req").write_text("table t {k: int}  output o: row of t")
    Path("t.csv").write_text("k\n2\n")
    text = run("diff old.req new.req --table t=t.csv", status=1).stdout
    assert "reqlang check new.req o=1 --table t=t.csv" in text
    assert "`u`" in run("diff old.req new.req --table u=t.csv", status=2).stderr


def test_counts_add_up_over_pieces_and_files(run, monkeypatch):
    monkeypatch.setattr("reqlang.io.dataset.BLOCK_SIZE", 512)
    Path("old.req").write_text(ADULT)
    Path("new.req").write_text(ADULT.replace("int", "real").replace("18", "17.5"))
    Path("d.csv").write_text("age,ok\n" + "17.75,true\n30,true\n5,true\n" * 300)
    Path("e.csv").write_text("age,ok\n20.5,true\n")
    found = json.loads(
        run("diff old.req new.req --data d.csv --data e.csv --json", status=1).stdout
    )
    assert [found["data"][key] for key in ("rows", "only_old", "only_new")] == [901, 0, 301]
