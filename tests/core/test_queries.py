import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reqlang
from reqlang.evaluate.columns import Frame
from reqlang.evaluate.row import RowEvaluator

LABELS = list("abcde")
K = len(LABELS)


class Counting:
    def __init__(self, seed, rows=40):
        chance = random.Random(seed)
        self.allowed = {(x, y) for x in range(rows) for y in LABELS if chance.random() < 0.35}
        self.calls = []
        self.X = list(range(rows))
        self.Y = [chance.choice(LABELS) for _ in self.X]
        self.scores = [[chance.randint(0, 2) for _ in LABELS] for _ in self.X]
        self.rules = reqlang.from_function(self, LABELS)

    def __call__(self, x, y):
        self.calls.append((x, y))
        return (x, y) in self.allowed


@pytest.mark.parametrize("seed", range(5))
def test_a_prediction_makes_at_most_k_distinct_calls(seed):
    c = Counting(seed)
    for x, scores in zip(c.X, c.scores, strict=True):
        before = len(c.calls)
        result = c.rules.verify(x, scores=scores, on_reject="mark")
        made = c.calls[before:]
        assert result.queries == len(made) == len(set(made)) <= K
        assert (result.status == "kept") == (len(made) == 1)
        feasible = [k for k in range(K) if (x, LABELS[k]) in c.allowed]
        assert result.y == (LABELS[max(feasible, key=scores.__getitem__)] if feasible else None)
        assert result.conflict == (() if feasible else ("Counting",))
    assert c.rules.queries.oracle == len(c.calls)


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_keeps_to_the_learning_bound(seed):
    c = Counting(seed)
    sample = c.rules.sample(c.X, c.Y)
    consistent = [pair in c.allowed for pair in zip(c.X, c.Y, strict=True)]
    assert sample.consistent.tolist() == consistent
    assert sample.mask.tolist() == [
        [consistent[x] and (x, y) in c.allowed for y in LABELS] for x in c.X
    ]
    assert sample.bound == K * sum(consistent) + consistent.count(False)
    assert sample.queries == len(c.calls) == len(set(c.calls)) <= sample.bound
    assert sample.error_floor == consistent.count(False) / len(c.X)


def test_batches_count_the_calls_made():
    c = Counting(0)
    batch = c.rules.verify_batch(c.X, c.Y, on_reject="mark")
    assert batch.queries == sum(row.queries for row in batch) == len(c.calls)
    c.rules.queries.reset()
    assert c.rules.mask(c.X).tolist() == [[(x, y) in c.allowed for y in LABELS] for x in c.X]
    assert c.rules.check_batch(c.X, c.Y).tolist() == (batch.status == "kept").tolist()
    assert c.rules.queries.oracle == (K + 1) * len(c.X)


def test_a_malformed_answer_costs_no_call():
    c = Counting(0)
    assert c.rules.verify(0, "z", on_reject="mark").reason == "invalid_output"
    assert c.calls == []


@pytest.fixture
def evaluated(monkeypatch):
    """Every pair that either evaluator really evaluates, seen from below the counting code."""
    pairs = []
    verdicts, bind = RowEvaluator.verdicts, Frame.bind

    def one(self, x, y):
        pairs.append((x[0], y[0]))
        return verdicts(self, x, y)

    def many(self, columns, rows=None):
        child = bind(self, columns, rows)
        for output in columns:
            x, y = (list(child.evaluate(variable)) for variable in (pairs_input[0], output))
            pairs.extend(zip(*np.broadcast_arrays(x, y), strict=True))
        return child

    pairs_input = []
    monkeypatch.setattr(RowEvaluator, "verdicts", one)
    monkeypatch.setattr(Frame, "bind", many)
    return pairs, pairs_input


@pytest.mark.parametrize("size", [3, 50, 500])
@pytest.mark.parametrize("call", ["verify", "verify_batch", "mask", "sample"])
def test_a_rule_file_counts_the_pairs_really_evaluated(evaluated, size, call):
    pairs, inputs = evaluated
    rules = reqlang.loads(
        f"input x: int in 0..  output y: int in 1..{size}  rule a: y % 7 == x % 9  rule b: y > 1"
    )
    inputs.extend(rules.program.inputs)
    xs = list(range(-2, 100))
    X, Y = {"x": xs}, [x % (size + 2) for x in xs]
    if call == "verify":
        rows = [rules.verify({"x": x}, y, on_reject="mark") for x, y in zip(xs, Y, strict=True)]
    elif call == "verify_batch":
        rows = list(rules.verify_batch(X, Y, on_reject="mark"))
    elif call == "mask":
        rules.mask(X)
        assert len(pairs) == size * 100
    else:
        sample = rules.sample(X, Y)
        assert (
            sample.queries
            == len(pairs)
            == sample.bound - sum(x < 0 or not 1 <= y <= size for x, y in zip(xs, Y, strict=True))
        )
    if call.startswith("verify"):
        assert [row.queries for row in rows] == [sum(p[0] == x for p in pairs) for x in xs]
    assert rules.queries.oracle == len(pairs) == len(set(pairs))


def test_threads_add_up_exactly():
    rules = reqlang.loads("input x: int  output y: {0..4}  rule a: y == x % 5")
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda x: rules.verify({"x": x}, 0), range(4000)))
    assert [result.y for result in results] == [x % 5 for x in range(4000)]
    assert rules.queries.oracle == sum(x % 5 + 1 for x in range(4000))


@pytest.mark.parametrize("truth", [[0, 1], [None, None]])
def test_a_function_warns_of_a_sample_with_no_valid_label(truth):
    with pytest.warns(UserWarning, match="`y` is invalid in every row"):
        sample = reqlang.from_function(lambda x, y: True, ["a", "b"]).sample([1, 2], truth)
    assert sample.error_floor == 1
