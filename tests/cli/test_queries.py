import csv
import datetime
import hashlib
import json
import sqlite3
import sys
import traceback
import tracemalloc
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

import reqlang
from reqlang import DataError
from reqlang.io import databases
from reqlang.io.urls import parse_url, url_name, without_passwords

ALL = "select * from loans"
SOURCES = ["lite.db", "duck.db", "sqlite:///lite.db", "duckdb:///duck.db"]
POSITIVE = reqlang.loads("input n: int  rule positive: n > 0")


def sqlite_file(name, script):
    with closing(sqlite3.connect(name)) as database:
        database.executescript(script)
    return name


@pytest.fixture
def _loans():
    with duckdb.connect("duck.db") as database:
        database.execute("create table loans as from 'loans.csv'; create sequence counter")
        table = database.sql(ALL)
        names, rows = table.columns, table.fetchall()
    with closing(sqlite3.connect("lite.db")) as database, database:
        database.execute(f"create table loans({', '.join(names)})")
        database.executemany(f"insert into loans values ({', '.join('?' * len(names))})", rows)


def folder():
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in Path().iterdir()}


def counts(done):
    report = json.loads(done.stdout)
    rules = {n: (r["passed"], r["failed"], r["unknown"]) for n, r in report["rules"].items()}
    return report["rows"], report["failed_rows"], rules, report["invalid"]


@pytest.mark.usefixtures("_loans")
@pytest.mark.parametrize("source", SOURCES)
def test_every_command_reads_a_query_as_it_reads_the_file(run, source):
    both = [["loans.csv"], [source, "--query", ALL]]
    file, query = (run("validate loan.req --json", *words, status=1) for words in both)
    assert counts(query) == counts(file)
    assert json.loads(query.stdout)["notes"] == [f"the rows are those of the query: {ALL}"]
    file, query = (run("cost loan.req --json", *words, status=0) for words in both)
    assert json.loads(query.stdout)["inference"] == json.loads(file.stdout)["inference"]
    file, query = (run("verify loan.req --probs p_", *words, status=0) for words in both)
    answers = [
        [row["verified_decision"] for row in csv.DictReader(done.stdout.splitlines())]
        for done in (file, query)
    ]
    assert answers[0] == answers[1]
    assert "0 of 8 rows" in run("diff loan.req loan.req --data", *both[1], status=0).stdout
    assert f"--query '{ALL}'" in run("init", *both[1], status=0).stdout
    run("init -o drafted.req", *both[1], status=0)
    run("validate drafted.req", *both[1], status=0)


@pytest.mark.usefixtures("_loans")
@pytest.mark.parametrize("source", SOURCES[:3])
def test_no_statement_writes_or_creates_anything(source):
    before = folder()
    for sql in [
        "delete from loans returning 1 as n",
        "with one as (select 1) insert into loans(debt) select * from one",
        "create table more(n int)",
        "create temp table more as select 1 as n",
        "select 1 as n; drop table loans",
        "commit; drop table loans",
        "attach 'new.db' as new",
        "vacuum",
        "vacuum into 'new.db'",
        "vacuum into (select 'new.db')",
        "pragma journal_mode = wal",
        "pragma query_only = off",
        "copy loans to 'new.csv'",
        "export database 'new'",
        "load parquet",
        "set enable_external_access = true",
        "explain analyze copy loans to 'new.csv'",
        "select nextval('counter') as n",
        "select debt as n from 'loans.csv'",
        "select load_extension('new') as n",
        "-- nothing",
    ]:
        with pytest.raises(DataError, match=r"one SELECT|cannot be queried"):
            POSITIVE.validate(source, query=sql)
    for misspelt in (f"{source}x", f"{source}x?mode=rwc&uri=true"):
        with pytest.raises(DataError, match="no such file"):
            POSITIVE.validate(misspelt, query="select 1 as n")
    assert folder() == before
    assert POSITIVE.validate(source, query="/* ; */ select length('%s;:a?') as n; ").ok


@pytest.mark.usefixtures("_loans")
@pytest.mark.parametrize("source", SOURCES)
def test_an_output_never_replaces_the_database(run, source):
    before = folder()
    run("validate loan.req --failures", source.split("/")[-1], source, "--query", ALL, status=2)
    assert folder() == before


@pytest.mark.usefixtures("_loans")
@pytest.mark.parametrize("source", SOURCES[:2])
@pytest.mark.parametrize("name", ["a?mode=rwc", "a#b %41.csv", ":memory:", "md:a"])
def test_a_file_may_have_any_name(source, name):
    Path(source).rename(name)
    before = folder()
    assert POSITIVE.validate(name, query="select income as n from loans").rows == 8
    assert folder() == before


def test_a_file_in_wal_mode_gains_no_log_and_a_live_log_is_read():
    sqlite_file("w.db", "pragma journal_mode = wal; create table t(n); insert into t values (1)")
    before = folder()
    assert POSITIVE.validate("w.db", query="select n from t").ok
    assert folder() == before
    with closing(sqlite3.connect("w.db", isolation_level=None)) as writer:
        writer.execute("insert into t values (-1)")
        assert POSITIVE.validate("w.db", query="select n from t").passed.tolist() == [True, False]


def test_virtual_tables_are_read():
    sqlite_file("v.db", "create virtual table t using fts5(a); insert into t values ('[1, -2]')")
    sql = "select value as n from t, json_each(t.a)"
    assert POSITIVE.validate("v.db", query=sql).passed.tolist() == [True, False]


@pytest.mark.parametrize("source", ["t.db", "sqlite:///t.db"])
@pytest.mark.parametrize("rows", [1, 256])
@pytest.mark.parametrize(
    ("kind", "rule", "values", "passed"),
    [
        ("int", "v == 7", "(null), (null), (7), ('7'), (7.0), ('x'), (7.5), (x'07')", "00111000"),
        ("int", "v == 9007199254740993", "(9007199254740993), (9007199254740992), (0.5)", "100"),
        ("int", "v == 99999999999999999999", "('99999999999999999999'), (1)", "10"),
        ("real", "v * 3 == 0.3", "(0.1), (1), ('0.1'), (9e999)", "1010"),
        ("bool", "v", "(1), (0), ('true'), (2)", "1010"),
        ("date", "v == 2024-02-29", "('2024-02-29'), ('2024-02-29 00:00:00'), (5)", "110"),
        ("text", 'v == "007"', "('007'), (7), (x'303037')", "100"),
        ("timestamp", "v == 2024-02-29T10:00:00Z", "('2024-02-29 12:00+02:00'), ('x')", "10"),
        ("optional int", "v is missing", "(null), (null), (1)", "110"),
    ],
)
def test_each_cell_of_sqlite_has_its_own_type(
    monkeypatch, source, rows, kind, rule, values, passed
):
    monkeypatch.setattr(databases, "_FIRST_ROWS", rows)
    monkeypatch.setattr(databases, "_FETCHED_BYTES", rows)
    sqlite_file("t.db", f"create table t(v); insert into t values {values}")
    report = reqlang.loads(f"input v: {kind}  rule r: {rule}").validate(
        source, query="select 0 as other, v from t"
    )
    assert "".join(str(int(each)) for each in report.passed) == passed


def test_pieces_may_differ_in_their_types(run):
    rows = "with recursive r(n) as (select 0 union all select n + 1 from r limit 600) "
    sql = rows + (
        "select iif(n < 300, null, n) late, iif(n < 300, n, n / 8.0) wider, "
        "iif(n < 300, n, '9') mixed, n % 2 = 0 y from r"
    )
    sqlite_file("t.db", "create table t(n)")
    run("init t.db -o t.req --output y --query", sql, status=0)
    run("validate t.req t.db --query", sql, status=0)
    run("verify t.req t.db -o out.parquet --query", sql, status=0)
    assert duckdb.sql("select count(late), max(wider::double) from 'out.parquet'").fetchall() == [
        (300, 299)
    ]


def test_failing_rows_are_written_as_they_came(run):
    Path("n.req").write_text("input n: int  rule positive: n > 0")
    sqlite_file("t.db", "create table t(n); insert into t values (1), (-1), ('x'), (x'00ff')")
    run("validate n.req t.db --failures out.csv --query", "select n, 1 a, 2 a from t", status=1)
    head, *rows = (row[:5] for row in csv.reader(Path("out.csv").read_text().splitlines()))
    assert head[:3] == ["n", "a", "a"]
    assert rows == [
        [n, "1", "2", "t.db", at] for n, at in zip(["-1", "x", "0x00ff"], "234", strict=True)
    ]


@pytest.mark.usefixtures("_loans")
def test_the_types_of_duckdb_keep_their_values(run):
    Path("d.req").write_text(
        "input cents: decimal(2)  input big: int  input single: real  input id: text  "
        "input at_: timestamp  "
        "input day: date  input order: {lines: seq of int}  input kind: {a, b}\n"
        "rule r: cents == 12345678901234567.89 and single == 0.1 and len(id) == 36 and kind == b\n"
        "rule t: at_ > 2024-01-01T00:00:00Z\n"
        f"rule s: big == {2**127 - 1} and day == 2024-02-29 and sum(order.lines) == 3"
    )
    sql = (
        f"select 12345678901234567.89::decimal(20, 2) cents, {2**127 - 1}::hugeint big, "
        "0.1::float single, uuid() id, date '2024-02-29' as day, {lines: [1, 2]} as \"order\", "
        "'b'::enum('b', 'a') kind, interval 1 month as span, now() as at_, time '01:02' as t"
    )
    run("validate d.req duck.db --failures out.csv --query", sql, status=0)


def test_cells_of_a_server_keep_their_values():
    for cells in (
        [Decimal("0.10"), Decimal("1e-50"), None],
        [2**70, 1],
        [True, 2],
        [datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1, 12)],
    ):
        assert list(map(repr, databases._column(cells))) == list(map(repr, cells))


@pytest.mark.usefixtures("_loans")
@pytest.mark.parametrize("source", SOURCES[:3])
def test_columns_go_by_name(source):
    empty = POSITIVE.validate(source, query="select 1 as n where false")
    assert (empty.rows, empty.ok) == (0, False)
    with pytest.raises(DataError, match="no column `n`"):
        POSITIVE.validate(source, query="select 1 as other where false")
    with pytest.raises(DataError, match="`n` more than once"):
        POSITIVE.validate(source, query="select 1 as n, -1 as n")
    assert not POSITIVE.validate(source, query="select 1 as n, -1 as n", columns={"n": 2}).ok


def test_rows_stream(monkeypatch):
    monkeypatch.setattr(databases, "_FETCHED_BYTES", 2**19)
    sqlite_file("t.db", "create table t(n)")
    rows = "with recursive r(n) as (select 0 union all select n + 1 from r limit {}) "
    sql = rows + "select n, hex(zeroblob(250)) from r"
    POSITIVE.validate("t.db", query=sql.format(3000))
    tracemalloc.start()
    try:
        report = POSITIVE.validate("t.db", query=sql.format(40_000))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (report.rows, report.failed_rows) == (40_000, 1)
    assert peak < 40_000 * 500 / 3


@pytest.mark.usefixtures("_loans")
def test_what_is_wrong_with_the_data_is_said(run, monkeypatch):
    for source in SOURCES[:2]:
        said = run("validate loan.req", source, status=2).stderr
        assert f'--query "{ALL}"' in said
        assert "tables are `loans`" in said
    assert "neither" in run("validate loan.req loans.csv --query", ALL, status=2).stderr
    assert "folder" in run("validate loan.req . --query", ALL, status=2).stderr
    assert "no such table" in run("validate loan.req lite.db --query", f"{ALL}x", status=2).stderr
    for library in ("duckdb", "sqlalchemy"):
        monkeypatch.setitem(sys.modules, library, None)
    for source in SOURCES[1:]:
        assert "reqlang[database]" in run("validate loan.req --query", ALL, source, status=2).stderr
    run("validate loan.req lite.db --query", ALL, status=1)


# No dialect has this name, so nothing is ever connected to.
@pytest.mark.parametrize(
    "url",
    [
        "nodb://ann:hunter2@host/db",
        "nodb://ann:x@hunter2@host/db",
        "nodb://ann:x@y/hunter2@host/db",
        "nodb://ann:hunter2/db",
        "nodb://ann:hunter2@host:port/db",
        "nodb://host/db?password=hunter2",
        "nodb://host:1/db?password=x@hunter2",
        "nodb://host/db;PWD=hunter2",
        "nodb:///?odbc_connect=UID%3Dann%3BPWD%3Dhunter2",
        "nodb:/ann:hunter2@host/db",
        "ann:hunter2@host/db",
        "host=h password=hunter2",
        "sqlite://ann:hunter2@/none.db",
        "sqlite:///none.db?password=hunter2",
    ],
)
def test_a_password_is_never_printed(run, url):
    for line in ("validate loan.req", "init", "verify loan.req"):
        assert "hunter2" not in run(line, url, status=2).output
        assert "hunter2" not in run(line, url, "--query", ALL, status=2).output
    with pytest.raises(DataError) as caught:
        POSITIVE.validate(url, query=ALL)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.usefixtures("_loans")
def test_a_password_is_in_no_report_nor_in_an_error_on_misplaced_words(run):
    url = "sqlite://ann:hunter2@/lite.db?password=hunter2"
    done = run(
        "validate loan.req --json --html p.html --failures f.csv --query", ALL, url, status=1
    )
    assert "hunter2" not in done.output + Path("p.html").read_text() + Path("f.csv").read_text()
    for line in ("diff loan.req loan.req", "lint", "diff loan.req"):
        assert "hunter2" not in run(line, "nodb://ann:hunter2@host/db", status=2).output


def test_a_driver_may_quote_any_spelling_of_a_password():
    url = "nodb://ann:a%2Fb@host:1/db?sslpassword=c+d&e=f"
    assert url_name(parse_url(url)) == "nodb://host:1/db"
    assert without_passwords("a/b, a%2Fb, 'c d', option e", url) == "***, ***, '***', option ***"


@pytest.mark.parametrize(
    "sql",
    [
        "select 1; commit; drop table t",
        "drop table t",
        "/* select */ call p()",
        "/*! a */ select 1",
    ],
)
def test_a_server_is_sent_only_one_select(sql):
    with pytest.raises(DataError, match="one SELECT"):
        POSITIVE.validate("nodb://host/db", query=sql)
