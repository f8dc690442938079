"""Time `lint` on the ROAD-R rules, against a PySAT script that finds the redundant clauses.

    python benchmarks/lint.py --data DIR

DIR holds road-r/requirements_dimacs.txt. Both sides load it beforehand. The script builds a solver
for each clause; `lint` also names what each clause follows from, and asks its other questions.
"""

from __future__ import annotations

import argparse
import sys
from functools import partial
from pathlib import Path

from pysat.formula import CNF
from pysat.solvers import Solver
from timing import Race, run

import reqlang
from reqlang.analysis.formats.importing import import_rules

REDUNDANT = 161
SOLVERS = ["minisat22", "minicard", "glucose3", "glucose4", "maplesat", "cadical153", "cadical195"]


def redundant_clauses(clauses: list[list[int]], name: str) -> list[int]:
    """The places of the clauses that cannot be false while all the others hold."""
    found = []
    for place, clause in enumerate(clauses):
        with Solver(name, bootstrap_with=clauses[:place] + clauses[place + 1 :]) as solver:
            if not solver.solve([-literal for literal in clause]):
                found.append(place)
    return found


def compare(findings: list[reqlang.Finding], places: list[int]) -> None:
    assert len(places) == REDUNDANT
    assert {finding.kind for finding in findings} == {"redundant"}
    assert [finding.rules[0] for finding in findings] == [f"clause_{at + 1}" for at in places]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    path = options.data / "road-r" / "requirements_dimacs.txt"
    clauses, text = CNF(from_file=str(path)).clauses, import_rules(path)
    # A verifier for each run, so that none gains from an earlier run's work.
    unused = [reqlang.loads(text) for _ in range(options.repeats + 1)]
    race = Race(
        "`lint` on ROAD-R",
        lambda: unused.pop().lint(),
        {f"PySAT, {name}": partial(redundant_clauses, clauses, name) for name in SOLVERS},
        at_most=10,
        compare=compare,
    )
    sys.exit(0 if run([race], options.repeats) else 1)


if __name__ == "__main__":
    main()
