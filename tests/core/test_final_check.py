"""The evaluator stops a wrong proposal. The engines here are real, but lack one of the rules."""

from dataclasses import replace
from typing import NamedTuple

import pytest

import reqlang


class Case(NamedTuple):
    type: str
    told: str
    untold: str
    broken: object  # It breaks both.
    proposal: object  # The nearest and the smallest y under `told`. It breaks `untold`.
    sound: object
    engines: str


CASES = {
    "label": Case("{a, b, c}", "y != a", "y == c", "a", "b", "c", "diagram sat z3"),
    "int": Case("int in 0..1000000", "y >= 10", "y >= 20", 3, 10, 25, "auto z3"),
    "real": Case("real in 0..", "y >= 10", "y >= 20", 3.0, 10.0, 25.0, "auto z3"),
    "set": Case("set of {a, b}", "a in y", "b in y", set(), {"a"}, {"a", "b"}, "auto sat z3"),
    "tags": Case(
        "seq of {a, b}", "y[0] == b", "y[1] == b", [*"aa"], [*"ba"], [*"bb"], "auto diagram"
    ),
}
HOLDS, FALSE, UNKNOWN = ({"n": n} for n in (1, 0, None))  # What x makes of the last rule.


def each_engine(*shapes):
    pairs = [(shape, engine) for shape in shapes for engine in CASES[shape].engines.split()]
    return pytest.mark.parametrize(("shape", "engine"), pairs)


def misinformed(shape, engine):
    case = CASES[shape]
    rules = reqlang.loads(
        f"""
        input n: optional int  output y: {case.type}
        rule told: {case.told}
        rule untold: n > 0 or {case.untold}
        """,
        engine=engine,
        timeout=None,
    )
    partial = replace(rules.program, rules=rules.program.rules[:1])
    rules.problem.program = partial
    return case, rules


@each_engine(*CASES)
@pytest.mark.parametrize("strategy", ["best", "minimum"])
def test_only_the_proposals_that_hold_are_returned(shape, engine, strategy):
    case, rules = misinformed(shape, engine)
    stopped, repaired = ("rejected", None, "undecided"), ("repaired", case.proposal, None)
    X, Y, expected = zip(
        (FALSE, case.broken, stopped),
        (HOLDS, case.broken, repaired),
        (UNKNOWN, case.broken, stopped),
        (FALSE, case.sound, ("kept", case.sound, None)),
        (FALSE, case.proposal, stopped),  # The engine gives back the y that was just refused.
        (UNKNOWN, case.proposal, stopped),
        (HOLDS, case.broken, repaired),
        strict=True,
    )
    options = {"strategy": strategy, "on_reject": "mark"}
    alone = [rules.verify(x, y, **options) for x, y in zip(X, Y, strict=True)]
    for results in (alone, rules.verify_batch(list(X), list(Y), **options)):
        assert tuple((row.status, row.y, row.reason) for row in results) == expected


@each_engine("label", "int", "set")
@pytest.mark.parametrize("x", [FALSE, UNKNOWN], ids=["false", "unknown"])
def test_a_wrong_minimum_or_listing_is_refused(shape, engine, x):
    case, rules = misinformed(shape, engine)
    assert rules.minimum(HOLDS) == case.proposal
    assert rules.feasible(HOLDS, limit=1) == [case.proposal]
    with pytest.raises(reqlang.Rejected) as rejection:
        rules.minimum(x)
    assert rejection.value.result.reason == "undecided"
    with pytest.raises(reqlang.UnsupportedError, match="breaks the rules"):
        rules.feasible(x, limit=2)
