"""One rule file for each way of repairing, with as many different cases as one likes."""

import os
import random
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import reqlang

FULL = os.environ.get("REQLANG_FULL") == "1"
PATIENCE = 60  # Seconds. It only turns a hang into a failure.


@dataclass(frozen=True)
class Workload:
    text: str
    engine: str
    draw: Callable  # From a random generator to x and the model's answer.
    quick: bool = True  # Whether a row needs no solver and no diagram of its own.
    tables: dict | None = None

    def load(self):
        return reqlang.loads(self.text, engine=self.engine, timeout=None, tables=self.tables)

    def case(self, number):
        return self.draw(random.Random(number))


LOAN = """
input income, debt: real in 0..
input name: text
output decision: {deny, review, approve}
rule affordable: if debt / income > 0.4 then decision != approve
rule named: if len(name) > 12 then decision != deny
rule solvent: debt < 4 * income or decision == deny
"""
SHOP = """
table items {id: int, price: int}
input budget: real
output pick: row of items
rule affordable: pick.price <= budget
rule bargain: forall other in items where other.price <= budget: other.price <= pick.price + 9
"""
BASKET = """
input age: real
input budget: int
output y: set of {a, b, c, d, e, f}
rule some: len(y) >= 2
rule paired: a in y implies b in y
rule minor: if age < 18 then not (c in y) and not (d in y)
rule baby: if age < 9 then len(y) <= 1
"""
BUDGET = "rule cheap: sum(1000003 for item in y) <= budget"
TAGS = """
input id: int
output tags: seq of {O, B, I}
rule bio: forall i in indices(tags) where tags[i] == I: i > 0 and tags[i - 1] != O
"""
NUMBERS = """
input low: int
output n: int in 0..1000000000000
rule above: n > low and n % 7 == 3
rule below: n < 900000000000
"""
PLANE = """
input cap, rate: real
output u, v: real in 0..
rule capped: u + 2 * v <= cap
rule ordered: u >= v + 1
"""
SLOPE = "rule sloped: u <= rate * v + 2"


def _loan(rng):
    x = {
        "income": rng.uniform(1, 9e4),
        "debt": rng.uniform(0, 9e4),
        "name": hex(rng.getrandbits(42)),
    }
    return x, rng.choice(["deny", "review", "approve"])


def _shop(rng):
    return {"budget": rng.uniform(0, 330)}, rng.randrange(40)


def _basket(rng):
    x = {"age": rng.uniform(0, 60), "budget": rng.randrange(1_500_000, 7_000_000)}
    return x, rng.sample("abcdef", rng.randrange(7))


def _tags(rng):
    return {"id": rng.getrandbits(60)}, rng.choices("OBI", k=rng.randrange(1, 12))


def _numbers(rng):
    return {"low": rng.randrange(10**12)}, rng.randrange(10**12)


def _plane(rng):
    x = {"cap": round(rng.uniform(2, 20), 5), "rate": round(rng.uniform(1, 3), 5)}
    return x, {"u": round(rng.uniform(0, 9), 5), "v": round(rng.uniform(0, 9), 5)}


_ITEMS = {"items": [{"id": number, "price": 20 + number * 37 % 300} for number in range(40)]}
WORKLOADS = {
    "label": Workload(LOAN, "auto", _loan),
    "table": Workload(SHOP, "auto", _shop, tables=_ITEMS),
    "enumerate": Workload(BASKET + BUDGET, "enumerate", _basket),
    "diagram": Workload(BASKET, "diagram", _basket),
    "diagram-for-each-x": Workload(BASKET + BUDGET, "diagram", _basket, quick=False),
    "automaton": Workload(TAGS, "auto", _tags),
    "sat": Workload(BASKET + BUDGET, "sat", _basket, quick=False),
    "z3": Workload(BASKET + BUDGET, "z3", _basket, quick=False),
    "z3-numbers": Workload(NUMBERS, "z3", _numbers, quick=False),
    "linear": Workload(PLANE, "auto", _plane),
    "linear-for-each-x": Workload(PLANE + SLOPE, "auto", _plane, quick=False),
}


def ask(rules, name, numbers):
    """Verify one case, or several as a batch. Gives what must never vary, and the solver calls."""
    xs, ys = zip(*map(WORKLOADS[name].case, numbers), strict=True)
    if len(xs) == 1:
        whole = rules.verify(xs[0], ys[0], on_reject="mark")
        rows = [whole]
    else:
        whole = rules.verify_batch(list(xs), list(ys), on_reject="mark")
        rows = (whole[row] for row in range(len(xs)))
    answers = [(r.y, r.status, r.reason, r.violated, r.conflict, r.optimal) for r in rows]
    return (answers, whole.queries), whole.solver_calls


def serial(name, asked):
    rules = WORKLOADS[name].load()
    return [ask(rules, name, numbers)[0] for numbers in asked]


@contextmanager
def meanwhile(*chores):
    """Repeat each chore in a thread of its own."""
    done = threading.Event()

    def repeat(chore):
        while not done.is_set():
            chore()

    with ThreadPoolExecutor(len(chores)) as pool:
        running = [pool.submit(repeat, chore) for chore in chores]
        try:
            yield
        finally:
            done.set()
    for future in running:
        future.result()
