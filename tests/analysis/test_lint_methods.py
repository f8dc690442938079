"""What lint settles by a rule's form, at a few points, or with a few texts."""

import itertools
import math

import pytest

import reqlang
from reqlang.analysis.lint.known import is_always_known
from reqlang.language.checker import check
from reqlang_grammar import Source

INPUTS = """input s, t: seq of int  input n: optional int
input rows: seq of {a: int, b: optional int, c: seq of int}
"""


def summary(text, **options):
    return [(f.kind, *f.rules) for f in reqlang.loads(text, **options).lint() if f.kind != "unused"]


@pytest.mark.parametrize(
    "rule",
    [
        "forall i in indices(s): s[i] // 2 > 0",
        "forall i in indices(s): s[i] > t[i]",
        "forall v in s: 1 / v > 0",
        "max(v for v in s) > 0",
        "s[0] not in t",
        "s != t",
        "len(s) != len(t) or sum(t[i] for i in indices(s)) > 0",
        "len(s) == len(t) or sum(t[i] for i in indices(s)) > 0",
        "n > 0",
        "n is missing or n > 0",
        "n is not missing or n > 0",
        "if n is missing then n > 0 else true",
        "default(n, 0) > sum(v for v in s)",
        "forall r in rows: r.a > 0",
        "forall r in rows: r.b > 0",
        "forall r in rows where r.b is not missing: r.b > r.a",
        "all_different(r.a for r in rows)",
        "sum(r.c[0] for r in rows) > 0",
        "sum(t[i] for i in indices(s)) > 0",
        "sum(s[i] for i in indices(s)) > 0",
        "sum(rows[i].a for i in indices(s)) > 0",
    ],
)
def test_the_form_says_known_just_where_no_input_is_unknown(rule):
    text = f"{INPUTS}rule r: {rule}"
    rules, lists = reqlang.loads(text), ([], [0], [1, 1])
    tables = [[], *([{"a": 1, "b": b, "c": c}] for b in (None, 1) for c in lists[:2])]
    xs = itertools.product(lists, lists, (None, 1), tables)
    checks = (rules.check(dict(zip(("s", "t", "n", "rows"), x, strict=True))) for x in xs)
    (typed,) = check(Source("rules", text), lambda tables: None).rules
    assert is_always_known(typed.condition) == (not any(each.unknown for each in checks))


@pytest.mark.parametrize("apart", [1, 2, 4])
def test_two_anchors_that_claim_one_point_leave_a_gap(apart):
    anchors = [{"point": [0, 0], "label": True}, {"point": [apart, 0], "label": False}]
    text = """table anchors {point: seq[2] of real, label: bool}
    input p: seq[2] of real  output y: bool
    rule r: forall a in anchors where euclidean(p, a.point) <= 1: y == a.label"""
    found = {f.kind: f for f in reqlang.loads(text, tables={"anchors": anchors}).lint()}
    assert found.keys() == {"unknown", "gap" if apart <= 2 else "undecided"}
    assert abs(found["unknown"].witness["p"][0]) > 1e154
    if apart <= 2:
        assert all(math.dist(found["gap"].witness["p"], a["point"]) <= 1 for a in anchors)


def test_a_measured_sequence_is_still_searched_whole_for_the_other_rules():
    text = """input p, q: seq[2] of real in 0..99  output y: bool
    rule near: y implies manhattan(p, q) < 5  rule r: y and 1 / (p[0] - 37) != 0 or p[0] != 37"""
    assert {("gap", "r"), ("unknown", "r")} <= set(summary(text))


def test_a_text_output_can_have_a_gap():
    text = "input n: int in 0..9  output t: text  rule a: len(t) <= n  rule b: contains(t, 'xy')"
    (gap,) = reqlang.loads(text).lint()
    assert (gap.kind, gap.rules) == ("gap", ("a", "b"))
    assert gap.witness["n"] < len("xy")
    assert summary(text.replace("0..9", "2..9")) == []


def test_an_output_that_no_plain_text_fits_is_no_gap():
    text = "input n: int in 5..7  output t: text  rule a: len(t) == n  rule b: matches(t, 'q+')"
    assert summary(text) == []


@pytest.mark.parametrize(("split", "kind"), [("s", "gap"), ("t", "undecided")])
def test_a_gap_is_claimed_only_if_every_output_was_covered(split, kind):
    text = f"""input s: text  output t: text
    rule a: len(split({split}, ";")) > 5  rule b: len(t) >= len(s) or t == s"""
    found = summary(text)
    assert kind in [each[0] for each in found]
    assert (("gap", "a") in found) == (kind == "gap")
