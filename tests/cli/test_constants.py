import datetime
import json
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import reqlang
import reqlang.dask
from reqlang import DataError
from reqlang.cli import main

CAPPED = "input cap: int  input n: int  output y: {0..9}  rule under: n + y <= cap"
ROWS = {"n": [1, 5, 2], "y": [1, 1, 4]}
ORDERS = reqlang.loads(
    "input order: {total: int, terms: {cap: int, fee: int}}\n"
    "rule under: order.total + order.terms.fee <= order.terms.cap"
)


@pytest.fixture(autouse=True)
def _files(beside_the_examples):
    Path("capped.req").write_text(CAPPED)
    pl.DataFrame(ROWS).write_csv("rows.csv")


@pytest.mark.parametrize(
    "data",
    [
        lambda: "rows.csv",
        lambda: ROWS,
        lambda: {name: iter(column) for name, column in ROWS.items()},
        lambda: pd.DataFrame(ROWS),
        lambda: pl.LazyFrame(ROWS),
        lambda: pl.DataFrame(ROWS).iter_slices(2),
        lambda: pl.DataFrame(ROWS).to_arrow().to_reader(2),
        lambda: pl.DataFrame(ROWS).to_dicts(),
        lambda: pl.DataFrame(ROWS).rows(),
        lambda: np.array(pl.DataFrame(ROWS).rows()),
        lambda: duckdb.sql("from 'rows.csv'"),
        lambda: duckdb.execute("from 'rows.csv'"),
        lambda: dd.from_pandas(pd.DataFrame(ROWS), npartitions=2),
    ],
)
@pytest.mark.parametrize("strict", [False, True])
def test_a_constant_is_a_column_of_any_data(data, strict):
    report = reqlang.loads(CAPPED).validate(data(), constants={"cap": 5}, strict=strict)
    assert report.passed.tolist() == [n + y <= 5 for n, y in zip(*ROWS.values(), strict=True)]
    assert report.notes == ("`cap` was set to 5 for every row",)


def test_dask_takes_constants():
    frame = dd.from_pandas(pd.DataFrame(ROWS), npartitions=2)
    assert (
        reqlang.dask.validate(reqlang.loads(CAPPED), frame, constants={"cap": 2}).failed_rows == 2
    )


def test_every_command_takes_a_constant(run):
    note = "`cap` was set to 5 for every row"
    assert note in run("validate capped.req rows.csv --set cap=5 --html p.html", status=1).stdout
    assert "was set to 5 for every row" in Path("p.html").read_text()
    done = run("verify capped.req rows.csv --set cap=5", status=0)
    assert pl.read_csv(done.stdout.encode())["verified_y"].to_list() == [1, 0, 0]
    assert note in done.stderr
    assert note in run("cost capped.req rows.csv --set cap=5", status=0).stdout
    Path("other.req").write_text(CAPPED.replace("<= cap", "<= cap + 1"))
    done = run("diff capped.req other.req --data rows.csv --set cap=5", status=1)
    assert "changes for 2 of 3 rows" in done.stdout
    Path("bare.csv").write_text("1,1\n5,1\n")
    assert "1 of 2" in run("validate capped.req bare.csv --no-header --set cap=5", status=1).stdout
    lines = '{"n": 5, "y": 1}\n{"n": 5, "y": 1, "cap": 9}\n'
    done = CliRunner().invoke(main, "verify capped.req --stream --set cap=5", input=lines)
    assert [json.loads(line)["verified_y"] for line in done.stdout.splitlines()] == [0, None]
    assert note in done.stderr


@pytest.mark.parametrize(
    ("kind", "text", "flags", "rule"),
    [
        ("int", "1,200", "", "v == 1200"),
        ("real", "1,234", "--decimal ,", "v == 1.234"),
        ("real", "0.1", "", "v * 3 == 0.3"),
        ("bool", "Yes", "", "v"),
        ("date", "01/02/2024", "--dates dmy", "v == 2024-02-01"),
        ("timestamp", "2024-03-01 12:00+02:00", "", "v == 2024-03-01T10:00:00Z"),
        ("text", "007=a", "", 'v == "007=a"'),
        ("{low, very_high}", "Very high", "", "v == very_high"),
        ("optional int", "", "", "v is missing"),
        ("seq of int", "[1, 2]", "", "sum(v) == 3"),
        ("set of {a, b}", '["b"]', "", "b in v and a not in v"),
        ("{a: int, b: seq of {c: int}}", '{"a": 1, "b": [{"c": 2}]}', "", "v.a < v.b[0].c"),
    ],
)
def test_the_flag_is_read_as_a_cell(run, kind, text, flags, rule):
    Path("v.req").write_text(f"input v: {kind}  rule r: {rule}")
    assert "3 rows" in run(f"validate v.req rows.csv {flags} --set", f"v={text}", status=0).stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--set cap=five", '`cap` cannot be set: expected a whole number, got "five"'),
        ("--set cap=", "`cap` cannot be set: a value is required"),
        ("--set cpa=5", "did you mean `cap`?"),
        ("--set cap=5 --set y=1", "`y` cannot be set: it is an output"),
        ("--set cap=5 --set cap=5", "`cap` is given twice"),
        ("--set cap", "expected NAME=VALUE"),
        ("--set cap=5 --set n=1", "rows.csv has its own `n`"),
        ("--set cap=5 --column cap=n", "rows.csv has its own `cap`"),
    ],
)
def test_a_wrong_flag_is_refused(run, flags, words):
    done = run(f"verify capped.req rows.csv {flags}", status=2)
    assert words in done.stderr
    assert not done.stdout


def test_a_forgotten_constant_is_suggested(run):
    for command in ("validate", "verify"):
        assert "pass --set cap=VALUE" in run(f"{command} capped.req rows.csv", status=2).stderr
    with pytest.raises(DataError, match=r'constants=\{"cap": VALUE'):
        reqlang.loads(CAPPED).validate(ROWS)


def test_python_gives_values_and_a_wrong_one_takes_no_row():
    rules, frames = reqlang.loads(CAPPED), pl.DataFrame(ROWS).iter_slices(1)
    for constants, words in [({"cap": "5"}, "whole number"), ([5], "mapping"), ({1: 5}, "mapping")]:
        with pytest.raises(DataError, match=words):
            rules.validate(frames, constants=constants)
    assert len(list(frames)) == 3
    for name in ("cap", "CAP"):
        with pytest.raises(DataError, match="has its own `cap`"):
            rules.validate(ROWS | {name: [1, 2, 3]}, constants={"cap": 5})
    dated = reqlang.loads("input today: date  input due: date  rule open: due >= today")
    report = dated.validate(
        {"due": ["2024-02-28", "2024-03-01"]}, constants={"today": datetime.date(2024, 2, 29)}
    )
    assert report.passed.tolist() == [False, True]
    assert "today = 2024-02-29" in str(report)


def test_a_field_of_a_record_is_set_however_the_rest_comes():
    records = [{"order": {"total": total, "terms": {"fee": 1}}} for total in (4, 5)]
    pl.DataFrame(records).write_ndjson("orders.jsonl")
    texts = {"order": [json.dumps(record["order"]) for record in records]}
    flat = {"order.total": [4, 5], "order.terms.fee": [1, 1]}
    pl.DataFrame(flat).write_csv("orders.csv")
    for data in (records, pl.DataFrame(records), texts, flat, "orders.jsonl", "orders.csv"):
        report = ORDERS.validate(data, constants={"order.terms.cap": 5})
        assert (report.passed.tolist(), dict(report.invalid)) == ([True, False], {})
        with pytest.raises(DataError, match=r"has its own `order\.total`"):
            ORDERS.validate(data, constants={"order.terms.cap": 5, "order.total": 1})
    totals = [{"order": {"total": total}} for total in (4, 5)]
    for data in (totals, pl.DataFrame(totals), {"order.total": [4, 5]}):
        for constants in (
            {"order.terms": {"cap": 5, "fee": 1}},
            {"order.terms.cap": 5, "order.terms.fee": 1},
        ):
            assert ORDERS.validate(data, constants=constants).passed.tolist() == [True, False]
    with pytest.raises(DataError, match="set twice"):
        ORDERS.validate(totals, constants={"order.terms": {}, "order.terms.cap": 5})
    with pytest.raises(DataError, match=r"order\.terms\.fee: a value is required"):
        ORDERS.validate(totals, constants={"order.terms": {"cap": 5}})


def test_an_input_table_is_set_whole():
    rules = reqlang.loads(
        "input items: table {id: text, price: int}  output pick: row of items\n"
        "rule cheap: pick.price < 5"
    )
    items = [{"id": "a", "price": 1}, {"id": "b", "price": 9}]
    for table in (items, pd.DataFrame(items)):
        report = rules.validate({"pick": ["a", "b", "c"]}, constants={"items": table})
        assert (report.passed.tolist(), report.invalid["pick"]) == ([True, False, False], 1)
    with pytest.raises(DataError, match="`items` cannot be set"):
        rules.validate({"pick": ["a"]}, constants={"items": items * 2})
    with pytest.raises(DataError, match="only as a whole"):
        rules.validate({"pick": ["a"]}, constants={"items.price": 1})
