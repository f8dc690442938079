import contextlib
import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest


def test_findings_exit_1_and_name_their_lines(run):
    done = run("validate loan.req loans.csv", status=1)
    assert "3 of 8 rows" in done.stdout
    assert "loans.csv, line 3: debt = 15000, income = 30000, decision = approve" in done.stdout
    assert not done.stderr


def test_json_over_csv_and_parquet_together(run):
    pl.read_csv("loans.csv").write_parquet("loans.parquet")
    report = json.loads(run("validate loan.req loans.csv loans.parquet --json", status=1).stdout)
    assert (report["rows"], report["ok"], report["invalid"]) == (16, False, {})
    assert (
        report["rules"]["affordable"].items() >= {"passed": 12, "failed": 4, "unknown": 0}.items()
    )


@pytest.mark.parametrize(
    ("rows", "status", "says"), [(1, 0, "OK: 1 row passed"), (0, 1, "no rows")]
)
def test_clean_data_passes_and_no_data_does_not(run, rows, status, says):
    pl.read_csv("loans.csv").head(rows).write_csv("few.csv")
    assert says in run("validate loan.req few.csv", status=status).stdout


def test_html_is_written_beside_the_report(run):
    assert "affordable" in run("validate loan.req loans.csv --html out.html", status=1).stdout
    assert "loans.csv, line 3" in Path("out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("target", ["shop.req", "orders.csv", "items.csv", "towns.csv"])
def test_tables_are_read_and_no_input_is_overwritten(run, target):
    Path("shop.req").write_text(
        'table items {id: text, price: int}  table towns from "towns.csv" {name: text} '
        "input town: row of towns  output item: row of items  rule cheap: item.price < 5"
    )
    Path("items.csv").write_text("id,price\n007,3\n008,9\n")
    Path("towns.csv").write_text("name\nBern\n")
    Path("orders.csv").write_text("town,item\nBern,007\nBern,008\n")
    before = Path(target).read_bytes()
    arguments = "shop.req orders.csv --table items=items.csv"
    assert "1 of 2 rows" in run(f"validate {arguments}", status=1).stdout
    assert target in run(f"validate {arguments} --html {target}", status=2).stderr
    assert target in run(f"verify {arguments} -o {target}", status=2).stderr
    assert Path(target).read_bytes() == before


SMALL = "input n: optional int  input m: int  rule low: n < 5  rule odd: m % 2 == 1"


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture
def small():
    Path("small.req").write_text(SMALL)


def test_failures_are_the_failing_rows_as_they_came(run, small):
    Path("d.csv").write_text('id,n,m\n007,1,1\n008, 9,2\n\n"a,b",,3\n010,1,x\n011,2,3\n')
    run("validate small.req d.csv --failures bad.csv", status=1)
    expected = [
        ["id", "n", "m", "failed_file", "failed_line", "failed_reasons"],
        ["008", " 9", "2", "d.csv", "3", "low; odd"],
        ["a,b", "", "3", "d.csv", "5", "low is unknown"],
        ["010", "1", "x", "d.csv", "6", "invalid m; odd is unknown"],
    ]
    assert rows_of("bad.csv") == expected

    printed = run("validate small.req d.csv --failures -", status=1)
    assert (printed.stdout, "3 of 5 rows" in printed.stderr) == (Path("bad.csv").read_text(), True)
    run("validate small.req d.csv --failures bad.parquet", status=1)
    assert pl.read_parquet("bad.parquet")["id"].to_list() == ["008", "a,b", "010"]
    run("validate small.req bad.csv --failures again.csv", status=1)
    assert [row[:6] for row in rows_of("again.csv")] == expected


def test_failures_of_clean_data_are_a_header(run, small):
    Path("d.csv").write_text("n,m\n1,1\n")
    run("validate small.req d.csv --failures bad.csv", status=0)
    assert rows_of("bad.csv") == [["n", "m", "failed_file", "failed_line", "failed_reasons"]]


@pytest.mark.parametrize("target", ["bad.csv", "bad.parquet"])
def test_failures_keep_every_column_of_files_that_differ(run, small, target):
    Path("a.csv").write_text("n,m,note\n7,1,first\n")
    pl.DataFrame({"m": [2], "town": ["Bern"], "n": [1]}).write_parquet("b.parquet")
    run(f"validate small.req a.csv b.parquet --failures {target}", status=1)
    read = pl.read_csv if target.endswith("csv") else pl.read_parquet
    columns = read(target).select("n", "m", "note", "town", "failed_file").cast(pl.String)
    assert columns.rows() == [
        ("7", "1", "first", None, "a.csv"),
        ("1", "2", None, "Bern", "b.parquet"),
    ]
    assert not list(Path().glob(".reqlang*"))


def test_spreadsheet_guards_formulas_and_leaves_numbers(run, small):
    formulas = ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =1", "\t1", "-2-3"]
    harmless = ["-5", "-1.5e3", "-1,5", "a=b", "5"]
    cells = formulas + harmless
    pl.DataFrame({"n": 9, "m": 1, "=h": cells}).write_csv("d.csv")
    run("validate small.req d.csv --failures plain.csv", status=1)
    run("validate small.req d.csv --failures safe.csv --spreadsheet", status=1)
    assert [row[2] for row in rows_of("plain.csv")] == ["=h", *cells]
    guarded = ["'" + cell for cell in ["=h", *formulas]]
    assert [row[2] for row in rows_of("safe.csv")] == guarded + harmless


@pytest.mark.parametrize(
    ("limit", "allowed"),
    [("29", 29), ("28", 28), ("0", 0), ("29%", 29), ("0.29", 29), ("28.9%", 28), ("100%", 100)],
)
def test_max_failed_decides_the_status(run, small, limit, allowed):
    Path("d.csv").write_text("n,m\n" + "9,1\n" * 29 + "1,1\n" * 71)
    met, line = allowed >= 29, f"validate small.req d.csv --max-failed {limit}"
    headline = run(line, status=int(not met)).stdout.splitlines()[0]
    assert headline.startswith("OK: 29 of 100" if met else "FAILED: 29 of 100")
    assert f"the {allowed} that --max-failed {limit} allows" in headline
    report = json.loads(run(line, "--json", status=int(not met)).stdout)
    assert report["max_failed"].pop("let_through") == ["low"] * met
    assert report["max_failed"] == {"limit": limit, "allowed": allowed, "met": met}


def test_no_limit_lets_no_rows_pass(run, small):
    Path("d.csv").write_text("n,m\n")
    assert "no rows" in run("validate small.req d.csv --max-failed 100%", status=1).stdout


@pytest.mark.parametrize(
    ("options", "says"),
    [
        *((f"--max-failed={bad}", "such as 1%") for bad in ["-1", "1.0", "2.5", "101%", "nan", ""]),
        ("--spreadsheet", "--failures"),
        ("--failures out --html out", "same file"),
        ("--failures loans.csv", "also an input"),
        ("--failures out.xlsx", "cannot write .xlsx"),
        ("--failures out --html nowhere/out.html", "folder does not exist"),
    ],
)
def test_bad_options_are_refused_and_write_nothing(run, options, says):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert says in run(f"validate loan.req loans.csv {options}", status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_run_that_breaks_off_leaves_the_old_failures(run, small):
    Path("a.csv").write_text("n,m\n9,1\n")
    Path("b.csv").write_text("n,m\n9,1\n1,2,3\n")
    Path("bad.csv").write_text("old")
    assert "line 3" in run("validate small.req a.csv b.csv --failures bad.csv", status=2).stderr
    assert Path("bad.csv").read_text() == "old"
    assert not list(Path().glob(".reqlang*"))


def test_standard_input_and_what_was_assumed(small):
    command = [sys.executable, "-m", "reqlang", "validate", "small.req", "-"]
    done = subprocess.run(command, input="n;m\n1;1\nNA;1\n", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert "line 3: unknown, with n = missing" in done.stdout
    assert "NA" in done.stdout.partition("Assumed in reading")[2]


def test_a_date_column_with_a_value_a_bad_cell_and_a_gap(run):
    Path("days.req").write_text("input day: optional date  rule given: day is not missing")
    Path("d.csv").write_text("id,day\n1,2020-03-01\n2,2020-13-45\n3,\n")
    report = json.loads(run("validate days.req d.csv --json", status=1).stdout)
    assert report["invalid"] == {"day": 1}
    assert (report["rules"]["given"]["passed"], report["rules"]["given"]["failed"]) == (1, 2)


def write_large(rows=600_000):
    n = pl.int_range(rows, eager=True)
    pl.DataFrame({"n": n, "m": 1, "note": "x" * 30}).write_csv("large.csv")


def test_a_large_file_where_nearly_all_rows_fail(run, small):
    write_large()
    done = run("validate small.req large.csv --json --failures bad.parquet", status=1)
    low = json.loads(done.stdout)["rules"]["low"]
    assert (low["passed"], low["failed"], len(low["examples"])) == (5, 599_995, 3)
    failures = pl.read_parquet("bad.parquet")
    assert failures["failed_line"].to_list() == list(range(7, 600_002))
    assert (failures["n"].cast(pl.Int64) + 2 == failures["failed_line"]).all()
    assert not done.stderr


def test_a_terminal_gets_a_progress_bar(small):
    pty = pytest.importorskip("pty")
    write_large()
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "reqlang", "validate", "small.req", "large.csv", "--json"]
    environment = {"TERM": "xterm", "PATH": os.environ["PATH"]}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as job:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # How a terminal says that it has closed.
            while more := os.read(screen, 4096):
                shown += more
        assert json.load(job.stdout)["rows"] == 600_000
    os.close(screen)
    assert b"Validating" in shown
    assert b"100%" in shown


def test_reasons_are_right_for_many_rules_and_rows(run):
    steps = range(2, 72)
    Path("many.req").write_text(
        "input n: int\n" + "".join(f"rule r{k}: n % {k} > 0\n" for k in steps)
    )
    pl.DataFrame({"n": range(300_000)}).write_parquet("d.parquet")
    run("validate many.req d.parquet --failures bad.parquet", status=1)
    for n, reasons in pl.read_parquet("bad.parquet")["n", "failed_reasons"][::97].rows():
        assert reasons == "; ".join(f"r{k}" for k in steps if n % k == 0)


@pytest.mark.parametrize(
    "start", ["validate loans.csv", "validate .", "verify loans.csv", "cost loans.csv"]
)
def test_data_before_the_rules_is_noticed(run, start):
    assert 'put "loan.req" before the data' in run(start, "loan.req", status=2).stderr
