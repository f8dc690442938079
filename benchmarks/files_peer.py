"""Count the rows of a credit CSV that fail each check, with Polars alone.

python benchmarks/files_peer.py FILE ENGINE STYLE
"""

from __future__ import annotations

import json
import sys

import polars as pl
from credit_rules import MEMBERS, RANGES, conditions


def failure_counts(path: str, engine: str, style: str) -> dict[str, int]:
    rules = conditions(pl.col, lambda name, member: pl.col(name) == member)
    checks = {name: rule() for name, rule in rules.items()}
    for name, (low, high) in RANGES.items():
        checks[name] = pl.col(name) >= low if high is None else pl.col(name).is_between(low, high)
    rows = pl.scan_csv(path, glob=False)
    for name, members in MEMBERS.items():
        if style == "Enum":
            rows = rows.with_columns(pl.col(name).cast(pl.Enum(members), strict=False))
            checks[name] = pl.col(name).is_not_null()
        else:
            checks[name] = pl.col(name).is_in(members)
    counts = {name: pl.len() - check.sum() for name, check in checks.items()}
    return rows.select(rows=pl.len(), **counts).collect(engine=engine).row(0, named=True)


if __name__ == "__main__":
    print(json.dumps(failure_counts(*sys.argv[1:])))
