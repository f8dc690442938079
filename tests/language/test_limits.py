import pytest

import reqlang


def lets(first, step, count, call="a{}"):
    lines = [first] + [step.format(n=n, m=n - 1) for n in range(1, count + 1)]
    return "input x: int\n" + "\n".join(lines) + f"\nrule r: {call.format(count)} > 0"


HUNDRED = "{" + ", ".join(map(str, range(100))) + "}"
TERMS, DIGITS, LEVELS = "5,000,000 terms", "400 digits", "200 levels"
PAST_A_LIMIT = {
    "doubling lets": (lets("let a0 = x", "let a{n} = a{m} + a{m}", 60), TERMS),
    "doubling calls": (
        lets("let a0(p) = p", "let a{n}(p) = a{m}(p + 1) + a{m}(p * 2)", 60, "a{}(x)"),
        TERMS,
    ),
    "doubling arguments": (lets("let a0(p) = p", "let a{n}(p) = a{m}(p + p)", 60, "a{}(x)"), TERMS),
    "nested ranges": ("rule r: forall a in 1..9999: forall b in 1..9999: a + b > 0", TERMS),
    "nested lists": (
        f"input x: int  let h = {HUNDRED}  rule r: "
        + "".join(f"forall v{n} in h: " for n in range(4))
        + "v0 + v1 + v2 + v3 > x",
        TERMS,
    ),
    "a long enum": ("input x: {0..1000000000}", TERMS),
    "a long list": ("input x: int  rule r: x in {0..1000000000}", TERMS),
    "a power": ("rule r: 9 ** 999999 > 0", DIGITS),
    "an exponent of 400 digits": ("rule r: 9 ** (10 ** 399) > 0", DIGITS),
    "a small power": ("rule r: 0.1 ** 401 > 0", DIGITS),
    "a power of an input": ("input x: int  rule r: (x ** 400) ** 400 > 0", DIGITS),
    "squaring a constant": (lets("let a0 = 9", "let a{n} = a{m} * a{m}", 12), DIGITS),
    "squaring an input": (lets("let a0 = x", "let a{n} = a{m} * a{m}", 12), DIGITS),
    "a chain of lets": (lets("let a0 = x", "let a{n} = a{m} + 1", 3000), LEVELS),
    "a chain of calls": (lets("let a0(p) = p", "let a{n}(p) = a{m}(p)", 3000, "a{}(x)"), LEVELS),
    "a chain of types": ("".join(f"type T{n} = T{n + 1}\n" for n in range(3000)), LEVELS),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_loading_stops_with_the_limit_named(case):
    text, limit = PAST_A_LIMIT[case]
    with pytest.raises(reqlang.RuleError, match=limit):
        reqlang.loads(text)


WITHIN_THE_LIMITS = {
    "or chain": "input x: int  rule r: " + " or ".join(f"x == {n}" for n in range(1, 5001)),
    "sum chain": "input x: int  rule r: " + " + ".join(["x"] * 5000) + " > 0",
    "not": "input x: int  rule r: " + "not " * 200 + "x > 0",
    "calls": "input x: int  rule r: " + "abs(1 * " * 199 + "x" + ")" * 199 + " > 0",
    "implies": "input x: int  rule r: " + "x < 5 implies " * 199 + "x > 0",
    "lets": lets("let a0 = x", "let a{n} = a{m} * 2", 199),
    "aliases": lets("let a0 = x", "let a{n} = a{m}", 3000),
    "digits": "input x: int  rule r: x * 10 ** 399 > 2 ** 1000",
}


@pytest.mark.parametrize("case", WITHIN_THE_LIMITS)
def test_just_under_a_limit_runs(case):
    rules = reqlang.loads(WITHIN_THE_LIMITS[case])
    assert [bool(rules.check({"x": x})) for x in (0, 1)] == [False, True]
    assert rules.check_batch({"x": [0, 1]}).tolist() == [False, True]
