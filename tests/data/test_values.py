import enum
import pickle
import subprocess
import sys
from collections import defaultdict, namedtuple
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import reqlang
from reqlang.data.records import RecordReader
from reqlang.data.values import BadValue, OutOfRange, public, reader, show
from reqlang.language.floats import widen
from reqlang.language.types import (
    BOOL,
    DATE,
    INT,
    REAL,
    TEXT,
    EnumType,
    NumberType,
    SeqType,
    SetType,
)

CITY = EnumType(("north", "Zürich", "B-PER"))
DIGIT = EnumType((0, 1, 5))
UNIT = NumberType(False, 0, 1)
TENTH = Fraction(1, 10)
DAY = date(2024, 2, 29).toordinal()


class Region(enum.StrEnum):
    N = "north"


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        (REAL, 0.1, TENTH),
        (REAL, np.float32(0.1), TENTH),
        (REAL, np.float16(0.1), TENTH),
        (REAL, np.longdouble("0.1"), TENTH),
        (REAL, np.array(0.1, dtype=np.float32), TENTH),
        (REAL, pa.scalar(0.1, pa.float32()), TENTH),
        (REAL, Decimal("0.10000000000000000000001"), TENTH + Fraction(1, 10**23)),
        (REAL, Fraction(1, 3), Fraction(1, 3)),
        (INT, 3.0, 3),
        (INT, 1e23, 10**23),
        (INT, Fraction(6, 2), 3),
        (INT, np.uint64(2**64 - 1), 2**64 - 1),
        (BOOL, 1, True),
        (BOOL, 0.0, False),
        (BOOL, np.True_, True),
        (TEXT, "", ""),
        (TEXT, np.str_("u\u0308"), "ü"),
        (CITY, "Zu\u0308rich", 1),
        (CITY, Region.N, 0),
        (DIGIT, 5.0, 2),
        (DATE, "2024-02-29", DAY),
        (DATE, datetime(2024, 2, 29), DAY),
        (DATE, pd.Timestamp("2024-02-29"), DAY),
        (DATE, np.datetime64("2024-02-29", "ns"), DAY),
        (SetType(CITY), ["north", "north"], frozenset({0})),
        (SeqType(REAL), pd.Series([0.1], dtype="float32"), (TENTH,)),
        (SeqType(REAL), pl.Series([0.1], dtype=pl.Float32), (TENTH,)),
        (SeqType(INT, 2), range(2), (0, 1)),
    ],
)
def test_accepted(kind, given, expected):
    value = reader(kind)(given)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize("kind", [BOOL, INT, REAL, TEXT, DATE, CITY, SetType(CITY), SeqType(INT)])
def test_every_spelling_of_missing(kind):
    nothing = [None, np.nan, np.float32("nan"), Decimal("nan"), pd.NA, pd.NaT, np.ma.masked]
    assert {reader(kind)(value) for value in [*nothing, np.datetime64("NaT", "D")]} == {None}


@pytest.mark.parametrize(
    ("kind", "given", "words"),
    [
        (INT, "3", 'expected a whole number, got "3"'),
        (INT, 3.5, "whole number, got 3.5"),
        (INT, True, "got true"),
        (INT, np.timedelta64(3, "ns"), "whole number"),
        (INT, Decimal("1e999999999"), "exponent"),
        (REAL, np.inf, "finite"),
        (REAL, 1j, "complex"),
        (BOOL, 2, "true or false"),
        (BOOL, "true", "true or false"),
        (TEXT, 7, "expected text, got 7"),
        (DIGIT, True, "one of 0, 1, 5"),
        (DIGIT, "1", "one of 0, 1, 5"),
        (CITY, "nort", 'did you mean "north"'),
        (CITY, ["north"], "list"),
        (CITY, "\x1b[2J", r'"\u001b[2J"'),
        (DATE, "20240229", "YYYY-MM-DD"),
        (DATE, "2023-02-29", "YYYY-MM-DD"),
        (DATE, datetime(2024, 2, 29, 0, 0, 1), "midnight"),
        (DATE, datetime(2024, 2, 29, tzinfo=UTC), "zone"),
        (DATE, pd.Timestamp("2024-02-29 00:00:00.000000001"), "midnight"),
        (SeqType(TEXT), "abc", "expected a sequence"),
        (SeqType(INT), {1, 2}, "expected a sequence"),
        (SeqType(INT), [1, None], "position 1 is missing"),
        (SeqType(INT, 3), [1, 2], "expected 3 items, got 2"),
        (SeqType(DATE), pl.Series([datetime(2024, 2, 29, tzinfo=UTC)]), "zone"),
        (SeqType(DATE), pa.array([datetime(2024, 2, 29, tzinfo=UTC)]), "zone"),
        (SeqType(DATE), pl.Series([10**8]).cast(pl.Date), "expected a date"),
        (SetType(CITY), {"north": False}, "expected a set"),
    ],
)
def test_refused(kind, given, words):
    with pytest.raises(BadValue) as caught:
        reader(kind)(given)
    assert words in str(caught.value)
    assert not isinstance(caught.value, OutOfRange)


@pytest.mark.parametrize(
    ("kind", "given", "value"), [(UNIT, 1.1, 11 * TENTH), (SeqType(UNIT), [2, 0.1], (2, TENTH))]
)
def test_a_number_out_of_range_is_kept_for_repair(kind, given, value):
    with pytest.raises(OutOfRange, match=r"in 0\.\.1") as caught:
        reader(kind)(given)
    assert caught.value.value == value


def test_values_go_back_to_users_and_into_messages():
    assert public(SeqType(REAL), (TENTH, 2)) == [0.1, 2.0]
    assert public(SetType(CITY), frozenset({2})) == frozenset({"B-PER"})
    assert public(DATE, DAY) == date(2024, 2, 29)
    assert public(REAL, 10**400) == 10**400
    assert show(SetType(CITY), frozenset({2, 0})) == '{north, "B-PER"}'
    assert show(SeqType(REAL), (TENTH, Fraction(1, 3), 1000)) == "[0.1, 1/3, 1000]"
    assert len(show(INT, 7**9000) + show(TEXT, "a" * 9000) + show(SeqType(INT), (1,) * 999)) < 150


def test_narrow_floats_widen_to_what_they_print_as():
    random = np.random.default_rng(0)
    bits = random.integers(0, 2**32, 30_000, dtype=np.uint32).view(np.float32)
    usual = (10 ** random.uniform(-14, 8, 60_000)).astype(np.float32)
    money = (random.integers(-(10**8), 10**8, 20_000) / 100).astype(np.float32)
    edges = np.float32([*(2.0 ** np.arange(-60, 30)), *(10.0 ** np.arange(-15, 9))])
    near = [np.nextafter(edges, np.float32(end)) for end in (0, np.inf)]
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    for values in (bits, usual, money, edges, *near, halves):
        np.testing.assert_array_equal(widen(values), values.astype(str).astype(np.float64))


INPUTS = (
    reqlang.loads("input age: int  input city: {north, south}  input note: optional text")
    .problem.rule_file()
    .program.inputs
)


@pytest.mark.parametrize(
    "record",
    [
        {"age": 3, "city": "north", "extra": object()},
        defaultdict(str, age=3, city="north"),
        pd.Series({"age": 3, "city": "north"}),
        SimpleNamespace(age=3, city="north"),
        namedtuple("Row", "city age")("north", 3),
        np.array([(3, "north")], dtype=[("age", int), ("city", "U5")])[0],
        [3, "north", None],
    ],
)
def test_every_kind_of_record(record):
    read = pickle.loads(pickle.dumps(RecordReader(INPUTS))).read
    assert read(record) == ([3, 0, None], {})


def test_a_record_reports_every_problem_and_never_raises():
    read = RecordReader(INPUTS).read
    values, problems = read({"age": "3", "note": "hi"})
    assert values == [None, None, "hi"]
    assert "whole number" in problems["age"]
    assert "missing" in problems["city"]
    assert list(read(None)[1]) == ["age", "city"]
    assert "expected a mapping" in read("text")[1]["note"]
    assert "row of 3 values" in read([1])[1]["age"]


def test_plain_data_imports_no_frame_library():
    script = """
import sys, numpy
from reqlang.data import frames, outputs
from reqlang.io import tables, writing
from reqlang.language.types import *
fields = [Field("a", TEXT), Field("b", REAL)]
frames.read_batch([{"a": "x", "b": 1}], fields)
frames.read_batch({"a": numpy.array(["x"]), "b": numpy.float32([0.1])}, fields)
print(sorted({"pandas", "polars", "pyarrow"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
