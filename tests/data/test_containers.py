"""Every container gives what `reader` gives cell by cell."""

import math
import random
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from reqlang.data.frames import read_batch
from reqlang.data.values import BadValue, reader
from reqlang.language.types import (
    BOOL,
    DATE,
    INT,
    REAL,
    TEXT,
    EnumType,
    Field,
    NumberType,
    SeqType,
    SetType,
    Table,
)

FEW = EnumType(("a", "ü", ""))
MANY = EnumType((*(f"w{n}" for n in range(300)), "a", "ü"))
THIRD = NumberType(False, Fraction(1, 10), Fraction(1, 3))
DAYS = Table("days", None, size=2, find_keys=lambda: (date(2024, 3, 1), date(1960, 1, 1))).row_type
KINDS = [
    *(BOOL, INT, REAL, TEXT, DATE, FEW, MANY, THIRD, DAYS),
    *(NumberType(True, 0, 3), NumberType(True, 2**53 + 1), NumberType(False, -(10**400), 10**23)),
    *(NumberType(False, 10**400), NumberType(False, Fraction(1, 10) + Fraction(1, 10**30))),
    *(EnumType((1, 2, 3)), EnumType((7, -1, 0)), EnumType((3, 2**64 - 1, 10**22))),
    *(SetType(FEW), SetType(MANY), SetType(TEXT), SetType(INT)),
    *(SeqType(REAL, 2), SeqType(THIRD), SeqType(TEXT), SeqType(FEW), SeqType(INT)),
]
FLOATS = [0.0, -0.0, 0.1, 1.0, 3.0, 0.25, 1 / 3, 7.0, math.nan, math.inf, -math.inf]
WORDS = ["a", "ü", "u\u0308", "", "1", "w7", "2024-03-01", "2024-13-01"]
MOMENTS = [datetime(2024, 3, 1), datetime(1960, 1, 1), datetime(1960, 1, 1, 0, 0, 1)]
POOLS = {
    "bool": (pa.bool_(), [True, False]),
    "int8": (pa.int8(), [0, 1, 2, 3, -1, 127]),
    "int64": (pa.int64(), [0, 1, 3, 7, 2**53, 2**53 + 1, 2**63 - 1, -(2**63)]),
    "uint64": (pa.uint64(), [0, 3, 2**64 - 1]),
    "float64": (pa.float64(), [*FLOATS, math.nextafter(1 / 3, 1), 1e22, 1e23, 2.0**63, 5e-324]),
    "float32": (pa.float32(), list(np.float32([*FLOATS, 1e22, 16777216]))),
    "float16": (pa.float16(), list(np.float16(FLOATS))),
    "money": (pa.decimal128(12, 2), [Decimal("0.10"), Decimal("3.00"), Decimal("-1234567.89")]),
    "decimal": (pa.decimal128(38, 30), [Decimal("0.1" + "0" * 28 + "1"), Decimal(1)]),
    "text": (pa.string(), WORDS),
    "date": (pa.date32(), [date(2024, 3, 1), date(1, 1, 1), date(9999, 12, 31)]),
    "moment": (pa.timestamp("ns"), MOMENTS),
    "zoned": (pa.timestamp("us", "UTC"), [datetime(2024, 3, 1, tzinfo=UTC)]),
    "words": (pa.list_(pa.string()), [[], ["a", "a"], ["ü", "u\u0308"], ["a", None], ["z"]]),
    "ints": (pa.large_list(pa.int64()), [[], [1, 2], [2, 2, 1], [2**62 + 1], [None, 1]]),
    "pairs": (
        pa.list_(pa.float32(), 2),
        [list(pair) for pair in np.float32([[0.1, 0.25], [1, 1], [np.nan, 1], [np.inf, 0]])],
    ),
}
NULLABLE = {"bool": "boolean", "int8": "Int8", "int64": "Int64", "uint64": "UInt64"}
NULLABLE |= {"float32": "Float32", "float64": "Float64", "text": "string[python]"}
NUMPY = {"text": str, "date": "M8[D]", "moment": "M8[ns]", "pairs": "float32"}
NUMPY |= {name: name for name in POOLS if name == "bool" or name[-1].isdigit()}


def objects(cells):
    array = np.empty(len(cells), dtype=object)
    for row, cell in enumerate(cells):
        array[row] = cell
    return array


def python_containers(cells):
    yield "records", [{"v": cell} for cell in cells]
    yield "lists", {"v": cells}
    yield "objects", {"v": objects(cells)}
    yield "pandas objects", pd.DataFrame({"v": pd.Series(objects(cells), dtype=object)})


def containers(name, cells):
    yield from python_containers(cells)
    arrow = pa.array([cells[0], *cells], POOLS[name][0]).slice(1)
    table = pa.table({"v": pa.chunked_array([arrow[:2], arrow[2:]])})
    yield "arrow", table
    yield "pandas arrow", table.to_pandas(types_mapper=pd.ArrowDtype)
    yield "polars", pl.from_arrow(table, rechunk=False)
    if name in NULLABLE:
        yield "nullable", pd.DataFrame({"v": pd.array(cells, dtype=NULLABLE[name])})
    if name in ("text", "int8", "bool"):
        yield "categorical", pd.DataFrame({"v": pd.Categorical(objects(cells))})
        yield "dictionary", pa.table({"v": arrow.dictionary_encode()})
    if name in ("text", "moment", "zoned", "float32", "words"):
        yield "pandas", table.to_pandas()
    if name == "text":
        yield "polars categorical", pl.DataFrame({"v": pl.Series(cells, dtype=pl.Categorical)})
        yield "polars enum", pl.DataFrame({"v": pl.Series(cells, dtype=pl.Enum(WORDS))})
    if name in NUMPY and not any(cell is None for cell in cells):
        yield "numpy", {"v": np.array(cells, dtype=NUMPY[name])}


def one_by_one(field, cells):
    read = reader(field.type)
    for cell in cells:
        try:
            value = read(cell)
            yield value, value is None and not field.optional
        except BadValue:
            yield None, True


def assert_agree(field, cells, label, data):
    batch = read_batch(data, [field])
    bad = batch.bad.get("v", np.zeros(len(cells), dtype=bool))
    expected = list(one_by_one(field, cells))
    assert list(zip(batch.columns["v"], bad, strict=True)) == expected, (label, field, cells)
    assert bool(batch.bad) == bad.any()
    values = batch.columns["v"].values
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        assert np.isfinite(values).all()
    for row in np.flatnonzero(bad)[:2]:
        absent = next(one_by_one(Field("v", field.type, True), [cells[row]])) == (None, False)
        assert batch.problem("v", row).startswith("a value is required") == absent, (label, field)


@pytest.mark.parametrize("name", POOLS)
def test_typed_containers(name):
    chance = random.Random(name)
    pool = POOLS[name][1]
    for cells in (pool, [None, *pool, None], [None], chance.choices(pool, k=2), pool[:1]):
        for label, data in containers(name, cells):
            for kind in KINDS:
                assert_agree(Field("v", kind, chance.random() < 0.5), cells, label, data)


def test_mixed_lists_are_not_coerced():
    chance = random.Random(1)
    everything = [cell for _, pool in POOLS.values() for cell in pool]
    everything += [None, pd.NA, pd.NaT, Fraction(1, 3), 10**30, {"a"}, (1, 2), [[1]], b"a"]
    everything += [np.array([1, 2]), np.float32([0.1, 0.2]), np.array(1), np.int8(1), np.True_]
    traps = [[1, True], [2**53 + 1, 0.5], [1, "1"], [np.float32(0.1), 0.1], [math.nan, "a"]]
    traps += [[[1, True]], [np.array([1, 2]), np.array([True, False])], [2**63, -1]]
    for cells in traps + [chance.choices(everything, k=chance.randint(1, 4)) for _ in range(120)]:
        for label, data in python_containers(cells):
            for kind in KINDS:
                assert_agree(Field("v", kind, chance.random() < 0.5), cells, label, data)


@pytest.mark.parametrize("kind", [FEW, MANY, TEXT, DATE, INT])
def test_long_pandas_text(kind):
    cells = [*WORDS, None] * 2500
    assert_agree(Field("v", kind, True), cells, "long", pd.DataFrame({"v": cells}))


def test_one_nanosecond_past_midnight_is_no_date():
    moments = np.array(["2024-03-01", "2024-03-01T00:00:00.000000001"], dtype="M8[ns]")
    for make in (dict, pd.DataFrame, pl.DataFrame, pa.table):
        batch = read_batch(make({"v": moments}), [Field("v", DATE)])
        assert batch.bad["v"].tolist() == [False, True]
        assert "midnight" in batch.problem("v", 1)


def test_members_that_share_a_length():
    chance = random.Random(2)
    words = ["", "a", "b", "c", "d", "ab", "ü", "abc", "a" * 257, "b" * 256, "long enough to spill"]
    for _ in range(150):
        kind = EnumType(tuple(chance.sample(words, chance.randint(1, 8))))
        cells = chance.choices(chance.choice([kind.members, [*words, None, "u\u0308"]]), k=30)
        assert_agree(Field("v", kind, True), cells, "polars", pl.DataFrame({"v": cells}))
