"""Where the evaluators' shortcuts must still say "unknown", against the language's definition."""

import itertools
import operator
import random

import pytest

import reqlang

# Each test that a clause may hold, by its input, with its meaning on a known value.
LITERALS = {
    "p": ("p", bool),
    "q": ("q", bool),
    "n > 1": ("n", lambda n: n > 1),
    "n != 0": ("n", lambda n: n != 0),
    'starts_with(t, "a")': ("t", lambda t: t.startswith("a")),
}
VALUES = {"p": [False, True], "q": [False, True], "n": [0, 1, 2], "t": ["ab", "b"]}


def assert_verdicts(rules, xs, expected):
    """`expected` has each rule's truth for each x. Both evaluators must give it."""
    for x, truths in zip(xs, expected, strict=True):
        check = rules.check(x, None)
        found = {n: None if n in check.unknown else n not in check.violated for n in truths}
        assert found == truths, x
    for name, found in rules.validate(xs).rules.items():
        column = [truths[name] for truths in expected]
        counts = [column.count(truth) for truth in (True, False, None)]
        assert [found.passed, found.failed, found.unknown] == counts, name


def clause_truth(clause, x):
    truths = set()
    for literal, wanted in clause:
        name, meaning = LITERALS[literal]
        truths.add(None if x[name] is None else meaning(x[name]) == wanted)
    return True if True in truths else None if None in truths else False


@pytest.mark.parametrize("count", [5, 80])
def test_clauses_have_three_values_however_many_there_are(count):
    rng = random.Random(count)
    signed = list(itertools.product(LITERALS, [False, True]))
    clauses = {f"r{at}": rng.sample(signed, rng.randint(1, 3)) for at in range(count)}
    lines = ["input p, q: optional bool  input n: optional int  input t: optional text"]
    for name, clause in clauses.items():
        parts = (literal if wanted else f"not ({literal})" for literal, wanted in clause)
        lines.append(f"rule {name}: {' or '.join(parts)}")
    rows = itertools.product(*([None, *values] for values in VALUES.values()))
    xs = [dict(zip(VALUES, row, strict=True)) for row in rows]
    expected = [{name: clause_truth(clause, x) for name, clause in clauses.items()} for x in xs]
    assert_verdicts(reqlang.loads("\n".join(lines)), xs, expected)


@pytest.mark.parametrize(
    ("kind", "cells", "condition", "meaning"),
    [
        ("bool", [False] * 8 + [True] * 8, "item.cell", bool),
        ("bool", [False, True] * 8, "item.cell", bool),
        ("optional bool", [None, False, True], "item.cell", bool),
        ("int", [0, 1, 2], "item.cell == 0", operator.not_),
        ("optional real", [0.0, None, 0.5], "item.cell == 0", operator.not_),
        ("text", ["", "a"], 'item.cell == ""', operator.not_),
        ("set of {a, b}", [["a"], [], ["b"]], "a in item.cell", lambda cell: "a" in cell),
        ("seq of int", [[1], [], [2, 3]], "len(item.cell) > 0", bool),
    ],
)
def test_every_kind_of_cell_is_unknown_in_a_missing_row(kind, cells, condition, meaning):
    rules = reqlang.loads(
        f"""
        table items {{id: int, cell: {kind}}}
        input item: optional row of items
        rule r: {condition}
        """,
        tables={"items": {"id": list(range(len(cells))), "cell": cells}},
    )
    xs = [{"item": key} for key in [None, *range(len(cells))]]
    expected = [{"r": None if cell is None else meaning(cell)} for cell in [None, *cells]]
    assert_verdicts(rules, xs, expected)
