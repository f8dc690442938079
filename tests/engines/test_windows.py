"""Random rules about neighbours: the automaton against the evaluator on every short sequence."""

import itertools
import random

import numpy as np
import pytest

import reqlang
from reqlang.engines.automaton import AutomatonEngine
from tests.support.engines import SCALE, attempt, searched, with_only
from tests.support.generator.files import seeds
from tests.support.tally import SOAK, compared

TAGS = ["a", "b", "c"]
RELATIONS = ["==", "!=", "<", "<=", ">", ">="]


def condition(chance, places, measures, depth=2):
    if depth and chance.random() < 0.8:
        left, right = (condition(chance, places, measures, depth - 1) for _ in range(2))
        return f"({left} {chance.choice(['or', 'or', 'and', 'implies', 'iff'])} {right})"
    relation, item = chance.choice(RELATIONS), f"y[{chance.choice(places)}]"
    if chance.random() < 0.3:
        return f" {relation} ".join(chance.sample(chance.choice(measures), 2))
    return f"{item} {relation} {chance.choice([*TAGS, f'y[{chance.choice(places)}]'])}"


def clause(chance):
    lengths = [["len(y)", str(size)] for size in range(3)]
    kind = chance.random()
    if kind < 0.15:
        return condition(chance, ["0", "1", "2", "-1"], lengths)
    if kind < 0.3:
        return condition(chance, ["len(y) - 1", "len(y) - 2", "len(y)"], lengths)
    if kind < 0.35:
        return f"forall t in y: t != {chance.choice(TAGS)}"
    span = chance.choice(["indices(y)"] * 4 + ["1..len(y) - 1", "0..len(y) - 2", "2..len(y) - 3"])
    places = ["i", *chance.sample(["i - 1", "i - 2", "i + 1", "1 + i + 1"], 1)]
    measures = [["i", "0"], ["i", "1"], ["i + 1", "2"], ["1 - i", "0"], ["i", "len(y) - 1"]]
    measures += [["i + 2", "len(y)"], ["len(y) - i", "1"]]
    return f"forall i in {span}: {condition(chance, places, [chance.choice(measures)])}"


def text_of(clauses):
    rules = (f"rule r{at}: {body}" for at, body in enumerate(clauses))
    return "\n".join(["output y: seq of {a, b, c}", *rules])


@pytest.mark.parametrize("seed", seeds(80))
def test_the_best_sequence_of_each_length_is_that_of_brute_force(seed):
    chance, numbers = random.Random(seed), np.random.default_rng(seed)
    text = text_of(clause(chance) for _ in range(chance.randint(1, 2)))
    rules = reqlang.loads(text)
    automaton = rules.problem.engine_of(AutomatonEngine).automaton
    assert automaton is not None
    links = numbers.integers(-1, 2, (3, 3)) if seed % 2 else None
    scores, expected = [], []
    for length in chance.sample(range(8), 8):
        paths = np.array(list(itertools.product(range(3), repeat=length)), dtype=int)
        feasible = rules.check_batch(None, np.array(TAGS)[paths].tolist())
        states = np.zeros(len(paths), dtype=int)
        for values in paths.T:
            states = np.where(states < 0, -1, automaton.moves[states, values])
        assert ((states >= 0) & automaton.accepts[states]).tolist() == feasible.tolist()
        for table in numbers.integers(3, size=(2, length, 3)):
            totals = table[np.arange(length), paths].sum(axis=1, dtype=float)
            totals += 0 if links is None else links[paths[:, :-1], paths[:, 1:]].sum(axis=1)
            best = paths[np.where(feasible, totals, -np.inf).argmax()]
            scores.append(table)
            expected.append([TAGS[k] for k in best] if feasible.any() else None)
    options = {"transitions": links, "on_reject": "mark"}
    assert rules.verify_batch(None, scores=scores, **options).y == expected
    assert [rules.verify(None, scores=table, **options).y for table in scores[::2]] == expected[::2]
    compared("verify, by automaton", text, [{}])


@pytest.mark.parametrize("seed", seeds(80 if SOAK else 2))
def test_the_automaton_alone(seed):
    chance, numbers = random.Random(-seed), np.random.default_rng(seed)
    text = text_of([clause(chance), "y[0] != y[1]"])
    rules, tags = with_only(AutomatonEngine, text), np.array(TAGS)
    for length in range(2, 7):
        paths = np.array(list(itertools.product(range(3), repeat=length)))
        holds = rules.check_batch(None, tags[paths].tolist())
        for scores in numbers.integers(4, size=(12 * SCALE if holds.any() else 1, length, 3)):
            totals = scores[np.arange(length), paths].sum(axis=1)
            if not holds[totals.argmax()]:
                best = tags[paths[np.where(holds, totals, -1).argmax()]].tolist()
                assert attempt(rules, None, scores=scores).y == (best if holds.any() else None)
                searched(AutomatonEngine, text, scores.tolist())


@pytest.mark.parametrize(
    "body",
    [
        "y[0] == y[len(y) - 1]",
        "count(t == a for t in y) <= 2",
        "exists i in indices(y): y[i] == a",
        "forall i in indices(y): y[i] == y[0]",
        "forall i in indices(y): y[i] == y[len(y) - 1 - i]",
        "forall i in indices(y): i % 2 == 0 implies y[i] == a",
        "forall i in indices(y): len(y) > 2 implies y[i] == a",
        "forall i in indices(y): forall j in indices(y) where i < j: y[i] <= y[j]",
        "forall i in 0..len(y): y[i - 1] != a",
        "forall i in indices(y): y[i] != y[i + 40]",
        "forall t in y: t == y[1]",
    ],
)
def test_rules_that_look_further_get_no_automaton(body):
    assert reqlang.loads(text_of([body])).problem.engine_of(AutomatonEngine).automaton is None
