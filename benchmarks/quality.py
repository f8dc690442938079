"""Time a data-quality suite against hand-written Polars and pandera, and measure its memory.

    python benchmarks/quality.py

The suite has a text key, a sum of cents by group, a pattern and a timestamp rule. The orders are
drawn with a fixed seed, and a few break each check. Files go to a temporary folder, which needs
about 1 GB. Counts are compared before anything is timed. It runs on Linux and macOS.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pandera.polars as pandera_polars
import polars as pl
from files import validate
from timing import Race, run

import reqlang

MEMORY_TARGET = 1500  # MB.
GROWTH_TARGET = 1.3  # Of the time for one row, on ten times the rows.
STORES, CAP_PER_ROW = 500, 0.104  # A few stores sell more than the cap.
PATTERN = r"[A-Z]{3}-\d{4}"
TIMES = ("ordered", "shipped")

RULES = f"""
input order_id, store, sku: text
input amount: decimal(2)
input ordered, shipped: timestamp

dataset rule key: unique(order_id)
rule sku_form: matches(sku, r"{PATTERN}")
rule in_time: ordered <= shipped and shipped - ordered <= days(30)
"""
BY_ROW = "dataset rule cap: sum(r.amount for r in rows where r.store == store) <= {cap}"
BY_GROUP = """dataset rule cap: forall g in distinct(r.store for r in rows):
    sum(r.amount for r in rows where r.store == g) <= {cap}"""

Counts = dict[str, int]


def orders(start: int, size: int) -> pl.DataFrame:
    rng = np.random.default_rng(start)

    def rarely() -> np.ndarray:
        return rng.random(size) < 1e-4

    ordered = np.datetime64("2024-01-01", "us") + rng.integers(0, 365 * 86_400, size) * 10**6
    wait = rng.integers(0, 20 * 86_400, size) * np.where(rarely(), -1, 1)
    drawn = pl.DataFrame(
        {
            "order_id": start + rng.permutation(size) * ~rarely(),
            "store": rng.integers(0, STORES, size),
            "sku": np.where(rarely(), 7, rng.integers(1000, 10_000, size)),
            "amount": rng.integers(1, 10_000, size) / 100,
            "ordered": ordered,
            "shipped": ordered + wait * 10**6,
        }
    )
    return drawn.with_columns(
        order_id=pl.format("ORD-{}", pl.col("order_id").cast(pl.String).str.zfill(10)),
        store=pl.format("store-{}", "store"),
        sku=pl.format("ABC-{}", "sku"),
    )


def failures(cap: int, by_row: bool) -> dict[str, pl.Expr]:
    """Where each check fails. Cents are added as integers, since reqlang's sums are exact."""
    cents = (pl.col("amount") * 100).round().cast(pl.Int64)
    wait = pl.col("shipped") - pl.col("ordered")
    found = {
        "key": pl.col("order_id").is_duplicated(),
        "sku_form": ~pl.col("sku").str.contains(f"^(?-u:{PATTERN})$"),
        "in_time": ~wait.is_between(pl.duration(days=0), pl.duration(days=30)),
    }
    return found | {"cap": cents.sum().over("store") > cap * 100} if by_row else found


def scanned(file: Path) -> pl.LazyFrame:
    """A stated format is much quicker than the CSV reader's own reading of times."""
    times = pl.col(TIMES).str.to_datetime("%Y-%m-%dT%H:%M:%S%.6f", time_unit="us", cache=False)
    return pl.scan_csv(file).with_columns(times)


def by_hand(data: pl.DataFrame | Path, cap: int, by_row: bool, engine: str) -> Counts:
    rows = scanned(data) if isinstance(data, Path) else data.lazy()
    queries = [rows.select(**{name: e.sum() for name, e in failures(cap, by_row).items()})]
    if not by_row:
        sums = rows.group_by("store").agg((pl.col("amount") * 100).round().cast(pl.Int64).sum())
        queries.append(sums.select(cap=(pl.col("amount") > cap * 100).any().cast(pl.Int64)))
    found = pl.collect_all(queries, engine=engine)
    return {name: count for frame in found for name, count in frame.row(0, named=True).items()}


def pandera_on_pandas(data: pd.DataFrame | Path, cap: int) -> set[str]:
    """The checks that fail."""
    if isinstance(data, Path):
        data = pd.read_csv(data, engine="pyarrow")

    def in_time(rows: pd.DataFrame) -> pd.Series:
        return (rows.shipped - rows.ordered).between(pd.Timedelta(0), pd.Timedelta(days=30))

    def capped(rows: pd.DataFrame) -> bool:
        return bool(((rows.amount * 100).round().groupby(rows.store).sum() <= cap * 100).all())

    schema = pandera.DataFrameSchema(
        {
            "order_id": pandera.Column(unique=True),
            "sku": pandera.Column(checks=pandera.Check.str_matches(f"{PATTERN}$")),
        },
        checks=[pandera.Check(in_time), pandera.Check(capped)],
    )
    return failed_checks(schema, data)


def pandera_on_polars(data: pl.DataFrame | Path, cap: int) -> set[str]:
    if isinstance(data, Path):
        data = scanned(data).collect()
    bad, check = failures(cap, True), pandera_polars.Check
    schema = pandera_polars.DataFrameSchema(
        {
            "order_id": pandera_polars.Column(unique=True),
            "sku": pandera_polars.Column(checks=check.str_matches(f"^{PATTERN}$")),
        },
        checks=[
            check(lambda rows: rows.lazyframe.select(~bad["in_time"]), name="in_time"),
            check(lambda rows: rows.lazyframe.select(~bad["cap"].any()), name="capped"),
        ],
    )
    return failed_checks(schema, data)


def failed_checks(schema: object, data: object) -> set[str]:
    try:
        schema.validate(data, lazy=True)
    except pandera.errors.SchemaErrors as errors:
        return {str(error.check) for error in errors.schema_errors}
    return set()


def as_many_fail(ours: Counts, theirs: set[str]) -> None:
    assert sum(map(bool, ours.values())) == len(theirs), (ours, theirs)


def with_reqlang(rules: reqlang.Verifier, data: pl.DataFrame | Path) -> Counts:
    return {name: rule.failed + rule.unknown for name, rule in rules.validate(data).rules.items()}


def races(frame: pl.DataFrame, file: Path) -> list[Race]:
    cap, found = round(CAP_PER_ROW * len(frame)), []
    for source, data in (("a Polars frame", frame), ("CSV", file)):
        for how, rule in (("in each row", BY_ROW), ("for each group", BY_GROUP)):
            ours = partial(with_reqlang, reqlang.loads(RULES + rule.format(cap=cap)), data)
            name = f"{len(frame):,} rows of {source}, sums compared {how}"
            peers = {
                f"Polars, {engine}": partial(by_hand, data, cap, rule is BY_ROW, engine)
                for engine in ("in-memory", "streaming")
            }
            found.append(Race(name, ours, peers, at_most=2))
        peers = {
            "pandera on pandas": partial(
                pandera_on_pandas, file if data is file else frame.to_pandas(), cap
            ),
            "pandera on Polars": partial(pandera_on_polars, data, cap),
        }
        found.append(Race(name, ours, peers, as_fast=1, compare=as_many_fail))
    return found


def growth(folder: Path, size: int) -> bool:
    """Run the command on so many rows and on ten times as many, and say if it met the targets."""
    print("\n| Rows | Size | Time | For a million rows | Peak memory | Target | |")
    print("| ---: | ---: | ---: | ---: | ---: | --- | --- |")
    rules, file, first, met = folder / "orders.req", folder / "growing.csv", None, True
    for rows in (size, 10 * size):
        cap = round(CAP_PER_ROW * rows)
        rules.write_text(RULES + BY_ROW.format(cap=cap))
        with file.open("wb") as out:
            for start in range(0, rows, size):
                orders(start, size).write_csv(out, include_header=not start)
        started = time.perf_counter()
        counts, peak = validate(rules, file)
        seconds = time.perf_counter() - started
        expected = by_hand(file, cap, True, "streaming") | {"rows": rows}
        assert counts == {name: count for name, count in expected.items() if count}, counts
        first = first or seconds / rows
        met = peak < MEMORY_TARGET and seconds / rows <= GROWTH_TARGET * first
        print(
            f"| {rows:,} | {file.stat().st_size / 1e6:,.0f} MB | {seconds:.1f} s "
            f"| {seconds / rows * 1e6:.2f} s | {peak:,.0f} MB "
            f"| in step, under {MEMORY_TARGET:,} MB | {'met' if met else 'missed'} |",
            flush=True,
        )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # First, since a child's peak memory starts from that of the process that forks it.
        small = growth(Path(folder), options.rows)
        print()
        frame, file = orders(0, options.rows), Path(folder, "orders.csv")
        frame.write_csv(file)
        quick = run(races(frame, file), options.repeats)
    sys.exit(0 if quick and small else 1)


if __name__ == "__main__":
    main()
