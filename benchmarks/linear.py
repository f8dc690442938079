"""Time the repair of real outputs under the linear rules of five tabular data sets.

    python benchmarks/linear.py --data DIR

DIR holds linear/*.txt, in PiShield's format. It needs the `bench` extra. The peer solves one
linear program for each row, on a sample. Before anything is timed, every row of reqlang's is
checked against the rules in fractions, and its cost against SciPy's.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from timing import Race, fastest, run

import reqlang
from reqlang.analysis.formats.importing import import_rules

TARGETS = {"faults": 100, "heloc": 100, "url": 100, "wids": 100, "botnet": 4}
TERM = re.compile(r"([+-]?)\s*([\d.]*)y_(\d+)")


@dataclass(frozen=True)
class Inequality:
    weights: dict[int, Fraction]
    sign: str
    bound: Fraction
    text: str


def read(path: Path) -> tuple[int, list[Inequality]]:
    """How many numbers a row has, and the rules. The checks do not rely on reqlang's reader."""
    ordering, *lines = path.read_text().splitlines()
    rules = []
    for line in filter(str.strip, lines):
        left, sign, right = re.split(r"(>=|>)", line)
        weights: dict[int, Fraction] = {}
        for minus, factor, column in TERM.findall(left):
            weights[int(column)] = weights.get(int(column), 0) + Fraction(minus + (factor or "1"))
        rules.append(Inequality(weights, sign, Fraction(right), line))
    return len(ordering.split()) - 1, rules


class Programs:
    """Each row's linear program, over how far each number that the rules read goes up and down."""

    def __init__(self, rules: list[Inequality], rows: np.ndarray) -> None:
        used = sorted({column for rule in rules for column in rule.weights})
        matrix = np.array([[float(r.weights.get(column, 0)) for column in used] for r in rules])
        self.moves = np.hstack([-matrix, matrix])
        self.slack = rows[:, used] @ matrix.T - [float(rule.bound) for rule in rules]

    def each(self, count: int, moves: Any, method: str, presolve: bool) -> np.ndarray:
        """The least costs of the first rows. A row that is feasible already needs no solver."""
        ones, options = np.ones(moves.shape[1]), {"presolve": presolve}
        return np.array(
            [
                linprog(ones, moves, slack, method=method, options=options).fun
                if (slack < 0).any()
                else 0
                for slack in self.slack[:count]
            ]
        )

    def forms(self, count: int) -> dict[str, Callable[[], object]]:
        return {
            f"`linprog`, {layout}, {method}{'' if presolve else ', no presolve'}": partial(
                self.each, count, moves, method, presolve
            )
            for layout, moves in [("dense", self.moves), ("sparse", sparse.csc_array(self.moves))]
            for method in ("highs-ds", "highs-ipm")
            for presolve in (True, False)
        }

    def least_costs(self) -> np.ndarray:
        """Of all rows, with many to a call."""
        costs = []
        for slack in np.array_split(self.slack, max(1, self.slack.size // 5000)):
            moves = sparse.kron(sparse.eye_array(len(slack)), sparse.csc_array(self.moves), "csc")
            best = linprog(np.ones(moves.shape[1]), moves, slack.ravel())
            costs.append(best.x.reshape(len(slack), -1).sum(axis=1))
        return np.concatenate(costs)


def assert_feasible(rules: list[Inequality], answers: np.ndarray) -> None:
    """In exact arithmetic, on the decimals as they print."""
    used = {column for rule in rules for column in rule.weights}
    for row in answers.tolist():
        exact = {column: Fraction(repr(row[column])) for column in used}
        for rule in rules:
            total = sum(weight * exact[column] for column, weight in rule.weights.items())
            assert total > rule.bound or (total == rule.bound and rule.sign == ">="), rule.text


def assert_least(costs: np.ndarray, least: np.ndarray) -> None:
    assert (np.abs(costs - least) <= 1e-6 * np.maximum(least, 1)).all()


def races(path: Path, count: int, sample: int) -> Iterator[Race]:
    size, rules = read(path)
    text = import_rules(path)
    rows = np.random.default_rng(0).normal(10, 10, (count, size))
    columns = {f"y_{column}": np.ascontiguousarray(rows[:, column]) for column in range(size)}
    warm = reqlang.loads(text)
    answers = np.column_stack([*warm.verify_batch(None, columns).y.values()])
    programs = Programs(rules, rows)
    assert_feasible(rules, answers)
    assert_least(np.abs(answers - rows).sum(axis=1), programs.least_costs())

    def compare(ours: Any, least: Any) -> None:
        changes = (np.abs(ours.y[name] - values)[:sample] for name, values in columns.items())
        assert_least(sum(changes), least)

    form = fastest(programs.forms(10))
    for name, work in [
        ("a verifier in use", lambda: warm.verify_batch(None, columns)),
        ("loading included", lambda: reqlang.loads(text).verify_batch(None, columns)),
    ]:
        yield Race(
            f"`{path.stem}`, {name}",
            work,
            {form: programs.forms(sample)[form]},
            as_fast=TARGETS[path.stem],
            calls=count,
            peer_calls=min(sample, count),
            compare=compare,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--sample", type=int, default=200, help="rows on which the peer is timed")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=TARGETS, metavar="NAME")
    options = parser.parse_args()
    print(f"{options.rows:,} rows; times are for one. ", end="")
    paths = [options.data / "linear" / f"{name}.txt" for name in options.only]
    chosen = (race for path in paths for race in races(path, options.rows, options.sample))
    sys.exit(0 if run(chosen, options.repeats) else 1)


if __name__ == "__main__":
    main()
