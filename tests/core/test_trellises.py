"""A trellis holds just the sequences that the evaluator accepts."""

import itertools

import numpy as np
import pytest

import reqlang
from reqlang.core.trellises import trellises

RULES = [
    "true",
    "forall i in indices(y): y[i] == c implies y[i - 1] == b and y[i + 1] == a",
    "forall i in indices(y) where marks[i]: y[i] != y[i - 1] and y[i] != a",
    "count(t == a for t in y) == n",
    "forall i in indices(y): y[i] == y[len(y) - 1 - i]",
    "n > 0 and (marks[0] implies y[2] == b)",
]


def paths(trellis):
    found = [((), 0)]
    for layer in trellis.layers:
        table, last = layer.children, layer.links[0][:, 0] // 3
        assert {state for _, state in found} == set(range(len(table)))
        assert all(last[state] == (path or [-1])[-1] for path, state in found)
        assert (table >= 0).any(axis=1).all()
        found = [((*p, k), table[s, k]) for p, s in found for k in range(3) if table[s, k] >= 0]
    assert {state for _, state in found} == {0}
    return [path for path, _ in found]


@pytest.mark.parametrize("rule", RULES)
def test_a_trellis_lists_the_feasible_sequences(rule):
    rules = reqlang.loads(
        f"input marks: seq of bool input n: int in 0..2 output y: seq of {{a, b, c}} rule r: {rule}"
    )
    chance, lengths = np.random.default_rng(0), np.arange(24) % 6
    X = [{"marks": chance.random(size) < 0.5, "n": chance.integers(4)} for size in lengths]
    found = trellises(rules.problem, rules.constraint.read_inputs(X), lengths)
    for x, length, trellis in zip(X, lengths, found, strict=True):
        every = itertools.product(range(3), repeat=length)
        expected = [path for path in every if rules.check(x, ["abc"[k] for k in path])]
        assert (trellis and paths(trellis)) == (expected or None)


@pytest.mark.parametrize("rule", ["true", "count(t == a for t in y) <= n"])
def test_a_length_outside_the_declared_bounds_has_no_trellis(rule):
    rules = reqlang.loads(f"input n: int  output y: seq[2..3] of {{a, b}}  rule r: {rule}")
    found = trellises(rules.problem, rules.constraint.read_inputs([{"n": 1}] * 5), np.arange(5))
    assert [length for length, trellis in enumerate(found) if trellis is not None] == [2, 3]
