"""Rule files on either side of the limits. Those within them accept x = 1, and refuse x = 0."""


def joined(template, count, between="\n"):
    return between.join(template.format(n=n, m=n - 1) for n in range(1, count + 1))


def lets(first, step, count, call="a{}"):
    return f"input x: int\n{first}\n{joined(step, count)}\nrule r: {call.format(count)} > 0"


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
    "ranges that depend on a loop": (
        "rule r: forall a in 1..99999: forall b in 1..a: b > 0",
        TERMS,
    ),
    "ranges that depend on an enum": (
        "type T = {0..9999}  rule r: forall a in T: forall b in 0..2 * a: b >= 0",
        TERMS,
    ),
    "ranges that depend on a position": (
        "input s: seq[9999] of int  rule r: forall i in indices(s): forall j in 0..i: j <= i",
        TERMS,
    ),
    "nested ranges in braces": (
        "rule r: forall a in {1..9999}: forall b in {1..9999}: a + b > 0",
        TERMS,
    ),
    "nested computed ranges in braces": (
        "let n = 999  rule r: " + joined("forall v{n} in {{1..n}}: ", 3) + "v1 + v2 + v3 > 0",
        TERMS,
    ),
    "many long lists": ("input x: int\n" + joined("rule r{n}: x in {{{n}..1000000}}", 99), TERMS),
    "many unused lists": (joined("let a{n} = {{{n}..1000000}}", 99), TERMS),
    "many computed ranges in a list": (
        "input x: int  rule r: x in {" + joined("{m} * 1000000..{n} * 1000000", 99, ",") + "}",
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
    "a tower of powers": ("rule r: 9 ** 9 ** 9 ** 9 > 0", DIGITS),
    "a power of a long factor": ("input x: int  rule r: (x * 1e399) ** 1000 > 0", DIGITS),
    "a sum of fractions": ("rule r: 0 < " + joined("1 / (1e300 + {n})", 2000, " + "), DIGITS),
    "a chain of lets": (lets("let a0 = x", "let a{n} = a{m} + 1", 3000), LEVELS),
    "a chain of calls": (lets("let a0(p) = p", "let a{n}(p) = a{m}(p)", 3000, "a{}(x)"), LEVELS),
    "a chain of types": ("".join(f"type T{n} = T{n + 1}\n" for n in range(3000)), LEVELS),
}


WITHIN_THE_LIMITS = {
    "or chain": "input x: int  rule r: " + " or ".join(f"x == {n}" for n in range(1, 5001)),
    "sum chain": "input x: int  rule r: " + " + ".join(["x"] * 5000) + " > 0",
    "not": "input x: int  rule r: " + "not " * 200 + "x > 0",
    "calls": "input x: int  rule r: " + "abs(1 * " * 199 + "x" + ")" * 199 + " > 0",
    "implies": "input x: int  rule r: " + "x < 5 implies " * 199 + "x > 0",
    "lets": lets("let a0 = x", "let a{n} = a{m} * 2", 199),
    "aliases": lets("let a0 = x", "let a{n} = a{m}", 3000),
    "doubling lets": lets("let a0 = x", "let a{n} = a{m} + a{m}", 18),
    "doubling branches": 'input x: int  let a0 = if x > 0 then "yes" else "no"\n'
    + joined("let a{n} = if x > {n} then a{m} else a{m}", 18)
    + '\nrule r: a18 == "yes"',
    "a window": "input x: int  rule r: forall a in 1..3000: forall b in a..a + 1: b - a <= x",
    "a mortgage": "input x: int  rule r: (1 + x / 1200) ** 360 > 1",
    "digits": "input x: int  rule r: x * 10 ** 399 > 2 ** 1000",
}


# True of any small n.
NESTS = [
    "forall i in 0..n: forall j in 0..n: i + j >= 0",
    "forall i in 0..n: forall j in 0..i: i + j >= 0",
    "forall i in 0..n: forall j in 0..i: forall k in j..i: i + j + k >= 0",
    "sum(sum(i + j for j in 0..n) for i in 0..n) >= 0",
    "forall i in 0..9999: exists j in 0..n: j - i == n - i",
]
