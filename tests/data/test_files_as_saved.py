"""Files as people save them, and the options that say how to read them."""

import json
import re
import subprocess
import sys
from zipfile import ZIP_DEFLATED, ZipFile

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt
from click.testing import CliRunner

import reqlang
from reqlang.cli import main
from reqlang.drafting import draft_rules
from reqlang.errors import DataError
from reqlang.io import ReadOptions, dataset
from reqlang.language.types import INT, REAL, TEXT, EnumType, NumberType, SeqType, SetType
from tests.support.reading import BAD, read_columns
from tests.support.workbooks import pack, parts

RULES = "input id: int  input limit: optional int  output decision: {yes, no}"
RULES += "  rule low: limit is missing or limit < 10"


@pytest.fixture(params=[12, 1 << 20])
def saved(request, tmp_path, monkeypatch):
    """Saves a file, which is then read in one piece or in many."""
    monkeypatch.setattr(dataset, "BLOCK_SIZE", request.param)

    def save(content, name="d.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def column(saved, kind, cells, **options):
    path = saved("v,k\n" + "".join(f'"{cell}",padding\n' for cell in cells))
    columns, _, notes = read_columns(path, {"v": kind}, **options)
    return columns["v"], notes


def validate(path, rules=RULES, **options):
    return reqlang.loads(rules).validate(path, **options)


@pytest.mark.parametrize(
    ("kind", "expected", "note"),
    [
        (REAL, {"$1,200.50": 1200.5, "-$3": -3, "$-3": -3, "7": 7, "$": BAD}, "currency $"),
        (REAL, {"1.200,50 €": 1200.5, "€2": 2, "€2€": BAD}, "currency €"),
        (REAL, {"(120.00)": -120, "(5": BAD, "(-5)": BAD}, "read as negative"),
        (REAL, {"($1.50)": -1.5, "$(2.25)": -2.25}, "read as negative"),
        (INT, {"CHF 1'200": 1200}, "currency CHF"),
        (REAL, {"$1": BAD, "2": 2, "(4)": -4, "€3": BAD}, "both $ and €"),
        (REAL, {"12%": 0.12, "0.7 %": 0.007, "0.5": 0.5}, "12% is 0.12"),
        (NumberType(False, 0, 100), {"12%": BAD, "12": 12}, "with % are invalid"),
        (REAL, {"２５．５": 25.5, "2²": BAD}, ""),
        (EnumType(("ok",)), {"ＯＫ": "ok", "ok.": BAD}, "members were matched"),
        (INT, {"100%": BAD}, "with % are invalid"),
        (INT, {"1,200": 1200, "950": 950, "3,000": 3000}, "read as thousands"),
        (INT, {"1.000": 1, "12.000": 12}, "decimal point"),
        (SeqType(TEXT), {"['a', 'b\\'c']": ["a", "b'c"], "['a' 'b']": BAD, "{'a'}": BAD}, ""),
        (SetType(EnumType(("a", "b"))), {"['a', 'b']": {"a", "b"}, "{'b'}": {"b"}}, ""),
    ],
)
def test_spellings(saved, kind, expected, note):
    values, notes = column(saved, kind, list(expected))
    assert values == list(expected.values())
    assert note in notes


@pytest.mark.parametrize(("kind", "cells"), [(INT, ["1.000", "12.000", "950"]), (REAL, ["€1.200"])])
def test_a_point_that_may_mark_thousands_is_refused(saved, kind, cells):
    with pytest.raises(DataError, match=r"ambiguous.*--decimal"):
        column(saved, kind, cells)
    assert column(saved, kind, cells, decimal=",")[0][0] in (1000, 1200)


def test_strict_takes_no_percentage_and_only_exact_members(saved, tmp_path):
    assert column(saved, REAL, ["12%", "1"], strict=True)[0] == [BAD, 1]
    kind = EnumType(("completed",))
    assert column(saved, kind, ["COMPLETED", " completed"], strict=True)[0] == [BAD, "completed"]
    pl.DataFrame({"v": ["COMPLETED", " completed"]}).write_parquet(path := tmp_path / "d.parquet")
    assert read_columns(path, {"v": kind})[0] == {"v": ["completed"] * 2}
    assert read_columns(path, {"v": kind}, strict=True)[0] == {"v": [BAD] * 2}


@pytest.mark.parametrize(
    ("header", "question"),
    [
        ("id,limt,decision", "is `limt` meant to be `limit`?"),
        ("id,limit,decison", "is `decison` meant to be `decision`?"),
    ],
)
def test_a_near_match_is_noted_and_refused_under_strict(saved, header, question):
    report = validate(path := saved(f"{header}\n1,5,yes\n"))
    assert report.ok
    assert question in "".join(report.notes)
    with pytest.raises(DataError, match=question):
        validate(path, strict=True)


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("d.csv", "id,limit\n1,5,\n2,50,\n", {}),
        ("d.csv", "id,limit,\n1,5\n2,50\n", {}),
        ("d.csv", '"id","limit"\n"1",1,5\n"2",2,50\n', {}),
        ("d.tsv", "id\tlimit\nann\t1\t5\nbob\t2\t50\n", {}),
        ("d.csv", "1;5;yes\n2;50;no\n", {"no_header": True}),
        ("d.csv", "5,1\n50,2\n", {"no_header": True, "columns": {"id": 2}}),
        ("d.csv", "id,limit,k\n1\n2,50\n", {"ragged": True}),
        ("d.csv", "id,limit\r\n1,5\r\n2,50\r\n\r\nSource: finance\r\n", {"skip_footer": 1}),
        ("d.csv", 'id,limit\n1,5\n2,50\nTotal,55\n"Made by', {"skip_footer": 2}),
        ("d.csv", "id,limit\n1, - \n2,50\n", {"missing": ["-", "none"]}),
        ("d.csv", "id,limit\n1,999\n2,50\n", {"missing": "999"}),
        ("d.json", '[{"id": 1, "limit": 999.0}, {"id": 2, "limit": 50}]', {"missing": ["999"]}),
        ("d.json", '{"n": 2, "data": [{"id": 1}, {"id": 2, "limit": 50}]}', {}),
        ("d.json", '[{"id": 1, "limit": NaN},\n{"id": 2, "limit": 50},]', {}),
        ("d.json", '{\n"id": 1\n}\n{\n"id": 2,\n"limit": 50\n}', {}),
        ("d.xls", "id\tlimit\n1\t5\n2\t50\n", {}),
    ],
)
def test_layouts(saved, name, text, options):
    report = validate(saved(text, name), f"{RULES} rule known: id in 1..2", **options)
    assert (report.rows, report.failed_rows, report.rules["low"].failed) == (2, 1, 1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", "id,limit\n1,5\n\nSource: finance\nMarch\n", "--ragged .* --skip-footer 2"),
        ("d.csv", "id,limit\n" + "1,5,\n" * 120 + "1,5,5\n", "line 122: the row has 3 cells"),
        ("d.csv", "1,5\n2,50\n", "--no-header"),
        ("d.csv", "番号,限度\n1,2\n".encode("shift_jis"), "--encoding"),
        ("d.csv", "id,名前\n1,さとう、たろう\n".encode("shift_jis"), "--encoding"),
        ("d.json", '{"a": [{"id": 1}], "b": [{"id": 2}]}', "no column `id`"),
        ("d.json", '[{"id": 1}\n{"id": 2}]', "line 2: expected `,`"),
        ("d.json", '```json\n[{"id": 1}]\n```', 'line 1: .* found "```json"'),
        ("d.json", '[{"id": 1},\n{"id": 2}', "line 2: .* but the file ends"),
        ("d.json", '[{"id": 1}]\n[{"id": 2}]', "line 2: "),
    ],
)
def test_refusals(saved, name, content, message):
    with pytest.raises(DataError, match=message):
        validate(saved(content, name))


def test_an_object_with_a_declared_key_is_one_row(saved):
    assert validate(saved('{"id": 1, "items": [{"id": 2}, {"id": 3}]}', "d.json")).rows == 1


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (
            'id,k,limit\n1,"rush,1\n2,a,50\n3,b,50\n4,pipe 5",2\n',
            "line 2 holds lines that are shaped",
        ),
        ("k,id,limit\na,1,2\nTotal,1,2\n\n", "line 3 .* --skip-footer 2"),
    ],
)
def test_a_doubtful_row_is_noted_and_refused_under_strict(saved, text, note):
    rules = "input id, limit: int"
    assert any(re.search(note, each) for each in validate(saved(text), rules).notes)
    with pytest.raises(DataError, match=note):
        validate(saved(text), rules, strict=True)


def test_an_address_over_two_lines_is_no_doubt(saved):
    assert validate(saved('id,k,limit\n1,"1 High St,\nLeeds",2\n'), "input id: int", strict=True).ok


def test_a_zipped_file(tmp_path):
    with ZipFile(path := tmp_path / "d.csv.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("d.csv", "a\né\n".encode("utf-16"))
        archive.writestr("__MACOSX/._d.csv", b"\0")
    assert read_columns(tmp_path, {"a": TEXT})[0] == {"a": ["é"]}
    with ZipFile(path, "a") as archive:
        archive.writestr("e.csv", "a\n1\n")
    with pytest.raises(DataError, match="an archive of 2 files"):
        read_columns(path, {"a": TEXT})


def test_xls_and_ods(tmp_path):
    rows = [["Report", ""], ["id", "limit"], [1, 5], [2, 50]]
    sheet = (book := xlwt.Workbook()).add_sheet("s")
    for at, row in enumerate(rows):
        for place, cell in enumerate(row):
            sheet.write(at, place, cell)
    book.save(tmp_path / "d.xls")
    pd.DataFrame(rows).to_excel(tmp_path / "d.ods", engine="odf", header=False, index=False)
    columns, lines, notes = read_columns(tmp_path, {"limit": INT})
    assert (columns, lines) == ({"limit": [5, 50] * 2}, [3, 4] * 2)
    assert notes.count("holds an error") == 2


def test_formulas_stored_as_zero_and_totals_of_a_table(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "d.xlsx") as book:
        sheet, headers = book.add_worksheet(), [{"header": "a"}, {"header": "b"}]
        sheet.add_table("A1:B7", {"total_row": True, "columns": headers})
        sheet.write_column("A2", [1, 2, 3, 4, 5, 15])
        sheet.write("B2", "=A2*2")
        sheet.write_formula("B3", "=A3*2", None, 4)
        sheet.write("B4", 0)
        sheet.write_array_formula("B5:B6", "{=A5:A6}")
    columns, _, notes = read_columns(path, {"a": INT, "b": INT})
    assert columns == {"a": [1, 2, 3, 4, 5], "b": [BAD, 4, 0, BAD, BAD]}
    assert "row 7 is marked as a table's totals" in notes


def test_merged_cells_and_a_sheets_options(tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    for row in [["Report"], ["k", "n"], ["a", 1], [None, 2], [None, -9], ["Total", 3]]:
        sheet.append(row)
    sheet.merge_cells("A1:B1")
    sheet.merge_cells("A3:A5")
    book.save(path := tmp_path / "d.xlsx")
    assert "--skip-footer 1" in read_columns(path, {"k": TEXT})[2]
    columns = read_columns(path, {"k": TEXT, "n": INT}, skip_footer=1, missing=["-9"])[0]
    assert columns == {"k": ["a"] * 3, "n": [1, 2, None]}
    pd.DataFrame([[1, 5], [2, 50]]).to_excel(path, header=False, index=False)
    assert validate(path, no_header=True).rules["low"].failed == 1


def test_a_workbooks_parts_may_be_named_in_another_case(tmp_path):
    book = parts('<row><c t="s"><v>0</v></c></row><row><c t="e"><v>#REF!</v></c></row>')
    path = pack(tmp_path / "d.xlsx", {name.upper(): part for name, part in book.items()})
    assert read_columns(path, {"a": INT})[0] == {"a": [BAD]}


def test_partition_folders_are_columns(tmp_path):
    frame = pd.DataFrame({"n": [1, 2, 3], "ok": [True, False, True], "k": ["a/b", "é", None]})
    root = tmp_path / "run=7"
    pq.write_to_dataset(pa.table(frame), root, partition_cols=["ok", "k"])
    columns = read_columns(root, {"n": INT, "k": TEXT, "run": INT})[0]
    assert set(zip(*columns.values(), strict=True)) == {
        (1, "a/b", None),
        (2, "é", None),
        (3, None, None),
    }
    rules = "input n, run: int  output ok: bool  rule odd: ok and run == 7"
    assert validate(root, rules).failed_rows == 1
    assert validate(list(root.glob("*/*/*")), rules).failed_rows == 1


@pytest.mark.parametrize("index", [[30, 5, 7], range(30, 0, -12)])
def test_a_pandas_index_is_a_column(saved, tmp_path, index):
    pd.DataFrame({"id": [1, 2, 3]}, pd.Index(index, name="limit")).to_parquet(tmp_path / "d.pq")
    assert read_columns(tmp_path / "d.pq", {"limit": INT})[0] == {"limit": list(index)}


def test_a_footer_that_says_no_rows(saved):
    pq.write_table(pa.table({"a": range(6)}), path := saved(b"", "d.parquet"), row_group_size=4)
    six_rows_and_two_groups = b"\x16\x0c\x19\x2c"
    saved(path.read_bytes().replace(six_rows_and_two_groups, b"\x16\x00\x19\x2c"), path.name)
    assert pq.read_metadata(path).num_rows == 0
    assert read_columns(path, {"a": INT})[0] == {"a": list(range(6))}


def test_a_duckdb_file_is_named(tmp_path):
    duckdb.connect(tmp_path / "d.db").execute("create table t (id int)").close()
    with pytest.raises(DataError, match="is a DuckDB database"):
        validate(tmp_path / "d.db")


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet"])
def test_a_table_has_a_limit_on_its_rows(tmp_path, monkeypatch, form):
    monkeypatch.setattr(dataset, "MAX_TABLE_ROWS", 5)
    tables = {"t": tmp_path / f"t.{form}"}
    getattr(pl.DataFrame({"k": range(5)}), f"write_{form}")(tables["t"])
    assert len(reqlang.loads("table t {k: int} output y: row of t", tables=tables).labels) == 5
    getattr(pl.DataFrame({"k": range(6)}), f"write_{form}")(tables["t"])
    with pytest.raises(DataError, match=r"table `t`: .* at most 5 rows"):
        reqlang.loads("table t {k: int} output y: row of t", tables=tables)


@pytest.mark.parametrize(
    ("arguments", "stream"), [(["-", "-o", "d.csv"], "stdin"), (["d.csv"], "stdout")]
)
def test_a_redirected_input_is_not_written_to(tmp_path, arguments, stream):
    (tmp_path / "r.req").write_text(RULES)
    (tmp_path / "d.csv").write_text(text := "id,decision\n1,yes\n")
    with open(tmp_path / "d.csv", "r" if stream == "stdin" else "a") as file:
        command = [sys.executable, "-m", "reqlang", "verify", "r.req", *arguments]
        done = subprocess.run(command, cwd=tmp_path, stderr=subprocess.PIPE, **{stream: file})
    assert (done.returncode, (tmp_path / "d.csv").read_text()) == (2, text)
    assert b"an input" in done.stderr


def test_the_flags(saved):
    path, rules = saved("1,-,yes\n2,50,no\n3,x,no,\nThe end\n"), saved(RULES, "r.req")
    flags = ["--strict", "--no-header", "--ragged", "--skip-footer=1", "--json"]
    flags += ["--missing", "-", "--missing", "x"]
    report = json.loads(
        CliRunner().invoke(main, ["validate", str(rules), str(path), *flags]).stdout
    )
    assert (report["rows"], report["failed_rows"]) == (3, 1)


def test_init(saved):
    rows = [
        f"{n}.00,{n}.0,${n},{region},-,\"['a']\"\n"
        for n, region in enumerate(["EU", "NA", "AS"] * 3)
    ]
    reading = ReadOptions(no_header=True, missing=["-"])
    text = draft_rules([path := saved("".join(rows))], ["column_1"], reading)
    declared = re.findall(r"put column_(\d): (.*?) *(?:#|\n)", text)
    kinds = ["real", "int", "int", "optional {AS, EU}", "optional text", "set of text"]
    assert [kind for _, kind in sorted(declared)] == kinds
    assert "NA is read as missing" in text
    assert "--no-header --missing=-" in text
    assert validate(path, text, no_header=True, missing="-").ok
