"""Time the repair of label sets, sequences and recommendations.

    python benchmarks/structured.py --data DIR

DIR holds road-r/requirements_dimacs.txt, road-r/pishield_rules.txt and ner/test_scores.npz.
It needs the `bench` extra, and Linux to measure memory.
Each peer's answers are compared with reqlang's before anything is timed.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import structured_sets as sets
import structured_tags as tags
from timing import Race, run

import reqlang

USERS = 50
FILMS = """
table films {id: int, min_age: int, price: real}
input age: int
input budget: real
input watched: set of row of films
output pick: row of films
rule old_enough: age >= pick.min_age
rule affordable: pick.price <= budget
rule unseen: pick not in watched
"""


def recommender(_data: Path, items: int, _notes: list[str]) -> Iterator[Race]:
    random = np.random.default_rng(0)
    min_age, price = (
        random.choice([0, 6, 12, 16, 18], items),
        random.integers(2000, size=items) / 100,
    )
    films = {"id": np.arange(items), "min_age": min_age, "price": price}
    rules, cases = reqlang.loads(FILMS, tables={"films": films}), []
    for scores in random.normal(size=(USERS, items)):
        watched = [int(scores.argmax()), *random.choice(items, 49).tolist()]  # Forces a repair.
        age, budget = int(random.integers(6, 40)), int(random.integers(500, 2000)) / 100
        cases.append(({"age": age, "budget": budget, "watched": watched}, scores))

    def allowed(user: dict[str, Any]) -> np.ndarray:
        mask = (min_age <= user["age"]) & (price <= user["budget"])
        mask[user["watched"]] = False
        return mask

    def by_where(user: dict[str, Any], scores: np.ndarray) -> int:
        return np.where(allowed(user), scores, -np.inf).argmax()

    def by_index(user: dict[str, Any], scores: np.ndarray) -> int:
        rows = np.flatnonzero(allowed(user))
        return rows[scores.take(rows).argmax()]

    yield Race(
        f"Recommender, {items:,} items, one user",
        lambda: [rules.verify(user, scores=scores).y for user, scores in cases],
        {
            "NumPy, `where` and `argmax`": lambda: [by_where(*case) for case in cases],
            "NumPy, `flatnonzero` and `argmax`": lambda: [by_index(*case) for case in cases],
        },
        at_most=3,
        calls=USERS,
    )


# Each takes the data's folder, a size, and a list for findings that are not times.
GROUPS = {
    "road": sets.road,
    "pishield": sets.shield,
    "ner": tags.ner,
    "tree": sets.tree,
    "recommender": recommender,
    "rows": sets.more_rows,
    "length": tags.longer,
}


def main() -> None:
    everything = [*GROUPS, "memory"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument(
        "--rows", type=int, default=100_000, help="ROAD-R's rows, which the other sizes follow"
    )
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if options.rows < 1000:
        parser.error("--rows must be at least 1000")
    notes: list[str] = []
    groups = [group for name, group in GROUPS.items() if name in options.only]
    races = (race for group in groups for race in group(options.data, options.rows, notes))
    all_met = not groups or run(races, options.repeats)
    if "memory" in options.only:
        note, met = sets.memory(options.data, 10 * options.rows)
        notes.append(note)
        all_met &= met
    print("", *(f"- {note}" for note in notes), sep="\n")
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
