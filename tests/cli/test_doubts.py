"""What may have gone unread gets a note or a warning, and is refused under `strict`."""

import json
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import reqlang

LIMIT = "input amt: real  input lim: optional real  rule r: amt <= default(lim, 100)"
RULES = reqlang.loads(LIMIT)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def assert_doubted(rules, data, words, **options):
    assert words in "\n".join(rules.validate(data, **options).notes)
    with pytest.raises(reqlang.DataError, match=words):
        rules.validate(data, strict=True, **options)


@pytest.mark.parametrize("key", ["LIM", "limt", "lim "])
def test_a_misspelt_key_in_some_records(key):
    rows, words = [{"amt": 5, "lim": 7}, {"amt": 50, key: 1}], "meant to be `lim`"
    assert_doubted(RULES, rows, words)
    if key == key.strip():
        assert_doubted(RULES, write("a.jsonl", "\n".join(map(json.dumps, rows))), words)
        assert_doubted(RULES, write("a.json", json.dumps({"data": rows})), words)
    with pytest.warns(UserWarning, match=words):
        RULES.check_batch(rows)
    with pytest.warns(UserWarning, match=words):
        RULES.check(rows[1])
    with pytest.warns(UserWarning, match=words):
        reqlang.loads(f"{LIMIT}  output ok: bool").verify_batch(rows, [True, True])


def test_other_keys_raise_no_doubt():
    rows = [{"amt": 5, "lim": 7, "limt": 1}, {"amt": 50, "lim2": 1, "id": "a"}]
    for data in (rows, write("a.json", json.dumps(rows))):
        assert RULES.validate(data, strict=True).notes == ()
    with warnings.catch_warnings(action="error"):
        assert RULES.check_batch(rows).all()


def test_a_cursor_with_other_names():
    rules = reqlang.loads("input income, debt: real  rule r: debt <= income")
    query, words = "select 900 total_debt, 100 total_income", "`total_debt` for `income`"
    with closing(sqlite3.connect(":memory:")) as database:
        assert words in rules.validate(database.execute(query)).notes[0]
        assert rules.validate(database.execute("select 900, 100")).notes == ()
        with pytest.warns(UserWarning, match=words):
            rules.check_batch(database.execute(query))
        with pytest.raises(reqlang.DataError, match="no columns `income`"):
            rules.validate(database.execute(query), strict=True)


def test_decimal_commas_without_a_header():
    one = reqlang.loads("input a: real  rule r: a <= 10")
    path = write("a.csv", "1,500\n2,600\n10,9\n")
    report = one.validate(path, no_header=True, decimal=",", strict=True)
    assert (report.rows, report.failed_rows, report.invalid) == (3, 1, {})
    assert_doubted(one, path, "column 2 has no declared name", no_header=True)
    assert one.validate(path, no_header=True, columns={"a": 1}, strict=True).ok
    assert_doubted(RULES, path, "it is the decimal mark", no_header=True, decimal=",")
    report = RULES.validate(write("b.csv", "1,5;2,5\n2,5;2,25\n"), no_header=True, strict=True)
    assert (report.failed_rows, report.invalid) == (1, {})


@pytest.mark.parametrize("flag", ["--probs", "--scores"])
def test_a_score_for_no_label(run, flag):
    write("l.req", "input p_n: int  output y: {a, b, c}  rule r: p_n > 0")
    write("a.csv", "p_n,p_a,p_b,p_c\n1,.2,.1,.7\n")
    write("b.csv", "p_n,p_a,p_b,p_c,p_d\n1,.2,.1,.1,.6\n")
    assert "left out" not in run(f"verify l.req a.csv {flag} p_ --strict", status=0).stderr
    for files in ("b.csv", "a.csv b.csv"):
        assert "`p_d`" in run(f"verify l.req {files} {flag} p_", status=0).stderr
        assert "`p_d`" in run(f"verify l.req {files} {flag} p_ --strict", status=2).stderr


def test_files_and_rows_that_are_left_out():
    write("d/a.csv", "amt,lim\n1,2\n")
    write("d/c.txt", "amt,lim\n3,2\n")
    assert_doubted(RULES, "d", "left out for their suffixes")
    path = write("t.csv", "z,500\ny,600\nid,amt,lim\nz,1,2\n")
    assert_doubted(RULES, path, "the rows above it were left out", ragged=True)
    assert RULES.validate(path, header_line=3, strict=True).ok


def test_rows_in_a_hidden_sheet_or_under_another_key():
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("more")):
        sheet.append(["amt", "lim"])
        sheet.append([1, 2])
    book["more"].sheet_state = "hidden"
    book.save("h.xlsx")
    assert RULES.validate("h.xlsx").ok
    assert RULES.validate("h.xlsx", sheet=1, strict=True).ok
    with pytest.raises(reqlang.DataError, match="hidden sheets were left out: `more`"):
        RULES.validate("h.xlsx", strict=True)
    rows = [{"amt": 1, "lim": 2}]
    path = write("w.json", json.dumps({"data": rows, "more": {"rows": rows}}))
    assert_doubted(RULES, path, "those under `more` were left out")


@pytest.mark.parametrize("cell", ["", "60"])
def test_a_folder_that_contradicts_its_file(cell):
    write("p/lim=1/a.csv", f"amt,lim\n50,{cell}\n")
    assert_doubted(RULES, "p", "its folder gives another value")
    write("q/lim=01/a.csv", "amt,lim\n1,1.0\n")
    assert RULES.validate("q", strict=True).notes == ()


@pytest.mark.parametrize("headings", [["probNoRisk", "probRisk"], ["PNoRisk", "PRisk"]])
def test_headings_in_camel_case(headings):
    rules = reqlang.loads("output y: {risk, no_risk}")
    assert rules.verify(None, scores=pd.Series([3, 2], index=headings)).y == "no_risk"


@pytest.mark.parametrize("missing", [["-999"], [-999], -999.0])
@pytest.mark.parametrize("cells", ["-999.0", "-999", '"-999,00"', "-9.99e2\n1,NA"])
def test_a_missing_number_however_it_is_written(missing, cells):
    path = write("a.csv", f"amt,lim\n1,{cells}\n")
    assert not RULES.validate(path).ok
    assert RULES.validate(path, missing=missing).ok


def test_a_json_number_beyond_doubles_is_written_as_it_is(run):
    write("l.req", "output y: {a, b}")
    write("a.jsonl", '{"y": "a", "big": 1e400, "small": -1e-400, "zero": 0.0}\n')
    assert "a,1E+400,-1E-400,0.0," in run("verify l.req a.jsonl", status=0).stdout
