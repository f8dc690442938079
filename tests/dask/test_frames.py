"""Dask DataFrames give what one process gives for the whole frame."""

import datetime
import os
import signal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client

import reqlang
import reqlang.dask

RULES = """
input n: int in 0..
output grade: {low, mid, high}
rule top: grade == high implies n > 10
rule lucky: n != 13
"""
GRADES = ["low", "mid", "high"]
COLUMNS = ["p_low", "p_mid", "p_high"]


@pytest.fixture
def rules():
    return reqlang.loads(RULES)


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.dirichlet([1] * 3, 600), columns=COLUMNS)
    table["n"] = np.r_[np.full(140, 20), random.integers(-1, 20, 460)]
    table["grade"] = random.choice(GRADES, 600)
    return table.set_axis(range(1000, 1600))


def by_hand(table, preferences):
    """Each row's first feasible grade, and its status."""
    for n, order in zip(table["n"], preferences, strict=True):
        feasible = [g for g in order if n >= 0 and n != 13 and (g != "high" or n > 10)]
        status = "kept" if feasible[:1] == order[:1] else "repaired"
        yield (feasible[0], status) if feasible else (None, "rejected")


def answers(verified):
    grades = [None if pd.isna(grade) else grade for grade in verified["verified_grade"]]
    return list(zip(grades, verified["verified_status"], strict=True))


def ranked(table):
    return [[GRADES[k] for k in np.argsort(-row)] for row in table[COLUMNS].to_numpy()]


@pytest.mark.parametrize("model", [{"probs": "p_"}, {"scores": "p_"}, {"probs": COLUMNS}, {}])
def test_the_verified_frame_has_the_best_feasible_labels(rules, table, model):
    frame = dd.from_pandas(table, npartitions=5)
    lazy = reqlang.dask.verify(rules, frame, **model)
    verified = lazy.compute()
    preferences = ranked(table) if model else [[grade, *GRADES] for grade in table["grade"]]
    assert answers(verified) == list(by_hand(table, preferences))
    pd.testing.assert_frame_equal(verified[table.columns], frame.compute())
    assert lazy.dtypes.equals(verified.dtypes)
    assert lazy.divisions == frame.divisions


def test_the_minimum_strategy_and_a_path_of_rules(table, tmp_path):
    (tmp_path / "r.req").write_text(RULES)
    frame = dd.from_pandas(table, npartitions=3)
    verified = reqlang.dask.verify(tmp_path / "r.req", frame, probs="p_", strategy="minimum")
    expected = by_hand(table, [[order[0], *GRADES] for order in ranked(table)])
    assert answers(verified.compute()) == list(expected)


def test_nothing_is_computed_until_it_is_asked_for(rules, table):
    def unreadable(_):
        raise ZeroDivisionError

    lazy = reqlang.dask.verify(rules, dd.from_map(unreadable, [0], meta=table[:0]))
    assert list(lazy.columns[-3:]) == ["verified_grade", "verified_status", "verified_rules"]
    with pytest.raises(ZeroDivisionError):
        lazy.compute()


def test_every_kind_of_output_has_one_type_in_every_partition():
    rules = reqlang.loads(
        "input n: int  output on: bool  output k: int  output r: real  output day: date "
        "output tags: set of {a, b}  output path: seq of int "
        f"rule every: n > 0 and on and k >= {4 * 10**18 + 1} and r >= 0.5 and a in tags"
    )
    day = datetime.date(2024, 2, 29)
    values = {"on": False, "k": 1, "r": 0.5, "day": "2024-02-29", "tags_a": 0, "tags_b": 1}
    table = pd.DataFrame({"n": [1, 0, 2]} | values)
    table["path"] = pd.array([[1, 2]] * 3, dtype=pd.ArrowDtype(pa.list_(pa.int64())))
    frame = dd.from_pandas(table, npartitions=3)
    lazy = reqlang.dask.verify(rules, frame[frame["n"] < 2])  # Repaired, rejected, and empty.
    parts = [part.compute() for part in lazy.partitions]
    assert [part.dtypes.to_dict() for part in parts] == [lazy.dtypes.to_dict()] * 3
    repaired, rejected = (part.filter(like="verified_").iloc[0].tolist() for part in parts[:2])
    assert repaired == [True, 4 * 10**18 + 1, 0.5, day, 1, 1, [1, 2], "repaired", "every"]
    assert all(cell is pd.NA for cell in rejected[:-2])


def test_an_integer_too_large_for_its_column_is_refused():
    frame = dd.from_pandas(pd.DataFrame({"y": [1]}))
    unbounded = reqlang.loads(f"output y: int  rule r: y >= {10**30}")
    with pytest.raises(reqlang.DataError, match="beyond 64 bits"):
        reqlang.dask.verify(unbounded, frame).compute()
    bounded = reqlang.loads(f"output y: int in ..{10**40}  rule r: y >= {10**30}")
    assert reqlang.dask.verify(bounded, frame).compute()["verified_y"].tolist() == [str(10**30)]


@pytest.mark.parametrize(
    ("change", "options", "complaint"),
    [
        (lambda f: f.drop(columns="n"), {}, "no column `n`"),
        (lambda f: f.drop(columns="grade"), {}, "`scores` or `probs`"),
        (lambda f: f.assign(verified_status=1), {}, "overwritten"),
        (lambda f: f.compute(), {}, "expected a Dask DataFrame"),
        (lambda f: f, {"probs": "q_"}, "no column `q_low`"),
        (lambda f: f, {"probs": COLUMNS[:2]}, "lists 2 columns"),
        (lambda f: f, {"probs": set(COLUMNS)}, "a prefix or a list"),
        (lambda f: f, {"probs": "p_", "scores": "p_"}, "not both"),
        (lambda f: f, {"strategy": "worst"}, "`strategy`"),
    ],
)
def test_a_mistake_is_found_before_any_work(rules, table, change, options, complaint):
    with pytest.raises(reqlang.DataError, match=complaint):
        reqlang.dask.verify(rules, change(dd.from_pandas(table, npartitions=2)), **options)


def test_a_bad_score_is_placed_also_from_a_worker(rules, table, cluster):
    table.iloc[305, 1] = 7
    lazy = reqlang.dask.verify(rules, dd.from_pandas(table, npartitions=2), probs="p_")
    with Client(cluster), pytest.raises(reqlang.DataError, match="partition 1, row 5, column `p_m"):
        lazy.compute()


def test_the_log_of_zero_is_a_score(rules):
    table = pd.DataFrame({"n": [1], "slow": -np.inf, "smid": -9.0, "shigh": np.inf})
    verified = reqlang.dask.verify(rules, dd.from_pandas(table), scores="s").compute()
    assert answers(verified) == [("mid", "repaired")]


def same_reports(ours, theirs):
    assert ours.without_run().to_dict() == theirs.without_run().to_dict()
    assert ours.passed.tolist() == theirs.passed.tolist()


@pytest.mark.parametrize("dropped", [[], ["grade"]])
def test_the_report_is_that_of_the_whole_frame(rules, table, dropped):
    table = table.drop(columns=dropped)
    frame = dd.from_pandas(table, npartitions=30)
    frame = frame[frame["p_low"] > 0.7]  # Some partitions are left empty.
    whole = reqlang.loads(RULES)
    same_reports(rules.validate(frame), whole.validate(table[table["p_low"] > 0.7]))
    assert rules.queries.oracle == whole.queries.oracle > 0


def killing_once(frame, flag):
    def kill(rows, partition_info):
        if partition_info["number"] == 6 and not flag.exists():
            flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return rows

    return frame.map_partitions(kill, meta=frame)


def test_a_killed_worker_changes_no_count(rules, table, cluster, tmp_path):
    frame = killing_once(dd.from_pandas(table, npartitions=12), tmp_path / "killed")
    whole = reqlang.loads(RULES)
    with Client(cluster):
        same_reports(reqlang.dask.validate(rules, frame), whole.validate(table))
    assert rules.queries.oracle == whole.queries.oracle
    assert (tmp_path / "killed").exists()


def test_a_killed_worker_changes_no_answer(rules, table, cluster, tmp_path):
    frame = killing_once(dd.from_pandas(table, npartitions=12), tmp_path / "killed")
    with Client(cluster):
        verified = reqlang.dask.verify(rules, frame, probs="p_").compute()
    assert answers(verified) == list(by_hand(table, ranked(table)))
    assert (tmp_path / "killed").exists()


def test_verified_lists_are_read_back_from_parquet(tmp_path):
    rules = reqlang.loads("input n: int  output y: seq of {a, b}  rule r: n > 0 and y[0] == a")
    table = pd.DataFrame({"n": [1, 0, 2]})
    table["y"] = pd.array([["b", "b"], ["a"], ["a"]], dtype=pd.ArrowDtype(pa.list_(pa.string())))
    verified = reqlang.dask.verify(rules, dd.from_pandas(table, npartitions=2)).drop(columns="y")
    assert verified["verified_y"].dtype == pd.ArrowDtype(pa.large_list(pa.large_string()))
    assert verified.compute()["verified_y"].list.len().tolist() == [2, pd.NA, 1]
    verified.to_parquet(tmp_path / "parts")
    verified.compute().to_parquet(tmp_path / "whole")
    for path in (tmp_path / "parts", tmp_path / "whole"):
        for back in (pd.read_parquet(path), dd.read_parquet(path).compute()):
            lists = [y if y is None else list(y) for y in back["verified_y"]]
            assert lists == [["a", "b"], None, ["a"]]


def test_a_repair_statement_adds_what_changed():
    rules = reqlang.loads("output a, b: decimal(2)  rule sum: a + b == 1  repair b")
    frame = dd.from_dict({"a": [0.25, 0.5, 0.1], "b": [0.5, 0.5, None]}, npartitions=2)
    verified = reqlang.dask.verify(rules, frame).compute()
    assert verified["verified_b"].tolist() == [0.75, 0.5, 0.9]
    assert verified["verified_changed"].fillna("").tolist() == ["b", "", "b"]
