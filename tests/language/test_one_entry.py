"""A new function is one entry, from which checking, batches, repair and proofs all follow."""

import math

import pytest

import reqlang
from reqlang.language.builtins import BUILTINS, plain
from reqlang.language.functions import Function
from reqlang.language.types import INT


@pytest.mark.parametrize("engine", ["auto", "enumerate", "sat", "z3"])
def test_a_function_with_only_its_definition_works_everywhere(monkeypatch, engine):
    gcd = plain("gcd(a, b)", Function("gcd", math.gcd), [INT, INT], INT)
    monkeypatch.setitem(BUILTINS, "gcd", gcd)
    rules = reqlang.loads(
        "input n: optional int in 1..12  output a, b: {2, 3, 4, 5, 6}"
        "  rule coprime: gcd(a, n) == 1 and gcd(a, b) > 1",
        engine=engine,
    )
    cases = [(n, a, b) for n in (None, 2, 9, 12) for a in range(2, 7) for b in range(2, 7)]
    expected = [n is not None and math.gcd(a, n) == 1 < math.gcd(a, b) for n, a, b in cases]
    X, Y = [{"n": n} for n, _, _ in cases], [{"a": a, "b": b} for _, a, b in cases]
    assert rules.check_batch(X, Y).tolist() == expected
    assert [bool(rules.check(x, y)) for x, y in zip(X, Y, strict=True)] == expected
    assert rules.verify({"n": 12}, {"a": 4, "b": 5}).y == {"a": 5, "b": 5}
    assert rules.prove("a != n").holds
