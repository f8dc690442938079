"""`validate` on data that is no file: streams, `strict` and `missing`."""

import sqlite3
import weakref
from contextlib import closing
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import reqlang
from reqlang.data.tabular import PIECE_ROWS
from tests.support.containers import FRAMES, ROWS, in_sqlite

RULES = reqlang.loads(
    "input n: int  input limit: optional int  output decision: {no, yes}\n"
    "rule small: limit is missing or n <= limit  rule even: decision == yes implies n % 2 == 0"
)
EVERY = FRAMES | ROWS | {"sqlite": in_sqlite, "frames": lambda table: iter(table.to_batches(2))}


@pytest.mark.parametrize(
    "name", ["reader", "dataset", "lazy", "relation", "duckdb cursor", "sqlite"]
)
def test_a_stream_gives_the_report_of_the_whole(name):
    n = np.arange(PIECE_ROWS + 5)
    table = pa.table({"limit": np.full(len(n), n[-3]), "n": n, "decision": ["yes"] * len(n)})
    stream = table.to_reader(1000) if name == "reader" else EVERY[name](table)
    report = RULES.validate(stream)
    assert report.passed.tolist() == ((n % 2 == 0) & (n <= n[-3])).tolist()
    assert [found.place for found in report.rules["small"].examples] == [f"row {r}" for r in n[-2:]]
    assert report.without_run().to_dict() == RULES.validate(table).without_run().to_dict()


@pytest.mark.parametrize("reader", [False, True])
def test_a_stream_is_let_go_of_piece_by_piece(reader):
    arrays, most = [], []

    def batches():
        for _ in range(8):
            most.append(sum(array() is not None for array in arrays))
            n = np.arange(PIECE_ROWS)
            arrays.append(weakref.ref(n))
            yield pa.record_batch({"n": n})

    schema = pa.schema({"n": pa.int64()})
    data = pa.RecordBatchReader.from_batches(schema, batches()) if reader else batches()
    assert RULES.validate(data).rows == 8 * PIECE_ROWS
    assert max(most) <= 3


@pytest.mark.parametrize("heading", ["n", "anything"])
def test_a_cursor_is_checked_before_it_is_fetched_to_its_end(heading):
    rules, checked = reqlang.loads("input n: int  rule r: n > 0"), []
    with closing(sqlite3.connect(":memory:")) as database:
        database.create_function("seen", 1, lambda n: checked.append(rules.queries.oracle) or n)
        rows = "with recursive t(i) as (select 0 union all select i + 1 from t limit 50000)"
        report = rules.validate(database.execute(f"{rows} select seen(i) {heading} from t"))
    assert (report.rows, report.failed_rows) == (50_000, 1)
    assert checked[-1] > 25_000


def test_a_cursor_that_is_described_only_after_a_fetch():
    class Late(sqlite3.Cursor):
        description = None

        def fetchmany(self, size):
            self.description = super().description
            return super().fetchmany(size)

    with closing(sqlite3.connect(":memory:")) as database:
        cursor = database.cursor(Late).execute('select 2 "limit", 3 n union all select 3, 2')
        assert RULES.validate(cursor).passed.tolist() == [False, True]


def test_frames_of_several_libraries_are_one_data_set(tmp_path):
    (tmp_path / "n.csv").write_text("n,limit\n1,2\n3,2\n5,9\n")
    with pd.read_csv(tmp_path / "n.csv", chunksize=2) as chunks:
        assert RULES.validate(chunks).passed.tolist() == [True, False, True]
    frames = [pl.LazyFrame({"limit": [0, 5], "n": [1, 1]}), pa.table({"n": [7, 8]})]
    assert RULES.validate(frames).passed.tolist() == [False, True, True, True]
    with pytest.raises(reqlang.DataError, match=r"only some of the frames hold the outputs.*row 4"):
        RULES.validate([*frames, pa.table({"n": [1], "decision": ["no"]})])
    with pytest.raises(reqlang.DataError, match=r"expected a frame.*of type dict"):
        RULES.validate(iter([*frames, {"n": 1}]))


@pytest.mark.parametrize("name", ["reader", "lazy", "relation", "duckdb cursor", "sqlite"])
def test_an_empty_stream_is_not_ok_and_still_needs_its_columns(name):
    table = pa.table({"n": [1], "other": [1]}).slice(0, 0)
    assert (RULES.validate(EVERY[name](table)).rows, RULES.validate(iter([])).ok) == (0, False)
    with pytest.raises(reqlang.DataError, match="no column `n`"):
        RULES.validate(EVERY[name](table.rename_columns(["limit", "other"])))


@pytest.mark.parametrize("name", EVERY)
def test_a_near_match_is_noted_and_refused_under_strict(name):
    table = pa.table({"id": [1], "decison": ["yes"], "n": [5], "limt": [3]})
    report = RULES.validate(EVERY[name](table))
    assert report.ok
    assert report.notes == (
        "there is no column for `limit`; is `limt` meant to be `limit`?",
        "there is no column for `decision`; is `decison` meant to be `decision`?",
    )
    with pytest.raises(reqlang.DataError, match="no columns `limit`, `decision`; is `limt` meant"):
        RULES.validate(EVERY[name](table), strict=True)
    whole = table.rename_columns(["id", "decision", "n", "limit"])
    report = RULES.validate(EVERY[name](whole), strict=True)
    assert (report.ok, report.notes) == (False, ())


def test_under_strict_nothing_goes_by_position_but_whole_rows():
    assert RULES.validate(np.array([[1, 2]])).ok
    with pytest.raises(reqlang.DataError, match="3 columns"):
        RULES.validate(np.array([[1, 2]]), strict=True)
    with pytest.raises(reqlang.DataError, match="no columns `n`"):
        RULES.validate(in_sqlite(pa.table({"a": [1], "b": [2], "c": ["no"]})), strict=True)


def test_a_member_is_spelt_exactly_in_a_frame_and_under_strict(tmp_path):
    rules, path = reqlang.loads("input state: {completed, open}"), tmp_path / "t.parquet"
    pl.DataFrame({"state": ["COMPLETED", "open"]}).write_parquet(path)
    assert rules.validate(path).ok
    for data, strict in [
        (path, True),
        (pl.scan_parquet(path), True),
        (pl.read_parquet(path), False),
    ]:
        assert rules.validate(data, strict=strict).invalid == {"state": 1}


@pytest.mark.parametrize("name", EVERY)
def test_marks_of_a_missing_cell(name):
    rules = reqlang.loads(
        "input n: optional int in 0..9  input r: optional real  input s: optional {u}\n"
        "rule r_given: r is missing or r > 0"
    )
    table = pa.table({"s": ["u", " - ", "?", "u"], "n": [-999, 1, 1, -1], "r": [1, -999.0, 1, 1]})
    assert not rules.validate(EVERY[name](table)).passed.any()
    report = rules.validate(EVERY[name](table), missing=["-", "-999"])
    assert (report.passed.tolist(), report.invalid) == ([1, 1, 0, 0], {"s": 1, "n": 1})


@pytest.mark.parametrize(
    "column", [np.float32([-9.9, 1]), pd.Categorical([-9.9, 1]), ["-", 1], [Decimal("-9.90"), 1]]
)
def test_a_mark_is_found_in_any_layout(column):
    rules = reqlang.loads("input r: real")
    report = rules.validate({"r": column}, missing=["-", "-9.9"])
    assert [cell.problem for cell in report.bad_cells["r"].examples] == [
        "a value is required, but it is missing"
    ]


def test_only_strict_and_missing_apply_to_a_frame():
    with pytest.raises(reqlang.DataError, match=r"^`sheet` can be given only with files"):
        RULES.validate({"n": [1]}, strict=True, sheet="2024")


def test_an_invalid_cell_is_not_shown_as_missing():
    rules = reqlang.loads("input a: int in 0..100  input b: int  assume s: a > 3 and b > 3")
    report = rules.validate({"a": [500, None, [1]], "b": [4, 4, 4]})
    shown = [example.values["a"] for example in report.rules["s"].examples]
    assert shown == ["500 (invalid)", "missing", "invalid"]
    assert "for a = invalid, b = 1" in rules.check({"a": 500, "b": 1}).invalid["s"]
