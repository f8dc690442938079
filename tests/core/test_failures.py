"""Failures as data, and feedback for a language model."""

import datetime
import json
import pickle
from fractions import Fraction

import numpy as np
import pytest

import reqlang
from tests.support.generator.declarations import STRUCTURED
from tests.support.generator.files import generate, seeds

ORDER = """
    input wallet: table {id: text, balance: real}
    output order: {
        kind: {retail, wholesale},
        boxes: seq of {lines: seq of {quantity: int in 1.., amount: decimal(2)}},
        card: row of wallet,
        total: decimal(2),
    }
    let due = sum(sum(l.amount for l in b.lines) for b in order.boxes)
    rule adds_up f"It should be {due}": order.total == due
    rule few "At most 9": forall b in order.boxes: forall l in b.lines: l.quantity <= 9
    rule funds: order.total <= order.card.balance
    rule bulk: order.kind == wholesale implies order.total >= 100
"""
X = {"wallet": [{"id": "visa", "balance": 20}, {"id": "gift", "balance": 500}]}


def order(**changes):
    lines = [{"quantity": 1, "amount": 10.1}, {"quantity": 12, "amount": 20.2}]
    boxes = [{"lines": lines[:1]}, {"lines": lines}]
    return {"kind": "retail", "boxes": boxes, "card": "gift", "total": 30} | changes


def summary(found):
    return [(f.rule, f.verdict, f.path, dict(f.values)) for f in found.failures]


@pytest.fixture(scope="module")
def rules():
    return reqlang.loads(ORDER)


def test_a_failure_has_its_item_its_sides_and_its_message(rules):
    before, check = rules.queries.oracle, rules.check(X, order())
    assert summary(check) == [
        ("adds_up", "false", None, {"order.total": 30, "due": 40.4}),
        ("few", "false", "order.boxes[1].lines[1]", {"l.quantity": 12, "9": 9}),
    ]
    assert [failure.message for failure in check.failures] == ["It should be 40.4", "At most 9"]
    assert rules.queries.oracle == before + 1


@pytest.mark.parametrize(
    ("rule", "path"),
    [
        ("forall i in indices(y): forall v in y[i].q: v < 5", "y[1].q[2]"),
        ("forall i in 0..0: forall v in y[i + 1].q: v < 5", "y[1].q[2]"),
        ("forall i in {0, 1}: forall v in y[i].q: v < 5", "y[1].q[2]"),
        ("forall l in y: forall j in indices(l.q): l.q[j] < 5", "y[1].q[2]"),
        ("forall l in y: forall v in l.m[0]: v < 5", "y[1].m[0][1]"),
        ("forall l in y: forall r in l.m: forall v in r: v < 5", "y[1].m[0][1]"),
        ("forall l in y: small(l)", "y[1].q[2]"),
        ("forall v in last.q: v < 5", "y[1].q[2]"),
        ('forall l in y: forall w in split(l.t, " "): len(w) < 3', "y[1]"),
    ],
)
def test_a_path_leads_to_the_item_however_the_rule_names_it(rule, path):
    rules = reqlang.loads(
        "output y: seq of {q: seq of int, m: seq of seq of int, t: text}\n"
        f"let small(z) = forall v in z.q: v < 5\nlet last = y[len(y) - 1]\nrule r: {rule}"
    )
    y = [{"q": [1], "m": [[1]], "t": "a"}, {"q": [1, 2, 9], "m": [[1, 9]], "t": "a long"}]
    assert [failure.path for failure in rules.check(None, y).failures] == [path]


def test_bad_values_and_broken_rules_are_listed_together(rules):
    y = order(kind="wholsale", card="visas")
    y["boxes"][1]["lines"][0]["amount"] = "ten"
    for found in (rules.check(X, y), rules.verify(X, y, on_reject="mark")):
        assert found.violated == ()
        assert [(f.rule, f.path) for f in found.failures if f.rule] == [
            ("few", "order.boxes[1].lines[1]")  # The others are left unknown.
        ]
        assert {f.path for f in found.failures if f.verdict == "invalid"} == {
            "order.kind",
            "order.card",
            "order.boxes[0].lines[0].amount",
            "order.boxes[1].lines[0].amount",
        }
        assert "retail, wholesale" in found.feedback()
        assert '"visa", "gift"' in found.feedback()


def test_every_way_to_ask_gives_the_same_failures_also_after_pickling(rules):
    expected = rules.check(X, order()).failures
    row = rules.verify_batch([X], [order()], on_reject="mark")[0]
    for found in (rules.verify(X, order(), on_reject="mark"), row):
        assert pickle.loads(pickle.dumps(found)).failures == found.failures == expected
        assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["failures"] == [
            failure.to_dict() for failure in expected
        ]


def test_a_flat_batch_has_them_too():
    rules = reqlang.loads(
        "input n: optional int  output a, b: int in 0..9  rule r: a <= n  rule s: b > 5"
    )
    rows = rules.verify_batch({"n": [None, 3]}, {"a": [1, "x"], "b": [6, 2]}, on_reject="mark")
    assert summary(rows[0]) == [("r", "unknown", None, {"a": 1, "n": None})]
    assert summary(rows[1]) == [(None, "invalid", "a", {}), ("s", "false", None, {"b": 2, "5": 5})]
    assert "No answer satisfies the rules" in rows[0].feedback()


def test_a_feasible_answer_has_none_and_a_function_has_its_name():
    rules = reqlang.from_function(lambda x, y: y == "a", ["a", "b"])
    assert (rules.check(0, "a").failures, rules.verify(0, "a").feedback()) == ((), "")
    assert summary(rules.verify(0, "b")) == [("<lambda>", "false", None, {})]


@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.parametrize("shape", STRUCTURED)
def test_the_failures_of_random_rules_are_the_rules_that_are_not_true(shape, seed):
    file = generate(seed, shape)
    rules = reqlang.loads(file.text, tables=file.tables)
    for x, y in zip(file.xs[:12], file.ys[:12], strict=False):
        check = rules.check(x, y)
        named = [f for f in check.failures if f.rule]
        if not check.invalid:
            assert tuple(f.rule for f in named) == check.violated
            assert tuple(f.rule for f in named if f.verdict == "unknown") == check.unknown
        assert json.dumps(check.to_dict(), allow_nan=False)


def test_long_texts_are_cut_and_count_what_they_leave_out():
    text = "".join(f' rule r{n} "{"word " * 300}": n > {n}' for n in range(500))
    check = reqlang.loads(f"output n: int {text}").check(None, 0)
    for said in (str(check), check.feedback()):
        assert len(said) < 4000
        assert said.endswith(f"and {500 - said.count('`r')} more")


def test_values_that_json_lacks_become_plain():
    rules = reqlang.loads("output day: date  output s: set of {2, 10}  output r, t: real")
    y = {"day": datetime.date(2024, 1, 31), "s": {10, 2}, "r": Fraction(1, 3), "t": np.float32(0.1)}
    assert rules.verify(None, y).to_dict()["y"] == {
        "day": "2024-01-31",
        "s": [2, 10],
        "r": "1/3",
        "t": 0.1,
    }
    endless = []
    endless.append(endless)
    assert json.dumps(rules.verify(None, endless, on_reject="mark").to_dict())
