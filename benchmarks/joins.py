"""Time rules that look rows up in a large table, against Polars' joins.

    python benchmarks/joins.py [--rows 1000000]

The data is made up. A verifier indexes its table once, and Polars does so in every query. So each
job is timed twice: with a verifier that has loaded its table but not yet indexed it, and with one
that has been used before.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from timing import Race, Work, run

import reqlang

KNOWN = """
table t {{id: {key}}}
input id: {key}
output ok: bool
rule known: exists r in t: r.id == id
"""
CAPPED = """
table t {id: int, cents: int}
input id: int
output ok: bool
rule capped: sum(r.cents for r in t where r.id == id) <= 50000
"""
CHECKS = 10_000


def known_forms(rows: pl.DataFrame, table: pl.DataFrame) -> dict[str, Work]:
    """Each gives the number of rows that pass, which spares Polars keeping their order."""
    semi = rows.lazy().join(table.lazy(), on="id", how="semi").select(pl.len())
    return {
        "Polars, semi join": lambda: semi.collect().item(),
        "Polars, streaming semi join": lambda: semi.collect(engine="streaming").item(),
        "Polars, `is_in`": lambda: rows["id"].is_in(table["id"].implode()).sum(),
    }


def capped_forms(rows: pl.DataFrame, table: pl.DataFrame) -> dict[str, Work]:
    sums = table.lazy().group_by("id").agg(pl.col("cents").sum())
    joined = rows.lazy().join(sums, on="id", how="left")
    query = joined.select((pl.col("cents").fill_null(0) <= 50000).sum())
    return {
        "Polars, group and join": lambda: query.collect().item(),
        "Polars, streaming group and join": lambda: query.collect(engine="streaming").item(),
    }


def races(
    name: str,
    rules: str,
    rows: pl.DataFrame,
    table: pl.DataFrame,
    peers: dict[str, Work],
    repeats: int,
    at_most: float | None,
) -> Iterator[Race]:
    load = partial(reqlang.loads, rules, tables={"t": table})
    answers = np.ones(len(rows), dtype=bool)

    def passing(verifier: reqlang.Verifier) -> int:
        return int(verifier.check_batch(rows, answers).sum())

    unused, used = [load() for _ in range(repeats + 1)], load()
    yield Race(f"{name}, first use", lambda: passing(unused.pop()), peers, at_most=at_most)
    yield Race(f"{name}, later uses", lambda: passing(used), peers, at_most=at_most)
    yield Race(f"{name}, with loading the rules", lambda: passing(load()), peers)


def one_at_a_time(name: str, rules: str, rows: pl.DataFrame, table: pl.DataFrame) -> Race:
    verifier, keys = reqlang.loads(rules, tables={"t": table}), set(table["id"])
    xs = rows.head(CHECKS).to_dicts()
    return Race(
        f"{name}, one `check`",
        lambda: [verifier.check(x, True).ok for x in xs],
        {"A Python set": lambda: [x["id"] in keys for x in xs]},
        calls=len(xs),
    )


def all_races(size: int, repeats: int) -> Iterator[Race]:
    rng = np.random.default_rng(0)
    numbers = rng.choice(10**12, size + size // 10, replace=False)  # One in 11 is not in the table.
    for key, ids in (("int", pl.Series(numbers)), ("text", "C-" + pl.Series(numbers).cast(str))):
        table = ids.head(size).to_frame("id")
        rows = ids.sample(size, with_replacement=True, seed=0).to_frame("id")
        name, rules = f"`exists` by {key} key", KNOWN.format(key=key)
        yield from races(name, rules, rows, table, known_forms(rows, table), repeats, 3)
        yield one_at_a_time(name, rules, rows, table)
    accounts = numbers[: size // 10]
    table = pl.DataFrame({"id": rng.choice(accounts, size), "cents": rng.integers(0, 10**4, size)})
    rows = pl.DataFrame({"id": rng.choice(accounts, size)})
    peers = capped_forms(rows, table)
    yield from races("`sum` by int key", CAPPED, rows, table, peers, repeats, None)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    sys.exit(not run(all_races(options.rows, options.repeats), options.repeats))


if __name__ == "__main__":
    main()
