"""Joins with tables that a plain loop would take minutes over."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import reqlang
from reqlang.evaluate import joins

SIZE = 60_000
RULES = """
table t {{id: {key}, day: int, cents: int}}
input id: optional {key}
input day: int
output paid: int in 0..1000000
rule known: exists r in t: r.id == id
rule total: paid == sum(r.cents for r in t where r.id == id and r.day == day)
"""


def frames(key):
    rng = np.random.default_rng(0)
    ids = pl.Series(rng.integers(-(2**62), 2**62, SIZE)).cast(str if key == "text" else int)

    def frame():
        return pl.DataFrame({"id": ids[rng.integers(0, SIZE, SIZE)], "day": np.arange(SIZE) % 2})

    table = frame().with_columns(cents=rng.integers(1, 1000, SIZE))
    rows = frame().with_columns(id=pl.when(pl.int_range(SIZE) % 100 != 7).then("id"))
    sums = table.group_by("id", "day").agg(paid=pl.col("cents").sum())
    paid = rows.join(sums, on=["id", "day"], how="left", maintain_order="left")["paid"].fill_null(0)
    known = rows["id"].is_in(table["id"].implode()).fill_null(False)
    return table, rows, paid.to_numpy(), known.to_numpy()


@pytest.mark.parametrize("key", ["int", "text"])
def test_threads_that_share_a_verifier_agree_with_polars(key):
    table, rows, paid, known = frames(key)
    verifier = reqlang.loads(RULES.format(key=key), tables={"t": table})
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda more: verifier.check_batch(rows, paid + more), [0, 0, 1]))
    np.testing.assert_equal(answers, [known, known, np.zeros(SIZE, dtype=bool)])
    singles = [
        bool(verifier.check(x, y)) for x, y in zip(rows[:300].to_dicts(), paid, strict=False)
    ]
    assert singles == known[:300].tolist()


@pytest.mark.parametrize(("engine", "kind"), [("auto", "real"), ("milp", "int"), ("z3", "int")])
def test_a_repair_and_its_explanation_read_only_the_matching_rows(engine, kind):
    table = {"id": np.arange(500_000) // 2, "least": np.arange(500_000)}
    verifier = reqlang.loads(
        f"table t {{id: int, least: int}}\ninput id: int\noutput y: {kind} in 0..1000000\n"
        "rule enough: forall r in t where r.id == id: y >= r.least",
        tables={"t": table},
        engine=engine,
        timeout=10,
    )
    result = verifier.verify({"id": 200_000}, 400_000)
    assert result.y == 400_001
    assert "400001" in str(result).replace(",", "")


def test_a_table_is_not_changed_by_changing_its_frame():
    table = pl.DataFrame({"id": [f"key {n}" for n in range(5000)]})
    verifier = reqlang.loads(
        "table t {id: text}\noutput y: text\nrule known: exists r in t: r.id == y",
        tables={"t": table},
    )
    table[0, "id"] = "changed"
    assert verifier.check({}, "key 0")
    assert not verifier.check({}, "changed")


def test_an_index_goes_with_its_rules():
    before = set(joins._indexes.values())
    table, rows, paid, _ = frames("int")
    verifier = reqlang.loads(RULES.format(key="int"), tables={"t": table[:50]})
    verifier.check_batch(rows[:50], paid[:50])
    made = [weakref.ref(index) for index in set(joins._indexes.values()) - before]
    del verifier
    gc.collect()
    assert [index() for index in made] == [None, None]
