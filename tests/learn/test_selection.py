"""`select` against `verify_batch`, and its queries against the real calls of a function."""

import numpy as np
import pytest

import reqlang
from reqlang.learn import select

ROWS = 120
RULES = {
    "enum": "output y: {d, b, a, c}  rule p: y != d or n > 2  rule q: y == a or n % 3 != 0",
    "bool": "output y: bool  rule p: y implies n > 2  rule q: y or n != 4",
    "int": "output y: int in 2..7  rule p: (y + n) % 2 == 0  rule q: y > n",
    "wide": "output y: int in -20..20  rule p: (y + n) % 4 == 0",
}


def constant(answers):
    return lambda X: answers


@pytest.mark.parametrize("output", ["label", "scores", "probs"])
@pytest.mark.parametrize("kind", [*RULES, "function"])
def test_the_errors_are_those_of_verify_batch(kind, output):
    random = np.random.default_rng(0)
    if kind == "function":
        rules = reqlang.from_function(lambda x, y: (x["n"] + y) % 3 > 0, [5, 1, 3, 2])
    else:
        rules = reqlang.loads(f"input n: int in 0..7  {RULES[kind]}")
    X = {"n": random.integers(0, 9, ROWS)}
    pool = [*rules.labels, None, "typo", -30, 30]
    Y, *answers = ([pool[at] for at in random.integers(len(pool), size=ROWS)] for _ in range(9))
    options = {}
    if output != "label":  # Ties, another order, and a label left out.
        options["labels"] = rules.labels[::-1][: max(2, len(rules.labels) - 1)]
        answers = random.integers(0, 3, (8, ROWS, len(options["labels"]))) / 2
    argument = "Y" if output == "label" else output
    batches = [rules.verify_batch(X, **{argument: a}, **options, on_reject="mark") for a in answers]
    for when, field in [("learning", "y"), ("inference", "proposed")]:
        wrong = [
            sum(y in (None, "typo") or getattr(r, field) != y for r, y in zip(b, Y, strict=True))
            for b in batches
        ]
        if kind in ("enum", "bool", "function") and (when, output) == ("inference", "label"):
            # A number that is no member is malformed, and so is never right.
            wrong = [
                sum(y not in rules.labels or h != y for h, y in zip(a, Y, strict=True))
                for a in answers
            ]
        found = select(rules, map(constant, answers), X, Y, when=when, output=output, **options)
        assert found.errors.tolist() == [count / ROWS for count in wrong]
        assert found.index == wrong.index(min(wrong))


@pytest.mark.parametrize("count", [1, 300])
def test_the_calls_do_not_grow_with_the_hypotheses(count):
    random, calls = np.random.default_rng(1), []
    table, Y = random.random((ROWS, 5)) < 0.6, random.integers(5, size=ROWS)

    def allowed(x, y):
        calls.append((x, y))
        return table[x, y]

    rules = reqlang.from_function(allowed, range(5))
    hypotheses = list(map(constant, random.normal(size=(count, ROWS, 5))))
    found = select(rules, hypotheses, iter(range(ROWS)), iter(Y), output="scores")
    consistent = table[np.arange(ROWS), Y].sum()
    assert found.queries == len(calls) == len(set(calls)) == 5 * consistent + ROWS - consistent
    assert select(rules, hypotheses, None, Y, output="scores", when="inference").queries == 0
    assert len(calls) == found.queries


def test_theorem_5_2_learning_time_picks_the_better_verified_model(tmp_path):
    path = tmp_path / "r.req"
    path.write_text("input x: {a, b}  output y: {0..1}  rule r: not (x == a and y == 1)")
    X, Y = {"x": ["a", "a", "b"]}, [0, 0, 0]
    hypotheses = [constant([0, 0, 1]), constant([1, 1, 0]), constant([1, 1, 0])]
    early, late = (select(path, hypotheses, X, Y, when=w) for w in ("learning", "inference"))
    assert (late.index, late.errors.tolist()) == (0, [1 / 3, 2 / 3, 2 / 3])
    assert (early.index, early.errors.tolist()) == (1, [1 / 3, 0, 0])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"hypotheses": []}, "at least one"),
        ({"hypotheses": [constant([True]), 3]}, "hypothesis 1 must be a callable"),
        ({"hypotheses": [constant([True, True])]}, "hypothesis 0: it gave 2 labels"),
        ({"hypotheses": [constant(None)]}, "hypothesis 0: expected one label"),
        ({"hypotheses": [constant([2.0])], "output": "probs"}, "hypothesis 0: .*probs"),
        ({"when": "later"}, "`when`"),
        ({"output": "logits"}, "`output`"),
        ({"labels": [True, False]}, "`labels`"),
        ({"Y": []}, "no rows"),
        ({"rules": reqlang.loads("output y: real")}, "`select` needs one output"),
    ],
)
def test_bad_arguments_are_named(change, words):
    rules = reqlang.loads("output y: bool")
    usual = {"rules": rules, "hypotheses": [constant([True])], "X": None, "Y": [True]}
    with pytest.raises(reqlang.ReqlangError, match=words):
        select(**usual | change)
