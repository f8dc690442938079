"""Calls on the examples, and on rule files that are each written to take one path."""

import datetime
import math
import random
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from tests.released.record.generated import ENGINES, MARK, call

SCORES = [-2.0, -0.7, -0.25, 0.0, 0.0, 0.1, 0.5, 1.0, 1.0, 1.3, 3.0]
PROBABILITIES = [0.5, 0.13, 0.37, 0.71, 0.97, 0.02]
APPLICANT = {"age": 41, "income": 30_000, "debt": 15_000, "history": "good"}


def example(name):
    return Path("examples", name).read_text("utf-8")


def draw(shape, pool=SCORES):
    """An array with many ties. A large one repeats a pattern, whose length is a prime."""
    rng = random.Random(repr(shape))
    if math.prod(shape) > 400:
        return {"$resize": [[rng.choice(pool) for _ in range(23)], list(shape)]}
    return np.array([rng.choice(pool) for _ in range(math.prod(shape))]).reshape(shape)


def case(name, rules, calls, engines=ENGINES, **more):
    return {"name": name, "rules": rules, "engines": engines, **more, "calls": list(calls)}


def both(xs, ys=None, **options):
    """`verify_batch`, and `verify` on each of its rows."""
    yield call("verify_batch", X=xs, Y=ys, **options, **MARK)
    for row, x in enumerate(xs):
        own = {
            name: options[name][row] for name in ("scores", "probs", "factors") if name in options
        }
        yield call("verify", x=x, y=ys and ys[row], **options | own, **MARK)


def listings(xs, **length):
    for x in xs:
        yield call("minimum", x=x, **length)
        yield call("feasible", x=x, limit=5, **length)
        yield call("count", x=x, **length)


def every_way(xs, ys, shape):
    """`shape` is that of one row's scores."""
    scores, probs = draw((len(xs), *shape)), draw((len(xs), *shape), PROBABILITIES)
    yield from both(xs, ys)
    for options in ({"scores": scores}, {"probs": probs}, {"scores": scores, "Y": ys}):
        yield call("verify_batch", X=xs, **options, **MARK)
    for x, y in zip(xs[:3], ys, strict=False):
        yield call("verify", x=x, scores=draw(shape), **MARK)
        yield call("verify", x=x, y=y, probs=draw(shape, PROBABILITIES), **MARK)
    yield call("verify", x=xs[0], scores=draw(shape), strategy="minimum", **MARK)
    yield call("verify_batch", X=xs, Y=ys, strategy="minimum", **MARK)
    yield call("verify_batch", X=xs, Y=ys)
    yield call("check_batch", X=xs, Y=ys)


def one_label(xs, ys, size):
    yield from every_way(xs, ys, (size,))
    yield from listings(xs[:3])
    yield call("mask", X=xs)
    yield call("sample", X=xs, Y=ys)
    yield call("audit", X=xs, truth=ys, scores=draw((len(xs), size)))


def _loan():
    loans = pl.read_csv("examples/loans.csv")
    inputs, probs = loans.drop("id", "decision", "^p_.*$"), loans.select("^p_.*$")
    xs = [APPLICANT, APPLICANT | {"history": "poor"}, APPLICANT | {"income": 0}]
    xs += [APPLICANT | {"age": 7}, APPLICANT | {"debt": 1}, APPLICANT, APPLICANT]
    yield from one_label(xs, ["approve"] * 5 + ["aprove", None], 3)
    for X in (inputs, pd.DataFrame(inputs.to_dicts()), inputs.to_dict(as_series=False)):
        yield call("verify_batch", X=X, probs=probs[:, ::-1])
    yield call("validate", data=loans)
    yield call("audit", X=inputs, truth=list(loans["decision"]), Y=["approve"] * 8, confidence=0.9)
    yield from both(xs[:2], scores=[[3, 1, 2]] * 2, labels=["approve", "deny", "review"])
    yield from both(xs[:2], probs=[[0.9, 0.1]] * 2, labels=["approve", "review"])
    yield from both(xs[:2], scores=[[1.0, 1 + 2**-52, 2.0], [-math.inf, -math.inf, math.inf]])
    yield call("verify", x=APPLICANT, scores={"approve": 3, "review": 2, "deny": 1})
    yield call("verify", x=APPLICANT, scores=np.array([0.1, 0.2, 0.7], "float32"))
    yield call("verify", x=APPLICANT, y={"decision": "approve"})
    yield call("verify", x=APPLICANT, candidates=["aprove", "approve", "review", "deny"])
    yield call("verify", x=APPLICANT, candidates=["approve"])
    for x in xs:
        yield call("check", x=x, y="approve")


def _bad_arguments():
    for wrong in [
        {"scores": [1, 2]},
        {"scores": [1, math.nan, 2]},
        {"scores": ["a", "b", "c"]},
        {"scores": {"deny": 1}},
        {"probs": [0.5, 1.5, 0]},
        {"scores": [1, 2, 3], "probs": [0, 0, 1]},
        {"scores": [1, 2, 3], "labels": ["deny", "deny", "review"]},
        {"scores": [1, 2, 3], "labels": ["deny", "review", "nonesuch"]},
        {"scores": [1, 2, 3], "transitions": np.eye(3)},
        {"scores": [1, 2, 3], "candidates": ["deny"]},
        {"y": "deny", "strategy": "nonesuch"},
        {"y": "deny", "on_reject": "nonesuch"},
        {},
    ]:
        yield call("verify", x=APPLICANT, **wrong)
    for wrong in [{"Y": ["deny"]}, {"scores": [[1, 2, 3]]}, {"probs": [[0, 0, 1], [0, 2, 0]]}, {}]:
        yield call("verify_batch", X=[APPLICANT] * 2, **wrong)
    yield call("verify_batch", X=[APPLICANT], scores=[[1, math.nan, 2]])
    yield call("check_batch", X={"age": [20]}, Y=["deny"])
    yield call("check_batch", X=5, Y=["deny"])
    yield call("feasible", x=APPLICANT, limit=-1)
    yield call("audit", X=[APPLICANT], truth=["deny"], Y=["deny"], confidence=2)
    yield call("prove", claim="age >")
    yield call("loads", text="input a: int\nrule r: a >> 1")
    yield call("loads", text="input a: int\nrule r: a > b")
    yield call("loads", text="input a: text\nrule r: a > 1")
    yield call("loads", text="table t {a: int}\noutput y: row of t")
    yield call("loads", text="output y: bool", engine="nonesuch")
    yield call("loads", text="output y: bool", timeout=0)


def _labels():
    yield case("loan", example("loan.req"), _loan())
    yield case("bad arguments", example("loan.req"), _bad_arguments(), ["auto"])
    for size in (32, 33, 300, 5000):
        rules = f"""input n: int in 0..
output y: int in 0..{size - 1}
rule above: y > n
rule small: y != 3
rule sevens: y % 7 == 0
"""
        xs = [{"n": n} for n in (size // 2, size - 2, 0, -1, 3, 9)]
        calls = one_label(xs, [1, 5, 7, 7, size + 40, 0.5], size)
        yield case(f"{size} ints", rules, calls, ENGINES if size < 5000 else ENGINES[:3])
    words = [f"w{index}" for index in range(40)]
    rules = f"""type Word = {{{", ".join(words)}}}
input least: Word
input banned: set of Word
output y: Word
rule late: y >= least
rule allowed: y not in banned
"""
    xs = [{"least": "w35", "banned": ["w35"]}, {"least": "w39", "banned": ["w39"]}]
    xs += [{"least": "w0", "banned": []}, {"least": "w2", "banned": ["w3", "w2"]}]
    yield case("40 words", rules, one_label(xs, ["w1", "w2", "w3", "w3"], 40))
    for size in (6, 4200):
        films = {"id": {"$arange": size}, "min_age": {"$resize": [[18, 12, 6, 16, 12], size]}}
        films["price"] = {"$resize": [[3.5, 9.99, 4.0, 12.0, 0.1, 7.25, 2.0], size]}
        viewers = [(12, 5, [2]), (3, 50, []), (40, 20, []), (16, 0.1, [0, 1]), (12, 5, [-1])]
        xs = [dict(zip(["age", "budget", "watched"], row, strict=True)) for row in viewers]
        calls = one_label(xs, [0, 1, 2, 3, 4], size)
        engines = ENGINES if size < 100 else ENGINES[:2]
        rules = example("recommender.req")
        yield case(f"{size} rows", rules, calls, engines, tables={"films": films})
    rules = """input days: int in 0..
input faulty: optional bool
output refund: bool
assume recent: days < 1000
rule too_late: days > 30 implies not refund
rule guarantee: faulty implies refund
"""
    rows = [(40, False), (40, True), (3, None), (2000, True), (3, False)]
    xs = [{"days": days, "faulty": faulty} for days, faulty in rows]
    calls = [*one_label(xs, [True, False, 0, True, "yes"], 2)]
    calls += both(xs, scores=[2.0, 1.0, -1.0, 0.0, 0.0])
    calls += both(xs, probs=[0.9, 0.5, 0.0, 1.0, 0.5])
    yield case("bool", rules, calls)
    anchors = [(7, 0, 1), (8, 2, 2), (9, 9, 4)]
    table = [{"id": key, "point": [at, 0.5], "label": label} for key, at, label in anchors]
    rules = example("robustness.req").replace("64", "2").replace("12", "1.5")
    xs = [{"pixels": pixels} for pixels in ([0, 0], [1, 0.5], [9, 1], [5, 5], [1])]
    yield case("anchors", rules, one_label(xs, [0, 1, 4, 3, 3], 10), tables={"anchors": table})


def _sets():
    topics = pl.read_csv("examples/topics.csv").to_dicts()
    xs = [{"words": words} for words in (100, 900, 900, -1, 5)]
    ys = [{"optics"}, {"optics"}, {"science"}, set(), {"nonesuch"}]
    calls = [*every_way(xs, ys, (12,)), *listings(xs[:2])]
    calls.append(call("verify_batch", X=xs[:3], Y=draw((3, 12)) > 0.6))
    calls.append(call("audit", X=xs, truth=ys, scores=draw((5, 12))))
    rules = example("multilabel.req").replace(' from "topics.csv"', "")
    yield case("topics", rules, calls, tables={"topics": topics})
    genres = ["comedy", "drama", "thriller", "cartoon"]
    films = [{"id": key, "min_age": key * 5 % 19, "genre": genres[key % 4]} for key in range(9)]
    xs = [{"age": 30, "watched": [0]}, {"age": 2, "watched": []}, {"age": 12, "watched": [4, 8]}]
    calls = [*every_way(xs, [{0, 4}, {1}, {0, 1, 2}], (9,)), *listings(xs[:2])]
    calls += both(xs, scores=draw((3, 4)), labels=[8, 2, 1, 3])
    yield case("slate", example("slate.req"), calls, tables={"films": films})
    rules = """table items {id: int, cost: int}
input budget: int
output basket: set of row of items
rule affordable: sum(item.cost for item in basket) <= budget
rule several: len(basket) >= 2
"""
    items = [{"id": key, "cost": 3 + key * 7 % 11} for key in range(10)]
    xs = [{"budget": budget} for budget in (20, 5, 20, 41)]
    calls = every_way(xs, [{1, 2, 3}, {0}, set(), {0, 1}], (10,))
    yield case("knapsack", rules, calls, tables={"items": items})
    rules = "output y: set of {0..69}\nrule apart: forall k in 1..69: k in y implies k - 1 not in y"
    calls = [*every_way([{}, {}], [{0, 1, 2, 68, 69}, {5}], (70,))]
    yield case("70 members", rules, calls, ["auto", "diagram"])


def _sequences(name, rules, xs, ys, size):
    lengths, steps = [len(y) for y in ys], draw((size, size))
    ragged = [draw((length, size)) for length in lengths]
    calls = [*both(xs, ys), *both(xs, scores=ragged), *both(xs, scores=ragged, transitions=steps)]
    padded = draw((len(xs), max(lengths) + 1, size), PROBABILITIES)
    calls.append(call("verify_batch", X=xs, probs=padded, lengths=lengths, **MARK))
    calls.append(call("verify_batch", X=xs, Y=ys, scores=ragged, transitions=steps, **MARK))
    calls.append(call("verify_batch", X=xs, Y=ys, strategy="minimum", **MARK))
    calls.append(call("audit", X=xs, truth=ys, scores=ragged, transitions=steps))
    factors = [((0, 2), 2 * np.eye(size)), ((1, 1), steps), ((2,), draw((size,)))]
    calls += both(xs[:2], scores=ragged[:2], factors=[factors, factors[:1]])
    calls.append(call("verify", x=xs[0], y=ys[0], factors=factors, **MARK))
    calls.append(call("verify", x=xs[0], scores=ragged[0], factors=[((0, 99), steps)]))
    calls.append(call("verify", x=xs[0], scores=ragged[0], transitions=[[1.0]]))
    calls.append(call("count", x=xs[0]))
    return case(name, rules, [*calls, *listings(xs[:2], length=lengths[0])])


def _tags():
    bio = """output tags: seq of {O, B, I}
rule continues: forall i in indices(tags): tags[i] == I implies tags[i - 1] in {B, I}
"""
    ys = [list(tags) for tags in ("IOIB", "OIIOI", "BI", "", "OX")]
    yield _sequences("neighbours", bio, [{}] * 5, ys, 3)
    counted = bio + "input names: int\nrule total: count(t == B for t in tags) == names\n"
    yield _sequences("counts", counted, [{"names": n} for n in (2, 1, 3, 0, 0)], ys, 3)
    xs = [{"words": text.split()} for text in ("Paris met Paris", "in New York now", "a")]
    ys = [["B-LOC", "O", "B-PER"], ["B-PER", "I-LOC", "I-LOC", "O"], ["O"]]
    yield _sequences("tagging", example("tagging.req"), xs, ys, 5)
    calls = [call("verify", x=None, scores=draw((150, 3)), transitions=draw((3, 3)))]
    calls.append(call("verify_batch", X=None, scores=draw((12, 40, 3)), labels=["I", "O", "B"]))
    calls.append(call("count", x=None, length=50))
    yield case("long sequences", bio, calls, ["auto", "diagram"])


def _several():
    rules = """input night: bool
output light, red, green: bool
rule one_colour: not (red and green)
rule lit: red or green implies light
rule seen: night implies red or green
"""
    xs = [{"night": night} for night in (True, False, True, None)]
    flags = [(0, 1, 1), (1, 1, 0), (0, 0, 0), (0, 0, 0)]
    ys = [dict(zip(["light", "red", "green"], map(bool, row), strict=True)) for row in flags]
    yield case("several bools", rules, [*every_way(xs, ys, (3,)), *listings(xs[:2])])
    rules = """input load: int
output mode: {off, eco, full}
output fans: int in 0..4
output zones: set of {a, b}
output plan: seq[2] of {rest, run}
rule cooled: fans * 10 >= load
rule idle: mode == off iff fans == 0
rule zoned: len(zones) <= fans and (plan[0] == run implies a in zones)
"""
    xs = [{"load": load} for load in (25, 0, 99)]
    y = {"mode": "off", "fans": 9, "zones": {"b"}, "plan": ["run", "rest"]}
    scores = {"mode": [2, 1, 1], "fans": draw((5,)), "zones": [1, -1], "plan": draw((2, 2))}
    calls = [*both(xs, [y, y | {"fans": 0}, y]), *both(xs, scores=[scores] * 3), *listings(xs)]
    calls += both(xs, scores=[scores] * 3, transitions={"plan": [[0, -3], [2, 0]]})
    calls += [call("verify", x=xs[0], y={"mode": "off"}, **MARK), call("mask", X=xs)]
    calls.append(call("verify", x=xs[0], scores={"mode": [1, 2, 3]}))
    yield case("several kinds", rules, calls)


def _numbers():
    for name, kind in [("wide int", "int in 0..1000000000"), ("unbounded int", "int")]:
        rules = f"""input low, high: int
output n: {kind}
rule above: n > low
rule below: n < high
rule sevens: n % 7 == 0
"""
        ranges = [(5000, 10**8), (7, 14), (0, 100), (0, 10**30), (0, 50)]
        xs = [{"low": low, "high": high} for low, high in ranges]
        calls = [*both(xs, [12, 9, 49, 10**20, "9"]), *listings(xs[1:3])]
        yield case(name, rules, [*calls, *both(xs[:2], [1, 1], strategy="minimum")])
    rules = "input low: real\noutput y: real in ..100\nrule above: y >= low\nrule gap: abs(y) > 1"
    xs = [{"low": low} for low in (2.5, -5, 200, 0.1, -9, 0, 0)]
    calls = [*both(xs, [1, 0.25, 3, 250.0, -4.5, Fraction(4, 3), math.nan])]
    calls += [call("minimum", x=xs[0]), call("minimum", x=xs[3]), call("count", x=xs[0])]
    yield case("one real", rules, calls, numbers=["y"])
    rules = """input cost, cap: real
output price, discount: real in 0..
rule margin: price - discount >= 1.1 * cost
rule capped: max(price, 2 * discount) <= cap
rule worthwhile: discount == 0 or discount >= 5
"""
    xs = [{"cost": cost, "cap": cap} for cost, cap in [(10, 50), (10, 5), (3.3, 9), (1, 99)] * 2]
    quotes = [(5, 0), (5, 0), (20, 4), (30, 6), (12, 3), (0, 0), (-1, -1), (150.5, 70)]
    ys = [{"price": price, "discount": discount} for price, discount in quotes]
    yield case("linear", rules, both(xs, ys), numbers=["price", "discount"])
    calls = both(xs[:4], [y | {"days": days} for y, days in zip(ys, (1, 45, 2, 9), strict=False)])
    rules, numbers = example("regression.req"), ["price", "discount", "days"]
    yield case("reals and an int", rules, calls, ["auto", "z3"], numbers=numbers)
    rules = """output shares: seq of real in 0..
rule whole: sum(shares) <= 1
rule falling: forall i in indices(shares) where i > 0: shares[i] <= shares[i - 1]
"""
    calls = both([{}] * 4, [[0.5, 0.75, 0.25], [0.5, 0.5], [], [-1.0, 2.0]])
    yield case("reals in a sequence", rules, calls, ["auto", "z3"], numbers=["shares"])
    rules = "input area: real\noutput side: real in 0..\nrule fits: side * side <= area"
    calls = both([{"area": area} for area in (9, 6.25, -1)], [5, 1, 1])
    yield case("not linear", rules, calls, ["auto", "z3"], numbers=["side"])


def _texts_and_dates():
    x = {"keywords": ["cat"], "banned": ["Dog"]}
    stories = ["a dog and a cat", 7, "concat", "the cat sat", "cat"]
    calls = [call("verify", x=x, candidates=some, **MARK) for some in (stories, stories[:3], [])]
    calls += [*both([x] * 5, stories), call("minimum", x=x), call("count", x=x)]
    calls.append(call("verify", x=x, scores=[1.0]))
    yield case("text", example("story.req"), calls, ["auto", "z3"])
    rules = """input ordered: date
output due: date
output speed: {slow, fast}
rule later: due > ordered
rule soon: due - ordered < 3 implies speed == fast
"""
    x = {"ordered": datetime.date(2024, 2, 28)}
    days = ["2024-02-01", "soon", datetime.date(2024, 3, 1), "2024-04-01"]
    ys = [{"due": day, "speed": "slow"} for day in days]
    calls = [*both([x] * 4, ys), call("verify", x=x, candidates=ys)]
    yield case("date", rules, calls)
    rules = "input a, b: optional real\nrule ordered: a <= b\nrule ratio: a / b < 1"
    rows = [{"a": a, "b": b} for a, b in [(1, 2), (2, 1), (None, 1), (0, 0), (0.1, 0.1)]]
    calls = [call("check", x=row) for row in rows]
    calls += [call("check_batch", X=np.array([[1, 2], [2, 1]])), call("validate", data=rows)]
    yield case("no outputs", rules, calls, ["auto"])


def _functions():
    xs = [
        {"a": False, "b": None, "c": True},
        dict.fromkeys("abc", False),
        dict.fromkeys("abc", True),
    ]
    calls = [*one_label([*xs, xs[0]], ["a", "b", "c", "z"], 3), call("check", x=xs[0], y="b")]
    calls += both(xs, scores=draw((3, 2)), labels=["b", "a"])
    calls += [call("mask", X=pl.DataFrame(xs[1:])), call("validate", data=xs), call("lint")]
    calls.append(call("verify", x=xs[0], candidates=["z", "a", "c"]))
    shared = {"engines": ["auto"], "calls": calls}
    yield {"name": "function", "function": "getitem", "labels": ["a", "b", "c"], **shared}
    shared = {"engines": ["auto"], "calls": list(one_label([30, 99, 0, 38], [3, 3, 3, 38], 40))}
    yield {"name": "function of 40", "function": "lt", "labels": list(range(40)), **shared}


def cases():
    for group in (_labels, _sets, _tags, _several, _numbers, _texts_and_dates, _functions):
        yield from group()
