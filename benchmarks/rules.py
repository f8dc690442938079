"""Time the rules themselves: one check, long loops, very many rules, and loading them.

    python benchmarks/rules.py [--baseline DIR]

DIR is a checkout of another version, whose time to load is the peer's. It needs the `bench` extra.
Each peer's answers are compared with reqlang's before anything is timed.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import pydantic
from timing import Race, run

import reqlang

ROOT = Path(__file__).parent.parent
LABELS, REGIONS, ROWS = 20, 10, 1000
# Loads each line's rules, which come as a Python literal, and answers with their number.
LOADER = """
import ast, sys, reqlang
text = ast.literal_eval(sys.stdin.readline())
for _ in sys.stdin:
    print(len(reqlang.loads(text).program.rules), flush=True)
"""


class Loan(pydantic.BaseModel):
    """examples/loan.req, in floats."""

    age: int = pydantic.Field(ge=18, le=120)
    income: float = pydantic.Field(ge=0)
    debt: float = pydantic.Field(ge=0)
    history: Literal["good", "poor", "unknown"]
    guarantor: bool | None = None
    decision: Literal["deny", "review", "approve"]

    @pydantic.model_validator(mode="after")
    def follows_the_rules(self) -> Loan:
        if self.decision == "approve" and self.debt > 0.4 * self.income:
            raise ValueError("affordable")
        if self.history == "poor" and not self.guarantor and self.decision != "deny":
            raise ValueError("poor_history")
        return self


def one_check(cents: bool, random: np.random.Generator) -> Race:
    """One answer in ten is drawn at random, and the others are feasible."""
    rules = reqlang.load(ROOT / "examples" / "loan.req")
    money = random.integers(100_000, 10_000_000, (ROWS, 2)) // [1, 3]
    cases = []
    for income, debt in (money / 100 if cents else money // 100).tolist():
        history = str(random.choice(["good", "poor", "unknown"]))
        x = {"age": int(random.integers(18, 90)), "income": income, "debt": debt}
        x["history"] = history
        y = str(random.choice(["deny", "review", "approve"]))
        cases.append((x, y if random.random() < 0.1 else rules.verify(x, y).y))
    records = [x | {"decision": y} for x, y in cases]
    validate = Loan.__pydantic_validator__.validate_python

    def is_valid(record: dict[str, object]) -> bool:
        try:
            validate(record)
        except pydantic.ValidationError:
            return False
        return True

    return Race(
        f"`check` of a loan, {'with cents' if cents else 'whole amounts'}",
        lambda: [bool(rules.check(x, y)) for x, y in cases],
        {"Pydantic, with a validator": lambda: [is_valid(record) for record in records]},
        at_most=2.5,
        calls=ROWS,
    )


def long_loops(random: np.random.Generator) -> Iterator[Race]:
    rising = reqlang.loads(
        "output s: seq of real  rule rises: forall i in 1..len(s) - 1: s[i - 1] <= s[i]"
    )
    series = np.sort(random.normal(size=10_000)).tolist()
    yield Race(
        "`check` of 10,000 reals",
        lambda: bool(rising.check(None, series)),
        {"A Python loop over floats": lambda: all(a <= b for a, b in pairwise(series))},
    )
    cents = random.integers(100, 10_000, 2000).tolist()
    knapsack = reqlang.loads(
        "table items { id: int, price: real }  input budget: real  output pick: set of row of items"
        "  rule fits: sum(i.price for i in pick) <= budget",
        tables={"items": {"id": range(2000), "price": [cent / 100 for cent in cents]}},
    )
    prices, pick = [Fraction(cent, 100) for cent in cents], list(range(2000))
    yield Race(
        "`check` of a sum over 2,000 rows",
        lambda: bool(knapsack.check({"budget": 150_000}, pick)),
        {"A Python sum of fractions": lambda: sum(prices[i] for i in pick) <= 150_000},
    )


def draw_rules(count: int, random: np.random.Generator) -> tuple[str, list[list[int]]]:
    """The text, and each rule's age, income, region and label."""
    drawn = random.integers([18, 0, 0, 0], [90, 100_000, REGIONS, LABELS], (count, 4)).tolist()
    lines = [
        "input age: int  input income: real",
        f"input region: {{{', '.join(f'r{at}' for at in range(REGIONS))}}}",
        f"output y: {{{', '.join(f'k{at}' for at in range(LABELS))}}}",
    ]
    for at, (age, income, region, label) in enumerate(drawn):
        premise = f"age > {age} and income < {income} and region == r{region}"
        lines.append(f"rule n{at}: if {premise} then y != k{label}")
    return "\n".join(lines), drawn


def many_rules(count: int, random: np.random.Generator) -> Race:
    """Most rows have no feasible label. Only reqlang also finds their conflicts."""
    text, drawn = draw_rules(count, random)
    rules = reqlang.loads(text)
    ages, regions = random.integers(18, 90, ROWS), random.integers(0, REGIONS, ROWS)
    incomes = random.integers(0, 10_000_000, ROWS) / 100
    X = {"age": ages, "income": incomes, "region": [f"r{at}" for at in regions]}
    scores = random.normal(size=(ROWS, LABELS))

    def loop() -> list[str | None]:
        banned = np.zeros((LABELS, ROWS), dtype=bool)
        for age, income, region, label in drawn:
            banned[label] |= (ages > age) & (incomes < income) & (regions == region)
        best = np.where(banned.T, -np.inf, scores).argmax(axis=1)
        return [None if lost else f"k{at}" for at, lost in zip(best, banned.all(0), strict=True)]

    return Race(
        f"`verify_batch`, {count:,} rules",
        lambda: rules.verify_batch(X, scores=scores, on_reject="mark").y.tolist(),
        {"A NumPy loop over the rules": loop},
        at_most=3 if count >= 10_000 else None,  # The smaller size shows how the time grows.
    )


def loading(baseline: Path, random: np.random.Generator) -> Iterator[Race]:
    """Each version loads in a process of its own, which has already imported it."""
    text, _ = draw_rules(10_000, random)

    def start(root: Path) -> subprocess.Popen[str]:
        path = os.pathsep.join(str(root.resolve() / part) for part in ("", "grammar", "solvers"))
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", LOADER],
            env=os.environ | {"PYTHONPATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        print(repr(text), file=process.stdin, flush=True)
        return process

    def load(process: subprocess.Popen[str]) -> int:
        print(file=process.stdin, flush=True)
        return int(process.stdout.readline())

    with start(ROOT) as ours, start(baseline) as theirs:
        peers = {"The baseline": lambda: load(theirs)}
        yield Race("`loads`, 10,000 rules", lambda: load(ours), peers, at_most=0.5)


def races(only: str, baseline: Path | None) -> Iterator[Race]:
    random = np.random.default_rng(0)
    if only in "check":
        yield from (one_check(cents, random) for cents in (False, True))
    if only in "loops":
        yield from long_loops(random)
    if only in "many":
        yield from (many_rules(count, random) for count in (2_500, 10_000))
    if only in "loading" and baseline:
        yield from loading(baseline, random)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--baseline", type=Path, metavar="DIR")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", choices=["check", "loops", "many", "loading"])
    options = parser.parse_args()
    sys.exit(0 if run(races(options.only, options.baseline), options.repeats) else 1)


if __name__ == "__main__":
    main()
