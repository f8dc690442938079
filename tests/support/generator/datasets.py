"""Random data set rules and data, each rule with its meaning in plain Python. `None` is unknown."""

import math
import operator
import statistics
from fractions import Fraction

DECLARATIONS = """
input name: optional text
input region: optional {north, south, east}
input n: optional int in -5..1000000000000000000000000
input price: optional real
output chosen: bool
"""
GOOD = {
    "name": ["a", "b", "c", "é", "a b"],
    "region": ["north", "south", "east"],
    "n": [0, 1, 1, 2, 3, -4, 2**63, 2**63 + 1],
    "price": [0.1, 0.2, 0.3, 1, 2, 0.0, -0.0, 1e-17, 0.1 + 0.2],
    "chosen": [True, False],
}
BAD = {"region": "west", "n": -9}
RELATIONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}


def random_rows(rng):
    """The rows as they are given, and as the rules see them."""
    gaps = {name: rng.choice([0, 0, 0, 0.1]) for name in GOOD} | {"chosen": 0}
    usual = {name: values[: rng.randint(2, len(values))] for name, values in GOOD.items()}

    def cell(name):
        if rng.random() < gaps[name]:
            return rng.choice([None, BAD.get(name)])
        return rng.choice(usual[name])

    given = [{name: cell(name) for name in GOOD} for _ in range(rng.choice([1, 2, 5, 9, 24]))]
    return given, [{name: _seen(name, value) for name, value in row.items()} for row in given]


def _seen(name, value):
    if name in BAD and value == BAD[name]:
        return None
    return Fraction(repr(value)) if isinstance(value, float) else value


def strict(function, *values):
    return None if any(value is None for value in values) else function(*values)


def connect(decisive, truths):
    truths = list(truths)
    if any(truth is decisive for truth in truths):
        return decisive
    return None if None in truths else not decisive


def quantile(terms, level):
    ordered, place = sorted(terms), level * (len(terms) - 1)
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return low + (high - low) * (place % 1)


REDUCTIONS = {
    "sum({})": sum,
    "min({})": lambda terms: min(terms, default=None),
    "max({})": lambda terms: max(terms, default=None),
    "mean({})": lambda terms: Fraction(sum(terms)) / len(terms) if terms else None,
    "variance({})": lambda terms: statistics.variance(map(Fraction, terms)) if terms[1:] else None,
    "median({})": lambda terms: quantile(terms, Fraction(1, 2)) if terms else None,
    "quantile({}, 0.9)": lambda terms: quantile(terms, Fraction(9, 10)) if terms else None,
    "len(distinct({}))": lambda terms: len(set(terms)),
    "count(all_different({}))": lambda terms: int(len(set(terms)) == len(terms)),
}


class Writer:
    """Each method gives a text and a function of a scope, which has `rows` and the loops' items.

    A row is its position, and `scope[""]` is the current one. `seen` are the rows in reach.
    """

    def __init__(self, rng):
        self.rng, self.loops = rng, 0

    def cell(self, row, name):
        text = f"{row}.{name}" if row else name
        if row or self.rng.random() < 0.8:
            return text, lambda s: s["rows"][s[row]][name]
        back = self.rng.randint(1, 2)
        text = "previous(" * back + text + ")" * back
        return text, lambda s: s["rows"][s[""] - back][name] if s[""] >= back else None

    def number(self, seen, depth):
        rng = self.rng
        kind = rng.choice(["cell"] * 2 * bool(seen) + ["loop"] * 4 * (depth > 0) + ["plain"])
        if kind == "cell":
            return self.cell(rng.choice(seen), rng.choice(["n", "price"]))
        if kind == "loop":
            return self.aggregate(seen, depth - 1)
        value = rng.choice([0, 1, 2, 3, None])
        return (
            ("len(rows)", lambda s: len(s["rows"]))
            if value is None
            else (str(value), lambda s: value)
        )

    def enter(self, seen, depth):
        """A loop's variable, and a condition on it that mostly has the form of a join."""
        rng = self.rng
        self.loops += 1
        row, tests = f"r{self.loops}", []
        for _ in range(rng.choice([0, 1, 1, 1, 2]) if seen else 0):
            own = rng.choice(list(GOOD))
            other = rng.choice(["n", "price"]) if own in ("n", "price") else own
            tests.append(
                self.compare("==", self.cell(row, own), self.cell(rng.choice(seen), other))
            )
        if not tests or rng.random() < 0.4:
            tests.append(self.condition([row, *seen] if rng.random() < 0.3 else [row], depth))
        return row, self.chain("and", tests)

    def aggregate(self, seen, depth):
        rng = self.rng
        row, (filter_text, where) = self.enter(seen, depth)
        if rng.random() < 0.3:
            text, reduce = "count({})", sum
            term_text, term = filter_text, where
            filter_text, where = self.condition([row], 0)
        else:
            text, reduce = rng.choice(list(REDUCTIONS.items()))
            term_text, term = self.number([row, *seen] if rng.random() < 0.2 else [row], depth)
        if "" in seen and f"{row}." not in term_text:  # One of the current row alone is refused.
            term_text, term = self.cell(row, "chosen" if text == "count({})" else "n")
        filtered = rng.random() < 0.8

        def value(scope):
            scopes = [scope | {row: at} for at in range(len(scope["rows"]))]
            kept = [where(each) if filtered else True for each in scopes]
            terms = [term(each) for each, keep in zip(scopes, kept, strict=True) if keep]
            return None if None in kept or None in terms else reduce(terms)

        loop = f"{term_text} for {row} in rows" + f" where {filter_text}" * filtered
        return text.format(loop), value

    def compare(self, sign, left, right):
        test = RELATIONS[sign]
        return f"{left[0]} {sign} {right[0]}", lambda s: strict(test, left[1](s), right[1](s))

    def chain(self, word, tests):
        text = f" {word} ".join(f"({text})" for text, _ in tests)
        return text, lambda s: connect(word == "or", (test(s) for _, test in tests))

    def condition(self, seen, depth):
        rng = self.rng
        kinds = ["compare"] * 4 + ["flag"] * bool(seen) + ["unique"] * ("" in seen)
        kind = rng.choice(kinds + ["exists", "forall", "groups", "or"] * (depth > 0))
        if kind == "compare":
            sides = self.number(seen, depth), self.number(seen, depth * (rng.random() < 0.3))
            return self.compare(rng.choice(list(RELATIONS)), *sides)
        if kind == "flag":
            return self.cell(rng.choice(seen), "chosen")
        if kind == "or":
            return self.chain("or", [self.condition(seen, depth - 1), self.condition(seen, depth)])
        if kind == "unique":
            return self.unique(
                [self.cell("", n) for n in rng.sample(list(GOOD), rng.randint(1, 3))]
            )
        if kind == "groups":
            return self.groups(seen)
        row, (filter_text, where) = self.enter(seen, depth - 1)
        body_text, body = self.condition([row], depth - 1)
        decisive = kind == "exists"

        def one(scope):
            kept = where(scope)
            return connect(
                not decisive, [kept if decisive else strict(operator.not_, kept), body(scope)]
            )

        text = f"({kind} {row} in rows where {filter_text}: {body_text})"
        return text, lambda s: connect(decisive, (one(s | {row: i}) for i in range(len(s["rows"]))))

    def unique(self, keys):
        def value(scope):
            every = [[key(scope | {"": at}) for _, key in keys] for at in range(len(scope["rows"]))]
            own = every[scope[""]]
            return None if None in own else every.count(own) == 1

        return f"unique({', '.join(text for text, _ in keys)})", value

    def groups(self, seen):
        name = self.rng.choice(list(GOOD))
        limit_text, limit = self.number(seen, 0)
        self.loops += 1
        g = f"g{self.loops}"

        def value(scope):
            rows = scope["rows"]
            keys = [row[name] for row in rows]
            if None in keys:
                return None
            counts = (sum(r["chosen"] for r in rows if r[name] == key) for key in keys)
            return connect(False, (strict(operator.le, n, limit(scope)) for n in counts))

        counted = f"count(q.chosen for q in rows where q.{name} == {g})"
        return f"(forall {g} in distinct(q.{name} for q in rows): {counted} <= {limit_text})", value
