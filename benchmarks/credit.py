"""Time validation and verification on the South German Credit data.

    python benchmarks/credit.py --data DIR

DIR holds credit/south_german_credit.csv and credit/credit.req. It needs the `bench` extra.
Each peer's answers are compared with reqlang's before anything is timed.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import credit_peers as peers
import numpy as np
import pandas as pd
import polars as pl
import z3
from timing import Race, run

import reqlang

SINGLE_ROWS = 1000


def failure_counts(report: reqlang.Report) -> dict[str, int]:
    rules = {name: rule.failed + rule.unknown for name, rule in report.rules.items()}
    return rules | report.invalid


def same_counts(ours: Any, theirs: Any) -> None:
    """A check that nothing fails may be left out on either side."""
    ours, theirs = ({name: n for name, n in side.items() if n} for side in (ours, theirs))
    assert ours == theirs, f"{ours} != {theirs}"


def validation(rules: reqlang.Verifier, frame: pl.DataFrame) -> Iterator[Race]:
    yield Race(
        "`validate`, Polars frame",
        lambda: failure_counts(rules.validate(frame)),
        peers.polars_validators(frame),
        at_most=1.2,
        compare=same_counts,
    )
    table: pd.DataFrame = frame.to_pandas()
    yield Race(
        "`validate`, pandas frame",
        lambda: failure_counts(rules.validate(table)),
        peers.pandera_validators(table),
        as_fast=5,
        compare=same_counts,
    )


def batch(rules: reqlang.Verifier, frame: pl.DataFrame, scores: np.ndarray) -> Race:
    """The peer only validates, so the repairs are compared with Polars outside the timing."""

    def feasible(label: str) -> np.ndarray:
        checks = peers.conditions(pl.col, lambda name, member: pl.col(name) == member).values()
        labelled = frame.with_columns(credit_risk=pl.lit(label))
        return labelled.select(pl.all_horizontal(check() for check in checks)).to_numpy()

    def verify() -> tuple[np.ndarray, int]:
        answers = rules.verify_batch(frame, scores=scores)
        return answers.y, answers.queries

    allowed = np.hstack([feasible(label) for label in peers.LABELS])
    best = np.array(peers.LABELS)[np.where(allowed, scores, -np.inf).argmax(axis=1)]
    counts = failure_counts(rules.validate(frame))

    def compare(ours: Any, theirs: Any) -> None:
        assert (ours[0] == best).all()
        same_counts(counts, theirs)

    return Race(
        "`verify_batch` with scores",
        verify,
        peers.polars_validators(frame),
        at_most=2.5,
        compare=compare,
    )


def single(rules: reqlang.Verifier, frame: pl.DataFrame, scores: np.ndarray) -> Race:
    rows = frame.head(SINGLE_ROWS).drop("credit_risk").to_dicts()
    cases = list(zip(rows, scores[:SINGLE_ROWS].tolist(), strict=True))
    solvers = {
        "Solver": z3.Solver(),
        "SimpleSolver": z3.SimpleSolver(),
        "QF_LIA": z3.SolverFor("QF_LIA"),
    }
    forms = {name: peers.z3_verifier(rows, solver) for name, solver in solvers.items()}
    return Race(
        "`verify`, one row",
        lambda: [rules.verify(row, scores=pair).y for row, pair in cases],
        {
            f"Z3 with push and pop, {name}": lambda verify=verify: [verify(*case) for case in cases]
            for name, verify in forms.items()
        },
        as_fast=15,
        calls=len(cases),
    )


def money(rows: int, random: np.random.Generator) -> Race:
    cents = random.integers(0, 10_000_000, (2, rows))
    a, b, c = cents[0] / 100, cents[1] / 100, cents.sum(axis=0) / 100
    rules = reqlang.loads("input a, b, c: real  rule adds_up: a + b == c")
    return Race(
        "`a + b == c` on money",
        lambda: rules.check_batch({"a": a, "b": b, "c": c}),
        {"`np.isclose`": lambda: np.isclose(a + b, c)},
        at_most=5,
    )


def races(data: Path, rows: int) -> Iterator[Race]:
    rules = reqlang.load(data / "credit" / "credit.req")
    loans = pl.read_csv(data / "credit" / "south_german_credit.csv", glob=False)
    # Only the declared columns: pandera's time grows with the others, and reqlang's does not.
    frame = loans.select(*peers.RANGES, *peers.MEMBERS)[np.arange(rows) % len(loans)].rechunk()
    random = np.random.default_rng(0)
    scores = random.normal(size=(rows, len(peers.LABELS)))
    yield from validation(rules, frame)
    yield batch(rules, frame, scores)
    yield single(rules, frame, scores)
    yield money(rows, random)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="only work whose name holds this"
    )
    parser.add_argument(
        "--every-form", action="store_true", help="also show each peer's slower forms"
    )
    options = parser.parse_args()
    print(f"{options.rows:,} rows. ", end="")
    chosen = (race for race in races(options.data, options.rows) if options.only in race.name)
    sys.exit(0 if run(chosen, options.repeats, every_form=options.every_form) else 1)


if __name__ == "__main__":
    main()
