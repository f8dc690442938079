import json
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
