"""Each container is read as the rows that it holds, or is refused by name."""

import sqlite3
import subprocess
import sys
from array import array
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import reqlang
from reqlang.data.tabular import open_frame

POSITIVE = reqlang.loads("input amount: optional real  rule r: amount is missing or amount > 0")
RATIO = reqlang.loads("input income, debt: real  rule r: debt <= income / 2")
TABLE = pa.table({"note": list("abcde"), "amount": [-1.0, 2.0, None, -4.0, -5.0]})


class Stream:
    def __arrow_c_stream__(self, requested_schema=None):
        return TABLE.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize(
    "make",
    [
        Stream,
        lambda: TABLE.to_reader(max_chunksize=2),
        lambda: duckdb.connect().from_arrow(TABLE),
        lambda: duckdb.connect().register("t", TABLE).execute("select * from t"),
        lambda: dd.from_pandas(TABLE.to_pandas(), npartitions=2),
        lambda: pl.from_arrow(TABLE).lazy().collect_batches(chunk_size=2),
        lambda: nw.from_native(TABLE.to_pandas()),
        lambda: nw.from_native(pl.from_arrow(TABLE).lazy()),
        lambda: TABLE.to_pandas().set_index("amount"),
        lambda: TABLE.to_pandas().set_index(["note", "amount"]),
        lambda: (
            TABLE.to_pandas()
            .set_index("amount", drop=False)
            .set_axis(pd.Index([1] * 5, name="amount"))
        ),
        lambda: iter(TABLE.to_pylist()),
        lambda: TABLE.to_batches(max_chunksize=1),
        lambda: list(pl.from_arrow(TABLE).iter_slices(1)),
        lambda: pl.from_arrow(TABLE).to_struct(),
    ],
)
def test_every_row_is_read(make):
    assert POSITIVE.check_batch(make()).tolist() == [False, True, True, False, False]
    report = POSITIVE.validate(make())
    assert (report.rows, report.failed_rows) == (5, 3)


def test_a_stream_needs_no_pandas():
    script = """
import sys
class NoPandas:
    def find_spec(name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoPandas)
import polars as pl, reqlang
class Stream:
    def __arrow_c_stream__(self, requested_schema=None):
        return pl.DataFrame({"a": [1, -1], "b": "x"}).__arrow_c_stream__(requested_schema)
print(reqlang.loads("input a: int  input b: {x}  rule r: a > 0").check_batch(Stream()).tolist())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[True, False]\n"


def test_a_function_gets_the_rows_of_a_stream():
    rules = reqlang.from_function(lambda x, y: x["note"] == y, ["a", "b"])
    assert rules.check_batch(TABLE.to_reader(), ["b"] * 5).tolist() == [0, 1, 0, 0, 0]


class Headings:
    """Iterates as most frames do."""

    def __len__(self):
        return 5

    def __iter__(self):
        return iter(["note", "amount"])


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (Headings(), "Headings"),
        (iter(["note", "amount"]), "list_iterator"),
        (TABLE.to_batches(), "RecordBatch"),
        (iter([TABLE.to_pandas()]), "DataFrame"),
        (pl.Series([-1.0]), "Series"),
        (TABLE["amount"], "ChunkedArray"),
        (object(), "object"),
    ],
)
def test_what_holds_no_rows_is_refused_by_name(data, name):
    with pytest.raises(reqlang.DataError, match=f"expected a frame.*of type {name}"):
        POSITIVE.check_batch(data)


def test_a_function_is_not_given_headings_for_rows():
    with pytest.raises(reqlang.DataError, match="Headings"):
        reqlang.from_function(lambda x, y: True, [0]).mask(Headings())


def test_an_item_that_is_no_record_does_not_pass_for_missing():
    rows = [{"note": "a"}, datetime(2024, 1, 1)]
    assert POSITIVE.check_batch(rows).tolist() == [True, False]


def test_a_stream_that_breaks_is_an_error():
    def batches():
        yield from TABLE.to_batches()
        raise OSError("the disk is gone")

    with pytest.raises(reqlang.DataError, match=r"RecordBatchReader cannot be read.*disk is gone"):
        POSITIVE.validate(pa.RecordBatchReader.from_batches(TABLE.schema, batches()))


@pytest.mark.parametrize("factory", [None, sqlite3.Row])
@pytest.mark.parametrize(
    "columns", ["*", "income, debt", "1, debt, income", "income, debt + 0", "income + 0, debt + 0"]
)
def test_a_cursor_goes_by_name_wherever_it_has_names(columns, factory):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("create table t(debt, income); insert into t values (1, 9), (9, 1)")
        database.row_factory = factory
        query = f"select {columns} from t"
        if factory and "+" in columns:  # Such rows have names of their own.
            assert not RATIO.check_batch(database.execute(query)).any()
            return
        assert RATIO.check_batch(database.execute(query)).tolist() == [True, False]
        assert RATIO.validate(database.execute(query)).passed.tolist() == [True, False]
        with pytest.raises(reqlang.DataError, match="no column `income`"):
            RATIO.check_batch(database.execute("select debt, income + 0 from t"))
        with pytest.raises(reqlang.DataError, match="has no result"):
            RATIO.check_batch(database.cursor())


def test_a_view_has_headings_an_index_and_columns():
    frame = pd.DataFrame({"b": np.float32([0.1, 0.2]), 7: [3, 4]}, index=["ann", "bob"])
    view = open_frame(frame)
    assert (view.headings, list(view.index), view.size) == (["b", 7], ["ann", "bob"], 2)
    assert np.asarray(view.column(0)).dtype == np.float32
    assert open_frame(frame.reset_index()).index is None
    row = open_frame(frame[7], row=True)
    assert (row.headings, row.size, list(row.column(1))) == (["ann", "bob"], 1, [4])
    assert [open_frame(data) for data in (frame[7], {"a": [1]}, [1], np.eye(2))] == [None] * 4


EVENING = datetime(2024, 3, 1, 19, tzinfo=ZoneInfo("America/New_York"))
TENTHS = np.float32([[0.1, 0.1]])
SMALL = "seq of real  rule r: a[0] <= 0.1"


@pytest.mark.parametrize(
    ("declared", "column", "feasible"),
    [
        ("date", pa.array([EVENING]), False),
        ("real  rule r: a <= 0.1", pa.array(TENTHS[0, :1]), True),
        ("real  rule r: a <= 0.1", pa.array(TENTHS[0, :1]).dictionary_encode(), True),
        ("int  rule r: a % 2 == 1", pa.array([2**53 + 1]), True),
        (SMALL, pa.array(list(TENTHS)), True),
        (SMALL, pa.FixedShapeTensorArray.from_numpy_ndarray(TENTHS), True),
        ("set of {u, v}  rule r: v in a and u not in a", pa.array([[False, True]]), True),
    ],
)
def test_one_row_is_read_as_a_batch_is(declared, column, feasible):
    rules = reqlang.loads(f"input a: {declared}")
    table = pa.table({"a": column, "unread": [0.5]})
    frames = [table, pl.from_arrow(table), table.to_pandas(types_mapper=pd.ArrowDtype)]
    frames.append(frames[1].with_columns(wide=pl.Series([2**100], dtype=pl.Int128)))
    for frame in frames:
        assert rules.check_batch(frame).tolist() == [feasible]
        assert rules.check_batch([frame]).tolist() == [feasible]
        assert bool(rules.check(frame)) == feasible
    assert bool(rules.check(pd.Series(pd.arrays.ArrowExtensionArray(column), ["a"]))) == feasible


@pytest.mark.parametrize(
    "column",
    [
        pa.array(list(TENTHS), pa.list_view(pa.float32())),
        pa.FixedShapeTensorArray.from_numpy_ndarray(TENTHS),
        pa.RunEndEncodedArray.from_arrays([1], pa.array(list(TENTHS))),
    ],
)
def test_no_layout_widens_a_float32(column):
    rules = reqlang.loads(f"input a: {SMALL}")
    assert rules.check_batch({"a": column}).tolist() == [True]
    assert rules.check({"a": column[0]})


def test_one_row_has_its_index_and_its_members_columns():
    rules = reqlang.loads(
        "input country: optional text  input s: set of {u, v}  rule r: country is missing or u in s"
    )
    frame = pd.DataFrame({"country": ["FR"], "s_u": [False], "s_v": [True]}).set_index("country")
    assert rules.check(frame).violated == ("r",)
    twice = pd.Series([1, 2], ["amount", "amount"])
    assert "more than once" in POSITIVE.check(twice).invalid["amount"]


@pytest.mark.parametrize("nested", [False, True])
def test_chunks_whose_dictionaries_outgrow_their_codes(nested):
    words = [[f"{letter}{n}" for n in range(100)] for letter in "ab"]
    chunks = [pa.array(pd.Categorical([*part, None])) for part in (*words, words[1])]
    if nested:
        chunks = [pa.ListArray.from_arrays(np.arange(102, dtype=np.int32), c) for c in chunks]
    rule = 'seq of text  rule r: a[0] == "b7"' if nested else 'text  rule r: a == "b7"'
    report = reqlang.loads(f"input a: {rule}").validate(pa.table({"a": pa.chunked_array(chunks)}))
    assert (np.flatnonzero(report.passed).tolist(), report.invalid) == ([108, 209], {"a": 3})


def test_an_index_that_arrow_keeps_only_as_a_range():
    frame = pd.DataFrame({"note": list("abc")}, pd.RangeIndex(-1, 2, name="amount"))
    table = pa.Table.from_pandas(frame)
    assert table.column_names == ["note"]
    for data in (frame, table, table.to_reader(1), dd.from_pandas(frame, npartitions=2)):
        assert POSITIVE.validate(data).passed.tolist() == [False, False, True]
    with pytest.raises(reqlang.DataError, match=r"`amount` was a pandas index.*preserve_index"):
        POSITIVE.check_batch(table.slice(1))
    assert reqlang.loads("input note: text").check_batch(table.slice(1)).all()


def test_a_heading_of_several_levels_is_its_first_if_the_rest_are_empty():
    frame = TABLE.to_pandas().groupby("amount").agg({"note": ["min"]}).reset_index()
    assert POSITIVE.check_batch(frame).tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("frame", "said"),
    [
        (pd.DataFrame({"amont": [-1]}), "is `amont` meant to be `amount`"),
        (pd.DataFrame([[-1]]), "no declared name is a column; the data has `0`"),
        (pd.DataFrame({("amount", "sum"): [-1]}), "no declared name is a column"),
    ],
)
def test_a_column_that_may_have_been_meant_warns(frame, said):
    for call in (POSITIVE.check, POSITIVE.check_batch):
        with pytest.warns(UserWarning, match=said):
            assert call(frame)


def test_groups_and_batches_are_not_rows():
    from torch.utils.data import DataLoader

    for data in (TABLE.to_pandas().groupby("note"), DataLoader([{"amount": 1.0}] * 4, 2)):
        for call in (POSITIVE.check_batch, POSITIVE.validate):
            with pytest.raises(reqlang.DataError, match=type(data).__name__):
                call(data)


def test_pythons_arrays_and_nested_tensors_do_not_widen_a_float32():
    import torch

    assert reqlang.loads("input a: real  rule r: a == 0.1").validate({"a": array("f", [0.1])}).ok
    nested = torch.nested.nested_tensor([TENTHS[0], TENTHS[0, :1]], layout=torch.jagged)
    assert reqlang.loads(f"input a: {SMALL}").check_batch({"a": nested}).tolist() == [True, True]
