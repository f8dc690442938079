"""Loops with equalities over tables that are long enough to index, and the plain loop's answers."""

import datetime
import random
from dataclasses import dataclass
from fractions import Fraction

from tests.support.generator.loops import statistic
from tests.support.generator.terms import RELATIONS, all_of, any_of, implies

# A key's type in the table, its type in x, and its values.
KEYS = [
    ("int", "int", range(-3, 9)),
    ("int", "int", [-(2**63), -(2**40), -1, 0, 7, 2**40, 2**53 + 1, 2**63 - 1]),
    ("int", "int", [0, 5, 2**64, -(2**70), 3]),
    ("int", "real", range(6)),
    ("real", "real", [0.1, 0.3, 0.1 + 0.2, 2, -7.25, 1e20]),
    ("real", "int", [0, 1, 2, 5]),
    ("text", "text", ["", "a", "A", "b", "é", "日本", "a b", "ab"]),
    ("bool", "bool", [False, True]),
    ("Colour", "Colour", ["red", "green", "blue"]),
    ("date", "date", [datetime.date(2024, month, 29) for month in range(1, 7)]),
]
OUTPUTS = range(4)


def exact(value):
    return Fraction(repr(value)) if isinstance(value, float) else value


def _relation(left, sign, right):
    """Each side is a whole number, a name, or a column of `r`."""

    def meaning(values):
        a, b = (side if isinstance(side, int) else values[side] for side in (left, right))
        return None if a is None or b is None else RELATIONS[sign](a, b)

    return f"{left} {sign} {right}", meaning


def _conjunction(parts):
    text = " and ".join(text for text, _ in parts) or "true"
    return text, lambda values: all_of(meaning(values) for _, meaning in parts)


@dataclass(frozen=True)
class Case:
    """`loop` reads the table `t`, the names that each of `xs` has, and the output `y`."""

    table_fields: str
    x_fields: str
    rows: list
    xs: list
    loop: str
    is_condition: bool
    reduce: object  # From the values of all names, for each row of the table.

    def value(self, x, y, rows=None):
        outer = {name: exact(value) for name, value in x.items()} | {"y": y}
        rows = self.rows if rows is None else rows
        return self.reduce([outer | {f"r.{k}": exact(v) for k, v in row.items()} for row in rows])


def generate(seed, x_count=20):
    rng = random.Random(seed)
    keys = rng.sample(KEYS, rng.choice([1, 1, 2, 3]))
    amounts = rng.choice([[0, 1, 2, 3], [0.1, 0.2, 0.3, 2.5], [0.1 + 0.2, 1 / 3, 1e-30, 2.0]])
    pools = {f"k{at}": list(key[2]) for at, key in enumerate(keys)} | {"v": amounts, "n": OUTPUTS}

    def records(count, gaps, share):
        some = {name: pool[: max(1, round(share * len(pool)))] for name, pool in pools.items()}
        gap = {name: rng.choice(gaps) for name in pools}
        return [
            {n: None if rng.random() < gap[n] else rng.choice(some[n]) for n in pools}
            for _ in range(count)
        ]

    def fields(side):
        kinds = [key[side] for key in keys] + ["real", "int"]
        return ", ".join(f"{n}: optional {kind}" for n, kind in zip(pools, kinds, strict=True))

    rows = records(rng.randint(16, 40), [0, 0, 0, 0, 0, 0.05, 0.05, 0.3, 1], 0.8)
    sides = [(f"r.k{at}", f"k{at}") for at in range(len(keys))]
    sides += [("r.n", "y")] * (rng.random() < 0.15)
    equalities = [_relation(a, "==", b) for a, b in (rng.sample(pair, 2) for pair in sides)]
    others = [("r.v", ">", 0), ("r.n", "==", 1), ("r.v", "<=", "v"), ("r.n", "!=", "y")]
    others = [_relation(*other) for other in [*others, ("n", ">", 0)] if rng.random() < 0.2]
    parts = rng.sample(equalities + others, len(equalities + others))
    loop = _loop(rng, parts)
    return Case(fields(0), fields(1), rows, records(x_count, [0, 0, 0.2], 1), *loop)


def _loop(rng, parts):
    cut = rng.randint(0, len(parts))
    (first, passes), (second, holds) = _conjunction(parts[:cut]), _conjunction(parts[cut:])
    whole, matches = _conjunction(parts)
    head = "r in t" + f" where {first}" * bool(cut)
    match rng.choice(["exists", "forall", "count", "aggregate", "aggregate"]):
        case "exists":
            return f"exists {head}: {second}", True, lambda rows: any_of(map(matches, rows))
        case "forall":
            demand, met = _relation("r.n", ">=", rng.choice([1, "n", "y"]))
            text = rng.choice([f" where {whole}: {demand}", f": {whole} implies {demand}"])
            return (
                f"forall r in t{text}",
                True,
                lambda rows: all_of(implies(matches(row), met(row)) for row in rows),
            )
        case "count":
            return f"count({second} for {head})", False, _aggregate(sum, passes, holds)
    call, function = rng.choice(
        [
            ("sum({})", sum),
            ("sum({})", sum),
            ("min({})", lambda terms: min(terms, default=None)),
            ("max({})", lambda terms: max(terms, default=None)),
            ("len(distinct({}))", lambda terms: len(set(terms))),
            statistic(rng),
            statistic(rng),
        ]
    )
    factor = rng.choice([None, None, None, "n", "y"])

    def term(row):
        a, b = row["r.v"], row.get(factor, 1)
        return None if a is None or b is None else a * b

    items = f"r.v{f' * {factor}' if factor else ''} for r in t where {whole}"
    return call.format(items), False, _aggregate(function, matches, term)


def _aggregate(function, passes, term):
    def reduce(rows):
        kept = [passes(row) for row in rows]
        terms = [term(row) for row, keep in zip(rows, kept, strict=True) if keep]
        return None if None in kept or None in terms else function(terms)

    return reduce
