"""The container that values come in, and the order of its columns, change no answer."""

import random
import sqlite3
import uuid
from datetime import date
from decimal import Decimal

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from scipy import sparse

import reqlang
from tests.support.containers import EAGER, FRAMES, ROWS, in_sqlite

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

DAY = date(2024, 3, 1)
WORDS = ["u", "v", "w"]
# A declaration, a condition on `@`, the same in Python, some values, and types that hold them.
KINDS = [
    ("int in 0..100", "@ > 3", lambda v: 3 < v <= 100, [0, 4, 100, 101, -1],
     [pa.int8(), pa.int64(), pa.float64(), pa.decimal128(9, 0)]),
    ("real", "@ <= 0.1", lambda v: v <= 0.1, [0.1, 0.2, -3.0, 0.10001],
     [pa.float64(), pa.float32()]),
    ("real", "@ <= 0.1", lambda v: v <= Decimal("0.1"), [Decimal("0.10"), Decimal("0.11")],
     [pa.decimal128(5, 2)]),
    ("bool", "@", bool, [True, False], [pa.bool_()]),
    ("{u, v}", "@ != v", lambda v: v == "u", WORDS,
     [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())]),
    ("text", '@ != "ü"', lambda v: v == "u", ["u", "ü", "u\u0308"], [pa.string()]),
    ("date", "@ < 2024-03-01", lambda v: v < DAY, [DAY, date(1960, 1, 1)],
     [pa.date32(), pa.timestamp("ms")]),
    ("set of {u, v}", "u in @", lambda v: "u" in v and "w" not in v,
     [[], ["u"], ["v", "u"], ["u", "w"]], [pa.list_(pa.string())]),
    ("seq of real", "@[0] == 0.1", lambda v: v[0] == 0.1, [[0.1, 2.0], [0.2, 0.1]],
     [pa.list_(pa.float32()), pa.large_list(pa.float64())]),
]  # fmt: skip
WIDEN_FLOAT32 = {"pandas rows", "dicts", "iterator", "deque", "polars structs"}  # By themselves.


def problem(seed):
    """Rules, a table, and each row's verdict."""
    rng, size = random.Random(seed), 12
    kinds = [KINDS[seed % len(KINDS)], rng.choice(KINDS)]
    text, columns, verdicts = "", {}, np.ones(size, dtype=bool)
    for name, (declared, condition, holds, pool, types) in zip("ab", kinds, strict=True):
        optional, kind = rng.random() < 0.6, types[seed // len(KINDS) % len(types)]
        weights = [3 if value is not None and holds(value) else 1 for value in [*pool, None]]
        values = rng.choices([*pool, None], weights, k=size)
        text += f"input {name}: {'optional ' * optional}{declared}\n"
        text += f"rule on_{name}: {f'{name} is missing or ' * optional}{condition}\n"
        text = text.replace("@", name)
        narrow = pa.int8() if pa.types.is_decimal(kind) and declared != "real" else None
        columns[name] = pa.array(values, narrow).cast(kind)
        verdicts &= [optional if value is None else bool(holds(value)) for value in values]
    columns["other"] = pa.array(range(size))
    names = rng.sample(list(columns), 3)
    if pa.types.is_nested(columns[names[0]].type):  # No index holds lists.
        names.sort(key=lambda name: name != "other")
    return reqlang.loads(text), pa.table(columns).select(names), verdicts.tolist()


@pytest.mark.parametrize("seed", range(4 * len(KINDS)))
def test_the_same_values_give_the_same_answer(seed, tmp_path):
    rules, table, expected = problem(seed)
    single = "float" in str(table.schema)
    for name, make in (FRAMES | ROWS).items():
        if not (single and name in WIDEN_FLOAT32):
            assert rules.check_batch(make(table)).tolist() == expected, name
            assert rules.validate(make(table)).passed.tolist() == expected, name
    for name, make in EAGER.items():
        rows = [make(table.slice(at, 1)) for at in range(len(table))]
        assert [bool(rules.check(row)) for row in rows] == expected, name
        assert rules.validate(iter(rows)).passed.tolist() == expected, name
    pq.write_table(table, tmp_path / "t.parquet")
    pl.from_arrow(table).write_ndjson(tmp_path / "t.jsonl")
    files = ["t.parquet", "t.jsonl"]
    if not any(pa.types.is_nested(column.type) for column in table.columns):
        pl.from_arrow(table).write_csv(tmp_path / "t.csv")
        files.append("t.csv")
    for name in files:
        assert rules.validate(tmp_path / name, strict=True).passed.tolist() == expected, name


@pytest.mark.parametrize("seed", range(3))
def test_matrices_of_any_library_agree(seed):
    rng = np.random.default_rng(seed)
    X, Y = rng.integers(0, 3, (20, 2)), rng.integers(0, 2, (20, 3))
    rules = reqlang.loads(
        "input m, n: int  output y: set of {u, v, w}  rule r: m > n implies u in y and w not in y"
    )
    expected = ((X[:, 0] <= X[:, 1]) | (Y[:, 0] > Y[:, 2])).tolist()
    tensors = [torch.tensor, lambda a: torch.tensor(a).to_sparse(), lambda a: torch.tensor(a * 1.0)]
    matrices = [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.dok_matrix]
    for make in [np.asarray, np.ma.array, *tensors]:
        assert rules.check_batch(make(X), make(Y)).tolist() == expected
    for make in matrices:
        assert rules.check_batch(X, make(Y)).tolist() == expected
        assert rules.check_batch(X, {"y": make(Y)}).tolist() == expected
        with pytest.raises(reqlang.DataError, match=make.__name__):
            rules.check_batch(make(X), Y)


LABELS = ["low", "high", "very_high", "none"]
SPELLINGS = ["{}", "p_{}", "{}_prob", "P({})", "upper", "mixed"]
NAMED = (
    FRAMES
    | ROWS
    | {
        "sqlite": in_sqlite,
        "sqlite rows": lambda table: in_sqlite(table, sqlite3.Row).fetchall(),
        "records": lambda table: table.to_pandas().to_records(index=False),
        "record rows": lambda table: list(table.to_pandas().to_records(index=False)),
        "series of dicts": lambda table: pd.Series(table.to_pylist()),
        "named tuples": lambda table: table.to_pandas().itertuples(index=False),
    }
)
del NAMED["pandas index"]


def heading(spelling, label):
    if spelling == "mixed":
        spelling = SPELLINGS[LABELS.index(label)].replace("P({})", "the_{}_score")
    return label.upper() if spelling == "upper" else spelling.format(label)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_shuffling_labelled_scores_changes_no_answer(spelling):
    rng = np.random.default_rng(SPELLINGS.index(spelling))
    members = "{" + ", ".join(f'"{label}"' for label in LABELS) + "}"
    one = reqlang.loads(f'output y: {members}  rule r: y != "high"')
    many = reqlang.loads(f'output y: set of {members}  rule r: "high" not in y')
    tags = reqlang.loads(f'output y: seq of {members}  rule r: forall t in y: t != "high"')
    scores = rng.normal(size=(6, 4))
    allowed = np.where(np.arange(4) == 1, -np.inf, scores)
    best = [LABELS[at] for at in allowed.argmax(axis=1)]
    for name, make in NAMED.items():
        if name == "named tuples" and "(" in spelling:  # pandas drops such names.
            continue
        table = pa.table({heading(spelling, LABELS[k]): scores[:, k] for k in rng.permutation(4)})
        assert one.verify_batch(None, scores=make(table)).y.tolist() == best, name
        assert many.verify_batch(None, scores=make(table)).y.tolist() == (allowed > 0).tolist()
        assert tags.verify(None, scores=make(table)).y == best, name
        assert tags.verify_batch(None, scores=[make(table)]).y == [best], name
        if isinstance(rows := make(table), list):
            assert [one.verify(None, scores=row).y for row in rows] == best, name


@pytest.mark.parametrize("seed", range(4))
def test_shuffling_the_rows_of_transitions_changes_no_answer(seed):
    rng, labels = np.random.default_rng(seed), np.array(WORDS)
    rules = reqlang.loads("output y: seq of {u, v, w}  rule r: y[0] != u")
    scores, moves = rng.normal(size=(3, 3)), 3 * rng.normal(size=(3, 3))
    paths = [path for path in np.ndindex(3, 3, 3) if path[0]]
    best = max(paths, key=lambda p: scores[range(3), p].sum() + moves[p[:-1], p[1:]].sum())
    frame = pd.DataFrame(moves, labels, labels).iloc[rng.permutation(3), rng.permutation(3)]
    columns = pd.DataFrame(scores, columns=labels).iloc[:, rng.permutation(3)]
    for table in (frame, dd.from_pandas(frame, npartitions=1, sort=False)):
        assert rules.verify(None, scores=columns, transitions=table).y == list(labels[list(best)])
        assert rules.verify_batch(None, scores=[scores], transitions=table).y == [
            list(labels[list(best)])
        ]


FAR = pa.array([4_000_000] * 2, pa.int32()).cast(pa.date32())
ODD = {
    "period": pa.array(pd.period_range("2024-01", periods=2, freq="M").to_series()),
    "interval": pa.array([pa.MonthDayNano([1, 2, 3])] * 2),
    "duration": pa.array([2**62] * 2, pa.duration("s")),
    "far struct": pa.StructArray.from_arrays([FAR], ["day"]),
    "offset": pa.array([0, 1], pa.timestamp("us", "+05:30")),
    "zoned list": pa.array([[0], [1]], pa.list_(pa.timestamp("ns", "Asia/Kolkata"))),
    "time": pa.array([1, 2], pa.time64("ns")),
    "uuid": pa.array([uuid.UUID(int=n).bytes for n in (1, 2)], pa.uuid()),
    "bytes": pa.array([b"\xff", b""]),
    "map": pa.array([[("k", 1)]] * 2, pa.map_(pa.string(), pa.int8())),
}
# Where the library itself cannot hold or return the column.
UNHELD = {
    "interval": {"polars", "lazy"},
    "offset": {"polars", "lazy"},
    "far struct": {"pandas"},
    "time": {"pandas"},
    "duration": {"relation", "duckdb cursor"},
}


@pytest.mark.parametrize("odd", ODD)
def test_a_column_of_another_type_stops_no_job(odd):
    unread = reqlang.loads("input n: int  output ok: bool  rule r: ok implies n > 1")
    table = pa.table({"n": [1, 2], "odd": ODD[odd], "ok": [True, True]})
    declared = [reqlang.loads(f"input odd: optional {kind}") for kind in ("int", "seq of real")]
    for name, make in FRAMES.items():
        if name in UNHELD.get(odd, ()):
            continue
        assert unread.validate(make(table)).passed.tolist() == [False, True], name
        assert unread.verify_batch(make(table), [True, True]).y.tolist() == [False, True], name
        if name in EAGER:
            assert not unread.check(make(table.slice(0, 1)), True), name
            for rules in declared:  # Declared, it is invalid: never missing, and no crash.
                assert rules.validate(make(table)).invalid == {"odd": 2}, name
                assert "odd" in rules.check(make(table.slice(0, 1))).invalid, name


def test_a_lazy_column_that_no_rule_reads_is_never_computed():
    rules = reqlang.loads("input n: int  rule r: n > 1")
    lazy = pl.LazyFrame({"n": [1, 2], "s": "x"}).with_columns(pl.col("s").cast(pl.Int8))
    relation = duckdb.connect().sql("select ('x' || n)::int s, n from range(1, 3) t(n)")
    for data in (lazy, relation):
        assert rules.check_batch(data).tolist() == [False, True]
        assert rules.validate(data).passed.tolist() == [False, True]
