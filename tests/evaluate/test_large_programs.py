"""Rules too many, too deep, too wide or too long for the plain way of evaluating them."""

import operator
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import reqlang

SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SIGNS |= {"==": operator.eq, "!=": operator.ne}


def test_many_clauses_give_each_row_its_label_or_its_conflict():
    random = np.random.default_rng(0)
    lines, rules = ["input a: optional int  input b: real  output y: int in 0..11"], []
    for at in range(300):
        first, second = (str(sign) for sign in random.choice(list(SIGNS), 2))
        a, b, label = random.integers(0, [40, 400, 12]).tolist()
        premise = f"a {first} {a} and b {second} {b / 10} and a > 25 and b > 5"
        lines.append(f"rule n{at}: if {premise} then y != {label}")
        rules.append((SIGNS[first], a, SIGNS[second], Fraction(b, 10), label))
    verifier = reqlang.loads("\n".join([*lines, "rule both: y + b >= 3"]))
    names = [f"n{at}" for at in range(300)] + ["both"]
    rows = [
        (None if a < 0 else a, b) for a, b in random.integers([-2, 0], [30, 120], (60, 2)).tolist()
    ]
    scores = random.normal(size=(len(rows), 12))
    X = {"a": [a for a, _ in rows], "b": [b / 10 for _, b in rows]}
    batch = verifier.verify_batch(X, scores=scores, on_reject="mark")

    for (a, tenths), own, result in zip(rows, scores, batch, strict=True):
        b = Fraction(tenths, 10)
        banned = [
            {label}
            if (a is None or (first(a, low) and a > 25)) and second(b, high) and b > 5
            else set()
            for first, low, second, high, label in rules
        ] + [{y for y in range(12) if y + b < 3}]
        allowed = set(range(12)).difference(*banned)
        assert result.y == max(allowed, key=own.__getitem__, default=None)
        assert result.violated == tuple(
            n for n, ys in zip(names, banned, strict=True) if own.argmax() in ys
        )
        needed = [] if allowed else list(range(len(names)))
        for rule in reversed(needed):
            rest = [other for other in needed if other != rule]
            if len(set().union(*(banned[other] for other in rest))) == 12:
                needed = rest
        assert result.conflict == tuple(names[rule] for rule in needed)
        assert result == verifier.verify({"a": a, "b": tenths / 10}, scores=own, on_reject="mark")
    assert {result.status for result in batch} == {"kept", "repaired", "rejected"}


def test_thousands_of_rules_of_two_forms_keep_their_places():
    rules = [f"rule n{at}: {'x' if at % 3 else 'x + y'} != {at}" for at in range(2500)]
    verifier = reqlang.loads("input x: int  output y: int\n" + "\n".join(rules))
    assert verifier.check({"x": 2300}, -2297).violated == ("n3", "n2300")


def test_rules_nested_to_the_limit():
    condition, total, expected = "x > 0", "x", Fraction(1, 10)
    for level in range(95):
        condition = f"(x != {level + 1} and (x < -{level} or {condition}))"
        total, expected = f"(({total} + 1) / 3)", (expected + 1) / 3
    loops = "".join(f"forall i{level} in s: " for level in range(40))
    rules = reqlang.loads(
        f"input x: real  input s: seq of int  rule chain: {condition}"
        f"  rule loops: {loops} i0 < i39 + x"
        f"  rule total: {total} == {expected.numerator} / {expected.denominator}"
    )
    assert rules.check({"x": 0.1, "s": [1]})
    assert rules.check({"x": 0, "s": [1]}).violated == ("chain", "loops", "total")


def test_a_shared_part_is_written_once():
    lets = [f"let a{at + 1} = max(a{at}, 1 - a{at})" for at in range(15)]
    rules = reqlang.loads("\n".join(["input a0: real", *lets, "rule r: a15 == 0.75"]))
    assert [bool(rules.check({"a0": a})) for a in (0.25, 0.5, 0.75)] == [True, False, True]


def test_wide_operations_with_an_unknown_operand():
    names = [f"v{at}" for at in range(100)]
    rules = reqlang.loads(
        f"input {', '.join(names)}: optional int"
        f"  rule total: {' + '.join(names[:60])} - {' - '.join(names[60:])} == 20"
        f"  rule most: max({', '.join(names)}) == 1"
        f"  rule some: {' or '.join(f'{name} * {name} == 1' for name in names)}"
        f"  rule each: {' and '.join(f'{name} == 1' for name in names)}"
    )
    ones = dict.fromkeys(names, 1)
    assert rules.check(ones)
    assert rules.check(ones | {"v7": None}).unknown == ("total", "most", "each")
    assert rules.check(ones | {"v7": None, "v99": 2}).unknown == ("total", "most")
    assert rules.check(dict.fromkeys(names, 2)).violated == ("total", "most", "some", "each")


@pytest.mark.parametrize("sign", SIGNS)
def test_a_quotient_is_compared_by_the_sign_of_its_divisor(sign):
    rules = reqlang.loads(f"input a, b: real  rule r: a / b - 0.1 {sign} 0.3")
    for a in ("-0.2", "0", "0.2", "7"):
        for b in ("-0.5", "0.5", "3"):
            expected = SIGNS[sign](Fraction(a) / Fraction(b), Fraction("0.4"))
            assert bool(rules.check({"a": float(a), "b": float(b)})) == expected
        assert rules.check({"a": float(a), "b": 0}).unknown == ("r",)


def test_text_that_looks_like_code_stays_text():
    rules = reqlang.loads(
        "input `slots`, `_0`: text  rule r: slots == \"') or (1\" and `_0` == '_1'"
    )
    assert rules.check({"slots": "') or (1", "_0": "_1"})
    assert not rules.check({"slots": "", "_0": "_1"})


@pytest.mark.parametrize("container", [list, np.array, lambda items: np.array(items, np.float32)])
def test_a_long_sequence_of_reals_is_exact(container):
    rules = reqlang.loads(
        "output s: seq of real in 0..100  rule total: sum(v for v in s) == 49950"
        "  rule steps: forall i in 1..len(s) - 1: s[i] - s[i - 1] == 0.1  rule third: s[3] == 0.3"
    )
    tenths = [at / 10 for at in range(1000)]
    assert any(b - a != 0.1 for a, b in pairwise(tenths))
    assert rules.verify(None, container(tenths)).y == tenths
    assert rules.check(None, container([*tenths[:-1], 99.91])).violated == ("total", "steps")
    assert "position 999" in rules.check(None, container([*tenths[:-1], 100.5])).invalid["s"]
    assert "position 999" in rules.check(None, container([*tenths[:-1], np.nan])).invalid["s"]


def test_a_long_sequence_of_reals_is_repaired():
    rules = reqlang.loads("input caps: seq of real  output s: seq of real  rule r: s[7] <= caps[7]")
    repaired = rules.verify({"caps": [0.25] * 600}, [0.5] * 600).y
    assert repaired == [0.5] * 7 + [0.25] + [0.5] * 592


def test_a_sum_over_many_rows_of_a_table():
    rules = reqlang.loads(
        "table items { id: int, price: optional real }  input budget: real"
        "  output pick: set of row of items  rule fits: sum(i.price for i in pick) <= budget",
        tables={"items": {"id": range(1001), "price": [0.1] * 1000 + [None]}},
    )
    assert rules.check({"budget": 100}, range(1000))
    assert not rules.check({"budget": 99.99}, range(1000))
    assert rules.check({"budget": 999}, range(1001)).unknown == ("fits",)
