"""Answers about sequences of any length agree with brute force past `max_length`."""

import itertools
import random

import pytest

import reqlang
from reqlang.analysis.assertions import Assertion
from reqlang.analysis.unbounded import is_impossible
from reqlang.io.tables import fill_tables
from reqlang.language.checker import check
from reqlang_grammar import Source
from reqlang_solvers.solver import Budget, GaveUp
from tests.support.generator.declarations import SHAPES
from tests.support.generator.files import generate, seeds
from tests.support.tally import compared

LONGEST = 8
WORDS = [w for n in range(LONGEST + 1) for w in map("".join, itertools.product("AB", repeat=n))]


def window_condition(rng):
    """Its text, and its truth for a string of labels."""
    a, b = rng.choice("AB"), rng.choice("AB")
    step, size = rng.randint(1, 2), rng.randint(1, 6)
    return rng.choice(
        [
            (
                f"forall i in indices(y) where i >= {step} and y[i] == {a}: y[i - {step}] == {b}",
                lambda w: all(w[i - step] == b for i in range(step, len(w)) if w[i] == a),
            ),
            (
                f"forall i in {step}..len(y) - 1: y[i] != y[i - {step}]",
                lambda w: all(w[i] != w[i - step] for i in range(step, len(w))),
            ),
            (f"exists t in y: t == {a}", lambda w: a in w),
            (f"forall t in y: t == {a}", lambda w: set(w) <= {a}),
            (f"len(y) > {step} and y[{step}] == {a}", lambda w: w[step : step + 1] == a),
            (f"len(y) > 0 and y[len(y) - 1] == {a}", lambda w: w.endswith(a)),
            (f"len(y) >= {size}", lambda w: len(w) >= size),
            (f"len(y) != {size}", lambda w: len(w) != size),
        ]
    )


def combined(rng):
    (one, first), (other, second) = window_condition(rng), window_condition(rng)
    return rng.choice(
        [
            (one, first),
            (f"not ({one})", lambda w: not first(w)),
            (f"({one}) or ({other})", lambda w: first(w) or second(w)),
        ]
    )


def load(conditions):
    rules = (f"rule r{at}: {text}\n" for at, (text, _) in enumerate(conditions))
    return reqlang.loads("output y: seq of {A, B}\n" + "".join(rules))


def accepted(conditions):
    return {word for word in WORDS if all(holds(word) for _, holds in conditions)}


@pytest.mark.parametrize("seed", seeds(15))
def test_rules_with_a_window_are_decided(seed):
    rng = random.Random(seed)
    *rules, claim = conditions = [combined(rng) for _ in range(3)]
    print(*(text for text, _ in conditions), sep="\n")
    lost = accepted(rules) - accepted(conditions)

    proof = load(rules).prove(claim[0], max_length=1)
    assert proof.holds is (not lost)
    if lost:
        word = "".join(proof.counterexample["y"])
        assert all(holds(word) for _, holds in rules)
        assert not claim[1](word)
    assert load(rules).diff(load(conditions), max_length=1).equivalent is (not lost)

    found = [f for f in load(conditions).lint(max_length=1) if f.kind != "unused"]
    if not (words := accepted(conditions)):
        assert [finding.kind for finding in found] == ["contradiction"]
        return
    expected = {("dead_label", label) for label in "AB" if label not in "".join(words)}
    for at, condition in enumerate(conditions):
        if accepted([condition]) == set(WORDS):
            expected.add(("vacuous", f"r{at}"))
        elif accepted(conditions[:at] + conditions[at + 1 :]) == words:
            expected.add(("redundant", f"r{at}"))
    assert {(f.kind, f.label or f.rules[0]) for f in found} == expected


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("shape", SHAPES)
def test_what_a_real_pair_shows_is_never_called_impossible(shape, seed):
    file = generate(seed, shape)
    program = check(Source("rules", file.text), lambda t: fill_tables(t, file.tables, None))
    verdicts = (file.judge(x | y, {}) for x in file.xs for y in file.ys[:4])
    seen = dict.fromkeys(tuple(v.rules.items()) for v in verdicts if v.valid)
    conditions = {rule.name: rule.condition for rule in program.rules}
    for truths in itertools.islice(seen, 3):
        literals = [
            Assertion(conditions[name], value, truth == value)
            for name, truth in truths
            for value in (False, True)
        ]
        try:
            assert not is_impossible(program, literals, Budget(0.5)), file.describe(truths=truths)
        except GaveUp:
            continue
        compared("abstraction, by samples", file.text)
