import csv
import io
import json
from pathlib import Path

import polars as pl
import pytest

GRADES = """
input n: int in 0..
output grade: {low, mid, high}
rule top: grade == high implies n > 10
rule `not 13`: n != 13
"""


def added(text, output="grade"):
    names = [f"verified_{name}" for name in (output, "status", "rules")]
    return [tuple(row[name] for name in names) for row in csv.DictReader(io.StringIO(text))]


@pytest.fixture
def verify(run):
    def verify(data, options="", *, status, rules=GRADES):
        Path("rules.req").write_text(rules)
        Path("data.csv").write_text(data)
        return run(f"verify rules.req data.csv {options}", status=status)

    return verify


@pytest.mark.parametrize("engine", ["auto", "enumerate", "diagram", "sat", "z3"])
@pytest.mark.parametrize(
    ("options", "repairs"),
    [
        ("--probs p_", ["review", "deny", "deny"]),
        ("--scores p_", ["review", "deny", "deny"]),
        ("--probs p_ --strategy minimum", ["deny"] * 3),
        ("", ["deny"] * 3),
    ],
)
def test_the_loans_are_repaired(run, options, repairs, engine):
    done = run(f"verify loan.req loans.csv {options} --engine {engine}", status=0)
    rows = added(done.stdout, "decision")
    assert [y for y, status, _ in rows if status == "repaired"] == repairs
    assert [broken for _, _, broken in rows if broken] == [
        "affordable",
        "poor_history",
        "affordable",
    ]
    assert "5 kept, 3 repaired, 0 rejected" in done.stderr


def test_cells_come_out_as_they_came(verify):
    data = 'id,n,note,grade\n007,3.0,"a,""b""\nc",mid\n1e3,+4,,high\n'
    written = csv.reader(io.StringIO(verify(data, status=0).stdout))
    assert [row[:-3] for row in written] == list(csv.reader(io.StringIO(data)))


def test_a_rejected_row_never_holds_the_unverified_answer(verify):
    data = "n,grade\n20,high\n13,mid\n-1,mid\n5,hihg\n5,\n5,high\n"
    done = verify(data, "-o out.csv --json", status=1)
    assert added(Path("out.csv").read_text()) == [
        ("high", "kept", ""),
        ("", "rejected", "`not 13`"),
        *[("", "rejected", "")] * 3,
        ("low", "repaired", "top"),
    ]
    summary = json.loads(done.stdout)
    assert summary.items() >= {"rows": 6, "kept": 1, "repaired": 1, "rejected": 4}.items()
    assert summary["reasons"] == {"infeasible": 1, "invalid_input": 1, "invalid_output": 2}
    assert 1 + 3 + 2 <= summary["queries"] <= summary["bound"] == 1 + 3 + 3

    text = verify(data, status=1).stderr
    for line, cause in [(3, "not 13"), (4, "got -1"), (5, "did you mean")]:
        assert cause in text.partition(f"data.csv, line {line}: ")[2].partition("data.csv")[0]


@pytest.mark.parametrize(
    ("kind", "labels", "dtype"),
    [
        ("bool", [False, True], pl.Boolean),
        ("int in 4..5", [4, 5], pl.Int64),
        ("{7, 2}", [7, 2], pl.Int64),
    ],
)
def test_each_kind_of_label_keeps_its_type_in_parquet(verify, kind, labels, dtype):
    first, second = (str(label).lower() for label in labels)
    rules = f"input n: int  output y: {kind}  rule r: n > 1 or n == 1 and y == {first}"
    verify(
        f"n,s{second},s{first}\n2,1,0\n1,1,0\n0,1,0\n",
        "--scores s -o o.parquet",
        rules=rules,
        status=1,
    )
    column = pl.read_parquet("o.parquet")["verified_y"]
    assert (column.to_list(), column.dtype) == ([*labels[::-1], None], dtype)


def test_one_probability_serves_a_bool(verify):
    done = verify("p_true\n0.4\n0.6\n", "--probs p_", rules="output y: bool", status=0)
    assert [y for y, _, _ in added(done.stdout, "y")] == ["false", "true"]


def test_a_score_may_be_the_log_of_zero(verify):
    done = verify("n,slow,smid,shigh\n1,-inf,-9,inf\n", "--scores s", status=0)
    assert added(done.stdout) == [("mid", "repaired", "top")]


@pytest.mark.parametrize(
    ("flag", "cell"),
    [("scores", "x"), ("scores", ""), ("scores", "nan"), ("probs", "1.5"), ("probs", "inf")],
)
def test_a_bad_score_names_its_file_line_and_column(verify, flag, cell):
    data = f"n,p_low,p_mid,p_high\n1,0,0,1\n1,0,{cell},1\n"
    done = verify(data, f"--{flag} p_ -o out.csv", status=2)
    assert "data.csv, line 3, column `p_mid`" in done.stderr
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("data", "options", "complaint"),
    [
        ("n,grade,verified_grade\n1,low,x\n", "", "`verified_grade`"),
        ("n,grade,verified_rules\n1,low,x\n", "", "`verified_rules`"),
        ("n,p_low,p_high\n1,0,1\n", "--probs p_", "`p_mid`"),
        ("n,p_low,p_mid,p_high\n1,0,0,1\n", "", "--probs"),
        ("n,p_low,p_mid,p_high\n1,0,0,1\n", "--probs p_ --scores p_", "not both"),
    ],
)
def test_what_cannot_be_verified_is_refused(verify, data, options, complaint):
    done = verify(data, options, status=2)
    assert complaint in done.stderr
    assert not done.stdout


def test_rules_with_no_output_have_nothing_to_verify(verify):
    assert "reqlang validate" in verify("n\n1\n", rules="input n: int", status=2).stderr


def test_an_output_named_status_does_not_lose_its_column(verify):
    done = verify("status\nshut\n", rules="output status: {open, shut}", status=0)
    assert added(done.stdout, "output_status") == [("shut", "kept", "")]


@pytest.mark.parametrize("options", ["", "-o -"])
def test_a_file_with_no_rows_keeps_its_header(verify, options):
    done = verify("n,grade\n", options, status=0)
    assert done.stdout == "n,grade,verified_grade,verified_status,verified_rules\n"
    assert "0 rows" in done.stderr


def test_labels_too_large_for_int64_stay_exact(verify):
    done = verify("y\n1\n", rules=f"output y: int in {10**50}..{10**50 + 2}", status=0)
    assert added(done.stdout, "y") == [(str(10**50), "repaired", "")]


def test_mark_optimal_adds_a_column_that_is_empty_for_a_rejected_row(verify):
    verify("n,grade\n20,high\n5,high\n13,low\n", "--mark-optimal -o out.csv", status=1)
    assert pl.read_csv("out.csv")["verified_optimal"].to_list() == [True, True, None]


@pytest.mark.parametrize(
    ("options", "totals", "parts"),
    [("", ["3.5", "3.0", "4.0"], "[3, 1]"), ("--erase", ["", "3.0", ""], "[null, 1]")],
)
def test_a_repair_statement_adds_what_changed(verify, options, totals, parts):
    rules = """
        output net, total: decimal(2)  output parts: seq of int
        rule sum: total == net + 1  rule first: parts[0] >= 3  repair total, parts
    """
    data = 'net,total,parts\n2.5,9,"[1,1]"\n2,3,[4]\n3,,[4]\n'
    rows = list(csv.DictReader(io.StringIO(verify(data, options, status=0, rules=rules).stdout)))
    assert [row["verified_changed"] for row in rows] == ["total;parts[0]", "", "total"]
    assert [row["verified_total"] for row in rows] == totals
    assert json.loads(rows[0]["verified_parts"]) == json.loads(parts)


def test_scores_may_cover_only_some_outputs(verify):
    rules = "output pay: bool  output sum: real  rule r: if pay then 1 <= sum <= 5 else sum == 0"
    data = "p_pay,sum\n0.9,7.5\n0.2,3\n0.8,2\n"
    rows = csv.DictReader(io.StringIO(verify(data, "--probs p_", status=0, rules=rules).stdout))
    found = [(row["verified_pay"], row["verified_sum"], row["verified_status"]) for row in rows]
    assert found == [
        ("true", "5.0", "repaired"),
        ("false", "0.0", "repaired"),
        ("true", "2.0", "kept"),
    ]
