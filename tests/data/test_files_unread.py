"""A column that no rule reads never stops a job, and is written out as it came."""

import csv
import gzip
import json
import random
import uuid
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import reqlang
from reqlang.cli import main
from reqlang.io import dataset

RULES = "input n: int  output ok: bool  rule small: ok implies n < 5"
ID = uuid.UUID(int=2**127 + 12345)
INDIA = timezone(timedelta(hours=5, minutes=30))
# An Arrow type, a value of it, and the value's text in CSV.
LEAVES = [
    (pa.int8(), -7, "-7"),
    (pa.uint64(), 2**64 - 1, str(2**64 - 1)),
    (pa.float16(), 1.5, "1.5"),
    (pa.float32(), 0.1, "0.1"),
    (pa.bool_(), True, "true"),
    (pa.string(), 'é,"\n', 'é,"\n'),
    (pa.json_(), "{}", "{}"),
    (pa.binary(), b"\xff\0", "0xff00"),
    (pa.binary(2), b"ab", "ab"),
    (pa.uuid(), ID.bytes, str(ID)),
    (pa.decimal128(30, 2), Decimal("1" * 25 + ".10"), "1" * 25 + ".10"),
    (pa.decimal256(50, 1), Decimal("1" * 45 + ".5"), "1" * 45 + ".5"),
    (pa.date32(), date(2024, 3, 1), "2024-03-01"),
    (pa.date32(), 4_000_000, "+12921-08-18"),
    (pa.date32(), 2**31 - 1, "5881580-07-11"),
    (pa.timestamp("ns"), 1, "1970-01-01T00:00:00.000000001"),
    (pa.timestamp("us"), 2**63 - 1, "294247-01-10T04:00:54.775807"),
    (pa.timestamp("ms", "+05:30"), 0, datetime(1970, 1, 1, 5, 30, tzinfo=INDIA)),
    (pa.timestamp("ms", "Mars/Olympus"), 0, datetime(1970, 1, 1, tzinfo=UTC)),
    (pa.timestamp("us", "Asia/Tokyo"), 0, datetime(1970, 1, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo"))),
    (pa.time64("ns"), 1, "00:00:00.000000001"),
    (pa.duration("ns"), 1, "PT0.000000001S"),
]


@pytest.fixture
def verify(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.req").write_text(RULES)

    def run(source, target):
        result = CliRunner().invoke(
            main, ["verify", "r.req", source, "-o", target], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        if target.endswith(".parquet"):
            return pq.read_table(target)
        with open(target, newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return run


def write(columns, **options):
    size = len(next(iter(columns.values())))
    table = pa.table({"n": range(size), **columns, "ok": [True] * size})
    pq.write_table(table, "d.parquet", **options)
    return table


def nest(leaves, how):
    """The array with each value inside a list, a struct or a map, and how to get it out again."""
    offsets, absent = pa.array(range(len(leaves) + 1), pa.int32()), leaves.is_null()
    if how == "list":
        return pa.ListArray.from_arrays(offsets, leaves, mask=absent), 0
    if how == "struct":
        return pa.StructArray.from_arrays([leaves], ["k"], mask=absent), "k"
    return pa.MapArray.from_arrays(offsets, ["k"] * len(leaves), leaves, mask=absent), "k"


@pytest.mark.parametrize("seed", range(6))
def test_parquet_columns_of_any_type(verify, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(dataset, "BLOCK_SIZE", chance.choice([4000, 1 << 20]))
    # A zone that Polars lacks changes how the whole file is read, so half of the files have none.
    leaves = [
        leaf
        for leaf in LEAVES
        if seed % 2 or ("Olympus" not in str(leaf[0]) and "+" not in str(leaf[0]))
    ]
    columns, expected = {}, {}
    for at, (kind, value, text) in enumerate(leaves):
        present = [True, *(chance.random() < 0.7 for _ in range(6))]
        column, keys = pa.array([value if here else None for here in present], kind), []
        for how in chance.choices(["list", "struct", "map"], k=(at + seed // 2) % 3):
            column, key = nest(column, how)
            keys.insert(0, key)
        columns[f"c{at}"], expected[f"c{at}"] = column, (present, keys, text)
    table = write(columns, row_group_size=chance.choice([2, 100]))
    assert reqlang.loads(RULES).validate("d.parquet").failed_rows == 2
    written, rows = verify("d.parquet", "o.parquet"), verify("d.parquet", "o.csv")
    stored = pq.read_table("d.parquet")
    for name, (present, keys, text) in expected.items():
        assert written[name].cast(stored[name].type).equals(stored[name]), table[name].type
        if (not keys and getattr(stored[name].type, "tz", None)) or stored[name].type == pa.uuid():
            assert written[name].type == stored[name].type
        assert [bool(row[name]) for row in rows] == present
        cell = rows[0][name]
        if keys:
            cell = json.loads(cell, parse_float=str, parse_int=str)
            for key in keys:
                cell = cell[key]
        if isinstance(text, datetime):
            moment = datetime.fromisoformat(cell)
            assert (moment, moment.utcoffset()) == (text, text.utcoffset())
        else:
            assert ("true" if cell is True else cell) == text


@pytest.mark.parametrize(
    "moments",
    [
        np.array(["9999-12-31", "0001-01-01", "2020-01-01T01:02:03.123456"], "M8[us]"),
        np.array(["2020-01-01T01:02:03.123456789"], "M8[ns]"),
    ],
)
def test_int96_timestamps(verify, moments):
    write({"t": moments}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert verify("d.parquet", "o.parquet")["t"].to_numpy().tolist() == moments.tolist()
    assert [row["t"] for row in verify("d.parquet", "o.csv")] == list(map(str, moments))


def test_what_pandas_and_duckdb_write(verify):
    frame = pd.DataFrame({"n": [1], "ok": [True], "month": [pd.Period("2020-01")]})
    frame.assign(band=pd.interval_range(0, 1), kind=pd.Categorical(["a"])).to_parquet("d.parquet")
    (row,) = verify("d.parquet", "o.csv")
    assert (row["month"], row["band"], row["kind"]) == ("2020-01", '{"left": 0, "right": 1}', "a")
    assert verify("d.parquet", "o.parquet").to_pandas()["month"][0] == pd.Period("2020-01")
    cells = f"'{ID}'::uuid id, '{{}}'::json j, interval 3 day gap, '01:02:03+02'::timetz t"
    duckdb.sql(f"copy (select 1 n, true ok, {cells}) to 'd.parquet'")
    (row,) = verify("d.parquet", "o.csv")
    assert (row["id"], row["j"], row["gap"]) == (str(ID), "{}", "P0M3DT0.000S")
    assert verify("d.parquet", "o.parquet")["id"].to_pylist() == [ID]
    rules = reqlang.loads(f'input id, j: text  rule same: id == "{ID}"')
    assert rules.validate("d.parquet").ok


def test_what_polars_writes(verify):
    columns = {
        "big": pl.Series([2**100], dtype=pl.Int128),
        "kind": pl.Series(["a"], dtype=pl.Enum(["a"])),
    }
    frame = pl.DataFrame({"n": [1], "ok": [True], "": ["nameless"], "^a.*$": [2], **columns})
    frame.write_parquet("d.parquet")
    assert list(verify("d.parquet", "o.csv")[0].values())[2:6] == [
        "nameless",
        "2",
        str(2**100),
        "a",
    ]
    CliRunner().invoke(main, ["verify", "r.req", "d.parquet", "-o", "o.parquet"])
    assert pl.read_parquet("o.parquet")[frame.columns].equals(frame)


@pytest.mark.parametrize("kind", [pa.uuid(), pa.list_(pa.timestamp("us", "+05:30"))])
def test_a_column_that_only_one_file_has(verify, tmp_path, kind):
    value = ID.bytes if kind == pa.uuid() else [5]
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.csv").write_text("n,ok\n9,true\n")
    table = write({"c": pa.array([value], kind)})
    (tmp_path / "d.parquet").rename(tmp_path / "data/b.parquet")
    assert verify("data", "o.parquet")["c"].to_pylist() == [None, *table["c"].to_pylist()]
    assert [bool(row["c"]) for row in verify("data", "o.csv")] == [False, True]
    result = CliRunner().invoke(main, ["validate", "r.req", "data", "--failures", "f.parquet"])
    assert (result.exit_code, pq.read_table("f.parquet")["c"].to_pylist()) == (1, [None])


TEXTS = ["007", "1,50", "1e999", "NA", " a ", '5" pipe', "a\nb", "é€", "12%", "01/02/03", "[1", "'"]


@pytest.mark.parametrize("form", ["csv", "tsv", "csv.gz", "jsonl", "json", "xlsx"])
@pytest.mark.parametrize("target", ["o.csv", "o.parquet"])
def test_text_in_any_format(verify, tmp_path, form, target):
    chance, source = random.Random(form + target), tmp_path / f"d.{form}"
    rows = [
        {"n": n, "a": chance.choice(TEXTS), "ok": True, "b": text} for n, text in enumerate(TEXTS)
    ]
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in [rows[0], *map(dict.values, rows)]:
            book.active.append(list(row))
        book.save(source)
    elif "json" in form:
        source.write_text(json.dumps(rows) if form == "json" else "\n".join(map(json.dumps, rows)))
    else:
        encoding = chance.choice(["utf-8", "utf-16", "cp1252"])
        with (gzip.open if "gz" in form else open)(
            source, "wt", encoding=encoding, newline=""
        ) as file:
            writer = csv.DictWriter(file, rows[0], delimiter="\t" if form == "tsv" else ",")
            writer.writeheader()
            writer.writerows(rows)
    written = verify(source.name, target)
    written = written if isinstance(written, list) else written.to_pylist()
    assert [(row["a"], row["b"]) for row in written] == [(row["a"], row["b"]) for row in rows]
