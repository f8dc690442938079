"""A new function or type is one entry, from which all else follows."""

import math
from dataclasses import dataclass

import pytest

import reqlang
from reqlang.language.checker.builtins import BUILTINS, plain
from reqlang.language.functions import Function
from reqlang.language.types import INT, SCALARS, Type
from reqlang.language.types.base import BadValue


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


@dataclass(frozen=True)
class Clock(Type):
    """A time of day, stored as minutes."""

    spelling = "clock"
    example = "00:00"
    dtypes = ""

    def read(self, value):
        if not isinstance(value, str) or value[2:3] != ":":
            raise BadValue("expected a time as HH:MM")
        return 60 * int(value[:2]) + int(value[3:])

    def public(self, value):
        return f"{value // 60:02}:{value % 60:02}"


@pytest.fixture
def clock():
    SCALARS.append(Clock())
    yield
    SCALARS.pop()


def test_a_type_with_only_its_class_works_everywhere(clock, tmp_path):
    rules = reqlang.loads("input start, end: clock  output ok: bool  rule r: ok iff start < end")
    x = {"start": "09:30", "end": "08:00"}
    assert rules.verify(x, True).y is False
    assert 'start = "09:30"' in str(rules.check(x, True)).replace("'", '"')
    assert rules.check({**x, "end": "late"}, True).invalid == {"end": "expected a time as HH:MM"}
    (tmp_path / "d.csv").write_text("start,end,ok\n09:30,08:00,true\n07:00,08:00,true\n")
    assert rules.validate(tmp_path / "d.csv").passed.tolist() == [False, True]
    assert rules.prove("ok implies start != end").holds
