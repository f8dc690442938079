from dataclasses import dataclass
from datetime import date
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from reqlang.data.columns import Column, Ragged
from reqlang.data.frames import read_batch, records
from reqlang.data.outputs import public_batch, read_outputs
from reqlang.errors import DataError
from reqlang.language.types import BOOL, DATE, INT, REAL, TEXT, EnumType, Field, SeqType, SetType

PET = EnumType(("cat", "dog", "eel"))
FIELDS = [Field("age", INT), Field("income", REAL)]
ROWS = [{"age": 1, "income": 0.1}, {"age": 2, "income": 5.0}]
SEEN = [Field("seen", SetType(PET))]


@dataclass(slots=True)
class Person:
    age: int
    income: float


def listed(batch):
    return {name: list(column) for name, column in batch.columns.items()}


@pytest.mark.parametrize(
    "data",
    [
        np.float32([[1, 0.1], [2, 5]]),
        np.array([[1, 0.1], [2, 5]], dtype=object),
        [[1, 0.1], (2, 5)],
        [Person(**row) for row in ROWS],
        np.array(ROWS),
        (row for row in ROWS),
        [row for _, row in pd.DataFrame(ROWS).iterrows()],
        pd.DataFrame(ROWS, index=[9, 9]),
        pd.DataFrame(ROWS).to_records(),
        pl.DataFrame(ROWS).lazy(),
        pa.RecordBatch.from_pylist(ROWS),
    ],
)
def test_every_form_of_a_batch(data):
    assert listed(read_batch(data, FIELDS)) == {"age": [1, 2], "income": [Fraction(1, 10), 5]}


def test_an_array_is_the_only_sequence():
    pixels = np.arange(6.0).reshape(3, 2)
    for data in (pixels, np.asfortranarray(pixels), pixels.tolist(), pixels.astype(object)):
        batch = read_batch(data, [Field("p", SeqType(REAL, 2))])
        assert listed(batch) == {"p": [(0, 1), (2, 3), (4, 5)]}


def test_a_masked_cell_is_missing():
    batch = read_batch(np.ma.array([[1, 2]], mask=[[True, False]]), FIELDS)
    assert listed(batch) == {"age": [None], "income": [2]}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"age": [1], "incom": [1]}, "no column `income`; is `incom` meant"),
        ([{"Age": 1, "income": 1}], "no column `age`; is `Age` meant"),
        ({"age": [1], "income": [1, 2]}, "`age` has 1 row, `income` has 2 rows"),
        (ROWS[0], "`age` to be a column"),
        (np.zeros((2, 3)), r"2 columns \(`age`, `income`\), got the shape \(2, 3\)"),
        (pd.DataFrame([[1, 2, 3]], columns=["age", "income", "age"]), "columns 1 and 3"),
        (None, "no columns `age`, `income`"),
        ("loans.csv", "expected a frame"),
        (pd.Series(ROWS[0]), "expected a frame"),
    ],
)
def test_unusable_batches(data, words):
    with pytest.raises(DataError, match=words):
        read_batch(data, FIELDS)


def test_a_lenient_list_treats_each_record_alone():
    batch = read_batch([{"age": 1}, 7], FIELDS, lenient=True)
    assert batch.bad["income"].tolist() == [True, True]
    assert "missing" in batch.problem("income", 0)
    assert "expected a mapping" in batch.problem("income", 1)


def test_sizes_without_columns():
    optional = [Field("note", TEXT, optional=True)]
    assert listed(read_batch(None, optional, size=2)) == {"note": [None, None]}
    with pytest.warns(UserWarning, match="no declared name is a column"):
        assert read_batch(pl.DataFrame(ROWS), optional, size=9).size == 2
    assert read_batch(pl.DataFrame(), [], size=9).size == 9
    assert read_batch([None] * 3, []).size == 3
    assert read_batch([], FIELDS).size == 0


def test_taken_rows_keep_their_problems():
    batch = read_batch({"age": [1, "x", 2.5, 4]}, FIELDS[:1])
    taken = batch.take(slice(1, None)).take(np.array([1, 0, 2]))
    assert taken.bad["age"].tolist() == [True, True, False]
    assert (taken.cell("age", 0), taken.problem("age", 1)[-3:]) == (2.5, '"x"')
    assert batch.take(slice(0, 1)).bad == {}


def test_clean_numbers_are_not_copied_and_dirty_ones_are_not_changed():
    ages, incomes = np.array([1, 2]), np.array([1, np.inf])
    batch = read_batch({"age": ages, "income": incomes}, FIELDS)
    assert np.shares_memory(batch.columns["age"].values, ages)
    assert incomes[1] == np.inf


def test_the_rows_of_any_batch():
    for data in (ROWS, pd.DataFrame(ROWS), pl.DataFrame(ROWS), pa.Table.from_pylist(ROWS)):
        assert records(data) == ROWS
    array = np.zeros((2, 2))
    assert records(array) is array
    assert records({"age": [1, 2], "income": [0.1, 5.0]}) == ROWS


def test_sets_of_many_labels_are_ragged_as_inputs_and_dense_as_outputs():
    fields = [Field("seen", SetType(EnumType(tuple(range(1000)))))]
    ragged = read_batch({"seen": [[7, 7, 9], []]}, fields).columns["seen"].values
    assert isinstance(ragged, Ragged)
    assert ragged.lengths.tolist() == [2, 0]
    table = read_outputs([[7, 7, 9], []], fields).columns["seen"].values
    assert np.argwhere(table).tolist() == [[0, 7], [0, 9]]


@pytest.mark.parametrize(
    "given",
    [
        [{"cat", "eel"}, []],
        np.array([[True, False, True], [False] * 3]),
        np.array([[1, 0, 1], [0, 0, 0]]),
        [[True, False, True], [False] * 3],
        {"seen": np.array([[1, 0, 1], [0, 0, 0]])},
        [{"seen": ["eel", "cat"]}, set()],
        pd.DataFrame({"seen_eel": [1, 0], "seen_dog": [0, 0], "seen_cat": [True, False]}),
    ],
)
def test_every_form_of_a_batch_of_sets(given):
    column = read_outputs(given, SEEN).columns["seen"]
    assert column.values.flags.f_contiguous
    assert public_batch(column).tolist() == [[True, False, True], [False] * 3]


def test_bad_outputs():
    batch = read_outputs(np.array([[1, 0.5, 1]]), SEEN)
    assert "`dog`: expected true or false, got 0.5" in batch.problem("seen", 0)
    with pytest.raises(DataError, match=r"\(n, 3\)"):
        read_outputs(np.zeros((2, 4), dtype=bool), SEEN)
    with pytest.raises(DataError, match=r"\(n,\)"):
        read_outputs(np.zeros((2, 3)), [Field("pet", PET)])
    with pytest.raises(DataError, match="for each row"):
        read_outputs("cat", [Field("pet", PET)])
    with pytest.raises(DataError, match="Y has no column `income`"):
        read_outputs({"age": [1]}, FIELDS)
    assert list(read_outputs([{"age": 1}], FIELDS).bad) == ["income"]


@pytest.mark.parametrize(
    ("kind", "given", "dtype"),
    [
        (PET, ["dog", "cat"], "U"),
        (EnumType((5, 7)), [7, 5], "i"),
        (BOOL, [True, False], "b"),
        (INT, [10**30, 1], "O"),
        (TEXT, ["a\0", ""], "O"),
        (DATE, [date(2024, 3, 1), date(1, 1, 1)], "M"),
    ],
)
def test_outputs_come_back_as_they_went(kind, given, dtype):
    def round_trip(values):
        return public_batch(read_outputs(values, [Field("y", kind)]).columns["y"])

    assert (round_trip(given).tolist(), round_trip(given).dtype.kind) == (given, dtype)
    assert round_trip([None, *given]).tolist() == [None, *given]


def test_unknown_outputs_never_show_what_they_hold():
    hidden = np.array([True, False])
    reals = np.array([0.1, 7.0])
    np.testing.assert_array_equal(public_batch(Column(REAL, reals, hidden)), [0.1, np.nan])
    assert reals[1] == 7
    sets = Column(SetType(PET), np.ones((2, 3), dtype=bool), hidden)
    assert public_batch(sets).sum(axis=1).tolist() == [3, 0]
    tags = Column.of(SeqType(PET), [(1, 0), (2,)])
    assert public_batch(Column(tags.type, tags.values, hidden)) == [["dog", "cat"], None]
    kept = read_outputs(np.float32([[0.1]]), [Field("y", REAL)]).columns["y"]
    assert public_batch(kept).tolist() == [0.1]
