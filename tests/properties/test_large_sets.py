"""Sets too large for brute force, against dynamic programming and sorting."""

import itertools
import math
import random

import numpy as np
import pytest

import reqlang
from tests.support.generator.files import seeds
from tests.support.tally import compared

SEARCHERS = ["diagram", "sat", "z3", "auto"]
HIERARCHY = """
table topics {name: text, parent: optional row of topics}
input banned: set of row of topics
output chosen: set of row of topics
rule closed: forall t in topics where t.parent is not missing:
    t in chosen implies t.parent in chosen
rule allowed: forall t in banned: t not in chosen
"""
HIERARCHY_OVER_THE_SET = HIERARCHY.replace("t in topics where", "t in chosen where").replace(
    "t in chosen implies ", ""
)
SLATE = """
table items {id: int, min_age: int}
input age, k: int
output slate: set of row of items
rule size: len(slate) == k
rule suitable: forall item in slate: item.min_age <= age
"""


def rows_for(engine):
    return 9 if engine in ("diagram", "auto") else 3


def tie_broken(scores):
    """Whole weights with one best set: an earlier member costs more than all later ones."""
    size = len(scores)
    return [(int(score * 4) << size) - (1 << (size - 1 - i)) for i, score in enumerate(scores)]


def forest(rng, size):
    """Each label's parent, and the labels from the roots down. Declared order is unrelated."""
    descent = rng.permutation(size).tolist()
    parents = dict.fromkeys(descent[:2])
    for place, label in enumerate(descent[2:], start=2):
        parents[label] = descent[rng.integers(place)]
    return parents, descent


def best_subforest(parents, descent, scores, banned):
    gain = tie_broken(scores)
    for label in reversed(descent):
        if label in banned:
            gain[label] = -1
        if parents[label] is not None and gain[label] > 0:
            gain[parents[label]] += gain[label]
    chosen = {None}
    for label in descent:
        if gain[label] > 0 and parents[label] in chosen:
            chosen.add(label)
    return [label in chosen for label in range(len(scores))]


def count_subforests(parents, descent):
    ways = dict.fromkeys([None, *descent], 1)
    for label in reversed(descent):
        ways[parents[label]] *= ways[label] + 1
    return ways[None]


@pytest.mark.parametrize("seed", seeds(2))
@pytest.mark.parametrize("engine", SEARCHERS)
def test_a_hierarchy_in_a_table(engine, seed):
    rng, rows = np.random.default_rng(seed), rows_for(engine)
    size = 150 if rows > 3 else 40
    parents, descent = forest(rng, size)
    names = {None: None} | {label: f"t{label}" for label in descent}
    topics = [{"name": names[label], "parent": names[parents[label]]} for label in range(size)]
    text = [HIERARCHY, HIERARCHY_OVER_THE_SET][seed % 2]
    verifier = reqlang.loads(text, tables={"topics": topics}, engine=engine, timeout=None)
    scores = rng.integers(-4, 5, (rows, size)) / 4
    bans = [rng.choice(size, row % 3).tolist() for row in range(rows)]
    xs = [{"banned": {names[label] for label in banned}} for banned in bans]

    expected = [best_subforest(parents, descent, *row) for row in zip(scores, bans, strict=True)]
    assert verifier.verify_batch(xs, scores=scores).y.tolist() == expected
    alone = verifier.verify(xs[1], scores=scores[1])
    assert alone.y == {names[label] for label in itertools.compress(range(size), expected[1])}
    assert (alone.status, alone.optimal) == ("repaired", True)

    signs = np.where(scores > 0, 1, -1)  # The nearest set gains 1 for each answer that it keeps.
    nearest = [best_subforest(parents, descent, *row) for row in zip(signs, bans, strict=True)]
    assert verifier.verify_batch(xs, scores > 0).y.tolist() == nearest
    if rows > 3:
        assert verifier.count({"banned": []}) == count_subforests(parents, descent)
    compared(f"large sets: {engine}", text, xs)


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("engine", SEARCHERS)
def test_a_slate_of_exactly_k(engine, seed):
    rng, rows = np.random.default_rng(seed), rows_for(engine)
    size = 120 if rows > 3 else 24
    min_age = rng.choice([0, 12, 18], size)
    items = {"id": rng.permutation(size), "min_age": min_age}
    verifier = reqlang.loads(SLATE, tables={"items": items}, engine=engine, timeout=None)
    xs = {"age": rng.choice([12, 15, 40], rows), "k": rng.choice([1, 3, 5], rows)}
    xs["age"][-1] = -1  # Nothing is suitable.
    scores = rng.integers(-6, 7, (rows, size)) / 4

    expected = np.zeros((rows, size), dtype=bool)
    for row, (age, k) in enumerate(zip(xs["age"], xs["k"], strict=True)):
        ranked = sorted(np.flatnonzero(min_age <= age), key=tie_broken(scores[row]).__getitem__)
        expected[row, ranked[-k:]] = True
    results = verifier.verify_batch(xs, scores=scores, on_reject="mark")
    assert results.y.tolist() == expected.tolist()
    assert results[rows - 1].conflict == ("size", "suitable")
    assert verifier.minimum({"age": 40, "k": 3}) == set(items["id"][-3:].tolist())
    if rows > 3:
        assert verifier.count({"age": 12, "k": 9}) == math.comb(int((min_age <= 12).sum()), 9)


def clause_rules(size, clauses):
    """A literal is a member's number and whether it must be in the set."""
    members = ", ".join(f"m{member}" for member in range(size))
    rules = (
        f"rule c{index}: " + " or ".join(f"m{m} {'in' if held else 'not in'} y" for m, held in c)
        for index, c in enumerate(clauses)
    )
    return "\n".join([f"output y: set of {{{members}}}", *rules])


def planted_clauses(rng, size, count):
    """Clauses of three literals that one hidden set satisfies."""
    hidden, clauses = [rng.random() < 0.5 for _ in range(size)], []
    while len(clauses) < count:
        clause = [(member, rng.random() < 0.5) for member in rng.sample(range(size), 3)]
        if satisfies(hidden, [clause]):
            clauses.append(clause)
    return clauses


def satisfies(flags, clauses):
    return all(any(flags[member] == held for member, held in clause) for clause in clauses)


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("engine", ["enumerate", *SEARCHERS])
def test_clauses_keep_a_feasible_argmax_and_settle_even_odds(engine, seed):
    rng, size = random.Random(seed), 12
    clauses = planted_clauses(rng, size, 24)
    clauses.append([(member, True) for member in range(size)])
    sets = [y for y in itertools.product([False, True], repeat=size) if satisfies(y, clauses)]
    verifier = reqlang.loads(clause_rules(size, clauses), engine=engine, timeout=None)

    probs = [np.where(rng.choice(sets), 0.51, 0.49), np.full(size, 0.5)]
    probs += [np.array(rng.choices([0.0, 0.5, 0.5, 1.0], k=size)) for _ in range(4)]
    results = verifier.verify_batch(None, probs=np.array(probs))
    assert results.status[:2].tolist() == ["kept", "repaired"]
    best = [sets[np.argmax(np.array(sets) @ np.sign(row - 0.5))] for row in probs]
    assert list(map(tuple, results.y.tolist())) == best
    assert best[1] == sets[0]
    compared(f"large sets: {engine}", clause_rules(size, clauses), [{}])


def test_many_clauses_with_no_small_diagram_end_in_an_answer_or_undecided():
    rng, size = random.Random(0), 1860
    clauses = planted_clauses(rng, size, 5455)
    verifier = reqlang.loads(clause_rules(size, clauses), timeout=1)
    scores = [rng.gauss(0, 1) for _ in range(size)]
    result = verifier.verify(None, scores=scores, on_reject="mark")
    if result.status == "rejected":
        assert (result.reason, result.y) == ("undecided", None)
    else:
        assert satisfies([f"m{member}" in result.y for member in range(size)], clauses)
