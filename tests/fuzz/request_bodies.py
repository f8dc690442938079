"""JSON is a request to the service, in process, and a model's answer as text.

The first byte chooses the rules.
"""

import json
from decimal import Decimal
from functools import cache

import reqlang
from reqlang.serve import page
from reqlang.serve.calls import Calls, read_body
from reqlang.serve.metrics import Metrics

_CALL = {"why": "late", "lines": [{"item": "mug", "amount": 12.5}], "total": 15, "note": "é"}
_ITEMS = {"items": [{"sku": "mug", "paid": 12.5}]}
_TAGS = {"x": {"n": 1}, "scores": [[0, 1], [0.5, 2]]}
_SEEDS = {
    """input items: table {sku: text, paid: decimal(2)}
    output y: {why: {late, torn}, lines: seq[1..3] of {item: row of items, amount: decimal(2)},
        total: decimal(2) in 0.., due: optional timestamp}
    rule paid: forall l in y.lines: l.amount <= l.item.paid
    rule adds: y.total == sum(l.amount for l in y.lines)  repair y.total""": [
        _CALL,
        _CALL | {"total": 12.5, "due": "2024-03-01T00:00:00Z"},
        {"x": _ITEMS, "y": _CALL, "timeout": 0.5},
        {"x": _ITEMS, "candidates": [json.dumps(_CALL), None], "fallback": _CALL},
    ],
    "input n: int  output y: {a, b, c}  rule r: y != c or n > 0  warn w: n < 9": [
        {"x": {"n": 0}, "probs": [0.1, 0.2, 0.7], "labels": ["a", "b", "c"], "strategy": "min"},
        {"rows": [{"x": {"n": 1}, "scores": {"a": 1, "b": 2, "c": 3}}, {"y": "c"}]},
        {"cells": {"n": "1,200", "y": "c"}},
    ],
    "input n: int  output y: seq of {a, b}  rule r: count(t == b for t in y) <= n": [
        _TAGS | {"transitions": [[0, 1], [-1, 0]], "discounts": [1, 0.5], "score_column": "s"},
        _TAGS | {"factors": [[[0, 1], [[0, 1], [2, 3]]]]},
    ],
    "output y: {a, b}  dataset rule few: count(r.y == b for r in rows) <= 1": [
        {"rows": [{"probs": [0.2, 0.8]}, {"probs": [0.4, 0.6]}], "timeout": 1},
    ],
}


def seeds():
    groups = enumerate(_SEEDS.values())
    return [bytes([at]) + json.dumps(body).encode() for at, bodies in groups for body in bodies]


@cache
def _calls(at):
    rules, metrics = reqlang.loads(list(_SEEDS)[at], timeout=1), Metrics()
    metrics.declare(rules)
    return Calls(rules, metrics, False)


def run(data, folder):
    calls, text = _calls(sum(data[:1]) % len(_SEEDS)), data[1:].decode(errors="replace")
    rules = calls.rules
    if rules is _calls(0).rules:
        answer = rules.verify(_ITEMS, text, on_reject="mark")
        answer.feedback().encode()
        if answer.ok:
            assert rules.check(_ITEMS, answer.y)
            exact = json.loads(text, parse_float=Decimal)
            assert bool(rules.check(_ITEMS, exact)) == (answer.status == "kept")
    body = read_body(data[1:])
    assert json.loads(json.dumps(body, default=float)) == json.loads(data[1:])
    for route in (Calls.check, Calls.verify, Calls.verify_batch, _tried):
        try:
            reply = route(calls, body)
        except (reqlang.DataError, reqlang.UnsupportedError):
            continue
        except reqlang.ReqlangError as error:
            raise AssertionError("the service would answer with status 500") from error
        json.dumps(reply, allow_nan=False).encode()
        if route is Calls.verify and reply["ok"] and rules is not _calls(0).rules:
            assert rules.check(body.get("x"), reply["y"])


def _tried(calls, body):
    return page.tried(calls.rules, body)
